//! Which code a finding is about, in a form that can be stored and compared.
//!
//! Each finding has these hashes for the revision that it is shown in, and a mark keeps those that
//! the person was looking at. A dismissal or false-positive mark counts only where the two agree.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::HunkId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CodeHash {
    /// A hash of the cited lines as they are stored, together with their encoding.
    pub lines: String,
    /// The keyed hashes of the cited lines that redaction changed. `None` if they are unknown, as
    /// in a run from store version 2.
    #[serde(rename = "hidden")]
    pub redacted_lines: Option<String>,
    /// The hunks that hold the lines. Their ids are made from the text before redaction.
    pub hunks: Vec<HunkId>,
    /// A hash of the longest cited line. The store uses it to look up a finding whose code has
    /// moved.
    #[serde(rename = "anchor")]
    pub lookup_key: i64,
    /// Set only for critical findings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<FunctionHash>,
}

/// What a critical finding depends on beside its own lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionHash {
    /// A hash of the function that contains the cited lines.
    pub text: String,
    /// One hash for each caller and callee that the change edits, and for each edit outside a
    /// function that involves a name in the cited lines.
    pub callers: BTreeSet<String>,
    /// Whether the target showed all of the change. Otherwise there may be more edited callers.
    #[serde(rename = "is_whole")]
    pub has_all_callers: bool,
}

/// How the code differs from what a person saw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeChange {
    Lines,
    Function,
    Caller,
}

impl CodeHash {
    /// How this code differs from the code that was `seen`. Returns `None` if it is the same.
    pub fn change_since(&self, seen: &Self) -> Option<CodeChange> {
        if !self.has_same_lines(seen) {
            return Some(CodeChange::Lines);
        }
        let current = self.function.as_ref()?;
        let Some(earlier) = &seen.function else {
            return Some(CodeChange::Function);
        };
        if current.text != earlier.text {
            return Some(CodeChange::Function);
        }
        let has_new_edit = !current.callers.is_subset(&earlier.callers);
        let has_lost_edit = current.has_all_callers && !earlier.callers.is_subset(&current.callers);
        if has_new_edit || has_lost_edit {
            Some(CodeChange::Caller)
        } else {
            None
        }
    }

    /// Whether the cited lines are the same bytes.
    pub fn has_same_lines(&self, other: &Self) -> bool {
        // Redacted lines look alike, so their keyed hashes are compared too. If those are unknown,
        // the hunk ids stand in for them.
        let has_same_secrets =
            self.redacted_lines.is_some() && self.redacted_lines == other.redacted_lines;
        let are_secrets_unknown = self.redacted_lines.is_none() || other.redacted_lines.is_none();
        self.lines == other.lines
            && (has_same_secrets || (are_secrets_unknown && self.hunks == other.hunks))
    }
}

impl CodeChange {
    /// Describes the change, in words that can follow "marked dismiss, but".
    pub fn description(self) -> &'static str {
        match self {
            Self::Lines => "its lines have changed since",
            Self::Function => "its function has changed since",
            Self::Caller => "a caller, or code that it uses, has changed since",
        }
    }
}
