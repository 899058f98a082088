//! The checks before a port is changed. The controllers wipe a port first and validate its setting later.

use super::{PortPlanner, PortRequest};
use crate::advice::{Command, Failure, Result, refusal};
use crate::inventory::switching::{ApiName, CablingSource, Phase, PortSetting, PortView};
use crate::object::Key;
use crate::plan::Job;
use crate::providers::switching::{CHECK_CABLING, PortChange, SwitchCapabilities};

impl PortPlanner<'_, '_> {
    pub(super) fn guard(&self, job: &mut Job, request: &PortRequest, step: &PortChange) -> Result<()> {
        let port = &step.port;
        if let Some(setting) = step.setting() {
            self.warn_of_old_port(job, &step.port);
            if !step.goal.keeps_vlans {
                check_setting(step, setting)?;
                if let Some(native) = setting.native.filter(|vlan| setting.tagged.contains(*vlan)) {
                    job.warn(format!(
                        "VLAN {native} is both the native VLAN and a tagged VLAN. Switches send its \
                         traffic untagged."
                    ));
                }
                self.check_port_rules(port, setting)?;
            }
            if step.must_be_within_limit(step.goal.admin) {
                self.check_limit(step, step.goal.attachment.as_ref(), setting)?;
            }
        }
        if step.setting().is_some() || step.api.capabilities().is_immediate {
            self.check_no_other_nic_on_port(port)?;
        }
        if port.is_boot {
            job.warn(format!(
                "{} is the boot NIC. Inspection, cleaning and provisioning will fail unless the host can \
                 still reach the provisioning network through this NIC. Check that the port keeps the \
                 VLAN of your provisioning network, which the plugin does not know.",
                port.nic
            ));
        }
        let Some(host) = port.host.filter(|host| host.is_in_use()) else { return Ok(()) };
        let SwitchCapabilities { controller, is_immediate, .. } = step.api.capabilities();
        if *is_immediate || request.stage {
            return Ok(());
        }
        let state = if host.phase == Phase::Available { "about to be provisioned" } else { "provisioned" };
        Err(refusal!(
            "the host is {state}, and {controller} changes switch ports only while a host is available"
        )
        .hint("Add --stage to store the change for the next time that the host is provisioned."))
    }

    /// Warns if new cabling moves a NIC away from a port that has VLANs. That port would keep them, with no
    /// host to show whose they are.
    fn warn_of_old_port(&self, job: &mut Job, port: &PortView) {
        let Some(host) = port.host.and_then(|host| self.fabric.host(&host.object.key)) else { return };
        let Some(old) = host.port(&port.nic).and_then(PortView::switch_port) else { return };
        let key = &old.object.key;
        if old.is_attached() && port.switch_port().is_none_or(|new| new.object.key != *key) {
            let clear = Command::new("switch-port clear").target(format!("port/{}", key.name));
            let warning = format!(
                "The switch port that {} was cabled to before keeps its VLANs. To remove them, run",
                port.name()
            );
            job.suggest(warning, clear.namespace(&key.namespace));
        }
    }

    fn check_no_other_nic_on_port(&self, port: &PortView) -> Result<()> {
        let Some(cabling) = &port.cabling else { return Ok(()) };
        let Some(host) = port.host else { return Ok(()) };
        for other in self.fabric.ports() {
            let Some(theirs) = &other.cabling else { continue };
            let Some(rival) = other.host else { continue };
            // All partitions of one network card see the same port over LLDP.
            let is_own = || {
                rival.object.key == host.object.key
                    && (other.nic.is(&port.nic)
                        || cabling.source == CablingSource::Lldp && theirs.source == CablingSource::Lldp)
            };
            if theirs.is(cabling) && !is_own() {
                let source = theirs.evidence();
                let claim = format!("{} of {} ({source})", other.nic, rival.object.key);
                return Err(
                    refusal!("switch port {cabling} is already cabled to {claim}").hint(CHECK_CABLING)
                );
            }
        }
        Ok(())
    }

    pub(super) fn check_port_rules(&self, view: &PortView, setting: &PortSetting) -> Result<()> {
        let Some(port) = view.switch_port() else { return Ok(()) };
        let objection = match self.fabric.switching().rules(port) {
            _ if port.object.is_deleting() => Some("is being deleted".into()),
            rules => rules.and_then(|(_, rules)| rules.objection(setting)),
        };
        let Some(objection) = objection else { return Ok(()) };
        let hint = if port.object.is_deleting() {
            "Ask the switch's administrator why the port is being deleted."
        } else {
            "The port's entry in its Switch object sets this rule. Choose a setting that the entry \
             allows, if there is one, or ask the switch's administrator to edit the entry, which resets the port."
        };
        Err(refusal!("port {} {objection}", port.object.name()).hint(hint))
    }

    /// Refuses VLANs outside the tenant's limit. Under an API with attachments, the tenant is the
    /// attachment's namespace.
    pub(super) fn check_limit(
        &self,
        step: &PortChange,
        attachment: Option<&Key>,
        setting: &PortSetting,
    ) -> Result<()> {
        let own = self.tenant_of(&step.port, step.api);
        let tenant = attachment.map_or(own.as_str(), |key| &key.namespace);
        let Some(problem) = self.fabric.switching().limit_violation(tenant, &setting.vlans()) else {
            return Ok(());
        };
        let show = Command::new("switch-port limit").target(tenant);
        Err(Failure::refused(problem).suggest(
            "Choose VLANs within the namespace's limit. If the limit is wrong, ask an administrator to \
                 correct it. To see the limit, run",
            show,
        ))
    }
}

fn check_setting(step: &PortChange, setting: &PortSetting) -> Result<()> {
    let port = &step.port;
    let may_not_tag = !setting.tagged.is_empty() && !step.api.capabilities().tags_boot_nic;
    if !setting.has_vlans() {
        return Err(refusal!("the chosen attachment has no VLAN")
            .hint("To remove a port's VLANs, use `switch-port clear`."));
    }
    if may_not_tag && port.is_boot {
        return Err(refusal!(
            "{} is the boot NIC, and the boot NIC's switch port cannot have tagged VLANs",
            port.nic
        )
        .hint("Give this NIC a single VLAN with --vlan, and put the tagged VLANs on another NIC."));
    }
    if may_not_tag && port.nic.mac.is_none() && port.host.is_some_and(|host| host.boot_mac.is_some()) {
        return Err(refusal!(
            "{} is not in the host's hardware data, so it could be the boot NIC, which cannot have \
             tagged VLANs",
            port.nic
        )
        .hint("Give the NIC's MAC address with --nic instead of its name."));
    }

    Ok(())
}

pub(super) fn check_sole_api(step: &PortChange) -> Result<()> {
    let other = step.port.apis().find(|api| *api != step.api.capabilities().name);
    let Some(name @ ApiName(other)) = other else { return Ok(()) };
    if step.setting().is_none() {
        return Ok(());
    }
    let advice = match step.port.reference(name) {
        Some(_) => format!(
            "To keep using that API, pass --api {other}. To change the API, first clear the port with \
             `switch-port clear` and --api {other}."
        ),
        None => format!("Set the port with --api {other}."),
    };
    Err(refusal!(
        "the switch port of {} is already managed through --api {other}, and two controllers would \
         overwrite each other's settings",
        step.port.name()
    )
    .hint(advice))
}
