//! Finds where a JSON object ends, in text that is still arriving.
//!
//! A parser would have to start again with each new line. This remembers how far it has come, and
//! gives up at the first byte that JSON does not allow, so that a brace in prose costs next to
//! nothing.

use serde_json::Value;

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;
/// The comma, and the bytes of numbers, `true`, `false` and `null`.
const OTHER_JSON_BYTES: &[u8] = b"0123456789+-.,Etruefalsn";

#[derive(Default)]
pub struct ObjectScanner {
    /// How many bytes have been read, from the opening brace on.
    pub length: usize,
    depth: usize,
    /// How many keys have been read, at any depth.
    keys: usize,
    in_string: bool,
    is_escaped: bool,
}

pub enum ScanResult {
    Complete(Value),
    Incomplete,
    Invalid,
}

impl ObjectScanner {
    /// Continues scanning `text`, which starts at the opening brace.
    pub fn advance(&mut self, text: &str) -> ScanResult {
        while let Some(&byte) = text.as_bytes().get(self.length) {
            match byte {
                b'\n' if self.in_string => return ScanResult::Invalid,
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                b':' => self.keys += 1,
                _ if byte.is_ascii_whitespace() || OTHER_JSON_BYTES.contains(&byte) => {}
                _ => return ScanResult::Invalid,
            }
            self.length += 1;
            if self.is_too_deep() || self.length > MAX_BYTES {
                return ScanResult::Invalid;
            }
            if self.depth == 0 {
                return match serde_json::from_str(&text[..self.length]) {
                    // Reject duplicate keys, because the parser would silently drop one of the
                    // values.
                    Ok(value) if count_keys(&value) == self.keys => ScanResult::Complete(value),
                    _ => ScanResult::Invalid,
                };
            }
        }
        ScanResult::Incomplete
    }

    pub fn is_too_deep(&self) -> bool {
        self.depth > MAX_DEPTH
    }
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}
