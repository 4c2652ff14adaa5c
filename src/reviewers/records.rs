//! Takes the protocol's records out of a JSON value, and says what is left.
//!
//! Models wrap their records in objects of their own, respell keys and add fields. Only the
//! protocol decides here what is a record. Whatever else could say something is handed back, so
//! that its reviewer can be asked about it.

use serde_json::{Map, Value};

/// Follows a prompt whose answer is held to a schema, which needs one object.
pub const SCHEMA_NOTE: &str =
    "\nGive your records as the list `records` of one JSON object, and not one to a line.\n";

const MAX_LABEL_BYTES: usize = 64;

/// One type of record.
struct Shape {
    name: &'static str,
    /// The fields whose text is read, or is checked and sent back if it is wrong.
    text_fields: &'static [&'static str],
    /// The fields that hold numbers or ids. Nobody would read a sentence in one of them.
    label_fields: &'static [&'static str],
    /// Whether a further field with a one-word value only describes the record, as an id or a
    /// rule's name does.
    takes_labels: bool,
}

const FINDING: Shape = Shape {
    name: "finding",
    text_fields: &[
        "severity",
        "category",
        "path",
        "quote",
        "claim",
        "evidence",
        "suggestion",
    ],
    label_fields: &["side", "line", "line_start", "line_end", "confidence"],
    takes_labels: true,
};

const SHAPES: &[Shape] = &[
    FINDING,
    Shape {
        name: "coverage",
        text_fields: &[],
        label_fields: &["hunks", "confidence"],
        takes_labels: false,
    },
    Shape {
        name: "nothing-more",
        text_fields: &[],
        label_fields: &["confidence"],
        takes_labels: false,
    },
    Shape {
        name: "stance",
        text_fields: &["position", "argument"],
        label_fields: &["finding", "severity", "replies_to", "confidence"],
        takes_labels: false,
    },
    Shape {
        name: "ruling",
        text_fields: &["outcome", "root_cause", "suggestion"],
        label_fields: &["finding", "confidence"],
        takes_labels: false,
    },
    Shape {
        name: "recheck",
        text_fields: &["outcome"],
        label_fields: &["finding", "confidence"],
        takes_labels: false,
    },
    Shape {
        name: "usage",
        text_fields: &[],
        label_fields: &[
            "input_tokens",
            "cached_input_tokens",
            "output_tokens",
            "reasoning_tokens",
            "cost_usd",
        ],
        takes_labels: true,
    },
];

/// Adds the records in `value` to `records`, with their type and keys spelled as in the protocol.
/// Returns the rest of `value`, unless it says nothing.
pub fn extract(value: Value, records: &mut Vec<Value>) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.trim().is_empty() => None,
        Value::Array(items) => {
            let rest: Vec<Value> = items
                .into_iter()
                .filter_map(|item| extract(item, records))
                .collect();
            if rest.is_empty() {
                None
            } else {
                Some(rest.into())
            }
        }
        // An echo of the request holds records, but they are not the reviewer's own answer.
        Value::Object(fields)
            if fields.contains_key("protocol") && fields.contains_key("prompt") =>
        {
            Some(fields.into())
        }
        Value::Object(fields) => {
            let rest = match shape_of(&fields) {
                Some(shape) => extract_record(shape, fields, records),
                None => extract_wrapped(fields, records),
            };
            if rest.is_empty() {
                None
            } else {
                Some(rest.into())
            }
        }
        other => Some(other),
    }
}

/// Only a finding has a `claim`, so an object with one is a finding even if its type is missing or
/// unknown.
fn shape_of(fields: &Map<String, Value>) -> Option<&'static Shape> {
    let field = |name| {
        fields
            .iter()
            .find(|(key, _)| is_spelling_of(key, name))
            .map(|(_, value)| value)
    };
    let stated = field("type").and_then(Value::as_str).unwrap_or_default();
    let shape = SHAPES
        .iter()
        .find(|shape| is_spelling_of(stated, shape.name));
    if shape.is_none() && field("claim").is_some() {
        Some(&FINDING)
    } else {
        shape
    }
}

/// Returns the fields whose content the record's reader would not see.
fn extract_record(
    shape: &Shape,
    fields: Map<String, Value>,
    records: &mut Vec<Value>,
) -> Map<String, Value> {
    let mut record = Map::new();
    let mut rest = Map::new();
    for (key, value) in fields {
        let mut names = ["type"]
            .iter()
            .chain(shape.text_fields)
            .chain(shape.label_fields);
        let name = names.find(|name| is_spelling_of(&key, name));
        if let Some(name) = name
            && record.contains_key(*name)
        {
            rest.insert(key, value);
            continue;
        }
        let is_understood = match name {
            Some(name) if shape.text_fields.contains(name) => {
                !value.is_array() && !value.is_object()
            }
            Some(_) => holds_only_labels(&value),
            None if shape.takes_labels => is_label(&key) && holds_only_labels(&value),
            None => is_label(&key) && (value.is_number() || value == false),
        };
        record.insert(
            name.map_or_else(|| key.clone(), |name| (*name).to_owned()),
            value.clone(),
        );
        if !is_understood {
            keep_rest(key, value, records, &mut rest);
        }
    }
    record.insert("type".into(), shape.name.into());
    records.push(record.into());
    rest
}

/// Returns what is left of an object that is no record, such as
/// `{"findings": [...], "summary": "..."}`.
fn extract_wrapped(fields: Map<String, Value>, records: &mut Vec<Value>) -> Map<String, Value> {
    let records_before = records.len();
    let mut rest = Map::new();
    for (key, value) in fields {
        keep_rest(key, value, records, &mut rest);
    }
    // The type of a wrapper only names the wrapper.
    if records.len() > records_before
        && rest.len() == 1
        && rest.get("type").is_some_and(holds_only_labels)
    {
        rest.clear();
    }
    rest
}

fn keep_rest(key: String, value: Value, records: &mut Vec<Value>, rest: &mut Map<String, Value>) {
    let left = extract(value, records);
    // A key can be a sentence too.
    if left.is_some() || !is_label(&key) {
        rest.insert(key, left.unwrap_or(Value::Null));
    }
}

/// Whether `typed` is `name`, apart from letter case and what separates its words.
fn is_spelling_of(typed: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes()
            .filter(|byte| !b"_- ".contains(byte))
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(typed).eq(letters(name))
}

/// One word in ASCII. Other scripts can hold a whole sentence without a space.
fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES && text.trim().bytes().all(|byte| byte.is_ascii_graphic())
}

fn holds_only_labels(value: &Value) -> bool {
    match value {
        Value::String(text) => is_label(text),
        Value::Array(items) => items.iter().all(holds_only_labels),
        Value::Object(_) => false,
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn split(value: Value) -> (Vec<Value>, Option<Value>) {
        let mut records = Vec::new();
        let rest = extract(value, &mut records);
        (records, rest)
    }

    #[test]
    fn types_and_keys_are_read_in_any_spelling() {
        let (records, rest) =
            split(json!({"Type": "FINDING", "Claim": "It leaks", "lineStart": 3}));
        assert_eq!(
            records,
            [json!({"type": "finding", "claim": "It leaks", "line_start": 3})]
        );
        assert_eq!(rest, None);
        assert_eq!(
            split(json!({"type": "Nothing_More"})).0,
            [json!({"type": "nothing-more"})]
        );
    }

    #[test]
    fn a_wrapper_that_says_nothing_leaves_nothing() {
        let coverage = json!({"type": "coverage", "hunks": ["1"]});
        for wrapper in [
            json!({"records": [coverage]}),
            json!({"type": "review", "records": [coverage]}),
            json!({"findings": [], "coverage": coverage, "notes": ""}),
        ] {
            assert_eq!(split(wrapper), (vec![coverage.clone()], None));
        }
    }

    #[test]
    fn text_beside_wrapped_records_is_left_over() {
        let (records, rest) =
            split(json!({"records": [{"type": "coverage"}], "summary": "It leaks"}));
        assert_eq!(records.len(), 1);
        assert_eq!(rest, Some(json!({"summary": "It leaks"})));
    }

    #[test]
    fn an_object_of_another_shape_is_left_over_whole() {
        for object in [
            json!({"type": "issue", "file": "a.py", "message": "It leaks"}),
            json!({"issues": [{"line": 3, "level": "high"}]}),
            json!({"a.py leaks": null}),
            json!({"protocol": 1, "prompt": "", "corrections": [{"finding": {"type": "finding"}}]}),
        ] {
            assert_eq!(split(object.clone()), (Vec::new(), Some(object)));
        }
    }

    #[test]
    fn text_in_a_field_that_nobody_reads_is_left_over() {
        for (kind, key, value) in [
            ("coverage", "note", json!("leak")),
            ("coverage", "leaks", json!(true)),
            ("coverage", "hunks", json!(["1", "the second one leaks"])),
            ("coverage", "confidence", json!("low, since it leaks")),
            ("recheck", "reason", json!("It still leaks")),
            ("nothing-more", "except", json!("It leaks")),
            ("usage", "note", json!("It leaks")),
            ("finding", "also", json!("第三行泄漏")),
            ("finding", "evidence", json!(["It leaks"])),
        ] {
            let (records, rest) = split(json!({"type": kind, key: value}));
            assert_eq!(records[0]["type"], kind);
            assert_eq!(rest, Some(json!({key: value})));
        }
    }

    #[test]
    fn labels_and_counts_in_further_fields_are_not_left_over() {
        for record in [
            json!({"type": "finding", "id": "F1", "tags": ["CWE-89"]}),
            json!({"type": "usage", "model": "gpt-6.1"}),
            json!({"type": "coverage", "seconds": 1.5, "notes": null, "findings": []}),
        ] {
            assert_eq!(split(record.clone()), (vec![record], None));
        }
    }

    #[test]
    fn a_field_that_is_given_in_two_spellings_is_left_over() {
        assert!(
            split(json!({"type": "finding", "Severity": "nit", "severity": "critical"}))
                .1
                .is_some()
        );
    }

    #[test]
    fn a_finding_inside_another_record_is_found() {
        let (records, rest) =
            split(json!({"type": "coverage", "hunks": [], "findings": [{"claim": "It leaks"}]}));
        assert_eq!(
            records
                .iter()
                .map(|record| &record["type"])
                .collect::<Vec<_>>(),
            ["finding", "coverage"]
        );
        assert_eq!(rest, None);
    }
}
