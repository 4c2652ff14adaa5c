//! Works out which version of which file the user is looking at, and at which line, for `$EDITOR`.

use std::sync::Arc;

use crate::change::ShownFile;
use crate::cockpit::app::App;
use crate::cockpit::panes::diff::CardId;
use crate::cockpit::state::{CodeToEdit, Effect, ExternalTask, FileView, State};
use crate::cockpit::view_model::ViewModel;
use crate::model::{FileDiff, FileStatus, Head, LineKind, Place, Side};

const SHORT_COMMIT_LENGTH: usize = 7;

pub fn open_in_editor(app: &mut App) {
    let on_page = app.finding_on_page().cloned();
    let state = &mut app.state;
    let code = if let Some(view) = &state.navigation.view {
        Some(in_viewer(&state.model, view))
    } else if let Some(id) = on_page {
        at_card(&state.model, &CardId::Finding(id))
    } else {
        in_diff(state)
    };
    match code {
        Some(code) => state.emit(Effect::RunExternal(ExternalTask::Edit(code))),
        None => state.inform("There is no code here; move the cursor into a file first"),
    }
}

fn in_viewer(model: &ViewModel, view: &FileView) -> CodeToEdit {
    let diff = changed_file(model, &view.file.path);
    let mut code = code_at(model, &view.file.path, diff, view.side, view.position.line);
    code.file.text = Some(Arc::clone(&view.file.text.text));
    code
}

fn at_card(model: &ViewModel, card: &CardId) -> Option<CodeToEdit> {
    let review = &model.review;
    let place = match card {
        CardId::Finding(id) => &review.findings.get(id)?.details().place,
        CardId::Comment(id) => &review.annotations.comments.get(id)?.place,
        CardId::Thread(_) | CardId::OtherPlace(_) => return None,
    };
    let diff = changed_file(model, &place.path);
    Some(code_at(
        model,
        &place.path,
        diff,
        place.side,
        place.line_start,
    ))
}

fn in_diff(state: &State) -> Option<CodeToEdit> {
    let model = &state.model;
    let pane = &state.panes.diff;
    let cursor = pane.cursor_row()?;
    let shown = model.shown();
    let files = shown.index.files();
    let mut number = pane.file(model)?;
    // A card has its place in the whole change.
    if shown.history_diff().is_none()
        && let Some(code) = cursor.card().and_then(|card| at_card(model, card))
    {
        return Some(code);
    }

    // A card stands for the line above it, and any other row for the next line.
    let layout = &cursor.layout;
    let line_in = |row| layout.code_lines(row).next();
    let above = (0..=cursor.at.row).rev().find_map(line_in);
    let below = (cursor.at.row..layout.rows.len()).find_map(line_in);
    let nearest = match cursor.card() {
        Some(_) => above.or(below),
        None => below.or(above),
    };
    let (side, line) = match nearest {
        Some(code) => match code.former_number {
            Some(former) => {
                number = files.iter().position(|file| code.is_from(file))?;
                (Side::Old, former)
            }
            None => code.address(),
        },
        None => {
            let hunk = pane.hunk().map(|hunk| shown.index.hunk(hunk));
            let mut lines = hunk
                .into_iter()
                .chain(&files[number].hunks)
                .flat_map(|hunk| hunk.lines());
            let first_added = lines.find(|line| line.kind == LineKind::Added);
            (
                Side::New,
                first_added.and_then(|line| line.new).unwrap_or(1),
            )
        }
    };
    let file = &files[number];
    let mut code = code_at(model, &file.path, Some(file), side, line);
    if let Some(history) = shown.history_diff() {
        code.file.old_text = history.file(number).compared.old_text.clone();
        code.file.head = match model.history.commit(history.part) {
            Some(commit) => Head::Commit(commit.id.clone()),
            None => Head::Patch,
        };
        let side = if code.file.side == Side::Old {
            "old"
        } else {
            "new"
        };
        code.version = format!("{}, {side} side", model.history.title(history.part));
    }
    Some(code)
}

fn changed_file<'a>(model: &'a ViewModel, path: &str) -> Option<&'a Arc<FileDiff>> {
    let mut files = model.review.index.files().iter();
    files.find(|file| file.path == path)
}

fn code_at(
    model: &ViewModel,
    path: &str,
    diff: Option<&Arc<FileDiff>>,
    mut side: Side,
    line: u32,
) -> CodeToEdit {
    if diff.is_some_and(|diff| diff.status == FileStatus::Deleted) {
        side = Side::Old;
    }
    let path = match (diff, side) {
        (Some(diff), Side::Old) => diff.base_path(),
        _ => path,
    };
    // A notebook's cells may be numbered otherwise than its JSON.
    let place = Place::line(path.to_owned(), side, line);
    let line = diff.map_or(line, |diff| diff.place_in_file(&place).line_start);
    let head = model.review.info.head.clone();
    let version = match (side, &head) {
        (Side::Old, _) => "before the change".into(),
        (_, Head::Commit(id)) => format!("at {}", id.get(..SHORT_COMMIT_LENGTH).unwrap_or(id)),
        (_, Head::Index) => "as staged".into(),
        (_, Head::WorkTree | Head::Patch) => "as reviewed".into(),
    };
    CodeToEdit {
        file: ShownFile {
            path: path.to_owned(),
            side,
            head,
            diff: diff.cloned(),
            old_text: None,
            text: None,
        },
        line: diff
            .map_or(line, |diff| diff.line_in_file(side, line))
            .max(1),
        version,
    }
}
