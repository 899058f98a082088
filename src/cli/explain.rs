//! `explain`: print the cause and the fix of a finding code.

use super::Context;
use crate::advice::{Code, Exit, Result};
use crate::ui::explanation;

/// Explain a finding code: its cause and how to fix it
///
/// Without a code, it lists all codes. It requires no cluster.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A code from `status`, `check` or a preview, such as pool-exhausted
    #[arg(hide_possible_values = true)]
    code: Option<Code>,
}

const EXAMPLES: &str = "\
Examples:
  # Show what to do about a pool that has no free addresses
  kubectl netplan explain pool-exhausted

  # List all finding codes
  kubectl netplan explain";

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let text = match args.code {
        Some(code) => explanation::of_code(&context.ui, code, context.program),
        None => explanation::index(&context.ui),
    };
    context.ui.data(&text);
    Ok(Exit::Done)
}
