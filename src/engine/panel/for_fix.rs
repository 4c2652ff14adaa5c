//! Who can fix the findings of a run, and who then reviews the patch.

use super::Panel;
use super::assign::skip_author_families;
use super::available::AvailableReviewers;
use crate::config::{Agent, CrossModel, FurtherTask};
use crate::model::{Panelist, ReviewerStatus, UserError, join_with_and};
use crate::review::Review;

/// The reviewers that can edit a copy.
pub struct Fixers {
    pub chosen: Panelist,
    pub others: Vec<Panelist>,
}

/// Chooses the fixer, unless it is `named`. One that is not on the run's panel has to be named,
/// since the user may have kept the code from it.
///
/// A model of the author's family comes first, and then one that the review did not need. That
/// leaves the most independent reviewers for the patch.
pub fn find_fixers(
    reviewers: &AvailableReviewers,
    review: &Review,
    named: Option<&str>,
) -> Result<Fixers, UserError> {
    let panel = &review.panel;
    let mut models = panel.panelists.clone();
    for panelist in reviewers.all_panelists(&panel.panelists) {
        if panel.panelist(&panelist.name).is_none() {
            models.push(panelist);
        }
    }
    models.retain(Panelist::takes_prompts);
    models.sort_by_key(|model| {
        (
            panel.status(model).0 == ReviewerStatus::Failed,
            !model.is_in_families(&review.info.author_families),
            panel.is_active(&model.name),
        )
    });
    let is_wanted = |model: &Panelist| match named {
        Some(name) => model.name.as_str() == name,
        None => panel.panelist(&model.name).is_some(),
    };

    let mut able = Vec::new();
    let mut first_error = None;
    for model in models {
        match check_can_fix(reviewers, &model) {
            Ok(()) => able.push(model),
            Err(error) if is_wanted(&model) => {
                first_error.get_or_insert(error);
            }
            Err(_) => {}
        }
    }
    if let Some(position) = able.iter().position(is_wanted) {
        let chosen = able.remove(position);
        return Ok(Fixers {
            chosen,
            others: able,
        });
    }

    let mut error = first_error.unwrap_or_else(|| {
        let cause = match named {
            Some(name) => format!("no AI reviewer is called `{name}`"),
            None => "this review has no AI reviewer that could make a fix".to_owned(),
        };
        let hint = "log in to a coding agent, and review again; `swisscheese doctor` tells how";
        UserError::usage(cause, hint)
    });
    if !able.is_empty() {
        let names: Vec<&str> = able.iter().map(|model| model.name.as_str()).collect();
        error.hint = format!(
            "{} can; choose with `swisscheese fix --fixer NAME`",
            join_with_and(&names)
        );
    }
    Err(error)
}

fn check_can_fix(reviewers: &AvailableReviewers, panelist: &Panelist) -> Result<(), UserError> {
    let refusal = |reason: &str, hint: &str| {
        let cause = format!("{} cannot make a fix: {reason}", panelist.name);
        Err(UserError::new(cause, hint))
    };
    let by_hand = "`swisscheese show --format task` prints the task, for an agent of your own";
    let reviewer = match reviewers.resolve(panelist) {
        Ok(reviewer) => reviewer,
        Err(error) => return refusal(&error.cause, &error.hint),
    };
    if panelist.agent == Agent::Openai.to_string() {
        return refusal("a chat endpoint has no tools to edit files with", by_hand);
    }
    if !reviewers.understands(panelist, FurtherTask::Fix) {
        let hint = "if its program can edit files, give it tasks = [\"fix\"] in config.toml";
        return refusal("its settings do not list that task", hint);
    }
    if !reviewer.pack.withheld_tools.is_empty() {
        return refusal("its pack withholds tools from it", by_hand);
    }
    if reviewer.backend.can_fix() {
        return Ok(());
    }
    if !panelist.conditions.sandboxed && !reviewers.is_demo() {
        let hint = "`swisscheese doctor` tells why there is none";
        return refusal("no agent may write files without a sandbox", hint);
    }
    refusal("it cannot edit files here", by_hand)
}

impl Panel {
    /// The panel of the run `unpatched`, for the review `patched`, whose authors include the fixer.
    pub fn for_patch(
        reviewers: AvailableReviewers,
        cross_model: CrossModel,
        unpatched: &Review,
        patched: &Review,
    ) -> Self {
        let mut panelists = unpatched.panel.panelists.clone();
        // A bot has commented on other code.
        panelists.retain(|panelist| !panelist.is_bot());
        // Whoever was skipped as an author has read none of the change, and would be paid for all.
        let is_skipped =
            |panelist: &mut Panelist| panelist.skip_reason.is_some() && !panelist.is_in_reserve;
        let skipped: Vec<Panelist> = panelists.extract_if(.., is_skipped).collect();
        for panelist in &mut panelists {
            panelist.skip_reason = None;
            panelist.is_in_reserve = false;
        }
        let authors = &patched.info.author_families;
        skip_author_families(&mut panelists, authors, cross_model, &[]);
        reviewers.hold_in_reserve(&mut panelists, patched);
        panelists.extend(skipped);
        Self {
            reviewers,
            panelists,
        }
    }
}
