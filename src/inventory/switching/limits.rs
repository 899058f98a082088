//! The VLANs that each tenant, which is a namespace, may use.

use super::Switching;
use crate::inventory::item;
use crate::net::vlan::VlanSet;
use crate::object::{Key, Object};

/// On a Namespace: the VLANs that its attachments may use.
pub const VLANS_ANNOTATION: &str = "kubectl-netplan/vlans";

/// A Namespace.
pub struct Tenant {
    pub object: Object,
}
item!(Tenant in switching.tenants);

/// The network-operator's limit on the namespace that it is in.
pub struct Quota {
    pub object: Object,
    /// The controller heeds only the one of a fixed name.
    pub is_heeded: bool,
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
pub struct Allowance {
    pub source: Key,
    /// Or why it cannot be read.
    pub range: Result<VlanSet, String>,
}

impl Switching {
    pub fn allowances(&self, namespace: &str) -> Vec<Allowance> {
        let mut texts = Vec::new();
        for tenant in self.tenants.named("", namespace) {
            texts.extend(tenant.object.annotation(VLANS_ANNOTATION).map(|text| (&tenant.object, text)));
        }
        for quota in self.quotas.in_namespace(namespace).filter(|quota| quota.is_heeded) {
            texts.extend(quota.range.as_deref().map(|text| (&quota.object, text)));
            if let Some(source) = quota.source.as_ref().and_then(|key| self.quota_sources.get(key)) {
                let own = source.ranges.iter().filter(|(tenant, _)| tenant == namespace);
                texts.extend(own.map(|(_, text)| (&source.object, text.as_str())));
            }
        }
        let read = |(object, text): (&Object, &str)| Allowance {
            source: object.key.clone(),
            range: VlanSet::read(text).map(|set| set.intersection(&VlanSet::all())).map_err(|error| error.0),
        };
        texts.into_iter().map(read).collect()
    }

    /// What all of a tenant's readable limits permit, if it has any.
    pub fn permitted(&self, namespace: &str) -> Option<VlanSet> {
        let ranges = self.allowances(namespace).into_iter().filter_map(|allowance| allowance.range.ok());
        ranges.reduce(|all, range| all.intersection(&range))
    }

    /// The namespaces that have a limit, in order.
    pub fn limited_tenants(&self) -> Vec<&str> {
        let annotated = self.tenants.iter().map(|tenant| tenant.object.name());
        let mut names: Vec<_> = annotated.chain(self.quotas.iter().map(|it| it.object.namespace())).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|name| !self.allowances(name).is_empty());
        names
    }

    /// Why a tenant may not use these VLANs.
    pub fn beyond_limit(&self, namespace: &str, vlans: &VlanSet) -> Option<String> {
        let impossible = vlans.without(&VlanSet::all());
        if !impossible.is_empty() {
            return Some(format!("VLANs go from 1 to 4094, which leaves out {impossible}"));
        }
        self.allowances(namespace).into_iter().find_map(|Allowance { source, range }| match range {
            Err(problem) => Some(format!("the limit in {source} cannot be read: {problem}")),
            Ok(range) => {
                let outside = vlans.without(&range);
                let by = if source.namespace.is_empty() { String::new() } else { format!(" (by {source})") };
                (!outside.is_empty())
                    .then(|| format!("namespace {namespace} may use {}{by}, not {outside}", range.phrase()))
            }
        })
    }
}
