//! Machines of any other infrastructure provider, of which only the contract's status is read.

use serde_json::Value;

use super::{Decoded, KindGroup, Reader, contract, hidden};
use crate::inventory::{Entry, OtherMachine};
use crate::object::{Body, Kind, Object, json};

pub(super) fn reader(kind: &Kind) -> Option<Reader> {
    let is_machine = kind.group() == contract::INFRASTRUCTURE && kind.name().ends_with("Machine");
    is_machine.then(|| Reader::new(kind.clone(), KindGroup::OtherMachines, machine))
}

/// Reads the status leniently, because providers deviate from the contract. What does not fit is left
/// unknown.
fn machine(object: Object, body: Body) -> Decoded {
    let status: Value = body.status()?;
    let flags = ["/ready", "/initialization/provisioned"];
    let is_provisioned = flags.iter().any(|flag| status.pointer(flag).is_some_and(|flag| flag == true));
    let addresses = json::items(&status, "/addresses").iter();
    let reported = contract::reported(addresses.filter_map(|it| it.as_str().or(json::text(it, "/address"))));
    let complaint = contract::complaint(body, is_provisioned);
    if !reported.is_empty() {
        return Ok(Entry::new(OtherMachine { object, is_provisioned, reported, complaint }));
    }
    // Until the machine reports its addresses, any address in its spec may be a static one.
    let mentions = (object.key.clone(), hidden::addresses_in(&body.spec::<Value>()?.to_string()));
    let entry = Entry::new(OtherMachine { object, is_provisioned, reported, complaint });
    Ok(entry.and(move |inventory| inventory.coverage.mentioned_addresses.extend([mentions])))
}
