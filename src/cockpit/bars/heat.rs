//! The heat strip: the whole change in one row, in reading order, with the user's place in it.
//!
//! Where several hunks share a cell, the worst state wins, so that no problem is averaged away.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use crate::cockpit::render::{Painter, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{ProofState, ViewModel};

pub fn draw(state: &State, buffer: &mut Buffer, area: Rect) {
    let model = &state.model;
    let theme = &model.theme;
    let strip = &state.panes.heat_strip;
    let mut painter = Painter::new(buffer, area);
    painter.spans_at_end(&progress(model), 0);
    painter.skip(1);

    let here = state
        .panes
        .diff
        .block()
        .and_then(|block| strip.cell_of(model, block));
    for (cell, level) in strip.cells().iter().enumerate() {
        let (sign, role) = if strip.is_reproduced(cell) {
            signs::proof(ProofState::Reproduced)
        } else {
            signs::heat(*level)
        };
        if here == Some(cell) {
            painter.put("[", theme.style(Role::Accent));
            painter.put(sign, theme.style(role));
            painter.put("]", theme.style(Role::Accent));
        } else {
            painter.put(sign, theme.style(role));
        }
    }
}

/// Such as "7 need you, 3 done".
fn progress(model: &ViewModel) -> Vec<Span<'static>> {
    if model.review.run.is_none() {
        return Vec::new();
    }
    let theme = &model.theme;
    let needed = match model.queue.needed().len() {
        0 if model.review.panel.is_working() => theme.span(" nothing yet", Role::Dim),
        0 => theme.span(" none needs you", Role::Dim),
        1 => theme.span(" 1 needs you", Role::Accent),
        count => theme.span(format!(" {count} need you"), Role::Accent),
    };
    let done = match model.queue.done_count {
        0 => " ".to_owned(),
        count => format!(", {count} done "),
    };
    vec![needed, theme.span(done, Role::Dim)]
}
