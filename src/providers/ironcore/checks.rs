//! Finds the Interface of a port, and refuses one that must not or would not change.

use super::api::NAME;
use super::bars::profile_key;
use super::interface::Interface;
use super::objects::{Device, Profile};
use super::{DEVICE, INTERFACE, PAUSED, READERS};
use crate::advice::{Failure, Result, refusal, words};
use crate::inventory::switching::Fabric;
use crate::inventory::{Inventory, Item};
use crate::object::{Key, Kind};
use crate::providers::switching::{GIVE_WIRING, PortChange};

/// An Interface is never created: that would overwrite what was set on the switch by hand.
pub fn interface<'a>(fabric: &Fabric<'a>, change: &PortChange) -> Result<&'a Interface> {
    let inventory = fabric.inventory;
    let wiring = change.wiring()?;
    if let Some(own) = wiring.switch_port.and_then(|port| Interface::all(inventory).get(&port.object.key)) {
        return Ok(own);
    }
    check_readable(inventory, "")
        .map_err(|it| it.hint("if another API sets this port, name it with --api"))?;
    Err(match Vec::from_iter(wiring.switches.iter().filter(|it| it.api == NAME))[..] {
        [] => {
            let guess =
                words::did_you_mean(&wiring.switch, Device::all(inventory).iter().map(|it| it.object.name()));
            refusal!("no {DEVICE} is known as {}{guess}", wiring.switch)
                .hint(format!("{GIVE_WIRING}; --switch takes [NAMESPACE/]NAME"))
        }
        [switch] if wiring.switches.len() == 1 => {
            let ports = words::some_of(switch.ports.values().map(|it| &it.physical_name), 8);
            refusal!("{} has no {INTERFACE} for port {}", switch.object.key, wiring.port)
                .hint("ask the fabric's administrator for one: a new one resets what was set on the switch by hand")
                .hints((!ports.is_empty()).then(|| format!("it has them for: {ports}").into()))
        }
        _ => {
            let switches = words::some_of(wiring.switches.iter().map(|it| &it.object.key), 4);
            refusal!("several switches are known as {}: {switches}", wiring.switch)
                .hint("say which, with --switch NAMESPACE/NAME and --port")
        }
    })
}

/// Any of these objects may be what makes a port an uplink, or half a bond. An empty namespace stands for all.
pub fn check_readable(inventory: &Inventory, namespace: &str) -> Result<()> {
    READERS.iter().try_for_each(|reader| check_read(inventory, &reader.kind, namespace))
}

pub fn check_read(inventory: &Inventory, kind: &Kind, namespace: &str) -> Result<()> {
    if let Some(gap) = inventory.coverage.gap(kind).filter(|_| inventory.coverage.is_unread(kind, namespace))
    {
        return Err(refusal!("what the port is for is unknown: {}", gap.reason).hint(format!(
            "you need to list {} in every namespace, as the role netplan-viewer does",
            kind.qualified()
        )));
    }
    let mut malformed = inventory.malformed.iter().filter(|(key, it)| it.is_unread && key.kind == *kind);
    if let Some((key, it)) = malformed.find(|(key, _)| namespace.is_empty() || key.namespace == namespace) {
        return Err(refusal!("what the port is for is unknown, since {key} cannot be read: {}", it.problem)
            .hint("mend it first"));
    }
    Ok(())
}

pub fn device<'a>(inventory: &'a Inventory, port: &Interface) -> Result<&'a Device> {
    Device::all(inventory).get(&port.device).ok_or_else(|| missing(&port.device, port))
}

fn missing(key: &Key, port: &Interface) -> Failure {
    let advice = if port.object.is_from_file() {
        "add it with another -f"
    } else {
        "the controller does nothing until it exists"
    };
    refusal!("cannot find {key}, which {} refers to", port.key()).hint(advice)
}

pub fn check_settable(fabric: &Fabric, port: &Interface) -> Result<()> {
    let inventory = fabric.inventory;
    let name = format!("{} {} ({})", port.device.name, port.spec.name, port.key());
    if let Some(bar) =
        fabric.switching().ports.get(port.key()).and_then(|it| it.config.as_ref()?.bar.as_ref())
    {
        return Err(refusal!("{name} {bar}").hint(
            "only hosts' switched ports are set here; check the wiring, or ask the fabric's administrator",
        ));
    }
    if let Some(key) = profile_key(port).filter(|key| Profile::all(inventory).get(key).is_none()) {
        return Err(missing(&key, port));
    }
    let device = device(inventory, port)?;
    let live = Interface::all(inventory).get_live(port.key()).unwrap_or(port);
    let hindrance = match Device::all(inventory).get_live(&port.device).unwrap_or(device).hindrance() {
        _ if port.object.is_deleting() => "it is being deleted".into(),
        Some(hindrance) => format!("{} {hindrance}", port.device),
        None if port.object.annotations.contains_key(PAUSED) => {
            format!("it is paused by the annotation {PAUSED}")
        }
        None => match live.report.pause() {
            Some(why) => format!("it is paused: {why}"),
            None => return Ok(()),
        },
    };
    Err(refusal!("{name} would not change now, but at some later moment: {hindrance}")
        .hint("try again once that is over"))
}
