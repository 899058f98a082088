//! What blocks a bare-metal Machine apart from pending claims, and which of its addresses have no IPAddress.

mod loss;

use std::collections::BTreeMap;
use std::fmt;

pub use self::loss::{LostAddress, loss, loss_of_claim, lost_claims};
use super::hosts::{self, HostAvailability};
use super::{claim_command, pool_argument};
use crate::advice::{Command, Hint, words};
use crate::inventory::switching::BareMetalHost;
use crate::inventory::{BareMetalMachine, BareMetalPoolUse, Claim, ClaimOwner, Inventory, MachineView};
use crate::object::Key;
use crate::providers::capi;

pub enum BareMetalBlocker<'a> {
    /// No host is available, for this reason.
    NoHost(String),
    InvalidInterfaces(&'a BareMetalHost, &'a str),
    HostError(&'a BareMetalHost, &'a str),
    TemplateMissing(&'a Key),
    DataError(&'a ClaimOwner, &'a str),
    /// The claim has the name that this data needs, but belongs to an earlier data object.
    StaleClaim(&'a Claim, &'a ClaimOwner),
}

pub fn blockers<'a>(inventory: &'a Inventory, view: &MachineView<'a>) -> Vec<BareMetalBlocker<'a>> {
    let Some(metal_machine) = view.metal_machine.as_deref() else { return Vec::new() };
    if view.has_booted() || view.is_deleting() {
        return Vec::new();
    }
    let mut blockers = Vec::from_iter(no_host(inventory, view, metal_machine));
    if let Some(host) = metal_machine.host {
        let invalid = host.verdict.as_ref().and_then(|verdict| verdict.as_ref().err());
        if host.is_blocked_by_invalid_interfaces() {
            blockers.extend(invalid.map(|it| BareMetalBlocker::InvalidInterfaces(host, it)));
        }
        blockers.extend(host.error.as_deref().map(|error| BareMetalBlocker::HostError(host, error)));
    }
    if metal_machine.is_rendered {
        return blockers;
    }
    let is_missing = |key: &&Key| {
        metal_machine.template.is_none() && inventory.coverage.is_live && inventory.is_missing(key)
    };
    blockers.extend(metal_machine.template_key.filter(is_missing).map(BareMetalBlocker::TemplateMissing));
    let claims = metal_machine
        .pool_uses
        .iter()
        .filter_map(|pool_use| Some((pool_use, inventory.claims.get(&pool_use.claim)?)));
    if let Some(data) = metal_machine.data {
        let stale = claims.clone().filter(|(pool_use, claim)| is_stale(pool_use, claim, data));
        blockers.extend(stale.map(|(_, claim)| BareMetalBlocker::StaleClaim(claim, data)));
    }
    // The data repeats a claim's error, which has a better explanation of its own.
    let is_repeated = |link: &ClaimOwner, error: &str| {
        let mut claims = inventory.claims.in_namespace(link.object.namespace());
        claims.any(|claim| {
            claim.error.as_deref().is_some_and(|own| error.ends_with(own))
                && claim.object.owner_keys().any(|owner| owner == link.object.key)
        })
    };
    let own_claim =
        inventory.links.named(&view.key().namespace, &view.key().name).find(|it| it.next.is_none());
    let errors =
        metal_machine.data.into_iter().chain(own_claim).filter_map(|it| Some((it, it.error.as_deref()?)));
    blockers.extend(
        errors
            .filter(|(link, error)| !is_repeated(link, error))
            .map(|(a, b)| BareMetalBlocker::DataError(a, b)),
    );
    blockers
}

/// Whether the claim is left from an earlier data object. The controller matches owners by UID, but a claim's
/// name is used again for the same index or host.
fn is_stale(pool_use: &BareMetalPoolUse, claim: &Claim, data: &ClaimOwner) -> bool {
    let is_foreign =
        data.object.uid.as_ref().is_some_and(|uid| claim.object.owners.iter().all(|it| it.uid != *uid));
    if pool_use.source.is_native { is_foreign } else { claim.object.is_deleting() }
}

fn no_host<'a>(
    inventory: &Inventory,
    view: &MachineView,
    metal_machine: &BareMetalMachine,
) -> Option<BareMetalBlocker<'a>> {
    if metal_machine.host_key.is_some()
        || metal_machine.data.is_some()
        || !metal_machine.own.lacks_host && view.infra.object.created.is_none()
    {
        return None;
    }
    let placement = &metal_machine.own.placement;
    let group = capi::group_key(view.machine_or_infra());
    let wanted = placement.selector.as_ref().map(ToString::to_string).filter(|it| !it.is_empty());
    let wanted = wanted.map_or("the Machine's hostSelector".into(), |labels| format!("the labels {labels}"));
    let Some(hosts) = hosts::matching(inventory, &view.key().namespace, placement, group.as_ref()) else {
        return metal_machine
            .own
            .lacks_host
            .then(|| BareMetalBlocker::NoHost(format!("no available BareMetalHost matches {wanted}")));
    };
    let mut counts = BTreeMap::new();
    hosts.iter().for_each(|(_, standing)| *counts.entry(*standing).or_insert(0) += 1);
    if counts.contains_key(&HostAvailability::Spare) {
        return None;
    }
    let counts = counts.iter().map(|(standing, count)| format!("{count} {standing}"));
    Some(BareMetalBlocker::NoHost(match hosts.is_empty() {
        true => format!("no BareMetalHost in the namespace matches {wanted}"),
        false => {
            format!("no BareMetalHost that matches {wanted} is available ({})", words::join(counts, ", "))
        }
    }))
}

impl fmt::Display for BareMetalBlocker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoHost(why) => f.write_str(why),
            Self::InvalidInterfaces(host, problem) => {
                write!(
                    f,
                    "BareMetalHost {} will not be provisioned until its network interfaces are valid: {problem}",
                    host.object.name()
                )
            }
            Self::HostError(host, error) => {
                write!(f, "BareMetalHost {} has an error: {error}", host.object.name())
            }
            Self::TemplateMissing(key) => write!(f, "the Machine refers to {key}, which does not exist"),
            Self::DataError(link, error) => write!(f, "{} cannot be rendered: {error}", link.object.key),
            Self::StaleClaim(claim, data) => {
                let Key { kind, name, .. } = &data.object.key;
                let whose = match (claim.object.is_deleting(), claim.object.owners.is_empty()) {
                    (true, _) => "is still being deleted".to_owned(),
                    (_, true) => "has no ownerReference".to_owned(),
                    _ => format!("belongs to an earlier {kind}"),
                };
                write!(f, "{} {whose}, so {kind} {name} cannot use it", claim.object.key)
            }
        }
    }
}

/// How to find the address that a machine runs on, and to allocate it again.
pub fn restore_hints(inventory: &Inventory, view: &MachineView, pool: &Key) -> Vec<Hint> {
    let secret = view.metal_machine.as_ref().and_then(|metal_machine| metal_machine.data?.secret.as_ref());
    let read = secret.map(|secret| {
        let command =
            Command::kubectl("get", secret).option("-o", "go-template={{.data.networkData | base64decode}}");
        Hint::run("To see which address the Machine uses, read its network data by running", command)
    });
    let pool = pool_argument(inventory, &view.key().namespace, pool);
    let restore = claim_command(view).option("--pool", pool).option("--address", "IP");
    read.into_iter()
        .chain([Hint::run(
            "The following command creates or corrects the IPAddress, and does not change the Machine's address. \
             Replace IP with the address that the Machine uses, and run it",
            restore,
        )])
        .collect()
}

/// How to make a Machine get addresses from another pool, given that its data template is immutable.
pub fn change_pool_hint(view: &MachineView, link: Option<&str>, pool: &str) -> Hint {
    let Some(group) = capi::group_key(view.machine_or_infra()) else {
        return "To use another pool or DHCP, make a changed copy of the Machine's data template, and \
                replace the Machine with one that uses the copy."
            .into();
    };
    let command = Command::new("template").target(group.kind_and_name()).namespace(&group.namespace);
    let advice = format!(
        "The Machine's pools are set in its data template. To switch {group} to a changed copy, which \
         replaces its Machines, fill in any placeholders and run"
    );
    Hint::run(advice, command.option("--nic", link.unwrap_or("LINK")).option("--pool", pool))
}
