//! The result of a fix in plain text, with the warnings first.

use crate::model::{CheckedPatch, FindingFixStatus, Fix, one_line, pluralize, printable};

const MAX_CLAIM_CHARS: usize = 200;

pub fn fix_text(fix: &Fix) -> String {
    let mut lines = Vec::new();
    for warning in fix.result.iter().flat_map(|result| &result.warnings) {
        lines.push(format!("warning: {}", warning.text));
    }
    lines.push(format!("{}.", fix.headline()));
    lines.extend(fix.message.clone());
    if let Some(result) = &fix.result {
        lines.push(String::new());
        add_result(&mut lines, result);
        if !result.explanation.is_empty() {
            lines.push(format!("\n{} says:", fix.plan.fixer));
            lines.extend(result.explanation.lines().map(|line| format!("  {line}")));
        }
    }
    let rounds = pluralize(fix.round as usize, "round");
    lines.push(format!("\n{rounds}, {}.", fix.cost.summary()));
    if let (Some(applied), Some(result)) = (&fix.applied, &fix.result) {
        let what = if *applied == result.patch {
            "It has"
        } else {
            "Only some of its hunks have"
        };
        lines.push(format!("{what} been applied."));
    }
    printable(&lines.join("\n")).into_owned()
}

fn add_result(lines: &mut Vec<String>, result: &CheckedPatch) {
    for check in &result.findings {
        let status = match check.status {
            FindingFixStatus::Fixed => "fixed",
            FindingFixStatus::NotFixed => "not fixed",
            FindingFixStatus::Unconfirmed => "unconfirmed",
        };
        let claim = one_line(&check.claim, MAX_CLAIM_CHARS);
        lines.push(format!(
            "{status}: {} [{}] {claim}",
            check.place, check.finding
        ));
        lines.push(format!("  {}", check.evidence_text()));
    }
    for new in &result.new_findings {
        let details = &new.details;
        let claim = one_line(&details.claim, MAX_CLAIM_CHARS);
        let reviewers: Vec<&str> = new.reviewers.iter().map(|name| name.as_str()).collect();
        lines.push(format!(
            "new {}: {} {claim}",
            details.severity, details.place
        ));
        lines.push(format!(
            "  found in the patched code by {}",
            reviewers.join(", ")
        ));
    }
    lines.push(result.tests.summary());
    for hole in result.all_holes() {
        lines.push(format!("hole: {hole}"));
    }
    for note in &result.notes {
        lines.push(format!("note: {note}"));
    }
}
