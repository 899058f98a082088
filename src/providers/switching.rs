//! What `switch-port` needs to know about an API that sets ports, and what such APIs share.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::contract::INFRASTRUCTURE;
use crate::advice::{Note, Result, refusal};
use crate::inventory::switching::{
    ApiName, Attachment, Fabric, PortState, PortView, Setting, Typed, VLANS_ANNOTATION, Wiring,
};
use crate::inventory::{Check, Inventory, Progress};
use crate::net::vlan::VlanSet;
use crate::object::{Draft, Edit, Key, Kind, json};

pub use super::bmo::edit as host;

pub(super) const GROUP: &str = "metal3.io";
pub(super) const GIVE_WIRING: &str = "say where the NIC is cabled with --switch and --port";
pub const DATA_TEMPLATE: Kind = Kind::known(INFRASTRUCTURE, "Metal3DataTemplate");

pub trait SwitchApi: Sync {
    fn terms(&self) -> &'static Terms;

    /// Files alone do not say what their cluster serves, so they are taken to have every API.
    fn is_served(&self, inventory: &Inventory) -> bool {
        !inventory.coverage.lacks_api(&self.terms().attachment)
    }

    /// Whether it could set this port, which no API has attached yet.
    fn fits(&self, inventory: &Inventory, port: &PortView) -> bool;

    fn attachment_spec(&self, setting: &Setting) -> Value;

    /// Refuses what its controller could not do. It is also asked about a port that stays as it is.
    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes>;

    /// With the reason, where the state alone does not say it all.
    fn progress(&self, fabric: &Fabric, port: &PortView) -> (PortState, Option<String>);
}

/// What is true of an API on every port.
pub struct Terms {
    pub name: ApiName,
    pub controller: &'static str,
    pub attachment: Kind,
    /// It changes a port at once, rather than when the host is next provisioned.
    pub is_immediate: bool,
    pub sets_mtu: bool,
    pub needs_native_vlan: bool,
    /// An attachment may be in another namespace than its host.
    pub has_tenants: bool,
    /// The resource whose schema tells its releases apart.
    pub definition: Option<&'static str>,
    /// For a cluster that does not serve it.
    pub requirement: &'static str,
}

/// One port's part of a plan.
pub struct PortChange<'a> {
    /// With the wiring that it will have.
    pub port: PortView<'a>,
    /// Wiring that was typed just now, and is news.
    pub typed: Option<Typed>,
    pub api: &'static dyn SwitchApi,
    pub before: Option<&'a Attachment>,
    /// Nothing detaches the port.
    pub after: Option<(Key, Setting)>,
}

#[derive(Default)]
pub struct Changes {
    pub edits: Vec<Edit>,
    pub notes: Vec<Note>,
    /// An object that exists, whose creation is tried all the same to see whether the controller acts.
    pub probe: Option<Draft>,
    /// What `--wait` waits for.
    pub follow: Option<Check>,
    /// Why that cannot happen.
    pub obstacle: Option<String>,
}

impl dyn SwitchApi {
    pub fn draft(&self, inventory: &Inventory, key: &Key, setting: &Setting) -> Draft {
        let version = inventory.coverage.api_versions.get(&key.kind).cloned();
        let version = version.unwrap_or_else(|| format!("{}/v1alpha1", key.kind.group()));
        Draft::new(key.clone(), &version, self.attachment_spec(setting))
    }
}

impl<'a> PortChange<'a> {
    pub fn setting(&self) -> Option<&Setting> {
        self.after.as_ref().map(|(_, setting)| setting)
    }

    pub fn changes_reference(&self) -> bool {
        self.reference() != self.after.as_ref().map(|(key, _)| key)
    }

    pub fn is_change(&self) -> bool {
        self.changes_reference() || self.typed.is_some()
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
        let (name, wanted, stale) =
            (self.port.name(), self.setting().cloned(), old_error.filter(|_| self.is_change()));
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
