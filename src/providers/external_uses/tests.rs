use crate::fixture::{inventory, object};

const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io/v1beta2";

fn found_addresses(api_version: &str, kind: &str, rest: &str) -> String {
    let inventory = inventory(&[object(api_version, kind, "t/kubevip", rest)]);
    Vec::from_iter(inventory.external_uses.iter().map(|it| it.range.to_string())).join(" ")
}

#[test]
fn servers_are_found_in_fields_lines_and_urls() {
    for spec in [
        "{server: 192.0.2.7}",
        "{server: '192.0.2.7:443'}",
        "{ntp: {servers: [192.0.2.7, pool.example]}}",
        "{prismCentral: {address: 192.0.2.7, port: 9440}}",
        "{imageRepository: '192.0.2.7:5000/k8s'}",
        "{image: {url: 'http://user:word@192.0.2.7/node.raw'}}",
        "{variables: [{name: dnsServers, value: [192.0.2.7]}]}",
        "{routes: [{to: 198.51.100.0/24, via: 192.0.2.7}]}",
        "{preKubeadmCommands: ['curl -s https://192.0.2.7:8443/a | sh']}",
        r#"{content: "search a\nnameserver 192.0.2.7\n# nameserver 192.0.2.8\n"}"#,
        r#"{content: "[Service]\nEnvironment=\"HTTP_PROXY=http://192.0.2.7:3128\" \"NO_PROXY=192.0.2.8\"\n"}"#,
    ] {
        assert_eq!(
            found_addresses(BOOTSTRAP, "KubeadmConfigTemplate", &format!("spec: {spec}")),
            "192.0.2.7",
            "{spec}"
        );
    }
    assert_eq!(
        found_addresses(BOOTSTRAP, "KubeadmConfigTemplate", "spec: {url: 'http://[2001:db8::7]:80/'}"),
        "2001:db8::7"
    );
}

#[test]
fn other_addresses_are_no_servers() {
    for spec in [
        "{certSANs: [192.0.2.7], version: 1.2.3.4, noProxy: [192.0.2.7]}",
        "{apiServerEndpoint: '192.0.2.7:6443', server: 'https://192.0.2.7:9345'}",
        "{nfsClients: [192.0.2.0/24], nameservers: [127.0.0.53, 0.0.0.0]}",
        "{registrationAddress: 192.0.2.7, ipAddrs: [192.0.2.7/24], addresses: [192.0.2.7]}",
        "{mountPath: 192.0.2.7, entryPoint: 192.0.2.7, agentPort: 192.0.2.7}",
    ] {
        assert_eq!(
            found_addresses(BOOTSTRAP, "KubeadmConfigTemplate", &format!("spec: {spec}")),
            "",
            "{spec}"
        );
    }
}

#[test]
fn ranges_are_read_as_each_load_balancer_does() {
    const RANGE: &str = "192.0.2.8-192.0.2.11";
    let add_on = r#"data: {a: "kind: A\n---\napiVersion: metallb.io/v1beta1\nkind: IPAddressPool\nspec: {addresses: [192.0.2.8/30]}\n"}"#;
    for (version, kind, rest, expected) in [
        (
            "metallb.io/v1beta1",
            "IPAddressPool",
            "spec: {addresses: [192.0.2.8 - 192.0.2.11], autoAssign: false}",
            RANGE,
        ),
        ("metallb.io/v1beta1", "IPAddressPool", "spec: {addresses: [192.0.2.9/30]}", RANGE),
        ("v1", "ConfigMap", "data: {range-global: 192.0.2.8-192.0.2.11, cidr-dev: 0.0.0.0/32}", RANGE),
        ("v1", "ConfigMap", "data: {cidr-global: 192.0.2.8/30, range-dev: 192.0.2.50-192.0.2.60}", RANGE),
        ("v1", "ConfigMap", r#"data: {config: "address-pools:\n- addresses: [192.0.2.8/30]\n"}"#, RANGE),
        ("v1", "ConfigMap", add_on, RANGE),
        (
            "v1",
            "Secret",
            &format!("type: addons.cluster.x-k8s.io/resource-set\n{}", add_on.replace("data", "stringData")),
            RANGE,
        ),
        ("v1", "Secret", &add_on.replace("data", "stringData"), ""),
        ("v1", "ConfigMap", "data: {cidr: 192.0.2.8/30}", ""),
        (
            "cilium.io/v2",
            "CiliumLoadBalancerIPPool",
            "spec: {blocks: [{start: 192.0.2.8, stop: 192.0.2.11}]}",
            RANGE,
        ),
        (
            "cilium.io/v2",
            "CiliumLoadBalancerIPPool",
            "spec: {disabled: true, blocks: [{cidr: 192.0.2.8/30}]}",
            "",
        ),
    ] {
        assert_eq!(found_addresses(version, kind, rest), expected, "{rest}");
    }
}

#[test]
fn a_service_uses_the_addresses_that_it_has_or_requests() {
    let asks = "metadata: {annotations: {metallb.io/loadBalancerIPs: '192.0.2.7, 192.0.2.8'}}";
    for (rest, expected) in [
        (format!("{{{asks}, spec: {{type: LoadBalancer}}}}"), "192.0.2.7 192.0.2.8"),
        (format!("{{{asks}, spec: {{clusterIP: 192.0.2.9}}}}"), ""),
        (
            "{spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}}".into(),
            "192.0.2.7",
        ),
        ("spec: {externalIPs: [192.0.2.7]}".into(), "192.0.2.7"),
    ] {
        assert_eq!(found_addresses("v1", "Service", &rest), expected, "{rest}");
    }
}
