//! Cluster API's IPAddressClaim and IPAddress, which every IPAM provider serves.

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::contract::{self, Conditions, Reference, non_empty};
use super::{AllocationOrder, Decoded, KindGroup, Provider, Reader, capi};
use crate::inventory::{Assignment, CLUSTER_LABEL, Claim, Coverage, Entry, Flaws, IpAddress};
use crate::net::parse_address;
use crate::object::{Body, Draft, Key, Kind, Object, json, marks};

pub(super) const GROUP: &str = "ipam.cluster.x-k8s.io";
pub const CLAIM: Kind = Kind::known(GROUP, "IPAddressClaim");
pub const ADDRESS: Kind = Kind::known(GROUP, "IPAddress");

pub(super) static PROVIDER: Provider = Provider::reading(&READERS);
static READERS: [Reader; 2] =
    [Reader::new(CLAIM, KindGroup::Claims, claim), Reader::new(ADDRESS, KindGroup::IpAddresses, address)];

fn claim(mut object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        pool_ref: Reference,
        cluster_name: String,
    }
    let spec: Spec = body.spec()?;
    let is_parked = object.label(CLUSTER_LABEL) == Some(marks::NO_CLUSTER);
    object.labels.retain(|label, _| !is_parked || label != CLUSTER_LABEL);
    // `clusterctl move` drops the status, and no controller restores it on a claim that is labelled as
    // belonging to no Cluster. Such a claim's IPAddress has the claim's name.
    let address_ref =
        non_empty(body.field("status.addressRef.name")?).or(is_parked.then(|| object.name().into()));
    let address_ref = address_ref.map(|name| object.key.sibling(ADDRESS, name));
    let error = if address_ref.is_none() { complaint(&body.status()?) } else { None };
    let pool = spec.pool_ref.pool_key(object.namespace());
    Ok(Entry::new(Claim {
        requested: super::ipam(&pool.kind).and_then(|ipam| ipam.requested(&object)),
        pool,
        cluster: non_empty(spec.cluster_name).or_else(|| object.label(CLUSTER_LABEL).map(str::to_owned)),
        consumer_cluster: capi::consumer_cluster(&object),
        is_parked,
        address_ref,
        error,
        object,
    }))
}

/// Providers report failure as `Ready=False`; Metal3 v1.12 reports it as `ErrorMessage=True`.
fn complaint(conditions: &Conditions) -> Option<String> {
    let failed = conditions.all().into_iter().filter(|condition| match condition.r#type.as_str() {
        "Ready" => condition.status == "False",
        "ErrorMessage" => condition.status == "True",
        _ => false,
    });
    let wordiest = failed.max_by_key(|condition| condition.message.len())?;
    non_empty(wordiest.message.clone()).or_else(|| non_empty(wordiest.reason.clone()))
}

/// The spec of an IPAddress. The aliases are the field names in Metal3's own IPAddress.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct IpAddressSpec {
    address: String,
    prefix: i64,
    gateway: String,
    #[serde(alias = "pool")]
    pub pool_ref: Reference,
    #[serde(alias = "claim")]
    pub claim_ref: Reference,
}

fn address(object: Object, body: Body) -> Decoded {
    let spec: IpAddressSpec = body.spec()?;
    let mut pool = spec.pool_ref.pool_key(object.namespace());
    // The in-cluster IPAM controller matches an IPAddress by its pool's kind and name, whatever the API
    // group.
    if let Some(reader) = super::reader(&Kind::new(GROUP, pool.kind.name()))
        .filter(|reader| super::ipam(&reader.kind).is_some())
    {
        pool = Key::new(reader.kind, if reader.is_namespaced { object.namespace() } else { "" }, pool.name);
    }
    ip_address(object, spec, pool, CLAIM)
}

pub(super) fn ip_address(object: Object, spec: IpAddressSpec, pool: Key, claim: Kind) -> Decoded {
    let prefix = spec.prefix;
    let claim = object.key.sibling(claim, spec.claim_ref.name);
    let address = parse_address(&spec.address).map_err(serde::de::Error::custom)?;
    let mut flaws = Flaws::of(&object);
    let gateway = contract::gateway(&spec.gateway, &mut flaws);
    let length = u8::try_from(prefix).ok().filter(|length| IpNet::new(address, *length).is_ok());
    if length.is_none() {
        flaws.add(format!("{prefix} is not a valid prefix length for {address}"));
    }
    let twin_of = match Vec::from_iter(object.annotation(marks::TWIN_OF).unwrap_or("").split('/'))[..] {
        [group, kind, name] => Some(object.key.sibling(Kind::new(group, kind), name)),
        _ => None,
    };
    let ip_address = IpAddress {
        consumer_cluster: capi::consumer_cluster(&object),
        object,
        address,
        prefix: length,
        gateway,
        pool,
        is_twin: twin_of.is_some(),
        claim: twin_of.unwrap_or(claim),
    };
    Ok(Entry::with_flaws(ip_address, flaws))
}

/// The API version for new claims. If the files have no claim yet, it is the version of their Cluster API
/// objects.
fn api_version(coverage: &Coverage) -> String {
    let known = |kinds: [Kind; 2]| kinds.iter().find_map(|kind| coverage.api_versions.get(kind));
    let version = known([CLAIM, ADDRESS]).or_else(|| known([capi::CLUSTER, capi::MACHINE]));
    format!("{GROUP}/{}", version.and_then(|version| version.rsplit('/').next()).unwrap_or("v1beta2"))
}

/// The first of the claims `user-suffix`, `user-suffix-2` and so on that passes the test.
pub fn numbered(user: &Key, suffix: &str, is_free: impl Fn(&Key) -> bool) -> Key {
    let key = |suffix: &str| user.sibling(CLAIM, marks::derived_name(&user.name, suffix));
    let mut keys = [key(suffix)].into_iter().chain((2..).map(|number| key(&format!("{suffix}-{number}"))));
    keys.find(is_free).unwrap_or_default()
}

pub(super) fn pool_reference(pool: &Key) -> Value {
    json!({"apiGroup": pool.kind.group(), "kind": pool.kind.name(), "name": pool.name})
}

/// The kind of the pool that an IPAddressClaim refers to. Absent for an IPAddress.
pub fn pool_kind_of_claim(document: &Value) -> Option<&str> {
    if document.pointer("/spec/claimRef").is_some() {
        return None;
    }
    json::text(document, "/spec/poolRef/kind")
}

/// An IPAddressClaim that leaves the choice of address to the IPAM controller.
pub fn claim_draft(order: &AllocationOrder) -> Draft {
    let spec = json!({"poolRef": pool_reference(order.pool.key())});
    order.draft(order.claim.clone(), &api_version(order.coverage), spec)
}

pub(super) fn ip_address_spec(Assignment { host, gateway, .. }: &Assignment) -> Value {
    let mut spec = json!({"address": host.addr(), "prefix": host.prefix_len()});
    gateway.iter().for_each(|gateway| spec["gateway"] = json!(gateway.spelling));
    spec
}

pub(super) fn address_draft(
    order: &AllocationOrder,
    name: &str,
    claim: &str,
    assignment: &Assignment,
) -> Draft {
    let mut spec = ip_address_spec(assignment);
    spec["claimRef"] = json!({"name": claim});
    spec["poolRef"] = pool_reference(order.pool.key());
    order.draft(order.claim.sibling(ADDRESS, name), &api_version(order.coverage), spec)
}

/// Points a claim at its IPAddress. The whole status is replaced, because older conditions would contradict
/// it.
pub(super) fn set_address_ref(claim: &mut Value, ip_address: &Key) {
    if json::text(claim, "/status/addressRef/name") != Some(&ip_address.name) {
        json::set(claim, &["status"], json!({"addressRef": {"name": ip_address.name}}));
    }
}

/// Makes the IPAM controller retry a claim. The status is removed, because v1beta2 rejects an empty status.
pub fn clear_status(claim: &mut Value) {
    json::remove(claim, &["status"]);
}
