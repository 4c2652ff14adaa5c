//! opencode's route.
//!
//! The model names the provider. It is the reviewer's, or else the one in the settings, or else the
//! one last used. The provider's server is its `baseURL` in the settings, or else the one in
//! opencode's catalogue.
//!
//! The agent is given that provider alone, in place of the user's settings, so it cannot fall back
//! to another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cloud::{AwsProfile, authorize_google, vertex_host};
use super::machine::Machine;
use super::settings_files::{
    deserialize_settings, expand_strings, merge, parse_json, pick_keys, read_json, read_text,
    unreadable_error,
};
use super::{Route, RouteInputs, SettingsPlace, parse_url};
use crate::config::TOKEN_VARIABLES;
use crate::model::{Billing, UserError};
use crate::reviewers::secrets::is_secret_name;

/// The provider that stands for a reviewer's own `base_url`.
const BASE_URL_PROVIDER: &str = "server";

struct KnownProvider {
    id: &'static str,
    host: &'static str,
    key_variable: &'static str,
}

/// Providers with fixed hosts. Most of these hosts come from opencode's client libraries, and are
/// missing from its catalogue.
static KNOWN_PROVIDERS: [KnownProvider; 15] = [
    KnownProvider {
        id: "opencode",
        host: "opencode.ai",
        key_variable: "OPENCODE_API_KEY",
    },
    KnownProvider {
        id: "anthropic",
        host: "api.anthropic.com",
        key_variable: "ANTHROPIC_API_KEY",
    },
    KnownProvider {
        id: "openai",
        host: "api.openai.com",
        key_variable: "OPENAI_API_KEY",
    },
    KnownProvider {
        id: "google",
        host: "generativelanguage.googleapis.com",
        key_variable: "GOOGLE_GENERATIVE_AI_API_KEY",
    },
    KnownProvider {
        id: "github-copilot",
        host: "api.githubcopilot.com",
        key_variable: "COPILOT_GITHUB_TOKEN",
    },
    KnownProvider {
        id: "openrouter",
        host: "openrouter.ai",
        key_variable: "OPENROUTER_API_KEY",
    },
    KnownProvider {
        id: "deepseek",
        host: "api.deepseek.com",
        key_variable: "DEEPSEEK_API_KEY",
    },
    KnownProvider {
        id: "mistral",
        host: "api.mistral.ai",
        key_variable: "MISTRAL_API_KEY",
    },
    KnownProvider {
        id: "xai",
        host: "api.x.ai",
        key_variable: "XAI_API_KEY",
    },
    KnownProvider {
        id: "groq",
        host: "api.groq.com",
        key_variable: "GROQ_API_KEY",
    },
    KnownProvider {
        id: "cerebras",
        host: "api.cerebras.ai",
        key_variable: "CEREBRAS_API_KEY",
    },
    KnownProvider {
        id: "togetherai",
        host: "api.together.xyz",
        key_variable: "TOGETHER_API_KEY",
    },
    KnownProvider {
        id: "deepinfra",
        host: "api.deepinfra.com",
        key_variable: "DEEPINFRA_API_KEY",
    },
    KnownProvider {
        id: "perplexity",
        host: "api.perplexity.ai",
        key_variable: "PERPLEXITY_API_KEY",
    },
    KnownProvider {
        id: "vercel",
        host: "ai-gateway.vercel.sh",
        key_variable: "AI_GATEWAY_API_KEY",
    },
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    model: Option<String>,
    provider: BTreeMap<String, Value>,
    enabled_providers: Option<Vec<String>>,
    disabled_providers: Vec<String>,
    mcp: BTreeMap<String, Value>,
}

/// A provider, in the settings or in the catalogue.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    api: Option<String>,
    env: Vec<String>,
    options: Options,
    models: BTreeMap<String, Model>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    #[serde(rename = "baseURL")]
    base_url: Option<String>,
    endpoint: Option<String>,
    api_key: Option<String>,
    region: Option<String>,
    profile: Option<String>,
    location: Option<String>,
    resource_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Model {
    provider: ModelServer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelServer {
    api: Option<String>,
}

/// An entry of `auth.json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Login {
    #[serde(rename = "type")]
    kind: String,
    enterprise_url: Option<String>,
    metadata: Options,
}

/// What `model.json` holds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct History {
    recent: Vec<RecentModel>,
}

#[derive(Deserialize)]
struct RecentModel {
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    model: String,
}

/// Everything that determines the route, read from the shell and from the agent's own files.
struct Setup<'a> {
    inputs: &'a RouteInputs<'a>,
    settings: Settings,
    logins: BTreeMap<String, Login>,
}

pub fn resolve(inputs: &RouteInputs) -> Result<Route, UserError> {
    let machine = inputs.machine;
    let data_home = machine.path_in_variable_or("XDG_DATA_HOME", ".local/share")?;
    let logins = read_json(&data_home.join("opencode/auth.json"))?;
    let setup = Setup {
        inputs,
        settings: read_settings(machine)?,
        logins: deserialize_settings(&logins, "its auth.json")?,
    };
    let mut route = Route::with_private_home("XDG_CONFIG_HOME");
    let mut config = match inputs.base_url() {
        Some(url) => setup.use_base_url(&mut route, url)?,
        None => setup.use_configured_provider(&mut route)?,
    };
    // Disable the user's MCP servers, since without a sandbox opencode still reads `~/.opencode`.
    for name in setup.settings.mcp.keys() {
        config["mcp"][name] = json!({"enabled": false});
    }
    route.variables.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    if !route.uses_login {
        route.variables.set("OPENCODE_AUTH_CONTENT", "{}");
    }
    route.settings = Some((SettingsPlace::Variable("OPENCODE_CONFIG_CONTENT"), config));
    Ok(route)
}

impl Setup<'_> {
    /// Sends the code to the reviewer's own `base_url`. Returns the settings for the call.
    fn use_base_url(&self, route: &mut Route, url: &str) -> Result<Value, UserError> {
        let Some(name) = &self.inputs.reviewer.model else {
            return Err(UserError::new(
                "it has a `base_url` and no model",
                "add model = \"NAME\"",
            ));
        };
        route.send_to_url(url, "base_url")?;
        let mut key = "none".to_owned();
        if let Some(variable) = self.inputs.key_variable {
            route.use_key(&self.inputs.machine.shell, variable);
            key = format!("{{env:{variable}}}");
        }
        let model = format!("{BASE_URL_PROVIDER}/{name}");
        route.model = Some(model.clone());
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": key},
            "models": {name: {}},
        });
        Ok(json!({
            "model": model,
            "enabled_providers": [BASE_URL_PROVIDER],
            "provider": {BASE_URL_PROVIDER: provider},
        }))
    }

    /// Sends the code to the provider that opencode would choose. Returns the settings for the
    /// call.
    fn use_configured_provider(&self, route: &mut Route) -> Result<Value, UserError> {
        let model = self.choose_model()?;
        let (id, name) = match &model {
            Some(model) => model.split_once('/').unwrap_or((model, "")),
            None => (self.default_provider()?, ""),
        };
        if !self.is_enabled(id) {
            return Err(UserError::new(
                format!("its settings turn off the provider `{id}`"),
                "choose another model",
            ));
        }
        let mut entry = self
            .settings
            .provider
            .get(id)
            .cloned()
            .unwrap_or_else(|| json!({}));
        let configured: Provider = deserialize_settings(&entry, "its opencode.json")?;
        let catalogued = self.find_in_catalogue(route, id)?;
        self.choose_server(route, id, name, &configured, &catalogued)?;
        self.choose_credentials(route, id, &configured, &catalogued)?;
        if let Some(options) = entry.get_mut("options").and_then(Value::as_object_mut) {
            // The route has the profile's credentials, and the sandbox lacks its files.
            options.remove("profile");
            if self.inputs.key_variable.is_some() {
                options.remove("apiKey");
            }
        }
        if let Some(variable) = self.inputs.key_variable
            && !variable.starts_with("AWS_")
        {
            entry["options"]["apiKey"] = format!("{{env:{variable}}}").into();
        }
        let mut config = json!({"enabled_providers": [id], "provider": {id: entry}});
        if let Some(model) = &model {
            config["model"] = model.as_str().into();
        }
        Ok(config)
    }

    fn is_enabled(&self, id: &str) -> bool {
        let is_listed = |list: &[String]| list.iter().any(|item| item == id);
        let enabled = self.settings.enabled_providers.as_deref();
        enabled.is_none_or(is_listed) && !is_listed(&self.settings.disabled_providers)
    }

    fn choose_model(&self) -> Result<Option<String>, UserError> {
        let reviewers_model = self.inputs.reviewer.model.as_ref();
        if let Some(model) = reviewers_model.or(self.settings.model.as_ref()) {
            return Ok(Some(model.clone()));
        }
        // Do not fall back to the last-used provider, since the reviewer's key may be for another.
        if self.inputs.key_variable.is_some() {
            return Ok(None);
        }
        let path = self
            .inputs
            .machine
            .path_in_variable_or("XDG_STATE_HOME", ".local/state")?
            .join("opencode/model.json");
        let history: History = deserialize_settings(&read_json(&path)?, "its model.json")?;
        let shell = &self.inputs.machine.shell;
        let is_usable = |id: &str| {
            let has_key = known_provider(id).is_some_and(|known| shell.has(known.key_variable));
            let is_set_up = self.logins.contains_key(id) || self.settings.provider.contains_key(id);
            self.is_enabled(id) && (has_key || is_set_up)
        };
        let recent = history
            .recent
            .into_iter()
            .find(|recent| is_usable(&recent.provider));
        Ok(recent.map(|recent| format!("{}/{}", recent.provider, recent.model)))
    }

    /// Returns the provider that opencode uses when no model is chosen: one from its settings, else
    /// one with credentials, else opencode's own free models. Fails if there are several.
    fn default_provider(&self) -> Result<&str, UserError> {
        let mut ids: BTreeSet<&str> = self.settings.provider.keys().map(String::as_str).collect();
        if ids.is_empty() {
            ids = self.providers_with_credentials();
        }
        ids.retain(|id| self.is_enabled(id));
        match Vec::from_iter(ids)[..] {
            [id] => Ok(id),
            [] if self.inputs.key_variable.is_none() => Ok("opencode"),
            _ => Err(UserError::new(
                "no model is chosen, so it is not known which provider would get the code",
                "set `model`, as \"provider/model\"",
            )),
        }
    }

    /// The providers that the reviewer's key is for, or else those that the user has logged in to.
    fn providers_with_credentials(&self) -> BTreeSet<&str> {
        match self.inputs.key_variable {
            Some(variable) => KNOWN_PROVIDERS
                .iter()
                .filter(|known| known.key_variable == variable)
                .map(|known| known.id)
                .collect(),
            None => self
                .logins
                .iter()
                .filter(|(_, login)| login.kind != "wellknown")
                .map(|(id, _)| id.as_str())
                .collect(),
        }
    }

    /// Finds the provider in the catalogue that opencode has downloaded. The call is given the same
    /// catalogue.
    fn find_in_catalogue(&self, route: &mut Route, id: &str) -> Result<Provider, UserError> {
        let machine = self.inputs.machine;
        let default_path = machine
            .path_in_variable_or("XDG_CACHE_HOME", ".cache")?
            .join("opencode/models.json");
        let path = machine
            .path_in_variable("OPENCODE_MODELS_PATH")?
            .unwrap_or(default_path);
        let text = read_text(&path)?.unwrap_or_default();
        // Like opencode, ignore a missing or broken catalogue.
        let Ok(mut catalogue) = serde_json::from_str::<BTreeMap<String, Provider>>(&text) else {
            return Ok(Provider::default());
        };
        route
            .variables
            .set("OPENCODE_MODELS_PATH", &path.to_string_lossy());
        route.readable_files.push(path);
        Ok(catalogue.remove(id).unwrap_or_default())
    }

    fn choose_server(
        &self,
        route: &mut Route,
        id: &str,
        model: &str,
        configured: &Provider,
        catalogued: &Provider,
    ) -> Result<(), UserError> {
        let shell = &self.inputs.machine.shell;
        let setting = format!("the baseURL of its provider `{id}`");
        let vendor_host = known_provider(id).map_or("", |known| known.host);
        // A key that the reviewer names takes the place of the login.
        let login = match self.inputs.key_variable {
            Some(_) => None,
            None => self.logins.get(id),
        };
        let base_url = configured
            .options
            .endpoint
            .as_deref()
            .or(configured.options.base_url.as_deref());
        if id == "openai" && login.is_some_and(|login| login.kind == "oauth") {
            // With this login opencode sends every request to ChatGPT, whatever the settings say.
            route.allow_hosts(&["auth.openai.com"]);
            return route.send_to_vendor("chatgpt.com");
        }
        let base_url = base_url.filter(|url| !url.is_empty());
        if let Some(url) = base_url.or(configured.server_of(model)) {
            let url = self.expand_variables(route, url);
            return route.send_to_url_or_vendor(Some(&url), &setting, vendor_host);
        }
        if configured.options.base_url.is_some() {
            return Err(UserError::new(
                format!("{setting} is empty"),
                "set the variable that it names",
            ));
        }
        if let Some((url, _)) = self
            .logins
            .iter()
            .find(|(_, login)| login.kind == "wellknown")
        {
            return Err(UserError::new(
                format!("it takes its providers from {url}, which a reviewer cannot ask"),
                format!("set {setting} in your own opencode.json"),
            ));
        }
        let variable = match id {
            "anthropic" => "ANTHROPIC_BASE_URL",
            "openai" => "OPENAI_BASE_URL",
            _ => "",
        };
        if let Some(url) = shell.get(variable) {
            route.forward(shell, &[variable]);
            return route.send_to_url_or_vendor(Some(url), variable, vendor_host);
        }
        if let Some(host) = self.built_in_host(route, id, configured, login)? {
            return route.send_to_vendor(&host);
        }
        if let Some(url) = catalogued.server_of(model) {
            // The catalogue is not the user's choice, so its servers are not taken for gateways.
            let endpoint = parse_url(&self.expand_variables(route, url), &setting)?.endpoint;
            if endpoint.is_loopback() {
                return route.send_to_url(url, &setting);
            }
            return route.send_to_vendor(&endpoint.to_string());
        }
        match known_provider(id) {
            Some(known) => route.send_to_vendor(known.host),
            None => Err(UserError::new(
                format!("it is not known which host its provider `{id}` sends the code to"),
                format!("run `opencode models --refresh`, or set {setting}"),
            )),
        }
    }

    /// The host of a provider that has one for each region or customer.
    fn built_in_host(
        &self,
        route: &mut Route,
        id: &str,
        configured: &Provider,
        login: Option<&Login>,
    ) -> Result<Option<String>, UserError> {
        let shell = &self.inputs.machine.shell;
        let host = match id {
            "amazon-bedrock" => {
                let region = configured
                    .options
                    .region
                    .as_deref()
                    .or(shell.get("AWS_REGION"))
                    .unwrap_or("us-east-1");
                format!("bedrock-runtime.{region}.amazonaws.com")
            }
            "google-vertex" | "google-vertex-anthropic" => {
                let variables = [
                    "GOOGLE_VERTEX_LOCATION",
                    "GOOGLE_CLOUD_LOCATION",
                    "VERTEX_LOCATION",
                ];
                let location = configured
                    .options
                    .location
                    .as_deref()
                    .or(shell.first_of(&variables))
                    .unwrap_or("global");
                for name in variables {
                    route.variables.set(name, location);
                }
                vertex_host(location)
            }
            "azure" => {
                let resource = configured.options.resource_name.as_deref();
                let resource =
                    resource.or(login.and_then(|login| login.metadata.resource_name.as_deref()));
                let resource = resource
                    .or(shell.get("AZURE_RESOURCE_NAME"))
                    .ok_or_else(|| {
                        UserError::new(
                            "it is set up for Azure, but no resource is named",
                            "set AZURE_RESOURCE_NAME",
                        )
                    })?;
                route.variables.set("AZURE_RESOURCE_NAME", resource);
                format!("{resource}.openai.azure.com")
            }
            "github-copilot" => match login.and_then(|login| login.enterprise_url.as_deref()) {
                Some(url) => format!(
                    "copilot-api.{}",
                    url.trim_start_matches("https://").trim_end_matches('/')
                ),
                None => {
                    route.allow_hosts(&["*.githubcopilot.com"]);
                    "githubcopilot.com".into()
                }
            },
            _ => return Ok(None),
        };
        Ok(Some(host))
    }

    /// Replaces each `${NAME}` in an address, as opencode does, and passes those variables on.
    fn expand_variables(&self, route: &mut Route, url: &str) -> String {
        let mut url = url.to_owned();
        for (name, value) in self.inputs.machine.shell.iter() {
            let reference = format!("${{{name}}}");
            if url.contains(&reference) {
                url = url.replace(&reference, value);
                route.variables.set(name, value);
            }
        }
        url
    }

    fn choose_credentials(
        &self,
        route: &mut Route,
        id: &str,
        configured: &Provider,
        catalogued: &Provider,
    ) -> Result<(), UserError> {
        let machine = self.inputs.machine;
        let login = self.logins.get(id);
        if id == "amazon-bedrock" {
            route.forward(&machine.shell, &["AWS_REGION"]);
            if login.is_none() {
                let profile = AwsProfile::read(
                    configured.options.profile.as_deref(),
                    &machine.shell,
                    machine,
                )?;
                route.billing = Some(Billing::key("your Amazon Bedrock account"));
                return profile.authorize(route, "Amazon Bedrock", &machine.shell, machine);
            }
        }
        if id.starts_with("google-vertex") {
            route.billing = Some(Billing::key("your Google Vertex AI account"));
            route.forward(&machine.shell, &["GOOGLE_VERTEX_PROJECT", "GCP_PROJECT"]);
            return authorize_google(route, "Google Vertex AI", &machine.shell, machine);
        }

        let mut names: Vec<&str> = configured
            .env
            .iter()
            .chain(&catalogued.env)
            .map(String::as_str)
            .collect();
        if let Some(known) = known_provider(id) {
            names.push(known.key_variable);
        }
        // The catalogue lists the forge's own token for Copilot, and no reviewer gets that.
        names.retain(|name| is_secret_name(name) && !TOKEN_VARIABLES.contains(name));
        let has_key_in_settings = configured
            .options
            .api_key
            .as_ref()
            .is_some_and(|key| !key.is_empty());
        if let Some(name) = self.inputs.key_variable {
            route.use_key(&machine.shell, name);
        } else if login.is_some_and(|login| login.kind == "oauth") {
            route.uses_login = true;
            route.billing = Some(Billing::subscription(format!(
                "your {id} subscription in opencode"
            )));
        } else if has_key_in_settings {
            route.bill_key("opencode's settings");
        } else if login.is_some() {
            route.uses_login = true;
            route.billing = Some(Billing::key(format!("the {id} key stored in opencode")));
        } else if let Some(name) = names.into_iter().find(|name| machine.shell.has(name)) {
            route.use_key(&machine.shell, name);
        }
        Ok(())
    }
}

impl Provider {
    fn server_of(&self, model: &str) -> Option<&str> {
        self.models
            .get(model)
            .and_then(|model| model.provider.api.as_deref())
            .or(self.api.as_deref())
    }
}

fn known_provider(id: &str) -> Option<&'static KnownProvider> {
    KNOWN_PROVIDERS.iter().find(|known| known.id == id)
}

/// Merges every layer but the repository's, in opencode's own order.
fn read_settings(machine: &Machine) -> Result<Settings, UserError> {
    let files_in = |folder: &Path| [folder.join("opencode.json"), folder.join("opencode.jsonc")];
    let global = machine
        .path_in_variable_or("XDG_CONFIG_HOME", ".config")?
        .join("opencode");
    let mut paths = vec![global.join("config.json")];
    paths.extend(files_in(&global));
    paths.extend(machine.path_in_variable("OPENCODE_CONFIG")?);
    paths.extend(files_in(&machine.home.join(".opencode")));
    if let Some(folder) = machine.path_in_variable("OPENCODE_CONFIG_DIR")? {
        paths.extend(files_in(&folder));
    }

    let mut merged = json!({});
    for path in paths {
        let folder = path.parent().unwrap_or(&path);
        add_layer(&mut merged, &read_json(&path)?, folder, machine)?;
    }
    if let Some(text) = machine.shell.get("OPENCODE_CONFIG_CONTENT") {
        let layer = parse_json(text, "OPENCODE_CONFIG_CONTENT")?;
        add_layer(&mut merged, &layer, &machine.home, machine)?;
    }
    let managed = machine.system_folder("opencode", "opencode");
    for path in files_in(&managed) {
        add_layer(&mut merged, &read_json(&path)?, &managed, machine)?;
    }
    deserialize_settings(&merged, "its opencode.json")
}

/// Merges one settings file into `merged`. Its relative paths start from `folder`.
fn add_layer(
    merged: &mut Value,
    layer: &Value,
    folder: &Path,
    machine: &Machine,
) -> Result<(), UserError> {
    let route_keys = [
        "model",
        "provider",
        "enabled_providers",
        "disabled_providers",
    ];
    let mut route_settings = pick_keys(layer, &route_keys);
    expand_strings(&mut route_settings, &|text| {
        substitute(text, folder, machine)
    })?;
    merge(merged, route_settings);
    merge(merged, pick_keys(layer, &["mcp"]));
    Ok(())
}

/// Replaces `{env:NAME}` and `{file:PATH}`, since the call has neither the shell nor the file.
fn substitute(text: &str, folder: &Path, machine: &Machine) -> Result<String, UserError> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{(env|file):([^}]+)\}").expect("the pattern is valid"));
    let mut result = text.to_owned();
    for reference in REFERENCE.captures_iter(text) {
        let name = &reference[2];
        let value = if &reference[1] == "env" {
            machine.shell.get(name).unwrap_or_default().to_owned()
        } else {
            let path = match name.strip_prefix("~/") {
                Some(rest) => machine.home.join(rest),
                None => folder.join(name),
            };
            let Some(content) = read_text(&path)? else {
                return Err(unreadable_error(path.display(), "there is no such file"));
            };
            content.trim().to_owned()
        };
        result = result.replace(&reference[0], &value);
    }
    Ok(result)
}
