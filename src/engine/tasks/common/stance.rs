//! The question of a debate round and of a sceptical check: what is your stance on this finding?

use serde_json::{Value, json};
use strum::VariantNames;

use super::event::TaskEvent;
use super::per_finding::{Question, Reply};
use crate::model::{FindingId, Position, ReviewEvent, Stance, TaskId, TaskKind, one_line};
use crate::prompt::schema;

const HOW_TO_ANSWER: &str = include_str!("stance.md");

pub struct StanceQuestion {
    pub task: TaskId,
    /// What the reviewer is to do. The prompt begins with it.
    pub purpose: &'static str,
    /// Who the reviewer is, if that matters. It comes last, since it differs between calls.
    pub persona: Option<String>,
}

impl StanceQuestion {
    fn event(&self, finding: FindingId, stance: Stance) -> TaskEvent {
        TaskEvent::store(ReviewEvent::Stance {
            task: self.task,
            finding,
            stance,
        })
    }
}

impl Question for StanceQuestion {
    const REQUEST_KIND: TaskKind = TaskKind::DEBATE;
    const RECORD_TYPE: &'static str = "stance";

    fn instructions(&self) -> String {
        let mut text = format!("{}\n{HOW_TO_ANSWER}", self.purpose);
        if let Some(persona) = &self.persona {
            text += &format!("\n{persona}\n");
        }
        text
    }

    fn record_fields(&self) -> Value {
        json!({
            "type": schema::one_of(&[Self::RECORD_TYPE]),
            "finding": schema::string(),
            "position": schema::one_of(Position::VARIANTS),
            "severity": schema::optional_string(),
            "replies_to": schema::optional_string(),
            "argument": schema::string(),
            "confidence": schema::number(),
        })
    }

    fn read(&mut self, reply: &Reply) -> Result<Option<TaskEvent>, String> {
        let stance = parse_stance(reply)?;
        Ok(Some(self.event(reply.finding.id.clone(), stance)))
    }

    fn unanswered_event(&self, finding: FindingId, problem: String) -> TaskEvent {
        self.event(finding, Stance::missing(problem))
    }
}

fn parse_stance(reply: &Reply) -> Result<Stance, String> {
    let Some(position) = reply.keyword("position") else {
        return Err("`position` must be agree, challenge, compromise or pass".into());
    };
    let replies_to = parse_replies_to(reply)?;

    let mut severity = None;
    if position == Position::Compromise {
        severity = reply.keyword("severity");
        if severity.is_none() {
            return Err("a compromise needs a `severity`".into());
        }
    }

    let argument = reply.text("argument");
    if argument.is_empty() && matches!(position, Position::Challenge | Position::Compromise) {
        return Err("`argument` must give the evidence".into());
    }

    let confidence = reply.record["confidence"].as_f64();
    Ok(Stance {
        position: Some(position),
        severity,
        replies_to,
        argument,
        confidence: confidence.filter(|share| (0.0..=1.0).contains(share)),
    })
}

fn parse_replies_to(reply: &Reply) -> Result<Option<String>, String> {
    let id = &reply.record["replies_to"];
    if id.is_null() || id == "" {
        return Ok(None);
    }
    match reply
        .finding
        .debate
        .iter()
        .find(|message| *id == message.id)
    {
        Some(message) => Ok(Some(message.id.clone())),
        None => Err(format!(
            "`replies_to` names {}, which is no message of an earlier round",
            one_line(&id.to_string(), 40)
        )),
    }
}
