//! Loads a change file by file, so that the first screen is painted while git is still writing.
//!
//! A change comes either from a patch or from a repository. Each of the two gives what it knows
//! about the change and an iterator over its files, and the rest is the same for both.

mod authors;
pub mod decoding;
mod from_patch;
mod from_repository;
mod git_diff;
pub mod moved_on;
mod notebooks;
pub mod patched;
pub mod target;
mod untracked;

use std::sync::Arc;

use sha2::{Digest, Sha256};

use self::git_diff::GitDiff;
use self::target::{DiffRange, Selection, Target};
use super::error::ChangeError;
use super::exclude;
use super::exclude::patterns::ExcludePatterns;
use super::hunks::HunkIds;
use super::limits::{MAX_DIFF_SIZE, MAX_FILES, MAX_LINES};
use crate::config::{ReviewSettings, family_named};
use crate::git::Repo;
use crate::model::{Change, ChangeInfo, FileDiff, Head};

/// A progress event, sent while a change is loading.
pub enum LoadProgress {
    /// The first event, sent before the title, authors, revision and exclusions are known. It
    /// carries a preview of the first files, without rename detection, to show until they are
    /// loaded.
    Opened(Box<ChangeInfo>, Vec<Arc<FileDiff>>),
    /// The next file has been loaded.
    File(Arc<FileDiff>),
}

type OnProgress<'a> = &'a mut dyn FnMut(LoadProgress);

/// Loads the change that `selection` names.
pub fn load(
    selection: &Selection,
    settings: &ReviewSettings,
    on_progress: OnProgress,
) -> Result<Change, ChangeError> {
    let (mut change, repo, mut authors) = match &selection.target {
        Target::Patch { name, bytes } => {
            let (change, authors) =
                from_patch::load(selection, settings, name, bytes, on_progress)?;
            (change, None, authors)
        }
        _ => {
            let repo = Repo::discover(&selection.cwd)?;
            let (change, authors) = from_repository::load(&repo, selection, settings, on_progress)?;
            (change, Some(repo), authors)
        }
    };
    if !selection.authors.is_empty() {
        // A hook knows of one author, and the commits may credit others.
        if !matches!(
            selection.target,
            Target::WorkSince(_) | Target::Pushed { .. }
        ) {
            authors.clear();
        }
        authors.extend_from_slice(&selection.authors);
    } else if authors.is_empty()
        && let Some(author) = &settings.author
    {
        authors.push(family_named(author));
    }
    authors.sort();
    authors.dedup();
    change.info.author_families = authors;
    for (path, exclusion) in exclude::excluded_paths(&change, repo.as_ref())? {
        if exclusion.is_unread {
            change.info.unread.insert(path.clone());
        }
        change.info.excluded.insert(path, exclusion.reason);
    }
    change.info.revision = revision_digest(&change);
    Ok(change)
}

/// Loads the diff between two commits in the history of the change `of`, to be shown.
pub(super) fn load_commits(
    repo: &Repo,
    of: &ChangeInfo,
    base: &str,
    head: &str,
) -> Result<Change, ChangeError> {
    let range = DiffRange {
        base: base.to_owned(),
        head: Head::Commit(head.to_owned()),
        pull: of.pull.clone(),
        branch: None,
        is_on_default_branch: false,
        series: String::new(),
        scope: String::new(),
    };
    let info = ChangeInfo {
        base: Some(range.base.clone()),
        head: range.head.clone(),
        exclude_patterns: of.exclude_patterns.clone(),
        ..ChangeInfo::default()
    };
    collect_files(info, GitDiff::start(repo, &range, &[])?, &mut |_| {})
}

/// Fails if one of the selected paths neither exists nor `is_known`. A typo would otherwise read as
/// "nothing to review there", which passes a check.
fn check_paths(
    selection: &Selection,
    is_known: impl Fn(&String) -> bool,
) -> Result<(), ChangeError> {
    for path in &selection.paths {
        if !selection.cwd.join(path).exists() && !is_known(path) {
            return Err(ChangeError::UnknownPath(path.clone()));
        }
    }
    Ok(())
}

/// A `ChangeInfo` that says only which repository the change is in.
fn repository_info(repo: Option<&Repo>) -> ChangeInfo {
    let Some(repo) = repo else {
        return ChangeInfo::default();
    };
    ChangeInfo {
        root: Some(repo.root().to_owned()),
        repository: repo.common_dir.display().to_string(),
        ..ChangeInfo::default()
    }
}

/// Makes a change of `files`, and reports each as it comes in.
fn collect_files(
    info: ChangeInfo,
    files: impl Iterator<Item = Result<FileDiff, ChangeError>>,
    on_progress: OnProgress,
) -> Result<Change, ChangeError> {
    let patterns = ExcludePatterns::new(&info.exclude_patterns);
    let mut change = Change {
        info,
        files: Vec::new(),
    };
    let mut ids = HunkIds::default();
    let mut bytes = 0;
    let mut lines = 0;
    for file in files {
        let file = file?;
        bytes += file.hunks.iter().map(|hunk| hunk.body.len()).sum::<usize>();
        lines += (file.added + file.removed) as usize;
        check_limits(change.files.len() + 1, lines, bytes)?;
        for part in exclude::split_off_mode(file, &patterns) {
            let part = Arc::new(ids.split_and_assign(part));
            on_progress(LoadProgress::File(Arc::clone(&part)));
            change.files.push(part);
        }
    }
    Ok(change)
}

fn check_limits(files: usize, lines: usize, bytes: usize) -> Result<(), ChangeError> {
    if files > MAX_FILES {
        Err(ChangeError::TooLarge(MAX_FILES, "files"))
    } else if lines > MAX_LINES {
        Err(ChangeError::TooLarge(MAX_LINES, "lines"))
    } else if bytes > MAX_DIFF_SIZE {
        Err(ChangeError::TooLarge(MAX_DIFF_SIZE >> 20, "MB"))
    } else {
        Ok(())
    }
}

/// A digest of the base and of every file's diff. It is stored, so what goes into it must not
/// change.
fn revision_digest(change: &Change) -> String {
    let mut digest = Sha256::new_with_prefix(change.info.base.as_deref().unwrap_or_default());
    if let Some(pull) = &change.info.pull
        && pull.has_several_merge_bases
    {
        digest.update("\0several merge bases");
    }
    for file in &change.files {
        let FileDiff {
            path,
            old_path,
            status,
            mode,
            ..
        } = &**file;
        digest.update(format!(
            "\0{path}\0{old_path:?}\0{status}\0{mode:?}\0{:?}",
            change.info.skip_reason(file)
        ));
        if let Some(encoding) = &file.encoding {
            digest.update(format!("\0{encoding}"));
        }
        if let Some(notebook) = &file.notebook {
            digest.update(format!("\0{}", serde_json::json!(notebook)));
        }
        for hunk in &file.hunks {
            digest.update(format!("\0{} {}\0", hunk.old_start, hunk.new_start));
            digest.update(&*hunk.body);
        }
    }
    format!("{:x}", digest.finalize())
}
