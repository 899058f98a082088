//! Searches what the edits leave behind for copies of the endpoint that they replace.

use serde_json::Value;

use super::publish::Publisher;
use crate::advice::{Failure, Result, words};
use crate::inventory::{FieldSource, Host};
use crate::object::fields::{self, Field};
use crate::object::{LAST_APPLIED, Object};
use crate::plan::{Job, Step};
use crate::providers::endpoint::EndpointSpec;
use crate::providers::{self, topology};

/// Next to one of these words, `0.0.0.0` means "any address" and is no placeholder.
const WILDCARD_USES: [&str; 8] =
    ["bind", "listen", "metrics", "health", "cidr", "route", "prefix", "default via"];

/// Refuses a copy from which the control plane would be built, and warns of any other.
pub(super) fn search(
    job: &mut Job,
    publisher: &Publisher,
    wanted: &EndpointSpec,
    edits: &[Step],
) -> Result<()> {
    let target = &publisher.target;
    let replaced = replaced_hosts(publisher, wanted, edits)?;
    if replaced.is_empty() {
        return Ok(());
    }
    let (class_parts, sought) = (target.class_parts(), words::join(&replaced, " or "));
    let mut refusals = Vec::new();
    for object in target.objects().filter(|it| !target.is_class_managed() || !topology::is_derived(it)) {
        let (key, document) = (&object.key, edited(object, edits)?);
        let is_class_part = class_parts.contains(key);
        let is_overridden = |field: &Field| {
            let class = target.class.as_ref().filter(|_| is_class_part);
            let source = class.map(|class| class.source_of(&field.pointer));
            let is_written =
                |name: &&str| publisher.variables.iter().any(|variable| variable.name() == *name);
            matches!(source, Some(FieldSource::Variables(names)) if names.iter().any(is_written))
        };
        for field in fields::texts(&document).iter().filter(|it| is_input(it) && !is_overridden(it)) {
            let Some(old) = replaced.iter().find(|old| mentions(field, old)) else { continue };
            let copy = format!("{key} still has {old} in {}", field.path);
            let is_vital =
                is_class_part || [&target.plane_key, &target.infra_key].contains(&&Some(key.clone()));
            if *key == target.cluster.key && topology::is_in_variables(&field.pointer) {
                let hint =
                    "name that variable with --variable NAME or NAME.FIELD, or change it yourself first";
                refusals.push(Failure::refused(copy).hint(hint));
            } else if is_vital && field.pointer.starts_with("/spec/") {
                let hint = format!("change it to {} yourself, or remove it, and run this again", wanted.host);
                refusals.push(Failure::refused(copy).hint(hint));
            } else {
                job.warn(format!("{copy}. Change it yourself if it means this endpoint."));
            }
        }
        let is_built_from = is_class_part || target.plane_key.as_ref() == Some(key);
        for file in providers::opaque_files(&document).iter().filter(|_| is_built_from) {
            job.warn(format!(
                "File {file} of {key} is compressed or in a Secret, so it was not searched for {sought}."
            ));
        }
    }
    if !target.unread.is_empty() {
        let unread = words::some_of(&target.unread, 6);
        job.warn(format!("Not read, and so not searched for {sought}: {unread}."));
    }
    Failure::unless_empty(refusals)
}

pub(super) fn edited(object: &Object, edits: &[Step]) -> Result<Value> {
    let last = edits.iter().rev().find_map(|step| match step {
        Step::Edit(edit) if edit.key == object.key => Some(edit.after()),
        _ => None,
    });
    Ok(last.map_or_else(|| object.document(), Ok)?)
}

fn replaced_hosts(publisher: &Publisher, wanted: &EndpointSpec, edits: &[Step]) -> Result<Vec<Host>> {
    let target = &publisher.target;
    let mut hosts = target.hosts(&publisher.variables)?;
    if let Some((before, after)) = target.plane_after(&[])?.zip(target.plane_after(edits)?) {
        hosts.extend(before.vips.into_iter().filter(|vip| !after.vips.contains(vip)).map(|vip| vip.host));
    }
    // Objects have these for other reasons.
    let is_everywhere =
        |host: &Host| host.is_local() || ["", target.cluster.name()].contains(&&*host.to_string());
    let mut replaced = Vec::new();
    for host in hosts {
        let stays = wanted.is_reached_by(&host) || publisher.request.sans.contains(&host);
        if !stays && !is_everywhere(&host) && !replaced.contains(&host) {
            replaced.push(host);
        }
    }
    Ok(replaced)
}

/// Status, bookkeeping and a schema's prose configure nothing.
fn is_input(field: &Field) -> bool {
    let is_bookkeeping = ["/status/", "/metadata/"].iter().any(|part| field.pointer.starts_with(part))
        && (!field.pointer.starts_with("/metadata/annotations/") || field.path.ends_with(LAST_APPLIED));
    !topology::is_prose(&field.pointer) && !is_bookkeeping
}

fn mentions(field: &Field, old: &Host) -> bool {
    if old.address().is_none_or(|address| !address.is_unspecified()) {
        return old.is_in(&field.text);
    }
    let lines: Vec<_> = field.text.lines().collect();
    lines.iter().enumerate().any(|(index, line)| {
        // In an embedded manifest, the line before a value has its name.
        let name = index.checked_sub(1).filter(|_| line.contains("value:")).and_then(|it| lines.get(it));
        let context = format!("{} {} {line}", field.label, name.unwrap_or(&"")).to_lowercase();
        let is_host = |end: usize| !line[end..].starts_with('/');
        old.places_in(line).iter().any(|place| is_host(place.end))
            && !WILDCARD_USES.iter().any(|word| context.contains(word))
    })
}
