//! The lines of progress that are printed while a review runs without the cockpit.

use crate::model::{
    ExecutionResult, ProofObstacle, ProofStage, ReviewEvent, TaskId, TaskSpec, pluralize, printable,
};
use crate::review::Review;

/// Returns the progress line for `event`, or None if the event is not shown. `event` must already
/// have been applied to `review`.
pub fn progress(review: &Review, event: &ReviewEvent) -> Option<String> {
    let reviewer_of = |task: &TaskId| review.panel.task(*task).map(|task| &task.reviewer);
    let line = match event {
        ReviewEvent::PanelChosen { .. } => {
            let names: Vec<&str> = review
                .panel
                .active_panelists()
                .map(|panelist| panelist.name.as_str())
                .collect();
            let panel = if names.is_empty() {
                "nobody".into()
            } else {
                names.join(", ")
            };
            format!(
                "Reviewing {}, {}, with {panel}",
                review.info.scope,
                pluralize(review.reviewable_hunks().count(), "hunk")
            )
        }
        ReviewEvent::FindingEmitted { finding } | ReviewEvent::FindingRevised { finding, .. } => {
            format!(
                "{}: {} at {}",
                finding.origin.reviewer, finding.details.severity, finding.details.place
            )
        }
        // The only problem is text that could not be parsed, which may or may not be a finding.
        ReviewEvent::CorrectionRequested {
            task,
            problems,
            unparsed_bytes: 1..,
        } if problems.len() == 1 => {
            format!(
                "{}: asking whether the rest of its answer holds a finding",
                reviewer_of(task)?
            )
        }
        ReviewEvent::CorrectionRequested { task, problems, .. } => {
            format!(
                "{}: {} of its answer could not be used, so it is asked again",
                reviewer_of(task)?,
                pluralize(problems.len(), "part")
            )
        }
        ReviewEvent::RetryPlanned {
            task,
            reason,
            wait_seconds,
        } => {
            format!(
                "{}: retrying in {wait_seconds} s: {reason}",
                reviewer_of(task)?
            )
        }
        ReviewEvent::TaskPlanned {
            reviewer,
            spec: Some(spec),
            ..
        } => format!("{reviewer}: {}", spec.summary()),
        ReviewEvent::TaskDone { task } if review.panel.task(*task)?.spec.is_some() => {
            return None;
        }
        ReviewEvent::TaskDone { task } => {
            let tasks = review.panel.tasks_of(reviewer_of(task)?);
            let ended = tasks
                .clone()
                .filter(|(_, task)| !task.state.is_open())
                .count();
            let all = tasks.count();
            if all == 1 {
                format!("{}: done", reviewer_of(task)?)
            } else {
                format!("{}: batch {ended} of {all} done", reviewer_of(task)?)
            }
        }
        ReviewEvent::TaskFailed { task, reason, .. }
            if review.panel.optional_tasks.contains_key(task) =>
        {
            let spec = review.panel.task(*task)?.spec.as_ref();
            let work = spec.map_or("an optional task".into(), TaskSpec::summary);
            format!("{}: gave up {work}: {reason}", reviewer_of(task)?)
        }
        ReviewEvent::TaskFailed { task, reason, .. } => {
            format!("{}: failed: {reason}", reviewer_of(task)?)
        }
        ReviewEvent::Proved {
            source,
            proof,
            stage,
            ..
        } if *stage != ProofStage::Faulty => {
            let place = &review.findings.raw_finding(source)?.details.place;
            format!("test of {place}: {}", proof.outcome.label())
        }
        ReviewEvent::Replayed { source, execution } => {
            let place = &review.findings.raw_finding(source)?.details.place;
            let result = match execution.result {
                ExecutionResult::Passed => "passes now",
                ExecutionResult::Defect => "still shows the defect",
                ExecutionResult::Error => "could not run",
            };
            format!("test of {place}: {result}")
        }
        ReviewEvent::ProvingBlocked {
            obstacle: Some(obstacle @ ProofObstacle::NeedsAgreement),
        } => format!("no finding is tested: {obstacle}"),
        ReviewEvent::Warning { message } => format!("warning: {message}"),
        _ => return None,
    };
    Some(printable(&line.replace('\n', " ")).into_owned())
}
