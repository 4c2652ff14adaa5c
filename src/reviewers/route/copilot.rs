//! Copilot CLI's route.
//!
//! `COPILOT_PROVIDER_BASE_URL` outranks a model of `providers.json`, and that outranks GitHub. It
//! runs in a private home, which holds only what the route needs, so the user's hooks and MCP
//! servers stay out.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::credential_helper::{CredentialHelper, HelperOutput, shell_command};
use super::settings_files::{deserialize_settings, merge, pick_keys, read_json};
use super::variables::Variables;
use super::{PrivateFile, Route, RouteInputs, SettingsPlace, parse_url};
use crate::model::{Billing, UserError};

const BASE_URL: &str = "COPILOT_PROVIDER_BASE_URL";
const API_KEY: &str = "COPILOT_PROVIDER_API_KEY";
const KEY_COMMAND: &str = "COPILOT_PROVIDER_API_KEY_COMMAND";
const BEARER_TOKEN: &str = "COPILOT_PROVIDER_BEARER_TOKEN";
const GITHUB_TOKEN: &str = "COPILOT_GITHUB_TOKEN";

/// The keys of `config.json` that hold tokens. Copilot uses them only where the system has no
/// keyring.
const TOKEN_KEYS: [&str; 3] = ["authTokens", "copilotTokens", "copilot_tokens"];
const USER_KEYS: [&str; 4] = [
    "loggedInUsers",
    "logged_in_users",
    "lastLoggedInUser",
    "last_logged_in_user",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    model: Option<String>,
    #[serde(alias = "logged_in_users")]
    logged_in_users: Vec<User>,
    #[serde(alias = "last_logged_in_user")]
    last_logged_in_user: Option<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    host: Option<String>,
}

/// What `providers.json` holds.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Providers {
    providers: Vec<Provider>,
    models: Vec<Value>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Provider {
    name: String,
    base_url: String,
    #[serde(flatten)]
    other: Map<String, Value>,
}

pub fn resolve(inputs: &RouteInputs) -> Result<Route, UserError> {
    let machine = inputs.machine;
    let mut route = Route::with_private_home("COPILOT_HOME");
    if let Some(url) = inputs.base_url() {
        let mut variables = inputs.reviewer_variables();
        variables.set(BASE_URL, url);
        if let Some(model) = &inputs.reviewer.model {
            route.variables.set("COPILOT_MODEL", model);
        }
        use_provider_variables(&mut route, &variables, inputs)?;
        return Ok(route);
    }

    let folder = machine.path_in_variable_or("COPILOT_HOME", ".copilot")?;
    let mut merged = read_json(&folder.join("config.json"))?;
    let user_settings = read_json(&folder.join("settings.json"))?;
    merge(&mut merged, pick_keys(&user_settings, &["model"]));
    let settings: Settings = deserialize_settings(&merged, "its config.json")?;
    let mut model = inputs
        .reviewer
        .model
        .as_deref()
        .or(machine.shell.get("COPILOT_MODEL"));
    let has_provider_model =
        machine.shell.has(BASE_URL) && machine.shell.has("COPILOT_PROVIDER_MODEL_ID");
    if model.is_none() && !has_provider_model {
        model = settings.model.as_deref();
    }
    if let Some(model) = model {
        route.variables.set("COPILOT_MODEL", model);
    }
    if machine.shell.has(BASE_URL) {
        use_provider_variables(&mut route, &machine.shell, inputs)?;
        return Ok(route);
    }
    let has_provider = use_providers_file(&mut route, model, &folder, inputs)?;
    if !has_provider {
        use_github(&mut route, &settings, &merged, inputs)?;
    }
    Ok(route)
}

fn use_provider_variables(
    route: &mut Route,
    variables: &Variables,
    inputs: &RouteInputs,
) -> Result<(), UserError> {
    route.send_to_url(variables.get(BASE_URL).unwrap_or_default(), BASE_URL)?;
    route.variables.set("COPILOT_OFFLINE", "true");
    for (name, value) in variables.iter() {
        if name.starts_with("COPILOT_PROVIDER_")
            && ![API_KEY, BEARER_TOKEN, KEY_COMMAND].contains(&name)
        {
            route.variables.set(name, value);
        }
    }
    if inputs.key_variable == Some(GITHUB_TOKEN) {
        inputs.refuse_named_key(&route.destination())?;
    }
    if let Some(line) = variables.get(KEY_COMMAND) {
        let output = HelperOutput::Key(vec![API_KEY]);
        route.add_helper(CredentialHelper::new(
            KEY_COMMAND,
            shell_command(line),
            output,
            inputs.machine,
            &inputs.machine.shell,
        ));
        route.variables.set(KEY_COMMAND, "");
        route.billing = Some(Billing::key(format!("the key from {KEY_COMMAND}")));
    } else if let Some(name) = inputs.key_variable
        && name != BEARER_TOKEN
    {
        route
            .variables
            .set(API_KEY, variables.get(name).unwrap_or_default());
        route.bill_key(name);
    } else if let Some(name) = [BEARER_TOKEN, API_KEY]
        .into_iter()
        .find(|name| variables.has(name))
    {
        route.use_key(variables, name);
    } else {
        route.variables.set(API_KEY, "none");
    }
    Ok(())
}

/// Sends the code to a provider of `providers.json`, if `model` names one as `provider/id`. Returns
/// whether it does.
fn use_providers_file(
    route: &mut Route,
    model: Option<&str>,
    folder: &Path,
    inputs: &RouteInputs,
) -> Result<bool, UserError> {
    let path = inputs
        .machine
        .path_in_variable("COPILOT_PROVIDERS_CONFIG")?
        .unwrap_or_else(|| folder.join("providers.json"));
    let file: Providers = deserialize_settings(&read_json(&path)?, "its providers.json")?;
    let Some(model) = model else {
        // Once a remote provider is configured, Copilot no longer defaults to GitHub's models.
        let is_local = |provider: &Provider| {
            parse_url(&provider.base_url, "baseUrl").is_ok_and(|url| url.endpoint.is_loopback())
        };
        if file.providers.iter().all(is_local) {
            return Ok(false);
        }
        return Err(UserError::new(
            "its providers.json names a server, and no model is chosen",
            "set `model` in [agent.copilot], as \"provider/id\"",
        ));
    };
    let Some((name, _)) = model.split_once('/') else {
        return Ok(false);
    };
    let Some(provider) = file.providers.iter().find(|provider| provider.name == name) else {
        return Err(UserError::new(
            format!("its model is `{model}`, and its providers.json has no provider `{name}`"),
            "choose another model",
        ));
    };
    if let Some(key) = provider.other.keys().find(|key| key.ends_with("Command")) {
        return Err(UserError::new(
            format!("its provider `{name}` logs in through `{key}`, which a reviewer cannot use"),
            format!("set {BASE_URL} and {KEY_COMMAND}"),
        ));
    }
    inputs.refuse_named_key(&format!("the provider `{name}`"))?;
    route.send_to_url(&provider.base_url, "the baseUrl in its providers.json")?;
    if provider.other.contains_key("apiKey") || provider.other.contains_key("bearerToken") {
        route.bill_key("Copilot's providers.json");
    }
    let models: Vec<&Value> = file
        .models
        .iter()
        .filter(|model| model["provider"] == name)
        .collect();
    let private_file = json!({"providers": [provider], "models": models});
    route.files.push(PrivateFile {
        path: "providers.json",
        content: private_file.to_string().into_bytes(),
        variable: Some("COPILOT_PROVIDERS_CONFIG"),
    });
    route.variables.set("COPILOT_OFFLINE", "true");
    Ok(true)
}

fn use_github(
    route: &mut Route,
    settings: &Settings,
    config: &Value,
    inputs: &RouteInputs,
) -> Result<(), UserError> {
    let shell = &inputs.machine.shell;
    if shell.get("COPILOT_OFFLINE") == Some("true") {
        return Err(UserError::new(
            "COPILOT_OFFLINE is set, but no provider is configured",
            format!("set {BASE_URL}"),
        ));
    }
    let user = settings
        .last_logged_in_user
        .as_ref()
        .or(settings.logged_in_users.first());
    let has_token_file = TOKEN_KEYS.iter().any(|key| {
        config[key]
            .as_object()
            .is_some_and(|tokens| !tokens.is_empty())
    });
    // Copilot lists its users even when their tokens are in the keyring.
    let may_use_shell = !has_token_file && (inputs.is_detected || user.is_some());
    let mut key_variable = inputs.key_variable;
    if key_variable.is_none() && may_use_shell && shell.has(GITHUB_TOKEN) {
        key_variable = Some(GITHUB_TOKEN);
    }

    let mut host = shell.first_of(&["COPILOT_GH_HOST", "GH_HOST"]);
    if let Some(name) = key_variable {
        route.use_key(shell, name);
        route.billing = Some(Billing::subscription(format!(
            "the subscription of the token in {name}"
        )));
    } else if let Some(user) = user {
        if !has_token_file {
            route.use_keyring(inputs, "set COPILOT_GITHUB_TOKEN");
        }
        let login = pick_keys(
            config,
            &[TOKEN_KEYS.as_slice(), USER_KEYS.as_slice()].concat(),
        );
        route.settings = Some((SettingsPlace::File("config.json"), login));
        route.billing = Some(Billing::subscription("your Copilot plan"));
        host = user.host.as_deref().or(host);
    }
    route.forward(shell, &["COPILOT_GH_HOST", "GH_HOST"]);
    send_to_github(route, host.unwrap_or("github.com"), shell)
}

/// Sends the code to the Copilot API that belongs to the GitHub server `host`.
fn send_to_github(route: &mut Route, host: &str, shell: &Variables) -> Result<(), UserError> {
    let host = host.trim_start_matches("https://").trim_end_matches('/');
    route.allow_hosts(&[&format!("api.{host}")]);
    if let Some(url) = shell.get("COPILOT_API_URL") {
        route.forward(shell, &["COPILOT_API_URL"]);
        route.send_to_url(url, "COPILOT_API_URL")
    } else if host == "github.com" {
        // The subdomain depends on the user's plan.
        route.allow_hosts(&["*.githubcopilot.com"]);
        route.send_to_vendor("githubcopilot.com")
    } else if host.ends_with(".ghe.com") {
        route.send_to_vendor(&format!("copilot-api.{host}"))
    } else {
        Err(UserError::new(
            format!(
                "it is set up for the GitHub server {host}, which does not serve Copilot's models"
            ),
            format!("set COPILOT_GH_HOST to the host of your Copilot plan, or set {BASE_URL}"),
        ))
    }
}
