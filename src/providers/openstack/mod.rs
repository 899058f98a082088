//! Cluster API Provider OpenStack (CAPO).

mod modes;
mod notes;
mod settings;
mod subnets;

use std::net::IpAddr;

use serde_json::Value;

use self::modes::OpenStack;
use self::settings::{ApiServerSettings, fields};
use super::contract::INFRASTRUCTURE;
use super::{Decoded, KindGroup, Provider, Reader, endpoint};
use crate::inventory::{Entry, InfraCluster, TeardownRisk};
use crate::object::{Body, Kind, Object, json};

const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "OpenStackCluster");

pub(super) static PROVIDER: Provider =
    Provider { endpoints: &[(CLUSTER, &OpenStack)], ..Provider::reading(&READERS) };
static READERS: [Reader; 1] = [Reader::new(CLUSTER, KindGroup::InfraClusters, cluster)];

fn cluster(object: Object, body: Body) -> Decoded {
    let infra: Value = body.whole()?;
    let settings = ApiServerSettings::of(&infra);
    let endpoint = endpoint::read(&infra);
    let is_untouched = !body.has_status() && object.finalizers.is_empty();
    let is_from_user = is_untouched || user_wrote_host(&infra);
    let at_risk = if is_from_user { unprotected_floating_ip(&infra) } else { None };
    let exposure = at_risk.map(|address| {
        let field = fields(&infra).floating_ip;
        TeardownRisk {
            problem: format!(
                "CAPO will delete your floating IP {address}, because it is set only as the endpoint and \
                 not in {field}"
            ),
            advice: format!(
                "If the cluster is not created yet, set {field} in its manifest. Otherwise, disassociate \
                 the floating IP before its Machine or load balancer is deleted."
            ),
            address: Some(address),
            can_protect: settings.balancer_ip == Some(address),
            resource_group: None,
        }
    });
    let other_addresses = settings.floating_ip.into_iter().chain(settings.fixed_ip).collect();
    let stray = subnets::stray(&infra);
    Ok(Entry::new(InfraCluster { other_addresses, exposure, stray, ..InfraCluster::new(object, endpoint) }))
}

/// The endpoint's address, if CAPO treats it as a floating IP that CAPO created and may delete.
fn unprotected_floating_ip(infra: &Value) -> Option<IpAddr> {
    let settings = ApiServerSettings::of(infra);
    if !settings.has_floating_ip || settings.floating_ip.is_some() {
        return None;
    }
    endpoint::read(infra)?.host.address()
}

/// Whether a user set the endpoint's host. CAPO also sets it, to a floating IP that it has created, so only
/// the traces of kubectl or of an apply show that a user did.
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
