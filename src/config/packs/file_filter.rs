//! The files that a pack or a known false positive applies to, given as languages and globs.
//!
//! A misspelled language would be a valid glob that matches nothing, and would silently disable the
//! pack. So a plain lowercase word must be a known language.

use globset::GlobSet;
use serde::Deserialize;

use crate::config::PathPattern;
use crate::model::similar_name;
use crate::syntax::LANGUAGE_NAMES;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct FileFilter {
    /// The languages and globs as they were written. Empty for all files.
    pub entries: Vec<String>,
    globs: GlobSet,
}

impl FileFilter {
    pub fn matches(&self, path: &str) -> bool {
        self.entries.is_empty() || self.globs.is_match(path)
    }
}

impl TryFrom<Vec<String>> for FileFilter {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        let mut builder = GlobSet::builder();
        for entry in &entries {
            for text in patterns_for(entry)? {
                let pattern = PathPattern::try_from(text).map_err(|error| error.to_string())?;
                for glob in pattern.globs {
                    builder.add(glob);
                }
            }
        }
        let globs = builder.build().map_err(|error| error.to_string())?;
        Ok(Self { entries, globs })
    }
}

/// Expands one entry into globs. A language such as `rust` gives `*.rs`, and a glob is kept as is.
fn patterns_for(entry: &str) -> Result<Vec<String>, String> {
    let language = LANGUAGE_NAMES
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(entry));
    if let Some((_, extensions)) = language {
        return Ok(extensions
            .split(' ')
            .map(|extension| format!("*.{extension}"))
            .collect());
    }
    if entry.starts_with('!') {
        return Err(format!(
            "`{entry}` cannot exclude files; list only the files to include"
        ));
    }
    if entry.chars().all(|c| c.is_ascii_lowercase()) || is_misspelled_language(entry) {
        return Err(unknown_language(entry));
    }
    Ok(vec![entry.to_owned()])
}

/// Whether `entry` is one typo away from a language, like `Pyhton`. Words of up to three letters
/// are exempt, since too many of them are one edit from a short language name.
fn is_misspelled_language(entry: &str) -> bool {
    let lowercase = entry.to_lowercase();
    entry.len() > 3
        && entry.chars().all(|c| c.is_ascii_alphabetic())
        && LANGUAGE_NAMES
            .iter()
            .any(|(name, _)| strsim::osa_distance(name, &lowercase) == 1)
}

fn unknown_language(entry: &str) -> String {
    let names = LANGUAGE_NAMES.map(|(name, _)| name);
    let help = match similar_name(entry, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("known: {}", names.join(", ")),
    };
    format!("`{entry}` is not a known language ({help}); for a folder, write `{entry}/`")
}
