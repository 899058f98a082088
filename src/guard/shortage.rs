//! Finds out how many of a batch's jobs a pool can serve, so that only the rest are left out.

use std::collections::BTreeSet;

use super::{NumberedJob, PredictedRisk, forecast};
use crate::advice::{Code, Result};
use crate::inventory::KnownAddresses;

/// A binary search for one risk. The risk does not arise with the first `fits` of its jobs, and does arise
/// with the first `fails`.
struct Search<'r> {
    risk: &'r mut PredictedRisk,
    fits: usize,
    fails: usize,
}

impl Search<'_> {
    fn is_open(&self) -> bool {
        self.fits + 1 < self.fails
    }

    fn middle(&self) -> usize {
        self.fits.midpoint(self.fails)
    }
}

/// Removes from each risk of too few addresses the jobs for which the pool still has enough. The searches
/// share their forecasts, so the caller must judge the remaining jobs once more.
pub fn narrow_shortages<'r>(
    before: &KnownAddresses,
    jobs: &[NumberedJob],
    edits_files: bool,
    risks: impl Iterator<Item = &'r mut PredictedRisk>,
) -> Result<()> {
    let shortages = risks.filter(|risk| matches!(risk.finding.code, Code::NoHeadroom | Code::PoolExhausted));
    let mut searches = Vec::from_iter(shortages.map(|risk| Search { fits: 0, fails: risk.jobs.len(), risk }));
    while searches.iter().any(Search::is_open) {
        let dropped = searches.iter().flat_map(|search| search.risk.jobs.iter().skip(search.middle()));
        let dropped = BTreeSet::from_iter(dropped.copied());
        let kept = Vec::from_iter(jobs.iter().copied().filter(|(number, _)| !dropped.contains(number)));
        let remaining = forecast(before, &kept, edits_files)?.risks;
        for search in searches.iter_mut().filter(|search| search.is_open()) {
            let sought = &search.risk.finding;
            let is_it = |risk: &PredictedRisk| {
                (risk.finding.code, &risk.finding.object, &risk.finding.pool)
                    == (sought.code, &sought.object, &sought.pool)
            };
            if remaining.iter().any(is_it) {
                search.fails = search.middle();
            } else {
                search.fits = search.middle();
            }
        }
    }
    for Search { risk, fits, .. } in searches {
        risk.jobs.drain(..fits);
    }
    Ok(())
}
