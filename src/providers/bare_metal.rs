//! What `template` needs to know about a provider whose machines take their networks from a data template.

use std::net::IpAddr;

use serde_json::Value;

use crate::advice::Result;
use crate::inventory::{DataTemplate, Pool};
use crate::net::{Family, Route};

pub trait BareMetalProvider: Sync {
    fn set_link(&self, template: &DataTemplate, change: &LinkChange) -> Result<ChangedLink>;

    /// JSON Pointers to all in a machine template that decides its networks.
    fn network_fields(&self) -> [&'static str; 2];

    /// Makes a machine template use another data template.
    fn set_data_template(&self, machine_template: &mut Value, name: &str);
}

pub struct LinkChange<'a> {
    pub link: &'a str,
    /// A family that is not named stays as it is.
    pub sources: Vec<(Family, LinkSource<'a>)>,
    pub nameservers: &'a [IpAddr],
    pub routes: &'a [Route],
    pub mtu: Option<u32>,
}

pub struct ChangedLink {
    /// The data template after the change.
    pub document: Value,
    /// The destinations, other than the default route, that the link no longer has a route to.
    pub dropped_routes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum LinkSource<'a> {
    Pool(&'a Pool),
    Dhcp,
    None,
}
