//! `switch-port`, and the admission policy. No controller runs: tests write its status themselves.

mod audit;
mod bmo;
mod cabling;
mod explanations;
mod guards;
mod interruptions;
pub mod ironcore;
mod limits;
mod network_operator;
mod policy;
pub mod rack;
mod sync;
mod wizard;
