//! Single writes and waits that hold up under conflicts and lost replies.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::Observer;
use crate::failure::{Failure, Result};
use crate::object::{Key, json};
use crate::plan::{Check, Edit};
use crate::providers::{self, Draft};
use crate::store::{Api, ApiError, Commit, Part};
use crate::timeouts::Timeouts;
use crate::{interrupt, load, words};

const CONFLICT_ATTEMPTS: u32 = 12;

pub struct Writer<'a> {
    pub api: &'a Api,
    pub timeouts: Timeouts,
    pub observer: &'a dyn Observer,
}

impl Writer<'_> {
    /// Creates an object, or returns the one that has its name.
    pub async fn ensure(&self, draft: &Draft) -> Result<Value> {
        for _ in 0..CONFLICT_ATTEMPTS {
            match self.api.create(&draft.key, &draft.document, Commit::Real).await {
                Err(error) if error.already_exists() || error.code() == Some(409) => {
                    if let Some(existing) = self.api.get(&draft.key).await? {
                        return Ok(existing);
                    }
                }
                created => return created.map_err(|error| rejection("create", &draft.key, error)),
            }
        }
        Err(Failure::refused(format!("cannot create {}: it keeps conflicting", draft.key)))
    }

    pub async fn create(&self, draft: &Draft) -> Result<()> {
        let present = self.ensure(draft).await?;
        let is_usable = present.pointer("/metadata/deletionTimestamp").is_none()
            && draft
                .document
                .get("spec")
                .is_none_or(|spec| present.get("spec").is_some_and(|present| includes(present, spec)));
        if is_usable {
            Ok(())
        } else {
            Err(Failure::refused(format!("{} exists with other contents, or is being deleted", draft.key))
                .hint("delete it if nothing uses it"))
        }
    }

    /// Patches an object to what `change` makes of it, and on a conflict asks `change` again.
    /// Returns nothing if the object has been deleted, or replaced by another of its name.
    pub async fn try_modify(
        &self,
        key: &Key,
        part: Part,
        known: &Value,
        commit: Commit,
        change: impl Fn(&Value) -> Result<Value>,
    ) -> Result<Option<Value>> {
        let mut current = known.clone();
        for attempt in 0..CONFLICT_ATTEMPTS {
            let wanted = change(&current)?;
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
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(..=20) * u64::from(attempt)))
                        .await;
                    continue;
                }
            }
            return Err(rejection("patch", key, error));
        }
        Err(Failure::refused(format!("cannot patch {key}: every attempt conflicted with another writer")))
    }

    pub async fn modify(
        &self,
        key: &Key,
        part: Part,
        known: &Value,
        change: impl Fn(&mut Value),
    ) -> Result<Value> {
        let change = |current: &Value| {
            let mut wanted = current.clone();
            change(&mut wanted);
            Ok(wanted)
        };
        self.try_modify(key, part, known, Commit::Real, change).await?.ok_or_else(|| gone(key))
    }

    /// Applies a previewed edit, unless what the preview relied on differs from `base`.
    pub async fn edit(&self, edit: &Edit, base: &Value, commit: Commit) -> Result<Value> {
        let change = |current: &Value| {
            let wanted = edit.applied_to(current);
            match edit.basis.iter().find(|pointer| current.pointer(pointer) != base.pointer(pointer)) {
                Some(pointer) if wanted != *current => {
                    let field = pointer.trim_start_matches('/').replace('/', ".");
                    Err(Failure::refused(format!(
                        "{} has changed since the preview ({field}), so it was left alone",
                        edit.key
                    ))
                    .hint("run the command again to see the change against its present state"))
                }
                _ => Ok(wanted),
            }
        };
        self.try_modify(&edit.key, edit.part, base, commit, change).await?.ok_or_else(|| gone(&edit.key))
    }

    async fn objection(&self, check: &Check) -> Result<Option<String>> {
        let document = self.api.get(&check.key).await?;
        Ok((check.objection)(&load::single(&check.key, document.as_ref())))
    }

    pub async fn require(&self, check: &Check) -> Result<()> {
        self.objection(check).await?.map_or(Ok(()), |objection| Err(Failure::refused(objection)))
    }

    pub async fn wait(&self, check: &Check, patience: Duration) -> Result<()> {
        let mut poll = Poll::new();
        while let Some(objection) = self.objection(check).await? {
            if !poll.again_within(patience).await? {
                let waited = words::span(poll.started.elapsed().as_secs().try_into().unwrap_or_default());
                return Err(Failure::refused(format!(
                    "timed out after {waited} waiting until {}: {objection}",
                    check.goal
                ))
                .hint("see whether its controller is running; --timeout waits longer"));
            }
        }
        Ok(())
    }
}

/// Paces repeated reads: quick at first, and then polite.
pub struct Poll {
    started: Instant,
    pause: Duration,
}

impl Poll {
    pub fn new() -> Self {
        Self { started: Instant::now(), pause: Duration::from_millis(25) }
    }

    pub async fn pause(&mut self) -> Result<()> {
        interrupt::check()?;
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(Duration::from_secs(1));
        interrupt::check()
    }

    /// Pauses, unless `patience` has run out.
    pub async fn again_within(&mut self, patience: Duration) -> Result<bool> {
        let is_early = self.started.elapsed() < patience;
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
    let advice =
        providers::nics(&key.kind).and_then(|provider| provider.advice_on_unknown_field(&error.to_string()));
    advice.map_or_else(|| Failure::from(error).about(format!("cannot {verb} {key}")), Failure::refused)
}

pub fn gone(key: &Key) -> Failure {
    Failure::refused(format!("{key} was deleted or re-created in the meantime"))
}

pub fn uid(document: &Value) -> Option<&str> {
    json::text(document, "/metadata/uid")
}

fn version(document: &Value) -> Option<&str> {
    json::text(document, "/metadata/resourceVersion")
}

/// Whether `whole` has all that `part` has; the server may have added defaults.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|present| includes(present, value)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| includes(whole, part))
        }
        _ => whole == part,
    }
}
