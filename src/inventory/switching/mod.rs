//! Bare-metal hosts, the switch ports that they are cabled to, and the VLANs on those ports.

mod fabric;
mod host;
mod limits;
mod network_data;
mod port;

mod wiring;

pub use fabric::{Fabric, HostView, PortView};
pub use host::{Hardware, Host, Interface, Neighbour, NicId, Phase, PhysicalNic, Typed};
pub use limits::{Quota, QuotaSource, Tenant, VLANS_ANNOTATION};
pub use network_data::{DataLink, DataTemplate, LinkKind, MacSource, Need, Needs};
pub use port::{ApiName, Attachment, Chassis, Mode, PortRules, Setting, State, Switch, SwitchPort};

pub use wiring::{Known, Wiring};

use super::Table;

#[derive(Default)]
pub struct Switching {
    pub hosts: Table<Host>,
    pub hardware: Table<Hardware>,
    pub data_templates: Table<DataTemplate>,
    pub attachments: Table<Attachment>,
    pub chassis: Table<Chassis>,
    pub switches: Table<Switch>,
    pub ports: Table<SwitchPort>,
    pub tenants: Table<Tenant>,
    pub quotas: Table<Quota>,
    pub quota_sources: Table<QuotaSource>,
}
