//! Sets a commit status on GitLab. There a status is a job of a pipeline, and it gates a merge
//! request only if it is in the head pipeline.

use serde_json::json;

use super::merge_request_path;
use super::models::{Commit, HeadPipeline, MergeRequestCi, Status};
use crate::forge::api::STATUS_NAME;
use crate::forge::http::{Client, LastCheck, url_encode};
use crate::forge::{ForgeError, Result};
use crate::model::{CommitStatus, PullSummary, StatusState};

/// How many times a status is sent. GitLab answers 409 while another status of the same commit is
/// being set.
const MAX_TRIES: u32 = 4;

/// The pipeline or branch that a status is attached to.
struct Destination {
    project_id: u64,
    sha: String,
    ref_name: String,
    /// If None, GitLab uses the newest pipeline of that commit and ref, or creates one.
    pipeline_id: Option<u64>,
}

/// Names the pipeline or the branch that a status of the head of `pull` would go to.
pub fn destination_name(client: &Client, pull: &PullSummary) -> Result<String> {
    let request = client.get(&merge_request_path(&pull.id))?;
    let destination = find_destination(client, request, &pull.head)?;
    Ok(match destination.pipeline_id {
        Some(id) => format!("pipeline {id}"),
        None => format!("branch {} {}", destination.project_id, destination.ref_name),
    })
}

/// Sets the status of the head of `pull`. Returns whether GitLab has that status now.
pub fn set(
    client: &Client,
    pull: &PullSummary,
    status: &CommitStatus,
    should_send: LastCheck,
) -> Result<bool> {
    let request: MergeRequestCi = client.get(&merge_request_path(&pull.id))?;
    let target_project_id = request.project_id;
    let destination = find_destination(client, request, &pull.head)?;
    let state = match status.state {
        StatusState::Pending => "running",
        StatusState::Success => "success",
        StatusState::Failure | StatusState::Error => "failed",
    };
    let description = &status.description;
    match send(client, &destination, state, description, should_send) {
        // The status is already "running". GitLab changes a description only together with the
        // state, so we cancel the status and start it again.
        Err(error) if error.is_invalid_request() && status.state == StatusState::Pending => {
            if !is_running_with_other_description(client, &destination, description)? {
                return Ok(true);
            }
            send(client, &destination, "canceled", description, should_send)?;
            send(client, &destination, state, description, should_send)
        }
        Err(ForgeError::Refused { status: 403, .. } | ForgeError::NotFound { .. })
            if destination.project_id != target_project_id =>
        {
            Err(ForgeError::StatusInFork {
                host: client.host.name.clone(),
            })
        }
        result => result,
    }
}

fn send(
    client: &Client,
    destination: &Destination,
    state: &str,
    description: &str,
    should_send: LastCheck,
) -> Result<bool> {
    let mut body = json!({
        "state": state,
        "name": STATUS_NAME,
        "description": description,
        "ref": destination.ref_name,
    });
    if let Some(id) = destination.pipeline_id {
        body["pipeline_id"] = id.into();
    }
    let sha = url_encode(&destination.sha);
    let path = format!("projects/{}/statuses/{sha}", destination.project_id);
    let mut tries = 1;
    loop {
        match client.post_if(&path, &body, should_send) {
            // There is no need to wait here, since the client pauses between two writes.
            Err(ForgeError::Refused { status: 409, .. }) if tries < MAX_TRIES => tries += 1,
            result => return result,
        }
    }
}

fn is_running_with_other_description(
    client: &Client,
    destination: &Destination,
    description: &str,
) -> Result<bool> {
    let commit = commit_path(destination.project_id, &destination.sha);
    let statuses: Vec<Status> = match client.list(&format!("{commit}/statuses?name={STATUS_NAME}"))
    {
        Ok(statuses) => statuses,
        Err(ForgeError::NotFound { .. }) => return Ok(false),
        Err(error) => return Err(error),
    };
    Ok(statuses.iter().any(|status| {
        status.status == "running" && status.description.as_deref() != Some(description)
    }))
}

fn find_destination(client: &Client, request: MergeRequestCi, head: &str) -> Result<Destination> {
    if let Some(pipeline) = request.head_pipeline
        && is_pipeline_for(client, &pipeline, head)?
    {
        return Ok(Destination {
            project_id: pipeline.project_id,
            sha: pipeline.sha,
            ref_name: pipeline.ref_name,
            pipeline_id: Some(pipeline.id),
        });
    }
    Ok(Destination {
        project_id: request.source_project_id.unwrap_or(request.project_id),
        sha: head.into(),
        ref_name: request.source_branch,
        pipeline_id: None,
    })
}

/// Whether `pipeline` tests `head` or a merge of it. The head pipeline can belong to an earlier or
/// a later push, in which case it must not get this head's status.
fn is_pipeline_for(client: &Client, pipeline: &HeadPipeline, head: &str) -> Result<bool> {
    if pipeline.sha == head {
        return Ok(true);
    }
    let tests_merged_results = pipeline.ref_name.starts_with("refs/merge-requests/")
        && !pipeline.ref_name.ends_with("/head");
    if !tests_merged_results {
        return Ok(false);
    }
    let merge: Commit = client.get(&commit_path(pipeline.project_id, &pipeline.sha))?;
    // The second parent of a merge commit is the branch that was merged in.
    Ok(merge.parent_ids.get(1).is_some_and(|merged| merged == head))
}

fn commit_path(project_id: u64, sha: &str) -> String {
    format!(
        "projects/{project_id}/repository/commits/{}",
        url_encode(sha)
    )
}
