//! NICs that are whole only together with their cluster, which generates pools for them.

use super::{ClaimNames, GuestConfig, InfraCluster, Inventory, Nic, Rendering};
use crate::object::Key;

/// What a provider's controller makes of the NICs of one machine or template.
pub trait NicRules {
    fn resolve(&self, setting: &Setting) -> Resolved;

    /// What it would fail on, or do unexpectedly, if those were the resolved NICs.
    fn faults(&self, setting: &Setting, nics: &[Nic]) -> Vec<Fault>;

    /// The network configuration that it hands to the guest.
    fn render(&self, rendering: &Rendering) -> GuestConfig;
}

/// Where NICs are, or will be.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub inventory: &'a Inventory,
    /// Absent if it was not read.
    pub cluster: Option<&'a InfraCluster>,
}

pub struct Resolved {
    /// With the generated pools among their own.
    pub nics: Vec<Nic>,
    /// Absent while the generated pools are unknown.
    pub claim_names: Option<ClaimNames>,
}

/// The part that generated pools play on a NIC.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Generated {
    #[default]
    Nothing,
    /// It gets some, but which cannot be told.
    Unknown,
    /// So many of its pools, whatever else it names.
    First(usize),
    /// Each of these, unless it names another pool of that family.
    UnlessReplaced(Vec<Key>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub gravity: Gravity,
    pub nic: Option<usize>,
    pub problem: String,
    pub cure: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    UnknownZone,
    Invalid,
    CompetingRoutes,
    NoDefaultRoute,
    SecondAddress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// The machine is rejected, or never starts.
    Fatal,
    Surprising,
    Notable,
}

impl<'a> Setting<'a> {
    pub fn of(inventory: &'a Inventory, namespace: &str, cluster: Option<&str>) -> Self {
        let find = |name| match inventory.cluster(namespace, name) {
            Some(cluster) => inventory.infra_clusters.get(cluster.infrastructure.as_ref()?),
            // Files may leave the Cluster out.
            None => inventory.infra_clusters.named(namespace, name).next(),
        };
        Self { inventory, cluster: cluster.and_then(find) }
    }

    /// The faults that a change of NICs brings.
    pub fn new_faults(&self, rules: &dyn NicRules, before: &[Nic], after: &[Nic]) -> Vec<Fault> {
        let old = rules.faults(self, before);
        let mut new = rules.faults(self, after);
        new.retain(|it| {
            !old.iter().any(|old| (old.kind, old.gravity, old.nic) == (it.kind, it.gravity, it.nic))
        });
        new
    }
}

impl Fault {
    pub fn fatal(kind: FaultKind, nic: Option<usize>, problem: String, cure: impl Into<String>) -> Self {
        Self { kind, gravity: Gravity::Fatal, nic, problem, cure: cure.into() }
    }

    pub fn is_harmless(&self) -> bool {
        self.gravity == Gravity::Notable || self.kind == FaultKind::SecondAddress
    }

    pub fn is_fatal(&self) -> bool {
        self.gravity == Gravity::Fatal
    }
}
