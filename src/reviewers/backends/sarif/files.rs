//! Works out which file of the snapshot a SARIF location means.
//!
//! Linters name files from wherever they were run: a package's folder, a container, or a root that
//! they do not define. A result that is matched to no file would be dropped as being outside the
//! change, and the change would seem clean. So a name is matched by its ending, and every file that
//! it can mean is kept.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::reviewers::stream::json::text_at;

/// Limits how many `uriBaseId` references are followed, since they can form a cycle.
const MAX_BASE_DEPTH: usize = 16;

/// The file that a name in a SARIF result stands for.
#[derive(Debug, PartialEq)]
pub enum FileMatch<'a> {
    /// One of these files of the snapshot.
    Files(Vec<&'a str>),
    /// A file on this machine, outside the snapshot, whose path ends with this snapshot path.
    OtherCopy(&'a str),
    /// No file of the snapshot.
    Unknown,
}

/// The files that a linter was given.
pub struct Snapshot {
    /// The snapshot's folder: first as given, then with symlinks resolved.
    roots: [PathBuf; 2],
    by_file_name: HashMap<String, BTreeSet<String>>,
}

impl Snapshot {
    /// Lists the files in `folder`, and those of `changed` that it lacks.
    pub fn read<'a>(
        folder: &Path,
        changed: impl Iterator<Item = &'a str>,
    ) -> std::io::Result<Self> {
        let mut paths: Vec<String> = changed.map(str::to_owned).collect();
        let mut pending = vec![PathBuf::new()];
        while let Some(inner) = pending.pop() {
            for entry in std::fs::read_dir(folder.join(&inner))? {
                let entry = entry?;
                let path = inner.join(entry.file_name());
                if entry.file_type()?.is_dir() {
                    pending.push(path);
                } else {
                    paths.push(path.to_string_lossy().into_owned());
                }
            }
        }
        let mut by_file_name: HashMap<String, BTreeSet<String>> = HashMap::new();
        for path in paths {
            by_file_name
                .entry(file_name(&path).to_owned())
                .or_default()
                .insert(path);
        }
        Ok(Self {
            roots: [folder.to_owned(), folder.canonicalize()?],
            by_file_name,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.roots[0]
    }

    /// Returns the folders that the linter may have run in: those from which all the relative
    /// `names` lead to a file.
    pub fn working_folders<'a>(&'a self, names: &BTreeSet<String>) -> BTreeSet<&'a str> {
        let folders = |name: &String| -> BTreeSet<&'a str> {
            self.files_named_like(name)
                .filter_map(|path| folder_before(path, name))
                .collect()
        };
        let folders_of_each = names
            .iter()
            .map(folders)
            .filter(|folders| !folders.is_empty());
        folders_of_each
            .reduce(|common, folders| &common & &folders)
            .unwrap_or_default()
    }

    /// Matches `name` to files. If several fit, those in the `working_folders` are preferred.
    pub fn match_name<'a>(&'a self, name: &str, working_folders: &BTreeSet<&str>) -> FileMatch<'a> {
        // First try an exact match: `<snapshot>/lib/a.py` is `lib/a.py`.
        let from_root = self.relative_to_root(name);
        if let Some(path) = self
            .files_named_like(name)
            .find(|path| Some(*path) == from_root)
        {
            return FileMatch::Files(vec![path]);
        }
        // Then treat the name as relative to a subfolder: `a.py` or `../lib/a.py` fits `lib/a.py`.
        let relative = from_root.unwrap_or(name).trim_start_matches("../");
        let mut files: Vec<&str> = self
            .files_named_like(name)
            .filter(|path| folder_before(path, relative).is_some())
            .collect();
        let is_in_working_folder = |path: &&str| {
            folder_before(path, name).is_some_and(|folder| working_folders.contains(folder))
        };
        if files.iter().any(is_in_working_folder) {
            files.retain(is_in_working_folder);
        }
        if !files.is_empty() {
            return FileMatch::Files(files);
        }
        // The name has extra leading folders, like `/src/lib/a.py` for `lib/a.py` in a container.
        let endings = self
            .files_named_like(name)
            .filter(|path| folder_before(name, path).is_some());
        match endings.max_by_key(|path| path.len()) {
            Some(path) if self.is_outside(name) && Path::new(name).exists() => {
                FileMatch::OtherCopy(path)
            }
            Some(path) => FileMatch::Files(vec![path]),
            None => FileMatch::Unknown,
        }
    }

    /// Whether `name` is an absolute path outside the snapshot.
    pub fn is_outside(&self, name: &str) -> bool {
        name.starts_with('/') && self.relative_to_root(name).is_none()
    }

    fn relative_to_root<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.roots
            .iter()
            .find_map(|root| Path::new(name).strip_prefix(root).ok()?.to_str())
    }

    /// The files that have the same file name as `name`, in any folder.
    fn files_named_like<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.by_file_name
            .get(file_name(name))
            .into_iter()
            .flatten()
            .map(String::as_str)
    }

    /// Returns the path of an `artifactLocation`. It is absolute if the run defines its base.
    pub fn artifact_path(&self, run: &Value, artifact: &Value) -> Option<String> {
        let artifact = match artifact["index"].as_u64() {
            Some(index) if !artifact["uri"].is_string() => {
                &run["artifacts"][index as usize]["location"]
            }
            _ => artifact,
        };
        let uri = artifact["uri"].as_str()?;
        let decoded = with_bases(run, artifact, &decode(uri));
        // Some linters print paths as they are, and a file's name may have a percent sign or a
        // backslash.
        let verbatim = with_bases(run, artifact, without_scheme(uri));
        let is_known = |name: &str| self.match_name(name, &BTreeSet::new()) != FileMatch::Unknown;
        if verbatim != decoded && !is_known(&decoded) && is_known(&verbatim) {
            Some(verbatim)
        } else {
            Some(decoded)
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Strips the path suffix `ending` from `path`: `a/b/c.rs` and `b/c.rs` give `a/`.
fn folder_before<'a>(path: &'a str, ending: &str) -> Option<&'a str> {
    path.strip_suffix(ending)
        .filter(|folder| folder.is_empty() || folder.ends_with('/'))
}

fn without_scheme(uri: &str) -> &str {
    ["file://localhost", "file://", "file:"]
        .iter()
        .find_map(|scheme| uri.strip_prefix(scheme))
        .unwrap_or(uri)
}

fn decode(uri: &str) -> String {
    percent_decode_str(without_scheme(uri))
        .decode_utf8_lossy()
        .replace('\\', "/")
}

/// Prepends the base folders that the run defines to `path`. An absolute path is unaffected.
fn with_bases(run: &Value, artifact: &Value, path: &str) -> String {
    let mut joined = PathBuf::from(path);
    if !artifact["uriBaseId"].is_string() {
        joined =
            Path::new(&decode(text_at(run, "/invocations/0/workingDirectory/uri"))).join(joined);
    }
    let mut location = artifact;
    for _ in 0..MAX_BASE_DEPTH {
        let Some(id) = location["uriBaseId"].as_str() else {
            break;
        };
        location = &run["originalUriBaseIds"][id];
        joined = Path::new(&decode(text_at(location, "/uri"))).join(joined);
    }
    normalize(&joined)
}

/// Resolves `.` and `..` without looking at the disk.
fn normalize(path: &Path) -> String {
    let mut normalized = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normalized.file_name().is_some() => {
                normalized.pop();
            }
            _ => normalized.push(part),
        }
    }
    normalized.to_string_lossy().into_owned()
}
