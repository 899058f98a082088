//! What `switch-port` needs to know about an API that sets ports, and what such APIs share.

mod traffic;

use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::contract::INFRASTRUCTURE;
use super::{KindGroup, NAMESPACE};
use crate::advice::{Note, Result, refusal, words};
use crate::inventory::switching::{
    ApiName, BareMetalHost, Fabric, PortConfig, PortState, PortView, Setting, SwitchPort, Typed, UpDown,
    VLANS_ANNOTATION, Wiring,
};
use crate::inventory::{Check, Inventory, Progress};
use crate::net::vlan::{Mapping, VlanSet};
use crate::object::{Draft, Edit, Key, Kind, json};

pub use self::traffic::Transition;
pub use super::bmo::edit as host;

pub(super) const GROUP: &str = "metal3.io";
pub(super) const GIVE_WIRING: &str = "say where the NIC is cabled with --switch and --port";
pub const CHECK_CABLING: &str =
    "check the cabling; correct whichever is wrong with --switch and --port, or inspect it again";
pub const DATA_TEMPLATE: Kind = Kind::known(INFRASTRUCTURE, "Metal3DataTemplate");

pub trait SwitchApi: Sync {
    fn terms(&self) -> &'static Terms;

    /// Files alone do not say what their cluster serves, so they are taken to have every API.
    fn is_served(&self, inventory: &Inventory) -> bool {
        !inventory.coverage.lacks_api(&self.terms().kind)
    }

    /// Whether it could set this port, which no API has attached yet.
    fn fits(&self, inventory: &Inventory, port: &PortView) -> bool;

    /// Whether the objects differ from what is asked.
    fn is_due(&self, _: &Fabric, change: &PortChange) -> bool {
        change.changes_reference()
    }

    /// The physical ports of the bond that this one is in, or is, on every switch.
    fn bond(&self, _: &Fabric, _: &SwitchPort) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    /// Refuses what its controller could not do. It is also asked about a port that stays as it is.
    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes>;

    /// The same refusals, for a reader that has not kept the objects for editing.
    fn vet(&self, _: &Fabric, _: &PortChange) -> Result<()> {
        Ok(())
    }

    /// With the reason, where the state alone does not say it all.
    fn progress(&self, fabric: &Fabric, port: &PortView) -> (PortState, Option<String>);
}

/// What is true of an API on every port.
pub struct Terms {
    pub name: ApiName,
    pub controller: &'static str,
    /// The kind that holds a port's setting.
    pub kind: Kind,
    /// Set if that is an attachment, which ports share. Otherwise it is the port itself.
    pub attachment_spec: Option<fn(&Setting) -> Value>,
    /// It changes a port at once, rather than when the host is next provisioned.
    pub is_immediate: bool,
    /// Every change drops the link.
    pub resets_ports: bool,
    pub sets_mtu: bool,
    pub shuts_ports: bool,
    pub maps_vxlan: bool,
    pub tags_boot_nic: bool,
    pub needs_native_vlan: bool,
    /// An attachment may be in another namespace than its host.
    pub has_tenants: bool,
    /// The resource whose schema tells its releases apart.
    pub definition: Option<&'static str>,
    /// For a cluster that does not serve it.
    pub requirement: &'static str,
}

impl Terms {
    pub fn has_attachments(&self) -> bool {
        self.attachment_spec.is_some()
    }

    /// An attachment, under an API that has them.
    pub fn draft(&self, inventory: &Inventory, key: &Key, setting: &Setting) -> Option<Draft> {
        Some(draft(inventory, key.clone(), self.attachment_spec?(setting)))
    }
}

/// What a port is to have. The default detaches it.
#[derive(Clone, Default)]
pub struct Goal {
    pub setting: Option<Setting>,
    /// The one that gives that, under an API that has them.
    pub attachment: Option<Key>,
    /// That part of the setting is only what the port has now. An attachment cannot be taken in part.
    pub keeps_vlans: bool,
    pub keeps_mtu: bool,
    pub admin: Option<UpDown>,
    pub mappings: Vec<Mapping>,
}

/// Completes "eno2 …".
impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(setting) = &self.setting else { return f.write_str("detached") };
        let vlans = (!self.keeps_vlans).then(|| format!("on {}", Setting { mtu: None, ..setting.clone() }));
        let mtu = match setting.mtu.filter(|_| !self.keeps_mtu) {
            Some(mtu) if self.keeps_vlans => Some(format!("at MTU {mtu}")),
            None if self.keeps_vlans && !self.keeps_mtu => Some("at the default MTU".into()),
            mtu => mtu.map(|mtu| format!("MTU {mtu}")),
        };
        let admin = self.admin.map(|admin| if admin == UpDown::Up { "up" } else { "shut down" }.into());
        let mapped = self.mappings.iter().map(|it| format!("with VLAN {} on VNI {}", it.vlan, it.vni));
        f.write_str(&words::join(vlans.into_iter().chain(mtu).chain(mapped).chain(admin), ", "))
    }
}

/// One port's part of a plan.
pub struct PortChange<'a> {
    /// With the wiring that it will have.
    pub port: PortView<'a>,
    /// Wiring that was typed just now, and is news.
    pub typed: Option<Typed>,
    pub api: &'static dyn SwitchApi,
    pub before: Option<&'a Setting>,
    pub goal: Goal,
    is_due: bool,
}

/// The members of a bond may each give the same drafts, edits and checks, which count once.
#[derive(Default)]
pub struct Changes {
    pub drafts: Vec<Draft>,
    pub edits: Vec<Edit>,
    pub notes: Vec<Note>,
    /// An object that exists, whose creation is tried all the same to see whether the controller acts.
    pub probe: Option<Draft>,
    /// What `--wait` waits for.
    pub follow: Vec<Check>,
    /// Why that cannot happen.
    pub obstacle: Option<String>,
}

impl dyn SwitchApi {
    /// Whether the port may have an object of its own, which could not be found.
    pub fn may_manage(&self, inventory: &Inventory, port: &PortView) -> bool {
        !self.terms().has_attachments() && port.api().is_none() && self.fits(inventory, port)
    }

    /// [`SwitchApi::bond`], with what is cabled to each port. That must be one host.
    pub fn bonded<'f, 'a>(&self, fabric: &'f Fabric<'a>, view: &PortView) -> Result<Vec<&'f PortView<'a>>> {
        let Some(port) = view.switch_port() else { return Ok(Vec::new()) };
        let keys = self.bond(fabric, port)?;
        let members = Vec::from_iter(keys.iter().filter_map(|key| fabric.port(key)));
        let hosts = members.iter().copied().chain([view]).filter_map(|it| Some(it.host?.object.key.path()));
        match BTreeSet::from_iter(hosts) {
            hosts if hosts.len() <= 1 => Ok(members),
            hosts => Err(refusal!(
                "the bond of port {} is cabled to several hosts: {}",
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
    pub fn new(fabric: &Fabric<'a>, api: &'static dyn SwitchApi, port: PortView<'a>, goal: Goal) -> Self {
        let before = fabric.setting_under(&port, api.terms().name);
        let change = Self { port, typed: None, api, before, goal, is_due: false };
        Self { is_due: api.is_due(fabric, &change), ..change }
    }

    /// Nothing if it is detached.
    pub fn setting(&self) -> Option<&Setting> {
        self.goal.setting.as_ref()
    }

    pub fn attachment(&self) -> Option<(&Key, &Setting)> {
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
        !self.api.terms().is_immediate && self.port.host.is_some_and(BareMetalHost::is_in_use)
    }

    /// Whether the port's VLANs must lie within its tenant's limit. A port may be shut whatever it carries.
    pub fn is_held_to_limit(&self, admin: Option<UpDown>) -> bool {
        let puts_to_use = admin == Some(UpDown::Up) || !self.goal.mappings.is_empty();
        !self.goal.keeps_vlans || puts_to_use && self.port.config().is_some_and(PortConfig::is_attached)
    }

    /// Keeps the wiring that was typed on the host, for an API that has no place for it.
    pub(super) fn remembering(&self) -> Result<Option<Edit>> {
        let remember = |(host, typed): (&BareMetalHost, _)| {
            host::edit(&host.object, vec![host::HostChange::Remember(self.port.nic.clone(), Some(typed))])
        };
        self.port.host.zip(self.typed.clone()).map(remember).transpose()
    }

    /// The attachment that the port refers to now.
    pub fn reference(&self) -> Option<&'a Key> {
        self.port.reference(self.api.terms().name)
    }

    pub(super) fn wiring(&self) -> Result<&Wiring<'a>> {
        let unknown =
            || refusal!("LLDP does not say which port {} is on", self.port.name()).hint(GIVE_WIRING);
        self.port.wiring.as_ref().ok_or_else(unknown)
    }

    /// `look` gives the controller's error, and why the setting is not there yet. The error from before
    /// the change may be about to clear.
    pub(super) fn check(
        &self,
        key: &Key,
        old_error: Option<String>,
        look: impl Fn(&Inventory, Option<&Setting>) -> Option<(Option<String>, Option<String>)> + 'static,
    ) -> Check {
        let name = self.port.name();
        let wanted = self.setting().cloned();
        let stale = old_error.filter(|_| self.is_change());
        let goal = wanted.as_ref().map_or(format!("{name} is detached"), |it| format!("{name} has {it}"));
        let progress = move |seen: &Inventory| match look(seen, wanted.as_ref()) {
            None => Progress::Pending("it has been deleted".into()),
            Some((Some(error), _)) => {
                let progress =
                    if Some(&error) == stale.as_ref() { Progress::Pending } else { Progress::Failed };
                progress(format!("its controller reports: {error}"))
            }
            Some((None, pending)) => pending.map_or(Progress::Done, Progress::Pending),
        };
        Check { key: key.clone(), goal, progress: Rc::new(progress) }
    }
}

/// The kind of object that may limit a tenant's VLANs, and could not be read.
pub fn unread_limit(inventory: &Inventory, tenant: &str) -> Option<Kind> {
    let has_namespace = inventory.switching.tenants.named("", tenant).next().is_some();
    if !has_namespace && inventory.coverage.is_unread(&NAMESPACE, "") {
        return Some(NAMESPACE);
    }
    unread_quota(inventory, tenant)
}

/// The same, among the limits that a switch API has of its own.
pub(super) fn unread_quota(inventory: &Inventory, tenant: &str) -> Option<Kind> {
    let is_malformed =
        |kind: &Kind| inventory.malformed.keys().any(|key| key.kind == *kind && key.namespace == tenant);
    let mut quotas = super::kinds_of(KindGroup::Quotas);
    quotas.find(|kind| inventory.coverage.is_unread(kind, tenant) || is_malformed(kind)).cloned()
}

pub fn set_limit(namespace: &mut Value, range: Option<&VlanSet>) {
    json::annotate(namespace, VLANS_ANNOTATION, range.map(VlanSet::to_string));
}

/// Those of a spec's other fields that ask for what no back end does. Only `acls` and `disable`
/// are in a schema; the rest can be in files, and the API server would drop them.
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
