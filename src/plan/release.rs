//! Plans `release`: deletes the claims and records that nothing uses, and removes pins.

mod guards;
mod range;
pub(super) mod unpin;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;

use super::{Ground, Job, Release, Step};
use crate::advice::{Command, Failure, Hint, Result, refusal, unusable, words};
use crate::inventory::switching::BareMetalHost;
use crate::inventory::{Holding, Ledger, Pool, Source, claim_name};
use crate::model::adoption::release_command;
use crate::model::{ClaimRecords, Clock, RecordUse, UseChecker, finalizers_of, lookup, pins};
use crate::net::AddressRange;
use crate::object::{Key, Name, Scope};
use crate::providers::{self, KindGroup, claims};

#[derive(Clone)]
pub enum ReleaseTarget {
    Address(IpAddr),
    /// Its records, and never a pin.
    Range(AddressRange),
    Claim(Name),
    /// Its pins, even if the host itself is gone.
    Host(Name),
}

impl FromStr for ReleaseTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Name>() {
            Ok(name) if name.is_claim() => Ok(Self::Claim(name)),
            Ok(name) if name.is_host() => Ok(Self::Host(name)),
            _ if !text.contains(['.', ':']) => {
                Err("it is not an IP address; write IP, FIRST-LAST, CIDR, claim/NAME or host/NAME".into())
            }
            _ => match AddressRange::exact(text).map_err(|problem| problem.0)? {
                one if one.size() == 1 => Ok(Self::Address(one.first())),
                range => Ok(Self::Range(range)),
            },
        }
    }
}

pub struct ReleasePlanner<'a> {
    pub ledger: &'a Ledger<'a>,
    pub checker: UseChecker<'a>,
    pub scope: &'a Scope,
    pub clock: Clock,
    /// The user says that the pools' controllers are gone, which makes their finalizers stale.
    pub without_controller: bool,
}

impl<'a> ReleasePlanner<'a> {
    /// The jobs, and why the first entry that could not be judged was left.
    pub fn leaked(&self) -> (Vec<Job>, Option<String>) {
        let fleet = &self.ledger.fleet;
        let mut jobs = Vec::new();
        let mut doubt = None;
        for entry in ClaimRecords::all(fleet).filter(|entry| entry.is_in(fleet, self.scope)) {
            if self.checker.is_reserved(&entry) {
                let awaited =
                    entry.awaited_cluster(fleet.inventory).filter(|_| self.clock.is_old(entry.created()));
                let label = entry.label();
                doubt = doubt.or(awaited.map(|it| {
                    format!("{label} is for {it}, which may yet be created; name it to release it")
                }));
                continue;
            }
            match self.checker.use_of(&entry, None) {
                RecordUse::Unused(why)
                    if self.clock.is_old(entry.created()) && !self.clock.is_in_grace(&entry) =>
                {
                    if let Some(user) = entry.unseen_user(fleet) {
                        let label = entry.label();
                        doubt.get_or_insert_with(|| {
                            format!("{label} stays, because {user}; name it to release it")
                        });
                        continue;
                    }
                    let job = self.job(&entry, &why);
                    jobs.push(job.unwrap_or_else(|failure| titled(&entry, &why).refused(failure)));
                }
                RecordUse::Unproven(why) | RecordUse::Moved(why) => {
                    doubt.get_or_insert_with(|| format!("{} may be in use: {why}", entry.label()));
                }
                _ => {}
            }
        }
        (jobs, doubt)
    }

    pub fn named(&self, targets: &[ReleaseTarget]) -> Result<Vec<Job>> {
        let mut plans = Vec::new();
        let mut pins = Vec::new();
        for target in targets {
            let own_pins = self.pins_of(target);
            match target {
                _ if own_pins.windows(2).any(|it| matches!(it, [a, b] if a.0.scope() != b.0.scope())) => {
                    let failure = unusable!("there are such pins in several namespaces");
                    plans.push(Err(failure.hint("give the namespace with -n")));
                }
                _ if !own_pins.is_empty() => pins.extend(own_pins),
                ReleaseTarget::Host(name) => plans.push(self.no_pin(name)),
                ReleaseTarget::Address(address) => plans.push(self.by_address(*address)),
                ReleaseTarget::Range(range) => plans.extend(self.by_range(*range)),
                ReleaseTarget::Claim(name) => plans.push(self.by_name(name)),
            }
        }
        let mut jobs = Vec::new();
        let mut failures = Vec::new();
        for planned in plans {
            planned.map(|planned| jobs.extend(planned)).unwrap_or_else(|failure| failures.push(failure));
        }
        Failure::unless_empty(failures)?;
        jobs.extend(unpin::jobs(self.ledger, pins)?);
        let mut seen = BTreeSet::new();
        jobs.retain(|job| seen.insert(job.subject.clone()));
        Ok(jobs)
    }

    fn pins(&self) -> impl Iterator<Item = (&'a Pool, &'a str, IpAddr)> {
        let pools = self.ledger.inventory().pools.iter();
        let pools = pools.filter(|pool| self.scope.admits(&pool.object, pool.cluster.as_deref()));
        pools
            .flat_map(|pool| pool.pinned.iter().map(move |(claim, address)| (pool, claim.as_str(), *address)))
    }

    /// An address means its pin only where it has no record: a pin is never dropped in place of a record in use.
    fn pins_of(&self, target: &ReleaseTarget) -> Vec<(&'a Pool, &'a str)> {
        let is_meant = |(pool, claim, address): &(&Pool, &str, IpAddr)| match target {
            ReleaseTarget::Host(host) => *claim == claim_name(&host.name, pool.key()),
            ReleaseTarget::Address(named) => {
                named == address
                    && ClaimRecords::at(self.ledger, *address).iter().all(|it| it.pool != pool.key())
            }
            ReleaseTarget::Claim(_) | ReleaseTarget::Range(_) => false,
        };
        self.pins().filter(is_meant).map(|(pool, claim, _)| (pool, claim)).collect()
    }

    fn no_pin(&self, host: &Name) -> Result<Vec<Job>> {
        let inventory = self.ledger.inventory();
        if let Some(gap) =
            inventory.coverage.gaps.iter().find(|it| providers::is_of(&it.kind, &[KindGroup::Pools]))
        {
            return Err(refusal!("cannot tell whether {host} has a pin: {}", gap.reason)
                .hint("the role netplan-viewer allows that"));
        }
        let host = lookup::one::<BareMetalHost>(inventory, self.scope, &Name::bare(&host.name))?;
        Ok(vec![Job::new(&host.object.key, format!("host {}", host.object.name()), "has no pin")])
    }

    fn by_name(&self, name: &Name) -> Result<Vec<Job>> {
        let fleet = &self.ledger.fleet;
        let meant = name.without_claim_alias();
        let all = ClaimRecords::all(fleet);
        let entries: Vec<_> = all.filter(|it| meant.matches(it.key) && it.is_in(fleet, self.scope)).collect();
        match &entries[..] {
            [] => self.nothing_to_do(&name.name, name.to_string(), "does not exist"),
            [entry] => Ok(vec![self.checked(entry)?]),
            _ => Err(ambiguous(name, &entries)),
        }
    }

    fn by_range(&self, range: AddressRange) -> Vec<Result<Vec<Job>>> {
        let held = self.ledger.iter().map(|(address, _)| address).filter(|it| range.contains(*it));
        let recorded = held.filter(|address| !ClaimRecords::at(self.ledger, *address).is_empty());
        let mut plans = Vec::from_iter(recorded.map(|address| self.by_address(address)));
        if plans.is_empty() {
            return vec![self.nothing_to_do(&range.to_string(), format!("range {range}"), "has no record")];
        }
        let jobs = Vec::from_iter(plans.iter_mut().flatten().flatten());
        let entries = jobs.iter().filter_map(|job| ClaimRecords::of(&self.ledger.fleet, &job.subject));
        // Every job has the risk, so that a range is freed whole or not at all.
        if let Some(risk) = range::risk(&self.checker, range, entries) {
            jobs.into_iter().for_each(|job| job.notes.push(risk.clone()));
        }
        plans
    }

    fn by_address(&self, address: IpAddr) -> Result<Vec<Job>> {
        let ledger = self.ledger;
        let all = ClaimRecords::at(self.ledger, address);
        let (entries, elsewhere): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|entry| entry.is_in(&ledger.fleet, self.scope));
        if entries.is_empty() {
            // The same address on a declared network elsewhere is another address.
            let holdings = ledger.at(address).iter();
            let near = holdings
                .filter(|other| other.network.declared().is_none() || ledger.is_in(other, self.scope));
            let Some(holding) = near.min_by_key(|holding| holding.source) else {
                return self.nothing_to_do(&address.to_string(), format!("address {address}"), "is not held");
            };
            let unpin = holding
                .is_pinned()
                .then(|| Command::new("release").target(address).namespace(holding.namespace()));
            let request = ledger.claim_of(holding).filter(|_| holding.is_request);
            let hint = match (elsewhere.first().map(|entry| entry.release_command(ledger)).or(unpin), request)
            {
                (Some(release), _) => {
                    Hint::run(format!("it is not {}; to release it there", self.scope.place()), release)
                }
                (None, Some(claim)) => {
                    Hint::run("to delete the claim that asks for it", release_command(claim))
                }
                (None, None) => "no pool records it, so there is nothing to release".into(),
            };
            return Err(refusal!("{address} is {holding}").hint(hint));
        }
        for entry in &entries {
            if let Some(user) = self.checker.user_of_address(entry, None) {
                return Err(held(address, user, entry));
            }
        }
        if entries.windows(2).any(|pair| matches!(pair, [a, b] if a.pool != b.pool)) {
            return Err(ambiguous(address, &entries));
        }
        let pin = ledger.at(address).iter().find(|it| it.is_pinned() && ledger.is_in(it, self.scope));
        let jobs: Result<Vec<_>> = entries.iter().map(|entry| self.checked(entry)).collect();
        let Some(pin) = pin else { return jobs };
        let unpin = pin.host.map(|host| pins::unpin_command(pin.namespace(), host));
        let advice = unpin.map(|command| Hint::run("to remove only its pin", command));
        let mut jobs = jobs.map_err(|failure| failure.hints(advice))?;
        jobs.iter_mut()
            .for_each(|job| job.warn(format!("It stays {pin}. Releasing {address} once more removes that.")));
        Ok(jobs)
    }

    fn nothing_to_do(&self, name: &str, title: String, summary: &str) -> Result<Vec<Job>> {
        let coverage = &self.ledger.inventory().coverage;
        let namespace = self.scope.namespace.as_deref().unwrap_or("");
        let holds_addresses =
            |kind| providers::reader(kind).is_some_and(|it| it.kind_group != KindGroup::Pools);
        let mut gaps = coverage.gaps.iter().filter(|gap| holds_addresses(&gap.kind));
        if let Some(gap) = gaps.find(|gap| coverage.is_unread(&gap.kind, namespace)) {
            let failure = refusal!("cannot tell whether it is in use: {}", gap.reason);
            return Err(failure.about(title).hint("the role netplan-viewer allows that"));
        }
        Ok(vec![Job::new(&Key::new(claims::ADDRESS, namespace, name), title, summary)])
    }

    /// The job for an entry that the user named, or the reason to keep it.
    fn checked(&self, entry: &ClaimRecords<'a>) -> Result<Job> {
        let label = entry.label();
        if self.clock.is_in_grace(entry) {
            return Err(refusal!("{label} is inside its pool's reuse grace period")
                .hint("its controller frees it when that ends"));
        }
        // No user is on its way to what an interrupted release has begun to delete.
        let is_begun = self.checker.is_going(entry) || entry.has_lost_claim();
        match self.checker.use_of(entry, None) {
            RecordUse::Reserved => {
                let reason = entry.reason();
                let why = reason.map_or("it was a reservation".into(), |text| format!("it was for {text}"));
                let mut job = self.job(entry, &why)?;
                job.effect(
                    "Nothing outside Kubernetes was checked: be sure that the address is unused there.",
                );
                Ok(job)
            }
            RecordUse::Unused(_) if !is_begun && !self.clock.is_old(entry.created()) => {
                let age = words::span(entry.created().map_or(0, |created| self.clock.seconds_since(created)));
                let force = entry.release_command(self.ledger).option("--min-age", "0s");
                Err(refusal!("{label} is only {age} old, so its user may be on its way")
                    .suggest("wait for --min-age to pass, or if you are sure, run", force))
            }
            RecordUse::Unused(why) => self.job(entry, &why),
            kept => Err(self.refusal(entry, &kept)),
        }
    }

    fn refusal(&self, entry: &ClaimRecords<'a>, kept: &RecordUse) -> Failure {
        let label = entry.label();
        match (kept, self.checker.user_of_address(entry, None)) {
            (RecordUse::Used { .. }, Some(user)) if user.source == Source::Gateway => held(label, user, entry),
            (RecordUse::Used { how, .. }, _) => in_use(label, how),
            (RecordUse::Moved(why), _) => {
                refusal!("{label} may be in use: {why}").hints(entry.way_out_of_move())
            }
            _ => refusal!("{label} may be in use: {kept}").hint(
                "only what can be shown to be unused is released, which takes the role netplan-viewer in all namespaces",
            ),
        }
    }

    fn job(&self, entry: &ClaimRecords<'a>, why: &str) -> Result<Job> {
        let inventory = self.ledger.inventory();
        let mut job = titled(entry, why);
        let ground = Ground::Request { without_controller: self.without_controller };
        let release =
            Release::proven(&self.checker, entry, ground).map_err(|kept| self.refusal(entry, &kept))?;
        if entry.claim.is_none() && providers::ipam(&entry.pool.kind).is_none() {
            return Err(refusal!("{} keeps its addresses in another system", entry.pool).suggest(
                "free it there, then delete the record",
                Command::kubectl("delete", &entry.claim_or_record.key),
            ));
        }
        for hold in finalizers_of(inventory, entry) {
            let finalizer = hold.finalizer;
            // A controller that runs removes the record's by itself.
            let is_first = hold.object.key == *entry.key || entry.claim.is_none();
            if is_first && release.stale_finalizers.iter().any(|stale| stale == finalizer) {
                job.effect(format!("The finalizer {finalizer} is removed: {}.", hold.why));
            } else if providers::keeper(finalizer).is_none() {
                job.warn(format!("Only its own controller can remove the finalizer {finalizer}."));
            }
        }
        if let Some(user) = entry.unseen_user(&self.ledger.fleet).filter(|_| entry.reason().is_none()) {
            job.warn(format!("Be sure that nothing needs the address: {user}."));
        }
        job.steps.extend(guards::guards(self.ledger, entry).into_iter().map(Step::Require));
        if !release.rest.is_zero() {
            let rest = words::span(release.rest.as_secs().try_into().unwrap_or(i64::MAX));
            job.effect(format!(
                "Its pool lets a freed address rest for {rest}, and keeps the records until then."
            ));
        }
        job.steps.push(Step::Release(Release { must_finish: release.rest.is_zero(), ..release }));
        Ok(job)
    }
}

fn titled(entry: &ClaimRecords, why: &str) -> Job {
    let name = entry.address().map_or(format!("claim {}", entry.key.name), |it| format!("address {it}"));
    Job::new(entry.key, name, format!("released; {why}"))
}

fn in_use(what: impl Display, how: impl Display) -> Failure {
    refusal!("{what} is in use: it is {how}").hint("delete its user, or give that another address first")
}

fn held(what: impl Display, user: &Holding, entry: &ClaimRecords) -> Failure {
    let failure = in_use(what, user);
    if user.source != Source::Gateway {
        return failure;
    }

    let advice = "the record keeps the pool from giving it out; take it out of the pool's ranges, then run";
    Failure::refused(failure).suggest(advice, Command::kubectl("delete", entry.key))
}

fn ambiguous(target: impl Display, entries: &[ClaimRecords]) -> Failure {
    let keys = words::some_of(entries.iter().map(|entry| entry.key), 4);
    let example = Command::new("release").target("KIND/NAME").namespace("NAMESPACE");
    unusable!("{target} is ambiguous: {keys}").suggest("name one claim", example)
}
