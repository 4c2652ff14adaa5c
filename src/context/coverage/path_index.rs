//! Matches the paths in coverage data to those of the repository. The data may have been measured
//! in another checkout, or from a folder further in.

use std::collections::HashMap;
use std::path::Path;

use super::formats::Coverage;
use crate::context::paths::last_part;

/// The data's paths, by their file names.
pub struct PathIndex<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> PathIndex<'a> {
    pub fn new(coverage: &'a Coverage) -> Self {
        let mut by_name: HashMap<&str, Vec<&str>> = HashMap::new();
        for path in coverage.keys() {
            by_name.entry(last_part(path)).or_default().push(path);
        }
        Self(by_name)
    }

    /// Returns the path under which the coverage data lists `path`, or `None` if there is no match
    /// or more than one.
    pub fn find(&self, root: Option<&Path>, path: &str) -> Option<&'a str> {
        let names = self.0.get(last_part(path))?;
        for name in names {
            if *name == path || root.is_some_and(|root| Path::new(name) == root.join(path)) {
                return Some(name);
            }
        }

        let mut matches = names
            .iter()
            .filter(|name| ends_with_path(name, path) || ends_with_path(path, name))
            .filter(|name| !root.is_some_and(|root| means_another_file(root, name, path)));
        let first = matches.next()?;
        if matches.next().is_some() {
            return None;
        }
        Some(first)
    }
}

fn ends_with_path(long: &str, short: &str) -> bool {
    long.strip_suffix(short)
        .is_some_and(|rest| rest.ends_with('/'))
}

/// Whether `name`, a path in the coverage data, refers to a file other than `path`. It is taken to
/// refer to its longest suffix that exists under `root`.
fn means_another_file(root: &Path, name: &str, path: &str) -> bool {
    let shorter = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
    for ending in std::iter::once(name).chain(shorter) {
        if !ending.starts_with('/') && root.join(ending).is_file() {
            return ending != path;
        }
    }
    false
}
