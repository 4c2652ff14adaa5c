//! Codex's route.
//!
//! Its settings are the system's `config.toml`, overridden in turn by the user's, a profile, `-c`
//! and `managed_config.toml`. `model_provider` chooses the server. `$CODEX_HOME/.env` overrides the
//! shell. It does not look at `OPENAI_BASE_URL`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::cloud::AwsProfile;
use super::credential_helper::{CredentialHelper, HelperOutput};
use super::settings_files::{
    deserialize_settings, merge, pick_keys, read_dotenv, read_json, read_toml,
};
use super::variables::Variables;
use super::{Route, RouteInputs, parse_url};
use crate::config::Agent;
use crate::model::{Billing, UserError};
use crate::reviewers::secrets::is_secret_name;

const API_KEY: &str = "CODEX_API_KEY";
/// The user's provider is forwarded under this name, so that no table of the system's settings is
/// merged into it.
const PROVIDER_NAME: &str = "swisscheese";
/// The variable that carries a token from the settings, since command lines are visible to anyone.
const TOKEN_VARIABLE: &str = "CODEX_PROVIDER_TOKEN";
const LOGIN_SETTINGS: [&str; 4] = [
    "cli_auth_credentials_store",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "chatgpt_base_url",
];
const MODEL_SETTINGS: [&str; 3] = ["model", "model_context_window", "model_catalog_json"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    model: Option<String>,
    model_provider: Option<String>,
    model_providers: BTreeMap<String, Provider>,
    model_catalog_json: Option<PathBuf>,
    openai_base_url: Option<String>,
    chatgpt_base_url: Option<String>,
    cli_auth_credentials_store: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
struct Provider {
    base_url: Option<String>,
    env_key: Option<String>,
    env_http_headers: BTreeMap<String, String>,
    requires_openai_auth: bool,
    #[serde(skip_serializing)]
    experimental_bearer_token: Option<String>,
    #[serde(skip_serializing)]
    http_headers: BTreeMap<String, String>,
    #[serde(skip_serializing)]
    auth: Option<AuthCommand>,
    #[serde(skip_serializing)]
    aws: Option<Aws>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Clone, Deserialize)]
struct AuthCommand {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
struct Aws {
    profile: Option<String>,
    region: Option<String>,
    credential_export: Option<AuthCommand>,
}

/// Everything that determines the route, read from the shell and from the agent's own files.
struct Setup<'a> {
    inputs: &'a RouteInputs<'a>,
    /// `$CODEX_HOME`.
    folder: PathBuf,
    /// All layers of the settings, from which `settings` is read.
    merged: Value,
    settings: Settings,
    variables: Variables,
}

pub fn resolve(inputs: &RouteInputs) -> Result<Route, UserError> {
    let setup = Setup::read(inputs)?;
    let mut route = Route::default();
    let id = setup.settings.model_provider.as_deref().unwrap_or("openai");
    match id {
        "openai" => setup.use_openai(&mut route)?,
        "ollama" => setup.use_local_server(&mut route, id, "11434")?,
        "lmstudio" => setup.use_local_server(&mut route, id, "1234")?,
        "amazon-bedrock" | "amazon-bedrock-runtime" => setup.use_bedrock(&mut route, id)?,
        _ => setup.use_provider(&mut route, id)?,
    }
    let is_rerouted = id != "openai" || route.base_url.is_some();
    if is_rerouted && inputs.reviewer.agent == Agent::Acp {
        return Err(UserError::new(
            format!(
                "Codex is set up for {}, and its ACP bridge cannot be pointed there",
                route.destination()
            ),
            "use agent = \"codex\"",
        ));
    }
    if is_rerouted && inputs.base_url().is_none() {
        add_config_options(&mut route, &pick_keys(&setup.merged, &MODEL_SETTINGS))?;
        if let Some(path) = &setup.settings.model_catalog_json {
            route.readable_files.push(path.clone());
        }
        route.served_model = inputs
            .reviewer
            .model
            .clone()
            .or(setup.settings.model.clone());
    }
    route.forward_file(&setup.variables, "CODEX_CA_CERTIFICATE");
    route.forward_network_settings(&setup.variables, inputs)?;
    Ok(route)
}

impl<'a> Setup<'a> {
    fn read(inputs: &'a RouteInputs<'a>) -> Result<Self, UserError> {
        let machine = inputs.machine;
        let folder = machine.path_in_variable_or("CODEX_HOME", ".codex")?;
        let system = machine.root.join("etc/codex");
        let mut merged = read_toml(&system.join("config.toml"))?;
        merge(&mut merged, user_settings(inputs, &folder)?);
        let mut variables = machine.shell.clone();
        if let Some(url) = inputs.base_url() {
            merge(
                &mut merged,
                json!({"model_provider": "openai", "openai_base_url": url}),
            );
        } else {
            let from_file = read_dotenv(&folder.join(".env"))?.unwrap_or_default();
            for (name, value) in from_file.iter() {
                if !name.to_uppercase().starts_with("CODEX_") {
                    variables.set(name, value);
                }
            }
        }
        merge(&mut merged, read_toml(&system.join("managed_config.toml"))?);
        let settings: Settings = deserialize_settings(&merged, "its config.toml")?;
        if let Some(url) = inputs.base_url()
            && (merged["model_provider"] != "openai" || merged["openai_base_url"] != url)
        {
            return Err(UserError::new(
                "its managed settings choose a server, which overrides this reviewer's `base_url`",
                "remove `base_url`",
            ));
        }
        Ok(Self {
            inputs,
            folder,
            merged,
            settings,
            variables,
        })
    }

    fn use_openai(&self, route: &mut Route) -> Result<(), UserError> {
        let url = self
            .settings
            .openai_base_url
            .as_deref()
            .filter(|url| !url.is_empty());
        add_config_options(
            route,
            &pick_keys(&self.merged, &["model_provider", "openai_base_url"]),
        )?;
        route.forward(&self.variables, &["OPENAI_ORGANIZATION", "OPENAI_PROJECT"]);
        self.use_openai_login(route, url, "openai_base_url")
    }

    /// Sends the code to `url`, or else to OpenAI, with Codex's own login or key.
    fn use_openai_login(
        &self,
        route: &mut Route,
        url: Option<&str>,
        setting: &str,
    ) -> Result<(), UserError> {
        let status = self.login_status()?;
        let may_use_shell = status.is_none() && (self.inputs.is_detected || url.is_some());
        let may_use_shell = may_use_shell && self.inputs.base_url().is_none();
        if self.inputs.key_variable.is_some() || (may_use_shell && self.variables.has(API_KEY)) {
            route.use_key(&self.variables, API_KEY);
            return route.send_to_url_or_vendor(url, setting, "api.openai.com");
        }

        route.uses_login = true;
        add_config_options(route, &pick_keys(&self.merged, &LOGIN_SETTINGS))?;
        let is_in_keyring = match self.settings.cli_auth_credentials_store.as_deref() {
            Some("keyring") => true,
            Some("auto") => status.is_some() && !self.folder.join("auth.json").exists(),
            _ => false,
        };
        if is_in_keyring {
            let hint = "set cli_auth_credentials_store = \"file\" in its config.toml, \
                        and run `codex login`";
            route.use_keyring(self.inputs, hint);
        }
        let Some(status) = status else {
            return route.send_to_url_or_vendor(url, setting, "api.openai.com");
        };
        if status.contains("API key") {
            route.billing = Some(Billing::key("the API key stored in Codex"));
            return route.send_to_url_or_vendor(url, setting, "api.openai.com");
        }
        route.billing = Some(Billing::subscription("your ChatGPT plan"));
        route.allow_hosts(&["chatgpt.com", "*.chatgpt.com", "auth.openai.com"]);
        // Codex asks this server which host serves the account, and the answer may be the server
        // itself.
        if let Some(account_url) = &self.settings.chatgpt_base_url {
            let server = parse_url(account_url, "chatgpt_base_url")?.endpoint;
            if server.host != "chatgpt.com" {
                route.send_to_url(account_url, "chatgpt_base_url")?;
            }
        }
        route.send_to_url_or_vendor(url, setting, "chatgpt.com")
    }

    fn login_status(&self) -> Result<Option<&str>, UserError> {
        if self.inputs.login_status.is_some() || self.inputs.reviewer.agent != Agent::Acp {
            return Ok(self.inputs.login_status);
        }
        // The ACP bridge can be installed without the CLI, so read the login file directly.
        let login = read_json(&self.folder.join("auth.json"))?;
        if login["OPENAI_API_KEY"].is_string() {
            Ok(Some("API key"))
        } else if login["tokens"].is_object() {
            Ok(Some("ChatGPT"))
        } else {
            Ok(None)
        }
    }

    fn use_local_server(
        &self,
        route: &mut Route,
        id: &str,
        default_port: &str,
    ) -> Result<(), UserError> {
        self.inputs.refuse_named_key(id)?;
        let port = self.variables.get("CODEX_OSS_PORT").unwrap_or(default_port);
        let default_url = format!("http://localhost:{port}/v1");
        let url = self
            .variables
            .get("CODEX_OSS_BASE_URL")
            .unwrap_or(&default_url);
        route.variables.set("CODEX_OSS_BASE_URL", url);
        route.send_to_url(url, "CODEX_OSS_BASE_URL")?;
        add_config_options(route, &json!({"model_provider": id}))
    }

    fn use_bedrock(&self, route: &mut Route, id: &str) -> Result<(), UserError> {
        self.inputs.refuse_named_key("Amazon Bedrock")?;
        let provider = self
            .settings
            .model_providers
            .get(id)
            .cloned()
            .unwrap_or_default();
        let region = self.use_aws(route, &provider.aws.clone().unwrap_or_default())?;
        route.billing = Some(Billing::key("your Amazon Bedrock account"));
        let mut table = json!({"aws": {"region": region}});
        if let Some(url) = &provider.base_url {
            table["base_url"] = url.as_str().into();
        }
        let host = if id == "amazon-bedrock" {
            format!("bedrock-mantle.{region}.api.aws")
        } else {
            format!("bedrock-runtime.{region}.amazonaws.com")
        };
        route.send_to_url_or_vendor(
            provider.base_url.as_deref(),
            "the provider's base_url",
            &host,
        )?;
        add_config_options(
            route,
            &json!({"model_provider": id, "model_providers": {id: table}}),
        )
    }

    /// Gives the route its AWS credentials, and returns the region.
    fn use_aws(&self, route: &mut Route, aws: &Aws) -> Result<String, UserError> {
        let machine = self.inputs.machine;
        let profile = AwsProfile::read(aws.profile.as_deref(), &self.variables, machine)?;
        match &aws.credential_export {
            Some(command) => route.add_helper(self.helper(
                "credential_export",
                command,
                HelperOutput::AwsCredentials,
            )),
            None => profile.authorize(route, "Amazon Bedrock", &self.variables, machine)?,
        }
        let default_region = profile.region(&self.variables);
        Ok(aws.region.as_deref().unwrap_or(default_region).to_owned())
    }

    fn helper(
        &self,
        setting: &'static str,
        auth: &AuthCommand,
        output: HelperOutput,
    ) -> CredentialHelper {
        let mut command = vec![auth.command.clone()];
        command.extend(auth.args.iter().cloned());
        let mut helper = CredentialHelper::new(
            setting,
            command,
            output,
            self.inputs.machine,
            &self.variables,
        );
        if let Some(folder) = &auth.cwd {
            helper.folder = self.folder.join(folder);
        }
        helper
    }

    /// Sends the code to a provider that a table of `model_providers` defines.
    fn use_provider(&self, route: &mut Route, id: &str) -> Result<(), UserError> {
        let Some(mut provider) = self.settings.model_providers.get(id).cloned() else {
            return Err(UserError::new(
                format!("its model_provider is `{id}`, which its config.toml does not define"),
                format!("add [model_providers.{id}] there"),
            ));
        };
        for key in ["gateway_oauth", "credential_file"] {
            if provider.other.contains_key(key) {
                return Err(UserError::new(
                    format!(
                        "its provider `{id}` logs in through `{key}`, which a reviewer cannot use"
                    ),
                    "give the provider an `env_key` or an `auth` command",
                ));
            }
        }
        let setting = format!("model_providers.{id}.base_url");
        let url = provider.base_url.clone();
        let has_credentials = self.use_provider_credentials(route, id, &mut provider)?;
        if has_credentials || !provider.requires_openai_auth {
            if provider.env_key.as_deref() != self.inputs.key_variable {
                self.inputs
                    .refuse_named_key(&format!("the provider `{id}`"))?;
            }
            provider.requires_openai_auth = false;
            route.send_to_url_or_vendor(url.as_deref(), &setting, "api.openai.com")?;
        } else {
            self.use_openai_login(route, url.as_deref(), &setting)?;
        }

        self.forward_headers(route, &mut provider);
        provider.other.entry("name").or_insert_with(|| id.into());
        let table = toml::Value::try_from(&provider).map_err(toml_error)?;
        add_config_options(route, &json!({"model_provider": PROVIDER_NAME}))?;
        route.args.extend([
            "-c".to_owned(),
            format!("model_providers.{PROVIDER_NAME}={table}"),
        ]);
        Ok(())
    }

    /// Passes on the provider's headers in variables, since anyone can read a command line.
    fn forward_headers(&self, route: &mut Route, provider: &mut Provider) {
        for name in provider.env_http_headers.values() {
            route.forward(&self.variables, &[name]);
        }
        for (number, (header, value)) in provider.http_headers.iter().enumerate() {
            let kind = if is_secret_name(header) {
                "TOKEN"
            } else {
                "HEADER"
            };
            let name = format!("CODEX_PROVIDER_{kind}_{number}");
            route.variables.set(&name, value);
            let is_overridden = provider
                .env_http_headers
                .get(header)
                .is_some_and(|variable| self.variables.has(variable));
            if !is_overridden {
                provider.env_http_headers.insert(header.clone(), name);
            }
        }
    }

    /// Gives the route the provider's own credentials, which outrank Codex's login. Returns whether
    /// it has any.
    fn use_provider_credentials(
        &self,
        route: &mut Route,
        id: &str,
        provider: &mut Provider,
    ) -> Result<bool, UserError> {
        if let Some(name) = &provider.env_key {
            if !self.variables.has(name) {
                return Err(UserError::new(
                    format!("its provider `{id}` takes its key from {name}, which is not set"),
                    format!("set {name}"),
                ));
            }
            route.use_key(&self.variables, name);
            // Also set `TOKEN_VARIABLE`, so the key is redacted even if `name` does not look
            // secret.
            route
                .variables
                .set(TOKEN_VARIABLE, self.variables.get(name).unwrap_or_default());
        } else if let Some(token) = &provider.experimental_bearer_token {
            route.variables.set(TOKEN_VARIABLE, token);
            route.bill_key("Codex's config.toml");
            provider.env_key = Some(TOKEN_VARIABLE.into());
        } else if let Some(auth) = &provider.auth {
            route.add_helper(self.helper(
                "the provider's auth command",
                auth,
                HelperOutput::Key(vec![TOKEN_VARIABLE]),
            ));
            route.billing = Some(Billing::key(format!(
                "the key from the auth command of `{id}`"
            )));
            provider.env_key = Some(TOKEN_VARIABLE.into());
        } else if let Some(aws) = &provider.aws {
            let region = self.use_aws(route, aws)?;
            provider
                .other
                .insert("aws".into(), json!({"region": region}));
            route.billing = Some(Billing::key("your AWS account"));
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// The user's `config.toml`, with the profile and the options that the reviewer's `command` adds.
fn user_settings(inputs: &RouteInputs, folder: &Path) -> Result<Value, UserError> {
    let mut settings = read_toml(&folder.join("config.toml"))?;
    // Older versions choose a profile within the file.
    if let Some(name) = settings["profile"].as_str() {
        let profile = settings["profiles"][name].clone();
        if !profile.is_object() {
            let cause =
                format!("its config.toml chooses the profile `{name}`, and does not define it");
            return Err(UserError::new(cause, "remove `profile` there"));
        }
        merge(&mut settings, profile);
    }
    for name in inputs.option_values(&["-p", "--profile"]) {
        merge(
            &mut settings,
            read_toml(&folder.join(format!("{name}.config.toml")))?,
        );
    }
    for option in inputs.option_values(&["-c", "--config"]) {
        let Some((key, value)) = option.split_once('=') else {
            continue;
        };
        // A value that is not valid TOML is a string, as in `-c model=o3`.
        let quoted = format!("{key}={}", toml::Value::from(value));
        if let Ok(layer) = toml::from_str(option).or_else(|_| toml::from_str(&quoted)) {
            merge(&mut settings, layer);
        }
    }
    if inputs.reviewer.command.iter().any(|word| word == "--oss") {
        settings["model_provider"] = match inputs.option_values(&["--local-provider"]).pop() {
            Some(provider) => provider.into(),
            None => settings
                .get("oss_provider")
                .cloned()
                .unwrap_or("ollama".into()),
        };
    }
    Ok(settings)
}

/// Adds a `-c` for each of `settings`.
fn add_config_options(route: &mut Route, settings: &Value) -> Result<(), UserError> {
    let Some(settings) = settings.as_object() else {
        return Ok(());
    };
    for (key, value) in settings {
        let value = toml::Value::try_from(value).map_err(toml_error)?;
        route
            .args
            .extend(["-c".to_owned(), format!("{key}={value}")]);
    }
    Ok(())
}

fn toml_error(error: toml::ser::Error) -> UserError {
    UserError::new(
        format!("its provider's settings cannot be handed on: {error}"),
        "check its config.toml",
    )
}
