//! Qwen Code's route.
//!
//! `security.auth.selectedType` chooses the protocol, or else a full set of variables does. The
//! server and the key come from the model's entry in `modelProviders`, then from variables, then
//! from `security.auth`. The shell outranks its `.env` files, and those outrank the `env` of its
//! settings.
//!
//! It runs in a private home, whose settings name that one server and model.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::machine::Machine;
use super::settings_files::{
    deserialize_settings, expand_strings, merge, pick_keys, read_dotenv, read_json,
};
use super::variables::Variables;
use super::{Route, RouteInputs, SettingsPlace};
use crate::model::UserError;

const OAUTH: &str = "qwen-oauth";

struct Protocol {
    name: &'static str,
    key_variable: &'static str,
    url_variable: Option<&'static str>,
    model_variables: &'static [&'static str],
    default_host: &'static str,
}

/// The protocols, in the order in which Qwen Code looks for their variables.
static PROTOCOLS: [Protocol; 4] = [
    Protocol {
        name: "openai",
        key_variable: "OPENAI_API_KEY",
        url_variable: Some("OPENAI_BASE_URL"),
        model_variables: &["OPENAI_MODEL", "QWEN_MODEL"],
        default_host: "dashscope.aliyuncs.com",
    },
    Protocol {
        name: "gemini",
        key_variable: "GEMINI_API_KEY",
        url_variable: None,
        model_variables: &["GEMINI_MODEL"],
        default_host: "generativelanguage.googleapis.com",
    },
    Protocol {
        name: "anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: Some("ANTHROPIC_BASE_URL"),
        model_variables: &["ANTHROPIC_MODEL"],
        default_host: "api.anthropic.com",
    },
    Protocol {
        name: "openai-responses",
        key_variable: "OPENAI_API_KEY",
        url_variable: Some("OPENAI_BASE_URL"),
        model_variables: &["OPENAI_MODEL"],
        default_host: "api.openai.com",
    },
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    security: Security,
    model: Model,
    model_providers: BTreeMap<String, Vec<ProviderModel>>,
    provider_protocol: BTreeMap<String, String>,
    proxy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Security {
    auth: Auth,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Auth {
    selected_type: Option<String>,
    api_key: Option<String>,
    base_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Model {
    name: Option<String>,
    /// Tells apart two entries of `modelProviders` with the same id.
    base_url: Option<String>,
    generation_config: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProviderModel {
    id: String,
    base_url: Option<String>,
    env_key: Option<String>,
    wire_api: Option<String>,
    generation_config: Option<Value>,
}

/// The protocol and the model that a call uses.
struct Choice<'a> {
    protocol: &'static Protocol,
    model: Option<String>,
    /// The model's entry in `modelProviders`, if it has one.
    entry: Option<&'a ProviderModel>,
}

pub fn resolve(inputs: &RouteInputs) -> Result<Route, UserError> {
    let folder = inputs.machine.path_in_variable_or("QWEN_HOME", ".qwen")?;
    let (settings, mut variables) = match inputs.base_url() {
        Some(url) => {
            let mut variables = inputs.reviewer_variables();
            variables.set("OPENAI_BASE_URL", url);
            (Settings::default(), variables)
        }
        None => read_settings(inputs.machine, &folder)?,
    };
    let mut route = Route::with_private_home("QWEN_HOME");
    let Some(selected) = choose_protocol(inputs, &settings, &variables, &folder)? else {
        // With nothing configured, Qwen Code reports a missing login before it sends anything.
        route.send_to_vendor(PROTOCOLS[0].default_host)?;
        return Ok(route);
    };
    let choice = choose_model(inputs, &settings, &variables, selected)?;
    let protocol = choice.protocol;

    let url = choice.server_url(&settings, &variables);
    route.send_to_url_or_vendor(url, "the baseUrl of its model", protocol.default_host)?;
    if let Some(url) = url
        && let Some(name) = protocol.url_variable
    {
        route.variables.set(name, url);
    }
    add_key(&mut route, inputs, &settings, &variables, &choice)?;

    let private_settings = choice.private_settings(&settings, url);
    route.settings = Some((SettingsPlace::File("settings.json"), private_settings));
    route.args = vec!["--auth-type".into(), protocol.name.into()];
    if let Some(proxy) = &settings.proxy {
        variables.set("HTTPS_PROXY", proxy);
    }
    route.forward_network_settings(&variables, inputs)?;
    Ok(route)
}

/// Chooses the model and protocol. The model's entry may override the `selected` protocol.
fn choose_model<'a>(
    inputs: &RouteInputs,
    settings: &'a Settings,
    variables: &Variables,
    selected: &str,
) -> Result<Choice<'a>, UserError> {
    let mut protocol = protocol_named(selected)?;
    let reviewers_model = inputs.reviewer.model.as_deref();
    let model = reviewers_model
        .or(settings.model.name.as_deref())
        .or(variables.first_of(protocol.model_variables));
    let mut entry = None;
    if let Some(model) = model
        && let Some((name, found)) = settings.find_entry(selected, model, reviewers_model.is_none())
    {
        protocol = protocol_named(name)?;
        entry = Some(found);
    }
    Ok(Choice {
        protocol,
        model: model.map(str::to_owned),
        entry,
    })
}

impl<'a> Choice<'a> {
    /// Returns the server's URL, or None to use the protocol's default host.
    fn server_url(&self, settings: &'a Settings, variables: &'a Variables) -> Option<&'a str> {
        let from_entry = self.entry.and_then(|entry| entry.base_url.as_deref());
        let from_variable = self
            .protocol
            .url_variable
            .and_then(|name| variables.get(name));
        let from_settings = settings.security.auth.base_url.as_deref();
        let url = from_entry.or(from_variable).or(from_settings);
        url.filter(|url| !url.is_empty())
    }

    /// The `settings.json` of the private home.
    fn private_settings(&self, settings: &Settings, url: Option<&str>) -> Value {
        let mut private = json!({
            "security": {"auth": {"selectedType": self.protocol.name}},
            "privacy": {"usageStatisticsEnabled": false},
            "model": {},
        });
        if let Some(url) = url {
            private["security"]["auth"]["baseUrl"] = url.into();
        }
        if let Some(model) = &self.model {
            private["model"]["name"] = model.as_str().into();
        }
        let generation_config = match self.entry {
            Some(entry) => &entry.generation_config,
            None => &settings.model.generation_config,
        };
        if let Some(config) = generation_config {
            private["model"]["generationConfig"] = config.clone();
        }
        private
    }
}

/// Finds the key, and hands it over in the protocol's own variable.
fn add_key(
    route: &mut Route,
    inputs: &RouteInputs,
    settings: &Settings,
    variables: &Variables,
    choice: &Choice,
) -> Result<(), UserError> {
    let key_variable = choice.protocol.key_variable;
    let entry_variable = choice.entry.and_then(|entry| entry.env_key.as_deref());
    let names = [inputs.key_variable, entry_variable, Some(key_variable)];
    for name in names.into_iter().flatten() {
        if let Some(key) = variables.get(name) {
            route.variables.set(key_variable, key);
            route.bill_key(name);
            return Ok(());
        }
    }
    if let Some(key) = &settings.security.auth.api_key {
        route.variables.set(key_variable, key);
        route.bill_key("Qwen Code's settings.json");
    } else if inputs.base_url().is_some() {
        // Qwen Code requires a key even if the server does not.
        route.variables.set(key_variable, "none");
    } else {
        let name = inputs
            .key_variable
            .or(entry_variable)
            .unwrap_or(key_variable);
        let destination = route.destination();
        return Err(UserError::new(
            format!("it is set up for {destination}, and its key {name} is not set"),
            format!("set {name}"),
        ));
    }
    Ok(())
}

/// The merged settings, and the variables with those of the `.env` files and the settings added.
fn read_settings(machine: &Machine, folder: &Path) -> Result<(Settings, Variables), UserError> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\w+)|\$\{([^}]+)\}").expect("the pattern is valid"));
    let default_path = machine
        .system_folder("qwen-code", "QwenCode")
        .join("settings.json");
    let system = machine
        .path_in_variable("QWEN_CODE_SYSTEM_SETTINGS_PATH")?
        .unwrap_or(default_path);
    let default_path = system.with_file_name("system-defaults.json");
    let defaults = machine
        .path_in_variable("QWEN_CODE_SYSTEM_DEFAULTS_PATH")?
        .unwrap_or(default_path);
    let mut merged = read_json(&defaults)?;
    merge(&mut merged, read_json(&folder.join("settings.json"))?);
    merge(&mut merged, read_json(&system)?);

    let mut variables = machine.shell.clone();
    for path in [
        folder.join(".env"),
        machine.home.join(".qwen/.env"),
        machine.home.join(".env"),
    ] {
        variables.fill_from(&read_dotenv(&path)?.unwrap_or_default());
    }
    let mut merged = pick_keys(
        &merged,
        &[
            "env",
            "security",
            "model",
            "modelProviders",
            "providerProtocol",
            "proxy",
        ],
    );
    let expand_reference = |reference: &Captures| {
        let name = reference
            .get(1)
            .or(reference.get(2))
            .map_or("", |name| name.as_str());
        variables.get(name).unwrap_or(&reference[0]).to_owned()
    };
    expand_strings(&mut merged, &|text| {
        Ok(REFERENCE.replace_all(text, expand_reference).into_owned())
    })?;
    variables.fill_from(&Variables::from_json(&merged["env"]));
    Ok((
        deserialize_settings(&merged, "its settings.json")?,
        variables,
    ))
}

/// The name of the protocol, or None if nothing is set up.
fn choose_protocol<'a>(
    inputs: &RouteInputs,
    settings: &'a Settings,
    variables: &Variables,
    folder: &Path,
) -> Result<Option<&'a str>, UserError> {
    if inputs.base_url().is_some() {
        return Ok(Some("openai"));
    }
    let is_complete = |protocol: &&Protocol| {
        variables.has(protocol.key_variable)
            && variables.first_of(protocol.model_variables).is_some()
            && protocol.url_variable.is_none_or(|name| variables.has(name))
    };
    let selected = settings
        .security
        .auth
        .selected_type
        .as_deref()
        .filter(|name| !name.is_empty());
    let from_variables = PROTOCOLS.iter().find(is_complete);
    match selected.or(from_variables.map(|protocol| protocol.name)) {
        None | Some(OAUTH) if inputs.key_variable.is_some() => Ok(Some("openai")),
        None if !folder.join("oauth_creds.json").exists() => Ok(None),
        None | Some(OAUTH) => Err(UserError::new(
            "it is logged in through Qwen OAuth, which ended in April 2026",
            "run `qwen`, and choose a Coding Plan or an API key with /auth",
        )),
        Some(name) => Ok(Some(name)),
    }
}

fn protocol_named(name: &str) -> Result<&'static Protocol, UserError> {
    PROTOCOLS
        .iter()
        .find(|protocol| protocol.name == name)
        .ok_or_else(|| {
            UserError::new(
                format!("it logs in through `{name}`, which a reviewer cannot use"),
                "add a [[reviewer]] for it, with `base_url` and `env`",
            )
        })
}

impl Settings {
    /// The entry of `modelProviders` for `model`, with its protocol. An entry may switch between
    /// OpenAI's two APIs.
    fn find_entry(
        &self,
        selected: &str,
        model: &str,
        is_default_model: bool,
    ) -> Option<(&str, &ProviderModel)> {
        let mut matches = Vec::new();
        for (provider, entries) in &self.model_providers {
            let default_protocol = self
                .provider_protocol
                .get(provider)
                .unwrap_or(provider)
                .as_str();
            for entry in entries.iter().filter(|entry| entry.id == model) {
                let protocol = match entry.wire_api.as_deref() {
                    Some("responses") => "openai-responses",
                    Some("chat-completions") => "openai",
                    _ => default_protocol,
                };
                let may_switch = entry.wire_api.is_some() || default_protocol == "openai-responses";
                if protocol == selected || (may_switch && selected.starts_with("openai")) {
                    matches.push((protocol, entry));
                }
            }
        }
        // The entry that the user last chose comes first, and then one with the selected protocol.
        let is_remembered = |entry: &ProviderModel| {
            is_default_model && entry.base_url.is_some() && entry.base_url == self.model.base_url
        };
        matches
            .into_iter()
            .min_by_key(|(protocol, entry)| (!is_remembered(entry), *protocol != selected))
    }
}
