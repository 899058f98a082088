//! Changes the name servers of a Metal3DataTemplate.
//!
//! Name servers are in the `services` of the whole template and of single routes. On a link, a route's name
//! servers take precedence.

use std::net::IpAddr;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Editor, Network, NewPool};
use crate::advice::words;
use crate::inventory::{Pool, PoolSource};
use crate::object::json;
use crate::providers::LinkChange;
use crate::providers::metal3::POOL;
use crate::providers::metal3::data_template::DNS_FIELD;

const SERVICES: &str = "/spec/networkData/services";

impl Editor<'_> {
    /// Sets the name servers that the user gave, or else adds those of the new pools.
    pub(super) fn set_nameservers(&mut self, changes: &[LinkChange], new_pools: &[NewPool]) {
        let given = distinct(changes.iter().flat_map(|change| change.nameservers));
        if given.is_empty() {
            for new in new_pools.iter().filter(|new| !servers_of(new.pool).is_empty()) {
                self.add_servers_of(new);
            }
            return;
        }
        json::set_at(&mut self.document, SERVICES, json!({"dns": given}));
        for network in self.networks() {
            let mut routes = network.routes().to_vec();
            for route in &mut routes {
                json::remove(route, &["services"]);
            }
            self.set_routes(&network, routes);
        }
    }

    /// A pool's name servers are added if the template has none, or has those of the link's other pool.
    fn add_servers_of(&mut self, new: &NewPool) {
        let networks = self.networks();
        let mut link_pools = Vec::new();
        let mut on_own_routes = Vec::new();
        for network in networks.iter().filter(|network| network.link() == new.change.link) {
            link_pools.extend(self.address_pool(network));
            on_own_routes.extend(route_services(network).filter(|services| self.may_give_servers(services)));
        }
        let template_services = self.document.pointer(SERVICES).cloned().unwrap_or_default();
        let is_from_link = |services: &Value| {
            self.pool_in(services, DNS_FIELD).is_some_and(|source| link_pools.contains(&source))
        };
        if !on_own_routes.is_empty() {
            let is_named = on_own_routes.iter().any(|services| names(services, new.pool.object.name()));
            if !is_named && on_own_routes.into_iter().any(is_from_link) {
                self.add_to_route(new);
            }
            return;
        }
        let has_servers = self.may_give_servers(&template_services)
            || networks.iter().flat_map(route_services).any(|services| self.may_give_servers(services));
        if !has_servers || is_from_link(&template_services) {
            self.add_to_template(template_services, new.pool);
        }
    }

    fn add_to_template(&mut self, mut services: Value, pool: &Pool) {
        let name = pool.object.name();
        if names(&services, name) {
            return;
        }
        let Some(named) = self.pool_in(&services, DNS_FIELD).filter(|it| self.may_have_servers(it)) else {
            json::set(&mut services, &[DNS_FIELD], name);
            return json::set_at(&mut self.document, SERVICES, services);
        };
        let written = json::items(&services, "/dns").iter().filter_map(|it| it.as_str()?.parse().ok());
        let mut present: Vec<IpAddr> = written.collect();
        present.extend(self.inventory.pool(&named.key).into_iter().flat_map(servers_of));
        let mut missing = servers_of(pool);
        missing.retain(|server| !present.contains(server));
        if missing.is_empty() {
            return;
        }
        for server in &missing {
            json::push(&mut services, "/dns", server.to_string());
        }
        json::set_at(&mut self.document, SERVICES, services);
        self.effects.push(format!(
            "{DNS_FIELD} can name only one pool, so the name servers of pool {name} are copied into the data \
             template: {}. Later edits of the pool do not change them.",
            words::join(missing, ", ")
        ));
    }

    fn add_to_route(&mut self, new: &NewPool) {
        let name = new.pool.object.name();
        let Some(network) = self.on_link(new.change.link, new.family).pop() else { return };
        let mut routes = network.routes().to_vec();
        match routes.iter_mut().find(|route| route.get("services").is_none()) {
            Some(route) => json::set(route, &["services", DNS_FIELD], name),
            None => self.warnings.push(format!(
                "Link {} does not get the name servers of pool {name}, because the link's routes set \
                 their own. To use both, list all name servers with --dns.",
                new.change.link
            )),
        }
        self.set_routes(&network, routes);
    }

    fn may_give_servers(&self, services: &Value) -> bool {
        // Text in the place of the list is a variable that is yet to be filled in.
        !json::items(services, "/dns").is_empty()
            || json::text(services, "/dns").is_some()
            || self.pool_in(services, DNS_FIELD).is_some_and(|source| self.may_have_servers(&source))
    }

    fn may_have_servers(&self, source: &PoolSource) -> bool {
        let pool = self.inventory.pool(&source.key).filter(|pool| pool.is_known());
        pool.is_none_or(|pool| !servers_of(pool).is_empty())
    }
}

/// Makes the `services` of a route or of the network data name the new pool in place of the old.
/// Only a Metal3 pool has name servers.
pub(super) fn follow(owner: &mut Value, old: &PoolSource, pool: Option<&Pool>) {
    let Some(services) = owner.get_mut("services").filter(|services| names(services, &old.key.name)) else {
        return;
    };
    match pool.filter(|pool| pool.key().kind == POOL) {
        Some(pool) => json::set(services, &[DNS_FIELD], pool.object.name()),
        None => json::remove(services, &[DNS_FIELD]),
    }
    if *services == json!({}) {
        json::remove(owner, &["services"]);
    }
}

fn names(services: &Value, pool: &str) -> bool {
    services.get(DNS_FIELD).is_some_and(|name| name == pool)
}

/// The `services` of a network's routes. A netplan image drops the routes of a DHCP or SLAAC network, and
/// their name servers too.
fn route_services(network: &Network) -> impl Iterator<Item = &Value> {
    let routes = if network.is_dynamic() { &[] } else { network.routes() };
    routes.iter().filter_map(|route| route.get("services"))
}

/// The name servers that `dnsFromIPPool` would take from a pool.
fn servers_of(pool: &Pool) -> Vec<IpAddr> {
    if pool.key().kind != POOL {
        return Vec::new();
    }
    let segments = pool.layout.iter().flat_map(|layout| &layout.segments);
    distinct(segments.flat_map(|segment| &segment.nameservers))
}

/// Removes duplicates and keeps the order. The schema of v1beta2 rejects a list that repeats a name server.
fn distinct<'a>(servers: impl Iterator<Item = &'a IpAddr>) -> Vec<IpAddr> {
    Vec::from_iter(IndexSet::<IpAddr>::from_iter(servers.copied()))
}
