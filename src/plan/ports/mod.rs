//! Plans `switch-port`: what each port carries, and what each tenant may use.

mod attachment;
mod bond;
mod choice;
mod clear;
mod guard;
pub mod limit;
mod network_data;
mod risks;
mod set;
mod steps;
mod target;
mod undo;

use std::collections::BTreeSet;

use super::Job;
use crate::inventory::switching::{Fabric, NicId, Typed, UpDown};
use crate::net::vlan::{Mapping, Vlan, VlanSet, Vni};
use crate::object::{Key, Scope};
use crate::providers::switching::SwitchApi;

pub use target::PortTarget;

pub struct PortPlanner<'f, 'a> {
    pub fabric: &'f Fabric<'a>,
    pub scope: &'f Scope,
    /// The objects that earlier jobs add to the files, each of which is printed once.
    drafted: BTreeSet<Key>,
    /// What earlier jobs map, which no object shows yet.
    mapped: Vec<Mapping>,
}

/// What `set` and `clear` have in common.
#[derive(Clone, Default)]
pub struct PortRequest {
    /// With the wiring that was typed for each.
    pub nics: Vec<(NicId, Option<Typed>)>,
    pub api: Option<&'static dyn SwitchApi>,
    pub stage: bool,
}

/// What `set` is to put on the ports. What is not given stays as it is.
#[derive(Clone, Default)]
pub struct PortSpec {
    /// `Some(None)` takes it away, here and in `mtu`.
    pub native: Option<Option<Vlan>>,
    pub tagged: Option<VlanSet>,
    pub mtu: Option<Option<u32>>,
    pub admin: Option<UpDown>,
    /// One without a VLAN is for the port's only one.
    pub vnis: Vec<(Option<Vlan>, Vni)>,
    /// Takes the tagged VLANs and the MTU from the named data template, or from the host's own.
    pub template: Option<Option<String>>,
    /// `NAME` or `NAMESPACE/NAME` of an attachment to use as it is.
    pub attachment: Option<String>,
    pub tenant: Option<String>,
}

impl<'f, 'a> PortPlanner<'f, 'a> {
    pub fn new(fabric: &'f Fabric<'a>, scope: &'f Scope) -> Self {
        Self { fabric, scope, drafted: BTreeSet::new(), mapped: Vec::new() }
    }

    fn is_first_draft(&mut self, key: &Key) -> bool {
        !self.scope.files_only || self.drafted.insert(key.clone())
    }
}
