use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::fixture::endpoint_spec;

/// The command after the replacement, and whether it still contains something that may be the old endpoint.
fn replaced(command: &str, old: &str, new: &str) -> (String, bool) {
    let old = Host::read(old);
    let to = endpoint_spec(new);
    let previous = OldEndpoint::new(vec![old.clone()], None);
    let mut document = json!({"run": command});
    previous.replace(&mut document, &["/run"], &to);
    let field = &fields::texts(&document)[0];
    (field.text.to_string(), previous.is_left_in(&document, field, &old, &to))
}

#[test]
fn what_can_only_be_the_endpoint_follows_it_with_its_port() {
    for old in ["192.0.2.5", "0.0.0.0", "${IP}"] {
        for (before, new, after) in [
            ("curl https://@:6443/healthz", "192.0.2.9", "curl https://192.0.2.9:6443/healthz"),
            ("curl https://@:6443", "[2001:db8::9]:443", "curl https://[2001:db8::9]:443"),
            (
                "k8sServicePort: 6443\nk8sServiceHost: @",
                "192.0.2.9:443",
                "k8sServicePort: 443\nk8sServiceHost: 192.0.2.9",
            ),
            (
                "- name: K8S_SERVICE_HOST\n  value: @\n- name: K8S_SERVICE_PORT\n  value: '6443'",
                "192.0.2.9:443",
                "- name: K8S_SERVICE_HOST\n  value: 192.0.2.9\n- name: K8S_SERVICE_PORT\n  value: '443'",
            ),
            ("export VIP=@", "192.0.2.9", "export VIP=192.0.2.9"),
            ("tls-san:\n  - @\n", "api.example.com", "tls-san:\n  - api.example.com\n"),
        ] {
            assert_eq!(replaced(&before.replace('@', old), old, new), (after.into(), false));
        }
    }
}

#[test]
fn what_means_something_else_is_not_changed() {
    for (old, command) in [
        ("0.0.0.0", "ip route add 0.0.0.0/0 dev eth0"),
        ("0.0.0.0", "serve --bind-address=0.0.0.0"),
        ("0.0.0.0", "- name: prometheus_server\n  value: 0.0.0.0:2112"),
        ("0.0.0.0", "certSANs:\n- localhost\n- 0.0.0.0\n"),
        ("192.0.2.5", "ip route add default via 192.0.2.5"),
        ("192.0.2.5", "gateway: 192.0.2.5"),
        ("192.0.2.5", "nameservers:\n  - 192.0.2.5\n"),
    ] {
        assert_eq!(replaced(command, old, "192.0.2.9"), (command.into(), false));
    }
}

#[test]
fn what_is_unclear_is_left_for_the_user() {
    for (old, command) in [
        ("0.0.0.0", "announce 0.0.0.0"),
        ("192.0.2.5", "docker login 192.0.2.5:5000"),
        ("192.0.2.5", "curl https://192.0.2.5/setup.sh"),
        ("api.example.com", "aliases: [api.example.com]"),
        ("192.0.2.5", "servers:\n  - 192.0.2.5\n"),
    ] {
        assert_eq!(replaced(command, old, "192.0.2.9"), (command.into(), true));
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn no_text_panics_and_one_without_the_old_host_is_kept(
        text in "([é${}.:a1 /\\[\\]\n]|::1|1\\.1\\.1\\.1|://|6443|host: |port: ){0,20}"
    ) {
        for old in ["1.1.1.1", "::1", "a.a", "${a}", "é.é"] {
            let (after, _) = replaced(&text, old, "[2001:db8::9]:443");
            prop_assert!(after == text || Host::read(old).is_in(&text));
        }
    }
}
