//! Fits the summary in beside the review, without ever holding the review up.
//!
//! A summary is of most use before the person has read the change, so it starts as soon as every
//! required task has started, a slot is free and the budget has plenty to spare. With a tight
//! budget it starts last, or never. The run can finish while it is still being written.

use super::Scheduler;
use super::optional::OptionalTask;
use crate::config::FurtherTask;
use crate::engine::budget::Admission;
use crate::engine::event_log::EventLog;
use crate::engine::tasks::{self, summarise};
use crate::model::{
    ChangeSummary, Panelist, ReviewEvent, ReviewerStatus, TaskKind, TaskSpec, UserError, Vote,
};
use crate::review::{Review, TaskState};
use crate::store::{CachedResult, StoreError};

/// What the scheduler keeps about a summary that is wanted.
pub(super) struct SummaryPlan {
    cache_key: String,
    /// Whether the cache has yet to be asked.
    may_be_cached: bool,
    /// How many tasks had ended at the last try. Only the end of a task makes room, and a try
    /// composes the prompt, so there is no new try before then.
    ended_at_last_try: Option<usize>,
}

impl SummaryPlan {
    pub(super) fn new(cache_key: String, ignore_cache: bool) -> Self {
        Self {
            cache_key,
            may_be_cached: !ignore_cache,
            ended_at_last_try: None,
        }
    }
}

impl Scheduler {
    /// Takes the summary from the cache, or starts its task, if that is due and does no harm.
    pub(super) fn advance_summary(&mut self, log: &mut EventLog) -> Result<(), UserError> {
        let Some(plan) = &mut self.summary else {
            return Ok(());
        };
        if self.is_cancelled || self.has_finished || !is_due(log.review()) {
            return Ok(());
        }
        if std::mem::take(&mut plan.may_be_cached)
            && let Some(summary) = cached_summary(log, &plan.cache_key)?
        {
            log.record(vec![ReviewEvent::Summarised { summary }])?;
            return Ok(self.cache_summary(log)?);
        }

        let panel = &log.review().panel;
        let tasks = panel.tasks.values();
        let is_any_queued = tasks.clone().any(|task| task.state == TaskState::Queued);
        // What is left after a task has run out of budget is for running that task again.
        let is_short_of_budget =
            self.is_waiting_for_budget || panel.over_budget_tasks().next().is_some();
        let ended = Some(tasks.filter(|task| !task.state.is_open()).count());
        if is_any_queued || is_short_of_budget || plan.ended_at_last_try == ended {
            return Ok(());
        }
        plan.ended_at_last_try = ended;

        match self.choose_summariser(log.review()) {
            Some(panelist) if self.has_free_slot_for(&panelist) => {
                self.start_summary(log, panelist)
            }
            _ => Ok(()),
        }
    }

    /// Notes that this run holds the summary of this content.
    pub(super) fn cache_summary(&self, log: &mut EventLog) -> Result<(), StoreError> {
        let Some(plan) = &self.summary else {
            return Ok(());
        };
        let entry = CachedResult {
            run: self.context.run.clone(),
            path: String::new(),
            confidence: None,
            findings: Vec::new(),
        };
        let series = log.series();
        log.store_mut()
            .save_cached_results(series, &[(plan.cache_key.clone(), entry)])
    }

    /// Chooses among the voters that get the code anyway, and have not failed. The one whose pack
    /// covers most of the change is best, and then one that has shown that it works.
    fn choose_summariser(&self, review: &Review) -> Option<Panelist> {
        let panel = &review.panel;
        let mut candidates = Vec::new();
        for panelist in panel.active_panelists() {
            let (status, failure) = panel.status(panelist);
            if panelist.is_voter
                && panel.has_hunks_to_review(&panelist.name)
                && failure.is_none()
                && !self.is_account_blocked(panelist)
                && self.reviewers.can_do(panelist, FurtherTask::Summarise)
            {
                let abstentions = panel.abstention_count(&panelist.name);
                candidates.push(((abstentions, status != ReviewerStatus::Done), panelist));
            }
        }
        let (_, best) = candidates.into_iter().min_by_key(|(rank, _)| *rank)?;
        Some(best.clone())
    }

    fn start_summary(&mut self, log: &mut EventLog, panelist: Panelist) -> Result<(), UserError> {
        let Ok(reviewer) = self.reviewers.resolve(&panelist) else {
            return Ok(());
        };
        let panel = &log.review().panel;
        let is_allowed = |hunk| panel.vote_from_tasks(&panelist.name, hunk) != Vote::Abstained;
        let hunks = summarise::choose_hunks(log.change(), is_allowed);
        let input = self.optional_input(log.review(), panelist, &reviewer, hunks);
        let spec = TaskSpec::optional(TaskKind::SUMMARISE);
        let Ok(task) = tasks::create(log.review(), &input, Some(&spec)) else {
            return Ok(());
        };

        let optional = OptionalTask {
            spec,
            input,
            reviewer,
            task,
            max_cap_factor: 1,
            is_review_over: !self.is_busy(),
            events: Vec::new(),
        };
        if !matches!(
            self.start_optional_task(log, optional)?,
            Admission::Granted(())
        ) {
            tracing::debug!("the budget cannot spare a summary now");
        }
        Ok(())
    }
}

/// Whether the run has yet to ask for a summary. One that failed is not paid for a second time.
fn is_due(review: &Review) -> bool {
    let mut optional = review.panel.optional_tasks.values();
    let was_asked = optional.any(|task| {
        let kind = task.spec.as_ref().map(|spec| &spec.kind);
        kind == Some(&TaskKind::SUMMARISE) && !task.state.was_interrupted()
    });
    review.summary.is_none() && !was_asked
}

/// The summary that a related run has of the same content.
fn cached_summary(log: &EventLog, key: &str) -> Result<Option<ChangeSummary>, StoreError> {
    for cached in log.store().cached_results(log.series(), key)? {
        for stored in log.store().events(&cached.run, 0)? {
            if let ReviewEvent::Summarised { summary } = stored.event {
                return Ok(Some(summary));
            }
        }
    }
    Ok(None)
}
