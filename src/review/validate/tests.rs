//! Tests of which mistakes in a record are repaired, and which are errors.

use serde_json::json;

use super::*;
use crate::change::testing::change_of;

fn validator() -> Validator {
    let body =
        " def f(x):\n-    guard(x)\n+    y = g(x)\n+    save(y)\n+    y += 1\n+    save(y)\n";
    let files = change_of(&[("shop/db.py", body)]).files;
    Validator {
        assigned_hunks: vec![files[0].hunks[0].id],
        files,
        categories: Vec::new(),
        needs_quote: true,
        head_text: Arc::new(|_| None),
    }
}

fn validate(changes: Value) -> Result<FindingDetails, ValidationError> {
    let mut record = json!({
        "severity": "warning", "category": "correctness", "path": "shop/db.py", "line_start": 2,
        "quote": "y = g(x)", "claim": "g can fail", "suggestion": "    y = h(x)",
    });
    record
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    validator().validate(&record)
}

#[test]
fn unambiguous_mistakes_are_repaired() {
    for (changes, place) in [
        (
            json!({"severity": " Warning", "category": "Test Coverage", "line_start": "2"}),
            "shop/db.py:2",
        ),
        (json!({"path": "/tmp/checkout/shop/db.py"}), "shop/db.py:2"),
        (
            json!({"path": "db.py", "quote": "y=G( x )"}),
            "shop/db.py:2",
        ),
        (json!({"line_start": 900}), "shop/db.py:2"),
        (json!({"line_start": null}), "shop/db.py:2"),
        (
            json!({"quote": "   2 +    y = g(x)\n   3 +    save(y)"}),
            "shop/db.py:2-3",
        ),
        (json!({"quote": "save(y)", "line_start": 6}), "shop/db.py:5"),
        (json!({"quote": "guard(x)"}), "shop/db.py:2 (old)"),
        (json!({"line_start": 1, "line_end": 4}), "shop/db.py:1-4"),
    ] {
        assert_eq!(
            validate(changes.clone()).map(|details| details.place.to_string()),
            Ok(place.into()),
            "{changes}"
        );
    }
}

#[test]
fn an_unknown_category_becomes_the_nearest_known_one() {
    for (stated, category) in [
        (json!("bug"), "correctness"),
        (json!("错误"), "correctness"),
        (json!(null), "correctness"),
        (json!("Perf"), "performance"),
        (json!("missing tests"), "test-coverage"),
        (json!("accessibility issue"), "accessibility"),
        (json!("SQL injection"), "security"),
        (json!("access control"), "security"),
        (json!("correctness/security"), "security"),
    ] {
        assert_eq!(
            validate(json!({"category": stated}))
                .unwrap()
                .category
                .as_str(),
            category,
            "{stated}"
        );
    }
}

#[test]
fn without_the_diff_a_line_in_a_hunk_does_for_a_quote() {
    let at = |line: u32| {
        let record = json!({
            "severity": "nit", "path": "db.py", "line_start": line, "claim": "g fails",
            "suggestion": "h",
        });
        validator().validate_without_diff(&record)
    };
    let details = at(2).unwrap();
    assert_eq!(
        (details.place.to_string(), details.suggestion),
        ("shop/db.py:2".into(), None)
    );
    assert!(at(0).is_err() && at(900).is_err());
}

#[test]
fn other_errors_are_named() {
    for (changes, reason) in [
        (json!({"severity": "high"}), "`severity` must be"),
        (json!({"claim": 3}), "`claim` must"),
        (json!({"path": "ghost.py"}), "not a file of this change"),
        (json!({"quote": " "}), "`quote` must"),
        (json!({"quote": "haunt()"}), "is not in"),
        (
            json!({"quote": "save(y)", "line_start": 4}),
            "more than one place",
        ),
    ] {
        assert!(
            validate(changes.clone())
                .unwrap_err()
                .reason
                .contains(reason),
            "{changes}"
        );
    }
}

#[test]
fn a_suggestion_goes_when_its_lines_are_in_doubt_and_the_finding_stays() {
    assert!(
        validate(json!({"line_start": 4}))
            .unwrap()
            .suggestion
            .is_some()
    );
    assert!(
        validate(json!({"line_start": 7, "line_end": 9}))
            .unwrap()
            .suggestion
            .is_none()
    );
    assert!(
        validate(json!({"line_start": 2, "line_end": 90}))
            .unwrap()
            .suggestion
            .is_none()
    );
}

#[test]
fn an_error_without_a_place_taints_the_whole_task() {
    assert_eq!(
        validator()
            .invalid_json_error("{\"type\":\"finding\",\"sev")
            .hunks,
        validator().assigned_hunks
    );
    assert_eq!(
        validate(json!({"path": "shop/dbs.py"})).unwrap_err().hunks,
        validator().assigned_hunks
    );
}

#[test]
fn a_severity_that_cannot_be_read_may_be_critical() {
    assert_eq!(
        validate(json!({"severity": "blocker"}))
            .unwrap_err()
            .severity,
        Severity::Critical
    );
    assert_eq!(
        validator()
            .invalid_json_error(r#"{"severity": "nit", "claim": "cut"#)
            .severity,
        Severity::Nit
    );
}
