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
use crate::plan::ports::limit::{self, Sharing};
use crate::providers::KindGroup;
use crate::ui::table::TableLayout;
use crate::ui::{Format, ports};

/// Show or set the VLANs that a namespace may use
///
/// No other namespace may use those VLANs, unless they are shared. The limit is stored in an annotation on the
/// Namespace. Changing a limit changes no switch port.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| output.value_parser(formats(&[Format::Csv]))))]
pub struct Args {
    /// The namespace whose limit to show or set [default: show every namespace that has a limit or hosts]
    #[arg(value_name = "NAMESPACE")]
    tenant: Option<Name>,
    /// The VLANs that the namespace may use from now on, such as 100-199,300
    range: Option<VlanSet>,
    /// Let other namespaces use these VLANs of the limit too [default: the VLANs that other limits have, or else
    /// the whole limit]
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, requires = "range")]
    shared: Option<Option<VlanSet>>,
    /// Remove the namespace's VLAN limit
    #[arg(long, requires = "tenant", conflicts_with = "range")]
    remove: bool,
    /// Do not print the table's headings
    #[arg(long, conflicts_with_all = ["range", "remove"])]
    no_headers: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Show each namespace's limit and the VLANs that it uses
  kubectl netplan switch-port limit

  # Allow namespace team-a to use VLANs 100 to 199 and 300
  kubectl netplan switch-port limit team-a 100-199,300

  # Let team-b use VLAN 300 too, for a shared storage network
  kubectl netplan switch-port limit team-b 200-300 --shared";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open_any(context, &args.files, &Selection::default()).await?;
    if args.range.is_some() || args.remove {
        if args.writing.output == Some(Format::Csv) {
            return Err(unusable!("-o csv works only for showing limits, not for changing a limit")
                .hint("Use -o json, or leave out -o."));
        }
        return write::run(&session, &args).await;
    }
    let mut needs = args.needs();
    if args.tenant.is_none() {
        // A tenant may be allowed to read its own Namespace, but not to list all of them.
        needs.push(Need::Tenant(&session.home));
    }
    let inventory = session.load(Access::Read, &needs).await?;
    let Some(name) = &args.tenant else {
        return show(&session, &inventory, None, &args);
    };
    if inventory.switching.vlan_limits(&name.name).is_empty() {
        lookup::one::<Tenant>(&inventory, &Scope::default(), name)?;
    }
    show(&session, &inventory, Some(&name.name), &args)
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: false, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        let all = Need::Everywhere(&[KindGroup::Switching, KindGroup::Quotas, KindGroup::Namespaces]);
        [all, Need::SharedSwitches, Need::Optional(KindGroup::Hosts), Need::Optional(KindGroup::Hardware)]
            .into_iter()
            .chain(self.tenant.as_ref().map(|name| Need::Tenant(&name.name)))
            .collect()
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let scope = Scope { files_only: session.scope.files_only, ..Scope::default() };
        let sharing = match &self.shared {
            None => Sharing::None,
            Some(None) => Sharing::Implied,
            Some(Some(vlans)) => Sharing::Only(vlans.clone()),
        };
        let plan = |name| {
            let tenant = lookup::one(inventory, &scope, name)?;
            match &self.range {
                Some(vlans) => limit::set(&Fabric::new(inventory), tenant, vlans, &sharing),
                None => limit::remove(tenant),
            }
        };
        self.tenant.iter().map(plan).collect()
    }
}

fn show(session: &Session, inventory: &Inventory, tenant: Option<&str>, args: &Args) -> Result<Exit> {
    let fabric = Fabric::new(inventory);
    let rows = LimitRow::all(&fabric, tenant);
    let listing = json!({"complete": inventory.is_complete(), "items": rows});
    let layout = TableLayout::new(session.ui, args.writing.output, !args.no_headers);
    if session.ui.structured(args.writing.output, &listing) {
    } else if rows.is_empty() && !layout.is_csv {
        session.ui.say(format!("No namespace has a VLAN limit{}.", inventory.caveat()));
    } else {
        session.ui.data(&ports::limits(&rows, layout));
    }
    for problem in rows.iter().flat_map(|row| &row.problems) {
        session.ui.warn(format!("No VLAN is allowed until the limit is corrected, because {problem}."));
    }
    session.warn_of_gaps(inventory);
    Ok(Exit::Done)
}
