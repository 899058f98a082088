use super::*;
use crate::plan::claim::{ClaimRequest, ClaimTarget, IpConfiguration};

fn claim(rack: &Rack, machine: &str, source: Option<IpConfiguration>) -> Result<Vec<Job>> {
    let infra = key(rack.get(&format!("Metal3Machine/{machine}")));
    let target = ClaimTarget::Machine { infra, nic: None, intent: source.map(Into::into) };
    jobs(rack, |allocator| claim::plan(allocator, &[ClaimRequest { target, line: None }]))
}

fn at(address: &str) -> Option<IpConfiguration> {
    Some(IpConfiguration::Pools(vec!["nodes".parse().unwrap()], vec![address.parse().unwrap()]))
}

fn allocated(jobs: Result<Vec<Job>>) -> Vec<String> {
    let jobs = jobs.unwrap();
    let assignments = jobs.iter().flat_map(|job| job.expected_steps().unwrap().1.into_values());
    assignments.map(|it| it.host.addr().to_string()).collect()
}

#[test]
fn a_lost_ip_address_is_restored_with_the_address_in_the_claims_status_and_never_the_lease() {
    let rack = Rack::of(1).running(0).leased(0, "10.1.0.16").without("IPAddress/nodes-10-1-0-10");
    assert_eq!(allocated(claim(&rack, "m0", None)), ["10.1.0.10"]);
    assert_refused(claim(&rack, "m0", at("10.1.0.16")), "10.1.0.10");
}

#[test]
fn a_lost_claim_needs_its_address_named_and_stops_the_choice_of_any_other() {
    let rack = Rack::of(2).running(0).leased(0, "10.1.0.16").waiting(1).claim("w-1-nodes", "w-1");
    let rack = rack.without("IPAddress/nodes-10-1-0-10").without("IPClaim/w-0-nodes");
    assert_refused(claim(&rack, "m0", None), "m0-networkdata");
    assert_refused(claim(&rack, "m1", None), "m0");
    assert_eq!(allocated(claim(&rack, "m0", at("10.1.0.10"))), ["10.1.0.10"]);
}

#[test]
fn what_claim_cannot_fix_is_refused_with_what_can() {
    let rack =
        Rack::of(1).waiting(0).patch("Metal3Data/w-0", "status: {errorMessage: NIC name not found ens9}");
    assert_refused(claim(&rack, "m0", None), "NIC name not found ens9");
    assert_refused(claim(&rack, "m0", Some(IpConfiguration::NoIp)), "netplan template");
}

fn answer_b(rack: &Rack, address: Option<&str>) -> Result<Vec<Job>> {
    let address = address.map(|address| address.parse().unwrap());
    let target = ClaimTarget::Claim { claim: key(rack.get("IPClaim/b")), address };
    jobs(rack, |allocator| claim::plan(allocator, &[ClaimRequest { target, line: None }]))
}

fn risks(jobs: Result<Vec<Job>>) -> Vec<Code> {
    jobs.unwrap().iter().flat_map(Job::risks).map(|risk| risk.code).collect()
}

/// Machine m0 runs, and m1 waits for its claim.
fn one_waiting() -> Rack {
    Rack::of(2).running(0).waiting(1).claim("w-1-nodes", "w-1")
}

#[test]
fn a_request_is_met_or_refused_and_changed_only_by_naming_another_address() {
    let rack = Rack::of(1).running(0);
    assert_eq!(allocated(answer_b(&rack.clone().requesting("b", "10.1.0.14"), None)), ["10.1.0.14"]);
    let taken = rack.requesting("b", "10.1.0.10");
    assert_refused(answer_b(&taken, None), "requests 10.1.0.10, but that address is allocated");
    let changed = answer_b(&taken, Some("10.1.0.15"));
    assert_has(
        warnings(changed.as_ref().unwrap()),
        "requests 10.1.0.10. The request will be changed to 10.1.0.15",
    );
    assert_eq!(allocated(changed), ["10.1.0.15"]);
}

#[test]
fn a_requested_address_goes_to_nobody_else_except_the_machine_that_runs_on_it() {
    let rack = one_waiting().requesting("b", "10.1.0.20");
    assert_eq!(allocated(claim(&rack, "m1", None)), ["10.1.0.19"]);
    assert_refused(claim(&rack, "m1", at("10.1.0.20")), "requested from IPPool t/nodes by IPClaim t/b");
    let lost = one_waiting().without("IPAddress/nodes-10-1-0-10").requesting("b", "10.1.0.10");
    assert_eq!(allocated(claim(&lost, "m0", None)), ["10.1.0.10"]);
}

#[test]
fn an_address_whose_name_another_pool_needs_is_refused() {
    let same_prefix = "{metadata: {annotations: {kubectl-netplan/network: b}}, spec: {namePrefix: nodes}}";
    let rack = one_waiting().pool("second", 1).patch("IPPool/second", same_prefix);
    assert_refused(claim(&rack, "m1", None), "the same namePrefix");
}

#[test]
fn the_lease_of_a_link_on_dhcp_is_skipped_and_risky_to_name_or_grow_over() {
    let leased = one_waiting().on_dhcp(0, "10.1.0.20");
    assert_eq!(allocated(claim(&leased, "m1", None)), ["10.1.0.19"]);
    assert_eq!(risks(claim(&leased, "m1", at("10.1.0.20"))), [Code::AddressLeased]);
    let old = one_waiting().leased(0, "10.1.0.20");
    assert_eq!(allocated(claim(&old, "m1", None)), ["10.1.0.20"]);
    assert_eq!(risks(claim(&old, "m1", at("10.1.0.20"))), []);

    let grow = |rack: Rack| {
        let inventory = rack.inventory();
        let pool = inventory.pools.iter().next().unwrap();
        grow::plan(&KnownAddresses::new(&inventory), pool, "10.1.0.21-10.1.0.30".parse().unwrap())
            .map(|job| vec![job])
    };
    assert_eq!(risks(grow(one_waiting().on_dhcp(0, "10.1.0.25"))), [Code::AddressLeased]);
    assert_eq!(risks(grow(one_waiting().leased(0, "10.1.0.25"))), []);
}

#[test]
fn a_new_pool_leaves_out_a_lease_but_not_what_its_claims_ask_for() {
    let rack = Rack::of(1).running(0).on_dhcp(0, "10.2.0.15").requesting("b", "10.2.0.12");
    let inventory = rack.patch("IPClaim/b", "spec: {pool: {name: new}}").inventory();
    let addresses =
        ["10.2.0.10-10.2.0.20".parse::<crate::net::AddressRange>().unwrap()].into_iter().collect();
    let request = create_pool::PoolRequest {
        namespace: "t",
        name: "new",
        kind: None,
        addresses,
        prefix: 24,
        gateway: None,
    };
    let job = create_pool::plan(&KnownAddresses::new(&inventory), &request).unwrap();
    assert_eq!(
        written(&[job])[0]["spec"]["pools"],
        json!([{"start": "10.2.0.10", "end": "10.2.0.14"}, {"start": "10.2.0.16", "end": "10.2.0.20"}])
    );
}

/// Gives a running machine's claim another address, after its host was provisioned.
fn allocated_afresh(rack: Rack, n: u8, host: u8) -> Rack {
    let rack = rack.provisioned(n, "00:10").ip_address(&format!("w-{n}-nodes"), &format!("10.1.0.{host}"));
    rack.created(&format!("IPAddress/nodes-10-1-0-{host}"), "00:30")
}

fn deleted(jobs: &[Job]) -> Vec<String> {
    let claim = |step| if let Step::Release(release) = step { Some(release.claim.name) } else { None };
    steps(jobs).into_iter().filter_map(claim).collect()
}

#[test]
fn a_replaced_address_stops_any_choice_until_the_true_one_is_named() {
    let rack = allocated_afresh(one_waiting().without("IPAddress/nodes-10-1-0-10"), 0, 12);
    assert_refused(claim(&rack, "m1", None), "was created after the host was provisioned");
    assert_eq!(risks(claim(&rack, "m1", at("10.1.0.10"))), [Code::AddressUnverified]);
    assert_refused(claim(&rack, "m0", None), "m0-networkdata");

    let restored = claim(&rack, "m0", at("10.1.0.10"));
    assert_eq!(deleted(restored.as_ref().unwrap()), ["w-0-nodes"]);
    assert_eq!(allocated(restored), ["10.1.0.10"]);

    let confirmed = claim(&rack, "m0", at("10.1.0.12")).unwrap();
    assert!(deleted(&confirmed).is_empty());
    assert_eq!(written(&confirmed)[0]["metadata"]["annotations"]["kubectl-netplan/state"], "committed");
}

#[test]
fn swapped_addresses_can_be_put_right() {
    let rack = Rack::of(2).running(0).running(1).without("IPAddress/nodes-10-1-0-10");
    assert_refused(claim(&allocated_afresh(rack.clone(), 0, 12), "m0", at("10.1.0.11")), "Machine t/m1");
    let swapped = allocated_afresh(allocated_afresh(rack.without("IPAddress/nodes-10-1-0-11"), 0, 11), 1, 10);
    assert_eq!(deleted(&claim(&swapped, "m0", at("10.1.0.10")).unwrap()), ["w-0-nodes", "w-1-nodes"]);
}
