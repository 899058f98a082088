//! The in-cluster provider's pools of prefixes. Each claim gets a whole subnet, so no single address in
//! them is free, and only their controller chooses.

use super::{Decoded, KindGroup, Provider, Reader, claims};
use crate::inventory::{ExternalRole, ExternalUse, Pool, UseKind};
use crate::net::{AddressRange, AddressSet, has_variable};
use crate::object::{Body, Kind, Object};

pub(super) static PROVIDER: Provider = Provider::reading(&READERS);
static READERS: [Reader; 2] = [
    Reader::new(Kind::known(claims::GROUP, "InClusterPrefixPool"), KindGroup::Pools, pool),
    Reader::new(Kind::known(claims::GROUP, "GlobalInClusterPrefixPool"), KindGroup::Pools, pool)
        .cluster_scoped(),
];

fn pool(object: Object, body: Body) -> Decoded {
    let ranges = |path| -> serde_json::Result<AddressSet> {
        let texts = body.field::<Vec<String>>(path)?.into_iter().filter(|text| !has_variable(text));
        texts.map(|text| text.parse::<AddressRange>().map_err(serde::de::Error::custom)).collect()
    };
    let delegable = ranges("spec.prefixes")?.without(&ranges("spec.excludedPrefixes")?);
    let external_uses = delegable
        .ranges()
        .map(|range| ExternalUse::new(&object, range, UseKind::Range, Some(ExternalRole::Named("prefixes"))))
        .collect();
    let pool = Pool { is_unfilled: object.is_unfilled_at("/spec"), delegates: true, ..Pool::new(object) };
    Ok(pool.into_entry().with_external_uses(external_uses))
}
