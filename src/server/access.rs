//! Authenticates requests: holds the webhook secret, and maps each token to an account. The forge
//! decides what that account may do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use super::{HttpError, Server};
use crate::config::{
    SERVER_TOKEN_VARIABLE, TEAM_TOKENS_VARIABLE, WEBHOOK_SECRET_VARIABLE, env_variable,
};
use crate::forge::webhook::is_same_secret;
use crate::model::{AnnotationAuthor, Project, UserError};

/// The secrets that requests are checked against.
pub struct Access {
    pub(super) webhook_secret: String,
    tokens: BTreeMap<String, Teammate>,
}

/// Someone with a valid token.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Teammate {
    /// The teammate's login on each host. Empty for the shared token.
    logins: BTreeMap<String, String>,
    is_shared: bool,
}

/// Reads the webhook secret. This is done before the repositories are resolved, since nothing works
/// without it.
pub fn webhook_secret() -> Result<String, UserError> {
    let hint = format!(
        "set {WEBHOOK_SECRET_VARIABLE} to a long random text, and enter the same text in the forge's webhook"
    );
    env_variable(WEBHOOK_SECRET_VARIABLE)
        .ok_or_else(|| UserError::config("there is no webhook secret", hint))
}

impl Access {
    pub fn from_environment(
        webhook_secret: String,
        projects: &[Project],
    ) -> Result<Self, UserError> {
        let hosts: BTreeSet<&str> = projects
            .iter()
            .map(|project| project.host.as_str())
            .collect();
        let mut tokens = parse_team(
            &env_variable(TEAM_TOKENS_VARIABLE).unwrap_or_default(),
            &hosts,
        )?;
        if let Some(shared) = env_variable(SERVER_TOKEN_VARIABLE) {
            // If it is also someone's personal token, it stays theirs.
            tokens.entry(shared).or_insert(Teammate {
                logins: BTreeMap::new(),
                is_shared: true,
            });
        }
        Ok(Self {
            webhook_secret,
            tokens,
        })
    }
}

/// Parses the list of team tokens. Each entry is `HOST/LOGIN:TOKEN`, and the host may be left out
/// where only one is served.
fn parse_team(text: &str, hosts: &BTreeSet<&str>) -> Result<BTreeMap<String, Teammate>, UserError> {
    let entries = text
        .split(|c: char| c == ',' || c.is_whitespace())
        .filter(|entry| !entry.is_empty());
    let mut team: BTreeMap<String, Teammate> = BTreeMap::new();
    for (number, entry) in (1..).zip(entries) {
        let TeamEntry { host, login, token } = parse_entry(entry, number, hosts)?;
        let teammate = team.entry(token.to_owned()).or_default();
        let host = match (host, hosts.first()) {
            (Some(host), _) => host,
            (None, Some(only)) if hosts.len() == 1 => only,
            (None, _) => {
                tracing::warn!(
                    login,
                    "this token can only read until {TEAM_TOKENS_VARIABLE} names its host, as in \
                     HOST/LOGIN:TOKEN"
                );
                continue;
            }
        };
        let login = login.trim_start_matches('@');
        let earlier = teammate.logins.insert(host.to_owned(), login.to_owned());
        if earlier.is_some_and(|earlier| earlier != login) {
            let cause =
                format!("two people on {host} have the same token in {TEAM_TOKENS_VARIABLE}");
            return Err(UserError::config(cause, "give each a token of their own"));
        }
    }
    Ok(team)
}

struct TeamEntry<'a> {
    host: Option<&'a str>,
    login: &'a str,
    token: &'a str,
}

/// Parses one `HOST/LOGIN:TOKEN` entry. Errors name the entry by its `number`, because its text
/// contains a token.
fn parse_entry<'a>(
    entry: &'a str,
    number: usize,
    hosts: &BTreeSet<&'a str>,
) -> Result<TeamEntry<'a>, UserError> {
    let invalid =
        |cause: String| UserError::config(cause, "write it as HOST/LOGIN:TOKEN,HOST/LOGIN:TOKEN");
    // A host can have a colon and a token a slash, so the host is recognised by its name.
    let mut host = None;
    let mut rest = entry;
    if let Some((prefix, after)) = entry.split_once('/')
        && let Some(served) = hosts.get(prefix.to_lowercase().as_str())
    {
        host = Some(*served);
        rest = after;
    }
    let (login, token) = rest.split_once(':').unwrap_or((rest, ""));
    if login.is_empty() || token.is_empty() {
        return Err(invalid(format!(
            "entry {number} of {TEAM_TOKENS_VARIABLE} lacks a login or a token"
        )));
    }
    if login.contains('/') {
        let served = Vec::from_iter(hosts.iter().copied()).join(", ");
        return Err(invalid(format!(
            "entry {number} of {TEAM_TOKENS_VARIABLE} names another host than {served}"
        )));
    }
    Ok(TeamEntry { host, login, token })
}

impl Teammate {
    pub fn login_on(&self, project: &Project) -> Option<&str> {
        self.logins.get(&project.host).map(String::as_str)
    }

    /// Returns the author name to store with this teammate's annotations in `project`. The name for
    /// the shared token has no login, and never counts for the gate.
    pub fn signature(&self, project: Option<&Project>) -> Result<String, HttpError> {
        let login = match project {
            Some(project) if !self.is_shared => self.require_login_on(project)?,
            // A run without a pull request has no gate, so any of the teammate's logins will do.
            _ => self.logins.values().next().map_or("", String::as_str),
        };
        Ok(AnnotationAuthor::Token(login).to_stored())
    }

    /// Returns the teammate's login, or an error unless the forge confirms write access to
    /// `project`.
    pub async fn require_write_access(
        &self,
        server: &Server,
        project: &Project,
    ) -> Result<String, HttpError> {
        let login = self.require_login_on(project)?.to_owned();
        let ask_forge = {
            let forges = Arc::clone(&server.forges);
            let project = project.clone();
            let login = login.clone();
            move || forges.login_can_write(&project, &login)
        };
        match tokio::task::spawn_blocking(ask_forge).await? {
            Ok(true) => Ok(login),
            Ok(false) => Err(HttpError::forbidden(format!(
                "{login} has no write access to {}",
                project.repository
            ))),
            Err(error) => Err(HttpError::new(
                StatusCode::BAD_GATEWAY,
                format!("cannot check the access of {login}: {error}"),
            )),
        }
    }

    fn require_login_on(&self, project: &Project) -> Result<&str, HttpError> {
        match self.login_on(project) {
            Some(login) => Ok(login),
            None if self.is_shared => Err(HttpError::forbidden(
                "this needs a token of your own; the shared token belongs to no account",
            )),
            None => Err(HttpError::forbidden(format!(
                "the server's {TEAM_TOKENS_VARIABLE} has no account on {} for your token",
                project.host
            ))),
        }
    }
}

/// The bearer token of a request. Empty if it has none.
pub fn bearer_token(headers: &HeaderMap) -> &str {
    headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .unwrap_or_default()
}

impl FromRequestParts<Arc<Server>> for Teammate {
    type Rejection = HttpError;

    async fn from_request_parts(
        parts: &mut Parts,
        server: &Arc<Server>,
    ) -> Result<Self, HttpError> {
        let given = bearer_token(&parts.headers);
        // Each token is compared in constant time, which a lookup in the map would not be.
        for (token, teammate) in &server.access.tokens {
            if is_same_secret(token, given) {
                return Ok(teammate.clone());
            }
        }
        Err(HttpError::new(
            StatusCode::UNAUTHORIZED,
            "this needs a valid bearer token",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each token with its accounts.
    fn team(text: &str, hosts: &[&str]) -> Result<Vec<String>, String> {
        let team =
            parse_team(text, &hosts.iter().copied().collect()).map_err(|error| error.cause)?;
        Ok(team
            .iter()
            .map(|(token, teammate)| format!("{token} {:?}", teammate.logins))
            .collect())
    }

    #[test]
    fn a_login_alone_is_on_the_one_host_that_is_served() {
        assert_eq!(
            team("ann:a/b:c", &["github.com"]).unwrap(),
            [r#"a/b:c {"github.com": "ann"}"#]
        );
    }

    #[test]
    fn a_login_alone_is_no_account_where_two_hosts_are_served() {
        assert_eq!(
            team("ann:t", &["github.com", "gitlab.com"]).unwrap(),
            ["t {}"]
        );
    }

    #[test]
    fn one_token_can_stand_for_an_account_on_each_host() {
        assert_eq!(
            team(
                "GitHub.com/ann:t,\r\n git.test:8443/a.n:t",
                &["github.com", "git.test:8443"]
            )
            .unwrap(),
            [r#"t {"git.test:8443": "a.n", "github.com": "ann"}"#]
        );
    }

    #[test]
    fn a_faulty_entry_is_named_without_its_token() {
        let fault = |text| {
            team(text, &["github.com"])
                .unwrap_err()
                .replace(TEAM_TOKENS_VARIABLE, "T")
        };
        assert_eq!(
            fault("ann:t,secret"),
            "entry 2 of T lacks a login or a token"
        );
        assert_eq!(
            fault("gitlab.com/ann:t"),
            "entry 1 of T names another host than github.com"
        );
        assert_eq!(
            fault("ann:t,oli:t"),
            "two people on github.com have the same token in T"
        );
    }
}
