//! `switch-port limit`: show and set the VLANs that a tenant may use.

use serde_json::json;

use super::load;
use crate::advice::{Exit, Result};
use crate::cli::flags::{Files, Selection, Writing};
use crate::cli::session::Session;
use crate::cli::{Context, write};
use crate::inventory::Inventory;
use crate::inventory::switching::Tenant;
use crate::load::Access;
use crate::model::lookup;
use crate::model::port_list::LimitRow;
use crate::net::vlan::VlanSet;
use crate::object::{Name, Scope};
use crate::providers::{Topic, switching};
use crate::store::unless_forbidden;
use crate::ui::ports;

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
    let inventory = read(&session, &args, is_write).await?;
    let Some(name) = &args.tenant else {
        return show(&session, &inventory, &inventory.switching.limited_tenants(), &args);
    };
    if !is_write && !inventory.switching.allowances(&name.name).is_empty() {
        return show(&session, &inventory, &[&name.name], &args);
    }
    if !is_write {
        find(&session, &inventory, name, false)?;
        return show(&session, &inventory, &[&name.name], &args);
    }
    let plan = |inventory: &Inventory| {
        let tenant = find(&session, inventory, name, true)?;
        Ok(vec![crate::plan::ports::limit::plan(inventory, tenant, args.range.clone(), args.shared)?])
    };
    let plan_again = async || plan(&read(&session, &args, true).await?);
    write::execute(
        &session,
        &inventory,
        plan(&inventory)?,
        plan_again,
        &args.writing,
        write::Options::default(),
    )
    .await
}

async fn read(session: &Session<'_>, args: &Args, is_write: bool) -> Result<Inventory> {
    let mut loader = session.loader(if is_write { Access::Write } else { Access::Read })?;
    loader.add(&[Topic::Switching], None).await?;
    let mut inventory = loader.inventory;
    let Some(name) = &args.tenant else { return Ok(inventory) };
    // Where only a tenant's own objects may be read, that need not be the context's namespace.
    load::add_tenant(session, &mut inventory, &name.name).await?;
    let is_forbidden = inventory.coverage.gap(&switching::QUOTA).is_some_and(|gap| gap.is_forbidden);
    if let Some(api) = session.api.as_ref().filter(|_| is_forbidden) {
        unless_forbidden(
            crate::load::add_current(api, &switching::QUOTA, Some(&name.name), &mut inventory).await,
        )?;
    }
    Ok(inventory)
}

fn find<'a>(session: &Session, inventory: &'a Inventory, name: &Name, is_write: bool) -> Result<&'a Tenant> {
    let scope =
        Scope { namespace: None, files_only: is_write && session.scope.files_only, ..Scope::default() };
    lookup::one(inventory, &scope, ("namespace", Topic::Switching), name, inventory.switching.tenants.iter())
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
