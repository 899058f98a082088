use serde_json::Value;

use super::*;
use crate::fixture::*;
use crate::inventory::FailedList;
use crate::model::{ClaimEntry, ClaimUse, UseChecker};

const LOCAL: &str = "InClusterIPPool";
const GLOBAL: &str = "GlobalInClusterIPPool";
const KEEP: &str = "metadata: {annotations: {kubectl-netplan/keep: 'true'}}";
const RESERVATION: &str = "metadata: {annotations: {kubectl-netplan/purpose: reservation}, labels: \
     {app.kubernetes.io/managed-by: kubectl-netplan}}";
const STATIC: &str = "{ipAddrs: [10.1.0.15/24]}";

/// Cluster `t/c`, and an ownerless claim with its IPAddress for 10.1.0.15.
struct Case {
    cluster: Value,
    pool: Value,
    claim: Option<Value>,
    ip_address: Value,
    others: Vec<Value>,
}

impl Case {
    fn new(pool_kind: &str, claim: &str) -> Self {
        let pool_ref = format!("poolRef: {{apiGroup: ipam.cluster.x-k8s.io, kind: {pool_kind}, name: p}}");
        let path = format!("t/{claim}");
        let pool = if pool_kind == GLOBAL { "p" } else { "t/p" };
        let ip_address =
            format!("spec: {{{pool_ref}, claimRef: {{name: {claim}}}, address: 10.1.0.15, prefix: 24}}");
        let bound = format!("{{spec: {{{pool_ref}}}, status: {{addressRef: {{name: {claim}}}}}}}");
        Self {
            cluster: object(CAPI, "Cluster", "t/c", "spec: {}"),
            pool: object(
                "ipam.cluster.x-k8s.io/v1alpha2",
                pool_kind,
                pool,
                "spec: {addresses: [10.1.0.10-10.1.0.20], prefix: 24}",
            ),
            claim: Some(part(IPAM, "IPAddressClaim", &path, &bound)),
            ip_address: part(IPAM, "IPAddress", &path, &ip_address),
            others: Vec::new(),
        }
    }

    fn marked(mut self, patch: &str) -> Self {
        self.claim = self.claim.map(|claim| with(claim, patch));
        self
    }

    fn owned_by(mut self, owner: &Value) -> Self {
        self.claim = self.claim.map(|claim| owned_by(claim, owner));
        self
    }

    fn beside(mut self, others: impl IntoIterator<Item = Value>) -> Self {
        self.others.extend(others);
        self
    }

    fn inventory(&self) -> Inventory {
        let own = [&self.cluster, &self.pool, &self.ip_address].into_iter().chain(&self.claim);
        inventory(&own.chain(&self.others).cloned().collect::<Vec<_>>())
    }

    fn verdict(&self) -> &'static str {
        verdict(&self.inventory(), DeletionReason::Request { without_controller: false })
    }
}

fn verdict(inventory: &Inventory, ground: DeletionReason) -> &'static str {
    let known_addresses = KnownAddresses::new(inventory);
    let entry = ClaimEntry::all(&known_addresses.fleet).next().unwrap();
    match Release::if_proven_unused(&UseChecker::new(&known_addresses), &entry, ground) {
        Ok(_) => "freed",
        Err(ClaimUse::Used { .. }) => "used",
        Err(ClaimUse::Unproven(_)) => "undecidable",
        Err(ClaimUse::Moved(_)) => "moved",
        Err(_) => "kept",
    }
}

#[test]
fn a_true_leak_is_freed() {
    let gone = object(INFRA, "VSphereVM", "t/old", "spec: {}");
    let elsewhere = machine("NutanixMachine", "t/w", "status: {addresses: [{address: 10.1.0.16}]}");
    for kind in [LOCAL, GLOBAL] {
        assert_eq!(Case::new(kind, "old-0-0").verdict(), "freed");
        assert_eq!(Case::new(kind, "old-0-0").owned_by(&gone).beside(elsewhere.clone()).verdict(), "freed");
        assert_eq!(Case::new(kind, "x").marked(RESERVATION).verdict(), "freed");
    }
}

#[test]
fn an_address_in_use_is_kept_whatever_its_annotations_say() {
    let nic = "{addressesFromPools: [{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: \
         p}]}";
    let vsphere = vsphere_machine("t/m", nic);
    let vm = part(INFRA, "VSphereVM", "t/m", &format!("spec: {{network: {{devices: [{nic}]}}}}"));
    let vm = owned_by(vm, &vsphere[0]);
    let nutanix = machine("NutanixMachine", "t/w", "spec: {}");
    for mark in [KEEP, RESERVATION] {
        let case = |name| Case::new(LOCAL, name).marked(mark);
        assert_eq!(
            case("m-0-0").owned_by(&vm).beside(vsphere.clone()).beside([vm.clone()]).verdict(),
            "used"
        );
        assert_eq!(case("w-net0").owned_by(&nutanix[0]).beside(nutanix.clone()).verdict(), "used");
        assert_eq!(case("x").beside(vsphere_machine("u/db", STATIC)).verdict(), "used");
    }
}

#[test]
fn a_machine_of_another_provider_uses_the_address_or_may_use_it() {
    let reporting = machine("NutanixMachine", "t/w", "status: {addresses: [{address: 10.1.0.15}]}");
    assert_eq!(Case::new(LOCAL, "x").beside(reporting).verdict(), "used");
    let silent = |path| machine("NutanixMachine", path, "spec: {}");
    assert_eq!(Case::new(LOCAL, "x").beside(silent("t/w")).verdict(), "undecidable");
    assert_eq!(Case::new(GLOBAL, "x").beside(silent("u/w")).verdict(), "undecidable");
    assert_eq!(Case::new(LOCAL, "x").beside(silent("u/w")).verdict(), "freed");
    let one_nic = machine("NutanixMachine", "t/w", "status: {addresses: [{address: 10.9.0.1}]}");
    assert_eq!(Case::new(LOCAL, "w-net1").beside(one_nic).verdict(), "undecidable");
}

#[test]
fn an_object_that_cannot_be_parsed_protects_the_pools_that_it_can_reach() {
    let netmask = vsphere_machine("u/db", "{ipAddrs: [10.1.0.15/255.255.255.0]}");
    assert_eq!(Case::new(GLOBAL, "x").beside(netmask).verdict(), "used");
    for nic in ["{ipAddrs: [10.1.0.x/24]}", "{dhcp4: maybe}"] {
        assert_eq!(Case::new(GLOBAL, "x").beside(vsphere_machine("u/db", nic)).verdict(), "undecidable");
        assert_eq!(Case::new(LOCAL, "x").beside(vsphere_machine("t/db", nic)).verdict(), "undecidable");
    }
}

#[test]
fn nothing_is_freed_when_a_list_has_failed() {
    let case = Case::new(LOCAL, "x").marked(RESERVATION);
    let mut inventory = case.inventory();
    let kind = key(&vsphere_machine("u/db", STATIC)[0]).kind;
    let gap = FailedList { kind, read_only_in: Some("t".into()), is_forbidden: true, reason: String::new() };
    inventory.coverage.gaps.push(gap);
    for ground in
        [DeletionReason::Request { without_controller: true }, DeletionReason::GivenUpBy(&key(&case.cluster))]
    {
        assert_eq!(verdict(&inventory, ground), "undecidable");
    }
}

#[test]
fn a_move_frees_nothing() {
    let case = Case::new(GLOBAL, "m-0-0");
    let other_cluster = with(case.cluster.clone(), "metadata: {name: other}");
    assert_eq!(Case { claim: None, cluster: other_cluster, ..case }.verdict(), "moved");
    let case = Case::new(LOCAL, "x").marked(RESERVATION);
    assert_eq!(
        Case { cluster: with(case.cluster.clone(), "spec: {paused: true}"), ..case }.verdict(),
        "undecidable"
    );
}

#[test]
fn whoever_gives_an_address_up_frees_it_only_if_nobody_else_has_it() {
    let departing_user = vsphere_machine("t/m", STATIC);
    let marks = "metadata: {annotations: {kubectl-netplan/purpose: static, kubectl-netplan/consumer: \
         VSphereMachine/m}}";
    let case = || {
        Case::new(LOCAL, "m-nic0")
            .marked(RESERVATION)
            .marked(marks)
            .owned_by(&departing_user[0])
            .beside(departing_user.clone())
    };
    let given_up =
        |case: Case| verdict(&case.inventory(), DeletionReason::GivenUpBy(&key(&departing_user[0])));
    assert_eq!(case().verdict(), "used");
    assert_eq!(given_up(case()), "freed");
    assert_eq!(given_up(case().marked(KEEP)), "kept");
    assert_eq!(given_up(case().beside(vsphere_machine("t/db", STATIC))), "used");
    let endpoint = "spec: {controlPlaneEndpoint: {host: 10.1.0.15, port: 8443}}";
    assert_eq!(given_up(case().beside([object(CAPI, "Cluster", "t/b", endpoint)])), "used");
}
