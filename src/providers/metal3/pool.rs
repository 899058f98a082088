//! Metal3's IPPool: which addresses its ranges stand for, and how to add a range or a preallocation.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::inventory::{self, Flaws, Layout, Pool, PoolRange};
use crate::net::{AddressRange, AddressSet, Family, Invalid, parse_address};
use crate::object::{Body, Object, json};
use crate::providers::manifests::KnownFields;
use crate::providers::{Decoded, contract};

const FINALIZER: &str = "ippool.ipam.metal3.io";
/// The controller reaches a requested address by counting up to it from the pool's start, so a
/// request for the top of a /64 would hang it. Requests stay within this many steps.
const MAX_ADDRESS_STEPS: u128 = 1 << 16;

pub const SHAPES: &[KnownFields] = &[
    ("", "clusterName namePrefix pools preAllocations prefix gateway dnsServers"),
    ("pools/*", "start end subnet prefix gateway dnsServers"),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    cluster_name: String,
    name_prefix: String,
    pools: Vec<Range>,
    pre_allocations: BTreeMap<String, String>,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Range {
    start: String,
    end: String,
    subnet: String,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    prefix: u8,
    gateway: String,
    dns_servers: Vec<String>,
}

pub fn decode(object: Object, body: Body) -> Decoded {
    let spec: Spec = body.spec()?;
    let mut flaws = Flaws::of(&object);
    let is_open = |pointer: &str| object.is_unfilled_at(&format!("/spec/{pointer}"));
    let read = |(index, range)| {
        let is_open = |field| is_open(&format!("pools/{index}/{field}"));
        let is_known = !["start", "end", "subnet"].into_iter().any(is_open);
        let segment = is_known.then(|| segment(range, &spec.settings, &mut flaws))??;
        Some(if is_open("prefix") { PoolRange { prefix: 0, ..segment } } else { segment })
    };
    let segments: Vec<_> = spec.pools.iter().enumerate().filter_map(read).collect();
    let is_unfilled = is_open("prefix")
        || is_open("gateway")
        || is_open("preAllocations")
        || object.variables_below("/spec/pools").iter().any(|(field, _)| !field.contains("dnsServers"));
    if spec.pools.is_empty() && spec.pre_allocations.is_empty() && !is_unfilled {
        flaws.add("the pool lists no addresses");
    }
    let preallocated = spec.pre_allocations.iter().filter_map(|(claim, address)| {
        Some((
            claim.clone(),
            parse_address(address).map_err(|problem| flaws.add_for_value(address, problem)).ok()?,
        ))
    });
    let preallocated = preallocated.collect();
    let allocatable = segments.iter().map(|segment| segment.range).collect();
    let mut layout = Layout::new(segments, allocatable);
    layout.preferred = layout.usable.intersection(&within_reach(&layout));
    let cluster = contract::non_empty(spec.cluster_name);
    let pool = Pool {
        layout: Some(layout),
        is_unfilled,
        // Without a Cluster, the annotation does not stop the passes that claims trigger.
        is_paused: cluster.is_some() && inventory::is_paused(&object),
        cluster,
        was_reconciled: object.has_finalizer(FINALIZER) || body.has_status(),
        preallocated,
        ip_address_prefix: spec.name_prefix,
        ..Pool::new(object)
    };
    Ok(pool.with_flaws(flaws).into_entry())
}

/// The addresses that the controller reaches within [`MAX_ADDRESS_STEPS`] steps.
pub fn within_reach(layout: &Layout) -> AddressSet {
    let mut steps_left = MAX_ADDRESS_STEPS;
    let heads = layout.segments.iter().map_while(|segment| {
        let head = segment.range.head(steps_left)?;
        steps_left -= head.size();
        Some(head)
    });
    heads.collect()
}

fn segment(entry: &Range, defaults: &Settings, flaws: &mut Flaws) -> Option<PoolRange> {
    let range = extent(entry).map_err(|problem| flaws.add(problem)).ok()?;
    let own = &entry.settings;
    let prefix = if own.prefix == 0 { defaults.prefix } else { own.prefix };
    if prefix > range.family().bits() {
        flaws.add(format!("{prefix} is not a prefix length for {range}"));
        return None;
    }
    let gateway =
        contract::gateway(if own.gateway.is_empty() { &defaults.gateway } else { &own.gateway }, flaws);
    let servers = if own.dns_servers.is_empty() { &defaults.dns_servers } else { &own.dns_servers };
    Some(PoolRange { range, prefix, gateway, nameservers: contract::addresses(servers) })
}

fn extent(entry: &Range) -> Result<AddressRange, Invalid> {
    let invalid = |_| Invalid(format!("subnet {:?} is not a CIDR", entry.subnet));
    let subnet: Option<IpNet> =
        if entry.subnet.is_empty() { None } else { Some(entry.subnet.parse().map_err(invalid)?) };
    if entry.start.is_empty() {
        // Counting begins one above the written address, and `end` is ignored.
        let subnet = subnet.ok_or_else(|| Invalid("a range has neither start nor subnet".into()))?;
        let first = AddressRange::new(subnet.addr(), subnet.broadcast())?.nth(1);
        let first = first.ok_or_else(|| Invalid(format!("subnet {subnet} has no address to assign")))?;
        return AddressRange::new(first, subnet.broadcast());
    }
    let start = parse_address(&entry.start)?;
    let end =
        if entry.end.is_empty() { Family::of(start).last_address() } else { parse_address(&entry.end)? };
    let range = AddressRange::new(start, end)?;
    match subnet {
        Some(subnet) if subnet.contains(&start) => AddressRange::new(start, end.min(subnet.broadcast())),
        Some(subnet) => Err(Invalid(format!("{start} is outside the subnet {subnet}"))),
        None => Ok(range),
    }
}

pub fn set_preallocation(document: &mut Value, claim: &str, address: Option<IpAddr>) {
    let path = ["spec", "preAllocations", claim];
    let preallocations = document.pointer("/spec/preAllocations").and_then(Value::as_object);
    match address {
        Some(address) => json::set(document, &path, json!(address)),
        None if preallocations.is_some_and(|preallocations| preallocations.keys().eq([claim])) => {
            json::remove(document, &path[..2])
        }
        None => json::remove(document, &path),
    }
}

/// Adds a range, and copies the settings of an existing range in the same subnet.
pub fn grow(document: &mut Value, range: AddressRange) -> Result<(), String> {
    let spec = Spec::deserialize(document.get("spec").unwrap_or(&json!({}))).map_err(|it| it.to_string())?;
    let mut entries = json::items(document, "/spec/pools").to_vec();
    let shares_subnet = |entry: &Range| {
        let subnet =
            segment(entry, &spec.settings, &mut Flaws::default()).and_then(|segment| segment.subnet());
        subnet.is_some_and(|subnet| subnet.contains(&range.first()) && subnet.contains(&range.last()))
    };
    let mut added = json!({"start": range.first(), "end": range.last()});
    match spec.pools.iter().zip(&entries).find(|(entry, _)| shares_subnet(entry)) {
        Some((_, neighbour)) => {
            for field in ["prefix", "gateway", "dnsServers"] {
                if let Some(value) = neighbour.get(field) {
                    json::set(&mut added, &[field], value.clone());
                }
            }
        }
        None if entries.is_empty() => {}
        None => {
            return Err(format!(
                "{range} is in none of the pool's subnets, so the prefix and gateway for the range are \
                 unknown"
            ));
        }
    }
    entries.push(added);
    json::set(document, &["spec", "pools"], entries);
    Ok(())
}
