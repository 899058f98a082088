//! Each NIC with its port and its state, and each tenant with its limit.

use std::collections::BTreeMap;

use serde::Serialize;

use super::tenancy::Tenancy;
use crate::inventory::switching::{
    ApiName, CablingSource, Fabric, PortSetting, PortState, PortView, Tenant, UpDown,
};
use crate::net::is_same_host;
use crate::net::mac::Mac;
use crate::net::vlan::{Mapping, VlanSet};
use crate::object::Key;
use crate::providers::{self, KindGroup};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PortRow<'a> {
    pub namespace: &'a str,
    pub host: Option<&'a str>,
    pub machine: Option<&'a str>,
    pub nic: Option<&'a str>,
    pub mac: Option<Mac>,
    pub boot: bool,
    pub switch: Option<&'a str>,
    pub port: Option<&'a str>,
    #[serde(rename = "wiring")]
    pub cabling: Option<CablingSource>,
    pub switch_port: Option<&'a Key>,
    pub api: Option<ApiName>,
    pub attachment: Option<&'a Key>,
    #[serde(flatten)]
    pub setting: Option<&'a PortSetting>,
    pub state: PortState,
    pub message: Option<String>,
    /// Null under an API that does not report it, as are the next three fields.
    pub admin_state: Option<UpDown>,
    pub link_state: Option<UpDown>,
    pub bond: Option<&'a Key>,
    pub vnis: Option<&'a [Mapping]>,
    pub idle: bool,
    #[serde(skip)]
    pub marks: Vec<&'static str>,
}

impl<'a> PortRow<'a> {
    pub fn new(fabric: &Fabric<'a>, view: &'a PortView<'a>) -> Self {
        let host = view.host.map(|host| &host.object.key);
        let cabling = view.cabling.as_ref();
        let switch_port = view.switch_port().map(|port| &port.object.key);
        let (state, message) = state(fabric, view);
        let config = view.config();
        Self {
            namespace: host.or(switch_port).map_or("", |key| &key.namespace),
            host: host.map(|key| key.name.as_str()),
            machine: host.and_then(|key| fabric.host(key)?.machine_name()),
            nic: view.nic.name.as_deref(),
            mac: view.nic.mac,
            boot: view.is_boot,
            switch: cabling.map(|cabling| fabric.switch_name(cabling)),
            port: cabling.map(|cabling| cabling.port.as_str()),
            cabling: cabling.map(|cabling| cabling.source),
            switch_port,
            api: view.api(),
            attachment: view.api().and_then(|api| view.reference(api)),
            setting: fabric.setting(view),
            state,
            message,
            admin_state: config.map(|config| config.admin),
            link_state: config.and_then(|config| config.link),
            bond: config.and_then(|config| config.bond.as_ref()),
            vnis: config.map(|config| config.mappings.as_slice()),
            idle: config.is_some_and(|config| config.is_idle()),
            marks: config.map(|config| config.marks()).unwrap_or_default(),
        }
    }

    pub fn concerns(&self, key: &Key) -> bool {
        [self.switch_port, self.attachment].contains(&Some(key))
            || (self.namespace, self.host) == (&key.namespace, Some(&key.name))
    }
}

/// Whether a port is on the switch with this name, hostname, `NAMESPACE/NAME` or MAC address.
pub fn is_on_switch(fabric: &Fabric, port: &PortView, name: &str) -> bool {
    let Some(cabling) = &port.cabling else { return false };
    let hostnames = cabling.switches.iter().filter_map(|switch| switch.hostname.as_deref());
    let mut objects = fabric.switching().switch_objects(port);
    hostnames.chain([fabric.switch_name(cabling)]).any(|own| is_same_host(own, name))
        || objects.any(|switch| switch.name() == name || switch.key.path() == name)
        || cabling.chassis.is_some() && cabling.chassis == name.parse().ok()
}

/// Whether a port is set to one of the VLANs, still has one until a staged change applies, or refers to an
/// attachment that could not be read.
pub fn may_carry<'a>(fabric: &Fabric<'a>, port: &PortView<'a>, vlans: &VlanSet) -> bool {
    let applied = port.host.and_then(|host| host.applied_to(&port.nic));
    let is_unread =
        |key| fabric.switching().attachments.get(key).is_none() && !fabric.inventory.is_missing(key);
    fabric.vlans_in_use(port).overlaps(vlans)
        || fabric.setting(port).into_iter().chain(applied).any(|setting| setting.vlans().overlaps(vlans))
        || port.apis().filter_map(|api| port.reference(api)).any(is_unread)
}

#[derive(Serialize)]
pub struct LimitRow<'a> {
    pub namespace: &'a str,
    /// Null where there is no limit.
    pub vlans: Option<VlanSet>,
    /// The VLANs that other namespaces may use too.
    pub shared: VlanSet,
    /// Whether another namespace has VLANs to itself.
    #[serde(skip)]
    pub is_shut_out: bool,
    /// The VLANs in the namespace's attachments and on its hosts' ports.
    pub used: VlanSet,
    /// Whether objects that could add to `used` could not be read.
    #[serde(skip)]
    pub may_use_more: bool,
    pub sources: Vec<Key>,
    pub problems: Vec<String>,
}

impl<'a> LimitRow<'a> {
    /// The rows of the named namespace, or else of every namespace that has a limit, a host or a VLAN in use.
    pub fn all(fabric: &'a Fabric<'a>, only: Option<&'a str>) -> Vec<Self> {
        let switching = fabric.switching();
        let tenancy = Tenancy::new(fabric);
        let mut used: BTreeMap<&str, VlanSet> = BTreeMap::new();
        let without_vlans = switching.hosts.iter().map(|host| host.object.namespace());
        for namespace in without_vlans.chain(switching.limited_tenants()).chain(only) {
            used.entry(namespace).or_default();
        }
        let of_attachments =
            switching.attachments.iter().map(|it| (it.object.namespace(), it.setting.vlans()));
        let for_hosts =
            fabric.ports().filter(|port| port.config().is_some_and(|it| it.restriction.is_none()));
        let of_ports =
            for_hosts.filter_map(|port| Some((tenancy.tenant_of(port)?, fabric.vlans_in_use(port))));
        for (namespace, vlans) in of_attachments.chain(of_ports).filter(|(_, vlans)| !vlans.is_empty()) {
            let all = used.entry(namespace).or_default();
            *all = all.union(&vlans);
        }
        let shown = used.into_iter().filter(|(namespace, _)| only.is_none_or(|only| only == *namespace));
        shown.map(|(namespace, used)| Self::new(&tenancy, namespace, used)).collect()
    }

    fn new(tenancy: &Tenancy, namespace: &'a str, used: VlanSet) -> Self {
        let switching = tenancy.fabric.switching();
        let vlan_limits = switching.vlan_limits(namespace);
        let permitted = switching.permitted(namespace);
        let unreadable = vlan_limits.iter().filter_map(|it| Some((&it.source, it.range.as_ref().err()?)));
        let problems = Vec::from_iter(
            unreadable.map(|(key, why)| format!("the VLAN limit in {key} is not valid: {why}")),
        );
        Self {
            namespace,
            vlans: if problems.is_empty() { permitted } else { Some(VlanSet::default()) },
            shared: switching.tenant(namespace).map(Tenant::shared_vlans).unwrap_or_default(),
            is_shut_out: tenancy.foreign(namespace, &VlanSet::all()).is_some(),
            used,
            may_use_more: has_unread_ports(tenancy.fabric, namespace),
            sources: vlan_limits.into_iter().map(|allowance| allowance.source).collect(),
            problems,
        }
    }
}

/// Whether a namespace may have attachments or ports that could not be read. An empty name stands for all
/// namespaces.
pub fn has_unread_ports(fabric: &Fabric, namespace: &str) -> bool {
    let coverage = &fabric.inventory.coverage;
    let is_unread =
        |group, namespace| providers::kinds_of(group).any(|kind| coverage.is_unread(kind, namespace));
    let has_hosts = fabric.switching().hosts.in_namespace(namespace).next().is_some();
    providers::switch_apis().filter(|api| api.is_served(fabric.inventory)).any(|api| {
        if api.capabilities().has_attachments() {
            return coverage.is_unread(&api.capabilities().kind, namespace);
        }
        // Such a port is in its switch's namespace, and counts for the tenant whose host is cabled to it.
        is_unread(KindGroup::SharedSwitches, "")
            || is_unread(KindGroup::Hosts, namespace)
            || has_hosts && is_unread(KindGroup::Hardware, namespace)
    })
}

/// The port's state, and the reason for it if the state needs one.
pub fn state(fabric: &Fabric, port: &PortView) -> (PortState, Option<String>) {
    if providers::switch_apis().any(|api| api.may_manage(fabric.inventory, port)) {
        let reason = "the NIC's switch could not be read, or several switches have its name";
        return (PortState::Unverified, Some(reason.into()));
    }
    let name = port.api().or(port.switch_port().map(|it| it.api)).or(port.host.map(|it| it.api));
    let api = name.and_then(providers::switch_api);
    let reported = api.map_or((PortState::Unattached, None), |api| api.progress(fabric, port));
    if fabric.setting(port).is_some() {
        return reported;
    }
    match name.and_then(|api| port.reference(api)) {
        Some(_) if matches!(reported.0, PortState::Failed | PortState::Inert) => reported,
        Some(key) if fabric.inventory.coverage.is_live && fabric.inventory.is_missing(key) => {
            (PortState::Failed, Some(format!("the port refers to {key}, which does not exist")))
        }
        Some(key) => {
            (PortState::Unverified, Some(format!("the port refers to {key}, which could not be read")))
        }
        None => reported,
    }
}
