//! `switch-port limit`: show and set the VLANs that a tenant may use.

use serde_json::json;

use super::load;
use crate::cli::flags::{Files, Selection, Writing};
use crate::cli::session::Session;
use crate::cli::{Context, write};
use crate::failure::{Exit, Failure, Result};
use crate::inventory::{Inventory, Scope};
use crate::load::Access;
use crate::net::vlan::VlanSet;
use crate::plan::lookup::{self, Name};
use crate::providers::{Topic, switching};
use crate::ui::ports::{self, LimitRow};

/// Show or set the VLANs that a namespace may use
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
    files: Files,
}

const EXAMPLES: &str = "\
Examples:
  # Every tenant's range, and what it uses
  kubectl netplan switch-port limit

  kubectl netplan switch-port limit team-a 100-199,300

  # VLAN 300 is a storage network that both use
  kubectl netplan switch-port limit team-b 200-300 --shared";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    let is_write = args.range.is_some() || args.remove;
    let mut loader = session.loader(if is_write { Access::Write } else { Access::Read })?;
    loader.add(&[Topic::Switching], None).await?;
    let Some(name) = &args.tenant else {
        return show(&session, &loader.inventory, &loader.inventory.switching.limited_tenants(), &args);
    };
    // Where only a tenant's own objects may be read, that need not be the context's namespace.
    let mut inventory = loader.inventory;
    load::add_tenant(&session, &mut inventory, &name.name).await?;
    if let Some(api) = session.api.as_ref().filter(|_| inventory.coverage.gap(&switching::QUOTA).is_some()) {
        crate::load::add_current(api, &switching::QUOTA, Some(&name.name), &mut inventory).await.ok();
    }
    if !is_write && !inventory.switching.allowances(&name.name).is_empty() {
        return show(&session, &inventory, &[&name.name], &args);
    }
    let scope =
        Scope { namespace: None, files_only: is_write && session.scope.files_only, ..Scope::default() };
    let tenants = inventory.switching.tenants.iter();
    let tenant = lookup::one(&inventory, &scope, ("namespace", Topic::Switching), name, tenants).map_err(
        |failure| Failure { message: failure.message.replace(" in any namespace", ""), ..failure },
    )?;
    if !is_write {
        return show(&session, &inventory, &[&name.name], &args);
    }
    let job = crate::plan::ports::limit::plan(&inventory, tenant, args.range, args.shared)?;
    write::execute(&session, &inventory, vec![job], &args.writing, write::Options::default()).await
}

fn show(session: &Session, inventory: &Inventory, tenants: &[&str], args: &Args) -> Result<Exit> {
    let rows: Vec<_> = tenants.iter().map(|name| LimitRow::new(&inventory.switching, name)).collect();
    if session
        .ui
        .structured(args.writing.output, &json!({"complete": inventory.is_complete(), "items": rows}))
    {
    } else if rows.is_empty() {
        session.ui.say("No namespace is known to have a VLAN limit.");
    } else {
        session.ui.data(&ports::limits(&rows, !args.no_headers));
    }
    rows.iter().flat_map(|row| &row.problems).for_each(|problem| session.ui.warn(problem));
    session.warn_of_gaps(inventory);
    Ok(Exit::Done)
}
