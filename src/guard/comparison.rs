//! Tells which findings after a change are new, or worse than they were before it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::IpAddr;

use crate::advice::Code;
use crate::diagnose::{Finding, Severity};
use crate::inventory::KnownAddresses;
use crate::object::Key;

/// What makes two findings the same problem, whatever their messages say.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ProblemIdentity {
    code: Code,
    subject: Subject,
    nic: Option<usize>,
    link: Option<String>,
    pool: Option<String>,
    context: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Object(Key, Option<IpAddr>),
    /// Only the address counts, because a change can move such a finding from one user of the address to
    /// another.
    Address(IpAddr),
}

/// The findings about one problem before the change.
struct EarlierFindings<'f> {
    count: usize,
    severity: Severity,
    affected: HashSet<&'f Key>,
    message: &'f str,
}

impl ProblemIdentity {
    fn of(finding: &Finding) -> Self {
        let whole =
            |subject| Self { code: finding.code, subject, nic: None, link: None, pool: None, context: None };
        match (finding.code, finding.address) {
            (Code::DuplicateAddress | Code::UnrecordedAddress, Some(address)) => {
                whole(Subject::Address(address))
            }
            // One finding stands for all the addresses in a cluster's CIDR, and names the lowest.
            (Code::CidrOverlap, Some(_)) => whole(Subject::Object(finding.object.clone(), None)),
            _ => Self {
                nic: finding.nic,
                link: finding.link.clone(),
                pool: finding.pool.clone(),
                context: finding.context.clone(),
                ..whole(Subject::Object(finding.object.clone(), finding.address))
            },
        }
    }
}

/// Returns the findings that are new or worse. Their `affected` lists only the objects that the change adds,
/// unless `is_exposed` says that the change exposes more Machines to an old problem.
pub(super) fn new_or_worse(
    before: &[Finding],
    after: Vec<Finding>,
    is_exposed: impl Fn(&Finding) -> bool,
) -> Vec<Finding> {
    let mut known: HashMap<ProblemIdentity, EarlierFindings> = HashMap::new();
    for finding in before {
        let first = EarlierFindings {
            count: 0,
            severity: finding.severity,
            affected: HashSet::new(),
            message: &finding.message,
        };
        let earlier = known.entry(ProblemIdentity::of(finding)).or_insert(first);
        earlier.count += 1;
        earlier.severity = earlier.severity.min(finding.severity);
        earlier.affected.extend(&finding.affected);
    }
    let is_wait = |finding: &&Finding| only_delays_machine(finding.code) || is_conflict(finding.code);
    let waiting = HashSet::<_>::from_iter(before.iter().filter(is_wait).filter_map(waiter));

    let mut new = Vec::new();
    for mut finding in after {
        match known.get_mut(&ProblemIdentity::of(&finding)).filter(|earlier| earlier.count > 0) {
            Some(earlier) => {
                earlier.count -= 1;
                if is_exposed(&finding) {
                    new.push(finding);
                    continue;
                }
                finding.affected.retain(|key| !earlier.affected.contains(key));
                if finding.severity < earlier.severity || !finding.affected.is_empty() {
                    new.push(finding);
                } else if finding.code == Code::NoHeadroom && finding.message != earlier.message {
                    // The rollout stalls either way, but the numbers have changed.
                    new.push(finding.severity(Severity::Info));
                }
            }
            // A machine that could not boot before is no worse off for waiting on something else.
            None if only_delays_machine(finding.code)
                && waiter(&finding).is_some_and(|it| waiting.contains(&it)) =>
            {
                new.push(finding.severity(Severity::Info))
            }
            None => new.push(finding),
        }
    }
    new
}

/// Whether a pool could already assign the used address before the change, so that the change only reveals
/// the problem.
pub(super) fn is_only_revealed(finding: &Finding, before: &KnownAddresses, after: &KnownAddresses) -> bool {
    if finding.code != Code::UnrecordedAddress {
        return false;
    }
    let Some(address) = finding.address else { return false };
    let state = |known_addresses: &KnownAddresses| {
        let address_uses = known_addresses
            .covering(address)
            .map(|address_use| (address_use.source, address_use.used_by.clone()));
        let pools = known_addresses.inventory().pools.iter().filter(|pool| pool.can_allocate(address));
        (BTreeSet::from_iter(address_uses), BTreeSet::from_iter(pools.map(|pool| pool.key().clone())))
    };
    state(before) == state(after)
}

/// Whether the code is a cause that only delays a Machine, which continues once the cause is fixed.
fn only_delays_machine(code: Code) -> bool {
    matches!(
        code,
        Code::NicUnaddressed
            | Code::PoolMissing
            | Code::PoolExhausted
            | Code::PoolInvalid
            | Code::ProviderMissing
            | Code::ProviderTooOld
            | Code::ProviderSilent
            | Code::StaleError
            | Code::AddressUnusable
            | Code::ClaimNotAdopted
            | Code::PinIgnored
            | Code::DataError
    )
}

/// Whether the code is a conflict between two users. A conflict delays a Machine too, but a change that
/// causes one also harms the other user.
fn is_conflict(code: Code) -> bool {
    matches!(
        code,
        Code::RequestConflict
            | Code::NamePrefixShared
            | Code::PinConflict
            | Code::ClaimStale
            | Code::AddressMissing
    )
}

/// The machine's NIC, or else the claim, that a finding says cannot get an address.
fn waiter(finding: &Finding) -> Option<(String, String, Option<usize>)> {
    // A finding about a pool itself has no cause for the table of `status`.
    if finding.cause.is_empty() {
        return None;
    }
    let name = finding.machine.as_ref().unwrap_or(&finding.object.name);
    Some((finding.object.namespace.clone(), name.clone(), finding.nic))
}

/// Keeps the first of the findings that are the same problem.
pub(super) fn without_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert((ProblemIdentity::of(finding), finding.message.clone())));
    findings
}
