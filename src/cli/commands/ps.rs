//! `swisscheese ps`: lists the reviewer processes that are running.

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::model::UserError;
use crate::{report, reviewers};

#[derive(clap::Args)]
pub struct Args {
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let processes = reviewers::live_processes(&context.folders.data).map_err(|error| {
        UserError::system(
            "cannot list processes",
            error,
            "mount /proc, or put `ps` on PATH",
        )
    })?;
    let text = match args.format {
        DataFormat::Json => report::json(&serde_json::json!({ "processes": processes })),
        DataFormat::Text if processes.is_empty() => "No reviewer is running.\n".into(),
        DataFormat::Text => {
            let rows = processes.iter().map(|process| {
                [
                    process.run.clone(),
                    process.reviewer.clone(),
                    process.pid.to_string(),
                    process.program.clone(),
                ]
            });
            output::table(["RUN", "REVIEWER", "PID", "PROGRAM"], rows)
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}
