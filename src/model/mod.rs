//! The rules about an inventory that findings, plans and listings share. This module does no I/O.

pub mod addresses_in_use;
pub mod adoption;
pub mod backend_files;
pub mod backends;
pub mod bare_metal;
pub mod bare_metal_address;
pub mod blind_spots;
mod claim_entry;
mod claim_use;
mod clock;
pub mod demand;
pub mod evidence;
mod finalizers;
pub mod fixed_ips;
pub mod guest;
pub mod haproxy;
pub mod health;
pub mod hosts;
pub mod leftover_vlans;
pub mod lookup;
pub mod moves;
pub mod nic;
pub mod pool_map;
pub mod pool_usage;
mod pools;
pub mod port_bonds;
pub mod port_list;
mod possible_users;
pub mod preallocations;
pub mod routes;
pub mod scaling;
pub mod templates;
pub mod tenancy;
mod unallocated;

pub use claim_entry::ClaimEntry;
pub use claim_use::{ClaimUse, UseChecker, exists, is_for_removed_pool_reference};
pub use clock::Clock;
pub use demand::{Demand, Headroom, PoolNeed, demand};
pub use finalizers::finalizers_of;
pub use pools::{
    Offer, PoolState, Pools, claim_command, create_command, grow_command, grow_hint, pool_argument,
};
pub use unallocated::{UnallocatedAddress, allocate_command, find_unallocated, reserve_command};
