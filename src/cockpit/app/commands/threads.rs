//! Steps through the threads of a pull request, and takes in what others write meanwhile.

use std::collections::HashSet;

use super::triage;
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::details::thread::subject;
use crate::cockpit::overlays::{PullPage, ThreadPage};
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::{CardId, RowKey};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::{QueueItem, ThreadLocation, ViewModel};
use crate::engine::Command;
use crate::model::{Post, Pull, Thread, ThreadKey, pluralize};

/// Opens the page about the pull request, and has it brought up to date.
pub fn show_pull(app: &mut App) {
    app.overlays.open_page(PullPage);
    app.state.send(Command::ReadConversation);
}

/// Goes to the next unresolved thread in the order of the diff, and from the last to the first.
pub fn go_to_next(app: &mut App) {
    let model = &app.state.model;
    let threads = model.open_threads_in_order();
    if threads.is_empty() {
        let message = why_there_is_none(model);
        app.state.inform(message);
        return;
    }
    let index = next_index(app, &threads);
    let has_wrapped = index == threads.len();
    let (thread, location) = threads[index % threads.len()];
    let key = thread.key();
    let count = threads.len();

    let was_reading = app.overlays.page::<ThreadPage>().is_some();
    app.overlays.remove_page::<ThreadPage>();
    app.overlays.remove_page::<PullPage>();
    let state = &mut app.state;
    state.panes.focus = PaneId::Diff;
    state.panes.diff.selection = None;
    let card = RowKey::Card(CardId::Thread(key));
    match location {
        ThreadLocation::Hunk(hunk) => state.panes.diff.go_to(&state.model, hunk, &card),
        ThreadLocation::File(file) => state.panes.diff.go_to_file_card(&state.model, file, &card),
        ThreadLocation::Elsewhere => {}
    }
    state.panes.follow_cursor(&state.model);
    state.panes.findings.selected = None;
    if has_wrapped && count > 1 {
        state.inform(format!("Back at the first of {count} open threads"));
    }
    app.last_thread = state.panes.diff.cursor_row().map(|row| (key, row.at));

    if was_reading || location == ThreadLocation::Elsewhere {
        triage::open_thread(app, key);
    } else if app
        .state
        .model
        .queue
        .needed()
        .contains(&QueueItem::Thread(key))
    {
        triage::remember(app, QueueItem::Thread(key));
    }
}

/// The index of the first of `threads` after the user's place, or their number if there is none.
fn next_index(app: &App, threads: &[(&Thread, ThreadLocation)]) -> usize {
    let model = &app.state.model;
    let diff = &app.state.panes.diff;
    let current = current_thread(app);
    if let Some(index) = threads
        .iter()
        .position(|(thread, _)| Some(thread.key()) == current)
    {
        return index + 1;
    }

    let here = match (diff.hunk(), diff.file_from_cursor(model)) {
        (Some(hunk), _) => ThreadLocation::Hunk(hunk),
        (None, Some(file)) => ThreadLocation::File(file),
        (None, None) => ThreadLocation::Elsewhere,
    };
    let rank = model.reading_rank(here);
    let is_in_block = diff.file(model).is_some();
    let is_ahead = |(thread, location): &(&Thread, ThreadLocation)| {
        if *location == here && is_in_block {
            let is_folded = diff
                .hunk()
                .is_some_and(|hunk| diff.outline.is_hunk_folded(model, hunk));
            is_folded || diff.is_below_cursor(&RowKey::Card(CardId::Thread(thread.key())))
        } else {
            model.reading_rank(*location) >= rank
        }
    };
    threads.iter().position(is_ahead).unwrap_or(threads.len())
}

/// The thread that the user is at. One without a card counts until the cursor moves.
fn current_thread(app: &App) -> Option<ThreadKey> {
    let cursor = app.state.panes.diff.cursor_row().map(|row| row.at);
    match app.last_thread {
        Some((key, at)) if Some(at) == cursor && app.overlays.page::<ThreadPage>().is_none() => {
            Some(key)
        }
        _ => app.selected_thread().map(Thread::key),
    }
}

fn why_there_is_none(model: &ViewModel) -> &'static str {
    match &model.review.info.pull {
        None => "This change is not a pull request, so it has no threads",
        Some(pull) if pull.lacks_details && model.is_starting => "The threads are still being read",
        Some(pull) if pull.lacks_details => "The threads could not be read",
        Some(pull) if pull.threads.is_empty() => "This pull request has no threads",
        Some(_) => "No thread is left open",
    }
}

/// Says what `newer` adds to the pull request on screen, unless a warning is being shown.
pub fn announce(app: &mut App, newer: &Pull) {
    let model = &app.state.model;
    let Some(known) = &model.review.info.pull else {
        return;
    };
    let notice = app.state.notice.as_ref();
    let has_warning = notice.is_some_and(|notice| notice.role == Role::Warning);
    // At the first reading everything is new, and the page about the pull request has any problem.
    if !known.conversation.is_read || has_warning {
        return;
    }

    let problems = &newer.conversation.problems;
    if newer.summary.state != known.summary.state {
        app.state.warn(format!(
            "{} is now {}",
            newer.summary.id, newer.summary.state
        ));
    } else if let Some(news) = news(model, known, newer) {
        app.state.inform(news);
    } else if let Some(problem) = problems
        .iter()
        .find(|problem| !known.conversation.problems.contains(problem))
    {
        app.state.warn(format!("{problem}; it will be tried again"));
    }
}

/// Says who else has written what is in `newer` and not in `known`, and which key leads there.
fn news(model: &ViewModel, known: &Pull, newer: &Pull) -> Option<String> {
    let known_ids: HashSet<_> = posts(known)
        .map(|(post, thread)| (post.id, thread.is_some()))
        .collect();
    let viewer = newer.conversation.viewer.as_deref().unwrap_or_default();
    let added: Vec<_> = posts(newer)
        .filter(|(post, thread)| !known_ids.contains(&(post.id, thread.is_some())))
        .filter(|(post, _)| !post.author.is(viewer))
        .collect();

    let pull_key = model.keymap.label(Action::Pull);
    let thread_key = model.keymap.label(Action::NextThread);
    Some(match added[..] {
        [] => return None,
        [(post, None)] => format!("{} has commented; {pull_key} shows it", post.author.name),
        [(post, Some(thread))] if thread.is_resolved => {
            format!(
                "{} has written in a resolved thread: {}",
                post.author.name,
                subject(thread)
            )
        }
        [(post, Some(thread))] => format!(
            "{} has written in a thread: {}; {thread_key} goes through them",
            post.author.name,
            subject(thread)
        ),
        _ => format!(
            "There are {}; {pull_key} shows the conversation, and {thread_key} the threads",
            pluralize(added.len(), "new comment")
        ),
    })
}

/// Every post on `pull`, with its thread if it is in one.
fn posts(pull: &Pull) -> impl Iterator<Item = (&Post, Option<&Thread>)> {
    let general = pull
        .conversation
        .comments
        .iter()
        .map(|comment| (&comment.post, None));
    let in_threads = pull
        .threads
        .iter()
        .flat_map(|thread| thread.posts.iter().map(move |post| (post, Some(thread))));
    general.chain(in_threads)
}
