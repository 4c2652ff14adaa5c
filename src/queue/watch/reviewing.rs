//! Runs the review of a job that a look has admitted. It writes nothing to the forge; the look that
//! follows does.

use super::{Watcher, Worked, catch_panic, without_secrets};
use crate::engine::{self, Order, PanelChoice, Selection, Start, Subject, Unconfirmed};
use crate::model::{PullState, ReviewerStatus, RunId, UserError, now};
use crate::review::Review;
use crate::store::{Duty, Job, JobState, Store};

/// Minutes before each further attempt. After the last, a job waits for a person.
const RETRY_MINUTES: [i64; 3] = [1, 5, 30];

enum Ending {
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
    pub fn review_next(&self, store: &mut Store) -> Result<Option<Worked>, UserError> {
        let Some(claim) = store.claim_review(&self.projects)? else {
            return Ok(None);
        };
        let ending = catch_panic(|| self.review(store, &claim.job));
        let mut worked = self.report(&claim.job, &ending);
        let job = store.finish_review(claim, |job| record(job, ending))?;
        // Here and now, so that a server that is draining still posts what it has paid for.
        if let Some(claim) = store.claim_look_at(&job)?
            && self.look(store, claim)? == Worked::Failed
        {
            worked = Worked::Failed;
        }
        Ok(Some(worked))
    }

    fn review(&self, store: &Store, job: &Job) -> Result<Ending, UserError> {
        let subject = match &job.run {
            Some(run) => Subject::Run {
                id: Some(run.to_string()),
                resume: true,
            },
            None => {
                let opened = self.forges.open(&job.pull, self.cwd)?;
                let pull = &opened.pull.heading;
                let is_new_draft =
                    pull.draft && job.heading.as_ref().is_some_and(|known| !known.draft);
                if pull.state != PullState::Open || !job.is_of(pull) || is_new_draft {
                    return Ok(Ending::Outdated);
                }
                // A full review that a kill has interrupted is taken up, like any other.
                let latest_start = store.latest_run_of(&pull.id)?.map(|run| run.started_at);
                let start = if job.record.revision.full_since > latest_start {
                    Start::Afresh
                } else {
                    Start::OrResume
                };
                Subject::Change {
                    selection: engine::selection_of(opened, Selection::default()),
                    start,
                }
            }
        };
        let mut config = self.config.clone();
        config.budget.cap_each_change();
        let full = job.record.revision.full_since.is_some();
        let review = engine::review(Order {
            subject,
            config,
            folders: self.folders.clone(),
            panel: PanelChoice {
                is_gate: self.duty == Duty::Gate,
                full,
                ..self.panel.clone()
            },
            unconfirmed: Unconfirmed::Seat,
            on_screen: false,
        })?;
        let run = review
            .run
            .clone()
            .ok_or_else(|| UserError::new("the review did not begin", "retry it"))?;
        let result = format!("{}, in run {run}", review.outcome().decision);
        Ok(match failed_reviewer(&review) {
            // To run a reviewer again costs money, so that is left to a person.
            Some(why) => Ending::Reviewed {
                run,
                state: JobState::Failed,
                detail: format!("{result}; {why}"),
            },
            None => Ending::Reviewed {
                run,
                state: JobState::Done,
                detail: result,
            },
        })
    }

    fn report(&self, job: &Job, ending: &Result<Ending, UserError>) -> Worked {
        let Job { head, attempts, .. } = job;
        let pull = job.pull.to_string();
        match ending {
            Ok(Ending::Outdated) => Worked::Well,
            Ok(Ending::Reviewed { run, state, detail }) => {
                let detail = without_secrets(detail);
                (self.say)(&format!("{pull} {state}: {detail}"));
                if *state == JobState::Done {
                    tracing::info!(pull, head, attempts, run = run.as_str(), detail, "done");
                    return Worked::Well;
                }
                tracing::error!(pull, head, attempts, run = run.as_str(), detail, "parked");
                Worked::Failed
            }
            Err(error) => {
                let detail = without_secrets(&error.to_string());
                if let Some(minutes) = retry_minutes(job) {
                    (self.say)(&format!("{pull} failed (again in {minutes} min): {detail}"));
                    tracing::warn!(
                        pull,
                        head,
                        attempts,
                        detail,
                        retry_in_seconds = minutes * 60,
                        "failed"
                    );
                } else {
                    (self.say)(&format!("{pull} failed: {detail}"));
                    tracing::error!(pull, head, attempts, detail, "parked");
                }
                Worked::Failed
            }
        }
    }
}

fn record(job: &mut Job, ending: Result<Ending, UserError>) {
    match ending {
        Ok(Ending::Outdated) => job.state = JobState::Waiting,
        Ok(Ending::Reviewed { run, state, detail }) => {
            job.state = state;
            job.run = Some(run);
            job.detail = Some(without_secrets(&detail));
        }
        Err(error) => {
            job.detail = Some(without_secrets(&error.to_string()));
            if let Some(minutes) = retry_minutes(job) {
                job.state = JobState::Waiting;
                job.due_at = now() + minutes * 60_000;
            } else {
                job.state = JobState::Failed;
            }
            job.record.revision.failures += 1;
        }
    }
}

fn retry_minutes(job: &Job) -> Option<i64> {
    RETRY_MINUTES
        .get(job.record.revision.failures as usize)
        .copied()
}

fn failed_reviewer(review: &Review) -> Option<String> {
    review
        .roster
        .seated()
        .find_map(|seat| match review.roster.status(seat) {
            (ReviewerStatus::Failed | ReviewerStatus::OverBudget, why) => {
                Some(format!("{}: {}", seat.name, why?))
            }
            _ => None,
        })
}
