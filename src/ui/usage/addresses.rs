//! Addresses with their holders, and the whole story of one.

use std::net::IpAddr;

use anstyle::Style;
use serde::Serialize;

use super::{cell, spans_namespaces};
use crate::advice::words;
use crate::diagnose::holds::Pools;
use crate::inventory::{Holding, Ledger, Source};
use crate::net::is_local_only;
use crate::object::{Key, Scope};
use crate::ui::{Table, Ui, plain};

/// All the evidence that one holder has one address.
#[derive(Serialize)]
pub struct Row<'a> {
    address: IpAddr,
    /// The firmest of `sources`.
    source: Source,
    sources: Vec<Source>,
    holder: &'a Key,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nic: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claim: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<&'a str>,
    /// The objects from the pool to the Cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    chain: Vec<&'a Key>,
    #[serde(skip)]
    holdings: Vec<&'a Holding<'a>>,
}

impl<'a> Row<'a> {
    pub fn all_at(ledger: &'a Ledger<'a>, scope: &Scope, address: IpAddr) -> Vec<Self> {
        let mut holdings: Vec<_> =
            ledger.at(address).iter().filter(|holding| ledger.is_in(holding, scope)).collect();
        // A pool is the holder of all that it sets aside, each for another claim.
        let holder = |holding: &Holding<'a>| (holding.holder, holding.entry.filter(|_| holding.is_pinned()));
        holdings.sort_by_key(|holding| (holder(holding), holding.source));
        let mut rows: Vec<_> = holdings
            .chunk_by(|a, b| holder(a) == holder(b))
            .filter_map(|group| Self::new(address, group))
            .collect();
        rows.sort_by_key(|row| row.source);
        rows
    }

    fn new(address: IpAddr, holdings: &[&'a Holding<'a>]) -> Option<Self> {
        let first = holdings.first()?;
        let mut sources: Vec<_> = holdings.iter().map(|holding| holding.source).collect();
        sources.dedup();
        Some(Self {
            address,
            source: first.source,
            sources,
            holder: first.holder,
            machine: holdings.iter().find_map(|holding| holding.machine),
            cluster: holdings.iter().find_map(|holding| holding.cluster),
            nic: holdings.iter().find_map(|holding| holding.nic),
            pool: first.entry.map(|(pool, _)| pool.name.as_str()),
            claim: first.entry.map(|(_, claim)| claim),
            reason: first.reason,
            network: first.network.declared(),
            chain: Vec::new(),
            holdings: holdings.to_vec(),
        })
    }

    pub fn trace(&mut self, ledger: &'a Ledger<'a>) {
        let (inventory, mut chain) = (ledger.inventory(), Vec::new());
        for holding in self.holdings.iter().filter(|holding| holding.entry.is_some()) {
            chain.extend(holding.entry.map(|(pool, _)| pool).into_iter().chain([&holding.witness.key]));
            let mut next = ledger
                .record_of(holding)
                .and_then(|record| Some(&inventory.claims.get(&record.claim)?.object));
            while let Some(object) = next.filter(|object| !chain.contains(&&object.key)) {
                chain.push(&object.key);
                next = object.owner_keys().find_map(|owner| Some(&inventory.links.get(&owner)?.object));
            }
        }
        let of_machine = ledger.fleet.view(self.holder).into_iter().flat_map(|view| view.objects());
        chain.extend(of_machine.map(|object| &object.key).collect::<Vec<_>>().into_iter().rev());
        chain.extend(self.holdings.iter().map(|holding| &holding.witness.key));
        chain.extend(self.holdings.iter().find_map(|holding| Some(&ledger.cluster_of(holding)?.object.key)));
        for key in chain {
            if !self.chain.contains(&key) {
                self.chain.push(key);
            }
        }
    }

    fn holder_name(&self) -> String {
        let kind = self.holder.kind.name().to_lowercase();
        match (self.machine, self.reason, self.claim) {
            (Some(machine), ..) => machine.to_owned(),
            (_, Some(reason), _) => format!("({reason})"),
            (_, _, Some(claim)) if kind != "cluster" => format!("claim/{claim}"),
            _ => format!("{}/{}", if kind.ends_with("pool") { "pool" } else { &kind }, self.holder.name),
        }
    }
}

pub fn table(rows: &[Row], scope: &Scope, is_wide: bool) -> Table {
    let has_namespaces = spans_namespaces(scope, rows.iter().map(|row| row.holder.namespace.as_str()));
    let headers = ["NAMESPACE", "ADDRESS", "HOLDER", "CLUSTER", "NIC", "POOL", "SOURCE", "CLAIM", "NETWORK"];
    let (skipped, columns) = (usize::from(!has_namespaces), if is_wide { 9 } else { 7 });
    let mut table = Table::new(headers.into_iter().take(columns).skip(skipped));
    for row in rows {
        // That a guest reports what it was given goes without saying.
        let sources = row
            .sources
            .iter()
            .filter(|source| is_wide || **source == row.source || **source != Source::Reported);
        let cells = [
            row.holder.namespace.clone(),
            row.address.to_string(),
            row.holder_name(),
            cell(row.cluster),
            cell(row.nic),
            cell(row.pool),
            words::join(sources, ","),
            cell(row.claim),
            cell(row.network),
        ];
        table.row(cells.into_iter().take(columns).skip(skipped));
    }
    table
}

/// Whether one address is free, and where.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict<'a> {
    address: IpAddr,
    /// Null when nothing that could be read holds it, but not everything could be read.
    free: Option<bool>,
    /// The pools that have it among their addresses.
    pools: Vec<&'a Key>,
    /// Those in which it is free.
    free_in: Vec<&'a Key>,
    /// Those that could hand it out although it is held.
    unrecorded_in: Vec<&'a Key>,
}

impl<'a> Verdict<'a> {
    pub fn new(ledger: &'a Ledger<'a>, address: IpAddr) -> Self {
        let (inventory, states) = (ledger.inventory(), Pools::new(ledger));
        let is_held = !ledger.at(address).is_empty();
        let free = (is_held || inventory.is_complete()).then_some(!is_held && !is_local_only(address));
        let mut verdict =
            Self { address, free, pools: Vec::new(), free_in: Vec::new(), unrecorded_in: Vec::new() };
        for pool in inventory.pools.iter().filter(|pool| pool.can_allocate(address)) {
            verdict.pools.push(pool.key());
            if inventory.is_complete() && ledger.free(pool).contains(address) {
                verdict.free_in.push(pool.key());
            } else if is_held && states.free_count(pool).is_some() && ledger.traps(pool).contains(address) {
                verdict.unrecorded_in.push(pool.key());
            }
        }
        verdict
    }
}

pub fn story(ui: &Ui, verdict: &Verdict, rows: &[Row]) -> String {
    let say = |sentence: String| ui.data_paragraph("", Style::new(), sentence);
    let (address, mut parts) = (verdict.address, Vec::new());
    for row in rows {
        let mut sentences: Vec<_> = row.holdings.iter().map(ToString::to_string).collect();
        sentences.dedup();
        let network = row.network.map_or(String::new(), |name| format!(", on network {name}"));
        let chain: String = row.chain.iter().map(|key| format!("  {}\n", plain(key))).collect();
        parts.push(say(format!("{address} is {}{network}.", words::join(sentences, ", and "))) + &chain);
    }
    let list = |pools: &[&Key]| words::join(pools, " and ");
    if !verdict.unrecorded_in.is_empty() {
        parts.push(say(format!(
            "It is not recorded in {}, which could hand it out.",
            list(&verdict.unrecorded_in)
        )));
    }
    if !verdict.free_in.is_empty() {
        parts.push(say(format!("{address} is free in {}.", list(&verdict.free_in))));
    } else if rows.is_empty() {
        parts.push(say(match verdict.free {
            _ if is_local_only(address) => {
                format!("{address} is local to a host or link, so its holders are not tracked.")
            }
            None => format!("No holder of {address} was found, but not everything could be read."),
            _ if verdict.pools.is_empty() => format!("Nothing holds {address}, and no pool hands it out."),
            _ => format!(
                "Nothing holds {address}, but it is a network or broadcast address of {}.",
                list(&verdict.pools)
            ),
        }));
    }
    parts.join("\n")
}
