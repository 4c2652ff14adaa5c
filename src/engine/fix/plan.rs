//! Works out who would fix what, and refuses a fix that should not start. Nothing is spent here.

use std::sync::Arc;

use super::brief;
use super::context::{FixContext, already_running};
use super::freshness::{check_is_current, edits_at_start};
use crate::engine::panel::{AvailableReviewers, Panel, find_fixers};
use crate::engine::proof::{Trigger, runner_for};
use crate::model::{ChangeInfo, Finding, FixPlan, Mark, Panelist, UserError};
use crate::proof::Runner;
use crate::review::Review;

/// A plan, with what it takes to carry it out.
pub struct PreparedFix {
    pub plan: FixPlan,
    pub fixer: Panelist,
    pub reviewers: AvailableReviewers,
    /// The accepted findings, worst first.
    pub findings: Vec<Finding>,
    /// Why each of the other accepted findings is not given to the fixer.
    pub left_out: Vec<String>,
    pub runner: AllowedRunner,
}

/// Whoever runs code for this change, or why none may run.
pub type AllowedRunner = Result<Arc<dyn Runner>, String>;

pub async fn prepare(
    context: &mut FixContext,
    fixer: Option<&str>,
) -> Result<PreparedFix, UserError> {
    context.log.read_fix_events()?;
    let (findings, left_out) = findings_to_fix(context.log.review())?;
    let mut notes = Vec::from_iter(check_is_current(context).await?);
    notes.extend(left_out.clone());
    let (local_edits, note) = edits_at_start(context);
    notes.extend(note);

    let FixContext { options, log, .. } = &*context;
    let review = log.review();
    let reviewers = AvailableReviewers::discover(options, log, &context.change).await?;
    let fixers = find_fixers(&reviewers, review, fixer)?;
    let fixer = fixers.chosen;

    let mut patched = Review::default();
    patched.set_info(with_author(&review.info, &fixer));
    let cross_model = options.config.review.cross_model;
    let panel = Panel::for_patch(reviewers.clone(), cross_model, review, &patched);
    // This fails if a sandbox is required, and there is none.
    panel.notices(options)?;
    let mut voters = panel.panelists;
    voters.retain(|panelist| panelist.is_voter && panelist.skip_reason.is_none());

    let hunks = brief::hunks_of(&findings);
    let mut estimated_tokens = reviewers.estimate_diff_task(log, &fixer, &hunks);
    for voter in &voters {
        estimated_tokens += reviewers.estimate_review(log, voter, &hunks);
    }

    if voters.is_empty() {
        let note = "No reviewer is left to read the patch, so its review will be incomplete. \
                    With cross_model = \"require\", the fixer's own model family may not.";
        notes.push(note.to_owned());
    } else if voters.iter().all(|voter| voter.family == fixer.family) {
        notes.push("Only the fixer's own model family will review the patch.".to_owned());
    }
    let runner = allowed_runner(context).await;
    if let Err(reason) = &runner {
        notes.push(format!("No reproduction or test will run: {reason}."));
    }

    let policy = options.config.policy();
    let plan = FixPlan {
        fixer: fixer.name.clone(),
        family: fixer.family.clone(),
        payer: fixer
            .conditions
            .billing
            .clone()
            .map(|billing| billing.payer),
        alternatives: fixers.others.into_iter().map(|it| it.name).collect(),
        reviewers: voters.into_iter().map(|voter| voter.name).collect(),
        findings: findings.iter().map(|finding| finding.id.clone()).collect(),
        comments: brief::comments(review).len(),
        estimated_tokens,
        max_tokens: policy.run_tokens,
        max_usd: policy.run_usd,
        notes,
        local_edits,
    };
    Ok(PreparedFix {
        plan,
        fixer,
        reviewers,
        findings,
        left_out,
        runner,
    })
}

pub async fn allowed_runner(context: &FixContext) -> AllowedRunner {
    let runner = runner_for(&context.options, &context.log, Trigger::Requested).await;
    runner.map_err(|obstacle| obstacle.to_error().to_string())
}

/// `info`, with the fixer's model family among the authors.
pub fn with_author(info: &ChangeInfo, fixer: &Panelist) -> ChangeInfo {
    let mut info = info.clone();
    info.author_families.extend(fixer.family.clone());
    info.author_families.sort();
    info.author_families.dedup();
    info
}

/// Returns the accepted findings that an agent may see, and a sentence about each of the others.
fn findings_to_fix(review: &Review) -> Result<(Vec<Finding>, Vec<String>), UserError> {
    if review.fixes.running().is_some() {
        return Err(already_running());
    }
    if review.panel.is_working() || review.proofs.is_any_in_progress() {
        return Err(UserError::new(
            "the review or one of its tests is still running",
            "start the fix when it has ended",
        ));
    }
    let ranked = review.findings.ranked();
    let mut accepted = Vec::new();
    let mut left_out = Vec::new();
    for finding in &ranked {
        if !finding.mark.is_some_and(Mark::is_acceptance) || finding.is_fixed() {
            continue;
        }
        if finding
            .hunks
            .iter()
            .all(|id| review.has_reviewable_hunk(*id))
        {
            accepted.push(Finding::clone(finding));
        } else {
            left_out.push(format!(
                "{} is left to you, as no agent gets {}.",
                finding.id,
                finding.details().place.path
            ));
        }
    }
    if !accepted.is_empty() {
        return Ok((accepted, left_out));
    }
    if !left_out.is_empty() {
        return Err(UserError::new(
            "the findings that you have accepted are in files that no agent gets",
            "fix them by hand",
        ));
    }
    Err(
        match ranked.iter().find(|finding| finding.is_outstanding()) {
            Some(worst) => UserError::new(
                "you have accepted no finding, and only accepted ones are fixed",
                format!(
                    "accept them in the cockpit, or as in `swisscheese mark {} accept`",
                    worst.id
                ),
            ),
            None => UserError::new(
                "there is nothing to fix: no finding that you have accepted is still open",
                "`swisscheese show` lists the findings",
            ),
        },
    )
}
