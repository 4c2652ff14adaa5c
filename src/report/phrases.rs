//! The wording that the text and Markdown reports share. Nothing here is escaped yet.

use crate::model::{
    FindingState, FixKind, History, HunkState, Judgement, Proof, Report, ReportFinding,
    ReviewerStatus, Support, TradeOff, one_line, pluralize,
};

/// The heading for findings that failed validation, such as one on a file that is not in the
/// change.
pub(super) const REJECTED_TITLE: &str = "Findings that could not be verified";

/// The sentence that says how many findings the filter hides.
pub(super) fn hidden_by_filter(report: &Report) -> String {
    format!(
        "The filter hides {}.",
        pluralize(report.filtered, "finding")
    )
}

/// A reviewer's status for people. The JSON report has the status under its stored name.
pub(super) fn status_label(status: ReviewerStatus) -> &'static str {
    match status {
        ReviewerStatus::Running => "running",
        ReviewerStatus::Done => "done",
        ReviewerStatus::Failed => "failed",
        ReviewerStatus::Skipped => "skipped",
        ReviewerStatus::OverBudget => "over budget",
    }
}

/// How many hunks are in each state, such as "1 flagged, 2 contested, 24 clear".
pub(super) fn hunk_counts(report: &Report) -> String {
    let states = [
        HunkState::Flagged,
        HunkState::Contested,
        HunkState::Unreviewed,
        HunkState::Clear,
    ];
    let mut parts = Vec::new();
    for state in states {
        let number = report
            .hunks
            .iter()
            .filter(|hunk| hunk.state == state)
            .count();
        if number > 0 {
            parts.push(format!("{number} {state}"));
        }
    }
    if parts.is_empty() {
        "no hunks".into()
    } else {
        parts.join(", ")
    }
}

/// The findings that are shown in full.
pub(super) fn unfixed_findings(report: &Report) -> impl Iterator<Item = &ReportFinding> {
    report
        .findings
        .iter()
        .filter(|finding| finding.fixed_by.is_none())
}

/// A line for each finding that is newly fixed.
pub(super) fn fixed_lines(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in &report.findings {
        if finding.changed
            && let Some(remedy) = finding.fixed_by
        {
            let mut how = remedy.description().to_owned();
            if remedy != FixKind::Tested && finding.proof.as_ref().is_some_and(Proof::shows_defect)
            {
                how += "; the test that showed it has not confirmed that";
            }
            lines.push(format!(
                "{} [{}]: {} ({how})",
                finding.place, finding.id, finding.claim
            ));
        }
    }
    lines
}

/// The trade-offs that get an entry of their own.
pub(super) fn listed_trade_offs(report: &Report) -> Vec<&TradeOff> {
    let all = report.trade_offs.iter();
    all.filter(|entry| entry.is_worth_listing()).collect()
}

/// The debate on a finding and the judge's ruling, a line for each message.
pub(super) fn debate_lines(finding: &ReportFinding) -> Vec<String> {
    let mut lines = Vec::new();
    for message in &finding.debate {
        // Round 0 is the finding as it was raised.
        if message.round > 0 {
            let mut sources = finding.sources.iter();
            let verb = message.verb(sources.any(|source| source.reviewer == message.reviewer));
            let step = if message.is_check {
                "sceptical check".to_owned()
            } else {
                format!("round {}", message.round)
            };
            lines.push(format!(
                "{step}, {} {verb}: {}",
                message.reviewer, message.stance.argument
            ));
        }
    }
    if let Some(ruling) = &finding.ruling {
        let outcome = match ruling.outcome {
            Judgement::Upheld => "upheld it",
            Judgement::Rejected => "rejected it",
            Judgement::Uncertain => "could not decide",
        };
        lines.push(format!(
            "the judge ({}) {outcome}: {}",
            ruling.judge, ruling.root_cause
        ));
    }
    lines
}

/// The facts about a finding, such as "security, found by ann and oli, accepted".
pub(super) fn finding_details(finding: &ReportFinding) -> String {
    let mut names: Vec<&str> = finding
        .sources
        .iter()
        .map(|source| source.reviewer.as_str())
        .collect();
    names.sort_unstable();
    names.dedup();
    let mut text = format!("{}, ", finding.category);
    if let Some(percent) = finding.shown_confidence {
        text += &format!("confidence {percent}%, ");
    }
    let messages = finding.debate.iter();
    let ruling = finding.ruling.as_ref();
    let proof = finding.proof.as_ref();
    text += &Support::new(names, finding.is_from_one_family, messages, ruling, proof).to_string();
    if finding.status != FindingState::Open {
        text += &format!(", {}", finding.status);
    }
    match finding.history {
        History::New => {}
        History::Carried => text += ", first reported in an earlier run",
        History::Unaddressed => text += ", edited but not fixed",
    }
    if let Some(why) = &finding.muted {
        text += &format!(" ({why})");
    }
    if let Some(mark) = finding.mark {
        text += &format!(", {}", mark.past_tense());
    }
    if let Some(reason) = &finding.mark_reason {
        text += &format!(" ({})", one_line(reason, 200));
    }
    if let Some(why) = &finding.reopened {
        text += &format!(", reopened: {why}");
    }
    text
}
