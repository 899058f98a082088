use super::*;
use crate::plan::claim::{AddressSource, ClaimRequest, ClaimTarget};

fn claim(rack: &Rack, machine: &str, source: Option<AddressSource>) -> Result<Vec<Job>> {
    let infra = key(rack.get(&format!("Metal3Machine/{machine}")));
    let target = ClaimTarget::Machine { infra, nic: None, intent: source.map(Into::into) };
    jobs(rack, |allocator| claim::plan(allocator, &[ClaimRequest { target, line: None }]))
}

fn at(address: &str) -> Option<AddressSource> {
    Some(AddressSource::Pools(vec!["nodes".parse().unwrap()], vec![address.parse().unwrap()]))
}

fn allocated(jobs: Result<Vec<Job>>) -> Vec<String> {
    let jobs = jobs.unwrap();
    let assignments = jobs.iter().flat_map(|job| job.expected_steps().unwrap().1.into_values());
    assignments.map(|it| it.host.addr().to_string()).collect()
}

#[test]
fn a_lost_record_comes_back_with_the_spelled_address_and_never_the_lease() {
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
fn what_claim_cannot_cure_is_refused_with_what_can() {
    let rack =
        Rack::of(1).waiting(0).patch("Metal3Data/w-0", "status: {errorMessage: NIC name not found ens9}");
    assert_refused(claim(&rack, "m0", None), "NIC name not found ens9");
    assert_refused(claim(&rack, "m0", Some(AddressSource::NoIp)), "netplan template");
}
