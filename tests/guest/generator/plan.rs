//! A machine's network in terms that suit every provider. Values are text, because some are meant to be invalid.

use fastrand::Rng;
use serde_json::Value;

use crate::stand_ins::Provider;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn of(address: &str) -> Family {
        if address.contains(':') { Family::V6 } else { Family::V4 }
    }

    /// The first value for IPv4, and the second for IPv6.
    pub fn pick<T>(self, ipv4: T, ipv6: T) -> T {
        match self {
            Family::V4 => ipv4,
            Family::V6 => ipv6,
        }
    }

    pub fn other(self) -> Family {
        self.pick(Family::V6, Family::V4)
    }

    /// An address in one of the test's subnets. NIC 0 is in subnet 0, and so on.
    pub fn host(self, subnet: usize, host: u8) -> String {
        self.pick(format!("10.1.{subnet}.{host}"), format!("2001:db8:1:{:x}::{host}", subnet + 1))
    }

    pub fn everywhere(self) -> &'static str {
        self.pick("0.0.0.0/0", "::/0")
    }

    /// The subnet of the endpoint, if that is behind a router.
    pub fn remote_subnet(self) -> &'static str {
        self.pick("203.0.113.0/24", "2001:db8:e::/64")
    }

    pub fn remote_endpoint(self) -> &'static str {
        self.pick("203.0.113.5", "2001:db8:e::5")
    }
}

pub struct Plan {
    pub provider: Provider,
    /// The family of the endpoint.
    pub family: Family,
    pub endpoint: String,
    pub nics: Vec<Nic>,
    /// Whether the plugin sees the objects as they were before the pools allocated the addresses.
    pub pending: bool,
    /// A last change to the provider's own network settings.
    pub edit: fn(&mut Value),
}

#[derive(Default)]
pub struct Nic {
    pub addresses: Vec<Address>,
    pub dhcp: Vec<Family>,
    pub routes: Vec<Route>,
    pub nameservers: Vec<String>,
    pub search_domains: Vec<String>,
    pub mtu: Option<i64>,
}

pub struct Address {
    pub address: String,
    pub prefix: u8,
    pub gateway: Option<String>,
    /// Only vSphere has addresses that are not from a pool.
    pub from_pool: bool,
}

pub struct Route {
    pub to: String,
    pub via: String,
    pub metric: i64,
}

impl Plan {
    /// A network as people write them. Some of these cannot reach their endpoint.
    pub fn random(provider: Provider, family: Family, rng: &mut Rng) -> Plan {
        let count = rng.usize(1..=3);
        let nics = (0..count).map(|index| Nic::random(provider, family, index, rng)).collect();
        let endpoint = if one_in(rng, 4) {
            family.host(rng.usize(..count), 5)
        } else {
            family.remote_endpoint().to_owned()
        };
        Plan { provider, family, endpoint, nics, pending: one_in(rng, 4), edit: |_| {} }
    }

    /// Gives NIC 0 one address and a gateway, and makes that gateway the only way to the endpoint.
    pub fn depend_on_one_gateway(&mut self, rng: &mut Rng) {
        for nic in &mut self.nics {
            nic.dhcp.clear();
            nic.routes.clear();
            for address in &mut nic.addresses {
                address.gateway = None;
            }
        }
        let from_pool = self.provider != Provider::VSphere || rng.bool();
        self.nics[0].addresses = vec![Address { from_pool, ..Address::routed(self.family, 0) }];
        self.endpoint = self.family.remote_endpoint().to_owned();
    }

    pub fn first_address(&mut self) -> &mut Address {
        &mut self.nics[0].addresses[0]
    }

    pub fn set_gateway(&mut self, gateway: impl Into<String>) {
        self.first_address().gateway = Some(gateway.into());
    }

    /// Adds a route to NIC 0.
    pub fn add_route(&mut self, to: impl Into<String>, via: impl Into<String>) {
        self.nics[0].routes.push(Route { to: to.into(), via: via.into(), metric: 0 });
    }

    /// Replaces every NIC but NIC 0 with one that has only this address.
    pub fn set_second_nic(&mut self, address: Address) {
        self.nics.truncate(1);
        self.nics.push(Nic { addresses: vec![address], ..Nic::default() });
    }
}

impl Nic {
    fn random(provider: Provider, main_family: Family, index: usize, rng: &mut Rng) -> Nic {
        let mut nic = Nic::default();
        for family in [Family::V4, Family::V6] {
            let is_used = if family == main_family { index == 0 || !one_in(rng, 4) } else { one_in(rng, 3) };
            if !is_used {
                continue;
            }
            if provider != Provider::Proxmox && one_in(rng, 4) {
                nic.dhcp.push(family);
                continue;
            }
            let mut address = Address::routed(family, index);
            address.from_pool = provider != Provider::VSphere || rng.bool();
            // A ProxmoxCluster must generate a pool for NIC 0, and that pool must have a gateway.
            let has_gateway =
                if index == 0 { provider == Provider::Proxmox || !one_in(rng, 8) } else { one_in(rng, 4) };
            if !has_gateway {
                address.gateway = None;
            }
            nic.addresses.push(address);
            if one_in(rng, 3) {
                let destinations = [
                    family.everywhere(),
                    family.remote_subnet(),
                    family.pick("172.16.0.0/12", "2001:db8:f::/48"),
                ];
                nic.routes.push(Route {
                    to: destinations[rng.usize(..destinations.len())].to_owned(),
                    via: family.host(index, 2),
                    metric: [0, 50, 100, 500, 2000][rng.usize(..5)],
                });
            }
            if rng.bool() {
                nic.nameservers.push(family.host(index, 53));
            }
        }
        if one_in(rng, 3) {
            nic.search_domains = vec![format!("net{index}.example.com"), "example.com".to_owned()];
        }
        if one_in(rng, 3) {
            nic.mtu = Some([1400, 1500, 9000][rng.usize(..3)]);
        }
        nic
    }
}

impl Address {
    /// An address from a pool, with the gateway of its subnet.
    pub fn routed(family: Family, subnet: usize) -> Address {
        Address {
            address: family.host(subnet, 10),
            prefix: family.pick(24, 64),
            gateway: Some(family.host(subnet, 1)),
            from_pool: true,
        }
    }

    pub fn unrouted(family: Family, subnet: usize) -> Address {
        Address { gateway: None, ..Address::routed(family, subnet) }
    }

    pub fn family(&self) -> Family {
        Family::of(&self.address)
    }
}

pub fn one_in(rng: &mut Rng, chances: u8) -> bool {
    rng.u8(..chances) == 0
}
