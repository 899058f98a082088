//! What a provider's controller would fail on, or do unexpectedly, with a machine's or a template's NICs.

use super::{Code, Finding, Severity};
use crate::inventory::{Fault, FaultKind, FaultSeverity, Inventory, MachineView};
use crate::object::Key;

/// `who` names the machine, or the machines of a template, as the subject of a sentence.
pub(super) fn finding(subject: &Key, who: &str, fault: Fault) -> Finding {
    let (code, cause, consequence) = match fault.kind {
        FaultKind::UnknownZone => (Code::ZoneUnknown, "zone has no addresses", "cannot get an IP address"),
        FaultKind::Invalid => {
            (Code::NetworkInvalid, "network settings are invalid", "has invalid network settings")
        }
        FaultKind::CompetingRoutes => {
            (Code::MultipleDefaultRoutes, "routes conflict", "cannot be provisioned")
        }
        FaultKind::NoDefaultRoute => (Code::NoDefaultRoute, "no default route", "cannot be provisioned"),
        FaultKind::SecondAddress => (Code::SecondAddress, "", ""),
    };
    let (severity, message) = match fault.gravity {
        FaultSeverity::Fatal => (Severity::Error, format!("{who} {consequence}: {}", fault.problem)),
        FaultSeverity::Surprising => (Severity::Warning, format!("{who}: {}", fault.problem)),
        FaultSeverity::Notable => (Severity::Info, format!("{who}: {}", fault.problem)),
    };
    let finding =
        Finding::new(code, subject, message).severity(severity).detail(&fault.problem).hint(fault.advice);
    Finding { nic: fault.nic, cause: cause.into(), ..finding }
}

/// For a running machine only competing routes are reported, because no other fault can still do harm.
pub(super) fn of_machine(inventory: &Inventory, view: &MachineView, who: &str) -> Vec<Finding> {
    let runs = view.infra.is_provisioned || view.machine.is_some_and(|machine| machine.has_booted);
    let faults =
        view.faults(inventory).into_iter().filter(|it| !runs || it.kind == FaultKind::CompetingRoutes);
    let finding = |fault: Fault| {
        let fault = Fault { gravity: if runs { FaultSeverity::Surprising } else { fault.gravity }, ..fault };
        let nic = fault.nic;
        let is_final = fault.is_fatal() && view.has_booted();
        let advice = is_final.then(|| {
            "Then delete the Machine, because the infrastructure provider never retries a failed Machine."
                .into()
        });
        finding(view.key(), who, fault).machine(view, nic).hints(advice)
    };
    faults.map(finding).collect()
}
