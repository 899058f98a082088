//! Compares the host that is expected on a port with the LLDP neighbours that the switch reports there.

use super::EXPECTED_NEIGHBOUR_ANNOTATION;
use super::interface::{Interface, Neighbour};
use crate::advice::{Note, Result, refusal};
use crate::inventory::switching::{BareMetalHost, CablingSource, Fabric, HostView, PortView};
use crate::inventory::{Inventory, Item};
use crate::net::is_same_host;
use crate::net::mac::Mac;
use crate::providers::switching::CHECK_CABLING;

/// The port's LLDP neighbours, and the neighbour that the port's annotation expects, which never expires.
pub fn lldp_neighbours(inventory: &Inventory, port: &Interface) -> Vec<Neighbour> {
    let expected =
        port.object.annotation(EXPECTED_NEIGHBOUR_ANNOTATION).and_then(|text| text.split_once("::"));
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

/// Refuses a port on which the switch sees something other than `host`, which is the host on the port or on
/// its bond.
pub fn check(
    fabric: &Fabric,
    port: &Interface,
    view: &PortView,
    host: Option<&BareMetalHost>,
) -> Result<Vec<Note>> {
    let neighbours = lldp_neighbours(fabric.inventory, port);
    let mut notes = Vec::new();
    let place = format!("{} {}", port.device.name, port.spec.name);
    let is_own = |view: &HostView| host.is_some_and(|host| host.object.key == view.host.object.key);
    let is_confirmed = neighbours.iter().any(|it| identify(fabric, it, is_own).is_some_and(is_own));
    let is_typed = view.cabling.as_ref().is_some_and(|cabling| cabling.source == CablingSource::Typed);
    for neighbour in &neighbours {
        if !matches!(neighbour.validation.as_str(), "" | "Verified") {
            return Err(refusal!(
                "switch port {place} is not cabled as planned: the validation of its LLDP neighbour \
                 reports {}",
                neighbour.validation
            )
            .hint(format!(
                "Compare the cables with the annotation {EXPECTED_NEIGHBOUR_ANNOTATION} of {}.",
                port.key()
            )));
        }
        let found = identify(fabric, neighbour, is_own);
        let who = found.map_or_else(
            || names_of(neighbour).next().unwrap_or("an unnamed device").to_owned(),
            |view| view.host.object.key.to_string(),
        );
        let is_outdated = neighbour.expiration_time.is_some_and(|it| it < fabric.inventory.now);
        let is_doubtful = match found {
            Some(view) if is_own(view) => continue,
            // The status can be an hour old, so entered cabling overrides a neighbour entry that has
            // expired.
            Some(_) => !(is_typed && is_outdated),
            None if is_confirmed => continue,
            None => view.host.is_some() && !is_typed && neighbour.expiration_time.is_some(),
        };
        if is_doubtful {
            let expected = host.map_or("no host is known to be cabled there".into(), |it| {
                format!("{} was expected", it.object.key)
            });
            return Err(refusal!("the switch has {who} as the neighbour on port {place}, but {expected}")
                .hint(CHECK_CABLING));
        }
        notes.push(Note::Warning(
            format!(
                "The switch has {who} as the neighbour on port {place}. Check that this is the right port."
            )
            .into(),
        ));
    }
    Ok(notes)
}

/// Finds the host that a neighbour is: by a MAC, or else by a name, which hosts in several namespaces may
/// share.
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
