//! A person's questions to a reviewer, and the answers. They have no part in the decision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Place, ReviewerName, TopicId};

/// What a question and its follow-up questions are about. Its texts are fixed at the first
/// question, so that a follow-up is about the same code, whatever has been pushed since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Topic {
    pub id: TopicId,
    /// `None` for the change as a whole.
    pub place: Option<Place>,
    /// The revision that `place` refers to.
    pub revision: String,
    /// The last line of `place`, by which a comment on it is placed in other revisions.
    pub quote: String,
    /// The lines in question, numbered, among their neighbours.
    pub code: String,
    /// The text of the finding in question, if there is one.
    pub finding: Option<String>,
}

impl Topic {
    /// Names the topic, so that it can follow the word "about".
    pub fn describe(&self) -> String {
        Self::describe_parts(self.place.as_ref(), self.finding.is_some())
    }

    pub fn describe_parts(place: Option<&Place>, is_finding: bool) -> String {
        match place {
            Some(place) if is_finding => format!("the finding at {place}"),
            Some(place) => place.to_string(),
            None => "the change".into(),
        }
    }
}

/// A topic with all that was asked about it, oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dialogue {
    pub topic: Topic,
    pub exchanges: Vec<Exchange>,
}

impl Dialogue {
    /// The exchange whose answer is being written.
    pub fn open_exchange(&self) -> Option<&Exchange> {
        let mut exchanges = self.exchanges.iter();
        exchanges.find(|exchange| exchange.state == AnswerState::Open)
    }
}

/// One question, and its answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    pub reviewer: ReviewerName,
    /// Milliseconds since the Unix epoch.
    pub asked_at: i64,
    pub question: String,
    /// Markdown. Unless the answer is complete, this is the part that has arrived.
    pub answer: String,
    pub state: AnswerState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AnswerState {
    Open,
    Complete,
    /// The call failed or was stopped, for this reason.
    Failed(String),
}
