//! Escapes the at signs in a prompt, and unescapes them in the answer.
//!
//! Some agents take `@name` for a file to attach, and rewrite the prompt. A diff that is passed as
//! a file could be read in part or not at all, so the sign is escaped instead.

use serde_json::Value;

const NOTE: &str =
    "In this message a backslash has been put before each at sign. It is not in the code.";

pub fn escape(prompt: &str) -> String {
    format!("{NOTE}\n\n{}", prompt.replace('@', "\\@"))
}

pub fn unescape(answer: &mut Value) {
    match answer {
        Value::String(text) => *text = text.replace("\\@", "@"),
        Value::Object(fields) => {
            for field in fields.values_mut() {
                unescape(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                unescape(item);
            }
        }
        _ => {}
    }
}
