//! `switch-port set --from-csv`: record the cabling of many hosts.

use std::collections::BTreeMap;
use std::path::Path;

use super::change::{Action, Change};
use super::flags::{Common, require_api};
use super::set::word;
use crate::advice::{Exit, Failure, Result, refusal, unusable, words};
use crate::cli::session::Session;
use crate::cli::write::{self, Flags, WriteCommand};
use crate::cli::{Context, csv_rows};
use crate::inventory::Inventory;
use crate::inventory::switching::{Fabric, NicId, Typed};
use crate::load::Need;
use crate::model::lookup;
use crate::object::{Key, Name, Scope};
use crate::plan::Job;
use crate::plan::ports::PortRequest;
use crate::sheet::{self, CablingRow, Sheet};

struct FromSheet<'a> {
    change: Change<'a>,
    sheet: Sheet<CablingRow>,
    failures: Vec<Failure>,
    /// The lines of each host's rows.
    lines: BTreeMap<Key, Vec<u64>>,
}

struct Cable {
    line: u64,
    host: Key,
    nic: NicId,
    typed: Typed,
}

pub async fn run(context: &Context, common: &Common, path: &Path) -> Result<Exit> {
    let sheet = sheet::read(path).map_err(Failure::unusable)?;
    csv_rows::warn_of_ignored_columns(&context.ui, &sheet, "host, namespace, nic, mac, switch and port");
    let session = Session::open_any(context, &common.files, &common.selection).await?;
    let mut change = Change { common, action: Action::RecordCabling, targets: Vec::new() };
    let inventory = write::load(&session, &change).await?;
    require_api(&inventory, common.api)?;
    let fabric = Fabric::new(&inventory);
    let (cables, mut failures) = csv_rows::requests(&sheet, &session.scope, |row, scope, explains| {
        cable(&fabric, scope, row, explains)
    });
    let mut by_host: BTreeMap<Key, Vec<Cable>> = BTreeMap::new();
    for cable in cables {
        let of_host = by_host.entry(cable.host.clone()).or_default();
        match of_host.iter().find(|other| other.nic.is(&cable.nic)) {
            Some(other) if other.typed == cable.typed => {}
            Some(other) => failures.push(
                refusal!(
                    "line {}: {} of {} has another port on line {}",
                    cable.line,
                    cable.nic,
                    cable.host,
                    other.line
                )
                .at_line(Some(cable.line)),
            ),
            None => of_host.push(cable),
        }
    }
    let mut lines = BTreeMap::new();
    for (host, cables) in by_host {
        lines.insert(host.clone(), cables.iter().map(|cable| cable.line).collect());
        let nics = cables.into_iter().map(|cable| (cable.nic, Some(cable.typed))).collect();
        change.targets.push((host, PortRequest { nics, ..common.request() }));
    }
    write::run_on(&session, &inventory, &FromSheet { change, sheet, failures, lines }).await
}

fn cable(fabric: &Fabric, scope: &Scope, row: &CablingRow, explains: bool) -> Result<Cable> {
    let name = Name::bare(&row.host);
    let hosts = &fabric.switching().hosts;
    let in_namespace = scope.namespace.as_ref().map(|namespace| hosts.named(namespace, &row.host).next());
    let host = match in_namespace {
        Some(Some(host)) if scope.reaches(&host.object) => host,
        Some(_) if !explains => return Err(refusal!("there is no BareMetalHost {name} {}", scope.place())),
        _ => lookup::one(fabric.inventory, scope, &name)?,
    };
    let typed_nic: NicId =
        row.nic.parse().map_err(|problem| unusable!("the NIC {:?}: {problem}", row.nic))?;
    let view = fabric.host(&host.object.key);
    let known = |nic: &NicId| Some(&view?.port(nic)?.nic);
    // People and spreadsheets capitalise names.
    let in_lower_case = NicId { name: typed_nic.name.as_deref().map(str::to_lowercase), ..typed_nic.clone() };
    let nic = known(&typed_nic).or_else(|| known(&in_lower_case)).unwrap_or(&typed_nic).clone();
    if let Some((given, own)) = row.mac.zip(nic.mac).filter(|(given, own)| given != own) {
        return Err(refusal!("{nic} of {} has the MAC address {own}, not {given}", host.object.key)
            .hint("Correct the NIC's name or its MAC address."));
    }
    let name_in =
        |what: &str, cell: &str| word(cell).map_err(|problem| unusable!("the {what} {cell:?}: {problem}"));
    let typed = Typed { switch: name_in("switch", &row.switch)?, port: name_in("port", &row.port)? };
    Ok(Cable {
        line: row.line,
        host: host.object.key.clone(),
        nic: NicId { mac: nic.mac.or(row.mac), ..nic },
        typed,
    })
}

impl WriteCommand for FromSheet<'_> {
    fn flags(&self) -> Flags<'_> {
        self.change.flags()
    }

    fn needs(&self) -> Vec<Need<'_>> {
        self.change.needs()
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        self.change.plan_each(session, inventory)
    }

    fn review(&self, _: &Session, _: &Inventory, jobs: &[Job]) -> Result<()> {
        let refusal = |job: &Job| {
            let lines = self.lines.get(&job.subject)?;
            let place = format!("{} {}", if lines.len() == 1 { "line" } else { "lines" }, words::list(lines));
            Some(job.refusal.clone()?.about(&job.name).about(place).at_line(lines.first().copied()))
        };
        csv_rows::refuse(
            &self.sheet,
            self.failures.iter().cloned().chain(jobs.iter().filter_map(refusal)).collect(),
        )
    }
}
