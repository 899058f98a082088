//! A stand-in for the in-cluster IPAM provider: one worker that takes the lowest free address.

use ipnet::IpNet;
use rangemap::RangeInclusiveSet;

use super::*;

const LOCAL: &str = "InClusterIPPool";
const GLOBAL: &str = "GlobalInClusterIPPool";

impl Site {
    /// Serves this site's claims, and keeps the status of its own local and global pools.
    pub fn in_cluster_stand_in(&self) -> StandIn {
        StandIn::start(self, pass)
    }
}

fn pass(site: &Site) {
    // Claims first: an address that was created before its claim is then always seen with it.
    let claims = site.list("IPAddressClaim");
    let clusters = list_if_served(site, "Cluster");
    let is_ours = |pool: &Value| name(pool).starts_with(&site.global_name(""));
    let is_claimed = |pool: &Value| claims.iter().any(|claim| is_in(claim, pool));
    let mut pools = list_if_served(site, GLOBAL);
    pools.retain(|pool| is_ours(pool) || is_claimed(pool));
    let mut addresses = if pools.is_empty() { site.list("IPAddress") } else { site.lab.list("IPAddress") };
    addresses.retain(|address| {
        address["spec"]["poolRef"]["kind"] == GLOBAL || address["metadata"]["namespace"] == site.namespace
    });
    pools.extend(list_if_served(site, LOCAL));

    for claim in &claims {
        let blocked = cluster_of(claim)
            .is_some_and(|cluster| named(&clusters, cluster).map_or(!is_deleting(claim), is_paused));
        if [LOCAL, GLOBAL].contains(&text(&claim["spec"]["poolRef"]["kind"])) && !blocked && !is_paused(claim)
        {
            let pool = pools.iter().find(|pool| is_in(claim, pool));
            tolerate_races(reconcile_claim(site, claim, pool, &mut addresses));
        }
    }
    for pool in pools.iter().filter(|pool| pool["kind"] == LOCAL || is_ours(pool)) {
        tolerate_races(reconcile_pool(site, pool, &addresses));
    }
}

fn reconcile_claim(site: &Site, claim: &Value, pool: Option<&Value>, addresses: &mut Vec<Value>) -> Step {
    let existing = addresses
        .iter()
        .find(|address| name(address) == name(claim) && address["metadata"]["namespace"] == site.namespace);
    if is_deleting(claim) {
        if pool.is_some_and(is_paused) || !finalizers(claim).contains(&RELEASE_ADDRESS) {
            return Ok(());
        }
        if let Some(address) = existing {
            delete_address(site, address, PROTECT_ADDRESS)?;
        }
        return remove_finalizer(site, claim, RELEASE_ADDRESS);
    }
    let claim = adopt(site, claim, RELEASE_ADDRESS, &[], None)?;
    let Some(pool) = pool.filter(|pool| !is_paused(pool)) else {
        return Ok(());
    };
    match existing {
        Some(address) if !is_in(address, pool) || is_deleting(address) => return Ok(()),
        Some(address) => {
            adopt(
                site,
                address,
                PROTECT_ADDRESS,
                &[&claim, pool],
                claim["metadata"]["labels"][CLUSTER_LABEL].as_str(),
            )?;
        }
        None => {
            let taken = taken(pool, addresses);
            let Some(free) = allocatable(pool).into_iter().flatten().find(|ip| !taken.contains(ip)) else {
                return Ok(());
            };
            addresses.push(site.try_create(
                site.in_cluster_ip_address(&claim, pool, &ranges::address(free).to_string()).object,
            )?);
        }
    }
    update_status(site, &claim, site.bound_status(&claim, name(&claim)))
}

fn reconcile_pool(site: &Site, pool: &Value, addresses: &[Value]) -> Step {
    if is_deleting(pool) {
        return if taken(pool, addresses).is_empty() {
            remove_finalizer(site, pool, PROTECT_POOL)
        } else {
            Ok(())
        };
    }
    let pool = adopt(site, pool, PROTECT_POOL, &[], None)?;
    update_status(site, &pool, status(&pool, addresses))
}

/// The counts that the controller keeps on a pool.
pub fn status(pool: &Value, addresses: &[Value]) -> Value {
    let set = allocatable(pool);
    let taken = taken(pool, addresses);
    let size =
        set.iter().map(|range| (range.end() - range.start()).saturating_add(1)).fold(0, u128::saturating_add);
    let total = i32::try_from(size).unwrap_or(i32::MAX);
    let used = taken.len() as i32;
    let outside = taken.iter().filter(|ip| !set.contains(ip)).count();
    json!({"ipAddresses": {"total": total, "used": used, "free": total - used, "outOfRange": outside}})
}

fn is_in(object: &Value, pool: &Value) -> bool {
    let reference = &object["spec"]["poolRef"];
    reference["kind"] == pool["kind"] && reference["name"] == name(pool)
}

fn taken(pool: &Value, addresses: &[Value]) -> Vec<u128> {
    addresses
        .iter()
        .filter(|address| is_in(address, pool))
        .filter_map(|address| ranges::parse(text(&address["spec"]["address"])))
        .collect()
}

fn allocatable(pool: &Value) -> RangeInclusiveSet<u128> {
    let spec = &pool["spec"];
    let parse = |entry: &Value| ranges::parse_range(text(entry));
    let mut set: RangeInclusiveSet<u128> = items(&spec["addresses"]).iter().filter_map(parse).collect();
    let prefix = spec["prefix"].as_u64().unwrap_or_default() as u8;
    let subnet = set.first().and_then(|lowest| IpNet::new(ranges::address(*lowest.start()), prefix).ok());
    if let Some(subnet) = subnet.filter(|_| spec["allocateReservedIPAddresses"] != true) {
        let broadcast = Some(subnet.broadcast()).filter(|ip| ip.is_ipv4());
        for reserved in broadcast.into_iter().chain([subnet.network()]).map(ranges::number) {
            set.remove(reserved..=reserved);
        }
    }
    for excluded in items(&spec["excludedAddresses"]).iter().chain([&spec["gateway"]]).filter_map(parse) {
        set.remove(excluded);
    }
    set
}
