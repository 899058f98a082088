//! The flags that `switch-port`'s commands share.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::advice::{Code, Result, unusable};
use crate::cli::flags::{EditedFiles, Selection, Writing};
use crate::cli::write::Flags;
use crate::inventory::Inventory;
use crate::inventory::switching::NicId;
use crate::plan::ports::PortRequest;
use crate::providers;
use crate::providers::switching::SwitchApi;

pub const CHECK_SELECTION: &str =
    "Check the namespace and the labels. `switch-port list -A` shows all hosts.";

#[derive(clap::Args)]
pub struct Common {
    /// The NIC whose switch port to change, by name or MAC address (repeatable, or separated by commas)
    #[arg(long, value_name = "NAME|MAC", value_delimiter = ',')]
    pub nic: Vec<NicId>,
    /// The switch API to use, if more than one could configure the port
    #[arg(long, value_name = "API", value_parser = api_parser())]
    pub api: Option<&'static dyn SwitchApi>,
    /// For a provisioned host, store the change so that it applies the next time the host is provisioned
    #[arg(long)]
    stage: bool,
    /// Go ahead even if the change cuts a running host's traffic or conflicts with its network data. The
    /// same as --allow traffic-cut,vlan-mismatch
    #[arg(long)]
    ignore_network_data: bool,
    /// Wait until the switch's controller reports that the change is applied or has failed
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub writing: Writing,
    #[command(flatten)]
    pub files: EditedFiles,
}

impl Common {
    pub fn request(&self) -> PortRequest {
        PortRequest {
            nics: self.nic.iter().map(|nic| (nic.clone(), None)).collect(),
            api: self.api,
            stage: self.stage,
        }
    }

    pub fn flags(&self) -> Flags<'_> {
        let allowed: &[Code] =
            if self.ignore_network_data { &[Code::TrafficCut, Code::VlanMismatch] } else { &[] };
        Flags { writing: &self.writing, waits: self.wait, without_controller: false, allowed }
    }

    pub fn selects_many(&self) -> bool {
        self.selection.selector.is_some() || self.selection.cluster_name.is_some()
    }
}

pub fn api_parser() -> impl TypedValueParser<Value = &'static dyn SwitchApi> {
    PossibleValuesParser::new(
        providers::switch_apis()
            .map(|api| PossibleValue::new(api.capabilities().name.0).help(api.capabilities().controller)),
    )
    .try_map(|name| {
        providers::switch_apis().find(|api| api.capabilities().name.0 == name).ok_or("no such API")
    })
}

/// Fails if the cluster does not serve the chosen API or, without a choice, any switch API.
pub fn require_api(inventory: &Inventory, chosen: Option<&'static dyn SwitchApi>) -> Result<()> {
    let may_be_served = |api: &dyn SwitchApi| {
        api.is_served(inventory) || inventory.coverage.undiscovered.contains(api.capabilities().kind.group())
    };
    if chosen.map_or_else(|| providers::switch_apis().any(may_be_served), may_be_served) {
        return Ok(());
    }
    let failure = match chosen {
        Some(api) => unusable!("this cluster does not have the CRDs for --api {}", api.capabilities().name.0),
        None => unusable!("this cluster has no API for configuring switch ports"),
    };
    Err(providers::switch_apis().fold(failure, |failure, api| failure.hint(api.capabilities().requirement)))
}
