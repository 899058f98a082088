//! Flags that several commands share.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{EnumValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum, value_parser};
use strum::{EnumMessage, VariantArray};

use crate::advice::{Code, Consequence};
use crate::model::backends::AddressType;
use crate::net::{DnsName, Route, RouteSelector, parse_address};
use crate::object::Selector;
use crate::plan::claim::{Dhcp, Intent};
use crate::providers::endpoint::EndpointMode;
use crate::ui::table::Layout;
use crate::ui::{Format, Ui};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Only this Cluster API cluster
    #[arg(short, long, value_name = "NAME")]
    pub cluster_name: Option<String>,
    /// Only objects with these labels
    #[arg(short = 'l', long)]
    pub selector: Option<Selector>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Files")]
pub struct Files {
    /// Work on the objects in a file, a directory or - (repeatable); edits go to stdout
    #[arg(short, long = "filename", value_name = "FILE", group = "manifests")]
    pub files: Vec<PathBuf>,
    /// Work on what `kubectl kustomize` builds from a directory
    #[arg(short, long, value_name = "DIR", group = "manifests")]
    pub kustomize: Option<PathBuf>,
    /// With -f: also read subdirectories
    #[arg(short = 'R', long, requires = "files", conflicts_with = "kustomize")]
    pub recursive: bool,
    /// With -f or -k: contact no cluster
    #[arg(long, requires = "manifests")]
    pub local: bool,
}

impl Files {
    /// The flags that make another command read the same.
    pub fn words(&self) -> Vec<String> {
        let paths = self.files.iter().map(|it| ("-f", it)).chain(self.kustomize.iter().map(|it| ("-k", it)));
        let paths = paths.flat_map(|(flag, path)| [flag.to_owned(), path.display().to_string()]);
        let switches = [self.recursive.then_some("-R"), self.local.then_some("--local")];
        paths.chain(switches.into_iter().flatten().map(str::to_owned)).collect()
    }
}

/// Those of a command that writes.
#[derive(Args, Clone, Default)]
pub struct EditedFiles {
    #[command(flatten)]
    pub read: Files,
    /// With -f: rewrite the files that change, instead of printing them all
    #[arg(long, requires = "files", conflicts_with = "kustomize", help_heading = "Files")]
    pub in_place: bool,
}

/// Either of the two above.
pub trait FileFlags {
    fn read(&self) -> &Files;

    fn is_in_place(&self) -> bool {
        false
    }
}

impl FileFlags for Files {
    fn read(&self) -> &Files {
        self
    }
}

impl FileFlags for EditedFiles {
    fn read(&self) -> &Files {
        &self.read
    }

    fn is_in_place(&self) -> bool {
        self.in_place
    }
}

/// The flags of every command that only reads.
#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    pub selection: Selection,

    #[command(flatten)]
    pub files: Files,

    /// The output format
    #[arg(short, long, value_name = "FORMAT", value_parser = formats(&[Format::Csv]), help_heading = "Output")]
    pub output: Option<Format>,
    /// Print the table's rows alone
    #[arg(long, help_heading = "Output")]
    pub no_headers: bool,
}

impl Listing {
    pub fn layout(&self, ui: &Ui) -> Layout {
        Layout::new(ui, self.output, !self.no_headers)
    }
}

/// Those that every command takes, and `more`.
pub fn formats(more: &[Format]) -> impl TypedValueParser<Value = Format> + use<> {
    let names = [Format::Wide, Format::Json, Format::Yaml].iter().chain(more).map(<&str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Format>())
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Writing")]
pub struct Writing {
    /// Preview, and write nothing; `server` also has the API server check each step
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// Do not ask for confirmation. This does not accept a risk
    #[arg(short, long)]
    pub yes: bool,
    /// Accept the risks that have this code (repeatable, or separated by commas)
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = allowable(), hide_possible_values = true)]
    pub allow: Vec<Code>,
    /// How long to wait for controllers [default: 15s for an answer, 30s for a step, 10m for --wait]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// The format of the result, or with -f of the manifests; `wide` previews every diff
    #[arg(short, long, value_name = "FORMAT", value_parser = formats(&[]))]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DryRun {
    Client,
    Server,
    #[value(hide = true)]
    None,
}

impl Writing {
    pub fn is_dry_run(&self) -> bool {
        matches!(self.dry_run, Some(DryRun::Client | DryRun::Server))
    }
}

fn allowable() -> impl TypedValueParser<Value = Code> {
    EnumValueParser::<Code>::new().try_map(|code| match code.consequence() {
        Consequence::Forbidden => {
            Err("a known duplicate address can never be allowed; choose another address")
        }
        _ => Ok(code),
    })
}

/// For commands that record addresses in pools.
#[derive(Args)]
pub struct Recording {
    /// Answer claims although their pool's controller is silent; only safe if it is stopped
    #[arg(long, help_heading = "Writing")]
    pub without_controller: bool,
}

/// Settings that go with any address source of a NIC.
#[derive(Args)]
pub struct NicOptions {
    /// Name servers, separated by commas. They replace the NIC's present ones
    #[arg(long, value_name = "IP", value_delimiter = ',', value_parser = parse_address, action = ArgAction::Append)]
    dns: Vec<IpAddr>,
    /// DNS search domains, separated by commas. They replace the NIC's present ones
    #[arg(long, value_name = "DOMAIN", value_delimiter = ',')]
    search: Vec<DnsName>,
    /// Add a static route, and keep the NIC's other routes (repeatable)
    #[arg(long, value_name = "CIDR,VIA[,METRIC]")]
    route: Vec<Route>,
    /// Remove the NIC's static routes to a destination (repeatable)
    #[arg(long, value_name = "CIDR[,VIA]")]
    remove_route: Vec<RouteSelector>,
    /// The MTU, from 1280
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1280..=65520))]
    pub mtu: Option<u32>,
}

impl NicOptions {
    pub fn added_to(&self, intent: Intent) -> Intent {
        Intent {
            nameservers: self.dns.clone(),
            search_domains: self.search.clone(),
            routes: self.route.clone(),
            removed_routes: self.remove_route.clone(),
            mtu: self.mtu,
            ..intent
        }
    }
}

/// `30s`, `2m`, `1h30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into())).ok();
    let parsed = parsed.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    parsed
        .filter(|duration| duration.as_secs() <= u32::MAX.into())
        .ok_or_else(|| "write a duration like 30s, 2m or 1h30m".into())
}

/// Lets flags take the variants of enums from modules that know nothing of clap.
macro_rules! flag_values {
    ($($name:ty),*) => {$(
        impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                Self::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(PossibleValue::new(self.to_string()).help(self.get_documentation()))
            }
        }
    )*};
}
flag_values!(AddressType, Code, Dhcp, EndpointMode);
