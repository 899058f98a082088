//! The SwitchPortConfigurations of Metal3's network-operator.

use super::*;
use crate::switch_ports::rack::Rack;

fn site() -> Rack {
    let rack = Rack::on(Lab::tidy());
    rack.operator_switch(&[json!({}), json!({})]);
    rack
}

fn commands() -> Vec<String> {
    vec![
        "switch-port set port/p1 --vlan 100".into(),
        "switch-port set port/p2 --native 100 --tagged 101-103".into(),
    ]
}

#[test]
fn port_configurations_are_listed_left_unchanged_and_cleared() {
    let rack = site();
    load(&rack, include_str!("../../stored/1-c2c0b55/network-operator.yaml"));
    let listed = rack.run("list -o json").success().json();
    let vlans =
        Vec::from_iter(items(&listed["items"]).iter().map(|row| json!([row["native"], row["tagged"]])));
    assert_eq!(vlans, [json!([100, null]), json!([100, "101-103"])], "{listed}");

    assert_unchanged(&rack, &commands());

    for port in ["p1", "p2"] {
        rack.run(&format!("clear port/{port} -y")).success();
        assert_eq!(rack.get("SwitchPort", port)["spec"]["configuration"], Value::Null);
    }
}
