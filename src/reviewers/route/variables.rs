//! A set of environment variables, built up in layers as an agent builds up its own.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::reviewers::secrets::{MIN_TOKEN_LENGTH, is_secret_name};

/// Environment variables by name. An empty variable counts as unset, but still overrides a value
/// from a lower layer.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// Reads the `env` object of a settings file, where people also write numbers and booleans.
    pub fn from_json(object: &Value) -> Self {
        let mut variables = Self::default();
        let Some(object) = object.as_object() else {
            return variables;
        };
        for (name, value) in object {
            match value {
                Value::String(text) => variables.set(name, text),
                Value::Number(_) | Value::Bool(_) => variables.set(name, &value.to_string()),
                _ => {}
            }
        }
        variables
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Unlike `has`, this is also true of an empty variable.
    pub fn is_defined(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The value of the first of `names` that is set.
    pub fn first_of(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Copies all variables from `higher`, overwriting existing ones.
    pub fn overlay(&mut self, higher: &Self) {
        self.0.extend(higher.0.clone());
    }

    /// Copies the variables from `lower` that are not already set.
    pub fn fill_from(&mut self, lower: &Self) {
        for (name, value) in lower.iter() {
            if !self.has(name) {
                self.set(name, value);
            }
        }
    }

    /// The values that look like credentials. A local server's placeholder, such as `not-needed`,
    /// is ordinary text.
    pub fn secrets(&self) -> Vec<String> {
        let mut values = Vec::new();
        for (name, value) in self.iter() {
            if name.ends_with("_HEADERS") {
                for header in value.split(['\n', ',']) {
                    if let Some((header_name, header_value)) = header.split_once(':')
                        && is_secret_name(header_name)
                    {
                        values.push(header_value);
                    }
                }
            } else if is_secret_name(name) && !value.starts_with('/') {
                values.push(value);
            }
        }
        values
            .into_iter()
            .map(|value| value.trim().trim_start_matches("Bearer "))
            .filter(|token| token.len() >= MIN_TOKEN_LENGTH || token.contains(char::is_numeric))
            .map(str::to_owned)
            .collect()
    }
}
