//! Gives a person's question to one reviewer, while the review runs or after it has ended.

use super::Scheduler;
use super::optional::OptionalTask;
use crate::config::FurtherTask;
use crate::engine::budget::Admission;
use crate::engine::event_log::EventLog;
use crate::engine::tasks::ask::{self, Ask};
use crate::model::{
    AnswerState, Exchange, Panelist, Policy, ReviewEvent, ReviewerName, TaskId, TaskKind, TaskSpec,
    Topic, UserError,
};
use crate::review::Review;
use crate::reviewers::Failure;

/// An agent may have to read several files to answer, which a summary never does.
const MAX_CAP_FACTOR: u64 = 4;

impl Scheduler {
    /// Makes a new scheduler leave the review as it is, until [`Self::accept_more_work`]. Questions
    /// and proofs are paid for within `policy`.
    pub fn only_do_optional_work(&mut self, policy: Policy) {
        self.has_finished = true;
        self.budget.raised_policy = Some(policy);
    }

    /// Starts the task that answers `text`. It may begin with `@NAME`, to say who should answer.
    pub fn ask(&mut self, log: &mut EventLog, topic: Topic, text: &str) -> Result<(), UserError> {
        let review = log.review();
        let earlier = match review.dialogues.get(&topic.id) {
            Some(dialogue) => dialogue.exchanges.clone(),
            None => Vec::new(),
        };
        let (named, question) = split_off_name(review, text);
        if question.is_empty() {
            return Err(UserError::new(
                "the question is empty",
                "type it after the name",
            ));
        }
        let panelist = self.choose_answerer(review, named, &earlier)?;
        let reviewer = self.reviewers.resolve(&panelist)?;
        let question = log.redactor().text(question).into_inner();

        let hunks = ask::choose_hunks(log.change(), &topic);
        let input = self.optional_input(review, panelist, &reviewer, hunks);
        let asked = ReviewEvent::Asked {
            task: input.id,
            reviewer: input.panelist.name.clone(),
            topic: Box::new(topic.clone()),
            question: question.clone(),
        };
        let optional = OptionalTask {
            spec: TaskSpec::optional(TaskKind::ASK),
            input,
            reviewer,
            task: Box::new(Ask::new(topic, earlier, question)),
            max_cap_factor: MAX_CAP_FACTOR,
            is_review_over: !self.is_busy(),
            events: vec![asked],
        };
        match self.start_optional_task(log, optional)? {
            Admission::Granted(()) => Ok(()),
            Admission::Wait => Err(UserError::new(
                "the calls that are running may need the rest of the budget",
                "ask again when they have ended",
            )),
            Admission::Refused(failure) => Err(UserError::new(
                format!(
                    "the budget has no room for this question: {}",
                    failure.reason
                ),
                "then open the review again",
            )),
        }
    }

    /// Stops an answer. What has arrived of it is kept.
    pub fn stop_answer(&mut self, task: TaskId) {
        if let Some(running) = self.running.get_mut(&task) {
            running.stop(Failure::new("you stopped it"));
        }
    }

    /// Chooses who answered last on this topic. Failing that, it prefers a reviewer that gets the
    /// code anyway and has not failed.
    fn choose_answerer(
        &self,
        review: &Review,
        named: Option<&ReviewerName>,
        earlier: &[Exchange],
    ) -> Result<Panelist, UserError> {
        let panel = &review.panel;
        let mut candidates = Vec::new();
        let mut first_error = None;
        for panelist in &panel.panelists {
            let name = &panelist.name;
            let is_wanted = match named {
                Some(named) => named == name,
                None => panel.is_active(name),
            };
            if !is_wanted || !panelist.takes_prompts() {
                continue;
            }
            if let Err(error) = self.reviewers.resolve(panelist) {
                let cause = format!("{name} cannot answer: {}", error.cause);
                first_error.get_or_insert(UserError::new(cause, error.hint));
            } else if !self.reviewers.understands(panelist, FurtherTask::Ask) {
                first_error.get_or_insert(UserError::new(
                    format!("{name} is a `command` reviewer that takes no questions"),
                    "if its program can answer them, give it tasks = [\"ask\"] in config.toml",
                ));
            } else {
                let answered_last = earlier.last().is_some_and(|last| last.reviewer == *name);
                let rank = (
                    self.is_account_blocked(panelist),
                    failed_last_question(review, name),
                    !answered_last,
                    panel.status(panelist).1.is_some(),
                    panel.abstention_count(name),
                );
                candidates.push((rank, panelist));
            }
        }
        if let Some((_, best)) = candidates.into_iter().min_by_key(|(rank, _)| *rank) {
            return Ok(best.clone());
        }
        Err(first_error.unwrap_or_else(|| match named {
            Some(name) => UserError::new(
                format!("{name} is not an AI reviewer"),
                "leave the name out, or name another",
            ),
            None => UserError::new(
                "this review has no AI reviewer to ask",
                "log in to a coding agent or add a [[reviewer]] to config.toml, and review again",
            ),
        }))
    }
}

/// Splits `@NAME` off the start of a question, if a reviewer has that name.
fn split_off_name<'a>(review: &'a Review, text: &'a str) -> (Option<&'a ReviewerName>, &'a str) {
    let text = text.trim();
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    if let Some(name) = first.strip_prefix('@')
        && let Some(panelist) = review.panel.panelist(&name.into())
    {
        return (Some(&panelist.name), rest.trim_start());
    }
    (None, text)
}

/// Whether this reviewer's latest question, on any topic, ended without a word of an answer.
fn failed_last_question(review: &Review, name: &ReviewerName) -> bool {
    let dialogues = review.dialogues.all().iter();
    let exchanges = dialogues.flat_map(|dialogue| &dialogue.exchanges);
    let own = exchanges.filter(|exchange| exchange.reviewer == *name);
    own.max_by_key(|exchange| exchange.asked_at)
        .is_some_and(|last| matches!(last.state, AnswerState::Failed(_)) && last.answer.is_empty())
}
