//! Functions for `#[serde(deserialize_with)]`, with which the models of agents' events are read.
//!
//! Agents change their streams between versions, and some fields are written by the model. One odd
//! field must not cost the rest of its event, which may carry a finding or an error. So a field
//! that is `null` or of another type gets its default, as a missing one does. No default stands for
//! success: a call succeeds only if its stream says so.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// The cap on a count. No real count is larger, and sums of capped counts cannot overflow.
const MAX_COUNT: u64 = u32::MAX as u64;

/// Reads `json` as a `T`, or returns the default if it does not fit.
pub fn read<T: DeserializeOwned + Default>(json: &Value) -> T {
    T::deserialize(json).unwrap_or_default()
}

/// Reads a field, or returns the default if it does not fit.
pub fn or_default<'de, D, T>(field: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(read(&Value::deserialize(field)?))
}

/// Reads an array. An item of the wrong shape does not affect the other items.
pub fn list<'de, D, T>(field: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    match Value::deserialize(field)? {
        Value::Array(items) => Ok(items.iter().map(read).collect()),
        _ => Ok(Vec::new()),
    }
}

/// Reads the values of an object. A value of the wrong shape does not affect the others.
pub fn values<'de, D, T>(field: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    match Value::deserialize(field)? {
        Value::Object(fields) => Ok(fields.values().map(read).collect()),
        _ => Ok(Vec::new()),
    }
}

/// Reads a field that counts only if it is an object.
pub fn if_object<'de, D, T>(field: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    match Value::deserialize(field)? {
        object @ Value::Object(_) => Ok(Some(read(&object))),
        _ => Ok(None),
    }
}

/// Reads a field that counts unless it is `null`, even if it does not fit.
pub fn unless_null<'de, D, T>(field: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    match Value::deserialize(field)? {
        Value::Null => Ok(None),
        value => Ok(Some(read(&value))),
    }
}

/// Reads a field unchanged, so that `null` can be distinguished from a missing field.
pub fn if_present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

/// Reads a count, such as one of tokens, that is safe to add to others.
pub fn count<'de, D: Deserializer<'de>>(field: D) -> Result<u64, D::Error> {
    let count: u64 = or_default(field)?;
    Ok(count.min(MAX_COUNT))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Sample {
        #[serde(deserialize_with = "or_default")]
        text: String,
        #[serde(deserialize_with = "count")]
        tokens: u64,
        #[serde(deserialize_with = "list")]
        errors: Vec<String>,
    }

    #[test]
    fn a_field_that_does_not_fit_costs_no_other() {
        for odd in [json!(null), json!(-1.5), json!({})] {
            let sample: Sample = read(&json!({"text": "a", "tokens": odd, "errors": [odd, "b"]}));
            let expected = Sample {
                text: "a".into(),
                tokens: 0,
                errors: vec![String::new(), "b".into()],
            };
            assert_eq!(sample, expected);
        }
    }

    #[test]
    fn a_count_is_capped() {
        let sample: Sample = read(&json!({"tokens": u64::MAX}));
        assert_eq!(sample.tokens, MAX_COUNT);
    }
}
