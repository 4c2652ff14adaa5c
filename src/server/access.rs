//! Who may deliver webhooks, and whose account each token stands for. What an account may do is for
//! the forge to say.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use super::{Refused, Server};
use crate::config::{SERVER_TOKEN, TEAM_TOKENS, WEBHOOK_SECRET, variable};
use crate::forge::webhook::is_same_secret;
use crate::model::{Project, UserError};

pub struct Access {
    pub(super) webhook_secret: String,
    tokens: BTreeMap<String, Teammate>,
}

/// Someone with a valid token.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Teammate {
    /// Their login on each host. The shared token has none.
    logins: BTreeMap<String, String>,
    is_shared: bool,
}

/// It is read before the repositories are known, since nothing works without it.
pub fn webhook_secret() -> Result<String, UserError> {
    let hint = format!("set {WEBHOOK_SECRET} to a long random text, and give the forge the same");
    variable(WEBHOOK_SECRET).ok_or_else(|| UserError::new("there is no webhook secret", hint))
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
        let mut tokens = read_team(&variable(TEAM_TOKENS).unwrap_or_default(), &hosts)?;
        if let Some(shared) = variable(SERVER_TOKEN) {
            // A token that is someone's own too stays theirs.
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

/// Each entry is `HOST/LOGIN:TOKEN`. The host may be left out where only one is served.
fn read_team(text: &str, hosts: &BTreeSet<&str>) -> Result<BTreeMap<String, Teammate>, UserError> {
    let fault =
        |cause: String| UserError::new(cause, "write it as HOST/LOGIN:TOKEN,HOST/LOGIN:TOKEN");
    let mut team: BTreeMap<String, Teammate> = BTreeMap::new();
    for (number, entry) in (1..).zip(
        text.split(|sign: char| sign == ',' || sign.is_whitespace())
            .filter(|it| !it.is_empty()),
    ) {
        // A host can have a colon and a token a slash, so the host is known by its name.
        let with_host = entry
            .split_once('/')
            .and_then(|(host, rest)| Some((*hosts.get(&*host.to_lowercase())?, rest)));
        let rest = with_host.map_or(entry, |(_, rest)| rest);
        let Some((login, token)) = rest
            .split_once(':')
            .filter(|(login, token)| !login.is_empty() && !token.is_empty())
        else {
            return Err(fault(format!(
                "entry {number} of {TEAM_TOKENS} lacks a login or a token"
            )));
        };
        if login.contains('/') {
            let served = Vec::from_iter(hosts.iter().copied()).join(", ");
            return Err(fault(format!(
                "entry {number} of {TEAM_TOKENS} names another host than {served}"
            )));
        }
        let teammate = team.entry(token.to_owned()).or_default();
        let host = match (with_host, hosts.first()) {
            (Some((host, _)), _) => host,
            (None, Some(only)) if hosts.len() == 1 => only,
            (None, _) => {
                tracing::warn!(
                    login,
                    "this token can only read until {TEAM_TOKENS} names its host, as in HOST/LOGIN:TOKEN"
                );
                continue;
            }
        };
        let login = login.trim_start_matches('@');
        if teammate
            .logins
            .insert(host.to_owned(), login.to_owned())
            .is_some_and(|other| other != login)
        {
            let cause = format!("two people on {host} have the same token in {TEAM_TOKENS}");
            return Err(UserError::new(cause, "give each a token of their own"));
        }
    }
    Ok(team)
}

impl Teammate {
    pub fn login_on(&self, project: &Project) -> Option<&str> {
        self.logins.get(&project.host).map(String::as_str)
    }

    /// The name under which what they say in `project` is stored. The shared token's has no login,
    /// and never counts.
    pub fn signature(&self, project: Option<&Project>) -> Result<String, Refused> {
        match project {
            Some(project) if !self.is_shared => Ok(format!("~{}", self.account_on(project)?)),
            // A run that is of no pull request has no gate.
            _ => Ok(format!(
                "~{}",
                self.logins.values().next().map_or("", String::as_str)
            )),
        }
    }

    /// Returns their login, if the forge says that they may write to `project` now.
    pub async fn require_write_access(
        &self,
        server: &Server,
        project: &Project,
    ) -> Result<String, Refused> {
        let login = self.account_on(project)?.to_owned();
        let ask = {
            let forges = Arc::clone(&server.forges);
            let project = project.clone();
            let login = login.clone();
            move || forges.login_can_write(&project, &login)
        };
        let answer = tokio::task::spawn_blocking(ask).await;
        match answer
            .map_err(|error| Refused(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
        {
            Ok(true) => Ok(login),
            Ok(false) => Err(Refused(
                StatusCode::FORBIDDEN,
                format!("{login} has no write access to {}", project.repository),
            )),
            Err(error) => Err(Refused(
                StatusCode::BAD_GATEWAY,
                format!("cannot check the access of {login}: {error}"),
            )),
        }
    }

    fn account_on(&self, project: &Project) -> Result<&str, Refused> {
        self.login_on(project).ok_or_else(|| {
            let why = if self.is_shared {
                "this needs a token of your own, and the shared one is nobody's".into()
            } else {
                format!(
                    "{TEAM_TOKENS} ties your token to no account on {}",
                    project.host
                )
            };
            Refused(StatusCode::FORBIDDEN, why)
        })
    }
}

pub fn bearer(headers: &HeaderMap) -> &str {
    headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .unwrap_or_default()
}

impl FromRequestParts<Arc<Server>> for Teammate {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refused> {
        match server
            .access
            .tokens
            .iter()
            .find(|(token, _)| is_same_secret(token, bearer(&parts.headers)))
        {
            Some((_, teammate)) => Ok(teammate.clone()),
            None => Err(Refused(
                StatusCode::UNAUTHORIZED,
                "this needs a valid bearer token".into(),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each token with its accounts.
    fn team(text: &str, hosts: &[&str]) -> Result<Vec<String>, String> {
        let team =
            read_team(text, &hosts.iter().copied().collect()).map_err(|error| error.cause)?;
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
                .replace(TEAM_TOKENS, "T")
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
