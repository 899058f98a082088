//! The routes that CAPMOX renders: a default one for each address with a gateway, and the NICs' own.

use ipnet::IpNet;
use serde_json::Value;

use super::network::Network;
use super::pools::{METRIC, OLD_METRIC};
use crate::inventory::{Fault, FaultKind, Generated, Gravity, Inventory, Nic, Pool};
use crate::net::{Family, Route, has_variable, parse_address};
use crate::object::json;

const MAIN_TABLE: i64 = 254;

/// What a NIC's routes depend on, and its [`Nic`] does not say.
pub struct Routing {
    /// That of its VRF.
    table: i64,
    /// Its routes that [`read`] leaves out, and those of its VRF. Absent if one cannot be understood.
    others: Option<Vec<Destination>>,
}

/// No two routes of a machine may agree in all of this.
#[derive(Clone, Copy, PartialEq)]
struct Destination {
    table: i64,
    to: IpNet,
    metric: i64,
}

struct Rendered<'a> {
    destination: Destination,
    nic: usize,
    pool: Option<&'a Pool>,
    /// Somebody chose its metric.
    has_metric: bool,
}

/// Only a route that an edit can write back as it is.
pub fn read(route: &Value) -> Option<Route> {
    let is_plain = route.as_object()?.keys().all(|field| ["to", "via", "metric"].contains(&field.as_str()));
    let metric = route.get("metric").map_or(Some(0), Value::as_u64).filter(|_| is_plain)?;
    format!("{},{},{metric}", json::text(route, "/to")?, json::text(route, "/via")?).parse().ok()
}

fn destination(route: &Value, table: i64) -> Option<Destination> {
    let number = |field, default| route.get(field).map_or(Some(default), Value::as_i64);
    let to = match json::text(route, "/to")? {
        "default" | "all" => {
            let of_via = json::text(route, "/via").and_then(|via| parse_address(via).ok()).map(Family::of);
            let stated = if route.get("is6").is_some_and(|it| it == true) { Family::V6 } else { Family::V4 };
            of_via.unwrap_or(stated).everywhere()
        }
        to => to.parse().ok().or(parse_address(to).ok().map(IpNet::from))?,
    };
    let table = number("table", table).map(|own| if own == 0 { table } else { own })?;
    Some(Destination { table, to, metric: number("metric", 0)? })
}

impl Routing {
    pub fn read(device: &Value, nic: &Nic, index: usize, vrfs: &[Value]) -> Self {
        let is_it = |name: &Value| {
            nic.aliases.first().is_some_and(|net| name == net) || *name == nic.device_name(index)
        };
        let vrf = vrfs.iter().find(|vrf| json::items(vrf, "/interfaces").iter().any(is_it));
        let table = vrf.and_then(|vrf| vrf.get("table")?.as_i64()).unwrap_or(MAIN_TABLE);
        // A VRF's routes are counted once, with its first member.
        let of_vrf = vrf
            .filter(|vrf| json::items(vrf, "/interfaces").first().is_some_and(is_it))
            .map(|it| json::items(it, "/routes"));
        let own = json::items(device, "/routes").iter().filter(|route| read(route).is_none());
        let others = own.chain(of_vrf.into_iter().flatten()).map(|route| destination(route, table));
        let is_text = device.get("routes").is_some_and(Value::is_string);
        Self { table, others: others.collect::<Option<_>>().filter(|_| !is_text) }
    }
}

/// `Err` has the text of one that is no number.
fn metric_of(pool: &Pool, is_legacy: bool) -> Result<Option<i64>, &str> {
    let texts = [pool.object.annotation(METRIC).filter(|_| !is_legacy), pool.object.annotation(OLD_METRIC)];
    texts.into_iter().flatten().find(|it| !it.is_empty()).map(|it| it.parse().map_err(|_| it)).transpose()
}

pub fn faults(network: &Network, inventory: &Inventory, nics: &[Nic]) -> Vec<Fault> {
    let is_legacy = network.is_legacy(inventory);
    let (mut routes, mut faults, mut is_known) = (Vec::new(), Vec::new(), !nics.is_empty());
    for (index, (nic, device)) in nics.iter().zip(&network.devices).enumerate() {
        let Routing { table, others } = &device.routing;
        is_known &= others.is_some() && nic.generated != Generated::Unknown;
        for pool in &nic.pools {
            let is_whole = |it: &&Pool| it.is_known() && !metric_of(it, is_legacy).is_err_and(has_variable);
            let Some(pool) = inventory.pool(pool).filter(is_whole) else {
                is_known = false;
                continue;
            };
            let name = pool.object.name();
            match (pool.gateways().next(), metric_of(pool, is_legacy)) {
                (Some(gateway), Ok(metric)) => {
                    let to = Family::of(gateway).everywhere();
                    let destination = Destination { table: *table, to, metric: metric.unwrap_or(0) };
                    routes.push(Rendered {
                        destination,
                        nic: index,
                        pool: Some(pool),
                        has_metric: metric.is_some(),
                    });
                }
                (Some(_), Err(text)) => {
                    is_known = false;
                    let problem = format!("the metric {text:?} of pool {name} is not a number");
                    faults.push(Fault::fatal(
                        FaultKind::Invalid,
                        Some(index),
                        problem,
                        "Mend the pool's annotation.",
                    ));
                }
                (None, _) if is_legacy && index == 0 => {
                    let problem = format!("pool {name} has no gateway, which NIC 0 must have");
                    faults.push(Fault::fatal(
                        FaultKind::NoDefaultRoute,
                        Some(0),
                        problem,
                        "Give the pool a gateway.",
                    ));
                }
                (None, _) => {}
            }
        }
        let own =
            nic.routes.iter().map(|it| Destination { table: *table, to: it.to, metric: it.metric.into() });
        let own = own.chain(others.iter().flatten().copied());
        routes.extend(own.map(|destination| Rendered {
            destination,
            nic: index,
            pool: None,
            has_metric: true,
        }));
    }
    if is_known && !is_legacy && routes.iter().all(|route| route.destination.to.prefix_len() > 0) {
        let problem = "none of its pools has a gateway, and it has no default route".into();
        faults.push(Fault::fatal(
            FaultKind::NoDefaultRoute,
            None,
            problem,
            "Give one of its pools a gateway.",
        ));
    }
    for (position, later) in routes.iter().enumerate() {
        let rivals =
            routes.iter().take(position).filter_map(|earlier| competition(earlier, later, is_legacy));
        faults.extend(rivals.min_by_key(|fault| fault.gravity));
    }
    faults
}

fn competition(a: &Rendered, b: &Rendered, is_legacy: bool) -> Option<Fault> {
    let (Destination { table, to, metric }, other) = (a.destination, b.destination);
    let (is_tie, is_same_table) = (metric == other.metric, table == other.table);
    let is_generated = |route: &Rendered| route.pool.is_some_and(|pool| pool.generator.is_some());
    let takes_over = |winner: &Rendered, loser: &Rendered| {
        !winner.has_metric && is_generated(loser) && winner.destination.metric < loser.destination.metric
    };
    // v0.7 compares only the metrics that pools state, whatever their tables.
    let is_stated = |route: &Rendered| route.has_metric && route.pool.is_some();
    let is_fatal = is_tie && if is_legacy { is_stated(a) && is_stated(b) } else { is_same_table };
    let is_surprising = is_same_table && (is_tie || takes_over(a, b) || takes_over(b, a));
    if to != other.to || !is_fatal && !is_surprising {
        return None;
    }
    let describe = |route: &Rendered| {
        let source = route.pool.map_or("a route".into(), |pool| format!("pool {}", pool.object.name()));
        format!("{source} on NIC {} (metric {})", route.nic, route.destination.metric)
    };
    let what = match to.prefix_len() {
        0 => format!("an {} default route", Family::of(to.addr())),
        _ => format!("a route to {to}"),
    };
    let outcome = if is_tie { "" } else { ", and the one without a metric of its own wins" };
    let cure = match [b, a].into_iter().filter(|it| !is_generated(it)).find_map(|it| it.pool) {
        Some(pool) => {
            let (key, annotation) = (pool.key(), if is_legacy { OLD_METRIC } else { METRIC });
            let higher = metric.max(other.metric).saturating_add(100);
            format!("Annotate {key} {annotation}={higher}, or take its gateway away.")
        }
        None => "Remove one of them, or give it another metric.".into(),
    };
    Some(Fault {
        kind: FaultKind::CompetingRoutes,
        gravity: if is_fatal { Gravity::Fatal } else { Gravity::Surprising },
        nic: Some(b.nic),
        problem: format!("{} and {} both give it {what}{outcome}", describe(a), describe(b)),
        cure,
    })
}
