//! Sets a commit status on GitLab, where it is a job of a pipeline, and gates a merge request only in its head pipeline.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::client::Client;
use super::gate::{STATUS_NAME, Status};
use super::json::encoded;
use super::{ForgeError, Result};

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

/// Where a status goes. Without a pipeline, GitLab takes the newest of that commit and ref, or makes one.
struct Destination {
    project_id: u64,
    sha: String,
    reference: String,
    pipeline_id: Option<u64>,
}

/// `request_path` is that of the merge request, and `head` the commit that the status is about.
pub fn set_status(client: &Client, request_path: &str, head: &str, status: Status, description: &str) -> Result<()> {
    let request: MergeRequest = get(client, request_path)?;
    let target_project_id = request.project_id;
    let destination = destination(client, request, head)?;
    let state = match status {
        Status::Pending => "running",
        Status::Success => "success",
        Status::Failure | Status::Error => "failed",
    };
    let mut body =
        json!({"state": state, "name": STATUS_NAME, "description": description, "ref": destination.reference});
    if let Some(id) = destination.pipeline_id {
        body["pipeline_id"] = id.into();
    }
    let path = format!("projects/{}/statuses/{}", destination.project_id, encoded(&destination.sha));
    let is_in_fork = destination.project_id != target_project_id;
    let mut tries = 1;
    loop {
        match client.post(&path, &body) {
            // The client leaves a second between two writes.
            Err(ForgeError::Refused { status: 409, .. }) if tries < MAX_TRIES => tries += 1,
            // It is running already.
            Err(error) if error.is_invalid() && status == Status::Pending => return Ok(()),
            Err(ForgeError::Refused { status: 403, .. } | ForgeError::NotFound { .. }) if is_in_fork => {
                return Err(ForgeError::StatusInFork { host: client.host.name.clone() });
            }
            sent => return sent.map(drop),
        }
    }
}

fn destination(client: &Client, request: MergeRequest, head: &str) -> Result<Destination> {
    if let Some(pipeline) = request.head_pipeline
        && tests_head(client, &pipeline, head)?
    {
        let Pipeline { id, project_id, sha, reference } = pipeline;
        return Ok(Destination { project_id, sha, reference, pipeline_id: Some(id) });
    }
    Ok(Destination {
        project_id: request.source_project_id.unwrap_or(request.project_id),
        sha: head.into(),
        reference: request.source_branch,
        pipeline_id: None,
    })
}

/// The head pipeline can be that of an earlier or a later push, and must then not get this head's status.
fn tests_head(client: &Client, pipeline: &Pipeline, head: &str) -> Result<bool> {
    let is_of_merged_results =
        pipeline.reference.starts_with("refs/merge-requests/") && !pipeline.reference.ends_with("/head");
    if pipeline.sha == head || !is_of_merged_results {
        return Ok(pipeline.sha == head);
    }
    let path = format!("projects/{}/repository/commits/{}", pipeline.project_id, encoded(&pipeline.sha));
    let merge: Commit = get(client, &path)?;
    Ok(merge.parent_ids.get(1).is_some_and(|merged| merged == head))
}

fn get<Model: DeserializeOwned>(client: &Client, path: &str) -> Result<Model> {
    let unreadable = |error| client.unexpected(&format!("an answer that cannot be read ({error})"));
    serde_json::from_value(client.get(path)?).map_err(unreadable)
}
