//! Compares switch ports with hosts' network data, with VLAN limits, and with what a controller can apply.

mod bonds;
mod cabling;
mod fixes;
mod leftovers;
mod limits;
mod network_data;
mod states;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::Finding;
use crate::inventory::Inventory;
use crate::inventory::switching::{Fabric, HostView, PortView};
use crate::model::tenancy::Tenancy;
use crate::object::{Key, Scope};
use crate::providers;

pub fn findings(inventory: &Inventory, scope: &Scope) -> Vec<Finding> {
    let fabric = Fabric::new(inventory);
    let tenancy = Tenancy::new(&fabric);
    let mut found = Vec::new();
    let wanted = network_data::templates_of_spare_hosts(inventory);
    for host in fabric.hosts.iter().filter(|host| host.is_in(scope)) {
        let mismatches = network_data::mismatches(&tenancy, host, &wanted);
        let of_host = mismatches.into_iter().chain(leftovers::of_host(&tenancy, host));
        found.extend(of_host.map(|finding| with_host(finding, host)));
    }
    found.extend(leftovers::of_ports_without_host(&tenancy, scope));
    found.extend(cabling::shared_ports(&fabric, scope));

    let mut compared_bonds = BTreeSet::new();
    let mut selected = BTreeSet::new();
    for port in fabric.ports().filter_map(|view| PortInScope::new(&fabric, view, scope)) {
        let all = [
            limits::outside_port_rules(&fabric, &port),
            limits::outside_tenants_limit(&tenancy, &port),
            states::failed(&fabric, &port),
            states::link_up_despite_shutdown(&port),
            bonds::split(&fabric, &port, &mut compared_bonds),
        ];
        for finding in all.into_iter().flatten() {
            found.push(port.host.into_iter().fold(finding, with_host));
        }
        if port.host.is_some_and(|host| host.is_in(scope)) {
            selected.extend(port.view.api().and_then(|api| port.view.reference(api)));
        }
    }

    let used: BTreeSet<_> =
        fabric.ports().flat_map(|port| port.apis().filter_map(|api| port.reference(api))).collect();
    for attachment in inventory.switching.attachments.iter() {
        let object = &attachment.object;
        if !object.is_deleting() && (scope.admits(object, None) || selected.contains(&object.key)) {
            found.extend(limits::of_attachment(&tenancy, attachment, used.contains(&object.key)));
            found.extend(states::ignored_setting(attachment));
        }
    }
    found.extend(limits::overlaps(&tenancy, scope));
    for conflict in providers::switch_apis().flat_map(|api| api.conflicts(inventory)) {
        if scope.has_namespace(&conflict.object.namespace) && scope.cluster.is_none() {
            found.push(Finding::new(conflict.code, &conflict.object, conflict.message).hint(conflict.advice));
        }
    }
    found
}

fn with_host(finding: Finding, host: &HostView) -> Finding {
    let machine = host.machine_name().map(str::to_owned);
    Finding { machine, ..finding.cluster(host.cluster()).host(Some(host.host.object.name())) }
}

/// A port that is in the scope, or whose host is.
struct PortInScope<'f> {
    view: &'f PortView<'f>,
    host: Option<&'f HostView<'f>>,
    /// The object that has the port's setting or its reference to an attachment.
    key: &'f Key,
}

impl<'f> PortInScope<'f> {
    fn new(fabric: &'f Fabric<'f>, view: &'f PortView<'f>, scope: &Scope) -> Option<Self> {
        let host = view.host.and_then(|host| fabric.host(&host.object.key));
        let own = view.switch_port().map(|port| &port.object);
        let is_set_on_host = view.api().is_some_and(|api| view.is_set_on_host(api));
        let object = own.filter(|_| !is_set_on_host).or(view.host.map(|host| &host.object))?;
        let is_in_scope =
            host.is_some_and(|host| host.is_in(scope)) || own.is_some_and(|port| scope.admits(port, None));
        (is_in_scope && !object.is_deleting()).then_some(Self { view, host, key: &object.key })
    }

    /// How a message names the port.
    fn name(&self) -> String {
        let Some(host) = self.view.host else { return self.key.to_string() };
        let nic = format!("{} of {}", self.view.nic, host.object.key);
        if host.object.key == *self.key {
            format!("the switch port of {nic}")
        } else {
            format!("{} ({nic})", self.key)
        }
    }
}
