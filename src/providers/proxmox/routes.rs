//! The routes that CAPMOX renders: a default one for each address with a gateway, and the NICs' own.

use ipnet::IpNet;
use serde_json::Value;

use super::network::Network;
use super::pools::{METRIC, OLD_METRIC};
use crate::inventory::{
    Fault, FaultKind, FaultSeverity, Generated, GuestRoute, Inventory, Nic, Pool, PoolAllocation,
};
use crate::net::{Family, Route, has_variable, parse_address};
use crate::object::json;

const MAIN_TABLE: i64 = 254;

/// What a NIC's routes depend on, and its [`Nic`] does not say.
pub struct Routing {
    /// The table of the NIC's VRF. Absent for the main table.
    pub table: Option<i64>,
    /// The NIC's routes that [`read`] leaves out, and the routes of its VRF. Absent if one cannot be understood.
    others: Option<Vec<GuestRoute>>,
    /// The NIC or its VRF has rules that choose among routing tables.
    pub has_policy: bool,
}

/// The routes that CAPMOX renders for one NIC.
pub struct NicRoutes<'a> {
    pub routes: Vec<GuestRoute>,
    /// Whether `routes` has all the NIC's routes.
    pub is_complete: bool,
    /// The pools with a gateway whose metric annotation is not a number, each with the annotation's text.
    bad_metrics: Vec<(&'a Pool, &'a str)>,
}

struct Rendered<'a> {
    route: GuestRoute,
    nic: usize,
    pool: Option<&'a Pool>,
}

/// Reads a route, but only one that an edit can write back unchanged.
pub fn read(route: &Value) -> Option<Route> {
    let is_plain = route.as_object()?.keys().all(|field| ["to", "via", "metric"].contains(&field.as_str()));
    if !is_plain {
        return None;
    }
    let metric = route.get("metric").map_or(Some(0), Value::as_u64)?;
    format!("{},{},{metric}", json::text(route, "/to")?, json::text(route, "/via")?).parse().ok()
}

fn other_route(route: &Value, own_table: Option<i64>) -> Option<GuestRoute> {
    let via = json::text(route, "/via").map(parse_address).transpose().ok()?;
    let to = match json::text(route, "/to")? {
        "default" | "all" => {
            let stated = if route.get("is6").is_some_and(|it| it == true) { Family::V6 } else { Family::V4 };
            via.map_or(stated, Family::of).everywhere()
        }
        to => to.parse().ok().or(parse_address(to).ok().map(IpNet::from))?,
    };
    let table = match route.get("table").map_or(Some(0), Value::as_i64)? {
        0 => own_table,
        MAIN_TABLE => None,
        table => Some(table),
    };
    let metric = route.get("metric").map_or(Some(0), Value::as_u64)?.try_into().ok()?;
    Some(GuestRoute { table, ..GuestRoute::new(to.trunc(), via, Some(metric)) })
}

impl Routing {
    pub fn read(device: &Value, nic: &Nic, index: usize, vrfs: &[Value]) -> Self {
        let is_it = |name: &Value| {
            nic.aliases.first().is_some_and(|net| name == net) || *name == nic.device_name(index)
        };
        let vrf = vrfs.iter().find(|vrf| json::items(vrf, "/interfaces").iter().any(is_it));
        let table = vrf.and_then(|vrf| vrf.get("table")?.as_i64()).filter(|table| *table != MAIN_TABLE);
        // A VRF's routes are counted once, with its first member.
        let of_vrf = vrf
            .filter(|vrf| json::items(vrf, "/interfaces").first().is_some_and(is_it))
            .map(|it| json::items(it, "/routes"));
        let own = json::items(device, "/routes").iter().filter(|route| read(route).is_none());
        let others = own.chain(of_vrf.into_iter().flatten()).map(|route| other_route(route, table));
        let is_text = device.get("routes").is_some_and(Value::is_string);
        let mut with_policies = [device].into_iter().chain(vrf);
        Self {
            table,
            others: if is_text { None } else { others.collect() },
            has_policy: with_policies.any(|place| !json::items(place, "/routingPolicy").is_empty()),
        }
    }

    /// `default_route` gives the route through a pool's gateway, or nothing for a pool without one.
    pub fn routes<'a>(
        &self,
        inventory: &'a Inventory,
        nic: &Nic,
        is_legacy: bool,
        default_route: impl Fn(&Pool) -> Option<GuestRoute>,
    ) -> NicRoutes<'a> {
        let mut all = NicRoutes {
            routes: Vec::new(),
            is_complete: self.others.is_some() && nic.generated != Generated::Unknown,
            bad_metrics: Vec::new(),
        };
        for key in &nic.pools {
            let Some(pool) = inventory.pool(key).filter(|pool| pool.is_known()) else {
                all.is_complete = false;
                continue;
            };
            let Some(route) = default_route(pool) else { continue };
            match metric_of(pool, is_legacy) {
                Ok(metric) => all.routes.push(GuestRoute { metric, table: self.table, ..route }),
                Err(text) => {
                    all.is_complete = false;
                    all.bad_metrics.extend((!has_variable(text)).then_some((pool, text)));
                }
            }
        }
        for route in &nic.routes {
            let route = GuestRoute::new(route.to, Some(route.via), Some(route.metric));
            all.routes.push(GuestRoute { table: self.table, ..route });
        }
        all.routes.extend(self.others.iter().flatten().cloned());
        all
    }
}

/// The metric of a pool's gateway. `Err` has the text of an annotation that is not a number.
fn metric_of(pool: &Pool, is_legacy: bool) -> Result<Option<u32>, &str> {
    let current = if is_legacy { None } else { pool.object.annotation(METRIC) };
    let texts = [current, pool.object.annotation(OLD_METRIC)];
    texts.into_iter().flatten().find(|it| !it.is_empty()).map(|it| it.parse().map_err(|_| it)).transpose()
}

pub fn faults(network: &Network, inventory: &Inventory, nics: &[Nic]) -> Vec<Fault> {
    let is_legacy = network.is_legacy(inventory);
    let mut routes = Vec::new();
    let mut faults = Vec::new();
    let mut is_known = !nics.is_empty();
    for (index, (nic, device)) in nics.iter().zip(&network.devices).enumerate() {
        let own = device
            .routing
            .routes(inventory, nic, is_legacy, |pool| PoolAllocation::expected(pool)?.default_route());
        is_known &= own.is_complete;
        for (pool, text) in own.bad_metrics {
            let problem = format!("the metric {text:?} of pool {} is not a number", pool.object.name());
            faults.push(Fault::fatal(
                FaultKind::Invalid,
                Some(index),
                problem,
                "Set the pool's metric annotation to a whole number.",
            ));
        }
        let pools = nic.pools.iter().filter_map(|key| inventory.pool(key));
        for pool in pools.filter(|pool| is_legacy && index == 0 && pool.is_known()) {
            if pool.gateways().next().is_none() {
                let problem =
                    format!("pool {} has no gateway, but CAPMOX requires one for NIC 0", pool.object.name());
                faults.push(Fault::fatal(
                    FaultKind::NoDefaultRoute,
                    Some(0),
                    problem,
                    "Give the pool a gateway.",
                ));
            }
        }
        for route in own.routes {
            let pool = route.pool.as_ref().and_then(|key| inventory.pool(key));
            routes.push(Rendered { route, nic: index, pool });
        }
    }
    if is_known && !is_legacy && routes.iter().all(|rendered| rendered.route.to.prefix_len() > 0) {
        let problem = "no pool of any NIC has a gateway, and no NIC has a default route".into();
        faults.push(Fault::fatal(
            FaultKind::NoDefaultRoute,
            None,
            problem,
            "Set a gateway on one of the pools that the NICs use.",
        ));
    }
    for (position, later) in routes.iter().enumerate() {
        let rivals =
            routes.iter().take(position).filter_map(|earlier| route_conflict(earlier, later, is_legacy));
        faults.extend(rivals.min_by_key(|fault| fault.gravity));
    }
    faults
}

fn route_conflict(a: &Rendered, b: &Rendered, is_legacy: bool) -> Option<Fault> {
    let metric = |rendered: &Rendered| rendered.route.metric.unwrap_or(0);
    let to = a.route.to;
    let is_tie = metric(a) == metric(b);
    let is_same_table = a.route.table == b.route.table;
    let is_generated = |route: &Rendered| route.pool.is_some_and(|pool| pool.generator.is_some());
    let takes_over = |winner: &Rendered, loser: &Rendered| {
        winner.route.metric.is_none() && is_generated(loser) && metric(winner) < metric(loser)
    };
    // v0.7 compares only the metrics that pools state, whatever their tables.
    let is_stated = |rendered: &Rendered| rendered.route.metric.is_some() && rendered.pool.is_some();
    let is_fatal = is_tie && if is_legacy { is_stated(a) && is_stated(b) } else { is_same_table };
    let is_surprising = is_same_table && (is_tie || takes_over(a, b) || takes_over(b, a));
    if to != b.route.to || !is_fatal && !is_surprising {
        return None;
    }
    let describe = |route: &Rendered| {
        let source = route.pool.map_or("a route".into(), |pool| format!("pool {}", pool.object.name()));
        format!("{source} on NIC {} (metric {})", route.nic, metric(route))
    };
    let what = match to.prefix_len() {
        0 => format!("an {} default route", Family::of(to.addr())),
        _ => format!("a route to {to}"),
    };
    let outcome = if is_tie { "" } else { ", and the route that has no metric set takes priority" };
    let advice = match [b, a].into_iter().filter(|it| !is_generated(it)).find_map(|it| it.pool) {
        Some(pool) => {
            let key = pool.key();
            let annotation = if is_legacy { OLD_METRIC } else { METRIC };
            let higher = metric(a).max(metric(b)).saturating_add(100);
            format!("Add the annotation {annotation}={higher} to {key}, or remove that pool's gateway.")
        }
        None => "Remove one of the two routes, or give it a different metric.".into(),
    };
    Some(Fault {
        kind: FaultKind::CompetingRoutes,
        gravity: if is_fatal { FaultSeverity::Fatal } else { FaultSeverity::Surprising },
        nic: Some(b.nic),
        problem: format!("{} and {} both provide {what}{outcome}", describe(a), describe(b)),
        advice,
    })
}
