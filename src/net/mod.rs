//! Addresses, prefixes and range sets: parsing and arithmetic. Knows nothing of Kubernetes.

mod address;
pub mod endpoint;
pub mod mac;
mod name;
mod range;
mod route;
mod set;
mod token;
pub mod vlan;

pub use address::{
    Family, check_gateway, check_host, check_on_link, is_local_only, is_private, parse_address,
};
pub use name::{DnsName, is_same_host};
pub use range::{AddressRange, AddressSpec};
pub use route::{Route, RouteSelector};
pub use set::AddressSet;
pub use token::{has_variable, template_length};

/// Text that is not the value it should be. The message says what was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl From<Invalid> for String {
    fn from(problem: Invalid) -> Self {
        problem.0
    }
}

macro_rules! serialize_as_text {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }
    )*};
}
serialize_as_text!(mac::Mac, AddressRange, Route, endpoint::Endpoint, vlan::VlanSet);
