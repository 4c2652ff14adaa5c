//! Which code a finding is about, in a form that can be stored and compared.
//!
//! Each finding has these hashes for the revision that it is shown in, and a mark keeps those that
//! the person had before them. A dismissal or false-positive mark counts only where the two agree.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HunkId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CodeHash {
    /// Of the cited lines as they are stored, together with their encoding.
    pub lines: String,
    /// Of the keyed hashes of those cited lines that redaction has changed. None if they are not
    /// known, which is so in a run from store version 2.
    pub hidden: Option<String>,
    /// The hunks that hold the lines. Their ids are made from the text before redaction.
    pub hunks: Vec<HunkId>,
    /// Of the longest cited line. The store finds a finding by this when its code turns up
    /// somewhere else.
    pub anchor: i64,
    /// Only a critical has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<FunctionHash>,
}

/// What a critical finding depends on beside its own lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionHash {
    /// Of the function that holds the lines.
    pub text: String,
    /// One for each caller and callee that the change edits, and for each edit outside any function
    /// to a name in the lines.
    pub callers: BTreeSet<String>,
    /// Whether the target showed all of the change. Otherwise there may be more edited callers.
    pub is_whole: bool,
}

/// How the code differs from what a person saw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeChange {
    Lines,
    Function,
    Caller,
}

impl CodeHash {
    /// None if this is still the code that `seen` describes.
    pub fn change_since(&self, seen: &Self) -> Option<CodeChange> {
        if !self.has_lines_of(seen) {
            return Some(CodeChange::Lines);
        }
        let now = self.function.as_ref()?;
        let Some(then) = &seen.function else {
            return Some(CodeChange::Function);
        };
        if now.text != then.text {
            return Some(CodeChange::Function);
        }
        let has_new_edit = !now.callers.is_subset(&then.callers);
        let has_lost_edit = now.is_whole && !then.callers.is_subset(&now.callers);
        if has_new_edit || has_lost_edit {
            Some(CodeChange::Caller)
        } else {
            None
        }
    }

    /// Whether the cited lines are the same bytes.
    pub fn has_lines_of(&self, other: &Self) -> bool {
        let hides_the_same = self.hidden.is_some() && self.hidden == other.hidden;
        let is_hidden_unknown = self.hidden.is_none() || other.hidden.is_none();
        self.lines == other.lines
            && (hides_the_same || is_hidden_unknown && self.hunks == other.hunks)
    }
}

impl CodeChange {
    /// Words that follow "but".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Lines => "its lines have changed since",
            Self::Function => "its function has changed since",
            Self::Caller => "code that calls it or feeds it has changed since",
        }
    }
}
