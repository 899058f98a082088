//! Cluster API Provider vSphere (CAPV). NICs are written on the VSphereMachine, which its
//! controller copies to the VSphereVM.

mod device;

use serde::Deserialize;

use self::device::{Device, Network};
use super::capi::CLONED_FROM;
use super::endpoint::{EndpointProvider, OnPremises};
use super::wire::{self, Conditions, INFRASTRUCTURE, MachineStatus, non_empty};
use super::{Decoded, Provider, Reader, Topic};
use crate::inventory::{Entry, FailureDomain, InfraMachine, NicOverride, Template, Vm, Zone};
use crate::object::{Body, Key, Kind, Object};

const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "VSphereCluster");
const MACHINE: Kind = Kind::known(INFRASTRUCTURE, "VSphereMachine");
const VM: Kind = Kind::known(INFRASTRUCTURE, "VSphereVM");
const TEMPLATE: Kind = Kind::known(INFRASTRUCTURE, "VSphereMachineTemplate");
const FAILURE_DOMAIN: Kind = Kind::known(INFRASTRUCTURE, "VSphereFailureDomain");
const SUPERVISOR: &str = "vmware.infrastructure.cluster.x-k8s.io";

pub(super) static PROVIDER: Provider =
    Provider { nics: Some(&device::Devices), endpoints: &ENDPOINTS, ..Provider::reading(&READERS) };
static ENDPOINTS: [(Kind, &dyn EndpointProvider); 1] = [(
    CLUSTER,
    &OnPremises { name: "vsphere", variables: ["CONTROL_PLANE_ENDPOINT_IP", "CONTROL_PLANE_ENDPOINT_PORT"] },
)];
static READERS: [Reader; 8] = [
    Reader::new(CLUSTER, Topic::InfraClusters, wire::infra_cluster),
    Reader::new(MACHINE, Topic::InfraMachines, machine),
    Reader::new(VM, Topic::Vms, vm),
    Reader::new(TEMPLATE, Topic::Templates, template),
    Reader::cluster_scoped(Kind::known(INFRASTRUCTURE, "VSphereDeploymentZone"), Topic::FailureDomains, zone),
    Reader::cluster_scoped(FAILURE_DOMAIN, Topic::FailureDomains, failure_domain),
    Reader::new(Kind::known(SUPERVISOR, "VSphereCluster"), Topic::InfraClusters, wire::infra_cluster),
    Reader::new(Kind::known(SUPERVISOR, "VSphereMachine"), Topic::InfraMachines, supervisor_machine),
];

/// The part of the spec that machines, VMs and templates share.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CloneSpec {
    network: Network,
    failure_domain: String,
    #[serde(rename = "providerID")]
    provider_id: String,
    #[serde(rename = "biosUUID")]
    bios_uuid: String,
}

fn machine(object: Object, body: Body) -> Decoded {
    let (spec, status): (CloneSpec, MachineStatus) = (body.spec()?, body.status()?);
    let (nics, flaws) = spec.network.read(object.namespace());
    let machine = InfraMachine {
        nics,
        failure_domain: non_empty(spec.failure_domain),
        has_booted: !spec.provider_id.is_empty() || status.is_provisioned(),
        is_provisioned: status.is_provisioned(),
        reported: status.reported(),
        template: object.annotation(CLONED_FROM).map(|name| object.key.sibling(TEMPLATE, name)),
        operator: None,
        awaits_guest: false,
        complaint: wire::complaint(body, status.is_provisioned()),
        object,
    };
    Ok(Entry::with_flaws(machine, flaws))
}

fn supervisor_machine(object: Object, body: Body) -> Decoded {
    let status: MachineStatus = body.status()?;
    // Nothing but a condition tells what VM Operator is doing.
    let awaits_guest = !status.is_provisioned()
        && body
            .status::<Conditions>()?
            .all()
            .iter()
            .any(|condition| condition.reason.starts_with("WaitingForNetworkAddress"));
    Ok(Entry::new(InfraMachine {
        object,
        nics: Vec::new(),
        failure_domain: None,
        has_booted: awaits_guest || status.is_provisioned(),
        is_provisioned: status.is_provisioned(),
        reported: status.reported(),
        template: None,
        operator: Some("VM Operator (supervisor mode)"),
        awaits_guest,
        complaint: wire::complaint(body, status.is_provisioned()),
    }))
}

fn vm(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        ready: bool,
        addresses: Vec<String>,
    }
    let (spec, status): (CloneSpec, Status) = (body.spec()?, body.status()?);
    let is_powering_on = || -> serde_json::Result<bool> {
        let conditions: Conditions = body.status()?;
        Ok(conditions
            .all()
            .iter()
            .any(|condition| matches!(condition.reason.as_str(), "PoweringOn" | "WaitingForIPAllocation")))
    };
    Ok(Entry::new(Vm {
        nics: spec.network.read(object.namespace()).0,
        has_booted: status.ready || !spec.bios_uuid.is_empty() || is_powering_on()?,
        reported: wire::reported(status.addresses.iter().map(String::as_str)),
        complaint: wire::complaint(body, status.ready),
        object,
    }))
}

fn template(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        template: Resource,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Resource {
        spec: CloneSpec,
    }
    let (nics, flaws) = body.spec::<Spec>()?.template.spec.network.read(object.namespace());
    Ok(Entry::with_flaws(Template { object, nics }, flaws))
}

fn zone(object: Object, body: Body) -> Decoded {
    let failure_domain = Key::new(FAILURE_DOMAIN, "", body.spec::<CloneSpec>()?.failure_domain);
    Ok(Entry::new(Zone { object, failure_domain }))
}

fn failure_domain(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        topology: Topology,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Topology {
        networks: Vec<String>,
        network_configurations: Vec<Device>,
    }
    let topology = body.spec::<Spec>()?.topology;
    let overrides = if topology.network_configurations.is_empty() {
        topology
            .networks
            .into_iter()
            .map(|name| NicOverride { network: Some(name), ..NicOverride::default() })
            .collect()
    } else {
        topology.network_configurations.into_iter().map(Device::into_override).collect()
    };
    Ok(Entry::new(FailureDomain { object, overrides }))
}
