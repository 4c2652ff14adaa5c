//! The questions that a person has asked, and their answers, built from the run's events.
//!
//! Nothing else in a review reads these, so an answer cannot change a finding or the decision.

use std::collections::HashMap;

use crate::model::{AnswerState, Dialogue, Exchange, FailureReason, ReviewEvent, TaskId, TopicId};

#[derive(Default)]
pub struct Dialogues {
    /// In the order of their first questions.
    all: Vec<Dialogue>,
    /// For each task that is answering, the positions of its dialogue and of its exchange.
    open: HashMap<TaskId, (usize, usize)>,
}

impl Dialogues {
    pub fn all(&self) -> &[Dialogue] {
        &self.all
    }

    pub fn get(&self, topic: &TopicId) -> Option<&Dialogue> {
        self.all.iter().find(|dialogue| dialogue.topic.id == *topic)
    }

    /// Whether any answer is being written.
    pub fn is_answering(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn is_open_task(&self, task: TaskId) -> bool {
        self.open.contains_key(&task)
    }

    /// The task that is answering a question on this topic.
    pub fn open_task(&self, topic: &TopicId) -> Option<TaskId> {
        let mut open = self.open.iter();
        let (task, _) = open.find(|(_, (dialogue, _))| self.all[*dialogue].topic.id == *topic)?;
        Some(*task)
    }

    /// Replaces the answer that `task` is writing.
    pub fn set_answer(&mut self, task: TaskId, text: &str) {
        if let Some(&(dialogue, exchange)) = self.open.get(&task) {
            text.clone_into(&mut self.all[dialogue].exchanges[exchange].answer);
        }
    }

    pub fn apply(&mut self, event: &ReviewEvent, at: i64) {
        match event {
            ReviewEvent::DialogueCarried { dialogue } => self.all.push(Dialogue::clone(dialogue)),
            ReviewEvent::Asked {
                task,
                reviewer,
                topic,
                question,
            } => {
                let known = self.all.iter().position(|known| known.topic.id == topic.id);
                let position = known.unwrap_or(self.all.len());
                if known.is_none() {
                    self.all.push(Dialogue {
                        topic: (**topic).clone(),
                        exchanges: Vec::new(),
                    });
                }
                let exchanges = &mut self.all[position].exchanges;
                self.open.insert(*task, (position, exchanges.len()));
                exchanges.push(Exchange {
                    reviewer: reviewer.clone(),
                    asked_at: at,
                    question: question.clone(),
                    answer: String::new(),
                    state: AnswerState::Open,
                });
            }
            ReviewEvent::Answered { task, text } => self.set_answer(*task, text),
            ReviewEvent::TaskDone { task } => self.close(*task, AnswerState::Complete),
            ReviewEvent::TaskFailed { task, reason, .. } => {
                let reason = FailureReason::from_stored(reason).message();
                self.close(*task, AnswerState::Failed(reason.to_owned()));
            }
            // The tasks of a reviewer that leaves the panel go with it.
            ReviewEvent::PanelChosen { panelists } => {
                for (task, (dialogue, exchange)) in self.open.clone() {
                    let reviewer = &self.all[dialogue].exchanges[exchange].reviewer;
                    if panelists.iter().all(|panelist| panelist.name != *reviewer) {
                        let reason = "it was taken off the panel".to_owned();
                        self.close(task, AnswerState::Failed(reason));
                    }
                }
            }
            _ => {}
        }
    }

    /// The events that bring these dialogues into a later run. No task goes with them.
    pub fn into_carried_events(mut self) -> Vec<ReviewEvent> {
        let open: Vec<TaskId> = self.open.keys().copied().collect();
        for task in open {
            let reason = FailureReason::Interrupted.message().to_owned();
            self.close(task, AnswerState::Failed(reason));
        }
        let dialogues = self.all.into_iter().map(Box::new);
        dialogues
            .map(|dialogue| ReviewEvent::DialogueCarried { dialogue })
            .collect()
    }

    fn close(&mut self, task: TaskId, state: AnswerState) {
        if let Some((dialogue, exchange)) = self.open.remove(&task) {
            self.all[dialogue].exchanges[exchange].state = state;
        }
    }
}
