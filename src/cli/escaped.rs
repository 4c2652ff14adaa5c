//! `swisscheese escaped`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::evaluation::{Escape, Escapes};
use crate::model::printable;
use crate::report;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// A commit that fixes or reverts a bug
    #[arg(required_unless_present = "scan")]
    commit: Option<String>,
    /// Propose such commits from the log of COMMIT or HEAD, and record nothing
    #[arg(long)]
    scan: bool,
    /// Print what would be recorded
    #[arg(long, conflicts_with = "scan")]
    dry_run: bool,
    /// Take back what was recorded for this commit
    #[arg(long, conflicts_with_all = ["scan", "dry_run"])]
    undo: bool,
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let mut store = Store::open(&context.folders.data)?;
    let (mut escapes, commit) = (
        Escapes::open(&context.cwd, &mut store)?,
        args.commit.as_deref().unwrap_or("HEAD"),
    );
    let mut found = Vec::new();
    for escape in if args.scan {
        escapes.scan(commit)?
    } else {
        escapes.trace(commit)?
    } {
        if !args.undo || escapes.is_recorded(&escape)? {
            found.push(escape);
        }
    }
    let is_recorded = !args.scan && !args.dry_run;
    found
        .iter()
        .filter(|_| is_recorded)
        .try_for_each(|escape| escapes.record(escape, !args.undo))?;
    let line = |escape: &Escape| {
        let cleared: Vec<&str> = escape.cleared_by.iter().map(|name| name.as_str()).collect();
        let fate = match &escape.finding {
            Some(finding) => {
                let marked = escape.marked.map(|mark| format!(", and was marked {mark}"));
                format!(
                    "finding {finding} had raised it{}",
                    marked.unwrap_or_default()
                )
            }
            None if cleared.is_empty() => "a miss, on a hunk that nobody had cleared".into(),
            None => format!("a miss by {}", cleared.join(", ")),
        };
        format!(
            "{:.10} {}\n  run {}, {}, by {}: {fate}\n",
            escape.commit, escape.subject, escape.run, escape.place, escape.traced_by
        )
    };
    let closing = match () {
        () if found.is_empty() && args.scan => {
            "No new fix or revert in the log leads to a stored run.\n"
        }
        () if found.is_empty() && args.undo => "Nothing is recorded for this commit.\n",
        () if found.is_empty() => {
            "No stored run reviewed the lines that it changes. Nothing was recorded.\n"
        }
        () if args.scan => "Record one with `swisscheese escaped COMMIT`.\n",
        () if args.undo => "Taken back.\n",
        () if is_recorded => "Recorded. --undo takes it back.\n",
        () => "Nothing was recorded.\n",
    };
    output::print(&match args.format {
        DataFormat::Json => report::json(
            &serde_json::json!({"escapes": found, "recorded": is_recorded && !args.undo}),
            true,
        ),
        DataFormat::Text => {
            printable(&found.iter().map(line).collect::<String>()).into_owned() + closing
        }
    })?;
    Ok(Exit::Success)
}
