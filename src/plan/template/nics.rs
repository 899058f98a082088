//! Plans `template` where the NICs are in the machine template itself.

use std::collections::BTreeSet;

use super::{Edited, given_twice};
use crate::advice::{Result, refusal};
use crate::inventory::{MachineGroup, Nic, Template};
use crate::model::lookup;
use crate::model::nic::{
    self, Addressing, Intent, NicEdit, NicName, ambiguous, check_has_address, unread_values,
};
use crate::model::templates::{self, FailureDomainNics};
use crate::plan::{Allocator, Job};
use crate::providers::{self, NicChange};

pub(super) fn edit<'a>(
    job: &mut Job,
    allocator: &Allocator<'a>,
    group: &MachineGroup,
    template: &Template,
    wanted: &[(Option<NicName>, Intent)],
) -> Result<Edited<'a>> {
    let inventory = allocator.inventory;
    let key = &template.object.key;
    let provider = providers::machines(&key.kind)
        .ok_or_else(|| refusal!("this plugin cannot edit the NICs of {key}"))?;
    let sites = FailureDomainNics::all(allocator.fleet, group);
    let setting = inventory.setting_of(group);
    let old = with_failure_domain_nics(&template.nics_in(&setting), &sites);
    let original = template.object.document()?;
    let mut nics = old.clone();
    let mut edited = Edited::new(original.clone());
    let mut seen = BTreeSet::new();
    let mut summaries = Vec::new();
    for (nic, intent) in wanted {
        let index = nic.as_ref().map_or_else(|| only_candidate(&old), |nic| nic.find(&old));
        let index = index.map_err(|failure| failure.about(key))?;
        if !seen.insert(index) {
            return Err(given_twice(format!("NIC {index}")));
        }
        let nic = nics.get_mut(index).ok_or_else(|| refusal!("{key} has no NIC {index}"))?;
        let pools = lookup::pools(inventory, group.object.namespace(), intent.pools())?;
        let edit = NicEdit::of_template(&allocator.pools, group, key, index, nic, intent)?;
        let after = edit.build(Addressing::Pools(&pools))?;
        let network = intent.network.as_ref().map(|_| format!(" on {}", after.network)).unwrap_or_default();
        summaries.push(format!("NIC {index}{network} uses {}{}", nic::describe(&after), intent.mtu_phrase()));
        let before = std::mem::replace(nic, after.clone());
        let networks = old.iter().map(|it| it.network.clone());
        if before == after {
            job.warn_of_all(intent.removed_routes.iter().map(|route| {
                format!(
                    "NIC {index} has no static route to {route}, so there is nothing to remove. \
                     --remove-route cannot remove a pool's gateway or a route from DHCP."
                )
            }));
        }
        let change = NicChange { index, networks: networks.collect(), before, after };
        provider.set_nic(&mut edited.document, &change);
        edited.add_pools(pools, |pool| old.iter().any(|nic| nic.pools.contains(pool)));
    }
    job.summary = summaries.join(", ");
    if edited.document != original {
        check_has_address(&nics)?;
        job.warn_of_all(unread_values(&old, &nics));
    }
    Ok(edited)
}

/// Adds the NICs that every failure domain in use appends, so that they can be configured in the template
/// too.
fn with_failure_domain_nics(nics: &[Nic], sites: &[FailureDomainNics]) -> Vec<Nic> {
    let fewest = sites.iter().map(|site| templates::effective(nics, &site.overrides)).min_by_key(Vec::len);
    let appended = fewest.into_iter().flatten().skip(nics.len());
    nics.iter().cloned().chain(appended.map(|nic| Nic { network: nic.network, ..Nic::default() })).collect()
}

fn only_candidate(nics: &[Nic]) -> Result<usize> {
    let problem = "--nic is required to choose one of the template's NICs";
    if nics.len() == 1 { Ok(0) } else { Err(ambiguous(problem, nics, 0..nics.len())) }
}
