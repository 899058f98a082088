//! Addresses in use that a pool could assign again: `unrecorded-address`, and the claims and IPAddresses
//! that a bare-metal Machine has lost.

use super::Audit;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::Pool;
use crate::model::bare_metal::LostAddress;
use crate::model::{UnallocatedAddress, allocate_command, bare_metal, find_unallocated};
use crate::providers::{KindGroup, is_of};

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    // The cluster may have IPAddresses that are not in the manifests.
    let is_certain = audit.inventory.coverage.is_live || !audit.inventory.ip_addresses.is_empty();
    let finding = |UnallocatedAddress { address, pool, address_use, namespace, .. }: UnallocatedAddress| {
        let key = pool.key();
        let message = if is_certain {
            format!("{address} is {address_use}, but {key} has no IPAddress for it and may assign it again")
        } else {
            format!(
                "{address} is {address_use}, and {key} may assign it again unless the management cluster has \
                 an IPAddress for it"
            )
        };
        let reserve = allocate_command(
            if address_use.in_other_cluster.is_some()
                || address_use.source.is_outside_clusters() && pool.scope().is_some()
            {
                &namespace
            } else {
                address_use.namespace()
            },
        );
        Finding::of_address_use(Code::UnrecordedAddress, address_use, message)
            .severity(if is_certain { Severity::Error } else { Severity::Warning })
            .address(address)
            .pool(pool.key())
            .fixes((pool.invalid.is_none() && !pool.is_unfilled).then_some(reserve))
    };
    let all = find_unallocated(audit.known_addresses, audit.scope).into_iter();
    // An IPAddress in an unknown API version may be the very one that seems to be missing.
    let mut undecoded = audit.inventory.coverage.unknown_versions.keys();
    let has_undecoded_ip_address = undecoded.any(|key| is_of(&key.kind, &[KindGroup::IpAddresses]));
    let is_known = |pool: &Pool| {
        !has_undecoded_ip_address && (pool.is_unfilled || audit.pools.free_count(pool).is_some())
    };
    all.filter(|one| !one.is_begun && is_known(one.pool)).map(finding).collect()
}

pub(super) fn lost_claims(audit: &Audit) -> Vec<Finding> {
    let mut found = Vec::new();
    for view in audit.fleet.views().filter(|view| view.is_in(audit.scope)) {
        for pool_use in view.metal_machine.iter().flat_map(|metal_machine| &metal_machine.pool_uses) {
            let Some(loss) = bare_metal::loss(audit.fleet, view, pool_use) else { continue };
            let machine = view.machine_or_infra().key.path();
            let message = format!(
                "Machine {machine} uses an address from {}, but {loss}. The pool may assign the Machine's \
                 address again",
                pool_use.pool
            );
            let finding = match loss {
                LostAddress::Claim => Finding::new(Code::ClaimMissing, view.key(), message),
                LostAddress::Address(claim) => Finding::new(Code::AddressMissing, &claim.object.key, message),
                LostAddress::Replaced(ip_address) => {
                    Finding::new(Code::AddressDrift, view.key(), message).address(ip_address.address)
                }
            };
            let hints = bare_metal::restore_hints(audit.inventory, view, &pool_use.pool);
            found.push(finding.machine(view, None).pool(&pool_use.pool).link(pool_use.link).hints(hints));
        }
    }
    found
}
