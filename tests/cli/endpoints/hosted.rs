//! Control planes that supply the endpoint themselves.

use super::*;

/// Each kind's spec for an address, and the field that has it.
fn planes(address: &str) -> [(&'static str, Value, &'static str); 2] {
    let service = json!({"type": "LoadBalancer", "apiPort": 6443});
    [
        (
            "KamajiControlPlane",
            json!({"network": {"serviceAddress": address}}),
            "spec.network.serviceAddress",
        ),
        (
            "K0smotronControlPlane",
            json!({"externalAddress": address, "service": service}),
            "spec.externalAddress",
        ),
    ]
}

#[test]
fn byo_endpoint_names_the_field_and_the_address_counts_as_in_use() {
    for (kind, spec, field) in planes("192.0.2.5") {
        let input = cluster("", kind, spec);
        offline(&input, "--address 192.0.2.9").code(1).stderr_has("hosted control plane").stderr_has(field);
        command(&words("addresses -f - --local")).stdin(&input).run().success().stdout_has("192.0.2.5");
        assert_eq!(endpoint_findings(&input), []);
    }
}

#[test]
fn another_endpoint_matters_only_where_it_is_not_overwritten() {
    let [kamaji, k0smotron] = planes("192.0.2.5").map(|(kind, spec, _)| cluster("192.0.2.6", kind, spec));
    assert_finding(&kamaji, "endpoint-mismatch", "KamajiControlPlane has 192.0.2.5");
    assert_eq!(endpoint_findings(&kamaji.replace("VSphereCluster", "NutanixCluster")), []);
    assert_eq!(endpoint_findings(&k0smotron), []);
    assert_eq!(endpoint_findings(&k0smotron.replace("192.0.2.6", "0.0.0.0")), []);
}

#[test]
fn a_hosted_control_plane_without_an_address_is_refused_and_needs_no_endpoint() {
    for (kind, ..) in planes("") {
        let input = cluster("", kind, json!({}));
        offline(&input, "--address 192.0.2.9").code(1).stderr_has("hosted control plane");
        command(&words("check -f - --local -o json"))
            .stdin(input)
            .run()
            .success()
            .stdout_lacks("endpoint-missing");
    }
}
