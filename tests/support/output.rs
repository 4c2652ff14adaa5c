//! Helpers for checking what the program prints.

use serde_json::Value;

/// Fails, showing the whole text, unless it contains `expected`.
#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

/// Fails, showing the whole text, if it contains `unexpected`.
#[track_caller]
pub fn assert_lacks(text: &str, unexpected: &str) {
    assert!(
        !text.contains(unexpected),
        "did not expect {unexpected:?} in:\n{text}"
    );
}

/// Parses text that has one JSON value on each line.
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
