//! The messages that an ACP agent sends, with only the fields that a review needs.
//!
//! An id that we only send back is kept as a `Value`, so that it returns exactly as it came.

use serde::Deserialize;
use serde_json::Value;

use crate::reviewers::stream::lenient;

/// A JSON-RPC request, notification or response.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    /// None for a notification.
    #[serde(deserialize_with = "lenient::if_present")]
    pub id: Option<Value>,
    /// Empty for a response.
    #[serde(deserialize_with = "lenient::or_default")]
    pub method: String,
    /// The parameters, whose shape depends on `method`.
    pub params: Value,
    /// The result, whose shape depends on the request being answered.
    pub result: Value,
    #[serde(deserialize_with = "lenient::if_object")]
    pub error: Option<RpcError>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RpcError {
    #[serde(deserialize_with = "lenient::or_default")]
    pub code: Option<i64>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub data: ErrorData,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ErrorData {
    #[serde(deserialize_with = "lenient::or_default")]
    pub details: String,
}

/// The result of `session/new`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Session {
    pub session_id: Value,
    #[serde(deserialize_with = "lenient::list")]
    pub config_options: Vec<ConfigOption>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub models: ModelList,
}

impl Session {
    pub fn config_option(&self, category: &str) -> Option<&ConfigOption> {
        let mut options = self.config_options.iter();
        options.find(|option| option.category == category)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigOption {
    pub id: Value,
    #[serde(deserialize_with = "lenient::or_default")]
    pub category: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub current_value: String,
    #[serde(deserialize_with = "lenient::list")]
    pub options: Vec<ConfigChoice>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConfigChoice {
    #[serde(deserialize_with = "lenient::or_default")]
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelList {
    #[serde(deserialize_with = "lenient::or_default")]
    pub current_model_id: String,
    #[serde(deserialize_with = "lenient::list")]
    pub available_models: Vec<Model>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Model {
    #[serde(deserialize_with = "lenient::or_default")]
    pub model_id: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub name: String,
}

/// The result of `session/prompt`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PromptResult {
    #[serde(deserialize_with = "lenient::or_default")]
    pub stop_reason: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub usage: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub thought_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cached_read_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub cached_write_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub total_tokens: u64,
}

/// What a `session/update` notification carries.
#[derive(Default, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub enum Update {
    AgentMessageChunk(Chunk),
    AgentThoughtChunk(Chunk),
    ToolCall(ToolCall),
    #[serde(rename = "tool_call_update")]
    ToolCallChange(ToolCall),
    #[serde(rename = "usage_update")]
    Usage {
        #[serde(default, deserialize_with = "lenient::or_default")]
        cost: Cost,
    },
    /// The known updates that a review has no use for.
    #[serde(
        rename = "user_message_chunk",
        alias = "plan",
        alias = "available_commands_update",
        alias = "current_mode_update",
        alias = "config_option_update",
        alias = "session_info_update"
    )]
    Ignored,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chunk {
    #[serde(deserialize_with = "lenient::or_default")]
    content: Content,
    #[serde(rename = "_meta", deserialize_with = "lenient::or_default")]
    pub meta: ChunkMeta,
}

impl Chunk {
    pub fn into_text(self) -> String {
        self.content.text + &self.content.resource.text
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChunkMeta {
    #[serde(deserialize_with = "lenient::or_default")]
    pub usage: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    #[serde(deserialize_with = "lenient::or_default")]
    text: String,
    #[serde(deserialize_with = "lenient::or_default")]
    resource: Resource,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    #[serde(deserialize_with = "lenient::or_default")]
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cost {
    #[serde(deserialize_with = "lenient::or_default")]
    pub amount: Option<f64>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub currency: String,
}

/// A tool call, or an update to one. A field that is None has not changed. A field of the wrong
/// JSON type is read as empty, so that its earlier value cannot be used to grant a permission.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCall {
    #[serde(deserialize_with = "lenient::or_default")]
    pub tool_call_id: Option<String>,
    #[serde(deserialize_with = "lenient::unless_null")]
    pub kind: Option<String>,
    #[serde(deserialize_with = "lenient::unless_null")]
    pub title: Option<String>,
    #[serde(deserialize_with = "lenient::unless_null")]
    pub locations: Option<Vec<Location>>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub status: String,
    #[serde(deserialize_with = "lenient::list")]
    content: Vec<ToolOutput>,
}

impl ToolCall {
    /// The text of its first output, which is the error of a call that has failed.
    pub fn output(&self) -> &str {
        self.content
            .first()
            .map_or("", |output| &output.content.text)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Location {
    #[serde(deserialize_with = "lenient::or_default")]
    pub path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolOutput {
    #[serde(deserialize_with = "lenient::or_default")]
    content: Content,
}

/// The parameters of `session/request_permission`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PermissionRequest {
    #[serde(deserialize_with = "lenient::or_default")]
    pub tool_call: ToolCall,
    #[serde(deserialize_with = "lenient::list")]
    pub options: Vec<PermissionOption>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PermissionOption {
    pub option_id: Value,
    #[serde(deserialize_with = "lenient::or_default")]
    pub kind: String,
}
