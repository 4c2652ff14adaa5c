//! The row that shows what each reviewer is doing, and what the run has spent.
//!
//! Each reviewer gets only a share of the row. The summary page has a long failure in full.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::cockpit::actions::Action;
use crate::cockpit::render::text::{clip, width};
use crate::cockpit::render::{Painter, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{ProofState, ViewModel};
use crate::model::{
    MAX_FIX_ROUNDS, Panelist, ProofObstacle, ReviewerStatus, abbreviate_number, pluralize,
};
use crate::review::TaskState;

/// After this many seconds without output, a reviewer is shown as quiet.
const QUIET_SECONDS: i64 = 20;
const MAX_DETAIL_WIDTH: usize = 120;

pub fn draw(model: &ViewModel, now: i64, buffer: &mut Buffer, area: Rect) {
    let review = &model.review;
    let theme = &model.theme;
    let mut painter = Painter::new(buffer, area);
    painter.set_base_style(theme.style(Role::Bar));
    if review.run.is_none() {
        painter.put(" choosing reviewers…", theme.style(Role::Dim));
        return;
    }

    let panelists = &review.panel.panelists;
    let names_width: usize = panelists
        .iter()
        .map(|panelist| panelist.name.as_str().len() + 4)
        .sum();
    if let Some((text, role)) = background_work(model, now) {
        painter.spans_at_end(&[theme.span(format!(" {text} "), role)], 0);
    }
    let spent = format!(
        " {} of {} tokens ",
        abbreviate_number(review.panel.charged_tokens),
        abbreviate_number(review.policy.run_tokens)
    );
    painter.spans_at_end(&[theme.span(spent, Role::Dim)], names_width + 24);
    if !review.warnings.is_empty() && !review.scripted {
        let key = model.keymap.label(Action::Summary);
        let notices = format!(" {} ({key}) ", pluralize(review.warnings.len(), "notice"));
        painter.spans_at_end(&[theme.span(notices, Role::Warning)], names_width);
    }

    let details: Vec<String> = panelists
        .iter()
        .map(|panelist| detail(model, panelist, now))
        .collect();
    let detail_width = fair_width(&details, painter.remaining().saturating_sub(names_width));
    for (panelist, detail) in panelists.iter().zip(details) {
        let (status, _) = review.panel.status(panelist);
        let (sign, role) = signs::status(status, now);
        let detail_role = match status {
            ReviewerStatus::Failed | ReviewerStatus::OverBudget => role,
            _ => Role::Dim,
        };
        painter.put(&format!(" {sign} "), theme.style(role));
        painter.put(panelist.name.as_str(), theme.style(Role::Text));
        painter.put(&clip(&detail, detail_width), theme.style(detail_role));
        painter.skip(1);
    }
}

/// What goes on beside the review, or waits for the user. Reviewers' names give way to it.
fn background_work(model: &ViewModel, now: i64) -> Option<(String, Role)> {
    let review = &model.review;
    let key = |action| model.keymap.label(action);
    if let Some(fix) = review.fixes.running() {
        let (spinner, role) = signs::status(ReviewerStatus::Running, now);
        let progress = format!("fix {}/{MAX_FIX_ROUNDS} {}", fix.round, fix.step);
        return Some((
            format!("{spinner} {progress} ({})", key(Action::AgentFix)),
            role,
        ));
    }
    let findings = || review.findings.all();
    let being_tested = findings().filter(|finding| finding.is_being_proved).count();
    if being_tested > 0 {
        let (sign, role) = signs::proof(ProofState::UnderWay);
        return Some((format!("{sign} testing {being_tested}"), role));
    }
    if let Some(fix) = review.fixes.latest() {
        let (sign, role) = signs::fix_verdict(fix.verdict());
        if fix.has_patch_to_take() {
            return Some((
                format!("{sign} patch ready ({})", key(Action::AgentFix)),
                role,
            ));
        }
        if fix.result.is_none() {
            return Some((
                format!("no patch ({})", key(Action::AgentFix)),
                Role::Warning,
            ));
        }
    }
    if review.proofs.obstacle == Some(ProofObstacle::NeedsAgreement)
        && findings().any(|finding| finding.is_outstanding() && finding.proof.is_none())
    {
        return Some((
            format!("tests need your yes ({})", key(Action::Prove)),
            Role::Key,
        ));
    }
    review.fixes.latest()?.applied.as_ref()?;
    Some((format!("applied ({})", key(Action::Patch)), Role::Dim))
}

/// The width to clip `details` to, so that short ones stay whole and long ones are cut alike. It is
/// 0 if there is no room for anything useful.
fn fair_width(details: &[String], available: usize) -> usize {
    let total =
        |limit: usize| -> usize { details.iter().map(|detail| width(detail).min(limit)).sum() };
    let mut limits = 4..=available.min(MAX_DETAIL_WIDTH);
    limits
        .rfind(|limit| total(*limit) <= available)
        .unwrap_or(0)
}

fn detail(model: &ViewModel, panelist: &Panelist, now: i64) -> String {
    let roster = &model.review.panel;
    match roster.status(panelist) {
        (ReviewerStatus::Running, _) => running_detail(model, panelist, now),
        (ReviewerStatus::Done, _) => {
            let Some(work) = roster.activity(&panelist.name) else {
                return String::new();
            };
            let mut detail = elapsed(model, panelist, work.ended_at);
            let tokens = work.usage.weighted_tokens();
            if tokens > 0 {
                detail += &format!(" {}", abbreviate_number(tokens));
            }
            detail
        }
        (ReviewerStatus::Skipped, _) => " skipped".into(),
        (_, reason) => format!(" {}", reason.unwrap_or_default()),
    }
}

fn running_detail(model: &ViewModel, panelist: &Panelist, now: i64) -> String {
    let roster = &model.review.panel;
    let tasks: Vec<_> = roster
        .tasks_of(&panelist.name)
        .map(|(_, task)| &task.state)
        .collect();
    if !tasks.contains(&&TaskState::Running) {
        return " waiting".into();
    }

    let started = roster
        .activity(&panelist.name)
        .and_then(|work| work.started_at);
    let mut detail = elapsed(model, panelist, Some(now));
    if tasks.len() > 1 {
        let finished = tasks.iter().filter(|state| !state.is_open()).count();
        detail += &format!(" {finished}/{}", tasks.len());
    }

    let activity = model.activity.get(&panelist.name);
    let last_seen = activity.map(|activity| activity.last_seen).max(started);
    let quiet_seconds = (now - last_seen.unwrap_or(now)) / 1000;
    if quiet_seconds >= QUIET_SECONDS {
        detail += &format!(" quiet for {quiet_seconds}s");
    }
    if let Some(activity) = activity {
        detail += format!(" {}", activity.description).trim_end();
    }
    detail
}

/// All the time that a reviewer has worked up to `end`, in reviews and in debates.
///
/// Linters and rules are usually instant, so their time shows only from a minute on.
fn elapsed(model: &ViewModel, panelist: &Panelist, end: Option<i64>) -> String {
    let Some(work) = model.review.panel.activity(&panelist.name) else {
        return String::new();
    };
    let (Some(start), Some(end)) = (work.started_at, end) else {
        return String::new();
    };
    let seconds = (work.earlier_millis + (end - start).max(0)) / 1000;
    if seconds >= 60 {
        format!(" {}m{:02}s", seconds / 60, seconds % 60)
    } else if panelist.is_voter {
        format!(" {seconds}s")
    } else {
        String::new()
    }
}
