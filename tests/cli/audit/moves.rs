//! `check --move`, `reserve --attach` and `--with-context`.

use super::*;

#[test]
fn the_preflight_fails_until_its_fix_has_run() {
    let (site, _) = site_with_pool();
    let pool = site.pool("untouched", 1, 10, 20).create();
    site.netplan(&["reserve", "--pool", name(&pool), "--reason", "NFS", "-y"])
        .success()
        .stderr_has("--attach");
    let report = site.netplan(&["check", "--move", "-o", "json"]).code(1).json();
    site.netplan(&["check", "--move", "--ignore", "move-unsafe"]).success().stdout_lacks("ready");
    run_fix(&site, &report["findings"][0]);
    site.netplan(&["check", "--move"])
        .success()
        .stdout_is(&format!("Namespace {} is ready for clusterctl move.\n", site.namespace));
    site.netplan(&["reserve", "--attach"])
        .success()
        .stderr_has("No IPAddressClaim or IPAddress needs an ownerReference");

    let reserve = ["reserve", "--pool", name(&pool), "--reason", "NFS", "-y"];
    site.netplan(&reserve).success().stdout_has("unchanged");
    site.netplan(&[&reserve[..], &["-c", "edge"]].concat()).success().stdout_has("done");
    let claim = &site.list("IPAddressClaim")[0];
    assert!(is_owned_by(claim, &site.get("Cluster", "edge")));
    assert_eq!(claim["metadata"]["labels"][CLUSTER_LABEL], "edge");
}

#[test]
fn another_context_is_read_and_one_that_is_not_there_is_reported_as_unread() {
    let site = Site::new();
    site.cluster("edge").create();
    site.pool("nodes", 0, 10, 20).create();
    let other = Site::on(Lab::tidy());
    other.machine("far", "db", &[static_nic(&site.cidr(0, 20))]).create();
    let proxy = other.proxy(|_| Fault::Pass);
    let mut config = site.lab.kubeconfig(&site.namespace);
    let theirs = std::fs::read_to_string(&proxy.kubeconfig);
    let theirs: Value = serde_json::from_str(&theirs.unwrap()).unwrap();
    for (list, field) in [("clusters", "cluster"), ("users", "user")] {
        config[list].as_array_mut().unwrap().push(json!({"name": "dr", field: theirs[list][0][field]}));
    }
    config["contexts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "dr", "context": {"cluster": "dr", "user": "dr"}}));
    let config = site.lab.save_kubeconfig(&config);
    let run = |line: &str| site.command(&Vec::from_iter(line.split(' '))).kubeconfig(&config).run();

    let row = run(&format!("addresses {} --with-context dr -o json", site.ip(0, 20))).success().json();
    assert_eq!((&row["free"], &row["items"][0]["context"]), (&json!(false), &json!("dr")));
    run("pools --with-context gone -o json").success().stdout_has(r#""complete": false"#);
    run("check --with-context gone").code(2).stderr_has("context gone could not be read");
    run("reserve --pool nodes --reason NFS -y --with-context gone").code(2).stderr_has("Nothing was written");
    assert!(site.list("IPAddress").is_empty() && proxy.writes().is_empty() && !proxy.requests().is_empty());
}
