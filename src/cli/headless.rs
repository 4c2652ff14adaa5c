//! Runs or reopens a review without the cockpit: progress goes to stderr, and the report to stdout.

use super::args::{Format, ReportArgs};
use super::{CommandResult, Exit, output};
use crate::cockpit::Signals;
use crate::engine::{RunHandle, RunOptions, Subject, Update};
use crate::model::{
    Category, Decision, Report, ReviewEvent, ReviewerStatus, Severity, StoredEvent, UserError,
    now_millis,
};
use crate::report::{self, Filter};
use crate::review::Review;
use crate::runtime::block_on;

/// Follows the run to its end, and prints the report.
pub fn run(options: RunOptions, args: &ReportArgs) -> CommandResult {
    let format = args.format.unwrap_or_default();
    let filter = args.filter();
    if format == Format::Jsonl && filter != Filter::default() {
        return Err(UserError::usage(
            "--format jsonl prints every event of a run, and cannot be filtered",
            "use --format json, or leave out the filter",
        ));
    }
    let is_reviewing = !matches!(
        options.subject,
        Subject::Run { resume: false, .. } | Subject::Remote { .. }
    );
    // A resumed run begins by replaying its old events, which are not progress.
    let progress_since = if matches!(options.subject, Subject::Run { .. }) {
        now_millis()
    } else {
        0
    };
    let review = follow(options, |review, logged| {
        if format == Format::Jsonl {
            output::print(&report::json_line(logged))?;
        } else if is_reviewing
            && logged.at >= progress_since
            && let Some(line) = report::progress(review, &logged.event)
        {
            output::print_stderr(&line);
        }
        Ok(())
    })?;
    if review.run.is_none() {
        return Err(UserError::new(
            "stopped before the review began",
            "run the command again",
        ));
    }
    warn_of_unknown_categories(&review, &filter);
    output::print(&render(&report::report(&review, &filter), format))?;
    Ok(exit_code(&review, args.fail_threshold(), is_reviewing))
}

/// Calls `on_event` with each event of the run, and returns the finished review. A signal stops the
/// reviewers, and what was found until then is still returned.
fn follow(
    options: RunOptions,
    mut on_event: impl FnMut(&Review, &StoredEvent) -> Result<(), UserError>,
) -> Result<Review, UserError> {
    block_on(async {
        let mut signals = Signals::listen()?;
        let mut handle = RunHandle::open(options);
        let mut review = Review::default();
        loop {
            let update = tokio::select! {
                update = handle.updates.recv() => update,
                () = signals.next() => {
                    handle.close();
                    continue;
                }
            };
            match update {
                Some(Update::Failed(error)) => return Err(error),
                Some(Update::Idle) | None => break,
                Some(Update::Events(events)) => {
                    for step in events.split_inclusive(ends_a_step) {
                        review.apply_all(step);
                        for logged in step {
                            on_event(&review, logged)?;
                        }
                    }
                }
                Some(update) => update.apply_to(&mut review),
            }
        }
        Ok(review)
    })
}

/// Whether the progress line for this event needs the review exactly as it is after the event.
/// Other events are applied in batches, which is much faster.
fn ends_a_step(logged: &StoredEvent) -> bool {
    matches!(
        logged.event,
        ReviewEvent::PanelChosen { .. } | ReviewEvent::TaskDone { .. }
    )
}

fn warn_of_unknown_categories(review: &Review, filter: &Filter) {
    for category in &filter.categories {
        if !review.knows_category(category.as_str()) {
            output::print_stderr(&format!(
                "warning: no reviewer reports the category `{category}`; the built-in categories \
                 are {}",
                Category::BUILT_IN.join(", ")
            ));
        }
    }
}

fn render(shown: &Report, format: Format) -> String {
    match format {
        Format::Text => report::text(shown, output::is_coloured()),
        Format::Markdown => report::markdown(shown),
        Format::Json => report::json(shown),
        // The events were already printed as they arrived.
        Format::Jsonl => String::new(),
        Format::Task => report::task(shown).unwrap_or_else(|| {
            "Nothing to fix: you have accepted no finding and written no comment.\n".into()
        }),
        Format::Sarif => report::json(&report::sarif(shown)),
        Format::Rdjson => report::json(&report::rdjson(shown)),
        Format::Codequality => report::json(&report::codequality(shown)),
    }
}

/// Chooses the exit code. Findings affect it only if there is a `fail_threshold`.
fn exit_code(review: &Review, fail_threshold: Option<Severity>, is_reviewing: bool) -> Exit {
    let Some(threshold) = fail_threshold else {
        let has_failed = |panelist| {
            matches!(
                review.panel.status(panelist).0,
                ReviewerStatus::Failed | ReviewerStatus::OverBudget
            )
        };
        if is_reviewing && review.panel.panelists.iter().any(has_failed) {
            return Exit::Incomplete;
        }
        return Exit::Success;
    };
    let has_failing_finding = review
        .findings
        .all()
        .any(|finding| finding.is_outstanding() && finding.severity >= threshold);
    if has_failing_finding {
        return Exit::ChangesNeeded;
    }
    let outcome = review.outcome();
    // A comment that is marked as a bug has no severity, and shows only in the decision.
    if threshold == Severity::Warning && outcome.decision == Decision::RequestChanges {
        Exit::ChangesNeeded
    } else if outcome.holes.is_empty() {
        Exit::Success
    } else {
        Exit::Incomplete
    }
}
