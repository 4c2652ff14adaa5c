//! The bottom of the screen: a notice, or else the keys that matter at the moment.

use ratatui::buffer::Buffer;
use ratatui::text::Span;

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::Hint;
use crate::cockpit::panes::PaneId;
use crate::cockpit::panes::diff::{Block, CardId};
use crate::cockpit::render::text::spans_width;
use crate::cockpit::render::{Painter, message};
use crate::cockpit::state::State;
use crate::cockpit::theme::{Role, Theme};
use crate::cockpit::view_model::QueueItem;
use crate::engine::HistoryPart;

/// Draws the notice if there is one, and otherwise as many of `hints` as fit.
pub fn draw(state: &State, buffer: &mut Buffer, hints: &[Hint]) {
    draw_with_corner(state, buffer, hints, None);
}

/// Draws the footer for when no overlay is open.
pub fn draw_for_panes(state: &State, buffer: &mut Buffer) {
    let keymap = &state.model.keymap;
    let help = Hint::new(keymap.label(Action::Help), "help");
    let mut hints = pane_hints(state);
    if state.model.queue.needed().is_empty() && state.model.has_accepted_findings() {
        hints.insert(1, (Action::AgentFix, "agent's fix"));
    }
    if state.panes.answer.is_open() {
        hints.insert(0, (Action::Answers, "to the answer"));
    } else if !state.model.review.dialogues.all().is_empty() {
        hints.insert(hints.len().min(3), (Action::Answers, "answers"));
    }
    draw_with_corner(state, buffer, &keymap.hints(&hints), Some(help));
}

/// `corner` is a hint for the right end, which the others cannot crowd out.
fn draw_with_corner(state: &State, buffer: &mut Buffer, hints: &[Hint], corner: Option<Hint>) {
    let theme = &state.model.theme;
    let area = state.panes.areas.footer;
    if let Some(notice) = &state.notice {
        message::draw(theme, buffer, area, &notice.text, notice.role);
        return;
    }

    let mut painter = Painter::new(buffer, area);
    if let Some(hint) = corner {
        painter.spans_at_end(&hint_spans(theme, &hint), 0);
    }
    for hint in hints {
        let spans = hint_spans(theme, hint);
        if spans_width(&spans) <= painter.remaining() {
            painter.spans(&spans);
        }
    }
}

fn hint_spans(theme: &Theme, hint: &Hint) -> [Span<'static>; 2] {
    [
        theme.span(format!(" {}", hint.key), Role::Key),
        theme.span(format!(" {} ", hint.meaning), Role::Dim),
    ]
}

/// The actions that are most useful now, the most useful first.
fn pane_hints(state: &State) -> Vec<(Action, &'static str)> {
    use Action::*;

    let panes = &state.panes;
    let in_triage = panes.diff.is_in_triage();
    let is_on_holes = panes.diff.block() == Some(Block::End)
        && state.model.shown_part().is_none()
        && state.model.queue.needed().contains(&QueueItem::Holes);
    if panes.diff.search.is_some() {
        vec![
            (Next, "next match"),
            (Previous, "previous"),
            (Back, "end the search"),
        ]
    } else if panes.diff.selection.is_some() {
        vec![
            (Down, "extend"),
            (Comment, "comment"),
            (Suggest, "suggest code"),
            (Ask, "ask"),
            (Copy, "copy"),
            (Back, "cancel"),
        ]
    } else if panes.focus == PaneId::Hunks {
        vec![
            (Left, "fold"),
            (Right, "unfold"),
            (Open, "to the diff"),
            (FileSeen, "file seen"),
            (Files, "find a file"),
        ]
    } else if panes.findings.selected.is_some() {
        let triage = if in_triage { "all hunks" } else { "triage" };
        let comment = if panes.is_on_finding() {
            "note"
        } else {
            "comment"
        };
        let mut hints = vec![
            (Accept, "accept"),
            (Dismiss, "dismiss"),
            (FalsePositive, "false positive"),
            (Next, "next"),
            (Open, "in full"),
            (Undo, "undo"),
            (Triage, triage),
            (Comment, comment),
            (Debate, "debate"),
            (Severity, "severity"),
            (Filter, "filter"),
        ];
        let selected = panes.findings.selected.as_ref();
        let finding = selected.and_then(|id| state.model.review.findings.get(id));
        if finding.is_some_and(|finding| finding.proof.is_some()) {
            hints.insert(4, (Prove, "test"));
        } else {
            hints.insert(hints.len() - 2, (Prove, "test it"));
        }
        hints
    } else if is_on_holes {
        vec![
            (HunkSeen, "go on"),
            (Rerun, "run again"),
            (Next, "next"),
            (Summary, "reasons"),
        ]
    } else if matches!(panes.diff.card_at_cursor(), Some(CardId::Thread(_))) {
        vec![
            (Open, "read it"),
            (Comment, "reply"),
            (ToggleResolved, "resolve or reopen"),
            (NextThread, "next thread"),
            (HunkSeen, "set aside"),
            (Next, "next"),
        ]
    } else if in_triage && panes.diff.file(&state.model).is_none() {
        let finish = if !state.model.queue.with_nits().is_empty() {
            (Next, "next")
        } else if state.model.review.info.pull.is_some() {
            (Submit, "post")
        } else {
            (Commands, "commands")
        };
        vec![
            finish,
            (Triage, "all hunks"),
            (Summary, "reasons"),
            (Undo, "undo"),
            (Quit, "quit"),
        ]
    } else if in_triage {
        vec![
            (HunkSeen, "seen"),
            (NextHunk, "next hunk"),
            (Comment, "comment"),
            (Context, "context"),
            (Triage, "all hunks"),
        ]
    } else if let Some(HistoryPart::Commit(_)) = state.model.shown_part() {
        vec![
            (NextCommit, "next commit"),
            (PreviousCommit, "previous"),
            (Next, "next finding"),
            (Comment, "comment"),
            (FileSeen, "seen"),
            (Commits, "list"),
        ]
    } else if state.model.review.run.is_none() {
        vec![
            (NextHunk, "hunk"),
            (NextFile, "file"),
            (Search, "search"),
            (SideBySide, "side by side"),
            (Context, "context"),
            (Comment, "comment"),
            (Rerun, "review"),
            (Quit, "quit"),
        ]
    } else {
        vec![
            (Next, "next"),
            (Triage, "triage"),
            (Summary, "overview"),
            (NextHunk, "hunk"),
            (Definition, "definition"),
            (Quit, "quit"),
            (Search, "search"),
            (SideBySide, "side by side"),
            (Comment, "comment"),
            (FileSeen, "seen"),
            (NextPane, "pane"),
            (Log, "logs"),
            (Commands, "commands"),
        ]
    }
}
