//! The ports that still have a tenant's VLANs, although no host of that tenant uses them.

use std::collections::BTreeSet;

use super::port_bonds;
use super::tenancy::{Tenancy, TenantVlans};
use crate::advice::words;
use crate::inventory::switching::{Fabric, HostView, PortSetting, PortView};
use crate::net::vlan::VlanSet;
use crate::object::{Key, Scope, marks};
use crate::providers::{self, KindGroup};

/// The ports of an unused host whose VLANs its next user would inherit.
#[derive(Default)]
pub struct HostLeftovers<'f, 'a> {
    /// The ports that can be cleared, each with its whole bond.
    pub clearable: Vec<&'f PortView<'a>>,
    /// The ports of the boot NIC, if no provisioning VLAN is named. Their VLAN may be the provisioning network,
    /// so clearing them could leave the host unable to boot.
    pub boot_ports: Vec<&'f PortView<'a>>,
    /// Whether the ports were set for an earlier use or for another tenant, and so not on purpose.
    pub is_inherited: bool,
}

/// A port in a tenant's VLAN to which no host is known to be cabled.
pub struct AbandonedPort<'f, 'a> {
    pub view: &'f PortView<'a>,
    /// The port's object, or that of its bond.
    pub key: &'a Key,
    pub owner: TenantVlans<'f>,
}

impl<'f, 'a> HostLeftovers<'f, 'a> {
    pub fn of(tenancy: &Tenancy<'f>, view: &'f HostView<'a>) -> Self {
        let fabric = tenancy.fabric;
        let host = view.host;
        let mut leftovers = Self { is_inherited: host.has_been_used, ..Self::default() };
        if !host.is_vacant() {
            return leftovers;
        }
        for port in &view.ports {
            // A command that was killed may have cleared this port, but not the rest of its bond.
            let bond = port_bonds::members(fabric, port).unwrap_or_default();
            let vlans =
                bond.iter().fold(fabric.vlans_in_use(port), |all, it| all.union(&fabric.vlans_in_use(it)));
            let is_foreign = tenancy.foreign(host.object.namespace(), &vlans).is_some();
            let is_set = port.is_attached() || !vlans.is_empty();
            if !is_set || !is_foreign && !host.is_unclaimed_and_unprepared() {
                continue;
            }
            leftovers.is_inherited |= is_foreign;
            match tenancy.provisioning_vlan_for(port) {
                Some(vlan)
                    if vlans == VlanSet::from_iter([vlan]) && !bond.iter().any(|it| has_idle_part(it)) => {}
                // Without hardware data, a NIC that is known only by name could be the boot NIC.
                None if port.nic.mac.is_none() || port_bonds::carries_boot_nic(fabric, port) => {
                    leftovers.boot_ports.push(port);
                }
                _ => leftovers.clearable.push(port),
            }
        }
        leftovers
    }
}

fn has_idle_part(port: &PortView) -> bool {
    port.config()
        .is_some_and(|config| config.bond_parts.iter().any(|part| config.is_idle_with(&part.setting)))
}

/// What `switch-port clear` sets a port to, if it does not detach the port.
pub fn setting_after_clearing<'f>(tenancy: &Tenancy<'f>, port: &PortView<'f>) -> Option<PortSetting> {
    let vlan = tenancy.provisioning_vlan_for(port)?;
    port_bonds::carries_boot_nic(tenancy.fabric, port).then(|| PortSetting::access(vlan))
}

/// How to let `switch-port clear` take the boot NIC too.
pub fn provisioning_vlan_advice() -> String {
    format!(
        "To have boot NICs returned to the provisioning network, name its VLAN in the annotation {} of the \
         switch or of the hosts' Namespace.",
        marks::PROVISIONING_VLAN
    )
}

impl<'f, 'a> AbandonedPort<'f, 'a> {
    /// The abandoned ports that are in the scope, or whose VLANs belong to the namespace of the scope.
    pub fn all(fabric: &'f Fabric<'a>, tenancy: &Tenancy<'f>, scope: &Scope) -> Vec<Self> {
        if !knows_all_hosts(fabric) {
            return Vec::new();
        }
        let everywhere = Scope { namespace: None, ..scope.clone() };
        let mut bonds = BTreeSet::new();
        let abandoned = |view: &'f PortView<'a>| {
            let port = view.switch_port().filter(|port| !port.object.is_deleting())?;
            if view.config().is_some_and(|config| config.restriction.is_some()) {
                return None;
            }
            let owner =
                tenancy.foreign(port.declared_tenant().unwrap_or_default(), &fabric.vlans_in_use(view))?;
            let is_in_scope = everywhere.admits(&port.object, None)
                && (scope.has_namespace(port.object.namespace()) || scope.has_namespace(owner.namespace));
            if !is_in_scope || port_bonds::host(fabric, view).is_some() {
                return None;
            }
            let members = port_bonds::members(fabric, view).unwrap_or_default();
            let first = members.first().copied().unwrap_or(view);
            let key = first.config().and_then(|config| config.bond.as_ref()).unwrap_or(&port.object.key);
            bonds.insert(key).then_some(Self { view, key, owner })
        };
        fabric.ports_without_host.iter().filter_map(abandoned).collect()
    }

    /// Why something may be running on the port after all. Completes "the port …".
    pub fn sign_of_use(&self, fabric: &Fabric) -> Option<String> {
        if self.view.config().is_some_and(|config| config.has_neighbour) {
            return Some("has an LLDP neighbour, so a device is running on it".into());
        }
        let may_be_cabled_here = |view: &&HostView| {
            let is_unknown = |port: &PortView| port.cabling.is_none();
            match fabric.needs(view) {
                Some(needs) if !needs.unresolved.is_empty() => true,
                Some(needs) => needs.nics.iter().filter_map(|need| view.port(&need.nic)).any(is_unknown),
                None => view.ports.iter().all(is_unknown),
            }
        };
        let hosts = fabric.switching().hosts.in_namespace(self.owner.namespace);
        let running = hosts.filter(|host| !host.is_vacant()).filter_map(|host| fabric.host(&host.object.key));
        let names = words::some_of(running.filter(may_be_cabled_here).map(|it| it.host.object.key.path()), 3);
        (!names.is_empty()).then(|| format!("may belong to a running host whose cabling is unknown: {names}"))
    }
}

/// Whether every host was read with its NICs, so that a port without a host really has none.
fn knows_all_hosts(fabric: &Fabric) -> bool {
    let inventory = fabric.inventory;
    let has_hosts = !fabric.hosts.is_empty();
    let groups: &[KindGroup] =
        if has_hosts { &[KindGroup::Hosts, KindGroup::Hardware] } else { &[KindGroup::Hosts] };
    let mut kinds = groups.iter().flat_map(|group| providers::kinds_of(*group));
    !kinds.any(|kind| inventory.coverage.is_unread(kind, ""))
        && !inventory.malformed.keys().any(|key| providers::is_of(&key.kind, groups))
}
