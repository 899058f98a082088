//! The test harness. Start with `use crate::support::*` and [`Site::new`].
//!
//! No controller, webhook or garbage collector runs in a [`Lab`]. Where a test needs a controller
//! to answer, it starts a stand-in.

mod api;
mod crds;
mod fixtures;
mod kill;
mod lab;
mod object;
mod outcome;
mod proxy;
mod pty;
mod run;
mod servers;
mod site;
mod stand_ins;
pub mod tools;
mod user;
mod wait;

pub use api::{Api, ApiError, METAL3_ADDRESS, SUPERVISOR_MACHINE};
pub use crds::{Crds, declares};
pub use fixtures::*;
pub use lab::Lab;
pub use object::*;
pub use outcome::Outcome;
pub use proxy::{Fault, Proxy, Request};
pub use pty::Key;
pub use run::{NETPLAN, Run, Running, command, netplan, shell_without_cluster};
pub use serde_json::{Value, json};
pub use servers::free_ports;
pub use site::Site;
pub use tools::tool;
pub use user::User;
pub use wait::{PATIENCE, concurrently, eventually, eventually_some};
