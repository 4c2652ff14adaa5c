//! Draws the rows of the diff that are on screen, and the margins beside them.

mod code;
mod fold;
mod headers;
mod scrollbar;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::cards::CardRow;
use super::layout::Row;
use super::{Block, CardId, DiffPane, VisibleRow};
use crate::change::is_pure_rename;
use crate::cockpit::panes::DrawContext;
use crate::cockpit::render::{Painter, rows, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::Severity;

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
            (Row::Fold(row), _) => {
                let gutter = diff.geometry.gutter_width(visible.layout.digits);
                fold::draw(model, &mut painter, row, gutter)
            }
            (Row::FileHeader, Block::File(file)) => {
                headers::draw_file(diff, model, &mut painter, file)
            }
            (&Row::HunkHeader { skipped, is_folded }, Block::Hunk(hunk)) => {
                headers::draw_hunk(model, &mut painter, hunk, skipped, is_folded)
            }
            (Row::Note(line), _) => painter.spans(&line.spans),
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
        && visible
            .code_lines()
            .all(|code| !code.is_in_hunk && code.former_number.is_none());
    let index = model.shown().index;
    let hunk = match visible.block {
        // The one row of a renamed file stands for its hunk too.
        Block::File(file) if is_pure_rename(&index.files()[file]) => index.of_file(file).next(),
        block => block.hunk(),
    };
    match hunk.and_then(|hunk| model.shown().known_hunk_state(hunk)) {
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
    let hunk = visible.block.hunk()?;
    let shown = model.shown();
    shown
        .findings_on(hunk)
        .into_iter()
        .filter(|finding| {
            finding.mark.is_none_or(|mark| mark.is_acceptance()) && model.shows(finding)
        })
        .filter(|finding| {
            let places = shown.places_in(finding, hunk);
            places
                .iter()
                .any(|place| visible.code_lines().any(|code| code.is_within(place)))
        })
        .map(|finding| finding.severity)
        .max()
}

/// The card that a key would act on has a heavy border.
fn draw_card(diff: &DiffPane, context: &DrawContext, painter: &mut Painter, card: &CardRow) {
    let is_selected = match &card.id {
        CardId::Finding(id) => context.selected_finding == Some(id),
        id => context.selected_finding.is_none() && diff.card_at_cursor() == Some(id),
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
    if !card.is_last || !card.content.spans.is_empty() {
        painter.skip(1);
        painter.spans(&card.content.spans);
        painter.skip(1);
    }
    painter.fill(fill, border);
}
