//! A sound change to a provider's own cluster template has no risk.

use std::fs;

use super::templates::{filled, templates};
use super::*;

/// The commands that suit a template's provider.
fn sound_changes(input: &str, site: &Site) -> Vec<Vec<String>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(input).unwrap();
    let has = |kind: &str| documents.iter().any(|document| document["kind"] == kind);
    let create_pool = {
        format!(
            "create-pool nodes {} --prefix 24 --gateway {} --kind in-cluster",
            site.range(7, 10, 90),
            site.ip(7, 1)
        )
    };
    let is_group = |document: &&Value| {
        ["MachineDeployment", "KubeadmControlPlane", "RKE2ControlPlane"].contains(&text(&document["kind"]))
    };
    let groups =
        documents.iter().filter(is_group).map(|group| format!("{}/{}", text(&group["kind"]), name(group)));
    let mut changes = Vec::new();
    // A cloud's endpoint comes from the cloud.
    if !has("AzureCluster") && !has("OpenStackCluster") {
        changes.push(vec![create_pool.clone(), "byo-endpoint --pool nodes".into()]);
    }
    for group in groups {
        let template = |flags: &str| format!("template {group} {flags}");
        if has("VSphereMachineTemplate") {
            changes.push(vec![template("--nic 0 --mtu 1400")]);
            let from_pool = template(&format!("--nic 0 --pool nodes --dns {}", site.ip(7, 2)));
            // kube-vip announces the endpoint by ARP, so it must be in the subnet of the pool.
            changes.push(vec![create_pool.clone(), "byo-endpoint --pool nodes".into(), from_pool]);
        } else if has("ProxmoxMachineTemplate") {
            changes.push(vec![template("--nic net0 --mtu 1400")]);
        }
    }
    changes
}

#[test]
fn a_sound_change_needs_no_allow() {
    let site = Site::new();
    let mut changed = 0;
    for file in templates() {
        let original = filled(&fs::read_to_string(&file).unwrap(), &site);
        for commands in sound_changes(&original, &site) {
            let result = commands.iter().fold(original.clone(), |input, line| {
                let outcome = command(&words(&format!("{line} -f - --local"))).stdin(input).run();
                outcome.success().stdout.clone()
            });
            assert_ne!(result, original, "{commands:?} left {} as it was", file.display());
            command(&words("check -f - --local")).stdin(result).run().success();
            changed += 1;
        }
    }
    assert!(changed > 0);
}
