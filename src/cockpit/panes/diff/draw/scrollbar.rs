//! The scrollbar, which is also a map: each cell shows the worst state among the hunks that it
//! stands for. It uses the outline's estimates, so no block is laid out for it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::cockpit::panes::diff::{DiffPane, VisibleRow};
use crate::cockpit::render::{Painter, rows, signs};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::model::HunkState;

pub fn draw(diff: &DiffPane, model: &ViewModel, buffer: &mut Buffer, area: Rect) {
    let (Some(first), Some(last)) = (diff.visible.first(), diff.visible.last()) else {
        return;
    };
    let offsets = diff.outline.offsets();
    let cells = usize::from(area.height);
    let total_lines = offsets.last().copied().unwrap_or(0).max(1);
    let cell_of = |line: usize| (line * cells / total_lines).min(cells.saturating_sub(1));

    let mut worst_states = vec![None; cells.max(1)];
    if model.review.run.is_some() {
        for (index, block) in diff.outline.blocks().iter().enumerate() {
            let state = block.hunk().and_then(|hunk| model.known_hunk_state(hunk));
            if matches!(state, None | Some(HunkState::Clear)) {
                continue;
            }
            for worst in
                &mut worst_states[cell_of(offsets[index])..=cell_of(offsets[index + 1] - 1)]
            {
                *worst = state.max(*worst);
            }
        }
    }

    let line_of = |visible: &VisibleRow, row: usize| {
        let start = offsets[visible.at.block];
        let lines = offsets[visible.at.block + 1] - start;
        start + lines * row / visible.layout.rows.len()
    };
    let thumb = cell_of(line_of(first, first.at.row))..=cell_of(line_of(last, last.at.row + 1));
    for ((cell, state), row) in worst_states.into_iter().enumerate().zip(rows(area)) {
        let sign = if thumb.contains(&cell) {
            "█"
        } else {
            state.map_or(" ", signs::state_bar)
        };
        let role = state.map_or(Role::Border, Role::from);
        Painter::new(buffer, row).put(sign, model.theme.style(role));
    }
}
