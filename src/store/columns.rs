//! Reads typed values from the text columns of a row.

use std::str::FromStr;

use rusqlite::{Row, RowIndex};
use serde::de::DeserializeOwned;

use super::error::Result;

/// An id, such as a `RunId`.
pub(super) fn id<T: From<String>>(row: &Row, column: impl RowIndex) -> rusqlite::Result<T> {
    row.get::<_, String>(column).map(T::from)
}

/// A value that is stored as JSON.
pub(super) fn json<T: DeserializeOwned>(row: &Row, column: impl RowIndex) -> Result<T> {
    let text: String = row.get(column)?;
    Ok(serde_json::from_str(&text)?)
}

/// Like [`json`], for a column that can be null.
pub(super) fn optional_json<T: DeserializeOwned>(
    row: &Row,
    column: impl RowIndex,
) -> Result<Option<T>> {
    match row.get::<_, Option<String>>(column)? {
        Some(text) => Ok(Some(serde_json::from_str(&text)?)),
        None => Ok(None),
    }
}

/// An enum that is stored by the name of its variant. `None` if it is null, or if the name is
/// unknown.
pub(super) fn variant<T: FromStr>(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
    match row.get_ref(column)?.as_str() {
        Ok(name) => Ok(name.parse().ok()),
        Err(_) => Ok(None),
    }
}
