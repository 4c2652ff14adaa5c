//! Turns the errors of a chat-completions server, and of the connection to it, into failures.

use std::error::Error;
use std::time::Duration;

use reqwest::{Response, StatusCode};
use serde_json::Value;

use crate::config::Endpoint;
use crate::model::now_millis;
use crate::reviewers::stream::json::text_at;
use crate::reviewers::{Cause, Failure, MAX_RETRY_WAIT};
use crate::tls;

const MAX_BODY_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);

/// A response whose status is not a success.
pub struct ErrorResponse {
    status: StatusCode,
    retry_after: Option<Duration>,
    pub body: String,
}

impl ErrorResponse {
    pub async fn read(mut response: Response) -> Self {
        let retry_after = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        let mut body = Vec::new();
        // If the body cannot be read, the status alone is enough.
        while body.len() < MAX_BODY_BYTES
            && let Ok(Ok(Some(chunk))) = tokio::time::timeout(BODY_TIMEOUT, response.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        Self {
            status: response.status(),
            retry_after,
            body: String::from_utf8_lossy(&body).into_owned(),
        }
    }

    /// Whether the server objects to something in the request's body.
    pub fn is_invalid_request(&self) -> bool {
        self.status == StatusCode::BAD_REQUEST || self.status == StatusCode::UNPROCESSABLE_ENTITY
    }

    pub fn to_failure(&self, server: &Endpoint) -> Failure {
        let status = self.status;
        // The body need not be JSON.
        let json = serde_json::from_str(&self.body).unwrap_or(Value::Null);
        let message = error_message(&json).unwrap_or(&self.body);
        let reason = |hint: &str| format!("{server} answered {status}{hint}: {message}");

        let long_wait = self.long_wait();
        if status == StatusCode::PAYMENT_REQUIRED
            || long_wait.is_some()
            || is_usage_limit(&json["error"])
        {
            let end_of_wait = long_wait
                .and_then(|wait| (now_millis() / 1000).checked_add_unsigned(wait.as_secs()));
            let resets_at = json["error"]["resets_at"].as_i64().or(end_of_wait);
            return Failure::usage_limit(&reason(""), resets_at);
        }

        let key_hint = "; the first variable of `env` must hold its key";
        let address_hint = "; check `model`, and `base_url`, which often ends in /v1";
        let mut failure = match status.as_u16() {
            401 => Failure::with_cause(Cause::Login, reason(key_hint)),
            // A 403 may apply to this prompt only, so it is not treated as a login failure.
            403 => Failure::new(reason(key_hint)),
            408 | 429 | 500.. => {
                Failure::with_cause(Cause::Transient(self.retry_after), reason(""))
            }
            300..=399 | 404 => Failure::new(reason(address_hint)),
            _ => Failure::new(reason("")),
        };
        failure.is_unbilled =
            !status.is_server_error() || status == StatusCode::SERVICE_UNAVAILABLE;
        failure
    }

    /// Returns a 429 response's `Retry-After`, if it is long enough to count as a usage limit.
    fn long_wait(&self) -> Option<Duration> {
        if self.status != StatusCode::TOO_MANY_REQUESTS {
            return None;
        }
        self.retry_after.filter(|wait| *wait > MAX_RETRY_WAIT)
    }
}

pub fn connection_failure(server: &Endpoint, error: &reqwest::Error) -> Failure {
    if let Some(problem) = tls::certificate_problem(error) {
        let reason = format!(
            "cannot trust {server}: {problem}; {}",
            tls::CERTIFICATE_HINT
        );
        return Failure::new(reason).unbilled();
    }
    let mut cause: &dyn Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    if error.is_connect() || error.is_builder() {
        let reason = format!("cannot reach {server}: {cause}; start it, or check `base_url`");
        Failure::new(reason).unbilled()
    } else {
        let reason = format!("the connection to {server} broke: {cause}");
        Failure::with_cause(Cause::Transient(None), reason)
    }
}

/// Converts an error sent in the body of a 200 response. `parent` is the object that contains the
/// `error` field.
pub fn stream_failure(parent: &Value) -> Failure {
    let error = &parent["error"];
    let message = match error_message(parent) {
        Some(message) => message.to_owned(),
        None => error.to_string(),
    };
    if is_usage_limit(error) {
        return Failure::usage_limit(&message, error["resets_at"].as_i64());
    }
    // `code` is either an HTTP status (429 or "429") or a name ("rate_limit_exceeded").
    let status = match (text_at(error, "/code"), text_at(error, "/type")) {
        ("server_error", _) | (_, "server_error") => Some(500),
        ("rate_limit_exceeded", _) => Some(429),
        (code, _) => error["code"].as_u64().or(code.parse().ok()),
    };
    match status {
        Some(status) => Failure::from_event(Some(status), &format!("{message} ({status})")),
        None => Failure::from_event(None, &message),
    }
}

fn is_usage_limit(error: &Value) -> bool {
    [text_at(error, "/type"), text_at(error, "/code")]
        .into_iter()
        .any(|name| matches!(name, "insufficient_quota" | "usage_limit_reached"))
}

/// Finds the error message, whose location in the body differs between servers.
fn error_message(body: &Value) -> Option<&str> {
    ["/error/message", "/error", "/message", "/detail"]
        .into_iter()
        .find_map(|pointer| body.pointer(pointer)?.as_str())
}
