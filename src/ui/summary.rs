//! Summarises a preview whose beginning has scrolled off the screen.

use std::collections::{BTreeMap, BTreeSet};

use super::preview::Destination;
use crate::advice::{Result, words};
use crate::plan::{Impact, Job, Step};

/// The kinds of write, in the order in which the summary lists them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Write {
    Create,
    Delete,
    Patch,
    Allocate,
}

impl Write {
    fn counted(self, count: usize) -> String {
        match self {
            Self::Create => format!("{} created", words::count(count, "object")),
            Self::Delete => format!("{} deleted", words::count(count, "object")),
            Self::Patch => format!("{} patched", words::count(count, "object")),
            Self::Allocate => format!("{} allocated", words::count(count, "address")),
        }
    }
}

pub fn of(jobs: &[&Job], destination: Destination) -> Result<String> {
    let mut writes = BTreeMap::<_, BTreeSet<_>>::new();
    let mut impacts = BTreeMap::<_, usize>::new();
    for job in jobs {
        for step in job.expected_steps()?.0 {
            let (write, keys) = match step {
                Step::Create(draft) => (Write::Create, vec![draft.key]),
                Step::Edit(edit) => (Write::Patch, vec![edit.key]),
                Step::HandOver(it) => (Write::Patch, vec![it.target.claim]),
                Step::Release(it) => {
                    let ip_addresses = it.ip_addresses.into_iter().map(|(key, _)| key);
                    (Write::Delete, ip_addresses.chain(it.uid.map(|_| it.claim)).collect())
                }
                Step::Allocate(all) => (Write::Allocate, all.into_iter().map(|it| it.claim).collect()),
                _ => continue,
            };
            writes.entry(write).or_default().extend(keys);
        }
        for (impact, count) in job.impacts.iter().filter(|(_, count)| *count > 0) {
            *impacts.entry(*impact).or_default() += count;
        }
    }
    let writes = writes.iter().map(|(write, keys)| write.counted(keys.len()));
    let impacts = impacts.into_iter().map(|(impact, count)| {
        let (noun, effect) = match impact {
            Impact::Boot => ("Machine", "will boot"),
            Impact::Replacement => ("Machine", "will be replaced"),
            Impact::ControlPlaneStart => ("control plane", "will start"),
            Impact::TrafficDrop => ("switch port", "may drop traffic"),
        };
        format!(" {} {effect}.", words::count(count, noun))
    });
    let place = match destination {
        Destination::Cluster { context } => format!("in context {context}"),
        Destination::Files => "in the files".to_owned(),
        Destination::FilesAndCluster { context } => format!("in the files and in context {context}"),
    };
    Ok(format!("{}, {place}.{}", words::join(writes, ", "), String::from_iter(impacts)))
}
