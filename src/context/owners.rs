//! CODEOWNERS, as GitHub and GitLab read it.

use std::collections::BTreeMap;

use globset::GlobSet;

use crate::config::PathPattern;
use crate::encoding::decode_document;
use crate::git::{Objects, Repo};

const PLACES: [&str; 4] = [
    ".github/CODEOWNERS",
    "CODEOWNERS",
    "docs/CODEOWNERS",
    ".gitlab/CODEOWNERS",
];
/// Bytes. GitHub reads no more.
const LARGEST: usize = 3 << 20;

#[derive(Default)]
pub struct Owners {
    /// That of the file that they are from. It is empty if there is none.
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
    pub fn at(repo: &Repo, commit: &str) -> Result<Self, String> {
        let entries = repo
            .tree(commit, &PLACES)
            .map_err(|error| error.to_string())?;
        let Some(entry) = PLACES
            .iter()
            .find_map(|place| entries.iter().find(|entry| entry.path == *place))
        else {
            return Ok(Self::default());
        };
        let bytes = Objects::open(repo)
            .blob(&entry.blob, LARGEST)
            .map_err(|error| error.to_string())?;
        let bytes = bytes.ok_or(format!("{} has over {} MB", entry.path, LARGEST >> 20))?;
        let owners = Self::parse(&decode_document(&bytes))
            .map_err(|error| format!("cannot use {}: {error}", entry.path))?;
        Ok(Self {
            path: entry.path.clone(),
            ..owners
        })
    }

    /// A line that makes no sense is skipped, as the forges do.
    fn parse(text: &str) -> Result<Self, globset::Error> {
        let (mut globs, mut entries, mut section, mut usual) =
            (GlobSet::builder(), Vec::new(), String::new(), Vec::new());
        let names = |rest: &str| -> Vec<String> {
            let words = rest
                .split_whitespace()
                .take_while(|word| !word.starts_with('#'));
            words
                .filter(|word| word.contains('@'))
                .map(str::to_owned)
                .collect()
        };
        for line in text
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let heading = line
                .trim_start_matches('^')
                .strip_prefix('[')
                .and_then(|rest| rest.split_once(']'));
            if let Some((name, rest)) =
                heading.filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '\t', '[']))
            {
                (section, usual) = (name.to_lowercase(), names(rest));
                continue;
            }
            let line = line.replace("\\ ", "\0");
            let (pattern, rest) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            let owners = Some(names(rest))
                .filter(|names| !names.is_empty())
                .unwrap_or_else(|| usual.clone());
            let entry = Entry {
                section: section.clone(),
                owners: (!pattern.starts_with('!')).then_some(owners),
            };
            let pattern = match pattern.trim_start_matches('!').replace('\0', " ") {
                root if root == "/" => "*".into(),
                folder if folder.starts_with('/') => folder.replacen('/', "//", 1),
                pattern => pattern,
            };
            // `docs/*` is what lies in that folder, and nothing deeper.
            let depth = if pattern.ends_with("/*") { 1 } else { 2 };
            for glob in PathPattern::try_from(pattern)
                .into_iter()
                .flat_map(|pattern| pattern.globs)
                .take(depth)
            {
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

    /// Those of the last line that matches, in each section.
    pub fn of(&self, path: &str) -> Vec<String> {
        let mut sections = BTreeMap::new();
        for entry in self
            .globs
            .matches(path)
            .into_iter()
            .map(|at| &self.entries[at])
        {
            let owners = sections.entry(&entry.section).or_insert(&entry.owners);
            *owners = if owners.is_some() {
                &entry.owners
            } else {
                owners
            };
        }
        let mut seen = std::collections::HashSet::new();
        sections
            .into_values()
            .flatten()
            .flatten()
            .filter(|name| seen.insert(*name))
            .cloned()
            .collect()
    }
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
        cases
            .iter()
            .for_each(|(path, names)| assert_eq!(owners.of(path).join(" "), *names, "{path}"));
    }
}
