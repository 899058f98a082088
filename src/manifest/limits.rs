//! Bounds on input, each far above real use.

/// The size of one file or of standard input. A dump of 50,000 machines has about half of this.
pub const MAX_INPUT_BYTES: u64 = 8 << 30;

/// Levels of nested mappings and lists. Large CRDs reach about 30, and `serde_json` stops at 128.
pub const MAX_DEPTH: usize = 100;

/// What anchors and aliases may add to one file, in approximate bytes of JSON.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;
