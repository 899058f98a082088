//! Reads `spec.network` in either version, and adds the generated pools as the installed release does.

use serde::Deserialize;
use serde_json::Value;

use super::pools::DEFAULT_ZONE;
use super::{MACHINE, claim_names, faults, guest, is_v1alpha1, routes};
use crate::inventory::{
    ClusterContext, Fault, Generated, GuestConfig, Inventory, Nic, NicField, NicRules, Pool, Rendering,
    ResolvedNics,
};
use crate::net::{Family, parse_address};
use crate::object::{Body, Key, Object, json};
use crate::providers::contract::{self, Reference};
use crate::providers::manifests::KnownFields;

/// The annotation on an object that a later release has converted to an earlier API version.
const CONVERTED: &str = "cluster.x-k8s.io/conversion-data";
pub const FIRST_NET: &str = "net0";
pub const POOL_FIELDS: [(Family, &str); 2] = [(Family::V4, "ipv4PoolRef"), (Family::V6, "ipv6PoolRef")];

pub const SHAPES: &[KnownFields] = &[
    ("network", "default additionalDevices networkDevices vrfs zone"),
    ("network/default", "bridge model mtu vlan dnsServers ipv4PoolRef ipv6PoolRef"),
    (
        "network/additionalDevices/*",
        "name bridge model mtu linkMtu vlan dnsServers ipv4PoolRef ipv6PoolRef routes routingPolicy",
    ),
    (
        "network/networkDevices/*",
        "name bridge model mtu linkMtu vlan queues dnsServers ipPoolRef defaultIPv4 defaultIPv6 routes routingPolicy",
    ),
];
/// The fields on which no address or route depends.
const INCIDENTAL: [&str; 7] = ["bridge", "model", "mtu", "linkMtu", "vlan", "queues", "dnsServers"];

pub struct Network {
    pub key: Key,
    pub is_v1alpha1: bool,
    was_converted: bool,
    /// A variable could change which addresses or routes the machine gets.
    pub is_unfilled: bool,
    pub zone: Option<String>,
    pub devices: Vec<Device>,
}

pub struct Device {
    /// The NIC, with only the pools that it names itself.
    pub nic: Nic,
    /// `defaultIPv4` and `defaultIPv6`, where they are given.
    pub flags: Vec<(Family, bool)>,
    pub routing: routes::Routing,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    zone: Option<String>,
    default: Value,
    additional_devices: Option<Vec<Value>>,
    network_devices: Option<Vec<Value>>,
    vrfs: Option<Vec<Value>>,
}

impl Network {
    pub fn read(object: &Object, body: Body, path: &str) -> serde_json::Result<Self> {
        let spec: Spec = body.field(path)?;
        let pointer = format!("/{}", path.replace('.', "/"));
        let variables = object.variables_below(&pointer);
        let is_incidental = |field: &str| field.split('/').any(|key| INCIDENTAL.contains(&key));
        let is_unfilled = object.is_unfilled_at(&pointer)
            && (variables.is_empty() || variables.iter().any(|(field, _)| !is_incidental(field)));
        let is_v1alpha1 = is_v1alpha1(&object.api_version);
        let devices = match is_v1alpha1 {
            true => [spec.default].into_iter().chain(spec.additional_devices.unwrap_or_default()).collect(),
            false => spec.network_devices.unwrap_or_default(),
        };
        let vrfs = spec.vrfs.unwrap_or_default();
        let read = |(index, device): (usize, &Value)| {
            let place = match index.checked_sub(1) {
                _ if !is_v1alpha1 => format!("networkDevices/{index}"),
                Some(index) => format!("additionalDevices/{index}"),
                None => "default".into(),
            };
            let variables = object.variables_below(&format!("{pointer}/{place}"));
            let nic = read_nic(device, object.namespace(), is_v1alpha1, &variables)?;
            let flag = |(family, field)| Some((family, device.get(field)?.as_bool()?));
            let flags =
                [(Family::V4, "defaultIPv4"), (Family::V6, "defaultIPv6")].into_iter().filter_map(flag);
            Ok(Device {
                routing: routes::Routing::read(device, &nic, index, &vrfs),
                flags: flags.collect(),
                nic,
            })
        };
        Ok(Self {
            key: object.key.clone(),
            is_v1alpha1,
            is_unfilled,
            was_converted: object.annotations.contains_key(CONVERTED),
            zone: spec.zone.filter(|zone| zone != DEFAULT_ZONE),
            devices: devices.iter().enumerate().map(read).collect::<serde_json::Result<_>>()?,
        })
    }

    pub fn own_nics(&self) -> Vec<Nic> {
        self.devices.iter().map(|device| device.nic.clone()).collect()
    }

    /// Whether CAPMOX v0.7 or earlier reconciles the object. A later release serves v1alpha1 too, but treats it
    /// as v1alpha2.
    pub fn is_legacy(&self, inventory: &Inventory) -> bool {
        let coverage = &inventory.coverage;
        let is_newer_served =
            || coverage.is_live && coverage.api_versions.get(&MACHINE).is_some_and(|it| !is_v1alpha1(it));
        let mut claims = inventory.claims.with_prefix(&self.key.namespace, &self.key.name);
        self.is_v1alpha1
            && !self.was_converted
            && !is_newer_served()
            && !claims.any(|claim| claim.object.annotations.contains_key(claim_names::COUNTER))
    }

    /// The NIC that gets the generated pool of a family. If no NIC is marked as the default, the webhook marks
    /// the first NIC, even if its field says `false`.
    pub fn default_nic(&self, family: Family) -> usize {
        self.devices.iter().position(|device| device.flags.contains(&(family, true))).unwrap_or(0)
    }

    /// The generated pools of the machine's zone. Absent if they are unknown.
    pub fn generated<'a>(&self, setting: &ClusterContext<'a>) -> Option<Vec<(Family, &'a Pool)>> {
        let cluster = setting.cluster.filter(|it| !setting.inventory.unfilled.contains(&it.object.key))?;
        let of_zone =
            |pool: &'a Pool| Some((pool.definition().filter(|it| it.zone == self.zone)?.family, pool));
        Some(Vec::from_iter(cluster.pools.iter().filter_map(of_zone))).filter(|pools| !pools.is_empty())
    }
}

impl NicRules for Network {
    fn resolve(&self, setting: &ClusterContext) -> ResolvedNics {
        let generated = self.generated(setting);
        let is_legacy = self.is_legacy(setting.inventory);
        let mut nics = self.own_nics();
        for (index, nic) in nics.iter_mut().enumerate() {
            let is_its = |family: Family| self.default_nic(family) == index;
            match &generated {
                Some(pools) => {
                    let own = pools.iter().filter(|(family, _)| is_its(*family));
                    add_generated(
                        nic,
                        own.map(|(family, pool)| (*family, pool.key().clone())).collect(),
                        is_legacy,
                    );
                }
                None if Family::BOTH.into_iter().any(is_its) => nic.generated = Generated::Unknown,
                None => {}
            }
            nic.no_ip = nic.pools.is_empty() && nic.generated == Generated::Nothing;
        }
        let names = if is_legacy { claim_names::BY_FAMILY } else { claim_names::NUMBERED };
        ResolvedNics { nics, claim_names: generated.map(|_| names) }
    }

    fn faults(&self, setting: &ClusterContext, nics: &[Nic]) -> Vec<Fault> {
        if self.is_unfilled {
            return Vec::new();
        }
        [faults::all(self, setting, nics), routes::faults(self, setting.inventory, nics)].concat()
    }

    fn render(&self, rendering: &Rendering) -> GuestConfig {
        guest::render(self, rendering)
    }
}

fn add_generated(nic: &mut Nic, mut generated: Vec<(Family, Key)>, is_legacy: bool) {
    if generated.is_empty() {
        return;
    }
    let keys = |pools: &[(Family, Key)]| Vec::from_iter(pools.iter().map(|(_, key)| key.clone()));
    nic.generated = match is_legacy {
        true => Generated::UnlessReplaced(keys(&generated)),
        false => Generated::First(generated.len()),
    };
    if let Some(families) = &mut nic.pool_families {
        generated.retain(|(family, _)| !is_legacy || !families.contains(family));
        families.splice(..0, generated.iter().map(|(family, _)| *family));
    }
    nic.pools.splice(..0, keys(&generated));
}

fn read_nic(
    device: &Value,
    namespace: &str,
    is_v1alpha1: bool,
    variables: &[(&str, &str)],
) -> serde_json::Result<Nic> {
    let field = |name| device.get(name).unwrap_or(&Value::Null);
    let mut references = Option::<Vec<Reference>>::deserialize(field("ipPoolRef"))?.unwrap_or_default();
    let mut pool_families = None;
    if is_v1alpha1 {
        let given = POOL_FIELDS.into_iter().filter(|(_, name)| !field(name).is_null());
        references =
            given.clone().map(|(_, name)| Reference::deserialize(field(name))).collect::<Result<_, _>>()?;
        pool_families = Some(given.map(|(family, _)| family).collect());
    }
    let net = json::text(device, "/name").unwrap_or(FIRST_NET);
    let bridge = json::text(device, "/bridge");
    let vlan = Some(field("vlan")).filter(|it| !it.is_null()).map(|it| format!(".{it}").replace('"', ""));
    let servers =
        json::items(device, "/dnsServers").iter().chain([field("dnsServers")]).filter_map(Value::as_str);
    let odd_servers = servers.clone().filter(|text| parse_address(text).is_err());
    let sources = variables.iter().filter(|(field, _)| field.is_empty() || field.ends_with("PoolRef"));
    let odd = odd_servers.map(|text| (NicField::Nameserver, text));
    let odd = odd.chain(sources.map(|(_, text)| (NicField::Sources, *text)));
    Ok(Nic {
        network: bridge.unwrap_or_default().to_owned() + &vlan.unwrap_or_default(),
        aliases: [net].into_iter().chain(bridge).map(Into::into).collect(),
        boots_without_ip: true,
        pools: contract::pool_keys(&references, namespace, "/ipPoolRef", variables),
        pool_families,
        nameservers: servers.filter_map(|text| parse_address(text).ok()).collect(),
        unreadable: odd.map(|(field, text)| (field, text.to_owned())).collect(),
        routes: json::items(device, "/routes").iter().filter_map(routes::read).collect(),
        // An MTU of 1 stands for the bridge's MTU.
        mtu: ["linkMtu", "mtu"]
            .into_iter()
            .find_map(|it| u32::deserialize(field(it)).ok())
            .filter(|it| *it > 1),
        ..Nic::default()
    })
}
