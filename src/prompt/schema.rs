//! The shapes that answers are held to, where a reviewer offers that.

use serde_json::{Value, json};
use strum::VariantNames;

use crate::config::Pack;
use crate::model::{Judgement, Position, Recheck, Severity, TaskKind};

/// None for a first answer, whose findings must arrive one by one.
pub fn schema(task: TaskKind, pack: &Pack) -> Option<Value> {
    let [text, line, share] = ["string", "integer", "number"].map(|kind| json!({"type": kind}));
    let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
    let list = |item: Value| json!({"type": "array", "items": item});
    let or_null = json!({"type": ["string", "null"]});
    let records = match task {
        TaskKind::Debate => vec![object(json!({
            "type": one_of(&["stance"]), "finding": text, "position": one_of(Position::VARIANTS), "severity": or_null,
            "replies_to": or_null, "argument": text, "confidence": share,
        }))],
        TaskKind::Judge => vec![object(json!({
            "type": one_of(&["ruling"]), "finding": text, "outcome": one_of(Judgement::VARIANTS), "root_cause": text,
            "suggestion": or_null,
        }))],
        TaskKind::Recheck => {
            vec![object(
                json!({"type": one_of(&["recheck"]), "finding": text, "outcome": one_of(Recheck::VARIANTS)}),
            )]
        }
        TaskKind::Review => return None,
        TaskKind::Correct => vec![
            object(json!({
                "type": one_of(&["finding"]), "severity": one_of(Severity::VARIANTS), "category": json!({"type": "string", "enum": super::seat::known_categories(pack)}), "path": text,
                "side": one_of(&["new", "old"]), "line_start": line, "line_end": line, "quote": text, "claim": text,
                "evidence": text, "suggestion": or_null, "confidence": share,
            })),
            object(
                json!({"type": one_of(&["coverage"]), "hunks": list(text.clone()), "confidence": share}),
            ),
            object(json!({"type": one_of(&["nothing-more"])})),
        ],
    };
    Some(object(json!({"records": list(json!({"anyOf": records}))})))
}

/// A strict server wants every property required, and no other allowed.
fn object(properties: Value) -> Value {
    let names: Vec<&String> = properties
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
        .collect();
    json!({"type": "object", "properties": properties, "required": names, "additionalProperties": false})
}

/// What the author of a reviewer can rely on. The reader also takes some looser forms.
pub fn record_schema() -> schemars::Schema {
    let [text, whole, number] = ["string", "integer", "number"].map(|kind| json!({"type": kind}));
    let (share, or_null) = (
        json!({"type": "number", "minimum": 0, "maximum": 1}),
        json!({"type": ["string", "null"]}),
    );
    let record = |kind: &str, required: &str, mut properties: Value| {
        properties["type"] = json!({"const": kind});
        let required: Vec<&str> = std::iter::once("type")
            .chain(required.split_whitespace())
            .collect();
        json!({"type": "object", "properties": properties, "required": required})
    };
    let records = [
        record(
            "finding",
            "severity category path line_start quote claim",
            json!({
                "severity": {"enum": Severity::VARIANTS}, "category": text, "path": text, "side": {"enum": ["new", "old"]},
                "line_start": whole, "line_end": whole, "quote": text, "claim": text, "evidence": text,
                "suggestion": or_null, "confidence": share,
            }),
        ),
        record(
            "coverage",
            "hunks",
            json!({"hunks": {"type": "array", "items": text}, "confidence": share}),
        ),
        record("nothing-more", "", json!({})),
        record(
            "stance",
            "finding position",
            json!({
                "finding": text, "position": {"enum": Position::VARIANTS}, "severity": or_null, "replies_to": or_null,
                "argument": text, "confidence": share,
            }),
        ),
        record(
            "ruling",
            "finding outcome",
            json!({
                "finding": text, "outcome": {"enum": Judgement::VARIANTS}, "root_cause": text, "suggestion": or_null,
            }),
        ),
        record(
            "recheck",
            "finding outcome",
            json!({"finding": text, "outcome": {"enum": Recheck::VARIANTS}}),
        ),
        record(
            "usage",
            "",
            json!({
                "input_tokens": whole, "cached_input_tokens": whole, "output_tokens": whole, "reasoning_tokens": whole,
                "cost_usd": number,
            }),
        ),
    ];
    schemars::json_schema!({"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Record", "oneOf": records})
}
