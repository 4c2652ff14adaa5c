//! What a reviewer is asked. A `command` reviewer reads this as JSON.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Case, FileDiff, Hunk, HunkId, ReviewerName, words};

pub const PROTOCOL: u32 = 1;

words!(TaskKind {
    Review,
    Correct,
    Debate,
    Judge,
    Recheck
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewRequest {
    pub protocol: u32,
    pub task: TaskKind,
    pub reviewer: ReviewerName,
    /// A disposable copy of the head.
    pub checkout: PathBuf,
    pub prompt: String,
    pub hunks: Vec<RequestHunk>,
    pub corrections: Vec<Correction>,
    /// Of a debate, a judge or a recheck.
    pub findings: Vec<Case>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RequestHunk {
    pub id: HunkId,
    pub path: String,
    pub old_start: u32,
    pub old_lines: u32,
    pub new_start: u32,
    pub new_lines: u32,
    pub text: String,
}

impl RequestHunk {
    pub fn new(file: &FileDiff, hunk: &Hunk) -> Self {
        let &Hunk {
            id,
            old_start,
            old_lines,
            new_start,
            new_lines,
            ..
        } = hunk;
        Self {
            id,
            path: file.path.clone(),
            old_start,
            old_lines,
            new_start,
            new_lines,
            text: hunk.text(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    /// Empty when what is missing is the coverage record. A string is text of the answer that was
    /// no record.
    pub finding: serde_json::Value,
    pub problem: String,
}

impl Correction {
    /// The text that it asks about, if it is about no record.
    pub fn leftover(&self) -> Option<&str> {
        self.finding.as_str()
    }
}
