//! `no-route-to-endpoint`: a machine that cannot reach its API server, and so never joins.

use std::collections::HashSet;
use std::net::IpAddr;

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Assignment, Cluster, DataTemplate, Group, MachineView, Slot, Template};
use crate::model::hosts;
use crate::model::routes::Routes;
use crate::model::templates::{self, Site};
use crate::net::Family;
use crate::object::Key;

/// A cluster, and the address of its endpoint.
type Goal<'a> = (&'a Cluster, IpAddr);

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let (inventory, mut found) = (audit.inventory, Vec::new());
    // A node that has joined proves its template right, whatever the objects say.
    let joined = audit.fleet.views().filter(|view| has_joined(view));
    let mut judged: HashSet<_> =
        joined.filter_map(|it| Some((template_of(it)?, it.cluster_name()?))).collect();
    let mut faulty = HashSet::new();
    for group in inventory.groups.iter().filter(|group| !group.object.is_deleting()) {
        let template = group.template.as_ref().and_then(|key| inventory.templates.get(key));
        let Some((template, cluster)) = template.zip(group.cluster.as_deref()) else { continue };
        let data = inventory.data_template_of(group);
        let object = data.map_or(&template.object, |data| &data.object);
        let is_in_scope = [&group.object, object].iter().any(|it| audit.scope.admits(it, Some(cluster)));
        if is_in_scope && judged.insert((&object.key, cluster)) {
            let finding = of_group(audit, group, template, &object.key);
            faulty.extend(finding.as_ref().map(|_| &object.key));
            found.extend(finding);
        }
    }
    let views =
        audit.fleet.views().filter(|it| it.is_in(audit.scope) && !it.is_deleting() && !has_joined(it));
    for view in views.filter(|view| template_of(view).is_none_or(|key| !faulty.contains(key))) {
        found.extend(of_machine(audit, view));
    }
    found
}

fn has_joined(view: &MachineView) -> bool {
    view.machine.is_some_and(|machine| machine.has_node)
}

fn template_of<'a>(view: &MachineView<'a>) -> Option<&'a Key> {
    view.server.as_ref().map_or(view.infra.template.as_ref(), |server| server.template_key)
}

fn goal<'a>(audit: &Audit<'a>, namespace: &str, cluster: Option<&str>) -> Option<Goal<'a>> {
    let cluster = audit.inventory.cluster(namespace, cluster?)?;
    Some((cluster, audit.inventory.endpoint_address(cluster)?))
}

/// Providers with rules of their own judge their routes themselves.
pub(super) fn of_group(audit: &Audit, group: &Group, template: &Template, key: &Key) -> Option<Finding> {
    let goal = goal(audit, group.object.namespace(), group.cluster.as_deref())
        .filter(|_| template.rules.is_none())?;
    let who = format!("each machine of {key}");
    if let Some(placement) = &template.placement {
        let data = audit.inventory.data_template_of(group).filter(|_| !placement.has_own_networks)?;
        let finding = of_data(audit, data, key, &who, goal)?;
        let routes = |data| Routes::of_data(audit.inventory, data, Family::of(goal.1));
        let is_proven = joined_members(audit, group)
            .filter_map(|view| view.server.as_ref()?.template)
            .any(|earlier| routes(earlier) == routes(data));
        return (!is_proven).then_some(finding);
    }
    let missing = |nics: &[_]| {
        Routes::of_nics(audit.inventory, nics, Family::of(goal.1), |_, _| None).filter(|it| it.miss(goal.1))
    };
    // Looking for a group's failure domains takes a pass over all machines.
    missing(&template.nics)?;
    let sites = Site::all(audit.fleet, group);
    let routes =
        sites.iter().find_map(|site| missing(&templates::effective(&template.nics, &site.overrides)))?;
    if joined_members(audit, group).any(|view| missing(&view.nics).as_ref() == Some(&routes)) {
        return None;
    }
    Some(finding(key, &who, &routes, goal).hint(cure_for_nics(&routes)))
}

/// A node that has joined with the same routes also proves a later template right.
fn joined_members<'g, 'a>(audit: &Audit<'a>, group: &'g Group) -> impl Iterator<Item = &'g MachineView<'a>>
where
    'a: 'g,
{
    hosts::members(audit.fleet, group).filter(|view| has_joined(view))
}

fn of_machine(audit: &Audit, view: &MachineView) -> Option<Finding> {
    let goal =
        goal(audit, &view.key().namespace, view.cluster_name()).filter(|_| view.infra.rules.is_none())?;
    let who = || format!("machine {}", view.machine_or_infra().key.path());
    if let Some(server) = &view.server {
        let data = server.template.filter(|_| !server.own.placement.has_own_networks)?;
        return Some(of_data(audit, data, view.key(), &who(), goal)?.machine(view, None));
    }
    let is_unread = |name| audit.inventory.overrides_in(name, &view.key().namespace).is_none();
    if view.failure_domain().is_some_and(is_unread) {
        return None;
    }
    let slots = audit.fleet.slots(view);
    let given = |nic, pool: &Key| given_address(audit, &slots, nic, pool);
    let routes = Routes::of_nics(audit.inventory, &view.nics, Family::of(goal.1), given)
        .filter(|it| it.miss(goal.1))?;
    Some(finding(view.key(), &who(), &routes, goal).machine(view, None).hint(cure_for_nics(&routes)))
}

/// What a pool has given a NIC, if its claim is answered.
pub(super) fn given_address(audit: &Audit, slots: &[Slot], nic: usize, pool: &Key) -> Option<Assignment> {
    let slot = slots.iter().find(|slot| slot.nic == nic && slot.pool == *pool)?;
    audit.fleet.answer_of(slot.claim?).filter(|record| record.object.variables.is_empty())?.assignment()
}

fn of_data(audit: &Audit, template: &DataTemplate, key: &Key, who: &str, goal: Goal) -> Option<Finding> {
    let routes =
        Routes::of_data(audit.inventory, template, Family::of(goal.1)).filter(|it| it.miss(goal.1))?;
    let unused = routes
        .unused_gateway
        .map(|it| format!(" The pool's gateway {it} is used only by a route that names it."));
    let cure = format!(
        "Add a route with a gateway to a network of {}.{}",
        template.object.key,
        unused.unwrap_or_default()
    );
    Some(finding(key, who, &routes, goal).hint(cure))
}

fn cure_for_nics(routes: &Routes) -> String {
    match routes.unused_gateway {
        Some(gateway) => format!(
            "The gateway {gateway} is dropped, as a NIC with a pool gets only its pools' gateways. Set it on the pool, or add a route."
        ),
        None => "Give a NIC or its pool a gateway, or add a route.".into(),
    }
}

fn finding(key: &Key, who: &str, routes: &Routes, (cluster, endpoint): Goal) -> Finding {
    let subnets = words::some_of(routes.subnets.iter().map(|it| it.trunc()), 3);
    let message = format!(
        "{who} is on {subnets}, and has no gateway or route to {endpoint}, the endpoint of {}",
        cluster.object.key
    );
    Finding::new(Code::NoRouteToEndpoint, key, message)
        .warning()
        .cluster(Some(cluster.object.name()))
        .address(endpoint)
}
