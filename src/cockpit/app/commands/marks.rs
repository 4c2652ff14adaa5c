//! Marks, severities, splits, seen hunks, and undoing any of them.
//!
//! Each function only sends a write to the store. The screen changes when `confirm` gets the
//! answer.

use std::collections::BTreeMap;

use super::{history, selection, triage};
use crate::cockpit::actions::Action;
use crate::cockpit::app::App;
use crate::cockpit::overlays::ReasonPrompt;
use crate::cockpit::panes::diff::{Block, CardId};
use crate::cockpit::state::{AfterWrite, State, Undo, UndoStep};
use crate::cockpit::view_model::QueueItem;
use crate::engine::{Command, FixCommand};
use crate::model::{Annotation, CommentId, FindingId, Mark, Severity, pluralize};
use crate::review::Review;

/// Marks the finding that the user is looking at. `None` removes its mark.
pub fn mark_finding(app: &mut App, mark: Option<Mark>) {
    // A key that comes before the last mark is stored was meant for the next finding, which the
    // user has not seen yet.
    if app.state.writes.is_mark_pending() {
        app.state.writes.has_ignored_key = true;
        app.state
            .inform("The last mark is still being saved, so that key did nothing");
        return;
    }
    let Some(id) = selection::finding_in_view(app) else {
        return;
    };
    if let Some(reason) = app.seen_cards.refusal(&id, app.state.now) {
        app.state.warn(reason);
        return;
    }

    let review = &app.state.model.review;
    let finding = review.findings.get(&id);
    let turns_down = mark.is_some_and(|mark| !mark.is_acceptance());
    if turns_down && finding.is_some_and(|finding| app.seen_cards.has_unseen_report(finding)) {
        let key = app.state.model.keymap.label(Action::Open);
        app.state.warn(format!(
            "This finding has more claims than you have seen; scroll on, or press {key}"
        ));
        return;
    }
    let reason = finding.and_then(|finding| finding.lapsed_reason_for(mark));
    let sources = match finding {
        Some(finding) => finding.source_ids(),
        None => vec![id.clone()],
    };
    let place = match finding {
        Some(finding) => {
            let places: Vec<String> = finding.places().iter().map(ToString::to_string).collect();
            places.join(" and ")
        }
        None => "a rejected finding".into(),
    };

    let undo = UndoStep {
        description: format!("the mark on {place}"),
        annotations: current_marks(review, &sources),
        finding: Some(id.clone()),
    };
    let after = match mark {
        Some(mark) => AfterWrite::Marked(format!("{place} {}", mark.past_tense()), id.clone()),
        None => AfterWrite::Inform(format!("Removed the mark from {place}")),
    };
    triage::remember(app, QueueItem::Finding(id));
    app.state.writes.last_mark = mark.map(|mark| (sources.clone(), mark));
    app.state.store(
        vec![Annotation::Mark {
            sources,
            mark,
            reason,
        }],
        Some(undo),
        after,
    );
}

/// The annotations that would restore the present marks of `sources`. Sources that share a mark get
/// it back together, so that it still counts once.
fn current_marks(review: &Review, sources: &[FindingId]) -> Vec<Annotation> {
    let mut groups = BTreeMap::<_, Vec<FindingId>>::new();
    for source in sources {
        let current = review
            .mark_of(source)
            .map(|given| (given.mark, given.reason.clone()));
        groups.entry(current).or_default().push(source.clone());
    }

    let mut annotations = Vec::new();
    for (current, sources) in groups {
        let (mark, reason) = current.unzip();
        annotations.push(Annotation::Mark {
            sources,
            mark,
            reason: reason.flatten(),
        });
    }
    annotations
}

pub fn ask_for_reason(app: &mut App) {
    match app.state.writes.last_mark.clone() {
        Some((sources, mark)) => app.overlays.open_prompt(ReasonPrompt { sources, mark }),
        None => app
            .state
            .inform("There is no mark to give a reason for; mark a finding first"),
    }
}

/// Records that the comment under the cursor, or else the selected finding, is a real bug.
pub fn mark_as_bug(app: &mut App) {
    match app.state.panes.diff.card_at_cursor().cloned() {
        Some(CardId::Comment(id)) if !app.has_overlay() => toggle_comment_bug(&mut app.state, &id),
        _ => mark_finding(app, Some(Mark::CausedBug)),
    }
}

fn toggle_comment_bug(state: &mut State, comment: &CommentId) {
    let review = &state.model.review;
    let id = comment.to_string();
    let previous = review.annotations.missed_bugs.get(&id).cloned();
    let bug = if previous.is_none() {
        review.missed_bug_for(comment)
    } else {
        None
    };

    let message = match &bug {
        None if previous.is_none() => {
            state.inform("This comment is not on a reviewed hunk, so it cannot be marked as a bug");
            return;
        }
        None => "This comment is no longer marked as a bug".into(),
        Some(bug) if bug.cleared_by.is_empty() => {
            "Marked as a bug; no reviewer had cleared this hunk".into()
        }
        Some(bug) => {
            let names: Vec<_> = bug.cleared_by.iter().map(|name| name.as_str()).collect();
            format!("Marked as a bug, missed by {}", names.join(", "))
        }
    };
    let undo = UndoStep {
        description: "the mark on the comment".into(),
        annotations: vec![Annotation::MissedBug {
            id: id.clone(),
            bug: previous,
        }],
        finding: None,
    };
    state.store(
        vec![Annotation::MissedBug { id, bug }],
        Some(undo),
        AfterWrite::Inform(message),
    );
}

pub fn set_severity(state: &mut State, sources: Vec<FindingId>, severity: Severity) {
    let review = &state.model.review;
    let restore = |source: &FindingId| Annotation::SetSeverity {
        sources: vec![source.clone()],
        severity: review
            .findings
            .raw_finding(source)
            .and_then(|raw| review.annotations.severity_override(raw)),
    };
    let undo = UndoStep {
        description: "the change of severity".into(),
        annotations: sources.iter().map(restore).collect(),
        finding: sources.first().cloned(),
    };

    let annotation = Annotation::SetSeverity {
        sources,
        severity: Some(severity),
    };
    let after = AfterWrite::Inform(format!("Graded as a {severity}"));
    state.store(vec![annotation], Some(undo), after);
}

/// Takes one reviewer's report out of the finding that it was merged into.
pub fn split(state: &mut State, source: FindingId) {
    let undo = UndoStep {
        description: "the split".into(),
        annotations: vec![Annotation::Split {
            source: source.clone(),
            is_split: false,
        }],
        finding: Some(source.clone()),
    };
    let after = AfterWrite::Inform("Split it off as a finding of its own".into());
    state.store(
        vec![Annotation::Split {
            source,
            is_split: true,
        }],
        Some(undo),
        after,
    );
}

/// Toggles whether `hunk` has been seen or, for `None`, the whole file at the cursor.
pub fn toggle_seen(app: &mut App, hunk: Option<usize>) {
    if app.state.model.shown_part().is_some() {
        return history::seen::toggle(&mut app.state, hunk);
    }
    if let Some(hunk) = app.state.panes.diff.hunk() {
        triage::remember(app, QueueItem::UnreadHunk(hunk));
    }
    let state = &mut app.state;
    let review = &state.model.review;
    let diff = &mut state.panes.diff;
    let Some(file) = diff.file(&state.model) else {
        state.inform("There is no hunk here; move the cursor to one first");
        return;
    };
    if diff.is_in_triage() && hunk.is_some_and(|hunk| state.model.has_finding_to_mark(hunk)) {
        state.inform("This hunk has a finding that needs you; mark the finding to finish with it");
        return;
    }

    let hunks = match hunk {
        Some(hunk) => hunk..hunk + 1,
        None => review.index.of_file(file),
    };
    let seen = !hunks.clone().all(|hunk| review.is_seen(hunk));
    let to_change = hunks.clone().filter(|hunk| review.is_seen(*hunk) != seen);
    let changed: Vec<_> = to_change.map(|hunk| review.index.hunk(hunk).id).collect();
    if changed.is_empty() {
        state.inform("This file has no changed lines to mark as seen");
        return;
    }

    // A file folds when its last hunk is seen, which leaves the cursor on its header.
    let completes_file = review
        .index
        .of_file(file)
        .all(|hunk| hunks.contains(&hunk) || review.is_seen(hunk));
    let move_on_from = if !seen {
        None
    } else if completes_file && !diff.is_in_triage() {
        Some(Block::File(file))
    } else {
        diff.block()
    };
    diff.outline.file_folds.remove(&file);
    diff.outline
        .hunk_folds
        .retain(|hunk, _| !hunks.contains(hunk));

    let undo = UndoStep {
        description: format!("the seen mark on {}", pluralize(changed.len(), "hunk")),
        annotations: vec![Annotation::Seen {
            hunks: changed.clone(),
            seen: !seen,
        }],
        finding: None,
    };
    let annotation = Annotation::Seen {
        hunks: changed,
        seen,
    };
    state.store(vec![annotation], Some(undo), AfterWrite::Seen(move_on_from));
}

pub fn undo(state: &mut State) {
    match state.writes.undo_history.pop() {
        None => state.inform("There is nothing to undo"),
        Some(Undo::Rewrite(rewrite)) => state.send(Command::Undo(*rewrite)),
        Some(Undo::Patch) => state.send(Command::Fix(FixCommand::Undo)),
        Some(Undo::Step(step)) => {
            state.writes.last_mark = None;
            state.store(
                step.annotations.clone(),
                None,
                AfterWrite::Undone(Box::new(step)),
            );
        }
    }
}
