//! One HTTP response, and what its status and headers mean: a redirect, a next page, a rate limit
//! or an error.

use std::io::Read;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use crate::forge::ForgeError;
use crate::model::{now_millis, one_line};
use crate::tls;

const MAX_BODY_BYTES: u64 = 64 << 20;
/// The wait for a rate limit that does not say how long it lasts. GitHub asks for at least this.
const DEFAULT_RATE_LIMIT_SECONDS: u64 = 60;

pub struct Response {
    pub status: u16,
    headers: HeaderMap,
    /// The parsed body. None if it is not JSON. An empty body counts as `null`.
    pub json: Option<Value>,
}

impl Response {
    pub fn read(response: reqwest::blocking::Response) -> Result<Self, TransportError> {
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let mut body = Vec::new();
        response
            .take(MAX_BODY_BYTES)
            .read_to_end(&mut body)
            .map_err(|error| TransportError::Interrupted(root_cause(&error)))?;
        let json = if body.is_empty() {
            Some(Value::Null)
        } else {
            serde_json::from_slice(&body).ok()
        };
        Ok(Self {
            status,
            headers,
            json,
        })
    }

    /// Returns a header's value, or None if the header is missing or empty.
    pub fn header(&self, name: &str) -> Option<&str> {
        let value = self.headers.get(name)?.to_str().ok()?;
        if value.is_empty() { None } else { Some(value) }
    }

    fn number_header(&self, name: &str) -> Option<u64> {
        self.header(name)?.parse().ok()
    }

    /// If this is a redirect that is safe to follow, returns its target. Requests other than GET
    /// follow only 307 and 308, which preserve the method.
    pub fn redirect(&self, method: &Method, url: &Url) -> Option<Url> {
        let can_follow = match self.status {
            301 | 302 => method == Method::GET,
            307 | 308 => true,
            _ => false,
        };
        if !can_follow {
            return None;
        }
        url.join(self.header("location")?).ok()
    }

    /// The page that follows the one at `url`.
    pub fn next_page(&self, url: &Url) -> Option<Url> {
        // Prefer GitLab's page number to its link. The link uses GitLab's public address, which may
        // differ from the address that we called.
        if let Some(page) = self.header("x-next-page") {
            let mut next = url.clone();
            next.query_pairs_mut()
                .clear()
                .extend_pairs(url.query_pairs().filter(|(name, _)| name != "page"))
                .append_pair("page", page);
            return Some(next);
        }
        let mut links = self.header("link")?.split('<');
        let link = links.find(|link| link.contains(r#"rel="next""#))?;
        let (address, _) = link.split_once('>')?;
        url.join(address).ok()
    }

    /// How long to wait, if this is a rate limit. GitHub answers 403 for those too.
    pub fn rate_limit_seconds(&self) -> Option<u64> {
        let stated = self
            .number_header("retry-after")
            .or_else(|| self.seconds_until_reset());
        let is_rate_limit = match self.status {
            429 => true,
            403 => stated.is_some() || self.error_message().to_lowercase().contains("rate limit"),
            _ => false,
        };
        if !is_rate_limit {
            return None;
        }
        Some(stated.unwrap_or(DEFAULT_RATE_LIMIT_SECONDS))
    }

    /// Returns the seconds until the quota is reset, or None if the quota is not used up.
    fn seconds_until_reset(&self) -> Option<u64> {
        if self.number_header("x-ratelimit-remaining") != Some(0) {
            return None;
        }
        let reset_at = self.number_header("x-ratelimit-reset")?;
        Some(
            reset_at
                .saturating_sub(now_millis() as u64 / 1000)
                .saturating_add(1),
        )
    }

    /// Returns the forge's error message on one line. The body is read as raw JSON, because each
    /// field is a string on one endpoint and an object or a list on another.
    pub fn error_message(&self) -> String {
        let Some(body) = &self.json else {
            return String::new();
        };
        let mut parts = vec![&body["message"], &body["error"]];
        if let Some(errors) = body["errors"].as_array() {
            parts.extend(errors);
        }
        let texts: Vec<String> = parts
            .into_iter()
            .filter(|part| !part.is_null())
            .map(|part| match part.as_str().or(part["message"].as_str()) {
                Some(text) => text.to_owned(),
                None => part.to_string(),
            })
            .collect();
        one_line(&texts.join("; "), usize::MAX)
    }
}

/// Why a request got no response. Each variant holds the cause.
pub enum TransportError {
    Certificate(String),
    NotSent(String),
    /// The request may have arrived.
    Interrupted(String),
}

impl From<reqwest::Error> for TransportError {
    fn from(error: reqwest::Error) -> Self {
        if let Some(cause) = tls::certificate_problem(&error) {
            Self::Certificate(cause)
        } else if error.is_connect() || error.is_builder() {
            Self::NotSent(root_cause(&error))
        } else {
            Self::Interrupted(root_cause(&error))
        }
    }
}

impl TransportError {
    pub fn into_forge_error(self, host: &str, is_write: bool) -> ForgeError {
        let host = host.to_owned();
        match self {
            Self::Certificate(cause) => ForgeError::Certificate { host, cause },
            Self::Interrupted(cause) if is_write => ForgeError::Unconfirmed {
                host,
                cause,
                status: None,
            },
            Self::NotSent(cause) | Self::Interrupted(cause) => {
                ForgeError::Unreachable { host, cause }
            }
        }
    }
}

/// The message of the innermost source of `error`.
pub fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
