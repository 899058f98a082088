//! The flags that `switch-port`'s commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::advice::{Code, Result, unusable};
use crate::cli::flags::{EditedFiles, Selection, Writing};
use crate::cli::write::Flags;
use crate::inventory::Inventory;
use crate::inventory::switching::NicId;
use crate::plan::ports::PortRequest;
use crate::providers;
use crate::providers::switching::SwitchApi;

#[derive(clap::Args)]
pub struct Common {
    /// A NIC, by name or MAC (repeatable, or separated by commas)
    #[arg(long, value_name = "NAME|MAC", value_delimiter = ',')]
    pub nic: Vec<NicId>,
    /// The API to use where several fit
    #[arg(long, value_name = "API", value_parser = api_parser())]
    pub api: Option<&'static dyn SwitchApi>,
    /// Store the change of a provisioned host for its next use
    #[arg(long)]
    stage: bool,
    /// The same as --allow traffic-cut,vlan-mismatch
    #[arg(long)]
    ignore_network_data: bool,
    /// Follow the change until the controller reports it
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
    PossibleValuesParser::new(providers::switch_apis().map(|api| api.terms().name.0))
        .try_map(|name| providers::switch_apis().find(|api| api.terms().name.0 == name).ok_or("no such API"))
}

/// Refuses a cluster that does not serve the chosen API, or any.
pub fn require_api(inventory: &Inventory, chosen: Option<&'static dyn SwitchApi>) -> Result<()> {
    let may_be_served = |api: &dyn SwitchApi| {
        api.is_served(inventory) || inventory.coverage.undiscovered.contains(api.terms().kind.group())
    };
    if chosen.map_or_else(|| providers::switch_apis().any(may_be_served), may_be_served) {
        return Ok(());
    }
    let of = chosen.map_or(String::new(), |api| format!(" of {}", api.terms().name.0));
    let failure = unusable!("this cluster has no switch-port API{of}");
    Err(providers::switch_apis().fold(failure, |failure, api| failure.hint(api.terms().requirement)))
}
