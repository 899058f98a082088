//! What is encrypted, a variable, or in an unknown API version is not taken for empty.

use super::*;

const UNVERIFIED: &str = "--allow address-unverified";
const ENCRYPTED: &str = "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]";
const WRITES: [&str; 4] = [
    "claim new --pool nodes",
    "reserve --pool nodes --reason printer",
    "grow-pool nodes 192.0.2.21",
    "create-pool more 192.0.2.30-192.0.2.40 --prefix 24 --gateway 192.0.2.1 -n prod",
];

/// The pool `nodes`, the waiting machine `new`, and one more file.
fn beside(other: &str) -> Repository {
    Repository::of(&[
        ("pool.yaml", &pool_manifest("nodes")),
        ("new.yaml", &machine_manifest("new", &["networkName: nodes"])),
        ("other.yaml", other),
    ])
}

fn manifest(api_version: &str, kind: &str, name: &str, spec: Value) -> String {
    let metadata = json!({"name": name, "namespace": "prod"});
    format!("---\n{}\n", json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
}

fn cluster(name: &str, host: &str) -> String {
    let spec = json!({"controlPlaneEndpoint": {"host": host, "port": 6443}});
    manifest("cluster.x-k8s.io/v1beta2", "Cluster", name, spec)
}

#[track_caller]
fn assert_blocks(other: &str, reason: &str) {
    let repository = beside(other);
    for words in WRITES {
        let refused = repository.run(&format!("{words} -f ."));
        refused.code(1).stdout_is("").stderr_has(reason).stderr_has(UNVERIFIED);
        repository.run(&format!("{words} -f . {UNVERIFIED}")).success();
    }
    let report = repository.run("addresses 192.0.2.20 -f . -o json").json();
    assert!(report["free"].is_null() && text(&report["unverified"]).contains(reason), "{report}");
}

#[track_caller]
fn assert_passes(other: &str) {
    let repository = beside(other);
    for words in WRITES {
        repository.run(&format!("{words} -f .")).success();
    }
}

#[test]
fn an_encrypted_address_may_be_any_address() {
    let machine = machine_manifest("db", &[&format!("ipAddrs: ['{ENCRYPTED}']")]);
    assert_blocks(&machine, "VSphereMachine prod/db has an encrypted address");
    assert_blocks(&cluster("edge", ENCRYPTED), "Cluster prod/edge has an encrypted address");
    assert_passes(&machine_manifest("db", &[&format!("networkName: '{ENCRYPTED}'\ndhcp4: true")]));
}

#[test]
fn a_wholly_encrypted_document_may_be_any_object_that_has_such_keys() {
    let whole = |body: &str| {
        let head = json!({"apiVersion": ENCRYPTED, "kind": ENCRYPTED, "metadata": {"name": ENCRYPTED}});
        merged(head, json!({body: {"a": ENCRYPTED}, "sops": {"mac": ENCRYPTED}})).to_string()
    };
    let as_binary = json!({"data": ENCRYPTED, "sops": {"mac": ENCRYPTED}}).to_string();
    for other in [whole("spec"), as_binary] {
        assert_blocks(&other, "a whole YAML document is encrypted");
        let report = beside(&other).run("check -f . -o json").success().stderr_has("sops -d").json();
        assert!(text(&report["encrypted"][0]).contains("other.yaml"), "{report}");
    }
    assert_passes(&whole("stringData"));
}

#[test]
fn a_variable_counts_unless_it_is_the_clusters_own() {
    assert_blocks(
        &machine_manifest("db", &["ipAddrs: ['${DB}']"]),
        "prod/db has the unsubstituted variable ${DB}",
    );
    assert_blocks(
        &(cluster("a", "${A}") + &cluster("b", "192.0.2.5")),
        "prod/a has the unsubstituted variable ${A}",
    );
    assert_passes(&cluster("edge", "${ENDPOINT}"));
    assert_passes(&(cluster("a", "api.${DOMAIN}") + &cluster("b", "192.0.2.5")));
    assert_passes(&machine_manifest("db", &["dhcp4: ${DHCP}\nnameservers: ['${DNS}']"]));
}

#[test]
fn a_skipped_template_counts_for_the_addresses_that_appear_in_it() {
    let template = machine_manifest("db", &["ipAddrs: [192.0.2.20/24]"]) + "  folder: {{ folder }}\n";
    let repository = beside(&template);
    repository.run("claim new --pool nodes -f .").code(1).stderr_has("skipped because it is a template");
    repository.run("claim new --pool nodes --address 192.0.2.19 -f .").success();
    assert_eq!(repository.run("addresses 192.0.2.20 -f . -o json").json()["free"], Value::Null);
}

#[test]
fn an_unknown_version_is_named_and_nothing_is_free_because_of_it() {
    for (api_version, kind) in [
        ("infrastructure.cluster.x-k8s.io/v9", "VSphereMachine"),
        ("ipam.cluster.x-k8s.io/v9", "InClusterIPPool"),
        ("ipam.cluster.x-k8s.io/v9", "IPAddress"),
        ("tinkerbell.org/v1alpha2", "Hardware"),
    ] {
        let other = manifest(api_version, kind, "x", json!({"elsewhere": "192.0.2.20"}));
        assert_blocks(&other, api_version);
        for command in ["check", "status"] {
            let report = beside(&other).run(&format!("{command} -f . -o json")).success().json();
            assert_eq!(report["notUnderstood"], json!([kind]));
            assert!(items(&report["findings"]).iter().all(|it| it["object"]["name"] != "x"), "{report}");
        }
    }
}

#[test]
fn a_machine_of_another_provider_with_a_known_kind_is_not_understood() {
    let spec = json!({"network": {"ipConfig": {"ip": "192.0.2.20/24"}}});
    let repository =
        beside(&manifest("infrastructure.cluster.x-k8s.io/v1beta1", "ProxmoxMachine", "x", spec));
    repository.run("check -f .").stdout_has("does not support them or their API version: ProxmoxMachine");
    repository.run("claim new --pool nodes -f .").code(1).stderr_has("ProxmoxMachine prod/x");
    assert_eq!(repository.run("addresses 192.0.2.20 -f . -o json").json()["free"], Value::Null);
}

#[test]
fn no_write_edits_an_object_in_an_unknown_version() {
    let machine = machine_manifest("m", &["networkName: nodes"]).replace("v1beta2", "v9");
    let pool = pool_manifest("nodes").replace("v1alpha2", "v9");
    let example = std::fs::read_to_string("docs/examples/endpoints/vsphere.yaml").unwrap();
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&example.replace("${", "v{")).unwrap();
    let infra = objects.iter_mut().find(|it| it["kind"] == "VSphereCluster").unwrap();
    infra["apiVersion"] = "infrastructure.cluster.x-k8s.io/v9".into();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    for (file, words) in [
        (machine, "claim m --dhcp"),
        (pool, "grow-pool nodes 192.0.2.21"),
        (list, "byo-endpoint --address 192.0.2.9"),
    ] {
        let refused = Repository::of(&[("a.yaml", &file)]).run(&format!("{words} -f . {UNVERIFIED}"));
        refused.code(1).stdout_is("").stderr_has("does not support");
    }
}

#[test]
fn a_cluster_is_read_in_a_known_version_if_it_serves_one() {
    let first_served =
        |crd: &Value| items(&crd["spec"]["versions"]).iter().find(|it| it["served"] == true).unwrap().clone();
    let add_v9 = |crd: &mut Value| {
        let newer = merged(first_served(crd), json!({"name": "v9", "storage": false}));
        crd["spec"]["versions"].as_array_mut().unwrap().push(newer);
    };
    let only_v9 = |crd: &mut Value| {
        let newer = merged(first_served(crd), json!({"name": "v9", "storage": true}));
        crd["spec"]["versions"] = json!([newer]);
    };
    let crds =
        Crds::all().tweak("VSphereMachine", add_v9).tweak("metallb.io", only_v9).tweak("IPPool", only_v9);
    let site = Site::on(&Lab::private(crds));
    assert!(site.api_version("VSphereMachine").ends_with("/v9"));
    let run = |words: &str| crate::machines::run(&site, words);
    site.cluster("edge").create();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).without_vm().create();
    run("claim m --pool nodes -y").success();
    assert_eq!(site.devices("m")[0]["ipAddrs"], json!([site.cidr(0, 20)]));
    assert_eq!(run("check -o json").json()["notUnderstood"], Value::Null);

    let create = format!("create-pool metal {} --prefix 24 --kind metal3 -y", site.range(1, 10, 20));
    run(&create).code(1).stderr_has("ipam.metal3.io/v9").stderr_has("of the plugin does not");
    assert!(site.list("IPPool").is_empty());

    leak(&site, "old", &site.get("InClusterIPPool", "nodes"), &site.ip(0, 12));
    site.draft("IPAddressPool", "lb").spec(json!({"ranges": [site.range(0, 12, 19)]})).create();
    assert_eq!(run("check -o json").json()["notUnderstood"], json!(["IPAddressPool"]));
    run("reserve --pool nodes --reason printer -y").code(1).stderr_has("metallb.io/v9");
    run(&format!("release {} --min-age 0s -y", site.ip(0, 12))).code(1).stderr_has("metallb.io/v9");
}
