//! IronCore's network-operator, which writes Interfaces, VLANs and VXLAN segments to real switches.

mod api;
mod bond;
mod cabling;
mod checks;
mod consequences;
mod edit;
mod interface;
mod mappings;
mod objects;
mod ports;
mod report;
mod restrictions;
#[cfg(test)]
mod tests;
mod vlans;

use super::{KindGroup, Provider, Reader};
use crate::object::Kind;

const GROUP: &str = "networking.metal.ironcore.dev";
const NX_OS: &str = "nx.cisco.networking.metal.ironcore.dev";

const DEVICE: Kind = Kind::known(GROUP, "Device");
const INTERFACE: Kind = Kind::known(GROUP, "Interface");
const VLAN: Kind = Kind::known(GROUP, "VLAN");
const EVPN_INSTANCE: Kind = Kind::known(GROUP, "EVPNInstance");
const ETHERNET_SEGMENT: Kind = Kind::known(GROUP, "EthernetSegment");
const VPC_DOMAIN: Kind = Kind::known(NX_OS, "VPCDomain");
const INTERFACE_CONFIG: Kind = Kind::known(NX_OS, "InterfaceConfig");

/// The annotation that pauses an object, whatever its value.
const PAUSED: &str = "networking.metal.ironcore.dev/paused";
/// The label that names the Interface at the other end of the cable.
const NEIGHBOUR_INTERFACE_LABEL: &str = "networking.metal.ironcore.dev/interface-neighbor";
/// The annotation that names an expected neighbour that is not an Interface, as `CHASSIS-OR-NAME::PORT`.
const EXPECTED_NEIGHBOUR_ANNOTATION: &str = "networking.metal.ironcore.dev/interface-neighbor-raw";

pub(super) static PROVIDER: Provider =
    Provider { switch_api: Some(&api::IronCore), derive: ports::derive, ..Provider::reading(&READERS) };
static READERS: [Reader; 7] = [
    Reader::new(DEVICE, KindGroup::SharedSwitches, objects::device),
    Reader::new(INTERFACE, KindGroup::SharedSwitches, interface::read),
    Reader::new(VLAN, KindGroup::SharedSwitches, objects::vlan),
    Reader::new(EVPN_INSTANCE, KindGroup::SharedSwitches, objects::segment),
    Reader::new(ETHERNET_SEGMENT, KindGroup::SharedSwitches, objects::ethernet_segment),
    Reader::new(VPC_DOMAIN, KindGroup::SharedSwitches, objects::pairing),
    Reader::new(INTERFACE_CONFIG, KindGroup::SharedSwitches, objects::profile),
];
