//! Decides what opening a change or a run leads to: a new run, the rest of an earlier one, or
//! nothing. Opening the same change twice must not pay for it twice.

use tokio::sync::mpsc::UnboundedReceiver;

use super::{Job, Result, Session};
use crate::engine::messages::Command;
use crate::engine::options::{StartMode, Subject};
use crate::engine::panel::{self, AvailableReviewers};
use crate::model::{ReviewEvent, RunId, TaskId};
use crate::review::TaskState;
use crate::store::StoreError;

impl Session {
    pub(super) async fn start_or_resume(
        &mut self,
        commands: &UnboundedReceiver<Command>,
    ) -> Result {
        if self.lacks_forge_threads() {
            return Ok(());
        }
        let (run, should_run) = match self.options.subject {
            Subject::Run { resume, .. } => (self.stored_run.clone(), resume),
            Subject::Change { start, .. } if start != StartMode::OnRequest => {
                (self.choose_panel_and_find_run().await?, true)
            }
            Subject::Change { .. } | Subject::Remote { .. } => return Ok(()),
        };
        // Nothing is spent for a user who has already left.
        let is_wanted = || should_run && !commands.is_closed();
        let Some(run) = run else {
            if is_wanted() {
                self.submit(Job::NewRun).await?;
            }
            return Ok(());
        };

        tracing::debug!(%run, "opening a stored run");
        self.open_run(&run)?;
        let (mut tasks, mut events) = self.catch_up_with_pull_request(&run).await?;
        let only_follows = self.is_running_elsewhere && self.options.on_screen;
        if !is_wanted() || only_follows {
            return Ok(());
        }

        events.extend(self.events_to_resume_proofs());
        let raised_budget = self.raised_budget_event();
        tasks.extend(self.tasks_to_resume(raised_budget.is_some()));
        if tasks.is_empty() && events.is_empty() && self.log.review().is_finished {
            return Ok(());
        }
        if let Some(event) = raised_budget {
            events.insert(0, event);
        }
        self.submit(Job::Continue { tasks, events }).await
    }

    /// Chooses the panel, and returns that panel's earlier run if it should be resumed.
    pub(super) async fn choose_panel_and_find_run(&mut self) -> Result<Option<RunId>> {
        let panel = panel::choose(&self.options, &self.log, &self.change).await?;
        let run = self.resumable_run(&panel.reviewers);
        self.reviewers = Some(panel.reviewers);
        run
    }

    fn resumable_run(&self, reviewers: &AvailableReviewers) -> Result<Option<RunId>> {
        if let Subject::Change { start, .. } = &self.options.subject
            && matches!(start, StartMode::AlwaysNew | StartMode::Trial)
        {
            return Ok(None);
        }
        let store = self.log.store();
        let series = self.log.series();
        let change = self.log.change();
        let digest = reviewers.panel_digest(&self.options.config, &self.change);
        let Some(entry) = store.run_of_revision(series, &change.info.revision, &digest)? else {
            return Ok(None);
        };
        if store.run_folder(&entry.run).is_alive() {
            return Ok(Some(entry.run));
        }
        // Do not resume a run that has later runs, because it lacks their findings.
        if !store.is_latest(&entry.run)?
            || store.has_found_more_since(&entry.run, series, change, &self.related_runs)?
        {
            return Ok(None);
        }
        Ok(Some(entry.run))
    }

    pub(super) fn open_run(&mut self, run: &RunId) -> Result {
        self.is_running_elsewhere = self.log.read_events(run)?;
        self.note_opened(run)
    }

    pub(super) fn note_opened(&mut self, run: &RunId) -> Result {
        if self.options.on_screen {
            self.log.store_mut().set_opened(run)?;
        }
        Ok(())
    }

    /// Stores what has happened on a freshly fetched pull request since `run` began. Returns the
    /// tasks and the events that bring in what bots have said meanwhile.
    async fn catch_up_with_pull_request(
        &mut self,
        run: &RunId,
    ) -> Result<(Vec<TaskId>, Vec<ReviewEvent>)> {
        if self.stored_run.is_some() || self.change.info.pull.is_none() {
            return Ok((Vec::new(), Vec::new()));
        }
        let info = self.log.redactor().info(&self.log.change().info);
        let info = info.map_err(StoreError::from)?;
        self.log.store_mut().update_change_info(run, &info)?;
        self.log.import_team_marks()?;

        let reviewers = self.reviewers().await?;
        Ok(panel::late_bot_work(&self.log, &reviewers))
    }

    /// Returns the event that raises the run's budget, if the settings now allow more than when the
    /// run began.
    pub(super) fn raised_budget_event(&self) -> Option<ReviewEvent> {
        let configured = self.options.config.policy();
        let recorded = &self.log.review().policy;
        let run_tokens = configured.run_tokens.max(recorded.run_tokens);
        let run_usd = match (configured.run_usd, recorded.run_usd) {
            (Some(configured), Some(recorded)) => Some(configured.max(recorded)),
            (configured, _) => configured,
        };
        if run_tokens == recorded.run_tokens && run_usd == recorded.run_usd {
            return None;
        }
        Some(ReviewEvent::BudgetRaised {
            run_tokens,
            run_usd,
        })
    }

    /// Returns the tasks to run again. Failed and cancelled tasks are included only if the user
    /// named the run, so that merely opening a change does not pay for them again.
    fn tasks_to_resume(&self, is_budget_raised: bool) -> Vec<TaskId> {
        self.task_ids(|task| match &task.state {
            TaskState::Queued | TaskState::Running => true,
            TaskState::Done => false,
            TaskState::Failed { over_budget, .. } => {
                self.stored_run.is_some()
                    || task.state.was_interrupted()
                    || (is_budget_raised && over_budget.is_some_and(|limit| limit.is_per_run()))
            }
        })
    }
}
