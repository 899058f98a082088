//! `switch-port limit`: show and set the VLANs that a tenant may use.

use serde_json::json;

use crate::advice::{Exit, Result, unusable};
use crate::cli::Context;
use crate::cli::flags::{EditedFiles, Selection, Writing, formats};
use crate::cli::session::Session;
use crate::cli::write::{self, Flags, WriteCommand};
use crate::inventory::Inventory;
use crate::inventory::switching::{Fabric, Tenant};
use crate::load::{Access, Need};
use crate::model::lookup;
use crate::model::port_list::LimitRow;
use crate::net::vlan::VlanSet;
use crate::object::{Name, Scope};
use crate::plan::Job;
use crate::plan::ports::limit;
use crate::providers::KindGroup;
use crate::ui::table::Layout;
use crate::ui::{Format, ports};

/// Show or set the VLANs that a namespace may use
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| output.value_parser(formats(&[Format::Csv]))))]
pub struct Args {
    /// The tenant's namespace [default: show every limit]
    #[arg(value_name = "NAMESPACE")]
    tenant: Option<Name>,
    /// Its new range, like 100-199,300
    range: Option<VlanSet>,
    /// Allow the range to overlap another tenant's
    #[arg(long, requires = "range")]
    shared: bool,
    /// Lift the limit
    #[arg(long, requires = "tenant", conflicts_with = "range")]
    remove: bool,
    /// Print the table's rows alone
    #[arg(long, conflicts_with_all = ["range", "remove"])]
    no_headers: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Every tenant's range, and what it uses
  kubectl netplan switch-port limit

  kubectl netplan switch-port limit team-a 100-199,300

  # VLAN 300 is a storage network that both use
  kubectl netplan switch-port limit team-b 200-300 --shared";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open_any(context, &args.files, &Selection::default()).await?;
    if args.range.is_some() || args.remove {
        if args.writing.output == Some(Format::Csv) {
            return Err(unusable!("-o csv is for showing limits, not for changing one").hint("use -o json"));
        }
        return write::run(&session, &args).await;
    }
    let inventory = session.load(Access::Read, &args.needs()).await?;
    let Some(name) = &args.tenant else {
        return show(&session, &inventory, &inventory.switching.limited_tenants(), &args);
    };
    if inventory.switching.allowances(&name.name).is_empty() {
        lookup::one::<Tenant>(&inventory, &Scope::default(), name)?;
    }
    show(&session, &inventory, &[&name.name], &args)
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: false, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        let all = Need::Everywhere(&[KindGroup::Switching, KindGroup::Quotas, KindGroup::Namespaces]);
        [all, Need::SharedSwitches]
            .into_iter()
            .chain(self.tenant.as_ref().map(|name| Need::Tenant(&name.name)))
            .collect()
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let scope = Scope { files_only: session.scope.files_only, ..Scope::default() };
        let plan = |name| {
            limit::plan(inventory, lookup::one(inventory, &scope, name)?, self.range.clone(), self.shared)
        };
        self.tenant.iter().map(plan).collect()
    }
}

fn show(session: &Session, inventory: &Inventory, tenants: &[&str], args: &Args) -> Result<Exit> {
    let fabric = Fabric::new(inventory);
    let rows: Vec<_> = tenants.iter().map(|name| LimitRow::new(&fabric, name)).collect();
    let listing = json!({"complete": inventory.is_complete(), "items": rows});
    let layout = Layout::new(session.ui, args.writing.output, !args.no_headers);
    if session.ui.structured(args.writing.output, &listing) {
    } else if rows.is_empty() && !layout.is_csv {
        session.ui.say("No namespace is known to have a VLAN limit.");
    } else {
        session.ui.data(&ports::limits(&rows, layout));
    }
    rows.iter().flat_map(|row| &row.problems).for_each(|problem| session.ui.warn(problem));
    session.warn_of_gaps(inventory);
    Ok(Exit::Done)
}
