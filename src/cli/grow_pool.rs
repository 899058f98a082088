//! `grow-pool`: add addresses to a pool.

use super::Context;
use super::flags::{EditedFiles, Selection, Writing};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result};
use crate::inventory::{Inventory, KnownAddresses, Pool};
use crate::load::Need;
use crate::model::lookup;
use crate::net::AddressRange;
use crate::object::Name;
use crate::plan::{Job, grow};

/// Add a range to a pool, and retry its pending IPAddressClaims
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The pool, as NAME or KIND/NAME
    pool: Name,
    /// The addresses to add: IP, FIRST-LAST or CIDR
    range: AddressRange,
    /// Wait until the pool's pending claims have an IPAddress
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Add a range to pool nodes
  kubectl netplan grow-pool nodes 192.0.2.100-192.0.2.150 -n prod

  # Edit the pool's manifest, and check the range against the cluster
  kubectl netplan grow-pool nodes 192.0.2.128/26 -f pools.yaml > pools.new.yaml";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    write::run(&Session::open(context, &args.files, &Selection::default()).await?, &args).await
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: self.wait, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        Need::KnownAddresses.for_addresses(std::slice::from_ref(&self.pool), &[])
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let pool = lookup::one::<Pool>(inventory, &session.scope, &self.pool)?;
        Ok(vec![grow::plan(&KnownAddresses::new(inventory), pool, self.range)?])
    }
}
