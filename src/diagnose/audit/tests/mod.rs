mod bare_metal;
mod external_uses;
mod moves;
mod network;
mod peers;
mod rollouts;

use serde_json::Value;

use crate::diagnose::{Code, Finding, Severity};
use crate::fixture::metal3::{Rack, fixes, outline};
use crate::fixture::vsphere::*;
use crate::fixture::*;

const NOTHING: [&str; 0] = [];
const PAUSED: &str = "spec: {paused: true}";

/// The errors and warnings of one code.
fn only(code: Code, findings: Vec<Finding>) -> Vec<Finding> {
    findings.into_iter().filter(|it| it.code == code && it.severity != Severity::Info).collect()
}

fn found(code: Code, parts: &[Vec<Value>]) -> Vec<Finding> {
    only(code, check(&inventory(&parts.concat())))
}
