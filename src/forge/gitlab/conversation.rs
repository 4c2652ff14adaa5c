//! Reads what surrounds a merge request's threads: plain comments, verdicts and the jobs of its
//! pipeline.

use super::models::{ApprovalState, Discussion, Job, MergeRequest, Reviewer};
use super::{merge_request_path, threads};
use crate::forge::api::Reviews;
use crate::forge::http::Client;
use crate::forge::{ForgeError, Result};
use crate::model::{Check, CheckState, GeneralComment, Participant, Pull, ReviewStatus};

pub fn general_comments(discussions: Vec<Discussion>) -> Vec<GeneralComment> {
    let notes = discussions
        .into_iter()
        .filter(|discussion| !discussion.is_thread())
        .flat_map(|discussion| discussion.notes);
    let comments = notes
        .filter(|note| !note.system)
        .map(|note| GeneralComment {
            post: threads::post(note),
            verdict: None,
        });
    comments.collect()
}

/// GitLab keeps a state for each reviewer, and apart from that the approvals, which anyone can give.
pub fn reviews(client: &Client, pull: &Pull) -> Result<Reviews> {
    let path = merge_request_path(&pull.summary.id);
    let reviewers: Vec<Reviewer> = match client.list(&format!("{path}/reviewers")) {
        // Older servers do not have this list.
        Err(ForgeError::NotFound { .. }) => Vec::new(),
        result => result?,
    };
    let approvals: ApprovalState = client.get(&format!("{path}/approvals"))?;

    let mut participants = pull.conversation.participants.clone();
    let mut record = |name: &str, status| {
        let participant = Participant::entry(&mut participants, name);
        participant.status = Some(status);
        participant.is_requested = false;
    };
    for approver in &approvals.approved_by {
        record(&approver.user.username, ReviewStatus::Approved);
    }
    for reviewer in &reviewers {
        let name = &reviewer.user.username;
        let mut approvers = approvals.approved_by.iter();
        let has_approved = approvers.any(|approver| approver.user.username == *name);
        match reviewer.state.as_str() {
            "requested_changes" => record(name, ReviewStatus::ChangesRequested),
            "reviewed" if !has_approved => record(name, ReviewStatus::Commented),
            _ => {}
        }
    }
    Ok(Reviews {
        participants,
        texts: Vec::new(),
    })
}

/// The latest pipeline, followed by its jobs.
pub fn checks(client: &Client, request: &MergeRequest) -> Vec<Check> {
    let pipeline = &request.head_pipeline;
    if matches!(pipeline.status.as_str(), "" | "skipped") {
        return Vec::new();
    }
    let mut checks = vec![check(Job {
        name: "pipeline".into(),
        status: pipeline.status.clone(),
        allow_failure: false,
    })];
    let Some(id) = pipeline.id else {
        return checks;
    };

    let project = pipeline.project_id.unwrap_or(request.project_id);
    for list in ["jobs", "bridges"] {
        match client.list::<Job>(&format!("projects/{project}/pipelines/{id}/{list}")) {
            Ok(jobs) => checks.extend(jobs.into_iter().map(check)),
            Err(error) => {
                checks[0].detail = format!("not all its jobs could be read: {error}");
                break;
            }
        }
    }
    checks
}

fn check(job: Job) -> Check {
    let (state, detail) = match job.status.as_str() {
        "success" => (CheckState::Passing, ""),
        "skipped" => (CheckState::Passing, "skipped"),
        "failed" if job.allow_failure => (CheckState::Passing, "failed, which is allowed"),
        "failed" => (CheckState::Failing, ""),
        "canceled" if job.allow_failure => (CheckState::Passing, "cancelled, which is allowed"),
        "canceled" => (CheckState::Failing, "cancelled"),
        "manual" if job.allow_failure => (CheckState::Passing, "optional, not started"),
        "manual" => (CheckState::Running, "waits for someone to start it"),
        _ => (CheckState::Running, ""),
    };
    Check {
        name: job.name,
        state,
        detail: detail.into(),
    }
}
