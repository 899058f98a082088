//! Metal3Machine, and the Metal3Data and Metal3DataClaim that stand between it and its claims.

use super::DATA_CLAIM;
use crate::inventory::{Entry, InfraMachine, Link};
use crate::object::{Body, Object};
use crate::providers::Decoded;
use crate::providers::contract::{self, Pointer, non_empty};
use crate::providers::switching::DATA_TEMPLATE;

pub fn machine(object: Object, body: Body) -> Decoded {
    let template = body.field::<Pointer>("spec.dataTemplate")?.key(DATA_TEMPLATE, object.namespace());
    Ok(Entry::new(InfraMachine { template, ..contract::infra_machine(object, body)? }))
}

pub fn link(object: Object, body: Body) -> Decoded {
    let next = non_empty(body.field("spec.claim.name")?).map(|name| object.key.sibling(DATA_CLAIM, name));
    Ok(Entry::new(Link { object, next }))
}
