//! Preallocations that do not work as intended:
//! `out-of-range`, `pin-unmatched`, `pin-follows-index` and `pin-ignored`.

use std::net::IpAddr;

use super::Audit;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{Pool, claim_name, claim_user};
use crate::model::{hosts, preallocations};
use crate::providers;

pub(super) fn findings(audit: &Audit, pool: &Pool) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut by_index = Vec::new();
    for (claim, &address) in &pool.preallocated {
        let host = audit.inventory.preallocated_host(pool, claim);
        let finding = match host {
            _ if pool.is_known() && !pool.can_allocate(address) => Some(stray(audit, pool, claim, address)),
            Some(host) => ignored(audit, pool, host, address),
            None if follows_index(audit, pool, claim) => {
                by_index.push(claim);
                None
            }
            None => unmatched(audit, pool, claim, address),
        };
        found.extend(finding.map(|finding| finding.pool(pool.key()).address(address).host(host)));
    }
    if !by_index.is_empty() {
        let key = pool.key();
        let names = words::some_of(by_index, 3);
        let message = format!(
            "{key} has preallocations that are named after an index and not after a BareMetalHost \
             ({names}), so hosts can swap addresses in a rolling update"
        );
        let preallocation =
            Command::new("claim").target("host/NAME").namespace(&key.namespace).option("--pool", &key.name);
        let finding = Finding::new(Code::PinFollowsIndex, key, message).severity(Severity::Info).pool(key);
        found.push(finding.suggest(
            "To keep an address with one host, remove the address's index-based preallocation from the pool. \
             Then replace NAME with the BareMetalHost's name and run",
            preallocation,
        ));
    }
    found
}

fn stray(audit: &Audit, pool: &Pool, claim: &str, address: IpAddr) -> Finding {
    let message = format!(
        "{} preallocates {address} for the claim {claim}, but that address is outside the pool's ranges",
        pool.key()
    );
    let repin = preallocations::repin_command(audit.inventory, pool, claim);
    let advice = match audit.inventory.preallocated_host(pool, claim) {
        Some(_) => {
            "Add a range that contains the address. Or, to preallocate another address, replace IP and \
             run"
        }
        None => "To add a range that contains the address, or to change the preallocation, run",
    };
    Finding::new(Code::OutOfRange, pool.key(), message).warning().suggest(advice, repin)
}

fn follows_index(audit: &Audit, pool: &Pool, claim: &str) -> bool {
    let inventory = audit.inventory;
    let namespace = pool.object.namespace();
    claim_user(claim, pool.key()).is_some_and(|data| {
        inventory.data_templates.in_namespace(namespace).any(|template| template.index_in(data).is_some())
            || inventory.links.named(namespace, data).any(|link| link.next.is_some())
    })
}

/// A preallocation that matches no host. It is not reported if a claim of any other kind has its name, or if
/// it stops the pool from assigning a gateway or an endpoint.
fn unmatched(audit: &Audit, pool: &Pool, claim: &str, address: IpAddr) -> Option<Finding> {
    let inventory = audit.inventory;
    let key = pool.key();
    let names =
        Vec::from_iter(inventory.switching.hosts.in_namespace(&key.namespace).map(|it| it.object.name()));
    let user = claim_user(claim, key);
    let is_in_use = inventory.claims.named(&key.namespace, claim).next().is_some()
        || audit.known_addresses.at(address).iter().any(|address_use| address_use.entry.is_none());
    if is_in_use || names.is_empty() || !hosts::knows_hosts(inventory, &key.namespace) {
        return None;
    }
    let is_bare_host = names.contains(&claim);
    let guess = match is_bare_host {
        true => format!("; the claim of the host {claim} would be named {}", claim_name(claim, key)),
        false => words::did_you_mean(user.unwrap_or(claim), names),
    };
    let message = format!(
        "{key} preallocates {address} for the claim name {claim}, which matches no BareMetalHost{guess}"
    );
    let severity = if user.is_some() || is_bare_host { Severity::Warning } else { Severity::Info };
    let release = Command::new("release").live().target(address).namespace(&key.namespace);
    let remove =
        user.map_or(release, |name| preallocations::remove_preallocation_command(&key.namespace, name));
    Some(
        Finding::new(Code::PinUnmatched, key, message)
            .severity(severity)
            .suggest("Unless the host will be added later, remove the preallocation by running", remove),
    )
}

/// A preallocation that its host did not get. One that is merely newer than the host's Machine looks the
/// same, so this is reported only if the names of claims show that naming by host is turned off.
fn ignored(audit: &Audit, pool: &Pool, host: &str, preallocated: IpAddr) -> Option<Finding> {
    let fleet = audit.fleet;
    let key = pool.key();
    let view = fleet.on_host(&key.namespace, host)?;
    let address = fleet.address_of(view, key).filter(|address| *address != preallocated)?;
    audit.not_named_by_host?;
    let requirement = providers::ipam(&key.kind)?.preallocation_support()?.requirement;
    let message = format!(
        "{key} preallocates {preallocated} for BareMetalHost {host}, but the host's Machine has {address}. The \
         preallocation is ignored because claims are not named after hosts"
    );
    let finding = Finding::new(Code::PinIgnored, key, message).warning().machine(view, None);
    Some(finding.hint(format!(
        "{requirement}. The host then gets its preallocated address the next time it is provisioned."
    )))
}
