//! Showing a part of the change's history in place of the whole change: the diff since the last
//! look, the diff between any two revisions, or one commit.
//!
//! A key only notes what is wanted. It is shown as soon as the engine has read it, which it has
//! usually done ahead.

pub mod seen;

use std::sync::Arc;

use super::view;
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::{CommitsPage, RevisionsPage};
use crate::cockpit::state::State;
use crate::cockpit::view_model::{KnownHistory, Wanted};
use crate::engine::{Command, HistoryPart, HistoryRequest, HistoryUpdate};
use crate::model::pluralize;

/// A list reads the sizes and findings of this many of its entries.
const MAX_DETAILED_ENTRIES: usize = 200;

/// Switches between the whole change and the diff since the last look.
pub fn toggle_changes(state: &mut State) {
    let model = &state.model;
    if matches!(model.shown_part(), Some(HistoryPart::Revisions { .. }))
        || model.history.wanted == Some(Wanted::SinceLastLook)
    {
        state.show_whole_change();
    } else if matches!(model.history.revisions, Some(Err(_))) && model.review.baseline.is_some() {
        // A run on a server still knows which of its hunks have changed.
        view::toggle_only_changes(state);
    } else {
        want(state, Wanted::SinceLastLook);
    }
}

/// Goes to the next or previous commit. From the whole change, that is the first or the last.
pub fn step(state: &mut State, forward: bool) {
    let history = &state.model.history;
    let current = match (history.wanted, state.model.shown_part()) {
        (Some(Wanted::Commit(position)), _) => Some(position),
        (Some(Wanted::Part(HistoryPart::Commit(index))), _)
        | (None, Some(HistoryPart::Commit(index))) => Some(index as isize),
        _ => None,
    };
    let count = history.commits().map(|all| all.step_count() as isize);
    let next = match current {
        None if forward => 0,
        None => -1,
        Some(position) if forward && position != -1 && Some(position + 1) != count => position + 1,
        Some(position) if !forward && position != 0 => position - 1,
        Some(_) => {
            let end = if forward { "last" } else { "first" };
            let key = state.model.keymap.label(Action::Back);
            return state.inform(format!(
                "That was the {end} commit; {key} shows the whole change"
            ));
        }
    };
    want(state, Wanted::Commit(next));
}

/// Lists the commits, or shows the one that `arguments` name by its number or its id.
pub fn choose_commit(app: &mut App, arguments: &[String]) {
    let state = &mut app.state;
    let (Some(commits), [name, ..]) = (state.model.history.commits(), arguments) else {
        let selected = match state.model.shown_part() {
            Some(HistoryPart::Commit(index)) => index,
            _ => 0,
        };
        app.overlays.open_page(CommitsPage { selected });
        return request_listed_commits(state);
    };
    let by_id = || commits.list.iter().position(|one| one.id.starts_with(name));
    match index_named(name, commits.step_count()).or_else(by_id) {
        Some(index) if arguments.len() == 1 => {
            want(state, Wanted::Part(HistoryPart::Commit(index)))
        }
        _ => state.warn(format!(
            "`{}` is not the number or the id of one commit; :commits lists them",
            arguments.join(" ")
        )),
    }
}

/// Lists the revisions, or compares those that `arguments` number. One alone is compared with the
/// revision that is open.
pub fn choose_revisions(app: &mut App, arguments: &[String]) {
    let state = &mut app.state;
    let (Some(revisions), [_, ..]) = (state.model.history.revisions(), arguments) else {
        app.overlays.open_page(RevisionsPage::default());
        return request_listed_revisions(state);
    };
    let count = revisions.list.len();
    let mut indices: Vec<_> = arguments
        .iter()
        .map(|name| index_named(name, count))
        .collect();
    if indices.len() == 1 {
        indices.push(Some(revisions.current));
    }
    match indices[..] {
        [Some(from), Some(to)] if from != to => {
            want(state, Wanted::Part(HistoryPart::Revisions { from, to }));
        }
        _ => state.warn(format!(
            "Give the numbers of two different revisions; this change has {}, and :revisions \
             lists them",
            pluralize(count, "revision")
        )),
    }
}

/// The index that a number from 1 to `count` stands for.
fn index_named(name: &str, count: usize) -> Option<usize> {
    let index = name.parse::<usize>().ok()?.checked_sub(1)?;
    if index < count { Some(index) } else { None }
}

fn request(state: &mut State, request: HistoryRequest) {
    state.send(Command::ReadHistory(request));
}

fn prepare(state: &mut State, part: HistoryPart) {
    if !state.model.history.diffs.contains_key(&part) {
        request(state, HistoryRequest::Prepare(part));
    }
}

fn request_listed_commits(state: &mut State) {
    // Asking for any commit makes the engine list them.
    let count = state
        .model
        .history
        .commits()
        .map_or(1, |all| all.list.len());
    for index in 0..count.min(MAX_DETAILED_ENTRIES) {
        prepare(state, HistoryPart::Commit(index));
    }
}

fn request_listed_revisions(state: &mut State) {
    let count = state
        .model
        .history
        .revisions()
        .map_or(0, |all| all.list.len());
    for index in (0..count).rev().take(MAX_DETAILED_ENTRIES) {
        request(state, HistoryRequest::Details(index));
    }
}

pub fn on_update(app: &mut App, update: HistoryUpdate) {
    let state = &mut app.state;
    let history = &mut state.model.history;
    match update {
        HistoryUpdate::Revisions(revisions) => {
            history.revisions = Some(revisions);
            if app.overlays.page::<RevisionsPage>().is_some() {
                request_listed_revisions(state);
            }
        }
        HistoryUpdate::Commits(commits) => {
            history.commits = Some(commits);
            if app.overlays.page::<CommitsPage>().is_some() {
                request_listed_commits(state);
            }
        }
        HistoryUpdate::Compared(part, comparison) => history.insert(part, comparison),
        HistoryUpdate::Details(index, details) => {
            history.details.insert(index, details);
        }
    }
    if let Some(wanted) = app.state.model.history.wanted {
        app.layout();
        want(&mut app.state, wanted);
    }
}

/// Shows `wanted` if it has been read, and otherwise asks for it.
pub fn want(state: &mut State, wanted: Wanted) {
    let was_waiting = state.model.history.wanted.take().is_some();
    let part = match part_of(&state.model.history, wanted) {
        Ok(Some(part)) => part,
        Ok(None) => {
            if matches!(wanted, Wanted::Commit(_)) {
                request(state, HistoryRequest::Show(HistoryPart::Commit(0)));
            }
            return wait_for(state, wanted);
        }
        Err(reason) => return state.inform(reason),
    };
    match state.model.history.diffs.get(&part) {
        Some(Ok(diff)) => {
            let diff = Arc::clone(diff);
            if was_waiting {
                state.notice = None;
            }
            state.show_history_diff(diff);
            prepare_neighbours(state, part);
        }
        Some(Err(error)) => {
            let title = state.model.history.title(part);
            state.warn(format!("Cannot show {title}: {error}"));
        }
        None => {
            request(state, HistoryRequest::Show(part));
            let is_commit = matches!(part, HistoryPart::Commit(_));
            wait_for(
                state,
                if is_commit {
                    Wanted::Part(part)
                } else {
                    wanted
                },
            );
        }
    }
}

fn wait_for(state: &mut State, wanted: Wanted) {
    state.model.history.wanted = Some(wanted);
    state.inform("Reading the history…");
}

/// Returns `None` until the list that `wanted` refers to has been read. The error says why there
/// is no such diff.
fn part_of(history: &KnownHistory, wanted: Wanted) -> Result<Option<HistoryPart>, String> {
    match (wanted, &history.revisions, &history.commits) {
        (Wanted::Part(part), ..) => Ok(Some(part)),
        (Wanted::SinceLastLook, None, _) | (Wanted::Commit(_), _, None) => Ok(None),
        (Wanted::SinceLastLook, Some(Err(error)), _) | (Wanted::Commit(_), _, Some(Err(error))) => {
            Err(format!("Cannot read the history: {error}"))
        }
        (Wanted::SinceLastLook, Some(Ok(revisions)), _) => match revisions.latest_part() {
            Some(part) => Ok(Some(part)),
            None => Err("There is no earlier revision of this change to compare with".into()),
        },
        (Wanted::Commit(position), _, Some(Ok(commits))) => {
            let count = commits.step_count();
            if count == 0 {
                return Err("This change has no commits".into());
            }
            let index = match usize::try_from(position) {
                Ok(index) => index.min(count - 1),
                Err(_) => count.saturating_add_signed(position),
            };
            Ok(Some(HistoryPart::Commit(index)))
        }
    }
}

fn prepare_neighbours(state: &mut State, part: HistoryPart) {
    let HistoryPart::Commit(index) = part else {
        return;
    };
    let count = state
        .model
        .history
        .commits()
        .map_or(0, |all| all.list.len());
    for neighbour in [index + 1, index.saturating_sub(1), index + 2] {
        if neighbour < count {
            prepare(state, HistoryPart::Commit(neighbour));
        }
    }
}
