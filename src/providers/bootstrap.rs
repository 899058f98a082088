//! Bootstrap configurations and their templates, which show what configures the network in a guest OS.

use serde_json::Value;

use super::external_uses::servers;
use super::{Decoded, KindGroup, Reader};
use crate::inventory::{Bootstrap, Entry, GuestSystem};
use crate::object::{Body, Kind, Object, json};

const GROUP: &str = "bootstrap.cluster.x-k8s.io";
/// The name prefixes of the kinds whose configuration goes to cloud-init, unless it asks for Ignition.
const OF_CLOUD_INIT: [&str; 4] = ["Kubeadm", "RKE2", "KThrees", "K0s"];
const FORMAT_FIELDS: [&str; 3] = ["/format", "/kubeadmConfigSpec/format", "/agentConfig/format"];
/// k0s has no format field, and uses Ignition where one of these is set.
const IGNITION_FIELDS: [&str; 4] =
    ["/ignition", "/k0sConfigSpec/ignition", "/provisioner/ignition", "/k0sConfigSpec/provisioner/ignition"];

pub(super) const fn template_reader(name: &'static str) -> Reader {
    Reader::new(Kind::known(GROUP, name), KindGroup::BootstrapTemplates, template)
}

/// The reader of a bootstrap configuration. A cluster has one for each Machine, so they are read only from
/// files.
pub(super) const fn config_reader(name: &'static str) -> Reader {
    Reader::new(Kind::known(GROUP, name), KindGroup::BootstrapConfigs, config)
}

fn template(object: Object, body: Body) -> Decoded {
    let servers = servers::named_by(&object, body);
    let system = system_in(&object.key.kind, &body.field("spec.template.spec")?);
    Ok(Entry::new(Bootstrap { object, system }).with_external_uses(servers))
}

fn config(object: Object, body: Body) -> Decoded {
    let system = system_in(&object.key.kind, &body.spec()?);
    Ok(Entry::new(Bootstrap { object, system }))
}

/// The system of a kind of bootstrap configuration or control plane. Absent where the object's spec decides.
pub fn system_of_kind(kind: &Kind) -> Option<GuestSystem> {
    if kind.name().starts_with("Talos") {
        Some(GuestSystem::Talos)
    } else if OF_CLOUD_INIT.iter().any(|prefix| kind.name().starts_with(prefix)) {
        None
    } else {
        Some(GuestSystem::Unknown)
    }
}

/// Whether a ClusterClass patch with this path can choose the format of the bootstrap data.
pub fn is_format_field(path: &str) -> bool {
    FORMAT_FIELDS
        .iter()
        .chain(&IGNITION_FIELDS)
        .any(|field| path.strip_prefix("/spec/template/spec") == Some(field))
}

/// The system that the spec of a bootstrap configuration or control plane asks for.
pub(super) fn system_in(kind: &Kind, spec: &Value) -> GuestSystem {
    if let Some(system) = system_of_kind(kind) {
        return system;
    }
    let has_ignition_field = IGNITION_FIELDS.iter().any(|field| spec.pointer(field).is_some());
    match FORMAT_FIELDS.iter().find_map(|field| json::text(spec, field)) {
        Some("ignition") => GuestSystem::Ignition,
        None if has_ignition_field && kind.name().starts_with("K0s") => GuestSystem::Ignition,
        None | Some("cloud-config") => GuestSystem::Netplan,
        Some(_) => GuestSystem::Unknown,
    }
}
