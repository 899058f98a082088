//! Plans `switch-port`: what each port carries, and what each tenant may use.

mod attachment;
mod bond;
mod cabling;
mod choice;
mod clear;
mod guard;
pub mod limit;
mod native_vlans;
mod network_data;
mod risks;
mod set;
mod steps;
mod sync;
mod target;
mod undo;

use std::collections::BTreeSet;

use super::Job;
use crate::inventory::switching::{Fabric, NicId, Typed, UpDown};
use crate::model::tenancy::Tenancy;
use crate::net::vlan::{Mapping, Vlan, VlanSet, Vni};
use crate::object::{Key, Scope};
use crate::providers::switching::SwitchApi;

pub use cabling::{HostCabling, check_is_alone};
pub use target::PortTarget;

pub struct PortPlanner<'f, 'a> {
    pub fabric: &'f Fabric<'a>,
    pub scope: &'f Scope,
    pub tenancy: Tenancy<'f>,
    /// The objects that earlier jobs add to the files, each of which is printed once.
    drafted: BTreeSet<Key>,
    /// The VXLAN mappings that earlier jobs add, which no object shows yet.
    mapped: Vec<Mapping>,
}

/// What `set` and `clear` have in common.
#[derive(Clone, Default)]
pub struct PortRequest {
    /// The NICs, each with the cabling that the user entered for it.
    pub nics: Vec<(NicId, Option<Typed>)>,
    pub api: Option<&'static dyn SwitchApi>,
    pub stage: bool,
}

/// The setting that `set` is asked for. A field that is not given keeps the port's current value.
#[derive(Clone, Default)]
pub struct PortSpec {
    /// `Some(None)` removes the native VLAN. The same goes for `mtu`.
    pub native: Option<Option<Vlan>>,
    pub tagged: Option<VlanSet>,
    /// The VLANs to add to the port's tagged VLANs, and those to remove from them.
    pub added: VlanSet,
    pub removed: VlanSet,
    pub mtu: Option<Option<u32>>,
    pub admin: Option<UpDown>,
    /// The VXLAN mappings to add. An entry without a VLAN is for the port's only VLAN.
    pub vnis: Vec<(Option<Vlan>, Vni)>,
    /// Takes the tagged VLANs and the MTU from the named data template, or from the host's own.
    pub template: Option<Option<String>>,
    /// `NAME` or `NAMESPACE/NAME` of an attachment to use as it is.
    pub attachment: Option<String>,
    pub tenant: Option<String>,
}

impl PortSpec {
    pub fn changes_vlans(&self) -> bool {
        self.native.is_some()
            || self.tagged.is_some()
            || !self.added.is_empty()
            || !self.removed.is_empty()
            || self.template.is_some()
            || self.attachment.is_some()
    }
}

impl<'f, 'a> PortPlanner<'f, 'a> {
    pub fn new(fabric: &'f Fabric<'a>, scope: &'f Scope) -> Self {
        Self { fabric, scope, tenancy: Tenancy::new(fabric), drafted: BTreeSet::new(), mapped: Vec::new() }
    }

    fn is_first_draft(&mut self, key: &Key) -> bool {
        !self.scope.files_only || self.drafted.insert(key.clone())
    }
}
