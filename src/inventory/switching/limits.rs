//! The VLANs that each tenant, which is a namespace, may use.

use super::Switching;
use crate::inventory::item;
use crate::net::vlan::VlanSet;
use crate::object::{Key, Object, marks};

/// A Namespace.
pub struct Tenant {
    pub object: Object,
}
item!(Tenant in switching.tenants);

impl Tenant {
    /// The VLANs that the namespace shares with others. An annotation that cannot be read shares none.
    pub fn shared_vlans(&self) -> VlanSet {
        self.object.annotation(marks::SHARED_VLANS).and_then(|text| text.parse().ok()).unwrap_or_default()
    }
}

/// The network-operator's limit on the namespace that it is in.
pub struct Quota {
    pub object: Object,
    /// Whether the controller enforces this quota. It enforces only the quota with one fixed name.
    pub is_enforced: bool,
    pub range: Option<String>,
    pub source: Option<Key>,
}
item!(Quota in switching.quotas);

/// Where the network-operator's limits are defined. A quota is a copy, which may lag.
pub struct QuotaSource {
    pub object: Object,
    /// Namespaces and their ranges.
    pub ranges: Vec<(String, String)>,
}
item!(QuotaSource in switching.quota_sources);

/// One limit on a tenant. All of them apply.
pub struct VlanLimit {
    pub source: Key,
    /// The allowed VLANs, or why they cannot be read.
    pub range: Result<VlanSet, String>,
}

impl Switching {
    pub fn tenant(&self, namespace: &str) -> Option<&Tenant> {
        self.tenants.named("", namespace).next()
    }

    pub fn vlan_limits(&self, namespace: &str) -> Vec<VlanLimit> {
        let mut texts = Vec::new();
        if let Some(tenant) = self.tenant(namespace) {
            texts.extend(tenant.object.annotation(marks::VLANS).map(|text| (&tenant.object, text)));
        }
        for quota in self.quotas.in_namespace(namespace).filter(|quota| quota.is_enforced) {
            texts.extend(quota.range.as_deref().map(|text| (&quota.object, text)));
            if let Some(source) = quota.source.as_ref().and_then(|key| self.quota_sources.get(key)) {
                let own = source.ranges.iter().filter(|(tenant, _)| tenant == namespace);
                texts.extend(own.map(|(_, text)| (&source.object, text.as_str())));
            }
        }
        let read = |(object, text): (&Object, &str)| VlanLimit {
            source: object.key.clone(),
            range: VlanSet::read(text).map(|set| set.intersection(&VlanSet::all())).map_err(|error| error.0),
        };
        texts.into_iter().map(read).collect()
    }

    /// The VLANs that every readable limit of a tenant allows. Absent if the tenant has no such limit.
    pub fn permitted(&self, namespace: &str) -> Option<VlanSet> {
        let ranges = self.vlan_limits(namespace).into_iter().filter_map(|allowance| allowance.range.ok());
        ranges.reduce(|all, range| all.intersection(&range))
    }

    /// The namespaces that have a limit, in order.
    pub fn limited_tenants(&self) -> Vec<&str> {
        let annotated = self.tenants.iter().map(|tenant| tenant.object.name());
        let mut names: Vec<_> = annotated.chain(self.quotas.iter().map(|it| it.object.namespace())).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|name| !self.vlan_limits(name).is_empty());
        names
    }
}
