//! Finds the host or port that a user names, its NICs, and the API that manages them.

use super::{PortPlanner, PortRequest};
use crate::advice::{Command, Result, refusal, unusable, words};
use crate::inventory::switching::{ApiName, BareMetalHost, HostView, NicId, PortView, SwitchPort};
use crate::model::{lookup, port_bonds};
use crate::object::{Key, Name};
use crate::plan::Job;
use crate::providers;
use crate::providers::switching::SwitchApi;

#[derive(Clone, Copy)]
pub struct PortTarget<'f, 'a> {
    pub host: Option<&'f HostView<'a>>,
    /// Set when a port was named.
    pub port: Option<&'f PortView<'a>>,
    key: &'a Key,
}

impl<'f, 'a> PortTarget<'f, 'a> {
    pub fn host(host: &'f HostView<'a>) -> Self {
        Self { host: Some(host), port: None, key: &host.host.object.key }
    }

    pub fn job(&self, summary: impl Into<String>) -> Job {
        Job { undo: Some(Vec::new()), ..Job::new(self.key, self.key.to_string(), summary) }
    }

    /// The API of a port that was named.
    pub fn api(&self) -> Option<ApiName> {
        Some(self.port?.switch_port()?.api)
    }

    pub fn key(&self) -> &'a Key {
        self.key
    }

    pub fn command(&self, verb: &'static str) -> Command {
        let prefix = if self.port.is_some() { "port/" } else { "" };
        Command::new(verb).target(format!("{prefix}{}", self.key.name)).namespace(&self.key.namespace)
    }
}

impl<'f, 'a> PortPlanner<'f, 'a> {
    /// Finds the target by the name of a host, the name of the Machine on a host, or `port/NAME`.
    pub fn find(&self, name: &Name) -> Result<PortTarget<'f, 'a>> {
        let inventory = self.fabric.inventory;
        let scope = self.scope;
        let bare = Name::bare(&name.name);
        let is = |aliases: &[&str]| {
            name.kind.as_ref().is_some_and(|kind| aliases.contains(&&*kind.to_lowercase()))
        };
        let has_port_kind = inventory.switching.ports.iter().any(|it| name.has_kind(&it.object.key.kind));
        if is(&["port", "ports"]) || name.kind.is_some() && has_port_kind {
            let port = lookup::one::<SwitchPort>(inventory, scope, &bare).or_else(|failure| {
                // A host's port is in its switch's namespace.
                let is_in_reach = |port: &&SwitchPort| {
                    let host = self.port_target(port).and_then(|target| target.host);
                    port.config.is_some() && host.is_some_and(|view| scope.reaches(&view.host.object))
                };
                let named = inventory.switching.ports.iter().filter(|port| port.object.name() == name.name);
                if let [port] = Vec::from_iter(named.filter(is_in_reach))[..] {
                    Ok(port)
                } else {
                    Err(failure)
                }
            })?;
            return self.port_target(port).ok_or_else(|| refusal!("cannot find port {name}"));
        }
        let name = if name.is_host() { &bare } else { name };
        let host = lookup::one::<BareMetalHost>(inventory, scope, name);
        let runs_it = |view: &&HostView| {
            scope.reaches(&view.host.object)
                && ((name.kind.is_none() || is(&["machine", "machines"]))
                    && view.machine_name() == Some(&name.name)
                    || view.host.consumer.as_ref().is_some_and(|consumer| name.matches(consumer)))
        };
        let key = match (host, &self.fabric.hosts.iter().filter(runs_it).collect::<Vec<_>>()[..]) {
            (Ok(host), _) => &host.object.key,
            (Err(_), [view]) => &view.host.object.key,
            (Err(failure), []) => return Err(failure),
            (Err(_), _) => {
                return Err(unusable!("several BareMetalHosts run a Machine named {name}").hint(
                    "Name the BareMetalHost instead. `switch-port list -o wide` shows the Machine of \
                     each host.",
                ));
            }
        };
        let view = self.fabric.host(key).filter(|view| scope.has_cluster(view.cluster()));
        view.map(PortTarget::host).ok_or_else(|| {
            refusal!("BareMetalHost {} does not belong to the Cluster that -c names", key.name)
                .hint("Leave out -c, or name the host's own Cluster.")
        })
    }

    /// The host or port that was chosen in an earlier reading of the cluster.
    pub fn find_again(&self, key: &Key) -> Result<PortTarget<'f, 'a>> {
        let port = || self.port_target(self.fabric.switching().ports.get(key)?);
        let found = self.fabric.host(key).map(PortTarget::host).or_else(port);
        found.ok_or_else(|| refusal!("{key} has been deleted"))
    }

    pub fn port_target(&self, port: &'a SwitchPort) -> Option<PortTarget<'f, 'a>> {
        let key = &port.object.key;
        let view = self.fabric.port(key)?;
        let host = port_bonds::host(self.fabric, view).and_then(|host| self.fabric.host(&host.object.key));
        Some(PortTarget { host, port: Some(view), key })
    }

    /// The ports that the request names, each with the cabling that it will have. A bond stands for its
    /// members.
    pub fn named_ports(
        &self,
        target: PortTarget<'f, 'a>,
        request: &PortRequest,
    ) -> Result<Vec<PortView<'a>>> {
        let host = match (target.port, target.host) {
            (None, Some(host)) => host,
            (Some(port), _)
                if request.nics.is_empty()
                    && port.config().is_some_and(|it| it.bond.as_ref() == Some(target.key)) =>
            {
                return Ok(port_bonds::members(self.fabric, port)?.into_iter().cloned().collect());
            }
            (port, _) if request.nics.is_empty() => return Ok(port.into_iter().cloned().collect()),
            _ => {
                return Err(unusable!("--nic cannot be used with port/NAME")
                    .hint("Leave out --nic, or name the BareMetalHost instead of the port."));
            }
        };
        let mut ports: Vec<PortView> = Vec::new();
        for (nic, typed) in &request.nics {
            let mut port = self.nic(host, nic)?;
            if let Some(typed) = typed {
                port.cabling =
                    Some(self.fabric.switches.entered_cabling(host.host.object.namespace(), typed));
            }
            if !ports.iter().any(|known| known.nic.is(&port.nic)) {
                let mut earlier = ports.iter().filter_map(|known| known.cabling.as_ref());
                if let Some(cabling) =
                    port.cabling.as_ref().filter(|own| typed.is_some() && earlier.any(|it| it.is(own)))
                {
                    return Err(refusal!("two NICs cannot both be cabled to switch port {cabling}")
                        .hint("Check the values of --switch and --port."));
                }
                ports.push(port);
            }
        }
        Ok(ports)
    }

    fn nic(&self, host: &HostView<'a>, nic: &NicId) -> Result<PortView<'a>> {
        match host.port(nic) {
            Some(port) => Ok(port.clone()),
            None if !host.is_inspected => {
                Ok(PortView::uninspected(&self.fabric.switches, host.host, nic.clone()))
            }
            None => {
                let names = host.ports.iter().filter_map(|port| port.nic.name.as_deref());
                let guess = words::did_you_mean(&nic.to_string(), names);
                Err(refusal!("the host has no NIC {nic}{guess}").hint(nic_list(host)))
            }
        }
    }

    /// The APIs through which the port could be set. An API that already manages the port rules out the
    /// others.
    pub fn fitting_apis(&self, port: &PortView) -> Vec<&'static dyn SwitchApi> {
        let inventory = self.fabric.inventory;
        // An API that configures the ports themselves is in charge of its whole switch.
        let switch = port.cabling.as_ref().and_then(|cabling| cabling.switches.first());
        let keeper = switch
            .and_then(|it| providers::switch_api(it.api))
            .filter(|it| !it.capabilities().has_attachments());
        let is_fitting = |api: &&dyn SwitchApi| match (port.api(), keeper) {
            (Some(_), _) => port.is_managed_by(api.capabilities().name),
            (None, Some(keeper)) => keeper.capabilities().name == api.capabilities().name,
            (None, None) => api.fits(inventory, port),
        };
        match Vec::from_iter(providers::switch_apis().filter(is_fitting)) {
            // No API fits, so offer every API of the cluster. The chosen API's refusal then says what is
            // missing.
            none if none.is_empty() => {
                providers::switch_apis().filter(|api| api.is_served(inventory)).collect()
            }
            fitting => fitting,
        }
    }

    /// The APIs that the user must choose between, if there are several. An API that would never configure the
    /// port is no alternative to the API that has an object for the port.
    pub fn candidate_apis(&self, port: &PortView, request: &PortRequest) -> Vec<&'static dyn SwitchApi> {
        let mut apis = self.fitting_apis(port);
        let owner = port.switch_port().map(|port| port.api);
        let has_owner = apis.iter().any(|api| Some(api.capabilities().name) == owner);
        // A user who stages a change does not expect an API that changes the switch immediately.
        if has_owner && port.api().is_none() && !request.stage {
            apis.retain(|api| !api.is_ineffective(self.fabric.inventory, port));
        }
        apis
    }

    pub fn api_for(
        &self,
        target: PortTarget,
        port: &PortView,
        request: &PortRequest,
    ) -> Result<&'static dyn SwitchApi> {
        let own = target.api().and_then(providers::switch_api);
        match (own, request.api, &self.candidate_apis(port, request)[..]) {
            (Some(own), Some(asked), _) if own.capabilities().name != asked.capabilities().name => {
                Err(unusable!(
                    "{} is managed by {}, not by the API that --api names",
                    target.key,
                    own.capabilities().controller
                )
                .hint("Leave out --api."))
            }
            (Some(api), ..) | (_, Some(api), _) | (_, _, &[api]) => Ok(api),
            (.., []) => Err(refusal!(
                "this cluster has no known API that can configure the switch port of {}",
                port.name()
            )),
            (.., apis) => {
                let choices = apis.iter().map(|api| {
                    format!("--api {} to use {}", api.capabilities().name.0, api.capabilities().controller)
                });
                let flags = words::join(choices, ", or ");
                let possible_users = apis.iter().filter(|api| api.may_manage(self.fabric.inventory, port));
                let possible_users = possible_users.map(|api| {
                    format!(
                        "The plugin cannot tell whether {} manages the port, because that controller's objects \
                         could not be read or are ambiguous.",
                        api.capabilities().controller
                    )
                });
                Err(unusable!("more than one API could configure the switch port of {}", port.name())
                    .details(possible_users)
                    .hint(format!("Ask your network's administrator which controller configures this switch. Add {flags}.")))
            }
        }
    }
}

pub(super) fn nic_list(host: &HostView) -> String {
    if host.ports.is_empty() {
        return "Give a NIC's name or MAC address with --nic.".into();
    }
    format!(
        "Choose from the host's NICs with --nic: {}.",
        words::some_of(host.ports.iter().map(|port| &port.nic), 12)
    )
}
