//! plugin-manifest/vlan-policy.yaml, as a tenant with plain kubectl meets it. It would bind every
//! test of the shared lab, so it has a lab of its own.

use std::sync::OnceLock;

use super::rack::*;
use crate::support::*;

const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/plugin-manifest/vlan-policy.yaml");
const KINDS: &[&str] =
    &["baremetalhosts", "hostnetworkattachments", "switchports", "switchportconfigurations"];

fn guarded() -> (Rack, User) {
    static LAB: OnceLock<Lab> = OnceLock::new();
    let rack = Rack::on(LAB.get_or_init(|| {
        let lab = Lab::private(Crds::only(&["metal3.io"]).with_host_field("networkInterfaces"));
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
    }));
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
