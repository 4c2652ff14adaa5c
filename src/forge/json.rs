//! Deserializers for the forges' models, to be named in `#[serde(deserialize_with)]`.
//!
//! A forge's schema promises fields that its answers then leave out or set to `null`. So a model
//! requires only the fields that we cannot work without. The others are an `Option`, or have
//! `#[serde(default)]` for when they are missing and one of these functions for when they are
//! `null`.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads `null` as the type's default.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::<T>::deserialize(deserializer)?.unwrap_or_default())
}

/// Reads `null` as the empty string, and turns the CRLF that browsers send into LF.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text: String = or_default(deserializer)?;
    Ok(text.replace("\r\n", "\n"))
}

/// Reads a number that counts from 1, also if it is in a string. Anything else is `None`.
pub fn positive_number<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u32>, D::Error> {
    let number = match Value::deserialize(deserializer)? {
        Value::String(digits) => digits.parse().ok(),
        value => value.as_u64().and_then(|number| u32::try_from(number).ok()),
    };
    Ok(number.filter(|number| *number > 0))
}

/// Distinguishes a `null` field, read as `Some(None)`, from a missing one, which stays `None`.
pub fn nullable<'de, D, T>(deserializer: D) -> Result<Option<Option<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Option::<T>::deserialize(deserializer).map(Some)
}

/// Reads a value of another shape as `None`. Webhook events of different kinds use the same names
/// for different things, and an event that is not meant for us must not be an error.
pub fn if_readable<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    let value = Value::deserialize(deserializer)?;
    Ok(T::deserialize(value).ok())
}

/// Milliseconds since the Unix epoch, or zero if the forge gave no time.
pub fn milliseconds(time: Option<Timestamp>) -> i64 {
    time.map_or(0, Timestamp::as_millisecond)
}
