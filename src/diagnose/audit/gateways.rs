//! `gateway-outside-subnet`: a router that the guest cannot reach.

use std::fmt::Display;
use std::net::IpAddr;

use ipnet::IpNet;

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{CLUSTER_LABEL, DataTemplate, Generated, MachineView, NextHop, Nic, NicField, Pool};
use crate::model::routes::{is_off_link, known_pool};
use crate::net::Family;
use crate::object::Key;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let (inventory, scope) = (audit.inventory, audit.scope);
    let mut found =
        Vec::from_iter(inventory.pools.iter().filter(|it| audit.covers_pool(it)).filter_map(of_pool));
    let views = audit.fleet.views().filter(|view| view.is_in(scope) && !view.is_deleting());
    found.extend(views.flat_map(|view| of_machine(audit, view)));
    for template in inventory
        .templates
        .iter()
        .filter(|it| it.object.is_from_file() && scope.admits(&it.object, it.object.label(CLUSTER_LABEL)))
    {
        let key = &template.object.key;
        found.extend(
            template.nics.iter().enumerate().filter_map(|(index, nic)| of_nic(audit, key, key, index, nic)),
        );
    }
    let templates =
        inventory.data_templates.iter().filter(|it| scope.admits(&it.object, it.object.label(CLUSTER_LABEL)));
    found.extend(templates.filter_map(|template| of_data(audit, template)));
    found
}

fn outside(key: &Key, whose: impl Display, router: IpAddr, subnets: &[IpNet]) -> Option<Finding> {
    is_off_link(router, subnets).then(|| {
        let own = subnets.iter().filter(|it| Family::of(it.addr()) == Family::of(router)).map(IpNet::trunc);
        let message =
            format!("the gateway {router} of {whose} is outside its subnet {}", words::some_of(own, 1));
        let finding = Finding::new(Code::GatewayOutsideSubnet, key, message).warning().address(router);
        finding.hint(
            "Correct the gateway or the prefix length: a guest can send only to a router on its own subnet.",
        )
    })
}

fn of_pool(pool: &Pool) -> Option<Finding> {
    let mut segments = pool.layout.iter().filter(|_| pool.invalid.is_none()).flat_map(|it| &it.segments);
    let finding = segments
        .find_map(|it| outside(pool.key(), pool.key(), it.gateway.as_ref()?.address, &[it.subnet()?]));
    Some(finding?.pool(pool.key()))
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

/// Its own gateway is not used beside a pool, whose gateway is judged with the pool.
fn of_nic(audit: &Audit, key: &Key, whose: impl Display, index: usize, nic: &Nic) -> Option<Finding> {
    let pools = nic.pools.iter().map(|pool| known_pool(audit.inventory, pool)).collect::<Option<Vec<_>>>()?;
    let subnets =
        Vec::from_iter(pools.into_iter().flat_map(Pool::subnets).chain(nic.addresses.iter().copied()));
    let is_known = |router: &IpAddr| {
        let family = Family::of(*router);
        !nic.dhcp(family)
            && nic.generated != Generated::Unknown
            && [NicField::Address, NicField::Sources, NicField::Dhcp(family)]
                .iter()
                .all(|it| !nic.has_unreadable(*it))
    };
    let own = nic.gateway_addresses().filter(|_| nic.pools.is_empty());
    let mut routers = own.chain(nic.routes.iter().map(|route| route.via)).filter(is_known);
    let finding =
        routers.find_map(|it| outside(key, format_args!("NIC {index} of {whose}"), it, &subnets))?;
    Some(Finding { nic: Some(index), ..finding })
}

fn of_data(audit: &Audit, template: &DataTemplate) -> Option<Finding> {
    let key = &template.object.key;
    template.networks.iter().filter(|_| template.object.variables.is_empty()).find_map(|network| {
        let of_link = template.networks_on(&network.link).filter(|it| it.family == network.family);
        let pools = of_link
            .map(|it| known_pool(audit.inventory, it.pool.as_ref()?.fixed()?))
            .collect::<Option<Vec<_>>>()?;
        let subnets = Vec::from_iter(pools.into_iter().flat_map(Pool::subnets));
        let mut routers = network.routes.iter().filter_map(|route| match route.via.as_ref()? {
            NextHop::Address(address) => Some(*address),
            NextHop::GatewayOf(source) if network.pool.as_ref() == Some(source) => None,
            NextHop::GatewayOf(source) => known_pool(audit.inventory, source.fixed()?)?.gateways().next(),
        });
        let finding =
            routers.find_map(|it| outside(key, format_args!("link {} of {key}", network.link), it, &subnets));
        Some(finding?.link(Some(&network.link)))
    })
}
