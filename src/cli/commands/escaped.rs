//! `swisscheese escaped`: traces a bug fix back to the review that let the bug through.

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::evaluation::{EscapeTracer, EscapedBug};
use crate::model::printable;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    /// A commit that fixes or reverts a bug
    #[arg(required_unless_present = "scan")]
    commit: Option<String>,
    /// Search the log of COMMIT or HEAD for such commits, and record nothing
    #[arg(long)]
    scan: bool,
    /// Print what would be recorded
    #[arg(long, conflicts_with = "scan")]
    dry_run: bool,
    /// Remove what was recorded for this commit
    #[arg(long, conflicts_with_all = ["scan", "dry_run"])]
    undo: bool,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: &Args) -> CommandResult {
    let mut store = context.open_store()?;
    let mut tracer = EscapeTracer::open(&context.cwd, &mut store)?;
    let commit = args.commit.as_deref().unwrap_or("HEAD");
    let candidates = if args.scan {
        tracer.scan(commit)?
    } else {
        tracer.trace(commit)?
    };
    let mut escapes = Vec::new();
    for escape in candidates {
        if !args.undo || tracer.is_recorded(&escape)? {
            escapes.push(escape);
        }
    }

    let should_write = !args.scan && !args.dry_run;
    if should_write {
        for escape in &escapes {
            if args.undo {
                tracer.undo(escape)?;
            } else {
                tracer.record(escape)?;
            }
        }
    }

    let text = match args.format {
        DataFormat::Json => {
            let recorded = should_write && !args.undo;
            report::json(&serde_json::json!({"escapes": escapes, "recorded": recorded}))
        }
        DataFormat::Text => {
            let lines: String = escapes.iter().map(describe).collect();
            printable(&lines).into_owned() + closing_line(args, &escapes)
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

fn describe(escape: &EscapedBug) -> String {
    let outcome = match (&escape.finding, escape.marked) {
        (Some(finding), Some(mark)) => {
            format!(
                "finding {finding} had reported it, and was {}",
                mark.past_tense()
            )
        }
        (Some(finding), None) => format!("finding {finding} had reported it"),
        (None, _) if escape.cleared_by.is_empty() => {
            "missed, and no reviewer had called the hunk clear".into()
        }
        (None, _) => {
            let names: Vec<&str> = escape.cleared_by.iter().map(|name| name.as_str()).collect();
            format!("missed by {}", names.join(", "))
        }
    };
    format!(
        "{:.10} {}\n  run {}, {}, traced by {}: {outcome}\n",
        escape.commit, escape.subject, escape.run, escape.place, escape.traced_by
    )
}

fn closing_line(args: &Args, escapes: &[EscapedBug]) -> &'static str {
    if escapes.is_empty() {
        if args.scan {
            "The log has no new fix or revert of code that a saved run reviewed.\n"
        } else if args.undo {
            "Nothing is recorded for this commit.\n"
        } else {
            "No saved run reviewed the lines that this commit changes. Nothing was recorded.\n"
        }
    } else if args.scan {
        "Record one with `swisscheese escaped COMMIT`.\n"
    } else if args.undo {
        "The record was removed.\n"
    } else if args.dry_run {
        "Nothing was recorded.\n"
    } else {
        "Recorded. To remove the record, run this again with --undo.\n"
    }
}
