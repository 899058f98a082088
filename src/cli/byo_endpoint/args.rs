//! The flags of `byo-endpoint`, and the request that they make.

use std::net::IpAddr;

use clap::builder::PossibleValuesParser;

use crate::advice::{Failure, Result, unusable};
use crate::cli::flags::{EditedFiles, Recording, Writing};
use crate::inventory::{Endpoint, Host, Variable};
use crate::net::endpoint::parse_port;
use crate::net::{DnsName, is_local_only};
use crate::object::Name;
use crate::plan::endpoint::EndpointRequest;
use crate::providers;
use crate::providers::endpoint::EndpointMode;

/// Reserve and set a control-plane endpoint that you bring
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The Cluster API cluster [default: the only one in the files]
    #[arg(value_name = "CLUSTER")]
    pub(super) name: Option<Name>,
    /// The endpoint's IP address
    #[arg(long, value_name = "IP", value_parser = address)]
    address: Option<Endpoint>,
    /// The endpoint's DNS name; an address then goes in the certificate
    #[arg(long, value_name = "NAME")]
    host: Option<Endpoint>,
    /// Take the address from this pool, as NAME or KIND/NAME
    #[arg(long)]
    pool: Option<Name>,
    /// The endpoint's port [default: the present one, or 6443]
    #[arg(long, value_parser = parse_port, allow_negative_numbers = true)]
    port: Option<u16>,
    /// Have the API servers advertise the address
    #[arg(long, conflicts_with = "reserve_only")]
    advertise: bool,
    /// Another name or address for the certificate (repeatable)
    #[arg(long, value_name = "NAME|IP", value_delimiter = ',', value_parser = san, conflicts_with = "reserve_only")]
    san: Vec<Host>,
    /// Keep the pool's record when the Cluster is deleted
    #[arg(long)]
    keep: bool,
    /// Change no cluster; print the variables for `clusterctl generate cluster`
    #[arg(long, requires = "name", conflicts_with = "manifests")]
    pub(super) reserve_only: bool,
    /// Whose variables --reserve-only prints
    #[arg(long, requires = "reserve_only", value_parser = provider_names())]
    pub(super) provider: Option<String>,
    /// How traffic reaches the API servers [default: external-lb, public]
    #[arg(long, help_heading = "Providers", conflicts_with = "reserve_only")]
    mode: Option<EndpointMode>,
    /// Azure: the name of your public IP in the cluster's resource group
    #[arg(long, value_name = "NAME", help_heading = "Providers", value_parser = public_ip_name, conflicts_with = "reserve_only")]
    public_ip_name: Option<String>,
    /// ClusterClass: a variable that takes the host, the port or the address (repeatable)
    #[arg(
        long,
        value_name = "[port=|address=]NAME",
        help_heading = "Providers",
        conflicts_with = "reserve_only"
    )]
    variable: Vec<Variable>,
    #[command(flatten)]
    pub(super) writing: Writing,
    #[command(flatten)]
    pub(super) recording: Recording,
    #[command(flatten)]
    pub(super) files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # A new cluster, with a VIP from a pool
  clusterctl generate cluster edge ... |
    kubectl netplan byo-endpoint -f - --pool vips -y | kubectl apply -f -

  # A live cluster that waits for an endpoint, or be asked
  kubectl netplan byo-endpoint edge --address 192.0.2.10
  kubectl netplan byo-endpoint edge

  # Azure, on your public IP, which edge nodes must reach
  kubectl netplan byo-endpoint -f azure.yaml --public-ip-name edge-api \\
    --host api.example.com --address 203.0.113.7 --advertise

  # OpenStack, behind your own load balancer
  kubectl netplan byo-endpoint -f openstack.yaml --host api.example.com

  # Reserve first, and generate afterwards
  eval \"$(kubectl netplan byo-endpoint edge --pool vips --reserve-only)\"";

impl Args {
    pub(super) fn request(&self) -> Result<EndpointRequest> {
        let typed = || self.host.iter().chain(&self.address);
        let port = only("port", typed().filter_map(|endpoint| endpoint.port).chain(self.port))?;
        let address = only("address", typed().filter_map(|endpoint| endpoint.host.address()))?;
        address.map(check_reachable).transpose().map_err(Failure::unusable)?;
        let name =
            self.host.as_ref().map(|endpoint| endpoint.host.clone()).filter(|host| host.address().is_none());
        if self.reserve_only && name.is_some() && address.is_none() && self.pool.is_none() {
            return Err(unusable!("a name alone leaves --reserve-only nothing to reserve")
                .hint("add --address or --pool"));
        }
        Ok(EndpointRequest {
            name,
            address,
            pool: self.pool.clone(),
            port,
            mode: self.mode,
            public_ip_name: self.public_ip_name.clone(),
            advertise: self.advertise,
            sans: self.san.clone(),
            variables: self.variable.clone(),
            keep: self.keep,
        })
    }
}

/// The value on which all flags that give one agree.
fn only<T: PartialEq + std::fmt::Display>(
    what: &str,
    mut values: impl Iterator<Item = T>,
) -> Result<Option<T>> {
    let Some(first) = values.next() else { return Ok(None) };
    match values.find(|other| *other != first) {
        Some(other) => Err(unusable!("the {what} is given as both {first} and {other}").hint("give it once")),
        None => Ok(Some(first)),
    }
}

fn check_reachable(address: IpAddr) -> Result<(), String> {
    match is_local_only(address) || matches!(address, IpAddr::V4(address) if address.is_broadcast()) {
        true => Err(format!(
            "{address} cannot be an endpoint; give a unicast address that other machines can reach"
        )),
        false => Ok(()),
    }
}

pub(super) fn address(text: &str) -> Result<Endpoint, String> {
    let endpoint = text.parse::<Endpoint>()?;
    let address =
        endpoint.host.address().ok_or_else(|| format!("{} is a name; give it as --host", endpoint.host))?;
    check_reachable(address).map(|()| endpoint)
}

fn san(text: &str) -> Result<Host, String> {
    match text.strip_prefix("*.") {
        Some(domain) => domain.parse::<DnsName>().map(|domain| Host::Name(format!("*.{domain}"))),
        None => text.parse::<Endpoint>().map(|endpoint| endpoint.host),
    }
    .map_err(|problem| problem.0)
}

pub(super) fn public_ip_name(text: &str) -> Result<String, String> {
    let is_name = (1..=80).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    match text {
        _ if text.contains('/') => {
            Err("give the name alone, not the resource ID: the IP must be in the cluster's resource group"
                .into())
        }
        _ if text.parse::<IpAddr>().is_ok() => {
            Err("give the resource's name here, and its address as --address".into())
        }
        _ if is_name => Ok(text.to_owned()),
        _ => Err("write up to 80 letters, digits, dots, hyphens and underscores".into()),
    }
}

fn provider_names() -> PossibleValuesParser {
    PossibleValuesParser::new(providers::endpoint_providers().map(|(_, provider)| provider.name()))
}
