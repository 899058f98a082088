//! What `check` says about endpoints.

use super::*;

/// The endpoint findings for some files.
fn codes(input: &str) -> Vec<String> {
    let report = command(&words("check -f - --local -o json")).stdin(input).run().json();
    let codes = items(&report["findings"]).iter().map(|finding| text(&finding["code"]).to_owned());
    codes.filter(|code| matches!(code.as_str(), "endpoint-mismatch" | "endpoint-will-be-deleted")).collect()
}

fn filtered(name: &str, flags: &str) -> String {
    offline(&example(name), flags).success().stdout.clone()
}

#[test]
fn copies_that_disagree_are_a_mismatch() {
    let agreed = filtered("vsphere", "--address 192.0.2.10");
    assert!(codes(&agreed).is_empty());
    assert!(codes(&filtered("vsphere", "--host api.example.com --address 192.0.2.10")).is_empty());
    for (right, wrong) in [("value: 192.0.2.10", "value: 192.0.2.11"), ("192.0.2.10 #", "192.0.2.11 #")] {
        assert_eq!(codes(&agreed.replace(right, wrong)), ["endpoint-mismatch"]);
    }
}

#[test]
fn a_floating_ip_given_only_as_the_host_will_be_deleted() {
    let protected = filtered("openstack", "--mode octavia --address 203.0.113.7");
    assert!(codes(&protected).is_empty());
    assert!(codes(&filtered("openstack", "--address 203.0.113.7")).is_empty());
    assert_eq!(
        codes(&protected.replace("  apiServerFloatingIP: 203.0.113.7\n", "")),
        ["endpoint-will-be-deleted"]
    );
}

#[test]
fn a_public_ip_in_a_managed_resource_group_will_be_deleted() {
    let brought = filtered("azure", "--public-ip-name edge-api --host api.example.com");
    assert!(codes(&brought).is_empty() && codes(&with_resource_group(&brought, "skip")).is_empty());
    assert_eq!(codes(&with_resource_group(&brought, "manage")), ["endpoint-will-be-deleted"]);
}
