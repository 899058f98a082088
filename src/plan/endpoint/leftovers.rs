//! Searches the edited objects for places that still contain the old endpoint.

use serde_json::Value;

use super::publish::EndpointWriter;
use crate::advice::{Code, Failure, Result, words};
use crate::inventory::{FieldSource, Host, Inventory};
use crate::object::fields::{self, Field};
use crate::object::{LAST_APPLIED, Object};
use crate::plan::{Job, Step};
use crate::providers::endpoint::EndpointSpec;
use crate::providers::{companions, control_plane, topology};

/// Refuses the change if the old endpoint remains in an object from which the control plane is built. If it
/// reaches the nodes in another way, that is a risk. Anywhere else, it is a warning.
pub(super) fn search(
    job: &mut Job,
    inventory: &Inventory,
    writer: &EndpointWriter,
    wanted: &EndpointSpec,
    edits: &[Step],
) -> Result<()> {
    let target = &writer.target;
    let previous = writer.previous_across(edits, wanted)?;
    let replaced = replaced_hosts(writer, wanted, edits, &previous.hosts)?;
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
            if !is_class_part {
                return false;
            }
            let source = target.class.as_ref().map(|class| class.source_of(&field.pointer));
            let is_written = |name: &&str| writer.variables.iter().any(|variable| variable.name() == *name);
            matches!(source, Some(FieldSource::Variables(names)) if names.iter().any(is_written))
        };
        for field in fields::texts(&document).iter().filter(|it| is_input(it) && !is_overridden(it)) {
            let Some(old) = replaced.iter().find(|old| previous.is_left_in(&document, field, old, wanted))
            else {
                continue;
            };
            let copy = format!("{key} still contains the old endpoint {old} in {}", field.path);
            let is_vital =
                is_class_part || [&target.plane_key, &target.infra_key].contains(&&Some(key.clone()));
            if *key == target.cluster.key && topology::is_in_variables(&field.pointer) {
                let hint = "To update that variable too, name it with --variable NAME or --variable \
                            NAME.FIELD. Or edit the variable yourself first.";
                refusals.push(Failure::refused(copy).hint(hint));
            } else if is_vital && field.pointer.starts_with("/spec/") {
                let hint = match wanted.address {
                    _ if is_class_part => {
                        "The plugin does not edit a ClusterClass or its templates, because other \
                         Clusters may use them. Make the ClusterClass read this value from a variable, \
                         or edit the value yourself."
                            .into()
                    }
                    None if old.address().is_some() => {
                        "Pass the IP address of the DNS name with --address, or remove the old address \
                         from that field."
                            .into()
                    }
                    Some(new) if old.address().is_some() => format!(
                        "Change the old address to {new} yourself, and correct any prefix length after \
                         it, or remove the old address. Then run the command again."
                    ),
                    _ => format!(
                        "Remove the old endpoint from that field, or change it to {} if that value is \
                         valid there. Then run the command again.",
                        wanted.host
                    ),
                };
                refusals.push(Failure::refused(copy).hint(hint));
            } else if used_by_nodes.contains(key)
                && !field.pointer.starts_with("/metadata/")
                && previous.is_endpoint_in(&document, field, old, wanted)
            {
                let problem = format!("{copy}, and the nodes of {} use that object", target.cluster.key);
                let advice = match wanted.address {
                    None if old.address().is_some() || old.is_unfilled() => {
                        "Pass the IP address of the DNS name with --address, or edit that field yourself \
                         first."
                    }
                    _ => {
                        "Change that field to the new endpoint first. If other Clusters use the same \
                         object, create a separate object for this Cluster."
                    }
                };
                job.risk(Code::EndpointUnreachable, problem, advice);
            } else {
                job.warn(format!(
                    "{copy}. If that value refers to this cluster's endpoint, change it yourself."
                ));
            }
        }
        let is_built_from = is_class_part || target.plane_key.as_ref() == Some(key);
        if !is_built_from {
            continue;
        }
        for file in control_plane::unsearchable_files(&key.kind, &document) {
            job.warn(format!(
                "File {file} of {key} is compressed or stored in a Secret, so it was not searched for \
                 the old endpoint {sought}. Check the file yourself."
            ));
        }
    }
    if !target.unread.is_empty() {
        let unread = words::some_of(&target.unread, 6);
        job.warn(format!(
            "The old endpoint ({sought}) may also be in objects that could not be read: {unread}. Check \
             those objects yourself."
        ));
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
    writer: &EndpointWriter,
    wanted: &EndpointSpec,
    edits: &[Step],
    moved: &[Host],
) -> Result<Vec<Host>> {
    let target = &writer.target;
    let mut hosts = writer.previous.hosts.clone();
    // A dual-stack control plane keeps its VIP of the other IP family.
    let plane = target
        .control_plane_after(edits)?
        .filter(|plane| plane.vips.iter().any(|vip| wanted.is_reached_by(&vip.host)));
    hosts.retain(|host| {
        plane.as_ref().is_none_or(|plane| !plane.announces(host) || host.may_share_family(wanted.address))
    });
    hosts.extend_from_slice(moved);
    // Local addresses and the cluster's name appear in objects for other reasons, so they are not searched
    // for.
    let is_everywhere =
        |host: &Host| host.is_local() || ["", target.cluster.name()].contains(&&*host.to_string());
    let mut replaced = Vec::new();
    for host in hosts {
        let stays = wanted.is_reached_by(&host) || writer.request.sans.contains(&host);
        if !stays && !is_everywhere(&host) && !replaced.contains(&host) {
            replaced.push(host);
        }
    }
    Ok(replaced)
}

/// Whether a field configures anything. Status, most metadata and the descriptions in a schema do not.
fn is_input(field: &Field) -> bool {
    let is_bookkeeping = ["/status/", "/metadata/"].iter().any(|part| field.pointer.starts_with(part))
        && (!field.pointer.starts_with("/metadata/annotations/") || field.path.ends_with(LAST_APPLIED));
    !topology::is_schema_description(&field.pointer) && !is_bookkeeping
}
