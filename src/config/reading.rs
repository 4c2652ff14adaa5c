//! Reads files as people save them, and says where one is wrong.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::encoding::decode_document;
use crate::model::{Hint, nearest};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {file}: {source}")]
    Unreadable {
        file: String,
        source: std::io::Error,
    },
    #[error("{file}:{line}: {fault}")]
    Invalid {
        file: String,
        line: usize,
        fault: String,
        hint: String,
    },
}

impl Hint for ConfigError {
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

    pub fn read(path: &Path) -> Result<Option<Self>, ConfigError> {
        let file = path.display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => Ok(Some(Self::new(file, &bytes))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(source) => Err(ConfigError::Unreadable { file, source }),
        }
    }

    /// A fault at byte `offset`.
    pub fn fault(
        &self,
        offset: usize,
        fault: impl Into<String>,
        hint: impl Into<String>,
    ) -> ConfigError {
        let line = 1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count();
        ConfigError::Invalid {
            file: self.name.clone(),
            line,
            fault: fault.into(),
            hint: hint.into(),
        }
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| {
            let (message, offset) = (error.message(), error.span().map_or(0, |span| span.start));
            // Serde quotes the name that it met, and then those that it knows.
            let mut quoted = message.split('`').skip(1).step_by(2);
            match quoted.next() {
                Some(key) if message.starts_with("unknown field") => {
                    let hint = nearest(key, quoted)
                        .map_or("remove it".into(), |key| format!("did you mean `{key}`?"));
                    self.fault(offset, format!("unknown key `{key}`"), hint)
                }
                Some(value) if message.starts_with("unknown variant") => {
                    let known = quoted.collect::<Vec<_>>().join(", ");
                    self.fault(
                        offset,
                        format!("unknown value `{value}`"),
                        format!("use one of: {known}"),
                    )
                }
                _ => self.fault(offset, message.trim(), "mend that line and try again"),
            }
        })
    }
}
