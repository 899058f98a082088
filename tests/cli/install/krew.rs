//! The real krew installs what krew/package makes. Its indexes and downloads are all local.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::{env, fs, thread};

use super::{NETPLAN, create_waiting_machine, in_project};
use crate::support::*;

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// A new user's machine, outside the checkout: kubectl, an empty krew, and no plugin.
struct Workstation {
    site: Site,
    dir: tempfile::TempDir,
}

impl Workstation {
    fn new() -> Self {
        let station = Self { site: Site::new(), dir: tempfile::tempdir().unwrap() };
        create_waiting_machine(&station.site);
        // krew fetches the public index unless it has a default one.
        station.sh("git init -q empty && git -C empty commit -q --allow-empty -m Start").success();
        station.sh("git clone -q empty krew/index/default && mkdir krew/index/default/plugins").success();
        station
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// In the line, `package` runs krew/package on the test binary, or on the one that .ci/install names.
    fn sh(&self, line: &str) -> Outcome {
        let binary = env::var_os("NETPLAN_TEST_PACKAGED_BINARY").unwrap_or(NETPLAN.into());
        let prelude =
            r#"PATH=$KREW_ROOT/bin:$PATH; package() { "$SCRIPTS/package" --binary "$BINARY" "$@"; }"#;
        let mut run = Run::new("/bin/sh", &["-ec", &format!("{prelude}; {line}")]);
        for role in ["AUTHOR", "COMMITTER"] {
            run = run
                .env(&format!("GIT_{role}_NAME"), "test")
                .env(&format!("GIT_{role}_EMAIL"), "test@localhost");
        }
        run.cwd(self.dir.path())
            .kubeconfig(&self.site.kubeconfig)
            .with_program(&tools::tools().kubectl)
            .with_program(tool("kubectl-krew"))
            .env("KREW_ROOT", self.path("krew"))
            .env("KREW_NO_UPGRADE_CHECK", "1")
            .env("KREW_DEFAULT_INDEX_URI", self.path("empty"))
            .env("SCRIPTS", in_project("krew"))
            .env("BINARY", binary)
            .run()
    }

    fn fixes_the_waiting_machine(&self) {
        self.sh("kubectl netplan").success().stdout_has("kubectl netplan claim m");
        self.sh("kubectl netplan claim m --pool nodes -y").success();
        assert_eq!(self.site.devices("m")[0]["addressesFromPools"][0]["name"], "nodes");
        assert_eq!(self.site.claimed_ip("m-0-0"), Some(self.site.ip(0, 20)));
    }

    /// Serves the files of a directory on loopback until the tests end, and gives their address.
    fn serve(&self, name: &str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let dir = self.path(name);
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let name = head.first().and_then(|line| line.split(' ').nth(1)?.rsplit('/').next());
                let body = fs::read(dir.join(name.unwrap_or_default()));
                let status = if body.is_ok() { "200 OK" } else { "404 Not Found" };
                let _ = write!(stream, "HTTP/1.0 {status}\r\n\r\n")
                    .and_then(|()| stream.write_all(&body.unwrap_or_default()));
            }
        });
        url
    }
}

#[test]
fn a_local_archive_installs_and_fixes_a_waiting_machine() {
    let station = Workstation::new();
    station.sh(r#"package "it's out""#).success().stdout_has("netplan.yaml");
    let install = r#"kubectl krew install --manifest "it's out/netplan.yaml" --archive"#;
    station
        .sh(&format!("tar -czf other.tar.gz empty; {install} other.tar.gz"))
        .code(1)
        .stderr_has("checksum");
    station.sh(&format!(r#"{install} "it's out"/*.tar.gz"#)).success().stderr_has("kubectl netplan setup");
    assert!(station.path(&format!("krew/store/netplan/{VERSION}/LICENSE")).is_file());
    station.fixes_the_waiting_machine();
}

#[test]
fn a_custom_index_installs_and_upgrades_and_the_links_follow() {
    let station = Workstation::new();
    let url = station.serve("releases");
    let publish = |flags: &str| {
        station.sh(&format!("package --base-url {url}/ {flags} releases")).success();
        station
            .sh("cp releases/netplan.yaml index/plugins; cd index; git add .; git commit -qm Release")
            .success();
    };
    station.sh("git init -q index; mkdir index/plugins").success();
    publish("--version v0.0.1");
    station.sh(r#"kubectl krew index add own "$PWD/index"; kubectl krew install own/netplan"#).success();
    station.sh("kubectl netplan setup").success().stderr_lacks("PATH");

    publish("");
    station.sh("kubectl krew upgrade").success().stderr_has("Upgraded plugin: own/netplan");
    for name in ["kubectl-netplan", "clusterctl-netplan", "kubectl_complete-netplan"] {
        let file = station.path("krew/bin").join(name).canonicalize().unwrap();
        assert!(file.ends_with(format!("{VERSION}/kubectl-netplan")), "{name} is {file:?}");
    }
    station.sh("kubectl __complete netplan cl").success().stdout_has("claim\t");
    station.fixes_the_waiting_machine();

    station.sh("kubectl netplan setup --remove; kubectl krew uninstall netplan").success();
    assert_eq!(fs::read_dir(station.path("krew/bin")).unwrap().count(), 0);
}

#[test]
fn a_release_manifest_lists_each_platform_with_its_own_checksum() {
    let dir = tempfile::tempdir().unwrap();
    for (name, contents) in
        [("v1.2.3_darwin_arm64", ""), ("v1.2.3_linux_amd64", "abc"), ("v1.2.2_linux_arm64", "")]
    {
        fs::write(dir.path().join(format!("kubectl-netplan_{name}.tar.gz")), contents).unwrap();
    }
    let manifest = |words: &[&str]| Run::new(in_project("krew/manifest"), words).cwd(dir.path()).run();
    manifest(&[".", "v1.2.3", "https://example.com/a&b", "https://example.com"]).success();
    let written: Value =
        serde_saphyr::from_str(&fs::read_to_string(dir.path().join("netplan.yaml")).unwrap()).unwrap();
    let [mac, linux] = items(&written["spec"]["platforms"]) else { panic!("{written}") };
    assert_eq!(written["spec"]["homepage"], "https://example.com");
    assert_eq!(mac["selector"]["matchLabels"], json!({"os": "darwin", "arch": "arm64"}));
    assert_eq!(linux["uri"], "https://example.com/a&b/kubectl-netplan_v1.2.3_linux_amd64.tar.gz");
    assert!(text(&mac["sha256"]).starts_with("e3b0c442") && text(&linux["sha256"]).starts_with("ba7816bf"));

    manifest(&[".", "v9.9.9"]).code(2).stderr_has("no archive of v9.9.9");
    manifest(&[".", "v1.2.3", "example.com"]).code(2).stderr_has("must be an http or https URL");
}
