//! Which hosts are forges, and which token belongs to each. A token never goes to a host that the
//! user has not named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use strum::VariantArray;
use url::Url;

use super::connection::Connection;
use super::http::{Host, Notify, Token, host_in_variable};
use super::{ForgeError, Result, github, is_same_account, platform_for};
use crate::config::{
    BaseUrl, Config, Endpoint, Folders, ForgeSettings, TOKEN_VARIABLES, env_variable,
};
use crate::model::{Account, ForgeKind, Project};

/// How long an app's token is used for new work. The token lasts an hour, and the rest is left for
/// work in progress to finish.
const APP_TOKEN_MAX_AGE: Duration = Duration::from_secs(40 * 60);

/// The default pause between writes. GitHub asks for one second, and gitlab.com accepts 60 notes a
/// minute.
const DEFAULT_WRITE_INTERVAL: Duration = Duration::from_secs(1);

/// The entry point to all of the user's forges. Its methods are spread over this module's files by
/// subject.
pub struct Forges {
    settings: Vec<ForgeSettings>,
    /// Accounts that count as bots although the forge does not call them so.
    bot_names: Vec<String>,
    /// The folder that holds our own clones.
    pub(super) clones_folder: PathBuf,
    pub(super) notify: Notify,
    /// Whether to ignore answers in which the pull request's author rejects a finding.
    pub(super) is_gate: bool,
    /// The open connections by host. For a GitHub App they are by project, since its token is valid
    /// for one repository.
    connections: Mutex<BTreeMap<String, ConnectionSlot>>,
}

/// Each connection has a separate lock, which is held while its token is fetched. That can take
/// minutes, and other connections must not wait for it.
type ConnectionSlot = Arc<Mutex<Option<Arc<Connection>>>>;

impl Forges {
    pub fn new(
        config: &Config,
        folders: &Folders,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let mut settings = config.forges.clone();
        for forge in &mut settings {
            if let Some(key) = &mut forge.app_key {
                *key = folders.config.join(&*key);
            }
        }
        Self {
            settings,
            bot_names: config.review.bots.clone(),
            clones_folder: folders.data.join("clones"),
            notify: Arc::new(notify),
            is_gate: false,
            connections: Mutex::default(),
        }
    }

    pub fn for_gate(self, is_gate: bool) -> Self {
        Self { is_gate, ..self }
    }

    /// Whether the forge or the user's settings call `account` a bot.
    pub(super) fn is_bot(&self, account: &Account) -> bool {
        account.is_bot
            || self
                .bot_names
                .iter()
                .any(|name| is_same_account(name, &account.name))
    }

    /// The public hosts and those that the user has named anywhere, the likeliest first.
    pub(super) fn known_hosts(&self) -> Vec<(String, ForgeKind)> {
        let mut hosts = Vec::new();
        for &kind in ForgeKind::VARIANTS {
            for name in platform_for(kind).host_variables() {
                if let Some(host) = host_in_variable(name) {
                    hosts.push((host, kind));
                }
            }
        }
        for forge in &self.settings {
            hosts.push((forge.host.0.clone(), forge.kind));
        }
        for &kind in ForgeKind::VARIANTS {
            hosts.push((platform_for(kind).public_host().to_owned(), kind));
        }
        for &kind in ForgeKind::VARIANTS {
            for host in platform_for(kind).cli().hosts() {
                hosts.push((host, kind));
            }
        }
        let mut seen = BTreeSet::new();
        hosts.retain(|(host, _)| seen.insert(host.clone()));
        hosts
    }

    /// Returns which kind of forge `host` is, or None if it is not a known forge.
    pub(super) fn kind_of(&self, host: &str) -> Option<ForgeKind> {
        if let Some(settings) = self.settings_for(host) {
            return Some(settings.kind);
        }
        for (known, kind) in self.known_hosts() {
            if known == host {
                return Some(kind);
            }
        }
        ForgeKind::VARIANTS
            .iter()
            .copied()
            .find(|kind| platform_for(*kind).is_vendor_host(host))
    }

    /// Returns the subfolder that a forge is served from, according to its API address in the
    /// settings. For `https://example.com/gitlab/api/v4`, that is `gitlab/`.
    pub(super) fn url_prefix(&self, host: &str) -> Option<String> {
        let api = self.settings_for(host)?.api.as_ref()?;
        let api = Url::parse(&api.text).ok()?;
        let (prefix, _) = api.path()[1..].rsplit_once("api/v")?;
        Some(prefix.to_owned())
    }

    pub(super) fn connect(&self, project: &Project) -> Result<Arc<Connection>> {
        if let Some(settings) = self.settings_for(&project.host)
            && let Some(app_id) = settings.app_id
            && let Some(app_key) = &settings.app_key
        {
            return self.connect_as_app(project, app_id, app_key);
        }
        self.connect_to_host(&project.host, project.forge)
    }

    pub(super) fn connect_to_host(&self, name: &str, kind: ForgeKind) -> Result<Arc<Connection>> {
        self.cached_connection(name, None, || self.resolve_host(name, kind))
    }

    fn connect_as_app(
        &self,
        project: &Project,
        app_id: u64,
        app_key: &Path,
    ) -> Result<Arc<Connection>> {
        let expires_at = Instant::now().checked_add(APP_TOKEN_MAX_AGE);
        self.cached_connection(&project.key(), expires_at, || {
            let mut host = self.resolve_host(&project.host, project.forge)?;
            host.login_hint =
                "check `app_id` and `app_key`, and that the app is installed there".into();
            let token = github::installation_token(&host, app_id, app_key, project, &self.notify)?;
            host.token = Some(token);
            Ok(host)
        })
    }

    /// The connection that is stored under `key`, or else a new one to the host from `make_host`.
    fn cached_connection(
        &self,
        key: &str,
        expires_at: Option<Instant>,
        make_host: impl FnOnce() -> Result<Host>,
    ) -> Result<Arc<Connection>> {
        let slot = self.connection_slot(key);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(connection) = &*slot
            && !connection.has_expired()
        {
            return Ok(Arc::clone(connection));
        }
        let connection = Connection::new(make_host()?, Arc::clone(&self.notify), expires_at)?;
        let connection = Arc::new(connection);
        *slot = Some(Arc::clone(&connection));
        Ok(connection)
    }

    fn connection_slot(&self, key: &str) -> ConnectionSlot {
        let mut slots = self
            .connections
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        Arc::clone(slots.entry(key.into()).or_default())
    }

    fn settings_for(&self, host: &str) -> Option<&ForgeSettings> {
        self.settings.iter().find(|forge| forge.host.0 == host)
    }

    /// Works out the API and the token of the host called `name`.
    fn resolve_host(&self, name: &str, kind: ForgeKind) -> Result<Host> {
        let settings = self.settings_for(name);
        let api = settings
            .and_then(|settings| settings.api.clone())
            .or_else(|| default_api(name, kind))
            .ok_or_else(|| ForgeError::NoRemote(format!("`{name}` is not a valid host name")))?;
        let (token, login_hint) = self.find_token(name, kind);
        let write_interval = settings
            .and_then(|settings| settings.write_interval_ms)
            .map_or(DEFAULT_WRITE_INTERVAL, Duration::from_millis);
        Ok(Host {
            name: name.into(),
            kind,
            api,
            token,
            login_hint,
            write_interval,
        })
    }

    /// The token for `host`, and the hint that says how to give it one.
    fn find_token(&self, host: &str, kind: ForgeKind) -> (Option<Token>, String) {
        if let Some(settings) = self.settings_for(host)
            && let Some(name) = &settings.token_env
        {
            return (
                token_in_variable(name),
                format!("set {name} to a token for {host}"),
            );
        }

        let platform = platform_for(kind);
        let mut variables = Vec::new();
        let mut token = None;
        // A URL can name any host, and one that the user has not named gets no token.
        if self.kind_of(host) == Some(kind) {
            variables = platform.token_variables(host, &self.settings);
            token = variables
                .iter()
                .find_map(|name| token_in_variable(name))
                .or_else(|| Token::from_login(platform.cli(), host));
        }
        let log_in = format!(
            "run `{} auth login --hostname {host}`",
            platform.cli().program
        );
        let hint = match variables.first() {
            Some(name) => format!("{log_in}, or set {name}"),
            None => format!("{log_in}, or give it a [[forge]] entry with token_env"),
        };
        (token, hint)
    }
}

/// Returns the default API address of `host`. None unless `host` is a plain host name with an
/// optional port.
fn default_api(host: &str, kind: ForgeKind) -> Option<BaseUrl> {
    Endpoint::parse(host)?;
    BaseUrl::try_from(platform_for(kind).default_api_url(host)).ok()
}

fn token_in_variable(name: &str) -> Option<Token> {
    Some(Token::new(
        env_variable(name)?,
        format!("the token in {name}"),
    ))
}

/// Returns the forge tokens in the environment, so that they can be redacted from stored text.
pub fn tokens_in_environment(config: &Config) -> Vec<String> {
    config
        .forges
        .iter()
        .filter_map(|forge| forge.token_env.as_deref())
        .chain(TOKEN_VARIABLES)
        .filter_map(env_variable)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_connection_is_made_while_another_waits_for_its_token() {
        let forges = Forges {
            settings: Vec::new(),
            bot_names: Vec::new(),
            clones_folder: PathBuf::new(),
            notify: Arc::new(|_| ()),
            is_gate: false,
            connections: Mutex::default(),
        };
        let host = Host {
            name: "127.0.0.1".into(),
            kind: ForgeKind::Github,
            api: "http://127.0.0.1".to_owned().try_into().unwrap(),
            token: None,
            login_hint: String::new(),
            write_interval: DEFAULT_WRITE_INTERVAL,
        };
        let slow = forges.cached_connection("slow", None, || {
            assert!(
                forges.connections.try_lock().is_ok(),
                "all connections are locked"
            );
            forges.cached_connection("other", None, || Ok(host.clone()))?;
            Ok(host.clone())
        });
        let again = forges.cached_connection("slow", None, || panic!("its token is fetched twice"));
        assert!(Arc::ptr_eq(&slow.unwrap(), &again.unwrap()));
    }
}
