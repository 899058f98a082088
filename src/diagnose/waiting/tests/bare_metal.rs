//! Why a bare-metal machine is waiting. The controllers' messages are as the real ones wrote them.

use crate::diagnose::fixes::by_cause;
use crate::fixture::metal3::*;
use crate::fixture::*;

const EXHAUSTED: &str = "status: {errorMessage: Exhausted IP Pools}";
const ONE_ADDRESS: &str = "spec: {pools: [{start: 10.1.0.10, end: 10.1.0.10}]}";

fn failing(rack: Rack, n: u8, error: &str) -> Rack {
    rack.waiting(n).patch(&format!("Metal3Data/w-{n}"), &format!("status: {{errorMessage: '{error}'}}"))
}

#[test]
fn a_data_error_is_traced_to_its_link() {
    let links =
        "spec: {networkData: {links: {ethernets: [{id: eno2, macAddress: {fromHostInterface: ens9}}]}}}";
    let found = failing(Rack::of(1).patch(DATA_TEMPLATE, links), 0, "NIC name not found ens9").status();
    assert_eq!(outline(&found), ["error data-error m0 h0 eno2"]);
    assert_has(sentences(&found[0].hints), "The host has these NICs: eno1");

    let annotated = "{ipv4: [{link: eno2, fromPoolAnnotation: {object: baremetalhost, annotation: x/pool}}]}";
    let error = "annotation x/pool not found or empty on baremetalhost";
    let found = failing(Rack::of(1).networks(annotated), 0, error).status();
    assert_eq!(outline(&found), ["error data-error m0 h0 eno2"]);
    assert_has(sentences(&found[0].hints), "h0 -n t x/pool=POOL");
}

#[test]
fn machines_share_a_cause_only_where_their_controllers_say_the_same() {
    let down = r#"Internal error occurred: failed calling webhook "default.ipclaim.ipam.metal3.io""#;
    let errors = (0..).zip([down, down, "one thing", "another"]);
    let found = errors.fold(Rack::of(4), |rack, (n, error)| failing(rack, n, error)).status();
    let groups = by_cause(&found);
    let groups = groups.iter().map(|it| (it.all.len(), it.first.detail.as_deref().unwrap()));
    assert_eq!(
        Vec::from_iter(groups),
        [(2, r#""default.ipclaim.ipam.metal3.io""#), (1, "another"), (1, "one thing")]
    );
}

#[test]
fn a_claims_error_is_not_repeated_for_its_data() {
    let rack = failing(Rack::of(2).running(0), 1, "IP Allocation for nodes failed : Exhausted IP Pools");
    let rack = rack.claim("w-1-nodes", "w-1").patch("IPClaim/w-1-nodes", EXHAUSTED);
    assert_eq!(
        outline(&rack.patch("IPPool/nodes", ONE_ADDRESS).status()),
        ["error pool-exhausted m1 h1 eno2"]
    );
}

#[test]
fn a_missing_pool_is_fixed_by_a_template_and_never_by_claim() {
    let found =
        Rack::of(1).waiting(0).claim("w-0-nodes", "w-0").without("IPPool/nodes").pool("node", 1).status();
    assert_eq!((outline(&found), fixes(&found[0])), (vec!["error pool-missing m0 h0 eno2".into()], vec![]));
    assert_has(sentences(&found[0].hints), "/w -n t --nic eno2 --pool node");
}

#[test]
fn a_machine_without_a_host_is_told_where_the_matching_ones_are() {
    let kept = "metadata: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: md-other}}";
    let found = Rack::of(2).running(0).patch("BareMetalHost/h1", kept).homeless(1).status();
    assert_eq!(outline(&found), ["error no-host m1"]);
    assert_has(
        &found[0].message,
        "role=w is available (1 in use, 1 kept by nodeReuse for another MachineDeployment or control plane)",
    );
    assert_has(&Rack::of(0).homeless(0).status()[0].message, "no BareMetalHost in the namespace matches");
    assert_eq!(outline(&Rack::of(1).homeless(0).status()), ["warning not-provisioned m0"]);
}

#[test]
fn a_bad_attachment_blocks_a_machine_whose_data_is_rendered() {
    let host = "
        spec: {networkInterfaces: [{name: eno2, hostNetworkAttachment: {name: gone}}]}
        status: {conditions: [{type: NetworkInterfacesValid, status: 'False', message: gone not found}]}";
    let rack = Rack::of(1).waiting(0).patch("Metal3Data/w-0", "status: {ready: true}");
    let found = rack.patch("BareMetalHost/h0", host).status();
    assert_eq!(outline(&found), ["error host-blocked m0 h0 eno2"]);
    assert_has(sentences(&found[0].hints), "switch-port set h0 -n t --nic eno2 --from-template");
}

/// Machine `m0` waits, and a claim that `w-9` made has the name that it needs.
fn behind(claim: &str) -> Rack {
    let rack = Rack::of(1).waiting(0).add(part(INFRA, "Metal3Data", "t/w-9", "spec: {claim: {name: gone}}"));
    rack.claim(claim, "w-9").ip_address(claim, "10.1.0.19")
}

#[test]
fn an_earlier_datas_claim_is_deleted_only_where_no_host_can_run_on_it() {
    let of_host = behind("h0-nodes").without("Metal3Data/w-9").status();
    assert_eq!(outline(&of_host), ["error claim-stale m0 h0 eno2"]);
    assert_eq!(fixes(&of_host[0]), ["kubectl delete ipclaim.ipam.metal3.io h0-nodes -n t --wait=false"]);

    let of_index = behind("w-0-nodes").without("Metal3Data/w-9").status();
    assert_eq!((outline(&of_index), fixes(&of_index[0])), (outline(&of_host), vec![]));

    let leaving = behind("h0-nodes").patch("Metal3Data/w-9", DELETING).status();
    assert_eq!((outline(&leaving), fixes(&leaving[0])), (outline(&of_host), vec![]));
    assert_has(sentences(&leaving[0].hints), "The old claim's owner is being deleted");
}

#[test]
fn an_ownerless_claim_is_not_given_to_a_machine_that_only_shares_its_name() {
    let orphan = "metadata: {ownerReferences: null}";
    let offered = |rack: Rack| {
        let found = rack.patch("IPClaim/w-0-nodes", orphan).check();
        found.iter().flat_map(fixes).filter(|fix| fix.contains("ownerReferences")).count()
    };
    assert_eq!([offered(behind("w-0-nodes")), offered(Rack::of(2).running(0))], [0, 1]);
}

#[test]
fn a_preallocation_that_cannot_be_served_is_the_cause() {
    let preallocated = |address| {
        Rack::of(2)
            .running(0)
            .waiting(1)
            .claim("h1-nodes", "w-1")
            .preallocations(&format!("h1-nodes: {address}"))
    };
    let out_of_bounds = "status: {errorMessage: Pre-allocated IP out of bond}";
    for (rack, why) in [
        (preallocated("10.1.0.10"), "to Machine t/m0 on BareMetalHost h0"),
        (
            preallocated("10.1.0.99").patch("IPClaim/h1-nodes", out_of_bounds),
            "has no range with that address",
        ),
        (preallocated("10.1.0.15").reserved("10.1.0.15", "h1"), "reserved in IPPool t/nodes (reason: h1)"),
    ] {
        let found = rack.status();
        assert_eq!(
            (outline(&found), fixes(&found[0])),
            (vec!["error pin-conflict m1 h1 eno2".into()], vec![])
        );
        assert_has(&found[0].message, why);
        assert_has(sentences(&found[0].hints), "claim host/h1 -n t --pool nodes --address IP");
    }
}

#[test]
fn a_preallocation_waits_for_the_claim_of_a_machine_that_has_just_gone() {
    let rack = behind("w-9-nodes").claim("h0-nodes", "w-0").preallocations("h0-nodes: 10.1.0.19");
    let is_duplicate = |rack: &Rack| outline(&rack.check()).iter().any(|it| it.contains("duplicate-address"));
    assert!(is_duplicate(&rack));
    let rack = rack.patch("Metal3Data/w-9", DELETING);
    assert!(!is_duplicate(&rack));
    assert_eq!(
        sentences(&rack.status()[0].hints),
        "Wait about a minute. The claim that has the address belongs to a deleted Machine, and will be \
         deleted too."
    );
}

#[test]
fn a_pool_is_not_called_exhausted_while_the_hosts_own_preallocation_is_unused() {
    let rack = Rack::of(1).waiting(0).claim("w-0-nodes", "w-0").patch("IPClaim/w-0-nodes", EXHAUSTED);
    let found = rack.patch("IPPool/nodes", ONE_ADDRESS).preallocations("h0-nodes: 10.1.0.10").status();
    assert_eq!(outline(&found), ["error pin-ignored m0 h0 eno2"]);
    assert_eq!(fixes(&found[0]), ["netplan claim claim/w-0-nodes -n t"]);
    assert_has(sentences(&found[0].hints), "--enable-bmh-name-based-preallocation");
}

#[test]
fn allocating_without_the_controller_is_no_fix_where_its_webhook_must_admit_the_ip_address() {
    let found = Rack::of(1).waiting(0).claim("w-0-nodes", "w-0").status();
    assert_eq!(
        (outline(&found), fixes(&found[0])),
        (vec!["error provider-silent m0 h0 eno2".into()], vec![])
    );
}
