//! The report for a terminal or a log.

use crossterm::style::{Attribute, Color, Stylize};

use super::phrases::{
    REJECTED_TITLE, debate_lines, finding_details, fixed_lines, hidden_by_filter, hunk_counts,
    listed_trade_offs, status_label, unfixed_findings,
};
use super::reproduction::{suggestion_note, summary_lines};
use crate::model::{
    Decision, FindingState, Report, ReportFinding, ReviewerStatus, Severity, Vote, one_line,
    pluralize, printable,
};

pub fn text(report: &Report, coloured: bool) -> String {
    let mut page = Page {
        out: String::new(),
        coloured,
    };
    page.header(report);
    for finding in unfixed_findings(report) {
        page.finding(finding);
    }
    if report.filtered > 0 {
        page.out += &format!("\n{}\n", hidden_by_filter(report));
    }
    page.section("Fixed", &fixed_lines(report));
    page.trade_offs(report);
    page.section("Comments", &comment_lines(report));
    page.section(REJECTED_TITLE, &rejection_lines(report));
    page.section("Hunks that need you", &escalated_lines(report));
    page.section("Reviewers", &reviewer_lines(report));
    page.section("Warnings", &report.warnings);
    page.decision(report);
    page.resume_hint(report);
    page.out
}

/// The text that is being written. Whatever comes from a change or a model goes through
/// [`Self::bold`] or [`Self::lines`], which replace control characters.
struct Page {
    out: String,
    coloured: bool,
}

impl Page {
    fn header(&mut self, report: &Report) {
        let change = &report.change;
        self.bold(
            &format!("{} ({})", one_line(&change.title, 200), change.scope),
            Color::Reset,
        );
        self.out += &format!(
            "\n{}; {}",
            pluralize(report.files.len(), "file"),
            hunk_counts(report)
        );
        if let Some(run) = &report.run {
            self.out += &format!("; run {run}");
        }
        self.out.push('\n');
        if let Some(since) = &report.since {
            self.out += &format!("{since}\n");
        }
    }

    fn finding(&mut self, finding: &ReportFinding) {
        let colour = match finding.severity {
            Severity::Critical if finding.standing => Color::Red,
            Severity::Warning if finding.standing => Color::Yellow,
            _ => Color::Reset,
        };
        self.out.push('\n');
        self.bold(&finding.severity.to_string().to_uppercase(), colour);
        self.out.push(' ');
        let mut heading = one_line(&format!("{} [{}]", finding.location(), finding.id), 400);
        if let Some(mark) = finding.mark {
            heading += &format!(" ({})", mark.past_tense());
        } else if finding.status != FindingState::Open {
            heading += &format!(" ({})", finding.status);
        }
        self.lines(0, &heading);
        self.lines(2, &finding.claim);
        self.lines(4, &finding.evidence);
        if let Some(code) = finding.suggested_code() {
            for line in code.lines() {
                self.lines(4, &format!("+ {line}"));
            }
        }
        if let Some(note) = suggestion_note(finding) {
            self.lines(4, note);
        }
        self.proof(finding);
        for other in &finding.other_reports {
            self.lines(2, &other.to_string());
        }
        if let Some(note) = &finding.note {
            self.lines(2, &format!("Note: {note}"));
        }
        for line in debate_lines(finding) {
            self.lines(4, &line);
        }
        self.lines(2, &finding_details(finding));
        if finding.shown_confidence.is_some() {
            self.lines(4, &finding.confidence_reason);
        }
    }

    /// The outcome of the reproduction. Its files would crowd out the findings, so they are named.
    fn proof(&mut self, finding: &ReportFinding) {
        let Some(proof) = &finding.proof else {
            return;
        };
        for (index, line) in summary_lines(proof).iter().enumerate() {
            self.lines(if index == 0 { 2 } else { 4 }, line);
        }
        if proof.reproduction.can_run() {
            let command = one_line(&proof.reproduction.command_line(), 200);
            self.lines(4, &format!("$ {command}"));
            let id = &finding.id;
            self.lines(
                4,
                &format!("`swisscheese prove {id}` shows the test, and runs it again."),
            );
        }
    }

    fn trade_offs(&mut self, report: &Report) {
        for group in listed_trade_offs(report).chunk_by(|a, b| a.state == b.state) {
            let mut lines = Vec::new();
            for entry in group {
                lines.push(format!(
                    "{} [{}]: {}",
                    entry.place,
                    entry.finding,
                    entry.summary()
                ));
                for (name, path) in entry.position_histories() {
                    lines.push(format!("  {name}  {path}"));
                }
            }
            self.section(group[0].state.title(), &lines);
        }
    }

    fn decision(&mut self, report: &Report) {
        let colour = match report.decision {
            Decision::Block | Decision::RequestChanges => Color::Red,
            Decision::Escalate | Decision::Incomplete => Color::Yellow,
            Decision::Approve => Color::Green,
            Decision::Skipped | Decision::NoFindings => Color::Reset,
        };
        self.heading(&report.decision.to_string().to_uppercase(), colour);
        self.items(&report.reasons);
    }

    fn resume_hint(&mut self, report: &Report) {
        let has_status = |status| {
            report
                .reviewers
                .iter()
                .any(|reviewer| reviewer.status == status)
        };
        let first_step = if has_status(ReviewerStatus::OverBudget) {
            "raise the budget and "
        } else if has_status(ReviewerStatus::Failed) {
            ""
        } else {
            return;
        };
        if let Some(run) = &report.run {
            self.out += &format!(
                "\nTo finish this review, {first_step}run `swisscheese review --resume {run}`.\n"
            );
        }
    }

    /// Writes a heading and its items, or nothing if there are no items.
    fn section(&mut self, title: &str, items: &[String]) {
        if !items.is_empty() {
            self.heading(title, Color::Reset);
            self.items(items);
        }
    }

    fn heading(&mut self, title: &str, colour: Color) {
        self.out.push('\n');
        self.bold(title, colour);
        self.out.push('\n');
    }

    /// Writes each item on one line.
    fn items(&mut self, items: &[String]) {
        for item in items {
            self.lines(2, &item.replace('\n', " "));
        }
    }

    fn bold(&mut self, text: &str, colour: Color) {
        let text = printable(text);
        if self.coloured {
            self.out += &text.with(colour).attribute(Attribute::Bold).to_string();
        } else {
            self.out += &text;
        }
    }

    fn lines(&mut self, indent: usize, text: &str) {
        for line in printable(text).lines() {
            self.out += &format!("{:indent$}{line}\n", "");
        }
    }
}

fn comment_lines(report: &Report) -> Vec<String> {
    report
        .comments
        .iter()
        .map(|comment| format!("{} {}: {}", comment.place, comment.author, comment.text))
        .collect()
}

fn rejection_lines(report: &Report) -> Vec<String> {
    report
        .rejected
        .iter()
        .map(|rejection| {
            format!(
                "[{}] {} from {}: {}",
                rejection.id, rejection.severity, rejection.reviewer, rejection.reason
            )
        })
        .collect()
}

fn escalated_lines(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for hunk in report.hunks.iter().filter(|hunk| hunk.escalated) {
        let mut line = format!(
            "{} {}: {} of {} reviewers report a problem",
            hunk.location(),
            hunk.state,
            hunk.flagging,
            hunk.looked
        );
        let votes = hunk.votes.values();
        let readers = votes.filter(|vote| matches!(vote, Vote::Flagged | Vote::Cleared));
        if readers.count() > hunk.looked {
            line += ", counting each model family once";
        }
        lines.push(line);
    }
    lines
}

fn reviewer_lines(report: &Report) -> Vec<String> {
    let names = report.reviewers.iter().map(|reviewer| &reviewer.name);
    let width = names.map(|name| name.as_str().len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for reviewer in &report.reviewers {
        let mut details = vec![
            reviewer.model.clone().unwrap_or_default(),
            reviewer.cost_summary(),
            reviewer.detail.clone().unwrap_or_default(),
        ];
        details.retain(|detail| !detail.is_empty());
        let mut status = status_label(reviewer.status).to_owned();
        // This label is wider than its column, and would run into the details.
        if reviewer.status == ReviewerStatus::OverBudget && !details.is_empty() {
            status.push(':');
        }
        let line = format!(
            "{:width$}  {status:7} {}",
            reviewer.name,
            details.join("; ")
        );
        lines.push(line.trim_end().to_owned());
    }
    lines
}
