//! Small sites as manifests, for tests that need no API server. All is in namespace `site`, and cluster `edge`.

use std::fs;
use std::path::Path;

use crate::support::*;

const CORE: &str = "cluster.x-k8s.io/v1beta2";
const INFRA_GROUP: &str = "infrastructure.cluster.x-k8s.io";
const IPAM_GROUP: &str = "ipam.cluster.x-k8s.io";
pub const METAL3_POOL: &str = "IPPool";
pub const IN_CLUSTER_POOL: &str = "InClusterIPPool";
pub const GLOBAL_POOL: &str = "GlobalInClusterIPPool";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    VSphere,
    Metal3,
    Proxmox,
}

/// A pool of the addresses `first` to `last` of `10.0.SUBNET.0/24`.
#[derive(Clone)]
pub struct Pool {
    pub kind: &'static str,
    pub name: String,
    pub subnet: u8,
    pub first: u8,
    pub last: u8,
    pub gateway: Option<String>,
}

#[derive(Clone)]
pub struct Manifests {
    pub provider: Provider,
    pub objects: Vec<Value>,
}

pub fn ip(subnet: u8, host: u8) -> String {
    format!("10.0.{subnet}.{host}")
}

impl Provider {
    fn kind(self, suffix: &str) -> String {
        format!("{self:?}{suffix}")
    }
}

impl Pool {
    /// An in-cluster pool with the gateway `.1`.
    pub fn new(name: &str, subnet: u8, first: u8, last: u8) -> Self {
        Self { kind: IN_CLUSTER_POOL, name: name.into(), subnet, first, last, gateway: Some(ip(subnet, 1)) }
    }

    pub fn without_gateway(self) -> Self {
        Self { gateway: None, ..self }
    }

    pub fn of_metal3(self) -> Self {
        Self { kind: METAL3_POOL, ..self }
    }

    pub fn range(&self) -> String {
        format!("{}-{}", ip(self.subnet, self.first), ip(self.subnet, self.last))
    }

    pub fn reference(&self) -> Value {
        let group = if self.kind == METAL3_POOL { "ipam.metal3.io" } else { IPAM_GROUP };
        json!({"apiGroup": group, "kind": self.kind, "name": self.name})
    }

    /// A vSphere NIC that gets its address from the pool.
    pub fn nic(&self) -> Value {
        json!({"networkName": "lan", "addressesFromPools": [self.reference()], "nameservers": ["10.9.0.53"]})
    }
}

impl Manifests {
    /// A cluster whose endpoint is `10.0.0.5`.
    pub fn new(provider: Provider) -> Self {
        let mut site = Self { provider, objects: Vec::new() };
        let endpoint = json!({"host": ip(0, 5), "port": 6443});
        let infra = provider.kind("Cluster");
        let reference = json!({"apiGroup": INFRA_GROUP, "kind": infra, "name": "edge"});
        site.add(
            "Cluster",
            "edge",
            json!({"spec": {"controlPlaneEndpoint": endpoint, "infrastructureRef": reference}}),
        );
        site.add(&infra, "edge", json!({"spec": {"controlPlaneEndpoint": endpoint}}));
        site
    }

    fn api_version(kind: &str) -> String {
        match kind {
            "Cluster" | "Machine" | "MachineDeployment" | "ClusterClass" => CORE.into(),
            "IPAddress" | "IPAddressClaim" => format!("{IPAM_GROUP}/v1beta2"),
            IN_CLUSTER_POOL | GLOBAL_POOL => format!("{IPAM_GROUP}/v1alpha2"),
            METAL3_POOL | "IPClaim" => "ipam.metal3.io/v1alpha1".into(),
            "BareMetalHost" => "metal3.io/v1alpha1".into(),
            _ if kind.starts_with("Proxmox") => format!("{INFRA_GROUP}/v1alpha2"),
            _ => format!("{INFRA_GROUP}/v1beta2"),
        }
    }

    pub fn add(&mut self, kind: &str, name: &str, rest: Value) -> &mut Self {
        let mut metadata = json!({"name": name});
        if ![GLOBAL_POOL, "VSphereDeploymentZone", "VSphereFailureDomain"].contains(&kind) {
            metadata["namespace"] = "site".into();
            metadata["labels"] = json!({"cluster.x-k8s.io/cluster-name": "edge"});
        }
        let mut object = json!({"apiVersion": Self::api_version(kind), "kind": kind, "metadata": metadata});
        json_patch::merge(&mut object, &rest);
        self.objects.push(object);
        self
    }

    pub fn patch(&mut self, kind: &str, wanted: &str, patch: Value) -> &mut Self {
        let object = self.objects.iter_mut().find(|it| it["kind"] == kind && name(it) == wanted);
        json_patch::merge(object.unwrap_or_else(|| panic!("there is no {kind} {wanted}")), &patch);
        self
    }

    fn owned_by(kind: &str, name: &str) -> Value {
        json!([{"apiVersion": Self::api_version(kind), "kind": kind, "name": name, "uid": format!("{kind}-{name}")}])
    }

    /// Makes the objects look like an export of objects that were created long ago.
    pub fn export(&mut self) {
        for object in &mut self.objects {
            object["metadata"]["uid"] = format!("{}-{}", text(&object["kind"]), name(object)).into();
            object["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z".into();
        }
    }

    pub fn endpoint(&mut self, host: Option<&str>) -> &mut Self {
        let endpoint = host.map(|host| json!({"host": host, "port": 6443}));
        let patch = json!({"spec": {"controlPlaneEndpoint": endpoint}});
        let infra = self.provider.kind("Cluster");
        self.patch("Cluster", "edge", patch.clone()).patch(&infra, "edge", patch)
    }

    pub fn pod_cidr(&mut self, cidr: &str) -> &mut Self {
        self.patch("Cluster", "edge", json!({"spec": {"clusterNetwork": {"pods": {"cidrBlocks": [cidr]}}}}))
    }

    pub fn pool(&mut self, pool: &Pool) -> &mut Self {
        let mut spec = json!({"prefix": 24, "gateway": pool.gateway});
        if pool.kind == METAL3_POOL {
            spec["pools"] =
                json!([{"start": ip(pool.subnet, pool.first), "end": ip(pool.subnet, pool.last)}]);
            spec["namePrefix"] = pool.name.as_str().into();
            spec["clusterName"] = "edge".into();
            spec["dnsServers"] = json!(["10.9.0.53"]);
        } else {
            spec["addresses"] = json!([pool.range()]);
        }
        self.add(pool.kind, &pool.name, json!({"spec": spec}))
    }

    /// A Cluster API claim, with the IPAddress of `host` if that is given.
    pub fn claim(&mut self, claim: &str, owner: (&str, &str), pool: &Pool, host: Option<u8>) -> &mut Self {
        let metadata = json!({"ownerReferences": Self::owned_by(owner.0, owner.1)});
        let spec = json!({"poolRef": pool.reference(), "clusterName": "edge"});
        self.add("IPAddressClaim", claim, json!({"metadata": metadata, "spec": spec}));
        let Some(address) = host.map(|host| ip(pool.subnet, host)) else { return self };
        let record = match pool.kind {
            METAL3_POOL => format!("{}-{}", pool.name, address.replace('.', "-")),
            _ => claim.to_owned(),
        };
        let spec = json!({
            "address": address, "prefix": 24, "gateway": pool.gateway,
            "poolRef": pool.reference(), "claimRef": {"name": claim},
        });
        let metadata = json!({"ownerReferences": Self::owned_by("IPAddressClaim", claim)});
        self.add("IPAddress", &record, json!({"metadata": metadata, "spec": spec}));
        self.patch("IPAddressClaim", claim, json!({"status": {"addressRef": {"name": record}}}))
    }

    /// A Machine, and its infrastructure machine with this spec.
    pub fn machine(&mut self, machine: &str, spec: Value) -> &mut Self {
        let kind = self.provider.kind("Machine");
        let reference = json!({"apiGroup": INFRA_GROUP, "kind": kind, "name": machine});
        self.add(
            "Machine",
            machine,
            json!({"spec": {"clusterName": "edge", "infrastructureRef": reference}}),
        );
        self.add(
            &kind,
            machine,
            json!({"metadata": {"ownerReferences": Self::owned_by("Machine", machine)}, "spec": spec}),
        )
    }

    pub fn vsphere_machine(&mut self, machine: &str, nics: &[Value]) -> &mut Self {
        self.machine(machine, json!({"network": {"devices": nics}}))
    }

    pub fn vm(&mut self, machine: &str, nics: &[Value]) -> &mut Self {
        let metadata = json!({"ownerReferences": Self::owned_by("VSphereMachine", machine)});
        self.add("VSphereVM", machine, json!({"metadata": metadata, "spec": {"network": {"devices": nics}}}))
    }

    pub fn boot(&mut self, machine: &str, addresses: &[String]) -> &mut Self {
        let addresses =
            Vec::from_iter(addresses.iter().map(|it| json!({"type": "InternalIP", "address": it})));
        let status = json!({"status": {"initialization": {"provisioned": true}, "addresses": addresses}});
        let kind = self.provider.kind("Machine");
        self.patch(&kind, machine, status)
    }

    pub fn join_group(&mut self, machine: &str, group: &str) -> &mut Self {
        self.patch(
            "Machine",
            machine,
            json!({"metadata": {"labels": {"cluster.x-k8s.io/deployment-name": group}}}),
        )
    }

    /// A MachineDeployment, and its template with this spec.
    pub fn group(&mut self, group: &str, replicas: u8, spec: Value) -> &mut Self {
        let kind = self.provider.kind("MachineTemplate");
        let reference = json!({"apiGroup": INFRA_GROUP, "kind": kind, "name": group});
        let machine = json!({"spec": {"clusterName": "edge", "infrastructureRef": reference}});
        self.add(&kind, group, json!({"spec": {"template": {"spec": spec}}}));
        self.add(
            "MachineDeployment",
            group,
            json!({"spec": {"clusterName": "edge", "replicas": replicas, "template": machine}}),
        )
    }

    pub fn vsphere_group(&mut self, group: &str, replicas: u8, nics: &[Value]) -> &mut Self {
        self.group(group, replicas, json!({"network": {"devices": nics}}))
    }

    /// Places a MachineDeployment in a failure domain that imposes these settings on its first NIC.
    pub fn failure_domain(&mut self, group: &str, mut settings: Value) -> &mut Self {
        settings["networkName"] = "lan".into();
        self.add("VSphereDeploymentZone", "east", json!({"spec": {"failureDomain": "east"}}));
        self.add(
            "VSphereFailureDomain",
            "east",
            json!({"spec": {"topology": {"networkConfigurations": [settings]}}}),
        );
        self.patch(
            "MachineDeployment",
            group,
            json!({"spec": {"template": {"spec": {"failureDomain": "east"}}}}),
        )
    }

    /// Makes the cluster one of a ClusterClass, with the MachineDeployment `md-0` and one template for all.
    pub fn topology(&mut self, replicas: u8, nics: &[Value]) -> &mut Self {
        let kind = "VSphereMachineTemplate";
        let reference =
            json!({"templateRef": {"apiVersion": Self::api_version(kind), "kind": kind, "name": "class"}});
        self.add(kind, "class", json!({"spec": {"template": {"spec": {"network": {"devices": nics}}}}}));
        let spec = json!({
            "controlPlane": {"machineInfrastructure": reference},
            "workers": {"machineDeployments": [{"class": "worker", "infrastructure": reference}]},
        });
        self.add("ClusterClass", "class", json!({"spec": spec}));
        let topology = json!({
            "classRef": {"name": "class"}, "version": "v1.34.1", "controlPlane": {"replicas": 1},
            "workers": {"machineDeployments": [{"name": "md-0", "class": "worker", "replicas": replicas}]},
        });
        self.patch("Cluster", "edge", json!({"spec": {"topology": topology}}))
    }

    /// A Metal3 MachineDeployment whose links `eno1` and `eno2` have the given pools, or else DHCP and no IP.
    pub fn metal3_group(&mut self, group: &str, replicas: u8, pools: [Option<&Pool>; 2]) -> &mut Self {
        let mut networks = json!({"ipv4": [], "ipv4DHCP": []});
        for (position, (link, pool)) in ["eno1", "eno2"].into_iter().zip(pools).enumerate() {
            let (list, mut network) = match pool {
                Some(pool) => ("ipv4", json!({"id": link, "link": link, "ipAddressFromIPPool": pool.name})),
                None if position == 0 => ("ipv4DHCP", json!({"id": link, "link": link})),
                None => continue,
            };
            if let Some(pool) = pool.filter(|pool| position == 0 && pool.gateway.is_some()) {
                network["routes"] =
                    json!([{"network": "0.0.0.0", "prefix": 0, "gateway": {"fromIPPool": pool.name}}]);
            }
            networks[list].as_array_mut().unwrap().push(network);
        }
        let links = ["eno1", "eno2"].map(|id| json!({"id": id, "macAddress": {"fromHostInterface": id}}));
        let data =
            json!({"links": {"ethernets": links}, "networks": networks, "services": {"dns": ["10.9.0.53"]}});
        self.add("Metal3DataTemplate", group, json!({"spec": {"networkData": data}}));
        self.group(group, replicas, json!({"dataTemplate": {"name": group}}))
    }

    pub fn host(&mut self, host: &str) -> &mut Self {
        self.add("BareMetalHost", host, json!({"status": {"provisioning": {"state": "available"}}}))
    }

    /// A Machine of a Metal3 MachineDeployment, on a BareMetalHost of the same name. Each pool gets a claim,
    /// and an IPAddress if a host number is given.
    pub fn metal3_machine(&mut self, machine: &str, group: &str, draws: &[(&Pool, Option<u8>)]) -> &mut Self {
        let data = format!("{group}-{}", self.objects.len());
        let runs = draws.iter().all(|(_, host)| host.is_some());
        self.machine(machine, json!({"dataTemplate": {"name": group}})).join_group(machine, group);
        self.patch("Metal3Machine", machine, json!({"status": {"renderedData": {"name": data}}}));
        let consumer = json!({"kind": "Metal3Machine", "name": machine, "namespace": "site"});
        let state = if runs { "provisioned" } else { "available" };
        self.add(
            "BareMetalHost",
            machine,
            json!({"spec": {"consumerRef": consumer}, "status": {"provisioning": {"state": state}}}),
        );
        let metadata = json!({"ownerReferences": Self::owned_by("Metal3Machine", machine)});
        let spec = json!({"claim": {"name": machine}, "template": {"name": group}});
        self.add("Metal3Data", &data, json!({"metadata": metadata, "spec": spec, "status": {"ready": runs}}));
        for (pool, host) in draws {
            let claim = format!("{data}-{}", pool.name);
            let reference = json!({"name": pool.name, "namespace": "site"});
            let metadata = json!({"ownerReferences": Self::owned_by("Metal3Data", &data)});
            self.add("IPClaim", &claim, json!({"metadata": metadata, "spec": {"pool": reference}}));
            let Some(address) = host.map(|host| ip(pool.subnet, host)) else { continue };
            let record = format!("{}-{}", pool.name, address.replace('.', "-"));
            let spec = json!({
                "address": address, "prefix": 24, "gateway": pool.gateway,
                "claim": {"name": claim}, "pool": reference,
            });
            let metadata = json!({"ownerReferences": Self::owned_by("IPClaim", &claim)});
            self.add(
                "IPAddress",
                &record,
                json!({"apiVersion": "ipam.metal3.io/v1alpha1", "metadata": metadata, "spec": spec}),
            );
            self.patch(
                "IPClaim",
                &claim,
                json!({"status": {"address": {"name": record, "namespace": "site"}}}),
            );
        }
        if runs { self.boot(machine, &[]) } else { self }
    }

    pub fn save(&self, file: &Path) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.objects});
        fs::write(file, list.to_string()).unwrap();
    }

    /// Runs a command line whose words have no spaces on the manifests, with `--local`.
    #[track_caller]
    pub fn run(&self, words: &str) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        self.save(&folder.path().join("site.json"));
        let words =
            Vec::from_iter(words.split_whitespace().chain(["-n", "site", "-f", "site.json", "--local"]));
        command(&words).cwd(folder.path()).run()
    }

    /// The manifests that a command which succeeds prints.
    #[track_caller]
    pub fn after(&self, words: &str) -> Self {
        let printed = self.run(&format!("{words} -o json")).success().json();
        Self { provider: self.provider, objects: items(&printed["items"]).to_vec() }
    }

    /// The codes of the findings of `check`.
    #[track_caller]
    pub fn codes(&self) -> Vec<String> {
        let report = self.run("check -o json").json();
        items(&report["findings"]).iter().map(|finding| text(&finding["code"]).to_owned()).collect()
    }
}
