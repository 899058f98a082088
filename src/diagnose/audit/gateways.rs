//! `gateway-outside-subnet`: a router that the guest cannot reach.

use std::collections::HashSet;
use std::fmt::Display;

use ipnet::IpNet;

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{CLUSTER_LABEL, DataTemplate, MachineView, NextHop, Nic, Pool, Template};
use crate::model::routes::{OffLink, known_pool, off_link_gateway, off_link_router};
use crate::net::Family;
use crate::object::Key;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let (inventory, scope) = (audit.inventory, audit.scope);
    let mut found =
        Vec::from_iter(inventory.pools.iter().filter(|it| audit.covers_pool(it)).filter_map(of_pool));
    let views = audit.fleet.views().filter(|view| view.is_in(scope) && !view.is_deleting());
    found.extend(views.flat_map(|view| of_machine(audit, view)));
    // A cluster keeps old templates that nothing uses.
    let used = HashSet::<_>::from_iter(inventory.groups.iter().filter_map(|group| group.template.as_ref()));
    let templates =
        inventory.templates.iter().filter(|it| it.object.is_from_file() || used.contains(&it.object.key));
    for template in templates.filter(|it| scope.admits(&it.object, it.object.label(CLUSTER_LABEL))) {
        found.extend(of_template(audit, &template.object.key, template));
    }
    let templates =
        inventory.data_templates.iter().filter(|it| scope.admits(&it.object, it.object.label(CLUSTER_LABEL)));
    found.extend(templates.filter_map(|template| of_data(audit, template)));
    found
}

fn finding(key: &Key, whose: impl Display, OffLink { router, subnets }: OffLink) -> Finding {
    let own = subnets.iter().filter(|it| Family::of(it.addr()) == Family::of(router)).map(IpNet::trunc);
    let message = format!("the gateway {router} of {whose} is outside its subnet {}", words::some_of(own, 1));
    Finding::new(Code::GatewayOutsideSubnet, key, message).warning().address(router).hint(
        "Correct the gateway or the prefix length: a guest can send only to a router on its own subnet.",
    )
}

fn of_pool(pool: &Pool) -> Option<Finding> {
    let key = pool.key();
    Some(finding(key, key, off_link_gateway(pool)?).pool(key).affecting([key]))
}

pub(super) fn of_template(audit: &Audit, key: &Key, template: &Template) -> Vec<Finding> {
    template.nics.iter().enumerate().filter_map(|(index, nic)| of_nic(audit, key, key, index, nic)).collect()
}

fn of_machine(audit: &Audit, view: &MachineView) -> Vec<Finding> {
    let routed =
        view.nics.iter().enumerate().filter(|(_, nic)| !nic.gateways.is_empty() || !nic.routes.is_empty());
    let finding = |(index, nic)| {
        let whose = format!("machine {}", view.machine_or_infra().key.path());
        Some(of_nic(audit, view.key(), whose, index, nic)?.machine(view, Some(index)))
    };
    routed.filter_map(finding).collect()
}

fn of_nic(audit: &Audit, key: &Key, whose: impl Display, index: usize, nic: &Nic) -> Option<Finding> {
    let off_link = off_link_router(audit.inventory, nic)?;
    Some(Finding { nic: Some(index), ..finding(key, format_args!("NIC {index} of {whose}"), off_link) })
}

fn of_data(audit: &Audit, template: &DataTemplate) -> Option<Finding> {
    let key = &template.object.key;
    template.networks.iter().filter(|_| template.object.variables.is_empty()).find_map(|network| {
        let of_link = template.networks_on(&network.link).filter(|it| it.family == network.family);
        let pools = of_link
            .map(|it| known_pool(audit.inventory, it.pool.as_ref()?.fixed()?))
            .collect::<Option<Vec<_>>>()?;
        let subnets = Vec::from_iter(pools.into_iter().flat_map(Pool::subnets));
        let routers = network.routes.iter().filter_map(|route| match route.via.as_ref()? {
            NextHop::Address(address) => Some(*address),
            NextHop::GatewayOf(source) if network.pool.as_ref() == Some(source) => None,
            NextHop::GatewayOf(source) => known_pool(audit.inventory, source.fixed()?)?.gateways().next(),
        });
        let whose = format!("link {} of {key}", network.link);
        Some(finding(key, whose, OffLink::find(routers, subnets)?).link(Some(&network.link)))
    })
}
