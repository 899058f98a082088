//! Attaches a Cluster to a claim of the plugin's and its records, or detaches it.

use serde_json::Value;

use super::Step;
use crate::advice::Result;
use crate::inventory::{CLUSTER_LABEL, Ledger};
use crate::object::marks::KEEP;
use crate::object::{Edit, Key, Owner, json};
use crate::providers::capi;

/// Without an owner, the claim is marked to outlive its Cluster.
pub(super) fn edits(ledger: &Ledger, key: &Key, owner: Option<&Owner>) -> Result<Vec<Step>> {
    let inventory = ledger.inventory();
    let is_live = inventory.coverage.is_live;
    let Some(claim) = inventory.claims.get_live(key).filter(|it| !is_live || !it.object.is_from_file())
    else {
        return Ok(Vec::new());
    };
    let claims_owner = owner.cloned();
    let of_claim = Edit::new(&claim.object, move |claim| {
        set_owner(claim, claims_owner.as_ref());
        match &claims_owner {
            Some(owner) => json::set(claim, &["metadata", "labels", CLUSTER_LABEL], owner.name.as_str()),
            None => {
                json::remove(claim, &["metadata", "labels", CLUSTER_LABEL]);
                json::annotate(claim, KEEP, Some("true".into()));
            }
        }
    })?;
    // Two clusters must not both take one claim.
    let mut edits = vec![of_claim.relying_on("/metadata/labels")];
    // A record that its controller has adopted goes wherever the claim goes.
    let records = ledger.fleet.records_of(key).iter().map(|record| &record.object);
    let records = records.filter(|record| record.is_from_file() == claim.object.is_from_file());
    for record in records.filter(|record| owner.is_none() || record.owner_keys().all(|owner| owner != *key)) {
        let owner = owner.cloned();
        edits.push(Edit::new(record, move |record| set_owner(record, owner.as_ref()))?);
    }
    Ok(edits.into_iter().filter_map(|edit| Step::edit(edit.live(is_live))).collect())
}

/// Replaces the Cluster among an object's owners, or removes it.
fn set_owner(document: &mut Value, owner: Option<&Owner>) {
    let mut owners = json::items(document, "/metadata/ownerReferences").to_vec();
    if owner.is_none_or(|owner| owners.iter().all(|other| json::text(other, "/uid") != Some(&owner.uid))) {
        owners.retain(|other| json::text(other, "/kind") != Some(capi::CLUSTER.name()));
        owners.extend(owner.map(Owner::to_json));
        json::set_list(document, &["metadata", "ownerReferences"], owners);
    }
}
