//! Leads the user through the queue. `E` narrows the diff to it, `n` steps through it, and each
//! mark goes on to its next item.

use super::selection;
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::{FindingPage, ThreadPage};
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::{Block, CardId, Position, RowKey};
use crate::cockpit::view_model::{QueueItem, ThreadLocation, ViewModel};
use crate::model::{ThreadKey, pluralize};

/// Enters or leaves triage, which shows only the hunks that need the user.
pub fn toggle(app: &mut App) {
    if app.state.model.shown_part().is_some() {
        app.state.show_whole_change();
        app.state.panes.diff.outline.queue = None;
    }
    let model = &app.state.model;
    let panes = &mut app.state.panes;
    if model.review.run.is_none() && model.is_starting {
        app.state.inform_of_waiting();
    } else if model.review.run.is_none() {
        let message = why_nothing_is_next(model);
        app.state.inform(message);
    } else if panes.diff.is_in_triage() {
        panes
            .diff
            .rearrange(model, |diff| diff.outline.queue = None);
        app.state.inform("Showing the whole change again");
    } else {
        panes.diff.rearrange(model, |diff| {
            diff.outline.queue = Some(model.triage_hunks())
        });
        panes.focus = PaneId::Diff;
        panes.diff.search = None;
        panes.diff.place_cursor(model, Position::default(), 0);
        app.last_visited = None;
        advance(app);
    }
}

/// Goes to the next or previous match during a search, and otherwise through the queue.
pub fn go_to_next(app: &mut App, forward: bool) {
    if app.state.panes.diff.search.is_some() && app.finding_on_page().is_none() {
        app.state.go_to_match(forward);
        return;
    }

    // A part of the history is left only once it has nothing more.
    let mut items = items_on_show(app, true);
    if items.is_empty() {
        items = reachable_items(app, true);
    }
    match neighbour(app, &items, forward) {
        Some(item) => go_to_item(app, item),
        None if app.state.model.is_reviewing() && app.state.model.queue.with_nits().is_empty() => {
            app.state.inform_of_waiting();
        }
        None => {
            let message = why_nothing_is_next(&app.state.model);
            app.state.inform(message);
        }
    }
}

/// Goes on after the user has dealt with an item. Returns whether there is another.
pub fn advance(app: &mut App) -> bool {
    if app.overlays.is_any_taking_text() {
        return false;
    }
    let is_in_triage = app.state.panes.diff.is_in_triage();
    let items = items_on_show(app, !is_in_triage);
    if let Some(item) = neighbour(app, &items, true) {
        go_to_item(app, item);
        return true;
    }

    if is_in_triage {
        // Only this page closes, because a question or the result of a post may wait underneath.
        app.overlays.remove_page::<FindingPage>();
        app.state.panes.diff.go_to_end(&app.state.model);
        app.state.panes.findings.selected = None;
    }
    false
}

/// The items that a step can land on. Outside triage it passes over findings that a filter hides.
fn reachable_items(app: &App, with_nits: bool) -> Vec<QueueItem> {
    let model = &app.state.model;
    let is_in_triage = app.state.panes.diff.is_in_triage();
    let mut items = Vec::new();
    for (index, item) in model.queue.with_nits().iter().enumerate() {
        let is_nit = index >= model.queue.needed().len();
        let is_reachable = if is_nit {
            with_nits && !is_hidden(model, item)
        } else {
            is_in_triage || !is_hidden(model, item)
        };
        if is_reachable {
            items.push(item.clone());
        }
    }
    items
}

/// The reachable items that the diff on screen has.
fn items_on_show(app: &App, with_nits: bool) -> Vec<QueueItem> {
    let model = &app.state.model;
    let mut items = reachable_items(app, with_nits);
    if model.shown_part().is_some() {
        items.retain(|item| match item {
            QueueItem::Finding(id) => {
                let finding = model.review.findings.get(id);
                finding.is_some_and(|finding| model.shown().hunk_of(finding).is_some())
            }
            QueueItem::Thread(key) => shown_hunk_of_thread(model, *key).is_some(),
            QueueItem::UnreadHunk(_) | QueueItem::Holes => false,
        });
    }
    items
}

fn shown_hunk_of_thread(model: &ViewModel, key: ThreadKey) -> Option<usize> {
    match model.shown().locate_thread(model.thread(key)?) {
        ThreadLocation::Hunk(hunk) => Some(hunk),
        ThreadLocation::File(_) | ThreadLocation::Elsewhere => None,
    }
}

fn is_hidden(model: &ViewModel, item: &QueueItem) -> bool {
    let QueueItem::Finding(id) = item else {
        return false;
    };
    model
        .review
        .findings
        .get(id)
        .is_some_and(|finding| !model.shows(finding))
}

/// The item after or before the one that was visited last, wrapping around.
fn neighbour(app: &App, items: &[QueueItem], forward: bool) -> Option<QueueItem> {
    let model = &app.state.model;
    let visited = match &app.last_visited {
        Some(QueueItem::Finding(id)) => Some(QueueItem::Finding(model.current_id(id))),
        other => other.clone(),
    };
    let current = items.iter().position(|item| Some(item) == visited.as_ref());
    let last = items.len().checked_sub(1)?;

    // An item that has been dealt with has left the queue, and the next one has taken its index.
    let vacated = app.last_queue_index;
    let index = match (current, &visited, forward) {
        (_, None, true) => 0,
        (_, None, false) => last,
        (Some(index), _, true) => index + 1,
        (None, _, true) => vacated,
        (Some(index), _, false) => index.checked_sub(1).unwrap_or(last),
        (None, _, false) => vacated.checked_sub(1).unwrap_or(last),
    };

    // The queue is sorted again as findings arrive, so one can turn up behind the user.
    let is_missed =
        |item: &&QueueItem| !app.visited.contains(item) && model.queue.needed().contains(item);
    if forward && let Some(missed) = items.iter().take(index).find(is_missed) {
        return Some(missed.clone());
    }
    items.get(index).or(items.first()).cloned()
}

/// Notes that the user is about to deal with `item`, so that the next step goes on from there.
pub fn remember(app: &mut App, item: QueueItem) {
    let items = items_on_show(app, true);
    app.last_queue_index = items.iter().position(|other| *other == item).unwrap_or(0);
    app.visited.insert(item.clone());
    app.last_visited = Some(item);
}

fn go_to_item(app: &mut App, item: QueueItem) {
    if let QueueItem::Finding(id) = &item {
        // Triage could never be finished if a filter hid a finding that it waits for.
        if is_hidden(&app.state.model, &item) {
            app.state.model.shows_all = true;
            app.state.apply_filter();
        }
        selection::go_to_finding(app, id);
        remember(app, item);
        return;
    }

    app.overlays.remove_page::<FindingPage>();
    let state = &mut app.state;
    if !matches!(item, QueueItem::Thread(_)) {
        state.leave_history_for("What needs you next");
    }
    state.panes.findings.selected = None;
    state.panes.focus = PaneId::Diff;
    match item {
        QueueItem::UnreadHunk(hunk) => state.panes.diff.show_hunk(&state.model, hunk),
        QueueItem::Thread(key) => go_to_thread(app, key),
        QueueItem::Holes | QueueItem::Finding(_) => state.panes.diff.go_to_end(&state.model),
    }
    remember(app, item);
}

fn go_to_thread(app: &mut App, key: ThreadKey) {
    let state = &mut app.state;
    if state.model.hunk_of_thread(key).is_some()
        && shown_hunk_of_thread(&state.model, key).is_none()
    {
        state.leave_history_for("This thread");
    }
    match shown_hunk_of_thread(&state.model, key) {
        Some(hunk) => {
            let card = RowKey::Card(CardId::Thread(key));
            state.panes.diff.go_to(&state.model, hunk, &card);
        }
        // Its line is not in the diff, so it is shown in full.
        None => open_thread(app, key),
    }
}

/// Shows a thread in full. Having been read, it leaves the queue.
pub fn open_thread(app: &mut App, key: ThreadKey) {
    remember(app, QueueItem::Thread(key));
    app.overlays.open_page(ThreadPage { key });
    app.state.model.acknowledge_thread(key);
    app.stale.review = true;
}

/// Takes the holes or the thread under the cursor out of the queue, and goes on. Returns false if
/// the cursor is on neither.
pub fn acknowledge(app: &mut App) -> bool {
    let diff = &app.state.panes.diff;
    let item = match (diff.block(), diff.card_at_cursor()) {
        // The end of a part of the history does not list the holes.
        (Some(Block::End), _) if app.state.model.shown_part().is_none() => QueueItem::Holes,
        (_, Some(CardId::Thread(key))) => QueueItem::Thread(*key),
        _ => return false,
    };
    if !app.state.model.queue.needed().contains(&item) {
        return false;
    }

    remember(app, item.clone());
    let model = &mut app.state.model;
    if let QueueItem::Thread(key) = item {
        model.acknowledge_thread(key);
    } else if let Some(outcome) = &model.outcome {
        model
            .acknowledged
            .holes
            .extend(outcome.holes.iter().cloned());
    }
    app.stale.review = true;
    app.layout();
    advance(app);
    true
}

/// Says how many findings in the queue a filter hides, if any.
pub fn hidden_by_filter(model: &ViewModel) -> Option<String> {
    let hidden = model
        .queue
        .needed()
        .iter()
        .filter(|item| is_hidden(model, item))
        .count();
    if hidden == 0 {
        return None;
    }
    Some(format!(
        "The filter hides {}",
        pluralize(hidden, "open finding")
    ))
}

/// Explains why there is no next item, so that a filter or a review that never ran is not taken
/// for an all-clear.
pub fn why_nothing_is_next(model: &ViewModel) -> String {
    let key = |action| model.keymap.label(action);
    if let Some(message) = hidden_by_filter(model) {
        message
    } else if model.review.run.is_none() {
        format!(
            "Nothing has been reviewed; {} starts the review",
            key(Action::Rerun)
        )
    } else if model.review.info.pull.is_some() {
        format!(
            "No open finding is left; {} posts your review",
            key(Action::Submit)
        )
    } else if model.has_accepted_findings() {
        format!(
            "No open finding is left; {} starts a fix",
            key(Action::AgentFix)
        )
    } else {
        "No open finding is left".into()
    }
}
