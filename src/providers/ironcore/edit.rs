//! The new setting of an Interface: how to write it, and how to tell that the switch has it.

use std::rc::Rc;

use serde_json::Value;

use super::checks::device;
use super::interface::Interface;
use super::ports::LINK_STILL_UP;
use super::report::Verdict;
use super::{EXPECTED_NEIGHBOUR_ANNOTATION, INTERFACE, NEIGHBOUR_INTERFACE_LABEL, PAUSED};
use crate::advice::{Command, Failure, Result, refusal};
use crate::inventory::switching::{Fabric, PortMode, PortSetting, ReservedVlan, UpDown};
use crate::inventory::{Check, Inventory, Item, Progress, Verification};
use crate::net::vlan::VlanSet;
use crate::object::{Edit, Key, json, marks};
use crate::providers::switching::PortChange;

const MIN_MTU: u32 = 576;

/// The fields to change on an Interface. An absent field keeps its value.
#[derive(Clone, Default)]
pub struct InterfaceChange {
    pub vlans: Option<PortSetting>,
    pub mtu: Option<Option<u32>>,
    pub admin: Option<UpDown>,
}

impl InterfaceChange {
    pub fn is_met_by(&self, port: &Interface) -> bool {
        self.vlans.as_ref().is_none_or(|vlans| port.carries(vlans))
            && self.mtu.is_none_or(|mtu| port.spec.mtu == mtu)
            && self.admin.is_none_or(|admin| port.spec.admin_state == admin)
    }

    pub fn edit(&self, port: &Interface) -> Result<Edit> {
        let wanted = self.clone();
        let listed = port.spec.switchport.as_ref().map(|it| it.allowed_vlans.clone()).unwrap_or_default();
        let edit = Edit::new(&port.object, move |document| {
            let field = |name| ["spec", "switchport", name];
            // The OpenConfig provider erases a list of ranges when anything else changes.
            let has_ranges =
                json::items(document, "/spec/switchport/allowedVlans").iter().any(Value::is_string);
            if has_ranges {
                json::set_list(document, &field("allowedVlans"), listed.iter().map(|vlan| vlan.0));
            }
            if let Some(vlans) = &wanted.vlans {
                let is_trunk = vlans.mode != PortMode::Access;
                let native = vlans.native.map(|vlan| vlan.0);
                json::set(document, &field("mode"), if is_trunk { "Trunk" } else { "Access" });
                set_or_remove(document, &field("accessVlan"), if is_trunk { None } else { native });
                set_or_remove(document, &field("nativeVlan"), if is_trunk { native } else { None });
                let allowed = if is_trunk { vlans.vlans() } else { VlanSet::default() };
                json::set_list(document, &field("allowedVlans"), allowed.iter().map(|vlan| vlan.0));
            }
            wanted.mtu.into_iter().for_each(|mtu| set_or_remove(document, &["spec", "mtu"], mtu));
            if let Some(admin) = wanted.admin {
                json::set(document, &["spec", "adminState"], if admin == UpDown::Up { "Up" } else { "Down" });
            }
        })?;
        let label = format!("/metadata/labels/{}", NEIGHBOUR_INTERFACE_LABEL.replace('/', "~1"));
        let marks = [
            label,
            json::annotation_pointer(EXPECTED_NEIGHBOUR_ANNOTATION),
            json::annotation_pointer(PAUSED),
        ];
        Ok(marks.iter().fold(edit, |edit, pointer| edit.relying_on(pointer)))
    }

    /// Verifies that all Interfaces of a bond have the setting, although another run may write to them too.
    pub fn verification(&self, whole: &[&Interface]) -> Verification {
        let wanted = self.clone();
        let keys = Vec::from_iter(whole.iter().map(|port| port.key().clone()));
        Verification::new(keys.clone(), move |seen| {
            let differs = |key: &&Key| Interface::all(seen).get(key).is_none_or(|it| !wanted.is_met_by(it));
            let key = keys.iter().find(differs)?;
            Some(format!("someone else changed {key} at the same time, so its bond did not get this setting"))
        })
    }

    pub fn check(&self, port: &Interface) -> Check {
        let wanted = self.clone();
        let key = port.key().clone();
        let is_down = self.admin == Some(UpDown::Down);
        let goal = format!(
            "switch port {} {} is {}",
            port.device.name,
            port.spec.name,
            if is_down { "down" } else { "configured" }
        );
        let progress = move |seen: &Inventory| {
            let Some(port) = Interface::all(seen).get(&key).filter(|it| wanted.is_met_by(it)) else {
                return Progress::Failed(format!(
                    "{key} was changed or deleted by someone else in the meantime"
                ));
            };
            let link = if port.report.is_link_current() { port.report.link() } else { None };
            match (port.report.verdict("Configured"), link) {
                // The controller reads the link only once, straight after it writes to the switch.
                (Verdict::Accepted, Some(UpDown::Up)) if is_down => Progress::Stale(LINK_STILL_UP.into()),
                (Verdict::Accepted, None) if is_down => {
                    Progress::Stale("the controller has not reported the link's state yet".into())
                }
                (verdict, _) => verdict.progress(&key),
            }
        };
        Check { key: port.key().clone(), goal, progress: Rc::new(progress) }
    }
}

fn set_or_remove(document: &mut Value, path: &[&str], value: Option<impl Into<Value>>) {
    match value {
        Some(value) => json::set(document, path, value),
        None => json::remove(document, path),
    }
}

pub fn wanted(fabric: &Fabric, change: &PortChange, whole: &[&Interface]) -> Result<InterfaceChange> {
    let goal = &change.goal;
    let Some(setting) = change.setting() else {
        return Ok(InterfaceChange {
            vlans: Some(idle_setting(fabric.inventory, whole)?),
            ..InterfaceChange::default()
        });
    };
    let mtu = (!goal.keeps_mtu).then_some(setting.mtu);
    if let Some(mtu) = mtu.flatten().filter(|mtu| *mtu < MIN_MTU) {
        return Err(refusal!(
            "the MTU of an {INTERFACE} must be at least {MIN_MTU}, but {mtu} was requested"
        )
        .hint("Give a larger value with --mtu."));
    }
    if !goal.keeps_vlans && setting.vlans() == VlanSet::all() {
        return Err(refusal!(
            "a host's port cannot carry every VLAN, because such a trunk is treated as a link \
             between switches"
        )
        .hint("Tag only the VLANs that the host uses."));
    }
    Ok(InterfaceChange { vlans: (!goal.keeps_vlans).then(|| setting.clone()), mtu, admin: goal.admin })
}

/// The setting of a cleared port: the switch's idle VLAN. Removing `switchport` instead would leave the
/// port up in VLAN 1, and deleting the Interface would reset the port.
fn idle_setting(inventory: &Inventory, whole: &[&Interface]) -> Result<PortSetting> {
    let mut agreed = None;
    for port in whole {
        let key = &port.device;
        let idle = inventory.switching.reserved_on(&device(inventory, port)?.object, ReservedVlan::Idle);
        let name_it = |problem: String| {
            let annotate = Command::kubectl("annotate", key)
                .flag(format!("{}=VLAN", marks::IDLE_VLAN))
                .flag("--overwrite");
            Failure::refused(problem).suggest(
                "Cleared ports move to the switch's idle VLAN, which should be isolated or reach only \
                 the provisioning network. To set it, the switch's administrator replaces VLAN with its \
                 number and runs",
                annotate,
            )
        };
        let idle = idle.transpose().map_err(|problem| {
            name_it(format!("the idle VLAN annotation of {key} is not valid: {problem}"))
        })?;
        let idle = idle.ok_or_else(|| name_it(format!("{key} has no idle VLAN to move the port to")))?;
        if *agreed.get_or_insert(idle) != idle {
            return Err(name_it(format!("{key} and the other switch of the bond have different idle VLANs")));
        }
    }
    Ok(PortSetting::new(agreed, VlanSet::default(), None))
}
