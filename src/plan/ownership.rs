//! Sets the owner of a claim, or marks a claim without an owner so that `clusterctl move` includes it.

use serde_json::Value;

use super::{Job, Step};
use crate::advice::{Command, Result, refusal};
use crate::inventory::{AddressUse, CLUSTER_LABEL, Claim, KnownAddresses, MachineView, Pool};
use crate::model::adoption::{Adoption, release_command};
use crate::model::moves::{self, MoveHazard};
use crate::model::{ClaimEntry, ClaimUse, UseChecker};
use crate::object::{Edit, Key, Owner, Scope, json, marks};
use crate::providers::{capi, claims};

/// The owner and labels that decide whether a claim is moved, is paused during the move, and is deleted with
/// its user.
#[derive(Clone, Default)]
pub struct MoveMarks {
    owner: Option<Owner>,
    /// Whether the claim's current owners are left as they are.
    keeps_owners: bool,
    cluster: Option<String>,
    has_move_label: bool,
    is_kept: bool,
}

impl MoveMarks {
    pub(super) fn to(cluster: &Owner) -> Self {
        Self { owner: Some(cluster.clone()), cluster: Some(cluster.name.clone()), ..Self::default() }
    }

    /// The anchor of a claim that no user owns. With the move label, `clusterctl move` would delete the claim
    /// from the old management cluster, where a global pool stays. So a global pool owns the claim instead.
    pub(super) fn alone(pool: &Pool, cluster: Option<&str>) -> Self {
        let Some(moves_only_with_cluster) = moves::moves_only_with_cluster(pool.key()) else {
            return Self::default();
        };
        Self {
            owner: if pool.scope().is_none() { pool.object.as_owner() } else { None },
            cluster: cluster.or((!moves_only_with_cluster).then_some(marks::NO_CLUSTER)).map(Into::into),
            has_move_label: pool.scope().is_some() && !moves::stays_on_source(pool),
            ..Self::default()
        }
    }

    pub(super) fn kept(self) -> Self {
        Self { is_kept: true, ..self }
    }

    pub fn mark(&self, claim: &mut Value) {
        if !self.keeps_owners {
            set_owner(claim, self.owner.as_ref());
        }
        match &self.cluster {
            Some(name) => json::set(claim, &["metadata", "labels", CLUSTER_LABEL], name.as_str()),
            None => json::remove(claim, &["metadata", "labels", CLUSTER_LABEL]),
        }
        if self.has_move_label {
            json::set(claim, &["metadata", "labels", capi::HIERARCHY_LABEL], "");
        }
        if self.is_kept {
            json::annotate(claim, marks::KEEP, Some("true".into()));
        }
    }

    pub(super) fn edits(self, known_addresses: &KnownAddresses, key: &Key) -> Result<Vec<Step>> {
        let inventory = known_addresses.inventory();
        let is_live = inventory.coverage.is_live;
        let Some(claim) = inventory.claims.get_live(key).filter(|it| !is_live || !it.object.is_from_file())
        else {
            return Ok(Vec::new());
        };
        let cluster = self.owner.clone().filter(|owner| owner.kind == capi::CLUSTER.name());
        let is_detached = self.is_kept;
        // Two Clusters must not both take one claim.
        let mut edits =
            vec![Edit::new(&claim.object, move |it| self.mark(it))?.relying_on("/metadata/labels")];
        let ip_addresses =
            known_addresses.fleet.ip_addresses_of(key).iter().map(|ip_address| &ip_address.object);
        for ip_address in
            ip_addresses.filter(|ip_address| ip_address.is_from_file() == claim.object.is_from_file())
        {
            // An IPAddress that the IPAM controller has adopted moves with its claim.
            let owner = match ip_address.owner_keys().any(|owner| owner == *key) {
                true if !is_detached => continue,
                true => None,
                false => cluster.clone().or(claim.object.as_owner()),
            };
            edits.push(Edit::new(ip_address, move |ip_address| set_owner(ip_address, owner.as_ref()))?);
        }
        Ok(edits.into_iter().filter_map(|edit| Step::edit(edit.live(is_live))).collect())
    }
}

/// Sets the owner, and removes any other ownerReference to a Cluster or to the claim's pool.
fn set_owner(document: &mut Value, owner: Option<&Owner>) {
    let pool = claims::pool_kind_of_claim(document);
    let is_wanted = |other: &Value| owner.is_some_and(|owner| json::text(other, "/uid") == Some(&owner.uid));
    let is_replaced = |kind: &str| Some(kind) == pool || kind == capi::CLUSTER.name();
    let present = json::items(document, "/metadata/ownerReferences");
    let stays = |other: &&Value| is_wanted(other) || !json::text(other, "/kind").is_some_and(is_replaced);
    let added = if present.iter().any(is_wanted) { None } else { owner.map(Owner::to_json) };
    let owners = Vec::from_iter(present.iter().filter(stays).cloned().chain(added));
    if owners != present {
        json::set_list(document, &["metadata", "ownerReferences"], owners);
    }
}

/// Makes a Machine the owner of an ownerless claim, for a provider that requires that. A waiting Machine then
/// boots with the claim's address.
pub(super) fn adopt(
    known_addresses: &KnownAddresses,
    view: &MachineView,
    claim: &Claim,
) -> Result<Option<Step>> {
    let inventory = known_addresses.inventory();
    let key = &claim.object.key;
    let name = claim.object.name();
    let Some(adoption) = Adoption::of(inventory, view, name, &claim.pool).filter(|it| it.owner.is_some())
    else {
        return Ok(None);
    };
    if let Some(owner) = claim.object.owner_keys().next() {
        return Err(refusal!("{key} has the name that the Machine's claim needs, but belongs to {owner}")
            .suggest(
                "If that owner no longer needs the claim, free it with",
                release_command(&claim.object.key),
            ));
    }
    let unused_ip_addresses =
        if view.has_booted() { &[] } else { known_addresses.fleet.ip_addresses_of(key) };
    for ip_address in unused_ip_addresses {
        let address = ip_address.address;
        let pool = inventory.pool(&ip_address.pool);
        let is_rival = |it: &&AddressUse| {
            (it.used_by != view.key() || it.site().is_some())
                && !it.is_request
                && pool.is_none_or(|pool| known_addresses.blocks(it, pool))
        };
        if let Some(rival) = known_addresses.at(address).iter().find(is_rival) {
            return Err(refusal!(
                "{key} would give {address} to {}, but that address is {rival}",
                view.machine_or_infra().key
            )
            .suggest(
                "To get another address, delete the claim with",
                Command::kubectl("delete", &claim.object.key),
            ));
        }
    }
    let edit = Edit::new(&claim.object, move |claim| adoption.mark(claim))?;
    Ok(Step::edit(edit.relying_on("/metadata/ownerReferences").live(inventory.coverage.is_live)))
}

/// Plans `reserve --attach`: one job for each claim or IPAddress that lacks its owner, or that `clusterctl
/// move` would not move correctly.
pub fn attach_all<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    scope: &Scope,
    only: Option<&Pool>,
) -> Result<Vec<Job>> {
    let fleet = &known_addresses.fleet;
    let checker = UseChecker::new(known_addresses);
    let entries = ClaimEntry::all(fleet).filter(|entry| {
        entry.is_in(fleet, scope)
            && entry.deleting().is_none()
            && only.is_none_or(|it| it.key() == entry.pool)
    });
    entries.filter_map(|entry| attach(&checker, &entry).transpose()).collect()
}

fn attach<'a>(checker: &UseChecker<'a>, entry: &ClaimEntry<'a>) -> Result<Option<Job>> {
    let known_addresses = checker.known_addresses;
    let fleet = &checker.known_addresses.fleet;
    let inventory = checker.known_addresses.inventory();
    let Some((pool, address)) = inventory.pool(entry.pool).zip(entry.address()) else { return Ok(None) };
    let user = match checker.use_of(entry, None) {
        ClaimUse::Used { by, .. } if !checker.is_reserved(entry) => Some(by),
        _ => None,
    };
    let owner = user.as_ref().and_then(|user| moves::rightful_owner(fleet, entry, user));
    let hazard = moves::hazard(inventory, entry);
    if owner.is_none() && !matches!(hazard, Some(MoveHazard::LeftBehind | MoveHazard::Reallocated)) {
        return Ok(None);
    }
    let job = |summary: String, steps| {
        Ok(Some(Job { steps, ..Job::new(entry.key, format!("address {address}"), summary) }))
    };
    let Some(claim) = entry.claim else {
        let owner = pool.object.as_owner();
        let edit =
            Edit::new(entry.claim_or_ip_address, move |ip_address| set_owner(ip_address, owner.as_ref()))?;
        return job(
            "mark it so that `clusterctl move` moves it with its pool".into(),
            Vec::from_iter(Step::edit(edit)),
        );
    };
    let of_machine = user.as_ref().and_then(|user| fleet.view(user)?.cluster_name());
    let of_owner = if entry.owners().is_empty() { None } else { entry.cluster() };
    let cluster = claim.cluster.as_deref().or(of_machine).or(of_owner);
    // The creator of a claim that is not the plugin's may read the claim's status. After a move, the status
    // returns only if a real Cluster unpauses the claim.
    let unpausing_cluster =
        inventory.clusters.in_namespace(&entry.key.namespace).map(|it| it.object.name()).next();
    let unpausing_cluster =
        if marks::is_ours(&claim.object) { cluster } else { cluster.or(unpausing_cluster) };
    let named = MoveMarks {
        cluster: unpausing_cluster.or(Some(marks::NO_CLUSTER)).map(Into::into),
        ..MoveMarks::default()
    };
    let (summary, move_marks) = match owner.and_then(|it| Some((&it.key, it.as_owner()?))) {
        Some((key, owner)) if key.kind == capi::CLUSTER => {
            (format!("add an ownerReference to {key}"), MoveMarks::to(&owner))
        }
        Some((key, owner)) => {
            let summary = format!("add an ownerReference to {key}");
            if let Some(view) = fleet.view(key)
                && let Some(edit) = adopt(known_addresses, view, claim)?
            {
                return job(summary, vec![edit]);
            }
            (summary, MoveMarks { owner: Some(owner), ..named })
        }
        None if entry.owners().is_empty() => {
            // A pool that `clusterctl move` would leave behind has its own finding.
            let move_marks = MoveMarks {
                has_move_label: pool.scope().is_some(),
                ..MoveMarks::alone(pool, unpausing_cluster)
            };
            ("mark it so that `clusterctl move` moves it with its pool".into(), move_marks)
        }
        None => (
            "mark it so that `clusterctl move` moves it with its owner".into(),
            MoveMarks { keeps_owners: true, ..named },
        ),
    };
    job(summary, move_marks.edits(known_addresses, entry.key)?)
}
