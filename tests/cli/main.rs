//! Tests of the built binary, against a real API server. One test binary, so they share one server.

mod harness;
mod support;
