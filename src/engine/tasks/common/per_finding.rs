//! A task that asks the same question about each of some findings, and expects one record for each.
//!
//! Missing and invalid answers go back once. A kind only has to supply its [`Question`].

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use serde_json::{Value, json};

use super::answer::Answer;
use super::event::TaskEvent;
use super::request::{Request, TaskInput};
use crate::engine::tasks::Task;
use crate::model::{Correction, FindingDetails, FindingId, PresentedFinding, TaskKind, one_line};
use crate::prompt;
use crate::review::Validator;
use crate::reviewers::Failure;

const MAX_ARGUMENT_CHARS: usize = 1_500;

pub trait Question: Send {
    /// The task kind that the request names to the reviewer.
    const REQUEST_KIND: TaskKind;
    /// The `type` of the records that answer this question.
    const RECORD_TYPE: &'static str;

    /// The start of the prompt. The hunks and the findings follow it.
    fn instructions(&self) -> String;

    /// The JSON schemas of a record's fields, as an object.
    fn record_fields(&self) -> Value;

    /// Reads an answer, and returns the event to store at once, if any. An error says what is wrong
    /// with it, and goes back to the reviewer.
    fn read(&mut self, reply: &Reply) -> Result<Option<TaskEvent>, String>;

    /// The event for an answered finding that is stored only if the whole task succeeds.
    fn deferred_event(&self, _finding: &FindingId) -> Option<TaskEvent> {
        None
    }

    /// The event for a finding that has no valid answer in the end.
    fn unanswered_event(&self, finding: FindingId, problem: String) -> TaskEvent;

    /// Whether the reviewer has said that this finding is fixed.
    fn is_called_fixed(&self, _finding: &FindingId) -> bool {
        false
    }
}

/// A record of the expected type, about one of the task's findings.
pub struct Reply<'a> {
    pub record: &'a Value,
    pub finding: &'a PresentedFinding,
    pub validator: &'a Validator,
    /// Whether there will be no further chance to correct it.
    pub is_last_chance: bool,
}

impl Reply<'_> {
    /// Parses a field that holds the name of an enum variant.
    pub fn keyword<T: FromStr>(&self, field: &str) -> Option<T> {
        self.record[field].as_str()?.trim().parse().ok()
    }

    /// Returns a free-text field as one line, or "" if the field is absent.
    pub fn text(&self, field: &str) -> String {
        let text = self.record[field].as_str().unwrap_or_default();
        one_line(text, MAX_ARGUMENT_CHARS)
    }
}

pub struct PerFindingTask<Q> {
    question: Q,
    findings: Vec<PresentedFinding>,
    answered: HashSet<FindingId>,
    /// The last invalid record on each finding.
    invalid: HashMap<FindingId, Correction>,
    /// The findings that earlier calls have answered. `None` during the first call.
    answered_earlier: Option<HashSet<FindingId>>,
    /// Whether the current call asks only about unparsed text.
    is_follow_up: bool,
}

impl<Q: Question> Task for PerFindingTask<Q> {
    fn first_request(&self, input: &TaskInput) -> Request {
        self.request(input, self.findings.clone(), Vec::new())
    }

    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        if record["type"] == "finding" {
            self.reject_new_finding(record, answer);
        } else if record["type"] == Q::RECORD_TYPE
            && let Some(position) = self.position_of_finding(record)
        {
            if answer.count_finding() {
                return self.take_reply(record, position, &answer.validator);
            }
        } else if record["type"] != "coverage" {
            answer.add_unexpected(record);
        }
        None
    }

    /// An unreadable record may have been meant to replace an earlier answer. So this discards the
    /// answers for the findings that it names, or all answers if it names none.
    fn take_invalid_json(&mut self, text: &str, answer: &mut Answer) {
        answer.add_json_error(text);
        let is_named = |id: &FindingId| text.contains(id.as_str());
        if self.findings.iter().any(|finding| is_named(&finding.id)) {
            self.answered.retain(|id| !is_named(id));
        } else {
            self.answered.clear();
        }
    }

    fn retract(&mut self) {
        match &self.answered_earlier {
            Some(earlier) => self.answered.retain(|id| earlier.contains(id)),
            None => self.answered.clear(),
        }
    }

    fn next_request(&mut self, input: &TaskInput, answer: &mut Answer) -> Option<Request> {
        let was_first_call = self.answered_earlier.is_none();
        // These answers stand, even if the next call has to be made again.
        self.answered_earlier = Some(self.answered.clone());

        if was_first_call {
            let (findings, corrections): (Vec<_>, Vec<_>) = self.unanswered().into_iter().unzip();
            if !findings.is_empty() {
                return Some(self.request(input, findings, corrections));
            }
        }
        let request = answer.follow_up_request(input, &self.open_findings())?;
        self.is_follow_up = true;
        Some(request)
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        let mut events = Vec::new();
        for finding in &self.findings {
            if self.answered.contains(&finding.id) {
                events.extend(self.question.deferred_event(&finding.id));
            }
        }
        for (finding, correction) in self.unanswered() {
            events.push(
                self.question
                    .unanswered_event(finding.id, correction.problem),
            );
        }
        Ok(events)
    }
}

impl<Q: Question> PerFindingTask<Q> {
    pub fn new(question: Q, findings: Vec<PresentedFinding>) -> Self {
        Self {
            question,
            findings,
            answered: HashSet::new(),
            invalid: HashMap::new(),
            answered_earlier: None,
            is_follow_up: false,
        }
    }

    fn request(
        &self,
        input: &TaskInput,
        findings: Vec<PresentedFinding>,
        corrections: Vec<Correction>,
    ) -> Request {
        let instructions = self.question.instructions();
        let prompt_input = input.for_prompt(&input.hunks, &corrections);
        let prompt = prompt::compose_about_findings(instructions, &prompt_input, &findings);
        let request = Request::new(Q::REQUEST_KIND, prompt, input.hunks.clone());
        Request {
            findings,
            corrections,
            ..request.expecting(vec![self.question.record_fields()])
        }
    }

    fn position_of_finding(&self, record: &Value) -> Option<usize> {
        let id = record["finding"].as_str()?.trim();
        let mut findings = self.findings.iter();
        findings.position(|finding| finding.id.as_str() == id)
    }

    fn take_reply(
        &mut self,
        record: &Value,
        position: usize,
        validator: &Validator,
    ) -> Option<TaskEvent> {
        let finding = &self.findings[position];
        let id = finding.id.clone();
        let reply = Reply {
            record,
            finding,
            validator,
            is_last_chance: self.answered_earlier.is_some(),
        };
        match self.question.read(&reply) {
            Ok(event) => {
                self.answered.insert(id);
                event
            }
            Err(problem) => {
                // The reviewer tried to replace its earlier valid answer, so that answer no longer
                // counts.
                self.answered.remove(&id);
                let finding = record.clone();
                self.invalid.insert(id, Correction { finding, problem });
                None
            }
        }
    }

    /// A new finding is listed as rejected, and a critical one holds up the decision. Debating it
    /// in turn could go on forever.
    fn reject_new_finding(&mut self, record: &Value, answer: &mut Answer) {
        let reason = "it was raised in a debate or a recheck, which takes no new finding";
        let error = answer.validator.error(record.clone(), reason.into());
        if error.severity.is_serious() && self.is_follow_up {
            self.distrust_fixes();
        }
        if answer.count_finding() {
            answer.add_error(error);
        }
    }

    /// Discards every "fixed" answer. Called when the reviewer's prose turns out to describe a
    /// defect, which may be one that it has called fixed.
    fn distrust_fixes(&mut self) {
        for PresentedFinding { id, .. } in &self.findings {
            if self.question.is_called_fixed(id) {
                self.answered.remove(id);
                let correction = Correction {
                    finding: json!({"finding": id}),
                    problem: "it said `fixed`, but its answer also told of a defect".into(),
                };
                self.invalid.insert(id.clone(), correction);
            }
        }
    }

    /// The findings that have no valid answer, each with what is wrong.
    fn unanswered(&self) -> Vec<(PresentedFinding, Correction)> {
        let mut unanswered = Vec::new();
        for finding in &self.findings {
            if self.answered.contains(&finding.id) {
                continue;
            }
            let correction = match self.invalid.get(&finding.id) {
                Some(correction) => correction.clone(),
                None => Correction {
                    finding: json!({"finding": finding.id}),
                    problem: format!("it gave no {}", Q::RECORD_TYPE),
                },
            };
            unanswered.push((finding.clone(), correction));
        }
        unanswered
    }

    fn open_findings(&self) -> Vec<FindingDetails> {
        self.findings
            .iter()
            .filter(|finding| !self.question.is_called_fixed(&finding.id))
            .map(|finding| finding.details.clone())
            .collect()
    }
}
