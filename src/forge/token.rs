//! A forge's token, and how to get one from the login of `gh` or `glab`, which can change while we
//! run.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::config::{TOKEN_VARIABLES, variable};
use crate::model::ForgeKind::{self, Github, Gitlab};

/// Its clones share its value, so all of them see a renewal.
#[derive(Clone)]
pub struct Token {
    value: Arc<Mutex<String>>,
    /// Words such as "the token in GH_TOKEN".
    pub source: String,
    /// The host whose stored login it is, if it is one.
    login: Option<(String, ForgeKind)>,
}

impl Token {
    pub fn new(value: String, source: String) -> Self {
        Self {
            value: Arc::new(Mutex::new(value)),
            source,
            login: None,
        }
    }

    /// None unless the forge's CLI is logged in to `host`.
    pub fn from_login(host: &str, kind: ForgeKind) -> Option<Self> {
        let token = Self::new(
            stored_token(host, kind)?,
            format!("the login of {}", cli(kind)),
        );
        Some(Self {
            login: Some((host.into(), kind)),
            ..token
        })
    }

    pub fn value(&self) -> String {
        self.lock().clone()
    }

    /// The forge has rejected the value `rejected`. Returns whether there is another one now.
    pub fn renew(&self, rejected: &str) -> bool {
        let Some((host, kind)) = &self.login else {
            return false;
        };
        // Held throughout: a refresh token works once, so two threads must not both have glab use
        // it.
        let mut value = self.lock();
        if *value == rejected {
            // Its OAuth token lasts two hours, and it refreshes that only when it makes a request
            // itself.
            if *kind == Gitlab && run_cli(Gitlab, &["api", "user", "--hostname", host]).is_none() {
                tracing::debug!(host, "glab could not refresh its login");
            }
            if let Some(stored) = stored_token(host, *kind) {
                *value = stored;
            }
        }
        *value != rejected
    }

    fn lock(&self) -> MutexGuard<'_, String> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn cli(kind: ForgeKind) -> &'static str {
    if kind == Github { "gh" } else { "glab" }
}

/// What the forge's CLI has stored, by host.
pub fn logins(kind: ForgeKind) -> Value {
    let (moved, folder, file, at) = match kind {
        Github => ("GH_CONFIG_DIR", "gh", "hosts.yml", ""),
        Gitlab => ("GLAB_CONFIG_DIR", "glab-cli", "config.yml", "/hosts"),
    };
    let roots = [
        variable("XDG_CONFIG_HOME").map(PathBuf::from),
        std::env::home_dir().map(|home| home.join(".config")),
        std::env::home_dir().map(|home| home.join("Library/Application Support")),
    ];
    let mut folders = variable(moved)
        .map(PathBuf::from)
        .into_iter()
        .chain(roots.into_iter().flatten().map(|root| root.join(folder)));
    // glab tags a token as null, whatever it is.
    let text = folders
        .find_map(|folder| std::fs::read_to_string(folder.join(file)).ok())
        .unwrap_or_default()
        .replace("!!null ", "");
    serde_saphyr::from_str::<Value>(&text)
        .ok()
        .and_then(|stored| stored.pointer(at).cloned())
        .unwrap_or_default()
}

/// The CLI is asked first, since it can reach the keyring.
fn stored_token(host: &str, kind: ForgeKind) -> Option<String> {
    let (words, field): (&[&str], _) = match kind {
        Github => (&["auth", "token", "--hostname", host], "oauth_token"),
        Gitlab => (&["config", "get", "token", "--host", host], "token"),
    };
    let is_token = |text: &String| !text.is_empty() && !text.contains(char::is_whitespace);
    let in_file = || logins(kind)[host][field].as_str().map(str::to_owned);
    run_cli(kind, words)
        .filter(is_token)
        .or_else(in_file)
        .filter(is_token)
}

/// What the CLI prints, if it is installed and succeeds. It would use a variable for any host, so
/// it gets none.
fn run_cli(kind: ForgeKind, words: &[&str]) -> Option<String> {
    let mut command = Command::new(cli(kind));
    for name in TOKEN_VARIABLES.into_iter().chain(["OAUTH_TOKEN"]) {
        command.env_remove(name);
    }
    let output = command
        .args(words)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
