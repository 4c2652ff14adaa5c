//! Puts placeholders in the place of secrets, without changing the number of lines.

use std::borrow::Cow;
use std::ops::Range;

/// What a reader sees in the place of a secret.
pub const PLACEHOLDER: &str = "[REDACTED]";

/// Replaces `ranges` of `text`, with one placeholder for each line that a range touches.
pub fn replace(text: &str, ranges: Vec<Range<usize>>) -> Cow<'_, str> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }

    let mut redacted = String::with_capacity(text.len());
    let mut copied_up_to = 0;
    for range in merge(ranges) {
        redacted.push_str(&text[copied_up_to..range.start]);
        redacted.push_str(PLACEHOLDER);
        for _line_break in text[range.clone()].matches('\n') {
            redacted.push('\n');
            redacted.push_str(PLACEHOLDER);
        }
        copied_up_to = range.end;
    }
    redacted.push_str(&text[copied_up_to..]);
    Cow::Owned(redacted)
}

/// Sorts `ranges`, and joins those that overlap or touch.
fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}
