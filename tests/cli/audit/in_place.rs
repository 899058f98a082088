//! `--in-place`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use super::*;

const CLAIM: &str = "claim m --pool nodes -R -f . --in-place";

fn site() -> Repository {
    let machine = |name| machine_manifest(name, &["networkName: nodes"]);
    Repository::of(&[
        ("a/k.yaml", &machine("k")),
        ("b/m.yaml", &machine("m")),
        ("c/pool.yaml", &pool_manifest("nodes")),
    ])
}

#[test]
fn only_the_files_that_change_are_rewritten_and_they_keep_their_looks() {
    let repository = site();
    let before = format!("\u{feff}{}", repository.read("b/m.yaml").replace('\n', "\r\n"));
    repository.write("b/m.yaml", &before);
    fs::set_permissions(repository.path("b/m.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    let facts = |name| fs::metadata(repository.path(name)).unwrap();
    let bystander = facts("a/k.yaml").ino();

    repository.run(&format!("{CLAIM} --dry-run")).success();
    assert_eq!(repository.read("b/m.yaml"), before);
    let report = repository.run(&format!("{CLAIM} -o json")).success().json();
    assert_eq!(report["files"], json!(["./b/m.yaml", "./c/pool.yaml"]));
    let added = "      ipAddrs:\r\n      - 192.0.2.20/24\r\n      gateway4: 192.0.2.1\r\n";
    assert_eq!(repository.read("b/m.yaml"), before + added);
    assert!(repository.read("c/pool.yaml").starts_with(&(pool_manifest("nodes") + "---\n")));
    assert!(repository.read("c/pool.yaml").contains("kind: IPAddressClaim"));
    assert_eq!((facts("b/m.yaml").mode() & 0o777, facts("a/k.yaml").ino()), (0o640, bystander));

    repository.run(CLAIM).success().stdout_has("unchanged").stdout_lacks("rewritten");
    assert_codes(&repository.findings(), &["nic-unaddressed"]);
    assert_eq!(fs::read_dir(repository.path("b")).unwrap().count(), 1);
}

#[test]
fn one_refusal_leaves_every_file_as_it_was() {
    let repository = site();
    repository.write("c/pool.yaml", pool_manifest("nodes").replace("-192.0.2.20", ""));
    let before = ["a/k.yaml", "b/m.yaml", "c/pool.yaml"].map(|name| repository.read(name));
    repository
        .run("claim m k --pool nodes -R -f . --in-place")
        .code(1)
        .stderr_has("has 1 free address, but this command needs 2");
    assert_eq!(["a/k.yaml", "b/m.yaml", "c/pool.yaml"].map(|name| repository.read(name)), before);
    let piped =
        command(&["claim", "m", "--dhcp", "--local", "-f", "-", "--in-place"]).stdin(&before[1]).run();
    piped.code(2).stderr_has("standard input is not a file");
}

#[test]
fn a_link_stays_a_link_and_copies_stay_copies() {
    let repository = site();
    symlink("../b/m.yaml", repository.path("a/link.yaml")).unwrap();
    repository.write("c/copy.yaml", repository.read("b/m.yaml"));
    repository.run("claim m --dhcp -R -f . --in-place").success();
    assert!(repository.path("a/link.yaml").is_symlink() && repository.read("b/m.yaml").contains("dhcp4"));
    assert_eq!(repository.read("c/copy.yaml"), repository.read("b/m.yaml"));
}

#[test]
fn a_json_file_stays_one_document_and_ip_addresses_of_a_global_pool_go_to_their_user() {
    let repository = site();
    let machine: Value = serde_saphyr::from_str(&repository.read("b/m.yaml")).unwrap();
    fs::remove_file(repository.path("b/m.yaml")).unwrap();
    repository.write("b/m.json", format!("{machine:#}"));
    let global = pool_manifest("nodes").replace("kind: In", "kind: GlobalIn");
    repository.write("c/pool.yaml", &global);
    repository.run(CLAIM).success();
    let list: Value = serde_json::from_str(&repository.read("b/m.json")).unwrap();
    assert_eq!((items(&list["items"]).len(), repository.read("c/pool.yaml")), (3, global));
}

#[test]
fn with_a_cluster_the_ip_address_goes_there_and_the_edit_to_the_file() {
    let (site, _) = site_with_pool();
    let file =
        site.file("m.yaml", machine_manifest("m", &["networkName: nodes"]).replace(", namespace: prod", ""));
    site.netplan(&["claim", "m", "--pool", "nodes", "-f", &file, "--in-place", "-y", "--without-controller"])
        .success();
    let edited = fs::read_to_string(&file).unwrap();
    assert!(edited.contains(&site.cidr(0, 20)) && !edited.contains("IPAddress"), "{edited}");
    assert_eq!(site.claimed_ip("m-nic0"), Some(site.ip(0, 20)));
}
