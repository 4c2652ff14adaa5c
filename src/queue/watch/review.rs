//! Runs the review of a job that a sync has admitted. It writes nothing to the forge; the sync that
//! follows does.

use super::{Watcher, WorkResult, catch_panic, without_secrets};
use crate::engine::{self, ConsentMode, PanelOptions, RunOptions, Selection, StartMode, Subject};
use crate::model::{PullState, ReviewerStatus, RunId, UserError, now_millis};
use crate::review::Review;
use crate::store::{Job, JobState, Store, WatchMode};

/// The minutes to wait before each retry. After the last retry, a person has to step in.
const RETRY_MINUTES: [i64; 3] = [1, 5, 30];

/// The outcome of a review attempt that did not fail with an error.
enum ReviewResult {
    Reviewed {
        run: RunId,
        state: JobState,
        detail: String,
    },
    /// The pull request is no longer as it was when it was admitted.
    Outdated,
}

impl Watcher<'_> {
    /// Reviews one job, if one is due.
    pub fn review_next(&self, store: &mut Store) -> Result<Option<WorkResult>, UserError> {
        let Some(claim) = store.claim_next_review(&self.projects)? else {
            return Ok(None);
        };
        let result = catch_panic(|| self.review(store, &claim.job));
        let mut work_result = self.log_result(&claim.job, &result);
        let job = store.finish_review(claim, |job| record_result(job, result))?;
        // Sync immediately, so that a server that is shutting down still posts the review that it
        // has paid for.
        if let Some(claim) = store.claim_sync(&job)?
            && self.sync(store, claim)? == WorkResult::Failed
        {
            work_result = WorkResult::Failed;
        }
        Ok(Some(work_result))
    }

    /// What the engine should review. None if the pull request has changed since it was admitted.
    fn subject(&self, store: &Store, job: &Job) -> Result<Option<Subject>, UserError> {
        if let Some(run) = &job.run {
            return Ok(Some(Subject::Run {
                id: Some(run.to_string()),
                resume: true,
            }));
        }
        let opened = self.forges.open(&job.pull, self.cwd)?;
        let pull = &opened.pull.summary;
        let is_new_draft = pull.draft && job.heading.as_ref().is_some_and(|known| !known.draft);
        if pull.state != PullState::Open || !job.is_of(pull) || is_new_draft {
            return Ok(None);
        }
        // If a requested full review was started and then killed, resume it like any other.
        let latest_start = store.latest_run_of(&pull.id)?.map(|run| run.started_at);
        let start = if job.record.revision.full_since > latest_start {
            StartMode::AlwaysNew
        } else {
            StartMode::ResumeOrNew
        };
        let selection = engine::select_pull(opened, Selection::default());
        Ok(Some(Subject::Change { selection, start }))
    }

    fn review(&self, store: &Store, job: &Job) -> Result<ReviewResult, UserError> {
        let Some(subject) = self.subject(store, job)? else {
            return Ok(ReviewResult::Outdated);
        };
        let mut config = self.config.clone();
        config.budget.cap_each_change();
        let full = job.record.revision.full_since.is_some();
        let review = engine::review(RunOptions {
            subject,
            config,
            folders: self.folders.clone(),
            panel: PanelOptions {
                is_gate: self.mode == WatchMode::Gate,
                ignore_cache: full,
                is_unattended: true,
                ..self.panel.clone()
            },
            consent: ConsentMode::Implied,
            on_screen: false,
        })?;
        let run = review.run.clone().ok_or_else(|| {
            UserError::new(
                "the review stopped before it began",
                "run `swisscheese watch retry`",
            )
        })?;
        let summary = format!("{}, in run {run}", review.outcome().decision);
        Ok(match failed_reviewer(&review) {
            // Running a reviewer again costs money, so a person has to request that.
            Some(why) => ReviewResult::Reviewed {
                run,
                state: JobState::Failed,
                detail: format!("{summary}; {why}"),
            },
            None => ReviewResult::Reviewed {
                run,
                state: JobState::Done,
                detail: summary,
            },
        })
    }

    fn log_result(&self, job: &Job, result: &Result<ReviewResult, UserError>) -> WorkResult {
        let Job { head, attempts, .. } = job;
        let pull = job.pull.to_string();
        match result {
            Ok(ReviewResult::Outdated) => WorkResult::Succeeded,
            Ok(ReviewResult::Reviewed { run, state, detail }) => {
                let detail = without_secrets(detail);
                (self.print_progress)(&format!("{pull} {state}: {detail}"));
                if *state == JobState::Done {
                    tracing::info!(pull, head, attempts, run = run.as_str(), detail, "done");
                    return WorkResult::Succeeded;
                }
                tracing::error!(pull, head, attempts, run = run.as_str(), detail, "gave up");
                WorkResult::Failed
            }
            Err(error) => {
                let detail = without_secrets(&error.to_string());
                if let Some(minutes) = retry_minutes(job) {
                    (self.print_progress)(&format!(
                        "{pull} failed (retrying in {minutes} min): {detail}"
                    ));
                    tracing::warn!(
                        pull,
                        head,
                        attempts,
                        detail,
                        retry_in_seconds = minutes * 60,
                        "failed"
                    );
                } else {
                    (self.print_progress)(&format!("{pull} failed: {detail}"));
                    tracing::error!(pull, head, attempts, detail, "gave up");
                }
                WorkResult::Failed
            }
        }
    }
}

fn record_result(job: &mut Job, result: Result<ReviewResult, UserError>) {
    match result {
        Ok(ReviewResult::Outdated) => job.state = JobState::Waiting,
        Ok(ReviewResult::Reviewed { run, state, detail }) => {
            job.state = state;
            job.run = Some(run);
            job.detail = Some(without_secrets(&detail));
        }
        Err(error) => {
            job.detail = Some(without_secrets(&error.to_string()));
            if let Some(minutes) = retry_minutes(job) {
                job.state = JobState::Waiting;
                job.due_at = now_millis() + minutes * 60_000;
            } else {
                job.state = JobState::Failed;
            }
            job.record.revision.failures += 1;
        }
    }
}

/// The wait before the next attempt. None if `job` has failed too often.
fn retry_minutes(job: &Job) -> Option<i64> {
    RETRY_MINUTES
        .get(job.record.revision.failures as usize)
        .copied()
}

/// The first reviewer that has failed or run out of budget, with the reason.
fn failed_reviewer(review: &Review) -> Option<String> {
    review
        .panel
        .active_panelists()
        .find_map(|panelist| match review.panel.status(panelist) {
            (ReviewerStatus::Failed | ReviewerStatus::OverBudget, why) => {
                Some(format!("{}: {}", panelist.name, why?))
            }
            _ => None,
        })
}
