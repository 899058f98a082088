//! A ClusterClass whose patches name the data template.

use super::*;
use crate::plan::tests::links::plan_template;

const NAME: &str = "/spec/template/spec/dataTemplate/name";
const FLAGS: &str = "--nic eno2 --pool other";
const OVERRIDDEN: &str = "Metal3DataTemplate Cluster";

fn metal3_patch(name: &str, path: &str, rest: &str) -> String {
    patch(name, path, rest).replace("VSphereMachineTemplate", "Metal3MachineTemplate")
}

fn from_variable(path: &str, variable: &str) -> String {
    metal3_patch("data", path, &format!("valueFrom: {{variable: {variable}}}"))
}

/// Cluster `c` of class `k`, whose machine template names the data template `named`. Only `w` exists.
fn site(patches: &[String], variables: &str, named: &str) -> Vec<Value> {
    let reference = format!("{{templateRef: {{apiVersion: {INFRA}, kind: Metal3MachineTemplate, name: w}}}}");
    let workers = format!("{{machineDeployments: [{{class: worker, infrastructure: {reference}}}]}}");
    let class = format!(
        "spec: {{controlPlane: {{machineInfrastructure: {reference}}}, workers: {workers}, patches: [{}], variables: [{{name: data}}]}}",
        patches.join(", ")
    );
    let groups = "{machineDeployments: [{name: a, class: worker}, {name: b, class: worker}]}";
    let topology =
        format!("spec: {{topology: {{classRef: {{name: k}}, workers: {groups}, variables: [{variables}]}}}}");
    let template = format!("spec: {{template: {{spec: {{dataTemplate: {{name: {named}}}}}}}}}");
    let rack = Rack::of(2).pool("other", 2).without("MachineDeployment/w");
    let rack = rack.patch("Cluster/c", &topology).patch("Metal3MachineTemplate/w", &template);
    rack.add(object(CAPI, "ClusterClass", "t/k", &class)).objects().to_vec()
}

#[test]
fn one_topology_entry_gets_a_copy_of_the_data_template_and_a_rerun_changes_nothing() {
    let optional = when("{{ if .data }}true{{ end }}", &from_variable(NAME, "data"));
    let image =
        metal3_patch("image", "/spec/template/spec/image", "valueFrom: {template: '{{ .data.image }}'}");
    let whole = from_variable("/spec/template/spec/dataTemplate", "data");
    for (before, expected) in [
        (site(&[from_variable(NAME, "data")], "{name: data, value: w}", "unused"), OVERRIDDEN),
        (site(&[whole], "{name: data, value: {name: w}}", "unused"), OVERRIDDEN),
        (
            site(&[from_variable(NAME, "data.net"), image], "{name: data, value: {net: w}}", "unused"),
            OVERRIDDEN,
        ),
        (site(&[optional], "", "w"), OVERRIDDEN),
        (site(&[], "", "w"), "Metal3DataTemplate Metal3MachineTemplate ClusterClass Cluster"),
    ] {
        for group in ["md/a", "kcp/c"] {
            let jobs = plan_template(&before, group, FLAGS).unwrap();
            assert_eq!(kinds(&jobs), expected);
            let after = applied(&before, &jobs);
            let unchanged = ["md/a", "md/b", "kcp/c"]
                .into_iter()
                .filter(|other| steps(&plan_template(&after, other, FLAGS).unwrap()).is_empty());
            assert_eq!(Vec::from_iter(unchanged), [group]);
        }
    }
}

#[test]
fn the_override_names_the_copy() {
    let before = site(&[from_variable(NAME, "data")], "{name: data, value: w}", "unused");
    let [copy, cluster] = &written(&plan_template(&before, "kcp/c", FLAGS).unwrap())[..] else {
        panic!("there are not two writes")
    };
    assert_eq!(
        cluster["spec"]["topology"]["controlPlane"]["variables"]["overrides"],
        json!([{"name": "data", "value": copy["metadata"]["name"]}])
    );
}

#[test]
fn a_name_that_no_override_can_change_is_refused_for_its_real_cause() {
    let set = "{name: data, value: w}";
    let plain = from_variable(NAME, "data");
    let label =
        metal3_patch("label", "/spec/template/spec/hostSelector", "valueFrom: {template: 'a: {{.data}}'}");
    for (patches, variables, cause) in [
        (vec![metal3_patch("x", NAME, "value: w")], "", "patch x of ClusterClass t/k can set"),
        (
            vec![metal3_patch("x", NAME, "valueFrom: {template: y}")],
            "",
            "patch x of ClusterClass t/k can set",
        ),
        (vec![plain.clone()], "", "variable data, which has no value"),
        (vec![plain.clone(), label], set, "which patch label also uses"),
    ] {
        assert_refused(plan_template(&site(&patches, variables, "w"), "md/a", FLAGS), cause);
    }
    let mut objects = site(&[plain], set, "w");
    let schema = "spec: {variables: [{name: data, schema: {openAPIV3Schema: {type: string, enum: [w]}}}]}";
    let class = with(objects.pop().unwrap(), schema);
    objects.push(class);
    assert_refused(plan_template(&objects, "md/a", FLAGS), "does not allow the value");
}
