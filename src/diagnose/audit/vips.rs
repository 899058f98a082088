//! `endpoint-on-machine`: a VIP that a machine has as its own address, so that it cannot move.

use std::net::IpAddr;

use super::Audit;
use super::duplicates::is_control_plane;
use super::reports::ReportRole;
use crate::diagnose::{Code, Finding};
use crate::inventory::{AddressUse, Cluster, Nic, UseKind};
use crate::model::bare_metal_address::{self, BareMetalAddress};

const RISK: &str = "The VIP cannot fail over, and becomes a duplicate address when another Machine \
                    announces it";

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let mut found = Vec::new();
    for cluster in audit.inventory.clusters_in(audit.scope).filter(|it| !it.object.is_deleting()) {
        let mut vips =
            audit.inventory.control_plane(cluster).map(|it| it.vip_addresses()).unwrap_or_default();
        vips.sort_by_key(|(_, vip)| *vip);
        vips.dedup_by_key(|(_, vip)| *vip);
        for (_, vip) in vips {
            let finding =
                on_machine(audit, cluster, vip).or_else(|| leased_at_inspection(audit, cluster, vip));
            found.extend(finding.map(|it| it.address(vip).cause("a Machine has the VIP as its own address")));
        }
    }
    found
}

fn on_machine<'a>(audit: &Audit<'a>, cluster: &Cluster, vip: IpAddr) -> Option<Finding> {
    let is_member = |it: &&AddressUse| {
        it.machine.is_some()
            && it.in_other_cluster.is_none()
            && (it.namespace(), it.cluster) == (cluster.object.namespace(), Some(cluster.object.name()))
    };
    // Configured addresses are sorted before reported ones, so they are found first.
    let address_use = audit.known_addresses.at(vip).iter().filter(is_member).find(|it| match it.source {
        UseKind::Pool | UseKind::Claim | UseKind::Static => true,
        UseKind::Reported => is_leased(audit, it, vip),
        _ => false,
    })?;
    let (how, advice) = match address_use.source {
        UseKind::Reported => (
            ", which has no other address",
            "Remove the VIP from the DHCP server's range, and then replace the Machine",
        ),
        // `duplicate-address` reports a worker that has the VIP.
        _ if !is_control_plane(audit, address_use) => return None,
        UseKind::Static => ("", "Replace the Machine with one that has another static address"),
        _ => (
            "",
            "Replace the Machine. As soon as its IPAddress is freed, run the `byo-endpoint` command \
             with the VIP, so that the pool does not assign the VIP again",
        ),
    };
    let message = format!("the VIP {vip} of {} is {address_use}{how}", cluster.object.key);
    Some(
        Finding::of_address_use(Code::EndpointOnMachine, address_use, message)
            .hint(format!("{RISK}. {advice}.")),
    )
}

fn is_leased<'a>(audit: &Audit<'a>, report: &AddressUse<'a>, vip: IpAddr) -> bool {
    let has_dhcp = |nic: &Nic| if vip.is_ipv4() { nic.dhcp4 } else { nic.dhcp6 };
    let nics = audit.fleet.view(report.used_by).map_or(&[][..], |view| &view.nics);
    let is_only_address = audit.reports.role_among_others(vip, report) == Some(ReportRole::Primary);
    is_only_address && !report.source_object.is_deleting() && (nics.is_empty() || nics.iter().any(has_dhcp))
}

/// This finding is only a guess: DHCP often gives the guest what it gave the host during inspection.
fn leased_at_inspection(audit: &Audit, cluster: &Cluster, vip: IpAddr) -> Option<Finding> {
    let machines = audit.inventory.machines.in_namespace(cluster.object.namespace());
    let machines = machines.filter(|it| it.is_bare_metal && it.cluster == cluster.object.name());
    let mut views = machines.filter_map(|it| audit.fleet.view(it.infrastructure.as_ref()?));
    let view = views.find(|it| {
        bare_metal_address::address_toward_endpoint(audit.fleet, it, Some(vip), &[])
            == Some(BareMetalAddress::Lease(vip))
    })?;
    let message = format!(
        "Machine {} uses DHCP, and the DHCP server gave its BareMetalHost the VIP {vip} of {} during \
         inspection",
        view.machine_or_infra().key.path(),
        cluster.object.key
    );
    let finding = Finding::new(Code::EndpointOnMachine, view.key(), message).machine(view, None).warning();
    Some(finding.hint(format!(
        "The Machine may get the same address. {RISK}. Remove the VIP from the DHCP server's range."
    )))
}
