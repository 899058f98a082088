//! Placeholder.

use super::Provider;

pub(super) static PROVIDER: Provider = Provider::reading(&[]);
