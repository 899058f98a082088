//! Cluster API Provider Azure (CAPZ): the frontend of the API server's load balancer.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use serde_json::{Value, json};

use super::contract::INFRASTRUCTURE;
use super::endpoint::{self, EndpointMode, EndpointProvider, EndpointSpec, ServedBy};
use super::{Decoded, KindGroup, Provider, Reader};
use crate::advice::{Result, refusal, words};
use crate::inventory::{Entry, Exposure, Host, InfraCluster, Inventory, ResourceGroup};
use crate::net::parse_address;
use crate::object::{Body, Key, Kind, Object, json};

const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "AzureCluster");
const FINALIZER: &str = "azurecluster.infrastructure.cluster.x-k8s.io";
const RECONCILE_POLICY: &str = "serviceoperator.azure.com/reconcile-policy";
const TYPE: &str = "/spec/networkSpec/apiServerLB/type";
const FRONTENDS: &str = "/spec/networkSpec/apiServerLB/frontendIPs";
const PUBLIC_IP_NAME: &str = "/spec/networkSpec/apiServerLB/frontendIPs/0/publicIP/name";
const PRIVATE_IP: &str = "/spec/networkSpec/apiServerLB/frontendIPs/0/privateIP";
const DEFAULT_SUBNET: IpNet = IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(10, 0, 0, 0)), 16);
/// Azure keeps this many addresses at the start of each subnet, and the last one.
const RESERVED: usize = 4;

pub(super) static PROVIDER: Provider =
    Provider { endpoints: &[(CLUSTER, &Azure)], ..Provider::reading(&READERS) };
static READERS: [Reader; 2] = [
    Reader::new(CLUSTER, KindGroup::InfraClusters, cluster),
    Reader::new(
        Kind::known("resources.azure.com", "ResourceGroup"),
        KindGroup::ResourceGroups,
        resource_group,
    ),
];

fn cluster(object: Object, body: Body) -> Decoded {
    let infra: Value = body.whole()?;
    let exposure = brought_ip(&infra).map(|name| {
        let group = group_name(&infra);
        Exposure {
            problem: format!(
                "public IP {name} is in resource group {group}, which CAPZ deletes whole with the cluster"
            ),
            advice: "To keep the IP, move it to another resource group before you delete the cluster.".into(),
            address: None,
            can_protect: false,
            resource_group: Some(group.to_owned()),
        }
    });
    let other_addresses = private_ip(&infra).into_iter().collect();
    Ok(Entry::new(InfraCluster { object, endpoint: endpoint::read(&infra), other_addresses, exposure }))
}

/// Azure Service Operator's object, through which CAPZ manages the group or merely uses it.
fn resource_group(object: Object, body: Body) -> Decoded {
    let name = json::text(&body.spec()?, "/azureName").unwrap_or(object.name()).to_owned();
    let is_managed = object.annotation(RECONCILE_POLICY) == Some("manage");
    Ok(Entry::new(ResourceGroup { object, name, is_managed }))
}

fn name(infra: &Value) -> &str {
    json::text(infra, "/metadata/name").unwrap_or_default()
}

fn group_name(infra: &Value) -> &str {
    json::text(infra, "/spec/resourceGroup").unwrap_or(name(infra))
}

fn is_internal(infra: &Value) -> bool {
    json::text(infra, TYPE) == Some("Internal")
}

fn private_ip(infra: &Value) -> Option<IpAddr> {
    parse_address(json::text(infra, PRIVATE_IP)?).ok()
}

/// The public IP, unless it has the name that CAPZ gives its own.
fn brought_ip(infra: &Value) -> Option<&str> {
    json::text(infra, PUBLIC_IP_NAME).filter(|ip| *ip != format!("pip-{}-apiserver", name(infra)))
}

fn check_private(infra: &Value, address: IpAddr) -> Result<()> {
    let subnets = json::items(infra, "/spec/networkSpec/subnets").iter();
    let subnets =
        subnets.filter(|subnet| matches!(json::text(subnet, "/role"), Some("control-plane" | "cluster")));
    let blocks: Vec<_> = subnets.flat_map(|subnet| json::items(subnet, "/cidrBlocks")).collect();
    let cidrs: Option<Vec<IpNet>> = blocks.iter().map(|block| block.as_str()?.parse().ok()).collect();
    // A block that is still a template's variable cannot be checked.
    let Some(mut cidrs) = cidrs else { return Ok(()) };
    if cidrs.is_empty() {
        cidrs.push(DEFAULT_SUBNET);
    }
    let Some(cidr) = cidrs.iter().find(|cidr| cidr.contains(&address)) else {
        let cidrs = words::join(cidrs, ", ");
        return Err(refusal!("{address} is outside the control-plane subnet {cidrs}")
            .hint("choose an address inside it, or set that subnet's cidrBlocks"));
    };
    let mut kept = cidr.hosts().take(RESERVED - 1).chain([cidr.network(), cidr.broadcast()]);
    if kept.any(|kept| kept == address) {
        return Err(refusal!("Azure keeps {address} for itself in subnet {cidr}")
            .hint("choose any but the first four addresses and the last"));
    }
    Ok(())
}

struct Azure;

impl EndpointProvider for Azure {
    fn name(&self) -> &'static str {
        "azure"
    }

    fn modes(&self) -> &'static [EndpointMode] {
        &[EndpointMode::Public, EndpointMode::Internal]
    }

    fn default_mode(&self, infra: &Value, _: Option<IpAddr>) -> Option<EndpointMode> {
        Some(if is_internal(infra) { EndpointMode::Internal } else { EndpointMode::Public })
    }

    fn served_by(&self, _: &EndpointSpec) -> ServedBy {
        ServedBy::Provider
    }

    /// An internal load balancer does not serve its own backends, so the stock template points
    /// this name at the node itself.
    fn name_for_address(&self, infra: &Value, cluster: &str, mode: Option<EndpointMode>) -> Option<Host> {
        let zone = json::text(infra, "/spec/networkSpec/privateDNSZoneName");
        let zone = zone.map_or_else(|| format!("{cluster}.capz.io"), str::to_owned);
        mode.map_or(is_internal(infra), |mode| mode == EndpointMode::Internal)
            .then(|| Host::read(&format!("apiserver.{zone}")))
    }

    fn uses_api_server_port(&self) -> bool {
        true
    }

    fn check(&self, infra: &Value, wanted: &EndpointSpec) -> Result<()> {
        if infra.pointer("/spec/controlPlaneEnabled").is_some_and(|enabled| enabled == false) {
            return Err(refusal!("controlPlaneEnabled is false, so CAPZ builds no load balancer")
                .hint("set the endpoint through the provider that hosts the control plane"));
        }
        match (wanted.mode, wanted.address, &wanted.public_ip_name) {
            (Some(EndpointMode::Internal), _, Some(_)) => {
                Err(refusal!("an internal load balancer has no public IP").hint("leave --public-ip-name out, or use --mode public"))
            }
            (Some(EndpointMode::Internal), Some(address), None) => check_private(infra, address),
            (Some(EndpointMode::Internal), None, None) => Err(refusal!("--mode internal needs an address")
                .hint("add --address, with one inside the control-plane subnet")),
            (_, _, None) => Err(refusal!("CAPZ finds a public IP by its resource name, not by its address")
                .hint("give --public-ip-name NAME with --host FQDN, or use --mode internal")),
            _ if wanted.host.address().is_some() => {
                Err(refusal!("--public-ip-name needs --host: without the IP's DNS name, CAPZ makes up one that never resolves")
                    .hint("add --host with a name that resolves to the public IP"))
            }
            _ => Ok(()),
        }
    }

    fn write(&self, infra: &mut Value, wanted: &EndpointSpec) {
        let kind = if wanted.mode == Some(EndpointMode::Internal) { "Internal" } else { "Public" };
        let mut frontends = json::items(infra, FRONTENDS).to_vec();
        if frontends.is_empty() {
            frontends.push(json!({"name": format!("{}-{}-lb-frontEnd", name(infra), kind.to_lowercase())}));
        }
        // Only the first counts; another may be that of the feature gate APIServerILB.
        match (frontends.first_mut(), &wanted.public_ip_name, wanted.address) {
            (Some(frontend), Some(name), _) => {
                json::remove(frontend, &["privateIP"]);
                json::set(frontend, &["publicIP", "name"], name.as_str());
                json::set(frontend, &["publicIP", "dnsName"], wanted.host.to_string());
            }
            (Some(frontend), None, Some(address)) => {
                json::remove(frontend, &["publicIP"]);
                json::set(frontend, &["privateIP"], address.to_string());
            }
            _ => {}
        }
        json::set(infra, &["spec", "networkSpec", "apiServerLB", "type"], kind);
        json::set(infra, &["spec", "networkSpec", "apiServerLB", "frontendIPs"], frontends);
        endpoint::write(infra, wanted);
    }

    fn forbids(&self, before: &Value, after: &Value) -> Option<String> {
        let endpoint = endpoint::read(before).filter(|old| Some(old) != endpoint::read(after).as_ref());
        let has_begun = json::items(before, "/metadata/finalizers").iter().any(|name| name == FINALIZER);
        if is_internal(before) != is_internal(after) {
            Some("CAPZ forbids switching between a public and an internal load balancer".into())
        } else if is_internal(before) && private_ip(before) != private_ip(after) {
            Some("CAPZ forbids changing the address of an internal load balancer".into())
        } else if let Some(endpoint) = endpoint {
            Some(format!("CAPZ forbids changing an endpoint once it is set, and it is {endpoint}"))
        } else if has_begun && before.pointer(FRONTENDS) != after.pointer(FRONTENDS) {
            Some("CAPZ has begun to build the load balancer, which would keep its present public IP".into())
        } else {
            None
        }
    }

    fn losses(&self, before: &Value, after: &Value) -> Vec<String> {
        let kind = |infra| if is_internal(infra) { "an internal" } else { "a public" };
        let (old, new, mut losses) = (kind(before), kind(after), Vec::new());
        if json::text(before, TYPE).is_some() && old != new {
            losses.push(format!(
                "The cluster gets {new} load balancer in place of {old} one, and CAPZ forbids switching back."
            ));
        }
        let dropped = brought_ip(before).filter(|old| Some(*old) != json::text(after, PUBLIC_IP_NAME));
        losses.extend(dropped.map(|name| format!("The cluster no longer uses public IP {name}.")));
        losses
    }

    fn warnings(
        &self,
        inventory: &Inventory,
        key: &Key,
        infra: &Value,
        wanted: &EndpointSpec,
    ) -> Vec<String> {
        let Some(ip) = json::text(infra, PUBLIC_IP_NAME) else {
            let unchecked =
                "Without Azure credentials it cannot be checked whether the private address is free.";
            let hairpin = "An internal Azure load balancer does not serve its own backends, so with --advertise the control-plane nodes cannot reach the API.";
            let warnings = [
                private_ip(infra).map(|_| unchecked),
                (wanted.advertises && is_internal(infra)).then_some(hairpin),
            ];
            return warnings.into_iter().flatten().map(str::to_owned).collect();
        };
        let group = group_name(infra);
        let fate = match inventory.resource_group(key, group).map(|group| group.is_managed) {
            Some(true) => Some(format!(
                "CAPZ manages resource group {group}: deleting the cluster deletes it whole, with public IP {ip}. Move the IP to another group first."
            )),
            Some(false) => None,
            None => Some(format!(
                "Public IP {ip} must be in resource group {group}. If CAPZ creates that group, or finds it tagged as owned, it deletes it with the cluster, and the IP with it."
            )),
        };
        let unchecked = format!(
            "Without Azure credentials it cannot be checked that {ip} exists, is Standard, static, unattached, in the cluster's region and not tagged as owned, or that the name resolves to it. If it is missing, CAPZ creates one and later deletes it."
        );
        fate.into_iter().chain([unchecked]).collect()
    }
}
