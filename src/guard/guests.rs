//! Compares each guest's network before and after a change, for the preview and to find harm that the
//! resulting state alone does not show, such as a lost setting.

mod rollout;

use super::{Forecast, NumberedJob, PredictedRisk};
use crate::advice::{Code, words};
use crate::diagnose::Finding;
use crate::inventory::Fleet;
use crate::model::guest::GuestNetwork;
use crate::model::guest::changes::{Change, Loss, flags_to_keep};
use crate::net::Family;
use crate::plan::Job;

/// The network of a job's guest, or of the guests that it replaces.
pub struct GuestChange {
    /// Absent if the earlier network is not known.
    pub before: Option<GuestNetwork>,
    pub after: GuestNetwork,
    /// The running Machine that `before` describes, if that Machine has settings that its template lacks.
    pub example: Option<String>,
}

/// Adds the findings about one job to the forecast.
struct GuestReporter<'j> {
    number: usize,
    job: &'j Job,
    forecast: &'j mut Forecast,
}

/// Compares the guests of all jobs. In `after`, each changed MachineDeployment and control plane has its new
/// template.
pub(super) fn compare(before: &Fleet, after: &Fleet, jobs: &[NumberedJob], forecast: &mut Forecast) {
    for &(number, job) in jobs {
        let mut judge = GuestReporter { number, job, forecast };
        judge.machine(before, after);
        for rollout in &job.rollouts {
            judge.rollout(before, after.inventory, rollout);
        }
    }
}

impl GuestReporter<'_> {
    fn file(&mut self, finding: Finding, is_risk: bool) {
        if is_risk {
            self.forecast.risks.push(PredictedRisk { finding, jobs: vec![self.number] });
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
            let who = format!("Machine {}", view.name());
            // The Machine has not booted, so nothing that works is lost, and each loss may be intended.
            let losses = change.losses();
            self.losses(change, &losses, false, None, |lost| format!("{who} will no longer get {lost}"));
            self.consequences(change, &who);
            if losses.is_empty() && is_isolated(&new) {
                let message = format!("{who} has no gateway or route, so it can reach only its own subnet");
                let hint = "Set a gateway on the NIC or on its pool, or add a route with --route.";
                self.file(self.finding(Code::NoDefaultRoute, message).hint(hint), false);
            }
        }
        self.forecast
            .guests
            .insert(subject.clone(), GuestChange { before: Some(old), after: new, example: None });
        Some(())
    }

    /// Reports lost settings. A gateway that stays in the object but no longer reaches the guest is a risk
    /// even if no Machine is running.
    fn losses(
        &mut self,
        change: Change,
        losses: &[Loss],
        is_risk: bool,
        hint: Option<&str>,
        message: impl Fn(String) -> String,
    ) {
        let hidden = change.overridden_gateway();
        let (settings, flags) = match hidden {
            Some((_, gateway)) if losses.is_empty() => {
                (format!("a default route via {gateway}"), format!("--route default,{gateway}"))
            }
            None if losses.is_empty() => return,
            _ => (words::list(losses.iter().map(|loss| &loss.setting)), flags_to_keep(losses)),
        };
        let mut finding = self.finding(Code::SettingLost, message(settings)).hints(hint.map(Into::into));
        if let Some((link, gateway)) = hidden {
            finding = finding.hint(format!(
                "The gateway {gateway} of {} would be overridden: a NIC with a pool gets only the pool's \
                 gateway, and the pool has none. Set the gateway on the pool.",
                link.title()
            ));
        }
        let hint = if flags.is_empty() {
            "The settings that would be lost cannot be kept with their current values by adding a flag. Choose \
             another pool, give a new value with a flag such as --route, or edit a copy of the template by hand."
                .to_owned()
        } else if losses.iter().any(Loss::has_placeholder) {
            format!("To keep the settings that would be lost, fill in and add these flags: {flags}")
        } else {
            format!("To keep the settings that would be lost, add these flags: {flags}")
        };
        finding = finding.hint(hint);
        self.file(finding, is_risk || hidden.is_some());
    }

    /// Reports the side effects of a change that the user has not asked for.
    fn consequences(&mut self, change: Change, who: &str) {
        if let Some((winner, loser)) = change.taken_default_route() {
            let route = winner.route;
            let via = route.via.map(|via| via.to_string()).unwrap_or_default();
            let message = format!(
                "{who} would send its {} traffic to the gateway {via} on {}, because that gateway replaces \
                 the default route on {}",
                route.family(),
                winner.link.title(),
                loser.title()
            );
            let hint = format!(
                "Use a pool without a gateway. If {} should have the default route, add --route {},{via} \
                 to confirm that.",
                winner.link.title(),
                route.to
            );
            self.file(self.finding(Code::MultipleDefaultRoutes, message).hint(hint), true);
        }
        for link in change
            .after
            .links
            .iter()
            .filter(|link| change.is_set_to_no_ip(link) && change.after.may_get_slaac(link))
        {
            let delay = if link.nic.is_none() {
                " If the network has none, booting can take two minutes longer."
            } else {
                ""
            };
            self.forecast.estimates.push(format!(
                "{} will still get an IPv6 address and a default route from router advertisements, if its \
                 network has any.{delay}",
                link.name
            ));
        }
    }
}

/// Whether a guest has neither a default route nor any other route through a router.
fn is_isolated(guest: &GuestNetwork) -> bool {
    !guest.is_rejected()
        && !Family::BOTH.into_iter().any(|family| guest.may_have_default_route(family))
        && guest.routes().all(|it| it.route.via.is_none())
}
