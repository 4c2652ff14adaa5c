//! Finds secrets in text, in three ways: by their format (`formats`), by the name or the place that
//! they are given (`assignments`, `tables`, `kubernetes`), and by how they look (`random_strings`,
//! `lookalikes`).
//!
//! Each detector runs in linear time. None depends on the language, since secrets appear in diffs,
//! logs and prose as well as in source code.

mod assignments;
mod formats;
mod kubernetes;
mod lists;
mod literals;
mod lookalikes;
mod names;
mod public_strings;
mod random_strings;
mod randomness;
mod secret;
mod tables;
mod values;

pub use names::{Name, NameKind};
pub use secret::{Basis, Secret};

use super::placeholder::PLACEHOLDER;

/// The secrets in `text`, those of a known format first. They may overlap.
pub fn find_secrets(text: &str) -> Vec<Secret> {
    let mut secrets = formats::find(text);
    secrets.extend(assignments::find(text));
    secrets.extend(kubernetes::find(text));
    secrets.extend(random_strings::find(text).into_iter().map(Secret::random));
    secrets.extend(lookalikes::passwords(text).into_iter().map(Secret::random));

    // A placeholder is not a secret, so redacting twice changes nothing more.
    let placeholder_word = PLACEHOLDER.trim_matches(['[', ']']);
    secrets.retain(|secret| !text[secret.range.clone()].contains(placeholder_word));
    secrets
}

/// The values in `text` that are worth hiding wherever else they turn up, line by line.
pub fn secrets_in(text: &str) -> Vec<String> {
    find_secrets(text)
        .into_iter()
        .filter(|secret| secret.should_report)
        .flat_map(|secret| text[secret.range].lines())
        .map(|line| line.trim().to_owned())
        .collect()
}
