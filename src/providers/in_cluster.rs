//! The in-cluster IPAM provider. Its controller adopts an IPAddress that has the same name as the claim.

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ipam::cannot_grow;
use super::manifests::KnownFields;
use super::{
    AllocationOrder, Decoded, FinalizerOwner, Ipam, KindGroup, NewPool, Provider, Reader, capi, claims,
    contract,
};
use crate::advice::{Result, refusal};
use crate::inventory::{Assignment, Flaws, Inventory, Layout, Pool, PoolRange};
use crate::net::{AddressRange, AddressSet, Family, has_variable};
use crate::object::{Body, Draft, Edit, Key, Kind, Object, json};

pub(super) const POOL: Kind = Kind::known(claims::GROUP, "InClusterIPPool");
pub(super) const GLOBAL_POOL: Kind = Kind::known(claims::GROUP, "GlobalInClusterIPPool");
const POOL_API_VERSION: &str = "ipam.cluster.x-k8s.io/v1alpha2";
const POOL_FINALIZER: &str = "ipam.cluster.x-k8s.io/ProtectPool";

pub(super) static PROVIDER: Provider = Provider {
    ipam: Some(&InCluster),
    // Providers that are built on this one's library, such as Infoblox, use the same names.
    finalizers: &[
        ("ipam.cluster.x-k8s.io/ReleaseAddress", FinalizerOwner::Ipam("in-cluster")),
        ("ipam.cluster.x-k8s.io/ProtectAddress", FinalizerOwner::Ipam("in-cluster")),
    ],
    ..Provider::reading(&READERS)
};
static READERS: [Reader; 2] = [
    Reader::new(POOL, KindGroup::Pools, pool).shapes(SHAPES),
    Reader::new(GLOBAL_POOL, KindGroup::Pools, pool).shapes(SHAPES).cluster_scoped(),
];
const SHAPES: &[KnownFields] = &[(
    "",
    "addresses excludedAddresses prefix gateway allocateReservedIPAddresses addressReuseGracePeriodSeconds subnet start end",
)];
static IP_ADDRESS_KINDS: [Kind; 1] = [claims::ADDRESS];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    addresses: Vec<String>,
    excluded_addresses: Vec<String>,
    prefix: i64,
    gateway: String,
    #[serde(rename = "allocateReservedIPAddresses")]
    allocate_reserved: bool,
    address_reuse_grace_period_seconds: Option<i64>,
    // v1alpha1 has these in place of `addresses`.
    subnet: String,
    start: String,
    end: String,
}

fn pool(object: Object, body: Body) -> Decoded {
    let was_reconciled = object.has_finalizer(POOL_FINALIZER) || body.has_status();
    Ok(Pool { was_reconciled, ..with_spec(object, body.spec()?) }.into_entry())
}

/// The pool that would be made from a spec.
pub(super) fn foreseen(object: Object, spec: &Value) -> serde_json::Result<Pool> {
    Ok(Pool { was_reconciled: false, ..with_spec(object, Spec::deserialize(spec)?) })
}

fn with_spec(object: Object, mut spec: Spec) -> Pool {
    let mut flaws = Flaws::of(&object);
    let reuse_grace_seconds = spec.address_reuse_grace_period_seconds;
    let is_open = |fields: &[&str]| fields.iter().any(|it| object.is_unfilled_at(&format!("/spec/{it}")));
    let has_unknown_ranges = is_open(&["addresses", "subnet", "start", "end", "excludedAddresses"]);
    let is_unfilled = has_unknown_ranges || is_open(&["prefix", "gateway", "allocateReservedIPAddresses"]);
    // If the exclusions are a variable, any listed address may turn out to be excluded.
    spec.addresses.retain(|it| !has_unknown_ranges || !has_variable(it) && !is_open(&["excludedAddresses"]));
    let is_unknown = has_unknown_ranges && spec.addresses.is_empty();
    let layout = Some(if is_unknown { Layout::default() } else { layout(spec, &mut flaws) });
    Pool { layout, is_unfilled, reuse_grace_seconds, ..Pool::new(object) }.with_flaws(flaws)
}

fn layout(mut spec: Spec, flaws: &mut Flaws) -> Layout {
    if spec.addresses.is_empty() {
        let legacy = if spec.start.is_empty() { spec.subnet } else { format!("{}-{}", spec.start, spec.end) };
        spec.addresses.extend(contract::non_empty(legacy));
    }
    let mut read = |entries: &[String]| -> AddressSet {
        let parse = |entry: &String| {
            let range = entry.parse::<AddressRange>();
            range.map_err(|problem| flaws.add_for_value(entry, problem)).ok()
        };
        entries.iter().filter_map(parse).collect()
    };
    let listed = read(&spec.addresses);
    let excluded = read(&spec.excluded_addresses);
    let gateway = contract::gateway(&spec.gateway, flaws);
    let Some((lowest, highest)) = listed.lowest().zip(listed.highest()) else {
        flaws.add("spec.addresses has no valid addresses");
        return Layout::default();
    };
    let Some(subnet) = u8::try_from(spec.prefix).ok().and_then(|prefix| IpNet::new(lowest, prefix).ok())
    else {
        flaws.add(format!("{} is not a valid prefix length for {lowest}", spec.prefix));
        return Layout::default();
    };
    let family = Family::of(lowest);
    if Family::of(highest) != family || gateway.iter().any(|gateway| Family::of(gateway.address) != family) {
        flaws.add("the pool mixes IPv4 and IPv6");
    } else if !subnet.contains(&highest) {
        flaws.add(format!("{highest} is outside the pool's subnet {}", subnet.trunc()));
    }

    let mut allocatable = listed.without(&excluded);
    gateway.iter().for_each(|gateway| allocatable.remove(gateway.address));
    if !spec.allocate_reserved {
        allocatable.remove(subnet.network());
        if family == Family::V4 {
            allocatable.remove(subnet.broadcast());
        }
    }
    let prefix = subnet.prefix_len();
    let segment = |range| PoolRange { range, prefix, gateway: gateway.clone(), nameservers: Vec::new() };
    let mut layout = Layout::new(listed.ranges().map(segment).collect(), allocatable);
    // The pool allows its network and broadcast addresses, as on a routed subnet. The plugin never picks them
    // itself.
    if spec.allocate_reserved {
        layout.usable = layout.allocatable.clone();
    }
    layout
}

struct InCluster;

impl Ipam for InCluster {
    fn ip_address_kinds(&self) -> &'static [Kind] {
        &IP_ADDRESS_KINDS
    }

    fn names_by_address(&self) -> bool {
        false
    }

    /// The IPAddress is created before the claim, so that the IPAM controller adopts it and cannot choose
    /// another.
    fn request(&self, order: &AllocationOrder, assignment: &Assignment) -> Vec<Draft> {
        vec![self.ip_address(order, assignment), claims::claim_draft(order)]
    }

    fn ip_address(&self, order: &AllocationOrder, assignment: &Assignment) -> Draft {
        claims::address_draft(order, &order.claim.name, &order.claim.name, assignment)
    }

    fn set_address_ref(&self, claim: &mut Value, ip_address: &Key) {
        claims::set_address_ref(claim, ip_address);
    }

    fn clusterctl_name(&self) -> &'static str {
        "in-cluster"
    }

    fn pool_alias(&self, kind: &Kind) -> &'static str {
        if *kind == GLOBAL_POOL { "global" } else { self.clusterctl_name() }
    }

    fn new_pool(&self, pool: &NewPool) -> Draft {
        let mut spec = json!({"addresses": Vec::from_iter(pool.addresses.ranges())});
        json::set_list(&mut spec, &["excludedAddresses"], pool.withheld.ranges().map(|it| it.to_string()));
        pool.draft(POOL_API_VERSION, spec)
    }

    fn grow(&self, inventory: &Inventory, pool: &Pool, added: &AddressSet) -> Result<Edit> {
        let segment = pool.layout.as_ref().and_then(|layout| layout.segments.first());
        let subnet = segment.and_then(PoolRange::subnet);
        let (object, list) = ranges_of(inventory, pool)?;
        let mut addresses = json::items(&object.document()?, &list).to_vec();
        for range in added.ranges() {
            if let Some(subnet) =
                subnet.filter(|it| !it.contains(&range.first()) || !it.contains(&range.last()))
            {
                let problem = format!("{range} is outside the pool's subnet {}", subnet.trunc());
                return Err(cannot_grow(pool, problem + ", and an in-cluster pool can have only one subnet"));
            }
            addresses.push(range.to_string().into());
        }
        Ok(Edit::new(object, move |it| json::set_at(it, &list, addresses.clone()))?)
    }
}

/// The object that defines the pool's ranges, and the JSON Pointer to them. Edits of a generated pool are
/// reverted.
fn ranges_of<'a>(inventory: &'a Inventory, pool: &'a Pool) -> Result<(&'a Object, String)> {
    let Some(generator) = &pool.generator else { return Ok((&pool.object, "/spec/addresses".into())) };
    let key = &generator.key;
    let own = pool.key();
    let Some((infra, definition)) = inventory.infra_clusters.get(key).zip(pool.definition()) else {
        return Err(refusal!(
            "the range must be added to {key}, which generates {own} and reverts edits of the pool, but \
             its ranges could not be read"
        )
        .hint(format!("If you use -f, include the manifest of {key}, with its variables substituted.")));
    };
    if infra.object.labels.contains_key(capi::TOPOLOGY_LABEL) {
        return Err(refusal!(
            "cannot add a range to {own}: the pool is generated from {key}, and a ClusterClass would \
             revert changes to that object"
        )
        .hint(
            "Add the range to the variable in the Cluster's spec.topology.variables from which the \
             ClusterClass reads the ranges.",
        ));
    }
    Ok((&infra.object, definition.ranges.clone()))
}
