//! The events that Copilot CLI prints with `--output-format json`, and its usage file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    #[serde(rename = "assistant.message_delta")]
    MessageDelta {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: Delta,
    },
    #[serde(rename = "assistant.reasoning_delta")]
    ReasoningDelta {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: Delta,
    },
    #[serde(rename = "assistant.tool_call_delta")]
    ToolCallDelta {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: ToolCallDelta,
    },
    #[serde(rename = "assistant.message")]
    Message {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: Message,
    },
    #[serde(rename = "assistant.turn_start")]
    TurnStart,
    #[serde(rename = "assistant.turn_retry")]
    TurnRetry {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: Retry,
    },
    #[serde(rename = "tool.execution_start")]
    ToolStart {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: ToolCall,
    },
    #[serde(rename = "tool.execution_complete")]
    ToolComplete {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: ToolResult,
    },
    #[serde(rename = "session.error")]
    Error {
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: ErrorDetails,
    },
    /// The final event.
    #[serde(rename_all = "camelCase")]
    Result {
        #[serde(default, deserialize_with = "lenient::or_default")]
        exit_code: Option<i64>,
    },
    /// The known events that a review has no use for.
    #[serde(
        alias = "user.message",
        alias = "session.info",
        alias = "session.skills_loaded",
        alias = "session.mcp_servers_loaded",
        alias = "session.tools_updated",
        alias = "model.call_start",
        alias = "model.call_finished",
        alias = "model.call_failure",
        alias = "model.call_final_result",
        alias = "assistant.turn_end",
        alias = "assistant.message_start",
        alias = "assistant.reasoning",
        rename = "assistant.idle"
    )]
    Ignored,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Delta {
    #[serde(deserialize_with = "lenient::or_default")]
    pub delta_content: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCallDelta {
    #[serde(deserialize_with = "lenient::or_default")]
    pub input_delta: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    #[serde(deserialize_with = "lenient::or_default")]
    pub model: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub content: String,
    #[serde(deserialize_with = "lenient::list")]
    pub tool_requests: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Retry {
    #[serde(deserialize_with = "lenient::or_default")]
    pub reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCall {
    #[serde(deserialize_with = "lenient::or_default")]
    pub tool_name: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub arguments: ToolInput,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolInput {
    #[serde(deserialize_with = "lenient::or_default")]
    pub path: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub pattern: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    #[serde(deserialize_with = "lenient::or_default")]
    pub success: Option<bool>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub error: ErrorDetails,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ErrorDetails {
    #[serde(deserialize_with = "lenient::or_default")]
    pub error_type: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub status_code: Option<u64>,
}

/// The file that `--usage-output-file` names.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageReport {
    pub model_metrics: BTreeMap<String, Option<ModelMetrics>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelMetrics {
    #[serde(deserialize_with = "lenient::or_default")]
    pub usage: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cache_read_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub reasoning_tokens: u64,
}
