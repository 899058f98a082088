//! Hosts and switches for the tests. Switches are shared between namespaces, so each site has its own.

use std::ops::Deref;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::support::*;

pub const HOST: &str = "BareMetalHost";
pub const ATTACHMENT: &str = "HostNetworkAttachment";
pub const CONFIGURATION: &str = "SwitchPortConfiguration";
pub const APPLIED: &str = "appliedNetworkAttachmentConfigs";

/// Host `hN` has `eno1`, from which it boots, `eno2` and `eno3` on ports `EthN/1` to `EthN/3`, and
/// `eno4` without LLDP.
pub struct Rack {
    site: Site,
    number: u16,
    /// Declared last, so that the site is emptied before the next test's turn.
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Deref for Rack {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

/// Upstream's releases differ in what a host's schema has.
pub fn hosts_have(lab: &Lab, field: &str) -> bool {
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/baremetalhosts.metal3.io";
    declares(&lab.request("GET", path, None).unwrap(), field)
}

impl Rack {
    pub fn new() -> Self {
        static LAB: OnceLock<Lab> = OnceLock::new();
        Self::on(LAB.get_or_init(|| Self::lab_with("networkInterfaces")))
    }

    /// A rack with a lab to itself while it lasts, because a VLAN limit affects every other namespace.
    pub fn alone() -> Self {
        static LAB: OnceLock<Lab> = OnceLock::new();
        static TURN: Mutex<()> = Mutex::new(());
        let lab = LAB.get_or_init(|| Lab::private(Crds::all().with_host_field("networkInterfaces")));
        Self::taking_turns(lab, &TURN)
    }

    /// Waits until no other test uses the lab, and removes the limits of earlier tests.
    pub fn taking_turns(lab: &Lab, turn: &'static Mutex<()>) -> Self {
        let turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        for namespace in lab.list("Namespace").iter().filter(|it| it["metadata"]["annotations"].is_object()) {
            lab.patch("Namespace", name(namespace), json!({"metadata": {"annotations": null}}));
        }
        Self { _turn: Some(turn), ..Self::on(lab) }
    }

    /// A rack on a release of baremetal-operator that reports what it has applied.
    pub fn reconciling() -> Self {
        static LAB: OnceLock<Lab> = OnceLock::new();
        Self::on(LAB.get_or_init(|| Self::lab_with(APPLIED)))
    }

    fn lab_with(field: &str) -> Lab {
        let suitable =
            [Lab::shared, Lab::tidy].into_iter().map(|lab| lab()).find(|lab| hosts_have(lab, field));
        suitable.cloned().unwrap_or_else(|| Lab::private(Crds::all().with_host_field(field)))
    }

    pub fn on(lab: &Lab) -> Self {
        Self::at(&Site::on(lab))
    }

    pub fn at(site: &Site) -> Self {
        static NEXT: AtomicU16 = AtomicU16::new(1);
        Self { site: site.clone(), number: NEXT.fetch_add(1, Ordering::Relaxed), _turn: None }
    }

    /// Another tenant on the same switch.
    pub fn neighbour(&self) -> Self {
        Self { site: Site::on(&self.lab), number: self.number, _turn: None }
    }

    /// Host 0 is the switch.
    pub fn mac(&self, host: u8, nic: u8) -> String {
        let [high, low] = self.number.to_be_bytes();
        format!("02:00:{high:02x}:{low:02x}:{host:02x}:{nic:02x}")
    }

    pub fn switch_name(&self) -> String {
        format!("tor-{}", self.number)
    }

    /// Runs `switch-port` with words that are separated by spaces.
    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        self.prepare(line).run()
    }

    pub fn prepare(&self, line: &str) -> Run {
        self.command(&["switch-port"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
    }

    pub fn host(&self, number: u8, state: &str) -> Draft<'_> {
        let name = format!("h{number}");
        let nics = [1, 2, 2, 3, 4].map(|nic| {
            let lldp = json!({"switchID": self.mac(0, 0), "switchSystemName": self.switch_name(), "portID": format!("Eth{number}/{nic}")});
            merged(json!({"name": format!("eno{nic}"), "mac": self.mac(number, nic)}), json!({"lldp": (nic < 4).then_some(lldp)}))
        });
        self.draft("HardwareData", &name).spec(json!({"hardware": {"nics": nics}})).create();
        let mut status = json!({
            "errorCount": 0, "errorMessage": "", "operationalStatus": "OK", "poweredOn": true,
            "provisioning": {"ID": "", "state": state},
        });
        if hosts_have(&self.lab, "provisioningFailCount") {
            status["provisioningFailCount"] = 0.into();
        }
        self.draft(HOST, &name)
            .spec(json!({"online": true, "bootMACAddress": self.mac(number, 1)}))
            .status(status)
    }

    /// Gives a host to Machine `worker`, which bonds `eno2` and `eno3` and tags VLANs 110 and 111.
    pub fn claim_host(&self, host: &str) {
        let mac = |nic| json!({"fromHostInterface": nic});
        let ethernet = |nic| json!({"id": nic, "type": "phy", "mtu": 9000, "macAddress": mac(nic)});
        let vlan = |id| json!({"id": format!("v{id}"), "vlanID": id, "vlanLink": "bond0", "macAddress": mac("eno2")});
        let mut bond = json!({"id": "bond0", "bondMode": "active-backup", "bondLinks": ["eno2", "eno3"], "macAddress": mac("eno2")});
        if !self.is_v1beta1("Metal3DataTemplate") {
            bond["parameters"] = json!([{"name": "miimon", "value": {}}]);
        }
        let links = json!({"ethernets": [ethernet("eno2"), ethernet("eno3")], "bonds": [bond], "vlans": [vlan(110), vlan(111)]});
        let data = json!({"links": links, "networks": {"ipv4DHCP": [{"id": "nodes", "link": "bond0"}]}});
        self.draft("Metal3DataTemplate", "workers")
            .spec(json!({"clusterName": "edge", "networkData": data}))
            .create();
        let machine = self.core_machine("edge", "worker", "Metal3Machine").create();
        let spec = json!({"dataTemplate": {"name": "workers"}, "customDeploy": {"method": "install"}});
        self.draft("Metal3Machine", "worker").in_cluster("edge").controller(&machine).spec(spec).create();
        let consumer = json!({"kind": "Metal3Machine", "name": "worker", "namespace": self.namespace});
        self.patch(HOST, host, json!({"spec": {"consumerRef": consumer}}));
    }

    /// Leaves a host as it is after a machine has had it.
    pub fn hand_back(&self, host: &str) {
        let status = json!({"provisioning": {"state": "available"}, "operationHistory": {"provision": {"start": now()}}});
        self.patch_status(HOST, host, status);
    }

    /// A network-operator Switch, with SwitchPorts `pN` for `Eth1/N`. Each has its rules.
    pub fn operator_switch(&self, rules: &[Value]) {
        let port = |(rules, n): (&Value, u8)| {
            (format!("p{n}"), merged(json!({"physicalPortName": format!("Eth1/{n}")}), rules.clone()))
        };
        let ports: serde_json::Map<_, _> = rules.iter().zip(1..).map(port).collect();
        let spec = json!({"provider": {"kind": "AnsibleSwitch", "name": "a"}, "ports": ports});
        let switch =
            self.draft("Switch", &self.switch_name()).spec(spec).status(json!({"ports": ports})).create();
        for name in ports.keys() {
            self.draft("SwitchPort", name)
                .owner(&switch)
                .spec(json!({}))
                .status(json!({"state": "Idle"}))
                .create();
        }
    }

    /// Registers the rack's switch with baremetal-operator, under the name `leaf`.
    pub fn bare_metal_switch(&self) {
        let spec =
            json!({"address": "192.0.2.1", "deviceType": "netmiko_ovs_linux", "macAddress": self.mac(0, 0)});
        self.draft("BareMetalSwitch", "leaf").spec(spec).create();
    }

    /// Only for a rack from [`Self::alone`], or its neighbour.
    pub fn limit(&self, range: &str) {
        self.annotate_namespace("vlans", range);
    }

    pub fn annotate_namespace(&self, key: &str, value: &str) {
        let annotations = json!({format!("kubectl-netplan/{key}"): value});
        self.lab.patch("Namespace", &self.namespace, json!({"metadata": {"annotations": annotations}}));
    }

    /// The findings of one code in the rack's namespace.
    pub fn found(&self, code: &str) -> Vec<Value> {
        let report = self.netplan(&["check", "-o", "json"]).json();
        items(&report["findings"]).iter().filter(|finding| finding["code"] == code).cloned().collect()
    }

    pub fn interfaces(&self, host: &str) -> Value {
        self.get(HOST, host)["spec"]["networkInterfaces"].clone()
    }

    /// What `list` says of one NIC.
    pub fn row(&self, host: &str, nic: &str) -> Value {
        let listed = self.run(&format!("list {host} -o json")).success().json();
        items(&listed["items"]).iter().find(|row| row["nic"] == nic).unwrap().clone()
    }

    /// Runs the commands that a result gives for restoring the previous setting.
    pub fn undo(&self, result: &Outcome) {
        let commands = result.success().json()["changes"][0]["undo"].clone();
        assert!(!items(&commands).is_empty(), "{result}");
        for command in items(&commands) {
            self.shell(&format!("{} -y", text(command))).run().success();
        }
    }
}

pub fn attached(nic: &str, attachment: &str) -> Value {
    json!({"name": nic, "hostNetworkAttachment": {"name": attachment}})
}

pub fn access(vlan: u16) -> Value {
    json!({"mode": "access", "nativeVLAN": vlan})
}
