//! Placeholder.

use super::Finding;
use crate::inventory::{Inventory, Scope};

pub fn findings(_: &Inventory, _: &Scope) -> Vec<Finding> {
    Vec::new()
}
