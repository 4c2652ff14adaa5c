//! The events in which Qwen Code's stream differs from Claude Code's.

use serde::Deserialize;

use crate::reviewers::backends::agents::claude::events::{CallResult, Message};
use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    System {
        #[serde(default, deserialize_with = "lenient::or_default")]
        subtype: String,
        /// Set only if `subtype` is `retry`.
        #[serde(default, deserialize_with = "lenient::or_default")]
        data: Retry,
    },
    Assistant {
        #[serde(default, deserialize_with = "lenient::or_default")]
        message: Message,
    },
    Result(Box<CallResult>),
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retry {
    /// Whether the model continues from where it stopped.
    #[serde(deserialize_with = "lenient::or_default")]
    pub preserve_text: bool,
    #[serde(deserialize_with = "lenient::count")]
    pub delay_ms: u64,
}
