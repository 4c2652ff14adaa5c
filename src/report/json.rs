//! JSON that is safe to print to a terminal. What JSON itself leaves unescaped, such as the C1
//! control characters, is escaped too.

use serde::Serialize;

use crate::model::is_unprintable;

/// `value` as indented JSON, with a final newline.
pub fn json(value: &impl Serialize) -> String {
    escape_unprintable(serde_json::to_string_pretty(value))
}

/// `value` as JSON on one line, with a final newline.
pub fn json_line(value: &impl Serialize) -> String {
    escape_unprintable(serde_json::to_string(value))
}

fn escape_unprintable(json: serde_json::Result<String>) -> String {
    let json = json.expect("what is printed has only strings for keys");
    let mut safe = String::new();
    for c in json.chars() {
        if is_unprintable(c) && c != '\n' {
            for unit in c.encode_utf16(&mut [0; 2]) {
                safe += &format!("\\u{unit:04x}");
            }
        } else {
            safe.push(c);
        }
    }
    safe + "\n"
}
