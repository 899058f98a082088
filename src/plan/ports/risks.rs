//! The risks that belong to a port's change: traffic that is cut, and a tenant's boundary that is crossed.
//! Each is worked out for either direction, so that the undo command can name its own.

use super::{PortPlanner, PortTarget};
use crate::advice::{Code, Note};
use crate::inventory::switching::{HostNeeds, PortSetting, PortView, UpDown};
use crate::object::Key;
use crate::providers::switching::{PortChange, Transition};
use crate::providers::{self, KindGroup};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Undo,
}

/// A port's setting, and the attachment that gives it under an API that has them.
#[derive(Clone, Copy)]
struct Side<'s> {
    setting: Option<&'s PortSetting>,
    attachment: Option<&'s Key>,
}

impl PortPlanner<'_, '_> {
    pub(super) fn risks(
        &self,
        target: PortTarget,
        step: &PortChange,
        needs: Option<&HostNeeds>,
        direction: Direction,
    ) -> Vec<Note> {
        let old = Side { setting: step.before, attachment: step.reference() };
        let new = Side { setting: step.setting(), attachment: step.goal.attachment.as_ref() };
        let (from, to) = if direction == Direction::Forward { (old, new) } else { (new, old) };
        let admin = admin_change(step, direction);
        let capabilities = step.api.capabilities();
        let mut notes = Vec::new();

        let is_touched = !capabilities.has_attachments() || step.changes_reference();
        let is_down = |view: &PortView| {
            view.config()
                .is_some_and(|config| config.admin == UpDown::Down && config.link != Some(UpDown::Up))
        };
        let has_no_traffic = is_down(&step.port) && (direction == Direction::Forward || admin.is_none());
        if is_touched && !has_no_traffic {
            let transition = Transition {
                capabilities,
                port: &step.port,
                from: from.setting,
                to: to.setting,
                shuts_port: admin == Some(UpDown::Down),
                need: needs.and_then(|needs| needs.of(&step.port.nic)),
            };
            notes.extend(transition.cut().and_then(|cut| self.traffic_cut(target, &step.port, &cut)));
        }
        if to.setting.is_none()
            && step.changes_reference()
            && let Some(loss) = step.api.loss_on_clearing(self.fabric, &step.port)
        {
            let problem = format!("clearing {} {}", step.port.name(), loss.problem);
            notes.push(Note::risk(Code::PortRemoved, problem, loss.repair));
        }
        let gives_tenant_vlans = direction == Direction::Undo || !step.is_clearing();
        if gives_tenant_vlans
            && step.must_be_within_limit(admin)
            && (direction == Direction::Forward || step.port.is_attached())
        {
            notes.extend(self.tenant_risks(step, from, to));
        }
        notes
    }

    fn traffic_cut(&self, target: PortTarget, port: &PortView, cut: &str) -> Option<Note> {
        let name = port.name();
        if let Some(view) = target.host {
            let problem = format!("{} is in use, and {name} {cut}", view.host.object.key);
            let advice = "Drain the host's Node first, or wait until the host is deprovisioned.";
            return view.host.is_in_use().then(|| Note::risk(Code::TrafficCut, problem, advice));
        }
        let coverage = &self.fabric.inventory.coverage;
        let mut kinds = providers::kinds_of(KindGroup::Hosts).chain(providers::kinds_of(KindGroup::Hardware));
        let unread = kinds.find(|kind| coverage.is_unread(kind, ""))?;
        Some(Note::risk(
            Code::TrafficCut,
            format!(
                "port {name} {cut}, and a running host may be cabled to it, because the BareMetalHosts \
                 could not be read to rule that out"
            ),
            format!(
                "You need permission to list {} in every namespace. The role netplan-viewer grants it.",
                unread.qualified()
            ),
        ))
    }

    fn tenant_risks(&self, step: &PortChange, from: Side, to: Side) -> Vec<Note> {
        let Some(setting) = to.setting else { return Vec::new() };
        let name = step.port.name();
        let own = step.goal.tenant.clone().unwrap_or_else(|| self.tenant_of(&step.port));
        let tenant = to.attachment.map_or(own.as_str(), |key| &key.namespace);
        let home = step.port.host.map(|host| host.object.namespace());
        let other_home = home.filter(|home| *home != tenant);
        let mut notes = Vec::new();
        for namespace in [tenant].into_iter().chain(other_home) {
            let unknown = self.tenancy.unknown_limit(namespace);
            notes.extend(unknown.map(|it| Note::risk(Code::LimitUnverified, it.problem, it.advice)));
        }
        if let Some(problem) =
            other_home.and_then(|home| self.tenancy.violation_on(&step.port, home, &setting.vlans()))
        {
            notes.push(Note::risk(
                Code::TenantBoundary,
                format!(
                    "{name} would get VLANs from namespace {tenant}, but the host is in another \
                     namespace, and {problem}"
                ),
                "Choose VLANs within the limit of the host's own namespace.",
            ));
        }
        if let Some(old) = from.attachment.filter(|old| old.namespace != tenant) {
            let previous = &old.namespace;
            // A port that returns to its host's own namespace crosses no boundary.
            notes.push(match home == Some(tenant) {
                true => Note::Warning(
                    format!(
                        "The port of {name} will stop using {old}, and will get its VLANs from \
                         the host's own namespace, {tenant}."
                    )
                    .into(),
                ),
                false => Note::risk(
                    Code::TenantBoundary,
                    format!(
                        "{name} would move from the VLANs of namespace {previous} to the VLANs of \
                         namespace {tenant}"
                    ),
                    "Check that --tenant or --attachment names the namespace that should own the port.",
                ),
            });
        }
        notes
    }
}

/// The admin state that the port changes to. Absent if the state stays the same.
fn admin_change(step: &PortChange, direction: Direction) -> Option<UpDown> {
    let old = step.port.config()?.admin;
    let new = step.goal.admin.filter(|new| *new != old)?;
    Some(if direction == Direction::Forward { new } else { old })
}
