//! A pool's addresses as rows of cells, each of which stands for one address or for many.

use std::net::IpAddr;

use super::Pools;
use crate::inventory::{Pool, UseKind};
use crate::net::{AddressRange, AddressSet};

const CELLS_PER_ROW: u128 = 32;
const MOST_CELLS: u128 = 16 * CELLS_PER_ROW;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Cell {
    Free,
    #[strum(to_string = "allocated")]
    Allocated,
    Reserved,
    /// A cell has this state if any of its addresses has it.
    #[strum(to_string = "in use but not allocated")]
    Unallocated,
    #[strum(to_string = "partly free")]
    PartlyFree,
    /// A gateway, an exclusion, or a gap between two ranges.
    #[strum(to_string = "not assignable")]
    Withheld,
}

pub struct PoolMap {
    pub per_cell: u128,
    /// Each row, with its first address.
    pub rows: Vec<(IpAddr, Vec<Cell>)>,
}

impl PoolMap {
    /// `None` if the pool's free addresses are unknown.
    pub fn new(states: &Pools, pool: &Pool) -> Option<Self> {
        if states.unallocated_user(pool).is_some() {
            return None;
        }
        let known_addresses = states.known_addresses;
        let layout = states.free_count(pool).and(pool.layout.as_ref())?;
        let listed = layout.listed();
        let free = known_addresses.free(pool);
        let allocated = known_addresses.allocated(pool);
        let unallocated = layout.usable.without(&free).without(&allocated);
        let reserved = known_addresses.within(&allocated).filter(|(_, address_use)| {
            address_use.source == UseKind::Reservation
                && address_use.entry.is_some_and(|(key, _)| key == pool.key())
        });
        let claimed = allocated.without(&reserved.map(|(address, _)| address).collect());
        let cell = |range: AddressRange| {
            let has = |set: &AddressSet| set.overlaps(range);
            match (has(&free), has(&allocated)) {
                _ if has(&unallocated) => Cell::Unallocated,
                (true, true) => Cell::PartlyFree,
                (true, false) => Cell::Free,
                (false, true) if has(&claimed) => Cell::Allocated,
                (false, true) => Cell::Reserved,
                (false, false) => Cell::Withheld,
            }
        };
        let per_cell = listed.size().div_ceil(MOST_CELLS).next_power_of_two();
        let row = |range: AddressRange| (range.first(), range.chunks(per_cell).map(cell).collect());
        let spans = bridged(&listed, per_cell * CELLS_PER_ROW);
        let rows = spans.into_iter().flat_map(|span| span.chunks(per_cell * CELLS_PER_ROW)).map(row);
        let rows = Vec::from_iter(rows);
        (!rows.is_empty()).then_some(Self { per_cell, rows })
    }
}

/// The set's ranges. Ranges that are less than `gap` apart are joined.
fn bridged(set: &AddressSet, gap: u128) -> Vec<AddressRange> {
    let mut spans = Vec::<AddressRange>::new();
    for range in set.ranges() {
        let is_near = |span: &mut AddressRange| {
            AddressRange::new(span.last(), range.first()).is_ok_and(|between| between.size() <= gap)
        };
        let joined =
            spans.pop_if(is_near).and_then(|span| AddressRange::new(span.first(), range.last()).ok());
        spans.push(joined.unwrap_or(range));
    }
    spans
}
