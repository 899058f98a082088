//! The idle and provisioning VLANs, which belong to the site and to no tenant.

use super::{PortView, Switching};
use crate::inventory::Flaws;
use crate::net::Invalid;
use crate::net::vlan::Vlan;
use crate::object::{Object, marks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ReservedVlan {
    #[strum(to_string = "provisioning VLAN")]
    Provisioning,
    #[strum(to_string = "idle VLAN")]
    Idle,
}

impl ReservedVlan {
    pub const ALL: [Self; 2] = [Self::Provisioning, Self::Idle];

    pub fn annotation(self) -> &'static str {
        match self {
            Self::Provisioning => marks::PROVISIONING_VLAN,
            Self::Idle => marks::IDLE_VLAN,
        }
    }

    /// The VLAN that a switch or Namespace names for this purpose.
    pub fn named_by(self, object: &Object) -> Option<Result<Vlan, Invalid>> {
        object.annotation(self.annotation()).map(str::parse)
    }

    /// What is wrong with the reserved VLANs that a switch or Namespace names.
    pub fn flaws(object: &Object) -> Flaws {
        let mut flaws = Flaws::of(object);
        for purpose in Self::ALL {
            if let Some(Err(problem)) = purpose.named_by(object) {
                let annotation = purpose.annotation();
                let value = object.annotation(annotation).unwrap_or_default();
                flaws.add_for_value(value, format!("in the annotation {annotation}, {problem}"));
            }
        }
        flaws
    }
}

impl Switching {
    /// The reserved VLAN of a switch: the VLAN that the switch names, or else the VLAN that its Namespace names.
    pub fn reserved_on(&self, switch: &Object, purpose: ReservedVlan) -> Option<Result<Vlan, Invalid>> {
        purpose.named_by(switch).or_else(|| purpose.named_by(&self.tenant(switch.namespace())?.object))
    }

    /// The provisioning VLAN of a port's switch. A switch need not have an object, so the host's Namespace
    /// can name the VLAN too.
    pub fn provisioning_vlan(&self, port: &PortView) -> Option<Result<Vlan, Invalid>> {
        let purpose = ReservedVlan::Provisioning;
        let of_switch = self.switch_objects(port).find_map(|switch| self.reserved_on(switch, purpose));
        of_switch.or_else(|| purpose.named_by(&self.tenant(port.host?.object.namespace())?.object))
    }

    /// The objects that stand for a port's switch, under any API.
    pub fn switch_objects<'s>(&'s self, port: &PortView) -> impl Iterator<Item = &'s Object> + use<'s> {
        let listing = port.switch_port().and_then(|port| self.switches.get(port.switch.as_ref()?));
        let mac = port.cabling.as_ref().and_then(|cabling| cabling.chassis);
        let by_mac = self.chassis.iter().filter(move |chassis| mac.is_some() && chassis.mac == mac);
        listing.map(|switch| &switch.object).into_iter().chain(by_mac.map(|chassis| &chassis.object))
    }
}
