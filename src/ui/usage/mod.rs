//! The listings of `addresses` and `pools`.

pub mod addresses;
pub mod pools;
