//! Reads single values by JSON pointer, for formats that many programs write, each in its own way.

use serde_json::Value;

/// The string at `pointer`, or an empty one if there is none.
pub fn text_at<'a>(json: &'a Value, pointer: &str) -> &'a str {
    json.pointer(pointer).and_then(Value::as_str).unwrap_or("")
}

/// The items of the array at `pointer`, or none if there is no array.
pub fn items_at<'a>(json: &'a Value, pointer: &str) -> std::slice::Iter<'a, Value> {
    match json.pointer(pointer) {
        Some(Value::Array(items)) => items.iter(),
        _ => [].iter(),
    }
}
