//! Works out the panel: who reviews a change, with which pack, and which hunks each one gets.
//!
//! [`choose`] is the one way from the settings and a change to a panel. A run and `swisscheese
//! plan` both use it, so that the plan shows what a run would do.

mod assign;
mod available;
pub mod consent;
mod discover;
mod for_fix;
mod identity;
mod panelists;
mod replace;
mod review_tasks;
mod size;
mod validate;

use std::sync::Arc;

pub use self::available::{AvailableReviewers, ResolvedReviewer, estimate_diff_tokens};
pub use self::discover::load_packs;
pub use self::for_fix::find_fixers;
pub use self::replace::after_failure;
pub use self::review_tasks::{late_bot_work, plan_unassigned_hunks};
use super::cache::CachedResults;
use super::event_log::EventLog;
use super::options::RunOptions;
use super::tasks::summarise;
use crate::config::FurtherTask;
use crate::model::{Change, HunkId, Panelist, ReviewEvent, UserError};
use crate::review::Review;
use crate::store::StoreError;

pub struct Panel {
    pub reviewers: AvailableReviewers,
    pub panelists: Vec<Panelist>,
}

/// Chooses the panel for a new run of `change`. Fails if the options name a reviewer, a pack or a
/// model family that does not exist.
pub async fn choose(
    options: &RunOptions,
    log: &EventLog,
    change: &Arc<Change>,
) -> Result<Panel, UserError> {
    let reviewers = AvailableReviewers::discover(options, log, change).await?;
    validate::check_names(&reviewers, options, &change.info.author_families)?;
    let panel = Panel::current(reviewers, options, log);
    tracing::debug!(panelists = panel.panelists.len(), "chose the panel");
    Ok(panel)
}

impl Panel {
    /// The panel of the log's run, or else the one that a new run would have.
    pub fn current(reviewers: AvailableReviewers, options: &RunOptions, log: &EventLog) -> Self {
        let review = log.review();
        if review.run.is_some() {
            let panelists = review.panel.panelists.clone();
            return Self {
                reviewers,
                panelists,
            };
        }
        let mut panelists = reviewers.panelists(&[]);
        let authors = &review.info.author_families;
        assign::skip_author_families(
            &mut panelists,
            authors,
            options.config.review.cross_model,
            &[],
        );
        reviewers.hold_in_reserve(&mut panelists, review);
        if options.panel.is_plain_request {
            panelists = reviewers.plain_panel(panelists);
        }
        Self {
            reviewers,
            panelists,
        }
    }

    /// Looks up what the voters need not review again, unless the user wants a full review.
    pub fn load_cached_results(&self, log: &mut EventLog) -> Result<(), StoreError> {
        let mut results = CachedResults::default();
        if !self.reviewers.options.ignore_cache && log.store().has_cached_results(log.series())? {
            let mut voters = Vec::new();
            for panelist in self.panelists.iter().filter(|panelist| panelist.is_voter) {
                if let Some(identity) = self.reviewers.cache_identity(panelist) {
                    voters.push((&panelist.name, identity));
                }
            }
            let keys = log.cache_keys();
            results = CachedResults::load(log.store(), log.series(), log.change(), &keys, &voters)?;
        }
        *log.cached_results_mut() = results;
        Ok(())
    }

    /// The events that record this panel, and plan its reviews.
    pub fn plan_reviews(&self, log: &EventLog) -> Vec<ReviewEvent> {
        review_tasks::plan_reviews(log, &self.reviewers, self.panelists.clone())
    }

    /// About how many tokens a summary takes. It is 0 if no panelist can write one.
    pub fn estimate_summary(&self, log: &EventLog) -> u64 {
        let can_summarise = |panelist: &&Panelist| {
            panelist.is_voter
                && panelist.skip_reason.is_none()
                && self.reviewers.can_do(panelist, FurtherTask::Summarise)
        };
        match self.panelists.iter().find(can_summarise) {
            Some(panelist) => {
                let hunks = summarise::choose_hunks(log.change(), |_| true);
                self.reviewers.estimate_diff_task(log, panelist, &hunks)
            }
            None => 0,
        }
    }

    /// What the user should know about running these reviewers. Fails if they need a sandbox and
    /// there is none.
    pub fn notices(&self, options: &RunOptions) -> Result<Vec<String>, UserError> {
        self.reviewers
            .notices(&self.panelists, options.config.review.sandbox)
    }

    /// The same as [`Self::notices`], and a warning if this panel can never approve.
    pub fn warnings_for_new_run(
        &self,
        options: &RunOptions,
        review: &Review,
    ) -> Result<Vec<String>, UserError> {
        let mut warnings = self.notices(options)?;
        let quorum = options.config.policy().quorum;
        warnings.extend(approval_warning(review, &self.panelists, quorum));
        Ok(warnings)
    }
}

/// The hunks of each review that `events` plan for `panelist`.
pub fn planned_reviews<'a>(events: &'a [ReviewEvent], panelist: &Panelist) -> Vec<&'a [HunkId]> {
    let mut reviews = Vec::new();
    for event in events {
        if let ReviewEvent::TaskPlanned {
            reviewer, hunks, ..
        } = event
            && *reviewer == panelist.name
        {
            reviews.push(hunks.as_slice());
        }
    }
    reviews
}

/// Returns a warning if these panelists can never approve a change.
fn approval_warning(review: &Review, panelists: &[Panelist], quorum: usize) -> Option<String> {
    let active = panelists
        .iter()
        .filter(|panelist| panelist.skip_reason.is_none());
    if !active.clone().any(|panelist| panelist.is_voter) {
        return Some(
            "No AI reviewer is on the panel, so this change cannot be approved. Log in to a coding \
             agent, or add a [[reviewer]] to config.toml; `swisscheese doctor` tells how. \
             `swisscheese demo` shows a full panel at work."
                .to_owned(),
        );
    }
    let families = review.independent_families(active);
    if families >= quorum {
        return None;
    }
    let needed = match quorum {
        1 => "1 model family".to_owned(),
        _ => format!("{quorum} model families"),
    };
    Some(format!(
        "This panel cannot approve: it needs {needed} to check correctness and security, not \
         counting the author's, and has {families}. Add a reviewer, or lower `quorum` in \
         config.toml."
    ))
}
