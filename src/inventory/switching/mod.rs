//! Placeholder.

#[derive(Default)]
pub struct Switching {}
