//! Recording cabling without a VLAN, and finding ports by switch and VLAN.

use super::ironcore::{interface, tenant_and_fabric};
use super::rack::*;
use crate::support::*;

#[test]
fn cabling_is_recorded_without_a_vlan_and_follows_an_attached_nic() {
    let rack = Rack::alone();
    rack.host(1, "available").create();
    rack.bare_metal_switch();
    let cable = |port: &str| {
        rack.run(&format!("set h1 --nic eno4 --switch {}/leaf --port {port} -y", rack.namespace))
    };
    cable("mgmt0").code(1).stderr_has("management port");
    cable("Ethernet1/2").code(1).stderr_has("already cabled to eno2");
    cable("Eth9/1").success().stdout_has("eno4 is cabled to leaf Eth9/1");
    cable("Eth9/1").success().stdout_has("(unchanged)");
    assert_eq!((rack.interfaces("h1"), rack.list(ATTACHMENT)), (Value::Null, vec![]));

    rack.run("set h1 --nic eno4 --vlan 100 -y").success();
    cable("Eth9/2").success();
    assert_eq!(rack.interfaces("h1")[0]["switchPort"]["portID"], "Eth9/2");
    assert_eq!(rack.row("h1", "eno4")["native"], 100);
    rack.run("set h1 --nic eno4 --switch 00:00:5e:00:53:f9 --port Eth1 -y")
        .success()
        .stderr_has("No BareMetalSwitch");
}

#[test]
fn a_cabling_sheet_is_checked_whole_and_may_swap_ports() {
    let (rack, fabric) = tenant_and_fabric("available");
    interface(&fabric, "p4", "leaf", "Ethernet1/4").create();
    let switch = format!("{}/leaf", fabric.namespace);
    let record = |rows: &str| {
        let sheet =
            format!("Rack 1\r\nServer;NIC;Switch;Switch port;Notes\r\n{}", rows.replace("TOR", &switch));
        rack.prepare("set --from-csv - -y").stdin(sheet).run()
    };
    let before = rack.get(HOST, "h1");
    for (rows, problem) in [
        ("h9;eno2;TOR;Eth1/2;", "line 4: there is no"),
        ("h1;eno9;TOR;Eth1/2;", "no NIC eno9"),
        ("h1;eno2;TOR;Eth1/9;", "has no Interface for port Eth1/9"),
        ("h1;eno2;nowhere;Eth1/2;", "no switch is known by the name nowhere"),
        ("h1;eno2;TOR;Eth1/3;", "already cabled to eno3"),
        ("h1;eno2;TOR;Eth1/4;", "two NICs cannot both"),
        ("h1;eno4;TOR;Eth1/1;", "has another port on line 3"),
        ("h1;eno2;TOR;8-Jan;", "looks like a date"),
        ("h1;eno2;;Eth1/2;", "switch cell is empty"),
    ] {
        let outcome = record(&format!("h1;eno4;TOR;Eth1/4;\r\n{rows}"));
        assert_ne!(outcome.stderr_has(problem).status, 0);
    }
    assert_eq!(rack.get(HOST, "h1"), before);

    let swap = format!("H1;ENO2;TOR;Eth1/3;new\r\nh1;{};TOR;Eth1/2;\r\nh1;eno1;-;-;", rack.mac(1, 3));
    record(&swap).success().stderr_has(r#"ignored: "Notes""#);
    assert_eq!(
        ["eno2", "eno3"].map(|nic| rack.row("h1", nic)["port"].take()),
        ["Ethernet1/3", "Ethernet1/2"]
    );
    record(&swap).success().stdout_has("(unchanged)");
}

#[test]
fn tagged_vlans_are_added_to_differing_trunks_and_found_again() {
    let rack = Rack::new();
    for (number, tagged) in [(1, "110"), (2, "120-121")] {
        rack.host(number, "available").create();
        rack.patch(HOST, &format!("h{number}"), json!({"metadata": {"labels": {"rack": "r1"}}}));
        rack.run(&format!("set h{number} --nic eno2 --native 100 --tagged {tagged} -y")).success();
    }
    rack.run("set -l rack=r1 --nic eno2 --add-tagged 130 --remove-tagged 110,120 -y").success();
    assert_eq!(["h1", "h2"].map(|host| rack.row(host, "eno2")["tagged"].take()), ["130", "121,130"]);
    rack.run("set h1 --nic eno2,eno3 --remove-tagged 130 -y").success();
    assert_eq!(rack.row("h1", "eno2")["mode"], "access");
    rack.run("set h1 --nic eno2 --remove-tagged 100 -y").success().stderr_has("native VLAN");
    rack.run("set h1 --nic eno2 --add-tagged 5 --remove-tagged 5 -y").code(2).stderr_has("both name VLAN 5");

    let count =
        |flags: &str| items(&rack.run(&format!("list {flags} -o json")).success().json()["items"]).len();
    let switch = rack.switch_name();
    assert_eq!(["--vlan 100", "--vlan 130", "--vlan 7"].map(count), [2, 1, 0]);
    assert_eq!(
        [count(&format!("--switch {switch}")), count(&format!("--switch {} --vlan 121", rack.mac(0, 0)))],
        [6, 1]
    );
    rack.run(&format!("list --switch {switch}x")).code(1).stderr_has("did you mean");
}
