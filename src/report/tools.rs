//! Reports for other tools: SARIF, reviewdog's rdjson, and GitLab's Code Quality.
//!
//! They hold the findings that are not set aside, the holes and the files that were left unread,
//! so that an incomplete review never reads as a clean one.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::reproduction::{reproduction_text, suggestion_note, summary_lines};
use crate::model::{
    FindingState, Mark, Proof, Report, ReportFile, ReportFinding, Severity, Side, UNREAD_PREFIX,
    printable,
};
use crate::redact::PLACEHOLDER;

/// The rule under which holes are reported.
const HOLE_RULE: &str = "incomplete-review";
/// The rule under which vendored and minified files are reported.
const UNREAD_RULE: &str = "unread-file";

/// What all three formats say about one finding, about the holes, or about an unread file.
struct Diagnostic<'a> {
    rule: &'a str,
    severity: Severity,
    message: String,
    /// The message on one line, without the evidence.
    summary: String,
    path: &'a str,
    /// The first line, on the new side of the diff. These formats have no old side.
    start_line: u32,
    end_line: u32,
    suggestion: Option<&'a str>,
    proof: Option<&'a Proof>,
    /// An id for the diagnostic that is unique within the report.
    fingerprint: String,
}

fn diagnostics(report: &Report) -> Vec<Diagnostic<'_>> {
    let mut diagnostics = Vec::new();
    for finding in &report.findings {
        if finding.mark.is_none_or(Mark::is_acceptance) && finding.status == FindingState::Open {
            diagnostics.push(finding_diagnostic(report, finding));
        }
    }
    if let Some(holes) = hole_diagnostic(report) {
        diagnostics.push(holes);
    }
    diagnostics.extend(report.files.iter().filter_map(unread_diagnostic));
    // Findings can share a fingerprint, so each gets the number of its occurrence appended.
    let mut occurrences: HashMap<String, u32> = HashMap::new();
    for diagnostic in &mut diagnostics {
        let occurrence = occurrences
            .entry(diagnostic.fingerprint.clone())
            .or_default();
        *occurrence += 1;
        diagnostic.fingerprint += &format!(":{occurrence}");
    }
    diagnostics
}

fn finding_diagnostic<'a>(report: &Report, finding: &'a ReportFinding) -> Diagnostic<'a> {
    let place = &finding.place;
    // These formats have no line 0, so a finding on the whole file goes on its first line.
    let (start_line, end_line) = if place.side == Side::New {
        let start_line = place.line_start.max(1);
        (start_line, place.line_end.max(start_line))
    } else {
        let line = nearest_new_line(report, finding).max(1);
        (line, line)
    };
    let mut message = format!("{}\n\n{}", finding.claim, finding.evidence);
    let mut summary = finding.claim.clone();
    for other in &finding.other_reports {
        summary += &format!(" | {other}");
        message = format!("{}\n\n{other}", message.trim_end());
    }
    if let Some(proof) = &finding.proof {
        summary = format!("[{}] {summary}", proof.outcome.label());
        let lines = summary_lines(proof).join("\n");
        message = format!("{}\n\n{}", message.trim_end(), printable(&lines));
    }
    if let Some(note) = suggestion_note(finding) {
        message += &format!("\n{note}");
    }
    Diagnostic {
        rule: finding.category.as_str(),
        severity: finding.severity,
        message: message.trim_end().into(),
        summary,
        path: &place.path,
        start_line,
        end_line,
        suggestion: finding
            .suggestion
            .as_deref()
            .filter(|code| !code.contains(PLACEHOLDER)),
        proof: finding.proof.as_ref(),
        fingerprint: finding.fingerprint.clone(),
    }
}

/// Maps a finding on removed lines to the new side of its hunk. Returns the line at the same
/// offset, or the hunk's last line if the new side is shorter.
fn nearest_new_line(report: &Report, finding: &ReportFinding) -> u32 {
    let Some(hunk) = report
        .hunks
        .iter()
        .find(|hunk| finding.hunks.contains(&hunk.id))
    else {
        return 1;
    };
    let offset = finding.place.line_start.saturating_sub(hunk.old_start);
    hunk.new_start + offset.min(hunk.new_lines.saturating_sub(1))
}

/// Returns one diagnostic that lists all holes. A diagnostic needs a location, so it is put at the
/// start of the first file's diff.
fn hole_diagnostic(report: &Report) -> Option<Diagnostic<'_>> {
    if report.holes.is_empty() {
        return None;
    }
    let file = report.files.first()?;
    let first_hunk = report.hunks.iter().find(|hunk| hunk.path == file.path);
    let line = first_hunk.map_or(1, |hunk| hunk.new_start.max(1));
    let message = format!(
        "The review of this change is incomplete: {}",
        report.holes.join("; ")
    );
    Some(Diagnostic {
        rule: HOLE_RULE,
        severity: Severity::Warning,
        summary: message.clone(),
        message,
        path: &file.path,
        start_line: line,
        end_line: line,
        suggestion: None,
        proof: None,
        fingerprint: HOLE_RULE.into(),
    })
}

fn unread_diagnostic(file: &ReportFile) -> Option<Diagnostic<'_>> {
    let reason = file.skipped.as_ref()?.strip_prefix(UNREAD_PREFIX)?;
    let message = format!("No reviewer has read this {reason} file; check it yourself");
    Some(Diagnostic {
        rule: UNREAD_RULE,
        severity: Severity::Warning,
        summary: message.clone(),
        message,
        path: &file.path,
        start_line: 1,
        end_line: 1,
        suggestion: None,
        proof: None,
        fingerprint: format!("{UNREAD_RULE}:{}", file.path),
    })
}

/// Converts `report` to SARIF 2.1.0.
pub fn sarif(report: &Report) -> Value {
    let diagnostics = diagnostics(report);
    let rule_ids: BTreeSet<&str> = diagnostics
        .iter()
        .map(|diagnostic| diagnostic.rule)
        .collect();
    let rules: Vec<Value> = rule_ids.into_iter().map(sarif_rule).collect();
    let results: Vec<Value> = diagnostics.iter().map(sarif_result).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {
                "driver": {
                    "name": "swisscheese",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": rules,
                },
            },
            "automationDetails": {"id": "swisscheese/"},
            "results": results,
        }],
    })
}

fn sarif_rule(id: &str) -> Value {
    let description = if id == HOLE_RULE || id == UNREAD_RULE {
        "Part of the change was not reviewed".into()
    } else {
        format!("A finding in the category {id}")
    };
    let text = json!({"text": description});
    json!({"id": id, "shortDescription": text, "fullDescription": text, "help": text})
}

fn sarif_result(diagnostic: &Diagnostic) -> Value {
    let mut result = json!({
        "ruleId": diagnostic.rule,
        "level": severity_name(diagnostic.severity, ["error", "warning", "note"]),
        "message": {"text": diagnostic.message},
        "locations": [{
            "physicalLocation": {
                "artifactLocation": {"uri": path_to_uri(diagnostic.path)},
                "region": {"startLine": diagnostic.start_line, "endLine": diagnostic.end_line},
            },
        }],
        // GitHub's upload action computes `primaryLocationLineHash` itself, and warns of any other
        // value there.
        "partialFingerprints": {"swisscheese/v1": diagnostic.fingerprint},
    });
    if let Some(proof) = diagnostic.proof {
        result["properties"] = json!({"proof": proof});
    }
    result
}

fn path_to_uri(path: &str) -> String {
    let encode = |segment: &str| {
        let encoded: String = url::form_urlencoded::byte_serialize(segment.as_bytes()).collect();
        // That encoding is for forms, which write a space as `+`.
        encoded.replace('+', "%20")
    };
    let segments: Vec<String> = path.split('/').map(encode).collect();
    segments.join("/")
}

/// Converts `report` to reviewdog's diagnostic format.
pub fn rdjson(report: &Report) -> Value {
    let diagnostics: Vec<Value> = diagnostics(report).iter().map(rdjson_diagnostic).collect();
    json!({"source": {"name": "swisscheese"}, "diagnostics": diagnostics})
}

fn rdjson_diagnostic(diagnostic: &Diagnostic) -> Value {
    let range = json!({
        "start": {"line": diagnostic.start_line},
        "end": {"line": diagnostic.end_line},
    });
    let suggestions = match diagnostic.suggestion {
        Some(text) => json!([{"range": range, "text": text}]),
        None => json!([]),
    };
    let mut entry = json!({
        "message": diagnostic.message,
        "location": {"path": diagnostic.path, "range": range},
        "severity": severity_name(diagnostic.severity, ["ERROR", "WARNING", "INFO"]),
        "code": {"value": diagnostic.rule},
        "suggestions": suggestions,
    });
    if let Some(proof) = diagnostic.proof {
        entry["original_output"] = reproduction_text(proof).into();
    }
    entry
}

/// Converts `report` to GitLab's Code Quality format.
pub fn codequality(report: &Report) -> Value {
    diagnostics(report).iter().map(codequality_issue).collect()
}

fn codequality_issue(diagnostic: &Diagnostic) -> Value {
    let mut issue = json!({
        "description": diagnostic.summary.lines().next(),
        "check_name": diagnostic.rule,
        "fingerprint": diagnostic.fingerprint,
        "severity": severity_name(diagnostic.severity, ["critical", "major", "minor"]),
        "location": {"path": diagnostic.path, "lines": {"begin": diagnostic.start_line}},
    });
    if let Some(proof) = diagnostic.proof {
        issue["content"] = json!({"body": reproduction_text(proof)});
    }
    issue
}

/// Picks a format's name for `severity`, from its names for critical, for warning, and for the
/// rest.
fn severity_name(severity: Severity, [critical, warning, rest]: [&'static str; 3]) -> &'static str {
    match severity {
        Severity::Critical => critical,
        Severity::Warning => warning,
        Severity::Nit | Severity::Question => rest,
    }
}
