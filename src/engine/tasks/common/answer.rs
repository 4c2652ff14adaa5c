//! The parts of a reviewer's answer that every kind of task must account for: invalid findings, and
//! text that could not be parsed. Either can describe a real defect, so neither is ever dropped.

use std::collections::HashSet;
use std::mem;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::event::TaskEvent;
use super::request::{Request, TaskInput};
use super::unparsed_text::UnparsedText;
use crate::model::{FindingDetails, TaskKind, ValidationError, one_line};
use crate::prompt;
use crate::review::Validator;

/// A task fails if its reviewer reports more findings than this, since the output is then noise.
pub const MAX_FINDINGS: usize = 2_000;
const MAX_WARNINGS: usize = 10;
const MAX_WARNING_CHARS: usize = 200;
/// How much of a text is stored with its rejection. The reviewer's log has all of it.
const MAX_REJECTED_CHARS: usize = 8_000;

pub struct Answer {
    pub validator: Validator,
    pub unparsed: UnparsedText,
    /// The invalid findings of earlier calls that no corrected finding has replaced.
    pub errors: Vec<ValidationError>,
    /// The invalid findings of the current call.
    new_errors: Vec<ValidationError>,
    /// Findings that were not valid JSON. They go back as unparsed text, and are rejected unless
    /// the reply writes them again. `nothing-more` does not withdraw them.
    pub json_errors: Vec<ValidationError>,
    /// The text of each such finding in the current call, so that none is listed twice.
    broken_findings: Vec<String>,
    finding_count: usize,
    finding_count_before_call: usize,
    warnings: HashSet<String>,
}

impl Answer {
    pub fn new(validator: Validator) -> Self {
        Self {
            validator,
            unparsed: UnparsedText::default(),
            errors: Vec::new(),
            new_errors: Vec::new(),
            json_errors: Vec::new(),
            broken_findings: Vec::new(),
            finding_count: 0,
            finding_count_before_call: 0,
            warnings: HashSet::new(),
        }
    }

    /// Counts a finding, or a record about one. Returns whether it is within the limit.
    pub fn count_finding(&mut self) -> bool {
        self.finding_count += 1;
        !self.has_too_many_findings()
    }

    pub fn has_too_many_findings(&self) -> bool {
        self.finding_count > MAX_FINDINGS
    }

    pub fn add_error(&mut self, error: ValidationError) {
        push_unique(&mut self.new_errors, error);
    }

    /// Keeps text that is no record. A line of it that is a broken finding also counts as an
    /// invalid finding, even if it was too broken for the stream's reader to tell its type.
    pub fn add_unparsed_text(&mut self, text: &str) {
        self.unparsed.add(text);
        for line in text.lines() {
            let Some(start) = line.find('{') else {
                continue;
            };
            let record = line[start..].trim_end();
            let mut values = serde_json::Deserializer::from_str(record).into_iter::<Value>();
            let is_valid_json = values.next().is_some_and(|value| value.is_ok());
            if is_valid_json || !looks_like_finding(record) || self.has_too_many_findings() {
                continue;
            }
            let overlaps = |known: &String| known.contains(record) || record.contains(known);
            if !self.broken_findings.iter().any(overlaps) {
                self.add_json_error(record);
            }
        }
    }

    /// Lists a record that is not valid JSON as an invalid finding, if it was meant as a finding.
    pub fn add_json_error(&mut self, text: &str) {
        if !looks_like_finding(text) || !self.count_finding() {
            return;
        }
        self.broken_findings.push(text.trim().to_owned());
        let error = self.validator.invalid_json_error(text);
        // The reply to a follow-up gets no follow-up of its own.
        if self.unparsed.is_awaiting_reply() {
            self.add_error(error);
        } else {
            push_unique(&mut self.json_errors, error);
        }
    }

    /// Keeps a record that the task has no use for as unparsed text.
    pub fn add_unexpected(&mut self, record: &Value) {
        if record["type"] != "nothing-more" {
            self.unparsed.add(&record.to_string());
        }
    }

    /// Returns the event for a warning, or `None` if it is a repeat or there have been too many.
    pub fn warning(&mut self, message: &str) -> Option<TaskEvent> {
        let message = one_line(message, MAX_WARNING_CHARS);
        if self.warnings.len() >= MAX_WARNINGS || !self.warnings.insert(message.clone()) {
            return None;
        }
        Some(TaskEvent::Notice(message))
    }

    /// Updates the errors and the unparsed text after the current call has succeeded. Returns a
    /// notice if the call has settled text without making a finding of it.
    pub fn end_call(&mut self) -> Option<TaskEvent> {
        let was_awaiting_reply = self.unparsed.is_awaiting_reply();
        let quote = self.unparsed.quote();
        let has_new_finding = self.finding_count > self.finding_count_before_call;
        self.finding_count_before_call = self.finding_count;
        self.broken_findings.clear();
        self.unparsed.end_reply();
        self.collect_errors();

        let is_settled = was_awaiting_reply && !self.unparsed.is_awaiting_reply();
        if !is_settled || has_new_finding {
            return None;
        }
        Some(TaskEvent::Notice(format!(
            "part of its answer was set aside, because it said that the text holds no finding: \
             {quote}. Its log has all of it"
        )))
    }

    /// Builds the request that asks only about unparsed text, if one is due. The request has no
    /// hunks and no context. `recorded` lists the findings that need not be written again.
    pub fn follow_up_request(
        &mut self,
        input: &TaskInput,
        recorded: &[FindingDetails],
    ) -> Option<Request> {
        // An optional task cannot report a defect, so its prose is not worth another call.
        if input.is_optional {
            return None;
        }
        let corrections = vec![self.unparsed.ask()?];
        let prompt_input = input.for_prompt(&input.hunks, &corrections);
        let prompt = prompt::compose_follow_up(&prompt_input, recorded);
        Some(Request {
            schema: Some(prompt::schema::for_correction(&input.pack)),
            corrections,
            ..Request::new(TaskKind::CORRECT, prompt, Vec::new())
        })
    }

    /// Lists the unparsed text among the rejected findings. Nobody knows how severe it is, so it
    /// counts as critical.
    pub fn reject_unparsed_text(&mut self) {
        let record = json!({"text": one_line(self.unparsed.text(), MAX_REJECTED_CHARS)});
        let reason = format!(
            "its answer held {}, which is not a valid record, and it did not correct that",
            self.unparsed.quote()
        );
        self.errors.push(self.validator.error(record, reason));
    }

    /// The findings that are still invalid.
    pub fn into_errors(mut self) -> Vec<ValidationError> {
        self.collect_errors();
        for error in self.json_errors {
            push_unique(&mut self.errors, error);
        }
        self.errors
    }

    /// Adds the errors of the last call to the earlier ones. A finding that came back invalid is
    /// listed once.
    fn collect_errors(&mut self) {
        let earlier_count = self.errors.len();
        for new in mem::take(&mut self.new_errors) {
            let is_repeat = self.errors[..earlier_count].iter().any(|earlier| {
                earlier.claim() == new.claim()
                    && earlier.severity >= new.severity
                    && new.hunks.iter().all(|hunk| earlier.hunks.contains(hunk))
            });
            if !is_repeat {
                self.errors.push(new);
            }
        }
    }
}

/// Whether `text` has the type of a finding record, or both its `severity` and `claim` keys.
fn looks_like_finding(text: &str) -> bool {
    static FINDING: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r#"\btype["']?\s*:\s*["']?finding\b"#,
            r#"\bseverity["']?\s*:.*\bclaim["']?\s*:"#,
            r#"\bclaim["']?\s*:.*\bseverity["']?\s*:"#,
        ];
        Regex::new(&format!("(?is){}", patterns.join("|"))).expect("the pattern is valid")
    });
    FINDING.is_match(text)
}

fn push_unique(errors: &mut Vec<ValidationError>, error: ValidationError) {
    if !errors.contains(&error) {
        errors.push(error);
    }
}
