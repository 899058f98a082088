//! The cluster's subnets, in which a fixed IP must lie.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::settings::{ApiServerSettings, fields, get};
use crate::advice::{Code, Note, words};
use crate::inventory::FrontendOutsideSubnet;
use crate::net::parse_address;
use crate::object::json;

const MANAGED: &str = "/spec/managedSubnets";

fn cidr(subnet: &Value) -> Option<IpNet> {
    json::text(subnet, "/cidr").or(json::text(subnet, "/filter/cidr"))?.parse().ok()
}

/// The CIDRs of the cluster's subnets. Absent unless all of them are known.
fn cidrs(infra: &Value) -> Option<Vec<IpNet>> {
    let lists = [MANAGED, "/status/network/subnets", "/spec/subnets"].map(|list| json::items(infra, list));
    lists.into_iter().find(|list| !list.is_empty())?.iter().map(cidr).collect()
}

/// Why the cluster cannot have the fixed IP that it names.
pub fn stray(infra: &Value) -> Option<FrontendOutsideSubnet> {
    let settings = ApiServerSettings::of(infra);
    let has_own_network = get(infra, &format!("{}.network", fields(infra).balancer)).is_some();
    if settings.has_floating_ip || settings.has_balancer && has_own_network {
        return None;
    }
    let address = settings.fixed_ip?;
    let cidrs = cidrs(infra)?;
    let is_managed = !json::items(infra, MANAGED).is_empty();
    let problem = match cidrs.iter().find(|cidr| cidr.contains(&address)) {
        None => format!("{address} is outside the cluster's subnet {}", words::join(cidrs, ", ")),
        Some(cidr) => {
            let gateway = if is_managed { cidr.hosts().find(|host| *host != cidr.network()) } else { None };
            let is_kept = gateway == Some(address) || [cidr.network(), cidr.broadcast()].contains(&address);
            is_kept.then(|| format!("Neutron reserves {address} for its own use in subnet {cidr}"))?
        }
    };
    let advice = "Choose a free address inside the subnet. For the address of a load balancer outside the \
                subnet, use --mode external-lb.";
    Some(FrontendOutsideSubnet { address, problem, advice, is_fatal: settings.has_balancer })
}

/// Says how to keep Neutron from assigning the VIP to another port. Absent if the allocation pools exclude
/// it.
pub fn how_to_reserve(infra: &Value, vip: IpAddr) -> Option<Note> {
    let mut managed = json::items(infra, MANAGED).iter();
    let Some(subnet) = managed.find(|it| cidr(it).is_none_or(|cidr| cidr.contains(&vip))) else {
        let warning = "CAPO does not reserve the VIP in Neutron. To keep other ports from getting the \
                       address, create an unbound port with it.";
        return Some(Note::Warning(warning.into()));
    };
    let pools = json::items(subnet, "/allocationPools");
    let bound = |pool, end| parse_address(json::text(pool, end)?).ok();
    let has_vip =
        |pool| bound(pool, "/start").zip(bound(pool, "/end")).is_none_or(|(a, b)| (a..=b).contains(&vip));
    (pools.is_empty() || pools.iter().any(has_vip)).then(|| {
        Note::risk(
            Code::AddressNotReserved,
            format!("Neutron may assign the VIP {vip} to any other port in the subnet"),
            "Before you create the cluster, set managedSubnets[].allocationPools to ranges that do not \
             include the VIP.",
        )
    })
}
