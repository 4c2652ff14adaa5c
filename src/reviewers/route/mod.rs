//! Where an agent CLI sends the code, with which credentials, and who pays.
//!
//! A review runs an agent without the user's settings, because those also name hooks, MCP servers
//! and skills. But the same settings may point the agent at a company gateway or a cloud account.
//! So the route is worked out here, once for each reviewer and in the order that the agent itself
//! follows, and is then handed to the agent explicitly. The call, the sandbox's hosts, the login
//! and the payer all come from that one [`Route`]. A route that cannot be followed is an error, and
//! never falls back to the vendor.
//!
//! Only the user's and the administrator's files are read. The settings in a repository never are.

mod claude;
mod cloud;
mod codex;
mod copilot;
mod credential_helper;
mod gemini;
mod inputs;
mod machine;
mod opencode;
mod qwen;
mod settings_files;
#[cfg(test)]
mod tests;
mod variables;

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use inputs::RouteInputs;
pub use machine::Machine;

use self::credential_helper::CredentialHelper;
use self::settings_files::merge;
use self::variables::Variables;
use super::Failure;
use super::secrets::tokens_in;
use crate::config::{Agent, BaseUrl, Endpoint, HostPattern};
use crate::model::{Billing, UserError};
use crate::sandbox::Allowlist;
use crate::sandbox::environment::CERTIFICATE_VARIABLES;
use crate::sandbox::process::Launch;

/// The folder, within a call's scratch folder, that holds what the route writes for the agent.
const PRIVATE_HOME: &str = "home";

#[derive(Default)]
pub struct Route {
    /// The servers that get the code. There is more than one only where the agent chooses between
    /// them at run time.
    destinations: Vec<Endpoint>,
    /// The destinations, and the hosts that the login is refreshed at.
    pub hosts: Allowlist,
    /// The server, if the user has chosen one in place of the vendor's.
    pub base_url: Option<BaseUrl>,
    /// Who pays for the calls. None if there is neither a login nor a key.
    pub billing: Option<Billing>,
    /// Whether the agent's files of tokens go into its sandbox.
    pub uses_login: bool,
    /// The hint to show if the server rejects the credentials. None means the CLI's usual login
    /// hint.
    pub login_hint: Option<String>,
    /// Set only if the login is in the system keyring, which a sandbox cannot reach. Tells the user
    /// how to log in without the keyring.
    pub keyring_alternative: Option<&'static str>,
    /// Further files that the agent must be able to read.
    pub readable_files: Vec<PathBuf>,
    /// The name that the agent must be given in place of the reviewer's `model`.
    pub model: Option<String>,
    /// The model that a gateway is asked for, where it may be another vendor's.
    pub served_model: Option<String>,
    /// Options for the agent's own command line.
    pub args: Vec<String>,
    /// The variables that the agent is given.
    variables: Variables,
    /// The commands whose output is added to `variables` at each call.
    helpers: Vec<CredentialHelper>,
    /// The variable that makes the agent take the private home for its own folder.
    home_variable: Option<&'static str>,
    /// Files for the private home, and the variables that must name them.
    files: Vec<PrivateFile>,
    /// The settings that the agent is given, and how.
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
    /// A variable that holds the settings.
    Variable(&'static str),
    /// A command-line option that names a file.
    Flag(&'static str),
}

/// Works out the route of one of the agent CLIs.
pub fn resolve(agent: Agent, inputs: &RouteInputs) -> Result<Route, UserError> {
    let mut route = match agent {
        Agent::Claude => claude::resolve(inputs)?,
        Agent::Codex => codex::resolve(inputs)?,
        Agent::Gemini => gemini::resolve(inputs)?,
        Agent::Opencode => opencode::resolve(inputs)?,
        Agent::Qwen => qwen::resolve(inputs)?,
        Agent::Copilot => copilot::resolve(inputs)?,
        other => {
            return Err(UserError::new(
                format!("{other} is not an agent CLI"),
                "correct `agent`",
            ));
        }
    };
    // Consent is stored per payer. Including the server in the payer's name means that the user is
    // asked again when the server changes.
    if let Some(url) = &route.base_url
        && inputs.reviewer.base_url.is_none()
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
    /// Creates a route with a private home, filled for each call. `variable` points the agent at
    /// it.
    fn with_private_home(variable: &'static str) -> Self {
        Self {
            home_variable: Some(variable),
            ..Self::default()
        }
    }

    /// The host that gets the code, as it is shown to the user.
    pub fn destination(&self) -> String {
        let names: Vec<String> = self.destinations.iter().map(Endpoint::short_name).collect();
        names.join(" or ")
    }

    /// The keys and tokens that the route hands to the agent.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = self.variables.secrets();
        if let Some((_, settings)) = &self.settings {
            secrets.extend(tokens_in(settings));
        }
        for file in &self.files {
            if let Ok(content) = serde_json::from_slice(&file.content) {
                secrets.extend(tokens_in(&content));
            }
        }
        secrets
    }

    /// Points `launch` at the route, and returns the secrets that the user's credential commands
    /// printed for it.
    ///
    /// `call_settings` are added to those of the route, for an agent that takes its settings from
    /// the route.
    pub async fn apply(
        &self,
        launch: &mut Launch,
        scratch: &Path,
        call_settings: Option<Value>,
    ) -> Result<Vec<String>, Failure> {
        let mut variables = self.variables.clone();
        let mut secrets = Vec::new();
        for helper in &self.helpers {
            let output = helper.run().await?;
            secrets.extend(output.secrets());
            variables.overlay(&output);
        }
        for (name, value) in variables.iter() {
            launch.set_env(name, value);
        }
        self.write_private_home(launch, &scratch.join(PRIVATE_HOME), call_settings)
            .map_err(|error| Failure::new(format!("cannot write its settings: {error}")))?;
        Ok(secrets)
    }

    fn write_private_home(
        &self,
        launch: &mut Launch,
        home: &Path,
        call_settings: Option<Value>,
    ) -> std::io::Result<()> {
        if let Some(name) = self.home_variable {
            std::fs::create_dir_all(home)?;
            launch.set_env(name, home);
        }
        for file in &self.files {
            let path = home.join(file.path);
            write_private(&path, &file.content)?;
            if let Some(name) = file.variable {
                launch.set_env(name, path);
            }
        }
        let Some((place, settings)) = &self.settings else {
            return Ok(());
        };
        let mut settings = settings.clone();
        merge(&mut settings, call_settings.unwrap_or_else(|| json!({})));
        let text = settings.to_string();
        match place {
            SettingsPlace::Variable(name) => launch.set_env(name, text),
            SettingsPlace::File(path) => write_private(&home.join(path), text.as_bytes())?,
            SettingsPlace::Flag(flag) => {
                let path = home.join("settings.json");
                write_private(&path, text.as_bytes())?;
                launch.option(flag, path.display());
            }
        }
        Ok(())
    }

    /// Sends the code to a host that is built into the agent.
    fn send_to_vendor(&mut self, host: &str) -> Result<(), UserError> {
        let endpoint = Endpoint::parse(host).ok_or_else(|| {
            UserError::new(
                format!("its settings lead to `{host}`, which is not a host name"),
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
    fn send_to_url(&mut self, url: &str, setting: &str) -> Result<(), UserError> {
        let url = parse_url(url, setting)?;
        self.hosts.named.push(url.endpoint.clone().into());
        self.destinations.push(url.endpoint.clone());
        self.base_url = Some(url);
        Ok(())
    }

    /// Sends the code to `url` if it is set and differs from `vendor`, and otherwise to `vendor`.
    /// So spelling out the vendor's own address does not make it a gateway.
    fn send_to_url_or_vendor(
        &mut self,
        url: Option<&str>,
        setting: &str,
        vendor: &str,
    ) -> Result<(), UserError> {
        match url {
            Some(url) if Some(parse_url(url, setting)?.endpoint) != Endpoint::parse(vendor) => {
                self.send_to_url(url, setting)
            }
            _ => self.send_to_vendor(vendor),
        }
    }

    /// Lets the agent reach hosts that get no code, such as the one that refreshes its login.
    fn allow_hosts(&mut self, hosts: &[&str]) {
        for host in hosts {
            match HostPattern::try_from((*host).to_owned()) {
                Ok(pattern) => self.hosts.vendors.push(pattern),
                Err(_) => tracing::debug!("a host of an agent's route has no valid name"),
            }
        }
    }

    /// Forwards to the agent each variable in `names` that `source` has.
    fn forward(&mut self, source: &Variables, names: &[&str]) {
        for (name, value) in source.iter() {
            if names.contains(&name) {
                self.variables.set(name, value);
            }
        }
    }

    /// Passes on the key in the variable `name`, and bills it.
    fn use_key(&mut self, source: &Variables, name: &str) {
        self.forward(source, &[name]);
        self.bill_key(name);
    }

    /// Notes that the key in `name`, which is a variable or a file, pays for the calls.
    fn bill_key(&mut self, name: &str) {
        self.billing = Some(Billing::key_in(name));
        self.login_hint = Some(format!("check {name}"));
    }

    fn add_helper(&mut self, helper: CredentialHelper) {
        self.login_hint = Some(format!("check what {} prints", helper.setting));
        self.helpers.push(helper);
    }

    /// Passes on the certificates and the proxy that an agent's own settings name.
    fn forward_network_settings(
        &mut self,
        source: &Variables,
        inputs: &RouteInputs,
    ) -> Result<(), UserError> {
        const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
        self.forward(source, &CERTIFICATE_VARIABLES);
        if !inputs.is_sandboxed {
            self.forward(source, &PROXIES);
            self.forward(source, &["NO_PROXY", "no_proxy"]);
            return Ok(());
        }
        // The sandbox's proxy chains only to the shell's proxy, and would bypass any other.
        let shell = &inputs.machine.shell;
        for name in PROXIES {
            if let Some(proxy) = source.get(name)
                && PROXIES.iter().all(|other| shell.get(other) != Some(proxy))
            {
                return Err(UserError::new(
                    format!(
                        "its own settings name a proxy in {name}, \
                         and the sandbox can use only the shell's"
                    ),
                    format!("export the same {name} in your shell"),
                ));
            }
        }
        Ok(())
    }

    /// Passes on the variable `name` if `source` has it, and lets the agent read the file it names.
    fn forward_file(&mut self, source: &Variables, name: &str) {
        self.forward(source, &[name]);
        if let Some(path) = source.get(name) {
            self.readable_files.push(path.into());
        }
    }

    /// Notes that the agent keeps its login in the system's keyring, and how the user can do
    /// without that.
    fn use_keyring(&mut self, inputs: &RouteInputs, alternative: &'static str) {
        self.keyring_alternative = Some(alternative);
        self.forward(
            &inputs.machine.shell,
            &["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"],
        );
    }
}

/// Parses `url`, the value of `setting`. The error omits the URL, since it may hold a password.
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
