//! `backends`: control-plane addresses, as load-balancer configuration.

use std::fs;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ipnet::IpNet;

use super::flags::{Files, Selection};
use super::session::Session;
use super::{Context, watch};
use crate::advice::{Exit, Failure, Result, refusal, unusable, words};
use crate::inventory::{Cluster, Inventory};
use crate::load::{Access, Need};
use crate::model::backends::{self, AddressType, BackendFilter, Backends};
use crate::model::lookup;
use crate::net::DnsName;
use crate::net::endpoint::parse_port;
use crate::object::{Key, Name};
use crate::providers::{self, KindGroup, capi};
use crate::text;
use crate::ui;

/// Print a load balancer configuration for a Cluster's API servers
///
/// Lists one address for each control-plane Machine, as an HAProxy configuration, as a Service with
/// EndpointSlices, or as JSON. The addresses change with every rolling update, so use --watch to keep the
/// configuration up to date.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The name of the Cluster
    #[arg(value_name = "CLUSTER")]
    name: Name,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "haproxy")]
    output: ConfigFormat,
    /// Keep running, and update the output when control-plane Machines are added or removed
    #[arg(short, long, conflicts_with = "manifests")]
    watch: bool,
    /// Write the output to this file atomically. An existing file is kept if there are no backends
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Run this shell command each time the --write file changes, and when --watch starts
    #[arg(long, value_name = "CMD", requires = "write")]
    exec: Option<String>,
    /// The port that the API servers listen on [default: the control plane's bind port]
    #[arg(long, value_parser = parse_port)]
    port: Option<u16>,
    /// Which type of Machine address to use
    #[arg(long, value_name = "TYPE", default_value = "internal")]
    address_type: AddressType,
    /// Use only addresses in this subnet (repeatable)
    #[arg(long, value_name = "CIDR")]
    subnet: Vec<IpNet>,
    /// The address and port that HAProxy listens on [default: the endpoint's address and port]
    #[arg(long, value_name = "IP:PORT")]
    bind: Option<SocketAddr>,
    /// Print only EndpointSlices, for your existing Service with this name
    #[arg(long, value_name = "NAME")]
    service: Option<DnsName>,
    /// The name of the API server port in the --service Service, or '' if it has no name [default: read from
    /// the Service, or https]
    #[arg(long, value_name = "NAME", requires = "service")]
    port_name: Option<String>,
    #[command(flatten)]
    files: Files,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ConfigFormat {
    Haproxy,
    Endpointslice,
    Json,
}

const EXAMPLES: &str = "\
Examples:
  # Keep HAProxy up to date (it must be started with -f /etc/haproxy/conf.d)
  kubectl netplan backends edge -w --write /etc/haproxy/conf.d/edge.cfg \\
    --exec 'systemctl reload haproxy'

  # Create a LoadBalancer Service in the cluster that runs MetalLB
  kubectl netplan backends edge -o endpointslice | kubectl apply -f -";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    for (flag, is_given, format, name) in [
        ("--bind", args.bind.is_some(), ConfigFormat::Haproxy, "haproxy"),
        ("--service", args.service.is_some(), ConfigFormat::Endpointslice, "endpointslice"),
    ] {
        if is_given && args.output != format {
            return Err(unusable!("{flag} applies only to -o {name}")
                .hint(format!("Remove {flag}, or use -o {name}.")));
        }
    }
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    // An earlier watch may have ended between the write and the command.
    let mut output = Output { session: &session, args: &args, last: None, is_exec_pending: args.watch };
    let service =
        args.service.as_ref().map(|name| Key::new(providers::SERVICE, &session.home, name.to_string()));
    let mut refresh = async || {
        let mut needs = vec![
            Need::InScope(&[KindGroup::Clusters, KindGroup::ControlPlanes, KindGroup::Machines]),
            Need::Servers,
        ];
        needs.extend(service.as_ref().map(Need::Service));
        let inventory = session.load_in(&session.scope, Access::Read, &needs).await?;
        let backends = choose(&session, &inventory, &args)?;
        output.deliver(&backends, render(&session, &inventory, &args, &backends))?;
        Ok(inventory.coverage)
    };
    if args.watch { watch::repeat(&session, refresh).await } else { refresh().await.map(|_| Exit::Done) }
}

fn choose(session: &Session, inventory: &Inventory, args: &Args) -> Result<Backends> {
    let cluster = lookup::one::<Cluster>(inventory, &session.scope, &args.name)?;
    // What could not be read must not empty a load balancer, or point it at a guessed port.
    let plane = if args.port.is_none() { cluster.control_plane.as_ref().map(|key| &key.kind) } else { None };
    let is_bare_metal = inventory.control_plane_machines(&cluster.object.key).any(|it| it.is_bare_metal);
    let bare_metal_kinds = if is_bare_metal { KindGroup::BARE_METAL } else { &[] };
    let of_servers = bare_metal_kinds.iter().flat_map(|it| providers::kinds_of(*it));
    // Global pools are not required: a tenant may be forbidden to list them, and their IPAddresses are
    // enough.
    let of_servers = of_servers.filter(|kind| providers::reader(kind).is_some_and(|it| it.is_namespaced));
    for kind in &Vec::from_iter(of_servers.cloned().chain(plane.cloned()).chain([capi::MACHINE])) {
        let is_unread = inventory.coverage.is_unread(kind, cluster.object.namespace());
        if let Some(gap) = inventory.coverage.gap(kind)
            && is_unread
        {
            return Err(unusable!("cannot read {}: {}", kind.qualified(), gap.reason).hint(
                "Check that you may list this resource. The role netplan-viewer grants that permission.",
            ));
        }
    }
    if let Some(plane) = cluster
        .control_plane
        .as_ref()
        .filter(|it| !providers::understands(&it.kind) && !providers::is_hosted(&it.kind))
    {
        session.ui.warn(format!(
            "The plugin does not support {}, so only the API server port is forwarded. Check whether \
             nodes need other ports to join.",
            plane.kind
        ));
    }
    let filter = BackendFilter { address_type: args.address_type, subnets: &args.subnet, port: args.port };
    let backends = backends::choose(inventory, cluster, &filter);
    if !backends.unaddressed.is_empty() {
        let names = words::some_of(&backends.unaddressed, 5);
        session.ui.warn(format!(
            "These Machines are left out, because they have no suitable address yet: {names}. If they have \
             already booted, check that --address-type and --subnet match their addresses."
        ));
    }
    if !backends.leased.is_empty() {
        let names = words::some_of(&backends.leased, 5);
        session.ui.warn(format!(
            "These Machines use DHCP, so the address shown is the lease that their BareMetalHost had \
             during inspection, which may be out of date: {names}."
        ));
    }
    Ok(backends)
}

fn render(session: &Session, inventory: &Inventory, args: &Args, backends: &Backends) -> String {
    match args.output {
        ConfigFormat::Haproxy => {
            if args.bind.is_none() && backends.address.is_none() {
                session.ui.warn(
                    "The endpoint's IP address is not known, so HAProxy will listen on all addresses. If \
                     another cluster's configuration uses the same port, HAProxy will mix the traffic of \
                     both clusters. To prevent that, give each cluster its own address with --bind.",
                );
            }
            ui::backends::haproxy(backends, args.bind)
        }
        ConfigFormat::Endpointslice => {
            let ports = backends.named_ports(&inventory.service_ports, args.port_name.as_deref());
            let assumed = Vec::from_iter(ports.iter().filter(|port| port.is_assumed).map(|port| port.name));
            if let Some(service) = &args.service
                && !assumed.is_empty()
            {
                let assumed = words::join(assumed, " and ");
                session.ui.warn(format!(
                    "Could not confirm that Service {service} has ports named {assumed}. The \
                     EndpointSlices work only if the port names match. If the API server port has \
                     another name, pass it with --port-name."
                ));
            }
            ui::backends::endpoint_slices(backends, args.service.as_ref(), &ports)
        }
        ConfigFormat::Json => ui::backends::json(backends, inventory.is_complete()),
    }
}

struct Output<'a> {
    session: &'a Session<'a>,
    args: &'a Args,
    /// The text of the previous refresh.
    last: Option<String>,
    /// The file has changed since `--exec` last succeeded.
    is_exec_pending: bool,
}

impl Output<'_> {
    fn deliver(&mut self, backends: &Backends, text: String) -> Result<()> {
        let terminal = self.session.ui;
        let args = self.args;
        let previous = self.last.replace(text.clone());
        let is_news = previous.as_ref() != Some(&text);
        let empty = format!("Cluster {} has no control-plane Machine with an address", backends.cluster);
        let Some(path) = &args.write else {
            if backends.members.is_empty() {
                terminal.warn(format!("{empty}, so the output has no backends."));
            }
            if is_news {
                let separator = if previous.is_some() && args.output == ConfigFormat::Endpointslice {
                    "---\n"
                } else {
                    ""
                };
                terminal.bytes(format!("{separator}{text}").as_bytes());
            }
            return Ok(());
        };
        let present = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| unusable!("cannot read {}: {error}", path.display()))?,
        };
        if present == text.as_bytes() {
            if previous.is_none() {
                terminal.say(format!("{} is up to date.", path.display()));
            }
        } else if backends.members.is_empty() && !present.is_empty() {
            let kept = format!("{empty}, so {} was not changed", path.display());
            if !args.watch {
                return Err(Failure::refused(kept).hint(
                    "To write a configuration with no backends, delete the file and run the command \
                     again.",
                ));
            } else if is_news {
                terminal.say(format!("{kept}."));
            }
        } else {
            replace(path, &text).map_err(|error| unusable!("cannot write {}: {error}", path.display()))?;
            let count = words::count(backends.members.len(), "backend");
            terminal.say(format!("Wrote {} with {count}.", path.display()));
            self.is_exec_pending = true;
        }
        if let Some(command) = &args.exec
            && self.is_exec_pending
        {
            execute(command)?;
        }
        self.is_exec_pending = false;
        Ok(())
    }
}

/// Replaces a file atomically. A symbolic link is followed, and the file's mode is kept.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let present = fs::metadata(&path).ok();
    if present.as_ref().is_some_and(|present| !present.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(text::stage(&path, present.as_ref(), text.as_bytes())?.persist(&path).map(drop)?)
}

fn execute(command: &str) -> Result<()> {
    let problem = match Command::new("/bin/sh").args(["-c", command]).stdin(Stdio::null()).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(refusal!("the file was written, but the --exec command failed ({problem})")
        .hint(format!("Fix the cause, and then run the command yourself: {command}")))
}
