//! Lenient reading of what forges send. Their own schemas promise fields that they then leave out.

use serde_json::Value;

pub trait Fields {
    /// Each takes a JSON pointer, and gives nothing or zero for what is not there.
    fn text(&self, pointer: &str) -> String;
    fn id(&self, pointer: &str) -> u64;
    fn number(&self, pointer: &str) -> Option<u32>;
    fn items(&self, pointer: &str) -> std::slice::Iter<'_, Value>;
    /// In milliseconds since the Unix epoch.
    fn time(&self, pointer: &str) -> i64;
}

impl Fields for Value {
    fn text(&self, pointer: &str) -> String {
        self.pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
            .replace("\r\n", "\n")
    }

    fn id(&self, pointer: &str) -> u64 {
        self.pointer(pointer)
            .and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()))
            .unwrap_or(0)
    }

    fn number(&self, pointer: &str) -> Option<u32> {
        u32::try_from(self.id(pointer))
            .ok()
            .filter(|number| *number > 0)
    }

    fn items(&self, pointer: &str) -> std::slice::Iter<'_, Value> {
        self.pointer(pointer)
            .and_then(Value::as_array)
            .map(|items| items.iter())
            .unwrap_or_default()
    }

    fn time(&self, pointer: &str) -> i64 {
        self.text(pointer)
            .parse()
            .map_or(0, jiff::Timestamp::as_millisecond)
    }
}

/// `text` as one segment of a URL's path, or one value of its query.
pub fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}
