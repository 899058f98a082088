//! Pools of any other IPAM provider. Their addresses live in another system, so the plugin
//! only creates claims on them and waits.

use super::{KindGroup, Reader, claims, contract};
use crate::inventory::{Entry, Pool};
use crate::object::Kind;

/// Recognises the pools that can be found without a claim that names them.
pub(super) fn reader(kind: &Kind) -> Option<Reader> {
    let is_pool = kind.group() == claims::GROUP && kind.name().ends_with("Pool")
        || kind.group() == contract::INFRASTRUCTURE && kind.name().ends_with("IPPool");
    is_pool.then(|| as_pool(kind))
}

pub(super) fn as_pool(kind: &Kind) -> Reader {
    let reader = Reader::new(kind.clone(), KindGroup::Pools, |object, _| Ok(Entry::new(Pool::new(object))));
    Reader { is_namespaced: !kind.name().starts_with("Global"), ..reader }
}
