//! Values that are yet to be filled in.

use std::collections::BTreeSet;

use super::*;

fn alarms(objects: &[Value]) -> BTreeSet<String> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let report = command(&["check", "--local", "-f", "-", "-o", "json"]).stdin(list.to_string()).run().json();
    let grave = items(&report["findings"]).iter().filter(|it| it["severity"] != "info");
    let incomplete = (report["complete"] == false).then(|| "incomplete".to_owned());
    grave.map(|it| text(&it["code"]).to_owned()).chain(incomplete).collect()
}

fn pointers(value: &Value, pointer: &str) -> Vec<String> {
    let keys = value.as_object().into_iter().flatten().map(|(key, inner)| (key.replace('/', "~1"), inner));
    let first = value.get(0).map(|inner| ("0".to_owned(), inner));
    let below = |(key, inner)| {
        let own = format!("{pointer}/{key}");
        pointers(inner, &own).into_iter().chain([own])
    };
    keys.chain(first).flat_map(below).collect()
}

#[test]
fn a_variable_in_any_field_raises_no_alarm() {
    for file in ["site.yaml", "audit/site.yaml", "endpoints/metal3.yaml", "switch-ports/rack.yaml"] {
        let text = std::fs::read_to_string(format!("docs/examples/{file}")).unwrap();
        let objects: Vec<Value> = serde_saphyr::from_multiple(&text.replace("${", "v{")).unwrap();
        let known = alarms(&objects);
        let mut seen = BTreeSet::new();
        let mut cases = Vec::new();
        // Controllers write these, so no variable is left in them.
        let is_written = |it: &Value| {
            !["IPAddress", "IPAddressClaim", "Machine", "VSphereVM"].iter().any(|kind| it["kind"] == *kind)
        };
        for (index, object) in objects.iter().enumerate().filter(|(_, it)| is_written(it)) {
            let own = pointers(&object["spec"], "/spec").into_iter();
            cases.extend(
                own.filter(|it| seen.insert((object["kind"].to_string(), it.clone()))).map(|it| (index, it)),
            );
        }
        assert!(cases.len() > 10, "{file}");
        concurrently(&cases, |(index, pointer)| {
            let mut objects = objects.clone();
            *objects[*index].pointer_mut(pointer).unwrap() = json!("${V:=1}");
            let new = &alarms(&objects) - &known;
            assert!(new.is_empty(), "{pointer} of {} in {file}: {new:?}", objects[*index]["kind"]);
        });
    }
}

const UNFILLED: &str =
    "dhcp4: ${DHCP4:=true}\nroutes:\n- to: 198.51.100.0/24\n  via: 192.0.2.2\n  metric: ${METRIC}";

#[test]
fn a_variable_is_no_bar_to_editing_another_field() {
    let machine = machine_manifest("m", &[UNFILLED, "networkName: trunk"]);
    let pool = pool_manifest("nodes").replace("192.0.2.1}", "'${GATEWAY}'}");
    let repository = Repository::of(&[("m.yaml", &machine), ("pool.yaml", &pool)]);
    repository
        .run("claim --all --no-ip -f m.yaml")
        .success()
        .stdout_is(&(machine + "      skipIPAllocation: true\n"));
    repository
        .run("grow-pool nodes 192.0.2.30 -f pool.yaml")
        .success()
        .stdout_has("192.0.2.30")
        .stdout_has("${GATEWAY}");

    let settled = repository.run("claim m --nic 0 --address 192.0.2.99/24 -f m.yaml");
    assert_eq!(settled.success().stdout_lacks("DHCP4").stdout.matches("198.51.100.0/24").count(), 1);
}

#[test]
fn nothing_is_free_in_a_pool_with_variables_but_what_is_certain_is_checked() {
    let pool = pool_manifest("red").replace("prefix: 24", "prefix: '${PREFIX}'");
    let repository = Repository::of(&[("a.yaml", &pool)]);
    let report = repository.run("check -f . -o json").success().stderr_has("unsubstituted variables").json();
    assert_eq!(report["unfilled"][0]["name"], "red");
    repository
        .run("reserve --pool red --reason x -f .")
        .code(1)
        .stderr_has("are unknown, because its manifest contains variables");
    assert_eq!(repository.run("addresses 192.0.2.15 -f . -o json").json()["free"], Value::Null);
    repository.write("b.yaml", pool_manifest("blue"));
    assert_codes(&repository.findings(), &["pool-overlap"]);
}
