//! Decides whether an object is old enough to count as leaked or stuck.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::ClaimEntry;
use crate::inventory::Inventory;
use crate::object::Key;

/// How long to give controllers before calling anything leaked or stuck.
pub struct Clock {
    pub now: Timestamp,
    pub min_age: Duration,
    /// Each pool's reuse grace period, in seconds.
    reuse_grace: HashMap<Key, i64>,
}

impl Clock {
    pub const DEFAULT_MIN_AGE: Duration = Duration::from_secs(600);

    pub fn new(inventory: &Inventory, min_age: Duration) -> Self {
        let graces =
            inventory.pools.iter().filter_map(|pool| Some((pool.key().clone(), pool.reuse_grace_seconds?)));
        Self { now: inventory.now, min_age, reuse_grace: graces.collect() }
    }

    /// Whether `min_age` has passed. An object without a timestamp is a manifest that has not been applied
    /// yet.
    pub fn is_old(&self, since: Option<Timestamp>) -> bool {
        let seconds = i64::try_from(self.min_age.as_secs()).unwrap_or(i64::MAX);
        seconds == 0 || since.is_some_and(|since| self.seconds_since(since) >= seconds)
    }

    pub fn seconds_since(&self, since: Timestamp) -> i64 {
        self.now.as_second() - since.as_second()
    }

    /// When the entry's deletion was due to finish, allowing for its pool's reuse grace period.
    pub fn deletion_due(&self, entry: &ClaimEntry) -> Option<jiff::Timestamp> {
        let grace = self.reuse_grace.get(entry.pool).copied().unwrap_or_default().max(0);
        let since = entry.deleting()?.deleting_since?;
        Some(since.checked_add(jiff::SignedDuration::from_secs(grace)).unwrap_or(jiff::Timestamp::MAX))
    }

    pub fn is_in_grace(&self, entry: &ClaimEntry) -> bool {
        self.reuse_grace.contains_key(entry.pool)
            && self.deletion_due(entry).is_some_and(|due| due > self.now)
    }
}
