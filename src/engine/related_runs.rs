//! Asks git how a change relates to the runs in the store, so that a rebased, amended or renamed
//! branch keeps its findings and comments.

use std::collections::BTreeSet;

use crate::git::Repo;
use crate::model::{ChangeInfo, Head};
use crate::review::Review;
use crate::store::{RelatedRun, SeriesId, Store, StoreError};

/// Links the change's repository to its other clones, finds the runs that the change has grown out
/// of, and takes over their comments and seen marks. Findings follow when a run starts.
///
/// If git cannot answer, no run counts as related. Findings on unchanged code are then still found
/// by their lines.
pub fn find(
    store: &mut Store,
    series: SeriesId,
    review: &Review,
) -> Result<Vec<RelatedRun>, StoreError> {
    let info = &review.info;
    let unlinked = store.unlinked_commits(series)?;
    if unlinked.is_empty() && !store.has_neighbours(series)? {
        return Ok(Vec::new());
    }

    let mut commits = Vec::new();
    if let Some(repo) = open_repository(info) {
        // A repository that shares a commit with this one is a clone of it.
        let wanted: Vec<&str> = unlinked.iter().map(|(_, commit)| commit.as_str()).collect();
        let present = repo.existing_commits(&wanted).unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot look for commits of other clones");
            Default::default()
        });
        let clones: BTreeSet<_> = unlinked
            .iter()
            .filter(|(_, commit)| present.contains(commit))
            .map(|(repository, _)| *repository)
            .collect();
        store.link_repositories(series, &clones)?;
        commits = commits_of_change(&repo, info);
    }

    let related = store.related_runs(series, info, &commits)?;
    tracing::debug!(runs = related.len(), "found related runs");
    store.adopt_annotations(series, review, &related)?;
    Ok(related)
}

fn open_repository(info: &ChangeInfo) -> Option<Repo> {
    match Repo::discover(info.root.as_deref()?) {
        Ok(repo) => Some(repo),
        Err(error) => {
            tracing::debug!(%error, "cannot open the repository to find related runs");
            None
        }
    }
}

/// The commits of the change, and those that its branch had before a rebase or an amend.
fn commits_of_change(repo: &Repo, info: &ChangeInfo) -> Vec<String> {
    let (Some(base), Some(tip)) = (&info.base, &info.tip) else {
        return Vec::new();
    };
    let mut tips = vec![tip.clone()];
    if let Some(branch) = &info.branch {
        let former = repo.former_tips(branch);
        // A pull request from a fork may have the name of some other local branch.
        if info.pull.is_none() || former.contains(tip) {
            tips.extend(former);
        }
    } else if info.head == Head::WorkTree && !info.is_on_default_branch {
        tips.extend(repo.tips_since_checkout());
    }
    repo.commits_beyond(base, &tips).unwrap_or_else(|error| {
        tracing::debug!(%error, "cannot list the commits of the change");
        Vec::new()
    })
}
