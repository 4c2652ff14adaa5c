//! Where an agent CLI sends the code, with which credentials, and who pays.
//!
//! A review runs an agent without the user's settings, because those also name hooks, MCP servers
//! and skills. But the same settings may point the agent at a company gateway or a cloud account.
//! So the route is worked out here, once for each seat and in the order that the agent itself
//! follows, and is then handed to the agent explicitly. The call, the sandbox's hosts, the login
//! and the payer all come from that one [`Route`]. A route that cannot be followed is an error, and
//! never falls back to the vendor.
//!
//! Only the user's and the administrator's files are read. The settings in a repository never are.

mod claude;
mod cloud;
mod codex;
mod copilot;
mod gemini;
mod helper;
mod machine;
mod opencode;
mod qwen;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use machine::Machine;

use self::helper::Helper;
use self::machine::{Variables, merge};
use super::Failure;
use super::agents::Cli;
use super::environment::CERTIFICATE_VARIABLES;
use super::process::Launch;
use super::sandbox::Allowlist;
use crate::config::{Agent, BaseUrl, Endpoint, HostPattern, ReviewerSettings};
use crate::model::{Billing, UserError};

/// The folder, within a call's scratch folder, that holds what the route writes for the agent.
const PRIVATE_HOME: &str = "home";

/// What a route is worked out from.
pub struct Inputs<'a> {
    pub machine: &'a Machine,
    pub seat: &'a ReviewerSettings,
    /// The variable that the seat's `env` names as its key. It is set.
    pub key: Option<&'a str>,
    /// What the agent's own command said about its stored login, if it has such a command and that
    /// succeeded.
    pub login_status: Option<&'a str>,
    /// A detected agent with no login may take its vendor's key from the shell. A configured seat
    /// must name it.
    pub is_detected: bool,
    pub is_sandboxed: bool,
}

#[derive(Default)]
pub struct Route {
    /// The servers that get the code. There is more than one only where the agent chooses between
    /// them at run time.
    destinations: Vec<Endpoint>,
    /// The destinations, and the hosts that the login is refreshed at.
    pub hosts: Allowlist,
    /// The server, if the user has chosen one in place of the vendor's.
    pub base_url: Option<BaseUrl>,
    /// None if there is neither a login nor a key.
    pub billing: Option<Billing>,
    /// Whether the agent's files of tokens go into its sandbox.
    pub uses_login: bool,
    /// What to do if the server rejects the credentials. None if that is to log in again.
    pub login_hint: Option<String>,
    /// Set if the login is in the system's keyring, which no sandbox reaches. It says how to do
    /// without that.
    pub keyring_alternative: Option<&'static str>,
    /// Further files that the agent must be able to read.
    pub read: Vec<PathBuf>,
    /// The name that the agent must be given in place of the seat's `model`.
    pub model: Option<String>,
    /// The model that a gateway is asked for, where it may be another vendor's.
    pub served_model: Option<String>,
    /// Options for the agent's own command line.
    pub args: Vec<String>,
    variables: Variables,
    helpers: Vec<Helper>,
    /// The variable that makes the agent take the private home for its own folder.
    home_variable: Option<&'static str>,
    /// Files for the private home, and the variables that must name them.
    files: Vec<PrivateFile>,
    settings: Option<(SettingsPlace, Value)>,
}

struct PrivateFile {
    path: &'static str,
    content: Vec<u8>,
    variable: Option<&'static str>,
}

/// How an agent is given the settings that carry its route.
#[derive(Clone, Copy)]
enum SettingsPlace {
    /// A file in the private home.
    File(&'static str),
    Variable(&'static str),
    /// An option that names a file.
    Option(&'static str),
}

pub fn resolve(cli: &Cli, inputs: &Inputs) -> Result<Route, UserError> {
    let mut route = match cli.agent {
        Agent::Claude => claude::resolve(inputs)?,
        Agent::Codex => codex::resolve(inputs)?,
        Agent::Gemini => gemini::resolve(inputs)?,
        Agent::Opencode => opencode::resolve(inputs)?,
        Agent::Qwen => qwen::resolve(inputs)?,
        Agent::Copilot => copilot::resolve(inputs)?,
        other => {
            return Err(UserError::new(
                format!("{other} is no agent CLI"),
                "correct `agent`",
            ));
        }
    };
    // Consent is given to a payer, so naming the server there makes a new server a new question.
    if let Some(url) = &route.base_url
        && inputs.seat.base_url.is_none()
    {
        let host = url.endpoint.short_name();
        match &mut route.billing {
            Some(billing) => billing.payer = format!("{} via {host}", billing.payer),
            None if !route.uses_login => {
                route.billing = Some(Billing::key(format!("the server at {host}")))
            }
            None => {}
        }
    }
    Ok(route)
}

impl Route {
    /// The host that gets the code, as it is shown to the user.
    pub fn destination(&self) -> String {
        let names: Vec<String> = self.destinations.iter().map(Endpoint::short_name).collect();
        names.join(" or ")
    }

    /// The keys and tokens that the route hands to the agent.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = self.variables.secrets();
        if let Some((_, settings)) = &self.settings {
            super::billing::tokens_in(settings, false, &mut secrets);
        }
        for file in &self.files {
            if let Ok(content) = serde_json::from_slice(&file.content) {
                super::billing::tokens_in(&content, false, &mut secrets);
            }
        }
        secrets
    }

    /// Points `launch` at the route, and returns the secrets that the user's credential commands
    /// printed for it.
    ///
    /// `more_settings` are the call's own, for an agent that takes its settings from the route.
    pub async fn apply(
        &self,
        launch: &mut Launch,
        scratch: &Path,
        more_settings: Option<Value>,
    ) -> Result<Vec<String>, Failure> {
        let mut variables = self.variables.clone();
        let mut secrets = Vec::new();
        for helper in &self.helpers {
            let printed = helper.run().await?;
            secrets.extend(printed.secrets());
            variables.overlay(&printed);
        }
        for (name, value) in variables.iter() {
            launch.set(name, value);
        }
        self.write_private_home(launch, &scratch.join(PRIVATE_HOME), more_settings)
            .map_err(|error| Failure::new(format!("cannot write its settings: {error}")))?;
        Ok(secrets)
    }

    fn write_private_home(
        &self,
        launch: &mut Launch,
        home: &Path,
        more: Option<Value>,
    ) -> std::io::Result<()> {
        if let Some(name) = self.home_variable {
            std::fs::create_dir_all(home)?;
            launch.set(name, home);
        }
        for file in &self.files {
            let path = home.join(file.path);
            write_private(&path, &file.content)?;
            if let Some(name) = file.variable {
                launch.set(name, path);
            }
        }
        let Some((place, settings)) = &self.settings else {
            return Ok(());
        };
        let mut settings = settings.clone();
        merge(&mut settings, more.unwrap_or_else(|| json!({})));
        let text = settings.to_string();
        match place {
            SettingsPlace::Variable(name) => launch.set(name, text),
            SettingsPlace::File(path) => write_private(&home.join(path), text.as_bytes())?,
            SettingsPlace::Option(option) => {
                let path = home.join("settings.json");
                write_private(&path, text.as_bytes())?;
                launch.option(option, Some(path.display()));
            }
        }
        Ok(())
    }

    /// Sends the code to a host that is built into the agent.
    fn send_to_vendor(&mut self, host: &str) -> Result<(), UserError> {
        let endpoint = Endpoint::parse(host).ok_or_else(|| {
            UserError::new(
                format!("its settings lead to `{host}`, which is no host name"),
                "correct them",
            )
        })?;
        if !self.destinations.contains(&endpoint) {
            self.hosts.vendors.push(endpoint.clone().into());
            self.destinations.push(endpoint);
        }
        Ok(())
    }

    /// Sends the code to the address that the user has put in `setting`.
    fn send_to(&mut self, url: &str, setting: &str) -> Result<(), UserError> {
        let url = parse_url(url, setting)?;
        self.hosts.named.push(url.endpoint.clone().into());
        self.destinations.push(url.endpoint.clone());
        self.base_url = Some(url);
        Ok(())
    }

    /// Like `send_to`, except that the vendor's own address, when it is spelled out, is not taken
    /// for a gateway.
    fn send_to_either(
        &mut self,
        url: Option<&str>,
        setting: &str,
        vendor: &str,
    ) -> Result<(), UserError> {
        match url {
            Some(url) if Some(parse_url(url, setting)?.endpoint) != Endpoint::parse(vendor) => {
                self.send_to(url, setting)
            }
            _ => self.send_to_vendor(vendor),
        }
    }

    /// Lets the agent reach hosts that get no code, such as the one that refreshes its login.
    fn allow(&mut self, hosts: &[&str]) {
        for host in hosts {
            if let Ok(pattern) = HostPattern::try_from((*host).to_owned()) {
                self.hosts.vendors.push(pattern);
            }
        }
    }

    /// Passes on those of `names` that `source` has.
    fn carry(&mut self, source: &Variables, names: &[&str]) {
        for (name, value) in source.iter() {
            if names.contains(&name) {
                self.variables.set(name, value);
            }
        }
    }

    /// Passes on the key in the variable `name`, and bills it.
    fn use_key(&mut self, source: &Variables, name: &str) {
        self.carry(source, &[name]);
        self.bill_key(name);
    }

    fn bill_key(&mut self, name: &str) {
        self.billing = Some(Billing::key_in(name));
        self.login_hint = Some(format!("check {name}"));
    }

    fn add_helper(&mut self, helper: Helper) {
        self.login_hint = Some(format!("check what {} prints", helper.setting));
        self.helpers.push(helper);
    }

    /// Passes on the certificates and the proxy that an agent's own settings name.
    fn carry_network(&mut self, source: &Variables, inputs: &Inputs) -> Result<(), UserError> {
        const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
        self.carry(source, &CERTIFICATE_VARIABLES);
        if !inputs.is_sandboxed {
            self.carry(source, &PROXIES);
            self.carry(source, &["NO_PROXY", "no_proxy"]);
            return Ok(());
        }
        // The sandbox's own proxy goes through the shell's, and would go around any other.
        let shell = &inputs.machine.shell;
        for name in PROXIES {
            if let Some(proxy) = source.get(name)
                && PROXIES.iter().all(|own| shell.get(own) != Some(proxy))
            {
                return Err(UserError::new(
                    format!(
                        "its own settings name a proxy in {name}, and the sandbox can use only the shell's"
                    ),
                    format!("export the same {name} in your shell"),
                ));
            }
        }
        Ok(())
    }

    /// Notes that the agent keeps its login in the system's keyring, and how the user can do
    /// without that.
    fn use_keyring(&mut self, inputs: &Inputs, alternative: &'static str) {
        self.keyring_alternative = Some(alternative);
        self.carry(
            &inputs.machine.shell,
            &["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"],
        );
    }
}

impl Inputs<'_> {
    /// The variables that the seat lists in `env`. A seat with its own `base_url` sees no others.
    fn seat_variables(&self) -> Variables {
        let mut variables = Variables::default();
        for name in &self.seat.env {
            if let Some(value) = self.machine.shell.get(name) {
                variables.set(name, value);
            }
        }
        variables
    }

    fn base_url(&self) -> Option<&str> {
        self.seat.base_url.as_ref().map(|url| url.text.as_str())
    }

    /// The values that the seat's `command` gives to any of `options`.
    fn command_values(&self, options: &[&str]) -> Vec<&str> {
        let words = &self.seat.command;
        let mut values = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let (option, value) = match word.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (word.as_str(), words.get(index + 1).map(String::as_str)),
            };
            if options.contains(&option) {
                values.extend(value);
            }
        }
        values
    }

    /// Refuses a seat that names a key, if the agent's own settings choose a `provider` that does
    /// not take that key.
    fn refuse_named_key(&self, provider: &str) -> Result<(), UserError> {
        match self.key {
            Some(key) => Err(UserError::new(
                format!(
                    "its own settings send the code to {provider}, which does not take the {key} of this seat"
                ),
                format!("take {key} out of `env`, or name the server that it is for in `base_url`"),
            )),
            None => Ok(()),
        }
    }
}

/// The address is left out of the error, since it may hold a password.
fn parse_url(url: &str, setting: &str) -> Result<BaseUrl, UserError> {
    BaseUrl::try_from(url.trim().to_owned()).map_err(|_| {
        UserError::new(
            format!("{setting} is not an http or https address"),
            "correct it",
        )
    })
}

fn write_private(path: &Path, content: &[u8]) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    std::fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)?
        .write_all(content)
}
