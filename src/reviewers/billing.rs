//! Who pays for a seat: a key that it is given, or the login that its agent has stored.

use std::path::Path;

use serde_json::Value;

use super::agents::{self, Cli, Login};
use super::program::Program;
use super::{environment, process};
use crate::config::{Agent, Config, ReviewerSettings};
use crate::contract::{Billing, BillingKind, UserError};

fn is_key(name: &str) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|word| name.to_uppercase().contains(word))
}

/// The variable that holds the key of this seat. Fails if it is named and not set, since a login would take its place.
pub fn key<'a>(settings: &'a ReviewerSettings, cli: Option<&Cli>) -> Result<Option<&'a str>, UserError> {
    let listed = || settings.env.iter().map(String::as_str).filter(|name| is_key(name));
    let own = cli.filter(|cli| cli.vendor.is_some()).map(|cli| cli.keys);
    // An agent of one vendor looks only at its own variables, and prefers them in this order.
    let meant: Vec<&str> = match own {
        Some(keys) => keys.iter().filter_map(|(own, _)| listed().find(|name| name == own)).collect(),
        None => listed().collect(),
    };
    match (meant.iter().find(|name| environment::value(name).is_some()), meant.first()) {
        (None, Some(name)) => Err(UserError::new(format!("{name} is not set"), "set it, or take it out of `env`")),
        (key, _) => Ok(key.copied()),
    }
}

pub fn through_key(name: &str, cli: Option<&Cli>) -> Billing {
    match cli.is_some_and(|cli| cli.keys.contains(&(name, BillingKind::Subscription))) {
        true => Billing::subscription(format!("the subscription of the token in {name}")),
        false => Billing::key(format!("the key in {name}")),
    }
}

pub async fn stored_login(cli: &Cli, settings: &ReviewerSettings, program: &Program, folder: &Path) -> Option<Billing> {
    match cli.login {
        Login::Files(read) => read(settings),
        Login::Command(words, read) => process::ask(program.asking(words, folder))
            .await
            .ok()
            .filter(|(is_good, _)| *is_good)
            .and_then(|(_, said)| read(&said)),
    }
}

/// The keys and tokens that reviewers may hold, so that none is stored if it is echoed back.
pub fn credentials(config: &Config) -> Vec<String> {
    let detected = agents::ALL.iter().flat_map(|cli| cli.keys).filter_map(|(name, _)| environment::value(name));
    let mut values: Vec<String> =
        detected.chain(config.reviewers.iter().flat_map(|entry| secrets_of(entry.get_ref()))).collect();
    for file in agents::ALL.iter().flat_map(|cli| cli.login_files()) {
        let text = std::fs::read_to_string(file.real).unwrap_or_default();
        let variables = || {
            let pairs = text.lines().filter_map(|line| line.split_once('='));
            pairs.map(|(name, value)| (name, value.trim().trim_matches(['"', '\'']))).collect()
        };
        tokens_in(&agents::read_json(&text).unwrap_or_else(variables), false, &mut values);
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
        environment::value(name).filter(|value| is_key(name) || settings.agent == Agent::Openai || is_opaque(value))
    });
    let url = settings.base_url.as_ref().and_then(|url| url::Url::parse(&url.text).ok());
    let in_query = url.iter().flat_map(url::Url::query_pairs).filter(|(name, _)| !name.contains("version"));
    in_variables.chain(in_query.map(|(_, value)| value.into_owned())).collect()
}

/// `are_tokens` says that the fields of `login` are tokens, whatever their names.
fn tokens_in(login: &Value, are_tokens: bool, found: &mut Vec<String>) {
    for (name, value) in login.as_object().into_iter().flatten() {
        let is_token = are_tokens || is_key(name) || ["access", "refresh"].contains(&name.as_str());
        found.extend(value.as_str().filter(|value| is_token && value.len() >= 16).map(str::to_owned));
        tokens_in(value, name.ends_with("Tokens") || name.ends_with("_tokens"), found);
    }
}
