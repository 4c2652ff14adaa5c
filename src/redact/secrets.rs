//! Finds secrets in text, in three ways: by their format, by the name that they are given to, and
//! by their randomness.
//!
//! Each way takes time in proportion to the text. None needs to know its language, since secrets
//! turn up in diffs, logs and prose as well as in source.

use std::ops::Range;

use super::{PLACEHOLDER, assignments, formats, lookalikes, randomness, structures};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// A vendor's prefix, or a shape that only a secret has.
    Format,
    /// The name, argument, flag or header that it is given to.
    Context,
    /// Nothing says that it is a secret, but it is no word either.
    Randomness,
}

#[derive(Debug)]
pub struct Secret {
    /// What it is, with its article: "a GitHub token".
    pub name: &'static str,
    /// The value alone.
    pub range: Range<usize>,
    pub basis: Basis,
    /// Whether it is worth a finding. False for what is hidden only to be safe.
    pub is_plausible: bool,
}

impl Secret {
    /// A value that is known to be one from elsewhere.
    pub(super) fn known(range: Range<usize>) -> Self {
        Self {
            name: "a known secret",
            range,
            basis: Basis::Context,
            is_plausible: false,
        }
    }

    pub(super) fn random(range: Range<usize>) -> Self {
        Self {
            name: "a random string",
            range,
            basis: Basis::Randomness,
            is_plausible: false,
        }
    }
}

/// The secrets in `text`, those of a known format first. They may overlap.
pub fn find_secrets(text: &str) -> Vec<Secret> {
    let mut secrets = formats::find(text);
    secrets.extend(assignments::find(text));
    secrets.extend(structures::kubernetes_secrets(text));
    secrets.extend(randomness::find(text).into_iter().map(Secret::random));
    secrets.extend(lookalikes::passwords(text).into_iter().map(Secret::random));
    secrets.retain(|secret| {
        !text[secret.range.clone()].contains(PLACEHOLDER.trim_matches(['[', ']']))
    });
    secrets
}
