//! The review that `eval` compares a panel with: one plain request.
//!
//! - It sends the hunks, and nothing else.
//! - It expects `finding` records, which need no quote. An invalid one does not go back.
//! - It stores no coverage, so such a run can never clear a change.

use serde_json::Value;

use super::Task;
use super::common::{Answer, Request, TaskEvent, TaskInput};
use crate::model::TaskKind;
use crate::prompt;
use crate::reviewers::Failure;

pub struct PlainReview;

impl Task for PlainReview {
    fn first_request(&self, input: &TaskInput) -> Request {
        let prompt = prompt::compose_plain(&input.for_prompt(&input.hunks, &[]));
        Request::new(TaskKind::REVIEW, prompt, input.hunks.clone())
    }

    fn take_record(&mut self, record: &Value, answer: &mut Answer) -> Option<TaskEvent> {
        if record["type"] != "finding" {
            // A `command` reviewer states its coverage whether or not it is asked to.
            if record["type"] != "coverage" {
                answer.add_unexpected(record);
            }
            return None;
        }
        if !answer.count_finding() {
            return None;
        }
        match answer.validator.validate_without_diff(record) {
            Ok(details) => Some(TaskEvent::Finding {
                details: Box::new(details),
                corrected_problem: None,
            }),
            Err(error) => {
                answer.add_error(error);
                None
            }
        }
    }

    fn finish(&mut self) -> Result<Vec<TaskEvent>, Failure> {
        Ok(Vec::new())
    }
}
