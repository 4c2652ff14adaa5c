//! Works out who would fix what, and refuses a fix that should not start. Nothing is spent here.

use std::sync::Arc;

use super::brief;
use super::context::{FixContext, already_running};
use crate::change::has_moved_on;
use crate::engine::panel::{AvailableReviewers, Panel, find_fixers};
use crate::engine::proof::{Trigger, runner_for};
use crate::model::{ChangeInfo, Finding, FixPlan, Head, Mark, Panelist, UserError, now_millis};
use crate::proof::Runner;
use crate::review::Review;

/// A plan, with what it takes to carry it out.
pub struct PreparedFix {
    pub plan: FixPlan,
    pub fixer: Panelist,
    pub reviewers: AvailableReviewers,
    /// The accepted findings, worst first.
    pub findings: Vec<Finding>,
    pub runner: AllowedRunner,
}

/// Whoever runs code for this change, or why none may run.
pub type AllowedRunner = Result<Arc<dyn Runner>, String>;

pub async fn prepare(
    context: &mut FixContext,
    fixer: Option<&str>,
) -> Result<PreparedFix, UserError> {
    context.log.read_fix_events()?;
    let findings = findings_to_fix(context.log.review())?;
    check_is_current(context)?;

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

    let mut notes = Vec::new();
    if voters.is_empty() {
        notes.push(
            "No reviewer of another model family is left to read the patch, as `cross_model` \
             requires. Its review will be incomplete."
                .to_owned(),
        );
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
    };
    Ok(PreparedFix {
        plan,
        fixer,
        reviewers,
        findings,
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

fn findings_to_fix(review: &Review) -> Result<Vec<Finding>, UserError> {
    if review.fixes.running().is_some() {
        return Err(already_running());
    }
    if review.panel.is_working() {
        return Err(UserError::new(
            "the review is still running",
            "start the fix when it has ended",
        ));
    }
    let ranked = review.findings.ranked();
    let mut accepted = Vec::new();
    for finding in &ranked {
        if finding.mark.is_some_and(Mark::is_acceptance) && !finding.is_fixed() {
            accepted.push(Finding::clone(finding));
        }
    }
    if !accepted.is_empty() {
        return Ok(accepted);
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
                "`swisscheese show` lists the findings, and `swisscheese mark ID accept` accepts one",
            ),
        },
    )
}

/// Refuses to fix code that is no longer the latest.
fn check_is_current(context: &FixContext) -> Result<(), UserError> {
    let info = &context.log.change().info;
    let mut is_outdated = has_moved_on(&context.repository()?, &context.change)?;
    let store = context.log.store();
    if matches!(info.head, Head::Commit(_))
        && let Some(latest) = store.run_at(context.log.series(), now_millis())?
    {
        // Of a pull request, a later run is all that is known here.
        is_outdated |= info.pull.is_some() && store.change_info(&latest.run)?.head != info.head;
    }
    if is_outdated {
        return Err(UserError::new(
            format!("the code has changed since the review {}", context.run),
            "review it again, and then fix what still stands; your marks are kept",
        ));
    }
    Ok(())
}
