//! Pools of any other IPAM provider. Their addresses live in another system, so the plugin
//! only creates claims on them and waits.

use super::{Decoded, Reader, Topic, claims, wire};
use crate::inventory::{self, Entry, Pool};
use crate::object::{Body, Kind, Object};

/// Recognises the pools that can be found without a claim that names them.
pub(super) fn reader(kind: &Kind) -> Option<Reader> {
    let is_pool = kind.group() == claims::GROUP && kind.name().ends_with("Pool")
        || kind.group() == wire::INFRASTRUCTURE && kind.name().ends_with("IPPool");
    is_pool.then(|| as_pool(kind))
}

pub(super) fn as_pool(kind: &Kind) -> Reader {
    Reader {
        is_namespaced: !kind.name().starts_with("Global"),
        ..Reader::new(kind.clone(), Topic::Pools, pool)
    }
}

fn pool(object: Object, _: Body) -> Decoded {
    Ok(Entry::new(Pool {
        layout: None,
        invalid: None,
        is_paused: inventory::is_paused(&object),
        cluster: None,
        was_reconciled: true,
        pinned: Default::default(),
        reuse_grace_seconds: None,
        record_prefix: String::new(),
        object,
    }))
}
