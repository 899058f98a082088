//! A stand-in for Metal3's IPAM controller, after v1.13.

use std::ops::RangeInclusive;

use super::*;

const EXHAUSTED: &str = "Exhausted IP Pools";

impl Site {
    /// Serves both kinds of claim from this site's IPPools.
    pub fn metal3_stand_in(&self) -> StandIn {
        StandIn::start(self, |site| {
            pass(site, &["IPClaim", "IPAddressClaim"], &[METAL3_ADDRESS, "IPAddress"])
        })
    }

    /// Like releases before v1.10, sees none of Cluster API's claims and addresses.
    pub fn old_metal3_stand_in(&self) -> StandIn {
        StandIn::start(self, |site| pass(site, &["IPClaim"], &[METAL3_ADDRESS]))
    }
}

fn pass(site: &Site, claim_kinds: &[&str], address_kinds: &[&str]) {
    let list = |kinds: &[&str]| kinds.iter().flat_map(|kind| list_if_served(site, kind)).collect::<Vec<_>>();
    // Claims first, so that one whose error was cleared meets the pool as it was enlarged before.
    let claims = list(claim_kinds);
    let addresses = list(address_kinds);
    for pool in site.list("IPPool") {
        if pool["spec"]["clusterName"]
            .as_str()
            .is_some_and(|cluster| site.find("Cluster", cluster).is_none_or(|it| is_paused(&it)))
        {
            continue;
        }
        let mut addresses: Vec<_> =
            addresses.iter().filter(|address| is_in(address, &pool)).cloned().collect();
        // As upstream, a clash of names sets no error and ends the pool's pass. A taken pin is one.
        let mut claims = claims.iter().filter(|claim| is_in(claim, &pool));
        tolerate_races(claims.try_for_each(|claim| reconcile_claim(site, claim, &pool, &mut addresses)));
        tolerate_races(reconcile_pool(site, &pool, &addresses));
    }
}

fn reconcile_claim(site: &Site, claim: &Value, pool: &Value, addresses: &mut Vec<Value>) -> Step {
    let held = addresses
        .iter()
        .find(|address| holder(address) == name(claim))
        .map(|address| metal3_address_name(pool, ip(address)));
    if is_deleting(claim) {
        return release(site, claim, held, addresses);
    }
    let status = &claim["status"];
    if status["address"].is_object() || status["addressRef"].is_object() || has_failed(status) {
        return Ok(());
    }
    let claim = adopt(site, claim, metal3_claim_finalizer(claim), &[], None)?;
    if let Some(address) = held {
        return update_status(site, &claim, site.bound_status(&claim, &address));
    }
    let status = match choose(&claim, pool, addresses) {
        Ok((ip, entry)) => {
            let overrides = ["prefix", "gateway", "dnsServers"]
                .into_iter()
                .filter_map(|key| Some((key, entry.get(key)?.clone())));
            let settings = merged(pool.clone(), json!({"spec": overrides.collect::<Value>()}));
            let address = site.try_create(site.metal3_ip_address(&claim, &settings, &ip).object)?;
            let status = site.bound_status(&claim, name(&address));
            addresses.push(address);
            status
        }
        Err(message) => error_status(&claim, message),
    };
    update_status(site, &claim, status)
}

fn error_status(claim: &Value, message: &str) -> Value {
    if claim["kind"] == "IPClaim" {
        return json!({"errorMessage": message});
    }
    let reason = if message == EXHAUSTED { "PoolExhausted" } else { "AllocationFailed" };
    json!({"conditions": [
        {"type": "Ready", "status": "False", "reason": reason, "message": message, "lastTransitionTime": now()}
    ]})
}

/// Waits for every other finalizer, then deletes one address, in the claim's own group.
fn release(site: &Site, claim: &Value, held: Option<String>, addresses: &mut Vec<Value>) -> Step {
    let finalizer = metal3_claim_finalizer(claim);
    if finalizers(claim) != [finalizer] {
        return Ok(());
    }
    if let Some(index) = addresses
        .iter()
        .position(|address| Some(name(address)) == held.as_deref() && group(address) == group(claim))
    {
        let protection =
            if claim["kind"] == "IPClaim" { "ipaddress.ipam.metal3.io" } else { "ipam.metal3.io/ipaddress" };
        delete_address(site, &addresses.remove(index), protection)?;
    }
    remove_finalizer(site, claim, finalizer)
}

/// Gives an address with the entry of `spec.pools` that it lies in, or Metal3's error message.
fn choose<'a>(
    claim: &Value,
    pool: &'a Value,
    addresses: &[Value],
) -> Result<(String, &'a Value), &'static str> {
    let pinned = &pool["spec"]["preAllocations"];
    let pins = pinned.as_object().into_iter().flat_map(|pins| pins.values().map(text));
    let taken: Vec<_> = addresses.iter().map(ip).chain(pins).collect();
    let mut entries = items(&pool["spec"]["pools"]).iter().filter_map(|entry| Some((span(entry)?, entry)));
    let mut locate = |ip: &str| {
        let number = ranges::parse(ip)?;
        entries.find(|(span, _)| span.contains(&number)).map(|(_, entry)| (ip.to_owned(), entry))
    };
    match (pinned[name(claim)].as_str(), claim["metadata"]["annotations"]["ipAddress"].as_str()) {
        (Some(pin), Some(asked)) if pin != asked => {
            Err("PreAllocation and requested ip address are conflicting")
        }
        (Some(pin), _) => locate(pin).ok_or("Pre-allocated IP out of bond"),
        (None, Some(asked)) if taken.contains(&asked) => Err("Requested IP not available"),
        (None, Some(asked)) => locate(asked).ok_or(EXHAUSTED),
        (None, None) => entries
            .flat_map(|(span, entry)| span.map(move |number| (ranges::address(number).to_string(), entry)))
            .find(|(ip, _)| !taken.contains(&ip.as_str()))
            .ok_or(EXHAUSTED),
    }
}

/// An entry's addresses. As upstream, they may include the gateway and the broadcast address.
fn span(entry: &Value) -> Option<RangeInclusive<u128>> {
    let subnet = text(&entry["subnet"]);
    let limit = ranges::parse_range(subnet).map_or(u128::MAX, |subnet| *subnet.end());
    match ranges::parse(text(&entry["start"])) {
        Some(start) => Some(start..=ranges::parse(text(&entry["end"])).map_or(limit, |end| end.min(limit))),
        None => Some(ranges::parse(subnet.split('/').next()?)? + 1..=limit),
    }
}

fn reconcile_pool(site: &Site, pool: &Value, addresses: &[Value]) -> Step {
    if is_deleting(pool) {
        return if addresses.is_empty() {
            remove_finalizer(site, pool, METAL3_POOL_FINALIZER)
        } else {
            Ok(())
        };
    }
    let pool = adopt(site, pool, METAL3_POOL_FINALIZER, &[], None)?;
    let old = &pool["status"]["indexes"];
    let new: Value = addresses.iter().map(|address| (holder(address), ip(address))).collect();
    if *old == new {
        return Ok(());
    }
    let removed = old.as_object().into_iter().flatten().map(|(claim, _)| (claim.clone(), Value::Null));
    let indexes: Value = removed.chain(new.as_object().cloned().unwrap_or_default()).collect();
    update_status(site, &pool, json!({"indexes": indexes, "lastUpdated": now()}))
}

/// An error sticks until someone clears the status.
fn has_failed(status: &Value) -> bool {
    let mut conditions =
        items(&status["conditions"]).iter().chain(items(&status["deprecated"]["v1beta1"]["conditions"]));
    status["errorMessage"].is_string()
        || conditions.any(|it| {
            matches!((text(&it["type"]), text(&it["status"])), ("ErrorMessage", "True") | ("Ready", "False"))
        })
}

/// As upstream, by the pool's name alone.
fn is_in(object: &Value, pool: &Value) -> bool {
    ["pool", "poolRef"].iter().any(|field| object["spec"][field]["name"] == name(pool))
}

fn holder(address: &Value) -> &str {
    text(&address["spec"].get("claim").unwrap_or(&address["spec"]["claimRef"])["name"])
}

fn ip(address: &Value) -> &str {
    text(&address["spec"]["address"])
}
