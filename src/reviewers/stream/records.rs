//! Extracts the records from a JSON value, and returns the content that is left over.
//!
//! Models wrap their records in objects of their own, respell keys and add fields. An object counts
//! as a record only if it has one of the protocol's core types, or a type that the request declares
//! (see [`DeclaredTypes`]). All other content is returned as unparsed text, because it may describe
//! a defect.

use serde_json::{Map, Value};

use super::json::items_at;

/// Appended to the prompt when a schema is enforced, because the answer must then be one object.
pub const SCHEMA_NOTE: &str =
    "\nGive your records as the list `records` of one JSON object, and not one to a line.\n";

const MAX_LABEL_BYTES: usize = 64;

/// One type of record, with the fields that the protocol gives it.
struct RecordType {
    name: &'static str,
    /// The fields whose text is read, or is checked and sent back if it is wrong.
    text_fields: &'static [&'static str],
    /// The fields that hold numbers or ids. Nobody would read a sentence in one of them.
    label_fields: &'static [&'static str],
    /// Whether a further field with a one-word value only describes the record, as an id or a
    /// rule's name does.
    allows_extra_labels: bool,
}

impl RecordType {
    /// The protocol's name for the field that a model has spelled `key`.
    fn field_name(&self, key: &str) -> Option<&'static str> {
        let names = ["type"]
            .iter()
            .chain(self.text_fields)
            .chain(self.label_fields);
        names.copied().find(|name| is_spelling_of(key, name))
    }
}

const FINDING: RecordType = RecordType {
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
    allows_extra_labels: true,
};

/// The core types, which are recognized in every answer. A new kind of task does not add to this
/// list: it declares its types in its request.
const RECORD_TYPES: &[RecordType] = &[
    FINDING,
    RecordType {
        name: "coverage",
        text_fields: &[],
        label_fields: &["hunks", "confidence"],
        allows_extra_labels: false,
    },
    RecordType {
        name: "nothing-more",
        text_fields: &[],
        label_fields: &["confidence"],
        allows_extra_labels: false,
    },
    RecordType {
        name: "stance",
        text_fields: &["position", "argument"],
        label_fields: &["finding", "severity", "replies_to", "confidence"],
        allows_extra_labels: false,
    },
    RecordType {
        name: "ruling",
        text_fields: &["outcome", "root_cause", "suggestion"],
        label_fields: &["finding", "confidence"],
        allows_extra_labels: false,
    },
    RecordType {
        name: "recheck",
        text_fields: &["outcome"],
        label_fields: &["finding", "confidence"],
        allows_extra_labels: false,
    },
    RecordType {
        name: "usage",
        text_fields: &[],
        label_fields: &[
            "input_tokens",
            "cached_input_tokens",
            "output_tokens",
            "reasoning_tokens",
            "cost_usd",
        ],
        allows_extra_labels: true,
    },
];

/// The record types that one request expects in addition to the core types.
///
/// They are read from the request's answer schema, which reaches every backend and every worker.
#[derive(Clone, Default)]
pub struct DeclaredTypes(Vec<DeclaredType>);

#[derive(Clone)]
struct DeclaredType {
    name: String,
    /// The names of all its fields, including `type`.
    fields: Vec<String>,
}

impl DeclaredTypes {
    /// Reads the types from a schema that was built by `prompt::schema::for_records`. Core types
    /// are skipped, so that they are parsed the same way in every task.
    pub fn from_schema(schema: &Value) -> Self {
        let mut types = Vec::new();
        for record in items_at(schema, "/properties/records/items/anyOf") {
            let Some(fields) = record["properties"].as_object() else {
                continue;
            };
            for name in items_at(record, "/properties/type/enum").filter_map(Value::as_str) {
                if core_type_named(name).is_none() {
                    types.push(DeclaredType {
                        name: name.to_owned(),
                        fields: fields.keys().cloned().collect(),
                    });
                }
            }
        }
        Self(types)
    }

    pub fn contains(&self, spelling: &str) -> bool {
        self.find(spelling).is_some()
    }

    fn find(&self, spelling: &str) -> Option<&DeclaredType> {
        let mut types = self.0.iter();
        types.find(|declared| is_spelling_of(spelling, &declared.name))
    }
}

impl DeclaredType {
    /// Adds a record of this type to `records`. Its declared fields may hold any JSON, since the
    /// task validates them. Returns the undeclared and duplicate fields.
    fn extract_record(
        &self,
        fields: Map<String, Value>,
        records: &mut Vec<Value>,
    ) -> Map<String, Value> {
        let mut record = Map::new();
        let mut rest = Map::new();
        for (key, value) in fields {
            match self.fields.iter().find(|name| is_spelling_of(&key, name)) {
                Some(name) if !record.contains_key(name) => record.insert(name.clone(), value),
                _ => rest.insert(key, value),
            };
        }
        record.insert("type".into(), self.name.as_str().into());
        records.push(record.into());
        rest
    }
}

/// Adds the records in `value` to `records`, with the spelling of their type and keys normalized.
/// Returns the rest of `value`, or `None` if the rest is empty.
pub fn extract(value: Value, declared: &DeclaredTypes, records: &mut Vec<Value>) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.trim().is_empty() => None,
        Value::Array(items) => {
            let rest: Vec<Value> = items
                .into_iter()
                .filter_map(|item| extract(item, declared, records))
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
            let rest = if let Some(declared_type) = declared.find(stated_type(&fields)) {
                declared_type.extract_record(fields, records)
            } else if let Some(record_type) = core_type_of(&fields) {
                extract_record(record_type, fields, declared, records)
            } else {
                extract_wrapped(fields, declared, records)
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

/// Returns the core type of an object, if it has one. Only findings have a `claim`, so an object
/// with that field is a finding even if its type is missing or unknown.
fn core_type_of(fields: &Map<String, Value>) -> Option<&'static RecordType> {
    let has_claim = fields.keys().any(|key| is_spelling_of(key, "claim"));
    match core_type_named(stated_type(fields)) {
        None if has_claim => Some(&FINDING),
        record_type => record_type,
    }
}

fn core_type_named(spelling: &str) -> Option<&'static RecordType> {
    let mut types = RECORD_TYPES.iter();
    types.find(|record_type| is_spelling_of(spelling, record_type.name))
}

/// Returns the object's `type` field, or "" if that is missing or not a string.
fn stated_type(fields: &Map<String, Value>) -> &str {
    let field = fields.iter().find(|(key, _)| is_spelling_of(key, "type"));
    field.and_then(|(_, value)| value.as_str()).unwrap_or("")
}

/// Adds a record to `records`. Returns the fields whose content the task would not read.
fn extract_record(
    record_type: &RecordType,
    fields: Map<String, Value>,
    declared: &DeclaredTypes,
    records: &mut Vec<Value>,
) -> Map<String, Value> {
    let mut record = Map::new();
    let mut rest = Map::new();
    for (key, value) in fields {
        let name = record_type.field_name(&key);
        let is_duplicate = name.is_some_and(|name| record.contains_key(name));
        if is_duplicate {
            rest.insert(key, value);
            continue;
        }
        let is_understood = match name {
            // `"claim": "It leaks"` is read, but `"claim": ["It leaks"]` is not.
            Some(name) if record_type.text_fields.contains(&name) => {
                !value.is_array() && !value.is_object()
            }
            // `"confidence": 0.4` is read, but `"confidence": "low, since it leaks"` is not.
            Some(_) => holds_only_labels(&value),
            // An extra one-word field is harmless here, such as `"id": "F1"` in a finding.
            None if record_type.allows_extra_labels => is_label(&key) && holds_only_labels(&value),
            // `"seconds": 1.5` is harmless, but `"leaks": true` may report a defect.
            None => is_label(&key) && (value.is_number() || value == false),
        };
        record.insert(name.unwrap_or(&key).to_owned(), value.clone());
        if !is_understood {
            extract_field(key, value, declared, records, &mut rest);
        }
    }
    record.insert("type".into(), record_type.name.into());
    records.push(record.into());
    rest
}

/// Returns what is left of an object that is not a record, such as
/// `{"findings": [...], "summary": "..."}`.
fn extract_wrapped(
    fields: Map<String, Value>,
    declared: &DeclaredTypes,
    records: &mut Vec<Value>,
) -> Map<String, Value> {
    let records_before = records.len();
    let mut rest = Map::new();
    for (key, value) in fields {
        extract_field(key, value, declared, records, &mut rest);
    }
    // In `{"type": "review", "records": [...]}`, the type only names the wrapper.
    if records.len() > records_before
        && rest.len() == 1
        && rest.get("type").is_some_and(holds_only_labels)
    {
        rest.clear();
    }
    rest
}

/// Adds the records in one field to `records`, and what is left of the field to `rest`.
fn extract_field(
    key: String,
    value: Value,
    declared: &DeclaredTypes,
    records: &mut Vec<Value>,
    rest: &mut Map<String, Value>,
) {
    let leftover = extract(value, declared, records);
    // The key itself can describe a defect, as in `{"a.py leaks": null}`.
    if leftover.is_some() || !is_label(&key) {
        rest.insert(key, leftover.unwrap_or(Value::Null));
    }
}

/// Whether `spelling` is `name`, apart from letter case and what separates its words.
fn is_spelling_of(spelling: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes()
            .filter(|byte| !b"_- ".contains(byte))
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(spelling).eq(letters(name))
}

/// Whether `text` is one word in ASCII. Other scripts can hold a whole sentence without a space.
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
        let rest = extract(value, &DeclaredTypes::default(), &mut records);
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
        let (_, rest) =
            split(json!({"type": "finding", "Severity": "nit", "severity": "critical"}));
        assert!(rest.is_some());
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
