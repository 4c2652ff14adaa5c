//! The sign for each state. Every state has one, so none depends on colour.

use ratatui::text::Span;

use crate::cockpit::model::Model;
use crate::cockpit::theme::{Role, Theme};
use crate::model::{
    CheckState, Decision, FileStatus, Finding, History, HunkState, Mark, ReviewerStatus, Severity,
    Vote,
};

pub const UNTESTED: &str = "∅";

pub fn state(state: HunkState) -> &'static str {
    match state {
        HunkState::Flagged => "■",
        HunkState::Contested => "◧",
        HunkState::Clear => "□",
        HunkState::Unreviewed => "?",
    }
}

/// A state as a bar down the side of a hunk.
pub fn heat(state: HunkState) -> &'static str {
    match state {
        HunkState::Flagged => "┃",
        HunkState::Contested => "╏",
        HunkState::Clear => "│",
        HunkState::Unreviewed => "┊",
    }
}

pub fn vote(vote: Vote) -> (&'static str, Role) {
    match vote {
        Vote::Flagged => ("●", Role::Flagged),
        Vote::Cleared => ("○", Role::Clear),
        Vote::Abstained => ("·", Role::Border),
        Vote::Pending => ("…", Role::Dim),
        Vote::Unseen => ("✗", Role::Unreviewed),
    }
}

pub fn status(status: ReviewerStatus, now: i64) -> (&'static str, Role) {
    const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    match status {
        ReviewerStatus::Running => (SPINNER[(now / 125).rem_euclid(10) as usize], Role::Accent),
        ReviewerStatus::Done => ("✓", Role::Clear),
        ReviewerStatus::Failed => ("✗", Role::Critical),
        ReviewerStatus::OverBudget => ("$", Role::Warning),
        ReviewerStatus::Benched => ("–", Role::Dim),
    }
}

pub fn file(status: FileStatus) -> (&'static str, Role) {
    match status {
        FileStatus::Added => ("A", Role::AddedSign),
        FileStatus::Deleted => ("D", Role::RemovedSign),
        FileStatus::Modified => ("M", Role::Dim),
        FileStatus::Renamed => ("R", Role::Heading),
    }
}

pub fn decision(decision: Decision, is_working: bool) -> (String, Role) {
    let role = match decision {
        Decision::Incomplete if is_working => return ("REVIEWING".into(), Role::Minor),
        Decision::Block | Decision::RequestChanges => Role::Flagged,
        Decision::Escalate => Role::Contested,
        Decision::Incomplete => Role::Unreviewed,
        Decision::Approve => Role::Clear,
        Decision::Skipped | Decision::NoFindings => Role::Minor,
    };
    (decision.to_string().to_uppercase().replace('-', " "), role)
}

pub fn check(state: CheckState) -> Role {
    match state {
        CheckState::Failing => HunkState::Flagged.into(),
        CheckState::Running => Role::Dim,
        CheckState::Passing => HunkState::Clear.into(),
    }
}

pub fn severity(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "◆",
        Severity::Warning => "▲",
        Severity::Nit => "•",
        Severity::Question => "?",
    }
}

pub fn mark(mark: Mark) -> (&'static str, &'static str, Role) {
    match mark {
        Mark::Accept => ("✓", "accepted", Role::Clear),
        Mark::Dismiss => ("–", "dismissed", Role::Dim),
        Mark::FalsePositive => ("✗", "false positive", Role::Dim),
        Mark::CausedBug => ("!", "caused a bug", Role::Critical),
    }
}

/// What has become of a finding since the last revision, if there was one.
pub fn course(model: &Model, finding: &Finding) -> Option<Span<'static>> {
    model.review.since.as_ref()?;
    let (word, role) = match finding.history {
        _ if finding.fixed.is_some() => ("fixed", Role::Clear),
        History::New => ("new", Role::Accent),
        History::Unaddressed => ("unaddressed", Role::Warning),
        History::Carried => ("carried", Role::Dim),
    };
    Some(Span::styled(format!(" · {word}"), model.theme.style(role)))
}

/// "◆ critical", or "✓ accepted critical".
pub fn verdict(theme: &Theme, grade: Severity, verdict: Option<Mark>) -> Vec<Span<'static>> {
    match verdict.map(mark) {
        None => vec![Span::styled(
            format!("{} {grade}", severity(grade)),
            theme.style(grade).bold(),
        )],
        Some((sign, word, role)) => vec![
            Span::styled(format!("{sign} {word}"), theme.style(role).bold()),
            Span::styled(format!(" {grade}"), theme.style(Role::Dim)),
        ],
    }
}
