//! An agent's fix: its progress while it runs, and then what checking has shown, above the patch.
//!
//! The page scrolls by lines. The selected hunk is always one that is on screen, so Space never
//! acts on a hunk that the user cannot see.

use std::ops::Range;

use crossterm::event::KeyCode;
use ratatui::text::Line;

use super::hunk;
use super::start::StartFixPage;
use super::take::TakePatchPage;
use crate::change::PatchHunk;
use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, Pager, Scrolling, WIDE};
use crate::cockpit::overlays::reading_time::ReadingTime;
use crate::cockpit::render::text::{clip_start, spans_width};
use crate::cockpit::render::{TextBuilder, markdown, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;
use crate::engine::{Command, FixCommand};
use crate::model::{CheckedPatch, Fix, FixState, LineKind, ReviewerStatus, pluralize};

/// A hunk that is further than this many rows from the screen is not written out.
const WRITTEN_ROWS_AROUND: usize = 100;
/// How much of the agent's own account is shown until the user asks for more.
const MAX_EXPLANATION_ROWS: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Running,
    NoPatch,
    Ready,
    Applied,
    /// It was made for an earlier revision, and is not applied.
    Outdated,
}

#[derive(Default)]
pub struct PatchPage {
    stage: Stage,
    selected: Option<usize>,
    shows_output: bool,
    reading_time: ReadingTime,
    /// The rows of each hunk when the page was last written, and the width that it had then.
    hunk_rows: Vec<Range<usize>>,
    width: usize,
    /// The rows on screen. `None` while the page has yet to scroll to the selected hunk.
    visible: Option<Range<usize>>,
}

impl PatchPage {
    fn is_near_screen(&self, rows: &Range<usize>, margin: usize) -> bool {
        self.visible.as_ref().is_none_or(|visible| {
            rows.start < visible.end + margin && visible.start < rows.end + margin
        })
    }

    fn is_at_start(&self) -> bool {
        self.visible.as_ref().is_some_and(|rows| rows.start == 0)
    }

    fn is_at_end(&self) -> bool {
        let ends = self.visible.as_ref().zip(self.hunk_rows.last());
        ends.is_some_and(|(visible, last)| last.end <= visible.end)
    }

    fn keep_selection_on_screen(&mut self) {
        let is_shown = |number: &usize| {
            let rows = self.hunk_rows.get(*number);
            rows.is_some_and(|rows| self.is_near_screen(rows, 0))
        };
        if self.visible.is_none() || self.selected.as_ref().is_some_and(is_shown) {
            return;
        }
        // The nearest hunk takes over, whichever way the page has scrolled.
        let before = self.selected.unwrap_or(0);
        let shown = (0..self.hunk_rows.len()).filter(is_shown);
        self.selected = shown.min_by_key(|number| number.abs_diff(before));
    }

    fn write_patch(&mut self, out: &mut TextBuilder, model: &ViewModel, result: &CheckedPatch) {
        let hunks = &model.fix.hunks;
        if self.width != out.width || self.hunk_rows.len() != hunks.len() {
            self.width = out.width;
            self.hunk_rows.clear();
        } else {
            self.keep_selection_on_screen();
        }

        let mut hunk_rows = Vec::new();
        for of_file in hunks.chunk_by(|a, b| a.path == b.path) {
            out.blank_line();
            let mut start = out.lines.len();
            write_file_header(out, of_file, result);
            for hunk in of_file {
                let number = hunk_rows.len();
                match self.hunk_rows.get(number) {
                    Some(rows) if !self.is_near_screen(rows, WRITTEN_ROWS_AROUND) => {
                        out.lines.resize(start + rows.len(), Line::from(" "));
                    }
                    _ => self.write_hunk(out, model, number, hunk),
                }
                if self.selected == Some(number) {
                    out.selection = start..out.lines.len();
                }
                hunk_rows.push(start..out.lines.len());
                start = out.lines.len();
            }
        }
        self.hunk_rows = hunk_rows;
    }

    fn write_hunk(
        &self,
        out: &mut TextBuilder,
        model: &ViewModel,
        number: usize,
        hunk: &PatchHunk,
    ) {
        let is_taken = model.fix.taken.contains(&number);
        let edge = if self.selected == Some(number) {
            out.span("▌", Role::Accent)
        } else {
            out.span(" ", Role::Text)
        };
        let choice = match (is_taken, self.stage) {
            (true, Stage::Applied) => out.span("[✓] applied ", Role::Clear),
            (_, Stage::Outdated) => out.span("not applied ", Role::Dim),
            (true, _) => out.span("[✓] taken ", Role::Clear),
            (false, _) => out.span("[ ] left out ", Role::Warning),
        };
        let position = format!("· hunk {} of {} ", number + 1, model.fix.hunks.len());
        let mut header = vec![edge.clone(), choice, out.span(position, Role::Dim)];
        let rule = "─".repeat(out.width.saturating_sub(spans_width(&header)));
        header.push(out.span(rule, Role::Border));
        out.line(header);
        hunk::write_lines(out, hunk, &edge, is_taken);
    }

    fn write_explanation(&self, out: &mut TextBuilder, fix: &Fix, result: &CheckedPatch) {
        if result.explanation.trim().is_empty() {
            return;
        }
        let label = format!("{} says:", fix.plan.fixer);
        let mut rows =
            markdown::labelled(out.theme, &label, &result.explanation, out.width, Role::Dim);
        if rows.len() > MAX_EXPLANATION_ROWS && !self.shows_output {
            rows.truncate(MAX_EXPLANATION_ROWS - 1);
            rows.push(out.span("…", Role::Dim).into());
        }
        out.blank_line();
        out.lines.extend(rows);
    }

    fn select_next(&mut self, forward: bool) {
        let Some(last) = self.hunk_rows.len().checked_sub(1) else {
            return;
        };
        self.selected = match (self.selected, forward) {
            (None, true) => Some(0),
            (Some(number), true) => Some(last.min(number + 1)),
            (selected, false) => selected.and_then(|number| number.checked_sub(1)),
        };
        self.visible = None;
    }

    /// Sends `command` once, however often its key repeats.
    fn send(&mut self, command: FixCommand, state: &mut State) {
        if self.reading_time.allows_key(state) {
            self.reading_time = ReadingTime::default();
            state.send(Command::Fix(command));
        }
    }

    fn toggle_selected(&mut self, state: &mut State) {
        let Some(number) = self.selected else {
            return self.select_next(true);
        };
        let taken = &mut state.model.fix.taken;
        if !taken.remove(&number) {
            taken.insert(number);
        }
    }
}

impl Page for PatchPage {
    const MAX_WIDTH: u16 = WIDE;
    const SCROLLING: Scrolling = Scrolling::FollowsSelection;
    const DECIDES: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        self.reading_time.start(state.now);
        let model = &state.model;
        let Some(fix) = model.review.fixes.latest() else {
            return "No fix has been started".into();
        };
        if model.fix.hunks.is_empty() {
            self.hunk_rows.clear();
            self.selected = None;
        }
        let fixer = &fix.plan.fixer;
        let cost = fix.cost.summary();
        if fix.is_running() {
            self.stage = Stage::Running;
            write_progress(out, state, fix);
            return format!("{fixer} is fixing · {cost}");
        }
        let Some(result) = &fix.result else {
            self.stage = Stage::NoPatch;
            out.bold_text(&format!("{}.", fix.headline()));
            out.text(fix.message.as_deref().unwrap_or_default(), Role::Warning);
            out.text("None of your files has changed.", Role::Dim);
            return format!("No patch · {cost}");
        };

        self.stage = if fix.applied.is_some() {
            Stage::Applied
        } else if fix.is_for_earlier_revision {
            Stage::Outdated
        } else {
            Stage::Ready
        };
        let applied = fix.applied.as_ref().and_then(|patch| fix.check_of(patch));
        // The user may leave hunks out, so the page says which of them the result is about.
        let subject = match self.stage {
            Stage::Applied => "What you applied",
            Stage::Outdated => "This patch is for an earlier revision",
            _ => "With the whole patch",
        };
        out.rule(subject, Role::Heading);
        details::fix::write_check(out, applied.unwrap_or(result), self.shows_output);
        write_ending(out, fix);
        self.write_explanation(out, fix, result);
        self.write_patch(out, model, result);

        let count = pluralize(model.fix.hunks.len(), "hunk");
        let taken = model.fix.taken.len();
        let rounds = pluralize(fix.round as usize, "round");
        let choice = match self.stage {
            Stage::Applied => format!("{taken} of {count} applied"),
            _ if model.fix.takes_all() => count,
            _ => format!("{taken} of {count} taken"),
        };
        let scripted = if model.review.scripted {
            "Scripted patch"
        } else {
            "Patch"
        };
        format!("{scripted} by {fixer} · {choice} · {rounds}, {cost}")
    }

    fn note_visible(&mut self, rows: Range<usize>) {
        self.visible = Some(rows);
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = Vec::new();
        let actions: &[_] = match self.stage {
            Stage::Running => &[(Action::Back, "read on"), (Action::Dismiss, "stop the fix")],
            Stage::NoPatch => &[(Action::AgentFix, "try again…"), (Action::Back, "close")],
            Stage::Applied => &[
                (Action::Undo, "undo it in my work tree"),
                (Action::NextHunk, "hunk"),
                (Action::Fold, "evidence"),
                (Action::Back, "close"),
            ],
            Stage::Outdated => &[
                (Action::NextHunk, "hunk"),
                (Action::Back, "close"),
                (Action::AgentFix, "another fix…"),
            ],
            Stage::Ready => {
                hints.push(Hint::new("Enter", "check and take…"));
                hints.push(Hint::new("Space", "in or out"));
                &[
                    (Action::NextHunk, "hunk"),
                    (Action::Fold, "evidence"),
                    (Action::Back, "close"),
                    (Action::AgentFix, "another fix…"),
                    (Action::Down, "scroll"),
                ]
            }
        };
        hints.extend(keymap.hints(actions));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if self.stage == Stage::Ready && key.code == KeyCode::Char(' ') {
            self.toggle_selected(state);
            return Some(Response::Stay);
        }
        if self.stage == Stage::Ready && key.is_enter() {
            return Some(match TakePatchPage::open(state) {
                Some(page) => Response::Open(Box::new(Pager::new(page))),
                None => Response::Stay,
            });
        }
        match key.action? {
            Action::NextHunk | Action::Next => self.select_next(true),
            Action::PreviousHunk | Action::Previous => self.select_next(false),
            // Where the page scrolls no further, the selection goes on.
            Action::Down if self.is_at_end() => self.select_next(true),
            Action::Up if self.is_at_start() => self.select_next(false),
            Action::Fold => {
                self.shows_output = !self.shows_output;
                self.selected = None;
                self.visible = None;
            }
            Action::Undo if self.stage == Stage::Applied => {
                self.send(FixCommand::Undo, state);
            }
            Action::Dismiss if self.stage == Stage::Running => self.send(FixCommand::Cancel, state),
            Action::AgentFix if self.stage == Stage::Running => return Some(Response::Cancel),
            Action::AgentFix => {
                let question = StartFixPage::open(None, state);
                return Some(Response::Open(Box::new(Pager::new(question))));
            }
            _ => {
                return key.perform_if_in(&[
                    Action::CancelFix,
                    Action::UndoPatch,
                    Action::Commands,
                ]);
            }
        }
        Some(Response::Stay)
    }

    fn has_moved_selection(&self, _key: PageKey) -> bool {
        self.visible.is_none()
    }
}

fn write_progress(out: &mut TextBuilder, state: &State, fix: &Fix) {
    let (spinner, role) = signs::status(ReviewerStatus::Running, state.now);
    out.item(
        out.span(format!("{spinner} "), role),
        &fix.headline(),
        Role::Text,
    );
    out.indented(2, &state.model.fix.activity, Role::Dim);
    if let Some(result) = &fix.result {
        out.heading("The best round so far");
        details::fix::write_check(out, result, false);
        return;
    }
    out.heading("It works on");
    for id in &fix.plan.findings {
        if let Some(finding) = state.model.review.findings.get(id) {
            let sign = format!("{} ", signs::severity(finding.severity));
            let sign = out.span(sign, finding.severity);
            out.sentence(sign, &finding.details().claim, Role::Text);
        }
    }
}

/// Why the fix ended early, if it did.
fn write_ending(out: &mut TextBuilder, fix: &Fix) {
    if fix.state != FixState::Finished {
        let text = format!(
            "The fix did not finish ({}). This is its best round.",
            fix.state
        );
        out.item(out.span("! ", Role::Warning), &text, Role::Warning);
    }
    if let Some(message) = &fix.message {
        out.item(out.span("• ", Role::Dim), message, Role::Dim);
    }
}

/// One row for the file that `hunks` are in, as the diff has it.
fn write_file_header(out: &mut TextBuilder, hunks: &[PatchHunk], result: &CheckedPatch) {
    let first = &hunks[0];
    let count = |wanted: LineKind| {
        let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
        lines.filter(|(kind, _)| *kind == wanted).count()
    };
    let mut end = Vec::new();
    if result
        .warnings
        .iter()
        .any(|warning| warning.path == first.path)
    {
        end.push(out.span(" ! has a warning ", Role::Warning));
    }
    end.push(out.span(format!(" +{}", count(LineKind::Added)), Role::AddedSign));
    end.push(out.span(
        format!(" -{} ", count(LineKind::Removed)),
        Role::RemovedSign,
    ));

    let (letter, role) = signs::file(first.status);
    let path = clip_start(&first.path, out.width.saturating_sub(spans_width(&end) + 3));
    let mut spans = vec![
        out.span(format!(" {letter} "), role),
        out.span(path, Role::Text)
            .patch_style(ratatui::style::Modifier::BOLD),
    ];
    let padding = out
        .width
        .saturating_sub(spans_width(&spans) + spans_width(&end));
    spans.push(" ".repeat(padding).into());
    spans.extend(end);
    let bar = out.theme.style(Role::Bar);
    out.line(spans.into_iter().map(|span| span.patch_style(bar)));
}
