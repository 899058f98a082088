//! `kubectl netplan`: diagnoses and fixes IP address problems of Cluster API machines.

mod advice;
mod apply;
mod cli;
mod diagnose;
#[cfg(test)]
mod fixture;
mod guard;
mod inventory;
mod load;
mod manifest;
mod model;
mod net;
mod object;
mod plan;
mod providers;
mod sheet;
mod store;
mod text;
mod ui;

use std::process::ExitCode;
use std::rc::Rc;

use crate::advice::Failure;

fn main() -> ExitCode {
    let ui = Rc::new(ui::Ui::default());
    // The one worker drives connections and signals, even while the main thread is in a prompt.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let result = runtime.map_err(Failure::unusable).and_then(|runtime| runtime.block_on(cli::run(&ui)));
    let exit = result.and_then(|exit| ui.finish().map(|()| exit)).unwrap_or_else(|failure| {
        ui.fail(&failure);
        failure.exit()
    });
    ExitCode::from(exit as u8)
}

/// Makes a property test try the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
