//! `--reserve-only`: reserves an endpoint, and prints it as the variables of `clusterctl generate cluster`.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::Args;
use crate::advice::{Result, quoted, words};
use crate::apply::Run;
use crate::cli::session::Session;
use crate::cli::write::{Flags, WriteCommand};
use crate::guard::Forecast;
use crate::inventory::{Cluster, Host, Inventory, KnownAddresses};
use crate::load::Need;
use crate::object::Key;
use crate::plan::endpoint::{self, EndpointRequest, Reserved};
use crate::plan::{Allocator, Job};
use crate::providers::{self, endpoint::DEFAULT_PORT};
use crate::ui::Ui;
use crate::ui::results::Report;

/// The variables to print for a provider whose default templates have none. Users' own templates can use
/// them.
const GENERIC: &[&str] = &["CONTROL_PLANE_ENDPOINT_HOST", "CONTROL_PLANE_ENDPOINT_PORT"];

pub struct Reserve<'a> {
    pub args: &'a Args,
    pub cluster: Key,
    pub request: EndpointRequest,
}

impl Reserve<'_> {
    fn reserved(&self, inventory: &Inventory) -> Result<Reserved> {
        let known_addresses = KnownAddresses::new(inventory);
        let mut allocator = Allocator::new(&known_addresses, self.flags().without_controller);
        endpoint::reserve(&mut allocator, &self.cluster, &self.request)
    }
}

impl WriteCommand for Reserve<'_> {
    fn flags(&self) -> Flags<'_> {
        let without_controller = self.args.allocation_flags.without_controller;
        Flags { writing: &self.args.writing, waits: false, without_controller, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        Need::KnownAddresses.for_addresses(self.request.pool.as_slice(), &[])
    }

    fn plan(&self, _: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        Ok(vec![self.reserved(inventory)?.job])
    }

    fn report(
        &self,
        session: &Session,
        inventory: &Inventory,
        runs: &[Run],
        forecast: &Forecast,
    ) -> Result<()> {
        let ui = session.ui;
        let is_dry_run = self.args.writing.is_dry_run();
        let report = Report::new(ui, runs, forecast, is_dry_run);
        ui.show(&report.lines());
        report.explain(ui);
        let Reserved { address, port, .. } = self.reserved(inventory)?;
        let done = runs.first().filter(|run| run.failure.is_none() && !is_dry_run);
        if let Some(address) = done.and_then(|run| address.given(&run.assignments)) {
            let host = self.request.name.clone().unwrap_or(Host::Address(address));
            print(ui, self.args, inventory.clusters.get(&self.cluster), &host.to_string(), port);
        }
        Ok(())
    }
}

/// What the shell gets when nothing was reserved. `eval` of no output would succeed, and leave the
/// variables of an earlier reservation in place.
pub fn failing_script() -> String {
    let of_providers = providers::endpoint_providers().filter_map(|(_, provider)| provider.variables());
    let names = BTreeSet::from_iter(of_providers.chain([GENERIC]).flatten());
    format!("unset {}\nfalse\n", words::join(names, " "))
}

/// Prints the template variables of the cluster's provider, or those of every provider if it is not known.
fn print(ui: &Ui, args: &Args, cluster: Option<&Cluster>, host: &str, port: u16) {
    let of_cluster = || Some(providers::endpoints(&cluster?.infrastructure.as_ref()?.kind)?.name());
    let chosen = args.provider.as_deref().or_else(of_cluster);
    let all = providers::endpoint_providers().map(|(_, provider)| provider);
    let meant = all.filter(|provider| chosen.is_none_or(|chosen| chosen == provider.name()));
    let mut names: Vec<_> = meant.filter_map(|provider| provider.variables()).collect();
    if let Some(provider) = chosen
        && names.is_empty()
    {
        ui.warn(format!(
            "The default {provider} cluster templates have no variable for the endpoint. Use the printed \
             variables in your own template, or pipe the manifests through `byo-endpoint -f -`."
        ));
        names.push(GENERIC);
    }
    if let Some(provider) = chosen
        && port != DEFAULT_PORT
        && names.iter().all(|it| it.len() < 2)
    {
        ui.warn(format!(
            "The default {provider} cluster templates have no variable for the port. To set the port, \
             pipe the manifests through `byo-endpoint -f -`."
        ));
    }
    let variables = names.into_iter().flat_map(|names| names.iter().zip([host.to_owned(), port.to_string()]));
    let map: Map<_, _> = variables.map(|(name, value)| (name.to_string(), Value::from(value))).collect();
    if !ui.structured(args.writing.output, &map) {
        for (name, value) in &map {
            ui.data(&format!("export {name}={}\n", quoted(value.as_str().unwrap_or_default())));
        }
    }
}
