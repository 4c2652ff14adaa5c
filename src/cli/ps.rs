//! `swisscheese ps`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::model::UserError;
use crate::{report, reviewers};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let processes = reviewers::live_processes(&context.folders.data).map_err(|error| {
        UserError::new(
            format!("cannot list processes: {error}"),
            "mount /proc, or put `ps` on PATH",
        )
    })?;
    let rows = processes.iter().map(|it| {
        [
            it.run.clone(),
            it.reviewer.clone(),
            it.pid.to_string(),
            it.program.clone(),
        ]
    });
    let rows: Vec<_> = std::iter::once(["RUN", "REVIEWER", "PID", "PROGRAM"].map(String::from))
        .chain(rows)
        .collect();
    output::print(&match args.format {
        DataFormat::Json => report::json(&serde_json::json!({ "processes": processes }), true),
        DataFormat::Text if processes.is_empty() => "No reviewer is running.\n".into(),
        DataFormat::Text => output::table(&rows),
    })?;
    Ok(Exit::Success)
}
