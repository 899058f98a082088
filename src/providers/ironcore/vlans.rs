//! The VLANs that a switch has, and their VXLAN segments. Neither is ever edited or deleted.

use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::objects::{Segment, VlanObject};
use super::report::{UNIMPLEMENTED, Verdict};
use super::{SEGMENT, VLAN};
use crate::advice::{Note, Result, refusal};
use crate::inventory::{Check, Inventory, Item, Progress};
use crate::net::vlan::{Mapping, Vlan, VlanSet};
use crate::object::{Key, Kind, marks};
use crate::providers::switching::{Changes, draft};

/// A reference has room for 63 characters.
const LONGEST_DEVICE_NAME: usize = 44;
const UNCHANGING: &str =
    "a mapping cannot be edited, and deleting one cuts off every port in it; use its numbers, or unused ones";

pub struct Vlans<'a> {
    inventory: &'a Inventory,
    device: &'a Key,
    objects: Vec<&'a VlanObject>,
}

pub fn mapping_of(inventory: &Inventory, segment: &Segment) -> Option<Mapping> {
    let vlan =
        VlanObject::all(inventory).get(segment.vlan.as_ref()?).filter(|it| it.device == segment.device)?;
    Some(Mapping { vlan: vlan.id, vni: segment.vni })
}

impl<'a> Vlans<'a> {
    pub fn of(inventory: &'a Inventory, device: &'a Key) -> Self {
        let all = VlanObject::all(inventory).in_namespace(&device.namespace);
        Self { inventory, device, objects: all.filter(|it| it.device == *device).collect() }
    }

    /// Nothing upstream checks that a port's VLANs exist.
    pub fn check_present(&self, vlans: &VlanSet) -> Result<Option<Note>> {
        let device = self.device;
        let working = Vec::from_iter(self.objects.iter().filter(|it| !it.report.is_unimplemented()));
        let is_off = |it: &&&&VlanObject| vlans.contains(it.id) && (it.is_down || it.object.is_deleting());
        if let Some(off) = working.iter().find(is_off) {
            let state = if off.is_down { "Down" } else { "being deleted" };
            return Err(refusal!("VLAN {} is {state} on {device}, and would pass no traffic", off.id).hint(
                format!("choose another, or ask the fabric's administrator about {}", off.object.key),
            ));
        }
        let missing = vlans.without(&working.iter().map(|it| it.id).chain([Vlan(1)]).collect());
        // One that `--vni` has made does not mean that the switch's other VLANs have objects too.
        match working.iter().any(|it| !marks::is_ours(&it.object)) {
            _ if missing.is_empty() => Ok(None),
            true => Err(refusal!("{device} lacks {}, so the port would pass no traffic there", missing.phrase())
                .hint("ask the fabric's administrator for the VLAN object; --vni makes one, along with a VXLAN segment")),
            false => Ok(Some(Note::Warning(
                format!("Be sure that {} has {}: no VLAN object says so.", device.name, missing.phrase()).into(),
            ))),
        }
    }

    fn segments(&self) -> impl Iterator<Item = &'a Segment> + use<'a> {
        Segment::all(self.inventory).in_namespace(&self.device.namespace)
    }

    pub fn segment(&self, mapping: Mapping) -> Option<&'a Segment> {
        let is_it =
            |it: &&Segment| it.device == *self.device && mapping_of(self.inventory, it) == Some(mapping);
        self.segments().filter(|it| !it.object.is_deleting()).find(is_it)
    }

    /// Adds the objects that are missing, and what to wait for.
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
                changes.drafts.push(draft(
                    self.inventory,
                    key.clone(),
                    json!({"deviceRef": on_device, "id": vlan}),
                ));
                key
            }
            [VlanObject { object, bridged_by: Some(other), .. }] => {
                return Err(refusal!("{} is still bridged by {SEGMENT} {other}", object.key).hint(UNCHANGING));
            }
            [only] => {
                self.check_present(&VlanSet::from_iter([vlan]))?;
                only.object.key.clone()
            }
            _ => {
                return Err(refusal!("{} has several objects for VLAN {vlan}", self.device)
                    .hint("the fabric's administrator has to settle which one counts"));
            }
        };
        let mut spec = json!({"deviceRef": on_device, "type": "Bridged", "vni": vni, "vlanRef": {"name": vlan_key.name}});
        let model = self.segments().find(|it| it.vni == vni).map_or_else(Map::new, |it| it.shared.clone());
        json_patch::merge(&mut spec, &Value::Object(model));
        let key = self.new_key(SEGMENT, &format!("vni-{vni}"));
        changes.follow.push(self.check(&key, mapping));
        changes.drafts.push(draft(self.inventory, key, spec));
        let effect = format!(
            "All of VLAN {vlan} on {} joins VNI {vni}. Neither undoing this nor `clear` removes the mapping.",
            self.device.name
        );
        changes.notes.push(Note::Effect(effect.into()));
        if !self
            .segments()
            .any(|it| it.device == *self.device && it.report.verdict("Ready") == Verdict::Accepted)
        {
            let warning = format!(
                "No VXLAN segment is known to work on {}. That takes NX-OS, with a tunnel endpoint (NVE); --wait tells whether the switch accepts it.",
                self.device.name
            );
            changes.notes.push(Note::Warning(warning.into()));
        }
        Ok(())
    }

    /// On the other switches too: there, a second meaning would join two tenants' networks or split one.
    fn check_free(&self, mapping: Mapping) -> Result<()> {
        let of_segments = self.segments().filter(|it| it.device == *self.device).map(|it| &it.report);
        if self.objects.iter().map(|it| &it.report).chain(of_segments).any(|it| it.is_unimplemented()) {
            return Err(refusal!("{} would never get the segment: {UNIMPLEMENTED}", self.device)
                .hint("leave --vni out, and map the VLAN on the switch itself"));
        }
        for segment in self.segments() {
            let key = &segment.object.key;
            let place = &segment.device.name;
            let problem = match mapping_of(self.inventory, segment) {
                Some(other) if other.clashes_with(mapping) => {
                    format!("maps VLAN {} to VNI {} on {place}", other.vlan, other.vni)
                }
                Some(other) if other == mapping && segment.device == *self.device => {
                    "is being deleted".into()
                }
                None if segment.vni == mapping.vni => {
                    format!("has VNI {} on {place}, for something else", segment.vni)
                }
                _ => continue,
            };
            return Err(refusal!(
                "VLAN {} cannot be mapped to VNI {}: {key} {problem}",
                mapping.vlan,
                mapping.vni
            )
            .hint(UNCHANGING));
        }
        Ok(())
    }

    /// It follows from the number, so two runs cannot give one VNI two VLANs on a switch.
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
        let goal = format!("{} has VNI {}", self.device.name, mapping.vni);
        let own = key.clone();
        let progress = move |seen: &Inventory| match Segment::all(seen).get(&own) {
            Some(segment) => segment.report.verdict("Ready").progress(&own),
            None => Progress::Failed(format!("{own} has been deleted")),
        };
        Check { key: key.clone(), goal, progress: Rc::new(progress) }
    }
}
