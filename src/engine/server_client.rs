//! The HTTP client for a swisscheese server, and the bodies that the two exchange.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::{BaseUrl, SERVER_TOKEN_VARIABLE, env_variable};
use crate::model::{PullSummary, StoredAnnotation, StoredEvent, UserError};
use crate::tls;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

/// How much of a run a client has received.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub events: u32,
    pub annotations: i64,
    pub is_alive: bool,
    /// Whether the server should hold its answer until something is new.
    pub waits: bool,
}

/// What has happened in a run since a [`Cursor`].
#[derive(Serialize, Deserialize)]
pub struct RunChanges {
    pub events: Vec<StoredEvent>,
    pub annotations: Vec<StoredAnnotation>,
    pub is_alive: bool,
}

/// A teammate's approval of the change that they had on screen, or its withdrawal.
#[derive(Serialize, Deserialize)]
pub struct CockpitVerdict {
    pub pull: PullSummary,
    /// The merge base of the run.
    pub base: Option<String>,
    pub approves: bool,
}

/// A server, and the user's token for it. Its calls block.
#[derive(Clone)]
pub struct ServerClient {
    url: String,
    token: String,
    http: Client,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: String,
}

impl ServerClient {
    pub fn new(url: &str) -> Result<Self, UserError> {
        let url = BaseUrl::try_from(url.to_owned())
            .map_err(|error| UserError::new(error, "name the server as https://host:port"))?;
        let Some(token) = env_variable(SERVER_TOKEN_VARIABLE) else {
            return Err(UserError::new(
                "there is no token for the server",
                format!("set {SERVER_TOKEN_VARIABLE}"),
            ));
        };

        let builder = tls::blocking_http_client(&url.text).timeout(REQUEST_TIMEOUT);
        let http = builder.build().map_err(|error| {
            UserError::new(error.to_string(), "check the system's certificates")
        })?;
        Ok(Self {
            url: url.text.trim_end_matches('/').into(),
            token,
            http,
        })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, UserError> {
        self.send(self.http.get(format!("{}{path}", self.url)))
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, UserError> {
        self.send(self.http.post(format!("{}{path}", self.url)).json(body))
    }

    fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, UserError> {
        let response = request.bearer_auth(&self.token).send();
        let response = response.map_err(|error| self.connection_error(error))?;
        let status = response.status();
        let body = response
            .bytes()
            .map_err(|error| self.connection_error(error))?;
        if !status.is_success() {
            return Err(self.status_error(status, &body));
        }

        let json: &[u8] = if body.is_empty() { b"null" } else { &body };
        serde_json::from_slice(json).map_err(|error| {
            UserError::new(
                format!("cannot read the answer of {}: {error}", self.url),
                "use the same version as the server",
            )
        })
    }

    fn connection_error(&self, error: reqwest::Error) -> UserError {
        if let Some(problem) = tls::certificate_problem(&error) {
            return UserError::new(
                format!("cannot trust {}: {problem}", self.url),
                tls::CERTIFICATE_HINT,
            );
        }
        UserError::new(
            format!("cannot reach {}: {}", self.url, error.without_url()),
            "check the address, and that the server runs",
        )
    }

    fn status_error(&self, status: StatusCode, body: &[u8]) -> UserError {
        let mut cause = format!("{} answered {status}", self.url);
        // A proxy in front of the server may answer with something else.
        if let Ok(ErrorBody { error }) = serde_json::from_slice(body) {
            cause += &format!(": {error}");
        }
        let hint = match status.as_u16() {
            401 => format!("check {SERVER_TOKEN_VARIABLE}"),
            403 => "ask someone with write access, or whoever runs the server".into(),
            500.. => "try again in a moment".into(),
            _ => "`swisscheese inbox --server URL` lists its runs".into(),
        };
        UserError::new(cause, hint)
    }
}
