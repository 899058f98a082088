use super::*;
use crate::model::{Clock, UseChecker};
use crate::object::Scope;
use crate::plan::preallocation::PreallocationRequest;
use crate::plan::release::ReleasePlanner;

/// Each request is a host, and perhaps an address after a space.
fn preallocation(rack: &Rack, requests: &[&str]) -> Result<Vec<Job>> {
    let request = |text: &&str| {
        let mut words = text.split(' ');
        PreallocationRequest {
            host: key(rack.get(&format!("BareMetalHost/{}", words.next().unwrap()))),
            pool: "nodes".parse().ok(),
            address: words.next().map(|address| address.parse().unwrap()),
            line: None,
        }
    };
    jobs(rack, |allocator| preallocation::plan(allocator, &Vec::from_iter(requests.iter().map(request))))
}

fn release(rack: &Rack, target: &str) -> Result<Vec<Job>> {
    let inventory = rack.inventory();
    let known_addresses = &KnownAddresses::new(&inventory);
    let scope = &Scope::of("t");
    let clock = Clock::new(&inventory, Clock::DEFAULT_MIN_AGE);
    let planner = ReleasePlanner {
        known_addresses,
        checker: UseChecker::new(known_addresses),
        scope,
        clock,
        without_controller: false,
    };
    planner.named(&[target.parse().unwrap()])
}

#[track_caller]
fn preallocations_after(jobs: &[Job]) -> Value {
    let [pool] = &written(jobs)[..] else { panic!("there is not one write") };
    pool["spec"]["preAllocations"].clone()
}

#[test]
fn hosts_keep_what_they_have_and_the_rest_get_free_addresses_in_one_patch() {
    let rack = Rack::of(4).running(0).leased(0, "10.1.0.17").preallocations("other: 10.1.0.19");
    assert_eq!(
        preallocations_after(&preallocation(&rack, &["h0", "h1", "h2 10.1.0.20", "h3"]).unwrap()),
        json!({
            "other": "10.1.0.19", "h0-nodes": "10.1.0.10",
            "h1-nodes": "10.1.0.18", "h2-nodes": "10.1.0.20", "h3-nodes": "10.1.0.17",
        })
    );
    assert!(steps(&preallocation(&rack.preallocations("h1-nodes: 10.1.0.12"), &["h1"]).unwrap()).is_empty());
}

#[test]
fn an_address_that_is_not_free_in_the_pool_is_refused() {
    let rack = Rack::of(4).running(0).preallocations("h2-nodes: 10.1.0.12");
    let rack = rack.patch("BareMetalHost/h3", "spec: {bmc: {address: 'ipmi://10.1.0.13'}}");
    for (requests, why) in [
        (&["h1 10.1.0.10"][..], "Machine t/m0 on BareMetalHost h0"),
        (&["h1 10.1.0.12"], "preallocated for BareMetalHost h2"),
        (&["h1 10.1.0.13"], "the BMC address of BareMetalHost t/h3"),
        (&["h1 10.1.0.99"], "outside"),
        (&["h1 10.1.0.15/16"], "not with /16"),
        (&["h1 10.1.0.15", "h3 10.1.0.15"], "10.1.0.15"),
        (&["h1 10.1.0.15", "h1 10.1.0.16"], "two addresses"),
    ] {
        assert_refused(preallocation(&rack, requests), why);
    }
}

#[test]
fn a_reservation_goes_only_after_the_preallocation_is_there() {
    let rack = Rack::of(2).reserved("10.1.0.15", "h0");
    for request in ["h0", "h0 10.1.0.15"] {
        let jobs = preallocation(&rack, &[request]).unwrap();
        assert_eq!(preallocations_after(&jobs), json!({"h0-nodes": "10.1.0.15"}));
        let steps = steps(&jobs);
        let order = steps.iter().filter_map(Step::written_object).map(|key| key.name.as_str());
        assert_eq!(Vec::from_iter(order), ["nodes", "reserved"]);
    }
}

#[test]
fn the_managers_flag_is_a_warning_only_where_claims_show_it_to_be_off() {
    let said = |rack: Rack| warnings(&preallocation(&rack, &["h1"]).unwrap());
    assert_has(said(Rack::of(2).running(0)), "--enable-bmh-name-based-preallocation");
    assert_eq!([said(Rack::of(2).running_as(0, "h0-nodes")), said(Rack::of(2))], ["", ""]);
    let newer = "metadata: {creationTimestamp: '2026-01-01T00:30:00Z'}";
    assert_eq!(said(Rack::of(3).running(0).running_as(2, "h2-nodes").patch("IPClaim/h2-nodes", newer)), "");
}

#[test]
fn release_removes_a_preallocation_unless_that_frees_an_address_in_use() {
    let rack =
        Rack::of(2).running_as(0, "h0-nodes").preallocations("h0-nodes: 10.1.0.10, gone-nodes: 10.1.0.15");
    for target in ["host/gone", "10.1.0.15"] {
        assert_eq!(preallocations_after(&release(&rack, target).unwrap()), json!({"h0-nodes": "10.1.0.10"}));
    }
    assert_eq!(preallocations_after(&release(&rack, "host/h0").unwrap()), json!({"gone-nodes": "10.1.0.15"}));
    assert!(steps(&release(&rack, "host/h1").unwrap()).is_empty());
    assert_refused(
        release(&rack, "10.1.0.10"),
        "To remove only the preallocation, run: netplan release host/h0",
    );

    let unallocated = rack.without("IPAddress/nodes-10-1-0-10");
    assert_refused(release(&unallocated, "host/h0"), "only the preallocation keeps");
    assert_refused(release(&unallocated.without("IPClaim/h0-nodes"), "host/h0"), "its claim is gone");
}

#[test]
fn a_preallocation_replaces_only_a_reservation_for_its_own_host() {
    for reason in ["NFS server", "h1"] {
        let rack = Rack::of(2).reserved("10.1.0.15", reason);
        assert_refused(
            preallocation(&rack, &["h0 10.1.0.15"]),
            &format!("reserved in IPPool t/nodes (reason: {reason})"),
        );
    }
}

#[test]
fn preallocating_a_lease_is_a_risk_except_for_the_host_that_has_it() {
    let rack = Rack::of(2).running(0).on_dhcp(0, "10.1.0.17");
    let risks =
        |request| Vec::from_iter(preallocation(&rack, &[request]).unwrap()[0].risks().map(|risk| risk.code));
    assert_eq!(risks("h1 10.1.0.17"), [Code::AddressLeased]);
    assert_eq!(risks("h0 10.1.0.17"), []);
}
