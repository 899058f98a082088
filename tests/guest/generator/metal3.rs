//! A plan as the objects of a Metal3 machine.

use fastrand::Rng;
use serde_json::{Value, json};

use super::drafts::{self, CLUSTER, INFRASTRUCTURE, MACHINE, NAMESPACE, object, owned};
use super::plan::{Address, Family, Nic, Plan, Route, one_in};
use crate::objects::{Objects, name_of, set_unless_empty};

const IPAM: &str = "ipam.metal3.io/v1alpha1";
const TEMPLATE: &str = "workers";
const DATA: &str = "workers-0";

pub fn objects(plan: &Plan, rng: &mut Rng) -> Objects {
    let mut objects = drafts::cluster_and_machine(plan, "Metal3");
    let data = add_machine(&mut objects);
    let mut builder = Builder { objects, data, network: json!({}), rng };
    for (index, nic) in plan.nics.iter().enumerate() {
        builder.add_nic(index, nic);
    }
    let Builder { mut objects, mut network, .. } = builder;
    (plan.edit)(&mut network);

    // Only v1beta1 admits a bond without parameters.
    let has_bond = network["links"]["bonds"].is_array();
    let version = if has_bond { "infrastructure.cluster.x-k8s.io/v1beta1" } else { INFRASTRUCTURE };
    let spec = json!({"clusterName": CLUSTER, "networkData": network});
    objects.0.push(object(version, "Metal3DataTemplate", TEMPLATE, spec));
    objects
}

fn reference(name: &str) -> Value {
    json!({"name": name, "namespace": NAMESPACE})
}

/// Adds the Metal3Machine, its host and its Metal3Data, and gives the Metal3Data.
fn add_machine(objects: &mut Objects) -> Value {
    let machine =
        object(INFRASTRUCTURE, "Metal3Machine", MACHINE, json!({"dataTemplate": reference(TEMPLATE)}));
    let mut machine = owned(machine, &[objects.first("Machine")]);
    machine["metadata"]["annotations"] = json!({"metal3.io/BareMetalHost": format!("{NAMESPACE}/host-0")});
    machine["status"] = json!({"renderedData": reference(DATA)});

    let consumer = json!({"apiVersion": INFRASTRUCTURE, "kind": "Metal3Machine", "name": MACHINE, "namespace": NAMESPACE});
    let mut host = object("metal3.io/v1alpha1", "BareMetalHost", "host-0", json!({"consumerRef": consumer}));
    host["status"]["hardware"]["nics"] =
        (0..6).map(|index| json!({"name": format!("eno{}", index + 1), "mac": drafts::mac(index)})).collect();

    let claim = object(INFRASTRUCTURE, "Metal3DataClaim", MACHINE, json!({"template": reference(TEMPLATE)}));
    let mut claim = owned(claim, &[&machine]);
    claim["status"] = json!({"renderedData": reference(DATA)});

    let template = object(INFRASTRUCTURE, "Metal3DataTemplate", TEMPLATE, Value::Null);
    let spec = json!({"claim": reference(MACHINE), "template": reference(TEMPLATE), "index": 0});
    let data = owned(object(INFRASTRUCTURE, "Metal3Data", DATA, spec), &[&template, &claim, &machine]);
    objects.0.extend([machine, host, claim, data.clone()]);
    data
}

struct Builder<'a> {
    objects: Objects,
    /// The Metal3Data, which owns the claims.
    data: Value,
    /// The `networkData` of the Metal3DataTemplate.
    network: Value,
    rng: &'a mut Rng,
}

impl Builder<'_> {
    fn add_nic(&mut self, index: usize, nic: &Nic) {
        let link = self.add_links(index, nic);
        let mut routes: Vec<_> = nic.routes.iter().collect();
        for (position, address) in nic.addresses.iter().enumerate() {
            let family = address.family();
            let mut network = self.static_network(&format!("pool-{index}-{position}"), address, nic);
            network["link"] = json!(link);
            for route in routes.extract_if(.., |route| Family::of(&route.to) == family) {
                push(&mut network["routes"], route_spec(route));
            }
            push(&mut self.network["networks"][family.pick("ipv4", "ipv6")], network);
        }
        for family in &nic.dhcp {
            let mut network = json!({"id": format!("dynamic-{index}-{family}"), "link": link});
            for route in routes.extract_if(.., |route| Family::of(&route.to) == *family) {
                push(&mut network["routes"], route_spec(route));
            }
            let list = family.pick("ipv4DHCP", if self.rng.bool() { "ipv6DHCP" } else { "ipv6SLAAC" });
            push(&mut self.network["networks"][list], network);
        }
    }

    /// Adds an ethernet, and sometimes a bond or a VLAN on top of it. Gives the ID of the topmost link.
    fn add_links(&mut self, index: usize, nic: &Nic) -> String {
        let link = |id: &str, interface: &str| {
            let mut link = json!({"id": id, "macAddress": {"fromHostInterface": interface}});
            set_unless_empty(&mut link, "mtu", nic.mtu);
            link
        };
        let first = format!("eno{}", index + 1);
        let mut members = vec![first.clone()];
        let mut top = first.clone();
        if one_in(self.rng, 5) {
            members.push(format!("eno{}", index + 4));
            top = format!("bond-{index}");
            let mut bond = link(&top, &first);
            bond["bondMode"] = json!("802.3ad");
            bond["bondLinks"] = json!(members);
            push(&mut self.network["links"]["bonds"], bond);
        }
        for member in &members {
            let mut ethernet = link(member, member);
            ethernet["type"] = json!("phy");
            push(&mut self.network["links"]["ethernets"], ethernet);
        }
        if one_in(self.rng, 4) {
            let id = format!("vlan-{index}");
            let mut vlan = link(&id, &first);
            vlan["vlanID"] = json!(100 + index);
            vlan["vlanLink"] = json!(top);
            push(&mut self.network["links"]["vlans"], vlan);
            top = id;
        }
        top
    }

    /// Adds a pool for the address, and gives a network that uses it.
    fn static_network(&mut self, pool: &str, address: &Address, nic: &Nic) -> Value {
        let mut network = json!({"id": pool});
        let is_in_cluster = one_in(self.rng, 4);
        let gateway = if is_in_cluster {
            network["fromPoolRef"] = self.add_in_cluster_pool(pool, address);
            json!({"fromPoolRef": network["fromPoolRef"]})
        } else {
            self.add_metal3_pool(pool, address, &nic.nameservers);
            network["ipAddressFromIPPool"] = json!(pool);
            json!({"fromIPPool": pool})
        };
        if address.gateway.is_some() {
            let everywhere = address.family().pick("0.0.0.0", "::");
            network["routes"] = json!([{"network": everywhere, "prefix": 0, "gateway": gateway}]);
        }
        if nic.nameservers.is_empty() {
            return network;
        }
        let services = if address.gateway.is_some() && one_in(self.rng, 3) {
            &mut network["routes"][0]["services"]
        } else {
            &mut self.network["services"]
        };
        if is_in_cluster || self.rng.bool() {
            services["dns"] = json!(nic.nameservers);
        } else {
            services["dnsFromIPPool"] = json!(pool);
        }
        network
    }

    /// Gives the reference to the pool.
    fn add_in_cluster_pool(&mut self, name: &str, address: &Address) -> Value {
        let pool = drafts::in_cluster_pool(name, address);
        let reference = drafts::pool_reference(&pool);
        self.objects.0.extend(drafts::allocation(&format!("{DATA}-{name}"), &pool, &self.data));
        self.objects.0.push(pool);
        reference
    }

    fn add_metal3_pool(&mut self, name: &str, address: &Address, nameservers: &[String]) {
        let mut settings = json!({});
        set_unless_empty(&mut settings, "prefix", Some(address.prefix).filter(|prefix| *prefix != 0));
        set_unless_empty(&mut settings, "gateway", address.gateway.clone());
        set_unless_empty(&mut settings, "dnsServers", nameservers);

        let mut spec = settings.clone();
        spec["namePrefix"] = json!(name);
        spec["pools"] = json!([{"start": address.address, "end": address.address}]);
        let pool = object(IPAM, "IPPool", name, spec);

        let address_name = format!("{name}-{}", address.address.replace(['.', ':'], "-"));
        let claim = object(IPAM, "IPClaim", &format!("{DATA}-{name}"), json!({"pool": reference(name)}));
        let mut claim = owned(claim, &[&self.data]);
        claim["status"] = json!({"address": reference(&address_name)});

        let mut spec = settings;
        spec["address"] = json!(address.address);
        spec["pool"] = reference(name);
        spec["claim"] = reference(name_of(&claim));
        let allocated = owned(object(IPAM, "IPAddress", &address_name, spec), &[&pool, &claim]);
        self.objects.0.extend([pool, claim, allocated]);
    }
}

fn route_spec(route: &Route) -> Value {
    let (network, prefix) = route.to.split_once('/').expect("a route of Metal3 has a prefix");
    json!({"network": network, "prefix": prefix.parse::<u8>().unwrap(), "gateway": {"string": route.via}})
}

/// Appends to a list that may be absent.
pub fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
