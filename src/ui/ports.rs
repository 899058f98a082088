//! Switch ports as a table and as a map, and tenants' limits.

use std::collections::BTreeMap;

use anstyle::Style;
use console::measure_text_width;

use super::table::{TableLayout, cell};
use super::{BOLD, CYAN, DIM, GREEN, RED, Table, Ui, YELLOW, plain, styled};
use crate::advice::words;
use crate::inventory::switching::{CablingSource, PortState};
use crate::model::port_list::{LimitRow, PortRow};
use crate::object::Key;

impl PortRow<'_> {
    fn owner(&self) -> String {
        let port = self.switch_port.map(|key| format!("port/{}", key.name));
        self.host.map(str::to_owned).or(port).unwrap_or_default()
    }

    fn state_cell(&self, state: String) -> String {
        let state = (self.state != PortState::Unattached).then_some(state);
        let all = words::join(state.iter().map(String::as_str).chain(self.marks.iter().copied()), ",");
        if all.is_empty() { all } else { styled(self.style(), all) }
    }

    fn style(&self) -> Style {
        match self.state {
            PortState::Applied => GREEN,
            PortState::Failed => RED,
            PortState::Staged | PortState::Pending | PortState::Inert | PortState::Unverified => YELLOW,
            PortState::Unattached => DIM,
        }
    }
}

pub fn table(rows: &[PortRow], has_namespaces: bool, layout: TableLayout) -> String {
    type Column = (&'static str, fn(&PortRow) -> String);
    let state: fn(&PortRow) -> String = if layout.is_csv {
        |row| row.state_cell(row.state.keyword())
    } else {
        |row| row.state_cell(row.state.to_string())
    };
    let mut columns: Vec<Column> = vec![
        ("NAMESPACE", |row| plain(row.namespace)),
        ("HOST", |row| plain(row.owner())),
        ("NIC", |row| row.nic.map_or_else(|| cell(row.mac), plain)),
        ("MAC", |row| cell(row.mac)),
        ("SWITCH", |row| cell(row.switch)),
        ("PORT", |row| cell(row.port)),
        ("WIRING", |row| match row.cabling {
            Some(CablingSource::Lldp) => "LLDP".into(),
            Some(CablingSource::Typed) => "typed".into(),
            Some(CablingSource::Switch) | None => String::new(),
        }),
        ("MODE", |row| cell(row.setting.map(|setting| setting.mode))),
        ("NATIVE", |row| cell(row.setting.and_then(|setting| setting.native))),
        ("TAGGED", |row| cell(row.setting.map(|setting| &setting.tagged))),
        ("STATE", state),
    ];
    if layout.is_wide {
        columns.extend::<[Column; 9]>([
            ("MTU", |row| cell(row.setting.and_then(|setting| setting.mtu))),
            ("BOOT", |row| cell(row.boot.then_some("yes"))),
            ("MACHINE", |row| cell(row.machine)),
            ("SWITCHPORT", |row| cell(row.switch_port.map(Key::path))),
            ("ATTACHMENT", |row| cell(row.attachment.map(Key::path))),
            ("VNI", |row| match (row.vnis.unwrap_or_default(), row.setting) {
                ([only], Some(setting)) if setting.tagged.is_empty() => only.vni.to_string(),
                (mappings, _) => words::join(mappings, ","),
            }),
            ("BOND", |row| cell(row.bond.map(|bond| &bond.name))),
            ("ADMIN", |row| cell(row.admin_state)),
            ("LINK", |row| cell(row.link_state)),
        ]);
    }
    columns.retain(|(header, _)| *header != "NAMESPACE" || has_namespaces || layout.is_csv);
    let mut table = Table::new(columns.iter().map(|(header, _)| *header));
    rows.iter().for_each(|row| table.styled_row(columns.iter().map(|(_, cell)| cell(row))));
    table.with_headings(&[("WIRING", "CABLING")]).dropping_if_narrow(&["MAC", "MODE", "WIRING"]).print(layout)
}

/// Why ports are not applied: each reason once, with the ports that it is about.
pub fn reasons(ui: &Ui, rows: &[PortRow]) -> String {
    let mut groups: BTreeMap<_, Vec<&PortRow>> = BTreeMap::new();
    for (row, message) in rows.iter().filter_map(|row| Some((row, row.message.as_ref()?))) {
        groups.entry((row.state.to_string(), message)).or_default().push(row);
    }
    let lines = groups.into_iter().map(|((state, message), rows)| {
        let names = rows.iter().map(|row| format!("{} {}", row.owner(), cell(row.nic)).trim_end().to_owned());
        let style = rows.first().map_or(DIM, |row| row.style());
        ui.paragraph(&format!("{state}: "), style, format!("{}: {message}", words::some_of(names, 3)))
    });
    lines.collect()
}

/// Each switch with its ports, grouped by what they carry.
pub fn map(rows: &[PortRow], width: Option<usize>) -> String {
    let mut switches: BTreeMap<_, Vec<&PortRow>> = BTreeMap::new();
    for (row, switch) in rows.iter().filter_map(|row| Some((row, row.switch?))) {
        switches.entry(natural(switch)).or_default().push(row);
    }
    let mut blocks = Vec::new();
    for mut rows in switches.into_values() {
        rows.sort_by_cached_key(|row| natural(row.port.unwrap_or_default()));
        let name = rows.first().and_then(|row| row.switch).unwrap_or_default();
        let mut text = format!("{} ({})\n", styled(BOLD, name), words::count(rows.len(), "port"));
        let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for row in rows {
            let label = match (row.setting, row.attachment) {
                (Some(setting), _) => setting.to_string(),
                (None, Some(_)) => "VLANs unknown".into(),
                (None, None) => "no VLANs set".into(),
            };
            let mut item = cell(row.port);
            item.extend(row.host.map(|host| format!(" {}", styled(DIM, host))));
            if !matches!(row.state, PortState::Applied | PortState::Unattached) {
                item += &format!(" {}", styled(row.style(), format!("({})", row.state)));
            }
            item.extend(row.marks.iter().map(|mark| format!(" ({mark})")));
            let order = (row.setting.is_none(), row.setting.and_then(|setting| setting.native));
            groups.entry((order, label)).or_default().push(item);
        }
        for ((_, label), items) in groups {
            text += &format!("  {}\n{}", styled(CYAN, label), grid(&items, width.unwrap_or(80)));
        }
        blocks.push(text);
    }
    let unwired = rows.iter().filter(|row| row.switch.is_none()).count();
    blocks.extend((unwired > 0).then(|| format!("Switch port unknown: {}\n", words::count(unwired, "NIC"))));
    blocks.join("\n")
}

fn grid(items: &[String], width: usize) -> String {
    let widest = items.iter().map(|item| measure_text_width(item)).max().unwrap_or_default() + 3;
    let mut table = Table::new([]);
    items.chunks((width.saturating_sub(1) / widest).max(1)).for_each(|row| table.styled_row(row.to_vec()));
    table.render(false).lines().map(|line| format!("    {line}\n")).collect()
}

/// Sorts `Ethernet1/9` before `Ethernet1/10`.
pub fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (run.iter().filter(|byte| byte.is_ascii_digit()).count(), run.to_vec())).collect()
}

pub fn limits(rows: &[LimitRow], layout: TableLayout) -> String {
    let shows_shared = !layout.is_csv && rows.iter().any(|row| !row.shared.is_empty());
    let mut table = Table::new(
        ["NAMESPACE", "VLANS", "USED", "SET BY"].into_iter().chain(shows_shared.then_some("SHARED")),
    );
    for row in rows {
        let vlans = match &row.vlans {
            None if row.is_shut_out && !layout.is_csv => "any unassigned".into(),
            None => "any".into(),
            Some(vlans) if vlans.is_empty() => "none".into(),
            Some(vlans) => vlans.to_string(),
        };
        let source =
            |key: &Key| if key.namespace.is_empty() { "annotation".into() } else { key.kind.to_string() };
        let sources = row.sources.iter().map(source);
        let used = if layout.is_csv || !row.may_use_more {
            row.used.to_string()
        } else if row.used.is_empty() {
            "unknown".to_owned()
        } else {
            format!("at least {}", row.used)
        };
        let cells = [row.namespace.to_owned(), vlans, used, words::join(sources, ",")];
        table.row(cells.into_iter().chain(shows_shared.then(|| row.shared.to_string())));
    }
    table.with_headings(&[("SET BY", "SET-BY")]).dropping_if_narrow(&["SET BY"]).print(layout)
}
