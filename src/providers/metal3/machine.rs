//! Metal3Machine, and the Metal3Data and Metal3DataClaim that stand between it and its claims.

use serde::Deserialize;

use super::DATA_CLAIM;
use crate::inventory::{Entry, InfraMachine, Link};
use crate::object::{Body, Object};
use crate::providers::Decoded;
use crate::providers::switching::{DATA_TEMPLATE, Pointer};
use crate::providers::wire::{self, MachineStatus, Reference, non_empty};

pub fn machine(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        data_template: Pointer,
    }
    let template = body.spec::<Spec>()?.data_template.key(DATA_TEMPLATE, object.namespace());
    let status: MachineStatus = body.status()?;
    Ok(Entry::new(InfraMachine {
        object,
        nics: Vec::new(),
        failure_domain: None,
        has_booted: status.is_provisioned(),
        is_provisioned: status.is_provisioned(),
        reported: status.reported(),
        template,
        operator: None,
        awaits_guest: false,
        complaint: wire::complaint(body, status.is_provisioned()),
    }))
}

pub fn link(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        claim: Reference,
    }
    let next = non_empty(body.spec::<Spec>()?.claim.name).map(|name| object.key.sibling(DATA_CLAIM, name));
    Ok(Entry::new(Link { object, next }))
}
