//! What the user does with a patch: prints it, checks the hunks that they take, applies them, and
//! undoes that.

use super::checks::Checker;
use super::context::FixContext;
use super::stop::Halt;
use super::{freshness, plan, results};
use crate::change::{UnifiedDiff, patched_files, unified_diff};
use crate::engine::load::redactor;
use crate::engine::options::RunOptions;
use crate::model::{
    CheckedPatch, FindingFixStatus, FixEvent, Patch, PatchWarningKind, RunId, UserError,
};
use crate::store::Store;

/// Checks a part of the latest fix's patch as it is, with no model call.
pub async fn check(context: &mut FixContext, patch: Patch) -> Result<(), UserError> {
    let _sole_right = context.lock()?;
    let fix = context.fix_with_patch()?;
    let Some(whole) = &fix.result else {
        return Ok(());
    };
    let is_part = patch.edits.iter().all(|edit| {
        let mut known = whole.patch.edits.iter();
        known.any(|known| known.path == edit.path && known.old == edit.old)
    });
    if patch.edits.is_empty() || !is_part {
        return Err(UserError::new(
            "no hunk of the latest patch is chosen",
            "choose at least one",
        ));
    }
    // Half of a patch may part a line from its hidden secret.
    patched_files(&context.change, context.log.redactor(), &patch)?;

    let result = match run_checks(context, whole, patch).await {
        Ok(result) => Box::new(result),
        Err(Halt::Failed(error)) => return Err(error),
        Err(Halt::Stopped) => {
            return Err(UserError::new(
                "the check was stopped",
                "nothing was written",
            ));
        }
    };
    Ok(context.record(&fix.id, FixEvent::SelectionChecked { result })?)
}

async fn run_checks(
    context: &FixContext,
    whole: &CheckedPatch,
    patch: Patch,
) -> Result<CheckedPatch, Halt> {
    if patch == whole.patch {
        return Ok(whole.clone());
    }
    let review = context.log.review();
    let mut findings = Vec::new();
    for check in &whole.findings {
        findings.extend(review.findings.get(&check.finding).cloned());
    }
    let runner = plan::allowed_runner(context).await;
    let mut checker = Checker::new(runner, findings, &context.stop).await?;

    let mut checked = results::unchecked(whole.round, patch, &checker.targets);
    for check in &mut checked.findings {
        let mut of_whole = whole.findings.iter();
        match of_whole.find(|it| it.finding == check.finding) {
            Some(earlier) if earlier.status == FindingFixStatus::NotFixed => {
                check.status = FindingFixStatus::NotFixed;
                check.evidence = results::missing("the whole patch does not fix it either");
            }
            _ => {
                let reason =
                    "no reproduction can check it, and reviewers read only the whole patch";
                check.evidence = results::missing(reason);
            }
        }
    }
    checker.replay(&mut checked).await?;
    checked.tests = checker.run_tests(&checked.patch).await?;

    // Nothing shows that the hunks which were left out are to blame for these.
    checked.new_findings.clone_from(&whole.new_findings);
    checked.holes.clone_from(&whole.holes);
    checked.later_holes.clone_from(&whole.later_holes);
    for warning in &whole.warnings {
        let mut taken = checked.patch.edits.iter();
        if warning.kind == PatchWarningKind::RevertsChange
            && taken.any(|edit| edit.path == warning.path && whole.patch.edits.contains(edit))
        {
            checked.warnings.insert(0, warning.clone());
        }
    }
    let note =
        "What reviewers have said is about the whole patch, and not about these hunks alone.";
    checked.notes.push(note.into());
    Ok(checked)
}

/// Looks for what the checks of the latest patch no longer cover, if it can still be applied.
pub fn refresh(context: &mut FixContext) -> Result<(), UserError> {
    let latest = context.log.review().fixes.latest();
    if let Some(fix) = latest.filter(|fix| fix.has_patch_to_take()).cloned() {
        freshness::refresh(context, &fix)?;
    }
    Ok(())
}

/// Writes `patch` to the work tree, and returns its paths. It is refused, once, if its check has a
/// hole that the user cannot have seen.
pub fn apply(context: &mut FixContext, patch: Patch) -> Result<Vec<String>, UserError> {
    let fix = context.fix_with_patch()?;
    if fix.check_of(&patch).is_none() {
        return Err(UserError::new(
            "these hunks have not been checked without the others",
            "check them first",
        ));
    }
    let unseen_holes = freshness::refresh(context, &fix)?;
    if let Some(hole) = unseen_holes.first() {
        return Err(UserError::new(
            hole.trim_end_matches('.'),
            "look at the patch again",
        ));
    }
    let journal = context.log.store().applied_patches()?;
    let paths = journal.apply(&context.change, context.log.redactor(), &patch)?;
    record_write(context, &fix.id, FixEvent::Applied { patch });
    Ok(paths)
}

/// Takes back the last patch that was applied, and returns its paths.
pub fn undo(context: &mut FixContext) -> Result<Vec<String>, UserError> {
    let journal = context.log.store().applied_patches()?;
    let paths = journal.undo(&context.change.info)?;
    if let Some(fix) = context.log.review().fixes.last_applied() {
        record_write(context, &fix.id.clone(), FixEvent::Undone);
    }
    Ok(paths)
}

/// The files have been written by now, so the user must not be told that it has failed.
fn record_write(context: &mut FixContext, fix: &RunId, event: FixEvent) {
    if let Err(error) = context.record(fix, event) {
        tracing::warn!(%error, "cannot record that a patch was applied or undone");
    }
}

/// The patch of a fix of `run`, as `git apply` takes it.
pub fn diff_of_fix(
    options: &RunOptions,
    run: &RunId,
    patch: &Patch,
) -> Result<UnifiedDiff, UserError> {
    let change = Store::open(&options.folders.data)?.change(run)?;
    let redactor = redactor(&options.config, &change.info, &change.files);
    unified_diff(&change, &redactor, patch)
}
