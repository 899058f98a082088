//! Tests of the built binary, against a real API server. One test binary, so they share one server.

mod audit;
mod endpoints;
mod faults;
mod harness;
mod install;
mod machines;
mod random;
mod support;
mod switch_ports;
