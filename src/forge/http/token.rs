//! A forge's token, and how to get one from the login of `gh` or `glab`, which can change while we
//! run.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::config::{TOKEN_VARIABLES, env_variable};

/// An API token. Clones share the value, so all of them see a renewal.
#[derive(Clone)]
pub struct Token {
    value: Arc<Mutex<String>>,
    /// Describes where the token came from, such as "the token in GH_TOKEN".
    pub source: String,
    /// Set if the token came from a CLI's login, which means that it can be renewed.
    login: Option<CliLogin>,
}

#[derive(Clone)]
struct CliLogin {
    cli: &'static Cli,
    host: String,
}

impl Token {
    pub fn new(value: String, source: String) -> Self {
        Self {
            value: Arc::new(Mutex::new(value)),
            source,
            login: None,
        }
    }

    /// Reads the token that `cli` has for `host`. None if it is not logged in there.
    pub fn from_login(cli: &'static Cli, host: &str) -> Option<Self> {
        let value = cli.stored_token(host)?;
        let mut token = Self::new(value, format!("the login of {}", cli.program));
        token.login = Some(CliLogin {
            cli,
            host: host.into(),
        });
        Some(token)
    }

    pub fn value(&self) -> String {
        self.lock().clone()
    }

    /// Asks the CLI for a new token after the forge has refused `rejected`. Returns whether the
    /// token has changed.
    pub fn renew(&self, rejected: &str) -> bool {
        let Some(CliLogin { cli, host }) = &self.login else {
            return false;
        };
        // The lock is held throughout. A refresh token works only once, so two threads must not
        // both have the CLI use it.
        let mut value = self.lock();
        if *value == rejected {
            cli.refresh_login(host);
            if let Some(stored) = cli.stored_token(host) {
                *value = stored;
            }
        }
        *value != rejected
    }

    fn lock(&self) -> MutexGuard<'_, String> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Describes a forge's command-line program, and where it keeps its logins.
pub struct Cli {
    pub program: &'static str,
    /// The environment variable that overrides the CLI's configuration folder.
    pub folder_variable: &'static str,
    /// The usual name of that folder.
    pub folder: &'static str,
    /// The YAML file in that folder that has the logins.
    pub file: &'static str,
    /// The key under which that file lists the hosts, unless they are at its top level.
    pub hosts_key: Option<&'static str>,
    /// The key of the token under each host.
    pub token_key: &'static str,
    /// The arguments that print a token. The host is appended to them.
    pub token_args: &'static [&'static str],
    /// The arguments that refresh an expired login. The host is appended to them.
    pub refresh_args: Option<&'static [&'static str]>,
}

impl Cli {
    /// Returns the hosts that the CLI's configuration file lists.
    pub fn hosts(&self) -> Vec<String> {
        match self.logins() {
            Value::Object(logins) => logins.keys().map(|host| host.to_lowercase()).collect(),
            _ => Vec::new(),
        }
    }

    fn stored_token(&self, host: &str) -> Option<String> {
        // The program is asked first, since it can reach the keyring.
        if let Some(printed) = self.run(self.token_args, host)
            && looks_like_token(&printed)
        {
            return Some(printed);
        }
        let logins = self.logins();
        let in_file = logins[host][self.token_key].as_str()?;
        if looks_like_token(in_file) {
            Some(in_file.to_owned())
        } else {
            None
        }
    }

    fn refresh_login(&self, host: &str) {
        if let Some(args) = self.refresh_args
            && self.run(args, host).is_none()
        {
            tracing::debug!(host, "{} could not refresh its login", self.program);
        }
    }

    /// Returns the logins in the CLI's configuration file by host, or null if there are none.
    fn logins(&self) -> Value {
        let Some(text) = self.read_file() else {
            return Value::Null;
        };
        // glab writes a `!!null` tag before each token, even though the token is not null.
        let text = text.replace("!!null ", "");
        let Ok(document) = serde_saphyr::from_str::<Value>(&text) else {
            // The error is not logged, since it quotes the file, which holds tokens.
            tracing::debug!("cannot parse the logins of {}", self.program);
            return Value::Null;
        };
        match self.hosts_key {
            Some(key) => document[key].clone(),
            None => document,
        }
    }

    /// Reads the CLI's configuration file from the first folder that has one.
    fn read_file(&self) -> Option<String> {
        let mut folders = Vec::new();
        if let Some(folder) = env_variable(self.folder_variable) {
            folders.push(PathBuf::from(folder));
        }
        if let Some(config_home) = env_variable("XDG_CONFIG_HOME") {
            folders.push(PathBuf::from(config_home).join(self.folder));
        }
        if let Some(home) = std::env::home_dir() {
            folders.push(home.join(".config").join(self.folder));
            folders.push(home.join("Library/Application Support").join(self.folder));
        }
        folders
            .iter()
            .find_map(|folder| std::fs::read_to_string(folder.join(self.file)).ok())
    }

    /// Runs the CLI, and returns its output. None if it is not installed or fails.
    fn run(&self, args: &[&str], host: &str) -> Option<String> {
        let mut command = Command::new(self.program);
        // Remove the token variables, because the CLI would return them for any host.
        for name in TOKEN_VARIABLES {
            command.env_remove(name);
        }
        command.env_remove("OAUTH_TOKEN");
        command
            .args(args)
            .arg(host)
            .current_dir("/")
            .stdin(Stdio::null());
        let output = command.output().ok()?;
        if !output.status.success() {
            return None;
        }
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

fn looks_like_token(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_whitespace)
}

/// Compares two secrets in a time that reveals neither where they differ nor their lengths.
pub fn is_same_secret(one: &str, other: &str) -> bool {
    Sha256::digest(one).ct_eq(&Sha256::digest(other)).into()
}
