//! Searches what the edits leave behind for copies of the endpoint that they replace.

use serde_json::Value;

use super::publish::Publisher;
use crate::advice::{Code, Failure, Result, words};
use crate::inventory::{FieldSource, Host, Inventory};
use crate::object::fields::{self, Field};
use crate::object::{LAST_APPLIED, Object};
use crate::plan::{Job, Step};
use crate::providers::endpoint::EndpointSpec;
use crate::providers::{companions, control_plane, topology};

/// Refuses a copy from which the control plane would be built. A copy that reaches the nodes in another
/// way is a risk, and any other is a warning.
pub(super) fn search(
    job: &mut Job,
    inventory: &Inventory,
    publisher: &Publisher,
    wanted: &EndpointSpec,
    edits: &[Step],
) -> Result<()> {
    let target = &publisher.target;
    let previous = publisher.previous_across(edits, wanted)?;
    let replaced = replaced_hosts(publisher, wanted, edits, &previous.hosts)?;
    if replaced.is_empty() {
        return Ok(());
    }
    let class_parts = target.class_parts();
    let sought = words::join(&replaced, " or ");
    let used_by_nodes = companions::used_by_nodes(inventory, target)?;
    let mut refusals = Vec::new();
    for object in target.objects().filter(|it| !target.is_class_managed() || !topology::is_derived(it)) {
        let key = &object.key;
        let document = edited(object, edits)?;
        let is_class_part = class_parts.contains(key);
        let is_overridden = |field: &Field| {
            let class = target.class.as_ref().filter(|_| is_class_part);
            let source = class.map(|class| class.source_of(&field.pointer));
            let is_written =
                |name: &&str| publisher.variables.iter().any(|variable| variable.name() == *name);
            matches!(source, Some(FieldSource::Variables(names)) if names.iter().any(is_written))
        };
        for field in fields::texts(&document).iter().filter(|it| is_input(it) && !is_overridden(it)) {
            let Some(old) = replaced.iter().find(|old| previous.is_left_in(&document, field, old, wanted))
            else {
                continue;
            };
            let copy = format!("{key} still has {old} in {}", field.path);
            let is_vital =
                is_class_part || [&target.plane_key, &target.infra_key].contains(&&Some(key.clone()));
            if *key == target.cluster.key && topology::is_in_variables(&field.pointer) {
                let hint =
                    "name that variable with --variable NAME or NAME.FIELD, or change it yourself first";
                refusals.push(Failure::refused(copy).hint(hint));
            } else if is_vital && field.pointer.starts_with("/spec/") {
                let hint = match wanted.address {
                    _ if is_class_part => "other clusters may share the class: have it take that from a variable, or change it yourself".into(),
                    None if old.address().is_some() => "give the address behind the name with --address, or remove it".into(),
                    Some(new) if old.address().is_some() => format!("change it to {new} yourself, with any prefix length that follows it, or remove it, and run this again"),
                    _ => format!("remove it, or change it to {} if that will do there, and run this again", wanted.host),
                };
                refusals.push(Failure::refused(copy).hint(hint));
            } else if used_by_nodes.contains(key)
                && !field.pointer.starts_with("/metadata/")
                && previous.is_endpoint_in(&document, field, old, wanted)
            {
                let problem = format!("{copy}, and the nodes of {} use it", target.cluster.key);
                let cure = match wanted.address {
                    None if old.address().is_some() || old.is_unfilled() => {
                        "Give the address behind the name with --address, or change the copy yourself first."
                    }
                    _ => {
                        "Change the copy to the new endpoint first. If other clusters share the object, give this cluster one of its own."
                    }
                };
                job.risk(Code::EndpointUnreachable, problem, cure);
            } else {
                job.warn(format!("{copy}. Change it yourself if it means this endpoint."));
            }
        }
        let is_built_from = is_class_part || target.plane_key.as_ref() == Some(key);
        for file in control_plane::opaque_files(&key.kind, &document).iter().filter(|_| is_built_from) {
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

fn replaced_hosts(
    publisher: &Publisher,
    wanted: &EndpointSpec,
    edits: &[Step],
    moved: &[Host],
) -> Result<Vec<Host>> {
    let target = &publisher.target;
    let mut hosts = publisher.previous.hosts.clone();
    // A VIP of two families keeps the one that is not asked for.
    let plane = target
        .plane_after(edits)?
        .filter(|plane| plane.vips.iter().any(|vip| wanted.is_reached_by(&vip.host)));
    hosts.retain(|host| {
        plane.as_ref().is_none_or(|plane| !plane.announces(host) || host.may_share_family(wanted.address))
    });
    hosts.extend_from_slice(moved);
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
