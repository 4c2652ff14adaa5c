//! Which hosts are forges, and which token belongs to each. A token never goes to a host that the
//! user has not named.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::client::Client;
use super::github::GitHub;
use super::gitlab::GitLab;
use super::token::{Token, cli, logins};
use super::{Forge, ForgeError, Result};
use crate::config::{BaseUrl, Config, Endpoint, Folders, ForgeSettings, TOKEN_VARIABLES, variable};
use crate::model::ForgeKind::{self, Github, Gitlab};
use crate::model::Project;
use crate::redact::PLACEHOLDER;

/// An app's token lasts an hour, and work that has begun with it must be able to end.
const APP_TOKEN_USE: Duration = Duration::from_secs(40 * 60);

/// GitHub asks for this much between writes, and gitlab.com takes 60 notes a minute.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// Tells the user of a wait.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Host {
    pub name: String,
    pub kind: ForgeKind,
    pub api: BaseUrl,
    pub token: Option<Token>,
    /// How to give it a token.
    pub(super) login_hint: String,
    pub(super) write_interval: Duration,
}

/// One forge, ready to be asked.
pub(super) struct Connection {
    pub host: Host,
    pub forge: Box<dyn Forge>,
    viewer: OnceLock<String>,
    /// When its token has to be made anew.
    expires: Option<Instant>,
}

impl Connection {
    pub fn viewer(&self) -> Result<&str> {
        if self.host.token.is_none() {
            return Err(self.host.unauthorized());
        }
        match self.viewer.get() {
            Some(known) => Ok(known),
            None => self
                .forge
                .viewer()
                .map(|name| self.viewer.get_or_init(|| name).as_str()),
        }
    }
}

/// The forges that this user has.
pub struct Forges {
    settings: Vec<ForgeSettings>,
    pub(super) bots: Vec<String>,
    pub(super) clones: PathBuf,
    pub(super) notify: Notify,
    /// Whether what the author of a pull request answers in its favour is passed over.
    pub(super) is_gate: bool,
    connections: Mutex<BTreeMap<String, Slot>>,
}

/// Each has a lock of its own, which is held while its token is fetched. That can take minutes, and
/// others must not wait.
type Slot = Arc<Mutex<Option<Arc<Connection>>>>;

impl Forges {
    pub fn new(
        config: &Config,
        folders: &Folders,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let (settings, bots) = (config.forges.clone(), config.review.bots.clone());
        let located = |forge: ForgeSettings| ForgeSettings {
            app_key: forge.app_key.map(|key| folders.config.join(key)),
            ..forge
        };
        let settings = settings.into_iter().map(located).collect();
        Self {
            settings,
            bots,
            clones: folders.data.join("clones"),
            notify: Arc::new(notify),
            is_gate: false,
            connections: Mutex::default(),
        }
    }

    pub fn for_gate(self, is_gate: bool) -> Self {
        Self { is_gate, ..self }
    }

    /// The hosts that the user has named anywhere, the likeliest first, and then the public ones.
    pub(super) fn known(&self) -> Vec<(String, ForgeKind)> {
        let variables = [
            ("GH_HOST", Github),
            ("GITHUB_SERVER_URL", Github),
            ("GITLAB_HOST", Gitlab),
            ("CI_SERVER_URL", Gitlab),
        ];
        let mut hosts: Vec<_> = variables
            .iter()
            .filter_map(|(name, kind)| Some((host_in(name)?, *kind)))
            .collect();
        hosts.extend(
            self.settings
                .iter()
                .map(|forge| (forge.host.0.clone(), forge.kind)),
        );
        hosts.extend([("github.com".into(), Github), ("gitlab.com".into(), Gitlab)]);
        for kind in [Github, Gitlab] {
            hosts.extend(
                logins(kind)
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(host, _)| (host.to_lowercase(), kind)),
            );
        }
        let mut seen = std::collections::BTreeSet::new();
        hosts.retain(|(host, _)| seen.insert(host.clone()));
        hosts
    }

    pub(super) fn kind_of(&self, host: &str) -> Option<ForgeKind> {
        let configured = self
            .settings
            .iter()
            .find(|forge| forge.host.0 == host)
            .map(|forge| forge.kind);
        let named = || {
            self.known()
                .into_iter()
                .find(|(known, _)| known == host)
                .map(|(_, kind)| kind)
        };
        configured
            .or_else(named)
            .or(is_run_by_github(host).then_some(Github))
    }

    /// The folder that a forge is served from, with a slash after it, or nothing.
    pub(super) fn folder_of(&self, host: &str) -> String {
        let api = self
            .settings
            .iter()
            .find(|forge| forge.host.0 == host)
            .and_then(|forge| url::Url::parse(&forge.api.as_ref()?.text).ok());
        api.and_then(|api| Some(api.path()[1..].rsplit_once("api/v")?.0.to_owned()))
            .unwrap_or_default()
    }

    pub(super) fn connect(&self, project: &Project) -> Result<Arc<Connection>> {
        let own = self
            .settings
            .iter()
            .find(|forge| forge.host.0 == project.host);
        let Some(app) = own.and_then(|own| own.app_id.zip(own.app_key.as_deref())) else {
            return self.connect_to(&project.host, project.forge);
        };
        self.connection(
            &project.key(),
            Instant::now().checked_add(APP_TOKEN_USE),
            || {
                let host = self.host(&project.host, project.forge)?;
                let host = Host {
                    login_hint: "check `app_id` and `app_key`, and that the app is installed there"
                        .into(),
                    ..host
                };
                Ok(Host {
                    token: Some(super::app::installation_token(
                        &host,
                        app,
                        project,
                        &self.notify,
                    )?),
                    ..host
                })
            },
        )
    }

    pub(super) fn connect_to(&self, name: &str, kind: ForgeKind) -> Result<Arc<Connection>> {
        self.connection(name, None, || self.host(name, kind))
    }

    fn connection(
        &self,
        key: &str,
        expires: Option<Instant>,
        host: impl FnOnce() -> Result<Host>,
    ) -> Result<Arc<Connection>> {
        let slot = Arc::clone(
            self.connections
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(key.into())
                .or_default(),
        );
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(connection) = slot
            .as_ref()
            .filter(|known| known.expires.is_none_or(|then| Instant::now() < then))
        {
            return Ok(Arc::clone(connection));
        }
        let host = host()?;
        let client = Client::new(host.clone(), Arc::clone(&self.notify))?;
        let forge: Box<dyn Forge> = if host.kind == Github {
            Box::new(GitHub(client))
        } else {
            Box::new(GitLab(client))
        };
        let connection = Arc::new(Connection {
            host,
            forge,
            viewer: OnceLock::new(),
            expires,
        });
        *slot = Some(Arc::clone(&connection));
        Ok(connection)
    }

    fn host(&self, name: &str, kind: ForgeKind) -> Result<Host> {
        let own = self.settings.iter().find(|forge| forge.host.0 == name);
        let usual = match kind {
            Github if is_run_by_github(name) => format!("https://api.{name}"),
            Github => format!("https://{name}/api/v3"),
            Gitlab => format!("https://{name}/api/v4"),
        };
        let api = own
            .and_then(|own| own.api.clone())
            .or(Endpoint::parse(name).and(usual.try_into().ok()));
        let api = api.ok_or_else(|| ForgeError::NoRemote(format!("`{name}` is no host")))?;
        let is_known = self.kind_of(name) == Some(kind);
        let chosen = own.and_then(|own| own.token_env.as_deref());
        let variables = chosen.map_or_else(
            || {
                if is_known {
                    self.variables(name, kind)
                } else {
                    Vec::new()
                }
            },
            |name| vec![name],
        );
        let set = |name: &&str| Some(Token::new(variable(name)?, format!("the token in {name}")));
        let token = variables
            .iter()
            .find_map(set)
            .or_else(|| (is_known && chosen.is_none()).then(|| Token::from_login(name, kind))?);
        let login = format!("run `{} auth login --hostname {name}`", cli(kind));
        let login_hint = match (chosen, variables.first()) {
            (Some(variable), _) => format!("set {variable} to a token for {name}"),
            (None, Some(variable)) => format!("{login}, or set {variable}"),
            (None, None) => format!("{login}, or give it a [[forge]] entry with token_env"),
        };
        let write_interval = own
            .and_then(|own| own.write_interval_ms)
            .map_or(WRITE_INTERVAL, Duration::from_millis);
        Ok(Host {
            name: name.into(),
            kind,
            api,
            token,
            login_hint,
            write_interval,
        })
    }

    /// Those of the usual variables that are meant for this host.
    fn variables(&self, host: &str, kind: ForgeKind) -> Vec<&'static str> {
        let in_actions = host_in("GITHUB_SERVER_URL");
        let mut plain = self
            .settings
            .iter()
            .filter(|forge| forge.kind == Gitlab && forge.token_env.is_none());
        let only_entry = plain
            .next()
            .filter(|_| plain.next().is_none())
            .map(|forge| forge.host.0.clone());
        let own_gitlab = host_in("GITLAB_HOST")
            .or(host_in("CI_SERVER_URL"))
            .or(only_entry);
        let mut variables = Vec::new();
        if kind == Github && !is_run_by_github(host) {
            variables.extend(["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
        }
        if kind == Github && in_actions.map_or(is_run_by_github(host), |own| own == host) {
            variables.extend(["GH_TOKEN", "GITHUB_TOKEN"]);
        }
        if kind == Gitlab && own_gitlab.as_deref().unwrap_or("gitlab.com") == host {
            variables.extend(["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]);
        }
        variables
    }
}

impl Host {
    pub fn unauthorized(&self) -> ForgeError {
        let (host, fix) = (self.name.clone(), self.login_hint.clone());
        match &self.token {
            Some(token) => ForgeError::Unauthorized {
                host,
                token: token.source.clone(),
                fix,
            },
            None => ForgeError::NoToken { host, fix },
        }
    }

    /// Forges say the same of what is private.
    pub fn not_found(&self, what: &str) -> ForgeError {
        let fix = match &self.token {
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
            fix,
        }
    }

    pub fn without_token(&self, text: &str) -> String {
        self.token.as_ref().map_or(text.into(), |token| {
            text.replace(&token.value(), PLACEHOLDER)
        })
    }

    /// Whether the token may go to this address for git.
    pub fn owns(&self, url: &url::Url) -> bool {
        let is_as_safe = url.scheme() == "https" || self.api.text.starts_with("http:");
        let endpoints = [Some(self.api.endpoint.clone()), Endpoint::parse(&self.name)];
        is_as_safe && Endpoint::of(url).is_some_and(|endpoint| endpoints.contains(&Some(endpoint)))
    }
}

/// The tokens in this environment, so that none is stored if it turns up in a text.
pub fn tokens(config: &Config) -> Vec<String> {
    let own = config
        .forges
        .iter()
        .filter_map(|forge| forge.token_env.as_deref());
    own.chain(TOKEN_VARIABLES).filter_map(variable).collect()
}

/// A remote can name anything, such as `example.test?.ghe.com`.
fn is_run_by_github(host: &str) -> bool {
    host == "github.com"
        || host.ends_with(".ghe.com") && Endpoint::parse(host).is_some_and(|own| own.host == host)
}

/// The host that a variable names, alone or in a URL.
fn host_in(name: &str) -> Option<String> {
    Some(
        variable(name)?
            .rsplit("://")
            .next()?
            .split('/')
            .next()?
            .to_lowercase(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_connection_is_made_while_another_waits_for_its_token() {
        let (settings, bots, clones, connections) = Default::default();
        let forges = Forges {
            settings,
            bots,
            clones,
            notify: Arc::new(|_| ()),
            is_gate: false,
            connections,
        };
        let host = Host {
            name: "127.0.0.1".into(),
            kind: Github,
            api: "http://127.0.0.1".to_owned().try_into().unwrap(),
            token: None,
            login_hint: String::new(),
            write_interval: WRITE_INTERVAL,
        };
        let slow = forges.connection("slow", None, || {
            assert!(
                forges.connections.try_lock().is_ok(),
                "all connections are locked"
            );
            forges.connection("other", None, || Ok(host.clone()))?;
            Ok(host.clone())
        });
        let again = forges.connection("slow", None, || panic!("its token is fetched twice"));
        assert!(Arc::ptr_eq(&slow.unwrap(), &again.unwrap()));
    }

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
