//! `reserve`: reserve an address by hand, or allocate the addresses that are in use but not allocated.

use super::Context;
use super::flags::{AllocationFlags, EditedFiles, Selection, Writing};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result, unusable};
use crate::inventory::{Inventory, KnownAddresses, Pool};
use crate::load::Need;
use crate::model::lookup;
use crate::net::AddressRange;
use crate::object::{Name, Scope};
use crate::plan::reserve::{Reservation, ReservePlanner};
use crate::plan::{Job, ownership};

const LONGEST_REASON: usize = 256;

/// Reserve addresses of a pool, so that no Machine gets them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The pool, as NAME or KIND/NAME
    #[arg(long, required_unless_present = "sweep")]
    pool: Option<Name>,
    /// The addresses to reserve: IP, FIRST-LAST or CIDR [default: the highest free address]
    #[arg(long, value_name = "RANGE", value_parser = AddressRange::exact)]
    address: Option<AddressRange>,
    /// What the address is for. Without --address, repeating a reason returns the same address
    #[arg(long, value_name = "TEXT", value_parser = reason, required_unless_present = "sweep")]
    reason: Option<String>,
    /// Reserve the address even if a Machine reports that it is using the address
    #[arg(long, requires = "address")]
    in_use: bool,
    /// Create IPAddresses for static addresses and endpoints that are in use, so that no pool assigns them
    /// again
    #[arg(long, group = "sweep", conflicts_with_all = ["address", "reason", "in_use"])]
    unrecorded: bool,
    /// Add missing ownerReferences and labels to IPAddressClaims, so that `clusterctl move` includes them
    #[arg(long, group = "sweep", conflicts_with_all = ["address", "reason", "in_use", "manifests"])]
    attach: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    allocation_flags: AllocationFlags,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Reserve one address
  kubectl netplan reserve --pool nodes --address 192.0.2.50 --reason NFS

  # Reserve a block, for example for a load balancer
  kubectl netplan reserve --pool nodes --address 192.0.2.64/28 --reason ingress

  # Reserve any free address, to be moved and freed together with Cluster edge
  kubectl netplan reserve --pool nodes --reason ingress -n prod -c edge

  # Keep all pools from assigning static addresses and endpoints that are in use
  kubectl netplan reserve --unrecorded -A

  # Prepare the IPAddressClaims of a namespace for clusterctl move
  kubectl netplan reserve --attach -n prod";

fn reason(text: &str) -> Result<String, String> {
    let text = text.trim();
    let fits = (1..=LONGEST_REASON).contains(&text.chars().count());
    fits.then(|| text.to_owned())
        .ok_or_else(|| format!("the reason must have 1 to {LONGEST_REASON} characters"))
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    if args.reason.is_some() && (args.selection.all_namespaces || args.selection.selector.is_some()) {
        return Err(unusable!("-A and -l can be used only with --unrecorded or --attach")
            .hint("Give the pool's namespace with -n."));
    }
    write::run(&Session::open(context, &args.files, &args.selection).await?, &args).await
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        let without_controller = self.allocation_flags.without_controller;
        Flags { writing: &self.writing, waits: false, without_controller, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        Need::KnownAddresses.for_addresses(self.pool.as_slice(), &[])
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let known_addresses = KnownAddresses::new(inventory);
        let mut planner = ReservePlanner::new(&known_addresses, self.allocation_flags.without_controller);
        // With `-f`, the pool and the Cluster may be in the management cluster and not in the files.
        let reach = Scope { files_only: false, ..session.scope.clone() };
        let pool = self.pool.as_ref().map(|name| lookup::one::<Pool>(inventory, &reach, name)).transpose()?;
        let pool = pool.and_then(|pool| inventory.pools.get_live(pool.key()));
        if self.attach {
            return ownership::attach_all(&known_addresses, &session.scope, pool);
        }
        let Some((pool, reason)) = pool.zip(self.reason.as_deref()) else {
            return Ok(planner.unallocated(&session.scope, pool));
        };
        let namespace = pool.scope().unwrap_or(&session.home);
        lookup::check_gives_addresses(pool)?;
        let find = |name| lookup::one(inventory, &Scope::of(namespace), &Name::bare(name));
        let cluster = session.scope.cluster.as_deref().map(find).transpose()?;
        let wanted = Reservation { pool, namespace, address: None, reason, cluster, is_in_use: self.in_use };
        match self.address {
            Some(range) if range.size() > 1 => planner.range(&wanted, range),
            one => Ok(vec![
                planner.reserve_one(&Reservation { address: one.map(AddressRange::first), ..wanted })?,
            ]),
        }
    }

    fn review(&self, session: &Session, inventory: &Inventory, jobs: &[Job]) -> Result<()> {
        if jobs.is_empty() {
            session.require_namespace(inventory)?;
            session.warn_of_blind_spots(inventory);
            let caveat = inventory.caveat();
            let nothing = if self.attach {
                "No IPAddressClaim or IPAddress needs an ownerReference or a label"
            } else {
                "No address that is in use lacks an IPAddress"
            };
            session.ui.say(format!("{nothing} {}{caveat}.", session.scope.place()));
        }
        Ok(())
    }
}
