//! Reports for other tools: SARIF, reviewdog's rdjson, and GitLab's Code Quality.
//!
//! They hold the findings that are not set aside, and the holes, so that an incomplete review never
//! reads as a clean one.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::model::{FindingState, Mark, Report, Severity, Side};
use crate::redact::PLACEHOLDER;

const HOLE: &str = "incomplete-review";

struct Entry<'a> {
    rule: &'a str,
    severity: Severity,
    message: String,
    path: &'a str,
    /// On the new side, which is all that these formats know.
    lines: (u32, u32),
    suggestion: Option<&'a str>,
    /// Unique within the report.
    fingerprint: String,
}

fn entries(report: &Report) -> Vec<Entry<'_>> {
    let findings = report
        .findings
        .iter()
        .filter(|finding| {
            finding.mark.is_none_or(Mark::upholds) && finding.status == FindingState::Open
        })
        .map(|finding| {
            let hunk = report
                .hunks
                .iter()
                .find(|hunk| finding.hunks.contains(&hunk.id));
            let nearby = hunk
                .map_or(1, |hunk| {
                    hunk.new_start
                        + finding
                            .place
                            .line_start
                            .saturating_sub(hunk.old_start)
                            .min(hunk.new_lines.saturating_sub(1))
                })
                .max(1);
            Entry {
                rule: finding.category.as_str(),
                severity: finding.severity,
                message: format!("{}\n\n{}", finding.claim, finding.evidence)
                    .trim_end()
                    .into(),
                path: &finding.place.path,
                lines: if finding.place.side == Side::New {
                    // They have no line 0, so a finding on the whole file goes on its first line.
                    (finding.place.line_start.max(1), finding.place.line_end)
                } else {
                    (nearby, nearby)
                },
                suggestion: finding
                    .suggestion
                    .as_deref()
                    .filter(|code| !code.contains(PLACEHOLDER)),
                fingerprint: finding.fingerprint.clone(),
            }
        });
    let hole = report
        .files
        .first()
        .filter(|_| !report.holes.is_empty())
        .map(|file| Entry {
            rule: HOLE,
            severity: Severity::Warning,
            message: format!(
                "The review of this change is incomplete: {}",
                report.holes.join("; ")
            ),
            path: &file.path,
            lines: (
                report
                    .hunks
                    .iter()
                    .find(|hunk| hunk.path == file.path)
                    .map_or(1, |hunk| hunk.new_start.max(1)),
                0,
            ),
            suggestion: None,
            fingerprint: HOLE.into(),
        });
    let mut seen: HashMap<String, u32> = HashMap::new();
    let mut entries: Vec<Entry> = findings.chain(hole).collect();
    for entry in &mut entries {
        let times = seen
            .entry(entry.fingerprint.clone())
            .and_modify(|times| *times += 1)
            .or_insert(1);
        (entry.fingerprint, entry.lines.1) = (
            format!("{}:{times}", entry.fingerprint),
            entry.lines.1.max(entry.lines.0),
        );
    }
    entries
}

pub fn sarif(report: &Report) -> Value {
    let entries = entries(report);
    let rule = |id: &str| {
        let text = json!({"text": if id == HOLE { "Part of the change was not reviewed".into() } else { format!("A finding on {id}") }});
        json!({"id": id, "shortDescription": text, "fullDescription": text, "help": text})
    };
    let rules: Vec<Value> = entries
        .iter()
        .map(|entry| entry.rule)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(rule)
        .collect();
    let result = |entry: &Entry| {
        let segments = entry.path.split('/').map(|name| {
            url::form_urlencoded::byte_serialize(name.as_bytes())
                .collect::<String>()
                .replace('+', "%20")
        });
        let region = json!({"startLine": entry.lines.0, "endLine": entry.lines.1});
        json!({
            "ruleId": entry.rule,
            "level": level(entry.severity, ["error", "warning", "note"]),
            "message": {"text": entry.message},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": segments.collect::<Vec<_>>().join("/")}, "region": region}}],
            // GitHub's upload action computes `primaryLocationLineHash` itself, and warns of any
            // other value there.
            "partialFingerprints": {"swisscheese/v1": entry.fingerprint},
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "swisscheese", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "automationDetails": {"id": "swisscheese/"},
            "results": entries.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

pub fn rdjson(report: &Report) -> Value {
    let diagnostic = |entry: &Entry| {
        let range = json!({"start": {"line": entry.lines.0}, "end": {"line": entry.lines.1}});
        json!({
            "message": entry.message,
            "location": {"path": entry.path, "range": range},
            "severity": level(entry.severity, ["ERROR", "WARNING", "INFO"]),
            "code": {"value": entry.rule},
            "suggestions": entry.suggestion.iter().map(|text| json!({"range": range, "text": text})).collect::<Vec<_>>(),
        })
    };
    json!({"source": {"name": "swisscheese"}, "diagnostics": entries(report).iter().map(diagnostic).collect::<Vec<_>>()})
}

pub fn codequality(report: &Report) -> Value {
    let issue = |entry: &Entry| {
        json!({
            "description": entry.message.lines().next(),
            "check_name": entry.rule,
            "fingerprint": entry.fingerprint,
            "severity": level(entry.severity, ["critical", "major", "minor"]),
            "location": {"path": entry.path, "lines": {"begin": entry.lines.0}},
        })
    };
    entries(report).iter().map(issue).collect()
}

fn level(severity: Severity, [critical, warning, rest]: [&'static str; 3]) -> &'static str {
    match severity {
        Severity::Critical => critical,
        Severity::Warning => warning,
        Severity::Nit | Severity::Question => rest,
    }
}
