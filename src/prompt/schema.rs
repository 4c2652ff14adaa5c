//! The shapes that answers are held to, where a reviewer offers that.

use serde_json::{Value, json};
use strum::VariantNames;

use crate::config::Pack;
use crate::contract::{Judgement, Position, Recheck, Severity, TaskKind};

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
            vec![object(json!({"type": one_of(&["recheck"]), "finding": text, "outcome": one_of(Recheck::VARIANTS)}))]
        }
        TaskKind::Review => return None,
        TaskKind::Correct => vec![
            object(json!({
                "type": one_of(&["finding"]), "severity": one_of(Severity::VARIANTS), "category": json!({"type": "string", "enum": super::seat::known_categories(pack)}), "path": text,
                "side": one_of(&["new", "old"]), "line_start": line, "line_end": line, "quote": text, "claim": text,
                "evidence": text, "suggestion": or_null, "confidence": share,
            })),
            object(json!({"type": one_of(&["coverage"]), "hunks": list(text.clone()), "confidence": share})),
        ],
    };
    Some(object(json!({"records": list(json!({"anyOf": records}))})))
}

/// A strict server wants every property required, and no other allowed.
fn object(properties: Value) -> Value {
    let names: Vec<&String> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "properties": properties, "required": names, "additionalProperties": false})
}
