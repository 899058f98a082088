//! `create-pool`: create a pool that excludes the addresses that are in use.

use std::net::IpAddr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::Context;
use super::flags::{EditedFiles, Selection, Writing};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result};
use crate::inventory::{Inventory, KnownAddresses};
use crate::load::Need;
use crate::net::{AddressRange, DnsName, parse_address};
use crate::object::Kind;
use crate::plan::Job;
use crate::plan::create_pool::{self, PoolRequest};
use crate::providers;

/// Create a pool that excludes the addresses already in use
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The new pool's name
    #[arg(value_parser = name)]
    name: String,
    /// The pool's addresses, all in one subnet: IP, FIRST-LAST or CIDR
    #[arg(value_name = "RANGE", required = true, value_parser = AddressRange::exact)]
    ranges: Vec<AddressRange>,
    /// The prefix length of the pool's subnet, such as 24
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=128))]
    prefix: u8,
    /// The default gateway for Machines that use the pool
    #[arg(long, value_name = "IP", value_parser = parse_address)]
    gateway: Option<IpAddr>,
    /// The kind of pool [default: the kind that existing references to this name use, or else the first
    /// installed kind]
    #[arg(long, value_parser = kinds(), ignore_case = true)]
    kind: Option<Kind>,
    /// Wait until the pool's pending claims have an IPAddress
    #[arg(long, help_heading = "Writing")]
    wait: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Create a pool in namespace prod
  kubectl netplan create-pool nodes 192.0.2.10-192.0.2.99 -n prod \\
    --prefix 24 --gateway 192.0.2.1

  # Create a pool for all namespaces, excluding the subnet's static addresses
  kubectl netplan create-pool site 192.0.2.0/24 --prefix 24 --kind global";

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.parse::<DnsName>().ok().map(|name| name.to_string()).filter(|name| name == text);
    name.ok_or("a name may contain only lower-case letters, digits, hyphens and dots")
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    let values = providers::pool_kinds().into_iter().map(|(reader, ipam)| {
        (PossibleValue::new(ipam.pool_alias(&reader.kind)).alias(reader.kind.name()), &reader.kind)
    });
    let values = Vec::from_iter(values);
    PossibleValuesParser::new(values.iter().map(|(value, _)| value.clone())).try_map(move |typed| {
        let found = values.iter().find(|(value, _)| value.matches(&typed, true));
        found.map(|(_, kind)| Kind::clone(kind)).ok_or("the plugin cannot create a pool of this kind")
    })
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    write::run(&session, &args).await
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: self.wait, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        Need::KnownAddresses.for_addresses(&[], &[])
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let request = PoolRequest {
            namespace: &session.home,
            name: &self.name,
            kind: self.kind.as_ref(),
            addresses: self.ranges.iter().copied().collect(),
            prefix: self.prefix,
            gateway: self.gateway,
        };
        Ok(vec![create_pool::plan(&KnownAddresses::new(inventory), &request)?])
    }
}
