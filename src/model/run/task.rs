//! How a task is described in a run's events and in a request to a reviewer.
//!
//! A kind of task is only a name here. What it sends, what it expects and which events follow is in
//! its own file under `engine/tasks/`, so a new kind needs no change to this module.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{FindingId, pluralize};

/// The name of a kind of task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("examples" = ["review", "correct", "debate", "judge", "recheck", "summarise", "ask", "prove", "fix"]))]
pub struct TaskKind(Cow<'static, str>);

/// The kinds that code outside their own file has to recognise.
impl TaskKind {
    pub const REVIEW: Self = Self::new("review");
    /// A follow-up request that asks a reviewer to fix the errors in its first answer. It is never
    /// planned as a task of its own.
    pub const CORRECT: Self = Self::new("correct");
    pub const DEBATE: Self = Self::new("debate");
    /// The sceptical check of findings that only one model family knows. It moves only their rank.
    pub const SELF_CHECK: Self = Self::new("check");
    pub const JUDGE: Self = Self::new("judge");
    pub const RECHECK: Self = Self::new("recheck");
    /// A person's question. Its answer is plain text, and not records.
    pub const ASK: Self = Self::new("ask");
    pub const SUMMARISE: Self = Self::new("summarise");
    pub const PROVE: Self = Self::new("prove");
    /// The only task whose copy of the code can be written. Its result is what it leaves there.
    pub const FIX: Self = Self::new("fix");

    /// The name is stored in events and sent to reviewers, so it must never change.
    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn is_debate_step(&self) -> bool {
        [Self::DEBATE, Self::SELF_CHECK, Self::JUDGE].contains(self)
    }
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The kind and subject of any task other than a review of hunks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Hearing")]
pub struct TaskSpec {
    pub kind: TaskKind,
    /// The findings that the task is about, if any, each with its debate round. A judge rules after
    /// that round.
    pub rounds: BTreeMap<FindingId, u32>,
    /// Whether the review is complete without this task. Its answer or failure then changes no
    /// decision and no reviewer's status. Its cost still counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_optional: bool,
}

impl TaskSpec {
    /// A task that is about no finding.
    pub fn new(kind: TaskKind) -> Self {
        Self {
            kind,
            rounds: BTreeMap::new(),
            is_optional: false,
        }
    }

    /// Creates the spec of an optional task that is not about any finding.
    pub fn optional(kind: TaskKind) -> Self {
        Self {
            is_optional: true,
            ..Self::new(kind)
        }
    }

    /// Describes what the reviewer is doing, such as "judging 2 findings".
    pub fn summary(&self) -> String {
        let verb = if self.kind == TaskKind::JUDGE {
            "judging"
        } else if self.kind == TaskKind::RECHECK {
            "rechecking"
        } else if self.kind == TaskKind::PROVE {
            "writing a test for"
        } else if self.kind == TaskKind::SELF_CHECK {
            "trying to refute"
        } else if self.kind.is_debate_step() {
            "giving a second opinion on"
        } else if self.kind == TaskKind::SUMMARISE {
            return "summarising the change".into();
        } else {
            return format!("starting a {} task", self.kind);
        };
        format!("{verb} {}", pluralize(self.rounds.len(), "finding"))
    }
}
