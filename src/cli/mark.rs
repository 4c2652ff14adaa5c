//! `swisscheese mark`

use super::args::DataFormat;
use super::{Context, Exit, Outcome, output};
use crate::model::{Annotation, Finding, FindingId, Mark, UserError};

use crate::store::{Store, StoreError};
use crate::{engine, report};

#[derive(clap::Args)]
pub struct Args {
    /// The id that a report shows. A comment of yours takes caused-bug, which counts as a miss, or
    /// none
    finding: String,
    /// dismiss: true or not, I won't act; false-positive: it is wrong; none: take the mark back
    #[arg(value_parser = ["accept", "dismiss", "false-positive", "caused-bug", "none"])]
    verdict: String,
    /// Why
    #[arg(long)]
    reason: Option<String>,
    /// The run whose report you read. By default, the latest that has the finding
    #[arg(long)]
    run: Option<String>,
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let (mut store, id) = (
        Store::open(&context.folders.data)?,
        FindingId::from(args.finding),
    );
    let entry = match &args.run {
        Some(run) => Some(store.run(Some(run))?),
        None => store
            .run_with(&id)?
            .or(store.run_with_comment(id.as_str())?),
    };
    let entry = entry.ok_or_else(|| StoreError::UnknownFinding(id.to_string()))?;
    let (review, mark) = (store.review(&entry)?, args.verdict.parse::<Mark>().ok());
    let annotations = vec![
        match (review.said.comments.contains_key(&id.as_str().into()), mark) {
            (true, None) => Annotation::Miss {
                id: id.to_string(),
                miss: None,
            },
            (true, mark) => {
                let miss = review
                    .miss(&id.as_str().into())
                    .filter(|_| mark == Some(Mark::CausedBug));
                let refusal = || {
                    UserError::new(
                        format!("{id} is a comment"),
                        "one that is on the diff can be marked caused-bug",
                    )
                };
                Annotation::Miss {
                    id: id.to_string(),
                    miss: Some(miss.ok_or_else(refusal)?),
                }
            }
            // A rejected finding is in no group, and is marked alone.
            (false, mark) => {
                let finding = review.findings.get(&id);
                if finding.is_none()
                    && review
                        .findings
                        .rejected
                        .iter()
                        .all(|rejection| rejection.id != id)
                {
                    return Err(StoreError::UnknownFinding(id.to_string()).into());
                }
                let sources = finding.map_or_else(|| vec![id.clone()], Finding::source_ids);
                let reason = args.reason.or_else(|| finding?.reason_to_confirm(mark));
                Annotation::Mark {
                    sources,
                    mark,
                    reason,
                }
            }
        },
    ];
    let review = engine::annotate(&mut store, &entry, None, annotations)?;
    let (run, decision) = (entry.run, review.outcome().decision);
    output::print(&match args.format {
        DataFormat::Json => report::json(
            &serde_json::json!({"finding": id, "mark": mark, "run": run, "decision": decision}),
            true,
        ),
        DataFormat::Text => format!(
            "Marked {id} {}. Run {run} is now {decision}.\n",
            args.verdict
        ),
    })?;
    Ok(Exit::Success)
}
