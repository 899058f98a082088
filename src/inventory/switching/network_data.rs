//! What a host's own network configuration expects of its switch ports.

use super::{HostView, NicId, PortSetting};
use crate::inventory::{DataTemplate, LinkKind, MacSource};
use crate::net::vlan::VlanSet;
use crate::object::Key;

/// What a data template requires of one host's NICs.
#[derive(Default)]
pub struct HostNeeds {
    pub template: Key,
    pub nics: Vec<NicNeeds>,
    pub bonds: Vec<Bond>,
    /// Links whose NIC is not known.
    pub unresolved: Vec<String>,
    /// Whether the template's VLANs are still variables, in which case the other fields are empty.
    pub is_unfilled: bool,
}

#[derive(Default)]
pub struct NicNeeds {
    pub nic: NicId,
    /// The ID of the NIC's Ethernet link, which is the same on every host with the template.
    pub link: String,
    pub tagged: VlanSet,
    /// Whether a network runs on the port's native VLAN.
    pub is_untagged: bool,
    pub mtu: Option<u32>,
}

pub struct Bond {
    pub name: String,
    pub members: Vec<NicId>,
    pub needs_aggregation: bool,
}

impl Bond {
    /// Whether ports with these settings carry different VLANs, so that a bond of them loses traffic.
    pub fn is_split_by<'s>(mut settings: impl Iterator<Item = &'s PortSetting>) -> bool {
        settings.next().is_some_and(|first| settings.any(|other| !other.has_vlans_of(first)))
    }
}

impl HostNeeds {
    pub fn new(template: &DataTemplate, host: &HostView) -> Self {
        let mut needs = Self { template: template.object.key.clone(), ..Self::default() };
        if template.has_unfilled_links {
            return Self { is_unfilled: true, ..needs };
        }
        let mut ethernets = Vec::new();
        for link in &template.links {
            if let LinkKind::Ethernet(source) = &link.kind {
                match resolve(source, host) {
                    Some(nic) => ethernets.push((link.id.as_str(), nic)),
                    None => needs.unresolved.push(link.id.clone()),
                }
            }
        }
        for link in &template.links {
            let (below, crosses_vlan) = template.below(link);
            let nics = ethernets.iter().filter(|(id, _)| below.contains(id));
            for (id, nic) in nics.clone() {
                if needs.of(nic).is_none() {
                    needs.nics.push(NicNeeds {
                        nic: nic.clone(),
                        link: (*id).to_owned(),
                        ..NicNeeds::default()
                    });
                }
                let Some(need) = needs.nics.iter_mut().find(|need| need.nic.is(nic)) else { continue };
                need.mtu = need.mtu.max(link.mtu);
                match link.kind {
                    // The switch sees only the outer tag, and tag 0 carries a priority but no VLAN.
                    _ if crosses_vlan => {}
                    LinkKind::Vlan { id, .. } if id.0 != 0 => {
                        need.tagged = need.tagged.union(&VlanSet::from_iter([id]));
                    }
                    _ => need.is_untagged |= template.networks_on(&link.id).next().is_some(),
                }
            }
            if let LinkKind::Bond { needs_aggregation, .. } = link.kind
                && !crosses_vlan
            {
                let members = nics.map(|(_, nic)| nic.clone()).collect();
                needs.bonds.push(Bond { name: link.id.clone(), members, needs_aggregation });
            }
        }
        needs
    }

    /// The members of the NIC's bond, or only the NIC if it is in no bond.
    pub fn with_bond<'n>(&'n self, nic: &'n NicId) -> &'n [NicId] {
        let bond = self.bonds.iter().find(|bond| bond.members.contains(nic));
        bond.map_or(std::slice::from_ref(nic), |bond| &bond.members)
    }

    pub fn of(&self, nic: &NicId) -> Option<&NicNeeds> {
        self.nics.iter().find(|need| need.nic.is(nic))
    }
}

fn resolve(source: &MacSource, host: &HostView) -> Option<NicId> {
    let objects = Vec::from_iter([Some(&host.host.object), host.infra, host.machine].into_iter().flatten());
    let id = source.nic(&objects)?;
    host.port(&id).map(|port| port.nic.clone())
}

impl NicNeeds {
    /// Why a port with this setting, or with none, cannot carry the host's traffic. Completes "the data
    /// template …".
    pub fn vlan_conflict(&self, setting: Option<&PortSetting>) -> Option<String> {
        let nic = &self.nic;
        let native = setting.and_then(|setting| setting.native);
        let carried = setting.map(|it| it.tagged.without(&native.into_iter().collect())).unwrap_or_default();
        let missing = self.tagged.without(&carried);
        if !missing.is_empty() {
            Some(format!("needs {} tagged on {nic}", missing.phrase()))
        } else {
            (self.is_untagged && native.is_none()).then(|| format!("needs a native (untagged) VLAN on {nic}"))
        }
    }

    /// Says that the host's MTU is above the port's. Completes "the data template …". A port without an MTU
    /// has the switch's default, which is unknown.
    pub fn mtu_conflict(&self, setting: &PortSetting) -> Option<String> {
        let (needed, given) = self.mtu.zip(setting.mtu).filter(|(needed, given)| needed > given)?;
        Some(format!("sets MTU {needed} on {}, but the switch port has MTU {given}", self.nic))
    }
}
