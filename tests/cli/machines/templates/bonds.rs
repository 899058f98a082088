//! A Metal3DataTemplate with a bond, which the schema of v1beta2 rejects.
//!
//! No conversion webhook runs here, so the API server changes only the `apiVersion` of an object.

use super::*;

const KIND: &str = "Metal3DataTemplate";
const V1BETA1: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const COMMAND: &str = "template md/workers --nic bond0 --pool metal";

/// An open object with one field that has a schema.
fn object_with(field: &str, schema: Value) -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {field: schema}})
}

fn version(name: &str, required_of_bonds: &str) -> Value {
    let bond = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "required": [required_of_bonds]});
    let links = object_with("bonds", json!({"type": "array", "items": bond}));
    let schema = object_with("spec", object_with("networkData", object_with("links", links)));
    json!({"name": name, "served": true, "storage": name == "v1beta2", "schema": {"openAPIV3Schema": schema}})
}

/// The MachineDeployment `workers`, whose data template was created as v1beta1.
fn site() -> Site {
    let versions = json!([version("v1beta2", "parameters"), version("v1beta1", "id")]);
    let lab = Lab::private(Crds::all().tweak(KIND, |crd| crd["spec"]["versions"] = versions.clone()));
    let site = edge_on(&lab);
    site.metal3_pool("metal", 0, 10, 30).spec(json!({"dnsServers": [site.ip(0, 2)]})).create();
    site.metal3_group("edge", "workers");
    site.patch("MachineDeployment", "workers", json!({"spec": {"replicas": 0}}));
    let mac = json!({"fromHostInterface": "eno2"});
    let bond = json!({"id": "bond0", "bondMode": "802.3ad", "bondLinks": ["eno2"], "macAddress": mac});
    let network_data =
        json!({"links": {"bonds": [bond]}, "networks": {"ipv4DHCP": [{"id": "nodes", "link": "bond0"}]}});
    let patch = json!({"spec": {"networkData": network_data}});
    assert!(site.try_patch(KIND, "workers", patch.clone()).is_err());
    let path = site.path(KIND, "workers").replace("v1beta2", "v1beta1");
    assert!(site.request("PATCH", &path, Some(&patch)).is_ok());
    site
}

#[test]
fn the_copy_is_created_as_v1beta1_and_found_again() {
    let site = site();
    let group = site.get("MachineDeployment", "workers");
    run(&site, &format!("{COMMAND} --dry-run=server")).success();
    assert_eq!(names(&site, KIND), ["workers"]);

    let file = site.file("group.json", group.to_string());
    let manifests = run(&site, &format!("{COMMAND} -f {file} -o yaml -y")).success().yaml();
    let copy = manifests.iter().find(|manifest| manifest["kind"] == KIND).unwrap();
    assert_eq!(copy["apiVersion"], V1BETA1);

    run(&site, &format!("{COMMAND} -y")).success();
    assert_eq!(names(&site, KIND), ["workers", name(copy)]);
    assert_eq!(site.get(KIND, name(copy))["spec"], copy["spec"]);
    without_writes(&site, &format!("{COMMAND} -y")).success().stdout_has("unchanged");

    // As if the run had stopped before its last step, and CAPM3's conversion had dropped `prefix: 0`.
    site.patch("MachineDeployment", "workers", json!({"spec": group["spec"]}));
    let mut spec = copy["spec"].clone();
    spec["networkData"]["networks"]["ipv4"][0]["routes"][0]
        .as_object_mut()
        .unwrap()
        .remove("prefix")
        .unwrap();
    let path = site.path(KIND, name(copy)).replace("v1beta2", "v1beta1");
    assert!(site.request("PATCH", &path, Some(&json!({"spec": spec}))).is_ok());
    run(&site, &format!("{COMMAND} -y")).success().stdout_has("(done)");
    assert_eq!(names(&site, KIND).len(), 2);
}
