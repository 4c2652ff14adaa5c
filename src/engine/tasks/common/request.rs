//! What a task has to work with, and the request that it makes of that.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::config::Pack;
use crate::model::{
    Change, Context, Correction, HunkId, Panelist, PresentedFinding, TaskId, TaskKind,
};
use crate::prompt::{self, PromptInput};
use crate::redact::Redacted;

/// What every prompt of a run can draw on.
#[derive(Clone)]
pub struct RunContext {
    pub change: Arc<Redacted<Change>>,
    pub context: Arc<Redacted<Context>>,
    /// How much of the context one call may get.
    pub context_tokens: u64,
}

pub struct TaskInput {
    pub id: TaskId,
    pub panelist: Panelist,
    pub pack: Arc<Pack>,
    pub hunks: Vec<HunkId>,
    /// Whether the task was planned with `TaskSpec::optional`.
    pub is_optional: bool,
    pub run: RunContext,
}

impl TaskInput {
    pub fn for_prompt<'a>(
        &'a self,
        hunks: &'a [HunkId],
        corrections: &'a [Correction],
    ) -> PromptInput<'a> {
        // Correcting a citation needs no context. An answer that covered no hunk is redone in full.
        let asks_for_coverage = corrections
            .iter()
            .any(|correction| correction.finding == json!({}));
        let needs_context = corrections.is_empty() || asks_for_coverage;
        let context_tokens = if needs_context {
            self.run.context_tokens
        } else {
            0
        };
        PromptInput {
            change: &self.run.change,
            context: &self.run.context,
            context_tokens,
            panelist: &self.panelist,
            pack: &self.pack,
            hunks,
            corrections,
        }
    }
}

/// The content of one call. A model gets only the prompt. A `command` reviewer also gets the kind,
/// the hunks, the findings and the corrections.
pub struct Request {
    pub kind: TaskKind,
    pub prompt: String,
    pub hunks: Vec<HunkId>,
    /// The JSON schema of the answer. It declares the record types that the task expects, and
    /// reviewers that can enforce a schema are given it. Set it with [`Self::expecting`].
    pub schema: Option<Value>,
    pub findings: Vec<PresentedFinding>,
    pub corrections: Vec<Correction>,
    /// A copy of the code for this call alone, in the place of the snapshot that all others share.
    /// Such a call is not retried, since it may have left that copy half edited.
    pub own_checkout: Option<PathBuf>,
}

impl Request {
    pub fn new(kind: TaskKind, prompt: String, hunks: Vec<HunkId>) -> Self {
        Self {
            kind,
            prompt,
            hunks,
            schema: None,
            findings: Vec::new(),
            corrections: Vec::new(),
            own_checkout: None,
        }
    }

    /// Creates a request whose prompt is `instructions`, followed by the diff of the task's hunks.
    pub fn with_diff(kind: TaskKind, instructions: &str, input: &TaskInput) -> Self {
        let prompt = prompt::compose_with_diff(instructions, &input.for_prompt(&input.hunks, &[]));
        Self::new(kind, prompt, input.hunks.clone())
    }

    /// Declares the record types that the answer may contain, so that they reach
    /// `Task::take_record`. Each item maps the fields of one type to their schemas, such as
    /// `json!({"type": schema::one_of(&["title"]), "text": schema::string()})`.
    ///
    /// Not every reviewer is given the schema, so the prompt must describe the records too.
    pub fn expecting(mut self, record_types: Vec<Value>) -> Self {
        self.schema = Some(prompt::schema::for_records(record_types));
        self
    }
}
