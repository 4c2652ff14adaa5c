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
use super::helper::{Helper, Output};
use super::machine::{Variables, merge, only, read_dotenv, read_json, read_toml, typed};
use super::{Inputs, Route};
use crate::config::Agent;
use crate::model::{Billing, UserError};

const API_KEY: &str = "CODEX_API_KEY";
/// The user's provider is handed on under this name, so that no table of the system's settings is
/// merged into it.
const PROVIDER: &str = "swisscheese";
/// A token from the settings goes in here, since anyone can read a command line.
const TOKEN: &str = "CODEX_PROVIDER_TOKEN";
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

struct Setup<'a> {
    inputs: &'a Inputs<'a>,
    folder: PathBuf,
    merged: Value,
    settings: Settings,
    variables: Variables,
}

pub fn resolve(inputs: &Inputs) -> Result<Route, UserError> {
    let setup = Setup::read(inputs)?;
    let mut route = Route::default();
    let id = setup.settings.model_provider.as_deref().unwrap_or("openai");
    match id {
        "openai" => setup.through_openai(&mut route)?,
        "ollama" => setup.through_local_server(&mut route, id, "11434")?,
        "lmstudio" => setup.through_local_server(&mut route, id, "1234")?,
        "amazon-bedrock" | "amazon-bedrock-runtime" => setup.through_bedrock(&mut route, id)?,
        _ => setup.through_provider(&mut route, id)?,
    }
    let is_rerouted = id != "openai" || route.base_url.is_some();
    if is_rerouted && inputs.seat.agent == Agent::Acp {
        return Err(UserError::new(
            format!(
                "Codex is set up for {}, and its ACP bridge cannot be pointed there",
                route.destination()
            ),
            "use agent = \"codex\"",
        ));
    }
    if is_rerouted && inputs.base_url().is_none() {
        set_options(&mut route, &only(&setup.merged, &MODEL_SETTINGS))?;
        route.read.extend(setup.settings.model_catalog_json.clone());
        route.served_model = inputs.seat.model.clone().or(setup.settings.model.clone());
    }
    route.carry(&setup.variables, &["CODEX_CA_CERTIFICATE"]);
    route.read.extend(
        setup
            .variables
            .get("CODEX_CA_CERTIFICATE")
            .map(PathBuf::from),
    );
    route.carry_network(&setup.variables, inputs)?;
    Ok(route)
}

impl<'a> Setup<'a> {
    fn read(inputs: &'a Inputs<'a>) -> Result<Self, UserError> {
        let machine = inputs.machine;
        let folder = machine.path_or("CODEX_HOME", ".codex")?;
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
            for (name, value) in read_dotenv(&folder.join(".env"))?
                .unwrap_or_default()
                .iter()
            {
                if !name.to_uppercase().starts_with("CODEX_") {
                    variables.set(name, value);
                }
            }
        }
        merge(&mut merged, read_toml(&system.join("managed_config.toml"))?);
        let settings: Settings = typed(&merged, "its config.toml")?;
        if let Some(url) = inputs.base_url()
            && (merged["model_provider"] != "openai" || merged["openai_base_url"] != url)
        {
            return Err(UserError::new(
                "its managed settings choose a server, which outranks this seat's `base_url`",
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

    fn through_openai(&self, route: &mut Route) -> Result<(), UserError> {
        let url = self
            .settings
            .openai_base_url
            .as_deref()
            .filter(|url| !url.is_empty());
        set_options(
            route,
            &only(&self.merged, &["model_provider", "openai_base_url"]),
        )?;
        route.carry(&self.variables, &["OPENAI_ORGANIZATION", "OPENAI_PROJECT"]);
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
        if self.inputs.key.is_some() || (may_use_shell && self.variables.has(API_KEY)) {
            route.use_key(&self.variables, API_KEY);
            return route.send_to_either(url, setting, "api.openai.com");
        }

        route.uses_login = true;
        set_options(route, &only(&self.merged, &LOGIN_SETTINGS))?;
        let is_in_keyring = match self.settings.cli_auth_credentials_store.as_deref() {
            Some("keyring") => true,
            Some("auto") => status.is_some() && !self.folder.join("auth.json").exists(),
            _ => false,
        };
        if is_in_keyring {
            let hint = "set cli_auth_credentials_store = \"file\" in its config.toml, and run `codex login`";
            route.use_keyring(self.inputs, hint);
        }
        let Some(status) = status else {
            return route.send_to_either(url, setting, "api.openai.com");
        };
        if status.contains("API key") {
            route.billing = Some(Billing::key("the API key stored in Codex"));
            return route.send_to_either(url, setting, "api.openai.com");
        }
        route.billing = Some(Billing::subscription("your ChatGPT plan"));
        route.allow(&["chatgpt.com", "*.chatgpt.com", "auth.openai.com"]);
        // That server is asked which host serves the account, and may name itself.
        if let Some(account_url) = &self.settings.chatgpt_base_url
            && super::parse_url(account_url, "chatgpt_base_url")?
                .endpoint
                .host
                != "chatgpt.com"
        {
            route.send_to(account_url, "chatgpt_base_url")?;
        }
        route.send_to_either(url, setting, "chatgpt.com")
    }

    fn login_status(&self) -> Result<Option<&str>, UserError> {
        if self.inputs.login_status.is_some() || self.inputs.seat.agent != Agent::Acp {
            return Ok(self.inputs.login_status);
        }
        // The ACP bridge can be installed without the CLI that would tell.
        let login = read_json(&self.folder.join("auth.json"))?;
        if login["OPENAI_API_KEY"].is_string() {
            return Ok(Some("API key"));
        }
        Ok(login["tokens"].is_object().then_some("ChatGPT"))
    }

    fn through_local_server(
        &self,
        route: &mut Route,
        id: &str,
        usual_port: &str,
    ) -> Result<(), UserError> {
        self.inputs.refuse_named_key(id)?;
        let usual = format!(
            "http://localhost:{}/v1",
            self.variables.get("CODEX_OSS_PORT").unwrap_or(usual_port)
        );
        let url = self.variables.get("CODEX_OSS_BASE_URL").unwrap_or(&usual);
        route.variables.set("CODEX_OSS_BASE_URL", url);
        route.send_to(url, "CODEX_OSS_BASE_URL")?;
        set_options(route, &json!({"model_provider": id}))
    }

    fn through_bedrock(&self, route: &mut Route, id: &str) -> Result<(), UserError> {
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
        route.send_to_either(
            provider.base_url.as_deref(),
            "the provider's base_url",
            &host,
        )?;
        set_options(
            route,
            &json!({"model_provider": id, "model_providers": {id: table}}),
        )
    }

    /// Returns the region.
    fn use_aws(&self, route: &mut Route, aws: &Aws) -> Result<String, UserError> {
        let machine = self.inputs.machine;
        let profile = AwsProfile::read(aws.profile.as_deref(), &self.variables, machine)?;
        match &aws.credential_export {
            Some(command) => {
                route.add_helper(self.helper("credential_export", command, Output::AwsCredentials))
            }
            None => profile.authorize(route, "Amazon Bedrock", &self.variables, machine)?,
        }
        Ok(aws
            .region
            .as_deref()
            .unwrap_or(profile.region(&self.variables))
            .to_owned())
    }

    fn helper(&self, setting: &'static str, auth: &AuthCommand, output: Output) -> Helper {
        let mut command = vec![auth.command.clone()];
        command.extend(auth.args.iter().cloned());
        let mut helper = Helper::new(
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

    /// Through a table of `model_providers`.
    fn through_provider(&self, route: &mut Route, id: &str) -> Result<(), UserError> {
        let Some(mut provider) = self.settings.model_providers.get(id).cloned() else {
            return Err(UserError::new(
                format!("its model_provider is `{id}`, which its config.toml does not define"),
                format!("add [model_providers.{id}] there"),
            ));
        };
        if let Some(key) = ["gateway_oauth", "credential_file"]
            .iter()
            .find(|key| provider.other.contains_key(**key))
        {
            return Err(UserError::new(
                format!("its provider `{id}` logs in through `{key}`, which a reviewer cannot use"),
                "give the provider an `env_key` or an `auth` command",
            ));
        }
        let setting = format!("model_providers.{id}.base_url");
        let url = provider.base_url.clone();
        if self.use_own_credentials(route, id, &mut provider)? || !provider.requires_openai_auth {
            if provider.env_key.as_deref() != self.inputs.key {
                self.inputs
                    .refuse_named_key(&format!("the provider `{id}`"))?;
            }
            provider.requires_openai_auth = false;
            route.send_to_either(url.as_deref(), &setting, "api.openai.com")?;
        } else {
            self.use_openai_login(route, url.as_deref(), &setting)?;
        }

        for name in provider.env_http_headers.values() {
            route.carry(&self.variables, &[name]);
        }
        for (number, (header, value)) in provider.http_headers.iter().enumerate() {
            let kind = if crate::reviewers::billing::is_key(header) {
                "TOKEN"
            } else {
                "HEADER"
            };
            let name = format!("CODEX_PROVIDER_{kind}_{number}");
            route.variables.set(&name, value);
            let is_overridden = provider
                .env_http_headers
                .get(header)
                .is_some_and(|own| self.variables.has(own));
            if !is_overridden {
                provider.env_http_headers.insert(header.clone(), name);
            }
        }
        provider.other.entry("name").or_insert_with(|| id.into());
        let table = toml::Value::try_from(&provider).map_err(unusable)?;
        set_options(route, &json!({"model_provider": PROVIDER}))?;
        route.args.extend([
            "-c".to_owned(),
            format!("model_providers.{PROVIDER}={table}"),
        ]);
        Ok(())
    }

    /// Whether the provider has credentials of its own. Those outrank Codex's login.
    fn use_own_credentials(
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
            // The variable's name need not say that it holds a secret.
            route
                .variables
                .set(TOKEN, self.variables.get(name).unwrap_or_default());
        } else if let Some(token) = &provider.experimental_bearer_token {
            route.variables.set(TOKEN, token);
            route.bill_key("Codex's config.toml");
            provider.env_key = Some(TOKEN.into());
        } else if let Some(auth) = &provider.auth {
            route.add_helper(self.helper(
                "the provider's auth command",
                auth,
                Output::Key(vec![TOKEN]),
            ));
            route.billing = Some(Billing::key(format!(
                "the key from the auth command of `{id}`"
            )));
            provider.env_key = Some(TOKEN.into());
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

/// The user's `config.toml`, with the profile and the options that the seat's `command` adds.
fn user_settings(inputs: &Inputs, folder: &Path) -> Result<Value, UserError> {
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
    for name in inputs.command_values(&["-p", "--profile"]) {
        merge(
            &mut settings,
            read_toml(&folder.join(format!("{name}.config.toml")))?,
        );
    }
    for option in inputs.command_values(&["-c", "--config"]) {
        let Some((key, text)) = option.split_once('=') else {
            continue;
        };
        // A value that is no TOML is a string.
        let quoted = format!("{key}={}", toml::Value::from(text));
        if let Ok(layer) = toml::from_str(option).or_else(|_| toml::from_str(&quoted)) {
            merge(&mut settings, layer);
        }
    }
    if inputs.seat.command.iter().any(|word| word == "--oss") {
        let named = inputs
            .command_values(&["--local-provider"])
            .pop()
            .map(Value::from);
        settings["model_provider"] = named
            .or(settings.get("oss_provider").cloned())
            .unwrap_or("ollama".into());
    }
    Ok(settings)
}

/// Adds a `-c` for each of `settings`.
fn set_options(route: &mut Route, settings: &Value) -> Result<(), UserError> {
    for (key, value) in settings.as_object().into_iter().flatten() {
        let value = toml::Value::try_from(value).map_err(unusable)?;
        route
            .args
            .extend(["-c".to_owned(), format!("{key}={value}")]);
    }
    Ok(())
}

fn unusable(error: toml::ser::Error) -> UserError {
    UserError::new(
        format!("its provider's settings cannot be handed on: {error}"),
        "check its config.toml",
    )
}
