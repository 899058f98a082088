//! Compares the addresses that each guest OS reports with those that it was given:
//! `address-not-applied` and `address-reused`.

use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;

use super::Audit;
use super::reports::ReportRole;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{AddressUse, MachineView, UseKind};
use crate::net::Family;

/// Leaves out the Machines and addresses that the `known` findings already explain.
pub(super) fn findings(audit: &Audit, known: &[Finding]) -> Vec<Finding> {
    let with_code = |code| known.iter().filter(move |it| it.code == code);
    let drifted: HashSet<_> = with_code(Code::AddressDrift).map(|it| &it.object).collect();
    let doubled: HashSet<_> = with_code(Code::DuplicateAddress).filter_map(|it| it.address).collect();
    let views = audit.fleet.views().filter(|it| it.is_in(audit.scope) && !drifted.contains(it.key()));
    let shared = audit.known_addresses.iter().filter(|(address, _)| !doubled.contains(address));
    let reused = shared.filter_map(|(address, address_uses)| reused(audit, address, address_uses));
    views.filter_map(|view| not_applied(audit, view)).chain(reused).collect()
}

/// A guest need not report every NIC, so a missing address is only a note. It is a warning if the guest
/// reports an unexplained address instead.
fn not_applied(audit: &Audit, view: &MachineView) -> Option<Finding> {
    let reported = BTreeSet::from_iter(view.reported());
    if reported.is_empty()
        || !view.infra.is_provisioned
        || view.is_deleting()
        || view.infra.capabilities.reports_assigned_addresses
    {
        return None;
    }
    let statics = view
        .nics
        .iter()
        .enumerate()
        .flat_map(|(nic, it)| it.addresses.iter().map(move |host| (nic, host.addr())));
    let pooled = audit
        .fleet
        .slots(view)
        .into_iter()
        .filter_map(|it| Some((it.nic, audit.fleet.bound_ip_address(it.claim?)?.address)));
    let given = Vec::from_iter(statics.chain(pooled));
    let (nic, lacking) = given.iter().copied().find(|(_, address)| !reported.contains(address))?;
    let family = Family::of(lacking);
    let is_stray = |address: &&IpAddr| {
        let mut reports =
            audit.known_addresses.at(**address).iter().filter(|it| it.source == UseKind::Reported);
        Family::of(**address) == family
            && given.iter().all(|(_, own)| own != *address)
            && reports
                .find(|it| it.used_by == view.key())
                .is_some_and(|it| audit.reports.role(**address, it).is_some())
    };
    let leases = view.nics.iter().filter(|it| it.dhcp(family) || !it.unreadable.is_empty()).count();
    let has_stray = reported.iter().filter(is_stray).count() > leases;
    let name = view.machine_or_infra().key.path();
    let instead = words::some_of(&reported, 3);
    let message =
        format!("Machine {name} was given {lacking} on NIC {nic}, but its guest OS reports only {instead}");
    let finding =
        Finding::new(Code::AddressNotApplied, view.key(), message).machine(view, Some(nic)).address(lacking);
    Some(finding.severity(if has_stray { Severity::Warning } else { Severity::Info }).hint(
        "The guest OS applies its addresses only at first boot. Check that the image lets cloud-init \
         configure the network, and then replace the Machine.",
    ))
}

/// An address that a new Machine has while the old Machine is still being deleted. Kubernetes then has two
/// Nodes with one address, and removing the old Node can cut off the new one.
fn reused<'a>(audit: &Audit<'a>, address: IpAddr, address_uses: &[AddressUse<'a>]) -> Option<Finding> {
    let is_being_garbage_collected = |it: &AddressUse| {
        it.source_object.is_deleting() || audit.fleet.view(it.used_by).is_some_and(MachineView::is_deleting)
    };
    let old = address_uses.iter().find(|it| {
        it.source == UseKind::Reported && it.source_object.is_deleting() && it.in_other_cluster.is_none()
    })?;
    let is_own = |report: &AddressUse<'a>| {
        !audit.reports.is_not_own_address(address, report)
            && audit.reports.role_among_others(address, report) == Some(ReportRole::Primary)
    };
    let is_successor = |it: &&AddressUse<'a>| {
        let has_it = matches!(it.source, UseKind::Pool | UseKind::Static)
            || it.source == UseKind::Reported && is_own(it) && is_own(old);
        it.machine.is_some()
            && it.who() != old.who()
            && it.network == old.network
            && has_it
            && !is_being_garbage_collected(it)
    };
    let new = address_uses.iter().find(is_successor).filter(|new| audit.covers(new) || audit.covers(old))?;
    let message = format!(
        "{address} is {new}, but {} still reports the same address while it is being deleted",
        old.source_object.key
    );
    let finding = Finding::of_address_use(Code::AddressReused, new, message).warning().address(address);
    let finding = finding.suggest(
        "To see what delays the deletion, run",
        Command::kubectl("describe", &old.source_object.key),
    );
    Some(finding.hints(new.entry.map(|_| {
        "If the pool supports a grace period before it reuses an address (addressReuseGracePeriodSeconds), \
         set one."
            .into()
    })))
}
