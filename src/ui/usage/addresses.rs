//! The output of `addresses`: a table of addresses with their users, or all that is known of one address.

use anstyle::Style;

use crate::advice::words;
use crate::inventory::UseKind;
use crate::model::addresses_in_use::{AddressInUse, Availability};
use crate::net::is_local_only;
use crate::object::{Key, Scope};
use crate::ui::table::{TableLayout, cell};
use crate::ui::{Table, Ui, plain};

impl AddressInUse<'_> {
    fn user_name(&self) -> String {
        let kind = self.used_by.kind.name().to_lowercase();
        match (self.machine, self.host, self.reason, self.claim) {
            (Some(machine), ..) => machine.to_owned(),
            (_, Some(host), ..) => format!("host/{host}"),
            (.., Some(reason), _) => format!("({reason})"),
            (.., Some(claim)) if kind != "cluster" => format!("claim/{claim}"),
            _ => format!(
                "{}/{}",
                if kind.ends_with("pool") && self.range.is_none() { "pool" } else { &kind },
                self.used_by.name
            ),
        }
    }
}

pub fn table(rows: &[AddressInUse], scope: &Scope, layout: TableLayout) -> Table {
    let is_wide = layout.is_wide;
    let namespaces = rows.iter().map(|it| &*it.used_by.namespace);
    let has_hosts = layout.is_csv || rows.iter().any(|row| row.host.is_some());
    let has_contexts = layout.is_csv || rows.iter().any(|row| row.context.is_some());
    let headers = format!(
        "ADDRESS HOLDER{} CLUSTER NIC POOL SOURCE{}",
        if has_hosts { " HOST" } else { "" },
        if has_contexts { " CONTEXT" } else { "" }
    );
    let mut table = Table::of_objects(&headers, "CLAIM NETWORK", layout, scope, namespaces)
        .with_headings(&[("HOLDER", "USED-BY"), ("SOURCE", "TYPE")])
        .dropping_if_narrow(&["CLUSTER", "HOST", "NIC", "POOL", "SOURCE"]);
    for row in rows {
        // A guest OS normally reports the address that it was given, so only `-o wide` mentions that.
        let is_telling = |it: &&UseKind| is_wide || **it == row.source || **it != UseKind::Reported;
        let is_preallocated = row.address_uses.iter().any(|address_use| address_use.is_preallocated());
        let name = |source: &UseKind| match source {
            UseKind::Pool if !layout.is_csv => "pool".to_owned(),
            UseKind::Reservation if is_preallocated && layout.is_csv => "pin".to_owned(),
            UseKind::Reservation if is_preallocated => "preallocated".to_owned(),
            _ => source.to_string(),
        };
        let sources = row.sources.iter().filter(is_telling).map(name);
        let address = row.range.map_or_else(|| row.address.to_string(), |range| range.to_string());
        let first = [row.used_by.namespace.clone(), address, row.user_name()];
        table.row(
            first
                .into_iter()
                .chain(has_hosts.then(|| cell(row.host)))
                .chain([
                    cell(row.cluster),
                    row.link.map_or_else(|| cell(row.nic), str::to_owned),
                    cell(row.pool),
                    words::join(sources, ","),
                ])
                .chain(has_contexts.then(|| cell(row.context)))
                .chain([cell(row.claim), cell(row.network)]),
        );
    }
    table
}

pub fn detail(ui: &Ui, verdict: &Availability, rows: &[AddressInUse]) -> String {
    let say = |sentence: String| ui.data_paragraph("", Style::new(), sentence);
    let address = verdict.address;
    let mut parts = Vec::new();
    for row in rows {
        let mut sentences: Vec<_> = row.address_uses.iter().map(ToString::to_string).collect();
        sentences.dedup();
        let network = row.network.map_or(String::new(), |name| format!(", on network {name}"));
        let chain: String = row.chain.iter().map(|key| format!("  {}\n", plain(key))).collect();
        parts.push(say(format!("{address} is {}{network}.", words::join(sentences, ", and "))) + &chain);
    }
    let list = |pools: &[&Key]| words::join(pools, " and ");
    if !verdict.unallocated_in.is_empty() {
        let pools = list(&verdict.unallocated_in);
        parts.push(say(format!("{address} is not allocated in {pools}, so it may be assigned again.")));
    }
    if !verdict.free_in.is_empty() {
        parts.push(say(format!("{address} is free in {}.", list(&verdict.free_in))));
    } else if rows.iter().all(|row| row.source == UseKind::Lease) {
        parts.push(say(match verdict.free {
            _ if is_local_only(address) => {
                format!("{address} is local to one host or link, so the plugin does not track its use.")
            }
            None => format!("No user of {address} was found, but the plugin could not check every possible user."),
            _ if verdict.pools.is_empty() => format!("{address} is not in use, and no pool can assign it."),
            _ => format!(
                "{address} is not in use, but it is a network or broadcast address of {}, so it cannot be assigned.",
                list(&verdict.pools)
            ),
        }));
    }
    parts.join("\n")
}
