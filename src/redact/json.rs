//! Redacts any value that can be serialized. Going through JSON means that no field can be
//! forgotten.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Redacted;
use super::redactor::{RandomStrings, Redactor};

/// In a stored or sent value, these fields name files. A path is of no use once a part of it is
/// hidden.
const PATH_FIELDS: [&str; 6] = ["path", "old_path", "root", "repository", "checkout", "cwd"];

/// Fields that hold human-written text, even if it is a single word. In any other field, a single
/// word is treated as an id.
const PROSE_FIELDS: [&str; 10] = [
    "text",
    "title",
    "description",
    "body",
    "quote",
    "claim",
    "evidence",
    "suggestion",
    "reason",
    "content",
];

impl Redactor {
    /// Redacts every string in `value`.
    pub fn value<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
    ) -> serde_json::Result<Redacted<T>> {
        self.hide_in_value(value, RandomStrings::Hide)
    }

    /// Redacts a value whose parts are redacted already. As with [`Self::composed_text`], nothing
    /// more is hidden for its randomness.
    pub fn composed_value<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
    ) -> serde_json::Result<Redacted<T>> {
        self.hide_in_value(value, RandomStrings::Keep)
    }

    fn hide_in_value<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        random: RandomStrings,
    ) -> serde_json::Result<Redacted<T>> {
        let mut json = serde_json::to_value(&value)?;
        let is_changed = self.hide_in_json(&mut json, "", random);
        if is_changed {
            Ok(Redacted(serde_json::from_value(json)?))
        } else {
            Ok(Redacted(value))
        }
    }

    /// Redacts `json`, the value of `field`, in place. Returns whether anything was hidden.
    fn hide_in_json(&self, json: &mut Value, field: &str, random: RandomStrings) -> bool {
        let mut is_changed = false;
        match json {
            Value::String(text) => {
                let is_id = !PROSE_FIELDS.contains(&field) && !text.contains(char::is_whitespace);
                let random = if is_id || PATH_FIELDS.contains(&field) {
                    RandomStrings::Keep
                } else {
                    random
                };
                if let Cow::Owned(hidden) = self.hide(text, random) {
                    *text = hidden;
                    is_changed = true;
                }
            }
            Value::Array(items) => {
                for item in items {
                    is_changed |= self.hide_in_json(item, field, random);
                }
            }
            Value::Object(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    let hidden_name = self.hide(&name, RandomStrings::Keep);
                    is_changed |= hidden_name != name;
                    is_changed |= self.hide_in_json(&mut value, &name, random);
                    fields.insert(hidden_name.into_owned(), value);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        is_changed
    }
}
