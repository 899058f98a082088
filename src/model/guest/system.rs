//! Tells whether a guest is configured by cloud-init, Ignition or Talos.

use crate::inventory::{Cluster, GuestSystem, Inventory, MachineGroup, MachineView};
use crate::object::Key;
use crate::providers::{bootstrap, capi};

/// A machine whose own bootstrap configuration was not read is taken to be like its MachineDeployment or
/// control plane, or else like the rest of its cluster.
pub(super) fn of_machine(inventory: &Inventory, view: &MachineView) -> GuestSystem {
    let own = view.machine.and_then(|machine| stated_by(inventory, machine.bootstrap.as_ref()?));
    own.unwrap_or_else(|| {
        match capi::group_key(view.machine_or_infra()).and_then(|key| inventory.groups.get(&key)) {
            Some(group) => of_group(inventory, group, view.cluster),
            None => of_cluster(inventory, view.cluster),
        }
    })
}

pub(super) fn of_group(
    inventory: &Inventory,
    group: &MachineGroup,
    cluster: Option<&Cluster>,
) -> GuestSystem {
    let Some(template) = &group.bootstrap else {
        return group.guest_system.unwrap_or_else(|| of_cluster(inventory, cluster));
    };
    match stated_by(inventory, template) {
        Some(system) => system,
        None if inventory.coverage.is_live
            && inventory.coverage.is_unread(&template.kind, &template.namespace) =>
        {
            GuestSystem::Unknown
        }
        None => of_cluster(inventory, cluster),
    }
}

/// The guest OS of a cluster. Unless an object says otherwise, it uses cloud-init, which is Cluster API's
/// default.
pub(super) fn of_cluster(inventory: &Inventory, cluster: Option<&Cluster>) -> GuestSystem {
    let Some(cluster) = cluster else { return GuestSystem::default() };
    if let Some(plane) = &cluster.control_plane {
        let stated = inventory.groups.get(plane).and_then(|plane| plane.guest_system);
        let of_kind =
            || bootstrap::system_of_kind(&plane.kind).filter(|system| *system == GuestSystem::Talos);
        return stated.filter(|system| *system != GuestSystem::Unknown).or_else(of_kind).unwrap_or_default();
    }
    let Some(class) = cluster.class.as_ref().and_then(|key| inventory.classes.get(key)) else {
        return GuestSystem::default();
    };
    if class.patches.iter().any(|(path, _)| bootstrap::is_format_field(path)) {
        return GuestSystem::Unknown;
    }
    let of_template = |key: &Key| match inventory.plane_templates.get(key) {
        Some(plane) => Some(plane.guest_system),
        None => stated_by(inventory, key).filter(|system| *system != GuestSystem::Unknown),
    };
    class
        .templates
        .iter()
        .filter_map(of_template)
        .find(|system| *system != GuestSystem::Netplan)
        .unwrap_or_default()
}

/// The guest OS that a bootstrap configuration or its template states, or else that its kind implies.
fn stated_by(inventory: &Inventory, key: &Key) -> Option<GuestSystem> {
    inventory
        .bootstraps
        .get(key)
        .map(|bootstrap| bootstrap.system)
        .or_else(|| bootstrap::system_of_kind(&key.kind))
}
