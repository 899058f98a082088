//! The pools that a ProxmoxCluster generates.

use serde_json::Value;

use super::CLUSTER;
use crate::inventory::{Endpoint, Entry, Generator, InfraCluster, Inventory, Pool, PoolDefinition};
use crate::net::{Family, parse_address};
use crate::object::{Body, Object, json, marks};
use crate::providers::manifests::KnownFields;
use crate::providers::{Decoded, contract, endpoint, in_cluster};

pub const METRIC: &str = "ipam.capmox.cluster.x-k8s.io/gateway-metric";
/// The only metric annotation that CAPMOX v0.7 reads.
pub const OLD_METRIC: &str = "metric";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/proxmox-zone";
/// The name of the zone that has the ProxmoxCluster's top-level ranges.
pub const DEFAULT_ZONE: &str = "default";
const DEFAULT_METRIC: i64 = 100;
const CONFIGS: [(Family, &str, &str); 2] =
    [(Family::V4, "ipv4Config", "v4"), (Family::V6, "ipv6Config", "v6")];

const CONFIG: &str = "addresses prefix gateway metric";
pub const SHAPES: &[KnownFields] = &[
    ("ipv4Config", CONFIG),
    ("ipv6Config", CONFIG),
    ("zoneConfig/*", "zone ipv4Config ipv6Config dnsServers"),
    ("zoneConfig/*/ipv4Config", CONFIG),
    ("zoneConfig/*/ipv6Config", CONFIG),
];

pub fn cluster(object: Object, body: Body) -> Decoded {
    let spec: Value = body.spec()?;
    let key = object.key.clone();
    let mut infra = InfraCluster::new(object, contract::endpoint(body)?);
    if !infra.object.is_unfilled_at("/spec/dnsServers") {
        let written = json::items(&spec, "/dnsServers").iter();
        infra.nameservers = written.map(|text| parse_address(text.as_str()?).ok()).collect();
    }
    let zones = json::items(&spec, "/zoneConfig").iter().enumerate();
    let zones = zones.map(|(index, zone)| (format!("/zoneConfig/{index}"), json::text(zone, "/zone")));
    let of_zones = infra.object.variables_below("/spec/zoneConfig");
    let mut is_unfilled = infra.object.is_unfilled_at("/spec/zoneConfig") && of_zones.is_empty()
        || of_zones.iter().any(|(field, _)| field.matches('/').count() < 2 || field.ends_with("/zone"));
    for (parent, zone) in [(String::new(), None)].into_iter().chain(zones) {
        for (family, field, suffix) in CONFIGS {
            let pointer = format!("{parent}/{field}");
            let Some(config) = spec.pointer(&pointer).filter(|it| !it.is_null()) else { continue };
            let name = [Some(&*key.name), zone, Some(suffix), Some("icip")];
            let name = Vec::from_iter(name.into_iter().flatten()).join("-");
            let mut pool = foreseen(&infra, name, config, &format!("/spec{pointer}"))?;
            is_unfilled |= pool.is_unfilled;
            // The webhook looks at neither zones nor a control plane that is managed elsewhere.
            let is_checked =
                zone.is_none() && spec.get("externalManagedControlPlane").is_none_or(|it| it != true);
            let layout = pool.layout.clone().unwrap_or_default();
            let endpoint =
                if is_checked { infra.endpoint.as_ref().and_then(Endpoint::address) } else { None };
            let clash = endpoint.filter(|it| layout.listed().contains(*it)).map(|it| {
                format!("{field} contains the control-plane endpoint {it}, which CAPMOX's webhook rejects")
            });
            let misfit =
                pool.family().filter(|it| *it != family).map(|it| format!("{field} contains {it} addresses"));
            pool.invalid = pool.invalid.or(misfit).or(clash);
            let ranges = format!("/spec{pointer}/addresses");
            let zone = zone.map(Into::into);
            pool.generator = Some(Box::new(Generator {
                key: key.clone(),
                definition: Some(PoolDefinition { ranges, zone, family, layout }),
                is_not_generated_yet: true,
                awaits_endpoint: infra.endpoint.is_none() && !endpoint::is_unfilled(&infra.object),
                present: None,
            }));
            infra.pools.push(pool);
        }
    }
    Ok(Entry::new(infra).unfilled(is_unfilled.then_some(key)))
}

fn foreseen(infra: &InfraCluster, name: String, config: &Value, pointer: &str) -> serde_json::Result<Pool> {
    let mut object = infra.object.offspring(infra.object.key.sibling(in_cluster::POOL, name));
    let variables = infra.object.variables_below(pointer).into_iter();
    object.variables = variables.map(|(field, text)| (format!("/spec{field}"), text.to_owned())).collect();
    let metric = config.get("metric").and_then(Value::as_i64).unwrap_or(DEFAULT_METRIC);
    object.annotations.insert(OLD_METRIC.into(), metric.to_string());
    // CAPMOX copies no other field to the pool, not even excluded addresses.
    let mut spec = serde_json::json!({});
    for field in ["addresses", "prefix", "gateway"] {
        config.get(field).filter(|it| !it.is_null()).into_iter().for_each(|it| spec[field] = it.clone());
    }
    in_cluster::foreseen(object, &spec)
}

/// Ties the pools that were read to their generators, and adds those that are yet to be made.
pub fn derive(inventory: &mut Inventory) {
    let mut generators = Vec::from_iter(inventory.infra_clusters.iter_with_shadowed());
    // The manifest that counts comes last.
    generators.reverse();
    generators.sort_by_key(|infra| infra.object.is_from_file());
    let mut pools = Vec::from_iter(
        inventory.pools.iter_with_shadowed().filter_map(|it| with_unread_generator(inventory, it)),
    );
    for infra in generators {
        pools.extend(infra.pools.iter().flat_map(|foreseen| versions(inventory, infra, foreseen)));
    }
    pools.into_iter().for_each(|pool| Entry::new(pool).add_to(inventory));
}

fn with_unread_generator(inventory: &Inventory, pool: &Pool) -> Option<Pool> {
    let key = pool.object.owner_keys().find(|owner| owner.kind == CLUSTER)?;
    if inventory.infra_clusters.get(&key).is_some() && !inventory.unfilled.contains(&key) {
        return None;
    }
    let generator = Generator {
        key,
        definition: None,
        is_not_generated_yet: false,
        awaits_endpoint: false,
        present: None,
    };
    Some(Pool { generator: Some(Box::new(generator)), ..pool.clone() })
}

/// The versions of one generated pool. A live pool keeps its own ranges. A pool in files gets its generator's
/// ranges.
fn versions(inventory: &Inventory, infra: &InfraCluster, foreseen: &Pool) -> Vec<Pool> {
    let key = foreseen.key();
    let is_file = infra.object.is_from_file();
    let live = inventory.pools.get_live(key).filter(|it| !it.object.is_from_file());
    let in_files = inventory.pools.get(key).filter(|it| it.object.is_from_file());
    let is_unknown =
        inventory.malformed.contains_key(key) || inventory.coverage.is_unread(&key.kind, &key.namespace);
    let own = if is_file { in_files } else { live };
    if own.is_none() && !is_file && is_unknown {
        return Vec::new();
    }
    let cluster = inventory.cluster_on(&infra.object.key);
    let mut declarers = cluster.map(|it| &it.object).into_iter().chain([&infra.object]);
    let network = live.and_then(Pool::network).or(declarers.find_map(|it| it.annotation(marks::NETWORK)));
    let tied = |base: &Pool, present: Option<&Pool>| {
        let mut pool = Pool { generator: foreseen.generator.clone(), ..base.clone() };
        if let Some(generator) = &mut pool.generator {
            generator.is_not_generated_yet = live.or(in_files).is_none();
            generator.present = present.and_then(|it| it.layout.clone());
        }
        let implied = foreseen.object.annotations.clone().into_iter();
        for (name, value) in implied.chain(network.map(|it| (marks::NETWORK.to_owned(), it.to_owned()))) {
            pool.object.annotations.entry(name).or_insert(value);
        }
        pool
    };
    let mut pool = tied(own.unwrap_or(foreseen), own);
    if is_file {
        pool.layout = foreseen.layout.clone();
        pool.invalid = foreseen.invalid.clone();
        pool.is_unfilled = foreseen.is_unfilled;
    }
    let mut versions = vec![pool];
    if !is_file && let Some(manifest) = in_files {
        versions.push(tied(manifest, Some(manifest)));
    }
    versions
}
