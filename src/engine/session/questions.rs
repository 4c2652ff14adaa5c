//! Takes a person's question through the same steps as any other paid work: the context, consent,
//! the sandbox and the run's lock. A question that stops at one of them goes back to the cockpit.

use super::{Job, Result, Session, running_elsewhere, topic};
use crate::engine::messages::{NewQuestion, Update};
use crate::engine::panel::Panel;
use crate::engine::scheduler::Scheduler;
use crate::model::{ReviewEvent, RunId, TopicId, UserError, now_millis};
use crate::review::Dialogues;

impl Session {
    pub(super) async fn ask(&mut self, question: Box<NewQuestion>) {
        let topic = question.topic.clone();
        let is_run_coming = self
            .awaiting_context
            .iter()
            .any(|job| matches!(job, Job::NewRun));
        let result = if self.awaiting_consent.is_some() {
            Err(UserError::new(
                "you have yet to agree to run the reviewers",
                "do that first, and ask again",
            ))
        } else if self.log.review().run.is_none() && !is_run_coming {
            Err(no_run())
        } else {
            self.submit(Job::Ask(question)).await
        };
        if let Err(error) = result {
            self.refuse_question(topic, error);
        }
    }

    pub(super) fn refuse_question(&self, topic: TopicId, error: UserError) {
        self.updates.send(Update::QuestionRefused(topic, error));
    }

    pub(super) fn start_question(&mut self, question: &NewQuestion, panel: Panel) {
        if let Err(error) = self.try_to_start_question(question, panel) {
            self.refuse_question(question.topic.clone(), error);
        }
    }

    fn try_to_start_question(&mut self, question: &NewQuestion, panel: Panel) -> Result {
        let run = self.log.review().run.clone().ok_or_else(no_run)?;
        // This fails if a sandbox is required, and there is none.
        panel.notices(&self.options)?;
        if self.scheduler.is_none() {
            self.scheduler = Some(self.scheduler_for_optional_work(&run, panel)?);
        }

        let subject = &question.subject;
        let redactor = topic::redactor_for(&self.log, subject)?;
        let topic = match self.log.review().dialogues.get(&question.topic) {
            Some(dialogue) if dialogue.open_exchange().is_some() => {
                return Err(UserError::new(
                    "the last question is still being answered",
                    "wait for that, or stop it",
                ));
            }
            Some(dialogue) => {
                // The file may have been excluded since the first question.
                if let Some(place) = &dialogue.topic.place {
                    topic::check_is_shared(&self.log, &place.path, None)?;
                }
                dialogue.topic.clone()
            }
            None => topic::read(&self.log, &redactor, question.topic.clone(), subject)?,
        };
        let text = redactor.text(&question.text).into_inner();
        match &mut self.scheduler {
            Some(scheduler) => scheduler.ask(&mut self.log, topic, &text),
            None => Err(running_elsewhere()),
        }
    }

    pub(super) fn scheduler_for_optional_work(
        &mut self,
        run: &RunId,
        panel: Panel,
    ) -> Result<Scheduler> {
        let lock = self.lock_run(run)?;
        self.log.read_events(run)?;
        self.is_running_elsewhere = false;
        // Any task that is still open was left by a process that has died.
        self.log.record(self.log.review().interruption_events())?;

        // To record a higher budget would reopen the review, so it applies to this work only.
        let mut policy = self.log.review().policy.clone();
        if let Some(ReviewEvent::BudgetRaised {
            run_tokens,
            run_usd,
        }) = self.raised_budget_event()
        {
            policy.run_tokens = run_tokens;
            policy.run_usd = run_usd;
        }
        let mut scheduler = Scheduler::new(
            &mut self.log,
            run,
            lock,
            panel.reviewers,
            &self.options,
            self.task_events.clone(),
        )?;
        scheduler.only_do_optional_work(policy);
        Ok(scheduler)
    }

    pub(super) fn stop_answer(&mut self, topic: &TopicId) -> Result {
        let is_on_topic = |job: &Job| matches!(job, Job::Ask(question) if question.topic == *topic);
        if let Some(waiting) = self.awaiting_context.iter().position(is_on_topic) {
            self.awaiting_context.remove(waiting);
            let error = UserError::new("you stopped it", "nothing was spent");
            self.refuse_question(topic.clone(), error);
        }
        let task = self.log.review().dialogues.open_task(topic);
        match (task, &mut self.scheduler) {
            (Some(task), Some(scheduler)) => scheduler.stop_answer(task),
            (Some(_), None) => return Err(running_elsewhere()),
            (None, _) => {}
        }
        Ok(())
    }

    /// The events that bring the questions of the series' latest run into a new one.
    pub(super) fn carry_dialogues(&self) -> Result<Vec<ReviewEvent>> {
        let store = self.log.store();
        let mut dialogues = Dialogues::default();
        if let Some(latest) = store.run_at(self.log.series(), now_millis())? {
            for stored in store.events(&latest.run, 0)? {
                dialogues.apply(&stored.event, stored.at);
            }
        }
        Ok(dialogues.into_carried_events())
    }
}

fn no_run() -> UserError {
    UserError::new(
        "no review has been started, so there is no reviewer to ask",
        ":rerun starts one",
    )
}
