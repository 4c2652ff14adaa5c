//! GitLab's webhooks: their token and their payload.

use serde::Deserialize;
use serde_json::Value;

use crate::forge::http::is_same_secret;
use crate::forge::json::{if_readable, positive_number, text};
use crate::forge::platform::{WebhookEvent, WebhookSubject};

pub const TOKEN_HEADER: &str = "x-gitlab-token";

#[derive(Deserialize)]
struct Payload {
    #[serde(default, deserialize_with = "if_readable")]
    object_kind: Option<String>,
    #[serde(default, deserialize_with = "if_readable")]
    project: Option<Project>,
    /// The object that the event is about. It is read only if that is a merge request.
    #[serde(default, deserialize_with = "if_readable")]
    object_attributes: Option<MergeRequest>,
    /// The merge request that a note or an emoji is on.
    #[serde(default, deserialize_with = "if_readable")]
    merge_request: Option<MergeRequest>,
}

#[derive(Default, Deserialize)]
struct Project {
    #[serde(default, deserialize_with = "text")]
    path_with_namespace: String,
    #[serde(default, deserialize_with = "text")]
    web_url: String,
}

#[derive(Default, Deserialize)]
struct MergeRequest {
    #[serde(default, deserialize_with = "positive_number")]
    iid: Option<u32>,
    #[serde(default, deserialize_with = "if_readable")]
    last_commit: Option<Commit>,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

impl MergeRequest {
    fn into_subject(self) -> WebhookSubject {
        WebhookSubject::Pull {
            number: self.iid,
            head: self.last_commit.map(|commit| commit.id),
        }
    }
}

/// Checks a delivery's token. GitLab does not sign deliveries; it sends the secret itself.
pub fn is_valid_token(secret: &str, header_value: &str) -> bool {
    is_same_secret(secret, header_value)
}

pub fn parse(payload: Value) -> serde_json::Result<WebhookEvent> {
    let payload: Payload = serde_json::from_value(payload)?;
    let subject = match (payload.object_kind.as_deref(), payload.merge_request) {
        (Some("push" | "pipeline"), _) => WebhookSubject::Project,
        (Some("merge_request"), _) => payload.object_attributes.unwrap_or_default().into_subject(),
        (Some("note" | "emoji"), Some(request)) => request.into_subject(),
        _ => WebhookSubject::Other,
    };
    let project = payload.project.unwrap_or_default();
    Ok(WebhookEvent {
        repository: project.path_with_namespace,
        repository_url: project.web_url,
        subject,
    })
}
