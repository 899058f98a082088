//! The annotations `network` and `ignore`, which users set. `idle-vlan` is in [`super::ironcore`].

use super::*;

/// Two pools have one range and two Clusters have one endpoint. A third pool has a gateway in another subnet.
fn site() -> Site {
    let site = Site::on(Lab::tidy());
    for name in ["red", "blue"] {
        site.pool(name, 0, 10, 30).create();
        site.cluster(name).endpoint(&site.ip(0, 5), 6443).create();
    }
    site.pool("routed", 1, 10, 30).spec(json!({"gateway": site.ip(2, 1)})).create();
    site
}

fn commands() -> Vec<String> {
    vec!["reserve --pool red --reason NFS -c red".into(), "reserve --pool blue --reason NFS -c blue".into()]
}

#[test]
fn networks_stay_isolated_and_findings_stay_ignored() {
    let site = site();
    run(&site, "check").code(1).stdout_has("pool-overlap").stdout_has("gateway-outside-subnet");
    load(&site, include_str!("../../stored/1-c2c0b55/annotations.yaml"));
    let report = run(&site, "check -o json").success().json();
    assert_eq!(report["findings"], json!([]));
    assert_eq!(report["silenced"], 1);
    let listed = run(&site, &format!("addresses {} -o json", site.ip(0, 30))).success().json();
    let mut pools = Vec::from_iter(items(&listed["items"]).iter().map(|row| text(&row["pool"])));
    pools.sort();
    assert_eq!(pools, ["blue", "red"]);

    assert_unchanged(&site, &commands());

    for claim in site.list("IPAddressClaim") {
        run(&site, &format!("release claim/{} -y", name(&claim))).success();
    }
    assert!(site.list("IPAddress").is_empty());
}
