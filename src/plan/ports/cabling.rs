//! Checks the cabling that a user enters, and plans to store it without setting a VLAN.

use std::collections::{BTreeSet, HashMap};

use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Note, Result, refusal, unusable, words};
use crate::inventory::switching::{Cabling, CablingSource, PortView, is_management_port};
use crate::object::Key;
use crate::providers::switching::host::{self, HostChange};
use crate::providers::switching::{CHECK_CABLING, cabling, clear_port_command};

/// A host with the cabling to store for some of its NICs.
pub struct HostCabling<'f, 'a> {
    pub target: PortTarget<'f, 'a>,
    pub request: PortRequest,
}

/// A NIC, as its host and its own name.
fn identity<'a>(port: &PortView<'a>) -> Option<(&'a Key, String)> {
    Some((&port.host?.object.key, port.nic.to_string()))
}

impl<'f, 'a> PortPlanner<'f, 'a> {
    /// Plans all hosts together, so that two NICs can swap their ports but cannot get the same port.
    pub fn record_cabling(&mut self, hosts: &[HostCabling<'f, 'a>]) -> Vec<Result<Job>> {
        let ports = Vec::from_iter(hosts.iter().map(|host| self.named_ports(host.target, &host.request)));
        let all = || ports.iter().flatten().flatten();
        let moving = BTreeSet::from_iter(all().filter_map(identity));
        let is_moving = |port: &PortView<'a>| identity(port).is_some_and(|nic| moving.contains(&nic));
        let mut alike: HashMap<String, Vec<&PortView>> = HashMap::new();
        for port in all() {
            alike
                .entry(port.cabling.as_ref().map(Cabling::port_digits).unwrap_or_default())
                .or_default()
                .push(port);
        }
        let mut jobs = Vec::new();
        for (host, ports) in hosts.iter().zip(&ports) {
            let check = |port: &PortView<'a>| {
                let alike = alike.get(&cabling(port)?.port_digits()).into_iter().flatten();
                check_is_alone(port, alike.copied())?;
                self.check_no_other_nic_on_port(port, is_moving)
            };
            let checked = ports.clone().and_then(|ports| ports.iter().try_for_each(check).map(|()| ports));
            jobs.push(checked.and_then(|ports| self.store_cabling(host, &ports)));
        }
        jobs
    }

    fn store_cabling(&mut self, entered: &HostCabling<'f, 'a>, ports: &[PortView<'a>]) -> Result<Job> {
        let HostCabling { target, request } = entered;
        let host = target
            .host
            .ok_or_else(|| unusable!("cabling is stored on a BareMetalHost, but none was given"))?;
        let mut notes = Vec::new();
        let mut changes = Vec::new();
        let mut attached = Vec::new();
        for port in ports {
            let Some(typed) = self.newly_entered_cabling(*target, port, request) else { continue };
            notes.extend(self.check_cabling(port, request)?);
            // A host's own entry for a NIC takes precedence over the annotation, and its VLANs move with it.
            if port.interface.is_some() {
                attached.push((port.nic.clone(), Some(typed)));
            } else {
                changes.push(HostChange::StoreCabling(port.nic.clone(), Some(typed)));
            }
        }
        let mut job = if attached.is_empty() {
            target.job("")
        } else {
            let request = PortRequest { nics: attached, ..request.clone() };
            self.set(*target, &request, &PortSpec::default())?
        };
        let described = ports
            .iter()
            .filter_map(|port| Some(format!("{} is cabled to {}", port.nic, port.cabling.as_ref()?)));
        job.summary = words::join(described, "; ");
        job.notes.extend(notes);
        ports.iter().for_each(|port| self.warn_of_old_port(&mut job, port));
        job.edit_first(host::edit(&host.host.object, changes)?);
        Ok(job)
    }

    /// Refuses cabling through which no API could set the port.
    pub fn check_cabling(&self, port: &PortView<'a>, request: &PortRequest) -> Result<Vec<Note>> {
        check_is_for_a_nic(port)?;
        let apis = request.api.map_or_else(|| self.fitting_apis(port), |api| vec![api]);
        let has_named_switch =
            |api| port.cabling.iter().flat_map(|cabling| &cabling.switches).any(|switch| switch.api == api);
        let mut failures = Vec::new();
        for api in apis {
            match api.check_cabling(self.fabric, port) {
                Ok(notes) => return Ok(notes),
                Err(failure) if has_named_switch(api.capabilities().name) => failures.insert(0, failure),
                Err(failure) => failures.push(failure),
            }
        }
        let cabling = cabling(port)?;
        if cabling.switches.is_empty() && cabling.chassis.is_none() {
            let known = self.known_switches();
            let guess = words::did_you_mean(&cabling.switch, known.iter().map(String::as_str));
            let names = words::some_of(&known, 8);
            return Err(refusal!("no switch is known by the name {}{guess}", cabling.switch)
                .hints((!known.is_empty()).then(|| format!("These switches are known: {names}.").into()))
                .hint("Give the name of the switch's object, or the switch's MAC address."));
        }
        failures.into_iter().next().map_or(Ok(Vec::new()), Err)
    }

    /// The names by which a user can enter each switch that has an object.
    pub fn known_switches(&self) -> BTreeSet<String> {
        let switching = self.fabric.switching();
        let keys = switching.switches.iter().map(|switch| &switch.object.key);
        let keys = Vec::from_iter(keys.chain(switching.chassis.iter().map(|switch| &switch.object.key)));
        let is_ambiguous =
            |key: &Key| keys.iter().any(|other| other.name == key.name && other.namespace != key.namespace);
        keys.iter().map(|key| if is_ambiguous(key) { key.path() } else { key.name.clone() }).collect()
    }

    /// Warns if new cabling moves a NIC away from a port that has VLANs. That port would keep them, with no
    /// host to show whose they are.
    pub(super) fn warn_of_old_port(&self, job: &mut Job, port: &PortView) {
        let Some(host) = port.host.and_then(|host| self.fabric.host(&host.object.key)) else { return };
        let Some(old) = host.port(&port.nic).and_then(PortView::switch_port) else { return };
        let key = &old.object.key;
        if old.is_attached() && port.switch_port().is_none_or(|new| new.object.key != *key) {
            let warning = format!(
                "The switch port that {} was cabled to before keeps its VLANs. To remove them, run",
                port.name()
            );
            job.suggest(warning, clear_port_command(key));
        }
    }

    /// `is_moving` tells the NICs that the same command gives other cabling.
    pub fn check_no_other_nic_on_port(
        &self,
        port: &PortView,
        is_moving: impl Fn(&PortView<'a>) -> bool,
    ) -> Result<()> {
        let Some(cabling) = &port.cabling else { return Ok(()) };
        let alike = self.fabric.ports_like(cabling);
        let on_same_port = alike.filter(|other| other.cabling.as_ref().is_some_and(|it| it.is(cabling)));
        check_is_alone(port, on_same_port.filter(|other| !is_moving(other)))
    }
}

/// Refuses a port to which one of the other NICs is cabled too.
pub fn check_is_alone<'p, 'a: 'p>(
    port: &PortView,
    others: impl Iterator<Item = &'p PortView<'a>>,
) -> Result<()> {
    let Some((cabling, host)) = port.cabling.as_ref().zip(port.host) else { return Ok(()) };
    for other in others {
        let Some((theirs, rival)) = other.cabling.as_ref().zip(other.host) else { continue };
        // All partitions of one network card see the same port over LLDP.
        let is_own = || {
            rival.object.key == host.object.key
                && (other.nic.is(&port.nic)
                    || cabling.source == CablingSource::Lldp && theirs.source == CablingSource::Lldp)
        };
        if theirs.is(cabling) && !is_own() {
            let claim = format!("{} of {} ({})", other.nic, rival.object.key, theirs.evidence());
            return Err(refusal!("switch port {cabling} is already cabled to {claim}").hint(CHECK_CABLING));
        }
    }
    Ok(())
}

/// Refuses a port to which no host's NIC can be cabled.
pub(super) fn check_is_for_a_nic(port: &PortView) -> Result<()> {
    let is_logical = port.host.is_some() && port.config().is_some_and(|config| !config.is_physical);
    if let Some(cabling) = port.cabling.as_ref().filter(|_| is_logical) {
        return Err(refusal!("{cabling} is not a physical port, so no NIC can be cabled to it")
            .hint("For a bond, give each NIC the member port that it is cabled to."));
    }
    let Some(cabling) = port.cabling.as_ref().filter(|it| is_management_port(&it.port)) else {
        return Ok(());
    };
    Err(refusal!("switch port {cabling} is the switch's management port")
        .hint("Changing that port could make the switch unreachable. Check where the NIC is cabled."))
}
