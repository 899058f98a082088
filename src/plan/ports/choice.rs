//! Works out a port's new setting from the flags, a data template and the port's current setting.

use super::attachment::has_exactly;
use super::{PortPlanner, PortSpec};
use crate::advice::{Result, refusal, unusable, words};
use crate::inventory::switching::{HostNeeds, NicNeeds, PortMode, PortSetting, PortView};
use crate::model::port_bonds;
use crate::net::vlan::{Mapping, Vlan, Vni};
use crate::providers;
use crate::providers::switching::{PortGoal, SwitchApi, SwitchCapabilities};

/// Refuses flags that the API does not support, and names the APIs that do.
pub(super) fn check_flags(api: &dyn SwitchApi, wanted: &PortSpec) -> Result<()> {
    type Ability = fn(&SwitchCapabilities) -> bool;
    let abilities: [(bool, Ability, &str, &str); 4] = [
        (
            wanted.admin.is_some(),
            |it| it.shuts_ports,
            "shut a port down or bring it up",
            "--down and --up work",
        ),
        (!wanted.vnis.is_empty(), |it| it.maps_vxlan, "map a VLAN to VXLAN", "--vni works"),
        (wanted.mtu.is_some(), |it| it.sets_mtu, "set an MTU", "--mtu works"),
        (
            wanted.attachment.is_some(),
            SwitchCapabilities::has_attachments,
            "use a shared attachment object",
            "--attachment works",
        ),
    ];
    let capabilities @ SwitchCapabilities { controller, .. } = api.capabilities();
    if let Some((_, has, deed, flags)) =
        abilities.into_iter().find(|(is_asked, has, ..)| *is_asked && !has(capabilities))
    {
        let able = providers::switch_apis().map(|it| it.capabilities()).filter(|it| has(it));
        let able = words::join(able.map(|it| format!("{} (--api {})", it.controller, it.name.0)), " or ");
        return Err(refusal!("the port would be configured through {controller}, which cannot {deed}").hint(
            format!(
                "{flags} only on ports that are managed by {able}. If this port is not one of them, \
                 make the change without that flag, or ask the switch's administrator."
            ),
        ));
    }
    Ok(())
}

impl<'a> PortPlanner<'_, 'a> {
    /// The namespace whose VLAN limit applies to a port, and which contains the port's attachment.
    pub fn tenant_of(&self, port: &PortView<'a>) -> String {
        self.tenancy.tenant_of(port).unwrap_or_default().to_owned()
    }

    pub(super) fn goal(
        &self,
        api: &'static dyn SwitchApi,
        port: &PortView<'a>,
        wanted: &PortSpec,
        template: Option<&HostNeeds>,
    ) -> Result<PortGoal> {
        let capabilities = api.capabilities();
        if wanted.tenant.is_some()
            && !capabilities.has_tenants
            && port_bonds::host(self.fabric, port).is_some()
        {
            return Err(unusable!(
                "--tenant cannot be used for a host's port with {}, where the tenant is always the host's \
                 namespace",
                capabilities.controller
            )
            .hint("Leave out --tenant."));
        }
        let tenant = wanted.tenant.clone().unwrap_or_else(|| self.tenant_of(port));
        if let Some(name) = &wanted.attachment {
            let attachment = self.named_attachment(api, &tenant, name)?;
            let key = &attachment.object.key;
            if !attachment.ignored.is_empty() && port.reference(capabilities.name) != Some(key) {
                let fields = words::join(&attachment.ignored, " and ");
                return Err(refusal!("{key} sets {fields}, which the controller never applies to a switch")
                    .hint(
                        "Instead of --attachment, give the VLANs with --vlan or with --native and --tagged.",
                    ));
            }
            let setting = Some(attachment.setting.clone());
            let attachment = Some(key.clone());
            return Ok(PortGoal {
                setting,
                attachment,
                tenant: Some(key.namespace.clone()),
                ..PortGoal::default()
            });
        }
        let unused = |needs: &HostNeeds| {
            refusal!("{} has no link for NIC {}", needs.template, port.name()).hint(
                "Leave that NIC out of --nic, or give its VLANs with --vlan or --tagged instead of \
                 --from-template.",
            )
        };
        let need = template.map(|needs| needs.of(&port.nic).ok_or_else(|| unused(needs))).transpose()?;
        let present = self.fabric.setting_under(port, capabilities.name);
        if let Some(unknown) = port.reference(capabilities.name).filter(|_| present.is_none())
            && !(wanted.added.is_empty() && wanted.removed.is_empty())
        {
            return Err(refusal!(
                "the present VLANs of {} are unknown, because {unknown} was not found",
                port.name()
            )
            .hint("Give the complete setting with --native and --tagged."));
        }
        let present = present.cloned().unwrap_or_default();
        let mtu = if capabilities.sets_mtu {
            wanted.mtu.or(need.and_then(|need| need.mtu).map(Some))
        } else {
            None
        };
        let keeps_vlans = !capabilities.has_attachments() && !wanted.changes_vlans();
        let vlans =
            if keeps_vlans { present.clone() } else { vlans(capabilities, port, &present, wanted, need)? };
        let setting = PortSetting { mtu: mtu.unwrap_or(present.mtu), ..vlans };
        let is_own = |namespace: &str| wanted.tenant.is_none() || namespace == tenant;
        let kept = self.fabric.attachment(port, capabilities.name);
        let kept = kept.filter(|it| has_exactly(it, &setting) && is_own(it.object.namespace()));
        let attachment = capabilities.has_attachments().then(|| {
            kept.map_or_else(|| self.attachment_for(api, &tenant, &setting), |it| it.object.key.clone())
        });
        let tenant = attachment.as_ref().map_or(tenant, |key| key.namespace.clone());
        // An unknown port has no VLANs to map. Its API then reports why the port is unknown.
        let vnis = if port.switch_port().is_some() { wanted.vnis.as_slice() } else { &[] };
        Ok(PortGoal {
            mappings: vnis
                .iter()
                .map(|(vlan, vni)| mapping(port, &setting, *vlan, *vni))
                .collect::<Result<_>>()?,
            setting: Some(setting),
            attachment,
            keeps_vlans,
            keeps_mtu: !capabilities.has_attachments() && mtu.is_none(),
            admin: wanted.admin,
            tenant: Some(tenant),
        })
    }
}

fn vlans(
    capabilities: &SwitchCapabilities,
    port: &PortView,
    present: &PortSetting,
    wanted: &PortSpec,
    need: Option<&NicNeeds>,
) -> Result<PortSetting> {
    let tagged = need.map(|need| &need.tagged).or(wanted.tagged.as_ref()).unwrap_or(&present.tagged);
    let tagged = tagged.union(&wanted.added).without(&wanted.removed);
    let is_idle = port.config().is_some_and(|config| config.is_idle());
    let present_native = if is_idle { None } else { present.native };
    let native = wanted.native.unwrap_or(present_native);
    if native.is_none() && (capabilities.needs_native_vlan || tagged.is_empty()) {
        let lack = if wanted.native.is_some() { "must have a native VLAN" } else { "has no native VLAN yet" };
        let hint = if !wanted.removed.is_empty() && tagged.is_empty() {
            "To remove the last VLAN of a port, use `switch-port clear`."
        } else if tagged.is_empty() && need.is_none() {
            "Give the VLAN of an access port with --vlan, or the VLANs of a trunk with --native and --tagged."
        } else {
            "Give the native (untagged) VLAN with --native."
        };
        return Err(unusable!("the switch port of {} {lack}", port.name()).hint(hint));
    }
    let keeps_tags = wanted.tagged.is_none() && need.is_none() && tagged == present.tagged;
    if keeps_tags && wanted.native.is_none() {
        return Ok(PortSetting { native, ..present.clone() });
    }
    let is_native_alone = keeps_tags && wanted.added.is_empty() && wanted.removed.is_empty();
    if is_native_alone
        && present.mode == PortMode::Access
        && let Some(vlan) = native
    {
        // The port may also be a trunk whose attachment could not be read, and whose tagged VLANs would be
        // lost.
        return Err(unusable!(
            "--native alone changes the native VLAN of a trunk, but the switch port of {} is not \
             known to be a trunk",
            port.name()
        )
        .hint(format!(
            "For an access port, use --vlan {vlan} instead. For a trunk, add --tagged with the list of \
             tagged VLANs."
        )));
    }
    if is_native_alone {
        return Ok(PortSetting { native, ..present.clone() });
    }
    Ok(PortSetting::new(native, tagged, None))
}

fn mapping(port: &PortView, setting: &PortSetting, vlan: Option<Vlan>, vni: Vni) -> Result<Mapping> {
    let name = port.name();
    let carried = setting.vlans();
    let only_vlan = if carried.len() == 1 { carried.iter().next() } else { None };
    match vlan.or(only_vlan) {
        Some(vlan) if carried.contains(vlan) => Ok(Mapping { vlan, vni }),
        None if !carried.is_empty() => {
            Err(unusable!("{name} carries {}, but a VNI can be mapped to only one VLAN", carried.phrase())
                .hint(format!("Choose the VLAN: write --vni VLAN={vni}, and replace VLAN with its number.")))
        }
        _ => {
            let which = vlan.map_or("any VLAN".into(), |vlan| format!("VLAN {vlan}"));
            Err(refusal!("{name} does not carry {which}, so --vni has nothing to map")
                .hint("Set the port's VLANs in the same command, with --vlan or --tagged."))
        }
    }
}
