//! Reads the fields of a record leniently, since models write `"2"` for 2 and "Warning" for
//! "warning". A field that cannot be read counts as missing.

use serde_json::Value;

use crate::model::{Place, Severity, Side};

/// The place as the record gives it. Line 0 stands for no line.
pub fn place(record: &Value, path: &str) -> Place {
    let line = |field| number(record, field).map(|line| line as u32);
    let start = line("line_start").or(line("line")).unwrap_or(0);
    let end = match line("line_end") {
        None | Some(0) => start,
        Some(end) => end,
    };
    let side = keyword(record, "side").and_then(|side| side.parse().ok());
    Place {
        path: path.to_owned(),
        side: side.unwrap_or(Side::New),
        line_start: start.min(end),
        line_end: start.max(end),
    }
}

pub fn severity(record: &Value) -> Option<Severity> {
    keyword(record, "severity")?.parse().ok()
}

pub fn confidence(record: &Value) -> Option<f64> {
    number(record, "confidence").filter(|confidence| (0.0..=1.0).contains(confidence))
}

/// A string that is not blank.
pub fn text<'a>(record: &'a Value, field: &str) -> Option<&'a str> {
    record[field]
        .as_str()
        .filter(|text| !text.trim().is_empty())
}

/// A string, in kebab case.
pub fn keyword(record: &Value, field: &str) -> Option<String> {
    let text = text(record, field)?;
    Some(text.trim().to_lowercase().replace([' ', '_'], "-"))
}

fn number(record: &Value, field: &str) -> Option<f64> {
    record[field]
        .as_f64()
        .or_else(|| text(record, field)?.trim().parse().ok())
}
