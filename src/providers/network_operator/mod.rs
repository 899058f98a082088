//! The Metal3 network-operator prototype: switches, ports, configurations and tenants' limits.

mod api;
mod checks;
mod port;
mod system;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::contract::{Pointer, non_empty};
use super::switching::{GROUP, ignored_fields, vlans};
use super::{Decoded, KindGroup, Provider, Reader};
use crate::inventory::Entry;
use crate::inventory::switching::{
    Attachment, PortRules, PortSetting, Quota, QuotaSource, ReservedVlan, Switch,
};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::{Body, Kind, Object};

const SWITCH: Kind = Kind::known(GROUP, "Switch");
const PORT: Kind = Kind::known(GROUP, "SwitchPort");
const CONFIGURATION: Kind = Kind::known(GROUP, "SwitchPortConfiguration");
const SYSTEM: Kind = Kind::known(GROUP, "AnsibleSwitch");
const QUOTA: Kind = Kind::known(GROUP, "SwitchResourceLimit");
const QUOTA_SOURCE: Kind = Kind::known(GROUP, "SwitchResource");
/// The namespace of a reference that names none, wherever the referring object is.
const DEFAULT_NAMESPACE: &str = "default";

pub(super) static PROVIDER: Provider =
    Provider { switch_api: Some(&api::NetworkOperator), ..Provider::reading(&READERS) };
static READERS: [Reader; 6] = [
    Reader::new(SWITCH, KindGroup::Switching, switch),
    Reader::new(PORT, KindGroup::Switching, port::read),
    Reader::new(SYSTEM, KindGroup::SwitchSystems, system::read),
    Reader::new(CONFIGURATION, KindGroup::Switching, configuration),
    Reader::new(QUOTA, KindGroup::Quotas, quota),
    Reader::new(QUOTA_SOURCE, KindGroup::Switching, quota_source),
];

fn switch(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Port {
        physical_port_name: String,
        disabled: bool,
        trunk_disable: bool,
        vlan_range: String,
    }
    // The controller checks against the status, which follows the spec. A setting must suit both.
    let mut ports = BTreeMap::new();
    let listed = |path| body.field::<BTreeMap<String, Port>>(path);
    for (name, port) in listed("spec.ports")?.into_iter().chain(listed("status.ports")?) {
        let rules = ports.entry(name).or_insert(PortRules::open(port.physical_port_name));
        rules.is_disabled |= port.disabled;
        rules.forbids_tags |= port.trunk_disable;
        if let Ok(range) = &rules.range
            && let Some(text) = non_empty(port.vlan_range)
        {
            rules.range = VlanSet::read(&text).map(|own| own.intersection(range)).map_err(|error| error.0);
        }
    }
    let flaws = ReservedVlan::flaws(&object);
    let link = Entry::new(system::SystemLink::read(&object, body)?);
    let switch = Switch { object, api: api::NAME, hostname: None, spelling: str::to_ascii_lowercase, ports };
    Ok(Entry::with_flaws(switch, flaws).and(|inventory| link.add_to(inventory)))
}

/// A configuration's spec, or its copy in a port's status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    #[serde(rename = "untaggedVLAN")]
    untagged: Option<Vlan>,
    #[serde(rename = "taggedVLANRange")]
    tagged: String,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Configuration {
    fn setting(&self) -> serde_json::Result<PortSetting> {
        Ok(PortSetting::new(self.untagged, vlans(&self.tagged)?, None))
    }
}

fn configuration(object: Object, body: Body) -> Decoded {
    let spec: Configuration = body.spec()?;
    let ignored = ignored_fields(&spec.others);
    Ok(Entry::new(Attachment { object, api: api::NAME, setting: spec.setting()?, ignored }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Limit {
    namespace: String,
    vlan_range: String,
    switch_resource_ref: Pointer,
}

fn quota(object: Object, body: Body) -> Decoded {
    let status: Limit = body.status()?;
    Ok(Entry::new(Quota {
        is_enforced: object.name() == "user-limit",
        range: non_empty(status.vlan_range),
        source: status.switch_resource_ref.key(QUOTA_SOURCE, DEFAULT_NAMESPACE),
        object,
    }))
}

fn quota_source(object: Object, body: Body) -> Decoded {
    let limits = body.field::<BTreeMap<String, Limit>>("status.tenantLimits")?.into_values();
    let ranges = limits.filter_map(|limit| Some((limit.namespace, non_empty(limit.vlan_range)?))).collect();
    Ok(Entry::new(QuotaSource { object, ranges }))
}
