//! The files of the head, which are read only when a name leads to them.
//!
//! Files that are excluded from review count too, since a hunk can use generated code. Only hashes
//! are kept of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::change::listing;
use crate::context::checkout::folder_of;
use crate::git::{GitError, Objects, Repo, fields};
use crate::model::{Change, FileDiff, Head};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// In bytes. A larger file is data.
const MAX_FILE_SIZE: usize = 32 << 20;
/// A patch may claim any line number, and the lines before it are filled in.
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
    pub fn of_repository(repo: &Repo, head: &Head) -> Result<Self, GitError> {
        let repo = repo.at_root();
        let mut files = BTreeMap::new();
        for (path, blob) in listing(&repo, head)? {
            if let Some(blob) = blob {
                files.insert(path, Content::Blob(blob));
            } else if repo
                .root()
                .join(&path)
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_file())
            {
                // Git also lists links, and files that were deleted but not staged.
                files.insert(path, Content::OnDisk);
            }
        }
        if *head == Head::WorkTree {
            // A sparse checkout leaves files off the disk that are part of the head all the same.
            for entry in fields(&repo.output(&["ls-files", "-t", "--stage", "-z"])?) {
                if let Some((details, path)) = entry
                    .strip_prefix("S 100")
                    .and_then(|rest| rest.split_once('\t'))
                    && let Some(blob) = details.split(' ').nth(1)
                {
                    files
                        .entry(path.into())
                        .or_insert(Content::Blob(blob.into()));
                }
            }
        }
        Ok(Self::new(Some(repo), files))
    }

    /// All that is known of a patch's head is what its hunks show.
    pub fn of_patch(change: &Change) -> Self {
        Self::new(
            None,
            change
                .files
                .iter()
                .map(|file| (file.path.clone(), Content::Text(shown_text(file))))
                .collect(),
        )
    }

    fn new(repo: Option<Repo>, files: BTreeMap<String, Content>) -> Self {
        let mut stems = HashMap::<String, BTreeSet<String>>::new();
        for path in files.keys() {
            let mut stem = stem_of(path);
            while !stem.is_empty()
                && stems
                    .entry(last_part(stem).into())
                    .or_default()
                    .insert(stem.into())
            {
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

    /// Each thread that reads needs its own.
    pub fn objects(&self) -> Option<Objects> {
        self.repo.as_ref().map(Objects::open)
    }

    /// None for a file that is not there or is too large, and after any failure.
    pub fn read(&self, objects: &Option<Objects>, path: &str) -> Option<String> {
        if self.has_failed() {
            return None;
        }
        let bytes = match self.files.get(path)? {
            Content::Text(text) => return Some(text.clone()),
            Content::Blob(id) => objects
                .as_ref()?
                .blob(id, MAX_FILE_SIZE)
                .map_err(|error| error.to_string()),
            Content::OnDisk => {
                read_from_disk(self.repo.as_ref()?, path).map_err(|error| error.to_string())
            }
        };
        match bytes {
            Ok(bytes) => bytes.map(decode),
            Err(error) => {
                self.fail(format!("{path} cannot be read: {error}"));
                None
            }
        }
    }

    pub fn fail(&self, why: String) {
        self.failure.get_or_init(|| why);
    }

    /// Running out of time is a failure too.
    pub fn has_failed(&self) -> bool {
        if self.started.elapsed() > TIME_LIMIT {
            self.fail(format!(
                "reading the repository took over {} seconds",
                TIME_LIMIT.as_secs()
            ));
        }
        self.failure.get().is_some()
    }

    /// Why something that was asked for could not be read.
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

    /// The folders and the files, without their extensions, whose paths end in these whole parts.
    pub fn stems_ending_in(&self, suffix: &str) -> Vec<&str> {
        let fits = |stem: &&str| {
            stem.strip_suffix(suffix)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        self.stems
            .get(last_part(suffix))
            .into_iter()
            .flatten()
            .map(String::as_str)
            .filter(fits)
            .collect()
    }
}

fn read_from_disk(repo: &Repo, path: &str) -> std::io::Result<Option<Vec<u8>>> {
    let path = repo.root().join(path);
    if path.symlink_metadata()?.len() > MAX_FILE_SIZE as u64 {
        return Ok(None);
    }
    std::fs::read(path).map(Some)
}

/// The new side of the hunks, each at its own lines and under its heading, with blank lines between
/// them.
fn shown_text(file: &FileDiff) -> String {
    let mut lines = Vec::new();
    for hunk in &file.hunks {
        let before = (hunk.new_start as usize)
            .saturating_sub(1)
            .min(MAX_PATCH_LINES);
        if lines.len() < before {
            lines.resize(before - 1, String::new());
            lines.push(hunk.heading.clone());
        }
        for (position, line) in hunk
            .lines()
            .enumerate()
            .filter(|(_, line)| line.new.is_some())
        {
            match file
                .hidden
                .iter()
                .find(|hidden| hidden.hunk == hunk.id && hidden.position == position)
            {
                Some(hidden) => lines.push(format!("{} '{}'", line.text, hidden.digest)),
                None => lines.push(line.text.to_owned()),
            }
        }
    }
    lines.join("\n")
}

/// The text is only searched and hashed, so it need not be readable. But no byte may be lost:
/// outside UTF-8 and UTF-16, each byte becomes a character of its own.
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

pub fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A path without its extension.
pub fn stem_of(path: &str) -> &str {
    if let Some(stem) = path.strip_suffix(".d.ts") {
        return stem;
    }
    match last_part(path).rsplit_once('.') {
        Some((name, extension)) if !name.is_empty() => &path[..path.len() - extension.len() - 1],
        _ => path,
    }
}

pub fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        name.into()
    } else {
        format!("{folder}/{name}")
    }
}
