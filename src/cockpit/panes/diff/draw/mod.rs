//! Draws the rows of the diff that are on screen, and the margins beside them.

mod code;
mod headers;
mod scrollbar;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::cards::CardRow;
use super::layout::Row;
use super::{Block, CardId, DiffPane, VisibleRow};
use crate::cockpit::actions::Action;
use crate::cockpit::panes::DrawContext;
use crate::cockpit::render::{Painter, rows, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::{Severity, pluralize};

pub fn draw(diff: &DiffPane, context: &DrawContext, buffer: &mut Buffer) {
    let DrawContext { model, area, .. } = *context;
    headers::draw_title(diff, context, buffer);

    let selected_rows = diff.selected_rows();
    for (visible, row) in diff.visible.iter().zip(rows(area).skip(1)) {
        let is_selected = selected_rows.contains(&visible.at);
        let mut painter = Painter::new(buffer, row);
        // The last column is the scrollbar's.
        painter.take_end(1);
        draw_state_bar(model, &mut painter, visible);
        draw_cursor_column(diff, context, &mut painter, visible, is_selected);

        match (visible.row(), visible.block) {
            (Row::Code { .. }, _) => code::draw(diff, model, &mut painter, visible, is_selected),
            (Row::Card(card), _) => draw_card(diff, context, &mut painter, card),
            (Row::FileHeader, Block::File(file)) => {
                headers::draw_file(diff, model, &mut painter, file)
            }
            (&Row::HunkHeader { skipped, is_folded }, Block::Hunk(hunk)) => {
                headers::draw_hunk(model, &mut painter, hunk, skipped, is_folded)
            }
            (Row::End(line), _) => {
                if let Some((text, role)) = end_message(diff, model, *line) {
                    painter.put_clipped(&format!(" {text}"), model.theme.style(role));
                }
            }
            _ => {}
        }
    }

    let scrollbar_area = Rect {
        x: area.right().saturating_sub(1),
        y: area.y + 1,
        width: area.width.min(1),
        height: area.height.saturating_sub(1),
    };
    scrollbar::draw(diff, model, buffer, scrollbar_area);
}

/// The bar down the side of a hunk. Extra context gets none, because no reviewer was shown it.
fn draw_state_bar(model: &ViewModel, painter: &mut Painter, visible: &VisibleRow) {
    let is_extra_context = matches!(visible.row(), Row::Code { .. })
        && visible.code_lines().all(|code| !code.is_in_hunk);
    match visible
        .block
        .hunk()
        .and_then(|hunk| model.known_hunk_state(hunk))
    {
        Some(state) if !is_extra_context => {
            painter.put(signs::state_bar(state), model.theme.style(state))
        }
        _ => painter.put(" ", Style::new()),
    }
}

fn draw_cursor_column(
    diff: &DiffPane,
    context: &DrawContext,
    painter: &mut Painter,
    visible: &VisibleRow,
    is_selected: bool,
) {
    let (sign, role) = if visible.at == diff.cursor {
        ("▸", context.title_role())
    } else if is_selected {
        ("▌", Role::Accent)
    } else if let Some(severity) = worst_citing(context.model, visible) {
        ("•", severity.into())
    } else {
        (" ", Role::Text)
    };
    painter.put(sign, context.model.theme.style(role));
}

/// The severity of the worst finding that cites this row, and that the user has not turned down.
fn worst_citing(model: &ViewModel, visible: &VisibleRow) -> Option<Severity> {
    model
        .findings_on(visible.block.hunk()?)
        .filter(|finding| {
            finding.mark.is_none_or(|mark| mark.is_acceptance()) && model.shows(finding)
        })
        .filter(|finding| {
            visible
                .code_lines()
                .any(|code| code.is_within(&finding.details().place))
        })
        .map(|finding| finding.severity)
        .max()
}

/// The card that a key would act on has a heavy border.
fn draw_card(diff: &DiffPane, context: &DrawContext, painter: &mut Painter, card: &CardRow) {
    let is_selected = match &card.id {
        CardId::Finding(id) => context.selected_finding == Some(id),
        id => diff.card_at_cursor() == Some(id),
    };
    let [top, middle, bottom] = if is_selected {
        [["┏", "━", "┓"], ["┃", " ", "┃"], ["┗", "━", "┛"]]
    } else {
        [["╭", "─", "╮"], ["│", " ", "│"], ["╰", "─", "╯"]]
    };
    let [left, fill, right] = if card.is_first {
        top
    } else if card.is_last {
        bottom
    } else {
        middle
    };

    let border = context.model.theme.style(card.border);
    painter.skip(card.indent);
    let mut painter = painter.take(card.width);
    painter.put(left, border);
    painter.take_end(1).put(right, border);
    if !card.is_last {
        painter.skip(1);
        painter.spans(&card.content.spans);
        painter.skip(1);
    }
    painter.fill(fill, border);
}

/// One line of the message that ends the triage queue, or that stands in for an empty diff.
fn end_message(diff: &DiffPane, model: &ViewModel, line: usize) -> Option<(String, Role)> {
    let is_working = model.review.panel.is_working();
    let key = |action| model.keymap.label(action);
    let message = match (line, diff.outline.triage_remaining(model)) {
        (0, None) => ("There are no changes here.".into(), Role::Dim),
        (0, Some(0)) if is_working => (
            "Nothing needs you yet. Reviewers are still at work.".into(),
            Role::Accent,
        ),
        (0, Some(0)) => ("✓ Triage is done: no hunk needs you.".into(), Role::Clear),
        (0, Some(remaining)) => {
            let hunks = pluralize(remaining, "hunk");
            (
                format!("End of the queue, with {hunks} above still open."),
                Role::Accent,
            )
        }
        (1, Some(_)) => {
            let outcome = model.outcome.as_ref()?;
            let (decision, role) = signs::decision(outcome.decision, is_working);
            let reason = outcome.reasons.first().map_or("", String::as_str);
            (format!("{decision}: {reason}"), role)
        }
        (2, Some(_)) => {
            let text = match model.open_indices().len() {
                0 => format!(
                    "{} shows all hunks, and {} all the reasons.",
                    key(Action::Triage),
                    key(Action::Summary)
                ),
                open => format!(
                    "{} not marked yet; {} goes there.",
                    pluralize(open, "finding"),
                    key(Action::Next)
                ),
            };
            (text, Role::Dim)
        }
        _ => return None,
    };
    Some(message)
}
