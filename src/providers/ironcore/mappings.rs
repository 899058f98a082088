//! Keeps VLANs and VNIs mapped one to one. The controller checks this only for one VLAN object.

use std::collections::HashMap;

use super::objects::{EvpnInstance, VlanObject};
use super::{EVPN_INSTANCE, VLAN};
use crate::advice::Code;
use crate::inventory::{Inventory, Item, Verification};
use crate::net::vlan::Mapping;
use crate::object::Key;
use crate::providers::switching::Conflict;

/// On a VLAN object that `--vni` has created: the VNI that it was created for. Only one of two runs can create
/// the object, so the other run stops before it maps the VLAN to a second VNI.
pub const INTENDED_VNI: &str = "kubectl-netplan/vni";

pub fn mapping_of(inventory: &Inventory, segment: &EvpnInstance) -> Option<Mapping> {
    let vlan =
        VlanObject::all(inventory).get(segment.vlan.as_ref()?).filter(|it| it.device == segment.device)?;
    Some(Mapping { vlan: vlan.id, vni: segment.vni })
}

/// Verifies that no other run has just created the VLAN object for another VNI.
pub fn is_created_for(vlan: &Key, mapping: Mapping) -> Verification {
    let key = vlan.clone();
    Verification::new(vec![vlan.clone()], move |seen| {
        let vni = VlanObject::all(seen).get(&key)?.object.annotation(INTENDED_VNI)?;
        (vni != mapping.vni.to_string())
            .then(|| format!("another run is mapping VLAN {} to VNI {vni} at the same time", mapping.vlan))
    })
}

/// Verifies that no EVPNInstance contradicts the new one.
pub fn has_no_rival(new: &Key, mapping: Mapping) -> Verification {
    let key = new.clone();
    // The controller needs an EVPNInstance's VLAN object first, so the VLAN objects are read last.
    Verification::new(vec![new.sibling(EVPN_INSTANCE, ""), new.sibling(VLAN, "")], move |seen| {
        let (rival, other) = rival(seen, &key.namespace, mapping)?;
        Some(format!(
            "{} was created at the same time and maps VLAN {} to VNI {}, so no port was changed; ask the \
             switch's administrator to delete either that object or {key}",
            rival.object.key, other.vlan, other.vni
        ))
    })
}

/// An EVPNInstance of the namespace that contradicts the mapping, with its own mapping.
pub fn rival<'a>(
    inventory: &'a Inventory,
    namespace: &str,
    mapping: Mapping,
) -> Option<(&'a EvpnInstance, Mapping)> {
    mapped(inventory)
        .find(|(segment, other)| segment.object.namespace() == namespace && other.clashes_with(mapping))
}

fn mapped(inventory: &Inventory) -> impl Iterator<Item = (&EvpnInstance, Mapping)> {
    EvpnInstance::all(inventory).iter().filter_map(|segment| Some((segment, mapping_of(inventory, segment)?)))
}

/// The EVPNInstances that contradict an earlier one in their namespace.
pub fn conflicts(inventory: &Inventory) -> Vec<Conflict> {
    let mut by_vlan = HashMap::new();
    let mut by_vni = HashMap::new();
    let mut found = Vec::new();
    for (segment, mapping) in mapped(inventory).filter(|(segment, _)| !segment.object.is_deleting()) {
        let key = &segment.object.key;
        let with_same_vlan = *by_vlan.entry((&key.namespace, mapping.vlan)).or_insert((segment, mapping));
        let with_same_vni = *by_vni.entry((&key.namespace, mapping.vni)).or_insert((segment, mapping));
        let mut earlier = [with_same_vlan, with_same_vni].into_iter();
        let Some((rival, other)) = earlier.find(|(_, other)| other.clashes_with(mapping)) else { continue };
        let describe = |segment: &EvpnInstance, Mapping { vlan, vni }| {
            format!("{} maps VLAN {vlan} to VNI {vni} on switch {}", segment.object.key, segment.device.name)
        };
        found.push(Conflict {
            code: Code::VniConflict,
            object: key.clone(),
            message: format!("{}, but {}", describe(segment, mapping), describe(rival, other)),
            advice: format!(
                "Ask the switch's administrator to delete the {EVPN_INSTANCE} that is not wanted. That \
                 interrupts the traffic of its VNI on that switch."
            ),
        });
    }
    found
}
