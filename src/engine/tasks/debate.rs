//! One reviewer's turn in a round of a debate.
//!
//! - It sends the findings with their hunks and the earlier rounds, and the first paragraph of the
//!   reviewer's pack.
//! - It expects a `stance` record for each finding.
//! - Each gives a `Stance` event as it arrives. A finding without one gets an empty stance.

use super::common::per_finding::PerFindingTask;
use super::common::stance::StanceQuestion;
use super::common::{TaskInput, debate_schedule};
use super::{Definition, Task};
use crate::engine::event_log::EventLog;
use crate::model::{ReviewEvent, TaskKind, TaskSpec};
use crate::review::Review;
use crate::store::StoreError;

pub const DEFINITION: Definition = Definition {
    kind: TaskKind::DEBATE,
    plan: Some(plan),
    create,
};

/// Opens the debates that are due. All debates then take their next step together, which for some
/// is a sceptical check or a ruling.
fn plan(log: &mut EventLog) -> Result<Vec<ReviewEvent>, StoreError> {
    log.record(debate_schedule::open_due_debates(log.review()))?;
    Ok(debate_schedule::plan_next_steps(log.review()))
}

fn create(review: &Review, input: &TaskInput, spec: &TaskSpec) -> Box<dyn Task> {
    let first_paragraph = input.pack.body.split("\n\n").next().unwrap_or_default();
    let question = StanceQuestion {
        task: input.id,
        purpose: include_str!("debate.md"),
        persona: Some(first_paragraph.to_owned()),
    };
    let findings = debate_schedule::findings_for_prompt(review, &input.panelist.name, spec);
    Box::new(PerFindingTask::new(question, findings))
}
