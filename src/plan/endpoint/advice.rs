//! What the user must know before a cluster gets its endpoint.

use std::net::IpAddr;

use super::leftovers::edited;
use super::publish::Publisher;
use crate::advice::{Code, Note, Result, words};
use crate::inventory::{ControlPlane, Host, Inventory, Role, Vip};
use crate::plan::{Impact, Job, Step};
use crate::providers;
use crate::providers::control_plane::opaque_files;
use crate::providers::endpoint::{
    DEFAULT_PORT, EndpointSpec, FIELD, InfraEdit, ServedBy, may_serve_anything,
};

pub(super) fn add(
    job: &mut Job,
    inventory: &Inventory,
    publisher: &Publisher,
    address: Option<IpAddr>,
    edits: &[Step],
) -> Result<()> {
    let (target, Some(wanted)) = (&publisher.target, publisher.wanted(address)) else { return Ok(()) };
    // What a cluster has already is no risk of this change.
    let changes_endpoint = !edits.is_empty() && !publisher.only_protects;
    if let Some(infra) = target.own_infra() {
        let before = infra.document()?;
        let after = edited(infra, edits)?;
        let edit = InfraEdit { key: &infra.key, before: &before, after: &after, wanted: &wanted };
        let notes = publisher.provider.notes(inventory, &edit).into_iter();
        job.notes.extend(notes.filter(|note| changes_endpoint || !matches!(note, Note::Risk(_))));
        if !target.infra_takes_endpoint && !publisher.only_protects {
            let kind = &infra.key.kind;
            job.warn(format!("{kind} is not known to have {FIELD}, so only the Cluster gets it."));
        }
    }
    if publisher.only_protects {
        job.effect("The control plane has started, so the endpoint is only recorded and protected.");
        return Ok(());
    }
    if address.is_none() && wanted.public_ip_name.is_none() {
        let host = &wanted.host;
        job.warn(format!("The address behind {host} is neither checked nor reserved; --address does both."));
    }
    match target.plane_after(edits)? {
        _ if target.is_class_managed() => of_class(job, publisher, &wanted)?,
        Some(plane) => {
            of_lost_vips(job, publisher, &plane)?;
            let served_by = publisher.provider.served_by(&wanted);
            if changes_endpoint && served_by == ServedBy::Nodes && lacks_vip(publisher, &plane)? {
                let problem = format!(
                    "nothing will announce the VIP {}: the control plane has neither kube-vip nor keepalived",
                    wanted.endpoint()
                );
                job.risk(
                    Code::EndpointUnreachable,
                    problem,
                    "Add kube-vip or keepalived to the control plane first, or choose another --mode.",
                );
            } else {
                of_holder(job, &plane, served_by, &wanted);
            }
            of_joining(job, &plane, served_by, &wanted);
            of_advertising(job, &plane, &wanted);
        }
        None => {
            let why = match &target.plane_key {
                Some(key) if providers::understands(&key.kind) => format!("{key} was not found"),
                Some(key) => format!("{} is not understood", key.kind),
                None => "The Cluster has no control plane".into(),
            };
            job.warn(format!(
                "{why}, so what holds the address and what the certificate names were not checked."
            ));
        }
    }
    if !target.cluster.is_from_file() && !edits.is_empty() {
        let is_paused = inventory.clusters.get(&target.cluster.key).is_some_and(|cluster| cluster.is_paused);
        let when = if is_paused { "Once you resume the Cluster, the" } else { "The" };
        job.effect(format!(
            "{when} control plane starts on this endpoint, and from then on it cannot change."
        ));
        job.impacts.extend((!is_paused).then_some((Impact::ControlPlaneStart, 1)));
    }
    Ok(())
}

fn of_class(job: &mut Job, publisher: &Publisher, wanted: &EndpointSpec) -> Result<()> {
    let variables = &publisher.variables;
    job.effect(format!("The ClusterClass takes the endpoint from {}.", words::join(variables, " and ")));
    let cluster = publisher.target.cluster.document()?;
    let class = publisher.target.class.as_ref();
    for variable in variables.iter().filter(|variable| class.is_none() && !variable.exists(&cluster, class)) {
        job.warn(format!("The Cluster has no variable {variable} yet, and it could not be checked that the class reads one."));
    }
    let has_address_variable = variables.iter().any(|variable| variable.role == Role::Address);
    if let Some(address) = wanted.address.filter(|_| wanted.host.address().is_none() && !has_address_variable)
    {
        job.warn(format!(
            "The ClusterClass owns the names in the certificate, so {address} is not added to them."
        ));
    }
    if wanted.port != DEFAULT_PORT {
        job.warn(format!("Unless a load balancer is in front, the class must also set the bind port to {}; the stock classes do not.", wanted.port));
    }
    Ok(())
}

/// A VIP that was not the endpoint is replaced. That fixes a stale copy, but breaks any other use of the VIP.
fn of_lost_vips(job: &mut Job, publisher: &Publisher, after: &ControlPlane) -> Result<()> {
    let before = publisher.target.plane_after(&[])?;
    for (program, address) in before.iter().flat_map(ControlPlane::vip_addresses) {
        let host = Host::Address(address);
        if address.is_unspecified() || after.announces(&host) || publisher.previous.hosts.contains(&host) {
            continue;
        }
        let problem = format!("{program} no longer announces {address}, which was not the endpoint");
        if may_serve_anything(program) {
            let cure = format!(
                "If {address} has another use, such as an ingress, first add the new endpoint to {program} as a second VIP."
            );
            job.risk(Code::SettingLost, problem, cure);
        } else {
            job.warn(format!(
                "{problem}. It was the control plane's VIP, so it is taken for an outdated copy."
            ));
        }
    }
    Ok(())
}

/// Whether the control plane is certain to have no VIP. A file that cannot be searched may have one.
fn lacks_vip(publisher: &Publisher, plane: &ControlPlane) -> Result<bool> {
    let Some(object) = &publisher.target.plane else { return Ok(false) };
    let is_searched = opaque_files(&object.key.kind, &object.document()?).is_empty();
    Ok(is_searched && plane.vips.is_empty() && plane.vip_program.is_none())
}

fn of_holder(job: &mut Job, plane: &ControlPlane, served_by: ServedBy, wanted: &EndpointSpec) {
    let is_held = plane.vips.iter().any(|vip| wanted.is_reached_by(&vip.host));
    let bind_port = plane.bind_port;
    match (served_by, is_held, plane.vip_program) {
        (ServedBy::Provider | ServedBy::ProviderForOthers, ..) => {}
        (ServedBy::User, _, _) => {
            job.effect("Your load balancer must reach the first control-plane machine before that can finish; `backends -w` keeps its configuration current.");
            if let Some(Vip { program, .. }) = plane.vips.first() {
                job.warn(format!("The control plane's {program} was left alone; --mode vip would have it hold the endpoint."));
            }
        }
        (_, true, _) if plane.balanced_port.unwrap_or(bind_port) != wanted.port => job.warn(format!(
            "The API servers listen on port {bind_port}, so something on the nodes must forward port {} to them.",
            wanted.port
        )),
        (_, true, _) => {}
        // Two addresses that differ are the finding `endpoint-mismatch`.
        (_, false, _) if wanted.address.is_some() && !plane.vip_addresses().is_empty() => {}
        (_, false, _) if !plane.vips.is_empty() => {
            let hosts = words::join(plane.vips.iter().map(|vip| &vip.host), " and ");
            job.warn(format!("The nodes announce {hosts}, and not the endpoint. Change the one that is meant for it yourself."));
        }
        (_, false, Some(program)) => job.warn(format!(
            "The control plane uses {program} in an unknown form. Make sure that it holds the endpoint."
        )),
        (ServedBy::Nodes, false, None) => job.warn("Nothing will hold the VIP: add one to the control plane, such as kube-vip."),
        (ServedBy::NodesOrUser, false, None) => job.warn(
            "Nothing will hold the VIP: the control plane has none. Add one, such as kube-vip, or put your own load balancer there; `backends` prints its configuration.",
        ),
    }
}

fn of_joining(job: &mut Job, plane: &ControlPlane, served_by: ServedBy, wanted: &EndpointSpec) {
    // `endpoint-mismatch` compares two addresses, and cannot judge a name.
    if let Some((field, host)) = &plane.join_host
        && !wanted.is_reached_by(host)
        && (host.address().is_none() || wanted.address.is_none())
    {
        job.warn(format!("Nodes join through {host}, the control plane's {field}, which is not the endpoint. Change it yourself if it should be."));
    }
    if !plane.join_ports.is_empty() && (plane.vips.is_empty() || !served_by.may_be_nodes()) {
        let ports = words::join(plane.join_ports.iter().map(|join| join.port), " and ");
        job.warn(format!("{} nodes also reach the endpoint's host on port {ports}, so a load balancer must forward that too.", plane.name));
    }
    if served_by == ServedBy::ProviderForOthers && wanted.host.address().is_none() {
        job.effect(format!("The load balancer does not serve its own backends, so each control-plane node must reach {} on itself.", wanted.host));
    }
}

fn of_advertising(job: &mut Job, plane: &ControlPlane, wanted: &EndpointSpec) {
    if !wanted.advertises {
        let is_other = |host: &&Host| wanted.address.is_some() && host.address() != wanted.address;
        if let Some(host) = plane.advertised.as_ref().filter(is_other) {
            job.warn(format!("The API servers advertise {host}; --advertise would replace that."));
        }
        return;
    }
    job.effect(
        "Pods reach Service default/kubernetes through the advertised address, so every node must reach it.",
    );
    let bind_port = plane.bind_port;
    if bind_port != wanted.port {
        job.warn(format!("The advertised address is used with the bind port {bind_port}, not the endpoint's {}; it must answer on both.", wanted.port));
    }
    if plane.has_replicas {
        job.warn("All replicas advertise one address, so Service default/kubernetes is briefly empty whenever an API server stops.");
    }
}
