//! Prints a reserved endpoint as the variables of `clusterctl generate cluster`.

use std::net::IpAddr;

use serde_json::{Map, Value};

use super::Args;
use crate::advice::quoted;
use crate::inventory::{Cluster, Host};
use crate::providers;
use crate::ui::Ui;

/// For templates of the user's own.
const GENERIC: [&str; 2] = ["CONTROL_PLANE_ENDPOINT_HOST", "CONTROL_PLANE_ENDPOINT_PORT"];

/// Prints every provider's names where the provider is not known.
pub fn print(
    ui: &Ui,
    args: &Args,
    cluster: Option<&Cluster>,
    name: Option<Host>,
    address: IpAddr,
    port: u16,
) {
    let of_cluster = || Some(providers::endpoints(&cluster?.infrastructure.as_ref()?.kind)?.name());
    let chosen = args.provider.as_deref().or_else(of_cluster);
    let all = providers::endpoint_providers().map(|(_, provider)| provider);
    let mut names: Vec<_> = all
        .filter(|provider| chosen.is_none_or(|chosen| chosen == provider.name()))
        .filter_map(|provider| provider.variables())
        .collect();
    if let Some(provider) = chosen.filter(|_| names.is_empty()) {
        ui.warn(format!("The stock {provider} templates have no variable for the endpoint. Use these in your own, or pass the manifests through `byo-endpoint -f -`."));
        names.push(GENERIC);
    }
    let host = name.unwrap_or(Host::Address(address)).to_string();
    let variables =
        names.into_iter().flat_map(|names| names.into_iter().zip([host.clone(), port.to_string()]));
    let map: Map<_, _> =
        variables.clone().map(|(name, value)| (name.to_owned(), Value::from(value))).collect();
    if !ui.structured(args.writing.output, &map) {
        ui.data(
            &variables.map(|(name, value)| format!("export {name}={}\n", quoted(&value))).collect::<String>(),
        );
    }
}
