//! JSON schemas for reviewers' answers: the strict ones that a model can be held to, and the looser
//! one that is published for authors of reviewers.

use serde_json::{Value, json};
use strum::VariantNames;

use super::pack::known_categories;
use crate::config::Pack;
use crate::model::{Judgement, Position, Recheck, Severity};

pub fn string() -> Value {
    json!({"type": "string"})
}

pub fn optional_string() -> Value {
    json!({"type": ["string", "null"]})
}

pub fn number() -> Value {
    json!({"type": "number"})
}

fn integer() -> Value {
    json!({"type": "integer"})
}

pub fn one_of(names: &[&str]) -> Value {
    json!({"type": "string", "enum": names})
}

pub fn array_of(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

/// Builds an object schema in which every property is required and no other is allowed, as strict
/// servers demand.
pub fn strict_object(properties: Value) -> Value {
    let names: Vec<&String> = match properties.as_object() {
        Some(fields) => fields.keys().collect(),
        None => Vec::new(),
    };
    json!({
        "type": "object",
        "properties": properties,
        "required": names,
        "additionalProperties": false,
    })
}

/// The schema of an answer whose records each have one of these sets of fields.
pub fn for_records(alternatives: Vec<Value>) -> Value {
    let records: Vec<Value> = alternatives.into_iter().map(strict_object).collect();
    strict_object(json!({"records": array_of(json!({"anyOf": records}))}))
}

/// The schema of the answer to a `correct` request.
pub fn for_correction(pack: &Pack) -> Value {
    let finding = json!({
        "type": one_of(&["finding"]),
        "severity": one_of(Severity::VARIANTS),
        "category": {"type": "string", "enum": known_categories(pack)},
        "path": string(),
        "side": one_of(&["new", "old"]),
        "line_start": integer(),
        "line_end": integer(),
        "quote": string(),
        "claim": string(),
        "evidence": string(),
        "suggestion": optional_string(),
        "confidence": number(),
    });
    let coverage = json!({
        "type": one_of(&["coverage"]),
        "hunks": array_of(string()),
        "confidence": number(),
    });
    let nothing_more = json!({"type": one_of(&["nothing-more"])});
    for_records(vec![finding, coverage, nothing_more])
}

/// Returns the published schema of the protocol's core records, for authors of reviewers. Some
/// looser forms are accepted as well.
///
/// Parsing does not depend on this list. A kind of task with a record type of its own declares it
/// with `Request::expecting`, and describes it in its prompt.
pub fn record_schema() -> schemars::Schema {
    let confidence = json!({"type": "number", "minimum": 0, "maximum": 1});
    let finding = json!({
        "severity": {"enum": Severity::VARIANTS},
        "category": string(),
        "path": string(),
        "side": {"enum": ["new", "old"]},
        "line_start": integer(),
        "line_end": integer(),
        "quote": string(),
        "claim": string(),
        "evidence": string(),
        "suggestion": optional_string(),
        "confidence": confidence,
    });
    let coverage = json!({"hunks": array_of(string()), "confidence": confidence});
    let stance = json!({
        "finding": string(),
        "position": {"enum": Position::VARIANTS},
        "severity": optional_string(),
        "replies_to": optional_string(),
        "argument": string(),
        "confidence": confidence,
    });
    let ruling = json!({
        "finding": string(),
        "outcome": {"enum": Judgement::VARIANTS},
        "root_cause": string(),
        "suggestion": optional_string(),
    });
    let recheck = json!({"finding": string(), "outcome": {"enum": Recheck::VARIANTS}});
    let chapter = json!({
        "type": "object",
        "properties": {"title": string(), "text": string(), "paths": array_of(string())},
    });
    let summary = json!({"text": string(), "chapters": array_of(chapter)});
    let file = strict_object(json!({"path": string(), "text": string()}));
    let files_by_path = json!({"type": "object", "additionalProperties": string()});
    let reproduction = json!({
        "finding": string(),
        "expects": optional_string(),
        "files": {"anyOf": [files_by_path, array_of(file)]},
        "command": array_of(string()),
        "basis": optional_string(),
        "covers": array_of(string()),
        "intended": optional_string(),
        "unable": optional_string(),
    });
    let usage = json!({
        "input_tokens": integer(),
        "cached_input_tokens": integer(),
        "output_tokens": integer(),
        "reasoning_tokens": integer(),
        "cost_usd": number(),
    });

    let required_in_finding = [
        "severity",
        "category",
        "path",
        "line_start",
        "quote",
        "claim",
    ];
    let records = [
        published_record("finding", &required_in_finding, finding),
        published_record("coverage", &["hunks"], coverage),
        published_record("summary", &["text"], summary),
        published_record("nothing-more", &[], json!({})),
        published_record("stance", &["finding", "position"], stance),
        published_record("ruling", &["finding", "outcome"], ruling),
        published_record("recheck", &["finding", "outcome"], recheck),
        published_record("reproduction", &["finding"], reproduction),
        published_record("usage", &[], usage),
    ];
    schemars::json_schema!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Record",
        "oneOf": records,
    })
}

fn published_record(record_type: &str, required: &[&str], mut properties: Value) -> Value {
    properties["type"] = json!({"const": record_type});
    let required = [&["type"], required].concat();
    json!({"type": "object", "properties": properties, "required": required})
}
