//! What `switch-port` needs to know about an API that sets ports, and what such APIs share.

mod traffic;

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::KindGroup;
use super::contract::INFRASTRUCTURE;
use crate::advice::{Code, Command, Failure, Note, Result, refusal, words};
use crate::inventory::switching::{
    ApiName, BareMetalHost, Cabling, Fabric, PortConfig, PortSetting, PortState, PortView, SwitchPort, Typed,
    UpDown,
};
use crate::inventory::{Check, Inventory, Progress, Verification};
use crate::net::vlan::{Mapping, VlanSet};
use crate::object::{Draft, Edit, Key, Kind};

pub use self::traffic::Transition;
pub use super::bmo::edit as host;

pub(super) const GROUP: &str = "metal3.io";
const GIVE_CABLING: &str = "Say where the NIC is cabled with --switch and --port.";
pub(super) const GIVE_NAMESPACED_SWITCH: &str =
    "Say where the NIC is cabled with --switch [NAMESPACE/]NAME and --port.";
pub const CHECK_CABLING: &str = "Check the cables. Then correct the wrong entry with --switch and --port, or inspect the \
    host again to refresh its LLDP data.";
/// How the name of an attachment for the provisioning VLAN begins. The admission policy relies on the name.
pub const PROVISIONING_ATTACHMENT: &str = "provisioning-vlan-";
pub const DATA_TEMPLATE: Kind = Kind::known(INFRASTRUCTURE, "Metal3DataTemplate");

pub trait SwitchApi: Sync {
    fn capabilities(&self) -> &'static SwitchCapabilities;

    /// Whether the cluster serves the API. Files do not show what their cluster serves, so they count as
    /// having every API.
    fn is_served(&self, inventory: &Inventory) -> bool {
        !inventory.coverage.lacks_api(&self.capabilities().kind)
    }

    /// Whether the API could set this port, which no API manages yet.
    fn fits(&self, inventory: &Inventory, port: &PortView) -> bool;

    /// Whether the API is known to have no way of configuring this port, although it would store a setting.
    fn is_ineffective(&self, _: &Inventory, _: &PortView) -> bool {
        false
    }

    /// Whether the objects differ from the requested setting.
    fn is_due(&self, _: &Fabric, change: &PortChange) -> bool {
        change.changes_reference()
    }

    /// The physical ports, on every switch, of the bond that this port is or belongs to.
    fn bond(&self, _: &Fabric, _: &SwitchPort) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    /// Plans a change, and refuses one that the controller could not apply. Also called for a port that
    /// stays as it is.
    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes>;

    /// Gives the refusals of [`SwitchApi::set`], for a caller that has not loaded the objects for editing.
    fn check_without_editing(&self, _: &Fabric, _: &PortChange) -> Result<()> {
        Ok(())
    }

    /// Refuses cabling that names a switch or port which the API could never set.
    fn check_cabling(&self, fabric: &Fabric, port: &PortView) -> Result<Vec<Note>>;

    /// What is lost when the controller clears this port, if no command can restore it.
    fn loss_on_clearing(&self, _: &Fabric, _: &PortView) -> Option<ClearingLoss> {
        None
    }

    /// The conflicts between objects that only this API has.
    fn conflicts(&self, _: &Inventory) -> Vec<Conflict> {
        Vec::new()
    }

    /// The port's state, and the reason for it if the state needs one.
    fn progress(&self, fabric: &Fabric, port: &PortView) -> (PortState, Option<String>);
}

pub struct ClearingLoss {
    /// Completes "clearing the port …".
    pub problem: String,
    /// A sentence that says how to make the port usable again.
    pub repair: String,
}

/// A problem that `check` reports as an error.
pub struct Conflict {
    pub code: Code,
    pub object: Key,
    pub message: String,
    pub advice: String,
}

/// The name and capabilities of an API.
pub struct SwitchCapabilities {
    pub name: ApiName,
    pub controller: &'static str,
    /// The kind that stores a port's setting.
    pub kind: Kind,
    /// Builds the spec of an attachment, which ports share. Absent if the setting is stored on the port
    /// itself.
    pub attachment_spec: Option<fn(&PortSetting) -> Value>,
    /// Whether the API changes a port immediately, rather than when the host is next provisioned.
    pub is_immediate: bool,
    /// Whether every change drops the link.
    pub resets_ports: bool,
    pub sets_mtu: bool,
    pub shuts_ports: bool,
    pub maps_vxlan: bool,
    pub tags_boot_nic: bool,
    pub needs_native_vlan: bool,
    /// Whether an attachment may be in another namespace than its host.
    pub has_tenants: bool,
    /// The resource whose schema shows which release is installed.
    pub definition: Option<&'static str>,
    /// A sentence that says what to install, for a cluster that does not serve the API.
    pub requirement: &'static str,
}

impl SwitchCapabilities {
    pub fn has_attachments(&self) -> bool {
        self.attachment_spec.is_some()
    }

    /// A new attachment with this setting, under an API that has attachments.
    pub fn draft(&self, inventory: &Inventory, key: &Key, setting: &PortSetting) -> Option<Draft> {
        Some(draft(inventory, key.clone(), self.attachment_spec?(setting)))
    }
}

/// The requested state of a port. The default value detaches the port.
#[derive(Clone, Default)]
pub struct PortGoal {
    pub setting: Option<PortSetting>,
    /// The attachment that has the setting, under an API that has attachments.
    pub attachment: Option<Key>,
    /// Whether the VLANs in `setting` are only the port's current ones, and likewise the MTU for
    /// `keeps_mtu`. Both are false under an API with attachments, because an attachment applies as a whole.
    pub keeps_vlans: bool,
    pub keeps_mtu: bool,
    pub admin: Option<UpDown>,
    pub mappings: Vec<Mapping>,
    /// The namespace whose VLANs the port gets. Absent if the port is being cleared.
    pub tenant: Option<String>,
}

/// Completes "eno2 …".
impl fmt::Display for PortGoal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(setting) = &self.setting else { return f.write_str("cleared") };
        if self.tenant.is_none() {
            return write!(f, "back on the provisioning {}", setting.vlans().phrase());
        }
        let vlans =
            (!self.keeps_vlans).then(|| format!("on {}", PortSetting { mtu: None, ..setting.clone() }));
        let mtu = match setting.mtu {
            _ if self.keeps_mtu => None,
            Some(mtu) if self.keeps_vlans => Some(format!("at MTU {mtu}")),
            None if self.keeps_vlans => Some("at the default MTU".into()),
            mtu => mtu.map(|mtu| format!("MTU {mtu}")),
        };
        let admin = self.admin.map(|admin| if admin == UpDown::Up { "up" } else { "shut down" }.into());
        let mapped = self.mappings.iter().map(|it| format!("with VLAN {} mapped to VNI {}", it.vlan, it.vni));
        f.write_str(&words::join(vlans.into_iter().chain(mtu).chain(mapped).chain(admin), ", "))
    }
}

/// One port's part of a plan.
pub struct PortChange<'a> {
    /// The port, with the cabling that it will have.
    pub port: PortView<'a>,
    /// Cabling that the user has just entered, if it differs from the stored cabling.
    pub typed: Option<Typed>,
    pub api: &'static dyn SwitchApi,
    pub before: Option<&'a PortSetting>,
    pub goal: PortGoal,
    is_due: bool,
}

/// What an API plans for one port. The members of a bond may each give the same drafts, edits and checks,
/// which count once.
#[derive(Default)]
pub struct Changes {
    /// The objects to create, each with what must hold once it exists.
    pub drafts: Vec<(Draft, Verification)>,
    pub edits: Vec<Edit>,
    /// What must hold once the edits are made. If there is any, the edits are made together or not at all.
    pub after_edits: Vec<Verification>,
    pub notes: Vec<Note>,
    /// An existing object whose creation is dry-run anyway, to find out whether the controller is enabled.
    pub probe: Option<Draft>,
    /// What `--wait` waits for.
    pub follow: Vec<Check>,
    /// Why `--wait` would never succeed.
    pub obstacle: Option<String>,
}

impl dyn SwitchApi {
    /// Whether the port may have an object of its own, which could not be found.
    pub fn may_manage(&self, inventory: &Inventory, port: &PortView) -> bool {
        !self.capabilities().has_attachments() && port.api().is_none() && self.fits(inventory, port)
    }

    /// The ports of [`SwitchApi::bond`], each with the NIC that is cabled to it. All NICs must belong to
    /// one host.
    pub fn bonded<'f, 'a>(&self, fabric: &'f Fabric<'a>, view: &PortView) -> Result<Vec<&'f PortView<'a>>> {
        let Some(port) = view.switch_port() else { return Ok(Vec::new()) };
        let keys = self.bond(fabric, port)?;
        let members = Vec::from_iter(keys.iter().filter_map(|key| fabric.port(key)));
        let hosts = members.iter().copied().chain([view]).filter_map(|it| Some(it.host?.object.key.path()));
        match BTreeSet::from_iter(hosts) {
            hosts if hosts.len() <= 1 => Ok(members),
            hosts => Err(refusal!(
                "the bond of port {} appears to be cabled to several hosts: {}",
                port.object.name(),
                words::some_of(hosts, 4)
            )
            .hint(CHECK_CABLING)),
        }
    }
}

pub(super) fn draft(inventory: &Inventory, key: Key, spec: Value) -> Draft {
    let version = inventory.coverage.api_versions.get(&key.kind).cloned();
    let version = version.unwrap_or_else(|| format!("{}/v1alpha1", key.kind.group()));
    Draft::new(key, &version, spec)
}

impl<'a> PortChange<'a> {
    pub fn new(fabric: &Fabric<'a>, api: &'static dyn SwitchApi, port: PortView<'a>, goal: PortGoal) -> Self {
        let before = fabric.setting_under(&port, api.capabilities().name);
        let change = Self { port, typed: None, api, before, goal, is_due: false };
        Self { is_due: api.is_due(fabric, &change), ..change }
    }

    /// The port's new setting. Absent if the port is being detached.
    pub fn setting(&self) -> Option<&PortSetting> {
        self.goal.setting.as_ref()
    }

    /// Whether the port is detached, or returned to the provisioning VLAN.
    pub fn is_clearing(&self) -> bool {
        self.goal.tenant.is_none()
    }

    pub fn attachment(&self) -> Option<(&Key, &PortSetting)> {
        self.goal.attachment.as_ref().zip(self.setting())
    }

    pub fn changes_reference(&self) -> bool {
        self.reference() != self.goal.attachment.as_ref()
    }

    pub fn is_change(&self) -> bool {
        self.is_due || self.typed.is_some()
    }

    /// Whether the switch changes only when the host is next provisioned, although it is in use now.
    pub fn is_staged(&self) -> bool {
        !self.api.capabilities().is_immediate && self.port.host.is_some_and(BareMetalHost::is_in_use)
    }

    /// Whether the port's VLANs must be within its tenant's limit. A port may be shut down whatever VLANs
    /// it has.
    pub fn must_be_within_limit(&self, admin: Option<UpDown>) -> bool {
        let puts_to_use = admin == Some(UpDown::Up) || !self.goal.mappings.is_empty();
        !self.goal.keeps_vlans || puts_to_use && self.port.config().is_some_and(PortConfig::is_attached)
    }

    /// The edit that stores entered cabling on the host, for an API that has no field for it.
    pub(super) fn store_entered_cabling(&self) -> Result<Option<Edit>> {
        let remember = |(host, typed): (&BareMetalHost, _)| {
            host::edit(&host.object, vec![host::HostChange::StoreCabling(self.port.nic.clone(), Some(typed))])
        };
        self.port.host.zip(self.typed.clone()).map(remember).transpose()
    }

    /// The attachment that the port refers to now.
    pub fn reference(&self) -> Option<&'a Key> {
        self.port.reference(self.api.capabilities().name)
    }

    /// The check that `--wait` follows. `look` gives the controller's error, and why the setting is not
    /// applied yet. An error that was there before the change does not count as a failure, because it may
    /// be about to clear.
    pub(super) fn check(
        &self,
        key: &Key,
        old_error: Option<String>,
        look: impl Fn(&Inventory, Option<&PortSetting>) -> Option<(Option<String>, Option<String>)> + 'static,
    ) -> Check {
        let name = self.port.name();
        let controller = self.api.capabilities().controller;
        let wanted = self.setting().cloned();
        let stale = if self.is_change() { old_error } else { None };
        let goal = wanted.as_ref().map_or(format!("{name} is cleared"), |it| format!("{name} has {it}"));
        let watched = key.clone();
        let progress = move |seen: &Inventory| match look(seen, wanted.as_ref()) {
            None => Progress::Pending(format!("{watched} has been deleted")),
            Some((Some(error), _)) => {
                let progress =
                    if Some(&error) == stale.as_ref() { Progress::Pending } else { Progress::Failed };
                progress(format!("{controller} reports: {error}"))
            }
            Some((None, pending)) => pending.map_or(Progress::Done, Progress::Pending),
        };
        Check { key: key.clone(), goal, progress: Rc::new(progress) }
    }
}

pub fn cabling<'p, 'a>(port: &'p PortView<'a>) -> Result<&'p Cabling<'a>> {
    port.cabling.as_ref().ok_or_else(|| unknown_cabling(port))
}

/// The command that clears a port by the name of its own object.
pub fn clear_port_command(port: &Key) -> Command {
    Command::new("switch-port clear").target(format!("port/{}", port.name)).namespace(&port.namespace)
}

pub fn unknown_cabling(port: &PortView) -> Failure {
    refusal!(
        "the switch port of {} is unknown, because the host's hardware data has no LLDP information \
         that identifies it",
        port.name()
    )
    .hint(GIVE_CABLING)
}

/// The kind of limit that a switch API may put on a tenant's VLANs, and that could not be read.
pub fn unread_quota(inventory: &Inventory, tenant: &str) -> Option<Kind> {
    let is_malformed =
        |kind: &Kind| inventory.malformed.keys().any(|key| key.kind == *kind && key.namespace == tenant);
    let mut quotas = super::kinds_of(KindGroup::Quotas);
    quotas.find(|kind| inventory.coverage.is_unread(kind, tenant) || is_malformed(kind)).cloned()
}

/// The fields of a spec that ask for something that no back end implements. Only `acls` and `disable` are
/// in a schema. The others can appear in files, and the API server would drop them.
pub(super) fn ignored_fields(others: &Map<String, Value>) -> Vec<String> {
    const STEMS: [&str; 7] = ["acl", "disable", "shutdown", "adminstate", "qinq", "vxlan", "vni"];
    let is_set = |value: &Value| {
        !value.is_null() && *value != false && value.as_array().is_none_or(|items| !items.is_empty())
    };
    let is_ignored = |field: &str| STEMS.iter().any(|stem| field.to_lowercase().starts_with(stem));
    let ignored = others.iter().filter(|(field, value)| is_ignored(field) && is_set(value));
    ignored.map(|(field, _)| field.clone()).collect()
}

pub(super) fn vlans(text: &str) -> serde_json::Result<VlanSet> {
    VlanSet::read(text).map_err(serde::de::Error::custom)
}
