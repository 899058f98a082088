//! Claims that a machine's controller uses only if the machine controls them.

use serde_json::Value;

use crate::advice::Command;
use crate::inventory::{CLUSTER_LABEL, Claim, Inventory, MachineView};
use crate::object::{Key, Owner, json};
use crate::providers::{self, ClaimMarks};

/// The owner, labels and annotations that a claim needs before the machine's controller uses it.
pub struct Adoption {
    /// Absent while the machine is only in files.
    pub owner: Option<Owner>,
    pub marks: ClaimMarks,
    cluster: Option<String>,
}

impl Adoption {
    pub fn of(inventory: &Inventory, view: &MachineView, claim: &str, pool: &Key) -> Option<Self> {
        let pool = inventory.pools.get_live(pool);
        let marks = providers::machines(&view.key().kind)?.claim_marks(view, claim, pool)?;
        let owner = inventory.live_object(view.key()).and_then(|machine| machine.as_owner());
        let owner = owner.map(|owner| Owner { is_controller: true, ..owner });
        Some(Self { owner, marks, cluster: view.cluster_name().map(Into::into) })
    }

    /// Adds the owner, labels and annotations to a claim that has no owner.
    pub fn mark(&self, claim: &mut Value) {
        json::set_list(claim, &["metadata", "ownerReferences"], self.owner.iter().map(Owner::to_json));
        let cluster = self.cluster.iter().map(|name| (CLUSTER_LABEL, name));
        for (label, value) in self.marks.labels.iter().map(|(label, it)| (label.as_str(), it)).chain(cluster)
        {
            json::set(claim, &["metadata", "labels", label], value.as_str());
        }
        for (annotation, value) in &self.marks.annotations {
            json::annotate(claim, annotation, Some(value.clone()));
        }
    }
}

/// Whether the machine's controller leaves alone a claim that has the right name.
pub fn is_unadopted(view: &MachineView, claim: &Claim) -> bool {
    let provider = providers::machines(&view.key().kind);
    provider.is_some_and(|it| it.requires_owner(claim.object.name()))
        && claim.object.owner_keys().all(|owner| owner != *view.key())
}

/// The command that deletes a claim of another owner, so that its name can be used again.
pub fn release_command(claim: &Key) -> Command {
    Command::new("release").live().target(claim.kind_and_name()).namespace(&claim.namespace)
}
