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

use crate::reviewers::stream::text;

/// Bases may be defined through each other, also in a circle.
const MAX_BASE_DEPTH: usize = 16;

/// What a name means.
#[derive(Debug, PartialEq)]
pub enum Meaning<'a> {
    /// One of these files of the snapshot.
    Files(Vec<&'a str>),
    /// A file of this machine that is not in the snapshot, though its path ends as that of this
    /// file does.
    OtherCopy(&'a str),
    /// No file of the snapshot.
    Unknown,
}

/// The files that a linter was given.
pub struct Snapshot {
    /// Its folder as we name it, and with links resolved.
    roots: [PathBuf; 2],
    by_file_name: HashMap<String, BTreeSet<String>>,
}

impl Snapshot {
    /// The files in `folder`, and those of `changed` that it lacks.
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

    /// The folders from which all of a run's relative `names` lead to a file. The linter was run in
    /// one of them.
    pub fn working_folders<'a>(&'a self, names: &BTreeSet<String>) -> BTreeSet<&'a str> {
        let folders = |name: &String| -> BTreeSet<&'a str> {
            self.namesakes(name)
                .filter_map(|path| folder_before(path, name))
                .collect()
        };
        let of_each = names
            .iter()
            .map(folders)
            .filter(|folders| !folders.is_empty());
        of_each
            .reduce(|common, own| &common & &own)
            .unwrap_or_default()
    }

    pub fn meaning<'a>(&'a self, name: &str, working_folders: &BTreeSet<&str>) -> Meaning<'a> {
        let inside = self.inside(name);
        if let Some(path) = self.namesakes(name).find(|path| Some(*path) == inside) {
            return Meaning::Files(vec![path]);
        }
        let relative = inside.unwrap_or(name).trim_start_matches("../");
        let mut files: Vec<&str> = self
            .namesakes(name)
            .filter(|path| folder_before(path, relative).is_some())
            .collect();
        let is_in_working_folder = |path: &&str| {
            folder_before(path, name).is_some_and(|folder| working_folders.contains(folder))
        };
        if files.iter().any(is_in_working_folder) {
            files.retain(is_in_working_folder);
        }
        if !files.is_empty() {
            return Meaning::Files(files);
        }
        // It was named from further up, as in a container that has the code under /src.
        let endings = self
            .namesakes(name)
            .filter(|path| folder_before(name, path).is_some());
        match endings.max_by_key(|path| path.len()) {
            Some(path) if self.is_outside(name) && Path::new(name).exists() => {
                Meaning::OtherCopy(path)
            }
            Some(path) => Meaning::Files(vec![path]),
            None => Meaning::Unknown,
        }
    }

    /// Whether `name` is an absolute path to somewhere else.
    pub fn is_outside(&self, name: &str) -> bool {
        name.starts_with('/') && self.inside(name).is_none()
    }

    fn inside<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.roots
            .iter()
            .find_map(|root| Path::new(name).strip_prefix(root).ok()?.to_str())
    }

    fn namesakes<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.by_file_name
            .get(file_name(name))
            .into_iter()
            .flatten()
            .map(String::as_str)
    }

    /// The path that an `artifactLocation` gives, which is absolute if the run says where it
    /// starts.
    pub fn name_of(&self, run: &Value, artifact: &Value) -> Option<String> {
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
        let is_known = |name: &str| self.meaning(name, &BTreeSet::new()) != Meaning::Unknown;
        Some(
            if verbatim != decoded && !is_known(&decoded) && is_known(&verbatim) {
                verbatim
            } else {
                decoded
            },
        )
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folder from which `ending` leads to `path`, with its last slash.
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

/// Puts the bases that the run defines before `path`. To join one before an absolute path changes
/// nothing.
fn with_bases(run: &Value, artifact: &Value, path: &str) -> String {
    let mut whole = PathBuf::from(path);
    if !artifact["uriBaseId"].is_string() {
        whole = Path::new(&decode(text(run, "/invocations/0/workingDirectory/uri"))).join(whole);
    }
    let mut location = artifact;
    for _ in 0..MAX_BASE_DEPTH {
        let Some(id) = location["uriBaseId"].as_str() else {
            break;
        };
        location = &run["originalUriBaseIds"][id];
        whole = Path::new(&decode(text(location, "/uri"))).join(whole);
    }
    let mut normal = PathBuf::new();
    for part in whole.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            _ => normal.push(part),
        }
    }
    normal.to_string_lossy().into_owned()
}
