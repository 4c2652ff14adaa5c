//! Whose marks count for the gate, and which code owners are asked for a review.

use std::collections::BTreeSet;

use crate::context::Owners;
use crate::forge::Forges;
use crate::git::Repo;
use crate::model::{Project, PullId, UserError};
use crate::review::Review;
use crate::store::{RunEntry, Store};

/// Asks the forge whether each person who has marked this pull request's code may write now. The
/// gate ignores the marks of those who may not.
pub fn check_access(
    forges: &Forges,
    store: &mut Store,
    run: &RunEntry,
    project: &Project,
) -> Result<(), UserError> {
    for login in store.annotator_logins(run.series)? {
        let can_write = forges.login_can_write(project, &login)?;
        store.record_access(run.series, &login, can_write)?;
    }
    Ok(())
}

/// Asks the target branch's code owners of `files` for a review, once for each revision.
pub fn request_owner_reviews(
    forges: &Forges,
    store: &mut Store,
    id: &PullId,
    review: &Review,
    files: &BTreeSet<String>,
) -> Result<(), UserError> {
    let Some(job) = store.job(id)? else {
        return Ok(());
    };
    let (Some(summary), Some(pull), Some(root)) =
        (&job.heading, &review.info.pull, &review.info.root)
    else {
        return Ok(());
    };
    let already_asked = &job.record.revision.owners_asked_for;
    let new_files: Vec<&String> = files.difference(already_asked).collect();
    if new_files.is_empty() {
        return Ok(());
    }
    match Owners::at(&Repo::discover(root)?, &pull.target) {
        Ok(owners) => {
            let names: BTreeSet<String> =
                new_files.iter().flat_map(|path| owners.of(path)).collect();
            let refused = forges.request_reviews(summary, &Vec::from_iter(names))?;
            for name in refused {
                tracing::warn!(pull = %id, name, "cannot ask a code owner for a review");
            }
        }
        Err(why) => tracing::warn!(pull = %id, why, "cannot read the code owners"),
    }
    store.update_job(id, |job| {
        let asked = &mut job.record.revision.owners_asked_for;
        asked.extend(files.iter().cloned());
    })?;
    Ok(())
}
