//! Predicts whether the rolling updates that some jobs start can finish.

use super::NumberedJob;
use super::outcome::put_document;
use crate::diagnose::audit::rollouts::{self, PlannedRollout, RolloutForecast};
use crate::inventory::{Entry, Inventory, KnownAddresses, MachineGroup};
use crate::object::Origin;
use crate::plan::TopologyChange;

/// The inventory once Cluster API has acted on the topologies that the jobs change. Absent if they change none.
pub(super) fn with_topologies(after: &Inventory, jobs: &[NumberedJob]) -> Option<Inventory> {
    let started = jobs.iter().flat_map(|(_, job)| &job.rollouts);
    let mut changes = started.filter_map(|rollout| rollout.topology.as_ref()).peekable();
    changes.peek()?;
    let mut inventory = after.clone();
    changes.for_each(|change| generate(&mut inventory, change));
    Some(inventory)
}

/// Does what Cluster API's topology controller will do.
fn generate(inventory: &mut Inventory, TopologyChange { cluster, group, template, .. }: &TopologyChange) {
    let origin = inventory.clusters.get(cluster).map_or(Origin::Cluster, |it| it.object.origin);
    put_document(inventory, &template.key, &template.document, origin);
    let group = MachineGroup { template: Some(template.key.clone()), ..group.clone() };
    let key = group.object.key.clone();
    Entry::new(group).replace_in(inventory, &key);
}

pub(super) fn prospects<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    jobs: &[NumberedJob],
) -> RolloutForecast {
    let started = Vec::from_iter(jobs.iter().flat_map(|(_, job)| &job.rollouts));
    if started.is_empty() {
        return RolloutForecast::default();
    }
    let rolling = started.iter().filter_map(|rollout| {
        // A MachineDeployment or control plane that does not exist yet is reported on its Cluster.
        let subject = match &rollout.topology {
            Some(change) if change.member == rollout.group => &change.cluster,
            _ => &rollout.group,
        };
        Some(PlannedRollout {
            group: known_addresses.inventory().groups.get(&rollout.group)?,
            name: &rollout.name,
            subject,
        })
    });
    rollouts::prospects(known_addresses, &Vec::from_iter(rolling))
}
