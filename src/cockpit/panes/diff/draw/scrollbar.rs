//! The scrollbar. It uses the outline's estimates, so no block is laid out for it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::cockpit::panes::diff::{DiffPane, VisibleRow};
use crate::cockpit::render::{Painter, rows};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;

pub fn draw(diff: &DiffPane, model: &ViewModel, buffer: &mut Buffer, area: Rect) {
    let (Some(first), Some(last)) = (diff.visible.first(), diff.visible.last()) else {
        return;
    };
    let offsets = diff.outline.offsets();
    let cells = usize::from(area.height);
    let total_lines = offsets.last().copied().unwrap_or(0).max(1);
    let cell_of = |visible: &VisibleRow, row: usize| {
        let start = offsets[visible.at.block];
        let lines = offsets[visible.at.block + 1] - start;
        let line = start + lines * row / visible.layout.rows.len();
        (line * cells / total_lines).min(cells.saturating_sub(1))
    };

    let thumb = cell_of(first, first.at.row)..=cell_of(last, last.at.row + 1);
    for (cell, row) in rows(area).enumerate() {
        if thumb.contains(&cell) {
            Painter::new(buffer, row).put("▐", model.theme.style(Role::Border));
        }
    }
}
