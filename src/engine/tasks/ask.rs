//! Puts a person's question to one reviewer, and passes on the answer as it is written.
//!
//! The task is optional, and `scheduler/questions.rs` starts it. A reviewer remembers nothing
//! between calls, so a follow-up question is sent with the earlier ones and their answers.

use serde_json::Value;

use super::common::{Answer, Request, TaskEvent, TaskInput};
use super::{Task, summarise};
use crate::model::{Change, Exchange, Hunk, HunkId, TaskKind, Topic};
use crate::prompt;
use crate::redact::Redacted;
use crate::reviewers::Failure;

const INSTRUCTIONS: &str = include_str!("ask.md");

/// The most tokens of one file's diff that the prompt shows.
const MAX_DIFF_TOKENS: u64 = 12_000;

/// Chooses the hunks that the prompt shows: those of the topic's file, the nearest first.
pub fn choose_hunks(change: &Change, topic: &Topic) -> Vec<HunkId> {
    let Some(place) = &topic.place else {
        return summarise::choose_hunks(change, |_| true);
    };
    let files = change.reviewable_files();
    let files = files.filter(|file| file.path == place.path);
    let mut hunks: Vec<&Hunk> = files.flat_map(|file| &file.hunks).collect();
    hunks.sort_by_key(|hunk| {
        let lines = hunk.range(place.side);
        let before = lines.start.saturating_sub(place.line_end);
        before.max(place.line_start.saturating_add(1).saturating_sub(lines.end))
    });

    let mut room = MAX_DIFF_TOKENS;
    let mut chosen = Vec::new();
    for hunk in hunks {
        let tokens = prompt::estimate_diff([hunk].into_iter());
        if tokens <= room {
            room -= tokens;
            chosen.push(hunk.id);
        }
    }
    chosen
}

pub struct Ask {
    topic: Topic,
    earlier: Vec<Exchange>,
    question: String,
    has_answer: bool,
}

impl Ask {
    pub fn new(topic: Topic, earlier: Vec<Exchange>, question: String) -> Self {
        Self {
            topic,
            earlier,
            question,
            has_answer: false,
        }
    }
}

impl Task for Ask {
    fn first_request(&self, input: &TaskInput) -> Request {
        let prompt = prompt::compose_question(
            INSTRUCTIONS,
            &input.for_prompt(&input.hunks, &[]),
            &self.topic,
            &self.earlier,
            &self.question,
        );
        Request::new(TaskKind::ASK, prompt, input.hunks.clone())
    }

    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        answer.add_unexpected(record);
        None
    }

    fn take_text(&mut self, text: Redacted<String>) -> Option<TaskEvent> {
        self.has_answer = !text.trim().is_empty();
        Some(TaskEvent::Answer(text))
    }

    fn next_request(&mut self, _: &TaskInput, _: &mut Answer) -> Option<Request> {
        None
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        if self.has_answer {
            Ok(Vec::new())
        } else {
            Err(Failure::new("its answer was empty"))
        }
    }
}
