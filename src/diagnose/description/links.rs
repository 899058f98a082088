//! A bare-metal machine's links, as its data template has them, down to their switch ports.

use super::{Describer, IpConfigurationNode, NicNode};
use crate::inventory::{DataLink, DataNetwork, DataTemplate, LinkKind, NextHop, PoolSource, Server};
use crate::model::guest::GuestNetwork;
use crate::model::port_list::PortRow;
use crate::net::Family;

impl<'a> Describer<'a> {
    pub(super) fn links(
        &self,
        server: &'a Server<'a>,
        guest: Option<&GuestNetwork>,
    ) -> Option<Vec<NicNode<'a>>> {
        if server.own.placement.has_own_networks {
            return None;
        }
        let template = server.template?;
        let mut nodes = Vec::from_iter(template.links.iter().map(|link| self.link(server, template, link)));
        for (node, link) in nodes.iter_mut().zip(guest.into_iter().flat_map(|guest| &guest.links)) {
            node.nameservers.clone_from(&link.nameservers);
            node.search_domains.clone_from(&link.search_domains);
        }
        Some(nodes)
    }

    fn link(&self, server: &Server<'a>, template: &'a DataTemplate, link: &'a DataLink) -> NicNode<'a> {
        let sources = Vec::from_iter(template.networks_on(&link.id).map(|it| self.network(server, it)));
        let node = NicNode { name: link.id.clone(), mtu: link.mtu, sources, ..NicNode::default() };
        match &link.kind {
            LinkKind::Bond { members, .. } => NicNode { rests_on: members, ..node },
            LinkKind::Vlan { id, parent } => {
                NicNode { vlan: Some(*id), rests_on: std::slice::from_ref(parent), ..node }
            }
            LinkKind::Ethernet(mac) => {
                let port = || self.fabric.host(server.host_key?)?.port(&mac.nic(&server.objects)?);
                NicNode { port: port().map(|port| PortRow::new(self.fabric, port)), ..node }
            }
        }
    }

    /// The guest gets a gateway only through a default route, whatever the pool has.
    fn network(&self, server: &Server<'a>, network: &DataNetwork) -> IpConfigurationNode<'a> {
        let default = network.routes.iter().find(|route| route.to.prefix_len() == 0);
        let gateway = default.and_then(|route| match route.via.as_ref()? {
            NextHop::Address(address) => Some(*address),
            NextHop::GatewayOf(source) => self.from_pool_source(server, source)?.gateway,
        });
        let source = match &network.pool {
            Some(source) => self
                .from_pool_source(server, source)
                .unwrap_or_else(|| super::IpConfigurationKind::Unknown.into()),
            None => IpConfigurationNode::dhcp(network.family),
        };
        IpConfigurationNode { gateway: gateway.filter(|it| Family::of(*it) == network.family), ..source }
    }

    fn from_pool_source(&self, server: &Server<'a>, source: &PoolSource) -> Option<IpConfigurationNode<'a>> {
        let pool = server.pool_of(source)?;
        let claim = server.use_of_pool(&pool).map(|draw| &draw.claim);
        Some(self.from_pool(pool, claim))
    }
}
