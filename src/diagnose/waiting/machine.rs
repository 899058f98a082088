//! What holds one machine.

use super::claim::{self, Waiter};
use super::pause;
use super::unanswered::unanswered;
use crate::advice::Command;
use crate::diagnose::{Code, Finding, Severity, faults};
use crate::inventory::{self, Claim, ConfigError, MachineView, Nic, Record, Slot};
use crate::model::adoption::{is_unadopted, release_command};
use crate::model::evidence::{Evidence, Neighbours};
use crate::model::guest::GuestNetwork;
use crate::model::nic::{AddressSource, Dhcp};
use crate::model::{Offer, Pools, claim_command, pool_argument};
use crate::net::Family;
use crate::object::Key;

pub(super) fn findings(pools: &Pools, view: &MachineView) -> Vec<Finding> {
    let mut findings = faults::of_machine(pools.inventory, view, "the machine");
    findings.retain(|finding| finding.severity == Severity::Error);
    if view.has_booted() {
        return findings.into_iter().chain(guest_silent(view)).collect();
    }
    let halt = halted(pools, view);
    let is_halted = halt.is_some();
    findings.extend(halt);
    let unaddressed = view.nics.iter().enumerate().filter(|(_, nic)| nic.is_unaddressed());
    findings.extend(unaddressed.map(|(index, nic)| nic_unaddressed(pools, view, index, nic)));
    // No claim is created before there is a VM, or while anything above holds it.
    let slots = pools.ledger.fleet.slots(view);
    let is_stopped = view.infra.capabilities.stops_at_first_failed_claim
        && slots.iter().any(|slot| is_in_the_way(pools, slot));
    let expects_claims =
        view.names_claims() && findings.is_empty() && !view.infra.defers_claims && !is_stopped;
    for slot in &slots {
        let waiter = Waiter::of_slot(view, slot);
        let finding = match slot.claim {
            Some(claim) if claim.pool != slot.pool => Some(
                claim::pool_problem(pools, &waiter).unwrap_or_else(|| repointed(pools, view, slot, claim)),
            ),
            Some(claim) if is_unadopted(view, claim) => Some(not_adopted(view, slot, claim)),
            Some(claim) if claim.answer.is_some() => match pools.ledger.fleet.answer_of(claim) {
                Some(record) => address_unusable(pools, view, slot, record, &slots),
                None => claim::dangling(pools, &waiter, claim),
            },
            Some(_) if !is_halted => Some(unanswered(pools, &waiter)),
            None if expects_claims => Some(unanswered(pools, &waiter)),
            _ => claim::pool_problem(pools, &waiter),
        };
        findings.extend(finding.map(|finding| finding.machine(view, Some(slot.nic)).pool(&slot.pool)));
    }
    findings
}

fn is_in_the_way(pools: &Pools, slot: &Slot) -> bool {
    slot.claim.map_or_else(|| pools.state(&slot.pool, None).is_stuck(), |claim| claim.answer.is_none())
}

fn not_adopted(view: &MachineView, slot: &Slot, claim: &Claim) -> Finding {
    let key = &claim.object.key;
    let owner = claim.object.owner_keys().next();
    let state = owner.as_ref().map_or("has no owner".into(), |owner| format!("belongs to {owner}"));
    let message = format!(
        "claim {} {state}, and the machine's controller uses only one that the machine owns",
        key.name
    );
    let finding = Finding::new(Code::ClaimNotAdopted, key, message).cause("its claim is not its own");
    let adopt = claim_command(view).option("--nic", slot.nic);
    match owner {
        Some(_) => finding.suggest("If that owner no longer needs it, free it", release_command(key)),
        None if view.infra.object.is_from_file() => finding.suggest("On the cluster, run", adopt.live()),
        None => finding.fixes([adopt]),
    }
}

/// Gives the NIC to a pool.
pub(super) fn draw_command(pools: &Pools, view: &MachineView, nic: usize, pool: &Key) -> Command {
    let pool = pool_argument(pools.inventory, &view.key().namespace, pool);
    claim_command(view).option("--nic", nic).option("--pool", pool)
}

pub(super) fn offered(pools: &Pools, view: &MachineView, nic: usize, offer: Offer) -> (Command, bool) {
    (
        draw_command(pools, view, nic, offer.pool.key()).room(pools.room_for(view, nic, offer.pool)),
        offer.is_guess,
    )
}

fn halted(pools: &Pools, view: &MachineView) -> Option<Finding> {
    let halt = |name| pause::halted_cluster(pools.inventory, view.key(), name);
    if let Some(finding) = view.cluster_name().and_then(halt) {
        return Some(finding.machine(view, None));
    }
    let paused = view.objects().find(|object| inventory::is_paused(object))?;
    Some(pause::paused_object(Code::MachinePaused, view.key(), paused).machine(view, None))
}

fn guest_silent(view: &MachineView) -> Option<Finding> {
    // A move drops every status, and nothing reports again until the Cluster is resumed.
    let is_waiting = (view.vm.is_some() || view.infra.awaits_guest) && !view.is_cluster_paused();
    let runs_it = |operator| format!("; {operator} runs it, so it is never changed from here");
    let runner = view.infra.operator.map(runs_it).unwrap_or_default();
    (is_waiting && view.reported().next().is_none()).then(|| {
        Finding::new(Code::GuestSilent, view.key(), format!("the VM is powered on, but its guest has reported no address{runner}"))
            .severity(Severity::Info)
            .cause("powered on; no address reported")
            .machine(view, None)
            .hint("This is normal for a few minutes. If it lasts, open the VM's console and check DHCP, cloud-init and VMware Tools.")
    })
}

fn nic_unaddressed(pools: &Pools, view: &MachineView, index: usize, nic: &Nic) -> Finding {
    let claim = || claim_command(view).option("--nic", index);
    let offers = pools.offers(view, index);
    let nobody = Neighbours::default();
    let seen = pools.networks().of(view, nic).unwrap_or(&nobody);
    let mut commands = Vec::from_iter(offers.into_iter().map(|offer| offered(pools, view, index, offer)));
    if seen.has_dhcp && pools.suits_source(view, index, AddressSource::Dhcp(Dhcp::V4)) {
        commands.push((claim().flag("--dhcp"), false));
    }
    let is_extra =
        view.nics.iter().any(Nic::gets_address) || view.nics.iter().take(index).any(Nic::is_unaddressed);
    if is_extra && pools.suits_source(view, index, AddressSource::NoIp) {
        let has_fix = commands.iter().any(|(_, is_guess)| !is_guess);
        let has_pool = pools.ranked(view, index).iter().any(|(_, evidence)| *evidence < Evidence::Nothing);
        let is_bare = !seen.has_fixed_addresses() && !seen.has_dhcp && !has_pool;
        let is_double = view.nics.iter().any(|other| other.gets_address() && other.network == nic.network);
        let is_likely = seen.has_no_ip || is_bare || is_double;
        // On a network that has addresses, it is never the only command to run, nor one for the first NIC.
        let is_guess = !is_likely && (!has_fix || index == 0);
        let no_ip = (claim().flag("--no-ip"), is_guess);
        commands.insert(if is_likely { 0 } else { commands.len() }, no_ip);
    }
    let guest = GuestNetwork::of_machine(&pools.ledger.fleet, view);
    let rejections =
        guest.iter().flat_map(|guest| &guest.rejections).map(|ConfigError { problem, cure, .. }| {
            format!("With any address, netplan would reject the guest's configuration: {problem}. {cure}")
                .into()
        });
    let dhcp =
        if seen.has_dhcp { "" } else { " No machine uses DHCP on this network; if it has DHCP, use --dhcp." };
    let message = format!("NIC {index} ({}) has no DHCP, address or pool", nic.network);
    Finding::new(Code::NicUnaddressed, view.key(), message)
        .cause("no DHCP, address or pool")
        .machine(view, Some(index))
        .offers(commands)
        .hints(rejections)
        .hint(format!("For a static address, use --address CIDR --gateway IP.{dhcp}"))
}

/// The NIC names another pool than its claim does, and a claim cannot be changed.
fn repointed(pools: &Pools, view: &MachineView, slot: &Slot, claim: &Claim) -> Finding {
    let Slot { nic, pool, .. } = slot;
    let name = claim.object.name();
    let message = format!("NIC {nic} names {pool}, but its claim {name} is bound for good to {}", claim.pool);
    let finding = Finding::new(Code::AddressUnusable, view.key(), message)
        .cause(format!("claim is on old pool {}", claim.pool.name));
    let replace = draw_command(pools, view, *nic, pool);
    match view.infra.object.is_from_file() {
        true => finding.suggest("Once the manifest is applied, replace the claim", replace.live()),
        false => finding.fixes([replace]),
    }
}

/// The VM's controller rejects such an answer without setting any condition.
fn address_unusable(
    pools: &Pools,
    view: &MachineView,
    slot: &Slot,
    record: &Record,
    slots: &[Slot],
) -> Option<Finding> {
    let family = Family::of(record.address);
    let finding = |problem: String| {
        let message = format!("NIC {} cannot use {} from {}: {problem}", slot.nic, record.address, slot.pool);
        Finding::new(Code::AddressUnusable, view.key(), message).address(record.address)
    };
    let mend_pool = |problem| {
        finding(problem)
            .cause("the pool's answer is unusable")
            .hint(format!("Mend {}, then replace the machine, or give the NIC another source.", slot.pool))
    };
    if record.prefix.is_none() {
        return Some(mend_pool("its prefix length does not fit".into()));
    }
    let capabilities = view.infra.capabilities;
    if capabilities.requires_address_of_named_pool && record.pool != slot.pool {
        let stray = finding(format!("its record is of {}", record.pool));
        let cure = draw_command(pools, view, slot.nic, &slot.pool);
        return Some(stray.cause("its record is of another pool").fixes([cure]));
    }
    if capabilities.accepts_conflicting_pools {
        return None;
    }
    let earlier = slots.iter().filter(|other| other.nic == slot.nic && other.index < slot.index);
    let earlier: Vec<_> = earlier.filter_map(|other| pools.ledger.fleet.answer_of(other.claim?)).collect();
    if earlier.iter().any(|other| other.address == record.address) {
        return Some(mend_pool("the NIC has that address twice".into()));
    }
    let gateway = record.gateway.as_ref()?;
    if Family::of(gateway.address) != family {
        return Some(mend_pool(format!("its gateway {} is not {family}", gateway.spelling)));
    }
    let mut other_gateways = earlier.iter().filter_map(|other| other.gateway.as_ref());
    if let Some(other) = other_gateways.find(|it| Family::of(it.address) == family && *it != gateway) {
        let problem = format!(
            "its gateway {} differs from {} of the NIC's other pool",
            gateway.spelling, other.spelling
        );
        return Some(mend_pool(problem));
    }
    let own = view.nics.get(slot.nic)?.gateway(family).filter(|own| *own != gateway)?;

    let problem =
        format!("the pool's gateway {} conflicts with the NIC's {}", gateway.spelling, own.spelling);
    let fix = draw_command(pools, view, slot.nic, &slot.pool);
    Some(finding(problem).cause("gateway conflicts with the pool's").fixes([fix]))
}
