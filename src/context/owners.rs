//! Reads CODEOWNERS, as GitHub and GitLab do. Sections and exclusions are GitLab's.

use std::collections::{BTreeMap, HashSet};

use globset::{Glob, GlobSet};

use crate::config::PathPattern;
use crate::encoding::decode_document;
use crate::git::{Objects, Repo};

/// The first of these that exists is used.
const PATHS: [&str; 4] = [
    ".github/CODEOWNERS",
    "CODEOWNERS",
    "docs/CODEOWNERS",
    ".gitlab/CODEOWNERS",
];
/// In bytes. GitHub reads no more.
const MAX_FILE_SIZE: usize = 3 << 20;

#[derive(Default)]
pub struct Owners {
    /// The path of the CODEOWNERS file. It is empty if there is none.
    pub path: String,
    globs: GlobSet,
    /// One for each glob.
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    section: String,
    /// None takes the path out of its section, whatever follows.
    owners: Option<Vec<String>>,
}

impl Owners {
    /// Reads the CODEOWNERS file of `commit`.
    pub fn at(repo: &Repo, commit: &str) -> Result<Self, String> {
        let entries = repo
            .tree(commit, &PATHS)
            .map_err(|error| error.to_string())?;
        let first = PATHS
            .iter()
            .find_map(|path| entries.iter().find(|entry| entry.path == *path));
        let Some(entry) = first else {
            return Ok(Self::default());
        };

        let bytes = Objects::open(repo)
            .blob(&entry.blob, MAX_FILE_SIZE)
            .map_err(|error| error.to_string())?;
        let Some(bytes) = bytes else {
            return Err(format!(
                "{} has over {} MB",
                entry.path,
                MAX_FILE_SIZE >> 20
            ));
        };
        let owners = Self::parse(&decode_document(&bytes))
            .map_err(|error| format!("cannot use {}: {error}", entry.path))?;
        Ok(Self {
            path: entry.path.clone(),
            ..owners
        })
    }

    fn parse(text: &str) -> Result<Self, globset::Error> {
        let mut globs = GlobSet::builder();
        let mut entries = Vec::new();
        let mut section = String::new();
        let mut default_owners = Vec::new();
        for line in text.split(['\n', '\r']).map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some((name, rest)) = section_heading(line) {
                section = name.to_lowercase();
                default_owners = owner_names(rest);
                continue;
            }

            // A NUL stands for an escaped space while the line is split.
            let line = line.replace("\\ ", "\0");
            let (pattern, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            let names = owner_names(rest);
            let owners = if pattern.starts_with('!') {
                None
            } else if names.is_empty() {
                Some(default_owners.clone())
            } else {
                Some(names)
            };

            let entry = Entry {
                section: section.clone(),
                owners,
            };
            for glob in globs_for(pattern.trim_start_matches('!').replace('\0', " ")) {
                globs.add(glob);
                entries.push(entry.clone());
            }
        }
        Ok(Self {
            path: String::new(),
            globs: globs.build()?,
            entries,
        })
    }

    /// The owners of `path`: those of the last line that matches, in each section.
    pub fn of(&self, path: &str) -> Vec<String> {
        let mut by_section = BTreeMap::new();
        for index in self.globs.matches(path) {
            let entry = &self.entries[index];
            let owners = by_section.entry(&entry.section).or_insert(&entry.owners);
            let is_excluded = owners.is_none();
            if !is_excluded {
                *owners = &entry.owners;
            }
        }

        let mut names: Vec<String> = by_section
            .into_values()
            .flatten()
            .flatten()
            .cloned()
            .collect();
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }
}

/// Splits `[Section][2] @owner` into the section's name and the rest.
fn section_heading(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line
        .trim_start_matches('^')
        .strip_prefix('[')?
        .split_once(']')?;
    // Otherwise it is a pattern that starts with a class of characters.
    let is_heading = rest.is_empty() || rest.starts_with([' ', '\t', '[']);
    if is_heading { Some((name, rest)) } else { None }
}

fn owner_names(text: &str) -> Vec<String> {
    text.split_whitespace()
        .take_while(|word| !word.starts_with('#'))
        .filter(|word| word.contains('@'))
        .map(str::to_owned)
        .collect()
}

/// An invalid pattern has no globs, since the forges skip such a line too.
fn globs_for(pattern: String) -> Vec<Glob> {
    let pattern = if pattern == "/" {
        "*".into()
    } else if pattern.starts_with('/') {
        format!("/{pattern}")
    } else {
        pattern
    };
    // The second glob matches everything below the first. But `docs/*` is what is in that folder,
    // and nothing deeper.
    let glob_count = if pattern.ends_with("/*") { 1 } else { 2 };

    let Ok(pattern) = PathPattern::try_from(pattern) else {
        tracing::debug!("skipped an invalid pattern in CODEOWNERS");
        return Vec::new();
    };
    pattern.globs.into_iter().take(glob_count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_match_wins_in_each_section() {
        let text = "* @all # @nobody\n/shop/ @shop\nshop/free.py\ndocs/* @docs\na\\ b.md @spaced\n[Data][2] @dba\n!old.sql\n*.sql\n";
        let owners = Owners::parse(text).unwrap();
        let cases = [
            ("x/shop/a.py", "@all"),
            ("shop/x/a.py", "@shop"),
            ("shop/free.py", ""),
            ("docs/a.md", "@docs"),
            ("docs/x/a.md", "@all"),
            ("a b.md", "@spaced"),
            ("shop/a.sql", "@shop @dba"),
            ("old.sql", "@all"),
        ];
        for (path, names) in cases {
            assert_eq!(owners.of(path).join(" "), names, "{path}");
        }
    }
}
