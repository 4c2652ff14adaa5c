//! The files of the head, which are read only when a name leads to them.
//!
//! Files that are excluded from review count too, since a hunk can use generated code. Only hashes
//! are kept of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::change::{list_head_files, readable_notebook, size_limit};
use crate::context::paths::{folder_of, last_part, stem_of};
use crate::git::{GitError, Objects, Repo, split_nul};
use crate::model::{Change, ChangeInfo, FileDiff, Head, is_notebook_path};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The largest file that is read, in bytes. Larger files are assumed to be data.
const MAX_FILE_SIZE: usize = 32 << 20;

/// Limits how many blank lines are filled in before a hunk, since a patch can claim any line
/// number.
const MAX_PATCH_LINES: usize = 1 << 20;

pub struct HeadFiles {
    repo: Option<Repo>,
    files: BTreeMap<String, Content>,
    /// The paths of folders, and of files without their extensions, by their last part.
    stems: HashMap<String, BTreeSet<String>>,
    started: Instant,
    failure: OnceLock<String>,
}

enum Content {
    Blob(String),
    OnDisk,
    Text(String),
}

impl HeadFiles {
    pub fn of_repository(repo: &Repo, info: &ChangeInfo) -> Result<Self, GitError> {
        let head = &info.head;
        let repo = repo.at_root();
        let mut files = BTreeMap::new();
        for (path, blob) in list_head_files(&repo, head)? {
            if let Some(blob) = blob {
                files.insert(path, Content::Blob(blob));
            } else if is_regular_file(&repo, &path) {
                // Git also lists links, and files that were deleted but not staged.
                files.insert(path, Content::OnDisk);
            }
        }

        if *head == Head::WorkTree {
            // A sparse checkout leaves files off the disk that are part of the head all the same.
            for entry in split_nul(&repo.output(&["ls-files", "-t", "--stage", "-z"])?) {
                if let Some(rest) = entry.strip_prefix("S 100")
                    && let Some((details, path)) = rest.split_once('\t')
                    && let Some(blob) = details.split(' ').nth(1)
                {
                    files
                        .entry(path.into())
                        .or_insert(Content::Blob(blob.into()));
                }
            }
        }
        for (path, text) in &info.overlay {
            let text = match text {
                Some(json) if is_notebook_path(path) => readable_notebook(json),
                Some(text) => decode(text.clone().into_bytes()),
                None => {
                    files.remove(path);
                    continue;
                }
            };
            files.insert(path.clone(), Content::Text(text));
        }
        Ok(Self::new(Some(repo), files))
    }

    /// Builds the head of a patch from its hunks, which are all that is known of it.
    pub fn of_patch(change: &Change) -> Self {
        let mut files = BTreeMap::new();
        for file in &change.files {
            files.insert(file.path.clone(), Content::Text(shown_text(file)));
        }
        Self::new(None, files)
    }

    fn new(repo: Option<Repo>, files: BTreeMap<String, Content>) -> Self {
        let mut stems = HashMap::<String, BTreeSet<String>>::new();
        for path in files.keys() {
            let mut stem = stem_of(path);
            while !stem.is_empty() {
                let is_new = stems
                    .entry(last_part(stem).into())
                    .or_default()
                    .insert(stem.into());
                if !is_new {
                    // The folders above it are there too.
                    break;
                }
                stem = folder_of(stem);
            }
        }
        Self {
            repo,
            files,
            stems,
            started: Instant::now(),
            failure: OnceLock::new(),
        }
    }

    /// Opens the object database. Each reading thread needs its own handle.
    pub fn objects(&self) -> Option<Objects> {
        self.repo.as_ref().map(Objects::open)
    }

    /// Returns the text of a file. Returns `None` if it is missing or too large, or if an earlier
    /// read has failed.
    pub fn read(&self, objects: &Option<Objects>, path: &str) -> Option<String> {
        if self.has_failed() {
            return None;
        }
        let bytes = match self.files.get(path)? {
            Content::Text(text) => return Some(text.clone()),
            Content::Blob(id) => objects
                .as_ref()?
                .blob(id, size_limit(path, MAX_FILE_SIZE))
                .map_err(|error| error.to_string()),
            Content::OnDisk => {
                read_from_disk(self.repo.as_ref()?, path).map_err(|error| error.to_string())
            }
        };
        match bytes {
            Ok(bytes) if is_notebook_path(path) => Some(readable_notebook(&decode(bytes?))),
            Ok(bytes) => bytes.map(decode),
            Err(error) => {
                self.fail(format!("{path} cannot be read: {error}"));
                None
            }
        }
    }

    /// Records why the digests cannot be trusted. The first reason is kept.
    pub fn fail(&self, reason: String) {
        self.failure.get_or_init(|| reason);
    }

    /// Whether a read has failed or the time limit has passed.
    pub fn has_failed(&self) -> bool {
        if self.started.elapsed() > TIME_LIMIT {
            self.fail(format!(
                "reading the repository took over {} seconds",
                TIME_LIMIT.as_secs()
            ));
        }
        self.failure.get().is_some()
    }

    /// Returns the reason for the first failure, if there was one.
    pub fn failure(&self) -> Option<String> {
        self.failure.get().cloned()
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn starting_with(&self, prefix: String) -> impl Iterator<Item = &str> {
        let from = self
            .files
            .range(prefix.clone()..)
            .map(|(path, _)| path.as_str());
        from.take_while(move |path| path.starts_with(&prefix))
    }

    /// Returns the folders and extensionless file paths that end in `suffix`. Only whole path
    /// components match.
    pub fn stems_ending_in(&self, suffix: &str) -> Vec<&str> {
        let Some(stems) = self.stems.get(last_part(suffix)) else {
            return Vec::new();
        };
        let ends_in_suffix = |stem: &&str| {
            stem.strip_suffix(suffix)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        stems
            .iter()
            .map(String::as_str)
            .filter(ends_in_suffix)
            .collect()
    }
}

fn is_regular_file(repo: &Repo, path: &str) -> bool {
    repo.root()
        .join(path)
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
}

fn read_from_disk(repo: &Repo, path: &str) -> std::io::Result<Option<Vec<u8>>> {
    let limit = size_limit(path, MAX_FILE_SIZE);
    let path = repo.root().join(path);
    if path.symlink_metadata()?.len() > limit as u64 {
        return Ok(None);
    }
    std::fs::read(path).map(Some)
}

/// Reconstructs the new version of a file from its hunks. Each hunk is placed at its line number,
/// below its heading, and the unknown lines are left blank.
fn shown_text(file: &FileDiff) -> String {
    let mut lines = Vec::new();
    for hunk in &file.hunks {
        let lines_before = (hunk.new_start as usize)
            .saturating_sub(1)
            .min(MAX_PATCH_LINES);
        if lines.len() < lines_before {
            lines.resize(lines_before - 1, String::new());
            lines.push(hunk.heading.clone());
        }

        for (position, line) in hunk.lines().enumerate() {
            if line.new.is_none() {
                continue;
            }
            // A line's digest stands in for what was redacted, so that a change to it counts.
            let hidden = file
                .redacted_lines
                .iter()
                .find(|hidden| hidden.hunk == hunk.id && hidden.position == position);
            match hidden {
                Some(hidden) => lines.push(format!("{} '{}'", line.text, hidden.digest)),
                None => lines.push(line.text.to_owned()),
            }
        }
    }
    lines.join("\n")
}

/// Decodes a file without losing any byte. The text is only searched and hashed, so it need not be
/// readable: outside UTF-8 and UTF-16, each byte becomes one character.
fn decode(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes).unwrap_or_else(|error| {
        let bytes = error.as_bytes();
        from_utf16(bytes).unwrap_or_else(|| bytes.iter().copied().map(char::from).collect())
    });
    match text.strip_prefix('\u{feff}') {
        Some(rest) => rest.to_owned(),
        None => text,
    }
}

fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (pairs, []) = bytes.as_chunks::<2>() else {
        return None;
    };
    let unit = match pairs.first()? {
        [0xff, 0xfe] => u16::from_le_bytes,
        [0xfe, 0xff] => u16::from_be_bytes,
        _ => return None,
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .ok()
}
