//! Finds the Interface of a port, and refuses one that must not or would not change.

use super::api::NAME;
use super::interface::Interface;
use super::objects::{Device, InterfaceConfig};
use super::restrictions::profile_key;
use super::{DEVICE, INTERFACE, PAUSED, READERS};
use crate::advice::{Failure, Result, refusal, words};
use crate::inventory::switching::{Fabric, PortView};
use crate::inventory::{Inventory, Item};
use crate::object::{Key, Kind};
use crate::providers::switching::{GIVE_NAMESPACED_SWITCH, cabling};

/// Finds the port's Interface. A missing Interface is never created, because that would overwrite what was
/// configured on the switch by hand.
pub fn interface<'a>(fabric: &Fabric<'a>, port: &PortView) -> Result<&'a Interface> {
    let inventory = fabric.inventory;
    let cabling = cabling(port)?;
    if let Some(own) = cabling.switch_port.and_then(|port| Interface::all(inventory).get(&port.object.key)) {
        return Ok(own);
    }
    check_readable(inventory, "")
        .map_err(|it| it.hint("If IronCore does not manage this port, choose the port's API with --api."))?;
    Err(match Vec::from_iter(cabling.switches.iter().filter(|it| it.api == NAME))[..] {
        [] => {
            let guess = words::did_you_mean(
                &cabling.switch,
                Device::all(inventory).iter().map(|it| it.object.name()),
            );
            refusal!("no {DEVICE} has the name or hostname {}{guess}", cabling.switch)
                .hint(GIVE_NAMESPACED_SWITCH)
        }
        [switch] if cabling.switches.len() == 1 => {
            let ports = words::some_of(switch.ports.values().map(|it| &it.physical_name), 8);
            refusal!("{} has no {INTERFACE} for port {}", switch.object.key, cabling.port)
                .hint(
                    "Ask the switch's administrator to create the Interface. The plugin does not \
                     create it, because a new Interface resets anything that was configured on the \
                     port by hand.",
                )
                .hints(
                    (!ports.is_empty())
                        .then(|| format!("The Device has Interfaces for these ports: {ports}.").into()),
                )
        }
        _ => {
            let switches = words::some_of(cabling.switches.iter().map(|it| &it.object.key), 4);
            refusal!("several switches have the name or hostname {}: {switches}", cabling.switch)
                .hint("Choose the switch with --switch NAMESPACE/NAME, and give the port with --port.")
        }
    })
}

/// Fails unless all of IronCore's kinds were read, because any of their objects may show that a port is an
/// uplink or part of a bond. An empty namespace stands for all namespaces.
pub fn check_readable(inventory: &Inventory, namespace: &str) -> Result<()> {
    READERS.iter().try_for_each(|reader| check_read(inventory, &reader.kind, namespace))
}

pub fn check_read(inventory: &Inventory, kind: &Kind, namespace: &str) -> Result<()> {
    if inventory.coverage.is_unread(kind, namespace)
        && let Some(gap) = inventory.coverage.gap(kind)
    {
        return Err(refusal!("cannot check whether the port is safe to change: {}", gap.reason).hint(
            format!(
                "You need permission to list {} in every namespace. The role netplan-viewer grants it.",
                kind.qualified()
            ),
        ));
    }
    let mut malformed = inventory.malformed.iter().filter(|(key, it)| it.is_unread && key.kind == *kind);
    if let Some((key, it)) = malformed.find(|(key, _)| namespace.is_empty() || key.namespace == namespace) {
        return Err(refusal!(
            "cannot check whether the port is safe to change, because {key} cannot be read: {}",
            it.problem
        )
        .hint(format!("Correct {key}, and then run the command again.")));
    }
    Ok(())
}

pub fn device<'a>(inventory: &'a Inventory, port: &Interface) -> Result<&'a Device> {
    Device::all(inventory).get(&port.device).ok_or_else(|| missing(&port.device, port))
}

fn missing(key: &Key, port: &Interface) -> Failure {
    let advice = if port.object.is_from_file() {
        "Add the missing object's manifest with another -f."
    } else {
        "Ask the switch's administrator to create the missing object. IronCore's network-operator \
         does not configure the port without it."
    };
    refusal!("cannot find {key}, which {} refers to", port.key()).hint(advice)
}

fn name(port: &Interface) -> String {
    format!("switch port {} {} ({})", port.device.name, port.spec.name, port.key())
}

pub fn check_is_for_hosts(fabric: &Fabric, port: &Interface) -> Result<()> {
    if let Some(restriction) =
        fabric.switching().ports.get(port.key()).and_then(|it| it.config.as_ref()?.restriction.as_ref())
    {
        return Err(refusal!("{} {restriction}", name(port)).hint(
            "The plugin changes only ordinary switched ports that hosts are cabled to. Check that this \
             is the right port, or ask the switch's administrator to change it.",
        ));
    }
    Ok(())
}

pub fn check_settable(fabric: &Fabric, port: &Interface) -> Result<()> {
    let inventory = fabric.inventory;
    let name = name(port);
    check_is_for_hosts(fabric, port)?;
    if let Some(key) = profile_key(port).filter(|key| InterfaceConfig::all(inventory).get(key).is_none()) {
        return Err(missing(&key, port));
    }
    let device = device(inventory, port)?;
    let live = Interface::all(inventory).get_live(port.key()).unwrap_or(port);
    let why_not_reconciled =
        match Device::all(inventory).get_live(&port.device).unwrap_or(device).why_not_reconciled() {
            _ if port.object.is_deleting() => "the Interface is being deleted".into(),
            Some(why_not_reconciled) => format!("{} {why_not_reconciled}", port.device),
            None if port.object.annotations.contains_key(PAUSED) => {
                format!("the Interface is paused by the annotation {PAUSED}")
            }
            None => match live.report.pause() {
                Some(why) => format!("the Interface is paused: {why}"),
                None => return Ok(()),
            },
        };
    Err(refusal!("{name} cannot be changed now, because {why_not_reconciled}").hint(
        "Run the command again once this is resolved. A change that was stored now could reach \
         the switch at an unexpected time.",
    ))
}
