//! Logs the errors that this module ignores, so that `--verbose` can show them.

use std::fmt::Display;

pub trait OkOrLog<T> {
    /// Like [`Result::ok`], but logs the error as "cannot `action`".
    fn ok_or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OkOrLog<T> for Result<T, E> {
    fn ok_or_log(self, action: &str) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                tracing::debug!(%error, "cannot {action}");
                None
            }
        }
    }
}
