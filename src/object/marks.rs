//! The labels, annotations and names that the plugin stores in clusters.
//! They are a stored format: every later release must read them. See docs/scripting.md.

use sha2::{Digest, Sha256};

use super::{Key, Object};

pub const MANAGER: &str = "kubectl-netplan";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

pub const STATE: &str = "kubectl-netplan/state";

pub const PURPOSE: &str = "kubectl-netplan/purpose";
/// `Kind/name` of the object that uses an IPAddress. The annotation remains when ownerReferences are lost.
pub const CONSUMER: &str = "kubectl-netplan/consumer";
/// The index of the NIC that uses an IPAddress.
pub const NIC: &str = "kubectl-netplan/nic";
/// On a matching object in Metal3's other API group: `group/Kind/name` of the original claim.
pub const TWIN_OF: &str = "kubectl-netplan/twin-of";
/// Why an address was reserved by hand.
pub const REASON: &str = "kubectl-netplan/reason";
/// "true" on a claim that must stay although nothing in the cluster uses it.
pub const KEEP: &str = "kubectl-netplan/keep";
/// On a Cluster: the address of an endpoint that is a name, or is in a class's own variables.
pub const ENDPOINT_ADDRESS: &str = "kubectl-netplan/endpoint-address";
/// On a Cluster while `byo-endpoint` is writing: the endpoint that all of the Cluster's objects are to get.
pub const ENDPOINT_PENDING: &str = "kubectl-netplan/endpoint-pending";
/// Set and removed at once, so that a patch which another run has in flight conflicts.
pub const TOUCHED: &str = "kubectl-netplan/touched";
/// A count that a printed fix raises, so that the object's controller reconciles the object.
pub const RECONCILE: &str = "kubectl-netplan/reconcile";
/// Set by users on pools and Clusters to declare isolated networks.
pub const NETWORK: &str = "kubectl-netplan/network";
/// On a Namespace: the VLANs that the namespace may use, and that no other namespace may use.
pub const VLANS: &str = "kubectl-netplan/vlans";
/// On a Namespace: those of its VLANs that other namespaces may use too.
pub const SHARED_VLANS: &str = "kubectl-netplan/shared-vlans";
/// Set by users on a switch or Namespace: the VLAN in which unused ports are kept.
pub const IDLE_VLAN: &str = "kubectl-netplan/idle-vlan";
/// Set by users on a switch or Namespace: the VLAN through which boot NICs reach the provisioning network.
pub const PROVISIONING_VLAN: &str = "kubectl-netplan/provisioning-vlan";
/// On a switch port that has no BareMetalHost: the namespace for which it was set.
pub const TENANT: &str = "kubectl-netplan/tenant";
/// Set by users on any object: the codes that `check` leaves out for it.
pub const IGNORE: &str = "kubectl-netplan/ignore";

/// The cluster label of a claim that moves without a Cluster. None can have this name, so the in-cluster
/// controller leaves the claim alone, and cannot allocate a new address before its IPAddress has arrived.
pub const NO_CLUSTER: &str = "no_cluster";

/// How far the allocation of an IPAddress has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// The IPAddress exists, but another IPAddress may have the same address.
    Tentative,
    /// No other IPAddress has the address, so it may be written to a Machine or Cluster.
    Committed,
    /// The IPAddress is being deleted, and must not be committed.
    Withdrawn,
}

/// What an IPAddress was allocated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    /// The claim that a NIC's pool reference resolves to.
    Nic,
    /// Keeps the pool from assigning the static address of a NIC.
    Static,
    /// Keeps the pool from assigning a control-plane endpoint.
    Endpoint,
    /// Reserves an address for something outside Kubernetes.
    Reservation,
    /// Reserves an address until an existing claim has received it.
    Handover,
}

impl State {
    pub fn of(object: &Object) -> Option<Self> {
        object.annotation(STATE)?.parse().ok()
    }
}

impl Purpose {
    pub fn of(object: &Object) -> Option<Self> {
        object.annotation(PURPOSE)?.parse().ok()
    }
}

pub fn is_ours(object: &Object) -> bool {
    object.label(MANAGED_BY) == Some(MANAGER)
}

/// The value of [`CONSUMER`].
pub fn consumer(key: &Key) -> String {
    format!("{}/{}", key.kind, key.name)
}

/// Eight hex digits that stand for `text` in a name.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().take(4).map(|byte| format!("{byte:02x}")).collect()
}

/// `base-suffix`, with a digest in place of what a 253-character name has no room for.
pub fn derived_name(base: &str, suffix: &str) -> String {
    let name = format!("{base}-{suffix}");
    if name.len() <= 253 {
        return name;
    }
    let head: String = base.chars().take(243usize.saturating_sub(suffix.len())).collect();
    format!("{}-{}-{suffix}", head.trim_end_matches(['-', '.']), digest(base))
}
