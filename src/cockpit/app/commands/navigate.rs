//! Following the code: to a definition, to a use, to any file, and back again.
//!
//! Each step asks the navigator and opens a [`Finder`] to wait in. One answer is followed at once,
//! and several are offered. A target inside a hunk is shown in the diff, and any other in the
//! [`Viewer`].

use std::ops::Range;

use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::highlight::ViewedFile;
use crate::cockpit::navigator::{Answer, Goal, Lookup, Question, Reply, Request};
use crate::cockpit::overlays::{Choice, Finder, Pick, Viewer};
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::RowKey;
use crate::cockpit::state::{Effect, FileView, Jump, State};
use crate::cockpit::view_model::ViewModel;
use crate::context::navigation::{Candidates, Location, NavigationError};
use crate::model::{Head, Place, Side};

/// Looks up a name of the cursor's line.
pub fn follow(app: &mut App, goal: Goal) {
    let state = &mut app.state;
    if state.model.review.info.head == Head::Patch {
        state.warn(NavigationError::Patch.to_string());
        return;
    }
    match line_at_cursor(state) {
        Some((from, changed)) => {
            ask(
                app,
                Question::Names {
                    goal,
                    from,
                    changed,
                },
                Vec::new(),
            );
        }
        None if state.model.shown_part().is_some() => {
            state.inform("Names can be followed only from a line that the change has as it is now")
        }
        None => state.inform("There is no code here; move the cursor to a line of code first"),
    }
}

/// Returns the cursor's line, and the bytes of it that the change has edited.
fn line_at_cursor(state: &State) -> Option<(Location, Vec<Range<usize>>)> {
    if let Some(view) = &state.navigation.view {
        let path = view.file.path.clone();
        return Some((
            Location {
                path,
                side: view.side,
                line: view.position.line,
            },
            Vec::new(),
        ));
    }

    let diff = &state.panes.diff;
    let cursor = diff.cursor_row()?;
    // A card stands for the line that it is under.
    let first_row = if cursor.card().is_some() {
        0
    } else {
        cursor.at.row
    };
    let code = (first_row..=cursor.at.row)
        .rev()
        .find_map(|row| cursor.layout.code_lines(row).next())?;
    if code.is_about_file() {
        return None;
    }
    let (side, line) = code.address();
    let shown = state.model.shown();
    let file = diff.file(&state.model)?;
    let here = Place::line(shown.index.files()[file].path.clone(), side, line);
    let place = shown.place_in_review(file, &here)?;
    let location = Location {
        path: place.path,
        side,
        line: place.line_end,
    };
    Some((location, code.changed_bytes.clone()))
}

/// The changed files, in the order in which the diff shows them.
pub fn changed_files(model: &ViewModel) -> Vec<Choice> {
    let mut choices = Vec::new();
    for &number in model.order.files() {
        let file = &model.review.index.files()[number];
        let detail = format!("+{} -{}", file.added, file.removed);
        choices.push(Choice::new(&file.path, detail, Pick::File(number)));
    }
    choices
}

/// Offers the changed files at once, and the rest of the revision when it has been listed.
pub fn choose_file(app: &mut App) {
    let changed = changed_files(&app.state.model);
    ask(app, Question::Paths, changed);
}

/// Puts a question to the navigator, and waits in a finder that starts with `choices`.
pub fn ask(app: &mut App, question: Question, choices: Vec<Choice>) {
    let goal_action = |goal| match goal {
        Goal::Definition => Action::Definition,
        Goal::Uses => Action::Uses,
    };
    let (action, work) = match &question {
        Question::Paths => (Action::Files, "listing the other files"),
        Question::Names { goal, .. } => (goal_action(*goal), "reading the line"),
        Question::Find(lookup) => (goal_action(lookup.goal), "searching the revision"),
        Question::Open(_) => (Action::Files, "reading the file"),
    };
    app.state.navigation.ask(question);
    app.overlays.remove::<Finder>();
    app.overlays.open(Finder::new(action, choices, work));
}

/// Sends the open question, and asks for the colours that the viewer needs for the next frame.
pub fn send_requests(state: &mut State) {
    // Until the change has loaded, a changed file could be taken for an unchanged one.
    if state.model.is_loaded()
        && let Some(question) = state.navigation.unsent.take()
    {
        let review = &state.model.review;
        state.emit(Effect::Navigator(Request {
            ticket: state.navigation.ticket,
            question,
            info: Box::new(review.info.clone()),
            files: review.index.files().to_vec(),
        }));
    }
    if let Some(request) = state
        .navigation
        .view
        .as_mut()
        .and_then(FileView::request_colours)
    {
        state.emit(Effect::Highlighter(request));
    }
}

/// Fits the viewer to the screen, if it is open.
pub fn layout(state: &mut State) {
    let area = Viewer::text_area(state);
    if let Some(view) = &mut state.navigation.view {
        view.area = area;
        view.scroll_into_view();
    }
}

/// Acts on an answer, if the user is still waiting for it. Returns a choice that they made ahead.
pub fn on_reply(app: &mut App, reply: Reply) -> Option<Pick> {
    if reply.ticket != app.state.navigation.ticket {
        return None;
    }
    let finder = app.overlays.get_mut::<Finder>()?;
    let state = &mut app.state;

    let pick = match reply.answer {
        Ok(Answer::Paths(paths)) => {
            // The change may still have been loading when the finder opened.
            let changed = changed_files(&state.model)
                .into_iter()
                .skip(finder.choice_count());
            finder.fill(
                None,
                changed.chain(paths.into_iter().map(path_choice)).collect(),
            )
        }
        Err(NavigationError::Patch) => {
            let changed = changed_files(&state.model)
                .into_iter()
                .skip(finder.choice_count());
            finder.fill(
                Some("find a file (a patch has only these)".into()),
                changed.collect(),
            )
        }
        Ok(Answer::Names(lookups)) => offer_names(state, finder, lookups),
        Ok(Answer::Found(lookup, found)) => offer_candidates(state, finder, &lookup, found),
        Ok(Answer::Opened {
            location,
            text,
            added_lines,
        }) => {
            app.overlays.remove::<Finder>();
            let file = ViewedFile::new(reply.ticket, location.path, text);
            let mut view =
                FileView::new(file, location.side, added_lines, Viewer::text_area(state));
            view.wraps = state.panes.diff.geometry.wraps;
            view.go_to(location.line);
            remember_place(app);
            show_view(app, view);
            return None;
        }
        Err(error) => {
            state.warn(error.to_string());
            finder.fill(None, Vec::new())
        }
    };
    if pick.is_some() || finder.choice_count() == 0 {
        app.overlays.remove::<Finder>();
    }
    pick
}

fn path_choice(path: String) -> Choice {
    Choice::new(path.clone(), "", Pick::Path(path))
}

fn offer_names(state: &mut State, finder: &mut Finder, lookups: Vec<Lookup>) -> Option<Pick> {
    let goal = match lookups.as_slice() {
        [] => {
            state.inform("This line has no name to follow; move the cursor to one that has");
            return None;
        }
        [only] => return Some(Pick::Name(only.clone())),
        [first, ..] => first.goal,
    };

    let mut choices = Vec::new();
    for lookup in lookups {
        let detail = match (lookup.name.is_called, lookup.name.is_changed) {
            (true, true) => "call, changed",
            (true, false) => "call",
            (false, true) => "changed",
            (false, false) => "",
        };
        choices.push(Choice::new(
            lookup.name.text.clone(),
            detail,
            Pick::Name(lookup),
        ));
    }
    let title = match goal {
        Goal::Definition => "the definition of which name?",
        Goal::Uses => "the uses of which name?",
    };
    finder.fill(Some(title.into()), choices)
}

fn offer_candidates(
    state: &mut State,
    finder: &mut Finder,
    lookup: &Lookup,
    found: Candidates,
) -> Option<Pick> {
    let name = &lookup.name.text;
    match found.list.as_slice() {
        [] => {
            state.inform(why_nothing_found(lookup, found.is_partial));
            return None;
        }
        [only] if only.location == lookup.from => {
            let key = state.model.keymap.label(Action::Uses);
            state.inform(format!(
                "`{name}` comes from this line; {key} lists its uses"
            ));
            return None;
        }
        [only] if !found.is_partial => {
            if lookup.goal == Goal::Uses {
                state.inform(format!(
                    "This is the only other use of `{name}` that was found"
                ));
            } else if only.location.side == Side::Old && lookup.from.side == Side::New {
                state.warn(format!("The change removes this definition of `{name}`"));
            }
            return Some(Pick::Location(only.location.clone()));
        }
        _ => {}
    }

    let mut title = match lookup.goal {
        Goal::Definition => format!("definitions of {name}"),
        Goal::Uses => format!("uses of {name}"),
    };
    if found.is_partial {
        title += " (only the nearest; there may be more)";
    }
    let mut choices = Vec::new();
    for candidate in found.list {
        let location = candidate.location;
        let version = if location.side == Side::Old {
            " (old)"
        } else {
            ""
        };
        let label = format!("{}:{}{version}", location.path, location.line);
        choices.push(Choice::new(
            label,
            candidate.preview,
            Pick::Location(location),
        ));
    }
    finder.fill(Some(title), choices)
}

fn why_nothing_found(lookup: &Lookup, is_partial: bool) -> String {
    let name = &lookup.name.text;
    match lookup.goal {
        _ if is_partial => format!("`{name}` is in too many files, and the nearest had no match"),
        Goal::Definition => format!("No definition of `{name}` found; it may be from a library"),
        Goal::Uses => format!("No other use of `{name}` found outside strings and comments"),
    }
}

/// Shows `location` in the diff if a hunk has it, and otherwise in the viewer.
pub fn go_to(app: &mut App, location: Location) {
    let index = &app.state.model.review.index;
    let file = index
        .files()
        .iter()
        .position(|file| file.path == location.path);
    let has_line = |hunk: &usize| {
        index
            .hunk(*hunk)
            .range(location.side)
            .contains(&location.line)
    };
    let shown = app.state.model.shown();
    let wanted = Place::line(location.path.clone(), location.side, location.line);
    let in_review = file.and_then(|file| index.of_file(file).find(has_line));
    let Some((hunk, here)) = in_review.and_then(|hunk| shown.locate(hunk, &wanted)) else {
        ask(app, Question::Open(location), Vec::new());
        return;
    };

    // The diff knows an unchanged line by its new number.
    let line = shown
        .index
        .hunk(hunk)
        .lines()
        .find(|line| line.number(location.side) == Some(here.line_end));
    let key = match line.and_then(|line| line.new) {
        Some(number) => RowKey::Line(Side::New, number, 0),
        None => RowKey::Line(Side::Old, here.line_end, 0),
    };
    remember_place(app);
    let state = &mut app.state;
    state.panes.diff.go_to(&state.model, hunk, &key);
    state.panes.follow_cursor(&state.model);
}

/// Opens an unchanged file at its top.
pub fn open_path(app: &mut App, path: String) {
    if app.state.model.review.info.head == Head::Patch {
        app.state
            .warn(format!("{path} is not in this patch; :files lists what is"));
        return;
    }
    ask(
        app,
        Question::Open(Location {
            path,
            side: Side::New,
            line: 1,
        }),
        Vec::new(),
    );
}

/// Notes the current place before a jump, and leaves the user in the diff.
pub fn remember_place(app: &mut App) {
    app.overlays.remove::<Viewer>();
    let state = &mut app.state;
    if let Some(view) = state.navigation.view.take() {
        state.navigation.push_jump(Jump::File(Box::new(view)));
    } else if let Some(anchor) = state.panes.diff.anchor() {
        state.navigation.push_jump(Jump::Diff(anchor));
    }
    state.panes.focus = PaneId::Diff;
    state.panes.diff.selection = None;
}

fn show_view(app: &mut App, mut view: FileView) {
    view.forget_requests();
    app.state.navigation.view = Some(view);
    if app.overlays.position::<Viewer>().is_none() {
        app.overlays.open(Viewer);
    }
}

/// Returns to where the last jump started.
pub fn jump_back(app: &mut App) {
    let state = &mut app.state;
    match state.navigation.pop_jump() {
        Some(Jump::File(view)) => show_view(app, *view),
        Some(Jump::Diff(anchor)) => {
            app.overlays.remove::<Viewer>();
            state.navigation.view = None;
            state.panes.focus = PaneId::Diff;
            state.panes.diff.return_to(&state.model, &anchor);
            state.panes.follow_cursor(&state.model);
        }
        None => state.inform("There is no jump to go back from"),
    }
}
