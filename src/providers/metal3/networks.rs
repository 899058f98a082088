//! Changes the networks on one link of a Metal3DataTemplate.
//!
//! Every mention of a pool makes a claim, so those of a pool that a link leaves must go with it.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::POOL;
use super::data_template::{
    ADDRESS_FIELD, DNS_FIELD, GATEWAY_FIELD, destination, family_of, is_pool_list, pool_in,
};
use crate::advice::{Result, refusal};
use crate::inventory::{DataTemplate, Pool, PoolSource};
use crate::net::{Family, Route};
use crate::object::json;
use crate::providers::bare_metal::ChangedLink;
use crate::providers::{BareMetalProvider, LinkChange, LinkSource, claims};

const LISTS: [&str; 5] = ["ipv4", "ipv4DHCP", "ipv6", "ipv6DHCP", "ipv6SLAAC"];
const NETWORKS: &str = "/spec/networkData/networks";
const SERVICES: &str = "/spec/networkData/services";

pub struct Networks;

impl BareMetalProvider for Networks {
    fn set_link(&self, template: &DataTemplate, change: &LinkChange) -> Result<ChangedLink> {
        let document = template.object.document()?;
        let mut editor = Editor { template, link: change.link, document, dropped_routes: Vec::new() };
        for (family, source) in &change.sources {
            editor.set_source(*family, *source)?;
        }
        change.routes.iter().try_for_each(|route| editor.add_route(route))?;
        let warnings = match change.mtu {
            Some(mtu) => super::mtu::set(template, &mut editor.document, change.link, mtu)?,
            None => Vec::new(),
        };
        if !change.nameservers.is_empty() {
            let services = json!({"dns": change.nameservers});
            json::set(&mut editor.document, &["spec", "networkData", "services"], services);
        }
        let is_given_again =
            |dropped: &String| change.routes.iter().any(|route| route.to.to_string() == *dropped);
        let dropped_routes = editor.dropped_routes.into_iter().filter(|it| !is_given_again(it)).collect();
        Ok(ChangedLink { document: editor.document, dropped_routes, warnings })
    }

    fn network_fields(&self) -> [&'static str; 2] {
        ["/spec/template/spec/dataTemplate", "/spec/template/spec/networkData"]
    }

    fn set_data_template(&self, machine_template: &mut Value, name: &str) {
        json::set(machine_template, &["spec", "template", "spec", "dataTemplate", "name"], name);
    }
}

struct Editor<'a> {
    template: &'a DataTemplate,
    link: &'a str,
    document: Value,
    dropped_routes: Vec<String>,
}

impl Editor<'_> {
    fn list(&self, list: &str) -> Vec<Value> {
        json::items(&self.document, &format!("{NETWORKS}/{list}")).to_vec()
    }

    fn set_list(&mut self, list: &str, networks: Vec<Value>) {
        if networks != self.list(list) {
            json::set_list(&mut self.document, &["spec", "networkData", "networks", list], networks);
        }
    }

    /// The link's networks of a family, each with its list and its place in that.
    fn on_link(&self, family: Family) -> Vec<(&'static str, usize, Value)> {
        let lists = LISTS.into_iter().filter(|list| family_of(list) == family);
        let all = lists
            .flat_map(|list| self.list(list).into_iter().enumerate().map(move |(at, it)| (list, at, it)));
        all.filter(|(.., network)| json::text(network, "/link") == Some(self.link)).collect()
    }

    fn pool_in(&self, place: &Value, field: &str) -> Option<PoolSource> {
        pool_in(place, field, self.template.object.namespace())
    }

    fn set_source(&mut self, family: Family, source: LinkSource) -> Result<()> {
        let present = self.on_link(family);
        let base = if family == Family::V4 { "ipv4" } else { "ipv6" };
        let (wanted, pool) = match source {
            LinkSource::Pool(pool) => (base.to_owned(), Some(pool)),
            LinkSource::Dhcp => (format!("{base}DHCP"), None),
            LinkSource::None => (String::new(), None),
        };
        let old = present.iter().find_map(|(.., network)| self.pool_in(network, ADDRESS_FIELD));
        match &present[..] {
            [(list, ..)]
                if *list == wanted
                    && old.as_ref().map(PoolSource::fixed) == pool.map(|it| Some(it.key())) =>
            {
                return Ok(());
            }
            [_, _, ..] if !wanted.is_empty() => {
                return Err(refusal!("link {} has several {family} networks", self.link)
                    .hint("copy and edit the data template by hand, or first remove them all with --no-ip"));
            }
            _ => {}
        }
        for (list, at, _) in present.iter().rev() {
            let mut networks = self.list(list);
            networks.remove(*at);
            self.set_list(list, networks);
        }
        if !wanted.is_empty() {
            let network = self.network(family, present.first().map(|(.., it)| it), old.as_ref(), pool)?;
            let mut networks = self.list(&wanted);
            let place = present.first().filter(|(list, ..)| *list == wanted).map(|(_, at, _)| *at);
            networks.insert(place.unwrap_or(networks.len()), network);
            self.set_list(&wanted, networks);
        }
        let is_elsewhere = |old: &PoolSource| {
            self.template.networks.iter().any(|it| it.link != self.link && it.pool.as_ref() == Some(old))
        };
        match (old.filter(|old| !is_elsewhere(old)), pool) {
            (Some(old), Some(pool)) => self.follow(&old, pool),
            (None, Some(pool)) => {
                self.take_nameservers(pool);
                Ok(())
            }
            (Some(old), None) => {
                self.drop_nameservers(&old);
                Ok(())
            }
            (None, None) => Ok(()),
        }
    }

    /// The network that takes the place of `before`. Without a pool it is one of DHCP.
    fn network(
        &mut self,
        family: Family,
        before: Option<&Value>,
        old: Option<&PoolSource>,
        pool: Option<&Pool>,
    ) -> Result<Value> {
        let suffix = if family == Family::V4 { "" } else { "-v6" };
        let mut network = before
            .cloned()
            .unwrap_or_else(|| json!({"id": format!("{}{suffix}", self.link), "link": self.link}));
        point_at(&mut network, ADDRESS_FIELD, pool);
        let mut routes = Vec::new();
        for route in json::items(&network, "/routes").to_vec() {
            routes.extend(self.carry_over(route, old, pool)?);
        }
        // DHCP brought the default route, or nothing did.
        let mut others =
            self.template.networks.iter().filter(|it| it.family == family && it.link != self.link);
        let is_routed = others.any(|it| it.has_default_route() || it.pool.is_none() && before.is_none())
            || routes.iter().filter_map(destination).any(|to| to.prefix_len() == 0);
        if let Some(pool) = pool.filter(|pool| old.is_none() && !is_routed && may_have_gateway(pool)) {
            let anywhere = if family == Family::V4 { "0.0.0.0" } else { "::" };
            let mut gateway = json!({});
            point_at(&mut gateway, GATEWAY_FIELD, Some(pool));
            routes.push(json!({"network": anywhere, "prefix": 0, "gateway": gateway}));
        }
        json::set_list(&mut network, &["routes"], routes);
        Ok(network)
    }

    /// A route as it is on the new network, if it can stay.
    fn carry_over(
        &mut self,
        mut route: Value,
        old: Option<&PoolSource>,
        pool: Option<&Pool>,
    ) -> Result<Option<Value>> {
        let to = destination(&route).map_or("?".into(), |to| to.to_string());
        let is_default = destination(&route).is_some_and(|to| to.prefix_len() == 0);
        let via: Option<IpAddr> = json::text(&route, "/gateway/string").and_then(|text| text.parse().ok());
        let of_gateway = route.get("gateway").and_then(|gateway| self.pool_in(gateway, GATEWAY_FIELD));
        let is_from_old = of_gateway.is_some() && of_gateway.as_ref() == old;
        let Some(pool) = pool else {
            let is_dropped = is_default || is_from_old;
            self.dropped_routes.extend((is_dropped && !is_default).then_some(to));
            return Ok((!is_dropped).then_some(route));
        };
        let is_off_subnet = via.is_some_and(|via| pool.layout.is_some() && !pool.is_on_link(via));
        if is_off_subnet && !is_default {
            return Err(refusal!(
                "its route to {to} leads through a gateway outside the subnets of {}",
                pool.key()
            )
            .hint("copy and edit the data template by hand, or first remove the network with --no-ip"));
        }
        if (is_from_old || is_off_subnet) && !may_have_gateway(pool) {
            self.dropped_routes.extend((!is_default).then_some(to));
            return Ok(None);
        }
        if is_from_old || is_off_subnet {
            let mut gateway = json!({});
            point_at(&mut gateway, GATEWAY_FIELD, Some(pool));
            json::set(&mut route, &["gateway"], gateway);
        }
        if let Some((services, old)) = route.get_mut("services").zip(old) {
            follow_nameservers(services, old, pool);
        }
        Ok(Some(route))
    }

    /// Makes the name servers and the metadata of the old pool those of the new.
    fn follow(&mut self, old: &PoolSource, pool: &Pool) -> Result<()> {
        if let Some(services) = self.document.pointer_mut(SERVICES) {
            follow_nameservers(services, old, pool);
        }
        let metadata = self.document.pointer_mut("/spec/metaData").and_then(Value::as_object_mut);
        let lists = metadata.into_iter().flatten().filter(|(list, _)| is_pool_list(list));
        for entry in lists.filter_map(|(_, entries)| entries.as_array_mut()).flatten() {
            if json::text(entry, "/name") != Some(&old.key.name) {
                continue;
            }
            if pool.key().kind != POOL || old.key.kind != POOL {
                return Err(refusal!(
                    "its metadata draws on pool {}, and can name only a {POOL}",
                    old.key.name
                )
                .hint("copy and edit the data template by hand"));
            }
            json::set(entry, &["name"], pool.object.name());
        }
        Ok(())
    }

    fn take_nameservers(&mut self, pool: &Pool) {
        let mut segments = pool.layout.iter().flat_map(|layout| &layout.segments);
        if !self.template.has_nameservers && segments.any(|segment| !segment.nameservers.is_empty()) {
            json::set(
                &mut self.document,
                &["spec", "networkData", "services", DNS_FIELD],
                pool.object.name(),
            );
        }
    }

    fn drop_nameservers(&mut self, old: &PoolSource) {
        if self.document.pointer(SERVICES).and_then(|it| self.pool_in(it, DNS_FIELD)).as_ref() == Some(old) {
            json::remove(&mut self.document, &["spec", "networkData", "services", DNS_FIELD]);
        }
    }

    fn add_route(&mut self, Route { to, via, .. }: &Route) -> Result<()> {
        let family = Family::of(*via);
        let Some((list, at, mut network)) = self.on_link(family).into_iter().next() else {
            return Err(refusal!("link {} has no {family} network for the route to {to}", self.link)
                .hint("leave that --route out"));
        };
        let route = json!({"network": to.addr(), "prefix": to.prefix_len(), "gateway": {"string": via}});
        let mut routes = json::items(&network, "/routes").to_vec();
        match routes.iter_mut().find(|old| destination(old) == Some(*to)) {
            Some(old) => json::set(old, &["gateway"], json!({"string": via})),
            None => routes.push(route),
        }
        json::set_list(&mut network, &["routes"], routes);
        let mut networks = self.list(list);
        networks.splice(at..=at, [network]);
        self.set_list(list, networks);
        Ok(())
    }
}

fn may_have_gateway(pool: &Pool) -> bool {
    pool.layout.is_none() || pool.gateways().next().is_some()
}

/// Names a pool in a network or a gateway, in place of whichever it named.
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

/// Only a Metal3 pool has name servers.
fn follow_nameservers(services: &mut Value, old: &PoolSource, pool: &Pool) {
    match services.get(DNS_FIELD).is_some_and(|name| *name == *old.key.name) {
        true if pool.key().kind == POOL => json::set(services, &[DNS_FIELD], pool.object.name()),
        true => json::remove(services, &[DNS_FIELD]),
        false => {}
    }
}
