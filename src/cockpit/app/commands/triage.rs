//! Which finding a key acts on, and which one needs the user next.

use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::FindingPage;
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::{Block, CardId, Position, RowKey};
use crate::cockpit::state::State;
use crate::cockpit::view_model::ViewModel;
use crate::model::{Finding, FindingId, pluralize};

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

/// Goes to the next or previous match during a search, and otherwise to an open finding.
pub fn go_to_next(app: &mut App, forward: bool) {
    if app.state.panes.diff.search.is_some() && app.finding_on_page().is_none() {
        app.state.go_to_match(forward);
    } else {
        go_to_open_finding(app, forward);
    }
}

/// The list positions of the findings that wait for a mark. In triage, those in the queue come
/// first: the others are returned only when none of those is left.
fn open_findings(state: &State) -> Vec<usize> {
    let model = &state.model;
    let open = model.open_indices();
    let Some(queue) = &state.panes.diff.outline.queue else {
        return open;
    };

    let is_queued = |index: &usize| {
        let finding = model.review.findings.get(&model.listed[*index]);
        let hunk = finding.and_then(|finding| model.hunk_of(finding));
        hunk.is_some_and(|hunk| queue.contains(&hunk))
    };
    let queued: Vec<usize> = open.iter().copied().filter(is_queued).collect();
    if queued.is_empty() { open } else { queued }
}

fn go_to_open_finding(app: &mut App, forward: bool) {
    let model = &app.state.model;
    let open = open_findings(&app.state);
    let from = app
        .last_visited
        .as_ref()
        .and_then(|id| model.list_index(&model.current_id(id)));
    let next = if forward {
        open.iter()
            .find(|index| from.is_none_or(|from| **index > from))
            .or(open.first())
    } else {
        open.iter()
            .rfind(|index| from.is_none_or(|from| **index < from))
            .or(open.last())
    };

    if let Some(&index) = next {
        let id = model.listed[index].clone();
        go_to_finding(app, &id);
    } else if model.review.panel.is_working() {
        app.state
            .inform("No open finding yet; reviewers are still at work");
    } else {
        let message = why_none_is_open(model);
        app.state.inform(message);
    }
}

/// Explains an empty list, so that a filter or a review that never ran is not taken for all clear.
pub fn why_none_is_open(model: &ViewModel) -> String {
    let is_hidden = |finding: &&Finding| {
        finding.is_outstanding() && finding.mark.is_none() && !model.shows(finding)
    };
    let hidden = model.review.findings.all().filter(is_hidden).count();
    if hidden > 0 {
        format!("The filter hides {}", pluralize(hidden, "open finding"))
    } else if model.review.run.is_none() {
        not_reviewed_message(model)
    } else {
        "No open finding is left".into()
    }
}

fn not_reviewed_message(model: &ViewModel) -> String {
    let key = model.keymap.label(Action::Rerun);
    format!("Nothing has been reviewed; {key} starts the review")
}

pub fn go_to_finding(app: &mut App, id: &FindingId) {
    let model = &app.state.model;
    let panes = &mut app.state.panes;
    let id = model.current_id(id);
    let hunk = model
        .review
        .findings
        .get(&id)
        .and_then(|finding| model.hunk_of(finding));
    if let Some(hunk) = hunk {
        panes
            .diff
            .go_to(model, hunk, &RowKey::Card(CardId::Finding(id.clone())));
    }

    let page = FindingPage { id: id.clone() };
    if app.overlays.page::<FindingPage>().is_some() {
        app.overlays.replace_page(page);
    } else if hunk.is_none() && panes.focus != PaneId::Findings {
        // A rejected finding has no card in the diff, so it is shown in full.
        app.overlays.open_page(page);
    }
    panes.findings.selected = Some(id.clone());
    app.last_visited = Some(id);
}

/// Goes to what needs the user next. Returns whether there is anything.
pub fn advance(app: &mut App) -> bool {
    if app.overlays.is_any_taking_text() {
        return false;
    }
    let state = &mut app.state;
    let Some(queue) = &state.panes.diff.outline.queue else {
        if open_findings(state).is_empty() {
            return false;
        }
        go_to_open_finding(app, true);
        return true;
    };

    let current = state.panes.diff.hunk();
    let start = queue
        .iter()
        .position(|hunk| Some(*hunk) == current)
        .unwrap_or(0);
    let mut in_order = queue[start..].iter().chain(&queue[..start]).copied();
    let next_hunk = in_order.find(|hunk| state.model.needs_user(*hunk));

    if let Some(finding) = next_hunk.and_then(|hunk| worst_unmarked(&state.model, hunk)) {
        let id = finding.id.clone();
        // The queue could never be finished if the filter hid the finding that keeps a hunk in it.
        if !state.model.shows(finding) {
            state.model.shows_all = true;
            state.apply_filter();
        }
        go_to_finding(app, &id);
        return true;
    }

    // Only this page closes, because a question or the result of a post may wait underneath.
    app.overlays.remove_page::<FindingPage>();
    let diff = &mut state.panes.diff;
    match next_hunk.and_then(|hunk| diff.outline.position(Block::Hunk(hunk))) {
        Some(block) => diff.go_to_block(&state.model, block),
        None => diff.go_to_end(&state.model),
    }
    state.panes.findings.selected = None;
    next_hunk.is_some()
}

fn worst_unmarked(model: &ViewModel, hunk: usize) -> Option<&Finding> {
    model
        .findings_on(hunk)
        .filter(|finding| finding.is_outstanding() || finding.is_weakened_critical)
        .filter(|finding| finding.mark.is_none())
        .min_by(|a, b| a.cmp_worst_first(b))
}

/// Enters or leaves triage, which shows only the hunks that need the user.
pub fn toggle(app: &mut App) {
    let model = &app.state.model;
    let panes = &mut app.state.panes;
    if model.review.run.is_none() {
        let message = not_reviewed_message(model);
        app.state.inform(message);
    } else if panes.diff.is_in_triage() {
        panes
            .diff
            .rearrange(model, |diff| diff.outline.queue = None);
    } else {
        panes.diff.rearrange(model, |diff| {
            diff.outline.queue = Some(model.triage_queue())
        });
        panes.focus = PaneId::Diff;
        panes.diff.search = None;
        panes.diff.place_cursor(model, Position::default(), 0);
        advance(app);
    }
}
