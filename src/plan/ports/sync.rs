//! Plans `switch-port sync`: the ports of claimed hosts get what their data templates need.

use std::collections::{BTreeSet, HashMap};

use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Command, Failure, Result, refusal, words};
use crate::inventory::switching::{
    BareMetalHost, HostNeeds, HostView, NicId, NicNeeds, Phase, PortSetting, PortView,
};
use crate::model::{leftover_vlans, port_bonds};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::Key;
use crate::providers::switching::host::{self, HostChange};
use crate::providers::switching::{PortChange, SwitchCapabilities};

/// The MTU that a data template has by default, and that every switch port carries.
const STANDARD_MTU: u32 = 1500;

/// A data template names no VLAN for its untagged network. These are the native VLANs that its hosts have, for
/// each of the template's Ethernet links.
type NativeVlans<'a> = HashMap<(&'a Key, String), BTreeSet<Vlan>>;

/// What is known about the native VLAN of ports that have none yet.
struct NativeChoice<'a> {
    of_other_hosts: NativeVlans<'a>,
    /// The value of `--native`.
    given: Option<Vlan>,
}

impl<'f, 'a> PortPlanner<'f, 'a> {
    /// One job for each host in the scope whose ports are not as they should be.
    pub fn sync(&mut self, request: &PortRequest, native: Option<Vlan>) -> Vec<Job> {
        let natives = NativeChoice { of_other_hosts: self.native_vlans(), given: native };
        let mut jobs = Vec::new();
        for view in self.fabric.hosts.iter().filter(|view| view.is_in(self.scope)) {
            let job = if view.host.consumer.is_some() {
                self.follow_template(view, request, &natives)
            } else if leftover_vlans::HostLeftovers::of(&self.tenancy, view).is_inherited {
                self.clear_unclaimed(view, request)
            } else {
                Ok(None)
            };
            let refused = |failure| PortTarget::host(view).job("refused").refused(failure);
            jobs.extend(job.unwrap_or_else(|failure| Some(refused(failure))));
        }
        jobs
    }

    /// The claimed hosts in the scope whose needs are not known.
    pub fn hosts_with_unknown_needs(&self) -> impl Iterator<Item = &'a BareMetalHost> {
        let claimed = self.fabric.hosts.iter().filter(|view| view.is_in(self.scope) && has_machine(view));
        let is_unknown = |view: &&HostView| {
            self.fabric.needs(view).is_none_or(|needs| needs.is_unfilled || !needs.unresolved.is_empty())
        };
        claimed.filter(is_unknown).map(|view| view.host)
    }

    fn native_vlans(&self) -> NativeVlans<'a> {
        let mut natives = NativeVlans::new();
        // A host that is not in use yet may still have the VLANs of its last use.
        for view in self.fabric.hosts.iter().filter(|view| view.host.is_in_use()) {
            let Some((template, needs)) = view.template.zip(self.fabric.needs(view)) else { continue };
            for need in &needs.nics {
                let setting = view.port(&need.nic).and_then(|port| self.present_setting(port));
                let known = natives.entry((template, need.link.clone())).or_default();
                known.extend(setting.and_then(|setting| setting.native));
            }
        }
        natives
    }

    fn present_setting(&self, port: &PortView<'a>) -> Option<&'a PortSetting> {
        self.fabric.setting(port).filter(|_| port.is_attached())
    }

    fn follow_template(
        &mut self,
        view: &'f HostView<'a>,
        request: &PortRequest,
        natives: &NativeChoice,
    ) -> Result<Option<Job>> {
        let Some(needs) = self.fabric.needs(view).filter(|_| has_machine(view)) else { return Ok(None) };
        let target = PortTarget::host(view);
        let mut port_changes: Vec<PortChange> = Vec::new();
        for need in &needs.nics {
            let Some(port) = view.port(&need.nic) else { continue };
            if port_changes.iter().any(|change| change.port.nic.is(&port.nic)) {
                continue;
            }
            let Some(spec) = self.spec_for(view, request, &needs, need, natives)? else { continue };
            let members = port_bonds::members(self.fabric, port)?;
            for member in if members.is_empty() { vec![port] } else { members } {
                port_changes.push(self.port_change(target, member.clone(), request, &spec, None)?);
            }
        }
        let Some(due) = port_changes.iter().find(|change| change.is_change()) else { return Ok(None) };
        if due.is_staged() {
            return Err(too_late(due, &needs));
        }
        let mut job = self.plan(target, request, &port_changes, Some(&needs))?;
        let host = view.host;
        if !host.has_been_used && !host.is_prepared && (host.object.is_from_file() || !self.scope.files_only)
        {
            job.edit_first(host::edit(&host.object, vec![HostChange::MarkClaimed])?);
        }
        let planned = (host.consumer.clone(), host.has_booted);
        let was_in_use = host.is_in_use();
        let is_as_planned = move |now: &BareMetalHost| {
            (now.consumer.clone(), now.has_booted) == planned && now.is_in_use() == was_in_use
        };
        let otherwise = "the host's state changed after the preview, so its ports were not set";
        Ok(self.only_while(job, host, is_as_planned, otherwise))
    }

    /// What to ask for on one NIC's port. Absent if the data template says nothing that the port must follow.
    fn spec_for(
        &self,
        view: &'f HostView<'a>,
        request: &PortRequest,
        needs: &HostNeeds,
        need: &NicNeeds,
        natives: &NativeChoice,
    ) -> Result<Option<PortSpec>> {
        let Some(port) = view.port(&need.nic) else { return Ok(None) };
        let is_boot = port_bonds::carries_boot_nic(self.fabric, port);
        let present = self.present_setting(port);
        let of_other_hosts =
            view.template.and_then(|it| natives.of_other_hosts.get(&(it, need.link.clone())));
        let of_other_hosts = of_other_hosts.cloned().unwrap_or_default();
        // A port that no API manages may have been configured by hand, unless the user or other hosts show that
        // it needs a setting.
        let is_expected_to_be_set = port.config().is_some_and(|config| config.is_idle())
            || !view.host.has_booted && (!of_other_hosts.is_empty() || natives.given.is_some());
        let needs_native_only = need.is_untagged && !is_boot && is_expected_to_be_set;
        if need.tagged.is_empty() && present.is_none() && !needs_native_only {
            return Ok(None);
        }
        let capabilities = self.api_for(PortTarget::host(view), port, request)?.capabilities();
        // A host can be claimed before the VLANs of its last tenant have been cleared.
        let is_foreign = |vlan: &Vlan| {
            let namespace = view.host.object.namespace();
            !view.host.is_in_use() && self.tenancy.foreign(namespace, &VlanSet::from_iter([*vlan])).is_some()
        };
        let native = match present.and_then(|setting| setting.native).filter(|vlan| !is_foreign(vlan)) {
            Some(vlan) => Some(vlan),
            None if is_boot => Some(self.tenancy.provisioning_vlan_for(port).ok_or_else(|| {
                refusal!("{} is the boot NIC, and the VLAN through which it must boot is unknown", port.nic)
                    .hint(leftover_vlans::provisioning_vlan_advice())
            })?),
            None if need.is_untagged || capabilities.needs_native_vlan => {
                Some(choose_native(view, needs, need, &of_other_hosts, natives.given)?)
            }
            None => None,
        };
        // Pods can use VLANs that the data template does not name, and a user may have prepared the port for them.
        let keeps_other_vlans = view.host.is_in_use() || view.host.is_prepared;
        let kept = present.filter(|_| keeps_other_vlans).map(|it| it.tagged.clone()).unwrap_or_default();
        let tagged = need.tagged.union(&kept);
        let mtu = mtu_for(view.host, capabilities, need, self.fabric.setting(port));
        let is_right = present.is_some_and(|it| it.native == native && it.tagged == tagged) && mtu.is_none();
        // A bond is planned even so, because another of its objects may differ.
        if is_right && port.config().is_none_or(|config| config.bond.is_none())
            || native.is_none() && tagged.is_empty()
        {
            return Ok(None);
        }
        Ok(Some(PortSpec {
            native: Some(native),
            tagged: Some(tagged),
            mtu: mtu.map(Some),
            ..PortSpec::default()
        }))
    }
}

/// Whether a Machine has the host and means to keep it.
fn has_machine(view: &HostView) -> bool {
    let mut objects = [Some(&view.host.object), view.infra, view.machine].into_iter().flatten();
    view.host.consumer.is_some()
        && view.host.phase != Phase::Deprovisioning
        && !objects.any(|object| object.is_deleting())
}

/// The MTU to raise the port to. A running host's port is left at the switch's default, which may be enough.
fn mtu_for(
    host: &BareMetalHost,
    capabilities: &SwitchCapabilities,
    need: &NicNeeds,
    present: Option<&PortSetting>,
) -> Option<u32> {
    let is_too_small = match present.and_then(|setting| setting.mtu) {
        Some(mtu) => need.mtu > Some(mtu),
        None => {
            need.mtu > Some(STANDARD_MTU)
                && !(host.is_in_use() && present.is_some_and(|it| need.vlan_conflict(Some(it)).is_none()))
        }
    };
    need.mtu.filter(|_| is_too_small && capabilities.sets_mtu)
}

fn choose_native(
    view: &HostView,
    needs: &HostNeeds,
    need: &NicNeeds,
    of_other_hosts: &BTreeSet<Vlan>,
    given: Option<Vlan>,
) -> Result<Vlan> {
    let bond = needs.bonds.iter().find(|bond| bond.members.contains(&need.nic));
    let nics: &[NicId] = bond.map_or(std::slice::from_ref(&need.nic), |bond| &bond.members);
    let is_another_untagged_link = |other: &NicNeeds| {
        other.is_untagged
            && !nics.contains(&other.nic)
            && view.port(&other.nic).is_some_and(|port| !port.is_boot && !port.is_attached())
    };
    let cause = match (Vec::from_iter(of_other_hosts).as_slice(), given) {
        ([vlan], _) => return Ok(**vlan),
        (_, Some(vlan)) if !need.is_untagged || !needs.nics.iter().any(is_another_untagged_link) => {
            return Ok(vlan);
        }
        (_, Some(_)) => "--native cannot apply to several untagged networks of one host".to_owned(),
        ([], None) => "no other host in use with that data template has one".to_owned(),
        (vlans, None) => {
            format!("the other hosts with that data template differ (VLANs {})", words::list(vlans))
        }
    };
    let set = Command::on("switch-port set", &view.host.object.key).options("--nic", nics);
    let set = if need.tagged.is_empty() {
        set.option("--vlan", "VLAN")
    } else {
        set.flag("--from-template").option("--native", "VLAN")
    };
    Err(refusal!(
        "the native VLAN for {} is unknown: {} cannot name one, and {cause}",
        need.nic,
        needs.template
    )
    .suggest(
        "Give the native VLAN with --native. Or, for this host alone, replace VLAN with its number and run",
        set,
    ))
}

fn too_late(change: &PortChange, needs: &HostNeeds) -> Failure {
    refusal!(
        "the switch port of {} lacks what {} needs, but the host's provisioning has begun, and {} changes switch \
         ports only before that",
        change.port.nic,
        needs.template,
        change.api.capabilities().controller
    )
    .hint(format!(
        "Prepare the hosts while they are available, with `switch-port set --from-template={}`. Then replace this \
         host's Machine.",
        needs.template.name
    ))
}
