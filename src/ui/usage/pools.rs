//! How full pools are, and who draws on them.

use std::collections::{BTreeMap, HashMap};

use anstyle::Style;
use serde::{Serialize, Serializer};

use super::{cell, spans_namespaces};
use crate::advice::words;
use crate::diagnose::audit::headroom::{Demand, Headroom};
use crate::diagnose::holds::Pools;
use crate::inventory::{Ledger, Pool};
use crate::net::{AddressRange, AddressSet};
use crate::object::{Key, Scope};
use crate::ui::{GREEN, RED, Table, Ui, YELLOW, plain, styled};

const BAR_WIDTH: usize = 10;
const MOST_RANGES: usize = 12;

/// A pool's recorded addresses, by namespace and cluster.
pub type Holders<'a> = BTreeMap<(&'a str, Option<&'a str>), AddressSet>;

/// A number of addresses. JSON has no integer for those of a /64, so they become a float.
#[derive(Clone, Copy)]
struct Count(u128);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match u64::try_from(self.0) {
            Ok(count) if count <= 1 << 53 => serializer.serialize_u64(count),
            _ => serializer.serialize_f64(self.0 as f64),
        }
    }
}

/// A count is null where the addresses live in another system, or the records could not be read.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage<'a> {
    #[serde(flatten)]
    key: &'a Key,
    total: Option<Count>,
    used: Option<Count>,
    free: Option<Count>,
    /// The part of `used` that is in use without a record.
    unrecorded: Option<Count>,
    waiting: Count,
    headroom: Option<Headroom>,
    /// What all its groups need to roll at once.
    rollout_needs: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid: Option<&'a str>,
    ranges: Vec<AddressRange>,
    free_ranges: Option<Vec<AddressRange>>,
    groups: Vec<GroupRow<'a>>,
    clusters: Vec<ClusterRow<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupRow<'a> {
    #[serde(flatten)]
    key: &'a Key,
    cluster: Option<&'a str>,
    replicas: u32,
    max_surge: u32,
    per_machine: Count,
    needs: Count,
    can_roll: Option<bool>,
}

#[derive(Serialize)]
struct ClusterRow<'a> {
    namespace: &'a str,
    /// Null for reservations, and whatever else belongs to no cluster.
    name: Option<&'a str>,
    used: Count,
}

pub fn holders<'a>(ledger: &'a Ledger<'a>) -> HashMap<&'a Key, Holders<'a>> {
    let mut all: HashMap<_, Holders> = HashMap::new();
    for (address, holdings) in ledger.iter() {
        for (holding, (pool, _)) in holdings.iter().filter_map(|holding| Some((holding, holding.entry?))) {
            all.entry(pool)
                .or_default()
                .entry((holding.namespace(), holding.cluster))
                .or_default()
                .insert(address);
        }
    }
    all
}

impl<'a> Usage<'a> {
    pub fn new(
        states: &Pools,
        pool: &'a Pool,
        demand: Option<&Demand<'a>>,
        holders: Option<&Holders<'a>>,
    ) -> Self {
        let (ledger, nobody) = (states.ledger, Demand::default());
        let (demand, free) = (demand.unwrap_or(&nobody), states.free_count(pool));
        let usable = pool.layout.as_ref().map(|layout| &layout.usable);
        let free_set = free.map(|_| ledger.free(pool));
        let taken = usable.zip(free_set.as_ref()).map(|(usable, free)| usable.without(free));
        let recorded = ledger.recorded(pool);
        let groups = demand.draws.iter().map(|draw| GroupRow {
            key: &draw.group.object.key,
            cluster: draw.group.cluster.as_deref(),
            replicas: draw.group.replicas,
            max_surge: draw.group.surge,
            per_machine: Count(draw.per_machine),
            needs: Count(draw.needs),
            can_roll: free.map(|free| draw.needs <= demand.spare(free)),
        });
        let clusters = holders.into_iter().flatten();
        Self {
            key: pool.key(),
            total: usable.map(|usable| Count(usable.size())),
            used: if usable.is_some() { taken.as_ref() } else { Some(&recorded) }
                .map(|set| Count(set.size())),
            free: free.map(Count),
            unrecorded: taken.map(|taken| Count(taken.without(&recorded).size())),
            waiting: Count(demand.waiting),
            headroom: free.and_then(|free| demand.headroom(free)),
            rollout_needs: Count(demand.needs()),
            network: pool.network(),
            invalid: pool.invalid.as_deref(),
            ranges: usable.into_iter().flat_map(AddressSet::ranges).collect(),
            free_ranges: free_set.map(|free| free.ranges().collect()),
            groups: groups.collect(),
            clusters: clusters
                .map(|(&(namespace, name), set)| ClusterRow { namespace, name, used: Count(set.size()) })
                .collect(),
        }
    }

    /// With `-c`, whether that cluster draws on the pool.
    pub fn serves(&self, scope: &Scope) -> bool {
        let groups = self.groups.iter().map(|group| (group.key.namespace.as_str(), group.cluster));
        let mut users = groups.chain(self.clusters.iter().map(|cluster| (cluster.namespace, cluster.name)));
        scope.cluster.is_none()
            || users.any(|(namespace, name)| scope.has_namespace(namespace) && scope.has_cluster(name))
    }

    fn bar(&self) -> String {
        let Some((used, total)) = self.used.zip(self.total).filter(|(_, total)| total.0 > 0) else {
            return String::new();
        };
        // Only a full pool shows as full, and only an empty one as empty.
        let share = used.0 as f64 / total.0 as f64;
        let filled = match (share * BAR_WIDTH as f64).round() as usize {
            _ if used.0 == 0 => 0,
            _ if used.0 == total.0 => BAR_WIDTH,
            filled => filled.clamp(1, BAR_WIDTH - 1),
        };
        let colour = if used.0 == total.0 {
            RED
        } else if share >= 0.8 {
            YELLOW
        } else {
            GREEN
        };
        format!("[{}{}]", styled(colour, "#".repeat(filled)), ".".repeat(BAR_WIDTH - filled))
    }

    fn verdict(&self) -> String {
        match self.headroom {
            _ if self.invalid.is_some() => styled(RED, "invalid"),
            Some(Headroom::Ok) => "ok".into(),
            Some(Headroom::OneAtATime) => styled(YELLOW, "one-at-a-time"),
            Some(Headroom::Short) => styled(RED, "short"),
            None => String::new(),
        }
    }
}

fn amount(count: Option<Count>) -> String {
    count.map_or_else(|| "?".into(), |count| words::amount(count.0))
}

pub fn table(pools: &[Usage], scope: &Scope, is_wide: bool) -> Table {
    let has_namespaces = spans_namespaces(scope, pools.iter().map(|pool| pool.key.namespace.as_str()));
    let headers = [
        "NAMESPACE",
        "NAME",
        "TOTAL",
        "USED",
        "FREE",
        "WAITING",
        "USAGE",
        "HEADROOM",
        "KIND",
        "NETWORK",
        "RANGES",
    ];
    let (skipped, columns) = (usize::from(!has_namespaces), if is_wide { 11 } else { 8 });
    let mut table = Table::new(headers.into_iter().take(columns).skip(skipped));
    let mut uses: HashMap<_, usize> = HashMap::new();
    pools.iter().for_each(|pool| *uses.entry(pool.key.path()).or_default() += 1);
    for pool in pools {
        let key = pool.key;
        let is_ambiguous = uses.get(&key.path()) > Some(&1)
            || !has_namespaces && uses.contains_key(&key.name) && !key.namespace.is_empty();
        let cells = [
            plain(&key.namespace),
            plain(if is_ambiguous { format!("{}/{}", key.kind, key.name) } else { key.name.clone() }),
            amount(pool.total),
            amount(pool.used),
            amount(pool.free),
            amount(Some(pool.waiting)),
            pool.bar(),
            pool.verdict(),
            plain(&key.kind),
            plain(cell(pool.network)),
            words::join(&pool.ranges, ","),
        ];
        table.styled_row(cells.into_iter().take(columns).skip(skipped));
    }
    table
}

pub fn detail(ui: &Ui, pool: &Usage, is_wide: bool) -> String {
    let ranges = |ranges: &[AddressRange]| match ranges {
        [] => "none".to_owned(),
        _ => words::some_of(ranges, if is_wide { usize::MAX } else { MOST_RANGES }),
    };
    let unrecorded = pool.unrecorded.filter(|count| count.0 > 0);
    let facts = [
        ("Pool:", Some(pool.key.to_string())),
        ("Network:", pool.network.map(str::to_owned)),
        ("Invalid:", pool.invalid.map(str::to_owned)),
        ("Addresses:", Some(pool.total.map_or("kept in another system".into(), |_| ranges(&pool.ranges)))),
        ("Free:", pool.free_ranges.as_deref().map(ranges)),
        (
            "Unrecorded:",
            unrecorded.map(|count| format!("{} in use, which it could hand out (see `check`)", count.0)),
        ),
    ];
    let fact = |(label, value): (&str, Option<String>)| {
        Some(ui.data_paragraph(&format!("{label:12}"), Style::new(), value?))
    };
    let here = Scope { namespace: Some(pool.key.namespace.clone()), ..Scope::default() };
    let mut parts = vec![
        facts.into_iter().filter_map(fact).collect(),
        table(std::slice::from_ref(pool), &here, false).render(true),
    ];
    let place = |namespace: &str, name: &str| {
        if pool.key.namespace.is_empty() { format!("{namespace}/{name}") } else { name.to_owned() }
    };
    if !pool.clusters.is_empty() {
        let mut clusters = Table::new(["CLUSTER", "RECORDED"]);
        for row in &pool.clusters {
            clusters.row([place(row.namespace, row.name.unwrap_or("(none)")), amount(Some(row.used))]);
        }
        parts.push(clusters.render(true));
    }
    if !pool.groups.is_empty() {
        let mut groups = Table::new(["GROUP", "REPLICAS", "SURGE", "NEEDS", "CAN-ROLL"]);
        for row in &pool.groups {
            groups.row([
                format!("{} {}", row.key.kind, place(&row.key.namespace, &row.key.name)),
                row.replicas.to_string(),
                row.max_surge.to_string(),
                amount(Some(row.needs)),
                row.can_roll.map_or("?", |can| if can { "yes" } else { "no" }).to_owned(),
            ]);
        }
        parts.push(groups.render(true));
    }
    parts.join("\n")
}
