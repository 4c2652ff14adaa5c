//! Moving through the panes, and changing how much of the diff they show.

use std::sync::Arc;

use super::writing::comments;
use super::{selection, triage};
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::highlight::Request;
use crate::cockpit::overlays::{ContextPage, FindingPage, SummaryPage};
use crate::cockpit::panes::diff::{Block, CardId, Whitespace};
use crate::cockpit::panes::{PaneId, PaneInput, PaneResponse};
use crate::cockpit::state::{Effect, State};
use crate::engine::{Command, FileText};

/// Gives `input` to the focused pane, and makes the other panes follow.
pub fn send_to_pane(app: &mut App, input: PaneInput) {
    let state = &mut app.state;
    match state.panes.handle_input(input, &state.model) {
        PaneResponse::Handled | PaneResponse::Ignored => {}
        PaneResponse::CursorMoved => state.panes.follow_cursor(&state.model),
        PaneResponse::GoToTreeRow(row) => state.panes.go_to_tree_row(&state.model, row),
        PaneResponse::GoToFinding(id) => selection::go_to_finding(app, &id),
        PaneResponse::LinesAreWrapped => {
            let key = state.model.keymap.label(Action::Wrap);
            state.inform(format!("Lines are wrapped; {key} unwraps them"));
        }
    }
}

pub fn move_by(app: &mut App, rows: usize, forward: bool) {
    send_to_pane(app, PaneInput::Move { rows, forward });
}

/// Goes to the next or previous block of one kind. `noun` names that kind.
pub fn jump(state: &mut State, forward: bool, noun: &str, is_wanted: fn(Block) -> bool) {
    if state.panes.diff.jump(&state.model, forward, is_wanted) {
        state.panes.follow_cursor(&state.model);
    } else {
        let end = if forward { "last" } else { "first" };
        state.inform(format!("That was the {end} {noun}"));
    }
}

pub fn cycle_focus(app: &mut App, forward: bool) {
    let model = &app.state.model;
    let panes = &mut app.state.panes;
    panes.focus = panes.focus.neighbour(forward);

    let needs_selection =
        panes.focus == PaneId::Findings && panes.findings.selected_index(model).is_none();
    if needs_selection && let Some(first) = model.listed.first().cloned() {
        selection::go_to_finding(app, &first);
    }
}

/// Opens what the cursor is on, or else the selected finding.
pub fn open(app: &mut App) {
    let panes = &mut app.state.panes;
    if panes.focus == PaneId::Diff && panes.diff.is_on_fold(&app.state.model) {
        return send_to_pane(app, PaneInput::Fold);
    }
    let cursor = match panes.focus {
        PaneId::Hunks => {
            panes.focus = PaneId::Diff;
            return;
        }
        PaneId::Diff => panes.diff.cursor_row(),
        PaneId::Findings => None,
    };
    if cursor.is_some_and(|row| row.block.is_note()) {
        app.overlays.open_page(SummaryPage);
        return;
    }
    let is_on_header = cursor.is_some_and(|row| row.at.row == 0);

    match cursor.and_then(|row| row.card()).cloned() {
        Some(CardId::Comment(_)) => comments::open_editor(app),
        Some(CardId::Thread(key)) => triage::open_thread(app, key),
        Some(CardId::Finding(id) | CardId::OtherPlace(id)) => {
            panes.findings.selected = Some(id.clone());
            app.overlays.open_page(FindingPage { id });
        }
        None => match panes.findings.selected.clone() {
            Some(id) => app.overlays.open_page(FindingPage { id }),
            None if is_on_header => send_to_pane(app, PaneInput::Fold),
            None => selection::report_no_selection(&mut app.state),
        },
    }
}

/// Leaves the innermost mode: a selection, a search, a side pane, an answer, a commit or revision,
/// triage, or "only changes".
pub fn back(app: &mut App) {
    let panes = &mut app.state.panes;
    if panes.diff.selection.is_some() {
        panes.diff.selection = None;
    } else if panes.diff.search.is_some() {
        panes.diff.search = None;
    } else if panes.focus != PaneId::Diff {
        panes.focus = PaneId::Diff;
    } else if panes.answer.is_open() {
        panes.answer.topic = None;
    } else if app.state.model.shown_part().is_some() || app.state.model.history.wanted.is_some() {
        app.state.show_whole_change();
    } else if panes.diff.is_in_triage() {
        triage::toggle(app);
    } else if panes.diff.outline.only.is_some() {
        toggle_only_changes(&mut app.state);
    }
}

pub fn toggle_order(state: &mut State) {
    state.model.order.toggle();
    state.model.refresh();
    state.panes.diff.rearrange(&state.model, |_| {});
    if state.model.order.is_by_path() {
        state.inform("Files are in path order");
    } else {
        state.inform("Files are in reading order: code, tests, configuration, docs");
    }
}

pub fn cycle_whitespace(state: &mut State) {
    let key = state.model.keymap.label(Action::Whitespace);
    let notice = match state.panes.diff.cycle_whitespace(&state.model) {
        Whitespace::Hidden => {
            format!("Changes of white space are hidden, even where they matter; {key} shows them")
        }
        Whitespace::Shown => {
            format!("All changes of white space show; {key} folds harmless indentation again")
        }
        Whitespace::WhereItMatters => {
            format!("Changes of white space show where they may matter; {key} hides them")
        }
    };
    state.inform(notice);
}

pub fn toggle_only_changes(state: &mut State) {
    state.model.filter.only_changes = !state.model.filter.only_changes;
    state.panes.diff.apply_only_changes(&state.model);
    state.apply_filter();
}

/// Opens the page with the callers, history and owners of the hunk under the cursor.
pub fn show_context(app: &mut App) {
    let model = &app.state.model;
    let diff = &app.state.panes.diff;
    let first_in_file = || model.shown().index.of_file(diff.file(model)?).next();
    let hunk = diff.hunk().or_else(first_in_file);
    let Some(hunk) = hunk else {
        app.state
            .inform("There is no hunk here; move the cursor to one first");
        return;
    };
    // A commit may be on screen, and context is gathered only for the hunks of the whole change.
    let Some(&hunk) = model.shown().overlap(hunk).hunks.first() else {
        app.state
            .inform("The change no longer has these lines, so they have no context");
        return;
    };
    app.overlays.open_page(ContextPage { hunk });
    app.state.send(Command::ReadContext);
}

/// Shows more unchanged lines, and asks for the file's text if it has not been read yet.
pub fn show_more_lines(state: &mut State, whole_file: bool) {
    let Some(file) = state.panes.diff.file(&state.model) else {
        return;
    };
    let key = state.model.shown().key_of(file);
    match state.model.texts.get(&key) {
        None => {
            // The highlighter's thread reads whole files anyway, and keeps git off the key thread.
            let diff = Arc::clone(&state.model.shown().index.files()[file]);
            state.emit(Effect::Highlighter(Request::Text(key, diff)));
        }
        Some(None) => return warn_of_unreadable_file(state, key),
        Some(Some(_)) => {}
    }

    if whole_file {
        state.panes.diff.toggle_whole_file(&state.model, file);
    } else {
        state.panes.diff.widen(&state.model, file);
    }
}

fn warn_of_unreadable_file(state: &mut State, key: usize) {
    let file = state.model.shown().file_with_key(key);
    let path = file.map_or("this file", |file| &file.path);
    state.warn(format!(
        "Cannot show more of {path}: its old version is not in a repository here"
    ));
}

/// Takes the whole text of a file, or `None` if it cannot be read. `key` is the highlighter's
/// number for the file.
pub fn set_file_text(state: &mut State, key: usize, text: Option<Arc<FileText>>) {
    if text.is_none() {
        warn_of_unreadable_file(state, key);
    }
    state.model.texts.insert(key, text);
    state.panes.diff.refresh(&state.model, |_| true);
}
