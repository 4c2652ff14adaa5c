//! `swisscheese mark`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::contract::{Annotation, Finding, FindingId, Mark};
use crate::redact::Redactor;
use crate::store::{Store, StoreError};
use crate::{engine, report};

#[derive(clap::Args)]
pub struct Args {
    /// The id that a report shows
    finding: String,
    /// dismiss: true or not, I won't act; false-positive: it is wrong; none: take the mark back
    #[arg(value_parser = ["accept", "dismiss", "false-positive", "caused-bug", "none"])]
    verdict: String,
    /// Why
    #[arg(long)]
    reason: Option<String>,
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let (mut store, id) = (Store::open(&context.folders.data)?, FindingId::from(args.finding));
    let entry = store.run_with(&id)?.ok_or_else(|| StoreError::UnknownFinding(id.to_string()))?;
    // A rejected finding is in no group, and is marked alone.
    let sources = store.review(&entry)?.findings.get(&id).map_or_else(|| vec![id.clone()], Finding::source_ids);
    let mark: Option<Mark> = args.verdict.parse().ok();
    let annotations = vec![Annotation::Mark { sources, mark, reason: args.reason }];
    store.annotate(entry.series, &Redactor::default().value(annotations).map_err(StoreError::from)?)?;
    let review = store.review(&entry)?;
    engine::publish(&mut store, &review)?;
    let (run, decision) = (entry.run, review.outcome().decision);
    output::print(&match args.format {
        DataFormat::Json => {
            report::json(&serde_json::json!({"finding": id, "mark": mark, "run": run, "decision": decision}), true)
        }
        DataFormat::Text => format!("Marked {id} {}. Run {run} is now {decision}.\n", args.verdict),
    })?;
    Ok(Exit::Success)
}
