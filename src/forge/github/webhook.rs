//! GitHub's webhooks: their signature and their payload.

use hmac::{Hmac, Mac};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sha2::Sha256;

use crate::forge::json::{if_readable, positive_number, text};
use crate::forge::platform::{WebhookEvent, WebhookSubject};

pub const SIGNATURE_HEADER: &str = "x-hub-signature-256";

#[derive(Deserialize)]
struct Payload {
    #[serde(default, deserialize_with = "if_readable")]
    repository: Option<Repository>,
    #[serde(default, deserialize_with = "if_readable")]
    pull_request: Option<PullRequest>,
    #[serde(default, deserialize_with = "if_readable")]
    issue: Option<Issue>,
    /// The ref that was pushed to.
    #[serde(rename = "ref", default, deserialize_with = "if_readable")]
    ref_name: Option<String>,
}

#[derive(Default, Deserialize)]
struct Repository {
    #[serde(default, deserialize_with = "text")]
    full_name: String,
    #[serde(default, deserialize_with = "text")]
    html_url: String,
}

#[derive(Deserialize)]
struct PullRequest {
    #[serde(default, deserialize_with = "positive_number")]
    number: Option<u32>,
    #[serde(default, deserialize_with = "if_readable")]
    head: Option<Head>,
}

#[derive(Deserialize)]
struct Head {
    sha: String,
}

#[derive(Deserialize)]
struct Issue {
    #[serde(default, deserialize_with = "positive_number")]
    number: Option<u32>,
    /// Set if the issue is a pull request.
    pull_request: Option<IgnoredAny>,
}

/// Checks a delivery's signature, which is an HMAC-SHA256 of its body.
pub fn is_valid_signature(secret: &str, header_value: &str, body: &[u8]) -> bool {
    let Some(digits) = header_value.strip_prefix("sha256=") else {
        return false;
    };
    let Ok(signature) = hex::decode(digits) else {
        return false;
    };
    let Ok(mac) = Hmac::<Sha256>::new_from_slice(secret.as_bytes()) else {
        return false;
    };
    mac.chain_update(body).verify_slice(&signature).is_ok()
}

pub fn parse(payload: Value) -> serde_json::Result<WebhookEvent> {
    let payload: Payload = serde_json::from_value(payload)?;
    let subject = if let Some(pull) = payload.pull_request {
        WebhookSubject::Pull {
            number: pull.number,
            head: pull.head.map(|head| head.sha),
        }
    } else if let Some(issue) = payload.issue
        && issue.pull_request.is_some()
    {
        WebhookSubject::Pull {
            number: issue.number,
            head: None,
        }
    } else if payload
        .ref_name
        .is_some_and(|name| name.starts_with("refs/heads/"))
    {
        WebhookSubject::Project
    } else {
        WebhookSubject::Other
    };
    let repository = payload.repository.unwrap_or_default();
    Ok(WebhookEvent {
        repository: repository.full_name,
        repository_url: repository.html_url,
        subject,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_githubs_example() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let is_valid = |signature: &str, body: &str| {
            is_valid_signature("It's a Secret to Everybody", signature, body.as_bytes())
        };
        assert!(is_valid(signature, "Hello, World!"));
        assert!(!is_valid(signature, "Hello"));
        assert!(!is_valid(&signature[..40], "Hello, World!"));
        assert!(!is_valid("sha256=", ""));
    }
}
