//! Finding the cluster as kubectl does, and one clear message when that fails.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn with_kubeconfig(site: &Site, change: impl Fn(&mut Value)) -> Outcome {
    let mut config = site.lab.kubeconfig(&site.namespace);
    change(&mut config);
    line(site, "status").kubeconfig(site.lab.save_kubeconfig(&config)).run()
}

#[track_caller]
fn one_message(outcome: &Outcome, text: &str) {
    outcome.code(2).stdout_is("").stderr_has(text).stderr_has("hint: ");
    assert!(outcome.stderr.lines().count() <= 3, "{outcome}");
}

#[test]
fn each_failure_to_connect_has_its_own_message() {
    let site = Site::new();
    one_message(&netplan(&["status"]), "no kubeconfig");
    one_message(&run(&site, "status --context nope"), "no context \"nope\"");
    one_message(&run(&site, "status --user nope"), "no user");
    one_message(&run(&site, "status --cluster edge"), "use -c");
    one_message(
        &with_kubeconfig(&site, |config| config["users"][0]["user"] = json!({"token": "expired"})),
        "rejected the credentials",
    );
    // The port of a proxy that has stopped.
    let closed = site.proxy(|_| Fault::Pass).kubeconfig.clone();
    one_message(&line(&site, "status").kubeconfig(closed).run(), "cannot reach");
    one_message(&run(&Site::on(&Lab::private(Crds::none())), "status"), "Cluster API is not installed");
}

#[test]
fn kubeconfigs_are_merged_and_missing_ones_skipped() {
    let site = edge();
    let mut config = site.lab.kubeconfig(&site.namespace);
    let users =
        json!({"apiVersion": "v1", "kind": "Config", "current-context": "", "users": config["users"].take()});
    let paths = [users, merged(config, json!({"users": []}))]
        .map(|part| site.lab.save_kubeconfig(&part).display().to_string());
    line(&site, "status")
        .kubeconfig(format!("/absent:{}", paths.join(":")))
        .run()
        .success()
        .stdout_has(&site.namespace);
}

#[test]
fn an_exec_plugin_supplies_the_token() {
    let site = edge();
    let version = "client.authentication.k8s.io/v1";
    let token = site.lab.kubeconfig("default")["users"][0]["user"]["token"].clone();
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let script = site.file("login", format!("#!/bin/sh\necho '{credential}'\n"));
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    let exec = |command: &str| json!({"exec": {"apiVersion": version, "command": "/bin/sh", "args": [command], "interactiveMode": "Never"}});
    with_kubeconfig(&site, |config| config["users"][0]["user"] = exec(&script)).success();
    with_kubeconfig(&site, |config| config["users"][0]["user"] = exec("/absent"))
        .code(2)
        .stderr_has("hint: ");
}

#[test]
fn an_oidc_provider_supplies_its_id_token() {
    let site = edge();
    // A service account's token is a JWT too, and the lab trusts its issuer.
    let user = site.user("oidc").allow_everywhere(&["list"], &["*"]);
    let issued: Value = serde_saphyr::from_str(&std::fs::read_to_string(user.kubeconfig).unwrap()).unwrap();
    let with_token = |token: &Value| {
        let provider = json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}});
        with_kubeconfig(&site, |config| config["users"][0]["user"] = provider.clone())
    };
    with_token(&issued["users"][0]["user"]["token"]).success().stdout_has(&site.namespace);
    // Its payload is {"exp":1}, and there is no refresh token.
    one_message(&with_token(&json!("e30.eyJleHAiOjF9.e30")), "credentials");
}

#[test]
fn loopback_is_never_reached_through_a_proxy_from_the_environment() {
    let site = edge();
    let proxy = site.proxy(|_| Fault::Cut);
    let config: Value = serde_saphyr::from_str(&std::fs::read_to_string(&proxy.kubeconfig).unwrap()).unwrap();
    let url = text(&config["clusters"][0]["cluster"]["server"]);
    line(&site, "status").env("HTTPS_PROXY", url).env("NO_PROXY", "a,").run().success();
    assert!(proxy.requests().is_empty());
    with_kubeconfig(&site, |config| config["clusters"][0]["cluster"]["proxy-url"] = url.into()).code(2);
    assert_eq!(proxy.requests()[0].method, "CONNECT");
}

fn token_of(site: &Site) -> String {
    text(&site.lab.kubeconfig("default")["users"][0]["user"]["token"]).to_owned()
}

#[test]
fn a_login_plugin_runs_once_is_heard_and_runs_again_when_its_token_is_rejected() {
    let site = edge();
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token_of(&site)}});
    let log = site.file("log", "");
    let script =
        format!("echo \"$KUBERNETES_EXEC_INFO\" >> {log}; echo 'open the link' >&2; echo '{credential}'");
    let exec = json!({"apiVersion": version, "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "IfAvailable"});
    let user = json!({"token": "", "exec": exec});
    with_kubeconfig(&site, |config| config["users"][0]["user"] = user.clone())
        .success()
        .stderr_has("open the link");
    let calls = || std::fs::read_to_string(&log).unwrap();
    assert!(calls().lines().count() == 1 && calls().contains(r#""interactive":false"#), "{}", calls());

    let was_rejected = std::sync::atomic::AtomicBool::new(false);
    let proxy = site.proxy(move |request| {
        let is_due = request.is("GET", "/vspheremachines");
        match is_due && !was_rejected.swap(true, std::sync::atomic::Ordering::Relaxed) {
            true => Fault::status(401, "Unauthorized"),
            false => Fault::Pass,
        }
    });
    let mut config: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(&proxy.kubeconfig).unwrap()).unwrap();
    config["users"][0]["user"] = user;
    line(&site, "status").kubeconfig(site.lab.save_kubeconfig(&config)).run().success();
    assert_eq!(calls().lines().count(), 3);
}

#[test]
fn a_token_file_beats_a_token_and_a_server_needs_no_scheme() {
    let site = edge();
    let user = json!({"token": "stale", "tokenFile": site.file("token", token_of(&site) + "\n")});
    with_kubeconfig(&site, |config| {
        config["users"][0]["user"] = user.clone();
        config["clusters"][0]["cluster"]["server"] = site.lab.url().trim_start_matches("https://").into();
    })
    .success();
}

#[test]
fn flags_alone_make_a_connection_and_no_printed_command_has_the_token() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip(), nic_without_ip()]).create();
    let url = site.lab.url();
    let token = token_of(&site);
    let flags = ["status", "-n", &site.namespace, "--server", url, "--token", &token];
    netplan(&flags).code(2).stderr_has("hint: ");
    netplan(&[&flags[..], &["--insecure-skip-tls-verify", "--disable-compression"]].concat())
        .success()
        .stdout_has(url)
        .stdout_has("REDACTED")
        .stdout_lacks(&format!("token {token}"))
        .stdout_lacks(&format!("token={token}"));
    let proxy = site.proxy(|_| Fault::Pass);
    line(&site, "status --as someone --as-uid 7")
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .stderr_has("you do not have permission");
    assert_eq!(proxy.requests()[0].header("impersonate-uid"), Some("7"));
}
