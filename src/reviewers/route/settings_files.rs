//! Reads and merges the agents' own settings files.
//!
//! A missing file counts as an empty one. Any other problem is an error, because the file may name
//! the server that must get the code.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::variables::Variables;
use crate::model::UserError;

/// Reads a text file. Returns None if it does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>, UserError> {
    match std::fs::read(path) {
        Ok(bytes) => {
            let decoded = crate::encoding::decode(&bytes, None);
            Ok(Some(decoded.text.trim_start_matches('\u{feff}').to_owned()))
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(unreadable_error(path.display(), &error.to_string())),
    }
}

/// The object in a JSON file, which may have comments. It is empty if there is no such file.
pub fn read_json(path: &Path) -> Result<Value, UserError> {
    let text = read_text(path)?.unwrap_or_default();
    parse_json(&text, &path.display().to_string())
}

pub fn parse_json(text: &str, source: &str) -> Result<Value, UserError> {
    match jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default()) {
        Ok(Value::Null) => Ok(json!({})),
        Ok(value) if value.is_object() => Ok(value),
        Ok(_) => Err(unreadable_error(source, "it is not a JSON object")),
        Err(error) => Err(unreadable_error(source, &error.to_string())),
    }
}

/// The table in a TOML file, as JSON. It is empty if there is no such file.
pub fn read_toml(path: &Path) -> Result<Value, UserError> {
    let text = read_text(path)?.unwrap_or_default();
    toml::from_str(&text).map_err(|error| {
        // The error's own display quotes the line, which may hold a key.
        let start = error.span().map_or(0, |span| span.start);
        let line_breaks = text.bytes().take(start).filter(|byte| *byte == b'\n');
        let line = line_breaks.count() + 1;
        let reason = format!("{} on line {line}", error.message().trim());
        unreadable_error(path.display(), &reason)
    })
}

/// Reads a `.env` file. Returns None if it is missing or is a folder, such as a Python virtualenv.
pub fn read_dotenv(path: &Path) -> Result<Option<Variables>, UserError> {
    if !path.is_file() {
        return Ok(None);
    }
    let text = read_text(path)?.unwrap_or_default();
    let mut variables = Variables::default();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        match entry {
            Ok((name, value)) => variables.set(&name, &value),
            // The lenient pass below handles lines that do not parse.
            Err(dotenvy::Error::LineParse(..)) => {}
            Err(error) => return Err(unreadable_error(path.display(), &error.to_string())),
        }
    }
    // The agents that run on Node also take a value with spaces and no quotes.
    for line in text.lines() {
        if let Some((name, value)) = line.trim().trim_start_matches("export ").split_once('=')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !variables.is_defined(name)
        {
            variables.set(name, value.trim());
        }
    }
    Ok(Some(variables))
}

/// Reads merged settings into their type. Serde's own error is left out, since it may quote a key.
pub fn deserialize_settings<T: DeserializeOwned>(
    settings: &Value,
    source: &str,
) -> Result<T, UserError> {
    T::deserialize(settings).map_err(|_| {
        unreadable_error(
            source,
            "a setting of its server or login has the wrong type",
        )
    })
}

/// Merges `higher` into `base` recursively. On a conflict, `higher` wins.
pub fn merge(base: &mut Value, higher: Value) {
    match (base, higher) {
        (Value::Object(base), Value::Object(higher)) => {
            for (key, value) in higher {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, higher) => *base = higher,
    }
}

/// An object with only those of `keys` that `settings` has.
pub fn pick_keys(settings: &Value, keys: &[&str]) -> Value {
    let entries = keys
        .iter()
        .filter_map(|key| Some(((*key).to_owned(), settings.get(key)?.clone())));
    Value::Object(entries.collect())
}

/// Replaces each string within `value` by what `expand` makes of it.
pub fn expand_strings(
    value: &mut Value,
    expand: &impl Fn(&str) -> Result<String, UserError>,
) -> Result<(), UserError> {
    match value {
        Value::String(text) => *text = expand(text)?,
        Value::Array(items) => {
            for item in items {
                expand_strings(item, expand)?;
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                expand_strings(field, expand)?;
            }
        }
        _ => {}
    }
    Ok(())
}

pub fn unreadable_error(source: impl Display, reason: &str) -> UserError {
    UserError::new(
        format!("cannot tell where it sends the code, since {source} cannot be read: {reason}"),
        "correct it",
    )
}
