//! Things that could not be read, and that could therefore use an address unnoticed. A command checks here
//! before it assigns an address, calls it free, or frees it.

mod suspects;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(super) use self::suspects::machines_with_unreadable_nics;
use self::suspects::{HiddenBy, MachineWithoutReportedAddress, PossibleUser};
use crate::advice::Hint;
use crate::inventory::{Coverage, FailedList, Inventory, Network, Peer};
use crate::net::{AddressSet, has_variable};
use crate::object::{Key, Kind};
use crate::providers::{self, KindGroup, is_of};

/// What a command must have listed in every namespace before it knows who uses an address.
const MUST_BE_LISTED: [KindGroup; 5] = [
    KindGroup::Clusters,
    KindGroup::InfraClusters,
    KindGroup::InfraMachines,
    KindGroup::Claims,
    KindGroup::IpAddresses,
];
const BIND_VIEWER: &str = "Ask an administrator to bind the role netplan-viewer to you cluster-wide, with \
                           a ClusterRoleBinding.";

/// Addresses that are about to be put to use.
pub struct AddressesToUse<'a> {
    pub addresses: &'a AddressSet,
    pub network: Network<'a>,
    /// The infrastructure machine, Cluster, claim or pool that gets them.
    pub user: &'a Key,
    /// The name of the user's Cluster.
    pub cluster: Option<&'a str>,
}

/// Addresses that are about to be called free, or to be freed.
pub struct AddressesToFree<'a> {
    pub addresses: &'a AddressSet,
    /// The network that their pool declares. Without one, any network may have them.
    pub network: Option<&'a str>,
    /// The machine, Cluster or claim that gives them up, and whose own settings do not count.
    pub departing_user: Option<&'a Key>,
}

pub struct BlindSpot {
    /// Completes "the address may be in use, because …".
    pub reason: String,
    pub advice: Hint,
}

pub struct BlindSpots {
    /// A failed read, behind which there may be any number of objects.
    unread: Option<BlindSpot>,
    /// A kind that the command did not ask for in every namespace. That does not keep it from suggesting a
    /// write, because the write will ask.
    not_loaded: Option<BlindSpot>,
    /// The objects that may have any address.
    suspects: Vec<PossibleUser>,
    /// The objects and files that can use only the addresses that appear in their text.
    mentions: Vec<(AddressSet, PossibleUser)>,
    /// All the addresses in `mentions`, so that most questions need no search.
    mentioned: AddressSet,
    /// The Machines that report no address, by namespace.
    silent_machines: BTreeMap<String, Vec<MachineWithoutReportedAddress>>,
    /// The only Cluster in the files. Such files are one cluster's template.
    template: Option<Key>,
}

impl BlindSpots {
    pub fn new(inventory: &Inventory) -> Self {
        let mut silent_machines: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for machine in suspects::silent_machines(inventory) {
            silent_machines.entry(machine.suspect.key.namespace.clone()).or_default().push(machine);
        }
        let in_files = inventory.clusters.iter().filter(|cluster| cluster.object.is_from_file());
        let template = match Vec::from_iter(in_files)[..] {
            [cluster] => Some(cluster.object.key.clone()),
            _ => None,
        };
        let mentions = suspects::mentions(inventory);
        Self {
            unread: unread_kind(&inventory.coverage).or_else(|| inventory.peers.iter().find_map(unread_peer)),
            not_loaded: kind_not_loaded(&inventory.coverage),
            suspects: suspects::with_any_address(inventory),
            mentioned: mentions.iter().flat_map(|(addresses, _)| addresses.ranges()).collect(),
            mentions,
            silent_machines,
            template,
        }
    }

    /// The first thing that could hide another user of addresses that are about to be put to use.
    pub fn hiding(&self, wanted: &AddressesToUse) -> Option<&BlindSpot> {
        if wanted.addresses.is_empty() {
            return None;
        }
        self.unread.as_ref().or_else(|| self.object_hiding(wanted))
    }

    /// Like [`Self::hiding`], but only among the objects that were listed. It is for addresses that the IPAM
    /// controller chooses, which is the only way for a user with few permissions to get an address.
    pub fn object_hiding(&self, wanted: &AddressesToUse) -> Option<&BlindSpot> {
        if wanted.addresses.is_empty() {
            return None;
        }
        let counts = |suspect: &PossibleUser| {
            !suspect.is(wanted.user) && may_meet(suspect, wanted) && !self.is_own_variable(suspect, wanted)
        };
        self.first(wanted.addresses, counts).or_else(|| {
            let mut silent = self.silent_machines(&wanted.user.namespace);
            Some(&silent.find(|it| it.may_use_any_address && counts(&it.suspect))?.suspect.spot)
        })
    }

    /// The first thing that could hide a user of addresses for which none was found.
    pub fn hiding_user_of(&self, unused: &AddressesToFree) -> Option<&BlindSpot> {
        let of_object = || self.first(unused.addresses, |suspect| may_still_use(suspect, unused));
        self.unread.as_ref().or_else(of_object).or(self.not_loaded.as_ref())
    }

    /// The machines in a pool's scope that may use these addresses without reporting them.
    pub(super) fn unreporting_users_of(
        &self,
        unused: &AddressesToFree,
        scope: &str,
    ) -> impl Iterator<Item = &MachineWithoutReportedAddress> {
        self.silent_machines(scope).filter(|machine| may_still_use(&machine.suspect, unused))
    }

    /// The Machines that report no address, in one namespace or, for an empty name, in all.
    fn silent_machines(&self, namespace: &str) -> impl Iterator<Item = &MachineWithoutReportedAddress> {
        let lists = match namespace {
            "" => Vec::from_iter(self.silent_machines.values()),
            _ => Vec::from_iter(self.silent_machines.get(namespace)),
        };
        lists.into_iter().flatten()
    }

    fn first(&self, addresses: &AddressSet, counts: impl Fn(&PossibleUser) -> bool) -> Option<&BlindSpot> {
        let is_among = |mentioned: &AddressSet| addresses.ranges().any(|range| mentioned.overlaps(range));
        let mentions = if is_among(&self.mentioned) { &self.mentions[..] } else { &[] };
        let mentioning = mentions.iter().filter(|(own, _)| is_among(own)).map(|(_, suspect)| suspect);
        let mut suspects = self.suspects.iter().chain(mentioning);
        Some(&suspects.find(|suspect| counts(suspect))?.spot)
    }

    /// Whether the suspect is a variable of the very cluster that is being set up. Whoever fills that
    /// variable in sees the address beside it. A variable in a machine or claim stands for an address of
    /// that object alone.
    fn is_own_variable(&self, suspect: &PossibleUser, wanted: &AddressesToUse) -> bool {
        if suspect.hiding != HiddenBy::Variable
            || is_of(&suspect.key.kind, KindGroup::MACHINES)
            || is_of(&suspect.key.kind, &[KindGroup::Claims])
        {
            return false;
        }
        let is_of_users_cluster = wanted.cluster.is_some()
            && suspect.cluster.as_deref() == wanted.cluster
            && suspect.key.namespace == wanted.user.namespace;
        let is_of_template = self.template.as_ref().is_some_and(|cluster| {
            let is_for_it =
                wanted.cluster.is_none_or(|name| name == cluster.name) || has_variable(&cluster.name);
            is_for_it && suspect.cluster.as_ref().is_none_or(|name| *name == cluster.name)
        });
        is_of_users_cluster || is_of_template
    }
}

fn may_meet(suspect: &PossibleUser, wanted: &AddressesToUse) -> bool {
    let Some(declared) = suspect.network.as_deref() else { return true };
    // A pool that declares no network serves every cluster that can refer to it.
    let may_use_pool = is_of(&wanted.user.kind, &[KindGroup::Pools])
        && wanted.network == Network::Default
        && (wanted.user.namespace.is_empty() || wanted.user.namespace == suspect.key.namespace);
    may_use_pool || wanted.network.meets(Network::Declared(declared))
}

fn may_still_use(suspect: &PossibleUser, unused: &AddressesToFree) -> bool {
    let is_being_garbage_collected =
        unused.departing_user.is_some_and(|departing_user| suspect.is(departing_user));
    !is_being_garbage_collected
        && unused.network.zip(suspect.network.as_deref()).is_none_or(|(own, other)| own == other)
}

/// Whether objects of a kind can show an address to be in use. A pool of another IPAM provider shows none.
fn can_show_address(kind: &Kind) -> bool {
    if is_of(kind, &[KindGroup::Pools]) {
        return providers::understands(kind);
    }
    is_of(kind, KindGroup::KNOWN_ADDRESSES) || is_of(kind, KindGroup::EXTERNAL_ADDRESS_USERS)
}

fn unread_kind(coverage: &Coverage) -> Option<BlindSpot> {
    // A machine template has no address of its own, but it names servers.
    let matters =
        |gap: &&FailedList| can_show_address(&gap.kind) || is_of(&gap.kind, &[KindGroup::Templates]);
    if let Some(gap) = coverage.gaps.iter().find(matters) {
        return Some(failed_list(gap));
    }
    let kind = coverage.forbidden_optional.first()?;
    Some(BlindSpot {
        reason: format!("you do not have permission to read {} in every namespace", kind.qualified()),
        advice: BIND_VIEWER.into(),
    })
}

fn kind_not_loaded(coverage: &Coverage) -> Option<BlindSpot> {
    let mut served = coverage.api_versions.keys().filter(|kind| is_of(kind, &MUST_BE_LISTED));
    let kind = served.find(|kind| coverage.is_unread(kind, ""))?;
    Some(BlindSpot {
        reason: format!("{} could not be listed in every namespace", kind.qualified()),
        advice: "Run the command again with -A.".into(),
    })
}

fn failed_list(gap: &FailedList) -> BlindSpot {
    let advice = if gap.is_forbidden {
        BIND_VIEWER
    } else {
        "If the provider's controller is down, start it. Run the command again when the API server can \
         list that kind."
    };
    BlindSpot {
        reason: format!("{} could not be listed in every namespace: {}", gap.kind.qualified(), gap.reason),
        advice: advice.into(),
    }
}

fn unread_peer(peer: &Peer) -> Option<BlindSpot> {
    let of_object = || {
        let suspect = suspects::with_any_address(&peer.inventory).into_iter().next()?;
        Some(format!("in context {}, {}", peer.context, suspect.spot.reason))
    };
    Some(BlindSpot {
        reason: peer.gap().or_else(of_object)?,
        advice: format!("Fix the problem in context {}, and run the command again.", peer.context).into(),
    })
}
