//! Loads a change from a repository: a range of commits, a pull request or uncommitted work.

use std::sync::Arc;

use super::git_diff::{GitDiff, pathspecs};
use super::target::{DiffRange, Selection, Target, TargetResolver};
use super::untracked::UntrackedListing;
use super::{LoadProgress, OnProgress, authors, check_paths, collect_files, repository_info};
use crate::change::error::ChangeError;
use crate::change::exclude;
use crate::change::hunks::HunkIds;
use crate::config::ReviewSettings;
use crate::git::{Commit, Repo};
use crate::model::{Change, ChangeInfo, Family, Head, pluralize};

/// Returns the change, and the families that its commits credit.
pub fn load(
    repo: &Repo,
    selection: &Selection,
    settings: &ReviewSettings,
    on_progress: OnProgress,
) -> Result<(Change, Vec<Family>), ChangeError> {
    let (range, files) = start_diff(repo, selection, on_progress)?;
    let mut info = initial_info(repo, &range, selection);
    info.exclude_patterns = exclude::configured_patterns(&info, Some(repo), &settings.exclude)?;
    let mut change = collect_files(info, files, on_progress)?;
    let authors = read_commits(repo, &range, &mut change.info);
    Ok((change, authors))
}

/// Starts git on the target, and announces the change as soon as it is known which one it is.
fn start_diff(
    repo: &Repo,
    selection: &Selection,
    on_progress: OnProgress,
) -> Result<(DiffRange, GitDiff), ChangeError> {
    let mut listing = None;
    if repo.work_tree.is_some() && selection.target.ends_in_work_tree() {
        let pathspecs = pathspecs(repo, &selection.paths);
        listing = Some(UntrackedListing::start(repo, &pathspecs)?);
    }
    let resolver = TargetResolver::new(repo);
    let mut range = match &selection.target {
        Target::Since(revision) => resolver.since(revision)?,
        Target::WorkSince(base) => resolver.work_since(base)?,
        Target::Pushed { base, head, branch } => resolver.pushed(base, head, branch.clone()),
        Target::Uncommitted => resolver.uncommitted(Head::WorkTree)?,
        Target::Staged => resolver.uncommitted(Head::Index)?,
        Target::Revision(revision) => resolver.revision(revision)?,
        Target::Pull { pull, merge_base } => DiffRange::of_pull(pull, merge_base),
        Target::Default | Target::Patch { .. } => resolver.default_range()?,
    };
    let mut preview = GitDiff::preview(repo, &range, &selection.paths, listing)?;
    // If nothing at all has changed, the default target is the last commit.
    if matches!(selection.target, Target::Default)
        && preview.files.is_empty()
        && (selection.paths.is_empty() || GitDiff::start(repo, &range, &[])?.next().is_none())
        && let Some(last_commit) = resolver.last_commit()?
    {
        range = last_commit;
        preview = GitDiff::preview(repo, &range, &selection.paths, None)?;
    }
    check_paths(selection, |path| {
        is_tracked(repo, path) || is_changed(repo, &range, path)
    })?;

    let mut ids = HunkIds::default();
    let first_files = preview
        .files
        .into_iter()
        .map(|file| Arc::new(ids.split_and_assign(file)))
        .collect();
    let info = initial_info(repo, &range, selection);
    on_progress(LoadProgress::Opened(Box::new(info), first_files));

    // This git starts only now, so that it does not compete with the preview for a processor.
    let files = GitDiff::start_with_untracked(repo, &range, &selection.paths, preview.untracked)?;
    Ok((range, files))
}

fn is_tracked(repo: &Repo, path: &str) -> bool {
    repo.output(&["ls-files", "--", path])
        .is_ok_and(|output| !output.is_empty())
}

fn is_changed(repo: &Repo, range: &DiffRange, path: &str) -> bool {
    GitDiff::start(repo, range, &[path.to_owned()]).is_ok_and(|mut files| files.next().is_some())
}

/// What is known about the change before its files and commits are read.
fn initial_info(repo: &Repo, range: &DiffRange, selection: &Selection) -> ChangeInfo {
    let mut info = ChangeInfo {
        pull: range.pull.clone(),
        scope: range.scope.clone(),
        only_paths: selection.paths.clone(),
        covers_series: selection.paths.is_empty()
            && matches!(
                selection.target,
                Target::Default | Target::WorkSince(_) | Target::Pull { .. }
            ),
        base: Some(range.base.clone()),
        head: range.head.clone(),
        series: range.series.clone(),
        is_on_default_branch: range.is_on_default_branch,
        ..repository_info(Some(repo))
    };
    if !range.is_on_default_branch {
        info.branch = range.branch.clone();
    }
    if let Some(pull) = &range.pull {
        info.title = pull.summary.title.clone();
        info.repository = pull.summary.id.project.key();
    } else if let Some(branch) = &range.branch {
        info.title = branch.clone();
    }
    info
}

/// Sets the title of the change and whether it is someone else's, and returns the families that its
/// commits credit.
fn read_commits(repo: &Repo, range: &DiffRange, info: &mut ChangeInfo) -> Vec<Family> {
    let tip = match &range.head {
        Head::Commit(id) => id,
        _ => "HEAD",
    };
    let commits = repo.commits(&range.base, tip);
    info.tip = repo.commit_id(tip);
    info.may_have_other_authors = match &commits {
        Ok(commits) => !repo.are_own_commits(commits),
        // A repository without commits has no history to read, and needs none.
        Err(_) => info.tip.is_some(),
    };
    if !matches!(range.head, Head::Commit(_)) && repo.has_unfinished_merge() {
        info.may_have_other_authors = true;
    }

    let commits = commits.unwrap_or_default();
    let mut families = authors::of_commits(&commits, range.branch.as_deref());
    if let Some(pull) = &range.pull {
        // Addresses can be forged, and an account cannot.
        info.may_have_other_authors |= !pull.is_mine;
        families.extend(authors::of_pull(pull));
    } else {
        info.title = title(&commits, range);
    }
    families
}

fn title(commits: &[Commit], range: &DiffRange) -> String {
    let subject = |commit: &Commit| commit.message.lines().next().unwrap_or_default().to_owned();
    // A single commit that is a merge brings others with it.
    let names_one_commit = range.series.starts_with("commit") && !range.scope.contains("..");
    match (commits, &range.branch) {
        ([only], _) => subject(only),
        ([.., last], _) if names_one_commit => subject(last),
        ([], Some(branch)) => format!("Work on {branch}"),
        ([], None) => "Work in progress".into(),
        (all, Some(branch)) => format!("{branch}: {}", pluralize(all.len(), "commit")),
        (all, None) => pluralize(all.len(), "commit"),
    }
}
