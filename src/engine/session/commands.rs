//! What a session does on each command from the cockpit, or from whoever else holds its handle.
//!
//! `self.log` is the run's event log, which also gives access to the review and the store. Answers
//! go back through `self.updates`. Whatever calls a model is submitted as a [`Job`], which may have
//! to wait for the user's consent.

use std::sync::Arc;

use super::{Job, Result, Session, running_elsewhere};
use crate::change::Rewrite;
use crate::config::{Pack, Packs};
use crate::engine::attempt::log_name;
use crate::engine::messages::{Command, Update};
use crate::engine::pull::{conversation, posting};
use crate::engine::tasks::common::debate_schedule;
use crate::engine::{panel, proof};
use crate::forge::Submission;
use crate::model::{
    DebateMode, FailureReason, FindingId, Limit, ReviewEvent, ReviewerName, UserError,
};
use crate::prompt;
use crate::review::{RecordedTask, TaskState};
use crate::store::{StatsScope, Store};

/// How much of the end of a reviewer's log is shown.
const MAX_LOG_BYTES: u64 = 200_000;

impl Session {
    pub(super) async fn handle_command(&mut self, command: Command) -> Result {
        match command {
            Command::Annotate(annotations) => {
                let stored = self.log.annotate(annotations).map_err(UserError::from);
                self.updates.send(Update::Stored(stored));
                self.log.publish()?;
            }
            Command::Bookmark(bookmark) => {
                let series = self.log.series();
                self.log.store_mut().set_bookmark(series, &bookmark)?;
            }
            Command::Consent(is_given) => self.handle_consent(is_given)?,
            Command::Cancel(reviewer) => self.cancel(reviewer.as_ref())?,
            Command::Rerun(_) if self.lacks_forge_threads() => {
                return Err(conversation::unread_threads_error());
            }
            Command::Rerun(_) if self.log.review().run.is_none() => {
                match self.choose_panel_and_find_run().await? {
                    Some(run) => self.open_run(&run)?,
                    None => self.submit(Job::NewRun).await?,
                }
            }
            Command::Rerun(reviewer) => self.rerun(reviewer.as_ref()).await?,
            Command::RaiseBudget => self.raise_budget().await?,
            Command::Debate(finding, question) => self.debate(&finding, question).await?,
            Command::PlanProof(finding) => self.plan_proof(finding).await?,
            Command::Prove(finding) => self.prove(finding, false).await,
            Command::ProveAnew(finding) => self.prove(finding, true).await,
            Command::AgreeToRunCode => self.agree_to_run_code().await?,
            Command::KeepProof(finding) => {
                let kept = proof::keep(self.log.review(), &finding);
                self.updates.send(Update::ProofKept(kept));
            }
            Command::Ask(question) => self.ask(question).await,
            Command::StopAnswer(topic) => self.stop_answer(&topic)?,
            Command::Post(submission) => self.post(submission),
            Command::ReadPostTarget => {
                if let Some(pull) = &self.log.review().info.pull {
                    let id = pull.summary.id.clone();
                    posting::read_post_target(&self.options, id, &self.updates);
                }
            }
            Command::ReadContext => match self.log.context() {
                Some(context) => self.updates.send(Update::Context(Arc::clone(context))),
                None => self.request_context(),
            },
            Command::Apply(place, code) => {
                let undo =
                    Rewrite::of(&self.change, &place, &code).and_then(|rewrite| rewrite.apply());
                self.updates.send(Update::Applied(undo));
            }
            Command::Undo(rewrite) => {
                let undone = rewrite.apply().map(drop);
                self.updates.send(Update::Undone(undone));
            }
            Command::ReadConversation => {
                if let Some(watcher) = &self.pull_watcher {
                    watcher.read_now();
                }
            }
            Command::Fix(command) => {
                let jobs = &mut self.fix_jobs;
                jobs.handle_command(command, &self.options, &self.log, &self.change)?;
            }
            Command::ReadStats => self.read_stats(),
            Command::ListPacks => {
                let packs = panel::load_packs(&self.options.folders, &self.change.info);
                let all = packs.all().cloned().collect();
                self.updates.send(Update::Packs(all));
            }
            Command::ReadLog(reviewer) => self.read_reviewer_log(reviewer),
            Command::ReadHistory(request) => self.read_history(request),
        }
        Ok(())
    }

    fn cancel(&mut self, reviewer: Option<&ReviewerName>) -> Result {
        match &mut self.scheduler {
            Some(scheduler) => {
                let reason = FailureReason::Error("cancelled");
                scheduler.cancel(&mut self.log, reviewer, reason)
            }
            None if self.is_running_elsewhere => Err(running_elsewhere()),
            None => Ok(()),
        }
    }

    /// Runs the failed tasks of `reviewer` again, or those of all reviewers. If a reviewer is named
    /// and all its tasks are done, it reviews the whole change again.
    async fn rerun(&mut self, reviewer: Option<&ReviewerName>) -> Result {
        let reviewers = self.reviewers().await?;
        let is_selected = |task: &RecordedTask| reviewer.is_none_or(|name| *name == task.reviewer);
        let unfinished = self.task_ids(|task| is_selected(task) && task.state != TaskState::Done);

        let mut events = Vec::new();
        let tasks = match reviewer {
            Some(name) if unfinished.is_empty() => {
                events = panel::plan_unassigned_hunks(&self.log, &reviewers, name)?;
                self.task_ids(|task| is_selected(task) && task.is_review())
            }
            _ => self.task_ids(|task| {
                is_selected(task) && matches!(task.state, TaskState::Failed { .. })
            }),
        };
        if tasks.is_empty() && events.is_empty() {
            return Err(UserError::new(
                "there is nothing to run again",
                "name a reviewer that has finished or failed",
            ));
        }
        self.submit(Job::Continue { tasks, events }).await
    }

    /// Doubles each of the run's own budgets that has stopped a task. The other budgets can be
    /// changed only in the settings.
    async fn raise_budget(&mut self) -> Result {
        let reviewers = self.reviewers().await?;
        let review = self.log.review();
        let (tasks, limits): (Vec<_>, Vec<_>) = review
            .panel
            .over_budget_tasks()
            .filter(|(_, limit)| limit.is_per_run())
            .unzip();
        if tasks.is_empty() {
            return Err(match review.panel.over_budget_tasks().next() {
                Some((_, limit)) => UserError::new(
                    format!("{limit} has no room for more"),
                    "raise it in config.toml, and resume the run",
                ),
                None => UserError::new(
                    "no reviewer has run out of budget",
                    "there is nothing to raise",
                ),
            });
        }

        let mut run_tokens = review.policy.run_tokens;
        if limits.contains(&Limit::RunTokens) {
            // Even a very small budget must grow enough for one more task.
            let next_task = self.estimate_tasks(&reviewers, &tasks[..1]);
            let needed = review.panel.charged_tokens.saturating_add(next_task);
            run_tokens = run_tokens.saturating_mul(2).max(needed);
        }
        let mut run_usd = review.policy.run_usd;
        if limits.contains(&Limit::RunUsd) {
            run_usd = run_usd.map(|usd| usd * 2.0);
        }
        let events = vec![ReviewEvent::BudgetRaised {
            run_tokens,
            run_usd,
        }];
        self.submit(Job::Continue { tasks, events }).await
    }

    async fn debate(&mut self, id: &FindingId, question: Option<String>) -> Result {
        if self.options.config.review.debate == DebateMode::Off {
            return Err(UserError::new(
                "debates are off",
                "set debate = \"on-demand\" in config.toml",
            ));
        }
        let review = self.log.review();
        let opened = match review.findings.get(id) {
            Some(finding) => debate_schedule::open_requested_debate(review, finding, question),
            // The list also shows reports that failed validation, and those are not findings.
            None => Err("it was rejected as invalid"),
        };
        let event = opened.map_err(|reason| {
            UserError::new(
                format!("this finding cannot be debated now: {reason}"),
                "wait for the reviewers to finish, or mark it yourself",
            )
        })?;
        let job = Job::Continue {
            tasks: Vec::new(),
            events: vec![event],
        };
        self.submit(job).await
    }

    fn post(&mut self, submission: Submission) {
        let updates = self.updates.clone();
        let thread = posting::post_in_background(&self.options, &self.log, submission, updates);
        self.posting = Some(thread);
    }

    /// Reads the statistics on a separate thread, so that they do not delay other commands.
    fn read_stats(&self) {
        let data_folder = self.options.folders.data.clone();
        let updates = self.updates.clone();
        std::thread::spawn(move || {
            let stats =
                Store::open(&data_folder).and_then(|store| store.stats(&StatsScope::default()));
            updates.send(match stats {
                Ok(stats) => Update::Stats(Box::new(stats)),
                Err(error) => Update::Refused(error.into()),
            });
        });
    }

    fn read_reviewer_log(&self, reviewer: ReviewerName) {
        let text = match &self.log.review().run {
            Some(run) => {
                let folder = self.log.store().run_folder(run);
                folder.tail(&log_name(&reviewer), MAX_LOG_BYTES)
            }
            None => String::new(),
        };
        self.updates.send(Update::Log { reviewer, text });
    }

    /// Tells the user which packs have changed. Tasks that start from now on use the new ones.
    pub(super) async fn reload_packs(&mut self) -> Result {
        // With the cached reviewers gone, `reviewers` reads the packs from disk again.
        let Some(before) = self.reviewers.take() else {
            return Ok(());
        };
        let after = self.reviewers().await?;

        let mut broken = after.packs.broken.iter();
        let changed = changed_packs(&before.packs, &after.packs);
        if let Some(newly_broken) = broken.find(|pack| !before.packs.broken.contains(pack)) {
            let error = newly_broken.error.clone();
            self.updates.send(Update::Refused(error));
        } else if !changed.is_empty() {
            self.updates.send(Update::Notice(format!(
                "Loaded the pack {}; :packs picks one, and :rerun uses an edited one",
                changed.join(", ")
            )));
        }
        if let Some(scheduler) = &mut self.scheduler {
            scheduler.set_reviewers(after);
        }
        Ok(())
    }
}

/// The ids of the packs that are new or edited.
fn changed_packs(before: &Packs, after: &Packs) -> Vec<String> {
    let is_unchanged = |pack: &Pack| {
        before.all().any(|old| {
            old.id == pack.id
                && old.rule_ids == pack.rule_ids
                && prompt::version(old) == prompt::version(pack)
        })
    };
    let changed = after.all().filter(|pack| !is_unchanged(pack));
    changed.map(|pack| pack.id.clone()).collect()
}
