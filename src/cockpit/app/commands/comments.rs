//! Starting a comment or a note. The editor overlay takes over from there, and saves as it goes.

use super::selection;
use crate::cockpit::app::App;
use crate::cockpit::overlays::Editor;
use crate::cockpit::panes::diff::CardId;
use crate::cockpit::state::{Draft, State};
use crate::model::{Comment, Place, Side, random_id};

const NOT_ON_A_HUNK: &str = "Move the cursor to a line of a hunk to comment on it";

/// Opens the editor on what the cursor is at: a finding, an existing comment, or lines of code.
pub fn open_editor(app: &mut App) {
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

    match new_comment(state) {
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
        return Err("The change is still loading; try again in a moment");
    }

    let has_new_line = lines.iter().any(|line| line.new.is_some());
    let side = if has_new_line { Side::New } else { Side::Old };
    let numbered = |line: &SelectedLine| {
        let number = if has_new_line { line.new } else { line.old };
        Some((number?, line.text.clone()))
    };
    let (line_start, _) = lines.iter().find_map(numbered).ok_or(NOT_ON_A_HUNK)?;
    let (line_end, quote) = lines.iter().rev().find_map(numbered).ok_or(NOT_ON_A_HUNK)?;

    let path = model.review.index.files()[file].path.clone();
    Ok(Comment {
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
    })
}
