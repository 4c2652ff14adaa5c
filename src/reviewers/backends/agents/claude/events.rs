//! The events that Claude Code prints with `--output-format stream-json`.

use serde::Deserialize;
use serde_json::Value;

use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    System(SystemEvent),
    #[serde(rename = "rate_limit_event")]
    RateLimit {
        #[serde(default, deserialize_with = "lenient::or_default")]
        rate_limit_info: RateLimitInfo,
    },
    /// Carries the results of tool calls.
    User {
        #[serde(default, deserialize_with = "lenient::or_default")]
        message: Message,
    },
    /// An event of Anthropic's API, passed on while a message streams in.
    #[serde(rename = "stream_event")]
    Partial {
        #[serde(default, deserialize_with = "lenient::or_default")]
        event: Box<ApiEvent>,
    },
    Assistant {
        #[serde(default, deserialize_with = "lenient::or_default")]
        message: Message,
        #[serde(default, deserialize_with = "lenient::or_default")]
        is_api_error_message: bool,
        /// The kind of that error, such as `billing_error`.
        #[serde(default, deserialize_with = "lenient::or_default")]
        error: String,
    },
    Result(Box<CallResult>),
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum SystemEvent {
    Init {
        #[serde(default, deserialize_with = "lenient::or_default")]
        model: String,
    },
    ApiRetry(Retry),
    PermissionDenied {
        #[serde(default, deserialize_with = "lenient::or_default")]
        tool_name: String,
    },
    /// A request has been sent to the model.
    Status,
    UiInvalidate,
    ThinkingTokens,
    CompactBoundary,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Retry {
    #[serde(deserialize_with = "lenient::count")]
    pub attempt: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub retry_delay_ms: u64,
    #[serde(deserialize_with = "lenient::or_default")]
    pub error: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub error_status: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RateLimitInfo {
    #[serde(deserialize_with = "lenient::or_default")]
    pub status: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub is_using_overage: bool,
    /// In seconds since the Unix epoch.
    #[serde(deserialize_with = "lenient::or_default")]
    pub resets_at: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    #[serde(deserialize_with = "lenient::list")]
    pub content: Vec<Block>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub stop_reason: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub usage: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        #[serde(default, deserialize_with = "lenient::or_default")]
        text: String,
    },
    Thinking,
    RedactedThinking,
    ToolUse {
        #[serde(default, deserialize_with = "lenient::or_default")]
        id: String,
        #[serde(default, deserialize_with = "lenient::or_default")]
        name: String,
        #[serde(default, deserialize_with = "lenient::or_default")]
        input: ToolInput,
    },
    ToolResult {
        #[serde(default, deserialize_with = "lenient::or_default")]
        tool_use_id: Option<String>,
        #[serde(default, deserialize_with = "lenient::or_default")]
        content: Option<ToolOutput>,
        #[serde(default, deserialize_with = "lenient::or_default")]
        is_error: bool,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolInput {
    #[serde(deserialize_with = "lenient::or_default")]
    pub file_path: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub pattern: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum ToolOutput {
    Text(String),
    Blocks(#[serde(deserialize_with = "lenient::list")] Vec<TextBlock>),
}

impl ToolOutput {
    /// The text, or that of the first block.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Blocks(blocks) => blocks.first().map_or("", |block| &block.text),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TextBlock {
    #[serde(deserialize_with = "lenient::or_default")]
    pub text: String,
}

/// A streaming event from Anthropic's API. Which fields are set depends on `kind`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ApiEvent {
    #[serde(rename = "type", deserialize_with = "lenient::or_default")]
    pub kind: String,
    /// The new message, in a `message_start` event.
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: Message,
    /// The new block, in a `content_block_start` event.
    #[serde(deserialize_with = "lenient::or_default")]
    pub content_block: Block,
    #[serde(deserialize_with = "lenient::or_default")]
    pub delta: Delta,
    /// The message's final usage, in a `message_delta` event.
    #[serde(deserialize_with = "lenient::or_default")]
    pub usage: TokenCounts,
}

/// The next piece of a block, or the reason why a message ends.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Delta {
    #[serde(rename = "type", deserialize_with = "lenient::or_default")]
    pub kind: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub text: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub thinking: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub partial_json: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub stop_reason: String,
}

/// The final event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CallResult {
    #[serde(deserialize_with = "lenient::or_default")]
    pub subtype: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub is_error: Option<bool>,
    /// The answer, or the text of an error.
    #[serde(deserialize_with = "lenient::or_default")]
    pub result: String,
    #[serde(deserialize_with = "lenient::list")]
    pub errors: Vec<String>,
    /// This is where Qwen Code puts its error.
    #[serde(deserialize_with = "lenient::or_default")]
    pub error: ErrorDetails,
    #[serde(deserialize_with = "lenient::or_default")]
    pub api_error: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub api_error_status: Option<u64>,
    /// The answer, if a schema was enforced. Even `null` is kept, so that it is treated as a
    /// malformed answer rather than a missing one.
    #[serde(deserialize_with = "lenient::if_present")]
    pub structured_output: Option<Value>,
    /// Qwen Code's name for `structured_output`.
    #[serde(deserialize_with = "lenient::if_present")]
    pub structured_result: Option<Value>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub usage: TokenCounts,
    #[serde(rename = "modelUsage", deserialize_with = "lenient::values")]
    pub usage_by_model: Vec<ModelTokenCounts>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub total_cost_usd: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorDetails {
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cache_creation_input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cache_read_input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "lenient::or_default")]
    pub output_tokens_details: OutputDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OutputDetails {
    #[serde(deserialize_with = "lenient::count")]
    pub thinking_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelTokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cache_creation_input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cache_read_input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub thinking_tokens: u64,
}
