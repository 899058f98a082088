//! A bare-metal machine, joined to its host, its rendered data and the claims behind that.

use std::collections::HashMap;
use std::net::IpAddr;

use super::switching::BareMetalHost;
use super::{ClaimOwner, DataNetwork, DataTemplate, InfraMachine, Inventory, LinkKind, Machine, PoolSource};
use crate::net::Family;
use crate::object::{Key, Object, Selector};

/// What a bare-metal machine, or its template, asks for.
pub struct Placement {
    pub data_template: Option<Key>,
    /// The host selector. Absent when it is not understood.
    pub selector: Option<Selector>,
    /// The user's own Secret replaces the networks of the data template.
    pub has_own_networks: bool,
}

pub struct BareMetal {
    pub placement: Placement,
    pub host: Option<Key>,
    pub data: Option<Key>,
    /// The addresses that DHCP gave the host during inspection. The guest OS may never have had them.
    pub leases: Vec<IpAddr>,
    /// The infrastructure provider reports that it found no host for the machine.
    pub lacks_host: bool,
}

pub struct BareMetalMachine<'a> {
    pub own: &'a BareMetal,
    pub host_key: Option<&'a Key>,
    pub host: Option<&'a BareMetalHost>,
    pub data: Option<&'a ClaimOwner>,
    pub template_key: Option<&'a Key>,
    pub template: Option<&'a DataTemplate>,
    /// The network data has been rendered, so the machine's addresses can no longer change.
    pub is_rendered: bool,
    /// One entry for each pool of the data template, as far as the pools' names are known.
    pub pool_uses: Vec<BareMetalPoolUse<'a>>,
    /// The host, the infrastructure machine and the Machine, whose annotations a data template can read.
    pub objects: Vec<&'a Object>,
}

pub struct BareMetalPoolUse<'a> {
    pub pool: Key,
    pub source: &'a PoolSource,
    /// The claim that the infrastructure provider looks for, whether or not the claim exists.
    pub claim: Key,
    pub link: Option<&'a str>,
    /// The guest gets the address, and not only the pool's gateway or name servers.
    pub is_address: bool,
}

/// The name of the claim that a host, or a machine's data, has on a pool.
pub fn claim_name(user: &str, pool: &Key) -> String {
    format!("{user}-{}", pool.name)
}

/// The reverse of [`claim_name`].
pub fn claim_user<'a>(claim: &'a str, pool: &Key) -> Option<&'a str> {
    claim.strip_suffix(&pool.name)?.strip_suffix('-')
}

/// The objects that point at machines, for when the machines' own status is lost.
pub(super) struct BareMetalIndex<'a> {
    inventory: &'a Inventory,
    hosts: HashMap<&'a Key, &'a BareMetalHost>,
    /// By namespace and the name of their machine, which their data claim shares.
    data: HashMap<(&'a str, &'a str), &'a ClaimOwner>,
}

impl<'a> BareMetalIndex<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let hosts = inventory.switching.hosts.iter().filter_map(|host| Some((host.consumer.as_ref()?, host)));
        let of_machine =
            |link: &'a ClaimOwner| Some(((link.object.namespace(), &*link.next.as_ref()?.name), link));
        Self {
            inventory,
            hosts: hosts.collect(),
            data: inventory
                .links
                .iter()
                .filter(|it| !it.object.is_deleting())
                .filter_map(of_machine)
                .collect(),
        }
    }

    pub fn metal_machine(
        &self,
        machine: Option<&'a Machine>,
        infra: &'a InfraMachine,
        is_allocated: impl Fn(&Key) -> bool,
    ) -> Option<BareMetalMachine<'a>> {
        let inventory = self.inventory;
        let key = &infra.object.key;
        let own = infra.bare_metal.as_deref()?;
        let host = own.host.as_ref().and_then(|key| inventory.switching.hosts.get(key));
        let host = host.or_else(|| self.hosts.get(key).copied());
        let data = own.data.as_ref().and_then(|key| inventory.links.get(key));
        let data = data.or_else(|| self.data.get(&(&*key.namespace, &*key.name)).copied());
        let template_key = data.and_then(|it| it.template.as_ref()).or(own.placement.data_template.as_ref());
        let objects = [host.map(|it| &it.object), Some(&infra.object), machine.map(|it| &it.object)];
        let mut metal_machine = BareMetalMachine {
            own,
            host_key: host.map(|host| &host.object.key).or(own.host.as_ref()),
            host,
            data,
            template_key,
            template: template_key.and_then(|key| inventory.data_templates.get(key)),
            is_rendered: infra.is_provisioned || data.is_some_and(|data| data.is_ready),
            pool_uses: Vec::new(),
            objects: objects.into_iter().flatten().collect(),
        };
        let exists = |claim: &Key| inventory.claims.get(claim).is_some() || is_allocated(claim);
        let sources = metal_machine.template.iter().flat_map(|template| &template.pools);
        metal_machine.pool_uses =
            sources.filter_map(|source| metal_machine.pool_use(source, exists)).collect();
        metal_machine.pool_uses.sort_by(|a, b| a.pool.cmp(&b.pool));
        metal_machine.pool_uses.dedup_by(|a, b| a.pool == b.pool);
        Some(metal_machine)
    }
}

impl<'a> BareMetalMachine<'a> {
    pub fn host_name(&self) -> Option<&'a str> {
        self.host_key.map(|key| key.name.as_str())
    }

    pub fn pool_of(&self, source: &PoolSource) -> Option<Key> {
        let Some(annotation) = &source.annotation else { return Some(source.key.clone()) };
        Some(source.key.sibling(source.key.kind.clone(), annotation.value(&self.objects)?))
    }

    /// How the machine uses a pool. The infrastructure provider tells pools apart by name alone.
    pub fn use_of_pool(&self, pool: &Key) -> Option<&BareMetalPoolUse<'a>> {
        self.pool_uses.iter().find(|pool_use| pool_use.pool.name == pool.name)
    }

    /// The inspection leases of the NICs below a network of its data template. Inspection runs untagged, so
    /// its leases say nothing of a VLAN.
    pub fn leases_on(&self, inventory: &Inventory, network: &DataNetwork) -> Vec<IpAddr> {
        let Some(template) = self.template else { return Vec::new() };
        let Some(link) = template.link(&network.link) else { return Vec::new() };
        let (below, crosses_vlan) = template.below(link);
        if crosses_vlan || matches!(link.kind, LinkKind::Vlan { .. }) {
            return Vec::new();
        }
        let sources = below.iter().filter_map(|id| match &template.link(id)?.kind {
            LinkKind::Ethernet(source) => Some(source),
            _ => None,
        });
        let nics = Vec::from_iter(sources.filter_map(|source| source.nic(&self.objects)));
        let inspected = self.host.map_or(&[][..], |host| inventory.switching.nics_of(host));
        let on_link = inspected.iter().filter(|it| nics.iter().any(|nic| nic.is(&it.id)));
        let mut leases = if inspected.iter().any(|nic| nic.lease.is_some()) {
            on_link.filter_map(|nic| nic.lease).collect()
        } else {
            self.own.leases.clone()
        };
        leases.retain(|lease| Family::of(*lease) == network.family);
        leases
    }

    fn pool_use(
        &self,
        source: &'a PoolSource,
        exists: impl Fn(&Key) -> bool,
    ) -> Option<BareMetalPoolUse<'a>> {
        let pool = self.pool_of(source)?;
        let template = self.template?;
        let data = self.data.map(|data| &data.object.key).or(self.own.data.as_ref())?;
        let claim = |user: &str| data.sibling(source.claim.clone(), claim_name(user, &pool));
        let by_host = if source.is_native { self.host_name().map(claim) } else { None };
        let by_data = claim(&data.name);
        let is_it = |other: &PoolSource| self.pool_of(other).is_some_and(|other| other.name == pool.name);
        let network = template.networks.iter().find(|network| network.pool.as_ref().is_some_and(is_it));
        Some(BareMetalPoolUse {
            claim: by_host.filter(|claim| !exists(&by_data) && exists(claim)).unwrap_or(by_data),
            link: network.map(|network| network.link.as_str()),
            is_address: network.is_some() || template.metadata_pools.iter().any(is_it),
            source,
            pool,
        })
    }
}
