//! Sets an Interface. The controller writes it to the switch immediately, without any checks.

use super::checks::{check_is_for_hosts, check_read, check_readable, check_settable, interface};
use super::edit::{InterfaceChange, wanted};
use super::interface::Interface;
use super::vlans::Vlans;
use super::{DEVICE, INTERFACE, bond, cabling, consequences, mappings};
use crate::advice::{Note, Result, refusal};
use crate::inventory::switching::{ApiName, Fabric, PortState, PortView, SwitchPort};
use crate::inventory::{Inventory, Item};
use crate::object::Key;
use crate::providers::switching::{Changes, Conflict, PortChange, SwitchApi, SwitchCapabilities};

pub const NAME: ApiName = ApiName("ironcore");

static CAPABILITIES: SwitchCapabilities = SwitchCapabilities {
    name: NAME,
    controller: "IronCore's network-operator",
    kind: INTERFACE,
    attachment_spec: None,
    is_immediate: true,
    resets_ports: false,
    sets_mtu: true,
    shuts_ports: true,
    maps_vxlan: true,
    tags_boot_nic: true,
    needs_native_vlan: false,
    has_tenants: false,
    definition: None,
    requirement: "--api ironcore requires IronCore's network-operator, which has the Device and Interface CRDs.",
};

pub struct IronCore;

impl SwitchApi for IronCore {
    fn capabilities(&self) -> &'static SwitchCapabilities {
        &CAPABILITIES
    }

    /// A port whose Interface is known is managed already. Any other port may have an Interface if its
    /// switch is ambiguous, or if Devices or Interfaces could not be read.
    fn fits(&self, inventory: &Inventory, port: &PortView) -> bool {
        port.cabling.as_ref().filter(|cabling| cabling.switch_port.is_none()).is_some_and(|cabling| {
            cabling.switches.len() > 1
                || [DEVICE, INTERFACE].iter().any(|kind| check_read(inventory, kind, "").is_err())
        })
    }

    fn is_due(&self, fabric: &Fabric, change: &PortChange) -> bool {
        let is_met = || -> Result<bool> {
            let whole = bond::whole(fabric, interface(fabric, &change.port)?)?;
            let is_mapped = |port: &Interface| {
                change
                    .goal
                    .mappings
                    .iter()
                    .all(|it| Vlans::of(fabric.inventory, &port.device).segment(*it).is_some())
            };
            let wanted = wanted(fabric, change, &whole)?;
            Ok(whole.iter().all(|port| wanted.is_met_by(port) && is_mapped(port)))
        };
        !is_met().unwrap_or(false)
    }

    fn bond(&self, fabric: &Fabric, port: &SwitchPort) -> Result<Vec<Key>> {
        let is_bonded = port.config.as_ref().is_some_and(|config| config.bond.is_some());
        if !is_bonded {
            return Ok(Vec::new());
        }
        let own = Interface::all(fabric.inventory).get(&port.object.key);
        let whole = own.map_or(Ok(Vec::new()), |own| bond::whole(fabric, own))?;
        Ok(whole.into_iter().filter(|it| it.is_physical()).map(|it| it.key().clone()).collect())
    }

    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes> {
        let (whole, wanted, mut changes) = prepare(fabric, change)?;
        changes.edits.extend(change.store_entered_cabling()?);
        if whole.len() > 1 && !whole.iter().all(|port| wanted.is_met_by(port)) {
            changes.after_edits.push(wanted.verification(&whole));
        }
        for port in whole {
            changes.edits.extend((!wanted.is_met_by(port)).then(|| wanted.edit(port)).transpose()?);
            changes.follow.push(wanted.check(port));
        }
        Ok(changes)
    }

    fn check_without_editing(&self, fabric: &Fabric, change: &PortChange) -> Result<()> {
        prepare(fabric, change).map(drop)
    }

    fn check_cabling(&self, fabric: &Fabric, view: &PortView) -> Result<Vec<Note>> {
        let own = interface(fabric, view)?;
        check_is_for_hosts(fabric, own)?;
        cabling::check(fabric, own, view, view.host)
    }

    fn conflicts(&self, inventory: &Inventory) -> Vec<Conflict> {
        mappings::conflicts(inventory)
    }

    fn progress(&self, _: &Fabric, view: &PortView) -> (PortState, Option<String>) {
        view.config().map_or((PortState::Unattached, None), |config| config.progress.clone())
    }
}

/// Checks a change, and returns the Interfaces to edit, their new setting, and the rest of the plan. A
/// setting that the port already has is never refused.
fn prepare<'a>(
    fabric: &Fabric<'a>,
    change: &PortChange,
) -> Result<(Vec<&'a Interface>, InterfaceChange, Changes)> {
    let own = interface(fabric, &change.port)?;
    let mut changes = Changes::default();
    if change.is_change() {
        check_readable(fabric.inventory, own.object.namespace())?;
        check_settable(fabric, own)?;
    }
    let whole = bond::whole(fabric, own)?;
    let wanted = wanted(fabric, change, &whole)?;
    let mappings = &change.goal.mappings;
    let idle = change.port.config().and_then(|config| config.idle_vlan);
    if change.is_change() {
        whole.iter().try_for_each(|port| check_settable(fabric, port))?;
        if let Some(mapping) = mappings.iter().find(|it| Some(it.vlan) == idle) {
            return Err(refusal!(
                "VLAN {} is the switch's idle VLAN for unused ports, so it cannot be mapped to a VNI",
                mapping.vlan
            )
            .hint("Give the port another VLAN with --vlan in the same command."));
        }
        // The mapping may exist already, as that of a run which has lost to another.
        mappings
            .iter()
            .try_for_each(|mapping| Vlans::of(fabric.inventory, &own.device).check_no_rival(*mapping))?;
        let members = change.api.bonded(fabric, &change.port)?;
        let host = change.port.host.or(members.iter().find_map(|member| member.host));
        changes.notes.extend(cabling::check(fabric, own, &change.port, host)?);
        changes.notes.extend(consequences::of(fabric, change, host, &whole, &wanted));
    }
    // An idle VLAN need not pass traffic.
    let excused = mappings.iter().map(|it| it.vlan).chain(idle).collect();
    for leader in whole.iter().filter(|it| it.is_bond() || whole.len() == 1) {
        let vlans = Vlans::of(fabric.inventory, &leader.device);
        let known = leader.setting().vlans().union(&excused);
        mappings.iter().try_for_each(|mapping| vlans.map(*mapping, &mut changes))?;
        let added = wanted.vlans.as_ref().map(|it| it.vlans().without(&known)).unwrap_or_default();
        changes.notes.extend(vlans.check_present(&added)?);
    }
    Ok((whole, wanted, changes))
}
