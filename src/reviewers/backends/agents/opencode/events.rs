//! The events that opencode prints with `run --format json`. A step is one trip to the model.

use serde::Deserialize;

use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    StepStart,
    Reasoning,
    Text {
        #[serde(default, deserialize_with = "lenient::or_default")]
        part: TextPart,
    },
    /// A tool call that has ended.
    ToolUse {
        #[serde(default, deserialize_with = "lenient::or_default")]
        part: ToolPart,
    },
    StepFinish {
        #[serde(default, deserialize_with = "lenient::or_default")]
        part: Step,
    },
    Error {
        #[serde(default, deserialize_with = "lenient::or_default")]
        error: ErrorDetails,
    },
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TextPart {
    #[serde(deserialize_with = "lenient::or_default")]
    pub text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolPart {
    #[serde(deserialize_with = "lenient::or_default")]
    pub tool: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub state: ToolState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolState {
    #[serde(deserialize_with = "lenient::or_default")]
    pub status: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub input: ToolInput,
    #[serde(deserialize_with = "lenient::or_default")]
    pub error: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolInput {
    #[serde(deserialize_with = "lenient::or_default")]
    pub file_path: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub pattern: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Step {
    /// Why the step ended.
    #[serde(deserialize_with = "lenient::or_default")]
    pub reason: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub tokens: TokenCounts,
    /// In dollars. It is 0 for a model whose price opencode does not know.
    #[serde(deserialize_with = "lenient::or_default")]
    pub cost: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub input: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub reasoning: u64,
    #[serde(deserialize_with = "lenient::or_default")]
    pub cache: CacheCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CacheCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub read: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub write: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorDetails {
    #[serde(deserialize_with = "lenient::or_default")]
    pub name: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub data: ErrorData,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ErrorData {
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub status_code: Option<u64>,
}
