//! The sceptical check: a fresh call tries to refute the findings that no other model family has
//! read. A model that debates with itself agrees with itself, so such findings get no debate.
//!
//! - It sends the findings with their hunks. It has no persona, and does not say who reported
//!   what. To a `command` reviewer it is a `debate` task.
//! - It expects a `stance` record for each finding.
//! - Each gives a `Stance` event, which moves only the finding's rank.

use super::common::per_finding::PerFindingTask;
use super::common::stance::StanceQuestion;
use super::common::{TaskInput, debate_schedule};
use super::{Definition, Task};
use crate::model::{TaskKind, TaskSpec};
use crate::review::Review;

pub const DEFINITION: Definition = Definition {
    kind: TaskKind::SELF_CHECK,
    // These tasks are planned as steps of a debate, by `debate_schedule`.
    plan: None,
    create,
};

fn create(review: &Review, input: &TaskInput, spec: &TaskSpec) -> Box<dyn Task> {
    let question = StanceQuestion {
        task: input.id,
        purpose: include_str!("self_check.md"),
        persona: None,
    };
    let findings = debate_schedule::findings_for_prompt(review, &input.panelist.name, spec);
    Box::new(PerFindingTask::new(question, findings))
}
