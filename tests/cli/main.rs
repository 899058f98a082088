//! Tests of the built binary, against a real API server. One test binary, so they share one server.

mod audit;
mod compatibility;
mod endpoints;
mod faults;
mod guard;
mod harness;
mod install;
mod machines;
mod random;
mod structure;
mod support;
mod switch_ports;
