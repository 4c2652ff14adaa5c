//! The events that Codex prints with `exec --json`, and its list of models.

use serde::Deserialize;
use serde_json::Value;

use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    #[serde(rename = "thread.started")]
    ThreadStarted,
    /// What Codex calls a turn is the whole of our call.
    #[serde(rename = "turn.started")]
    TurnStarted,
    #[serde(rename = "turn.completed")]
    TurnCompleted {
        #[serde(default, deserialize_with = "lenient::or_default")]
        usage: TokenCounts,
    },
    #[serde(rename = "turn.failed")]
    TurnFailed {
        #[serde(default, deserialize_with = "lenient::or_default")]
        error: ErrorDetails,
    },
    #[serde(rename = "item.started")]
    ItemStarted {
        #[serde(default, deserialize_with = "lenient::or_default")]
        item: Item,
    },
    #[serde(rename = "item.updated")]
    ItemUpdated,
    #[serde(rename = "item.completed")]
    ItemCompleted {
        #[serde(default, deserialize_with = "lenient::or_default")]
        item: Item,
    },
    Error(ErrorDetails),
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    Reasoning,
    AgentMessage {
        #[serde(default, deserialize_with = "lenient::or_default")]
        text: String,
    },
    CommandExecution(Command),
    FileChange {
        #[serde(default, deserialize_with = "lenient::or_default")]
        status: String,
    },
    TodoList,
    Error(ErrorDetails),
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Command {
    #[serde(deserialize_with = "lenient::or_default")]
    pub command: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub aggregated_output: String,
    /// Kept as raw JSON, so that a code of an unexpected type is not mistaken for a missing one.
    pub exit_code: Value,
    #[serde(deserialize_with = "lenient::or_default")]
    pub status: String,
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
    pub cached_input_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "lenient::count")]
    pub reasoning_output_tokens: u64,
}

/// What `codex debug models` prints.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Catalogue {
    #[serde(deserialize_with = "lenient::list")]
    pub models: Vec<CatalogueModel>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CatalogueModel {
    #[serde(deserialize_with = "lenient::or_default")]
    pub slug: String,
    #[serde(deserialize_with = "lenient::list")]
    pub supported_reasoning_levels: Vec<ReasoningLevel>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReasoningLevel {
    #[serde(deserialize_with = "lenient::or_default")]
    pub effort: String,
}
