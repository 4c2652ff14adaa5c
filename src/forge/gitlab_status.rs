//! Sets a commit status on GitLab, where it is a job of a pipeline, and gates a merge request only
//! in its head pipeline.

use serde::Deserialize;
use serde_json::json;

use super::client::{Client, LastCheck};
use super::gate::STATUS_NAME;
use super::json::encoded;
use super::{ForgeError, Result};
use crate::model::{CommitStatus, StatusState};

/// GitLab answers 409 while another status of the same commit is being set.
const MAX_TRIES: u32 = 4;

#[derive(Deserialize)]
struct MergeRequest {
    project_id: u64,
    /// None once a fork has been deleted.
    source_project_id: Option<u64>,
    source_branch: String,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    project_id: u64,
    sha: String,
    #[serde(rename = "ref")]
    reference: String,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

#[derive(Deserialize)]
struct StoredStatus {
    status: String,
    description: Option<String>,
}

/// Where a status goes. Without a pipeline, GitLab takes the newest of that commit and ref, or
/// makes one.
struct Destination {
    project_id: u64,
    sha: String,
    reference: String,
    pipeline_id: Option<u64>,
}

/// Names the pipeline that a status of `head` would go to. `request_path` is that of the merge
/// request.
pub fn place(client: &Client, request_path: &str, head: &str) -> Result<String> {
    let destination = destination(client, client.get_as(request_path)?, head)?;
    Ok(match destination.pipeline_id {
        Some(id) => format!("pipeline {id}"),
        None => format!(
            "branch {} {}",
            destination.project_id, destination.reference
        ),
    })
}

/// Returns whether the status is there now.
pub fn set_status(
    client: &Client,
    request_path: &str,
    head: &str,
    status: &CommitStatus,
    is_still_right: LastCheck,
) -> Result<bool> {
    let request: MergeRequest = client.get_as(request_path)?;
    let target_project_id = request.project_id;
    let destination = destination(client, request, head)?;
    let state = match status.state {
        StatusState::Pending => "running",
        StatusState::Success => "success",
        StatusState::Failure | StatusState::Error => "failed",
    };
    let description = &status.description;
    match send(client, &destination, state, description, is_still_right) {
        // It is running already, and GitLab takes a new description only together with a new state.
        Err(error) if error.is_invalid() && status.state == StatusState::Pending => {
            if runs_with_other_words(client, &destination, description)? {
                send(
                    client,
                    &destination,
                    "canceled",
                    description,
                    is_still_right,
                )?;
                return send(client, &destination, state, description, is_still_right);
            }
            Ok(true)
        }
        Err(ForgeError::Refused { status: 403, .. } | ForgeError::NotFound { .. })
            if destination.project_id != target_project_id =>
        {
            Err(ForgeError::StatusInFork {
                host: client.host.name.clone(),
            })
        }
        sent => sent,
    }
}

fn send(
    client: &Client,
    to: &Destination,
    state: &str,
    description: &str,
    is_still_right: LastCheck,
) -> Result<bool> {
    let mut body = json!({"state": state, "name": STATUS_NAME, "description": description, "ref": to.reference});
    if let Some(id) = to.pipeline_id {
        body["pipeline_id"] = id.into();
    }
    let path = format!("projects/{}/statuses/{}", to.project_id, encoded(&to.sha));
    let mut tries = 1;
    loop {
        match client.post_if(&path, &body, is_still_right) {
            // The client pauses between two writes.
            Err(ForgeError::Refused { status: 409, .. }) if tries < MAX_TRIES => tries += 1,
            sent => return sent,
        }
    }
}

fn runs_with_other_words(client: &Client, at: &Destination, description: &str) -> Result<bool> {
    let commit = format!(
        "projects/{}/repository/commits/{}",
        at.project_id,
        encoded(&at.sha)
    );
    let stored: Vec<StoredStatus> =
        match client.list_as(&format!("{commit}/statuses?name={STATUS_NAME}")) {
            Err(ForgeError::NotFound { .. }) => return Ok(false),
            stored => stored?,
        };
    Ok(stored
        .iter()
        .any(|own| own.status == "running" && own.description.as_deref() != Some(description)))
}

fn destination(client: &Client, request: MergeRequest, head: &str) -> Result<Destination> {
    if let Some(pipeline) = request.head_pipeline
        && tests_head(client, &pipeline, head)?
    {
        let Pipeline {
            id,
            project_id,
            sha,
            reference,
        } = pipeline;
        return Ok(Destination {
            project_id,
            sha,
            reference,
            pipeline_id: Some(id),
        });
    }
    Ok(Destination {
        project_id: request.source_project_id.unwrap_or(request.project_id),
        sha: head.into(),
        reference: request.source_branch,
        pipeline_id: None,
    })
}

/// The head pipeline can be that of an earlier or a later push, and must then not get this head's
/// status.
fn tests_head(client: &Client, pipeline: &Pipeline, head: &str) -> Result<bool> {
    let is_of_merged_results = pipeline.reference.starts_with("refs/merge-requests/")
        && !pipeline.reference.ends_with("/head");
    if pipeline.sha == head || !is_of_merged_results {
        return Ok(pipeline.sha == head);
    }
    let path = format!(
        "projects/{}/repository/commits/{}",
        pipeline.project_id,
        encoded(&pipeline.sha)
    );
    let merge: Commit = client.get_as(&path)?;
    Ok(merge.parent_ids.get(1).is_some_and(|merged| merged == head))
}
