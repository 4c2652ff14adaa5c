//! Which finding a key acts on. It is always the one that the user can see, with the heavy frame.

use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::FindingPage;
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::{CardId, RowKey};
use crate::cockpit::state::State;
use crate::cockpit::view_model::QueueItem;
use crate::model::FindingId;

/// Returns the selected finding, provided that it is on screen. Otherwise it shows the user what a
/// key would act on, so that nobody marks a finding that they have not seen.
pub fn finding_in_view(app: &mut App) -> Option<FindingId> {
    if let Some(id) = app.finding_on_page() {
        let id = app.state.model.current_id(id);
        app.state.panes.findings.selected = Some(id.clone());
        return Some(id);
    }

    let state = &mut app.state;
    if state.panes.is_selected_finding_visible(&state.model) {
        return state.panes.findings.selected.clone();
    }
    if state.panes.focus == PaneId::Findings && state.panes.findings.selected.is_some() {
        let key = state.model.keymap.label(Action::Open);
        state.inform(format!(
            "This finding has no card in the diff; {key} shows it"
        ));
        return None;
    }
    state.panes.follow_cursor(&state.model);
    if state.panes.findings.selected.is_some() {
        state.inform("This finding is now selected; do that again to act on it");
    } else {
        report_no_selection(state);
    }
    None
}

pub fn report_no_selection(state: &mut State) {
    let key = state.model.keymap.label(Action::Next);
    state.inform(format!("No finding is selected; {key} goes to the next"));
}

pub fn go_to_finding(app: &mut App, id: &FindingId) {
    let model = &app.state.model;
    let id = model.current_id(id);
    // Moving through the list does not end the reading of a commit or of a revision.
    if app.state.panes.focus != PaneId::Findings
        && let Some(finding) = model.review.findings.get(&id)
        && model.hunk_of(finding).is_some()
        && model.shown().hunk_of(finding).is_none()
    {
        app.state.leave_history_for("This finding");
    }

    let model = &app.state.model;
    let panes = &mut app.state.panes;
    let finding = model.review.findings.get(&id);
    let hunk = finding.and_then(|finding| model.shown().hunk_of(finding));
    if let Some(hunk) = hunk {
        panes
            .diff
            .go_to(model, hunk, &RowKey::Card(CardId::Finding(id.clone())));
    }

    let page = FindingPage { id: id.clone() };
    if app.overlays.page::<FindingPage>().is_some() {
        app.overlays.replace_page(page);
    } else if hunk.is_none() && panes.focus != PaneId::Findings {
        // A finding that failed validation has no card in the diff, so it is shown in full.
        app.overlays.open_page(page);
    }
    panes.findings.selected = Some(id.clone());
    app.visited.insert(QueueItem::Finding(id.clone()));
    app.last_visited = Some(QueueItem::Finding(id));
}

/// Drops the selection if a filter hides it. While a mark is being saved, the selection is kept,
/// because the cockpit moves on from it afterwards.
pub fn drop_if_hidden(state: &mut State) {
    let findings = &mut state.panes.findings;
    if findings.selected_index(&state.model).is_none() && !state.writes.is_mark_pending() {
        findings.selected = None;
    }
}
