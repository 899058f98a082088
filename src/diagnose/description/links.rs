//! A bare-metal machine's links, as its data template has them, down to their switch ports.

use super::{Describer, IpConfigurationNode, NicNode};
use crate::inventory::{
    BareMetalMachine, DataLink, DataNetwork, DataTemplate, LinkKind, NextHop, PoolSource,
};
use crate::model::guest::GuestNetwork;
use crate::model::port_list::PortRow;
use crate::net::Family;

impl<'a> Describer<'a> {
    pub(super) fn links(
        &self,
        metal_machine: &'a BareMetalMachine<'a>,
        guest: Option<&GuestNetwork>,
    ) -> Option<Vec<NicNode<'a>>> {
        if metal_machine.own.placement.has_own_networks {
            return None;
        }
        let template = metal_machine.template?;
        let mut nodes =
            Vec::from_iter(template.links.iter().map(|link| self.link(metal_machine, template, link)));
        for (node, link) in nodes.iter_mut().zip(guest.into_iter().flat_map(|guest| &guest.links)) {
            node.nameservers.clone_from(&link.nameservers);
            node.search_domains.clone_from(&link.search_domains);
        }
        Some(nodes)
    }

    fn link(
        &self,
        metal_machine: &BareMetalMachine<'a>,
        template: &'a DataTemplate,
        link: &'a DataLink,
    ) -> NicNode<'a> {
        let sources =
            Vec::from_iter(template.networks_on(&link.id).map(|it| self.network(metal_machine, it)));
        let node = NicNode { name: link.id.clone(), mtu: link.mtu, sources, ..NicNode::default() };
        match &link.kind {
            LinkKind::Bond { members, .. } => NicNode { rests_on: members, ..node },
            LinkKind::Vlan { id, parent } => {
                NicNode { vlan: Some(*id), rests_on: std::slice::from_ref(parent), ..node }
            }
            LinkKind::Ethernet(mac) => {
                let port =
                    || self.fabric.host(metal_machine.host_key?)?.port(&mac.nic(&metal_machine.objects)?);
                NicNode { port: port().map(|port| PortRow::new(self.fabric, port)), ..node }
            }
        }
    }

    /// The guest gets a gateway only through a default route, whatever the pool has.
    fn network(
        &self,
        metal_machine: &BareMetalMachine<'a>,
        network: &DataNetwork,
    ) -> IpConfigurationNode<'a> {
        let default = network.routes.iter().find(|route| route.to.prefix_len() == 0);
        let gateway = default.and_then(|route| match route.via.as_ref()? {
            NextHop::Address(address) => Some(*address),
            NextHop::GatewayOf(source) => self.node_for_pool_source(metal_machine, source)?.gateway,
        });
        let source = match &network.pool {
            Some(source) => self
                .node_for_pool_source(metal_machine, source)
                .unwrap_or_else(|| super::IpConfigurationKind::Unknown.into()),
            None => IpConfigurationNode::dhcp(network.family),
        };
        IpConfigurationNode { gateway: gateway.filter(|it| Family::of(*it) == network.family), ..source }
    }

    fn node_for_pool_source(
        &self,
        metal_machine: &BareMetalMachine<'a>,
        source: &PoolSource,
    ) -> Option<IpConfigurationNode<'a>> {
        let pool = metal_machine.pool_of(source)?;
        let claim = metal_machine.use_of_pool(&pool).map(|pool_use| &pool_use.claim);
        Some(self.node_for_pool(pool, claim))
    }
}
