//! Values that are checked as they are read, so that an error can name their line.

use globset::{Glob, GlobBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

/// How the error for a number that is out of range starts. Serde passes on only text, and does not
/// tell a value its key, so `Document` looks for this and puts the key before it.
pub(super) const OUT_OF_RANGE: &str = "must be";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a key such as \"a\", or a list of keys")]
pub enum Keys {
    One(String),
    Several(Vec<String>),
}

impl Keys {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Several(keys) => keys,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
pub struct Positive(pub u64);

impl TryFrom<i64> for Positive {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        match u64::try_from(number) {
            Ok(number) if number > 0 => Ok(Self(number)),
            _ => Err(format!("{OUT_OF_RANGE} at least 1")),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if !(0.0..=1.0).contains(&number) {
            return Err(format!("{OUT_OF_RANGE} between 0 and 1"));
        }
        Ok(Self(number))
    }
}

/// A glob as in `.gitignore`: one without a slash matches at any depth, and a folder matches all
/// that is in it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PathPattern {
    pub text: String,
    pub globs: [Glob; 2],
}

impl TryFrom<String> for PathPattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let without_dot = if text.starts_with("./") {
            &text[1..]
        } else {
            &text
        };
        let trimmed = without_dot.trim_end_matches('/');
        let from_root = if trimmed.contains('/') {
            trimmed.trim_start_matches('/').into()
        } else {
            format!("**/{trimmed}")
        };
        let glob = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build();
        Ok(Self {
            globs: [glob(&from_root)?, glob(&format!("{from_root}/**"))?],
            text,
        })
    }
}
