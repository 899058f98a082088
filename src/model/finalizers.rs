//! The finalizers that block the deletion of a claim or IPAddress, and whether a controller will remove them.

use super::ClaimEntry;
use crate::inventory::{Inventory, Pool};
use crate::object::Object;
use crate::providers::{self, Controller, FinalizerOwner};

/// One finalizer of a claim or IPAddress that nothing uses.
pub struct Finalizer<'a> {
    pub object: &'a Object,
    pub finalizer: &'a str,
    /// Completes "the finalizer stays because …".
    pub why: String,
    /// No controller will remove the finalizer, and removing it is safe.
    pub is_stale: bool,
    /// The IPAM controller would remove the finalizer if it were running.
    pub awaits_controller: bool,
}

pub fn finalizers_of<'a>(inventory: &Inventory, entry: &ClaimEntry<'a>) -> Vec<Finalizer<'a>> {
    let all = entry.objects().flat_map(|object| object.finalizers.iter().map(move |name| (object, name)));
    all.map(|(object, finalizer)| judge_finalizer(inventory, entry, object, finalizer)).collect()
}

fn judge_finalizer<'a>(
    inventory: &Inventory,
    entry: &ClaimEntry,
    object: &'a Object,
    finalizer: &'a str,
) -> Finalizer<'a> {
    let lasting = |why| Finalizer { object, finalizer, why, is_stale: false, awaits_controller: false };
    let stale = |why| Finalizer { is_stale: true, ..lasting(why) };
    let key = entry.pool;
    let pool = inventory.pool(entry.pool);
    let is_unserved = |pool| Controller::of(inventory, pool, &entry.key.kind) != Controller::Expected;
    match (providers::keeper(finalizer), providers::ipam(&key.kind)) {
        (None, _) => lasting(
            "it belongs to a controller that this plugin does not know, which has not removed it".into(),
        ),
        (Some(FinalizerOwner::Consumer(kind)), _) => stale(format!("no {kind} refers to the claim any more")),
        (_, None) => {
            lasting(format!("the IPAM controller of {key} has not freed the address in its external system"))
        }
        (Some(FinalizerOwner::Ipam(name)), Some(ipam)) if *name != ipam.clusterctl_name() => stale(format!(
            "the {name} IPAM provider added it by mistake to a claim of {key}, a pool that it does not \
             manage"
        )),
        // An IPAddress is deleted after its claim, and by then the IPAM controller has done all that it will.
        _ if object.key != *entry.key => stale(
            "the IPAM controller removes an IPAddress's finalizer only while it deletes the claim".into(),
        ),
        // The controller may be stuck on the preallocation's claim, which waits for this very address.
        _ if pool.is_some_and(|pool| is_preallocated_for_another(pool, entry)) => stale(format!(
            "{key} preallocates the address for another claim, which can block the IPAM controller"
        )),
        _ if pool.is_none() && inventory.is_missing(key) => stale(format!("{key} no longer exists")),
        _ if pool.is_some_and(is_unserved) => stale(format!("no IPAM controller manages {key}")),
        _ => match pool.and_then(|pool| pause(inventory, entry, pool)) {
            Some(paused) => lasting(format!("{paused} is paused")),
            None => Finalizer {
                awaits_controller: true,
                ..lasting(format!("the IPAM controller of {key} has not processed the deletion"))
            },
        },
    }
}

fn is_preallocated_for_another(pool: &Pool, entry: &ClaimEntry) -> bool {
    pool.preallocated
        .iter()
        .any(|(claim, address)| entry.address() == Some(*address) && *claim != entry.key.name)
}

fn pause(inventory: &Inventory, entry: &ClaimEntry, pool: &Pool) -> Option<String> {
    let cluster = pool.cluster.as_deref().or(entry.cluster());
    let cluster = cluster.and_then(|name| inventory.cluster(&entry.key.namespace, name));
    let cluster = cluster.filter(|cluster| cluster.is_paused).map(|cluster| &cluster.object.key);
    cluster.or(pool.is_paused.then(|| pool.key())).map(ToString::to_string)
}
