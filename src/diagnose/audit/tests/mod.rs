mod bare_metal;
mod moves;
mod peers;
mod rollouts;

use serde_json::Value;

use crate::fixture::metal3::{fixes, outline};
use crate::fixture::vsphere::*;
use crate::fixture::*;

const NOTHING: [&str; 0] = [];
const PAUSED: &str = "spec: {paused: true}";
