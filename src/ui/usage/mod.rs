//! The listings of `addresses` and `pools`.

pub mod addresses;
mod map;
pub mod pools;
