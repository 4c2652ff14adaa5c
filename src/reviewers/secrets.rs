//! Recognizes, by name, the variables, headers and JSON fields that hold secrets.

use serde_json::Value;

/// Values shorter than this are treated as ordinary text rather than as tokens.
pub const MIN_TOKEN_LENGTH: usize = 16;

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASS", "AUTHORIZATION"]
        .iter()
        .any(|word| name.contains(word))
}

/// The keys and tokens anywhere in a login file or in settings.
pub fn tokens_in(json: &Value) -> Vec<String> {
    let mut tokens = Vec::new();
    collect_tokens(json, false, &mut tokens);
    tokens
}

/// Recursively appends the tokens in `json` to `tokens`. `are_all_tokens` says that the fields of
/// `json` are tokens, whatever their names.
fn collect_tokens(json: &Value, are_all_tokens: bool, tokens: &mut Vec<String>) {
    match json {
        Value::Array(items) => {
            for item in items {
                collect_tokens(item, are_all_tokens, tokens);
            }
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                let is_token =
                    are_all_tokens || is_secret_name(name) || name == "access" || name == "refresh";
                if is_token
                    && let Some(text) = value.as_str()
                    && text.len() >= MIN_TOKEN_LENGTH
                {
                    tokens.push(text.to_owned());
                }
                let holds_tokens = name.ends_with("Tokens") || name.ends_with("_tokens");
                collect_tokens(value, holds_tokens, tokens);
            }
        }
        _ => {}
    }
}
