//! Which namespace may use which VLAN. plugin-manifest/vlan-policy.yaml enforces the same rules.

use std::collections::BTreeMap;

use super::port_bonds;
use crate::advice::Hint;
use crate::inventory::switching::{Fabric, PortSetting, PortView, ReservedVlan, Tenant};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::Key;
use crate::providers::switching::unread_quota;
use crate::providers::{self, KindGroup, NAMESPACE};

const RANGES_ARE_UNKNOWN: &str = "the VLANs that belong to other namespaces are unknown";

pub struct Tenancy<'f> {
    pub fabric: &'f Fabric<'f>,
    ranges: BTreeMap<&'f str, TenantRange>,
    /// The idle and provisioning VLANs of all switches, each with an object that names it. VLANs reach from
    /// one switch to the next, so a VLAN that one switch reserves is reserved on all.
    reserved: BTreeMap<(Vlan, ReservedVlan), &'f Key>,
    /// A limit that is not valid, and so might give its namespace any VLAN.
    invalid_limit: Option<Key>,
}

/// The VLANs that a namespace has been given.
pub struct TenantRange {
    pub vlans: VlanSet,
    /// Those of the VLANs that the namespace does not share.
    pub closed: VlanSet,
}

/// The VLANs of a setting that belong to one tenant.
pub struct TenantVlans<'f> {
    pub namespace: &'f str,
    pub vlans: VlanSet,
}

/// Why the plugin cannot tell which VLANs a namespace may use.
pub struct UnknownLimit {
    pub problem: String,
    pub advice: Hint,
}

impl TenantRange {
    pub fn new(vlans: VlanSet, shared: &VlanSet) -> Self {
        // A limit that allows every VLAN sets none aside.
        let closed = if vlans == VlanSet::all() { VlanSet::default() } else { vlans.without(shared) };
        Self { vlans, closed }
    }
}

impl<'f> Tenancy<'f> {
    pub fn new(fabric: &'f Fabric<'f>) -> Self {
        let switching = fabric.switching();
        let mut ranges = BTreeMap::new();
        let mut invalid_limit = None;
        for namespace in switching.limited_tenants() {
            let limits = switching.vlan_limits(namespace);
            let annotated = limits.iter().find(|limit| limit.source.kind == NAMESPACE);
            let vlans = match annotated {
                Some(limit) => limit.range.clone().ok(),
                // A SwitchResourceLimit allows every VLAN by default, which is the same as no limit.
                None => switching.permitted(namespace).filter(|vlans| *vlans != VlanSet::all()),
            };
            let shared = switching.tenant(namespace).map(Tenant::shared_vlans).unwrap_or_default();
            ranges.extend(vlans.map(|vlans| (namespace, TenantRange::new(vlans, &shared))));
            let invalid = limits.into_iter().find(|limit| limit.range.is_err());
            invalid_limit = invalid_limit.or(invalid.map(|limit| limit.source));
        }
        let switches = switching.switches.iter().map(|it| &it.object);
        let switches = switches.chain(switching.chassis.iter().map(|it| &it.object));
        let mut reserved = BTreeMap::new();
        for object in switches.chain(switching.tenants.iter().map(|it| &it.object)) {
            for purpose in ReservedVlan::ALL {
                if let Some(Ok(vlan)) = purpose.named_by(object) {
                    reserved.entry((vlan, purpose)).or_insert(&object.key);
                }
            }
        }
        Self { fabric, ranges, reserved, invalid_limit }
    }

    pub fn ranges(&self) -> impl Iterator<Item = (&'f str, &TenantRange)> {
        self.ranges.iter().map(|(namespace, range)| (*namespace, range))
    }

    pub fn range(&self, namespace: &str) -> Option<&TenantRange> {
        self.ranges.get(namespace)
    }

    /// The namespace whose VLAN limit applies to a port: that of its host, if it has one.
    pub fn tenant_of(&self, port: &PortView<'f>) -> Option<&'f str> {
        let attachment = || Some(port.reference(port.api()?)?.namespace.as_str());
        let own = port.switch_port();
        (port_bonds::host(self.fabric, port).map(|host| host.object.namespace()))
            .or_else(attachment)
            .or_else(|| own?.declared_tenant())
            .or_else(|| Some(own?.object.namespace()))
    }

    /// Those of the VLANs that another namespace keeps to itself. A VLAN that is in the limits of both
    /// namespaces belongs to both.
    pub fn foreign(&self, namespace: &str, vlans: &VlanSet) -> Option<TenantVlans<'f>> {
        let outside = self.range(namespace).map_or_else(|| vlans.clone(), |own| vlans.without(&own.vlans));
        if outside.is_empty() {
            return None;
        }
        let (owner, range) = self.ranges().find(|(_, range)| range.closed.overlaps(&outside))?;
        Some(TenantVlans { namespace: owner, vlans: range.closed.intersection(&outside) })
    }

    /// The other namespaces that have been given some of these VLANs.
    pub fn overlaps(&self, namespace: &str, vlans: &VlanSet) -> Vec<TenantVlans<'f>> {
        let others = self.ranges().filter(|(other, range)| {
            *other != namespace && range.vlans.overlaps(vlans) && range.vlans != VlanSet::all()
        });
        others.map(|(namespace, it)| TenantVlans { namespace, vlans: it.vlans.intersection(vlans) }).collect()
    }

    /// Says which of the VLANs is an idle or provisioning VLAN.
    pub fn reserved_among(&self, vlans: &VlanSet) -> Option<String> {
        let ((vlan, purpose), source) = self.reserved.iter().find(|((vlan, _), _)| vlans.contains(*vlan))?;
        let use_of_it = match purpose {
            ReservedVlan::Provisioning => "is only for boot NICs",
            ReservedVlan::Idle => "is only for unused ports",
        };
        Some(format!("VLAN {vlan} is the {purpose} of {source}, and {use_of_it}"))
    }

    pub fn reserved_vlans(&self) -> VlanSet {
        self.reserved.keys().map(|(vlan, _)| *vlan).collect()
    }

    pub fn is_provisioning_vlan(&self, vlan: Vlan) -> bool {
        self.reserved.contains_key(&(vlan, ReservedVlan::Provisioning))
    }

    /// Whether a setting has a provisioning VLAN and nothing else.
    pub fn is_for_provisioning(&self, setting: &PortSetting) -> bool {
        setting.tagged.is_empty() && setting.native.is_some_and(|vlan| self.is_provisioning_vlan(vlan))
    }

    /// Why a namespace may not use these VLANs.
    pub fn violation(&self, namespace: &str, vlans: &VlanSet) -> Option<String> {
        let impossible = vlans.without(&VlanSet::all());
        if !impossible.is_empty() {
            return Some(format!("VLAN IDs must be from 1 to 4094, so {impossible} cannot be used"));
        }
        let closed = || {
            let TenantVlans { namespace: owner, vlans } = self.foreign(namespace, vlans)?;
            Some(format!(
                "namespace {namespace} may not use {}, which namespace {owner} has to itself",
                vlans.phrase()
            ))
        };
        self.reserved_among(vlans).or_else(|| self.outside_own_limit(namespace, vlans)).or_else(closed)
    }

    /// Like [`Self::violation`], for the VLANs of one port, which may be allowed the provisioning VLAN.
    pub fn violation_on(&self, port: &PortView<'f>, namespace: &str, vlans: &VlanSet) -> Option<String> {
        let problem = self.violation(namespace, vlans)?;
        match self.provisioning_vlan_for(port) {
            Some(exempt) => self.violation(namespace, &vlans.without(&VlanSet::from_iter([exempt]))),
            None => Some(problem),
        }
    }

    /// The provisioning VLAN, if the port may be in it. A port without a host may, so that a new host can be
    /// inspected through it.
    pub fn provisioning_vlan_for(&self, port: &PortView<'f>) -> Option<Vlan> {
        let vlan = self.fabric.switching().provisioning_vlan(port)?.ok()?;
        let has_host = port_bonds::host(self.fabric, port).is_some();
        (!has_host || port_bonds::carries_boot_nic(self.fabric, port)).then_some(vlan)
    }

    /// The VLANs that a namespace may put on a port.
    pub fn usable_on(&self, port: &PortView<'f>, namespace: &str) -> VlanSet {
        let permitted = self.fabric.switching().permitted(namespace).unwrap_or_else(VlanSet::all);
        let mut usable = permitted.without(&self.reserved_vlans());
        while let Some(foreign) = self.foreign(namespace, &usable) {
            usable = usable.without(&foreign.vlans);
        }
        usable.union(&self.provisioning_vlan_for(port).into_iter().collect())
    }

    fn outside_own_limit(&self, namespace: &str, vlans: &VlanSet) -> Option<String> {
        self.fabric.switching().vlan_limits(namespace).into_iter().find_map(|limit| {
            let source = &limit.source;
            let range = match &limit.range {
                Ok(range) => range,
                Err(problem) => return Some(format!("the VLAN limit in {source} is not valid: {problem}")),
            };
            let outside = Some(vlans.without(range)).filter(|outside| !outside.is_empty())?;
            let place = if source.namespace.is_empty() { String::new() } else { format!(" in {source}") };
            Some(format!(
                "namespace {namespace} may not use {}, because its VLAN limit{place} allows {}",
                outside.phrase(),
                range.only()
            ))
        })
    }

    /// A namespace with a limit may use what that limit allows. For any other namespace, all limits matter.
    pub fn unknown_limit(&self, namespace: &str) -> Option<UnknownLimit> {
        let inventory = self.fabric.inventory;
        let lacks_namespace =
            inventory.switching.tenant(namespace).is_none() && inventory.coverage.is_unread(&NAMESPACE, "");
        if let Some(kind) =
            lacks_namespace.then_some(NAMESPACE).or_else(|| unread_quota(inventory, namespace))
        {
            return Some(UnknownLimit {
                problem: format!(
                    "the VLAN limit of namespace {namespace} is unknown, because its {kind} could not be read"
                ),
                advice: format!(
                    "Check that you have permission to read {} objects, which the role netplan-viewer grants, \
                     and that none of them is malformed.",
                    kind.qualified()
                )
                .into(),
            });
        }
        if self.range(namespace).is_some() {
            return None;
        }
        let Some(source) = &self.invalid_limit else { return self.unread_ranges() };
        Some(UnknownLimit {
            problem: format!("{RANGES_ARE_UNKNOWN}, because the VLAN limit in {source} is not valid"),
            advice: format!("Ask an administrator to correct the VLAN limit in {source}.").into(),
        })
    }

    /// Why the limits of other namespaces could not all be read.
    pub fn unread_ranges(&self) -> Option<UnknownLimit> {
        let mut kinds =
            providers::kinds_of(KindGroup::Namespaces).chain(providers::kinds_of(KindGroup::Quotas));
        let kind = kinds.find(|kind| self.fabric.inventory.coverage.is_unread(kind, ""))?;
        Some(UnknownLimit {
            problem: format!("{RANGES_ARE_UNKNOWN}, because their VLAN limits could not be read"),
            advice: format!(
                "You need permission to list {} across the cluster. The role netplan-viewer grants it.",
                kind.qualified()
            )
            .into(),
        })
    }
}
