//! What each provider's finalizers mean.

use super::wire::INFRASTRUCTURE;
use crate::object::{Key, Kind};

const VSPHERE_VM: Kind = Kind::known(INFRASTRUCTURE, "VSphereVM");
const METAL3_DATA: Kind = Kind::known(INFRASTRUCTURE, "Metal3Data");

/// Who removes a finalizer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keeper {
    /// The IPAM provider that clusterctl knows by this name, once it has freed the address.
    Ipam(&'static str),
    /// The controller of this kind, once its object no longer needs the claim.
    Consumer(Kind),
}

/// For the finalizers of claims and records. Providers that are built on the in-cluster one's
/// library, such as Infoblox, use its names.
pub fn keeper(finalizer: &str) -> Option<Keeper> {
    Some(match finalizer {
        "ipam.cluster.x-k8s.io/ReleaseAddress" | "ipam.cluster.x-k8s.io/ProtectAddress" => {
            Keeper::Ipam("in-cluster")
        }
        "ipam.metal3.io/ipaddressclaim"
        | "ipam.metal3.io/ipaddress"
        | "ipclaim.ipam.metal3.io"
        | "ipaddress.ipam.metal3.io" => Keeper::Ipam("metal3"),
        "vspherevm.infrastructure.cluster.x-k8s.io/ip-claim-protection" => Keeper::Consumer(VSPHERE_VM),
        "metal3data.infrastructure.cluster.x-k8s.io" => Keeper::Consumer(METAL3_DATA),
        _ => return None,
    })
}

/// The objects whose controllers would give a claim this name, and so would take it over:
/// `<VSphereVM>-<device>-<pool index>` and `<Metal3Data>-<pool>`.
pub fn namesakes(claim: &Key, pool: &Key) -> Vec<Key> {
    fn without_number(name: &str) -> Option<&str> {
        name.rsplit_once('-').filter(|(_, number)| number.parse::<u8>().is_ok()).map(|(rest, _)| rest)
    }
    let vm = without_number(&claim.name).and_then(without_number).map(|name| claim.sibling(VSPHERE_VM, name));
    let data = claim.name.strip_suffix(&pool.name).and_then(|name| name.strip_suffix('-'));
    vm.into_iter().chain(data.map(|name| claim.sibling(METAL3_DATA, name))).collect()
}

/// Whether this kind's claims may be named after something else: Metal3 can use the host's name.
pub fn may_name_freely(consumer: &Kind) -> bool {
    *consumer == METAL3_DATA
}
