//! The VLANs that a switch has, and their VXLAN segments. Neither is ever edited or deleted.

use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::mappings::{self, mapping_of};
use super::objects::{EvpnInstance, VlanObject};
use super::report::{UNIMPLEMENTED, Verdict};
use super::{EVPN_INSTANCE, VLAN};
use crate::advice::{Note, Result, refusal};
use crate::inventory::{Check, Inventory, Item, Progress};
use crate::net::vlan::{Mapping, Vlan, VlanSet};
use crate::object::{Key, Kind, json, marks};
use crate::providers::switching::{Changes, draft};

/// The longest Device name that is used in a new object's name. A reference to the object allows 63
/// characters.
const LONGEST_DEVICE_NAME: usize = 44;
const MAPPING_IS_IMMUTABLE: &str = "Use the VLAN and VNI of the existing mapping, or a VLAN and VNI that are both unused. A \
    mapping cannot be edited, and deleting it cuts off every port in its VLAN.";

pub struct Vlans<'a> {
    inventory: &'a Inventory,
    device: &'a Key,
    objects: Vec<&'a VlanObject>,
}

impl<'a> Vlans<'a> {
    pub fn of(inventory: &'a Inventory, device: &'a Key) -> Self {
        let all = VlanObject::all(inventory).in_namespace(&device.namespace);
        Self { inventory, device, objects: all.filter(|it| it.device == *device).collect() }
    }

    /// Checks that the switch has these VLANs, which the controller does not check.
    pub fn check_present(&self, vlans: &VlanSet) -> Result<Option<Note>> {
        let device = self.device;
        let working = Vec::from_iter(self.objects.iter().filter(|it| !it.report.is_unimplemented()));
        let is_off = |it: &&&&VlanObject| vlans.contains(it.id) && (it.is_down || it.object.is_deleting());
        if let Some(off) = working.iter().find(is_off) {
            let state = if off.is_down { "Down" } else { "being deleted" };
            return Err(refusal!(
                "VLAN {} is {state} on {device}, so the port would pass no traffic in that VLAN",
                off.id
            )
            .hint(format!(
                "Choose another VLAN, or ask the switch's administrator about {}.",
                off.object.key
            )));
        }
        let missing = vlans.without(&working.iter().map(|it| it.id).chain([Vlan(1)]).collect());
        // A VLAN object that `--vni` created does not imply that the switch's other VLANs have objects too.
        match working.iter().any(|it| !marks::is_ours(&it.object)) {
            _ if missing.is_empty() => Ok(None),
            true => Err(refusal!(
                "{device} has no VLAN object for {}, so the port would pass no traffic there",
                missing.phrase()
            )
            .hint(
                "Ask the switch's administrator to create the VLAN object. If the VLAN should be \
                 mapped to VXLAN, add --vni, which creates both the VLAN object and the mapping.",
            )),
            false => Ok(Some(Note::Warning(
                format!(
                    "Check that switch {} has {}. The plugin cannot check this without VLAN objects, and the \
                     port passes no traffic in a VLAN that the switch does not have.",
                    device.name,
                    missing.phrase()
                )
                .into(),
            ))),
        }
    }

    fn segments(&self) -> impl Iterator<Item = &'a EvpnInstance> + use<'a> {
        EvpnInstance::all(self.inventory).in_namespace(&self.device.namespace)
    }

    pub fn segment(&self, mapping: Mapping) -> Option<&'a EvpnInstance> {
        let is_it =
            |it: &&EvpnInstance| it.device == *self.device && mapping_of(self.inventory, it) == Some(mapping);
        self.segments().filter(|it| !it.object.is_deleting()).find(is_it)
    }

    /// Plans a mapping: adds the missing objects, and the checks that `--wait` follows.
    pub fn map(&self, mapping: Mapping, changes: &mut Changes) -> Result<()> {
        if let Some(segment) = self.segment(mapping) {
            changes.follow.push(self.check(&segment.object.key, mapping));
            return Ok(());
        }
        self.check_free(mapping)?;
        let Mapping { vlan, vni } = mapping;
        let on_device = json!({"name": self.device.name});
        let vlan_key = match Vec::from_iter(self.objects.iter().filter(|it| it.id == vlan))[..] {
            [] => {
                let key = self.new_key(VLAN, &format!("vlan-{vlan}"));
                let mut new = draft(self.inventory, key.clone(), json!({"deviceRef": on_device, "id": vlan}));
                json::annotate(&mut new.document, mappings::INTENDED_VNI, Some(vni.to_string()));
                changes.drafts.push((new, mappings::is_created_for(&key, mapping)));
                key
            }
            [VlanObject { object, bridged_by: Some(other), .. }] => {
                return Err(refusal!("{} is still bridged by {EVPN_INSTANCE} {other}", object.key)
                    .hint(MAPPING_IS_IMMUTABLE));
            }
            [only] => {
                self.check_present(&VlanSet::from_iter([vlan]))?;
                only.object.key.clone()
            }
            _ => {
                return Err(refusal!("{} has several VLAN objects for VLAN {vlan}", self.device)
                    .hint("Ask the switch's administrator to resolve the duplicate VLAN objects."));
            }
        };
        let mut spec = json!({"deviceRef": on_device, "type": "Bridged", "vni": vni, "vlanRef": {"name": vlan_key.name}});
        let model = self.segments().find(|it| it.vni == vni).map_or_else(Map::new, |it| it.shared.clone());
        json_patch::merge(&mut spec, &Value::Object(model));
        let key = self.new_key(EVPN_INSTANCE, &format!("vni-{vni}"));
        changes.follow.push(self.check(&key, mapping));
        let verification = mappings::has_no_rival(&key, mapping);
        changes.drafts.push((draft(self.inventory, key, spec), verification));
        let effect = format!(
            "Every port in VLAN {vlan} on switch {} joins VNI {vni}. Neither the undo command nor \
             `switch-port clear` removes this mapping.",
            self.device.name
        );
        changes.notes.push(Note::Effect(effect.into()));
        if !self
            .segments()
            .any(|it| it.device == *self.device && it.report.verdict("Ready") == Verdict::Accepted)
        {
            let warning = format!(
                "No {EVPN_INSTANCE} on switch {} is Ready, so VXLAN may not work there. VXLAN requires NX-OS \
                 and a tunnel endpoint (NVE). Use --wait to see whether the switch accepts the mapping.",
                self.device.name
            );
            changes.notes.push(Note::Warning(warning.into()));
        }
        Ok(())
    }

    /// Refuses a VLAN or VNI that is mapped differently on any switch of the namespace. A second mapping
    /// would join two tenants' networks or split one network.
    pub fn check_no_rival(&self, mapping: Mapping) -> Result<()> {
        let Some((rival, other)) = mappings::rival(self.inventory, &self.device.namespace, mapping) else {
            return Ok(());
        };
        Err(refusal!(
            "VLAN {} cannot be mapped to VNI {}: {} already maps VLAN {} to VNI {} on switch {}",
            mapping.vlan,
            mapping.vni,
            rival.object.key,
            other.vlan,
            other.vni,
            rival.device.name
        )
        .hint(MAPPING_IS_IMMUTABLE))
    }

    /// Refuses a new mapping that would not reach the switch, or whose VNI is still in use there.
    fn check_free(&self, mapping: Mapping) -> Result<()> {
        let of_segments = self.segments().filter(|it| it.device == *self.device).map(|it| &it.report);
        if self.objects.iter().map(|it| &it.report).chain(of_segments).any(|it| it.is_unimplemented()) {
            return Err(refusal!(
                "the VXLAN mapping would never reach {}, because {UNIMPLEMENTED}",
                self.device
            )
            .hint("Leave out --vni, and map the VLAN on the switch itself."));
        }
        for segment in self.segments() {
            let key = &segment.object.key;
            let place = &segment.device.name;
            let problem = match mapping_of(self.inventory, segment) {
                Some(other) if other == mapping && segment.device == *self.device => {
                    "is being deleted".into()
                }
                None if segment.vni == mapping.vni => {
                    format!("already uses VNI {} on switch {place} for something else", segment.vni)
                }
                _ => continue,
            };
            return Err(refusal!(
                "VLAN {} cannot be mapped to VNI {}: {key} {problem}",
                mapping.vlan,
                mapping.vni
            )
            .hint(MAPPING_IS_IMMUTABLE));
        }
        Ok(())
    }

    /// The key of a new object. The name is derived from the number, so that two runs cannot map one VNI to
    /// two VLANs on a switch.
    fn new_key(&self, kind: Kind, suffix: &str) -> Key {
        let device = &self.device.name;
        let base = if device.len() > LONGEST_DEVICE_NAME { marks::digest(device) } else { device.clone() };
        let is_taken = |key: &Key| {
            VlanObject::all(self.inventory).get(key).is_some()
                || self.segments().any(|it| it.object.key == *key || it.vlan.as_ref() == Some(key))
        };
        let mut key = self.device.sibling(kind, format!("{base}-{suffix}"));
        for number in 2.. {
            if !is_taken(&key) {
                break;
            }
            key.name = format!("{base}-{suffix}-{number}");
        }
        key
    }

    fn check(&self, key: &Key, mapping: Mapping) -> Check {
        let goal = format!("switch {} has VNI {}", self.device.name, mapping.vni);
        let own = key.clone();
        let progress = move |seen: &Inventory| match EvpnInstance::all(seen).get(&own) {
            Some(segment) => segment.report.verdict("Ready").progress(&own),
            None => Progress::Failed(format!("{own} has been deleted")),
        };
        Check { key: key.clone(), goal, progress: Rc::new(progress) }
    }
}
