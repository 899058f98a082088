//! `check` on manifests.

use super::*;

#[test]
fn subdirectories_are_read_on_request_and_never_skipped_silently() {
    let directory = tempfile::tempdir().unwrap();
    for (example, place) in [("pool", ""), ("site", "deep/er"), ("site", ".git")] {
        let place = directory.path().join(place);
        std::fs::create_dir_all(&place).unwrap();
        std::fs::copy(format!("docs/examples/audit/{example}.yaml"), place.join("a.yaml")).unwrap();
    }
    std::fs::write(directory.path().join(".git/broken.yaml"), "{").unwrap();
    let flags = ["check", "--local", "-f", directory.path().to_str().unwrap()];
    netplan(&flags).success().stderr_has("Use -R to read them");
    netplan(&[&flags[..], &["-R"]].concat())
        .code(1)
        .stdout_has("duplicate-address")
        .stdout_has(" -R --local")
        .stderr_lacks("subdirectories");
}

#[test]
fn a_manifest_that_shrinks_a_pool_is_compared_with_the_live_ip_addresses() {
    let (site, mut pool) = site_with_pool();
    pooled(&site, "m", &pool, &site.ip(0, 20), &[&site.ip(0, 20)]);
    let check = |pool: &Value| site.netplan(&["check", "-f", &site.file("pool.json", pool.to_string())]);
    check(&pool).success().stdout_lacks("out-of-range");
    pool["spec"]["addresses"] = json!([site.range(0, 10, 15)]);
    check(&pool).success().stdout_has("out-of-range").stdout_has(&site.ip(0, 20));
}

#[test]
fn a_namespace_with_nothing_to_check_is_pointed_out() {
    netplan(&[&["check", "-n", "prdo"], &EXAMPLE[..]].concat()).success().stderr_has("prdo has no Cluster");
    on_example(&["check", "-n", "prod"]).stderr_lacks("has no Cluster");
}
