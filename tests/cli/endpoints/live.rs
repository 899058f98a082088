//! `byo-endpoint` on clusters that exist.

use super::*;

#[test]
fn writes_the_control_plane_first_and_the_cluster_last() {
    let site = Site::new();
    waiting_cluster(&site);
    let flags = format!("edge --address {} --advertise --san api.example.com", site.ip(0, 9));
    byo(&site, &flags).code(1).stderr_has("-y");
    byo(&site, &format!("{flags} --dry-run=server")).success();
    assert!(host_of(&site, "VSphereCluster").is_null());

    byo(&site, &format!("{flags} -y")).success();
    let objects = [PLANE, "VSphereCluster", "Cluster"].map(|kind| site.get(kind, "edge"));
    let versions =
        objects.each_ref().map(|object| text(&object["metadata"]["resourceVersion"]).parse::<u64>().unwrap());
    assert!(versions.is_sorted(), "{versions:?}");
    assert_eq!(
        objects[0]["spec"]["kubeadmConfigSpec"]["files"],
        kube_vip(&site.ip(0, 9))["kubeadmConfigSpec"]["files"]
    );
    assert_eq!(objects[2]["spec"]["controlPlaneEndpoint"], json!({"host": site.ip(0, 9), "port": 6443}));

    control_plane_machine(&site, "first", &[]).create();
    byo(&site, &flags).success().stdout_has("unchanged");
    byo(&site, &format!("{flags} --san other.example.com -y"))
        .code(1)
        .stderr_has("would replace its Machines");
}

#[test]
fn each_sign_of_a_started_control_plane_is_too_late() {
    fn initialise(site: &Site, kind: &str, old: Value) {
        let new = json!({"initialization": {"controlPlaneInitialized": true}});
        site.patch_status(kind, "edge", if site.is_v1beta1(kind) { old } else { new });
    }
    type Sign = fn(&Site);
    let signs: [(&str, Sign); 5] = [
        ("Machine first exists", |site| drop(control_plane_machine(site, "first", &[]).create())),
        ("is initialized", |site| initialise(site, PLANE, json!({"initialized": true}))),
        ("is initialized", |site| initialise(site, "Cluster", json!({"controlPlaneReady": true}))),
        ("Secret edge-kubeconfig exists", |site| drop(site.draft("Secret", "edge-kubeconfig").create())),
        ("not paused", |site| {
            site.patch(
                "Cluster",
                "edge",
                json!({"spec": {"controlPlaneEndpoint": {"host": site.ip(1, 1), "port": 6443}}}),
            );
        }),
    ];
    for (reason, sign) in signs {
        let site = Site::new();
        waiting_cluster(&site);
        site.pool("vips", 0, 10, 20).create();
        sign(&site);
        let before = site.get(PLANE, "edge");
        byo(&site, "edge --pool vips -y")
            .code(1)
            .stderr_has("too late")
            .stderr_has(reason)
            .stderr_has("hint:");
        assert!(site.get(PLANE, "edge") == before && site.list("IPAddress").is_empty());
    }
}

#[test]
fn files_cannot_move_the_endpoint_of_a_running_cluster() {
    let site = Site::new();
    site.cluster("edge").endpoint(&site.ip(0, 9), 6443).create();
    control_plane_machine(&site, "first", &[]).create();
    let file = site.file("edge.yaml", example("vsphere"));
    byo(&site, &format!("-f {file} --address {}", site.ip(0, 8)))
        .code(1)
        .stderr_has("too late")
        .stdout_is("");
    let same = byo(&site, &format!("-f {file} --address {}", site.ip(0, 9)));
    assert_eq!(spec_of(&same, "VSphereCluster")["controlPlaneEndpoint"]["host"], site.ip(0, 9));
}

#[test]
fn a_cluster_resumed_after_the_listing_is_left_alone() {
    let site = Site::new();
    site.cluster("edge").endpoint(&site.ip(0, 9), 6443).paused().create();
    let other = site.clone();
    let proxy = site.proxy(move |request| {
        if request.path.ends_with("/clusters/edge") {
            other.patch("Cluster", "edge", json!({"spec": {"paused": false}}));
        }
        Fault::Pass
    });
    let byo = site.command(&["byo-endpoint", "edge", "--address", &site.ip(0, 8), "-y"]);
    byo.kubeconfig(&proxy.kubeconfig).run().code(1).stderr_has("was unpaused");
    assert_eq!(host_of(&site, "VSphereCluster"), site.ip(0, 9));
}

#[test]
fn the_questions_lead_to_the_same_change() {
    let site = Site::new();
    waiting_cluster(&site);
    site.pool("vips", 0, 10, 20).create();
    let mut terminal = site.command(&["byo-endpoint"]).pty();
    terminal.expect("edge (no endpoint)").line("").expect("Pool vips (11 free)").line("");
    terminal
        .expect("Press Enter to keep")
        .line("")
        .expect("--pool vips")
        .expect("Apply these changes?")
        .line("y");
    terminal.wait().success();
    assert_eq!(host_of(&site, "Cluster"), site.ip(0, 20));
}

#[test]
fn an_unknown_provider_gets_the_fields_that_it_declares() {
    for (kind, is_declared) in [("ExampleCluster", true), ("PlainCluster", false)] {
        let site = Site::new();
        site.draft(kind, "edge").spec(json!({"region": "north"})).create();
        let reference = json!({"spec": {"infrastructureRef": site.reference(kind, "edge")}});
        site.cluster("edge").no_endpoint().no_infrastructure().merge(reference).create();
        byo(&site, &format!("edge -y --address {}", site.ip(0, 9)))
            .success()
            .stderr_has("no specific support");
        assert_eq!(host_of(&site, "Cluster"), site.ip(0, 9));
        assert_eq!(host_of(&site, kind) == site.ip(0, 9), is_declared);
    }
}

#[test]
fn a_live_topology_gets_only_its_variables() {
    let site = Site::new();
    let class = if site.is_v1beta1("Cluster") {
        json!({"class": "own"})
    } else {
        json!({"classRef": {"name": "own"}})
    };
    let variables = json!([{"name": "controlPlaneEndpoint", "value": {"host": "unset", "port": 6443}}]);
    let topology = merged(class, json!({"version": "v1.34.1", "variables": variables}));
    site.cluster("edge")
        .no_endpoint()
        .no_infrastructure()
        .paused()
        .merge(json!({"spec": {"topology": topology}}))
        .create();
    byo(&site, &format!("edge -y --address {}", site.ip(0, 9))).success();
    assert_eq!(
        site.get("Cluster", "edge")["spec"]["topology"]["variables"][0]["value"]["host"],
        site.ip(0, 9)
    );
    assert!(host_of(&site, "Cluster").is_null());
}

#[test]
fn a_control_plane_that_starts_while_the_question_is_open_keeps_its_endpoint() {
    let site = Site::new();
    waiting_cluster(&site);
    let mut terminal = site.command(&["byo-endpoint", "edge", "--address", &site.ip(0, 9)]).pty();
    terminal.expect("Apply these changes?");
    control_plane_machine(&site, "first", &[]).create();
    terminal.line("y").wait().code(1).stderr_has("since the preview: it is too late");
    assert!(host_of(&site, "Cluster").is_null());
}
