//! Optional request parameters, which are dropped if a server rejects them.

use serde_json::{Value, json};

use crate::config::Effort;

#[derive(Clone, Copy)]
pub struct RequestOptions<'a> {
    pub schema: Option<&'a Value>,
    pub effort: Option<Effort>,
    pub token_limit: Option<(u64, LimitField)>,
}

/// The names under which a limit on the answer is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum LimitField {
    /// Both are tried first, because Ollama silently ignores `max_completion_tokens`, and OpenAI's
    /// reasoning models refuse `max_tokens`.
    Both,
    MaxCompletionTokens,
    MaxTokens,
}

impl RequestOptions<'_> {
    pub fn add_to(&self, body: &mut Value) {
        if let Some(effort) = self.effort {
            body["reasoning_effort"] = effort.to_string().into();
        }
        if let Some((tokens, field)) = self.token_limit {
            if field != LimitField::MaxTokens {
                body["max_completion_tokens"] = tokens.into();
            }
            if field != LimitField::MaxCompletionTokens {
                body["max_tokens"] = tokens.into();
            }
        }
        if let Some(schema) = self.schema {
            body["response_format"] = json!({
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": true, "schema": schema},
            });
        }
    }

    /// Removes the option that the server's error mentions. If it mentions none, the order is
    /// schema, token limit, effort. Returns false if there is nothing left to remove.
    pub fn remove_one(&mut self, error: &str) -> bool {
        let error = error.to_lowercase();
        let is_about_limit = self.token_limit.is_some()
            && (error.contains("max_tokens") || error.contains("max_completion_tokens"));
        let is_about_effort = error.contains("reasoning") || error.contains("think");
        if self.effort.is_some() && is_about_effort && !is_about_limit {
            self.effort = None;
        } else if self.schema.is_some() && !is_about_limit {
            self.schema = None;
        } else if let Some((tokens, field)) = self.token_limit {
            self.token_limit = match field {
                LimitField::Both => Some((tokens, LimitField::MaxCompletionTokens)),
                LimitField::MaxCompletionTokens => Some((tokens, LimitField::MaxTokens)),
                LimitField::MaxTokens => None,
            };
        } else if self.effort.is_some() {
            self.effort = None;
        } else {
            return false;
        }
        true
    }

    /// Describes each of the `wanted` options that has been removed, with what follows from that.
    pub fn removed_from(&self, wanted: &Self) -> Vec<&'static str> {
        let mut removed = Vec::new();
        if self.schema != wanted.schema {
            removed.push("a JSON schema, so the format of its answers cannot be enforced");
        }
        if self.effort != wanted.effort {
            removed.push("`effort` for this model, so it runs without one");
        }
        if self.token_limit.is_none() && wanted.token_limit.is_some() {
            removed.push("a limit on tokens, so its hidden reasoning can exceed the budget");
        }
        removed
    }
}
