//! Marking hunks as seen while a part of the history is on screen.
//!
//! A seen mark belongs to a hunk of the whole change, which may have lines from several commits or
//! revisions. So it is stored only once the user has marked each of those lines somewhere.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use crate::cockpit::panes::diff::Block;
use crate::cockpit::state::{AfterWrite, State, UndoStep};
use crate::cockpit::view_model::{HistoryDiff, ViewModel};
use crate::model::{Annotation, DiffLine, LineKind, Side, pluralize};

/// Toggles whether `hunk` has been read or, for `None`, the whole file at the cursor.
pub fn toggle(state: &mut State, hunk: Option<usize>) {
    let model = &state.model;
    let (Some(part), Some(file)) = (model.shown_part(), state.panes.diff.file(model)) else {
        return state.inform("There is no hunk here; move the cursor to one first");
    };
    let shown = model.shown();
    let hunks = hunk.map_or(shown.index.of_file(file), |hunk| hunk..hunk + 1);
    if hunks.is_empty() {
        return state.inform("This file has no changed lines to mark as seen");
    }
    let seen = !hunks.clone().all(|hunk| shown.is_seen(hunk));
    let mut in_review = BTreeSet::new();
    for hunk in hunks.clone() {
        in_review.extend(shown.overlap(hunk).hunks);
    }

    for hunk in hunks.clone() {
        if seen {
            state.model.history.read_hunks.insert((part, hunk));
        } else {
            state.model.history.read_hunks.remove(&(part, hunk));
        }
    }
    let model = &state.model;
    in_review.retain(|hunk| model.review.is_seen(*hunk) != seen);
    let candidates = in_review.len();
    if seen {
        in_review.retain(|hunk| has_been_read(model, *hunk));
    }
    if in_review.len() < candidates {
        state.inform(
            "Read here. It is not marked as seen in the whole change, which has more lines in \
             this hunk",
        );
    }
    fold_and_move_on(state, file, hunks, seen);

    let index = &state.model.review.index;
    let ids: Vec<_> = in_review.iter().map(|hunk| index.hunk(*hunk).id).collect();
    if !ids.is_empty() {
        let undo = UndoStep {
            description: format!("the seen mark on {}", pluralize(ids.len(), "hunk")),
            annotations: vec![Annotation::Seen {
                hunks: ids.clone(),
                seen: !seen,
            }],
            finding: None,
        };
        let annotation = Annotation::Seen { hunks: ids, seen };
        state.store(vec![annotation], Some(undo), AfterWrite::Seen(None));
    }
}

fn fold_and_move_on(state: &mut State, file: usize, hunks: Range<usize>, seen: bool) {
    let model = &state.model;
    let diff = &mut state.panes.diff;
    diff.rearrange(model, |pane| {
        pane.outline.file_folds.remove(&file);
        pane.outline
            .hunk_folds
            .retain(|hunk, _| !hunks.contains(hunk));
    });
    if seen {
        diff.jump(model, true, |block: Block| {
            block.is_file() || block.is_hunk()
        });
        state.panes.follow_cursor(model);
    }
}

/// Whether the user has marked every line that a hunk of the change edits.
fn has_been_read(model: &ViewModel, hunk: usize) -> bool {
    let index = &model.review.index;
    let mut lines = HashSet::new();
    for &(part, read) in &model.history.read_hunks {
        let Some(diff) = model.history.diff(part) else {
            continue;
        };
        let (file, offset) = diff.file_of_hunk(read);
        if file.number_in_change() == Some(index.file_number(hunk)) {
            lines.extend(file.lines_shown_by(offset));
        }
    }
    let is_read = |line: DiffLine| match (line.kind, line.old, line.new) {
        (LineKind::Removed, Some(number), _) => lines.contains(&(Side::Old, number)),
        (LineKind::Added, _, Some(number)) => lines.contains(&(Side::New, number)),
        _ => !index.hunk(hunk).is_file_hunk() || lines.contains(&(Side::New, 0)),
    };
    index.hunk(hunk).lines().all(is_read)
        || model
            .shown()
            .history_diff()
            .is_some_and(|diff| completes_earlier_reading(model, diff, hunk))
}

/// Whether the user had seen the whole file in the earlier revision of `diff`, and has now read all
/// that has changed in `hunk` since.
fn completes_earlier_reading(model: &ViewModel, diff: &HistoryDiff, hunk: usize) -> bool {
    let shown = model.shown();
    let seen = &model.review.annotations.seen;
    let [file] = *diff.files_showing(model.review.index.file_number(hunk)) else {
        return false;
    };
    let earlier = &diff.file(file).compared.earlier_hunks;
    let is_unread = |here: usize| !shown.is_seen(here) && shown.overlap(here).hunks.contains(&hunk);
    diff.comparison.is_current
        && !earlier.is_empty()
        && earlier.iter().all(|id| seen.contains(id))
        && !diff.index.of_file(file).any(is_unread)
}
