//! A claim that asks its pool for one particular address.

use std::net::IpAddr;

use super::ClaimEntry;
use crate::inventory::{Holding, Ledger, Pool, Source};
use crate::object::marks;

impl<'a> ClaimEntry<'a> {
    /// The address that the claim asks for. An address that an interrupted command chose does not count.
    pub fn binding_request(&self, ledger: &Ledger) -> Option<IpAddr> {
        if self.is_interrupted() {
            return None;
        }
        ledger.fleet.requested_address(self.claim?)
    }

    /// Why the claim cannot have the address that it asks for. Completes "it asks for the address, but …".
    pub fn request_conflict(&self, ledger: &'a Ledger<'a>, pool: &Pool) -> Option<String> {
        let claim = self.claim?;
        let address = self.binding_request(ledger)?;
        if let Some(pinned) = pool.pinned.get(&self.key.name).filter(|pinned| **pinned != address) {
            return Some(format!("{} preallocates {pinned} for the claim", pool.key()));
        }
        if pool.is_known() && !pool.can_allocate(address) {
            return Some(format!("that address is outside {}", pool.key()));
        }
        let own = ledger.at(address).iter().find(|holding| holding.source_object.key == *self.key)?;
        // A claim may exist to stop the pool from assigning a static address or a gateway.
        let may_protect_user =
            marks::is_ours(&claim.object) || own.machine.is_none() && claim.error.is_none();
        let is_rival = |other: &&Holding| match other.entry {
            _ if other.takes_over(own) => false,
            Some((key, name)) if key == pool.key() && name == self.key.name => false,
            Some((key, _)) if key == pool.key() && !other.is_request => true,
            _ => {
                !may_protect_user
                    && other.holder != own.holder
                    && other.source != Source::Dhcp
                    && ledger.blocks(other, pool)
            }
        };
        let rival = ledger.covering(address).filter(is_rival).min_by_key(|rival| rival.source)?;
        Some(format!("that address is {rival}"))
    }
}
