//! Who may deliver webhooks, and who may read and mark runs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use super::{Refused, Server};
use crate::config::{SERVER_TOKEN, TEAM_TOKENS, WEBHOOK_SECRET, variable};
use crate::contract::UserError;
use crate::forge::webhook::is_same_secret;

pub struct Access {
    pub(super) webhook_secret: String,
    /// Each after the login that it stands for. The shared one has none.
    tokens: Vec<(String, String)>,
}

impl Access {
    pub fn from_environment() -> Result<Self, UserError> {
        let webhook_secret = variable(WEBHOOK_SECRET).ok_or_else(|| {
            UserError::new(
                "there is no webhook secret",
                format!("set {WEBHOOK_SECRET} to a long random text, and give the forge the same"),
            )
        })?;
        let entry = |text: &str| {
            let (login, token) =
                text.split_once(':').filter(|(login, token)| !login.is_empty() && !token.is_empty())?;
            Some((login.to_owned(), token.to_owned()))
        };
        let team = variable(TEAM_TOKENS).unwrap_or_default();
        let tokens: Option<Vec<_>> = team.split([',', ' ', '\n']).filter(|text| !text.is_empty()).map(entry).collect();
        let mut tokens = tokens.ok_or_else(|| {
            UserError::new(format!("cannot read {TEAM_TOKENS}"), "write it as LOGIN:TOKEN,LOGIN:TOKEN")
        })?;
        tokens.extend(variable(SERVER_TOKEN).map(|token| (String::new(), token)));
        Ok(Self { webhook_secret, tokens })
    }
}

/// Someone with a valid token, by their login on the forge. That is empty for the shared token.
pub(super) struct Teammate(pub String);

pub fn bearer(headers: &HeaderMap) -> &str {
    headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .unwrap_or_default()
}

impl FromRequestParts<Arc<Server>> for Teammate {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refused> {
        let known = server.access.tokens.iter().find(|(_, token)| is_same_secret(token, bearer(&parts.headers)));
        known
            .map(|(login, _)| Self(login.clone()))
            .ok_or(Refused(StatusCode::UNAUTHORIZED, "this needs a valid bearer token".into()))
    }
}
