//! The blocks of the diff that are not code: the heading of a chapter, and the end of the scroll.

use ratatui::text::Line;

use super::outline::Outline;
use crate::change::Chapter;
use crate::cockpit::actions::Action;
use crate::cockpit::details::{history, overview};
use crate::cockpit::render::{TextBuilder, markdown, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{QueueItem, ViewModel};
use crate::model::pluralize;

/// The row that opens a chapter. The model's sentence on it takes no row of its own, so that its
/// arrival moves nothing.
pub fn chapter_heading(model: &ViewModel, chapter: Chapter) -> Line<'static> {
    let theme = &model.theme;
    let mut spans = vec![theme.span(format!("━━ {}", chapter.title()), Role::Accent)];
    if let Some(totals) = model.shown().totals.chapters.get(&chapter) {
        spans.extend(overview::chapter_size(model, totals));
    }
    if model.shown_part().is_none()
        && let Some(part) = overview::chapter_summaries(model, chapter).first()
    {
        spans.push(
            theme
                .span("  AI: ", Role::Dim)
                .style(theme.style(Role::Dim).italic()),
        );
        spans.extend(markdown::one_line(theme, &part.text, Role::Dim));
    }
    spans.into()
}

/// The end of the change or of the queue: what is left to do, and the decision with its reasons.
pub fn end(model: &ViewModel, outline: &Outline, width: usize) -> Vec<Line<'static>> {
    let mut out = TextBuilder::new(&model.theme, width);
    let review = &model.review;
    if let Some(diff) = model.shown().history_diff() {
        out.text(&history::ending(model, diff), Role::Dim);
        let needed = model.queue.needed().len();
        if needed > 0 {
            let count = pluralize(needed, "item");
            out.text(
                &format!("The whole change has {count} left for you."),
                Role::Accent,
            );
        }
        return out.lines;
    }
    if review.index.files().is_empty() {
        out.text("There are no changes here.", Role::Dim);
        return out.lines;
    }
    let Some(outcome) = &model.outcome else {
        out.text("End of the change.", Role::Dim);
        return out.lines;
    };

    let (text, role) = what_is_left(model, outline.queue.is_some());
    out.text(&text, role);

    let (decision, role) = signs::decision(outcome.decision, review.panel.is_working());
    let main_reason = outcome.reasons.first().map_or("", String::as_str);
    out.text(&format!("{decision}: {main_reason}"), role);
    for hole in outcome.holes.iter().filter(|hole| *hole != main_reason) {
        out.bullet(hole, Role::Unreviewed);
    }
    if let Some(step) = next_step(model) {
        out.text(&step, Role::Dim);
    }
    out.lines
}

fn what_is_left(model: &ViewModel, is_in_triage: bool) -> (String, Role) {
    let end = if is_in_triage { "queue" } else { "change" };
    let next_key = model.keymap.label(Action::Next);
    match model.queue.needed() {
        [] if model.review.panel.is_working() => (
            "Nothing needs you yet. Reviewers are still at work.".into(),
            Role::Accent,
        ),
        [] => ("✓ Triage is done: the queue is empty.".into(), Role::Clear),
        [QueueItem::Holes, ..] => ("This review has holes.".into(), Role::Accent),
        items => {
            let count = pluralize(items.len(), "item");
            (
                format!("End of the {end}, with {count} left for you. {next_key} goes there."),
                Role::Accent,
            )
        }
    }
}

fn next_step(model: &ViewModel) -> Option<String> {
    let key = |action| model.keymap.label(action);
    if model.queue.needed().contains(&QueueItem::Holes) {
        return Some(format!(
            "{} runs a reviewer again. {} goes on with the holes as they are.",
            key(Action::Rerun),
            key(Action::HunkSeen)
        ));
    }
    if !model.queue.needed().is_empty() || model.review.panel.is_working() {
        return None;
    }

    let mut steps = Vec::new();
    let nits = model.queue.with_nits().len();
    if nits > 0 {
        let count = pluralize(nits, "minor finding");
        steps.push(format!("{} goes through {count}.", key(Action::Next)));
    }
    if model.has_accepted_findings() {
        let key = key(Action::AgentFix);
        steps.push(format!(
            "Press {key} to have an agent fix what you accepted."
        ));
    }
    if model.review.info.pull.is_some() {
        steps.push(format!("{} posts your review.", key(Action::Submit)));
    } else if model
        .review
        .findings
        .all()
        .any(|finding| finding.is_outstanding())
    {
        steps.push(format!(
            "{} copies a task for the author.",
            key(Action::Fix)
        ));
    }
    Some(steps.join(" "))
}
