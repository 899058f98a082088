//! A data template names no VLAN for its untagged network, so `sync` takes that VLAN from the hosts that already
//! use the template.

use std::collections::{BTreeSet, HashMap};

use crate::advice::{Command, Failure, Result, words};
use crate::inventory::switching::{Fabric, HostNeeds, HostView, NicNeeds};
use crate::net::vlan::Vlan;
use crate::object::Key;

pub struct NativeVlans<'a> {
    /// The native VLANs of the hosts in use, for each Ethernet link of each data template.
    in_use: HashMap<(&'a Key, String), BTreeSet<Vlan>>,
    /// The value of `--native`.
    pub given: Option<Vlan>,
}

impl<'a> NativeVlans<'a> {
    pub fn new(fabric: &Fabric<'a>, given: Option<Vlan>) -> Self {
        let mut in_use: HashMap<_, BTreeSet<Vlan>> = HashMap::new();
        // A host that is not in use yet may still have the VLANs of its last use.
        for view in fabric.hosts.iter().filter(|view| view.host.is_in_use()) {
            let Some((template, needs)) = view.template.zip(fabric.needs(view)) else { continue };
            for need in &needs.nics {
                let native = view.port(&need.nic).and_then(|port| fabric.attached_setting(port)?.native);
                in_use.entry((template, need.link.clone())).or_default().extend(native);
            }
        }
        Self { in_use, given }
    }

    /// The native VLANs that the hosts with the same data template have on this link.
    pub fn of_other_hosts(&self, view: &HostView, need: &NicNeeds) -> Vec<Vlan> {
        let known = view.template.and_then(|template| self.in_use.get(&(template, need.link.clone())));
        known.into_iter().flatten().copied().collect()
    }

    /// The native VLAN for a port that needs one and has none.
    pub fn choose(&self, view: &HostView, needs: &HostNeeds, need: &NicNeeds) -> Result<Vlan> {
        let nics = needs.with_bond(&need.nic);
        let is_another_untagged_link = |other: &NicNeeds| {
            other.is_untagged
                && !nics.contains(&other.nic)
                && view.port(&other.nic).is_some_and(|port| !port.is_boot && !port.is_attached())
        };
        let cause = match (self.of_other_hosts(view, need).as_slice(), self.given) {
            ([vlan], _) => return Ok(*vlan),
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
        let problem = format!(
            "the native VLAN for {} is unknown: {} cannot name one, and {cause}",
            need.nic, needs.template
        );
        let advice = "Give the native VLAN with --native. Or, for this host alone, replace VLAN with its \
            number and run";
        Err(Failure::refused(problem).suggest(advice, set))
    }
}
