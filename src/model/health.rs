//! When a MachineHealthCheck replaces a machine whose node has not joined.

use jiff::{SignedDuration, Timestamp};

use crate::inventory::{self, HealthCheck, Inventory, Machine};
use crate::providers::capi::SKIP_REMEDIATION;

/// The MachineHealthCheck that times out first, and when. `None` while no startup timeout is running.
pub fn deadline<'a>(inventory: &'a Inventory, machine: &Machine) -> Option<(&'a HealthCheck, Timestamp)> {
    let object = &machine.object;
    let cluster = inventory.cluster(object.namespace(), &machine.cluster)?;
    let is_exempt = inventory::is_paused(object) || object.annotations.contains_key(SKIP_REMEDIATION);
    let is_early = cluster.awaits_infrastructure || cluster.awaits_control_plane && !machine.is_control_plane;
    if is_exempt || is_early || cluster.is_paused {
        return None;
    }
    let checks = inventory.health_checks.in_namespace(object.namespace()).filter(|check| {
        check.cluster == machine.cluster
            && check.startup_timeout_seconds > 0
            && check.selector.as_ref().is_some_and(|selector| selector.matches(&object.labels))
            && !inventory::is_paused(&check.object)
    });
    let check = checks.min_by_key(|check| check.startup_timeout_seconds)?;
    let start = object.created?.max(cluster.ready_since.unwrap_or(Timestamp::MIN));
    Some((check, start.checked_add(SignedDuration::from_secs(check.startup_timeout_seconds)).ok()?))
}
