//! `swisscheese demo`: plays a sample review with scripted reviewers.

use crate::cli::args::ReportArgs;
use crate::cli::{CommandResult, Context, interactive};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    interactive::run_demo(context, &args.report)
}
