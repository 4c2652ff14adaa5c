//! Finds the bytes of a file as it is on screen, so that an editor can open them.
//!
//! The work tree may hold another branch, or later edits. Its file is offered only if it is the
//! version on screen.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::file_text::FileText;
use super::reader::{FileReader, read_from_work_tree};
use super::versions::ChangedFileReader;
use crate::change::limits::MAX_FILE_SIZE;
use crate::change::logging::OkOrLog;
use crate::git::{Objects, Repo};
use crate::model::{ChangeInfo, FileDiff, Head, Side};
use crate::redact::PLACEHOLDER;

/// One version of one file.
#[derive(Clone, Debug, PartialEq)]
pub struct ShownFile {
    /// The file's path in that version.
    pub path: String,
    pub side: Side,
    /// Where the new side comes from. [`Head::Patch`] if only `diff` or `text` has it.
    pub head: Head,
    pub diff: Option<Arc<FileDiff>>,
    /// The old side of `diff`, where that is not the blob that it names.
    pub old_text: Option<Arc<FileText>>,
    /// The whole text, if it has been read already.
    pub text: Option<Arc<str>>,
}

#[derive(Debug, PartialEq)]
pub enum Found {
    InWorkTree(PathBuf),
    /// The work tree does not have this version, and these are its bytes.
    Elsewhere(Vec<u8>),
    /// Only a part of this version is known, as with a patch from another repository.
    Nowhere,
}

impl ShownFile {
    pub fn find(&self, info: &ChangeInfo) -> Found {
        let repo = info.root.as_deref().map(Repo::discover);
        let repo = repo.and_then(|repo| repo.ok_or_log("open the repository"));
        let repo = repo.map(|repo| repo.at_root());
        let mut text = self.whole_text(info);
        let Some(repo) = repo else {
            return text.map_or(Found::Nowhere, |text| Found::Elsewhere(text.into_bytes()));
        };

        let objects = Objects::open(&repo);
        let reader = FileReader::for_head(&repo, info);
        let read = |blob: Option<&str>| {
            let text = reader.text(&objects, &self.path, blob, MAX_FILE_SIZE);
            text.ok_or_log("read a file for the editor").flatten()
        };
        let mut bytes = None;
        if let Some(blob) = self.blob(&repo) {
            let stored = read(Some(&blob));
            // The index may have changed since the review.
            let is_shown = match (&text, &stored) {
                (Some(shown), Some(stored)) => self.is_same_text(shown, stored),
                (Some(_), None) => false,
                (None, _) => true,
            };
            if is_shown {
                bytes = objects
                    .blob(&blob, MAX_FILE_SIZE)
                    .ok_or_log("read a blob")
                    .flatten();
                // Unlike the text of a stored run, this hides no secret.
                text = stored;
            }
        }

        if self.is_inside_work_tree()
            && let Some(present) = read_from_work_tree(repo.root(), &self.path, MAX_FILE_SIZE)
        {
            let is_same = match (&text, read(None)) {
                _ if bytes.as_ref() == Some(&present) => true,
                (Some(shown), Some(present)) => self.is_same_text(shown, &present),
                (None, present) if bytes.is_none() => self.may_be(present),
                _ => false,
            };
            if is_same {
                return Found::InWorkTree(repo.root().join(&self.path));
            }
        }
        bytes
            .or(text.map(String::into_bytes))
            .map_or(Found::Nowhere, Found::Elsewhere)
    }

    /// A patch can name any path.
    fn is_inside_work_tree(&self) -> bool {
        Path::new(&self.path).components().all(|part| match part {
            Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
            _ => false,
        })
    }

    fn whole_text(&self, info: &ChangeInfo) -> Option<String> {
        if let Some(text) = &self.text {
            return Some(text.to_string());
        }
        let diff = self.diff.as_ref()?;
        // Without its hunks, the old version of a file would pass for the new one.
        if diff.unreadable.is_some() && !diff.has_line_changes() {
            return None;
        }
        let text =
            ChangedFileReader::open(info).read_with(self.old_text.as_deref(), diff, self.side)?;
        Some(text.text.to_string())
    }

    /// The id under which git should have this version.
    fn blob(&self, repo: &Repo) -> Option<String> {
        // The diff of an encrypted file shows other text than git has.
        if self
            .diff
            .as_ref()
            .is_some_and(|diff| diff.is_encrypted() && diff.has_line_changes())
        {
            return None;
        }
        let name = match (self.side, &self.head) {
            (Side::Old, _) if self.old_text.is_some() => return None,
            (Side::Old, _) => return self.diff.as_ref()?.old_blob.clone(),
            (Side::New, Head::Commit(commit)) => format!("{commit}:{}", self.path),
            (Side::New, Head::Index) => format!(":0:{}", self.path),
            (Side::New, Head::WorkTree | Head::Patch) => return None,
        };
        let id = repo.output(&["rev-parse", "--verify", "--quiet", &name]);
        Some(
            String::from_utf8_lossy(&id.ok_or_log("look up a blob")?)
                .trim()
                .to_owned(),
        )
    }

    /// Whether a file may be this version, of which the whole text is not known.
    fn may_be(&self, present: Option<String>) -> bool {
        let Some(diff) = self.diff.as_ref().filter(|diff| diff.has_line_changes()) else {
            return self.side == Side::New && self.head == Head::WorkTree;
        };
        let Some(present) = present.map(FileText::new) else {
            return false;
        };
        let mut lines = diff.text_hunks().flat_map(|hunk| hunk.lines());
        lines.all(|line| match line.number(self.side) {
            Some(number) => present
                .line(number)
                .is_some_and(|other| self.is_same_line(line.text, other)),
            None => true,
        })
    }

    fn is_same_text(&self, shown: &str, other: &str) -> bool {
        let mut others = other.split('\n');
        let mut lines = shown.split('\n');
        lines.all(|line| {
            others
                .next()
                .is_some_and(|other| self.is_same_line(line, other))
        }) && others.next().is_none()
    }

    fn is_same_line(&self, shown: &str, other: &str) -> bool {
        if shown == other {
            return true;
        }
        // Git may add carriage returns on checkout. They count if the change is about them.
        let mut hunks = self.diff.iter().flat_map(|diff| &diff.hunks);
        if other.strip_suffix('\r') == Some(shown) {
            return !hunks.any(|hunk| hunk.body.contains('\r'));
        }
        match (
            shown.split_once(PLACEHOLDER),
            shown.rsplit_once(PLACEHOLDER),
        ) {
            (Some((start, _)), Some((_, end))) => {
                other.starts_with(start) && other.trim_end().ends_with(end.trim_end())
            }
            _ => false,
        }
    }
}
