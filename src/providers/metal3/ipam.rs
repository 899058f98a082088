//! Metal3's claims and IPAddresses. An IPAddress is named after its address, and a claim requests an
//! address with an annotation. The controller serves both Metal3's own kinds and Cluster API's.

use serde_json::{Value, json};

use super::{ADDRESS, CLAIM, POOL, pool};
use crate::advice::Result;
use crate::advice::{Command, Hint};
use crate::inventory::{Assignment, CLUSTER_LABEL, Claim, Entry, Inventory, Pool};
use crate::net::AddressSet;
use crate::object::{Body, Draft, Edit, Key, Kind, Object, json, marks};
use crate::providers::contract::non_empty;
use crate::providers::ipam::cannot_grow;
use crate::providers::{
    AllocationOrder, Decoded, Ipam, NewPool, OutdatedProvider, PreallocationSupport, capi, claims,
};

const API_VERSION: &str = "ipam.metal3.io/v1alpha1";
const REQUEST_ANNOTATION: &str = "ipAddress";
const FIRST_TO_SERVE_CAPI_CLAIMS: (u32, u32) = (1, 10);

static IP_ADDRESS_KINDS: [Kind; 2] = [claims::ADDRESS, ADDRESS];

static PREALLOCATION_SUPPORT: PreallocationSupport = PreallocationSupport {
    claim: CLAIM,
    requirement: "CAPM3 must run with --enable-bmh-name-based-preallocation",
    write: pool::set_preallocation,
};

pub fn claim(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(Claim {
        pool: object.key.sibling(POOL, body.field::<String>("spec.pool.name")?),
        cluster: object.label(CLUSTER_LABEL).map(str::to_owned),
        consumer_cluster: capi::consumer_cluster(&object),
        is_parked: false,
        requested: Metal3.requested(&object),
        address_ref: non_empty(body.field("status.address.name")?)
            .map(|name| object.key.sibling(ADDRESS, name)),
        error: non_empty(body.field("status.errorMessage")?),
        object,
    }))
}

pub fn address(object: Object, body: Body) -> Decoded {
    let spec: claims::IpAddressSpec = body.spec()?;
    let pool = object.key.sibling(POOL, &spec.pool_ref.name);
    claims::ip_address(object, spec, pool, CLAIM)
}

fn ip_address_name(pool: &Pool, assignment: &Assignment) -> String {
    let address = assignment.address().to_string().replace(['.', ':'], "-");
    format!("{}-{address}", pool.ip_address_prefix).trim_end_matches('-').to_owned()
}

fn metal3_ip_address_draft(order: &AllocationOrder, claim: &str, assignment: &Assignment) -> Draft {
    let namespace = &order.claim.namespace;
    let mut spec = claims::ip_address_spec(assignment);
    spec["claim"] = json!({"name": claim, "namespace": namespace});
    spec["pool"] = json!({"name": order.pool.object.name(), "namespace": namespace});
    json::set_list(&mut spec, &["dnsServers"], assignment.nameservers.iter().map(|server| json!(server)));
    order.draft(order.claim.sibling(ADDRESS, ip_address_name(order.pool, assignment)), API_VERSION, spec)
}

fn is_within_reach(pool: &Pool, assignment: &Assignment) -> bool {
    pool.layout.as_ref().is_some_and(|layout| pool::within_reach(layout).contains(assignment.address()))
}

pub struct Metal3;

impl Ipam for Metal3 {
    fn ip_address_kinds(&self) -> &'static [Kind] {
        &IP_ADDRESS_KINDS
    }

    fn names_by_address(&self) -> bool {
        true
    }

    fn matches_pools_by_name(&self) -> bool {
        true
    }

    fn request(&self, order: &AllocationOrder, assignment: &Assignment) -> Vec<Draft> {
        let native = json!({"pool": {"name": order.pool.object.name(), "namespace": order.claim.namespace}});
        let mut claim = match order.claim.kind == CLAIM {
            true => order.draft(order.claim.clone(), API_VERSION, native),
            false => claims::claim_draft(order),
        };
        self.amend(&mut claim.document, order.pool, assignment);
        // The controller adopts an existing IPAddress without counting up to its address.
        let ready = (!is_within_reach(order.pool, assignment)).then(|| self.ip_address(order, assignment));
        ready.into_iter().chain([claim]).collect()
    }

    fn amend(&self, claim: &mut Value, pool: &Pool, assignment: &Assignment) {
        let path = ["metadata", "annotations", REQUEST_ANNOTATION];
        // A request for a preallocated address fails as "not available".
        let is_preallocated =
            pool.preallocated.values().any(|preallocated| *preallocated == assignment.address());
        if is_within_reach(pool, assignment) && !is_preallocated {
            json::set(claim, &path, json!(assignment.address()));
        } else {
            json::remove(claim, &path);
        }
    }

    fn request_text<'o>(&self, claim: &'o Object) -> Option<&'o str> {
        claim.annotation(REQUEST_ANNOTATION)
    }

    fn ip_address(&self, order: &AllocationOrder, assignment: &Assignment) -> Draft {
        if order.claim.kind == CLAIM {
            metal3_ip_address_draft(order, &order.claim.name, assignment)
        } else {
            claims::address_draft(
                order,
                &ip_address_name(order.pool, assignment),
                &order.claim.name,
                assignment,
            )
        }
    }

    /// The matching IPAddress in the other API group. It names a claim that does not exist, so that the
    /// controller counts the address as used and otherwise ignores the object.
    fn twin(&self, order: &AllocationOrder, assignment: &Assignment) -> Option<Draft> {
        let mut order = order.clone();
        let Key { kind, name, .. } = order.claim;
        order.annotations = [(marks::TWIN_OF.to_owned(), format!("{}/{kind}/{name}", kind.group()))].into();
        let missing_claim = marks::derived_name(&order.claim.name, "twin");
        Some(if order.claim.kind == CLAIM {
            claims::address_draft(
                &order,
                &ip_address_name(order.pool, assignment),
                &missing_claim,
                assignment,
            )
        } else {
            metal3_ip_address_draft(&order, &missing_claim, assignment)
        })
    }

    /// The name of an IPAddress prevents a duplicate only within one API group.
    fn needs_matching_address(&self, inventory: &Inventory, pool: &Pool, claim: &Kind) -> bool {
        let mut others = inventory.claims.in_namespace(pool.object.namespace());
        self.too_old(inventory, claim).is_some()
            || others.any(|other| other.pool == *pool.key() && other.object.key.kind != *claim)
    }

    fn set_address_ref(&self, claim: &mut Value, ip_address: &Key) {
        if ip_address.kind != ADDRESS {
            claims::set_address_ref(claim, ip_address);
        } else if json::text(claim, "/status/address/name") != Some(&ip_address.name) {
            let status = json!({"address": {"name": ip_address.name, "namespace": ip_address.namespace}});
            json::set(claim, &["status"], status);
        }
    }

    fn never_retries_failed_claims(&self) -> bool {
        true
    }

    fn is_collision(&self, error: &str) -> bool {
        error.contains("Requested IP not available")
            || error.contains("Failed to create associated IPAddress")
    }

    fn too_old(&self, inventory: &Inventory, claim: &Kind) -> Option<OutdatedProvider> {
        let named = |name: &str| inventory.installed.iter().find(|provider| provider.object.name() == name);
        // Until v1.9, Metal3 IPAM was bundled with CAPM3.
        let separate = named("ipam-metal3");
        let provider = separate.or_else(|| named("infrastructure-metal3"))?;
        if *claim == CLAIM || provider.minor_release()? >= FIRST_TO_SERVE_CAPI_CLAIMS {
            return None;
        }
        let upgrade = match separate {
            Some(_) => Hint::run(
                "So that new claims get addresses, upgrade Metal3 IPAM. To see the available upgrades, run",
                Command::clusterctl("upgrade plan"),
            ),
            None => Hint::run(
                "So that new claims get addresses, upgrade CAPM3 to v1.10 or later, which no longer includes \
                 the IPAM controller. Then install that controller by running",
                self.install_command(),
            ),
        };
        Some(OutdatedProvider {
            installed: format!("Metal3 IPAM {}", provider.version),
            needed: "v1.10",
            upgrade,
        })
    }

    fn has_address_webhook(&self, claim: &Kind) -> bool {
        *claim == CLAIM
    }

    fn preallocation_support(&self) -> Option<&'static PreallocationSupport> {
        Some(&PREALLOCATION_SUPPORT)
    }

    fn clusterctl_name(&self) -> &'static str {
        "metal3"
    }

    fn cluster_field(&self) -> Option<&'static str> {
        Some("spec.clusterName")
    }

    /// An IPPool cannot exclude addresses, so its ranges are split around the excluded ones.
    fn new_pool(&self, pool: &NewPool) -> Draft {
        let open = pool.addresses.without(&pool.withheld);
        let ranges = Vec::from_iter(open.ranges().map(|it| json!({"start": it.first(), "end": it.last()})));
        pool.draft(API_VERSION, json!({"namePrefix": pool.key.name, "pools": ranges}))
    }

    fn grow(&self, _: &Inventory, pool: &Pool, added: &AddressSet) -> Result<Edit> {
        let mut document = pool.object.document()?;
        for range in added.ranges() {
            pool::grow(&mut document, range).map_err(|problem| cannot_grow(pool, problem))?;
        }
        let entries = json::items(&document, "/spec/pools").to_vec();
        Ok(Edit::new(&pool.object, move |pool| json::set_list(pool, &["spec", "pools"], entries.clone()))?)
    }
}
