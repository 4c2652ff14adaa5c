//! `swisscheese runs`

use serde::Serialize;

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::model::{Decision, RunId, now, one_line};
use crate::report;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

#[derive(Serialize)]
struct Line {
    run: RunId,
    title: String,
    decision: Decision,
    /// Milliseconds since the Unix epoch.
    started_at: i64,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let (store, mut runs) = (Store::open(&context.folders.data)?, Vec::new());
    for entry in store.runs()? {
        let decision = entry.decision.map_or_else(
            || store.review(&entry).map(|review| review.outcome().decision),
            Ok,
        )?;
        runs.push(Line {
            run: entry.run,
            title: entry.title,
            decision,
            started_at: entry.started_at,
        });
    }
    let row = |line: &Line| {
        [
            line.run.to_string(),
            age(line.started_at),
            line.decision.to_string(),
            one_line(&line.title, 70),
        ]
    };
    let rows: Vec<_> = std::iter::once(["RUN", "AGE", "DECISION", "TITLE"].map(String::from))
        .chain(runs.iter().map(row))
        .collect();
    output::print(&match args.format {
        DataFormat::Json => report::json(&serde_json::json!({ "runs": runs }), true),
        DataFormat::Text if runs.is_empty() => {
            "No runs yet. Start one with `swisscheese`.\n".into()
        }
        DataFormat::Text => output::table(&rows),
    })?;
    Ok(Exit::Success)
}

fn age(since: i64) -> String {
    match (now() - since).max(0) / 60_000 {
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2_880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1_440),
    }
}
