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

use super::machine::{
    Machine, Variables, expand_strings, merge, only, read_dotenv, read_json, typed,
};
use super::{Inputs, Route, SettingsPlace};
use crate::model::UserError;

const OAUTH: &str = "qwen-oauth";

struct Protocol {
    name: &'static str,
    key_variable: &'static str,
    url_variable: Option<&'static str>,
    model_variables: &'static [&'static str],
    usual_host: &'static str,
}

/// In the order in which it looks for their variables.
static PROTOCOLS: [Protocol; 4] = [
    Protocol {
        name: "openai",
        key_variable: "OPENAI_API_KEY",
        url_variable: Some("OPENAI_BASE_URL"),
        model_variables: &["OPENAI_MODEL", "QWEN_MODEL"],
        usual_host: "dashscope.aliyuncs.com",
    },
    Protocol {
        name: "gemini",
        key_variable: "GEMINI_API_KEY",
        url_variable: None,
        model_variables: &["GEMINI_MODEL"],
        usual_host: "generativelanguage.googleapis.com",
    },
    Protocol {
        name: "anthropic",
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: Some("ANTHROPIC_BASE_URL"),
        model_variables: &["ANTHROPIC_MODEL"],
        usual_host: "api.anthropic.com",
    },
    Protocol {
        name: "openai-responses",
        key_variable: "OPENAI_API_KEY",
        url_variable: Some("OPENAI_BASE_URL"),
        model_variables: &["OPENAI_MODEL"],
        usual_host: "api.openai.com",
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

pub fn resolve(inputs: &Inputs) -> Result<Route, UserError> {
    let folder = inputs.machine.path_or("QWEN_HOME", ".qwen")?;
    let (settings, mut variables) = match inputs.base_url() {
        Some(url) => {
            let mut variables = inputs.seat_variables();
            variables.set("OPENAI_BASE_URL", url);
            (Settings::default(), variables)
        }
        None => read_settings(inputs.machine, &folder)?,
    };
    let Some(selected) = choose_protocol(inputs, &settings, &variables, &folder)? else {
        // With nothing set up it stops before it sends anything, and says that it has no login.
        let mut route = Route {
            home_variable: Some("QWEN_HOME"),
            ..Route::default()
        };
        route.send_to_vendor(PROTOCOLS[0].usual_host)?;
        return Ok(route);
    };
    let model = inputs
        .seat
        .model
        .as_deref()
        .or(settings.model.name.as_deref());
    let model = model
        .or(variables.first(protocol_named(selected)?.model_variables))
        .map(str::to_owned);
    let entry = model
        .as_deref()
        .and_then(|model| settings.find_entry(selected, model, inputs.seat.model.is_none()));
    let protocol = protocol_named(entry.map_or(selected, |(protocol, _)| protocol))?;
    let entry = entry.map(|(_, entry)| entry);

    let mut route = Route {
        home_variable: Some("QWEN_HOME"),
        ..Route::default()
    };
    let mut auth = json!({"selectedType": protocol.name});
    let url = entry.and_then(|entry| entry.base_url.as_deref());
    let url = url.or(protocol.url_variable.and_then(|name| variables.get(name)));
    let url = url
        .or(settings.security.auth.base_url.as_deref())
        .filter(|url| !url.is_empty());
    route.send_to_either(url, "the baseUrl of its model", protocol.usual_host)?;
    if let Some(url) = url {
        auth["baseUrl"] = url.into();
        if let Some(name) = protocol.url_variable {
            route.variables.set(name, url);
        }
    }

    let names = [
        inputs.key,
        entry.and_then(|entry| entry.env_key.as_deref()),
        Some(protocol.key_variable),
    ];
    if let Some((name, key)) = names
        .into_iter()
        .flatten()
        .find_map(|name| Some((name, variables.get(name)?)))
    {
        route.variables.set(protocol.key_variable, key);
        route.bill_key(name);
    } else if let Some(key) = &settings.security.auth.api_key {
        route.variables.set(protocol.key_variable, key);
        route.bill_key("Qwen Code's settings.json");
    } else if inputs.base_url().is_some() {
        // It wants a key even where its server needs none.
        route.variables.set(protocol.key_variable, "none");
    } else {
        let name = names
            .into_iter()
            .flatten()
            .next()
            .unwrap_or(protocol.key_variable);
        return Err(UserError::new(
            format!(
                "it is set up for {}, and its key {name} is not set",
                route.destination()
            ),
            format!("set {name}"),
        ));
    }

    let mut private = json!({"security": {"auth": auth}, "privacy": {"usageStatisticsEnabled": false}, "model": {}});
    if let Some(model) = model {
        private["model"]["name"] = model.into();
    }
    if let Some(config) = entry.map_or(&settings.model.generation_config, |entry| {
        &entry.generation_config
    }) {
        private["model"]["generationConfig"] = config.clone();
    }
    route.settings = Some((SettingsPlace::File("settings.json"), private));
    route.args = vec!["--auth-type".into(), protocol.name.into()];
    if let Some(proxy) = &settings.proxy {
        variables.set("HTTPS_PROXY", proxy);
    }
    route.carry_network(&variables, inputs)?;
    Ok(route)
}

fn read_settings(machine: &Machine, folder: &Path) -> Result<(Settings, Variables), UserError> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\w+)|\$\{([^}]+)\}").expect("the pattern is valid"));
    let usual = machine
        .system_folder("qwen-code", "QwenCode")
        .join("settings.json");
    let system = machine
        .path_in("QWEN_CODE_SYSTEM_SETTINGS_PATH")?
        .unwrap_or(usual);
    let usual = system.with_file_name("system-defaults.json");
    let mut merged = read_json(
        &machine
            .path_in("QWEN_CODE_SYSTEM_DEFAULTS_PATH")?
            .unwrap_or(usual),
    )?;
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
    let mut merged = only(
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
    let look_up = |reference: &Captures| {
        let name = reference
            .get(1)
            .or(reference.get(2))
            .map_or("", |name| name.as_str());
        variables.get(name).unwrap_or(&reference[0]).to_owned()
    };
    expand_strings(&mut merged, &|text| {
        Ok(REFERENCE.replace_all(text, look_up).into_owned())
    })?;
    variables.fill_from(&Variables::from_json(&merged["env"]));
    Ok((typed(&merged, "its settings.json")?, variables))
}

/// None if nothing is set up.
fn choose_protocol<'a>(
    inputs: &Inputs,
    settings: &'a Settings,
    variables: &Variables,
    folder: &Path,
) -> Result<Option<&'a str>, UserError> {
    let is_complete = |protocol: &&Protocol| {
        variables.has(protocol.key_variable)
            && variables.first(protocol.model_variables).is_some()
            && protocol.url_variable.is_none_or(|name| variables.has(name))
    };
    let selected = settings
        .security
        .auth
        .selected_type
        .as_deref()
        .filter(|name| !name.is_empty());
    let selected = selected.or(PROTOCOLS
        .iter()
        .find(is_complete)
        .map(|protocol| protocol.name));
    match selected {
        _ if inputs.base_url().is_some() => Ok(Some("openai")),
        None | Some(OAUTH) if inputs.key.is_some() => Ok(Some("openai")),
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
                "give it a seat with `base_url` and `env`",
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
        is_own_model: bool,
    ) -> Option<(&str, &ProviderModel)> {
        let mut found = Vec::new();
        for (provider, entries) in &self.model_providers {
            let usual = self
                .provider_protocol
                .get(provider)
                .unwrap_or(provider)
                .as_str();
            for entry in entries.iter().filter(|entry| entry.id == model) {
                let protocol = match entry.wire_api.as_deref() {
                    Some("responses") => "openai-responses",
                    Some("chat-completions") => "openai",
                    _ => usual,
                };
                let may_switch = entry.wire_api.is_some() || usual == "openai-responses";
                if protocol == selected || (may_switch && selected.starts_with("openai")) {
                    found.push((protocol, entry));
                }
            }
        }
        let is_remembered = |entry: &ProviderModel| {
            is_own_model && entry.base_url.is_some() && entry.base_url == self.model.base_url
        };
        found
            .into_iter()
            .min_by_key(|(protocol, entry)| (!is_remembered(entry), *protocol != selected))
    }
}
