//! Changes the networks on the links of a Metal3DataTemplate.
//!
//! CAPM3 creates a claim for every pool that the template mentions. So when a link stops using a pool, the
//! other references to that pool must go too.

mod nameservers;
mod routes;
mod v1beta1;

use serde_json::{Value, json};

use super::POOL;
use super::data_template::{ADDRESS_FIELD, family_of, is_pool_list, pool_in};
use crate::advice::{Result, refusal};
use crate::inventory::{DataTemplate, Inventory, Pool, PoolSource};
use crate::net::Family;
use crate::object::{Key, json};
use crate::providers::bare_metal::ChangedLinks;
use crate::providers::{BareMetalProvider, LinkChange, LinkIpConfiguration, claims, decode};

const LISTS: [&str; 5] = ["ipv4", "ipv4DHCP", "ipv6", "ipv6DHCP", "ipv6SLAAC"];
const NETWORKS: &str = "/spec/networkData/networks";

pub struct Networks;

impl BareMetalProvider for Networks {
    fn set_links(
        &self,
        inventory: &Inventory,
        template: &DataTemplate,
        changes: &[LinkChange],
    ) -> Result<ChangedLinks> {
        let mut editor = Editor {
            inventory,
            key: &template.object.key,
            document: template.object.document()?,
            effects: Vec::new(),
            warnings: Vec::new(),
        };
        let original_networks = editor.networks();
        let mut new_pools = Vec::new();
        for change in changes {
            if template.link(change.link).is_none() {
                editor.add_link(change.link);
            }
            editor.remove_routes(change);
            for (family, source) in &change.sources {
                if editor.set_source(change, *family, *source)?
                    && let LinkIpConfiguration::Pool(pool) = source
                {
                    new_pools.push(NewPool { change, family: *family, pool });
                }
            }
            editor.add_routes(change)?;
            editor.set_mtu(change)?;
        }
        editor.add_default_routes(&new_pools, &original_networks);
        editor.set_nameservers(changes, &new_pools);
        if !new_pools.is_empty() && v1beta1::is_version_of(&editor.document) {
            v1beta1::add_required_pool_names(&mut editor.document);
        }
        Ok(ChangedLinks { document: editor.document, effects: editor.effects, warnings: editor.warnings })
    }

    fn in_older_version(&self, data_template: &Value) -> Option<Value> {
        v1beta1::is_needed_for(data_template).then(|| v1beta1::convert(data_template))
    }

    fn network_fields(&self) -> [&'static str; 2] {
        ["/spec/template/spec/dataTemplate", "/spec/template/spec/networkData"]
    }

    fn data_template_name(&self) -> &'static str {
        "/spec/template/spec/dataTemplate/name"
    }
}

struct Editor<'a> {
    inventory: &'a Inventory,
    key: &'a Key,
    document: Value,
    effects: Vec<String>,
    warnings: Vec<String>,
}

/// An entry of one of the lists of networks.
struct Network {
    list: &'static str,
    index: usize,
    value: Value,
}

/// A pool that a link did not get its address from before.
struct NewPool<'a> {
    change: &'a LinkChange<'a>,
    family: Family,
    pool: &'a Pool,
}

impl Network {
    fn link(&self) -> &str {
        json::text(&self.value, "/link").unwrap_or_default()
    }

    fn family(&self) -> Family {
        family_of(self.list)
    }

    /// Whether the network's address comes from DHCP or SLAAC.
    fn is_dynamic(&self) -> bool {
        self.list != static_list(self.family())
    }

    fn routes(&self) -> &[Value] {
        json::items(&self.value, "/routes")
    }
}

impl Editor<'_> {
    fn list(&self, list: &str) -> Vec<Value> {
        json::items(&self.document, &format!("{NETWORKS}/{list}")).to_vec()
    }

    fn set_list(&mut self, list: &str, networks: Vec<Value>) {
        json::set_list(&mut self.document, &["spec", "networkData", "networks", list], networks);
    }

    fn networks(&self) -> Vec<Network> {
        let mut networks = Vec::new();
        for list in LISTS {
            let entries = self.list(list).into_iter().enumerate();
            networks.extend(entries.map(|(index, value)| Network { list, index, value }));
        }
        networks
    }

    fn on_link(&self, link: &str, family: Family) -> Vec<Network> {
        let mut networks = self.networks();
        networks.retain(|network| network.link() == link && network.family() == family);
        networks
    }

    fn set_routes(&mut self, network: &Network, routes: Vec<Value>) {
        let pointer = format!("{NETWORKS}/{}/{}", network.list, network.index);
        if routes != network.routes()
            && let Some(entry) = self.document.pointer_mut(&pointer)
        {
            json::set_list(entry, &["routes"], routes);
        }
    }

    fn pool_in(&self, place: &Value, field: &str) -> Option<PoolSource> {
        pool_in(place, field, &self.key.namespace)
    }

    fn address_pool(&self, network: &Network) -> Option<PoolSource> {
        self.pool_in(&network.value, ADDRESS_FIELD)
    }

    fn add_link(&mut self, nic: &str) {
        let link = json!({"id": nic, "type": "phy", "macAddress": {"fromHostInterface": nic}});
        json::push(&mut self.document, "/spec/networkData/links/ethernets", link);
    }

    fn set_mtu(&mut self, change: &LinkChange) -> Result<()> {
        let Some(mtu) = change.mtu else { return Ok(()) };
        let decoded = decode::single(self.key, Some(&self.document));
        let so_far = decoded
            .data_templates
            .iter()
            .next()
            .ok_or_else(|| refusal!("the edited copy of the data template cannot be decoded"))?;
        self.warnings.extend(super::mtu::set(so_far, &mut self.document, change.link, mtu)?);
        Ok(())
    }

    /// Sets a link's IP configuration for one family, and returns whether that changed it.
    fn set_source(
        &mut self,
        change: &LinkChange,
        family: Family,
        source: LinkIpConfiguration,
    ) -> Result<bool> {
        let present = self.on_link(change.link, family);
        let wanted_list = match source {
            LinkIpConfiguration::Pool(_) => Some(static_list(family)),
            LinkIpConfiguration::Dhcp if family == Family::V4 => Some("ipv4DHCP"),
            LinkIpConfiguration::Dhcp => Some("ipv6DHCP"),
            LinkIpConfiguration::None => None,
        };
        let pool = if let LinkIpConfiguration::Pool(pool) = source { Some(pool) } else { None };
        let old = present.iter().find_map(|network| self.address_pool(network));
        let has_pool = old.as_ref().map(PoolSource::fixed) == pool.map(|pool| Some(pool.key()));
        match &present[..] {
            [only] if Some(only.list) == wanted_list && has_pool => return Ok(false),
            [_, _, ..] if wanted_list.is_some() => {
                return Err(refusal!(
                    "link {} has several {family} networks, so it is unclear which one to replace",
                    change.link
                )
                .hint(
                    "Copy the Metal3DataTemplate and edit the copy by hand, or first remove all \
                     networks of the link with --no-ip.",
                ));
            }
            _ => {}
        }
        for network in present.iter().rev() {
            let mut networks = self.list(network.list);
            networks.remove(network.index);
            self.set_list(network.list, networks);
        }
        let is_old_pool_in_use = self.networks().iter().any(|network| self.address_pool(network) == old);
        if let Some(list) = wanted_list {
            let before = present.first();
            let mut network = before.map_or_else(|| new_network(change.link, family), |it| it.value.clone());
            point_at(&mut network, ADDRESS_FIELD, pool);
            self.carry_over_routes(&mut network, change, old.as_ref(), pool)?;
            let mut networks = self.list(list);
            let index = before.filter(|before| before.list == list).map_or(networks.len(), |it| it.index);
            networks.insert(index, network);
            self.set_list(list, networks);
        }
        if !is_old_pool_in_use && let Some(old) = old {
            if let Some(network_data) = self.document.pointer_mut("/spec/networkData") {
                nameservers::follow(network_data, &old, pool);
            }
            if let Some(pool) = pool {
                self.move_metadata(&old, pool)?;
            }
        }
        Ok(true)
    }

    /// Points the metadata that refers to the old pool at the new pool.
    fn move_metadata(&mut self, old: &PoolSource, pool: &Pool) -> Result<()> {
        let metadata = self.document.pointer_mut("/spec/metaData").and_then(Value::as_object_mut);
        let lists = metadata.into_iter().flatten().filter(|(list, _)| is_pool_list(list));
        for entry in lists.filter_map(|(_, entries)| entries.as_array_mut()).flatten() {
            if json::text(entry, "/name") != Some(&old.key.name) {
                continue;
            }
            if pool.key().kind != POOL || old.key.kind != POOL {
                return Err(refusal!(
                    "metaData refers to pool {}, and the plugin can change that reference only from \
                     one Metal3 {POOL} to another",
                    old.key.name
                )
                .hint("Copy the Metal3DataTemplate and edit the copy by hand."));
            }
            json::set(entry, &["name"], pool.object.name());
        }
        Ok(())
    }
}

/// The list of the networks that get their address from a pool.
fn static_list(family: Family) -> &'static str {
    if family == Family::V4 { "ipv4" } else { "ipv6" }
}

fn new_network(link: &str, family: Family) -> Value {
    let suffix = if family == Family::V4 { "" } else { "-v6" };
    json!({"id": format!("{link}{suffix}"), "link": link})
}

/// Makes a network or a gateway refer to `pool`, in place of any pool that it referred to before.
fn point_at(place: &mut Value, field: &str, pool: Option<&Pool>) {
    let kept = pool.map(|pool| if pool.key().kind == POOL { field } else { "fromPoolRef" });
    for other in ["fromPoolAnnotation", "fromPoolRef", field].into_iter().filter(|it| Some(*it) != kept) {
        json::remove(place, &[other]);
    }
    match pool.map(Pool::key) {
        Some(key) if key.kind == POOL => json::set(place, &[field], key.name.as_str()),
        Some(key) => json::set(place, &["fromPoolRef"], claims::pool_reference(key)),
        None => {}
    }
}
