//! The events that Gemini CLI prints with `--output-format stream-json`.

use serde::Deserialize;

use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Init {
        #[serde(default, deserialize_with = "lenient::or_default")]
        model: String,
    },
    /// The prompt, or a piece of the answer.
    Message {
        #[serde(default, deserialize_with = "lenient::or_default")]
        role: String,
        #[serde(default, deserialize_with = "lenient::or_default")]
        content: String,
    },
    ToolUse {
        #[serde(default, deserialize_with = "lenient::or_default")]
        tool_name: String,
        #[serde(default, deserialize_with = "lenient::or_default")]
        parameters: ToolInput,
    },
    ToolResult {
        #[serde(default, deserialize_with = "lenient::or_default")]
        status: String,
        #[serde(default, deserialize_with = "lenient::or_default")]
        error: ErrorDetails,
    },
    Error(ErrorDetails),
    Result(CallResult),
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolInput {
    #[serde(deserialize_with = "lenient::or_default")]
    pub file_path: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub pattern: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorDetails {
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: String,
}

/// The final event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CallResult {
    #[serde(deserialize_with = "lenient::or_default")]
    pub status: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub error: ErrorDetails,
    #[serde(deserialize_with = "lenient::or_default")]
    pub stats: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub total_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cached: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: u64,
}
