//! Derives the switches and ports that the rest of the plugin knows, from Devices and Interfaces.

use std::collections::HashMap;

use super::api::NAME;
use super::bond::BondIndex;
use super::interface::{Interface, spelling};
use super::mappings::mapping_of;
use super::objects::{Device, EvpnInstance};
use super::report::{UNIMPLEMENTED, Verdict};
use super::restrictions::PortRestrictions;
use crate::inventory::switching::{
    BondPart, PortConfig, PortRules, PortState, ReservedVlan, Switch, SwitchPort, UpDown,
};
use crate::inventory::{Entry, Inventory, Item};
use crate::net::vlan::Mapping;
use crate::object::Key;

pub const LINK_STILL_UP: &str = "the link is still reported up (on NX-OS, IronCore's network-operator reports success \
    without shutting down a port that is in no bond); if it stays up, shut the port down on the \
    switch itself";

pub fn derive(inventory: &mut Inventory) {
    let devices = Device::all(inventory);
    let mut interfaces = HashMap::new();
    let mut segments = HashMap::new();
    for interface in Interface::all(inventory).iter() {
        interfaces.entry(&interface.device).or_insert_with(Vec::new).push(interface);
    }
    for segment in EvpnInstance::all(inventory).iter() {
        segments
            .entry(&segment.device)
            .or_insert_with(Vec::new)
            .extend(mapping_of(inventory, segment).zip(Some(segment)));
    }
    // A manifest has no status, and the OpenConfig provider may report no hostname.
    let hostnames = Vec::from_iter(devices.iter().map(|Device { object, .. }| {
        (
            devices.get_live(&object.key).and_then(|it| it.hostname.as_deref()).unwrap_or(object.name()),
            &object.key,
        )
    }));
    let mut entries = Vec::from_iter(devices.iter().zip(&hostnames).map(|(device, (hostname, key))| {
        let own = interfaces.get(key).into_iter().flatten();
        let ports =
            own.map(|it| (it.object.name().to_owned(), PortRules::open(it.spec.name.clone()))).collect();
        let object = device.object.clone();
        let hostname = Some((*hostname).to_owned());
        Entry::new(Switch { object, api: NAME, hostname, spelling, ports })
    }));
    let bars = PortRestrictions::new(inventory, hostnames);
    for (device, siblings) in &interfaces {
        let segments = segments.get(device).map_or(&[][..], Vec::as_slice);
        let switch = OneSwitch { inventory, bars: &bars, device, siblings, segments };
        entries.extend(siblings.iter().map(|interface| Entry::new(switch.port(interface))));
    }
    entries.into_iter().for_each(|entry| entry.add_to(inventory));
    let index = BondIndex::new(inventory);
    inventory.private.insert(index);
}

struct OneSwitch<'s> {
    inventory: &'s Inventory,
    bars: &'s PortRestrictions<'s>,
    device: &'s Key,
    siblings: &'s [&'s Interface],
    segments: &'s [(Mapping, &'s EvpnInstance)],
}

impl OneSwitch<'_> {
    fn port(&self, port: &Interface) -> SwitchPort {
        let bond = self.siblings.iter().copied().find(|it| it.has_member(port));
        let leader = bond.unwrap_or(port);
        let live = Interface::all(self.inventory).get_live(port.key());
        let of_bond = || {
            Some(format!("is in bond {}, which {}", bond?.object.name(), self.bars.of(bond?, self.siblings)?))
        };
        let setting = leader.setting();
        let carried = leader.setting().vlans();
        let mut segments = Vec::from_iter(self.segments.iter().filter(|(it, _)| carried.contains(it.vlan)));
        segments.sort_by_key(|(mapping, _)| mapping.vlan);
        let is_shut = [port, leader].iter().any(|it| it.spec.admin_state == UpDown::Down);
        let mut config = PortConfig {
            setting,
            idle_vlan: Device::all(self.inventory).get(self.device).and_then(|device| {
                self.inventory.switching.reserved_on(&device.object, ReservedVlan::Idle)?.ok()
            }),
            admin: if is_shut { UpDown::Down } else { UpDown::Up },
            link: live.and_then(|it| it.report.link()),
            has_neighbour: live.is_some_and(|it| {
                it.neighbours.iter().any(|it| it.expiration_time.is_none_or(|end| end > self.inventory.now))
            }),
            is_physical: port.is_physical(),
            bond: leader.is_bond().then(|| leader.key().clone()),
            bond_parts: bond.into_iter().flat_map(|bond| [bond, port].map(bond_part)).collect(),
            mappings: segments.iter().map(|(mapping, _)| *mapping).collect(),
            restriction: self.bars.of(port, self.siblings).or_else(of_bond),
            progress: (PortState::Applied, None),
        };
        let of_segments = segments.iter().map(|(_, it)| (it.report.verdict("Ready"), &it.object.key));
        let verdicts = [leader, port].map(|it| (self.verdict(it), it.key()));
        let worst = of_segments.chain(verdicts).max_by(|a, b| a.0.cmp(&b.0));
        config.progress = progress(port, leader, &config, worst.unwrap_or((Verdict::Accepted, port.key())));
        SwitchPort {
            object: port.object.clone(),
            api: NAME,
            switch: Some(self.device.clone()),
            physical_name: Some(port.spec.name.clone()),
            config: Some(config),
            attachment: None,
            is_idle: true,
        }
    }

    /// The controller's verdict on a port. The live object's status applies to a manifest only if both have
    /// the same spec.
    fn verdict(&self, port: &Interface) -> Verdict {
        let live = Interface::all(self.inventory).get_live(port.key()).filter(|live| live.spec == port.spec);
        live.map_or_else(Verdict::waiting, |live| live.report.verdict("Configured"))
    }
}

fn bond_part(part: &Interface) -> BondPart {
    BondPart {
        key: part.key().clone(),
        is_member: !part.is_bond(),
        setting: part.setting(),
        admin: part.spec.admin_state,
    }
}

/// The port's state and its reason. `worst` is the worst verdict on the port, its bond and its
/// EVPNInstances.
fn progress(
    port: &Interface,
    leader: &Interface,
    config: &PortConfig,
    worst: (Verdict, &Key),
) -> (PortState, Option<String>) {
    let about =
        |text: &str| if worst.1 == port.key() { text.to_owned() } else { format!("{}: {text}", worst.1) };
    let is_switched = leader.spec.switchport.is_some();
    let (state, reason) = match &worst.0 {
        Verdict::Rejected(error) => (PortState::Failed, about(error)),
        Verdict::NotImplemented => (PortState::Inert, about(UNIMPLEMENTED)),
        _ if !is_switched && config.admin == UpDown::Up => return (PortState::Unattached, None),
        Verdict::Pending(why) => (PortState::Pending, about(why)),
        _ if config.admin == UpDown::Down && config.link == Some(UpDown::Up) => {
            (PortState::Unverified, LINK_STILL_UP.into())
        }
        _ if is_switched && port.is_on_ios_xr() => {
            (PortState::Inert, "IronCore's IOS-XR provider ignores VLANs".into())
        }
        _ if is_switched && !config.setting.has_vlans() => {
            (PortState::Unverified, "the port's VLAN list is managed outside IronCore".into())
        }
        _ if port.spec.switchport.is_some() && !port.setting().has_vlans_of(&config.setting) => (
            PortState::Unverified,
            format!(
                "the port's own Interface has {}, which differs from the setting of its bond",
                port.setting()
            ),
        ),
        Verdict::Accepted => return (PortState::Applied, None),
    };
    (state, Some(reason))
}
