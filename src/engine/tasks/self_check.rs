//! A second look at its own findings, by a reviewer that has nobody to debate them with.
//!
//! - It sends what a debate round sends, and tells the reviewer to try to refute each finding. To
//!   the reviewer it is a `debate` task.
//! - It expects a `stance` record for each finding.
//! - Each gives a `Stance` event, which moves only the finding's confidence.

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

const ROLE: &str = "These findings have had no second opinion. Try to break each one.";

fn create(review: &Review, input: &TaskInput, spec: &TaskSpec) -> Box<dyn Task> {
    let question = StanceQuestion {
        task: input.id,
        role: ROLE.to_owned(),
    };
    let findings = debate_schedule::findings_for_prompt(review, &input.panelist.name, spec);
    Box::new(PerFindingTask::new(question, findings))
}
