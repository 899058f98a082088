//! The `reason` annotation that `reserve --unrecorded` writes on a reservation.
//!
//! These words are a stored format, and not a message. A rerun recognises an unfinished reservation as its own
//! by the reason, also when an earlier release began it. So do not reword them.

use crate::inventory::{ExternalRole, Holding, Source};

pub(super) fn stored_reason(holding: &Holding) -> String {
    let user = user_of(holding);
    let mut reason = match (holding.source, holding.entry_anywhere(), holding.role) {
        (Source::Reservation, Some((pool, claim)), _) => match (holding.host, holding.reason) {
            (Some(host), _) if holding.is_pinned() => format!("pinned to host {host} in {pool}"),
            (_, Some(reason)) => format!("reserved in {pool} ({reason})"),
            _ => format!("reserved in {pool} for {claim}"),
        },
        (Source::Claim, Some((pool, _)), _) => format!("requested from {pool} by {user}"),
        (Source::Claim, ..) => format!("the address of {user}, whose record is lost"),
        (Source::Bmc, ..) => format!("the BMC address of {user}"),
        (Source::Hardware | Source::Service, ..) => format!("the address of {user}"),
        (Source::Range, _, Some(role)) => format!("in the {role} of {user}"),
        (Source::Range, ..) => format!("in the load-balancer range of {user}"),
        (Source::Server, _, role) => {
            format!("the {} of {user}", role.unwrap_or(ExternalRole::Named("server")))
        }
        (Source::Dhcp, ..) => format!("probably the DHCP lease of {user}"),
        (Source::Lease, ..) => format!("an old inspection lease of {user}"),
        (_, Some((pool, _)), _) => format!("recorded in {pool} for {user}"),
        (Source::Endpoint, ..) => format!("the control-plane endpoint of {user}"),
        (Source::Gateway, ..) => format!("the gateway of {user}"),
        (Source::Reported, ..) => format!("reported by {user}"),
        _ => format!("the static address of {user}"),
    };
    if holding.is_in_reuse_grace_period {
        reason += ", until the pool's reuse grace period ends";
    }
    if let Some(context) = holding.context() {
        reason += &format!(" in context {context}");
    }
    reason
}

fn user_of(holding: &Holding) -> String {
    let mut text = match holding.machine {
        Some(name) => format!("machine {}/{name}", holding.holder.namespace),
        None => holding.holder.to_string(),
    };
    text.extend(holding.nic.map(|nic| format!(" (NIC {nic})")));
    text.extend(holding.machine.and(holding.host).map(|host| format!(" on host {host}")));
    text.extend(holding.link.map(|link| format!(" (link {link})")));
    text
}
