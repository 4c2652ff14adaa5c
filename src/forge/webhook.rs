//! Checks that a webhook delivery comes from the forge, and reads what it is about.

use serde_json::Value;

pub use super::http::is_same_secret;
use super::platform::{WebhookEvent, WebhookSubject};
use super::platform_for;
use crate::model::{ForgeKind, Project, PullId};

/// What a delivery is about. Deliveries can arrive late or twice, so one only tells us where to
/// look. The actual state is always read from the forge.
#[derive(Debug, PartialEq)]
pub enum Delivery {
    /// Something has happened in a pull request.
    Pull {
        id: PullId,
        /// The head commit at the time of the event, if the delivery includes it.
        head: Option<String>,
    },
    /// A branch was pushed to, or a pipeline has started. That can affect any pull request.
    Project(Project),
    Other,
}

#[derive(Debug, PartialEq)]
pub enum DeliveryError {
    Malformed,
    /// The delivery is about a pull request in a repository that is not served.
    OtherRepository,
}

/// The name of the header that authenticates a delivery.
pub fn auth_header(kind: ForgeKind) -> &'static str {
    platform_for(kind).webhook_auth_header()
}

/// Whether the value of that header proves that the sender of `body` knows `secret`.
pub fn is_authentic(kind: ForgeKind, secret: &str, header_value: &str, body: &[u8]) -> bool {
    platform_for(kind).is_authentic_webhook(secret, header_value, body)
}

/// Reads a delivery for one of the served `projects`. The kind of event is taken from the body,
/// since no header is signed.
pub fn read(kind: ForgeKind, body: &[u8], projects: &[Project]) -> Result<Delivery, DeliveryError> {
    let Ok(payload @ Value::Object(_)) = serde_json::from_slice(body) else {
        return Err(DeliveryError::Malformed);
    };
    let event = platform_for(kind)
        .parse_webhook(payload)
        .map_err(|_| DeliveryError::Malformed)?;
    let project = find_project(projects, kind, &event).cloned();
    match event.subject {
        WebhookSubject::Pull { number, head } => {
            let project = project.ok_or(DeliveryError::OtherRepository)?;
            let number = number.ok_or(DeliveryError::Malformed)?;
            Ok(Delivery::Pull {
                id: project.pull(number),
                head: head.filter(|head| !head.is_empty()),
            })
        }
        WebhookSubject::Project => Ok(project.map_or(Delivery::Other, Delivery::Project)),
        WebhookSubject::Other => Ok(Delivery::Other),
    }
}

/// The project that `event` is about. The URL tells apart two hosts that have a repository of the
/// same name.
fn find_project<'a>(
    projects: &'a [Project],
    kind: ForgeKind,
    event: &WebhookEvent,
) -> Option<&'a Project> {
    projects
        .iter()
        .filter(|project| project.forge == kind)
        .filter(|project| project.repository.eq_ignore_ascii_case(&event.repository))
        .max_by_key(|project| {
            event
                .repository_url
                .contains(&format!("//{}/", project.host))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn project(forge: ForgeKind) -> Project {
        Project {
            forge,
            host: "example.test".into(),
            repository: "a/b".into(),
        }
    }

    fn read_json(kind: ForgeKind, payload: Value) -> Result<Delivery, DeliveryError> {
        read(kind, payload.to_string().as_bytes(), &[project(kind)])
    }

    #[test]
    fn a_comment_names_its_pull_request() {
        let on_github = json!({
            "repository": {"full_name": "a/b"},
            "issue": {"number": 7, "pull_request": {"url": "x"}},
        });
        let on_gitlab = json!({
            "object_kind": "note",
            "project": {"path_with_namespace": "a/b"},
            "merge_request": {"iid": 7, "last_commit": null},
        });
        for (kind, payload) in [
            (ForgeKind::Github, on_github),
            (ForgeKind::Gitlab, on_gitlab),
        ] {
            let id = project(kind).pull(7);
            assert_eq!(
                read_json(kind, payload),
                Ok(Delivery::Pull { id, head: None })
            );
        }
    }

    #[test]
    fn an_event_of_another_shape_is_ignored() {
        for kind in [ForgeKind::Github, ForgeKind::Gitlab] {
            let payload = json!({"ref": 1, "issue": "x", "pull_request": null, "project": 2});
            assert_eq!(read_json(kind, payload), Ok(Delivery::Other));
            assert_eq!(read_json(kind, json!({})), Ok(Delivery::Other));
            assert_eq!(read_json(kind, json!([])), Err(DeliveryError::Malformed));
        }
    }
}
