//! `swisscheese mark`: records the user's verdict on a finding or a comment.

use crate::cli::args::DataFormat;
use crate::cli::{CommandResult, Context, Exit, output};
use crate::model::{Annotation, FindingId, Mark, UserError, one_line};
use crate::review::Review;
use crate::store::StoreError;
use crate::{engine, hook, report};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a finding, or of one of your comments, as the report shows it
    finding: String,
    /// accept: it should be fixed. dismiss: you will not act on it. false-positive: it is wrong.
    /// caused-bug: it led to a real bug. none: remove the mark. A comment takes only the last two
    #[arg(value_parser = ["accept", "dismiss", "false-positive", "caused-bug", "none"])]
    verdict: String,
    /// The reason for your verdict
    #[arg(long)]
    reason: Option<String>,
    /// The run whose report you read. By default, the latest that has the finding
    #[arg(long)]
    run: Option<String>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

pub fn run(context: &Context, args: Args) -> CommandResult {
    let mut store = context.open_store()?;
    let id = FindingId::from(args.finding);
    let entry = match &args.run {
        Some(run) => store.run(Some(run))?,
        None => {
            let with_finding = store.run_with_finding(&id)?;
            let with_comment = store.run_with_comment(id.as_str())?;
            with_finding
                .or(with_comment)
                .ok_or_else(|| StoreError::UnknownFinding(id.to_string()))?
        }
    };
    let review = store.review(&entry)?;
    // Clap has validated the value, so only `none` fails to parse as a mark.
    let mark = args.verdict.parse::<Mark>().ok();
    if !mark.is_some_and(Mark::is_acceptance)
        && let Some(root) = &review.info.root
    {
        hook::refuse_agent(&context.folders, root, "set a finding aside")?;
    }
    let annotation = if review
        .annotations
        .comments
        .contains_key(&id.as_str().into())
    {
        comment_annotation(&review, &id, mark)?
    } else {
        finding_annotation(&review, &id, mark, args.reason)?
    };

    // One mark covers every place of a merged finding, so they are named.
    let mut places = Vec::new();
    if let Some(finding) = review.findings.get(&id) {
        places.extend(finding.places().iter().map(ToString::to_string));
    }

    let review = engine::annotate(&mut store, &entry, None, vec![annotation])?;
    let run = entry.run;
    let decision = review.outcome().decision;
    let text = match args.format {
        DataFormat::Json => report::json(
            &serde_json::json!({"finding": id, "mark": mark, "run": run, "decision": decision}),
        ),
        DataFormat::Text => {
            let done = match mark {
                Some(mark) if places.len() > 1 => {
                    format!(
                        "{id} was {}, at {}",
                        mark.past_tense(),
                        one_line(&places.join(", "), 400)
                    )
                }
                Some(mark) => format!("{id} was {}", mark.past_tense()),
                None => format!("Removed the mark from {id}"),
            };
            format!("{done}. The decision of run {run} is now {decision}.\n")
        }
    };
    output::print(&text)?;
    Ok(Exit::Success)
}

/// Builds the annotation that marks a comment as a missed bug, or removes that mark. Comments
/// accept no other mark.
fn comment_annotation(
    review: &Review,
    id: &FindingId,
    mark: Option<Mark>,
) -> Result<Annotation, UserError> {
    let refusal = || {
        UserError::usage(
            format!("{id} is a comment, and cannot take this mark"),
            "a comment can only be marked caused-bug, and only while its line is in the diff",
        )
    };
    let missed_bug = match mark {
        None => None,
        Some(Mark::CausedBug) => Some(
            review
                .missed_bug_for(&id.as_str().into())
                .ok_or_else(refusal)?,
        ),
        Some(_) => return Err(refusal()),
    };
    Ok(Annotation::MissedBug {
        id: id.to_string(),
        bug: missed_bug,
    })
}

fn finding_annotation(
    review: &Review,
    id: &FindingId,
    mark: Option<Mark>,
    reason: Option<String>,
) -> Result<Annotation, StoreError> {
    if let Some(finding) = review.findings.get(id) {
        return Ok(Annotation::Mark {
            sources: finding.source_ids(),
            mark,
            reason: reason.or_else(|| finding.lapsed_reason_for(mark)),
        });
    }
    // A rejected finding is in no group, and is marked alone.
    let rejected = &review.findings.rejected;
    if rejected.iter().any(|rejection| rejection.id == *id) {
        return Ok(Annotation::Mark {
            sources: vec![id.clone()],
            mark,
            reason,
        });
    }
    Err(StoreError::UnknownFinding(id.to_string()))
}
