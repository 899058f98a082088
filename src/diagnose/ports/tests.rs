use crate::fixture::metal3::*;
use crate::fixture::*;
use crate::inventory::switching::Fabric;
use crate::model::port_list::PortRow;
use crate::object::Scope;

const HOST: &str = "BareMetalHost/h0";

/// The MachineDeployment tags VLAN 120 on `eno2`, and the port of its only host has `tagged`.
fn trunk(tagged: u16) -> Rack {
    let vlan = "spec: {networkData: {links: {vlans: [{id: v, vlanID: 120, vlanLink: eno2}]}}}";
    let setting = format!("spec: {{mode: trunk, nativeVLAN: 100, allowedVLANs: [{tagged}]}}");
    let attached = "
        spec: {networkInterfaces: [{name: eno2, hostNetworkAttachment: {name: a}}]}
        status: {operationHistory: {provision: {start: '2026-01-01T00:00:00Z'}}}";
    let rack =
        Rack::of(1).patch(DATA_TEMPLATE, vlan).add(object(BMO, "HostNetworkAttachment", "t/a", &setting));
    rack.patch(HOST, attached)
}

const KEPT: &str = "metadata: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: md-w}}";

#[test]
fn a_host_that_is_kept_for_node_reuse_is_not_unclaimed() {
    assert_eq!(outline(&trunk(120).check()), ["warning port-left-attached h0"]);
    assert_eq!(outline(&trunk(120).patch(HOST, KEPT).check()), [""; 0]);
}

#[test]
fn a_spare_host_is_compared_with_the_deployments_that_can_select_it() {
    let found = trunk(130).patch(HOST, KEPT).check();
    assert_eq!(outline(&found), ["warning vlan-mismatch h0"]);
    assert_eq!(fixes(&found[0]), ["netplan switch-port set h0 -n t --nic eno2 --from-template=w"]);
    let anothers = trunk(130).patch(HOST, &KEPT.replace("md-w", "md-other"));
    assert_eq!(outline(&anothers.check()), [""; 0]);
}

#[test]
fn a_switch_is_one_whether_known_by_its_mac_or_its_name() {
    let cabled = |port| {
        let lldp = format!("{{switchID: '02:00:00:00:FF:00', portID: {port}}}");
        Rack::of(2).patch(HOST, &format!("status: {{hardware: {{nics: [{{name: eno2, lldp: {lldp}}}]}}}}"))
    };
    let inventory = cabled("Eth0").inventory();
    let fabric = Fabric::new(&inventory);
    assert_eq!(
        Vec::from_iter(fabric.ports().filter_map(|it| PortRow::new(&fabric, it).switch)),
        ["tor", "tor"]
    );
    assert_eq!(outline(&cabled("Eth0").check()), [""; 0]);
    assert_eq!(outline(&cabled("Eth1").check()), ["warning port-shared h0"]);
}

#[test]
fn a_fix_that_is_only_staged_does_not_silence_the_mismatch() {
    let running = trunk(120).waiting(0).patch(HOST, "status: {provisioning: {state: provisioned}}");
    let mismatches = |rack: &Rack| {
        let found = super::findings(&rack.inventory(), &Scope::default());
        Vec::from_iter(found.into_iter().map(|finding| finding.message))
    };
    assert_has(mismatches(&running).concat(), "has never been applied");
    let applied = "{name: eno2, switchPortConfig: {mode: trunk, nativeVLAN: 100, allowedVLANs: [120]}}";
    assert!(
        mismatches(
            &running.patch(HOST, &format!("status: {{appliedNetworkAttachmentConfigs: [{applied}]}}"))
        )
        .is_empty()
    );
}
