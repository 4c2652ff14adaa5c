//! Starts work: waits for the context, asks for consent, and hands the tasks to a scheduler.

use super::{Job, Result, Session, running_elsewhere};
use crate::engine::carry_over;
use crate::engine::messages::Update;
use crate::engine::options::ConsentMode;
use crate::engine::panel::{self, AvailableReviewers, Panel, consent};
use crate::engine::scheduler::Scheduler;
use crate::model::{Panelist, ReviewEvent, RunId, TaskId, UserError, random_id};
use crate::review::{RecordedTask, TaskState};
use crate::store::RunLock;

impl Session {
    pub(super) fn task_ids(&self, is_wanted: impl Fn(&RecordedTask) -> bool) -> Vec<TaskId> {
        let tasks = self.log.review().panel.tasks.iter();
        tasks
            .filter(|(_, task)| is_wanted(task))
            .map(|(id, _)| *id)
            .collect()
    }

    /// The tokens that models are expected to spend on these tasks.
    pub(super) fn estimate_tasks(&self, reviewers: &AvailableReviewers, ids: &[TaskId]) -> u64 {
        let panel = &self.log.review().panel;
        let mut tokens = 0;
        for id in ids {
            if let Some(task) = panel.tasks.get(id)
                && let Some(panelist) = panel.panelist(&task.reviewer)
                && panelist.takes_prompts()
            {
                tokens += reviewers.estimate_task(&self.log, panelist, task);
            }
        }
        tokens
    }

    fn estimate_new_run(&self, panel: &Panel) -> u64 {
        let events = panel.plan_reviews(&self.log);
        let mut tokens = 0;
        for panelist in panel.panelists.iter().filter(|panelist| panelist.is_voter) {
            for hunks in panel::planned_reviews(&events, panelist) {
                tokens += panel.reviewers.estimate_review(&self.log, panelist, hunks);
            }
        }
        if self.options.wants_summary() {
            tokens += panel.estimate_summary(&self.log);
        }
        tokens
    }

    /// The available reviewers, which are discovered at the first call.
    pub(super) async fn reviewers(&mut self) -> Result<AvailableReviewers> {
        if let Some(reviewers) = &self.reviewers {
            return Ok(reviewers.clone());
        }
        let reviewers =
            AvailableReviewers::discover(&self.options, &self.log, &self.change).await?;
        self.reviewers = Some(reviewers.clone());
        Ok(reviewers)
    }

    /// Starts `job` now, unless it has to wait for the context or for the user's consent.
    pub(super) async fn submit(&mut self, job: Job) -> Result {
        let reviewers = self.reviewers().await?;
        let panel = Panel::current(reviewers, &self.options, &self.log);
        let is_new_run = matches!(job, Job::NewRun);

        if self.log.context().is_none() && panel.panelists.iter().any(Panelist::takes_prompts) {
            self.request_context();
            if is_new_run {
                // Asking twice must not start two runs.
                self.awaiting_context
                    .retain(|waiting| !matches!(waiting, Job::NewRun));
            }
            self.awaiting_context.push(job);
            return Ok(());
        }
        if is_new_run {
            panel.load_cached_results(&mut self.log)?;
        }

        let can_ask = self.options.consent == ConsentMode::Ask;
        if can_ask && consent::is_needed(self.log.store(), &panel)? {
            self.ask_for_consent(job, &panel);
            return Ok(());
        }
        self.start_job(job, panel)
    }

    fn ask_for_consent(&mut self, job: Job, panel: &Panel) {
        let estimated_tokens = match &job {
            Job::NewRun => self.estimate_new_run(panel),
            Job::Continue { tasks, .. } => self.estimate_tasks(&panel.reviewers, tasks),
            Job::Ask(_) | Job::Prove { .. } => {
                let models = panel
                    .panelists
                    .iter()
                    .filter(|panelist| panelist.takes_prompts());
                let estimate = |model| panel.reviewers.estimate_diff_task(&self.log, model, &[]);
                models.map(estimate).max().unwrap_or(0)
            }
        };
        let run_tokens = self.options.config.policy().run_tokens;
        let proposal = consent::proposal(panel, estimated_tokens, run_tokens);
        self.updates.send(Update::Proposal(proposal));
        self.awaiting_consent = Some(job);
    }

    pub(super) fn handle_consent(&mut self, is_given: bool) -> Result {
        let Some(job) = self.awaiting_consent.take() else {
            return Ok(());
        };
        let Some(reviewers) = self.reviewers.clone() else {
            return Ok(());
        };
        if !is_given {
            let error = UserError::new(
                "you have not agreed to run the reviewers",
                "ask again, and agree",
            );
            if let Job::Ask(question) = job {
                self.refuse_question(question.topic, error);
            } else if let Job::Prove { finding, .. } = job {
                self.updates.send(Update::ProofEnded(finding, Err(error)));
            }
            self.updates.send(Update::Idle);
            return Ok(());
        }
        let panel = Panel::current(reviewers, &self.options, &self.log);
        consent::record(self.log.store_mut(), &panel)?;
        self.start_job(job, panel)
    }

    fn start_job(&mut self, job: Job, panel: Panel) -> Result {
        let run = match &self.log.review().run {
            Some(run) => run.clone(),
            None => random_id('r').into(),
        };
        let warnings = match job {
            Job::NewRun => panel.warnings_for_new_run(&self.options, self.log.review())?,
            Job::Continue { .. } => panel.notices(&self.options)?,
            Job::Ask(question) => {
                self.start_question(&question, panel);
                return Ok(());
            }
            Job::Prove {
                finding,
                wants_new_test,
            } => {
                self.start_proof(finding, wants_new_test, panel);
                return Ok(());
            }
        };
        let warnings = warnings
            .into_iter()
            .map(|message| ReviewEvent::Warning { message })
            .collect();
        // A scheduler that is running holds the lock already.
        let lock = match self.scheduler {
            Some(_) => None,
            None => Some(self.lock_run(&run)?),
        };

        if let Job::Continue { tasks, mut events } = job {
            self.log.read_events(&run)?;
            match &mut self.scheduler {
                Some(scheduler) => scheduler.accept_more_work(),
                // Any task that is still open was left by a process that has died.
                None => events.extend(self.log.review().interruption_events()),
            }
            events.extend(warnings);
            events.extend(self.requeue_events(&panel.reviewers, &tasks)?);
            self.log.record(events)?;
        } else {
            self.create_run(&run, &panel, warnings)?;
        }

        if let Some(lock) = lock {
            self.scheduler = Some(Scheduler::new(
                &mut self.log,
                &run,
                lock,
                panel.reviewers,
                &self.options,
                self.task_events.clone(),
            )?);
        }
        Ok(())
    }

    fn create_run(&mut self, run: &RunId, panel: &Panel, warnings: Vec<ReviewEvent>) -> Result {
        tracing::debug!(%run, "starting a run");
        let reviewers = &panel.reviewers;
        // This may drop cached results, so it comes before the reviews are planned.
        let mut carried =
            carry_over::carry_findings(&mut self.log, &self.related_runs, &reviewers.packs)?;
        if self.options.panel.ignore_cache {
            // A full review tries again where a test has shown nothing.
            carried.retain(|event| match event {
                ReviewEvent::ProofCarried { record } => record.proof.shows_defect(),
                _ => true,
            });
        }
        if let Some(assignments) = reviewers.pack_assignments(&panel.panelists) {
            let series = self.log.series();
            self.log
                .store_mut()
                .set_primary_packs(series, &assignments)?;
        }

        let mut events = vec![ReviewEvent::ReviewStarted {
            run: run.clone(),
            policy: self.options.config.policy(),
            scripted: reviewers.is_demo(),
        }];
        events.extend(panel.plan_reviews(&self.log));
        events.extend(warnings);
        events.extend(carried);
        events.extend(self.carry_dialogues()?);
        events.extend(carry_over::carry_fixes(&self.log, &self.related_runs)?);
        for error in &reviewers.packs.unavailable {
            let reason =
                format!("nobody has checked a pack that .swisscheese.toml asks for: {error}");
            events.push(ReviewEvent::Hole { reason });
        }

        let digest = reviewers.panel_digest(&self.options.config, &self.change);
        self.log.create_run(run, &digest, events)?;
        self.note_opened(run)
    }

    /// The events that queue these tasks again.
    fn requeue_events(
        &self,
        reviewers: &AvailableReviewers,
        ids: &[TaskId],
    ) -> Result<Vec<ReviewEvent>> {
        let panel = &self.log.review().panel;
        let mut events = Vec::new();
        for (id, task) in &panel.tasks {
            if !ids.contains(id) {
                continue;
            }
            // Queueing a task discards its result, so first make sure that it can run.
            if task.state == TaskState::Done
                && let Some(panelist) = panel.panelist(&task.reviewer)
            {
                reviewers.resolve(panelist)?;
            }
            events.push(ReviewEvent::TaskPlanned {
                task: *id,
                reviewer: task.reviewer.clone(),
                hunks: task.hunks.clone(),
                spec: task.spec.clone(),
            });
        }
        Ok(events)
    }

    pub(super) fn lock_run(&mut self, run: &RunId) -> Result<RunLock> {
        self.log.store_mut().remove_stale_scratch();
        let lock = self.log.store().run_folder(run).lock()?;
        lock.ok_or_else(running_elsewhere)
    }
}
