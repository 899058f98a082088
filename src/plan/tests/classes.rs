//! `template` under a ClusterClass.

mod bare_metal;

use super::*;
use crate::fixture::vsphere::*;

const DEVICES: &str = "/spec/template/spec/network/devices";

/// A patch of the workers' and the control plane's machine templates.
fn patch(name: &str, path: &str, rest: &str) -> String {
    let selector = format!(
        "{{apiVersion: {INFRA}, kind: VSphereMachineTemplate, matchResources: {{controlPlane: true, machineDeploymentClass: {{names: [worker]}}}}}}"
    );
    format!(
        "{{name: {name}, definitions: [{{selector: {selector}, jsonPatches: [{{op: add, path: {path}, {rest}}}]}}]}}"
    )
}

fn when(condition: &str, patch: &str) -> String {
    format!("{{enabledIf: '{condition}', {}", &patch[1..])
}

/// Clusters `c` and `d` of class `k`, each with the MachineDeployments `a` and `b`.
fn fleet(patches: &[String], variables: &str) -> Vec<Value> {
    let reference =
        format!("{{templateRef: {{apiVersion: {INFRA}, kind: VSphereMachineTemplate, name: k}}}}");
    let class = format!(
        "spec: {{controlPlane: {{machineInfrastructure: {reference}}}, workers: {{machineDeployments: [{{class: worker, infrastructure: {reference}}}]}}, patches: [{}], variables: [{{name: nics}}]}}",
        patches.join(", ")
    );
    let groups = "[{name: a, class: worker, replicas: 2}, {name: b, class: worker}]";
    let topology = format!(
        "spec: {{topology: {{classRef: {{name: k}}, workers: {{machineDeployments: {groups}}}, variables: [{variables}]}}}}"
    );
    let other = with(cluster(&topology), "metadata: {name: d}");
    vec![
        object(CAPI, "ClusterClass", "t/k", &class),
        template("k", WITHOUT_IP),
        cluster(&topology),
        other,
        pool("t/p", 1, 50),
    ]
}

fn kinds(jobs: &[Job]) -> String {
    Vec::from_iter(written(jobs).iter().map(|it| key(it).kind.to_string())).join(" ")
}

/// The topology entries in which `check` finds no NIC without an IP configuration, as `CLUSTER:ENTRY`.
fn fixed_entries(objects: &[Value]) -> String {
    let waiting = Vec::from_iter(check(&inventory(objects)).iter().map(|it| sentences(&it.hints)));
    let groups = ["c", "d"]
        .into_iter()
        .flat_map(|it| [(it, "md/a".to_owned()), (it, "md/b".into()), (it, format!("kcp/{it}"))]);
    let is_cured = |(cluster, group): &(&str, String)| {
        !waiting.iter().any(|it| it.contains(&format!("{group} -n t -c {cluster}")))
    };
    Vec::from_iter(groups.filter(is_cured).map(|(cluster, group)| format!("{cluster}:{group}"))).join(" ")
}

#[test]
fn each_method_changes_one_topology_entry_and_a_rerun_changes_nothing() {
    let from = |path, variable: &str| patch("nics", path, &format!("valueFrom: {{variable: '{variable}'}}"));
    let size = patch("size", "/spec/template/spec/numCPUs", "value: 4");
    let optional = when("{{- if .nics }}true{{ end -}}", &from(DEVICES, "nics"));
    let set = format!("{{name: nics, value: [{WITHOUT_IP}]}}");
    let nested = format!("{{name: nics, value: {{all: [{{devices: [{WITHOUT_IP}]}}]}}}}");
    let copied = "VSphereMachineTemplate ClusterClass Cluster";
    for (patches, variables, expected) in [
        (vec![from(DEVICES, "nics")], set.as_str(), "Cluster"),
        (vec![from("/spec/template/spec/network", "nics.all[0]")], &nested, "Cluster"),
        (vec![optional.clone()], &set, "Cluster"),
        (vec![optional], "", "Cluster"),
        (vec![], "", copied),
        (vec![size], "", copied),
        (vec![patch("mtu", &format!("{DEVICES}/0/mtu"), "valueFrom: {template: x}")], "", copied),
        (vec![when("{{ .off }}", &patch("o", DEVICES, "valueFrom: {template: x}"))], "", copied),
    ] {
        for group in ["md/a", "kcp/c"] {
            let before = fleet(&patches, variables);
            let jobs = set_template(&before, group, &[(0, "p")], false).unwrap();
            let after = applied(&before, &jobs);
            assert_eq!(
                (kinds(&jobs).as_str(), fixed_entries(&before)),
                (expected, String::new()),
                "{patches:?}"
            );
            assert_eq!(fixed_entries(&after), format!("c:{group}"), "{patches:?}");
            assert_eq!(kinds(&set_template(&after, group, &[(0, "p")], false).unwrap()), "");
        }
    }
}

#[test]
fn a_new_worker_class_keeps_the_patches_and_is_changed_in_place_later() {
    let before = fleet(&[patch("size", "/spec/template/spec/numCPUs", "value: 4")], "");
    let jobs = set_template(&before, "md/a", &[(0, "p")], false).unwrap();
    let selector = &written(&jobs)[1]["spec"]["patches"][0]["definitions"][0]["selector"];
    assert_eq!(
        selector["matchResources"]["machineDeploymentClass"]["names"],
        json!(["worker", "worker-c-a"])
    );
    let again = set_template(&applied(&before, &jobs), "md/a", &[(0, "dhcp")], false).unwrap();
    assert_eq!(kinds(&again), "VSphereMachineTemplate ClusterClass");
}

#[test]
fn a_run_that_stopped_before_the_cluster_is_finished_by_the_next() {
    for group in ["md/a", "kcp/c"] {
        let before = fleet(&[], "");
        let mut jobs = set_template(&before, group, &[(0, "p")], false).unwrap();
        jobs[0].steps.pop();
        let halfway = applied(&before, &jobs);
        let jobs = set_template(&halfway, group, &[(0, "p")], false).unwrap();
        assert_eq!(
            (fixed_entries(&halfway), fixed_entries(&applied(&halfway, &jobs))),
            (String::new(), format!("c:{group}"))
        );
    }
}

#[test]
fn a_patch_that_overrides_the_template_is_named() {
    let plain = patch("x", DEVICES, "valueFrom: {variable: nics}");
    for opaque in [
        patch("x", DEVICES, "valueFrom: {template: y}"),
        patch("x", "/spec/template/spec/network", &format!("value: {{devices: [{WITHOUT_IP}]}}")),
        patch("x", &format!("{DEVICES}/0/addressesFromPools"), "valueFrom: {template: y}"),
        patch("x", DEVICES, "valueFrom: {variable: builtin.cluster.name}"),
        when("{{ eq .a .b }}", &plain),
        "{name: x, external: {generatePatchesExtension: y}}".into(),
    ] {
        let objects = fleet(&[opaque], &format!("{{name: nics, value: [{WITHOUT_IP}]}}"));
        assert_refused(set_template(&objects, "md/a", &[(0, "p")], false), "patch x of ClusterClass t/k");
    }
}

#[test]
fn a_variable_is_given_only_what_its_schema_admits() {
    let mut objects = fleet(
        &[patch("x", DEVICES, "valueFrom: {variable: nics}")],
        &format!("{{name: nics, value: [{WITHOUT_IP}]}}"),
    );
    let schema = "{type: array, items: {properties: {networkName: {}, dhcp4: {type: boolean}}}}";
    objects[0] = with(
        objects[0].clone(),
        &format!("spec: {{variables: [{{name: nics, schema: {{openAPIV3Schema: {schema}}}}}]}}"),
    );
    assert_refused(set_template(&objects, "md/a", &[(0, "p")], false), "does not allow addressesFromPools");
    assert_eq!(kinds(&set_template(&objects, "md/a", &[(0, "dhcp")], false).unwrap()), "Cluster");
    assert_refused(
        set_template(&objects, "md/a", &[(0, "dhcp")], true),
        "changing the ClusterClass would have no effect",
    );
}

#[test]
fn the_whole_class_is_changed_after_listing_every_rolling_update() {
    let mut before = fleet(&[], "");
    let jobs = set_template(&before, "md/a", &[(0, "p")], true).unwrap();
    assert_eq!(fixed_entries(&applied(&before, &jobs)), "c:md/a c:md/b d:md/a d:md/b");
    for part in
        ["starts 4 rolling updates", "2 Machines of MachineDeployment a of Cluster t/d", "needs 7 of the 50"]
    {
        assert_has(notes(&jobs) + &forecast_text(&inventory(&before), &jobs), part);
    }
    before.push(with(
        before[3].clone(),
        "{metadata: {namespace: u}, spec: {topology: {classRef: {namespace: t}}}}",
    ));
    let jobs = set_template(&before, "md/a", &[(0, "p")], true).unwrap();
    assert_has(forecast_text(&inventory(&before), &jobs), "InClusterIPPool u/p");
}

#[test]
fn the_preview_says_what_a_copy_means_for_the_shared_class() {
    let jobs = set_template(&fleet(&[], ""), "md/a", &[(0, "p")], false).unwrap();
    assert_has(warnings(&jobs), "from a manifest that lacks worker class worker-c-a");
    assert_has(warnings(&jobs), "MachineDeploymentClass ... cannot be deleted");
    assert_has(notes(&jobs), "are not deleted with the Cluster");

    let jobs = set_template(&fleet(&[], ""), "kcp/c", &[(0, "p")], false).unwrap();
    assert_eq!(warnings(&jobs), "");
    assert_has(notes(&jobs), "ClusterClass t/k-c and its machine template are not deleted with the Cluster");
}

#[test]
fn an_inline_template_is_named_as_the_cause_of_the_refusal() {
    let inline = json!({"template": {"apiVersion": INFRA, "kind": "VSphereMachineTemplate"}});
    let mut objects = fleet(&[], "");
    objects[0]["spec"]["controlPlane"]["machineInfrastructure"] = inline.clone();
    objects[0]["spec"]["workers"]["machineDeployments"][0]["infrastructure"] = inline;
    for group in ["md/a", "kcp/c"] {
        assert_refused(set_template(&objects, group, &[(0, "p")], false), "of Cluster t/c inline");
    }
}

#[test]
fn a_workers_own_version_is_no_pending_upgrade() {
    let generated = part(
        CAPI,
        "MachineDeployment",
        "t/c-a-x",
        "{metadata: {labels: {topology.cluster.x-k8s.io/deployment-name: a}},
          spec: {clusterName: c, template: {spec: {version: v1.35.0}}}}",
    );
    let mut objects = fleet(&[], "");
    objects.push(generated);
    objects[2]["spec"]["topology"]["version"] = "v1.36.0".into();
    let warnings_for =
        |objects: &[Value]| warnings(&set_template(objects, "md/a", &[(0, "p")], false).unwrap());
    assert_has(warnings_for(&objects), "is waiting to be upgraded");
    objects[2]["spec"]["topology"]["workers"]["machineDeployments"][0]["version"] = "v1.35.0".into();
    assert!(!warnings_for(&objects).contains("upgrade"));
}
