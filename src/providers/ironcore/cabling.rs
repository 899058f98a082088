//! Holds the host that is thought to be on a port against what the switch hears there.

use super::FAR_END;
use super::interface::{Interface, Neighbour};
use crate::advice::{Note, Result, refusal};
use crate::inventory::switching::{BareMetalHost, Fabric, HostView, PortView, WiringSource};
use crate::inventory::{Inventory, Item};
use crate::net::is_same_host;
use crate::net::mac::Mac;
use crate::providers::switching::CHECK_CABLING;

/// The switch's neighbours on the port, and the one that its annotation expects, which has no expiry.
pub fn heard(inventory: &Inventory, port: &Interface) -> Vec<Neighbour> {
    let expected = port.object.annotation(FAR_END).and_then(|text| text.split_once("::"));
    let expected = expected.map(|(chassis, port)| Neighbour {
        chassis_id: chassis.to_owned(),
        port_id: port.to_owned(),
        ..Neighbour::default()
    });
    let live = Interface::all(inventory).get_live(port.key()).unwrap_or(port);
    live.neighbours.iter().cloned().chain(expected).collect()
}

pub fn names_of(neighbour: &Neighbour) -> impl Iterator<Item = &str> {
    [&neighbour.system_name, &neighbour.chassis_id]
        .into_iter()
        .map(String::as_str)
        .filter(|it| !it.is_empty())
}

/// `host` is the one on the port, or on its bond.
pub fn check(
    fabric: &Fabric,
    port: &Interface,
    view: &PortView,
    host: Option<&BareMetalHost>,
) -> Result<Vec<Note>> {
    let neighbours = heard(fabric.inventory, port);
    let mut notes = Vec::new();
    let place = format!("{} {}", port.device.name, port.spec.name);
    let is_own = |view: &HostView| host.is_some_and(|host| host.object.key == view.host.object.key);
    let is_confirmed = neighbours.iter().any(|it| identify(fabric, it, is_own).is_some_and(is_own));
    let is_typed = view.wiring.as_ref().is_some_and(|wiring| wiring.source == WiringSource::Typed);
    for neighbour in &neighbours {
        if !matches!(neighbour.validation.as_str(), "" | "Verified") {
            return Err(refusal!(
                "{place} is not cabled as planned: its neighbour's validation is {}",
                neighbour.validation
            )
            .hint(format!("check the cabling against the annotation {FAR_END} of {}", port.key())));
        }
        let found = identify(fabric, neighbour, is_own);
        let who = found.map_or_else(
            || names_of(neighbour).next().unwrap_or("a neighbour without a name").to_owned(),
            |view| format!("host {}", view.host.object.key.path()),
        );
        let is_outdated = neighbour.expiration_time.is_some_and(|it| it < fabric.inventory.now);
        let is_doubtful = match found {
            Some(view) if is_own(view) => continue,
            // The status is up to an hour old, so the user's word counts for more than an entry that has expired.
            Some(_) => !(is_typed && is_outdated),
            None if is_confirmed => continue,
            None => view.host.is_some() && !is_typed && neighbour.expiration_time.is_some(),
        };
        if is_doubtful {
            let expected = host.map_or("no host is known to be cabled there".into(), |it| {
                format!("host {} was expected", it.object.key.path())
            });
            return Err(refusal!("the neighbour on {place} is {who}, where {expected}").hint(CHECK_CABLING));
        }
        notes.push(Note::Warning(
            format!("The neighbour on {place} is {who}. Be sure that this is the right port.").into(),
        ));
    }
    Ok(notes)
}

/// By a MAC, or else by a name, which hosts of several namespaces may share.
fn identify<'f, 'a>(
    fabric: &'f Fabric<'a>,
    neighbour: &Neighbour,
    is_own: impl Fn(&HostView) -> bool,
) -> Option<&'f HostView<'a>> {
    let has_name = |view: &&HostView| {
        let mut own = [view.host.object.name()].into_iter().chain(view.machine_name());
        own.any(|own| names_of(neighbour).any(|name| is_same_host(own, name)))
    };
    let by_mac = |id: &String| {
        let mac: Mac = id.parse().ok()?;
        fabric.hosts.iter().find(|view| view.ports.iter().any(|port| port.nic.mac == Some(mac)))
    };
    let by_name = || fabric.hosts.iter().filter(has_name).max_by_key(|view| is_own(view));
    [&neighbour.port_id, &neighbour.chassis_id].into_iter().find_map(by_mac).or_else(by_name)
}
