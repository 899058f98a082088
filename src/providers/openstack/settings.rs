//! The settings that decide how the API servers are reached, in each API version.

use std::net::IpAddr;

use serde_json::Value;

use crate::net::parse_address;
use crate::object::json;
use crate::providers::contract;

/// Where one API version keeps the settings, as dotted paths.
pub struct FieldPaths {
    pub balancer: &'static str,
    pub floating_switch: &'static str,
    /// The value of the switch that means "no floating IP".
    pub off: bool,
    pub floating_ip: &'static str,
    pub fixed_ip: &'static str,
    pub balancer_ip: &'static str,
    pub port: &'static str,
    /// The field that turns off the external network, with the value in `off`.
    pub external_switch: &'static str,
}

const V1BETA1: FieldPaths = FieldPaths {
    balancer: "spec.apiServerLoadBalancer",
    floating_switch: "spec.disableAPIServerFloatingIP",
    off: true,
    floating_ip: "spec.apiServerFloatingIP",
    fixed_ip: "spec.apiServerFixedIP",
    balancer_ip: "status.apiServerLoadBalancer.ip",
    port: "spec.apiServerPort",
    external_switch: "spec.disableExternalNetwork",
};

const V1BETA2: FieldPaths = FieldPaths {
    balancer: "spec.apiServer.managedLoadBalancer",
    floating_switch: "spec.apiServer.enableFloatingIP",
    off: false,
    floating_ip: "spec.apiServer.floatingIP",
    fixed_ip: "spec.apiServer.fixedIP",
    balancer_ip: "status.apiServerManagedLoadBalancer.ip",
    port: "spec.apiServer.port",
    external_switch: "spec.enableExternalNetwork",
};

#[derive(Clone, Copy, PartialEq)]
pub struct ApiServerSettings {
    pub has_balancer: bool,
    pub has_floating_ip: bool,
    pub floating_ip: Option<IpAddr>,
    pub fixed_ip: Option<IpAddr>,
    pub balancer_ip: Option<IpAddr>,
}

pub fn fields(infra: &Value) -> &'static FieldPaths {
    if contract::is_before_v1beta2(infra) { &V1BETA1 } else { &V1BETA2 }
}

pub fn get<'a>(infra: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(infra, |value, key| value.get(key)).filter(|value| !value.is_null())
}

pub fn set(infra: &mut Value, path: &str, value: impl Into<Value>) {
    json::set(infra, &path.split('.').collect::<Vec<_>>(), value);
}

impl ApiServerSettings {
    pub fn of(infra: &Value) -> Self {
        let fields = fields(infra);
        let address = |path| parse_address(get(infra, path)?.as_str()?).ok();
        Self {
            // An empty block means on.
            has_balancer: get(infra, fields.balancer)
                .is_some_and(|block| block.get("enabled").is_none_or(|enabled| enabled != false)),
            has_floating_ip: get(infra, fields.floating_switch).is_none_or(|switch| switch != fields.off),
            floating_ip: address(fields.floating_ip),
            fixed_ip: address(fields.fixed_ip),
            balancer_ip: address(fields.balancer_ip),
        }
    }

    pub fn modes(self) -> &'static str {
        match (self.has_balancer, self.has_floating_ip) {
            (true, _) => "--mode octavia",
            (false, true) => "--mode floating-ip",
            (false, false) => "--mode external-lb or vip",
        }
    }

    /// Writes only what differs, because the webhook treats writing a default value over an absent one as a
    /// change.
    pub fn write(self, infra: &mut Value) {
        let fields = fields(infra);
        let before = Self::of(infra);
        if self.has_balancer != before.has_balancer {
            set(infra, &format!("{}.enabled", fields.balancer), self.has_balancer);
        }
        if self.has_floating_ip != before.has_floating_ip {
            set(infra, fields.floating_switch, self.has_floating_ip != fields.off);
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
