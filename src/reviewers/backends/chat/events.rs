//! The shape of a chat completion's chunks. Errors are left to `errors`, since each kind of server
//! has its own shape for them.

use serde::Deserialize;
use serde_json::Value;

use crate::reviewers::stream::lenient;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Chunk {
    #[serde(deserialize_with = "lenient::list")]
    pub choices: Vec<Choice>,
    #[serde(deserialize_with = "lenient::if_object")]
    pub usage: Option<TokenCounts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// The next piece of a streamed message.
    #[serde(deserialize_with = "lenient::if_object")]
    pub delta: Option<Message>,
    /// The whole message, if it is not streamed.
    #[serde(deserialize_with = "lenient::or_default")]
    pub message: Message,
    #[serde(deserialize_with = "lenient::or_default")]
    pub finish_reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    /// `content` and `refusal` are kept as raw JSON, so that no form of answer is dropped.
    pub content: Value,
    pub refusal: Value,
    #[serde(deserialize_with = "lenient::or_default")]
    pub reasoning_content: String,
    /// Some servers' name for `reasoning_content`.
    #[serde(deserialize_with = "lenient::or_default")]
    pub reasoning: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenCounts {
    #[serde(deserialize_with = "lenient::count")]
    pub prompt_tokens: u64,
    #[serde(deserialize_with = "lenient::or_default")]
    pub prompt_tokens_details: PromptDetails,
    #[serde(deserialize_with = "lenient::count")]
    pub completion_tokens: u64,
    #[serde(deserialize_with = "lenient::or_default")]
    pub completion_tokens_details: CompletionDetails,
    /// In dollars.
    #[serde(deserialize_with = "lenient::or_default")]
    pub cost: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PromptDetails {
    #[serde(deserialize_with = "lenient::count")]
    pub cached_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CompletionDetails {
    #[serde(deserialize_with = "lenient::count")]
    pub reasoning_tokens: u64,
}
