//! Asks for the VLANs, and accepts only those that every chosen port may have.

use super::{ChosenPort, Wizard};
use crate::advice::{Result, refusal};
use crate::inventory::switching::PortSetting;
use crate::net::vlan::{Vlan, VlanSet};
use crate::plan::ports::PortSpec;

impl Wizard<'_, '_, '_> {
    pub(super) fn ask_for_vlans(&self, wanted: &mut PortSpec) -> Result<()> {
        let Self { ui, planner, .. } = *self;
        let fabric = planner.fabric;
        let ports = self.ports()?;
        let mut permitted = VlanSet::all();
        let mut may_tag = true;
        for ChosenPort { view, api, .. } in &ports {
            let tenant = wanted.tenant.clone().unwrap_or_else(|| planner.tenant_of(view));
            permitted = permitted.intersection(&planner.tenancy.usable_on(view, &tenant));
            may_tag &= !view.is_boot || api.capabilities().tags_boot_nic;
            if let Some((_, rules)) = view.switch_port().and_then(|port| fabric.switching().rules(port)) {
                permitted = rules.range.iter().fold(permitted, |all, range| all.intersection(range));
                may_tag &= !rules.forbids_tags;
            }
        }
        if permitted.is_empty() {
            return Err(refusal!(
                "no VLAN is allowed by both the namespace's VLAN limit and the rules of the ports"
            )
            .hint("`switch-port limit` shows the VLANs that each namespace may use."));
        }
        let within = |vlans: &VlanSet| match vlans.without(&permitted) {
            outside if outside.is_empty() => Ok(()),
            outside => Err(format!("Outside the allowed VLANs: {outside}")),
        };
        let PortSetting { native, tagged, .. } =
            ports.iter().find_map(|port| fabric.attached_setting(&port.view)).cloned().unwrap_or_default();
        let initial = native.map(|vlan| vlan.to_string()).unwrap_or_default();
        let help = format!("Allowed VLANs: {permitted}");
        wanted.native = Some(ui.input("Untagged (native) VLAN:", &help, &initial, |text| {
            let vlan: Vlan = text.parse()?;
            within(&VlanSet::from_iter([vlan])).map(|()| Some(vlan))
        })?);
        let tagged_vlans = wanted.tagged.insert(VlanSet::default());
        if may_tag {
            let needed = ports.iter().filter_map(|port| {
                Some(fabric.needs(port.chosen.target.host?)?.of(&port.view.nic)?.tagged.clone())
            });
            let initial = needed.fold(tagged, |all, needed| all.union(&needed)).to_string();
            let help = format!("{help}. Leave the list empty for an access port");
            *tagged_vlans = ui.input("Tagged VLANs:", &help, &initial, |text| {
                let vlans = VlanSet::read(text)?;
                within(&vlans).map(|()| vlans)
            })?;
        }
        Ok(())
    }
}
