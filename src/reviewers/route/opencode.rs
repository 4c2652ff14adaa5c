//! opencode's route.
//!
//! The model names the provider. It is the seat's, or else the one in the settings, or else the one
//! last used. The provider's server is its `baseURL` in the settings, or else the one in opencode's
//! catalogue.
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
use super::machine::{
    Machine, expand_strings, merge, only, parse_json, read_json, read_text, typed,
};
use super::{Inputs, Route, SettingsPlace};
use crate::model::{Billing, UserError};

/// The provider that stands for a seat's own `base_url`.
const SEAT_PROVIDER: &str = "server";

/// Providers with their hosts and the variables of their keys. Most of these hosts are not in
/// opencode's catalogue, but in the libraries that it calls them with.
const KNOWN_PROVIDERS: [(&str, &str, &str); 15] = [
    ("opencode", "opencode.ai", "OPENCODE_API_KEY"),
    ("anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY"),
    ("openai", "api.openai.com", "OPENAI_API_KEY"),
    (
        "google",
        "generativelanguage.googleapis.com",
        "GOOGLE_GENERATIVE_AI_API_KEY",
    ),
    (
        "github-copilot",
        "api.githubcopilot.com",
        "COPILOT_GITHUB_TOKEN",
    ),
    ("openrouter", "openrouter.ai", "OPENROUTER_API_KEY"),
    ("deepseek", "api.deepseek.com", "DEEPSEEK_API_KEY"),
    ("mistral", "api.mistral.ai", "MISTRAL_API_KEY"),
    ("xai", "api.x.ai", "XAI_API_KEY"),
    ("groq", "api.groq.com", "GROQ_API_KEY"),
    ("cerebras", "api.cerebras.ai", "CEREBRAS_API_KEY"),
    ("togetherai", "api.together.xyz", "TOGETHER_API_KEY"),
    ("deepinfra", "api.deepinfra.com", "DEEPINFRA_API_KEY"),
    ("perplexity", "api.perplexity.ai", "PERPLEXITY_API_KEY"),
    ("vercel", "ai-gateway.vercel.sh", "AI_GATEWAY_API_KEY"),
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

/// `model.json`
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

struct Setup<'a> {
    inputs: &'a Inputs<'a>,
    settings: Settings,
    logins: BTreeMap<String, Login>,
}

pub fn resolve(inputs: &Inputs) -> Result<Route, UserError> {
    let machine = inputs.machine;
    let logins = read_json(
        &machine
            .path_or("XDG_DATA_HOME", ".local/share")?
            .join("opencode/auth.json"),
    )?;
    let setup = Setup {
        inputs,
        settings: read_settings(machine)?,
        logins: typed(&logins, "its auth.json")?,
    };
    let mut route = Route {
        home_variable: Some("XDG_CONFIG_HOME"),
        ..Route::default()
    };
    let mut config = match inputs.base_url() {
        Some(url) => setup.through_seat_server(&mut route, url)?,
        None => setup.through_own_provider(&mut route)?,
    };
    // Without a sandbox it still reads `~/.opencode`.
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
    /// Returns the settings for the call.
    fn through_seat_server(&self, route: &mut Route, url: &str) -> Result<Value, UserError> {
        let Some(name) = &self.inputs.seat.model else {
            return Err(UserError::new(
                "it has a `base_url` and no model",
                "add model = \"NAME\"",
            ));
        };
        route.send_to(url, "base_url")?;
        let mut key = "none".to_owned();
        if let Some(variable) = self.inputs.key {
            route.use_key(&self.inputs.machine.shell, variable);
            key = format!("{{env:{variable}}}");
        }
        let model = format!("{SEAT_PROVIDER}/{name}");
        route.model = Some(model.clone());
        let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": key}, "models": {name: {}}});
        Ok(
            json!({"model": model, "enabled_providers": [SEAT_PROVIDER], "provider": {SEAT_PROVIDER: provider}}),
        )
    }

    /// Returns the settings for the call.
    fn through_own_provider(&self, route: &mut Route) -> Result<Value, UserError> {
        let model = self.choose_model()?;
        let (id, name) = match &model {
            Some(model) => model.split_once('/').unwrap_or((model, "")),
            None => (self.only_provider()?, ""),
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
        let own: Provider = typed(&entry, "its opencode.json")?;
        let listed = self.look_up(route, id)?;
        self.choose_server(route, id, name, &own, &listed)?;
        self.choose_credentials(route, id, &own, &listed)?;
        if let Some(options) = entry.get_mut("options").and_then(Value::as_object_mut) {
            // The route has the profile's credentials, and the sandbox lacks its files.
            options.remove("profile");
            if self.inputs.key.is_some() {
                options.remove("apiKey");
            }
        }
        if let Some(variable) = self.inputs.key.filter(|name| !name.starts_with("AWS_")) {
            entry["options"]["apiKey"] = format!("{{env:{variable}}}").into();
        }
        let mut config = json!({"enabled_providers": [id], "provider": {id: entry}});
        if let Some(model) = &model {
            config["model"] = model.as_str().into();
        }
        Ok(config)
    }

    fn is_enabled(&self, id: &str) -> bool {
        let is_listed = |list: &Vec<String>| list.iter().any(|listed| listed == id);
        self.settings
            .enabled_providers
            .as_ref()
            .is_none_or(is_listed)
            && !is_listed(&self.settings.disabled_providers)
    }

    fn choose_model(&self) -> Result<Option<String>, UserError> {
        if let Some(model) = self
            .inputs
            .seat
            .model
            .as_ref()
            .or(self.settings.model.as_ref())
        {
            return Ok(Some(model.clone()));
        }
        // The seat's key is not for whichever provider was used last.
        if self.inputs.key.is_some() {
            return Ok(None);
        }
        let path = self
            .inputs
            .machine
            .path_or("XDG_STATE_HOME", ".local/state")?
            .join("opencode/model.json");
        let history: History = typed(&read_json(&path)?, "its model.json")?;
        let is_usable = |id: &str| {
            let has_key =
                known_provider(id).is_some_and(|(_, key)| self.inputs.machine.shell.has(key));
            self.is_enabled(id)
                && (has_key
                    || self.logins.contains_key(id)
                    || self.settings.provider.contains_key(id))
        };
        let recent = history
            .recent
            .into_iter()
            .find(|recent| is_usable(&recent.provider));
        Ok(recent.map(|recent| format!("{}/{}", recent.provider, recent.model)))
    }

    /// With no model chosen, it prefers the providers in its settings, and ends at its maker's free
    /// models.
    fn only_provider(&self) -> Result<&str, UserError> {
        let mut ids: BTreeSet<&str> = self.settings.provider.keys().map(String::as_str).collect();
        if let Some(key) = self.inputs.key.filter(|_| ids.is_empty()) {
            ids.extend(
                KNOWN_PROVIDERS
                    .iter()
                    .filter(|(_, _, own)| *own == key)
                    .map(|(id, ..)| *id),
            );
        } else if ids.is_empty() {
            ids.extend(
                self.logins
                    .iter()
                    .filter(|(_, login)| login.kind != "wellknown")
                    .map(|(id, _)| id.as_str()),
            );
        }
        ids.retain(|id| self.is_enabled(id));
        match Vec::from_iter(ids)[..] {
            [id] => Ok(id),
            [] if self.inputs.key.is_none() => Ok("opencode"),
            _ => Err(UserError::new(
                "no model is chosen, so it is not known which provider would get the code",
                "set `model`, as \"provider/model\"",
            )),
        }
    }

    /// The provider in the catalogue that opencode has downloaded. The call is given the same
    /// catalogue.
    fn look_up(&self, route: &mut Route, id: &str) -> Result<Provider, UserError> {
        let machine = self.inputs.machine;
        let usual = machine
            .path_or("XDG_CACHE_HOME", ".cache")?
            .join("opencode/models.json");
        let path = machine.path_in("OPENCODE_MODELS_PATH")?.unwrap_or(usual);
        let text = read_text(&path)?.unwrap_or_default();
        // opencode also does without a catalogue that is missing or broken.
        let Ok(mut catalogue) = serde_json::from_str::<BTreeMap<String, Provider>>(&text) else {
            return Ok(Provider::default());
        };
        route
            .variables
            .set("OPENCODE_MODELS_PATH", &path.to_string_lossy());
        route.read.push(path);
        Ok(catalogue.remove(id).unwrap_or_default())
    }

    fn choose_server(
        &self,
        route: &mut Route,
        id: &str,
        model: &str,
        own: &Provider,
        listed: &Provider,
    ) -> Result<(), UserError> {
        let shell = &self.inputs.machine.shell;
        let setting = format!("the baseURL of its provider `{id}`");
        let login = self.logins.get(id).filter(|_| self.inputs.key.is_none());
        let base_url = own
            .options
            .endpoint
            .as_deref()
            .or(own.options.base_url.as_deref());
        if id == "openai" && login.is_some_and(|login| login.kind == "oauth") {
            // With this login it sends every request to ChatGPT, whatever the settings say.
            route.allow(&["auth.openai.com"]);
            return route.send_to_vendor("chatgpt.com");
        }
        if let Some(url) = base_url
            .filter(|url| !url.is_empty())
            .or(own.server_of(model))
        {
            let vendor = known_provider(id).map_or("", |(host, _)| host);
            let url = self.fill_in(route, url);
            return route.send_to_either(Some(&url), &setting, vendor);
        }
        if own.options.base_url.is_some() {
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
            route.carry(shell, &[variable]);
            return route.send_to_either(
                Some(url),
                variable,
                known_provider(id).map_or("", |(host, _)| host),
            );
        }
        if let Some(host) = self.built_in_host(route, id, own, login)? {
            return route.send_to_vendor(&host);
        }
        if let Some(url) = listed.server_of(model) {
            // The catalogue is not the user's choice, so its servers are not taken for gateways.
            let endpoint = super::parse_url(&self.fill_in(route, url), &setting)?.endpoint;
            if endpoint.is_loopback() {
                return route.send_to(url, &setting);
            }
            return route.send_to_vendor(&endpoint.to_string());
        }
        match known_provider(id) {
            Some((host, _)) => route.send_to_vendor(host),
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
        own: &Provider,
        login: Option<&Login>,
    ) -> Result<Option<String>, UserError> {
        let shell = &self.inputs.machine.shell;
        let host = match id {
            "amazon-bedrock" => {
                let region = own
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
                let location = own
                    .options
                    .location
                    .as_deref()
                    .or(shell.first(&variables))
                    .unwrap_or("global");
                for name in variables {
                    route.variables.set(name, location);
                }
                vertex_host(location)
            }
            "azure" => {
                let resource = own.options.resource_name.as_deref();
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
                    route.allow(&["*.githubcopilot.com"]);
                    "githubcopilot.com".into()
                }
            },
            _ => return Ok(None),
        };
        Ok(Some(host))
    }

    /// Replaces each `${NAME}` in an address, as opencode does, and passes those variables on.
    fn fill_in(&self, route: &mut Route, url: &str) -> String {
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
        own: &Provider,
        listed: &Provider,
    ) -> Result<(), UserError> {
        let machine = self.inputs.machine;
        let login = self.logins.get(id);
        if id == "amazon-bedrock" {
            route.carry(&machine.shell, &["AWS_REGION"]);
            if login.is_none() {
                let profile =
                    AwsProfile::read(own.options.profile.as_deref(), &machine.shell, machine)?;
                route.billing = Some(Billing::key("your Amazon Bedrock account"));
                return profile.authorize(route, "Amazon Bedrock", &machine.shell, machine);
            }
        }
        if id.starts_with("google-vertex") {
            route.billing = Some(Billing::key("your Google Vertex AI account"));
            route.carry(&machine.shell, &["GOOGLE_VERTEX_PROJECT", "GCP_PROJECT"]);
            return authorize_google(route, "Google Vertex AI", &machine.shell, machine);
        }

        let mut names: Vec<&str> = own
            .env
            .iter()
            .chain(&listed.env)
            .map(String::as_str)
            .collect();
        names.extend(known_provider(id).map(|(_, key)| key));
        // The catalogue lists the forge's own token for Copilot, and no reviewer gets that.
        names.retain(|name| {
            crate::reviewers::billing::is_key(name)
                && !crate::config::TOKEN_VARIABLES.contains(name)
        });
        if let Some(name) = self.inputs.key {
            route.use_key(&machine.shell, name);
        } else if login.is_some_and(|login| login.kind == "oauth") {
            route.uses_login = true;
            route.billing = Some(Billing::subscription(format!(
                "your {id} subscription in opencode"
            )));
        } else if own
            .options
            .api_key
            .as_ref()
            .is_some_and(|key| !key.is_empty())
        {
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

/// Its host, and the variable of its key.
fn known_provider(id: &str) -> Option<(&'static str, &'static str)> {
    KNOWN_PROVIDERS
        .iter()
        .find(|(known, ..)| *known == id)
        .map(|(_, host, key)| (*host, *key))
}

/// Every layer but the repository's, in opencode's own order.
fn read_settings(machine: &Machine) -> Result<Settings, UserError> {
    let in_folder = |folder: &Path| [folder.join("opencode.json"), folder.join("opencode.jsonc")];
    let global = machine
        .path_or("XDG_CONFIG_HOME", ".config")?
        .join("opencode");
    let mut paths = vec![global.join("config.json")];
    paths.extend(in_folder(&global));
    paths.extend(machine.path_in("OPENCODE_CONFIG")?);
    paths.extend(in_folder(&machine.home.join(".opencode")));
    if let Some(folder) = machine.path_in("OPENCODE_CONFIG_DIR")? {
        paths.extend(in_folder(&folder));
    }

    let mut merged = json!({});
    let mut add = |layer: Value, folder: &Path| {
        let mut route = only(
            &layer,
            &[
                "model",
                "provider",
                "enabled_providers",
                "disabled_providers",
            ],
        );
        expand_strings(&mut route, &|text| substitute(text, folder, machine))?;
        merge(&mut merged, route);
        merge(&mut merged, only(&layer, &["mcp"]));
        Ok::<_, UserError>(())
    };
    for path in paths {
        add(read_json(&path)?, path.parent().unwrap_or(&path))?;
    }
    if let Some(text) = machine.shell.get("OPENCODE_CONFIG_CONTENT") {
        add(parse_json(text, "OPENCODE_CONFIG_CONTENT")?, &machine.home)?;
    }
    let managed = machine.system_folder("opencode", "opencode");
    for path in in_folder(&managed) {
        add(read_json(&path)?, &managed)?;
    }
    typed(&merged, "its opencode.json")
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
            let path = name
                .strip_prefix("~/")
                .map_or_else(|| folder.join(name), |rest| machine.home.join(rest));
            let missing =
                || super::machine::unreadable(&path.display().to_string(), "there is no such file");
            read_text(&path)?.ok_or_else(missing)?.trim().to_owned()
        };
        result = result.replace(&reference[0], &value);
    }
    Ok(result)
}
