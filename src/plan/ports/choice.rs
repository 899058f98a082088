//! What one port is to have, from the flags, a data template and what it has now.

use super::attachment::gives;
use super::{PortPlanner, PortSpec};
use crate::advice::{Result, refusal, unusable, words};
use crate::inventory::switching::{HostNeeds, NicNeeds, PortView, Setting};
use crate::net::vlan::{Mapping, Vlan, Vni};
use crate::providers;
use crate::providers::switching::{Goal, SwitchApi, Terms};

/// Refuses what the API has no means for, and names one that has.
pub(super) fn check_flags(api: &dyn SwitchApi, wanted: &PortSpec) -> Result<()> {
    type Ability = fn(&Terms) -> bool;
    let abilities: [(bool, Ability, &str, &str); 4] = [
        (wanted.admin.is_some(), |it| it.shuts_ports, "shut a port or bring it up", "--down and --up need"),
        (!wanted.vnis.is_empty(), |it| it.maps_vxlan, "map a VLAN to VXLAN", "--vni needs"),
        (wanted.mtu.is_some(), |it| it.sets_mtu, "set an MTU", "--mtu needs"),
        (wanted.attachment.is_some(), Terms::has_attachments, "use an attachment", "--attachment needs"),
    ];
    let terms @ Terms { controller, .. } = api.terms();
    if let Some((_, has, deed, flags)) =
        abilities.into_iter().find(|(is_asked, has, ..)| *is_asked && !has(terms))
    {
        let able = providers::switch_apis().map(|it| it.terms()).filter(|it| has(it));
        let able = words::join(able.map(|it| format!("{} (--api {})", it.controller, it.name.0)), " or ");
        return Err(
            refusal!("{controller} cannot {deed}").hint(format!("{flags} a port that is managed by {able}"))
        );
    }
    if !terms.has_tenants && wanted.tenant.is_some() {
        return Err(
            unusable!("under {controller} the tenant is the host's namespace").hint("leave --tenant out")
        );
    }
    Ok(())
}

impl<'a> PortPlanner<'_, 'a> {
    /// The namespace whose limits apply to a port, and in which its attachment lives.
    pub fn tenant_of(&self, port: &PortView, api: &dyn SwitchApi) -> String {
        let host = port.host.or_else(|| self.members(port).ok()?.iter().find_map(|member| member.host));
        let host = host.map(|host| &host.object.key);
        let key =
            host.or(port.reference(api.terms().name)).or(port.switch_port().map(|port| &port.object.key));
        key.map(|key| key.namespace.clone()).unwrap_or_default()
    }

    pub(super) fn goal(
        &self,
        api: &'static dyn SwitchApi,
        port: &PortView<'a>,
        wanted: &PortSpec,
        template: Option<&HostNeeds>,
    ) -> Result<Goal> {
        let terms = api.terms();
        let tenant = wanted.tenant.clone().unwrap_or_else(|| self.tenant_of(port, api));
        if let Some(name) = &wanted.attachment {
            let attachment = self.named_attachment(api, &tenant, name)?;
            let key = &attachment.object.key;
            if !attachment.ignored.is_empty() && port.reference(terms.name) != Some(key) {
                let fields = words::join(&attachment.ignored, " and ");
                return Err(refusal!("{key} sets {fields}, which no switch gets")
                    .hint("give the VLANs with --vlan, or with --native and --tagged"));
            }
            let setting = Some(attachment.setting.clone());
            let attachment = Some(key.clone());
            return Ok(Goal { setting, attachment, ..Goal::default() });
        }
        let unused = |needs: &HostNeeds| {
            refusal!("{} does not use {}", needs.template, port.name()).hint("leave that NIC out")
        };
        let need = template.map(|needs| needs.of(&port.nic).ok_or_else(|| unused(needs))).transpose()?;
        let present = self.fabric.setting_under(port, terms.name).cloned().unwrap_or_default();
        let mtu = wanted.mtu.or(need.and_then(|need| need.mtu).map(Some)).filter(|_| terms.sets_mtu);
        let keeps_vlans = !terms.has_attachments() && wanted.tagged.is_none() && need.is_none();
        let vlans = if keeps_vlans { present.clone() } else { vlans(terms, port, &present, wanted, need)? };
        let setting = Setting { mtu: mtu.unwrap_or(present.mtu), ..vlans };
        let is_own = |namespace: &str| wanted.tenant.is_none() || namespace == tenant;
        let kept = self.fabric.attachment(port, terms.name);
        let kept = kept.filter(|it| gives(it, &setting) && is_own(it.object.namespace()));
        let attachment = terms.has_attachments().then(|| {
            kept.map_or_else(|| self.attachment_for(api, &tenant, &setting), |it| it.object.key.clone())
        });
        // A port that is not known has no VLANs to go by, and its API says what is missing.
        let vnis = wanted.vnis.iter().filter(|_| port.switch_port().is_some());
        Ok(Goal {
            mappings: vnis.map(|(vlan, vni)| mapping(port, &setting, *vlan, *vni)).collect::<Result<_>>()?,
            setting: Some(setting),
            attachment,
            keeps_vlans,
            keeps_mtu: !terms.has_attachments() && mtu.is_none(),
            admin: wanted.admin,
        })
    }
}

fn vlans(
    terms: &Terms,
    port: &PortView,
    present: &Setting,
    wanted: &PortSpec,
    need: Option<&NicNeeds>,
) -> Result<Setting> {
    let tagged = need.map(|need| &need.tagged).or(wanted.tagged.as_ref()).unwrap_or(&present.tagged);
    let is_idle = port.config().is_some_and(|config| config.is_idle());
    let native = wanted.native.unwrap_or(present.native.filter(|_| !is_idle));
    if native.is_none() && (terms.needs_native_vlan || tagged.is_empty()) {
        let lack = if wanted.native.is_some() { "needs a native VLAN" } else { "has no native VLAN yet" };
        return Err(unusable!("{} {lack}", port.name()).hint("give it with --native"));
    }
    Ok(Setting::new(native, tagged.clone(), None))
}

fn mapping(port: &PortView, setting: &Setting, vlan: Option<Vlan>, vni: Vni) -> Result<Mapping> {
    let name = port.name();
    let carried = setting.vlans();
    match vlan.or(carried.iter().next().filter(|_| carried.len() == 1)) {
        Some(vlan) if carried.contains(vlan) => Ok(Mapping { vlan, vni }),
        None if !carried.is_empty() => {
            Err(unusable!("{name} carries {}, and a VNI is for one VLAN", carried.phrase())
                .hint(format!("say which, as --vni VLAN={vni}")))
        }
        _ => {
            let which = vlan.map_or("any VLAN".into(), |vlan| format!("VLAN {vlan}"));
            Err(refusal!("{name} does not carry {which}").hint("give its VLANs too, with --vlan or --tagged"))
        }
    }
}
