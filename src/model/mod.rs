//! The rules about an inventory that findings, plans and listings share. This module does no I/O.

pub mod address_use;
pub mod adoption;
pub mod backends;
pub mod blind_spots;
mod claim_records;
mod clock;
pub mod demand;
mod doubts;
pub mod evidence;
mod finalizers;
pub mod guest;
pub mod health;
pub mod hosts;
pub mod lookup;
pub mod moves;
pub mod nic;
pub mod pins;
pub mod pool_map;
pub mod pool_usage;
mod pools;
pub mod port_list;
mod record_use;
pub mod routes;
pub mod scaling;
pub mod server_address;
pub mod servers;
pub mod templates;
mod unrecorded;

pub use claim_records::ClaimRecords;
pub use clock::Clock;
pub use demand::{Demand, Draw, Headroom, demand};
pub use finalizers::finalizers_of;
pub use pools::{Offer, PoolState, Pools, claim_command, create_command, grow_command, pool_argument};
pub use record_use::{RecordUse, UseChecker, exists, is_stranded};
pub use unrecorded::{Unrecorded, find_unrecorded, record_command, reserve_command};
