//! `switch-port`, and the admission policy. No controller runs: tests write its status themselves.

mod audit;
mod bmo;
mod explanations;
mod guards;
pub mod ironcore;
mod limits;
mod network_operator;
mod policy;
pub mod rack;
mod wizard;
