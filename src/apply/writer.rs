//! Single writes and waits that tolerate conflicts and lost replies.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Interrupt, Observer};
use crate::advice::{Failure, FailureKind, Result, refusal, words};
use crate::inventory::{Assignment, Check, Inventory, Progress, Verification};
use crate::load;
use crate::object::marks::{self, State};
use crate::object::{Draft, Edit, Key, Part, Precondition, json};
use crate::plan::Assignments;
use crate::providers::{self, decode};
use crate::store::timeouts::{self, Timeouts};
use crate::store::{Api, ApiError, Commit};

const CONFLICT_ATTEMPTS: u32 = 12;

pub struct Writer<'a> {
    pub api: &'a Api,
    pub timeouts: Timeouts,
    pub observer: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
}

impl Writer<'_> {
    /// Sends a draft. If the schema of its API version rejects it, sends it in an older version that its
    /// provider offers.
    pub async fn send(&self, draft: &Draft, commit: Commit) -> Result<Value, ApiError> {
        let rejection = match self.api.create(&draft.key, &draft.document, commit).await {
            Err(error) if error.code() == Some(422) => error,
            result => return result,
        };
        let kind = &draft.key.kind;
        let is_served = |document: &Value| {
            let version = json::text(document, "/apiVersion").unwrap_or_default();
            self.api.catalog.resource(kind).is_some_and(|resource| resource.is_served_in(version))
        };
        let older =
            providers::bare_metal(kind).and_then(|provider| provider.in_older_version(&draft.document));
        match older.filter(is_served) {
            Some(older) => self.api.create(&draft.key, &older, commit).await,
            None => Err(rejection),
        }
    }

    /// Creates an object, or returns the existing object of that name.
    pub async fn ensure(&self, draft: &Draft) -> Result<Value> {
        for _ in 0..CONFLICT_ATTEMPTS {
            match self.send(draft, Commit::Real).await {
                Err(error) if error.already_exists() || error.code() == Some(409) => {
                    if let Some(existing) = self.api.get(&draft.key).await? {
                        return Ok(existing);
                    }
                }
                created => return created.map_err(|error| rejection("create", &draft.key, error)),
            }
        }
        Err(Failure::overtaken(format!(
            "cannot create {}: every attempt conflicted with another client",
            draft.key
        )))
    }

    pub async fn create(&self, draft: &Draft) -> Result<()> {
        let mut present = self.ensure(draft).await?;
        if present.get("apiVersion") != draft.document.get("apiVersion") {
            present = self.api.get(&draft.key).await?.ok_or_else(|| gone(&draft.key))?;
        }
        let has_spec = |spec| present.get("spec").is_some_and(|present| includes(present, spec));
        if present.pointer("/metadata/deletionTimestamp").is_none()
            && draft.document.get("spec").is_none_or(has_spec)
        {
            return Ok(());
        }
        Err(refusal!("{} already exists with a different spec, or is being deleted", draft.key)
            .hint("If nothing uses that object, delete it and run the command again."))
    }

    /// Patches an object to what `change` makes of it, and calls `change` again after a conflict. Returns
    /// `None` if the object has been deleted, or replaced by another object of the same name.
    pub async fn try_modify(
        &self,
        key: &Key,
        part: Part,
        known: &Value,
        commit: Commit,
        change: impl AsyncFn(&mut Value) -> Result<()>,
    ) -> Result<Option<Value>> {
        let mut current = known.clone();
        for attempt in 0..CONFLICT_ATTEMPTS {
            let mut wanted = current.clone();
            change(&mut wanted).await?;
            if wanted == current {
                return Ok(Some(current));
            }
            let error = match self.api.patch(key, part, &current, &wanted, commit).await {
                Ok(patched) => return Ok(Some(patched)),
                Err(error) => error,
            };
            // A failed guard of a JSON Patch comes back as 422, like any invalid value.
            if matches!(error.code(), Some(404 | 409 | 422)) {
                let Some(fresh) = self.api.get(key).await?.filter(|fresh| uid(fresh) == uid(known)) else {
                    return Ok(None);
                };
                if error.code() == Some(409) || version(&fresh) != version(&current) {
                    current = fresh;
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(..=20)) * attempt).await;
                    continue;
                }
            }
            return Err(rejection("patch", key, error));
        }
        Err(Failure::overtaken(format!("cannot patch {key}: every attempt conflicted with another client")))
    }

    pub async fn modify(
        &self,
        key: &Key,
        part: Part,
        known: &Value,
        change: impl Fn(&mut Value),
    ) -> Result<Value> {
        self.try_modify(key, part, known, Commit::Real, infallible(change)).await?.ok_or_else(|| gone(key))
    }

    /// Applies a previewed edit, unless a field that the preview relied on differs from `base`, or one of the
    /// job's addresses is no longer allocated for it. Both are checked again after every conflict.
    pub async fn edit(&self, edit: &Edit, base: &Value, assignments: &Assignments) -> Result<Value> {
        let change = async |current: &mut Value| {
            if !apply_edit(edit, base, current)? {
                return Ok(());
            }
            for (claim, assignment) in assignments {
                self.ensure_still_allocated(claim, assignment).await?;
            }
            let Some(Precondition { key, annotation, value, otherwise }) = &edit.condition else {
                return Ok(());
            };
            let other = self.api.get(key).await?.unwrap_or_default();
            if json::annotation(&other, annotation) == Some(value) {
                Ok(())
            } else {
                Err(Failure::overtaken(otherwise))
            }
        };
        let patched = self.try_modify(&edit.key, edit.part, base, Commit::Real, change).await?;
        patched.ok_or_else(|| gone(&edit.key))
    }

    pub async fn dry_run(&self, edit: &Edit) -> Result<()> {
        let change = async |current: &mut Value| apply_edit(edit, &edit.before, current).map(drop);
        let patched = self.try_modify(&edit.key, edit.part, &edit.before, Commit::DryRun, change).await?;
        patched.map(drop).ok_or_else(|| gone(&edit.key))
    }

    pub async fn ensure_still_allocated(&self, claim: &Key, assignment: &Assignment) -> Result<()> {
        let mut seen = self.look_at(claim).await?;
        if let Some(ip_address) = seen.claims.get(claim).and_then(|claim| claim.address_ref.clone()) {
            decode::add_document(&ip_address, self.api.get(&ip_address).await?.as_ref(), &mut seen);
        }
        let mut objects =
            seen.claims.iter().map(|it| &it.object).chain(seen.ip_addresses.iter().map(|it| &it.object));
        let is_settled =
            objects.all(|it| !it.is_deleting() && State::of(it).is_none_or(|it| it == State::Committed));
        if is_settled && seen.ip_addresses.iter().any(|ip_address| ip_address.address == assignment.address())
        {
            return Ok(());
        }
        Err(Failure::overtaken(format!(
            "{} was freed while this command was running, so it was not assigned",
            assignment.address()
        )))
    }

    /// Gives the object a new version, so that a patch which another run has in flight conflicts.
    /// Returns the objection, if there is one to the version that would be replaced.
    pub async fn touch(
        &self,
        key: &Key,
        commit: Commit,
        objection: impl Fn(&Inventory) -> Option<String>,
    ) -> Result<Option<String>> {
        let Some(known) = self.api.get(key).await? else { return Ok(None) };
        let objection = |document: &Value| objection(&decode::single(key, Some(document)));
        let mark = infallible(|current| {
            if objection(current).is_none() {
                json::annotate(current, marks::TOUCHED, Some(format!("{:x}", fastrand::u64(..))));
            }
        });
        let Some(marked) = self.try_modify(key, Part::Main, &known, commit, mark).await? else {
            return Ok(None);
        };
        if commit == Commit::Real {
            let unmark = infallible(|current| json::annotate(current, marks::TOUCHED, None));
            self.try_modify(key, Part::Main, &marked, commit, unmark).await?;
        }
        Ok(objection(&marked))
    }

    /// Reads one object. A key without a name reads all objects of its kind and namespace.
    pub async fn look_at(&self, key: &Key) -> Result<Inventory> {
        if !key.name.is_empty() {
            return Ok(decode::single(key, self.api.get(key).await?.as_ref()));
        }
        let mut all = Inventory::default();
        self.add_all(key, &mut all).await?;
        Ok(all)
    }

    async fn add_all(&self, Key { kind, namespace, .. }: &Key, seen: &mut Inventory) -> Result<()> {
        let namespace = Some(namespace.as_str()).filter(|name| !name.is_empty());
        Ok(load::add_current(self.api, kind, namespace, seen).await?)
    }

    pub async fn verify(&self, verification: &Verification) -> Result<()> {
        let mut seen = Inventory::default();
        for key in &verification.keys {
            if key.name.is_empty() {
                self.add_all(key, &mut seen).await?;
            } else {
                decode::add_document(key, self.api.get(key).await?.as_ref(), &mut seen);
            }
        }
        (verification.objection)(&seen).map_or(Ok(()), |objection| Err(Failure::overtaken(objection)))
    }

    pub async fn require(&self, check: &Check) -> Result<()> {
        let objection = check.objection(&self.look_at(&check.key).await?);
        objection.map_or(Ok(()), |objection| Err(Failure::refused(objection).of_kind(FailureKind::Overtaken)))
    }

    /// Polls until the check passes. Calls `show` with the check's present state whenever that changes.
    pub async fn wait(&self, check: &Check, timeout: Duration, show: impl Fn(&str)) -> Result<()> {
        let mut shown = String::new();
        let mut poll = Poll::new(self);
        let mut nudged = Instant::now();
        loop {
            let objection = match (check.progress)(&self.look_at(&check.key).await?) {
                Progress::Done => return Ok(()),
                Progress::Stale(objection) if nudged.elapsed() > timeouts::nudge() => {
                    self.touch(&check.key, Commit::Real, |_| None).await?;
                    nudged = Instant::now();
                    objection
                }
                Progress::Pending(objection) | Progress::Stale(objection) => objection,
                Progress::Failed(cause) => return Err(Failure::refused(cause)),
            };
            if objection != shown {
                show(&objection);
                shown.clone_from(&objection);
            }
            if !poll.again_within(timeout).await? {
                let waited = words::duration(poll.started.elapsed());
                return Err(refusal!("timed out after {waited} waiting until {}: {objection}", check.goal)
                    .hint(
                        "Check that the responsible controller is running, or wait longer with --timeout.",
                    ));
            }
        }
    }
}

pub fn infallible(change: impl Fn(&mut Value)) -> impl AsyncFn(&mut Value) -> Result<()> {
    async move |document| {
        change(document);
        Ok(())
    }
}

/// Applies the edit to `current`, and returns whether that changed anything.
fn apply_edit(edit: &Edit, base: &Value, current: &mut Value) -> Result<bool> {
    let before = std::mem::replace(current, edit.applied_to(current));
    if before == *current {
        return Ok(false);
    }
    let moved = edit.basis.iter().find(|pointer| before.pointer(pointer) != base.pointer(pointer));
    let Some(pointer) = moved else { return Ok(true) };
    let key = &edit.key;
    let field = pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/");
    Err(Failure::overtaken(format!("{key} has changed since the preview ({field}), so it was not patched")))
}

/// Paces repeated reads: quickly at first, and then more slowly to spare the API server.
pub struct Poll<'a> {
    interrupt: &'a Interrupt,
    started: Instant,
    pause: Duration,
}

impl<'a> Poll<'a> {
    pub fn new(writer: &Writer<'a>) -> Self {
        Self { interrupt: writer.interrupt, started: Instant::now(), pause: Duration::from_millis(25) }
    }

    pub async fn pause(&mut self) -> Result<()> {
        self.interrupt.check()?;
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(Duration::from_secs(1));
        self.interrupt.check()
    }

    /// Pauses, unless `timeout` has run out.
    pub async fn again_within(&mut self, timeout: Duration) -> Result<bool> {
        let is_early = self.started.elapsed() < timeout;
        if is_early {
            self.pause().await?;
        }
        Ok(is_early)
    }
}

pub fn rejection(verb: &str, key: &Key, error: ApiError) -> Failure {
    if matches!(error, ApiError::Broken(_) | ApiError::Stalled(_)) {
        return Failure::from(error)
            .about(format!("the request to {verb} {key} may or may not have been carried out"));
    }
    let explained = providers::explain_rejection(key, &error.to_string());
    explained.unwrap_or_else(|| Failure::from(error).about(format!("cannot {verb} {key}")))
}

pub fn gone(key: &Key) -> Failure {
    Failure::overtaken(format!("{key} was deleted or re-created while this command was running"))
}

pub fn uid(document: &Value) -> Option<&str> {
    json::text(document, "/metadata/uid")
}

fn version(document: &Value) -> Option<&str> {
    json::text(document, "/metadata/resourceVersion")
}

/// Whether `whole` has all that `part` has. The server may have added defaults, and its conversion between
/// API versions may have dropped a zero or an empty map.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part.iter().all(|(key, value)| match whole.get(key) {
            Some(present) => includes(present, value),
            None => *value == 0 || value.as_object().is_some_and(|map| map.is_empty()),
        }),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| includes(whole, part))
        }
        _ => whole == part,
    }
}
