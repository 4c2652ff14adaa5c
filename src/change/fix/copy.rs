//! The copy of the code that an agent edits, and the patch that is read back from it.
//!
//! What tools leave behind is passed over. Anything else that a patch cannot carry is an error, and
//! not a note: the rest of the patch may depend on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Permissions};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::copy_files::{Entry, is_litter, list_entries, read_regular_file};
use super::lines::{Lines, diff};
use super::merge::merge_texts;
use super::patched::patched_files;
use super::writes::check_folders;
use crate::change::error::ChangeError;
use crate::change::head_files::list_head_files;
use crate::change::notebook;
use crate::change::snapshot::{belongs_in_snapshot, is_agent_configuration, write_snapshot};
use crate::change::withheld::WithheldFiles;
use crate::change::work_tree::work_tree_of;
use crate::git::Repo;
use crate::model::{Change, FileEdit, Head, Patch, UserError, is_notebook_path};
use crate::redact::{Redactor, is_key_file};

/// A file that has grown by more bytes holds data, and not a fix.
const MAX_GROWTH: u64 = 512 << 10;
const MAX_EDITED_FILES: usize = 200;
/// The most bytes in all texts of a patch, which is stored whole.
const MAX_PATCH_SIZE: usize = 16 << 20;
/// How many paths a note names.
const MAX_LISTED_PATHS: usize = 5;

/// A writable snapshot. Whoever chose its folder removes it.
pub struct FixerCopy {
    folder: PathBuf,
    /// The head's texts, one after the other, in a file without a name. The agent cannot reach
    /// them there, and later edits of the work tree do not change them.
    texts: File,
    /// Where each file is in `texts`.
    spans: BTreeMap<String, Range<u64>>,
}

/// What an agent has done to its copy.
#[derive(Debug, Default)]
pub struct CopyEdits {
    /// Against the head, so it includes the patch that the copy started with.
    pub patch: Patch,
    /// What was left out of the patch, and why.
    pub notes: Vec<String>,
}

impl FixerCopy {
    /// Fills `folder` with what reviewers get, and applies `earlier` to it.
    pub fn create(
        change: &Change,
        redactor: &Redactor,
        folder: &Path,
        earlier: &Patch,
    ) -> Result<Self, ChangeError> {
        write_snapshot(change, redactor, folder)?;
        Self::from_snapshot(folder, earlier).map_err(|source| ChangeError::File {
            action: "write",
            path: folder.to_owned(),
            source,
        })
    }

    fn from_snapshot(folder: &Path, earlier: &Patch) -> std::io::Result<Self> {
        let mut copy = Self {
            folder: folder.to_owned(),
            texts: tempfile::tempfile_in(folder)?,
            spans: BTreeMap::new(),
        };
        for path in list_entries(folder)?.keys() {
            let file = folder.join(path);
            copy.remember(path, &std::fs::read(&file)?)?;
            std::fs::set_permissions(file, Permissions::from_mode(0o644))?;
        }
        for edit in &earlier.edits {
            if !belongs_in_snapshot(&edit.path) {
                return Err(std::io::Error::other(format!(
                    "a patch cannot change {}",
                    edit.path
                )));
            }
            let file = folder.join(&edit.path);
            if copy.spans.remove(&edit.path).is_some() {
                std::fs::remove_file(&file)?;
            }
            if let Some(old) = &edit.old {
                copy.remember(&edit.path, old.as_bytes())?;
            }
            if let Some(new) = &edit.new {
                std::fs::create_dir_all(file.parent().unwrap_or(folder))?;
                std::fs::write(file, new)?;
            }
        }
        Ok(copy)
    }

    fn remember(&mut self, path: &str, bytes: &[u8]) -> std::io::Result<()> {
        let start = self.texts.metadata()?.len();
        self.texts.write_all(bytes)?;
        let end = start + bytes.len() as u64;
        self.spans.insert(path.to_owned(), start..end);
        Ok(())
    }

    /// The head's text of the file, if the copy had it.
    fn original(&self, path: &str) -> Result<Option<String>, UserError> {
        let Some(span) = self.spans.get(path) else {
            return Ok(None);
        };
        let mut bytes = vec![0; (span.end - span.start) as usize];
        let read = self.texts.read_exact_at(&mut bytes, span.start);
        read.map_err(|error| read_error(path, error))?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Reads what has changed. Call it when the agent has ended.
    pub fn read_patch(&self, change: &Change, redactor: &Redactor) -> Result<CopyEdits, UserError> {
        let entries = list_entries(&self.folder).map_err(|error| read_error("a folder", error))?;
        let mut notes = Vec::new();
        let added = self.added_paths(&entries, change, &mut notes)?;

        let mut patch = Patch::default();
        let mut size = 0;
        let mut only_reformatted = Vec::new();
        let paths: BTreeSet<&str> = self.spans.keys().map(String::as_str).chain(added).collect();
        for path in paths {
            let old = self.original(path)?;
            let new = match entries.get(path) {
                Some(entry) => Some(self.read_text(path, *entry, old.as_deref())?),
                None => None,
            };
            if old == new {
                continue;
            }
            let edit = without_reformatting(path, old, new);
            if edit.old == edit.new {
                only_reformatted.push(path);
                continue;
            }
            check_for_new_secrets(&edit, redactor)?;
            size += edit
                .old
                .iter()
                .chain(&edit.new)
                .map(String::len)
                .sum::<usize>();
            patch.edits.push(edit);
            if patch.edits.len() > MAX_EDITED_FILES || size > MAX_PATCH_SIZE {
                return Err(UserError::new(
                    format!(
                        "the agent changed over {MAX_EDITED_FILES} files or {} MB",
                        MAX_PATCH_SIZE >> 21
                    ),
                    "fix fewer findings at a time",
                ));
            }
        }
        let reason = "only the line endings or the layout changed";
        add_note(&mut notes, &only_reformatted, reason);

        // A patch that no real file could get is of no use.
        patched_files(change, redactor, &patch)?;
        Ok(CopyEdits { patch, notes })
    }

    /// The new files that belong in the patch.
    fn added_paths<'a>(
        &self,
        entries: &'a BTreeMap<String, Entry>,
        change: &Change,
        notes: &mut Vec<String>,
    ) -> Result<Vec<&'a str>, UserError> {
        let paths = entries.keys().map(String::as_str);
        let (settings, mut added): (Vec<&str>, Vec<&str>) = paths
            .filter(|path| !self.spans.contains_key(*path) && !is_litter(path))
            .partition(|path| is_agent_configuration(path));
        add_note(
            notes,
            &settings,
            "a patch never changes the settings of git or of an agent",
        );
        if added.is_empty() {
            return Ok(added);
        }

        let repo = match &change.info.root {
            Some(root) if change.info.head != Head::Patch => Some(Repo::discover(root)?),
            _ => None,
        };
        let mut in_head = BTreeMap::new();
        if let Some(repo) = &repo {
            in_head = list_head_files(repo, &change.info.head)?;
            let mut ignored = self.ignored(repo, &added)?;
            ignored.retain(|path| !in_head.contains_key(path));
            added.retain(|path| !ignored.contains(*path));
            let ignored: Vec<&str> = ignored.iter().map(String::as_str).collect();
            add_note(notes, &ignored, "ignored by git");
        }

        let withheld = WithheldFiles::new(&change.info, repo.as_ref());
        // It is normal for a change not to be checked out.
        let root = work_tree_of(&change.info).ok();
        for path in &added {
            let is_in_work_tree = |root: &PathBuf| root.join(path).symlink_metadata().is_ok();
            let problem = if path.contains(|c: char| c.is_control() || c == '\u{fffd}') {
                "whose name is not plain text"
            } else if is_key_file(path) {
                "which is a file for keys or passwords"
            } else if withheld.is_encrypted(path)? {
                "which the repository keeps encrypted"
            } else if withheld.is_excluded(path) {
                "which `exclude` keeps from agents"
            } else if in_head.contains_key(*path) || root.as_ref().is_some_and(is_in_work_tree) {
                "which would replace a file of yours that it was not shown"
            } else if let Some(root) = &root
                && check_folders(root, path).is_err()
            {
                "which is behind a symlink, a file or another repository in your work tree"
            } else {
                continue;
            };
            return Err(unusable(path, problem));
        }
        Ok(added)
    }

    /// Those of `paths` that the head's own rules ignore. The agent may have changed the copy's.
    fn ignored(&self, repo: &Repo, paths: &[&str]) -> Result<BTreeSet<String>, UserError> {
        let failed =
            |error| UserError::system("cannot write a temporary file", error, "free some space");
        let rules = tempfile::tempdir().map_err(failed)?;
        for path in self.spans.keys() {
            if Path::new(path).ends_with(".gitignore")
                && let Some(text) = self.original(path)?
            {
                let file = rules.path().join(path);
                std::fs::create_dir_all(file.parent().unwrap_or(rules.path())).map_err(failed)?;
                std::fs::write(file, text).map_err(failed)?;
            }
        }
        Ok(repo.ignored(rules.path(), paths)?)
    }

    fn read_text(&self, path: &str, entry: Entry, old: Option<&str>) -> Result<String, UserError> {
        let limit = old.map_or(0, str::len) as u64 + MAX_GROWTH;
        match entry {
            Entry::Symlink => return Err(unusable(path, "which is a symlink")),
            Entry::Special => return Err(unusable(path, "which is not a regular file")),
            Entry::File { size } if size > limit => {
                let problem = format!("which at {} KB is too large for a fix", size >> 10);
                return Err(unusable(path, &problem));
            }
            Entry::File { .. } => {}
        }
        let bytes = read_regular_file(&self.folder.join(path), limit)
            .map_err(|error| read_error(path, error))?;
        match String::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') || old == Some(&text) => Ok(text),
            _ => Err(unusable(path, "which is binary, or text that is not UTF-8")),
        }
    }
}

/// The edit without what an editor changes by itself: line endings, the byte order mark, the final
/// newline, and the layout of a notebook.
fn without_reformatting(path: &str, mut old: Option<String>, mut new: Option<String>) -> FileEdit {
    if let (Some(old), Some(new)) = (&mut old, &mut new) {
        if is_notebook_path(path)
            && let Some(compact_old) = notebook::compact_copy(old)
            && let Some(compact_new) = notebook::compact_copy(new)
        {
            *old = compact_old;
            *new = compact_new;
        } else if let Ok(merged) = merge_texts(old, new, old) {
            *new = merged;
        }
    }
    let path = path.to_owned();
    FileEdit { path, old, new }
}

/// A patch is stored redacted, so it could not keep a new secret. That may also be the agent's own
/// login.
fn check_for_new_secrets(edit: &FileEdit, redactor: &Redactor) -> Result<(), UserError> {
    let Some(new) = &edit.new else {
        return Ok(());
    };
    let redacted = redactor.text(new);
    let hidden = Lines::of(&redacted).texts;
    let new = Lines::of(new).texts;
    let old = Lines::of(edit.old.as_deref().unwrap_or_default()).texts;
    let mut added = diff(&old, &new).into_iter().flat_map(|edit| edit.after);
    match added.find(|index| hidden.get(*index) != new.get(*index)) {
        Some(index) => Err(UserError::new(
            format!(
                "the agent wrote what looks like a secret at {}:{}",
                edit.path,
                index + 1
            ),
            "use a value that is plainly made up, or make that edit by hand",
        )),
        None => Ok(()),
    }
}

fn add_note(notes: &mut Vec<String>, paths: &[&str], reason: &str) {
    if paths.is_empty() {
        return;
    }
    let shown = paths.iter().take(MAX_LISTED_PATHS);
    let shown: Vec<String> = shown.map(|path| path.escape_debug().to_string()).collect();
    let mut list = shown.join(", ");
    if paths.len() > shown.len() {
        list += &format!(" and {} more", paths.len() - shown.len());
    }
    notes.push(format!("Left out of the patch: {list} ({reason})"));
}

fn unusable(path: &str, problem: &str) -> UserError {
    UserError::new(
        format!("the agent wrote {}, {problem}", path.escape_debug()),
        "have it fix the findings without that file, or make the edit by hand",
    )
}

fn read_error(what: &str, error: std::io::Error) -> UserError {
    let what = format!("cannot read {} in the agent's copy", what.escape_debug());
    UserError::system(what, error, "try the fix again")
}
