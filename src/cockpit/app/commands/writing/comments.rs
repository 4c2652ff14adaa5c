//! Starting a comment, a suggestion, a note or a finding's new wording. The editor overlay takes
//! over from there, and saves as it goes.

use super::replies;
use crate::cockpit::app::App;
use crate::cockpit::app::commands::selection;
use crate::cockpit::overlays::{Editor, ThreadPage};
use crate::cockpit::panes::diff::{Block, CardId};
use crate::cockpit::state::{Draft, State};
use crate::forge;
use crate::model::{Comment, Place, PostablePart, Side, printable, random_id};

const NOT_ON_A_HUNK: &str = "Move the cursor to a line of a hunk to comment on it";
const STILL_LOADING: &str = "The change is still loading; try again in a moment";

/// Opens the editor on what the cursor is at: a thread, a finding, an existing comment, lines of
/// code, or a file's header.
pub fn open_editor(app: &mut App) {
    let is_in_diff = app.state.panes.diff.selection.is_none() && !app.is_on_finding();
    let is_on_thread_page = app.overlays.page::<ThreadPage>().is_some();
    if is_on_thread_page || (is_in_diff && app.selected_thread().is_some()) {
        return replies::reply(app);
    }
    let editor = if app.is_on_finding() {
        note_editor(app)
    } else {
        comment_editor(&mut app.state)
    };
    if let Some(editor) = editor {
        app.state.panes.diff.selection = None;
        app.overlays.open(editor);
    }
}

/// Opens the editor on a comment that suggests other code for the selected lines.
pub fn suggest(app: &mut App) {
    match suggestion_editor(&mut app.state) {
        Ok(editor) => {
            app.state.panes.diff.selection = None;
            app.overlays.open(editor);
        }
        Err(message) => app.state.inform(message),
    }
}

pub fn comment_on_file(app: &mut App) {
    match new_file_comment(&app.state) {
        Ok(comment) => app.overlays.open(Editor::new(Draft::Comment(comment), "")),
        Err(message) => app.state.inform(message),
    }
}

/// Opens the editor on the text that is posted for the selected finding.
pub fn reword(app: &mut App) {
    let Some(id) = selection::finding_in_view(app) else {
        return;
    };
    let part = PostablePart::Finding(id);
    let remarks = forge::remarks(&app.state.model.review);
    match remarks.iter().find(|remark| remark.part == part) {
        Some(remark) => app
            .overlays
            .open(Editor::new(Draft::Wording(part), &remark.text)),
        None => app
            .state
            .inform("This finding is not among those to post, so it has no text to reword"),
    }
}

fn suggestion_editor(state: &mut State) -> Result<Editor, &'static str> {
    const NO_NEW_LINES: &str = "A suggestion replaces added or unchanged lines; select some first";

    let comment = new_comment(state)?;
    let place = &comment.place;
    if place.side == Side::Old || place.is_whole_file() {
        return Err(NO_NEW_LINES);
    }

    if comment.revision != state.model.review.info.revision {
        return Err("The change no longer has these lines as they are here; comment instead");
    }

    // The lines come from the hunk, because a fold may hide some of them on screen.
    let index = &state.model.review.index;
    let hunk = state.model.review.hunk_of_comment(&comment);
    let hunk = hunk.and_then(|id| index.number(id)).ok_or(NO_NEW_LINES)?;
    let mut lines = Vec::new();
    for line in index.hunk(hunk).lines() {
        if line
            .new
            .is_some_and(|number| place.lines().contains(&number))
        {
            lines.push(line.text.trim_end_matches('\r'));
        }
    }
    if lines.len() != place.lines().len() {
        return Err("A suggestion cannot span several hunks; select lines in one");
    }
    let code = lines.join("\n");
    if printable(&code) != code {
        return Err("A suggestion would alter the invisible characters here; comment instead");
    }
    let template = forge::suggestion_block(&code);
    Ok(Editor::with_code_block(Draft::Comment(comment), &template))
}

/// An empty comment on the file that the cursor is in. The error is a message for the user.
fn new_file_comment(state: &State) -> Result<Comment, &'static str> {
    let model = &state.model;
    let file = state.panes.diff.file(model);
    let file = file.ok_or("Move the cursor into a file to comment on it")?;
    if !model.is_loaded() {
        return Err(STILL_LOADING);
    }
    let comment = Comment {
        id: random_id('c').into(),
        place: Place::whole_file(model.shown().index.files()[file].path.clone()),
        revision: model.review.info.revision.clone(),
        quote: String::new(),
        later_paths: Vec::new(),
        text: String::new(),
    };
    Ok(model.shown().adopt_comment(file, comment))
}

fn note_editor(app: &mut App) -> Option<Editor> {
    let id = selection::finding_in_view(app)?;
    let review = &app.state.model.review;
    let Some(finding) = review.findings.get(&id) else {
        app.state
            .inform("A rejected finding cannot have a note; mark it and give a reason instead");
        return None;
    };
    let (source, text) = review.notes(finding).next().unwrap_or((&finding.id, ""));
    Some(Editor::new(Draft::Note(source.clone()), text))
}

fn comment_editor(state: &mut State) -> Option<Editor> {
    if state.panes.diff.selection.is_none()
        && let Some(CardId::Comment(id)) = state.panes.diff.card_at_cursor()
        && let Some(placed) = state.model.review.annotations.comments.get(id)
    {
        return Some(Editor::new(
            Draft::Comment(placed.comment.clone()),
            &placed.comment.text,
        ));
    }

    let diff = &state.panes.diff;
    let comment = if diff.selection.is_none() && diff.block().is_some_and(Block::is_file) {
        new_file_comment(state)
    } else {
        new_comment(state)
    };
    match comment {
        Ok(comment) => Some(Editor::new(Draft::Comment(comment), "")),
        Err(message) => {
            state.inform(message);
            None
        }
    }
}

struct SelectedLine {
    file: usize,
    old: Option<u32>,
    new: Option<u32>,
    text: String,
}

/// An empty comment on the selected lines. The error is a message for the user.
fn new_comment(state: &mut State) -> Result<Comment, &'static str> {
    let model = &state.model;
    let mut lines = Vec::new();
    state.panes.diff.visit_selected_lines(model, |block, code| {
        if code.is_in_hunk
            && let Some(file) = block.file(model)
        {
            lines.push(SelectedLine {
                file,
                old: code.old,
                new: code.new,
                text: code.text().to_owned(),
            });
        }
    });

    let file = lines.first().ok_or(NOT_ON_A_HUNK)?.file;
    if lines.last().is_some_and(|last| last.file != file) {
        return Err("The selection spans several files; select lines in one file to comment");
    }
    if !model.is_loaded() {
        return Err(STILL_LOADING);
    }

    let has_new_line = lines.iter().any(|line| line.new.is_some());
    let side = if has_new_line { Side::New } else { Side::Old };
    let numbered = |line: &SelectedLine| {
        let number = if has_new_line { line.new } else { line.old };
        Some((number?, line.text.clone()))
    };
    let (line_start, _) = lines.iter().find_map(numbered).ok_or(NOT_ON_A_HUNK)?;
    let (line_end, quote) = lines.iter().rev().find_map(numbered).ok_or(NOT_ON_A_HUNK)?;

    let path = model.shown().index.files()[file].path.clone();
    let comment = Comment {
        later_paths: Vec::new(),
        id: random_id('c').into(),
        place: Place {
            path,
            side,
            line_start,
            line_end,
        },
        revision: model.review.info.revision.clone(),
        quote,
        text: String::new(),
    };
    Ok(model.shown().adopt_comment(file, comment))
}
