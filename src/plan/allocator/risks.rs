//! Addresses that the plugin never chooses by itself, and that are a risk if the user names them.

use std::net::IpAddr;

use super::{Allocator, Consumer};
use crate::advice::{Code, Failure, Note, refusal};
use crate::inventory::{AddressUse, MachineView, Pool, UseKind};
use crate::model::bare_metal;

impl<'a> Allocator<'a> {
    /// The risks of giving the consumer an address that the user has named.
    pub fn risks_of(&self, address: IpAddr, consumer: &Consumer, pool: Option<&Pool>) -> Vec<Note> {
        let mut risks = Vec::new();
        if self.has_already(address, consumer) {
            return risks;
        }
        if let Some(lease) = self.lease_at(address, consumer, pool) {
            risks.push(Note::risk(
                Code::AddressLeased,
                format!("{address} is {lease}"),
                "Choose another address.",
            ));
        }
        let containing = || self.pools_containing(address, consumer).unwrap_or_default();
        for pool in pool.map_or_else(containing, |pool| vec![pool]) {
            let Some(view) = self.pools.unallocated_user(pool) else { continue };
            // Naming the address is how the Machine's own lost allocation is restored, so that is no risk.
            let is_restoring =
                self.fleet.view(&consumer.key).is_some_and(|own| self.loss_in(own, pool).is_some());
            if !is_restoring {
                let problem = format!("{address} may already be in use: {}", self.unknown_use(view, pool));
                let advice =
                    "Restore the allocation of that Machine's address first. Run `check` to see how.";
                risks.push(Note::risk(Code::AddressUnverified, problem, advice));
            }
        }
        risks
    }

    pub(super) fn lease_at(
        &self,
        address: IpAddr,
        consumer: &Consumer,
        pool: Option<&Pool>,
    ) -> Option<&'a AddressUse<'a>> {
        self.rivals(address, consumer, pool)
            .into_iter()
            .find(|address_use| address_use.source == UseKind::Dhcp)
    }

    /// The refusal to choose from a pool while a Machine uses an unknown address of that pool.
    pub(super) fn cannot_choose(&self, view: &MachineView<'a>, pool: &Pool) -> Failure {
        refusal!("cannot tell which addresses are free: {}", self.unknown_use(view, pool))
            .hints(bare_metal::restore_hints(self.inventory, view, pool.key()))
    }

    pub fn loss_in(&self, view: &MachineView<'a>, pool: &Pool) -> Option<bare_metal::LostAddress<'a>> {
        bare_metal::loss(self.fleet, view, view.metal_machine.as_ref()?.use_of_pool(pool.key())?)
    }

    fn unknown_use(&self, view: &MachineView<'a>, pool: &Pool) -> String {
        let loss = self.loss_in(view, pool).map(|loss| format!(" ({loss})")).unwrap_or_default();
        format!("{} is using an unknown address of {}{loss}", view.machine_or_infra().key, pool.key())
    }
}
