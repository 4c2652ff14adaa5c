//! Refuses to fix code that is no longer the latest version of its change, and says what the checks
//! of a patch have come to miss since they began.

use super::context::FixContext;
use crate::change::{has_moved_on, local_edits};
use crate::forge::Forges;
use crate::model::{Fix, FixEvent, Head, LocalEdit, Mark, UserError, join_with_and};

const MAX_NAMED_FILES: usize = 3;

/// Returns a note if that cannot be told.
pub async fn check_is_current(context: &FixContext) -> Result<Option<String>, UserError> {
    let outdated = |cause: &str| {
        Err(UserError::new(
            format!("{cause} since the review {}", context.run),
            "review it again, and then fix what still stands; your marks are kept",
        ))
    };
    if has_moved_on(&context.repository()?, &context.change)? && !has_only_kept_tests(context)? {
        return outdated("the code has changed");
    }
    let info = &context.change.info;
    let Some(pull) = &info.pull else {
        return Ok(None);
    };
    if context.options.panel.demo_step.is_some() {
        return Ok(None);
    }

    let id = pull.summary.id.clone();
    let options = context.options.clone();
    let reading = tokio::task::spawn_blocking(move || {
        let forges = Forges::new(&options.config, &options.folders, |_| ());
        forges.pull_summary(&id).map_err(|error| error.to_string())
    });
    let Ok(answer) = context.stop.guard(reading).await else {
        return Err(UserError::new("you stopped it", "nothing was spent"));
    };
    match answer.unwrap_or_else(|error| Err(error.to_string())) {
        Ok(now) if info.head == Head::Commit(now.head.clone()) => Ok(None),
        Ok(_) => outdated("the pull request has had a push"),
        Err(reason) => Ok(Some(format!(
            "It is unknown whether the pull request has had a push since its review: {reason}."
        ))),
    }
}

/// Whether all that is new in the reviewed work tree are files that `prove --keep` has written.
fn has_only_kept_tests(context: &FixContext) -> Result<bool, UserError> {
    if context.change.info.head != Head::WorkTree {
        return Ok(false);
    }
    let findings = &context.log.review().findings;
    let is_kept = |edit: &LocalEdit| {
        let mut proofs = findings.all().filter_map(|finding| finding.proof.as_ref());
        proofs
            .any(|proof| proof.shows_defect() && proof.reproduction.files.contains_key(&edit.path))
    };
    let edits = edits_now(context)?;
    Ok(!edits.is_empty() && edits.iter().all(is_kept))
}

/// What the work tree has beyond the change, and a note if there is anything.
pub fn edits_at_start(context: &FixContext) -> (Vec<LocalEdit>, Option<String>) {
    let edits = edits_now(context).unwrap_or_else(|error| {
        tracing::debug!(%error, "cannot compare the work tree with the change");
        Vec::new()
    });
    if edits.is_empty() {
        return (edits, None);
    }
    let files = name_files(edits.iter().map(|edit| edit.path.clone()).collect());
    let note =
        format!("The patch is checked without your edits to {files}, which were not reviewed.");
    (edits, Some(note))
}

/// Brings the later holes of `fix` up to date. Returns those that were not known before.
pub fn refresh(context: &mut FixContext, fix: &Fix) -> Result<Vec<String>, UserError> {
    let Some(result) = &fix.result else {
        return Ok(Vec::new());
    };
    let mut later_holes = Vec::new();
    match edited_since_start(context, fix) {
        Ok(paths) if paths.is_empty() => {}
        Ok(paths) => later_holes.push(format!(
            "You have changed {} since the fix began, and the patch was checked without that.",
            name_files(paths)
        )),
        Err(error) => later_holes.push(format!(
            "It is unknown whether your files have changed since the fix began: {}.",
            error.cause
        )),
    }
    let review = context.log.review();
    for finding in review.findings.ranked() {
        let is_open = finding.mark.is_some_and(Mark::is_acceptance) && !finding.is_fixed();
        let mut hunks = finding.hunks.iter();
        let could_be_given = hunks.all(|id| review.has_reviewable_hunk(*id));
        let mut given = fix.plan.findings.iter();
        let was_given = given.any(|id| finding.source_ids().contains(id));
        if is_open && could_be_given && !was_given {
            later_holes.push(format!(
                "You have accepted {} at {} since the fix began, so the agent did not get it.",
                finding.id,
                finding.details().place
            ));
        }
    }

    let mut unknown = later_holes.clone();
    unknown.retain(|hole| !result.later_holes.contains(hole));
    if later_holes != result.later_holes {
        context.record(&fix.id, FixEvent::Refreshed { later_holes })?;
    }
    Ok(unknown)
}

fn edits_now(context: &FixContext) -> Result<Vec<LocalEdit>, UserError> {
    Ok(local_edits(&context.repository()?, &context.change)?)
}

/// The paths that the user has changed. Those that the fix itself has written are left out.
fn edited_since_start(context: &FixContext, fix: &Fix) -> Result<Vec<String>, UserError> {
    let now = edits_now(context)?;
    let before = &fix.plan.local_edits;
    let mut paths = Vec::new();
    for edit in now.iter().chain(before) {
        let mut applied = fix.applied.iter().flat_map(|patch| &patch.edits);
        let is_ours = applied.any(|it| it.path == edit.path);
        let is_same = now.contains(edit) && before.contains(edit);
        if !is_ours && !is_same {
            paths.push(edit.path.clone());
        }
    }
    paths.sort();
    paths.dedup();
    Ok(paths)
}

fn name_files(mut paths: Vec<String>) -> String {
    if paths.len() > MAX_NAMED_FILES {
        let more = paths.split_off(MAX_NAMED_FILES).len();
        paths.push(format!("{more} more"));
    }
    join_with_and(&paths)
}
