//! Taking what is under the cursor out of the cockpit: to the user's editor, or to the clipboard.

use std::path::{Component, Path};

use crate::cockpit::app::App;
use crate::cockpit::panes::diff::CardId;
use crate::cockpit::state::{Effect, ExternalTask, State};
use crate::model::{Finding, Side, pluralize, printable};

pub fn open_in_editor(state: &mut State) {
    let review = &state.model.review;
    let Some(cursor) = state.panes.diff.cursor_row() else {
        return;
    };
    let Some(file) = state.panes.diff.file(&state.model) else {
        return;
    };
    let file = &review.index.files()[file];

    // A patch can name any path, including one outside the work tree.
    let path = Path::new(&file.path);
    let is_inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    let path = match &review.info.root {
        Some(root) if is_inside => root.join(path),
        _ => {
            return state.warn(format!(
                "Cannot edit {}: it is not in a work tree here",
                file.path
            ));
        }
    };

    // A removed line is not in the file, so this takes the nearest line that is.
    let rows_above = (0..=cursor.at.row).rev();
    let rows_below = cursor.at.row..cursor.layout.rows.len();
    let nearest = rows_above
        .chain(rows_below)
        .flat_map(|row| cursor.layout.code_lines(row))
        .find_map(|code| Some((code.new?, code.text().to_owned())));
    let first_line = file
        .hunks
        .first()
        .map_or(1, |hunk| hunk.range(Side::New).start);
    let (line, text) = nearest.unwrap_or((first_line, String::new()));
    state.emit(Effect::RunExternal(ExternalTask::Edit {
        path,
        line: line.max(1),
        text,
    }));
}

/// Copies the selected lines, or else what the cursor is on: a finding, a comment, a line or a
/// path.
pub fn copy(app: &mut App) {
    let Some((description, text)) = text_to_copy(app) else {
        return;
    };
    app.state.panes.diff.selection = None;
    // The text may be pasted into a terminal, so it must hold no escape sequences.
    app.state.emit(Effect::Copy(printable(&text).into_owned()));
    app.state.inform(format!("Copied {description}"));
}

/// Returns a description for the notice, and the text.
fn text_to_copy(app: &mut App) -> Option<(String, String)> {
    let model = &app.state.model;
    if app.is_on_finding()
        && let Some(id) = &app.state.panes.findings.selected
        && let Some(finding) = model.review.findings.get(id)
    {
        return Some(("the finding".into(), finding_text(finding)));
    }

    let diff = &mut app.state.panes.diff;
    let mut lines = Vec::new();
    diff.visit_selected_lines(model, |_, code| {
        lines.push(code.text().trim_end_matches('\r').to_owned())
    });
    if !lines.is_empty() {
        return Some((pluralize(lines.len(), "line"), lines.join("\n")));
    }
    if let Some(CardId::Comment(id)) = diff.card_at_cursor() {
        let comment = model.review.annotations.comments.get(id);
        let text = comment.map(|placed| placed.comment.text.clone());
        return Some(("the comment".into(), text.unwrap_or_default()));
    }
    let path = &model.review.index.files()[diff.file(model)?].path;
    Some(("the path".into(), path.clone()))
}

fn finding_text(finding: &Finding) -> String {
    let report = finding.details();
    let mut text = format!(
        "{}: {}: {}\n{}",
        report.place, finding.severity, report.claim, report.evidence
    );
    if let Some(code) = &report.suggestion {
        text += &format!("\nSuggested:\n{code}");
    }
    for other in finding.other_reports() {
        text += &format!("\n{other}");
    }
    text
}
