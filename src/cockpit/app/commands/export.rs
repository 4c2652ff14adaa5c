//! Copying what is under the cursor to the clipboard.

use crate::cockpit::app::App;
use crate::cockpit::panes::diff::CardId;
use crate::cockpit::state::Effect;
use crate::model::{Finding, pluralize, printable};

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
    let path = &model.shown().index.files()[diff.file(model)?].path;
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
