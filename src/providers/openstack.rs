//! Cluster API Provider OpenStack (CAPO): the four ways to its API servers.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::contract::INFRASTRUCTURE;
use super::endpoint::{
    self, DEFAULT_PORT, EndpointMode, EndpointProvider, EndpointSpec, ServedBy, TemplateEdit,
};
use super::{Decoded, KindGroup, Provider, Reader};
use crate::advice::{Result, refusal};
use crate::inventory::{Entry, Exposure, InfraCluster, Inventory};
use crate::net::parse_address;
use crate::object::{Body, Key, Kind, Object, json};

const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "OpenStackCluster");

pub(super) static PROVIDER: Provider =
    Provider { endpoints: &[(CLUSTER, &OpenStack)], ..Provider::reading(&READERS) };
static READERS: [Reader; 1] = [Reader::new(CLUSTER, KindGroup::InfraClusters, cluster)];

/// Where one API version keeps the settings, as dotted paths.
struct Fields {
    balancer: &'static str,
    floating_switch: &'static str,
    /// The value of the switch that means "no floating IP".
    off: bool,
    floating_ip: &'static str,
    fixed_ip: &'static str,
    balancer_ip: &'static str,
}

const V1BETA1: Fields = Fields {
    balancer: "spec.apiServerLoadBalancer",
    floating_switch: "spec.disableAPIServerFloatingIP",
    off: true,
    floating_ip: "spec.apiServerFloatingIP",
    fixed_ip: "spec.apiServerFixedIP",
    balancer_ip: "status.apiServerLoadBalancer.ip",
};

const V1BETA2: Fields = Fields {
    balancer: "spec.apiServer.managedLoadBalancer",
    floating_switch: "spec.apiServer.enableFloatingIP",
    off: false,
    floating_ip: "spec.apiServer.floatingIP",
    fixed_ip: "spec.apiServer.fixedIP",
    balancer_ip: "status.apiServerManagedLoadBalancer.ip",
};

#[derive(Clone, Copy, PartialEq)]
struct Settings {
    has_balancer: bool,
    floats: bool,
    floating_ip: Option<IpAddr>,
    fixed_ip: Option<IpAddr>,
    balancer_ip: Option<IpAddr>,
}

fn fields(infra: &Value) -> &'static Fields {
    let version = json::text(infra, "/apiVersion").unwrap_or_default();
    if version.ends_with("/v1beta1") || version.contains("/v1alpha") { &V1BETA1 } else { &V1BETA2 }
}

fn get<'a>(infra: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(infra, |value, key| value.get(key)).filter(|value| !value.is_null())
}

fn set(infra: &mut Value, path: &str, value: impl Into<Value>) {
    json::set(infra, &path.split('.').collect::<Vec<_>>(), value);
}

impl Settings {
    fn of(infra: &Value) -> Self {
        let fields = fields(infra);
        let address = |path| parse_address(get(infra, path)?.as_str()?).ok();
        Self {
            // An empty block means on.
            has_balancer: get(infra, fields.balancer)
                .is_some_and(|block| block.get("enabled").is_none_or(|enabled| enabled != false)),
            floats: get(infra, fields.floating_switch).is_none_or(|switch| switch != fields.off),
            floating_ip: address(fields.floating_ip),
            fixed_ip: address(fields.fixed_ip),
            balancer_ip: address(fields.balancer_ip),
        }
    }

    fn modes(self) -> &'static str {
        match (self.has_balancer, self.floats) {
            (true, _) => "--mode octavia",
            (false, true) => "--mode floating-ip",
            (false, false) => "--mode external-lb or vip",
        }
    }

    /// Writes only what differs, since the webhook takes an absent value and its default for two.
    fn write(self, infra: &mut Value) {
        let (fields, before) = (fields(infra), Self::of(infra));
        if self.has_balancer != before.has_balancer {
            set(infra, &format!("{}.enabled", fields.balancer), self.has_balancer);
        }
        if self.floats != before.floats {
            set(infra, fields.floating_switch, self.floats != fields.off);
        }
        for (path, old, new) in [
            (fields.floating_ip, before.floating_ip, self.floating_ip),
            (fields.fixed_ip, before.fixed_ip, self.fixed_ip),
        ] {
            match new {
                _ if new == old => {}
                Some(address) => set(infra, path, address.to_string()),
                None => json::remove(infra, &path.split('.').collect::<Vec<_>>()),
            }
        }
    }
}

fn cluster(object: Object, body: Body) -> Decoded {
    let infra: Value = body.whole()?;
    let (settings, endpoint) = (Settings::of(&infra), endpoint::read(&infra));
    let is_untouched = !body.has_status() && object.finalizers.is_empty();
    let exposure = unprotected(&infra).filter(|_| is_untouched || user_wrote_host(&infra)).map(|address| {
        let field = fields(&infra).floating_ip;
        Exposure {
            problem: format!("floating IP {address} was brought, but {field} does not name it, so CAPO will delete it"),
            advice: format!("Set {field} in the manifest before the cluster is created. Afterwards, disassociate the floating IP before its machine or load balancer is deleted."),
            address: Some(address), can_protect: settings.balancer_ip == Some(address), resource_group: None }
    });
    let other_addresses = settings.floating_ip.into_iter().chain(settings.fixed_ip).collect();
    Ok(Entry::new(InfraCluster { object, endpoint, other_addresses, exposure }))
}

/// The endpoint's address, if CAPO takes it for a floating IP of its own.
fn unprotected(infra: &Value) -> Option<IpAddr> {
    let settings = Settings::of(infra);
    endpoint::read(infra)?.host.address().filter(|_| settings.floats && settings.floating_ip.is_none())
}

/// CAPO also fills in the host, with a floating IP that it has made. Only an apply shows a user's hand.
fn user_wrote_host(infra: &Value) -> bool {
    let applied =
        json::text(infra, "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration");
    let applied = applied.and_then(|text| serde_json::from_str::<Value>(text).ok());
    applied.is_some_and(|applied| endpoint::read(&applied).is_some())
        || json::items(infra, "/metadata/managedFields").iter().any(|entry| {
            let is_user = json::text(entry, "/operation") == Some("Apply")
                || json::text(entry, "/manager").is_some_and(|manager| manager.starts_with("kubectl"));
            is_user && entry.pointer("/fieldsV1/f:spec/f:controlPlaneEndpoint/f:host").is_some()
        })
}

struct OpenStack;

impl EndpointProvider for OpenStack {
    fn name(&self) -> &'static str {
        "openstack"
    }

    fn modes(&self) -> &'static [EndpointMode] {
        &[EndpointMode::ExternalLb, EndpointMode::Vip, EndpointMode::FloatingIp, EndpointMode::Octavia]
    }

    /// An address that CAPO already serves keeps its mode, and with it the field that protects it.
    fn default_mode(&self, infra: &Value, address: Option<IpAddr>) -> Option<EndpointMode> {
        let settings = Settings::of(infra);
        let served = if settings.floats { settings.floating_ip } else { settings.fixed_ip };
        Some(match address.is_some() && address == served {
            true if settings.has_balancer => EndpointMode::Octavia,
            true if settings.floats => EndpointMode::FloatingIp,
            _ => EndpointMode::ExternalLb,
        })
    }

    fn served_by(&self, wanted: &EndpointSpec) -> ServedBy {
        match wanted.mode {
            Some(EndpointMode::Vip) => ServedBy::Nodes,
            Some(EndpointMode::FloatingIp | EndpointMode::Octavia) => ServedBy::Provider,
            _ => ServedBy::User,
        }
    }

    fn check(&self, _: &Value, wanted: &EndpointSpec) -> Result<()> {
        match wanted.mode {
            Some(mode @ (EndpointMode::FloatingIp | EndpointMode::Octavia))
                if wanted.host.address().is_none() =>
            {
                Err(refusal!("with --mode {mode}, CAPO needs the address itself as the endpoint")
                    .hint(format!("give --address without --host, and the name as --san {}", wanted.host)))
            }
            Some(EndpointMode::Vip) if wanted.address.is_none() => {
                Err(refusal!("--mode vip needs the address behind the name").hint("add --address or --pool"))
            }
            _ => Ok(()),
        }
    }

    fn write(&self, infra: &mut Value, wanted: &EndpointSpec) {
        let before = Settings::of(infra);
        let has_balancer = wanted.mode == Some(EndpointMode::Octavia);
        // An Octavia load balancer that is private stays so.
        let floats = wanted.mode == Some(EndpointMode::FloatingIp) || has_balancer && before.floats;
        let is_fixed = wanted.mode == Some(EndpointMode::Vip) || has_balancer && !floats;
        let floating_ip = if floats { wanted.address } else { before.floating_ip.filter(|_| !before.floats) };
        let fixed_ip = if is_fixed { wanted.address } else { before.fixed_ip };
        Settings { has_balancer, floats, floating_ip, fixed_ip, ..before }.write(infra);
        endpoint::write(infra, wanted);
    }

    fn forbids(&self, before: &Value, after: &Value) -> Option<String> {
        let (old, new) = (Settings::of(before), Settings::of(after));
        let endpoint = endpoint::read(before).filter(|old| Some(old) != endpoint::read(after).as_ref());
        if (old.has_balancer, old.floats) != (new.has_balancer, new.floats) {
            let modes = old.modes();
            Some(format!(
                "CAPO forbids switching the load balancer or the floating IP, and they are set for {modes}"
            ))
        } else if let Some(endpoint) = endpoint {
            Some(format!("CAPO forbids changing an endpoint once it is set, and it is {endpoint}"))
        } else if old.floating_ip != new.floating_ip
            && (new.floating_ip != old.balancer_ip || old.floating_ip.is_some())
        {
            Some(format!("CAPO forbids changing {}", fields(before).floating_ip))
        } else if old.fixed_ip != new.fixed_ip && old.fixed_ip.is_some() {
            Some(format!("CAPO forbids changing {} once it is set", fields(before).fixed_ip))
        } else {
            None
        }
    }

    fn template_edit(&self, wanted: &EndpointSpec) -> Option<TemplateEdit> {
        (wanted.mode == Some(EndpointMode::Vip)).then_some(allow_address)
    }

    fn protect(&self, infra: &mut Value, address: IpAddr) {
        let settings = Settings::of(infra);
        if settings.floats && settings.floating_ip.is_none() && settings.balancer_ip == Some(address) {
            Settings { floating_ip: Some(address), ..settings }.write(infra);
        }
    }

    fn losses(&self, before: &Value, after: &Value) -> Vec<String> {
        let (old, new) = (Settings::of(before), Settings::of(after));
        let mut losses = Vec::new();
        if old.has_balancer && !new.has_balancer {
            losses.push(format!("This switches the Octavia load balancer off, so nothing in {} applies, and CAPO forbids switching it on later. --mode octavia keeps it.", fields(before).balancer));
        } else if old.floats && !new.floats {
            losses.push("This switches the API server's floating IP off, and CAPO forbids switching it on later. --mode floating-ip keeps it.".into());
        }
        if let Some(address) = old.floating_ip.filter(|_| old.floating_ip != new.floating_ip) {
            losses.push(format!("The cluster no longer uses floating IP {address}."));
        }
        losses
    }

    fn warnings(&self, _: &Inventory, _: &Key, infra: &Value, wanted: &EndpointSpec) -> Vec<String> {
        let settings = Settings::of(infra);
        let mut warnings = Vec::new();
        if let Some(address) = unprotected(infra) {
            let when =
                if settings.has_balancer { "the cluster" } else { "the control-plane machine that has it" };
            warnings.push(format!(
                "CAPO deletes floating IP {address} with {when}, and forbids setting {} now, which would prevent that.",
                fields(infra).floating_ip
            ));
        }
        if wanted.mode == Some(EndpointMode::Vip) && settings.fixed_ip.is_some() {
            warnings.push("CAPO does not reserve the VIP in Neutron: create an unbound port with that address. keepalived also needs a security-group rule for VRRP (protocol 112).".into());
        }
        if settings.floats && !settings.has_balancer {
            warnings.push("A floating IP on one node gives no failover.".into());
        }
        let has_groups = get(infra, "spec.managedSecurityGroups").is_some();
        let is_unusual =
            wanted.port != DEFAULT_PORT || wanted.address.is_some_and(|address| address.is_ipv6());
        if has_groups && is_unusual && self.served_by(wanted) != ServedBy::User {
            warnings.push("The managed security groups open only IPv4 port 6443: add a rule to controlPlaneNodesSecurityGroupRules.".into());
        }
        warnings
    }
}

/// Lets the machines' first port carry the VIP. A port that names no network is on the cluster's.
fn allow_address(template: &mut Value, address: IpAddr, replaced: Option<IpAddr>) {
    let address_of = |pair: &Value| parse_address(json::text(pair, "/ipAddress")?).ok();
    let has = |port: &Value, address| {
        json::items(port, "/allowedAddressPairs").iter().any(|pair| address_of(pair) == Some(address))
    };
    let mut ports = json::items(template, "/spec/template/spec/ports").to_vec();
    if ports.iter().any(|port| has(port, address)) {
        return;
    }
    if ports.is_empty() {
        ports.push(json!({}));
    }
    let index = ports.iter().position(|port| replaced.is_some_and(|old| has(port, old))).unwrap_or(0);
    if let Some(port) = ports.get_mut(index) {
        let mut pairs = json::items(port, "/allowedAddressPairs").to_vec();
        pairs.retain(|pair| replaced.is_none() || address_of(pair) != replaced);
        pairs.push(json!({"ipAddress": address}));
        json::set(port, &["allowedAddressPairs"], pairs);
    }
    json::set(template, &["spec", "template", "spec", "ports"], ports);
}
