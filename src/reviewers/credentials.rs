//! Finds the variable that holds a reviewer's key, and all the secrets that reviewers can see.

use serde_json::Value;

use super::backends::agents::{self, Cli};
use super::route::{self, Machine, RouteInputs};
use super::secrets::{MIN_TOKEN_LENGTH, is_secret_name, tokens_in};
use crate::config::{Agent, Config, ReviewerSettings};
use crate::model::UserError;
use crate::sandbox::environment;

/// Returns the variable in a reviewer's `env` that holds its key. Fails if one is listed and none
/// is set, since a stored login would then silently take its place.
pub fn key_variable<'a>(
    settings: &'a ReviewerSettings,
    cli: Option<&Cli>,
) -> Result<Option<&'a str>, UserError> {
    let mut names: Vec<&str> = settings.env.iter().map(String::as_str).collect();
    names.retain(|name| is_secret_name(name));
    // An agent of one vendor looks only at its own variables, and prefers them in a fixed order.
    if let Some(cli) = cli
        && cli.vendor.is_some()
    {
        let is_listed = |variable: &&str| names.contains(variable);
        names = cli
            .key_variables
            .iter()
            .copied()
            .filter(is_listed)
            .collect();
    }
    if let Some(name) = names.iter().find(|name| environment::value(name).is_some()) {
        return Ok(Some(name));
    }
    match names.first() {
        Some(name) => Err(UserError::new(
            format!("{name} is not set"),
            "set it, or take it out of `env`",
        )),
        None => Ok(None),
    }
}

/// Collects the keys and tokens that reviewers may hold, so that they can be redacted if echoed.
pub fn credentials(config: &Config) -> Vec<String> {
    let mut secrets: Vec<String> = agents::ALL
        .iter()
        .flat_map(|cli| cli.key_variables)
        .filter_map(|name| environment::value(name))
        .collect();
    for entry in &config.reviewers {
        secrets.extend(secrets_in_settings(entry.get_ref()));
    }
    secrets.extend(secrets_in_login_files());
    secrets.extend(secrets_in_routes(config));
    secrets
}

/// The secrets in the variables that a reviewer lists, and in the query of its `base_url`.
fn secrets_in_settings(settings: &ReviewerSettings) -> Vec<String> {
    let mut secrets = Vec::new();
    for name in &settings.env {
        // A variable may also hold a region or a folder, which must stay readable in the code.
        if let Some(value) = environment::value(name)
            && (is_secret_name(name) || settings.agent == Agent::Openai || looks_like_token(&value))
        {
            secrets.push(value);
        }
    }
    if let Some(base_url) = &settings.base_url
        && let Ok(url) = url::Url::parse(&base_url.text)
    {
        for (name, value) in url.query_pairs() {
            if !name.contains("version") {
                secrets.push(value.into_owned());
            }
        }
    }
    secrets
}

/// Whether `value` is long, contains a digit, and is not a sentence, a URL or a path.
fn looks_like_token(value: &str) -> bool {
    value.len() >= MIN_TOKEN_LENGTH
        && !value.contains([' ', ':'])
        && !value.starts_with(['/', '~'])
        && value.contains(|c: char| c.is_ascii_digit())
}

fn secrets_in_login_files() -> Vec<String> {
    let mut secrets = Vec::new();
    for file in agents::ALL.iter().flat_map(|cli| cli.login_files()) {
        // There is no such file for an agent that the user has not logged in to.
        let Ok(text) = std::fs::read_to_string(&file.real_path) else {
            continue;
        };
        // Agents allow comments and trailing commas in their files.
        match jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default()) {
            Ok(login) if login.is_object() => secrets.extend(tokens_in(&login)),
            _ => {
                tracing::debug!(path = %file.real_path.display(), "a login file is no JSON object")
            }
        }
    }
    secrets
}

/// The secrets that would be handed to each configured reviewer, and to each agent CLI.
fn secrets_in_routes(config: &Config) -> Vec<String> {
    let mut reviewers: Vec<ReviewerSettings> = config
        .reviewers
        .iter()
        .map(|entry| entry.get_ref().clone())
        .collect();
    for cli in agents::ALL {
        let agent_settings = config.agent.get(&cli.agent).cloned().unwrap_or_default();
        reviewers.push(agent_settings.into_reviewer(cli.agent));
    }

    let machine = Machine::current(None);
    let mut secrets = Vec::new();
    for reviewer in &reviewers {
        let Some(cli) = agents::cli_of_reviewer(reviewer) else {
            continue;
        };
        let inputs = RouteInputs {
            machine: &machine,
            reviewer,
            key_variable: None,
            login_status: None,
            is_detected: true,
            is_sandboxed: false,
        };
        // A route that cannot be followed hands nothing to an agent. It is reported when the panel
        // is put together.
        if let Ok(route) = route::resolve(cli.agent, &inputs) {
            secrets.extend(route.secrets());
        }
    }
    secrets
}
