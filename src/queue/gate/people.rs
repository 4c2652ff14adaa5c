//! Whose marks count, and whose eyes are needed.

use std::collections::BTreeSet;

use crate::context::Owners;
use crate::forge::Forges;
use crate::git::Repo;
use crate::model::{Project, PullId, UserError};
use crate::review::Review;
use crate::store::{RunEntry, Store};

/// Asks the forge whether each person who has marked this pull request's code may write now. The
/// store of a gate passes over the marks of those who may not.
pub fn check_access(
    forges: &Forges,
    store: &mut Store,
    run: &RunEntry,
    project: &Project,
) -> Result<(), UserError> {
    for login in store.signers(run.series)? {
        store.note_access(run.series, &login, forges.login_can_write(project, &login)?)?;
    }
    Ok(())
}

/// Asks the target branch's code owners of `files` for a review, once for each revision.
pub fn call_owners(
    forges: &Forges,
    store: &mut Store,
    id: &PullId,
    review: &Review,
    files: &BTreeSet<String>,
) -> Result<(), UserError> {
    let (Some(job), Some(pull), Some(root)) =
        (store.job(id)?, &review.info.pull, &review.info.root)
    else {
        return Ok(());
    };
    let new_files: Vec<&String> = files
        .difference(&job.record.revision.owners_asked_for)
        .collect();
    let Some(heading) = &job.heading else {
        return Ok(());
    };
    if new_files.is_empty() {
        return Ok(());
    }
    match Owners::at(&Repo::discover(root)?, &pull.target) {
        Ok(owners) => {
            let names: BTreeSet<String> =
                new_files.iter().flat_map(|path| owners.of(path)).collect();
            for name in forges.ask_for_review(heading, &Vec::from_iter(names))? {
                tracing::warn!(pull = %id, name, "cannot ask a code owner for a review");
            }
        }
        Err(why) => tracing::warn!(pull = %id, why, "cannot read the code owners"),
    }
    store.update_job(id, |job| {
        job.record
            .revision
            .owners_asked_for
            .extend(files.iter().cloned())
    })?;
    Ok(())
}
