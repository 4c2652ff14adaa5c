//! The keys of seats: which variable holds one, and which values must never be stored.

use serde_json::Value;

use super::agents::{self, Cli};
use super::environment;
use super::route::{self, Inputs, Machine};
use crate::config::{Agent, Config, ReviewerSettings};
use crate::model::UserError;

pub(super) fn is_key(name: &str) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASS", "AUTHORIZATION"]
        .iter()
        .any(|word| name.to_uppercase().contains(word))
}

/// The variable that holds the key of this seat. Fails if it is named and not set, since a login
/// would take its place.
pub fn key<'a>(
    settings: &'a ReviewerSettings,
    cli: Option<&Cli>,
) -> Result<Option<&'a str>, UserError> {
    let listed = || {
        settings
            .env
            .iter()
            .map(String::as_str)
            .filter(|name| is_key(name))
    };
    let own = cli.filter(|cli| cli.vendor.is_some()).map(|cli| cli.keys);
    // An agent of one vendor looks only at its own variables, and prefers them in this order.
    let meant: Vec<&str> = match own {
        Some(keys) => keys
            .iter()
            .filter_map(|own| listed().find(|name| name == own))
            .collect(),
        None => listed().collect(),
    };
    match (
        meant.iter().find(|name| environment::value(name).is_some()),
        meant.first(),
    ) {
        (None, Some(name)) => Err(UserError::new(
            format!("{name} is not set"),
            "set it, or take it out of `env`",
        )),
        (key, _) => Ok(key.copied()),
    }
}

/// The keys and tokens that reviewers may hold, so that none is stored if it is echoed back.
pub fn credentials(config: &Config) -> Vec<String> {
    let detected = agents::ALL
        .iter()
        .flat_map(|cli| cli.keys)
        .filter_map(|name| environment::value(name));
    let mut values: Vec<String> = detected
        .chain(
            config
                .reviewers
                .iter()
                .flat_map(|entry| secrets_of(entry.get_ref())),
        )
        .collect();
    for file in agents::ALL.iter().flat_map(|cli| cli.login_files()) {
        let text = std::fs::read_to_string(file.real).unwrap_or_default();
        tokens_in(
            &agents::read_json(&text).unwrap_or_default(),
            false,
            &mut values,
        );
    }
    let machine = Machine::current(None);
    let mut seats: Vec<ReviewerSettings> = config
        .reviewers
        .iter()
        .map(|entry| entry.get_ref().clone())
        .collect();
    for cli in agents::ALL {
        seats.push(
            config
                .agent
                .get(&cli.agent)
                .cloned()
                .unwrap_or_default()
                .seat(cli.agent),
        );
    }
    for seat in &seats {
        let Some(cli) = agents::behind(seat) else {
            continue;
        };
        let inputs = Inputs {
            machine: &machine,
            seat,
            key: None,
            login_status: None,
            is_detected: true,
            is_sandboxed: false,
        };
        // A route that cannot be followed hands nothing to an agent, and is reported when the panel
        // is seated.
        if let Ok(route) = route::resolve(cli, &inputs) {
            values.extend(route.secrets());
        }
    }
    values
}

/// A variable may also hold a region or a folder, which must stay readable in the code.
fn secrets_of(settings: &ReviewerSettings) -> Vec<String> {
    let is_opaque = |value: &str| {
        value.len() >= 16
            && !value.contains([' ', ':'])
            && !value.starts_with(['/', '~'])
            && value.contains(|c: char| c.is_ascii_digit())
    };
    let in_variables = settings.env.iter().filter_map(|name| {
        environment::value(name)
            .filter(|value| is_key(name) || settings.agent == Agent::Openai || is_opaque(value))
    });
    let url = settings
        .base_url
        .as_ref()
        .and_then(|url| url::Url::parse(&url.text).ok());
    let in_query = url
        .iter()
        .flat_map(url::Url::query_pairs)
        .filter(|(name, _)| !name.contains("version"));
    in_variables
        .chain(in_query.map(|(_, value)| value.into_owned()))
        .collect()
}

/// `are_tokens` says that the fields of `login` are tokens, whatever their names.
pub(super) fn tokens_in(login: &Value, are_tokens: bool, found: &mut Vec<String>) {
    for item in login.as_array().into_iter().flatten() {
        tokens_in(item, are_tokens, found);
    }
    for (name, value) in login.as_object().into_iter().flatten() {
        let is_token = are_tokens || is_key(name) || ["access", "refresh"].contains(&name.as_str());
        found.extend(
            value
                .as_str()
                .filter(|value| is_token && value.len() >= 16)
                .map(str::to_owned),
        );
        tokens_in(
            value,
            name.ends_with("Tokens") || name.ends_with("_tokens"),
            found,
        );
    }
}
