//! Worker classes and copies of a ClusterClass. Each version of Cluster API has a stored file of its own,
//! because a ClusterClass has other fields in each.

use super::*;
use crate::machines::names;

/// The release was killed in this command, once it had created the copy of the ClusterClass.
const KILLED: &str = "template kcp/half --nic 0 --pool nodes";

/// The Clusters `edge` and `half` have a ClusterClass in their own namespace. The Cluster `far` has the
/// ClusterClass in `library`.
fn site(library: &Site) -> Site {
    let site = Site::on(&library.lab);
    site.pool("nodes", 0, 10, 30).create();
    cluster_class(&site);
    cluster_class(library);
    cluster(&site, "edge", None);
    cluster(&site, "half", None);
    cluster(&site, "far", Some(&library.namespace));
    site
}

fn cluster_class(site: &Site) {
    let nic = merged(dhcp_nic(), json!({"nameservers": ["192.0.2.53"]}));
    let template = site.machine_template("standard", &[nic]).create();
    let is_v1beta1 = site.is_v1beta1("Cluster");
    let field = if is_v1beta1 { "ref" } else { "templateRef" };
    let reference =
        |kind: &str| json!({field: {"apiVersion": template["apiVersion"], "kind": kind, "name": "standard"}});
    let machines = reference("VSphereMachineTemplate");
    let other = reference("OtherTemplate");
    let parts = json!({"bootstrap": other, "infrastructure": machines});
    let worker = if is_v1beta1 { json!({"template": parts}) } else { parts };
    let spec = json!({
        "infrastructure": other,
        "controlPlane": merged(other.clone(), json!({"machineInfrastructure": machines})),
        "workers": {"machineDeployments": [merged(worker, json!({"class": "worker"}))]},
    });
    site.draft("ClusterClass", "standard").spec(spec).create();
}

fn cluster(site: &Site, name: &str, class_namespace: Option<&str>) {
    let class = if site.is_v1beta1("Cluster") {
        json!({"class": "standard", "classNamespace": class_namespace})
    } else {
        json!({"classRef": {"name": "standard", "namespace": class_namespace}})
    };
    let groups = json!({
        "version": "v1.34.0",
        "controlPlane": {"replicas": 1},
        "workers": {"machineDeployments": [{"name": "md-0", "class": "worker", "replicas": 1}]},
    });
    site.cluster(name).merge(json!({"spec": {"topology": merged(class, groups)}})).create();
}

fn commands() -> Vec<String> {
    let for_cluster = |cluster: &str| {
        [
            format!("template md/md-0 -c {cluster} --nic 0 --pool nodes"),
            format!("template kcp/{cluster} --nic 0 --pool nodes"),
        ]
    };
    [for_cluster("edge"), for_cluster("far")].concat()
}

fn topology(site: &Site, cluster: &str) -> Value {
    site.get("Cluster", cluster)["spec"]["topology"].take()
}

#[test]
fn copies_of_classes_are_left_unchanged_finished_and_edited_in_place() {
    let library = Site::on(Lab::tidy());
    let site = site(&library);
    let stored = if site.is_v1beta1("Cluster") {
        include_str!("../../stored/1-c2c0b55/classes-v1beta1.yaml")
    } else {
        include_str!("../../stored/1-c2c0b55/classes-v1beta2.yaml")
    };
    apply(&site, &for_site(&site, stored).replace("class-library", &library.namespace));
    run(&site, "check").success();

    assert_unchanged(&site, &commands());

    run(&site, &format!("{KILLED} -y")).success();
    let half = topology(&site, "half");
    assert_eq!(half.get("class").unwrap_or(&half["classRef"]["name"]), "standard-half");

    // A second change recognises each copy as the Cluster's own, and makes no copy of it.
    let topologies = [topology(&site, "edge"), topology(&site, "far")];
    for words in commands() {
        run(&site, &format!("{words} --mtu 1400 -y")).success().stdout_has("(done)");
    }
    assert_eq!([topology(&site, "edge"), topology(&site, "far")], topologies);
    assert_eq!(names(&site, "ClusterClass"), ["standard", "standard-edge", "standard-half"]);
    assert_eq!(names(&library, "ClusterClass"), ["standard", &format!("standard-{}-far", site.namespace)]);
}
