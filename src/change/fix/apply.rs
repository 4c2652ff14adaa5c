//! Applies a patch to the work tree when a person asks for that, and undoes it.
//!
//! Only files are written. The index, the branches and the objects of the repository stay as they
//! are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::journal::{Journal, Transaction};
use super::lines::Lines;
use super::translate::{Refusal, check_edit, missing_character, translate};
use super::writes::{Content, FileWrite, check_folders, file_error, read_content};
use crate::change::text::reader::FileReader;
use crate::change::withheld::WithheldFiles;
use crate::change::work_tree::{EditableText, reviewed_encoding, work_tree_of};
use crate::encoding::{self, Encoding, UTF_8};
use crate::git::{AttributeReader, Repo};
use crate::model::{Change, ChangeInfo, FileEdit, Patch, UserError};
use crate::redact::{HashKey, Redactor};

/// How many patches of one series can be undone.
const MAX_RECORDS: usize = 20;

/// The patches that were applied, with a stack for each series in each work tree.
#[derive(Clone, Debug)]
pub struct AppliedPatches {
    folder: PathBuf,
    key: HashKey,
}

impl AppliedPatches {
    pub fn new(folder: PathBuf, key: HashKey) -> Self {
        Self { folder, key }
    }

    /// Changes all files of `patch` or none. Returns their paths.
    pub fn apply(
        &self,
        change: &Change,
        redactor: &Redactor,
        patch: &Patch,
    ) -> Result<Vec<String>, UserError> {
        let journal = Journal::open(&self.folder, &self.key)?;
        let transaction = self.plan(change, redactor, patch)?;
        journal.run(&transaction)?;
        for number in self.numbers(&change.info).iter().rev().skip(MAX_RECORDS) {
            if let Err(error) = journal.remove(&self.record_name(&change.info, *number)) {
                tracing::debug!(%error, "cannot remove the record of an old patch");
            }
        }
        Ok(paths_of(&transaction))
    }

    /// Works out every write, and makes none.
    pub(super) fn plan(
        &self,
        change: &Change,
        redactor: &Redactor,
        patch: &Patch,
    ) -> Result<Transaction, UserError> {
        let root = work_tree_of(&change.info)?;
        let repo = Repo::discover(&root)?;
        let reader = FileReader::new(&repo, None);
        let withheld = WithheldFiles::new(&change.info, Some(&repo));
        let mut writes = Vec::new();
        let mut new_folders = BTreeSet::new();
        for edit in &patch.edits {
            let path = &edit.path;
            check_edit(edit)?;
            if edit.old.is_none() && withheld.is_withheld(path)? {
                return Err(UserError::new(
                    format!("{path} is encrypted or excluded, so a patch cannot write it"),
                    "leave that file out",
                ));
            }
            let failed = |error| file_error("change", path, error);
            new_folders.extend(check_folders(&root, path).map_err(failed)?);
            let before = read_content(&root, path).map_err(failed)?;
            let write = match &edit.old {
                Some(old) => plan_edit(edit, old, before, &reader, change, redactor)
                    .map_err(|refusal| refusal.into_error(path))?,
                None => plan_new_file(edit, before, &repo)?,
            };
            if !write.changes_nothing() {
                writes.push(write);
            }
        }
        if writes.is_empty() {
            return Err(UserError::new(
                "your files have this patch already",
                "there is nothing to apply",
            ));
        }
        let number = self.numbers(&change.info).last().map_or(1, |last| last + 1);
        Ok(Transaction {
            root,
            branch: repo.branches().current,
            writes,
            new_folders,
            record: self.record_name(&change.info, number),
            is_undo: false,
        })
    }

    /// Takes back the latest patch of the change's series, in all its files or none. Returns their
    /// paths.
    pub fn undo(&self, info: &ChangeInfo) -> Result<Vec<String>, UserError> {
        let journal = Journal::open(&self.folder, &self.key)?;
        let Some(number) = self.numbers(info).pop_last() else {
            return Err(UserError::new(
                "no patch has been applied to this change",
                "there is nothing to undo",
            ));
        };
        let applied = journal.read(&self.record_name(info, number))?;
        check_branch(&applied)?;
        let mut writes = Vec::new();
        for write in &applied.writes {
            writes.push(write.reverse(&applied.root)?);
        }
        writes.retain(|write| !write.changes_nothing());
        let transaction = Transaction {
            root: applied.root.clone(),
            branch: applied.branch.clone(),
            writes,
            new_folders: BTreeSet::new(),
            record: applied.record.clone(),
            is_undo: true,
        };
        journal.run(&transaction)?;
        applied.remove_new_folders();
        Ok(paths_of(&applied))
    }

    pub fn can_undo(&self, info: &ChangeInfo) -> bool {
        !self.numbers(info).is_empty()
    }

    /// Whether the patches in `folder` may need [`Self::recover`]. This costs next to nothing.
    pub fn has_journal(folder: &Path) -> bool {
        Journal::exists(folder)
    }

    /// Takes back what a killed process had applied or undone only in part. Returns the work tree
    /// in which it has done so.
    pub fn recover(&self) -> Result<Option<PathBuf>, UserError> {
        Ok(Journal::open(&self.folder, &self.key)?.recovered)
    }

    fn record_name(&self, info: &ChangeInfo, number: u64) -> String {
        format!("{}{number}", self.record_prefix(info))
    }

    fn record_prefix(&self, info: &ChangeInfo) -> String {
        let root = info.root.as_deref().unwrap_or(Path::new("")).display();
        self.key.digest(&format!("{root}\0{}", info.series)) + "-"
    }

    /// The numbers of the series' records.
    fn numbers(&self, info: &ChangeInfo) -> BTreeSet<u64> {
        let prefix = self.record_prefix(info);
        // The folder is missing until the first patch.
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter_map(|entry| {
                entry
                    .file_name()
                    .to_str()?
                    .strip_prefix(&prefix)?
                    .parse()
                    .ok()
            })
            .collect()
    }
}

fn paths_of(transaction: &Transaction) -> Vec<String> {
    let writes = transaction.writes.iter();
    writes.map(|write| write.path.clone()).collect()
}

fn check_branch(applied: &Transaction) -> Result<(), UserError> {
    if Repo::discover(&applied.root)?.branches().current == applied.branch {
        return Ok(());
    }
    let place = match &applied.branch {
        Some(branch) => format!("the branch {branch}"),
        None => "a detached HEAD".into(),
    };
    Err(UserError::new(
        format!("the patch was applied on {place}"),
        "check that out again first",
    ))
}

fn plan_edit(
    edit: &FileEdit,
    old: &str,
    before: Option<Content>,
    reader: &FileReader,
    change: &Change,
    redactor: &Redactor,
) -> Result<FileWrite, Refusal> {
    let path = &edit.path;
    let mut write = FileWrite {
        path: path.clone(),
        before: None,
        after: None,
        encoding: UTF_8.name().into(),
    };
    let before = match before {
        Some(before) => before,
        None if edit.new.is_none() => return Ok(write),
        None => return Err(Refusal::Changed(None)),
    };
    let declared = reader.declared_encoding(path).map_err(UserError::from)?;
    let file = EditableText::decode(
        path,
        &before.bytes,
        declared,
        reviewed_encoding(change, path),
    )?;
    let bytes = translate(path, old, edit.new.as_deref(), &file, redactor)?;
    let mode = before.mode;
    write.after = bytes.map(|bytes| Content { bytes, mode });
    write.before = Some(before);
    write.encoding = file.encoding.name().into();
    Ok(write)
}

/// A new file gets the encoding and the line endings that its attributes ask for.
fn plan_new_file(
    edit: &FileEdit,
    before: Option<Content>,
    repo: &Repo,
) -> Result<FileWrite, UserError> {
    let path = &edit.path;
    let mut attributes = AttributeReader::start(repo, ["working-tree-encoding", "eol"], None)?;
    let [declared, line_ending] = attributes.values(path)?;
    let mut text = edit.new.clone().unwrap_or_default();
    if line_ending.as_deref() == Some("crlf") {
        let lines = Lines::of(&text);
        text = lines
            .texts
            .iter()
            .flat_map(|line| [*line, "\r\n"])
            .collect();
    }
    let mut encoding: &'static Encoding = UTF_8;
    if let Some(name) = declared {
        encoding = encoding::by_name(&name).ok_or_else(|| {
            UserError::new(
                format!("{path} has a working-tree-encoding that is not supported"),
                "write it by hand",
            )
        })?;
        // Git demands a byte order mark unless the name gives the order.
        let name = name.to_lowercase();
        if encoding::is_utf16(encoding) && (name.ends_with("16") || name.ends_with("bom")) {
            text.insert(0, '\u{feff}');
        }
    }
    let bytes = encoding::encode(&text, encoding)
        .ok_or_else(|| missing_character(path, &text, encoding))?;
    if before.as_ref().is_some_and(|before| before.bytes != bytes) {
        return Err(UserError::new(
            format!("the patch adds {path}, which you have by now"),
            "move your file away, or leave that one out",
        ));
    }
    Ok(FileWrite {
        path: path.clone(),
        before,
        after: Some(Content { bytes, mode: None }),
        encoding: encoding.name().into(),
    })
}
