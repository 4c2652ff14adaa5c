//! `swisscheese runs`: lists the stored runs, newest first.

use serde::Serialize;

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::model::{Decision, RunId, abbreviate_age, now_millis, one_line};
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

#[derive(Serialize)]
struct ListedRun {
    run: RunId,
    title: String,
    decision: Decision,
    /// Milliseconds since the Unix epoch.
    started_at: i64,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let store = context.open_store()?;
    let mut runs = Vec::new();
    for entry in store.runs()? {
        let decision = match entry.decision {
            Some(decision) => decision,
            None => store.review(&entry)?.outcome().decision,
        };
        runs.push(ListedRun {
            run: entry.run,
            title: entry.title,
            decision,
            started_at: entry.started_at,
        });
    }
    let text = match args.format {
        DataFormat::Json => report::json(&serde_json::json!({ "runs": runs })),
        DataFormat::Text if runs.is_empty() => {
            "No runs yet. Start one with `swisscheese`.\n".into()
        }
        DataFormat::Text => {
            let rows = runs.iter().map(|listed| {
                [
                    listed.run.to_string(),
                    abbreviate_age(now_millis() - listed.started_at),
                    listed.decision.to_string(),
                    one_line(&listed.title, 70),
                ]
            });
            output::table(["RUN", "AGE", "DECISION", "TITLE"], rows)
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}
