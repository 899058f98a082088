//! What `claim`, `template` and `grow-pool` plan.

use serde_json::json;

use super::*;
use crate::advice::{Failure, Result};
use crate::object::Name;
use crate::plan::claim::{self, ClaimRequest, ClaimTarget, Dhcp, IpConfiguration, NicName};
use crate::plan::tests::{assert_refused, forecast_text, notes, set_template, steps, written};
use crate::plan::{Allocator, Job, Step, grow, refusals};

fn give(objects: &[Value], nic: usize, source: Option<IpConfiguration>) -> Result<Vec<Job>> {
    let infra = key(&waiting_machine(NEW, "{}")[0]);
    let nic = Some(NicName::Index(nic));
    let target = ClaimTarget::Machine { infra, nic, intent: source.map(Into::into) };
    let inventory = live(objects);
    let jobs = claim::plan(
        &mut Allocator::new(&KnownAddresses::new(&inventory), false),
        &[ClaimRequest { target, line: None }],
    )?;
    Failure::unless_empty(refusals(&jobs)).map(|()| jobs)
}

fn from(pool: &str, addresses: &[&str]) -> Option<IpConfiguration> {
    Some(IpConfiguration::Pools(
        vec![Name::bare(pool)],
        addresses.iter().map(|it| it.parse().unwrap()).collect(),
    ))
}

fn last_of(jobs: &[Job], kind: &str) -> Value {
    written(jobs).into_iter().rfind(|it| it["kind"] == kind).unwrap()
}

fn grown(objects: &[Value], pool: &str, range: &str) -> Result<Vec<Job>> {
    let inventory = live(objects);
    let pool = inventory.pools.iter().find(|it| it.object.name() == pool).unwrap();
    Ok(vec![grow::plan(&KnownAddresses::new(&inventory), pool, range.parse().unwrap())?])
}

#[test]
fn a_nic_is_repointed_in_the_fields_of_its_version_and_loses_its_old_claim() {
    let tiny = pool("t/tiny", 3, 1);
    for (version, network, claim, pointer) in [
        (NEW, devices(&[&[], &["tiny"]]), "m-net1-00-inet", "/networkDevices/1/ipPoolRef/0/name"),
        (OLD, old_devices("tiny"), "m-net1-inet", "/additionalDevices/0/ipv4PoolRef/name"),
    ] {
        let machine = waiting_machine(version, &network);
        let old = owned_by(waiting_claim(&format!("t/{claim}"), &tiny), &machine[0]);
        let all = [site("{}"), machine, vec![tiny.clone(), storage(), old]].concat();
        let jobs = give(&all, 1, from("storage", &[])).unwrap();
        assert_eq!(last_of(&jobs, "ProxmoxMachine")["spec"]["network"].pointer(pointer).unwrap(), "storage");
        assert!(steps(&jobs).iter().any(|step| matches!(step, Step::Release(it) if it.claim.name == claim)));
    }
}

#[test]
fn what_proxmox_lacks_is_refused_with_the_way_forward() {
    let metal = object(
        "ipam.metal3.io/v1alpha1",
        "IPPool",
        "t/metal",
        "spec: {prefix: 24, pools: [{subnet: 10.8.0.0/28}]}",
    );
    let all = addressed(&devices(&[&[], &["gone"]]), &[storage(), routed("metric: '100'"), metal]);
    let fixed = |address: &str| Some(IpConfiguration::Static(vec![address.parse().unwrap()]));
    assert_refused(give(&all, 1, Some(IpConfiguration::Dhcp(Dhcp::V4))), "Give the NIC a pool with --pool");
    assert_refused(give(&all, 1, fixed("10.1.0.12/24")), "--pool storage --address 10.1.0.12");
    assert_refused(give(&all, 1, fixed("10.5.0.12/24")), "grow-pool");
    assert_refused(give(&all, 1, from("metal", &[])), "only in-cluster pools");
    assert_has(
        forecast_text(&live(&all), &give(&all, 1, from("routed", &[])).unwrap()),
        "risk multiple-default-routes",
    );
    assert_refused(give(&all, 0, from("storage", &[])), "second address");
    assert_refused(give(&all, 0, Some(IpConfiguration::NoIp)), "always gives it an address");
}

#[test]
fn only_v1alpha2_has_a_nic_without_an_address() {
    let jobs = give(&addressed(&devices(&[&[], &["gone"]]), &[]), 1, Some(IpConfiguration::NoIp)).unwrap();
    let nic = &last_of(&jobs, "ProxmoxMachine")["spec"]["network"]["networkDevices"][1];
    assert_eq!(*nic, json!({"name": "net1", "bridge": "vmbr1"}));
    let old = [site("{}"), waiting_machine(OLD, &old_devices("gone"))].concat();
    assert_refused(give(&old, 1, Some(IpConfiguration::NoIp)), "every NIC requires a pool");
}

#[test]
fn a_machine_that_has_taken_its_addresses_is_past_change() {
    for status in
        ["status: {ipAddresses: [{net: net0, ipv4: [10.0.0.10]}]}", "status: {bootstrapDataProvided: true}"]
    {
        let mut all = addressed(&devices(&[&[], &[]]), &[storage()]);
        all[3] = with(all[3].clone(), status);
        assert_refused(give(&all, 1, from("storage", &[])), "started to boot");
    }
}

#[test]
fn another_clusters_generated_pool_is_refused() {
    let mut other = cluster("d", "spec: {ipv4Config: {addresses: [10.4.0.10-10.4.0.14], gateway: null}}");
    other.push(owned_by(pool("t/d-v4-icip", 4, 5), &other[0]));
    let all = addressed(&devices(&[&[], &["gone"]]), &other);
    assert_refused(give(&all, 1, from("d-v4-icip", &[])), "is deleted with that cluster");
}

#[test]
fn an_ownerless_claim_is_given_its_owner_and_keeps_its_address() {
    let mut all = addressed(&devices(&[&[]]), &[]);
    all[5]["metadata"]["ownerReferences"] = Value::Null;
    let jobs = give(&all, 0, None).unwrap();
    let metadata = &last_of(&jobs, "IPAddressClaim")["metadata"];
    assert_eq!(metadata["ownerReferences"][0]["uid"], "ProxmoxMachine/t/m");
    assert_eq!(metadata["ownerReferences"][0]["controller"], true);
    assert_eq!(metadata["annotations"]["ipam.capmox.cluster.x-k8s.io/pool-ref-counter"], "0");
    assert!(steps(&jobs).iter().all(|step| !matches!(step, Step::Release(_) | Step::Allocate(_))));
}

#[test]
fn a_generated_pool_grows_in_its_cluster_and_its_controller_is_waited_for() {
    let all = [site(ZONED), vec![waiting_claim("t/w", &generated())]].concat();
    let jobs = grown(&all, "c-v4-icip", "10.0.0.15-10.0.0.29").unwrap();
    assert_eq!(written(&jobs).len(), 1);
    let ranges = &last_of(&jobs, "ProxmoxCluster")["spec"]["ipv4Config"]["addresses"];
    assert_eq!(*ranges, json!(["10.0.0.10-10.0.0.19", "10.0.0.20-10.0.0.29"]));
    assert_has(notes(&jobs), "1 of 1 pending claim");
    assert_eq!(jobs[0].obstacle, None);

    let zone = last_of(&grown(&all, "c-west-v4-icip", "10.7.0.30").unwrap(), "ProxmoxCluster");
    assert_eq!(zone["spec"]["zoneConfig"][0]["ipv4Config"]["addresses"][1], "10.7.0.30");
}

#[test]
fn a_generated_pool_grows_neither_over_the_endpoint_nor_under_a_class() {
    for rest in ["{}", "spec: {externalManagedControlPlane: true}"] {
        assert_refused(grown(&site(rest), "c-v4-icip", "10.0.0.3-10.0.0.9"), "10.0.0.5");
    }
    let zoned = ZONED.replacen('{', "{controlPlaneEndpoint: {host: 10.7.0.5}, ", 1);
    assert_refused(grown(&site(&zoned), "c-west-v4-icip", "10.7.0.3-10.7.0.9"), "10.7.0.5");
    let classy = site("metadata: {labels: {topology.cluster.x-k8s.io/owned: ''}}");
    assert_refused(grown(&classy, "c-v4-icip", "10.0.0.30"), "ClusterClass would revert");
}

#[test]
fn a_template_is_copied_within_the_same_limits() {
    let group = workers(NEW, &devices(&[&[], &["gone"]]));
    let all = [site("{}"), group, vec![storage(), routed("metric: '100'")]].concat();
    let set = |nic, source| set_template(&all, "md/w", &[(nic, source)], false);
    let copy = last_of(&set(1, "storage").unwrap(), "ProxmoxMachineTemplate");
    assert_eq!(
        copy["spec"]["template"]["spec"]["network"]["networkDevices"][1]["ipPoolRef"][0]["name"],
        "storage"
    );
    assert_refused(set(1, "dhcp"), "does not support DHCP");
    assert_refused(set(0, "storage"), "second address");
    assert_has(forecast_text(&inventory(&all), &set(1, "routed").unwrap()), "risk multiple-default-routes");
}
