//! Reads a settings file in whatever encoding and line endings it was saved with, and makes errors
//! that name the file and the line.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::suggestion::unknown_key_hint;
use crate::encoding::decode_document;
use crate::model::Hint;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {file}: {source}")]
    Unreadable {
        file: String,
        source: std::io::Error,
    },
    #[error("{file}:{line}: {problem}")]
    Invalid {
        file: String,
        line: usize,
        problem: String,
        hint: String,
    },
}

impl Hint for ConfigError {
    const KIND: crate::model::ErrorKind = crate::model::ErrorKind::Config;

    fn hint(&self) -> String {
        match self {
            Self::Unreadable { .. } => "check that it is a file which you may read".into(),
            Self::Invalid { hint, .. } => hint.clone(),
        }
    }
}

/// The text of a settings file, with the name that errors give it.
#[derive(Clone, Debug, Default)]
pub struct Document {
    name: String,
    pub text: String,
}

impl Document {
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Self {
        Self {
            name: name.into(),
            text: decode_document(bytes).replace("\r\n", "\n"),
        }
    }

    /// Reads the file at `path`. Returns None if it does not exist.
    pub fn read(path: &Path) -> Result<Option<Self>, ConfigError> {
        let file = path.display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => Ok(Some(Self::new(file, &bytes))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(source) => Err(ConfigError::Unreadable { file, source }),
        }
    }

    /// Builds an error for the line that contains byte `offset`.
    pub fn error_at(
        &self,
        offset: usize,
        problem: impl Into<String>,
        hint: impl Into<String>,
    ) -> ConfigError {
        let earlier_lines = self
            .text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count();
        ConfigError::Invalid {
            file: self.name.clone(),
            line: earlier_lines + 1,
            problem: problem.into(),
            hint: hint.into(),
        }
    }

    /// Returns the offset of the first occurrence of `text`, or 0. Used to locate errors in values
    /// that were parsed without a span.
    pub(super) fn offset_of(&self, text: &str) -> usize {
        self.text.find(text).unwrap_or(0)
    }

    pub fn parse_toml<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| self.toml_error(&error))
    }

    fn toml_error(&self, error: &toml::de::Error) -> ConfigError {
        let message = error.message();
        let offset = error.span().map_or(0, |span| span.start);
        // Serde quotes the unknown name first, then the valid ones. For example: "unknown field
        // `modle`, expected `model` or `effort`".
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        match quoted.split_first() {
            Some((key, known)) if message.starts_with("unknown field") => self.error_at(
                offset,
                format!("unknown key `{key}`"),
                unknown_key_hint(key, known),
            ),
            Some((value, known)) if message.starts_with("unknown variant") => {
                let hint = format!("use one of: {}", known.join(", "));
                self.error_at(offset, format!("unknown value `{value}`"), hint)
            }
            _ => {
                let mut problem = message.trim().to_owned();
                if problem.starts_with(super::values::OUT_OF_RANGE) {
                    problem = match self.key_before(offset) {
                        Some(key) => format!("`{key}` {problem}"),
                        None => format!("the value {problem}"),
                    };
                }
                self.error_at(offset, problem, "correct that line and try again")
            }
        }
    }

    /// The key of the value that starts at byte `offset`.
    fn key_before(&self, offset: usize) -> Option<&str> {
        let before = self.text.get(..offset)?.trim_end().strip_suffix('=')?;
        let mut words = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
        words.find(|word| !word.is_empty())
    }
}
