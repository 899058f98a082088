//! Placeholder.

use super::Context;
use crate::failure::{Exit, Failure, Result};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: &Context, _: Args) -> Result<Exit> {
    Err(Failure::unusable("not written yet"))
}
