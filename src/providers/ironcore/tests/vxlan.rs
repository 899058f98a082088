use super::*;
use crate::net::vlan::Vni;

fn stretched(id: u16, vni: u32) -> PortSpec {
    PortSpec { vnis: vec![(None, Vni(vni))], ..vlan(id) }
}

fn mapped(rack: Rack, device: &str, id: u16, vni: u32) -> Rack {
    let segment = format!("type: Bridged, vni: {vni}, vlanRef: {{name: {device}-v}}");
    rack.add(on(device, "VLAN", &format!("{device}-v"), &format!("id: {id}"))).add(on(
        device,
        "EVPNInstance",
        &format!("{device}-e"),
        &segment,
    ))
}

#[test]
fn what_is_missing_is_created_before_the_port_moves() {
    assert_eq!(names(&set(&fabric(), "h0 eno2", stretched(5, 50)).unwrap()), ["a-vlan-5", "a-vni-50", "a2"]);
    let jobs = set(&fabric().add(on("a", "VLAN", "blue", "id: 5")), "h0 eno2", stretched(5, 50)).unwrap();
    assert_eq!(changed(&jobs)[0]["spec"]["vlanRef"]["name"], "blue");
    let done = mapped(fabric(), "a", 100, 50);
    assert_eq!(names(&set(&done, "h0 eno2", stretched(100, 50)).unwrap()), [""; 0]);
    assert_eq!(row(&done, PORT)["vnis"], json!([{"vlan": 100, "vni": 50}]));
}

#[test]
fn a_segment_that_other_switches_have_is_joined_with_their_settings() {
    let capabilities = "spec: {multicastGroupAddress: 239.1.1.1, routeDistinguisher: '192.0.2.2:5'}";
    let rack = mapped(fabric(), "b", 5, 50).patch("EVPNInstance/b-e", capabilities);
    let spec = changed(&set(&rack, "h0 eno2", stretched(5, 50)).unwrap())[1]["spec"].take();
    assert_eq!(
        (&spec["multicastGroupAddress"], &spec["routeDistinguisher"]),
        (&json!("239.1.1.1"), &Value::Null)
    );
}

#[test]
fn a_vlan_or_vni_that_is_mapped_otherwise_is_refused() {
    for device in ["a", "b"] {
        assert_refused(
            set(&mapped(fabric(), device, 5, 51), "h0 eno2", stretched(5, 50)),
            "maps VLAN 5 to VNI 51",
        );
        assert_refused(
            set(&mapped(fabric(), device, 6, 50), "h0 eno2", stretched(5, 50)),
            "maps VLAN 6 to VNI 50",
        );
    }
    for (object, why) in [
        (on("a", "EVPNInstance", "e", "type: Routed, vni: 50"), "for something else"),
        (with(on("a", "VLAN", "v", "id: 5"), "status: {bridgedBy: {name: gone}}"), "still bridged"),
        (on("a", "VLAN", "v", "id: 5, adminState: Down"), "is Down"),
        (
            with(
                on("a", "VLAN", "v", "id: 9"),
                "status: {conditions: [{type: Ready, reason: NotImplemented}]}",
            ),
            "would never reach",
        ),
    ] {
        assert_refused(set(&fabric().add(object), "h0 eno2", stretched(5, 50)), why);
    }
}

#[test]
fn a_vni_is_for_one_vlan_of_the_port() {
    let with_vni = |vlan: Option<u16>, wanted| PortSpec { vnis: vec![(vlan.map(Vlan), Vni(50))], ..wanted };
    assert_refused(set(&fabric(), "h0 eno2", with_vni(None, tagged("5"))), "--vni VLAN=50");
    assert_refused(set(&fabric(), "h0 eno2", with_vni(Some(6), tagged("5"))), "does not carry VLAN 6");
    assert_eq!(names(&set(&fabric(), "h0 eno2", with_vni(Some(5), tagged("5"))).unwrap())[0], "a-vlan-5");
    let alone = || with_vni(None, PortSpec::default());
    assert_eq!(names(&set(&fabric(), "h0 eno2", alone()).unwrap()), ["a-vlan-100", "a-vni-50"]);
    assert_refused(set(&limited(fabric(), "7"), "h0 eno2", alone()), "namespace t may not use VLAN 100");
    let moved = |vlan: u16| fabric().patch(PORT, &format!("spec: {{switchport: {{accessVlan: {vlan}}}}}"));
    assert_refused(
        set(&moved(5), "h0 eno2 eno3", alone()),
        "VLAN 5 would be mapped to VNI 50 and VLAN 100 to VNI 50",
    );
    assert_refused(set(&moved(999), "h0 eno2", alone()), "idle VLAN");
}
