//! The inventory as it will be once some jobs are done.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::NumberedJob;
use crate::advice::{Result, unusable};
use crate::inventory::{Assignment, Entry, Inventory, KnownAddresses};
use crate::object::marks::Purpose;
use crate::object::{Draft, ItemId, Key, Origin, Scope};
use crate::plan::{Allocation, Assignments, Step};
use crate::providers::{self, decode, manifests};

/// The origin of a manifest that has not been written yet.
const NEW_MANIFEST: Origin = Origin::File(ItemId(usize::MAX));

pub(super) struct AppliedPlan {
    pub inventory: Inventory,
    /// The objects that are written and the pools that addresses come from, each with the numbers of its
    /// jobs.
    pub touched: BTreeMap<Key, Vec<usize>>,
}

/// The last version of each object that the steps write.
struct Writes<'a> {
    before: &'a Inventory,
    edits_files: bool,
    in_files: BTreeMap<Key, Value>,
    /// A deleted object has no document.
    in_cluster: BTreeMap<Key, Option<Value>>,
}

impl AppliedPlan {
    pub fn of(before: &KnownAddresses, jobs: &[NumberedJob], edits_files: bool) -> Result<Self> {
        let mut writes = Writes {
            before: before.inventory(),
            edits_files,
            in_files: BTreeMap::new(),
            in_cluster: BTreeMap::new(),
        };
        let mut touched: BTreeMap<Key, Vec<usize>> = BTreeMap::new();
        for (number, job) in jobs {
            let (steps, assignments) = job.expected_steps()?;
            let mut keys = BTreeSet::from([&job.subject]);
            keys.extend(job.rollouts.iter().map(|rollout| &rollout.group));
            for step in &steps {
                writes.add(step, &assignments)?;
                keys.extend(step.written_object());
                for allocation in step.allocations() {
                    keys.extend([&allocation.claim, allocation.pool.key()]);
                }
            }
            for key in keys {
                touched.entry(key.clone()).or_default().push(*number);
            }
        }
        Ok(Self { inventory: writes.applied(before)?, touched })
    }

    /// The objects that the writes can affect: one namespace, unless they reach what namespaces share.
    pub fn reach(&self, before: &KnownAddresses) -> Scope {
        let namespaces = BTreeSet::from_iter(self.touched.keys().map(|key| key.namespace.as_str()));
        let inventory = &self.inventory;
        let is_shared = before.inventory().has_global_pool()
            || inventory.has_global_pool()
            || !inventory.switching.ports.is_empty()
            || self.touched.keys().any(|key| inventory.classes.get(key).is_some());
        match Vec::from_iter(namespaces)[..] {
            [namespace] if inventory.coverage.is_live && !is_shared => Scope::of(namespace),
            _ => Scope::default(),
        }
    }
}

impl Writes<'_> {
    fn add(&mut self, step: &Step, assignments: &Assignments) -> Result<()> {
        let is_live = self.before.coverage.is_live && (!self.edits_files || step.is_live());
        match step {
            Step::Create(draft) => self.put(draft.clone(), is_live),
            Step::Edit(edit) => {
                let so_far = match is_live {
                    true => self.in_cluster.get(&edit.key).and_then(Option::as_ref),
                    false => self.in_files.get(&edit.key),
                };
                let document = edit.applied_to(so_far.unwrap_or(&edit.before));
                self.put(Draft::of(edit.key.clone(), document), is_live);
            }
            Step::Allocate(allocations) => {
                for allocation in allocations {
                    self.allocate(allocation, assignments.get(&allocation.claim), is_live)?;
                }
            }
            Step::HandOver(handover) => {
                let expected = handover.target.expected_assignment();
                let assignment = assignments.get(&handover.temporary_claim).or(expected.as_ref());
                self.allocate(&handover.target, assignment, is_live)?;
                if is_live {
                    self.delete_claim(&handover.temporary_claim);
                }
            }
            Step::Release(release) if is_live => {
                self.delete_claim(&release.claim);
                self.in_cluster.extend(release.ip_addresses.iter().map(|(key, _)| (key.clone(), None)));
            }
            // These steps leave nothing behind, and a manifest cannot express a deletion.
            Step::Release(_)
            | Step::Announce(_)
            | Step::Touch(_)
            | Step::Bound(..)
            | Step::Require(_)
            | Step::Verify(_)
            | Step::Await(_)
            | Step::WithAssignments(_) => {}
        }
        Ok(())
    }

    fn put(&mut self, draft: Draft, is_live: bool) {
        if is_live {
            self.in_cluster.insert(draft.key, Some(draft.document));
        } else {
            self.in_files.insert(draft.key, draft.document);
        }
    }

    fn delete_claim(&mut self, claim: &Key) {
        self.in_cluster.insert(claim.clone(), None);
        for ip_address in
            self.before.ip_addresses.named(&claim.namespace, &claim.name).filter(|it| it.claim == *claim)
        {
            self.in_cluster.insert(ip_address.object.key.clone(), None);
        }
    }

    fn allocate(
        &mut self,
        allocation: &Allocation,
        assignment: Option<&Assignment>,
        is_live: bool,
    ) -> Result<()> {
        let drafts = if !is_live {
            allocation.manifests(self.before, assignment)?
        } else if allocation.purpose() == Some(Purpose::Handover) {
            // The temporary claim is gone by the end of the job.
            Vec::new()
        } else {
            let is_replaced = self.in_cluster.contains_key(&allocation.claim);
            let existing = self.before.claims.get_live(&allocation.claim).map(|claim| &claim.object);
            let existing = existing.filter(|claim| !is_replaced && !claim.is_from_file());
            allocation.live_objects(&self.before.coverage, assignment, existing)?
        };
        drafts.into_iter().for_each(|draft| self.put(draft, is_live));
        Ok(())
    }

    fn applied(self, before: &KnownAddresses) -> Result<Inventory> {
        let as_read = self.before.as_read.as_deref();
        let mut after = as_read.ok_or_else(|| unusable!("the objects were not read for a write"))?.clone();
        after.peers.clone_from(&self.before.peers);
        after.external_uses.remove_of(|object| match object.is_from_file() {
            true => self.in_files.contains_key(&object.key),
            false => self.in_cluster.contains_key(&object.key),
        });
        for (key, document) in &self.in_files {
            let origin = after.files.items(key).next_back().map_or(NEW_MANIFEST, Origin::File);
            put_document(&mut after, key, document, origin);
        }
        for (key, document) in &self.in_cluster {
            if let Some(document) = document {
                put_document(&mut after, key, document, Origin::Cluster);
                copy_nics_to_vm(&mut after, before, key);
            } else {
                after.claims.remove_live(key);
                after.ip_addresses.remove_live(key);
            }
        }
        providers::derive(&mut after);
        Ok(after)
    }
}

/// Decodes a document as the loader would, and replaces the object's earlier version in the inventory.
pub(super) fn put_document(inventory: &mut Inventory, key: &Key, document: &Value, origin: Origin) {
    let Some(reader) = providers::reader(&key.kind) else { return };
    let text = document.to_string();
    let entry = match manifests::parse(&text, origin) {
        Ok((mut object, body)) => {
            // A manifest may leave its namespace out.
            object.key = key.clone();
            object.keep(body);
            if origin == Origin::Cluster {
                object.created = object.created.or(Some(inventory.now));
            } else if !inventory.coverage.is_live {
                let versions = &mut inventory.coverage.api_versions;
                versions.entry(key.kind.clone()).or_insert_with(|| object.api_version.clone());
            }
            decode::decode(object, String::new, |object| match origin {
                Origin::Cluster => reader.read(object, body),
                Origin::File(_) => manifests::decode(&reader, object, body, &[]),
            })
        }
        Err(error) => Entry::unreadable(key.clone(), None, decode::without_position(&error)),
    };
    entry.replace_in(inventory, key);
}

/// The infrastructure provider copies a machine's NICs to its VM, and the job waits for that before it frees
/// an address.
fn copy_nics_to_vm(after: &mut Inventory, before: &KnownAddresses, machine: &Key) {
    let Some((view, edited)) = before.fleet.view(machine).zip(after.infra_machines.get(machine)) else {
        return;
    };
    let nics = edited.nics.iter().enumerate().map(|(index, nic)| view.effective(index, nic.clone()));
    let nics = Vec::from_iter(nics.chain(view.nics.iter().skip(edited.nics.len()).cloned()));
    if let Some(vm) = view.vm.and_then(|vm| after.vms.get_mut(&vm.object.key)) {
        vm.nics = nics;
    }
}
