//! The decision with its reasons, who reviewed, and the warnings.

use crate::cockpit::actions::Action;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::Panelist;
use crate::report;
use crate::review::Review;

pub fn write_decision(out: &mut TextBuilder, model: &ViewModel) {
    let review = &model.review;
    let Some(outcome) = &model.outcome else {
        let key = model.keymap.label(Action::Rerun);
        out.text(
            &format!("Nothing has been reviewed yet. {key} starts the review."),
            Role::Dim,
        );
        return;
    };

    let (decision, role) = signs::decision(outcome.decision, review.panel.is_working());
    let mut title = vec![out.span(decision, role)];
    if let Some(run) = &review.run {
        title.push(out.span(format!(" · run {run}"), Role::Dim));
    }
    out.line(title);
    for reason in &outcome.reasons {
        out.bullet(reason, Role::Dim);
    }
    if let Some(since) = &model.totals.since {
        out.bullet(since, Role::Dim);
    }
}

/// Each reviewer's state and cost, and the run's warnings.
pub fn write_panel(out: &mut TextBuilder, model: &ViewModel) {
    let review = &model.review;
    if !review.panel.panelists.is_empty() {
        out.heading("Panel");
    }
    for panelist in &review.panel.panelists {
        write_reviewer(out, review, panelist);
    }

    if !review.warnings.is_empty() {
        out.heading("Warnings");
    }
    for warning in &review.warnings {
        out.bullet(warning, Role::Warning);
    }
}

fn write_reviewer(out: &mut TextBuilder, review: &Review, panelist: &Panelist) {
    let reviewer = report::reviewer(review, panelist);
    let mut details = Vec::new();
    if panelist.is_voter {
        details.push(format!(
            "{}, {} pack",
            reviewer.model.as_ref().unwrap_or(&panelist.agent),
            panelist.pack
        ));
    } else if panelist.judge_only {
        details.push("only judges debates".into());
    } else {
        details.push("reports problems, cannot approve".into());
    }
    if panelist.conditions.sandboxed {
        details.push("sandboxed".into());
    }
    let cost = reviewer.cost_summary();
    if !cost.is_empty() {
        details.push(cost);
    }

    let (status, reason) = review.panel.status(panelist);
    let (sign, role) = signs::status(status, 0);
    out.line([
        out.span(format!("{sign} "), role),
        out.span(panelist.name.as_str(), Role::Heading),
    ]);
    out.indented(2, &details.join(", "), Role::Dim);
    if let Some(reason) = reason {
        out.indented(2, reason, role);
    }
}
