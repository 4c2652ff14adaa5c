//! What a reviewer is asked. A `command` reviewer reads this as JSON.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{FileDiff, Hunk, HunkId, PresentedFinding, ReviewerName, TaskKind};

pub const PROTOCOL: u32 = 1;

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
    /// The findings to debate, judge, recheck or prove.
    pub findings: Vec<PresentedFinding>,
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
    /// The invalid record. It is empty if the problem is a missing coverage record, and a string if
    /// part of the answer could not be parsed as a record.
    pub finding: serde_json::Value,
    pub problem: String,
}

impl Correction {
    /// The text that it asks about, if that text could not be parsed as a record.
    pub fn unparsed_text(&self) -> Option<&str> {
        self.finding.as_str()
    }
}
