//! `-f`, with and without a cluster.

use super::*;

fn manifest(address: &str) -> String {
    format!(
        "# Rack 7\napiVersion: infrastructure.cluster.x-k8s.io/v1beta1\nkind: VSphereMachine\nmetadata:\n  name: m\nspec:\n  template: ${{IMAGE}}\n  network:\n    devices:\n      - networkName: front # uplink\n{address}---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: other}}\n"
    )
}

#[test]
fn a_local_edit_keeps_everything_else_byte_for_byte() {
    let edited = manifest("        dhcp4: true\n");
    for input in [manifest(""), edited.clone()] {
        command(&["claim", "m", "--dhcp", "-f", "-", "--local"])
            .stdin(input)
            .run()
            .success()
            .stdout_is(&edited);
    }
    command(&["claim", "m", "--no-ip", "-f", "-", "--local"]).stdin(manifest("")).run().code(1).stdout_is("");
}

#[test]
fn local_ip_addresses_are_printed_and_count_on_the_next_pass() {
    let site = "docs/examples/site.yaml";
    let first = command(&["claim", "edge-worker-0", "--pool", "nodes", "-f", site, "--local"])
        .cwd(env!("CARGO_MANIFEST_DIR"))
        .run();
    let kinds: Vec<_> = first
        .success()
        .stderr_has("The addresses are allocated only in these files")
        .yaml()
        .iter()
        .map(|object| object["kind"].clone())
        .collect();
    assert_eq!(kinds[kinds.len() - 2..], ["IPAddress", "IPAddressClaim"]);
    let again = |words: &[&str]| {
        command(&[words, &["-f", "-", "--local"]].concat()).stdin(first.stdout.clone()).run()
    };
    again(&["claim", "edge-worker-0", "--pool", "nodes"]).success().stdout_is(&first.stdout);
    again(&["claim", "edge-worker-1", "--pool", "nodes"]).success().stderr_has("192.0.2.49");
}

#[test]
fn with_a_cluster_only_the_ip_address_is_written_to_it() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).without_vm().create();
    let words = format!("claim m --pool nodes -f {} -y", site.file("m.yaml", manifest("")));
    for _ in 0..2 {
        assert_eq!(
            run(&site, &words).success().yaml()[0]["spec"]["network"]["devices"][0]["ipAddrs"],
            json!([site.cidr(0, 20)])
        );
    }
    assert_eq!((site.devices("m"), recorded(&site)), (json!([nic_without_ip()]), vec![site.ip(0, 20)]));
}

#[test]
fn a_manifest_never_hides_a_live_use_of_an_address() {
    let site = edge();
    site.machine("edge", "m", &[static_nic(&site.cidr(0, 5))]).create();
    let both = format!("{}---\n{}", manifest(""), manifest("").replace("name: m\n", "name: new\n"));
    let words = format!("claim new --address {} -f {}", site.cidr(0, 5), site.file("both.yaml", both));
    without_writes(&site, &words).code(1).stderr_has("static address of Machine").stdout_is("");
}

#[test]
fn a_template_is_copied_in_the_manifest() {
    let words = [
        "template",
        "md/edge-workers",
        "--nic",
        "0",
        "--pool",
        "nodes",
        "-f",
        "docs/examples/site.yaml",
        "--local",
    ];
    let objects = command(&words).cwd(env!("CARGO_MANIFEST_DIR")).run().success().yaml();
    let group = objects.iter().find(|object| object["kind"] == "MachineDeployment").unwrap();
    let copy = objects.last().unwrap();
    assert_eq!(group["spec"]["template"]["spec"]["infrastructureRef"]["name"], name(copy));
    assert_eq!(
        copy["spec"]["template"]["spec"]["network"]["devices"][0]["addressesFromPools"][0]["name"],
        "nodes"
    );
}

#[test]
fn unreadable_input_is_named_and_a_misshapen_object_is_a_finding() {
    command(&["status", "-f", "-", "--local"])
        .stdin("a: 1\n---\nkind: [\n")
        .run()
        .code(2)
        .stderr_has("document 2");
    netplan(&["status", "-f", "absent.yaml", "--local"]).code(2).stderr_has("absent.yaml");
    let misshapen = manifest("        ipAddrs: 192.0.2.5/24\n");
    let report =
        command(&["status", "-f", "-", "--local", "-o", "json"]).stdin(misshapen).run().success().json();
    assert_eq!(
        json!([report["complete"], report["findings"][0]["code"]]),
        json!([false, "malformed-object"])
    );
}

#[test]
fn a_mistyped_kind_is_refused_and_a_foreign_one_is_passed_over() {
    let addresses = |api_version: &str, kind: &str| {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "edge"}});
        command(&["addresses", "-f", "-", "--local"]).stdin(object.to_string()).run()
    };
    for kind in ["CLUSTER", "cluster", "Cluster.", "Cluster ", "Ｃluster"] {
        addresses("cluster.x-k8s.io/v1beta2", kind)
            .code(2)
            .stderr_has("document 1")
            .stderr_has("is misspelled");
    }
    addresses("Cluster.x-k8s.io/v1beta2", "Cluster").code(2).stderr_has("is misspelled");
    addresses("infrastructure.cluster.x-k8s.io/v1beta2", "VsphereMachine")
        .code(2)
        .stderr_has("is misspelled");
    addresses("postgresql.cnpg.io/v1", "Cluster").success();
    addresses("infrastructure.cluster.x-k8s.io/v1alpha3", "MetalCluster").success();
}
