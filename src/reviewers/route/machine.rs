//! The user's shell and the agents' settings files, as the routes read them.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::UserError;
use crate::reviewers::billing::is_key;

pub struct Machine {
    pub(super) shell: Variables,
    pub(super) home: PathBuf,
    /// Where the administrator's folders, such as `/etc`, start from.
    pub(super) root: PathBuf,
    pub(super) is_macos: bool,
    /// The work tree under review.
    pub(super) repository: Option<PathBuf>,
}

impl Machine {
    pub fn current(repository: Option<&Path>) -> Self {
        let mut shell = Variables::default();
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                shell.set(name, value);
            }
        }
        Self {
            shell,
            home: std::env::home_dir().unwrap_or_else(|| "/nonexistent".into()),
            root: "/".into(),
            is_macos: cfg!(target_os = "macos"),
            repository: repository.map(Path::to_owned),
        }
    }

    /// The path in the variable `name`. One that leads into the repository is refused, since the
    /// change under review could then choose where the code and the keys go.
    pub(super) fn path_in(&self, name: &str) -> Result<Option<PathBuf>, UserError> {
        let Some(path) = self.shell.get(name).map(PathBuf::from) else {
            return Ok(None);
        };
        let hint = format!("unset {name}, or give it a full path outside the repository");
        if path.is_relative() {
            return Err(UserError::new(format!("{name} is a relative path"), hint));
        }
        // Some people keep their whole home in a repository.
        if let Some(repository) = self.repository.as_deref().map(real_path)
            && real_path(&path).starts_with(&repository)
            && !real_path(&self.home).starts_with(&repository)
        {
            return Err(UserError::new(
                format!("{name} points into the repository under review"),
                hint,
            ));
        }
        Ok(Some(path))
    }

    /// The path in the variable `name`, or else `usual` in the home.
    pub(super) fn path_or(&self, name: &str, usual: &str) -> Result<PathBuf, UserError> {
        Ok(self.path_in(name)?.unwrap_or_else(|| self.home.join(usual)))
    }

    /// The folder of an administrator's settings, by its names under `/etc` and under macOS's
    /// `Application Support`.
    pub(super) fn system_folder(&self, on_linux: &str, on_macos: &str) -> PathBuf {
        if self.is_macos {
            self.root.join("Library/Application Support").join(on_macos)
        } else {
            self.root.join("etc").join(on_linux)
        }
    }
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Environment variables. An empty one counts as unset, but still overrides a value from a lower
/// layer.
#[derive(Clone, Default)]
pub(super) struct Variables(BTreeMap<String, String>);

impl Variables {
    /// From the `env` object of a settings file, where people also write numbers and booleans.
    pub fn from_json(object: &Value) -> Self {
        let mut variables = Self::default();
        for (name, value) in object.as_object().into_iter().flatten() {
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

    /// The value of the first of `names` that is set.
    pub fn first(&self, names: &[&str]) -> Option<&str> {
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

    /// Takes each variable of `higher`, in place of its own.
    pub fn overlay(&mut self, higher: &Self) {
        self.0.extend(higher.0.clone());
    }

    /// Takes each variable of `lower` that it lacks.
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
                let headers = value
                    .split(['\n', ','])
                    .filter_map(|header| header.split_once(':'));
                values.extend(
                    headers
                        .filter(|(name, _)| is_key(name))
                        .map(|(_, value)| value),
                );
            } else if is_key(name) && !value.starts_with('/') {
                values.push(value);
            }
        }
        let tokens = values
            .into_iter()
            .map(|value| value.trim().trim_start_matches("Bearer "));
        tokens
            .filter(|token| token.len() >= 16 || token.contains(char::is_numeric))
            .map(str::to_owned)
            .collect()
    }
}

/// None if there is no such file. Any other fault is an error, because the file may name a route.
pub(super) fn read_text(path: &Path) -> Result<Option<String>, UserError> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(
            crate::encoding::decode(&bytes, None)
                .text
                .trim_start_matches('\u{feff}')
                .to_owned(),
        )),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(unreadable(&path.display().to_string(), &error.to_string())),
    }
}

/// The object in a JSON file, which may have comments. It is empty if there is no such file.
pub(super) fn read_json(path: &Path) -> Result<Value, UserError> {
    parse_json(
        &read_text(path)?.unwrap_or_default(),
        &path.display().to_string(),
    )
}

pub(super) fn parse_json(text: &str, source: &str) -> Result<Value, UserError> {
    match jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default()) {
        Ok(Value::Null) => Ok(json!({})),
        Ok(value) if value.is_object() => Ok(value),
        Ok(_) => Err(unreadable(source, "it is not a JSON object")),
        Err(error) => Err(unreadable(source, &error.to_string())),
    }
}

/// The table in a TOML file, as JSON. It is empty if there is no such file.
pub(super) fn read_toml(path: &Path) -> Result<Value, UserError> {
    let text = read_text(path)?.unwrap_or_default();
    toml::from_str(&text).map_err(|error| {
        // The error's own display quotes the line, which may hold a key.
        let start = error.span().map_or(0, |span| span.start);
        let line = text
            .bytes()
            .take(start)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        unreadable(
            &path.display().to_string(),
            &format!("{} on line {line}", error.message().trim()),
        )
    })
}

/// The variables in a `.env` file, if there is one. A folder of that name is a Python environment.
pub(super) fn read_dotenv(path: &Path) -> Result<Option<Variables>, UserError> {
    if !path.is_file() {
        return Ok(None);
    }
    let text = read_text(path)?.unwrap_or_default();
    let mut variables = Variables::default();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        match entry {
            Ok((name, value)) => variables.set(&name, &value),
            // The agents that run on Node also take a value with spaces and no quotes.
            Err(dotenvy::Error::LineParse(..)) => {}
            Err(error) => return Err(unreadable(&path.display().to_string(), &error.to_string())),
        }
    }
    for line in text.lines() {
        if let Some((name, value)) = line.trim().trim_start_matches("export ").split_once('=')
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
            && !variables.0.contains_key(name)
        {
            variables.set(name, value.trim());
        }
    }
    Ok(Some(variables))
}

/// Reads merged settings into their model.
pub(super) fn typed<T: DeserializeOwned>(settings: &Value, source: &str) -> Result<T, UserError> {
    T::deserialize(settings).map_err(|_| {
        unreadable(
            source,
            "a setting of its server or login has the wrong type",
        )
    })
}

/// Lays `higher` over `base`, object by object.
pub(super) fn merge(base: &mut Value, higher: Value) {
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
pub(super) fn only(settings: &Value, keys: &[&str]) -> Value {
    let entries = keys
        .iter()
        .filter_map(|key| Some(((*key).to_owned(), settings.get(key)?.clone())));
    Value::Object(entries.collect())
}

/// Replaces each string within `value` by what `expand` makes of it.
pub(super) fn expand_strings(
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

pub(super) fn unreadable(source: &str, why: &str) -> UserError {
    UserError::new(
        format!("cannot tell where it sends the code, since {source} cannot be read: {why}"),
        "correct it",
    )
}
