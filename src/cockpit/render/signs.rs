//! The sign for each state. Every state has one, so none depends on colour.

use ratatui::text::Span;

use crate::cockpit::theme::{Role, Theme};
use crate::cockpit::view_model::{HeatLevel, ProofState, ViewModel};
use crate::model::{
    CheckState, DebateMessage, Decision, ExecutionResult, FileStatus, Finding, FindingFixStatus,
    FixVerdict, History, HunkState, Mark, Position, ReviewerStatus, Severity, TradeOffState, Vote,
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
pub fn state_bar(state: HunkState) -> &'static str {
    match state {
        HunkState::Flagged => "┃",
        HunkState::Contested => "╏",
        HunkState::Clear => "│",
        HunkState::Unreviewed => "┊",
    }
}

/// A cell of the heat strip.
pub fn heat(level: HeatLevel) -> (&'static str, Role) {
    match level {
        HeatLevel::NotSent => ("·", Role::Border),
        HeatLevel::Clear => ("─", Role::Clear),
        HeatLevel::Waiting => ("░", Role::Border),
        HeatLevel::Unreviewed => ("?", Role::Unreviewed),
        HeatLevel::Flagged => ("█", Role::Flagged),
        HeatLevel::Contested => ("▓", Role::Contested),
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

/// None of these is a circle, so that a test is never taken for a vote.
pub fn proof(state: ProofState) -> (&'static str, Role) {
    match state {
        ProofState::Reproduced => ("✱", Role::Critical),
        ProofState::PreExisting => ("=", Role::Minor),
        ProofState::NotReproduced => ("◇", Role::Dim),
        ProofState::Inconclusive => ("~", Role::Dim),
        ProofState::UnderWay => ("▹", Role::Key),
    }
}

/// Such as " · ✱ reproduced". A fixed finding has none, since its test no longer fails.
pub fn proof_label(theme: &Theme, finding: &Finding) -> Option<Span<'static>> {
    if finding.is_fixed() {
        return None;
    }
    let state = ProofState::of(finding)?;
    let (sign, role) = proof(state);
    Some(theme.span(format!(" · {sign} {}", state.label()), role))
}

pub fn execution(result: ExecutionResult) -> (&'static str, Role) {
    match result {
        ExecutionResult::Passed => ("✓", Role::Clear),
        ExecutionResult::Defect => ("✗", Role::Critical),
        ExecutionResult::Error => ("~", Role::Warning),
    }
}

pub fn fix_verdict(verdict: FixVerdict) -> (&'static str, Role) {
    match verdict {
        FixVerdict::Works => ("✓", Role::Clear),
        FixVerdict::Stands => ("✗", Role::Critical),
        FixVerdict::Incomplete => ("?", Role::Unreviewed),
    }
}

pub fn finding_fix(status: FindingFixStatus) -> (&'static str, &'static str, Role) {
    match status {
        FindingFixStatus::Fixed => ("✓", "fixed", Role::Clear),
        FindingFixStatus::NotFixed => ("✗", "not fixed", Role::Critical),
        FindingFixStatus::Unconfirmed => ("?", "unconfirmed", Role::Unreviewed),
    }
}

pub fn status(status: ReviewerStatus, now: i64) -> (&'static str, Role) {
    const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    match status {
        ReviewerStatus::Running => (SPINNER[(now / 125).rem_euclid(10) as usize], Role::Accent),
        ReviewerStatus::Done => ("✓", Role::Clear),
        ReviewerStatus::Failed => ("✗", Role::Critical),
        ReviewerStatus::OverBudget => ("$", Role::Warning),
        ReviewerStatus::Skipped => ("–", Role::Dim),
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
pub fn history(model: &ViewModel, finding: &Finding) -> Option<Span<'static>> {
    model.review.baseline.as_ref()?;
    let (word, role) = match finding.history {
        _ if finding.is_fixed() => ("fixed", Role::Clear),
        History::New => ("new", Role::Accent),
        History::Unaddressed => ("not fixed", Role::Warning),
        History::Carried => ("from before", Role::Dim),
    };
    Some(Span::styled(format!(" · {word}"), model.theme.style(role)))
}

/// "◆ critical", or "✓ accepted critical".
pub fn severity_and_mark(
    theme: &Theme,
    level: Severity,
    given: Option<Mark>,
) -> Vec<Span<'static>> {
    let bold = |text: String, role: Role| Span::styled(text, theme.style(role).bold());
    match given.map(mark) {
        None => vec![bold(format!("{} {level}", severity(level)), level.into())],
        Some((sign, word, role)) => vec![
            bold(format!("{sign} {word}"), role),
            theme.span(format!(" {level}"), Role::Dim),
        ],
    }
}

pub fn debate_message(message: &DebateMessage) -> (&'static str, Role) {
    match message.stance.position {
        Some(Position::Agree) => ("●", Role::Flagged),
        Some(Position::Compromise) => ("◐", Role::Contested),
        Some(Position::Challenge) => ("○", Role::Clear),
        Some(Position::Pass) => ("·", Role::Dim),
        None => ("✗", Role::Unreviewed),
    }
}

pub fn debate_outcome(outcome: TradeOffState) -> Role {
    match outcome {
        TradeOffState::NeedsPerson => Role::Warning,
        TradeOffState::Disputed => Role::Contested,
        TradeOffState::Resolved => Role::Dim,
    }
}
