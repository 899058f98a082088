//! Compares each guest's network before and after a change, for the preview and for the harms that no state shows.

use super::outcome::put_document;
use super::{Forecast, Numbered, Predicted};
use crate::advice::{Code, words};
use crate::diagnose::Finding;
use crate::inventory::{Completeness, Fleet, Group, Inventory, MachineView, NicOverride, Template};
use crate::model::guest::changes::{Change, Loss};
use crate::model::guest::subnets::{self, Doubt, Move};
use crate::model::guest::{GuestLink, GuestNetwork};
use crate::model::hosts;
use crate::model::nic::AddressSource;
use crate::model::templates::Site;
use crate::net::Family;
use crate::object::Origin;
use crate::plan::{Job, StartedRollout};
use crate::providers::capi;

/// The network of a job's guest, or of the guests that it replaces.
pub struct GuestChange {
    /// Absent where it cannot be told.
    pub before: Option<GuestNetwork>,
    pub after: GuestNetwork,
    /// The running machine that `before` is of, where it has more than its template.
    pub example: Option<String>,
}

/// Files what is found about one job.
struct Judge<'j> {
    number: usize,
    job: &'j Job,
    forecast: &'j mut Forecast,
}

/// A machine that a rollout replaces.
struct Replaced<'a> {
    view: &'a MachineView<'a>,
    guest: GuestNetwork,
}

/// In `after`, each MachineDeployment and control plane that rolls has its new template.
pub(super) fn compare(before: &Fleet, after: &Fleet, jobs: &[Numbered], forecast: &mut Forecast) {
    for &(number, job) in jobs {
        let mut judge = Judge { number, job, forecast };
        judge.machine(before, after);
        for rollout in &job.rollouts {
            judge.rollout(before, after.inventory, rollout);
        }
    }
}

impl Judge<'_> {
    fn file(&mut self, finding: Finding, is_risk: bool) {
        if is_risk {
            self.forecast.risks.push(Predicted { finding, jobs: vec![self.number] });
        } else {
            self.forecast.findings.push(finding.warning());
        }
    }

    fn finding(&self, code: Code, message: String) -> Finding {
        Finding::new(code, &self.job.subject, message)
    }

    fn machine(&mut self, before: &Fleet, after: &Fleet) -> Option<()> {
        let subject = &self.job.subject;
        let view = before.view(subject).filter(|view| !view.is_configured())?;
        let old = GuestNetwork::of_machine(before, view)?;
        let new = GuestNetwork::of_machine(after, after.view(subject)?)?;
        if !self.job.intents.is_empty() {
            let change = Change { before: &old, after: &new, intents: &self.job.intents };
            let who = format!("machine {}", view.name());
            // A machine that has yet to boot loses nothing that it has, and each loss can be sound.
            let losses = change.losses();
            self.losses(change, &losses, false, None, |lost| format!("{who} no longer gets {lost}"));
            self.consequences(change, &who);
            if losses.is_empty() && is_isolated(&new) {
                let message = format!("{who} has no gateway or route, so it reaches only its own subnet");
                let hint = "Set a gateway on the NIC or its pool, or use --route.";
                self.file(self.finding(Code::NoDefaultRoute, message).hint(hint), false);
            }
        }
        self.forecast
            .guests
            .insert(subject.clone(), GuestChange { before: Some(old), after: new, example: None });
        Some(())
    }

    fn rollout(&mut self, fleet: &Fleet, after: &Inventory, rollout: &StartedRollout) -> Option<()> {
        let group = after.groups.get(&rollout.group)?;
        let new_template = after.templates.get(group.template.as_ref()?)?;
        let mut earlier = Inventory::default();
        put_document(
            &mut earlier,
            &rollout.old_template.key,
            &rollout.old_template.document,
            Origin::Cluster,
        );
        let old_template = earlier.templates.iter().next()?;
        let guest = |inventory: &Inventory, template: &Template, overrides: &[NicOverride]| {
            GuestNetwork::of_template(inventory, template, Some(group), overrides)
        };
        let overrides =
            Site::all(fleet, group).into_iter().next().map(|site| site.overrides).unwrap_or_default();
        let new = guest(after, new_template, &overrides)?;
        let old = guest(fleet.inventory, old_template, &overrides);
        let running = hosts::members(fleet, group).filter(|view| view.is_configured());
        let running =
            running.filter_map(|view| Some(Replaced { view, guest: GuestNetwork::of_machine(fleet, view)? }));
        let mut running = Vec::from_iter(running);

        let intents = &self.job.intents;
        let change = old.as_ref().map(|old| Change { before: old, after: &new, intents });
        let mut losses = change.map(|change| change.losses()).unwrap_or_default();
        let mut example = old.as_ref().is_none_or(GuestNetwork::is_waiting).then_some(0);
        let mut can_be_copied = false;
        for (position, machine) in running.iter().enumerate() {
            let Some(replacement) = guest(after, new_template, &machine.view.overrides) else { continue };
            for loss in (Change { before: &machine.guest, after: &replacement, intents }).losses() {
                can_be_copied |= loss.is_written_down && machine.view.server.is_none();
                if !losses.contains(&loss) {
                    example.get_or_insert(position);
                    losses.push(loss);
                }
            }
        }

        let name = &rollout.name;
        if let Some(change) = change {
            let is_running = may_run(fleet, group);
            let hint = (can_be_copied && !self.job.copies_machines)
                .then_some("To copy the running machines' settings into the template, add --from-machines.");
            self.losses(change, &losses, is_running, hint, |lost| match is_running {
                true => format!("the machines of {name} get {lost}, and their replacements would not"),
                false => format!("new machines of {name} no longer get {lost}"),
            });
            self.consequences(change, &format!("each new machine of {name}"));
            for moved in subnets::moves(fleet, group.object.namespace(), change.before, &new) {
                self.moved(&moved, name);
            }
        }
        let earlier_guests = old.iter().chain(running.iter().map(|machine| &machine.guest));
        if let Some(vip) = subnets::abandoned_vip(after, group, earlier_guests, &new) {
            let message = format!(
                "the new machines of {name} would not be on the subnet of {vip}, the VIP that they announce"
            );
            let hint = "Keep the control plane on the VIP's subnet. The endpoint of a running cluster cannot move with it.";
            self.file(self.finding(Code::EndpointUnreachable, message).address(vip).hint(hint), true);
        }

        let shown = match example
            .filter(|position| *position < running.len())
            .map(|position| running.swap_remove(position))
        {
            Some(machine) => GuestChange {
                example: Some(machine.view.name().to_owned()),
                before: Some(machine.guest),
                after: new,
            },
            None => GuestChange { before: old, after: new, example: None },
        };
        self.forecast.guests.entry(self.job.subject.clone()).or_insert(shown);
        Some(())
    }

    /// A gateway that stays in the object and no longer reaches the guest is a risk even where no machine runs.
    fn losses(
        &mut self,
        change: Change,
        losses: &[Loss],
        is_risk: bool,
        hint: Option<&str>,
        message: impl Fn(String) -> String,
    ) {
        if losses.is_empty() {
            return;
        }
        let settings = words::list(losses.iter().map(|loss| &loss.setting));
        let flags = words::join(losses.iter().map(|loss| &loss.flag), " ");
        let mut finding = self.finding(Code::SettingLost, message(settings)).hints(hint.map(Into::into));
        let hidden = change.hidden_gateway();
        if let Some((link, gateway)) = hidden {
            finding = finding.hint(format!(
                "The gateway {gateway} of {} would be overridden: a NIC with a pool gets only the pool's gateway, and the pool has none. Set it on the pool.",
                link.title()
            ));
        }
        let opening = if finding.hints.is_empty() { "To keep that" } else { "Or to keep that" };
        self.file(finding.hint(format!("{opening}, give the NIC: {flags}")), is_risk || hidden.is_some());
    }

    /// What else follows from a change, which the user has not asked for.
    fn consequences(&mut self, change: Change, who: &str) {
        if let Some((winner, loser)) = change.taken_default_route() {
            let route = winner.route;
            let via = route.via.map(|via| via.to_string()).unwrap_or_default();
            let message = format!(
                "{who} would send its {} traffic to the gateway {via} on {}, which takes the default route from {}",
                route.family(),
                winner.link.title(),
                loser.title()
            );
            let hint = format!(
                "Use a pool without a gateway. If that NIC is meant to have the default route, add --route {},{via}",
                route.to
            );
            self.file(self.finding(Code::MultipleDefaultRoutes, message).hint(hint), true);
        }
        let is_made_bare = |link: &&GuestLink| {
            let mut intents = change.intents.iter().filter(|asked| asked.is_for(link));
            intents.any(|asked| asked.intent.source == AddressSource::NoIp)
        };
        for link in
            change.after.links.iter().filter(is_made_bare).filter(|link| change.after.may_get_slaac(link))
        {
            let delay = if link.nic.is_none() {
                " Without them, the boot can wait two minutes for the link."
            } else {
                ""
            };
            self.forecast.estimates.push(format!(
                "{} still takes an IPv6 address and a default route from router advertisements, if its network has them.{delay}",
                link.name
            ));
        }
    }

    fn moved(&mut self, Move { link, subnets, doubt }: &Move, name: &str) {
        let subject = format!("{} of {name}", link.title());
        let subnets = words::some_of(subnets, 3);
        let network =
            link.network.as_ref().map_or("its network".to_owned(), |name| format!("network {name}"));
        let finding = match doubt {
            Doubt::Contradicted(seen) => {
                let seen = words::some_of(seen, 3);
                let message = format!("{subject} would be in {subnets}, but the machines that run on {network} have {seen}");
                self.finding(Code::SubnetChanged, message)
                    .hint("Choose a pool of the subnet that the network carries, or the network of the new subnet with --network.")
            }
            Doubt::LeavesSubnets(old) => {
                let old = words::some_of(old, 3);
                self.finding(Code::SubnetChanged, format!("{subject} moves from {old} to {subnets}, which {network} must carry"))
            }
            Doubt::UnusedNetwork => self.finding(
                Code::SubnetChanged,
                format!("{subject} is on {network}, where no machine is known to run, so its name and subnet are unverified"),
            ),
        };
        self.file(finding, matches!(doubt, Doubt::Contradicted(_)));
    }
}

/// Whether a guest has neither a default route nor any other route through a router.
fn is_isolated(guest: &GuestNetwork) -> bool {
    !guest.is_rejected()
        && !Family::BOTH.into_iter().any(|family| guest.may_have_default_route(family))
        && guest.routes().all(|it| it.route.via.is_none())
}

/// A group may have machines that run unless all its Machines were read, and none does.
fn may_run(fleet: &Fleet, group: &Group) -> bool {
    let coverage = &fleet.inventory.coverage;
    let has_running = hosts::members(fleet, group).any(MachineView::is_configured);
    let are_all_read =
        coverage.is_live && coverage.knows(&capi::MACHINE, group.object.namespace()) == Completeness::Wholly;
    has_running || !are_all_read && group.replicas > 0
}
