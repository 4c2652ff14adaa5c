//! Hides secrets before text is sent to a reviewer or stored.
//!
//! Prompts, snapshots and the store take only [`Redacted`] values, and only this module can make
//! one. Redaction replaces values and keeps everything else, line breaks included, so that line
//! numbers and quotes still hold.
//!
//! `detect` finds the secrets in a text. A [`Redactor`] hides them in plain text (`redactor`), in
//! anything that can be serialized (`json`), and in a change (`change` and `hunks`).

mod addresses;
mod change;
mod detect;
mod diff_text;
mod hash_key;
mod hunks;
mod json;
mod key_files;
mod placeholder;
mod redactor;
mod sealing;
mod streaming;
#[cfg(test)]
mod tests;

use std::ops::Deref;

pub use addresses::without_addresses;
pub use detect::{Basis, Secret, find_secrets, secrets_in};
pub use hash_key::HashKey;
pub use key_files::{is_key_file, is_or_was_key_file};
pub use placeholder::PLACEHOLDER;
pub use redactor::Redactor;

/// A value in which every known kind of secret has been replaced.
#[derive(Clone, Debug, Default)]
pub struct Redacted<T>(T);

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Redacted<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}
