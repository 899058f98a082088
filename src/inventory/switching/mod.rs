//! Bare-metal hosts, the switch ports that they are cabled to, and the VLANs on those ports.

mod config;
mod fabric;
mod host;
mod limits;
mod network_data;
mod port;
mod reserved;

mod cabling;

pub use config::{BondPart, PortConfig, UpDown};
pub use fabric::{Fabric, HostView, PortView};
pub use host::{BareMetalHost, Hardware, Interface, Neighbour, NicId, NodeReuse, Phase, PhysicalNic, Typed};
pub use limits::{Quota, QuotaSource, Tenant};
pub use network_data::{Bond, HostNeeds, NicNeeds};
pub use port::{
    ApiName, Attachment, Chassis, PortMode, PortRules, PortSetting, PortState, Switch, SwitchPort,
};

pub use cabling::{Cabling, CablingSource, SwitchFinder, is_management_port};
pub use reserved::ReservedVlan;

use super::Table;

#[derive(Clone, Default)]
pub struct Switching {
    pub hosts: Table<BareMetalHost>,
    pub hardware: Table<Hardware>,
    pub attachments: Table<Attachment>,
    pub chassis: Table<Chassis>,
    pub switches: Table<Switch>,
    pub ports: Table<SwitchPort>,
    pub tenants: Table<Tenant>,
    pub quotas: Table<Quota>,
    pub quota_sources: Table<QuotaSource>,
}

impl Switching {
    /// What inspection found on a host.
    pub fn nics_of<'a>(&'a self, host: &'a BareMetalHost) -> &'a [PhysicalNic] {
        let hardware = self.hardware.named(host.object.namespace(), host.object.name()).next();
        hardware.map(|it| &it.nics).filter(|nics| !nics.is_empty()).unwrap_or(&host.nics)
    }
}
