//! The report as Markdown. Text from a change or a model stays text: it makes no titled link,
//! image, heading or HTML.

use super::fence::code_block;
use super::phrases::{
    REJECTED_TITLE, debate_lines, finding_details, fixed_lines, hidden_by_filter, hunk_counts,
    listed_trade_offs, status_label, unfixed_findings,
};
use super::reproduction::{folded_reproduction, suggestion_note};
use crate::model::{HunkState, Report, ReportFinding, printable};

/// A longer reproduction is shortened. The JSON report has all of it.
const MAX_REPRODUCTION_BYTES: usize = 20_000;

pub fn markdown(report: &Report) -> String {
    let mut out = format!("# {}\n\n", escape(&report.change.title));
    out += &format!(
        "**{}** for {}: {}.\n\n",
        report.decision,
        escape(&report.change.scope),
        hunk_counts(report)
    );
    for reason in &report.reasons {
        out += &format!("- {}\n", escape(reason));
    }
    if let Some(since) = &report.since {
        out += &format!("\n{since}\n");
    }
    let findings: String = unfixed_findings(report).map(finding_section).collect();
    if !findings.is_empty() {
        out += "\n## Findings\n";
        out += &findings;
    }
    if report.filtered > 0 {
        out += &format!("\n{}\n", hidden_by_filter(report));
    }
    out += &list("Fixed", fixed_lines(report));
    out += &trade_offs(report);
    let comments = report
        .comments
        .iter()
        .map(|comment| format!("{}, {}: {}", comment.place, comment.author, comment.text));
    out += &list("Comments", comments);
    let rejected = report.rejected.iter().map(|rejection| {
        format!(
            "`{}`, {} from {}: {}",
            rejection.id, rejection.severity, rejection.reviewer, rejection.reason
        )
    });
    out += &list(REJECTED_TITLE, rejected);
    out += &hunk_table(report);
    out += &reviewer_table(report);
    out += &list("Warnings", report.warnings.iter().cloned());
    out
}

fn finding_section(finding: &ReportFinding) -> String {
    let mut out = format!(
        "\n### {} at {}\n\n{}\n\n",
        finding.severity,
        escape(&finding.location()),
        escape(&finding.claim)
    );
    if !finding.evidence.is_empty() {
        out += &format!("> {}\n\n", escape(&finding.evidence));
    }
    if let Some(code) = finding.suggested_code() {
        out += &code_block("", code);
    }
    if let Some(note) = suggestion_note(finding) {
        out += &format!("{note}\n\n");
    }
    if let Some(proof) = &finding.proof {
        out += &folded_reproduction(proof, escape, MAX_REPRODUCTION_BYTES);
        out += "\n\n";
    }
    for other in &finding.other_reports {
        out += &format!("{}\n\n", escape(&other.to_string()));
    }
    if let Some(note) = &finding.note {
        out += &format!("Note: {}\n\n", escape(note));
    }
    for line in debate_lines(finding) {
        out += &format!("- {}\n\n", escape(&line));
    }
    out += &format!("`{}`: {}\n", finding.id, escape(&finding_details(finding)));
    out
}

fn trade_offs(report: &Report) -> String {
    let mut out = String::new();
    for group in listed_trade_offs(report).chunk_by(|a, b| a.state == b.state) {
        out += &format!("\n## {}\n\n", group[0].state.title());
        for entry in group {
            let summary = format!("{}, `{}`: {}", entry.place, entry.finding, entry.summary());
            out += &format!("- {}\n", escape(&summary));
            for (name, path) in entry.position_histories() {
                out += &format!("  - {}\n", escape(&format!("{name}, round {path}")));
            }
        }
    }
    out
}

/// The hunks that are not clear, with a column for the vote of each reviewer that has one.
fn hunk_table(report: &Report) -> String {
    let Some(first_hunk) = report.hunks.first() else {
        return String::new();
    };
    let voters: Vec<_> = report
        .reviewers
        .iter()
        .map(|reviewer| &reviewer.name)
        .filter(|name| first_hunk.votes.contains_key(*name))
        .collect();
    let mut header = vec!["Hunk", "State"];
    header.extend(voters.iter().map(|name| name.as_str()));
    let mut rows = Vec::new();
    for hunk in &report.hunks {
        if hunk.state == HunkState::Clear {
            continue;
        }
        let escalated = if hunk.escalated { ", needs you" } else { "" };
        let mut row = vec![hunk.location(), format!("{}{escalated}", hunk.state)];
        for name in &voters {
            let vote = hunk.votes.get(*name).map(ToString::to_string);
            row.push(vote.unwrap_or_default());
        }
        rows.push(row);
    }
    table("Hunks that need attention", &header, &rows)
}

fn reviewer_table(report: &Report) -> String {
    let mut rows = Vec::new();
    for reviewer in &report.reviewers {
        let model = reviewer.model.as_ref().unwrap_or(&reviewer.agent);
        let label = status_label(reviewer.status);
        let status = match &reviewer.detail {
            Some(detail) => format!("{label}: {detail}"),
            None => label.to_owned(),
        };
        rows.push(vec![
            reviewer.name.to_string(),
            model.clone(),
            reviewer.pack.clone(),
            status,
            reviewer.cost_summary(),
        ]);
    }
    table(
        "Reviewers",
        &["Name", "Model", "Pack", "Status", "Usage"],
        &rows,
    )
}

/// A section with a list. Empty if there are no items.
fn list(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items
        .into_iter()
        .map(|item| format!("- {}\n", escape(&item)))
        .collect();
    if items.is_empty() {
        return String::new();
    }
    format!("\n## {title}\n\n{items}")
}

/// A section with a table. Empty if there are no rows.
fn table(title: &str, header: &[&str], rows: &[Vec<String>]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut out = format!(
        "\n## {title}\n\n| {} |\n|{}\n",
        header.join(" | "),
        "---|".repeat(header.len())
    );
    for row in rows {
        let cells: Vec<String> = row.iter().map(|cell| escape(cell)).collect();
        out += &format!("| {} |\n", cells.join(" | "));
    }
    out
}

/// `text` on one line, with all Markdown syntax escaped, except for simple code spans.
fn escape(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let mut out = String::new();
    let mut rest = text.trim();
    while let Some(c) = rest.chars().next() {
        // Right after another backtick, a span would merge with it.
        if !out.ends_with('`')
            && let Some(span) = leading_code_span(rest)
        {
            out.push_str(span);
            rest = &rest[span.len()..];
            continue;
        }
        let is_inline_syntax = "\\`*_[]<>|&~".contains(c);
        let starts_a_block = out.is_empty() && "#-+=".contains(c);
        if is_inline_syntax || starts_a_block {
            out.push('\\');
        }
        out.push(c);
        rest = &rest[c.len_utf8()..];
    }
    out
}

/// The code span that `text` begins with, including its backticks, if it is safe to keep. A `|`
/// would end a table's cell even inside a span.
fn leading_code_span(text: &str) -> Option<&str> {
    let (code, after) = text.strip_prefix('`')?.split_once('`')?;
    if code.is_empty() || code.contains('|') || after.starts_with('`') {
        return None;
    }
    Some(&text[..code.len() + 2])
}
