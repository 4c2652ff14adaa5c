//! One row for what the user must know about this review, whatever else they are doing.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::cockpit::actions::Action;
use crate::cockpit::render::Painter;
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::Charge;

pub fn draw(model: &ViewModel, buffer: &mut Buffer, area: Rect) {
    let Some(text) = text(model) else { return };
    let mut painter = Painter::new(buffer, area);
    painter.set_base_style(model.theme.style(Role::Bar));
    painter.put_clipped(&format!(" {text}"), model.theme.style(Role::Key));
}

/// The most important thing to say, if there is any.
pub fn text(model: &ViewModel) -> Option<String> {
    let review = &model.review;
    let key = |action| model.keymap.label(action);
    if model.is_superseded {
        return Some(superseded_text(model));
    }
    if !model.is_starting
        && review
            .info
            .pull
            .as_ref()
            .is_some_and(|pull| pull.lacks_details)
    {
        return Some(format!(
            "The threads could not be read, so no review has started. {} tries again.",
            key(Action::Reload)
        ));
    }
    review.run.as_ref()?;

    if review.scripted {
        return Some(
            "DEMO: reviewers and tests are scripted. Nothing runs, and nothing is kept.".into(),
        );
    }
    if !review
        .panel
        .active_panelists()
        .any(|panelist| panelist.is_voter)
    {
        return Some(format!(
            "No AI reviewer ran; `swisscheese doctor` shows how to add one. {} plays a demo.",
            key(Action::Demo)
        ));
    }
    if let Some(text) = over_budget_text(model) {
        return Some(text);
    }
    // A run on a server has no history here, and only knows which of its hunks have changed.
    if let Some(since) = &model.totals.since
        && matches!(model.history.revisions, Some(Err(_)))
    {
        let view = if model.filter.only_changes {
            "shows all"
        } else {
            "shows only the changes"
        };
        return Some(format!("{} {view}. {since}", key(Action::Changes)));
    }
    if review.independent_families(review.panel.active_panelists()) < review.policy.quorum {
        return Some(format!(
            "This panel has too few model families to approve. {} says more.",
            key(Action::Summary)
        ));
    }
    None
}

fn superseded_text(model: &ViewModel) -> String {
    let cause = if model.review.info.pull.is_some() {
        "There is a new push"
    } else {
        "The code has changed"
    };
    let effect = if model.review.run.is_some() {
        "reviews what is new"
    } else {
        "opens the new one"
    };
    let key = model.keymap.label(Action::Reload);
    format!("{cause}: {key} {effect}. This is the revision before it.")
}

fn over_budget_text(model: &ViewModel) -> Option<String> {
    let review = &model.review;
    let limit = review
        .panel
        .over_budget_tasks()
        .map(|(_, limit)| limit)
        .min()?;
    let run_cap = Charge {
        tokens: review.policy.run_tokens,
        usd: review.policy.run_usd,
    };
    if limit.is_per_run()
        && let Some(cap) = limit.amount_of(run_cap)
    {
        let key = model.keymap.label(Action::RaiseCap);
        return Some(format!(
            "The cap of {} left work undone. {key} raises it and goes on.",
            limit.format_amount(cap)
        ));
    }
    Some(format!(
        "The budget {limit} left work undone. Raise it in config.toml."
    ))
}
