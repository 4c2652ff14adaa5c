//! Makes the diff of each part of a change's history.
//!
//! Secrets are treated as in the change itself: the user's own screen has those of a change that
//! was just loaded, and a stored run shows none.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::messages::{Commits, Comparison, HistoryPart, RevisionDetails, Revisions};
use super::revisions;
use crate::change::{self, ChangedFileReader, ComparedFile, FileText, Folds, Version};
use crate::git::Repo;
use crate::model::{Change, FileDiff, Head, Side, Unreadable, UserError};
use crate::redact::{Redacted, Redactor, secrets_in};
use crate::store::{SeriesId, Store, StoreError, StoredRevision};

/// The change whose history is read.
pub struct Subject {
    pub data_folder: PathBuf,
    pub series: SeriesId,
    /// The series that this one has grown out of.
    pub related_series: Option<SeriesId>,
    /// The change as it is on screen.
    pub shown: Arc<Change>,
    pub redacted: Arc<Redacted<Change>>,
    pub redactor: Arc<Redactor>,
    /// Whether it is a stored run, whose work tree may have changed since.
    pub is_stored: bool,
}

pub struct Reader {
    subject: Subject,
    store: Store,
    repo: Option<Repo>,
    current: Version,
    current_index: usize,
    stored: Vec<Option<StoredRevision>>,
    commits: Commits,
}

impl Reader {
    /// Lists the revisions, and then records that the user is looking at the current one.
    pub fn open(subject: Subject) -> Result<(Self, Revisions), UserError> {
        let mut store = Store::open(&subject.data_folder)?;
        let info = &subject.redacted.info;
        let repo = open_repository(&subject.shown);
        let mut fresh = None;
        if !subject.is_stored {
            let read = |repo| change::fingerprints(repo, &subject.shown, &subject.redactor);
            fresh = Some(repo.as_ref().map(read).unwrap_or_default());
        }
        let related = subject.related_series;
        let listing = revisions::list(&store, subject.series, related, info, fresh.as_ref())?;
        if let Err(error) = store.begin_look(subject.series, &subject.redacted, fresh.as_ref()) {
            tracing::warn!(%error, "cannot record that this revision is on screen");
        }

        let current_index = listing.revisions.current;
        let mut reader = Self {
            current: Version {
                change: Change::clone(&subject.shown),
                name: name_of(current_index),
                fingerprints: fresh.unwrap_or_default(),
            },
            subject,
            store,
            repo,
            current_index,
            stored: listing.stored,
            commits: Commits::default(),
        };
        if reader.subject.is_stored {
            reader.current = reader.with_fingerprints(current_index, reader.current.change.clone());
        }
        Ok((reader, listing.revisions))
    }

    pub fn file_count(&self) -> usize {
        self.current.change.files.len()
    }

    fn repo(&self) -> Result<&Repo, UserError> {
        self.repo.as_ref().ok_or_else(|| {
            UserError::new(
                "the repository of this change is no longer where it was",
                "open the change again from a clone that has it",
            )
        })
    }

    /// Lists the commits. The diff of the uncommitted work comes with them, since only that tells
    /// whether there is any.
    pub fn read_commits(&mut self) -> Result<(Commits, Option<Comparison>), UserError> {
        let info = &self.current.change.info;
        let Some((base, tip)) = info.base.as_ref().zip(info.tip.as_ref()) else {
            return Ok((Commits::default(), None));
        };
        let repo = self.repo()?;
        let (mut list, is_complete) = repo.commit_log(base, tip).map_err(|error| {
            let gone = [tip, base]
                .into_iter()
                .find(|id| repo.commit_id(id).is_none());
            gone.map_or_else(|| error.into(), |id| commit_is_gone(id))
        })?;
        if self.subject.is_stored {
            for commit in &mut list {
                commit.message = self.subject.redactor.text(&commit.message).into_inner();
            }
        }

        let mut uncommitted = None;
        if !list.is_empty() && !matches!(info.head, Head::Commit(_)) {
            let files = change::of_uncommitted_work(repo, &self.current, &self.subject.redactor)?;
            let comparison = self.finish(files, None, true)?;
            if !comparison.files.is_empty() {
                uncommitted = Some(comparison);
            }
        }
        self.commits.list.clone_from(&list);
        let commits = Commits {
            list,
            has_uncommitted_work: uncommitted.is_some(),
            is_cut_short: !is_complete,
        };
        Ok((commits, uncommitted))
    }

    pub fn compare(&self, part: HistoryPart) -> Result<Comparison, UserError> {
        let redactor = &self.subject.redactor;
        match part {
            HistoryPart::Revisions { from, to } => {
                let earlier = self.version(from)?;
                let later = self.version(to)?;
                let files = change::between(self.repo.as_ref(), &earlier, &later, redactor)?;
                let head = later.change.info.tip.as_deref();
                self.finish(files, head, to == self.current_index)
            }
            HistoryPart::Commit(index) => {
                let repo = self.repo()?;
                let commit = self.commits.list.get(index).ok_or_else(|| {
                    UserError::new("there is no such commit", ":commits lists them")
                })?;
                let info = &self.current.change.info;
                let files =
                    change::of_commit(repo, info, commit, redactor).map_err(|error| match repo
                        .commit_id(&commit.id)
                    {
                        Some(_) => error.into(),
                        None => commit_is_gone(&commit.id),
                    })?;
                self.finish(files, Some(&commit.id), false)
            }
        }
    }

    pub fn details(&self, index: usize) -> Result<RevisionDetails, UserError> {
        let files = self.version(index)?.change.files;
        let mut details = RevisionDetails {
            files: files.len(),
            added: files.iter().map(|file| u64::from(file.added)).sum(),
            removed: files.iter().map(|file| u64::from(file.removed)).sum(),
            decision: None,
        };
        if let Some(Some(StoredRevision { run: Some(run), .. })) = self.stored.get(index) {
            let entry = self.store.run(Some(run.as_str()))?;
            details.decision = Some(match entry.decision {
                Some(decision) => decision,
                None => self.store.review(&entry)?.outcome().decision,
            });
        }
        Ok(details)
    }

    fn version(&self, index: usize) -> Result<Version, UserError> {
        if index == self.current_index {
            return Ok(self.current.clone());
        }
        let change = match self.stored.get(index) {
            Some(Some(stored)) => self.store.change_of_revision(stored)?,
            _ => None,
        };
        let change = change.ok_or_else(|| {
            UserError::new(
                format!("the diff of {} is no longer stored", name_of(index)),
                ":revisions lists the others",
            )
        })?;
        Ok(self.with_fingerprints(index, change))
    }

    /// A stored revision has the fingerprints of its last look. A commit can also give them later.
    fn with_fingerprints(&self, index: usize, change: Change) -> Version {
        let stored = self.stored[index].as_ref();
        let mut fingerprints = stored.and_then(|stored| stored.fingerprints.clone());
        if fingerprints.is_none()
            && matches!(change.info.head, Head::Commit(_))
            && let Some(repo) = &self.repo
        {
            fingerprints = Some(change::fingerprints(repo, &change, &self.subject.redactor));
        }
        Version {
            change,
            name: name_of(index),
            fingerprints: fingerprints.unwrap_or_default(),
        }
    }

    /// Hides what must be hidden, links the files to the change, and finds their folds.
    fn finish(
        &self,
        mut files: Vec<ComparedFile>,
        head: Option<&str>,
        is_current: bool,
    ) -> Result<Comparison, UserError> {
        let change = &self.current.change;
        let reader = ChangedFileReader::of(self.repo.as_ref());
        self.keep_encrypted(&mut files);
        if self.subject.is_stored {
            self.hide_secrets(&mut files, &reader)?;
        }
        let mut files = change::link_files(files, change, self.repo.as_ref(), head, is_current);
        if !change.info.only_paths.is_empty() {
            let limits = &change.info.only_paths;
            files.retain(|file| {
                let path = &file.compared.diff.path;
                file.number_in_change().is_some()
                    || !file.compared.earlier_hunks.is_empty()
                    || limits.iter().any(|limit| path.starts_with(limit))
            });
        }

        let diffs: Vec<_> = files
            .iter()
            .map(|file| Arc::clone(&file.compared.diff))
            .collect();
        let folds = Folds::find(&change.info, &diffs, &mut |diff, side| {
            let index = diffs
                .iter()
                .position(|other| std::ptr::eq(&**other, diff))?;
            Some(files[index].compared.read(&reader, side)?.text)
        });
        Ok(Comparison {
            files,
            folds: Arc::new(folds),
            is_current,
        })
    }

    /// A file that the change counts as encrypted is so in each commit, whatever its attributes.
    fn keep_encrypted(&self, files: &mut [ComparedFile]) {
        let mut paths = HashSet::new();
        for file in &self.current.change.files {
            if file.is_encrypted() {
                paths.extend([file.path.as_str(), file.base_path()]);
            }
        }
        for file in files {
            if paths.contains(file.diff.path.as_str()) || paths.contains(file.diff.base_path()) {
                Arc::make_mut(&mut file.diff).unreadable = Some(Unreadable::Encrypted);
            }
        }
    }

    /// Redacts the hunks, and the lines around them that the user can ask for.
    fn hide_secrets(
        &self,
        files: &mut [ComparedFile],
        reader: &ChangedFileReader,
    ) -> Result<(), StoreError> {
        let mut secrets = Vec::new();
        for file in files.iter_mut() {
            file.old_text = match file.diff.unreadable {
                None => file.read(reader, Side::Old).map(Arc::new),
                Some(_) => None,
            };
            if let Some(new) = file.read(reader, Side::New) {
                secrets.extend(secrets_in(&new.text));
            }
            if let Some(old) = &file.old_text {
                secrets.extend(secrets_in(&old.text));
            }
        }
        let redactor = self.subject.redactor.also_hiding(secrets);

        for file in files {
            let alone = Change {
                files: vec![Arc::clone(&file.diff)],
                ..Change::default()
            };
            let old_text = file.old_text.take();
            let context = |_: &FileDiff| Some(old_text.as_ref()?.text.to_string());
            let mut hidden = redactor.change_in_context(&alone, context)?.into_inner();
            file.diff = hidden.files.remove(0);
            Arc::make_mut(&mut file.diff).old_blob = None;
            file.old_text = old_text.map(|old| {
                let text = redactor.text(&old.text).into_inner();
                Arc::new(FileText::new(text))
            });
        }
        Ok(())
    }
}

fn name_of(index: usize) -> String {
    format!("revision {}", index + 1)
}

fn open_repository(change: &Change) -> Option<Repo> {
    match Repo::discover(change.info.root.as_deref()?) {
        Ok(repo) => Some(repo),
        Err(error) => {
            tracing::debug!(%error, "cannot open the repository to read the history");
            None
        }
    }
}

fn commit_is_gone(id: &str) -> UserError {
    UserError::new(
        format!(
            "commit {id:.8} is no longer in the repository, since its branch was deleted or \
             force-pushed"
        ),
        "the whole change and :revisions still work",
    )
}
