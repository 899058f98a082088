//! Which finalizers hold a claim or record, and whether anyone will remove them.

use super::ClaimRecords;
use crate::inventory::{Inventory, Pool};
use crate::object::Object;
use crate::providers::{self, Controller, Keeper};

/// One finalizer of a claim or record that nothing uses.
pub struct Finalizer<'a> {
    pub object: &'a Object,
    pub finalizer: &'a str,
    /// Completes "the finalizer stays because …".
    pub why: String,
    /// Nobody will remove it, and nothing is lost by doing so.
    pub is_stale: bool,
    /// The pool's controller would remove it, if it ran.
    pub awaits_controller: bool,
}

pub fn finalizers_of<'a>(inventory: &Inventory, entry: &ClaimRecords<'a>) -> Vec<Finalizer<'a>> {
    let all = entry.objects().flat_map(|object| object.finalizers.iter().map(move |name| (object, name)));
    all.map(|(object, finalizer)| hold(inventory, entry, object, finalizer)).collect()
}

fn hold<'a>(
    inventory: &Inventory,
    entry: &ClaimRecords,
    object: &'a Object,
    finalizer: &'a str,
) -> Finalizer<'a> {
    let lasting = |why| Finalizer { object, finalizer, why, is_stale: false, awaits_controller: false };
    let stale = |why| Finalizer { is_stale: true, ..lasting(why) };
    let key = entry.pool;
    let pool = inventory.pool(entry.pool);
    let is_unserved = |pool| Controller::of(inventory, pool, &entry.key.kind) != Controller::Expected;
    match (providers::keeper(finalizer), providers::ipam(&key.kind)) {
        (None, _) => lasting("its controller, which this plugin does not know, has not removed it".into()),
        (Some(Keeper::Consumer(kind)), _) => stale(format!("no {kind} refers to the claim any more")),
        (_, None) => lasting(format!("the provider of {key} has not freed the address in its own system")),
        (Some(Keeper::Ipam(name)), Some(ipam)) if *name != ipam.clusterctl_name() => {
            stale(format!("the {name} provider put it on a claim of {key}, which it does not serve"))
        }
        // A record is deleted after its claim, by when its controller has done all that it will.
        _ if object.key != *entry.key => stale("its controller frees a record only through its claim".into()),
        // The controller may be stuck on the pin's claim, which waits for this very address.
        _ if pool.is_some_and(|pool| is_pinned_for_another(pool, entry)) => {
            stale(format!("{key} has pinned the address, and so keeps it aside"))
        }
        _ if pool.is_none() && inventory.is_missing(key) => stale(format!("{key} is gone")),
        _ if pool.is_some_and(is_unserved) => stale(format!("no controller serves {key}")),
        _ => match pool.and_then(|pool| pause(inventory, entry, pool)) {
            Some(paused) => lasting(format!("{paused} is paused")),
            None => Finalizer {
                awaits_controller: true,
                ..lasting(format!("the controller of {key} has not acted"))
            },
        },
    }
}

fn is_pinned_for_another(pool: &Pool, entry: &ClaimRecords) -> bool {
    pool.pinned.iter().any(|(claim, address)| entry.address() == Some(*address) && *claim != entry.key.name)
}

fn pause(inventory: &Inventory, entry: &ClaimRecords, pool: &Pool) -> Option<String> {
    let cluster = pool.cluster.as_deref().or(entry.cluster());
    let cluster = cluster.and_then(|name| inventory.cluster(&entry.key.namespace, name));
    let cluster = cluster.filter(|cluster| cluster.is_paused).map(|cluster| &cluster.object.key);
    cluster.or(pool.is_paused.then(|| pool.key())).map(ToString::to_string)
}
