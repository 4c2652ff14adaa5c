//! Logs in to GitHub, with a token from the environment or from `gh`, or as a GitHub App.

use std::path::Path;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::blocking::RequestBuilder;
use serde_json::json;

use super::models::{AccessToken, Installation};
use crate::config::Endpoint;
use crate::forge::http::{Cli, Client, Host, Notify, Token, host_in_variable};
use crate::forge::{ForgeError, Result};
use crate::model::{Project, now_millis};

pub const PUBLIC_HOST: &str = "github.com";

/// A JWT is backdated by this much, because GitHub's clock may be behind ours.
const CLOCK_SKEW_SECONDS: i64 = 60;
/// How long a JWT stays valid. GitHub accepts ten minutes at most, including the backdating.
const JWT_LIFETIME_SECONDS: i64 = 480;

pub static CLI: Cli = Cli {
    program: "gh",
    folder_variable: "GH_CONFIG_DIR",
    folder: "gh",
    file: "hosts.yml",
    hosts_key: None,
    token_key: "oauth_token",
    token_args: &["auth", "token", "--hostname"],
    refresh_args: None,
};

pub fn add_headers(request: RequestBuilder, token: Option<&str>) -> RequestBuilder {
    let request = request
        .header("Accept", "application/vnd.github+json")
        .header("X-GitHub-Api-Version", "2022-11-28");
    match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    }
}

/// Whether `host` is github.com or a tenant under ghe.com.
pub fn is_run_by_github(host: &str) -> bool {
    // A remote can name anything, such as `example.test?.ghe.com`.
    let is_plain_name = || Endpoint::parse(host).is_some_and(|endpoint| endpoint.host == host);
    host == PUBLIC_HOST || (host.ends_with(".ghe.com") && is_plain_name())
}

/// Returns the standard token variables that apply to `host`.
pub fn token_variables(host: &str) -> Vec<&'static str> {
    let mut variables = Vec::new();
    if !is_run_by_github(host) {
        variables.extend(["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
    }
    // In an Actions job, the usual token is for the server that runs the job.
    let gets_usual_token = match host_in_variable("GITHUB_SERVER_URL") {
        Some(actions_host) => actions_host == host,
        None => is_run_by_github(host),
    };
    if gets_usual_token {
        variables.extend(["GH_TOKEN", "GITHUB_TOKEN"]);
    }
    variables
}

/// Logs in as a GitHub App. Its key signs a short-lived JWT, which is exchanged for a token that
/// lasts an hour and is good for `project` alone.
pub fn installation_token(
    host: &Host,
    app_id: u64,
    key_file: &Path,
    project: &Project,
    notify: &Notify,
) -> Result<Token> {
    let source = format!("the key of app {app_id}");
    let mut host = host.clone();
    host.token = Some(Token::new(sign_jwt(app_id, key_file)?, source.clone()));
    let client = Client::new(host, add_headers, notify.clone())?;

    let installation: Installation =
        client.get(&format!("repos/{}/installation", project.repository))?;
    let path = format!("app/installations/{}/access_tokens", installation.id);
    let name_without_owner = project.repository.rsplit('/').next();
    let access: AccessToken =
        client.query(&path, &json!({"repositories": [name_without_owner]}))?;
    if access.token.is_empty() {
        return Err(client.unexpected("no token for the app"));
    }
    Ok(Token::new(access.token, source))
}

fn sign_jwt(app_id: u64, key_file: &Path) -> Result<String> {
    let bad_key = |cause: String| ForgeError::AppKey {
        path: key_file.to_owned(),
        cause,
    };
    let pem = std::fs::read(key_file).map_err(|error| bad_key(error.to_string()))?;
    let seconds = now_millis() / 1000;
    let claims = json!({
        "iss": app_id.to_string(),
        "iat": seconds - CLOCK_SKEW_SECONDS,
        "exp": seconds + JWT_LIFETIME_SECONDS,
    });
    EncodingKey::from_rsa_pem(&pem)
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key))
        .map_err(|error| bad_key(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_subdomain_gets_the_token_for_github() {
        let hosts = [
            "acme.ghe.com",
            "example.test?.ghe.com",
            "example.test#.ghe.com",
            "example.test/.ghe.com",
        ];
        assert_eq!(hosts.map(is_run_by_github), [true, false, false, false]);
    }
}
