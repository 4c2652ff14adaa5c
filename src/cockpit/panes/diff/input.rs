//! What the motion keys and the mouse do in the diff.

use super::{DiffPane, Position};
use crate::cockpit::panes::{PaneInput, PaneResponse};
use crate::cockpit::view_model::ViewModel;

const SIDEWAYS_COLUMNS: usize = 8;

pub fn handle(diff: &mut DiffPane, input: PaneInput, model: &ViewModel) -> PaneResponse {
    match input {
        PaneInput::Move { rows, forward } => {
            move_cursor(diff, model, rows, forward);
            PaneResponse::CursorMoved
        }
        PaneInput::Sideways { .. } if diff.geometry.wraps => PaneResponse::LinesAreWrapped,
        PaneInput::Sideways { right } => {
            diff.scroll_x = if right {
                diff.scroll_x + SIDEWAYS_COLUMNS
            } else {
                diff.scroll_x.saturating_sub(SIDEWAYS_COLUMNS)
            };
            PaneResponse::Handled
        }
        PaneInput::Fold => {
            diff.toggle_fold(model);
            PaneResponse::Handled
        }
        // The last column is the scrollbar.
        PaneInput::Click {
            row,
            is_last_column: true,
            ..
        } => {
            let last_row = diff.height.saturating_sub(1).max(1);
            diff.go_to_fraction(model, row as f64 / last_row as f64);
            PaneResponse::CursorMoved
        }
        PaneInput::Click { row, is_drag, .. } => click(diff, model, row, is_drag),
    }
}

fn move_cursor(diff: &mut DiffPane, model: &ViewModel, rows: usize, forward: bool) {
    match rows {
        usize::MAX if forward => {
            diff.follows_end = !model.is_loaded();
            diff.go_to_bottom(model);
        }
        usize::MAX => diff.place_cursor(model, Position::default(), 0),
        0 | 1 => diff.step(model, forward),
        _ => diff.scroll(model, rows, forward),
    }
}

/// A click moves the cursor, and a drag selects from where the cursor was.
fn click(diff: &mut DiffPane, model: &ViewModel, row: usize, is_drag: bool) -> PaneResponse {
    let Some(target) = diff.visible.get(row).map(|visible| visible.at) else {
        return PaneResponse::Handled;
    };
    if !is_drag {
        diff.selection = None;
    } else if diff.selection.is_none() {
        diff.selection = Some(diff.cursor);
    }
    diff.place_cursor(model, target, row);
    PaneResponse::CursorMoved
}
