//! A judge's ruling on findings that the debaters do not agree about.
//!
//! - It sends the findings with their hunks and the whole debate.
//! - It expects a `ruling` record for each finding.
//! - Each gives a `Ruling` event as it arrives. A finding without one gets an empty ruling.

use serde_json::{Value, json};
use strum::VariantNames;

use super::common::per_finding::{PerFindingTask, Question, Reply};
use super::common::{TaskEvent, TaskInput, debate_schedule};
use super::{Definition, Task};
use crate::model::{
    FindingDetails, FindingId, Judgement, ReviewEvent, ReviewerName, Ruling, TaskId, TaskKind,
    TaskSpec,
};
use crate::prompt::schema;
use crate::review::Review;

pub const DEFINITION: Definition = Definition {
    kind: TaskKind::JUDGE,
    // These tasks are planned as steps of a debate, by `debate_schedule`.
    plan: None,
    create,
};

fn create(review: &Review, input: &TaskInput, spec: &TaskSpec) -> Box<dyn Task> {
    let question = RulingQuestion {
        task: input.id,
        judge: input.panelist.name.clone(),
    };
    let findings = debate_schedule::findings_for_prompt(review, &input.panelist.name, spec);
    Box::new(PerFindingTask::new(question, findings))
}

struct RulingQuestion {
    task: TaskId,
    judge: ReviewerName,
}

impl RulingQuestion {
    fn event(&self, finding: FindingId, ruling: Option<Ruling>) -> TaskEvent {
        TaskEvent::store(ReviewEvent::Ruling {
            task: self.task,
            finding,
            ruling,
        })
    }
}

impl Question for RulingQuestion {
    const REQUEST_KIND: TaskKind = TaskKind::JUDGE;
    const RECORD_TYPE: &'static str = "ruling";

    fn instructions(&self) -> String {
        include_str!("judge.md").to_owned()
    }

    fn record_fields(&self) -> Value {
        json!({
            "type": schema::one_of(&[Self::RECORD_TYPE]),
            "finding": schema::string(),
            "outcome": schema::one_of(Judgement::VARIANTS),
            "root_cause": schema::string(),
            "suggestion": schema::optional_string(),
        })
    }

    fn read(&mut self, reply: &Reply) -> Result<Option<TaskEvent>, String> {
        let Some(outcome) = reply.keyword("outcome") else {
            return Err("`outcome` must be upheld, rejected or uncertain".into());
        };
        let root_cause = reply.text("root_cause");
        if root_cause.is_empty() && outcome != Judgement::Uncertain {
            return Err("`root_cause` must give the reason".into());
        }
        let suggestion = match outcome {
            Judgement::Upheld => parse_suggestion(reply)?,
            Judgement::Rejected | Judgement::Uncertain => None,
        };
        let ruling = Ruling {
            judge: self.judge.clone(),
            outcome,
            root_cause,
            suggestion,
        };
        Ok(Some(self.event(reply.finding.id.clone(), Some(ruling))))
    }

    fn unanswered_event(&self, finding: FindingId, _problem: String) -> TaskEvent {
        self.event(finding, None)
    }
}

/// Validates the judge's fix as if the finding had suggested it. An unusable one goes back once,
/// and after that the ruling counts without it.
fn parse_suggestion(reply: &Reply) -> Result<Option<String>, String> {
    let code = reply.record["suggestion"].as_str().unwrap_or_default();
    if code.is_empty() {
        return Ok(None);
    }
    let with_fix = json!(FindingDetails {
        suggestion: Some(code.into()),
        ..reply.finding.details.clone()
    });
    let suggestion = match reply.validator.validate(&with_fix) {
        Ok(details) => details.suggestion,
        Err(_) => None,
    };
    if suggestion.is_none() && !reply.is_last_chance {
        return Err(
            "`suggestion` cannot replace the cited lines; shorten it, or leave it out".into(),
        );
    }
    Ok(suggestion)
}
