//! A claim that asks its pool for one particular address.

use std::net::IpAddr;

use super::ClaimEntry;
use crate::inventory::{AddressUse, KnownAddresses, Pool, UseKind};
use crate::object::marks;

impl<'a> ClaimEntry<'a> {
    /// The address that the claim asks for. An address that an interrupted command chose does not count.
    pub fn binding_request(&self, known_addresses: &KnownAddresses) -> Option<IpAddr> {
        if self.is_interrupted() {
            return None;
        }
        known_addresses.fleet.requested_address(self.claim?)
    }

    /// Why the claim cannot have the address that it asks for. Completes "it asks for the address, but …".
    pub fn request_conflict(&self, known_addresses: &'a KnownAddresses<'a>, pool: &Pool) -> Option<String> {
        let claim = self.claim?;
        let address = self.binding_request(known_addresses)?;
        if let Some(preallocated) =
            pool.preallocated.get(&self.key.name).filter(|preallocated| **preallocated != address)
        {
            return Some(format!("{} preallocates {preallocated} for the claim", pool.key()));
        }
        if pool.is_known() && !pool.can_allocate(address) {
            return Some(format!("that address is outside {}", pool.key()));
        }
        let own = known_addresses
            .at(address)
            .iter()
            .find(|address_use| address_use.source_object.key == *self.key)?;
        // A claim may exist to stop the pool from assigning a static address or a gateway.
        let may_protect_user =
            marks::is_ours(&claim.object) || own.machine.is_none() && claim.error.is_none();
        let is_rival = |other: &&AddressUse| match other.entry {
            _ if other.takes_over(own) => false,
            Some((key, name)) if key == pool.key() && name == self.key.name => false,
            Some((key, _)) if key == pool.key() && !other.is_request => true,
            _ => {
                !may_protect_user
                    && other.used_by != own.used_by
                    && other.source != UseKind::Dhcp
                    && known_addresses.blocks(other, pool)
            }
        };
        let rival = known_addresses.covering(address).filter(is_rival).min_by_key(|rival| rival.source)?;
        Some(format!("that address is {rival}"))
    }
}
