//! A move pauses its Clusters, then creates and deletes their objects one by one. Until the move ends,
//! a missing object proves nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::Cluster;
use crate::model::moves::pausing_cluster;

const FROM_ABSENCE: [Code; 10] = [
    Code::UnrecordedAddress,
    Code::AddressDrift,
    Code::AddressMissing,
    Code::ClaimMissing,
    Code::OwnerlessInUse,
    Code::NoHeadroom,
    Code::PoolMissing,
    Code::PinUnmatched,
    Code::NoHost,
    Code::EndpointMissing,
];

/// The paused Cluster because of which a finding is not reported.
pub(super) fn pausing<'a>(audit: &Audit<'a>, finding: &Finding) -> Option<&'a Cluster> {
    if !FROM_ABSENCE.contains(&finding.code) {
        return None;
    }
    pausing_cluster(audit.inventory, &finding.object.namespace, finding.cluster.as_deref())
}

/// Replaces the findings about missing objects with one note for each paused Cluster.
pub(super) fn withhold(audit: &Audit, found: &mut Vec<Finding>) {
    let mut withheld: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    found.retain(|finding| {
        let cluster = pausing(audit, finding);
        cluster.map(|it| withheld.entry(&it.object.key).or_default().insert(finding.code)).is_none()
    });
    found.extend(withheld.into_iter().map(|(key, codes)| {
        let codes = words::join(codes, ", ");
        let message = format!(
            "{key} is paused, so some findings ({codes}) are not shown: they can be false during `clusterctl \
             move`, while objects are missing"
        );
        Finding::new(Code::ClusterPaused, key, message)
            .severity(if audit.is_preflight { Severity::Error } else { Severity::Info })
            .cluster(Some(&key.name))
            .hint("Run the check again after the Cluster is unpaused.")
    }));
}
