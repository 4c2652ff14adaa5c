//! The review task: read some hunks, and report what is wrong with them.
//!
//! - It sends the hunks, the reviewer's pack and the context.
//! - It expects `finding` records, and from a voter a `coverage` record of the hunks it has read.
//! - Each valid finding is stored as it arrives. `Coverage` is stored only if the task succeeds.
//!
//! Invalid findings go back once, with the diff. Unparsed text goes back once, and needs no diff.
//! The two share a call when both are due, so a review takes at most two corrections.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::common::{Answer, Request, TaskEvent, TaskInput};
use super::{Definition, Task};
use crate::model::{
    Correction, FindingDetails, HunkId, ReviewEvent, Severity, TaskId, TaskKind, ValidationError,
    one_line,
};
use crate::prompt;
use crate::reviewers::Failure;

pub const DEFINITION: Definition = Definition {
    kind: TaskKind::REVIEW,
    // Reviews are planned together with the panel.
    plan: None,
    create: |_, input, _| {
        Box::new(ReviewTask::new(
            input.id,
            &input.hunks,
            input.panelist.is_voter,
        ))
    },
};

/// Any further invalid findings are rejected without a second try.
const MAX_CORRECTIONS: usize = 50;
const COMPARED_CLAIM_CHARS: usize = 100;

const NO_COVERAGE: &str = "the answer had no coverage record that names a hunk of this task. \
    Review the hunks now: write your findings, and then the coverage record";

struct ReviewTask {
    id: TaskId,
    hunks: Vec<HunkId>,
    /// Whether the reviewer is a voter. Other reviewers, such as linters, get no prompt and no
    /// corrections, and clear no hunk.
    is_voter: bool,
    /// Whether the current call asks only about unparsed text, and so has no diff.
    is_follow_up: bool,
    has_sent_correction: bool,
    covered: HashSet<HunkId>,
    confidence: Option<f64>,
    /// Whether coverage records count in the current call. A correction does not ask for a review,
    /// so its coverage counts only if the first answer had none.
    accepts_coverage: bool,
    valid_findings: Vec<FindingDetails>,
}

impl Task for ReviewTask {
    fn first_request(&self, input: &TaskInput) -> Request {
        let prompt = if self.is_voter {
            prompt::compose_review(&input.for_prompt(&self.hunks, &[]))
        } else {
            String::new()
        };
        // The request has no schema, because findings must stream in one by one.
        Request::new(TaskKind::REVIEW, prompt, self.hunks.clone())
    }

    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        match record["type"].as_str() {
            Some("finding") => return self.take_finding(record, answer),
            Some("coverage") => self.take_coverage(record, answer),
            _ => answer.add_unexpected(record),
        }
        None
    }

    fn take_invalid_json(&mut self, text: &str, answer: &mut Answer) {
        answer.add_json_error(text);
    }

    fn retract(&mut self) {
        if self.accepts_coverage {
            self.covered.clear();
        }
    }

    fn next_request(&mut self, input: &TaskInput, answer: &mut Answer) -> Option<Request> {
        let lacks_coverage = self.covered.is_empty();
        let is_hole_anyway =
            answer.unparsed.is_awaiting_reply() || (self.has_sent_correction && lacks_coverage);
        if !self.is_voter || is_hole_anyway {
            return None;
        }

        if self.has_sent_correction || (answer.errors.is_empty() && !lacks_coverage) {
            let request = answer.follow_up_request(input, &self.valid_findings)?;
            self.is_follow_up = true;
            self.accepts_coverage = false;
            return Some(request);
        }

        let corrections = self.start_correction(answer);
        let hunks = self.hunks_to_correct(answer);
        let prompt = prompt::compose_review(&input.for_prompt(&hunks, &corrections));
        Some(Request {
            schema: Some(prompt::schema::for_correction(&input.pack)),
            corrections,
            ..Request::new(TaskKind::CORRECT, prompt, hunks)
        })
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        if !self.is_voter {
            return Ok(Vec::new());
        }
        let hunks = self.covered_hunks();
        if hunks.is_empty() {
            return Err(Failure::new(
                "it did not say which hunks it had read, even when asked again",
            ));
        }
        Ok(vec![TaskEvent::store(ReviewEvent::Coverage {
            task: self.id,
            hunks,
            confidence: self.confidence,
        })])
    }
}

impl ReviewTask {
    fn new(id: TaskId, hunks: &[HunkId], is_voter: bool) -> Self {
        Self {
            id,
            hunks: hunks.to_vec(),
            is_voter,
            is_follow_up: false,
            has_sent_correction: false,
            covered: HashSet::new(),
            confidence: None,
            accepts_coverage: true,
            valid_findings: Vec::new(),
        }
    }

    fn take_finding(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        if !answer.count_finding() {
            return None;
        }
        let validated = if self.is_follow_up {
            answer.validator.validate_without_diff(record)
        } else {
            answer.validator.validate(record)
        };
        match validated {
            Ok(details) => {
                let corrected = self.remove_corrected_error(&details, answer);
                self.valid_findings.push(details.clone());
                Some(TaskEvent::Finding {
                    details: Box::new(details),
                    corrected_problem: corrected.map(|error| error.reason),
                })
            }
            Err(error) => {
                remove_rewritten_json_error(&error, answer);
                answer.add_error(error);
                None
            }
        }
    }

    fn take_coverage(&mut self, record: &Value, answer: &Answer) {
        let (hunks, confidence) = answer.validator.coverage(record);
        if !self.accepts_coverage || hunks.is_empty() {
            return;
        }
        self.confidence = match (self.confidence, confidence) {
            _ if self.covered.is_empty() => confidence,
            (Some(earlier), Some(new)) => Some(earlier.min(new)),
            _ => None,
        };
        self.covered.extend(hunks);
    }

    fn covered_hunks(&self) -> Vec<HunkId> {
        let mut hunks = self.hunks.clone();
        hunks.retain(|hunk| self.covered.contains(hunk));
        hunks
    }

    fn remove_corrected_error(
        &self,
        details: &FindingDetails,
        answer: &mut Answer,
    ) -> Option<ValidationError> {
        if let Some(position) = self.find_corrected_error(details, &answer.errors) {
            return Some(answer.errors.remove(position));
        }
        if !answer.unparsed.is_awaiting_reply() {
            return None;
        }
        let position = self.find_corrected_error(details, &answer.json_errors)?;
        Some(answer.json_errors.remove(position))
    }

    /// The invalid finding that `details` corrects: one with the same claim, or else one on the
    /// same hunk. A finding that comes back less severe has not been corrected.
    fn find_corrected_error(
        &self,
        details: &FindingDetails,
        errors: &[ValidationError],
    ) -> Option<usize> {
        let is_lowered = |error: &ValidationError| stated_severity(error) > Some(details.severity);

        let claim = one_line(&details.claim, COMPARED_CLAIM_CHARS);
        let with_same_claim = errors.iter().position(|error| {
            let own_claim = error.claim().map(|own| one_line(own, COMPARED_CLAIM_CHARS));
            !is_lowered(error) && own_claim.as_ref() == Some(&claim)
        });
        if with_same_claim.is_some() {
            return with_same_claim;
        }

        // Repeating a valid finding corrects no other one.
        let mut valid = self.valid_findings.iter();
        if valid.any(|earlier| earlier.claim == details.claim) {
            return None;
        }
        errors.iter().position(|error| {
            let shares_hunk = error.hunks.iter().any(|hunk| details.hunks.contains(hunk));
            !is_lowered(error) && shares_hunk && details.severity >= error.severity
        })
    }

    /// Lists what the reviewer must correct.
    fn start_correction(&mut self, answer: &mut Answer) -> Vec<Correction> {
        let lacks_coverage = self.covered.is_empty();
        self.is_follow_up = false;
        self.has_sent_correction = true;
        self.accepts_coverage = lacks_coverage;

        let mut corrections = Vec::new();
        for error in answer.errors.iter().take(MAX_CORRECTIONS) {
            corrections.push(Correction {
                finding: error.record.clone(),
                problem: error.reason.clone(),
            });
        }
        if lacks_coverage {
            corrections.push(Correction {
                finding: json!({}),
                problem: NO_COVERAGE.into(),
            });
        }
        corrections.extend(answer.unparsed.ask());
        corrections
    }

    /// Returns the hunks to send with a correction: all of the task's hunks in the files that have
    /// an invalid finding, since the right line may be elsewhere in the same file. Returns every
    /// hunk if no file has one, or if the review is being redone.
    fn hunks_to_correct(&self, answer: &Answer) -> Vec<HunkId> {
        let mut hunks = self.hunks.clone();
        if self.accepts_coverage {
            return hunks;
        }
        let has_error = |id: HunkId| answer.errors.iter().any(|error| error.hunks.contains(&id));
        let mut nearby = HashSet::new();
        for file in &answer.validator.files {
            if file.hunks.iter().any(|hunk| has_error(hunk.id)) {
                nearby.extend(file.hunks.iter().map(|hunk| hunk.id));
            }
        }
        if hunks.iter().any(|hunk| nearby.contains(hunk)) {
            hunks.retain(|hunk| nearby.contains(hunk));
        }
        hunks
    }
}

/// Lets `error` take the place of a finding that was not valid JSON, if it is that finding written
/// again. It can then be corrected like any other.
fn remove_rewritten_json_error(error: &ValidationError, answer: &mut Answer) {
    if !answer.unparsed.is_awaiting_reply() || error.claim().is_none() {
        return;
    }
    let is_rewritten = |broken: &ValidationError| {
        broken.claim() == error.claim() && broken.severity <= error.severity
    };
    if let Some(position) = answer.json_errors.iter().position(is_rewritten) {
        answer.json_errors.remove(position);
    }
}

fn stated_severity(error: &ValidationError) -> Option<Severity> {
    error.record["severity"].as_str()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;
    use crate::review::Validator;

    fn finding(severity: &str, quote: &str) -> Value {
        json!({
            "type": "finding", "severity": severity, "category": "security", "path": "a.py",
            "line_start": 1, "quote": quote, "claim": "Leak",
        })
    }

    /// A task that got one misquoted critical finding and coverage of the first of two hunks, and
    /// has sent the finding back.
    fn sent_back() -> (ReviewTask, Answer) {
        let files = change_of(&[("a.py", "+leak()\n"), ("b.py", "+fine()\n")]).files;
        let hunks: Vec<HunkId> = files.iter().map(|file| file.hunks[0].id).collect();
        let mut task = ReviewTask::new(TaskId(0), &hunks, true);
        let mut answer = Answer::new(Validator {
            files,
            assigned_hunks: hunks.clone(),
            categories: Vec::new(),
            needs_quote: true,
            head_text: std::sync::Arc::new(|_| None),
        });
        let coverage = json!({"type": "coverage", "hunks": [hunks[0]]});
        task.take_record(&finding("critical", "nothing"), &mut answer);
        task.take_record(&coverage, &mut answer);
        answer.end_call();

        assert_eq!(task.start_correction(&mut answer).len(), 1);
        assert_eq!(task.hunks_to_correct(&answer), hunks[..1]);
        (task, answer)
    }

    #[test]
    fn an_invalid_finding_is_corrected_only_if_it_comes_back_valid_and_as_severe() {
        for (correction, errors_left) in [
            (finding("critical", "leak()"), 0),
            (finding("nit", "leak()"), 1),
            (finding("critical", "no"), 1),
        ] {
            let (mut task, mut answer) = sent_back();
            task.take_record(&correction, &mut answer);
            assert_eq!(answer.into_errors().len(), errors_left, "{correction}");
        }
        let (_, unanswered) = sent_back();
        assert_eq!(unanswered.into_errors().len(), 1);
    }

    #[test]
    fn a_less_severe_finding_with_another_claim_corrects_nothing() {
        let (mut task, mut answer) = sent_back();
        answer.errors[0].record["severity"] = "high".into();
        let mut other = finding("nit", "leak()");
        other["claim"] = "The name is short".into();
        task.take_record(&other, &mut answer);
        assert_eq!(answer.into_errors().len(), 1);
    }

    #[test]
    fn a_correction_cannot_widen_the_coverage() {
        let (mut task, mut answer) = sent_back();
        let coverage = json!({"type": "coverage", "hunks": task.hunks});
        task.take_record(&coverage, &mut answer);
        assert_eq!(task.covered_hunks(), task.hunks[..1]);
    }
}
