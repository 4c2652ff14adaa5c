//! Logs in as a GitHub App: its key signs a short claim, which buys an hour's token for one
//! repository.

use std::path::Path;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;

use super::client::Client;
use super::hosts::{Host, Notify};
use super::json::Fields;
use super::token::Token;
use super::{ForgeError, Result};
use crate::model::{Project, now};

pub fn installation_token(
    host: &Host,
    (app, key): (u64, &Path),
    project: &Project,
    notify: &Notify,
) -> Result<Token> {
    let unusable = |cause: &dyn std::fmt::Display| ForgeError::AppKey {
        path: key.to_owned(),
        cause: cause.to_string(),
    };
    let pem = std::fs::read(key).map_err(|error| unusable(&error))?;
    // GitHub's clock may be a minute behind, and takes a claim of ten minutes at most.
    let claims =
        json!({"iss": app.to_string(), "iat": now() / 1000 - 60, "exp": now() / 1000 + 480});
    let signed = EncodingKey::from_rsa_pem(&pem)
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key));
    let source = format!("the key of app {app}");
    let claim = Token::new(signed.map_err(|error| unusable(&error))?, source.clone());
    let client = Client::new(
        Host {
            token: Some(claim),
            ..host.clone()
        },
        notify.clone(),
    )?;
    let installation = client
        .get(&format!("repos/{}/installation", project.repository))?
        .id("/id");
    let only = json!({"repositories": [project.repository.rsplit('/').next()]});
    let value = client
        .query(
            &format!("app/installations/{installation}/access_tokens"),
            &only,
        )?
        .text("/token");
    if value.is_empty() {
        Err(client.unexpected("no token for the app"))
    } else {
        Ok(Token::new(value, source))
    }
}
