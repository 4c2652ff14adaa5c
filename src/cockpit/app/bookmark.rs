//! Saving the cursor's position on exit, and going back to it on the next visit.

use crate::cockpit::panes::diff::{Block, Position, RowKey};
use crate::cockpit::state::State;
use crate::model::Bookmark;

pub fn at_cursor(state: &State) -> Option<Bookmark> {
    let diff = &state.panes.diff;
    let cursor = diff.cursor_row()?;
    let hunk = diff.hunk()?;

    // The cursor may be on a card, so this takes the nearest line at or above it.
    let code = (0..=cursor.at.row)
        .rev()
        .find_map(|row| cursor.layout.code_lines(row).next());
    let mut hunk_lines = cursor.layout.lines.iter().filter(|line| line.is_in_hunk);
    let line = code.and_then(|code| hunk_lines.position(|line| std::ptr::eq(line, code)));

    let index = &state.model.review.index;
    Some(Bookmark {
        hunk: index.hunk(hunk).id,
        line: line.unwrap_or(usize::MAX),
        row: diff.y,
        fallback: Some((index.file(hunk).path.clone(), index.hunk(hunk).new_start)),
    })
}

/// Goes to the bookmarked hunk or, if that has changed, to the nearest one in its file.
pub fn restore(state: &mut State, bookmark: &Bookmark) {
    let index = &state.model.review.index;
    let diff = &mut state.panes.diff;
    let nearest = || {
        let (path, line) = bookmark.fallback.as_ref()?;
        let in_file = index.all().filter(|hunk| index.file(*hunk).path == *path);
        in_file.min_by_key(|hunk| index.hunk(*hunk).new_start.abs_diff(*line))
    };
    let Some(hunk) = index.number(bookmark.hunk).or_else(nearest) else {
        return;
    };
    let Some(block) = diff.outline.position(Block::Hunk(hunk)) else {
        return;
    };

    let layout = diff.layout(&state.model, block);
    let row = layout.lines.get(bookmark.line).and_then(|code| {
        let (side, number) = code.address();
        let key = RowKey::Line(side, number, 0);
        diff.unfold_row(&state.model, block, &key);
        diff.layout(&state.model, block).row_of(&key)
    });
    let position = Position {
        block,
        row: row.unwrap_or(0),
    };
    diff.place_cursor(&state.model, position, bookmark.row);
}
