//! Plans `switch-port sync`: the ports of claimed hosts get what their data templates need.

use super::native_vlans::NativeVlans;
use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Failure, Result, refusal};
use crate::inventory::switching::{
    BareMetalHost, HostNeeds, HostView, NicNeeds, Phase, PortSetting, PortView,
};
use crate::model::{leftover_vlans, port_bonds};
use crate::net::vlan::{Vlan, VlanSet};
use crate::providers;
use crate::providers::switching::host::{self, HostChange};
use crate::providers::switching::{PortChange, SwitchCapabilities};

/// The MTU that a data template has by default, and that every switch port carries.
const STANDARD_MTU: u32 = 1500;

impl<'f, 'a> PortPlanner<'f, 'a> {
    /// One job for each host in the scope whose ports are not as they should be.
    pub fn sync(&mut self, request: &PortRequest, native: Option<Vlan>) -> Vec<Job> {
        let natives = NativeVlans::new(self.fabric, native);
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

    /// The claimed hosts whose untagged network is on a boot NIC that is still in the provisioning VLAN, although
    /// other hosts with their data template have that NIC in another VLAN. Where a switch changes at once, moving
    /// the port early would stop provisioning, and moving it late would cut a running host.
    pub fn hosts_left_in_provisioning_vlan(&self) -> Vec<&'a BareMetalHost> {
        let natives = NativeVlans::new(self.fabric, None);
        let is_left = |view: &&HostView<'a>| {
            self.fabric.needs(view).iter().flat_map(|needs| &needs.nics).any(|need| {
                let port = view.port(&need.nic).filter(|port| port.is_boot && need.is_untagged);
                let api = port.and_then(PortView::api).and_then(providers::switch_api);
                let native = port.and_then(|port| self.fabric.attached_setting(port)?.native);
                api.is_some_and(|api| api.capabilities().is_immediate)
                    && native.is_some_and(|vlan| self.tenancy.is_provisioning_vlan(vlan))
                    && natives.of_other_hosts(view, need).iter().any(|vlan| Some(*vlan) != native)
            })
        };
        let claimed = self.fabric.hosts.iter().filter(|view| view.is_in(self.scope) && has_machine(view));
        claimed.filter(is_left).map(|view| view.host).collect()
    }

    fn follow_template(
        &mut self,
        view: &'f HostView<'a>,
        request: &PortRequest,
        natives: &NativeVlans,
    ) -> Result<Option<Job>> {
        if !has_machine(view) {
            return Ok(None);
        }
        let known_needs = self.fabric.needs(view);
        let target = PortTarget::host(view);
        let mut port_changes: Vec<PortChange> = Vec::new();
        let is_planned =
            |changes: &[PortChange], port: &PortView| changes.iter().any(|it| it.port.nic.is(&port.nic));
        if let Some(needs) = &known_needs {
            for need in &needs.nics {
                let Some(port) = view.port(&need.nic).filter(|it| !is_planned(&port_changes, it)) else {
                    continue;
                };
                let Some(spec) = self.spec_for(view, request, needs, need, natives)? else { continue };
                for member in self.with_bond(port)? {
                    port_changes.push(self.port_change(target, member.clone(), request, &spec, None)?);
                }
            }
            if let Some(due) = port_changes.iter().find(|change| change.is_change() && change.is_staged()) {
                return Err(too_late(due, needs));
            }
        }
        for port in &view.ports {
            if !is_planned(&port_changes, port) && self.must_leave_foreign_vlans(view.host, port)? {
                port_changes.extend(self.clearing(target, request, self.with_bond(port)?)?);
            }
        }
        if !port_changes.iter().any(PortChange::is_change) {
            return Ok(None);
        }
        let mut job = self.plan(target, request, &port_changes, known_needs.as_ref())?;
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

    fn with_bond(&self, port: &'f PortView<'a>) -> Result<Vec<&'f PortView<'a>>> {
        let members = port_bonds::members(self.fabric, port)?;
        Ok(if members.is_empty() { vec![port] } else { members })
    }

    /// Whether a claimed host's port is in another tenant's VLANs. Fails if it is, and cannot safely be cleared.
    fn must_leave_foreign_vlans(&self, host: &BareMetalHost, port: &PortView<'a>) -> Result<bool> {
        let vlans = self.fabric.vlans_in_use(port);
        let Some(foreign) = self.tenancy.foreign(host.object.namespace(), &vlans) else { return Ok(false) };
        let failure = |obstacle: &str| {
            refusal!(
                "{} is in {} of namespace {}, but {obstacle}",
                port.nic,
                foreign.vlans.phrase(),
                foreign.namespace
            )
        };
        if host.is_in_use() {
            return Err(failure("sync removes no VLAN from a host that is in use")
                .hint("Drain the host's Node, and then give the port other VLANs with `switch-port set`."));
        }
        if port_bonds::carries_boot_nic(self.fabric, port)
            && self.tenancy.provisioning_vlan_for(port).is_none()
        {
            return Err(failure("it is the boot NIC").hint(leftover_vlans::provisioning_vlan_advice()));
        }
        Ok(true)
    }

    /// What to ask for on one NIC's port. Absent if the data template says nothing that the port must follow.
    fn spec_for(
        &self,
        view: &'f HostView<'a>,
        request: &PortRequest,
        needs: &HostNeeds,
        need: &NicNeeds,
        natives: &NativeVlans,
    ) -> Result<Option<PortSpec>> {
        let Some(port) = view.port(&need.nic) else { return Ok(None) };
        let is_boot = port_bonds::carries_boot_nic(self.fabric, port);
        let present = self.fabric.attached_setting(port);
        let of_other_hosts = natives.of_other_hosts(view, need);
        let api = self.api_for(PortTarget::host(view), port, request);
        // A controller that applies a setting only for the host's use leaves provisioning undisturbed.
        let may_move_boot_nic =
            !view.host.is_in_use() && api.as_ref().is_ok_and(|it| !it.capabilities().is_immediate);
        let for_boot_nic = match of_other_hosts[..] {
            [vlan] if is_boot && need.is_untagged && may_move_boot_nic => Some(vlan),
            _ => None,
        };
        // A port that no API manages may have been configured by hand, unless the user or other hosts show that
        // it needs a setting.
        let is_expected_to_be_set = port.config().is_some_and(|config| config.is_idle())
            || !view.host.has_booted && (!of_other_hosts.is_empty() || natives.given.is_some());
        let needs_native = need.is_untagged && !is_boot && is_expected_to_be_set || for_boot_nic.is_some();
        if need.tagged.is_empty() && present.is_none() && !needs_native {
            return Ok(None);
        }
        let capabilities = api?.capabilities();
        // A host can be claimed before the VLANs of its last tenant have been cleared.
        let is_foreign = |vlan: Vlan| {
            let namespace = view.host.object.namespace();
            !view.host.is_in_use() && self.tenancy.foreign(namespace, &VlanSet::from_iter([vlan])).is_some()
        };
        let provisioning = self.tenancy.provisioning_vlan_for(port);
        let native = match present.and_then(|setting| setting.native).filter(|vlan| !is_foreign(*vlan)) {
            Some(vlan) if Some(vlan) != provisioning => Some(vlan),
            _ if is_boot => Some(for_boot_nic.or(provisioning).ok_or_else(|| {
                refusal!("{} is the boot NIC, and the VLAN through which it must boot is unknown", port.nic)
                    .hint(leftover_vlans::provisioning_vlan_advice())
            })?),
            _ if need.is_untagged || capabilities.needs_native_vlan => {
                Some(natives.choose(view, needs, need)?)
            }
            _ => None,
        };
        // Pods can use VLANs that the data template does not name, and a user may have prepared the port for them.
        let keeps_other_vlans = view.host.is_in_use() || view.host.is_prepared;
        let kept = present.filter(|_| keeps_other_vlans).map(|it| it.tagged.clone()).unwrap_or_default();
        let tagged = need.tagged.union(&kept);
        let mtu = mtu_for(view.host, capabilities, need, self.fabric.setting(port));
        let is_right = present.is_some_and(|it| it.native == native && it.tagged == tagged) && mtu.is_none();
        // A bond is planned even so, because another of its objects may differ.
        let is_bonded = port.config().is_some_and(|config| config.bond.is_some());
        if is_right && !is_bonded || native.is_none() && tagged.is_empty() {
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
