//! What `template` needs to know about a provider whose Machines get their networks from a
//! Metal3DataTemplate.

use std::net::IpAddr;

use serde_json::Value;

use crate::advice::Result;
use crate::inventory::{DataTemplate, Inventory, Pool};
use crate::net::{Family, Route, RouteSelector};

pub trait BareMetalProvider: Sync {
    /// Makes the changes of one command together, because the links share a default route and name servers.
    fn set_links(
        &self,
        inventory: &Inventory,
        template: &DataTemplate,
        changes: &[LinkChange],
    ) -> Result<ChangedLinks>;

    /// The same data template in an older API version, if the schema of its own version is known to reject it.
    fn in_older_version(&self, data_template: &Value) -> Option<Value>;

    /// The JSON Pointers to the fields of a machine template that decide its networks.
    fn network_fields(&self) -> [&'static str; 2];

    /// The JSON Pointer to the name of the data template in a machine template.
    fn data_template_name(&self) -> &'static str;
}

pub struct LinkChange<'a> {
    /// The link's name. If the data template has no such link, one is added for the host's NIC of this name.
    pub link: &'a str,
    /// The new IP configuration of each IP family. A family that is not listed stays as it is.
    pub sources: Vec<(Family, LinkIpConfiguration<'a>)>,
    /// The name servers, which replace those of the whole data template.
    pub nameservers: &'a [IpAddr],
    /// The routes to add. Each replaces the link's routes to the same destination.
    pub routes: &'a [Route],
    pub removed_routes: &'a [RouteSelector],
    pub mtu: Option<u32>,
}

pub struct ChangedLinks {
    /// The data template after the changes.
    pub document: Value,
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum LinkIpConfiguration<'a> {
    Pool(&'a Pool),
    Dhcp,
    None,
}
