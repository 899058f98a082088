//! Sums up a preview whose beginning has scrolled away.

use std::collections::{BTreeMap, BTreeSet};

use crate::advice::{Result, words};
use crate::plan::{Impact, Job, Step};

/// `place` completes "Changes …".
pub fn of(jobs: &[&Job], place: &str) -> Result<String> {
    let mut writes = BTreeMap::<_, BTreeSet<_>>::new();
    let mut impacts = BTreeMap::<_, usize>::new();
    for job in jobs {
        for step in job.expected_steps()?.0 {
            let (write, keys) = match step {
                Step::Create(draft) => (("object", "created"), vec![draft.key]),
                Step::Edit(edit) => (("object", "patched"), vec![edit.key]),
                Step::HandOver(it) => (("object", "patched"), vec![it.target.claim]),
                Step::Release(it) => {
                    let records = it.records.into_iter().map(|(key, _)| key);
                    (("object", "deleted"), records.chain(it.uid.map(|_| it.claim)).collect())
                }
                Step::Allocate(all) => {
                    (("address", "reserved"), all.into_iter().map(|it| it.claim).collect())
                }
                _ => continue,
            };
            writes.entry(write).or_default().extend(keys);
        }
        for (impact, count) in job.impacts.iter().filter(|(_, count)| *count > 0) {
            *impacts.entry(*impact).or_default() += count;
        }
    }
    let mut writes = Vec::from_iter(writes);
    writes.sort_by_key(|((noun, _), _)| *noun != "object");
    let writes =
        writes.iter().map(|((noun, verb), keys)| format!("{} {verb}", words::count(keys.len(), noun)));
    let impacts = impacts.into_iter().map(|(impact, count)| {
        let (noun, fate) = match impact {
            Impact::Boot => ("machine", "will boot"),
            Impact::Replacement => ("machine", "will be replaced"),
            Impact::ControlPlaneStart => ("control plane", "will start"),
            Impact::TrafficDrop => ("switch port", "may drop traffic"),
        };
        format!(" {} {fate}.", words::count(count, noun))
    });
    let place = place.strip_prefix("to ").map_or(place.to_owned(), |rest| format!("in {rest}"));
    Ok(format!("{}, {place}.{}", words::join(writes, ", "), String::from_iter(impacts)))
}
