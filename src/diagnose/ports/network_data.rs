//! `vlan-mismatch`: a port that cannot carry the VLANs that its host's current or next Machine needs.

use std::collections::{BTreeMap, HashMap};

use super::fixes;
use super::limits::port_rule_violation;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::{
    Bond, Fabric, HostNeeds, HostView, NicId, NicNeeds, PortSetting, PortView, UpDown,
};
use crate::inventory::{DataTemplate, Inventory};
use crate::model::hosts::{self, HostAvailability};
use crate::model::tenancy::Tenancy;
use crate::object::Key;
use crate::providers;
use crate::providers::switching::{PortGoal, SwitchCapabilities, Transition};

/// For each host, the data templates that it may be provisioned with, each with one MachineDeployment or
/// control plane that uses the template and can select the host.
type TemplatesByHost<'a> = HashMap<&'a Key, BTreeMap<&'a Key, (&'a DataTemplate, &'a Key)>>;

pub(super) fn templates_of_spare_hosts(inventory: &Inventory) -> TemplatesByHost<'_> {
    let mut wanted = TemplatesByHost::new();
    for group in inventory.groups.iter().filter(|group| !group.object.is_deleting()) {
        let Some(template) = inventory.data_template_of(group) else { continue };
        for (host, standing) in hosts::of_group(inventory, group).unwrap_or_default() {
            if matches!(standing, HostAvailability::Spare | HostAvailability::Unapplied) {
                wanted
                    .entry(&host.object.key)
                    .or_default()
                    .insert(&template.object.key, (template, &group.object.key));
            }
        }
    }
    wanted
}

pub(super) fn mismatches(tenancy: &Tenancy, view: &HostView, wanted: &TemplatesByHost) -> Vec<Finding> {
    let fabric = tenancy.fabric;
    if !view.host.object.is_deleting()
        && let Some(needs) = fabric.needs(view)
    {
        return NetworkDataComparison {
            fabric,
            tenancy,
            view,
            needs,
            group: None,
            has_competing_templates: false,
        }
        .findings();
    }
    let Some(templates) = wanted.get(&view.host.object.key) else { return Vec::new() };
    let compare = |&(template, group): &(&DataTemplate, &Key)| {
        let needs = HostNeeds::new(template, view);
        let has_competing_templates = templates.len() > 1;
        NetworkDataComparison { fabric, tenancy, view, needs, group: Some(group), has_competing_templates }
            .findings()
    };
    templates.values().flat_map(compare).map(Finding::warning).collect()
}

struct NetworkDataComparison<'c> {
    fabric: &'c Fabric<'c>,
    tenancy: &'c Tenancy<'c>,
    view: &'c HostView<'c>,
    needs: HostNeeds,
    /// The MachineDeployment or control plane that can select the host, if no Machine uses the host yet.
    group: Option<&'c Key>,
    /// Whether a MachineDeployment or control plane with another data template can select the host too.
    has_competing_templates: bool,
}

impl NetworkDataComparison<'_> {
    fn findings(&self) -> Vec<Finding> {
        let mut found = Vec::from_iter(self.needs.nics.iter().filter_map(|need| self.of_nic(need)));
        found.extend(self.needs.nics.iter().filter_map(|need| self.shut_down(need)));
        for bond in &self.needs.bonds {
            let settings: Vec<_> =
                bond.members.iter().filter_map(|nic| Some((nic, self.carried(nic)?))).collect();
            // A bond that is also configured on the switches is compared in `bonds`.
            let is_on_switch =
                |nic| self.view.port(nic).and_then(|it| it.config()).is_some_and(|it| it.bond.is_some());
            if Bond::is_split_by(settings.iter().map(|(_, setting)| *setting))
                && !bond.members.iter().all(is_on_switch)
            {
                let members =
                    words::join(settings.iter().map(|(nic, setting)| format!("{nic} has {setting}")), "; ");
                let hint = "Give all NICs of the bond the same VLANs in one `switch-port set` command, with \
                    a --nic for each NIC.";
                found.push(
                    self.finding(format!(
                        "defines bond {}, but the switch ports of the bond's NICs have different \
                         VLANs: {members}",
                        bond.name
                    ))
                    .hint(hint),
                );
            }
        }
        found
    }

    /// A port may have been shut down on purpose, so nothing brings it up by itself.
    fn shut_down(&self, need: &NicNeeds) -> Option<Finding> {
        let config = self.view.port(&need.nic)?.config()?;
        let is_needed = need.vlan_conflict(None).is_some() && self.group.is_none();
        (is_needed && config.admin == UpDown::Down).then(|| {
            let up = Command::on("switch-port set", &self.view.host.object.key).option("--nic", &need.nic);
            self.finding(format!("has a network on {}, but the NIC's switch port is shut down", need.nic))
                .warning()
                .suggest(
                    "If the port should be up, name the other NICs of its bond too, and run",
                    up.flag("--up"),
                )
        })
    }

    /// The setting that the NIC's port has. A running host keeps the applied setting, whatever is staged.
    fn carried(&self, nic: &NicId) -> Option<&PortSetting> {
        let host = self.view.host;
        if host.is_in_use()
            && let Some(applied) = host.applied_to(nic)
        {
            return Some(applied);
        }
        self.fabric.setting(self.view.port(nic)?)
    }

    fn finding(&self, problem: String) -> Finding {
        let key = &self.view.host.object.key;
        let template = &self.needs.template;
        let taker = self
            .group
            .map_or(String::new(), |group| format!(" (which {} {} can select)", group.kind, group.name));
        Finding::new(Code::VlanMismatch, key, format!("{key}{taker}: {template} {problem}"))
    }

    /// Whether a port without a setting probably needs one. A port that no API manages may have been
    /// configured by hand, so it counts only if an attachment in the namespace tags a needed VLAN.
    fn is_left_out(&self, need: &NicNeeds) -> bool {
        let mut attachments =
            self.fabric.switching().attachments.in_namespace(self.view.host.object.namespace());
        self.view.port(&need.nic).is_some_and(|port| match port.config() {
            // The idle VLAN may be the provisioning network, and a spare host is meant to be in it.
            Some(config) => {
                config.restriction.is_none()
                    && (!need.tagged.is_empty() || self.group.is_none() && !port.is_boot)
            }
            None => {
                port.api().is_none()
                    && attachments.any(|it| !it.setting.tagged.intersection(&need.tagged).is_empty())
            }
        })
    }

    /// Why giving these NICs the template's VLANs would need `--allow`, as advice that leads up to the command.
    fn risk_of_fix(&self, capabilities: &SwitchCapabilities, nics: &[NicId]) -> Option<String> {
        let host = self.view.host;
        let cut = |nic: &NicId| {
            let port = self.view.port(nic)?;
            let need = self.needs.of(nic)?;
            let from = self.fabric.setting(port);
            let to = PortSetting::new(from.and_then(|from| from.native), need.tagged.clone(), None);
            let transition =
                Transition { capabilities, port, from, to: Some(&to), shuts_port: false, need: Some(need) };
            Some(format!("{nic} {}", transition.cut()?))
        };
        if host.is_in_use()
            && let Some(cut) = nics.iter().find_map(cut)
        {
            return Some(format!(
                "The host is in use, and with this fix {cut}. Drain the host's Node first. Then accept \
                 the interruption by adding --allow {} to this command",
                Code::TrafficCut
            ));
        }
        let unknown = self.tenancy.unknown_limit(host.object.namespace())?;
        Some(format!(
            "This fix cannot be checked yet: {}. Once that is resolved, or as a user who may read all limits, run",
            unknown.problem
        ))
    }

    /// The finding for a running host whose port has the right setting only for its next provisioning.
    fn only_staged(&self, port: &PortView, need: &NicNeeds) -> Option<Finding> {
        let staged = self.fabric.setting(port).filter(|_| self.view.host.applied_to(&need.nic).is_none())?;
        if need.tagged.is_empty() || need.vlan_conflict(Some(staged)).is_some() {
            return None;
        }
        let problem = need.vlan_conflict(None)?;
        let finding =
            self.finding(format!("{problem}, but the port's setting has never been applied to the switch"));
        Some(finding.warning().hint(
            "The setting applies when the host is next provisioned, so replace the Machine. Ignore this if the \
             port has been configured outside Kubernetes.",
        ))
    }

    fn of_nic(&self, need: &NicNeeds) -> Option<Finding> {
        let host = self.view.host;
        let port = self.view.port(&need.nic)?;
        let setting = self.carried(&need.nic);
        let nics = self.needs.with_bond(&need.nic);
        let goal = |port: &PortView| {
            let native = port.config().filter(|it| it.is_attached()).and_then(|it| it.setting.native);
            let setting = Some(PortSetting::new(native, need.tagged.clone(), need.mtu));
            PortGoal { setting, keeps_mtu: need.mtu.is_none(), ..PortGoal::default() }
        };
        let bonded = || fixes::with_bonds(self.fabric, self.view, nics, goal);
        let source = self
            .group
            .map_or("--from-template".into(), |_| format!("--from-template={}", self.needs.template.name));
        let fix =
            |nics| Command::on("switch-port set", &host.object.key).options("--nic", nics).flag(&source);
        let api =
            providers::switch_api(port.api().or(port.switch_port().map(|it| it.api)).unwrap_or(host.api))?
                .capabilities();
        let is_staged = !api.is_immediate && host.is_in_use();
        let is_idle = port.config().is_some_and(|config| config.is_idle());
        let setting = if is_idle { None } else { setting };
        if is_staged && let Some(finding) = self.only_staged(port, need) {
            return Some(finding);
        }
        let Some(setting) = setting else {
            if !self.is_left_out(need) {
                return None;
            }
            let problem = need.vlan_conflict(None)?;
            let finding = self.finding(format!("{problem}, but no VLANs are set for the NIC's switch port"));
            // An idle port is known to be wrong. Any other port may have been configured by hand.
            let finding = if is_idle && host.is_in_use() { finding } else { finding.warning() };
            let advice = if port.config().is_some() {
                "To set the port, replace VLAN with its native VLAN and run"
            } else {
                "Ignore this if the port is configured outside Kubernetes. Otherwise, replace VLAN with \
                 the port's native VLAN and run"
            };
            return Some(match bonded() {
                Ok(nics) => finding
                    .suggest(advice, fix(nics).option("--native", "VLAN").flag_if(is_staged, "--stage")),
                Err(refusal) => fixes::refused(finding, refusal),
            });
        };
        let unmet = need
            .vlan_conflict(Some(setting))
            .map(|it| self.finding(format!("{it}, but the switch port has {setting}")));
        let finding =
            unmet.or_else(|| need.mtu_conflict(setting).map(|problem| self.finding(problem).warning()))?;
        let fixed_nics = match bonded() {
            Ok(nics) => nics,
            Err(refusal) => return Some(fixes::refused(finding, refusal)),
        };
        let fix = fix(fixed_nics.clone());
        let repaired = PortSetting::new(setting.native, need.tagged.clone(), None);
        let is_permitted =
            self.tenancy.violation_on(port, host.object.namespace(), &repaired.vlans()).is_none()
                && port_rule_violation(self.fabric, port, &repaired).is_none()
                && (!port.is_boot || api.tags_boot_nic || need.tagged.is_empty())
                && need.vlan_conflict(Some(&repaired)).is_none();
        if is_permitted && let Some(risk) = self.risk_of_fix(api, &fixed_nics) {
            return Some(finding.suggest(risk, fix.flag_if(is_staged, "--stage")));
        }
        Some(match (is_permitted, is_staged) {
            (true, _) if self.has_competing_templates => finding.suggest(
                "Another MachineDeployment or control plane with a different data template can \
                 select this host too. Narrow their host selectors, or to prepare the host for \
                 this data template, run",
                fix,
            ),
            (true, false) => finding.fixes([fix]),
            (true, true) => finding.suggest(
                "The switch port changes only when the host is provisioned again. Stage the \
                 change with this command, and then replace the Machine",
                fix.flag("--stage"),
            ),
            (false, _) => finding.hint(
                "The port cannot have the data template's VLANs together with its present native VLAN. A \
                 VLAN limit or the port's rules forbid one of them, the NIC is the boot NIC, or the native \
                 VLAN is missing or among the tagged VLANs. Run `switch-port set --from-template` with another \
                 --native, or change the data template or the limit.",
            ),
        })
    }
}
