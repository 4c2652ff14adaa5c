//! Changes the panel after a review has failed.
//!
//! Reviewers that were skipped because their model family wrote the change step in, and so do those
//! that a small change did not need. A detected agent that cannot work at all, and has done nothing
//! yet, is replaced by the other detected ones. If there are none, or the user asked for that
//! agent, it stays as a hole that can be resumed.

use super::available::AvailableReviewers;
use super::{approval_warning, assign, review_tasks};
use crate::config::CrossModel;
use crate::engine::event_log::EventLog;
use crate::model::{Panelist, ReviewEvent, ReviewerName, join_with_and};
use crate::review::{Review, TaskState};
use crate::reviewers::{Cause, Failure};

/// Returns the events that change the panel, if it changes.
pub fn after_failure(
    log: &EventLog,
    reviewers: &mut AvailableReviewers,
    cross_model: CrossModel,
    failed: &ReviewerName,
    failure: &Failure,
) -> Vec<ReviewEvent> {
    let review = log.review();
    let Some(Panelist { agent, .. }) = review.panel.panelist(failed) else {
        return Vec::new();
    };
    if review.panel.panelists.iter().any(Panelist::is_plain) {
        return Vec::new();
    }
    let mut panelists = review.panel.panelists.clone();
    let mut events = Vec::new();

    let replacements = other_working_agents(reviewers, &panelists, agent);
    let is_replaced = failure.cause.stops_the_agent()
        && !replacements.is_empty()
        && can_leave(review, reviewers, agent);
    if is_replaced {
        tracing::debug!(agent, "replacing an agent that cannot work");
        replace_agent(reviewers, &mut panelists, agent);
        let problem = match failure.cause {
            Cause::Login => "cannot log in",
            _ => "is unavailable",
        };
        let message = format!(
            "{agent} {problem}, and was replaced by {}: {}",
            join_with_and(&replacements),
            failure.reason
        );
        events.push(ReviewEvent::Warning { message });
    }

    let authors = &review.info.author_families;
    assign::skip_author_families(
        &mut panelists,
        authors,
        cross_model,
        std::slice::from_ref(failed),
    );
    for panelist in &mut panelists {
        // A reviewer that has been given work is not skipped again.
        let has_tasks = review.panel.tasks_of(&panelist.name).next().is_some();
        if has_tasks || review.panel.has_hunks_to_review(&panelist.name) {
            panelist.skip_reason = None;
            panelist.is_in_reserve = false;
        }
    }

    reviewers.hold_in_reserve(&mut panelists, review);

    if panelists != review.panel.panelists {
        if is_replaced
            && let Some(message) = approval_warning(review, &panelists, review.policy.quorum)
        {
            events.push(ReviewEvent::Warning { message });
        }
        events.extend(review_tasks::plan_reviews(log, reviewers, panelists));
    }
    events
}

fn other_working_agents(
    reviewers: &AvailableReviewers,
    panelists: &[Panelist],
    agent: &str,
) -> Vec<String> {
    let mut others = Vec::new();
    for candidate in &reviewers.detected {
        let name = &candidate.settings.name;
        let is_on_panel = panelists.iter().any(|panelist| panelist.agent == *name);
        if candidate.reviewer.is_ok() && name != agent && is_on_panel {
            others.push(name.clone());
        }
    }
    others
}

fn can_leave(review: &Review, reviewers: &AvailableReviewers, agent: &str) -> bool {
    let mut own_panelists = review
        .panel
        .panelists
        .iter()
        .filter(|panelist| panelist.agent == agent);
    let must_stay = |panelist: &Panelist| {
        reviewers.is_required(panelist.name.as_str()) || has_worked(review, &panelist.name)
    };
    reviewers.find_detected(agent).is_some() && !own_panelists.any(must_stay)
}

fn has_worked(review: &Review, name: &ReviewerName) -> bool {
    let activity = review.panel.activity(name);
    let has_output = activity.is_some_and(|activity| activity.usage.output_tokens > 0);

    let mut tasks = review.panel.tasks_of(name);
    let has_finished_task = tasks.any(|(_, task)| task.state == TaskState::Done);

    let findings = &review.findings;
    let has_new_finding = findings.raw_findings.iter().any(|finding| {
        finding.origin.reviewer == *name && findings.carry_info(&finding.id).is_none()
    });
    let has_rejection = findings
        .rejected
        .iter()
        .any(|rejection| rejection.origin.reviewer == *name);

    has_output || has_finished_task || has_new_finding || has_rejection
}

/// Removes the panelists of `agent`, and adds those that the remaining agents get without it.
fn replace_agent(reviewers: &mut AvailableReviewers, panelists: &mut Vec<Panelist>, agent: &str) {
    panelists.retain(|panelist| panelist.agent != agent);
    reviewers.detected.retain(|candidate| {
        panelists
            .iter()
            .any(|panelist| panelist.agent == candidate.settings.name)
    });

    let mut added = reviewers.panelists(panelists);
    added.retain(|new| panelists.iter().all(|panelist| panelist.name != new.name));
    panelists.extend(added);
    panelists.sort_by_key(|panelist| !panelist.is_voter);
}
