//! Compares the guests that a rolling update creates with the guests of the old template, and with the
//! running Machines.

use super::{GuestChange, GuestReporter};
use crate::advice::{Code, words};
use crate::guard::outcome::put_document;
use crate::inventory::{Completeness, Fleet, Inventory, MachineGroup, MachineView, NicOverride};
use crate::model::guest::GuestNetwork;
use crate::model::guest::changes::{Change, LinkIntent, Loss};
use crate::model::guest::subnets::{self, Move, SubnetConcern};
use crate::model::hosts;
use crate::model::templates::FailureDomainNics;
use crate::object::Origin;
use crate::plan::StartedRollout;
use crate::providers::capi;

/// The guests before and after a rollout.
struct RolloutGuests<'a> {
    /// The guest of the old template. Absent if that template leaves the network to the OS image.
    old: Option<GuestNetwork>,
    new: GuestNetwork,
    /// What the old template gives, and the new one does not.
    losses_of_template: Vec<Loss>,
    running: Vec<ReplacedMachine<'a>>,
}

/// A machine that a rollout replaces.
struct ReplacedMachine<'a> {
    view: &'a MachineView<'a>,
    guest: GuestNetwork,
    /// The settings that the Machine's replacement, in the same failure domain, does not get.
    losses: Vec<Loss>,
}

impl<'a> RolloutGuests<'a> {
    fn new(
        fleet: &'a Fleet<'a>,
        after: &Inventory,
        group: &'a MachineGroup,
        rollout: &StartedRollout,
        intents: &[LinkIntent],
    ) -> Option<Self> {
        let new_template = after.templates.get(group.template.as_ref()?)?;
        let replacements = |overrides: &[NicOverride]| {
            GuestNetwork::of_template_by_range(after, new_template, group, overrides)
        };
        let replaced = |view: &'a MachineView<'a>| {
            let guest = GuestNetwork::of_machine(fleet, view)?;
            let mut losses = Vec::new();
            for replacement in &replacements(&view.overrides) {
                let change = Change { before: &guest, after: replacement, intents };
                add_new(&mut losses, &[change.losses(), change.replaced_gateways()].concat());
            }
            Some(ReplacedMachine { view, guest, losses })
        };
        let running = hosts::members(fleet, group).filter(|view| view.is_configured());

        let mut decoded = Inventory::default();
        put_document(
            &mut decoded,
            &rollout.old_template.key,
            &rollout.old_template.document,
            Origin::Cluster,
        );
        let old_template = decoded.templates.iter().next()?;
        let first_site = FailureDomainNics::all(fleet, group).into_iter().next();
        let overrides = first_site.map(|site| site.overrides).unwrap_or_default();
        let old = GuestNetwork::of_template(fleet.inventory, old_template, Some(group), &overrides);
        let mut losses_of_template = Vec::new();
        let earlier = GuestNetwork::of_template_by_range(fleet.inventory, old_template, group, &overrides);
        // A pool that stays has the same ranges, so each is compared with itself.
        for (position, after) in replacements(&overrides).iter().enumerate() {
            if let Some(before) = earlier.get(position).or(earlier.last()) {
                add_new(&mut losses_of_template, &Change { before, after, intents }.losses());
            }
        }
        Some(Self {
            old,
            new: GuestNetwork::of_template(after, new_template, Some(group), &overrides)?,
            losses_of_template,
            running: running.filter_map(replaced).collect(),
        })
    }

    /// What the preview shows. A running machine is the better "before" if it has more than the old template.
    fn into_change(mut self) -> GuestChange {
        let has_own_losses =
            |machine: &ReplacedMachine| machine.losses.iter().any(|it| !self.losses_of_template.contains(it));
        let says_little = self.old.as_ref().is_none_or(GuestNetwork::is_waiting);
        let first = (says_little && !self.running.is_empty()).then_some(0);
        match self.running.iter().position(has_own_losses).or(first) {
            Some(position) => {
                let ReplacedMachine { view, guest, .. } = self.running.swap_remove(position);
                GuestChange { before: Some(guest), after: self.new, example: Some(view.name().to_owned()) }
            }
            None => GuestChange { before: self.old, after: self.new, example: None },
        }
    }
}

impl GuestReporter<'_> {
    /// Judges one rolling update. In `after`, the MachineDeployment or control plane has its new template.
    pub(super) fn rollout(
        &mut self,
        fleet: &Fleet,
        after: &Inventory,
        rollout: &StartedRollout,
    ) -> Option<()> {
        let group = after.groups.get(&rollout.group)?;
        let name = &rollout.name;
        let intents = &self.job.intents;
        let guests = RolloutGuests::new(fleet, after, group, rollout, intents)?;

        if let Some(old) = &guests.old {
            let change = Change { before: old, after: &guests.new, intents };
            self.losses_of_rollout(change, &guests, may_have_running_machines(fleet, group), name);
            self.consequences(change, &format!("each new Machine of {name}"));
            for moved in subnets::moves(fleet, group.object.namespace(), old, &guests.new) {
                self.moved(&moved, name);
            }
        }
        let earlier = guests.old.iter().chain(guests.running.iter().map(|machine| &machine.guest));
        if let Some(vip) = subnets::abandoned_vip(after, group, earlier, &guests.new) {
            let message = format!(
                "the new Machines of {name} would not be on the subnet of {vip}, the control plane VIP \
                 that they announce"
            );
            let hint = "Keep the control plane on the VIP's subnet, because the endpoint of a running \
                        cluster cannot be changed.";
            self.file(self.finding(Code::EndpointUnreachable, message).address(vip).hint(hint), true);
        }
        self.forecast.guests.entry(self.job.subject.clone()).or_insert(guests.into_change());
        Some(())
    }

    fn losses_of_rollout(
        &mut self,
        change: Change,
        guests: &RolloutGuests,
        may_have_running_machines: bool,
        name: &str,
    ) {
        let RolloutGuests { losses_of_template: of_template, running, .. } = guests;
        // The user has chosen the machines' settings over the template's.
        let mut losses = if self.job.copies_machines { Vec::new() } else { of_template.to_vec() };
        running.iter().for_each(|machine| add_new(&mut losses, &machine.losses));
        // All settings of a bare-metal Machine come from its data template, so there is nothing to copy.
        let mut of_vms =
            running.iter().filter(|it| it.view.metal_machine.is_none()).flat_map(|machine| &machine.losses);
        let can_be_copied = !self.job.copies_machines && of_vms.any(|loss| loss.can_be_copied);
        let hint = can_be_copied
            .then_some("To copy the running Machines' settings into the template, add --from-machines.");
        let is_shared =
            |loss: &Loss| of_template.contains(loss) || running.iter().all(|it| it.losses.contains(loss));
        let which = if losses.iter().all(is_shared) { "the" } else { "some" };
        self.losses(
            change,
            &losses,
            may_have_running_machines,
            hint,
            |lost| match may_have_running_machines {
                true => format!("{which} Machines of {name} have {lost}, but their replacements would not"),
                false => format!("new Machines of {name} will no longer get {lost}"),
            },
        );
    }

    fn moved(&mut self, Move { link, subnets, doubt }: &Move, name: &str) {
        let subject = format!("{} of {name}", link.title());
        let subnets = words::some_of(subnets, 3);
        let network =
            link.network.as_ref().map_or("its network".to_owned(), |name| format!("network {name}"));
        let finding = match doubt {
            SubnetConcern::Contradicted(seen) => {
                let seen = words::some_of(seen, 3);
                let message = format!(
                    "{subject} would get addresses in {subnets}, but the Machines that run on {network} \
                     use {seen}"
                );
                self.finding(Code::SubnetChanged, message).hint(
                    "Choose a pool in the subnet that this network carries, or use --network to select the \
                     network of the new subnet.",
                )
            }
            SubnetConcern::LeavesSubnets(old) => {
                let old = words::some_of(old, 3);
                self.finding(
                    Code::SubnetChanged,
                    format!(
                        "{subject} moves from {old} to {subnets}, which works only if {network} carries \
                         the new subnet"
                    ),
                )
            }
            SubnetConcern::UnusedNetwork => self.finding(
                Code::SubnetChanged,
                format!(
                    "{subject} is on {network}, where no Machine is known to run, so the network's name \
                     and subnet could not be verified; check both with your network's administrator"
                ),
            ),
        };
        self.file(finding, matches!(doubt, SubnetConcern::Contradicted(_)));
    }
}

/// Whether a MachineDeployment or control plane has running Machines, or may have some that were not read.
fn may_have_running_machines(fleet: &Fleet, group: &MachineGroup) -> bool {
    let coverage = &fleet.inventory.coverage;
    let has_running = hosts::members(fleet, group).any(MachineView::is_configured);
    let are_all_read = coverage.is_live
        && coverage.knows(&capi::MACHINE, group.object.namespace()) == Completeness::Complete;
    has_running || !are_all_read && group.replicas > 0
}

fn add_new(losses: &mut Vec<Loss>, more: &[Loss]) {
    for loss in more {
        if !losses.contains(loss) {
            losses.push(loss.clone());
        }
    }
}
