//! One host of a forge: its API, its token, and the errors that say how to log in to it.

use std::time::Duration;

use url::Url;

use super::token::Token;
use crate::config::{BaseUrl, Endpoint, env_variable};
use crate::forge::ForgeError;
use crate::model::ForgeKind;
use crate::redact::PLACEHOLDER;

#[derive(Clone)]
pub struct Host {
    pub name: String,
    pub kind: ForgeKind,
    pub api: BaseUrl,
    pub token: Option<Token>,
    /// Tells the user how to provide a token for this host.
    pub login_hint: String,
    /// The minimum time between two writes.
    pub write_interval: Duration,
}

impl Host {
    pub fn unauthorized(&self) -> ForgeError {
        let host = self.name.clone();
        let hint = self.login_hint.clone();
        match &self.token {
            Some(token) => ForgeError::Unauthorized {
                host,
                token: token.source.clone(),
                hint,
            },
            None => ForgeError::NoToken { host, hint },
        }
    }

    /// Builds the "not found" error for `what`. Forges give the same answer for private
    /// repositories, so the hint covers both cases.
    pub fn not_found(&self, what: &str) -> ForgeError {
        let hint = match &self.token {
            Some(token) => format!(
                "check the number and the repository, and that {} may read it",
                token.source
            ),
            None => format!(
                "check the number and the repository; if it is private, {}",
                self.login_hint
            ),
        };
        ForgeError::NotFound {
            host: self.name.clone(),
            what: what.into(),
            hint,
        }
    }

    /// The error for a response that makes no sense. `what` completes "the host sent ...".
    pub fn unexpected(&self, what: &str) -> ForgeError {
        ForgeError::Unexpected {
            host: self.name.clone(),
            what: what.into(),
        }
    }

    /// Redacts the token in a text from the forge.
    pub fn without_token(&self, text: &str) -> String {
        match &self.token {
            Some(token) => text.replace(&token.value(), PLACEHOLDER),
            None => text.into(),
        }
    }

    /// Whether git may send the token to `url`. The URL must be on this host, and must use HTTPS
    /// unless the API itself uses plain HTTP.
    pub fn may_send_token_to(&self, url: &Url) -> bool {
        let is_as_safe = url.scheme() == "https" || self.api.text.starts_with("http:");
        let is_this_host = Endpoint::from_url(url).is_some_and(|endpoint| {
            endpoint == self.api.endpoint || Some(endpoint) == Endpoint::parse(&self.name)
        });
        is_as_safe && is_this_host
    }
}

/// The host that an environment variable names, alone or in a URL.
pub fn host_in_variable(name: &str) -> Option<String> {
    let value = env_variable(name)?;
    let without_scheme = value.rsplit("://").next()?;
    let host = without_scheme.split('/').next()?;
    Some(host.to_lowercase())
}
