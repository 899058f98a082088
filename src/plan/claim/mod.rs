//! Plans `claim`: gives a NIC an IP address, DHCP or no IP, and allocates IPAddresses for pending claims.
//!
//! Each file imports only from the files that are listed before it:
//!
//! 1. `request`: what the user asks for.
//! 2. `select`: which NICs are waiting for an IP address.
//! 3. `work`: the state of one Machine's job. All methods of `MachinePlanner` are defined there.
//! 4. `own_claims`: the claims that the plugin has created for a NIC.
//! 5. `leftovers`: deleting claims that the Machine no longer needs.
//! 6. `range`: choosing an address from a range.
//! 7. `claim_steps`: the steps for one claim.
//! 8. `repoint`: switching a NIC to another pool.
//! 9. `slot`: one pool reference of a NIC, and the two protocols that providers have for its claim.
//! 10. `pooled`: a NIC that refers to pools.
//! 11. `statics`: a NIC with static addresses.
//! 12. `bare_metal`: a bare-metal Machine.
//! 13. `consequences`: the effects that the preview lists.
//! 14. `order`: the order of a job's steps.
//! 15. `machine`: the whole job for one Machine.

mod bare_metal;
mod claim_steps;
mod consequences;
mod leftovers;
mod machine;
mod order;
mod own_claims;
mod pooled;
mod range;
mod repoint;
mod request;
mod select;
mod slot;
mod statics;
mod work;

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

use self::request::MachineRequest;
use self::work::blank_job;
use super::{Allocator, Job, fulfil};
use crate::advice::{Result, refusal};
use crate::inventory::MachineView;
pub use crate::model::nic::{Dhcp, Intent, IpConfiguration, NicName, WaitReason};
use crate::net::AddressSpec;

pub use consequences::{group_of, waiting_nics_of_template};
pub use leftovers::has_leftovers;
pub use request::{ClaimRequest, ClaimTarget};
pub use select::{has_ip_configuration, wait_reasons};

/// Plans one job for each Machine or claim. A target that has been deleted since it was chosen gets no job.
pub fn plan(allocator: &mut Allocator, requests: &[ClaimRequest]) -> Result<Vec<Job>> {
    let fleet = allocator.fleet;
    requests.iter().flat_map(named_addresses).for_each(|address| allocator.set_aside(address));
    let mut machines = BTreeMap::new();
    let mut jobs = Vec::new();
    for request in requests {
        match &request.target {
            ClaimTarget::Claim { claim: key, address } => {
                let Some(claim) = fleet.inventory.claims.get(key) else { continue };
                let blank = Job::new(key, key.to_string(), "");
                jobs.push(fulfil::job(allocator, claim, *address).unwrap_or_else(|it| blank.refused(it)));
            }
            ClaimTarget::Machine { infra, .. } | ClaimTarget::Leftovers(infra) => {
                let Some(view) = fleet.view(infra) else { continue };
                // Addresses of a range are assigned in name order. A Machine may share its name with an
                // unrelated infrastructure machine, so the key is included.
                let name = (&view.key().namespace, view.name(), view.key());
                let (_, wanted) = machines.entry(name).or_insert_with(|| (view, MachineRequest::default()));
                if let Err(failure) = add_request(allocator, view, wanted, request) {
                    let blank = blank_job(view, request.line.as_slice());
                    jobs.push(blank.refused(failure.at_line(request.line)));
                }
            }
        }
    }
    let refused_keys: HashSet<_> =
        jobs.iter().filter(|job| job.refusal.is_some()).map(|job| job.subject.clone()).collect();
    for (view, wanted) in machines.into_values() {
        if !refused_keys.contains(view.key()) {
            jobs.push(machine::job(allocator, view, &wanted).unwrap_or_else(|failure| {
                blank_job(view, &wanted.lines).refused(failure.at_line(wanted.lines.first().copied()))
            }));
        }
    }
    allocator.ensure_enough_free_addresses()?;

    Ok(jobs)
}

fn named_addresses(request: &ClaimRequest) -> Vec<IpAddr> {
    match &request.target {
        ClaimTarget::Claim { address, .. } => Vec::from_iter(*address),
        ClaimTarget::Machine { intent: Some(intent), .. } => {
            let singles = intent.addresses().iter().filter(|spec| !matches!(spec, AddressSpec::Range(..)));
            singles.map(|spec| spec.range().first()).chain(intent.gateways.iter().copied()).collect()
        }
        _ => Vec::new(),
    }
}

fn add_request(
    allocator: &Allocator,
    view: &MachineView,
    wanted: &mut MachineRequest,
    request: &ClaimRequest,
) -> Result<()> {
    let ClaimTarget::Machine { nic, intent, .. } = &request.target else { return Ok(()) };
    if let Some(operator) = view.infra.operator {
        return Err(refusal!("{operator} manages this Machine, so `claim` cannot change its network").hint(
            "Change the network in the machine template of its MachineDeployment or control plane, which \
             replaces the Machines.",
        ));
    }
    let named = nic.as_ref().map(|nic| nic.find(&view.nics));
    match intent {
        Some(intent) if view.metal_machine.is_some() => {
            wanted.pool_uses.extend(bare_metal::pool_uses(view, nic.as_ref(), intent)?)
        }
        None if view.metal_machine.is_some() => {}
        None => {
            wanted.fulfilments.extend(named.transpose()?.map_or(0..view.nics.len(), |index| index..index + 1))
        }
        Some(_) if view.nics.is_empty() => {
            return Err(
                refusal!("the {} has no NIC", view.key().kind).hint("Add a NIC to the machine template.")
            );
        }
        Some(intent) => {
            let index = named.unwrap_or_else(|| select::default_nic(allocator, view, intent))?;
            match wanted.changes.get_mut(&index) {
                Some(earlier) => merge(earlier, intent).ok_or_else(|| {
                    let earlier =
                        wanted.lines.last().map_or(String::new(), |line| format!(" (first on line {line})"));
                    refusal!("NIC {index} is configured twice{earlier}").hint(
                        "Configure each NIC only once. In a CSV file, keep one row for each NIC and \
                         address family.",
                    )
                })?,
                None => drop(wanted.changes.insert(index, intent.clone())),
            }
        }
    }
    wanted.lines.extend(request.line);
    Ok(())
}

/// Merges two intents for one NIC, because a CSV file has one row for each family of a dual-stack NIC.
/// Returns `None` if the intents conflict.
fn merge(earlier: &mut Intent, later: &Intent) -> Option<()> {
    if earlier == later {
        return Some(());
    }
    let family = |spec: &AddressSpec| spec.range().family();
    if earlier.addresses().iter().any(|a| later.addresses().iter().any(|b| family(a) == family(b))) {
        return None;
    }
    match (&mut earlier.source, &later.source) {
        (IpConfiguration::Static(addresses), IpConfiguration::Static(more)) => addresses.extend(more),
        (IpConfiguration::Pools(pools, addresses), IpConfiguration::Pools(more_pools, more))
            if pools != more_pools =>
        {
            pools.extend_from_slice(more_pools);
            addresses.extend(more);
        }
        _ => return None,
    }
    earlier.dhcp_for_other_family = earlier.dhcp_for_other_family.or(later.dhcp_for_other_family);
    earlier.gateways.extend(&later.gateways);
    let new_servers: Vec<_> = later
        .nameservers
        .iter()
        .filter(|metal_machine| !earlier.nameservers.contains(metal_machine))
        .collect();
    earlier.nameservers.extend(new_servers);
    Some(())
}
