//! plugin-manifest/vlan-policy.yaml, as a tenant with plain kubectl meets it. It would bind every
//! test of the shared lab, so it has a lab of its own.

use std::sync::{Mutex, OnceLock};

use super::rack::*;
use crate::support::*;

const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/plugin-manifest/vlan-policy.yaml");
const KINDS: &[&str] =
    &["baremetalhosts", "hostnetworkattachments", "switchports", "switchportconfigurations"];

fn guarded() -> (Rack, User) {
    static LAB: OnceLock<Lab> = OnceLock::new();
    static TURN: Mutex<()> = Mutex::new(());
    let lab = LAB.get_or_init(|| {
        let lab = Lab::private(
            Crds::only(&["metal3.io", "networking.metal.ironcore.dev"]).with_host_field("networkInterfaces"),
        );
        let rack = Rack::on(&lab);
        rack.kubectl(&["apply", "-f", POLICY]).success();
        rack.limit("1");
        let tenant = rack.user("probe").allow(&["*"], KINDS);
        let port = rack.draft("SwitchPort", "p").spec(json!({"configuration": {"name": "c"}})).object;
        for object in [rack.draft(ATTACHMENT, "a").spec(access(2)).object, port] {
            eventually("the policy is in force", || {
                apply(&rack, &tenant, &object, true).stderr.contains("netplan-vlan")
            });
        }
        lab
    });
    let rack = Rack::taking_turns(lab, &TURN);
    let tenant = rack.user("tenant").allow(&["*"], KINDS);
    (rack, tenant)
}

fn apply(rack: &Rack, user: &User, object: &Value, is_trial: bool) -> Outcome {
    let line = if is_trial {
        "kubectl create --validate=false --dry-run=server -f -"
    } else {
        "kubectl apply --validate=false -f -"
    };
    rack.shell(line).kubeconfig(&user.kubeconfig).stdin(object.to_string()).run()
}

#[test]
fn both_kinds_must_obey_the_limit_of_their_namespace() {
    let (rack, tenant) = guarded();
    let early = rack.draft(ATTACHMENT, "early").spec(access(7)).object;
    apply(&rack, &tenant, &early, false).success();
    rack.limit("150-199, 100-149,300");
    let outside = rack.draft(ATTACHMENT, "a").spec(access(7)).object;
    eventually("the limit is in force", || apply(&rack, &tenant, &outside, true).status == 1);
    for (native, tagged, is_allowed) in [
        (100, "120-199,300", true),
        (99, "120", false),
        (100, "190-200", false),
        (100, "199-300", false),
        (100, "160-120", false),
    ] {
        let parts: Vec<_> = tagged.split(',').collect();
        for draft in [
            rack.draft(ATTACHMENT, "a")
                .spec(json!({"mode": "trunk", "nativeVLAN": native, "allowedVLANs": parts})),
            rack.draft(CONFIGURATION, "c").spec(json!({"untaggedVLAN": native, "taggedVLANRange": tagged})),
        ] {
            let outcome = apply(&rack, &tenant, &draft.object, true);
            if is_allowed {
                outcome.success()
            } else {
                outcome.code(1).stderr_has("may use only VLANs")
            };
        }
    }
    apply(&rack, &tenant, &merged(early.clone(), json!({"metadata": {"labels": {"a": "b"}}})), false)
        .success();
    apply(&rack, &tenant, &merged(early, json!({"spec": access(8)})), false)
        .code(1)
        .stderr_has("may use only VLANs");
    rack.limit("lots");
    let inside = rack.draft(ATTACHMENT, "a").spec(access(100)).object;
    eventually("an unreadable limit permits nothing", || apply(&rack, &tenant, &inside, true).status == 1);
}

#[test]
fn a_new_reference_into_another_namespace_needs_permission_to_create_there() {
    let (rack, tenant) = guarded();
    let other = rack.neighbour();
    let foreign = json!({"name": "blue", "namespace": other.namespace});
    let host = |nics: &[&str]| {
        let mut entries: Vec<_> =
            nics.iter().map(|nic| json!({"name": nic, "hostNetworkAttachment": foreign})).collect();
        entries.push(attached("own", "mine"));
        rack.draft(HOST, "h").spec(json!({"online": true, "networkInterfaces": entries})).object
    };
    let port =
        |reference: &Value| rack.draft("SwitchPort", "p").spec(json!({"configuration": reference})).object;
    apply(&rack, &tenant, &host(&[]), false).success();
    apply(&rack, &tenant, &port(&json!({"name": "mine", "namespace": rack.namespace})), false).success();
    apply(&rack, &tenant, &host(&["a"]), false)
        .code(1)
        .stderr_has("permission to create hostnetworkattachments");
    apply(&rack, &tenant, &port(&foreign), false)
        .code(1)
        .stderr_has("permission to create switchportconfigurations");

    // What an administrator has attached does not stand in the way of other changes.
    rack.patch(HOST, "h", host(&["a"]));
    apply(&rack, &tenant, &merged(host(&["a"]), json!({"spec": {"online": false}})), false).success();
    apply(&rack, &tenant, &host(&["a", "b"]), false).code(1);

    let tenant =
        tenant.allow_everywhere(&["create"], &["hostnetworkattachments", "switchportconfigurations"]);
    apply(&rack, &tenant, &host(&["a", "b", "c", "d", "e"]), false).success();
    apply(&rack, &tenant, &port(&foreign), false).success();
}

/// Whether the policies let a user create an attachment with these tagged VLANs. Both kinds must agree.
fn may_tag(rack: &Rack, user: &User, tagged: &str) -> bool {
    let parts = Vec::from_iter(tagged.split(','));
    let verdicts = [
        rack.draft(ATTACHMENT, "a").spec(json!({"mode": "trunk", "nativeVLAN": 5, "allowedVLANs": parts})),
        rack.draft(CONFIGURATION, "c").spec(json!({"untaggedVLAN": 5, "taggedVLANRange": tagged})),
    ]
    .map(|draft| {
        let outcome = apply(rack, user, &draft.object, true);
        assert!(outcome.status == 0 || outcome.stderr.contains("denied request"), "{outcome}");
        outcome.stderr_lacks("resulted in error").status == 0
    });
    verdicts == [true, true]
}

#[test]
fn the_policy_and_the_plugin_close_the_same_vlans_to_a_namespace_without_a_limit() {
    let (rack, tenant) = guarded();
    rack.host(1, "available").create();
    let owner = rack.neighbour();
    rack.run(&format!("limit {} 100-199,300-310 --shared=150-159,160-169,300-310 -y", owner.namespace))
        .success();
    owner.annotate_namespace("idle-vlan", "999");
    eventually("the limit is in force", || !may_tag(&rack, &tenant, "999"));
    for (tagged, is_allowed) in [
        ("99,200", true),
        ("150-169,300-320", true),
        ("100", false),
        ("199", false),
        ("150-170", false),
        ("149-150", false),
        ("95-100", false),
        ("990-1000", false),
    ] {
        assert_eq!(may_tag(&rack, &tenant, tagged), is_allowed, "{tagged}");
        let set = rack.run(&format!("set h1 --nic eno2 --native 5 --tagged {tagged} --dry-run"));
        assert_eq!(set.status == 0, is_allowed, "{set}");
    }
    assert!(!may_tag(&rack, &tenant, "50-250"));

    rack.run(&format!("limit {} 5,110 --shared -y", rack.namespace)).success();
    eventually("the shared VLAN is open", || may_tag(&rack, &tenant, "110"));
    assert!(!may_tag(&rack, &tenant, "111"));
}

#[test]
fn a_tenant_may_use_the_provisioning_vlan_only_on_its_boot_nic() {
    let (rack, tenant) = guarded();
    let tenant = tenant.allow_everywhere(&["get", "list"], &["*"]);
    rack.host(1, "available").create();
    rack.limit("100-199");
    rack.annotate_namespace("provisioning-vlan", "10");
    let run = |line: &str| rack.prepare(line).kubeconfig(&tenant.kubeconfig).run();
    let by_another_name = rack.draft(ATTACHMENT, "mine").spec(access(10)).object;
    eventually("the annotation is in force", || {
        let provisioning = rack.draft(ATTACHMENT, "provisioning-vlan-10").spec(access(10)).object;
        [&provisioning, &by_another_name].map(|it| apply(&rack, &tenant, it, true).status) == [0, 1]
    });
    run("set h1 --nic eno1 --vlan 110 -y").success();
    run("clear h1 -y").success().stdout_has("eno1 back on the provisioning VLAN 10");
    assert_eq!(rack.row("h1", "eno1")["native"], 10);

    for entry in [json!({"name": "eno2"}), json!({"macAddress": rack.mac(1, 2)})] {
        let entry = merged(entry, json!({"hostNetworkAttachment": {"name": "provisioning-vlan-10"}}));
        let patch = json!({"spec": {"networkInterfaces": [entry]}});
        let line = format!("kubectl patch baremetalhost h1 --type merge -p '{patch}'");
        rack.shell(&line).kubeconfig(&tenant.kubeconfig).run().code(1).stderr_has("bootMACAddress");
    }
}

#[test]
fn a_tenant_can_neither_enter_nor_change_another_tenants_vlans_through_an_interface() {
    let (rack, tenant) = guarded();
    let tenant = tenant.allow_everywhere(&["get", "patch"], &["interfaces"]);
    let fabric = Site::on(&rack.lab);
    super::ironcore::leaf(&fabric, &rack);
    let other = rack.neighbour();
    rack.limit("100-199");
    other.limit("200-299");
    let patch = |port: &str, spec: Value| {
        let patch = json!({"spec": spec});
        let line =
            format!("kubectl patch interface {port} -n {} --type merge -p '{patch}'", fabric.namespace);
        rack.shell(&format!("{line} --dry-run=server")).kubeconfig(&tenant.kubeconfig).run()
    };
    let access = |vlan: u16| json!({"switchport": {"accessVlan": vlan}});
    let trunk =
        |vlans: Value| json!({"switchport": {"mode": "Trunk", "accessVlan": null, "allowedVlans": vlans}});
    eventually("the limit is in force", || patch("p1", access(200)).status == 1);
    fabric.patch("Interface", "p2", json!({"spec": access(210)}));
    for spec in [access(110), access(999), trunk(json!([110, "120..130"]))] {
        patch("p1", spec).success();
    }
    let refusal = format!("VLANs of namespace {}", other.namespace);
    for spec in [access(299), trunk(json!([110, 250])), trunk(json!(["190..200"])), trunk(Value::Null)] {
        patch("p1", spec).code(1).stderr_has(&refusal);
    }
    for spec in [access(110), json!({"adminState": "Down"}), json!({"switchport": null})] {
        patch("p2", spec).code(1).stderr_has(&refusal);
    }
}
