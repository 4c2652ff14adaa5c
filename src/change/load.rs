//! Loads a change file by file, so that the first screen is painted while git is still writing.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::cut::HunkIds;
use super::encryption::Encryption;
use super::escape::has_escapes;
use super::exclude_patterns::ExcludePatterns;
use super::files::Files;
use super::target::{Resolver, Span};
use super::{
    ChangeError, LARGEST_DIFF, LARGEST_FILE, MOST_FILES, MOST_LINES, Selection, Target, authors,
    decoding, exclude, patch,
};
use crate::config::{ReviewSettings, family_named};
use crate::git::{self, Objects, Repo};
use crate::model::{Change, ChangeInfo, FileDiff, Head, Unreadable, count};

/// How far a load has come.
pub enum Loading {
    /// Comes first. Title, authors, revision and exclusions are not known yet. With it comes a
    /// glimpse of the first files, to look at until they are in. It knows no renames.
    Opened(Box<ChangeInfo>, Vec<Arc<FileDiff>>),
    File(Arc<FileDiff>),
}

type Progress<'a> = &'a mut dyn FnMut(Loading);

pub fn load(
    selection: &Selection,
    settings: &ReviewSettings,
    progress: Progress,
) -> Result<Change, ChangeError> {
    let (mut change, repo, mut authors) = match &selection.target {
        Target::Patch { name, bytes } => {
            let (mut change, text) = from_patch(selection, settings, name, bytes, progress)?;
            change.info.is_foreign = true;
            (change, None, authors::in_message(&text))
        }
        _ => {
            let repo = Repo::discover(&selection.cwd)?;
            let (span, files) = open(&repo, selection, progress)?;
            let mut info = introduce(&repo, &span, selection);
            info.exclude = exclude::patterns(&info, Some(&repo), &settings.exclude)?;
            let mut change = collect(info, files, progress)?;
            let authors = describe(&repo, &span, &mut change.info);
            (change, Some(repo), authors)
        }
    };
    if !selection.authors.is_empty() {
        authors.clone_from(&selection.authors);
    } else if authors.is_empty() {
        authors.extend(settings.author.as_deref().map(family_named));
    }
    authors.sort();
    authors.dedup();
    change.info.author_families = authors;
    change.info.excluded = exclude::excluded(&change, repo.as_ref())?;
    change.info.revision = revision(&change);
    Ok(change)
}

/// A slip in a path would otherwise read as "nothing to review there", which passes a check.
fn check_paths(
    selection: &Selection,
    is_known: impl Fn(&String) -> bool,
) -> Result<(), ChangeError> {
    let mut unknown = selection
        .paths
        .iter()
        .filter(|path| !selection.cwd.join(path).exists() && !is_known(path));
    unknown
        .next()
        .map_or(Ok(()), |path| Err(ChangeError::UnknownPath(path.clone())))
}

fn located(repo: Option<&Repo>) -> ChangeInfo {
    ChangeInfo {
        root: repo.map(|repo| repo.root().to_owned()),
        repository: repo
            .map(|repo| repo.common_dir.display().to_string())
            .unwrap_or_default(),
        ..ChangeInfo::default()
    }
}

/// The change, and the patch's text.
fn from_patch(
    selection: &Selection,
    settings: &ReviewSettings,
    name: &str,
    bytes: &[u8],
    progress: Progress,
) -> Result<(Change, String), ChangeError> {
    let text = patch::normalise(bytes)?;
    let mut files = patch::read(&text)?;
    check_paths(selection, |pattern| {
        files.iter().any(|file| patch::selects(pattern, &file.path))
    })?;
    let selected = |file: &FileDiff| {
        selection
            .paths
            .iter()
            .any(|pattern| patch::selects(pattern, &file.path))
    };
    files.retain(|file| selection.paths.is_empty() || selected(file));
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let repo = Repo::discover(&selection.cwd).ok();
    for file in files.iter_mut().filter(|file| !decoding::is_plain(file)) {
        decode_patched(file, repo.as_ref());
    }
    if let Some(repo) = &repo {
        // `git diff` prints an encrypted file in plain.
        let encryption = Encryption::new(repo, [], &Head::Patch);
        for file in &mut files {
            if encryption.covers_changed(file)? {
                file.unreadable = Some(Unreadable::Encrypted);
            }
        }
    }
    let subject = text
        .lines()
        .take(50)
        .find_map(|line| line.strip_prefix("Subject: "));
    let subject = subject.map(|line| line.split_once("] ").map_or(line, |(_, subject)| subject));
    let info = ChangeInfo {
        title: subject.map_or_else(|| name.to_owned(), patch::decode_header),
        scope: "a patch".into(),
        only: selection.paths.clone(),
        exclude: settings
            .exclude
            .iter()
            .map(|pattern| pattern.text.clone())
            .collect(),
        series: format!("patch {:x}", Sha256::digest(&text)),
        ..located(repo.as_ref())
    };
    progress(Loading::Opened(Box::new(info.clone()), Vec::new()));
    Ok((collect(info, files.into_iter().map(Ok), progress)?, text))
}

/// The old version helps to tell the encoding. A patch may be from elsewhere, and then `repo` does
/// not have it.
fn decode_patched(file: &mut FileDiff, repo: Option<&Repo>) {
    let old = match (repo, &file.old_blob) {
        (Some(repo), Some(id)) if file.hunks.iter().any(|hunk| has_escapes(&hunk.body)) => {
            Objects::open(repo).blob(id, LARGEST_FILE).ok().flatten()
        }
        _ => None,
    };
    let versions = decoding::versions(file, old);
    decoding::decode_hunks(file, &versions, None);
}

/// Starts git on the target, and announces the change as soon as it is known which one it is.
fn open(
    repo: &Repo,
    selection: &Selection,
    progress: Progress,
) -> Result<(Span, Files), ChangeError> {
    let resolver = Resolver::new(repo);
    let mut span = match &selection.target {
        Target::Since(revision) => resolver.since(revision)?,
        Target::Uncommitted => resolver.uncommitted(Head::WorkTree)?,
        Target::Staged => resolver.uncommitted(Head::Index)?,
        Target::Revision(revision) => resolver.revision(revision)?,
        Target::Pull { pull, merge_base } => Span::of_pull(pull, merge_base),
        Target::Default | Target::Patch { .. } => resolver.default_span()?,
    };
    let (mut files, mut glimpse) = Files::with_glimpse(repo, &span, &selection.paths)?;
    if matches!(selection.target, Target::Default)
        && glimpse.is_empty()
        && (selection.paths.is_empty() || Files::start(repo, &span, &[])?.next().is_none())
        && let Some(last) = resolver.last_commit()?
    {
        span = last;
        (files, glimpse) = Files::with_glimpse(repo, &span, &selection.paths)?;
    }
    check_paths(selection, |path| {
        let is_changed = || {
            Files::start(repo, &span, std::slice::from_ref(path))
                .is_ok_and(|mut it| it.next().is_some())
        };
        repo.output(&["ls-files", "--", path])
            .is_ok_and(|tracked| !tracked.is_empty())
            || is_changed()
    })?;
    let mut ids = HunkIds::default();
    let glimpse = glimpse
        .into_iter()
        .map(|file| Arc::new(ids.cut_and_name(file)))
        .collect();
    progress(Loading::Opened(
        Box::new(introduce(repo, &span, selection)),
        glimpse,
    ));
    Ok((span, files))
}

fn introduce(repo: &Repo, span: &Span, selection: &Selection) -> ChangeInfo {
    let (located, heading) = (
        located(Some(repo)),
        span.pull.as_ref().map(|pull| &pull.heading),
    );
    ChangeInfo {
        title: heading
            .map(|heading| &heading.title)
            .or(span.branch.as_ref())
            .cloned()
            .unwrap_or_default(),
        repository: heading.map_or(located.repository.clone(), |heading| {
            heading.id.project.key()
        }),
        pull: span.pull.clone(),
        scope: span.scope.clone(),
        only: selection.paths.clone(),
        is_whole: selection.paths.is_empty()
            && matches!(selection.target, Target::Default | Target::Pull { .. }),
        base: Some(span.base.clone()),
        head: span.head.clone(),
        branch: span.branch.clone().filter(|_| !span.is_on_default_branch),
        series: span.series.clone(),
        is_on_default_branch: span.is_on_default_branch,
        ..located
    }
}

fn collect(
    info: ChangeInfo,
    files: impl Iterator<Item = Result<FileDiff, ChangeError>>,
    progress: Progress,
) -> Result<Change, ChangeError> {
    let patterns = ExcludePatterns::new(&info.exclude);
    let (mut change, mut ids) = (
        Change {
            info,
            files: Vec::new(),
        },
        HunkIds::default(),
    );
    let (mut bytes, mut lines) = (0, 0);
    for file in files {
        let file = file?;
        bytes += file.hunks.iter().map(|hunk| hunk.body.len()).sum::<usize>();
        lines += (file.added + file.removed) as usize;
        let sizes = [
            (change.files.len() + 1, MOST_FILES, "files"),
            (lines, MOST_LINES, "lines"),
            (bytes.div_ceil(1 << 20), LARGEST_DIFF >> 20, "MB"),
        ];
        if let Some((_, most, unit)) = sizes.into_iter().find(|(size, most, _)| size > most) {
            return Err(ChangeError::TooLarge(most, unit));
        }
        for part in exclude::split_off_mode(file, &patterns) {
            let part = Arc::new(ids.cut_and_name(part));
            progress(Loading::File(Arc::clone(&part)));
            change.files.push(part);
        }
    }
    Ok(change)
}

/// Gives the change its title, says whose it is, and returns the families that its commits credit.
fn describe(repo: &Repo, span: &Span, info: &mut ChangeInfo) -> Vec<crate::model::Family> {
    let tip = if let Head::Commit(id) = &span.head {
        id
    } else {
        "HEAD"
    };
    // A repository without commits has no history to read, and needs none.
    let commits = repo.commits(&span.base, tip);
    info.tip = repo.commit_id(tip);
    info.is_foreign = commits
        .as_ref()
        .map_or(info.tip.is_some(), |commits| !repo.are_own(commits));
    if !matches!(span.head, Head::Commit(_)) && repo.is_taking_in_commits() {
        info.is_foreign = true;
    }
    let commits = commits.unwrap_or_default();
    if let Some(pull) = &span.pull {
        // Addresses can be forged, and an account cannot.
        info.is_foreign |= !pull.is_mine;
        return [
            authors::of(&commits, span.branch.as_deref()),
            authors::of_pull(pull),
        ]
        .concat();
    }
    let subject =
        |commit: &git::Commit| commit.message.lines().next().unwrap_or_default().to_owned();
    info.title = match (&commits[..], &span.branch) {
        ([only], _) => subject(only),
        ([.., last], _) if span.series.starts_with("commit") && !span.scope.contains("..") => {
            subject(last)
        }
        ([], Some(branch)) => format!("Work on {branch}"),
        ([], None) => "Work in progress".into(),
        (all, Some(branch)) => format!("{branch}: {}", count(all.len(), "commit")),
        (all, None) => count(all.len(), "commit"),
    };
    authors::of(&commits, span.branch.as_deref())
}

fn revision(change: &Change) -> String {
    let mut digest = Sha256::new_with_prefix(change.info.base.as_deref().unwrap_or_default());
    if change
        .info
        .pull
        .as_ref()
        .is_some_and(|pull| pull.has_several_merge_bases)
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
            change.info.skipped(file)
        ));
        if let Some(encoding) = &file.encoding {
            digest.update(format!("\0{encoding}"));
        }
        for hunk in &file.hunks {
            digest.update(format!("\0{} {}\0", hunk.old_start, hunk.new_start));
            digest.update(&*hunk.body);
        }
    }
    format!("{:x}", digest.finalize())
}
