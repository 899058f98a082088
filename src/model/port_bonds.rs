//! What a switch port shares with the other ports of its bond.

use crate::advice::Result;
use crate::inventory::switching::{BareMetalHost, Fabric, PortView};
use crate::providers;

/// The ports of the bond that this port is in on the switches. Empty if the port is in no bond.
pub fn members<'f, 'a>(fabric: &'f Fabric<'a>, port: &PortView) -> Result<Vec<&'f PortView<'a>>> {
    let api = port.switch_port().and_then(|port| providers::switch_api(port.api));
    api.map_or(Ok(Vec::new()), |api| api.bonded(fabric, port))
}

/// The host that is cabled to the port, or to another port of its bond.
pub fn host<'a>(fabric: &Fabric<'a>, port: &PortView<'a>) -> Option<&'a BareMetalHost> {
    port.host.or_else(|| members(fabric, port).ok()?.iter().find_map(|member| member.host))
}

/// Whether the port is that of the boot NIC, or is bonded with it on the switches or in the host's network data.
pub fn carries_boot_nic(fabric: &Fabric, port: &PortView) -> bool {
    let is_bonded_on_host = || {
        let Some(host) = port.host.and_then(|host| fabric.host(&host.object.key)) else { return false };
        let bonds = fabric.needs(host).unwrap_or_default().bonds;
        let own = bonds.iter().filter(|bond| bond.members.contains(&port.nic));
        own.flat_map(|bond| &bond.members).filter_map(|nic| host.port(nic)).any(|member| member.is_boot)
    };
    port.is_boot
        || members(fabric, port).unwrap_or_default().iter().any(|member| member.is_boot)
        || is_bonded_on_host()
}
