//! From keys to actions, and from actions to the code that performs them.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::layout::Rect;

use super::{App, Effect, Errand, Pane};
use crate::cockpit::Leave;
use crate::cockpit::actions::Action;
use crate::cockpit::diff::{Block, Item};
use crate::cockpit::keymap::Key;
use crate::cockpit::overlay::{Overlay, Page, Topic};
use crate::engine::Command;
use crate::model::{Dimension, Mark, printable};

const CANCEL: Key = Key(KeyCode::Char('c'), KeyModifiers::CONTROL);
const SAVE: Key = Key(KeyCode::Char('s'), KeyModifiers::CONTROL);

impl App {
    pub(super) fn take_input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                (self.notice, self.has_acted, self.wants_end) = (None, true, false);
                self.take_key(key);
            }
            Event::Mouse(mouse) => self.take_mouse(mouse),
            // Outside a text field a paste is dropped, or its letters would be taken for verdicts.
            Event::Paste(text) => self.type_in(|area| {
                area.insert_str(printable(&text.replace("\r\n", "\n").replace('\r', "\n")))
            }),
            Event::Resize(width, height) => self.size = Rect::new(0, 0, width, height),
            _ => {}
        }
    }

    fn take_key(&mut self, event: KeyEvent) {
        let key = Key::from(event);
        let is_enter = key.0 == KeyCode::Enter;
        match self.overlays.last_mut() {
            None => self
                .model
                .keymap
                .action(key)
                .into_iter()
                .for_each(|action| self.perform(action)),
            Some(Overlay::Page(Page {
                topic: Topic::Preview(_),
                ..
            })) => {
                if !self.key_on_preview(
                    self.model.keymap.action(key),
                    is_enter,
                    key.0 == KeyCode::Char(' '),
                ) {
                    self.key_on_page(self.model.keymap.action(key), false, key.0 == KeyCode::Esc);
                }
            }
            Some(Overlay::Page(_)) => self.key_on_page(
                self.model.keymap.action(key),
                is_enter,
                key.0 == KeyCode::Esc,
            ),
            Some(_) if key.0 == KeyCode::Esc || key == CANCEL => self.close_top(),
            Some(Overlay::Editor(_)) if key == SAVE => self.close_top(),
            Some(Overlay::Picker(_)) if is_enter => self.choose(),
            Some(Overlay::Prompt(_)) if is_enter => self.submit_prompt(),
            Some(Overlay::Picker(picker)) => match picker.takes(key) {
                true => self.preview(),
                false => self.type_in(|area| area.input(event)),
            },
            Some(_) => self.type_in(|area| area.input(event)),
        }
    }

    fn key_on_page(&mut self, action: Option<Action>, is_enter: bool, is_escape: bool) {
        let Some(Overlay::Page(page)) = self.overlays.last_mut() else {
            return;
        };
        if action.is_some_and(|action| page.scroll(action)) {
            return;
        }
        let is_back = is_escape || matches!(action, Some(Action::Back | Action::Quit));
        match (&page.topic, action) {
            (Topic::Proposal(_), Some(Action::Quit)) => {
                self.effects.push(Effect::Leave(Leave::Quit))
            }
            // Only Enter spends money, and not one that was meant for something else a moment
            // before.
            (Topic::Proposal(_), _) if is_enter && page.has_been_read(self.now) || is_back => {
                self.overlays.pop();
                self.command(Command::Consent(is_enter));
            }
            (Topic::Proposal(_), _) => {}
            (Topic::Leave(leave), _) if is_enter || action == Some(Action::Quit) => {
                self.effects.push(Effect::Leave(leave.clone()))
            }
            (Topic::Apply(id), _) if is_enter => {
                let id = id.clone();
                self.apply(&id);
            }
            (Topic::Stats(shown), Some(action @ (Action::Left | Action::Right))) => {
                let all = <Dimension as strum::VariantArray>::VARIANTS;
                let step = if action == Action::Right {
                    1
                } else {
                    all.len() - 1
                };
                page.topic = Topic::Stats(all[(*shown as usize + step) % all.len()]);
            }
            (Topic::Task(task), Some(Action::Copy)) => {
                self.effects.push(Effect::Copy(task.clone()));
                self.say("Copied the task");
            }
            _ if is_back || is_enter => self.close_top(),
            (Topic::Help, Some(Action::Help))
            | (Topic::Summary, Some(Action::Summary))
            | (Topic::Pull, Some(Action::Pull))
            | (Topic::Context(_), Some(Action::Context))
            | (Topic::TradeOffs, Some(Action::TradeOffs))
            | (Topic::Log(..), Some(Action::Log)) => self.close_top(),
            (
                Topic::Log(..),
                Some(action @ (Action::Commands | Action::Cancel | Action::Rerun)),
            ) => self.perform(action),
            (Topic::Finding(_), Some(action)) if action.acts_on_a_finding() => self.perform(action),
            (_, Some(action @ (Action::Help | Action::Suspend))) => self.perform(action),
            _ => {}
        }
    }

    pub(super) fn perform(&mut self, action: Action) {
        match action {
            Action::Next | Action::Previous
                if self.search.is_some() && self.finding_page().is_none() =>
            {
                self.find(action == Action::Next)
            }
            Action::Next | Action::Previous => self.go_to_open_finding(action == Action::Next),
            Action::Accept => self.mark(Some(Mark::Accept)),
            Action::Dismiss => self.mark(Some(Mark::Dismiss)),
            Action::FalsePositive => self.mark(Some(Mark::FalsePositive)),
            Action::CausedBug => {
                match self
                    .diff
                    .here()
                    .and_then(|here| here.item())
                    .filter(|_| self.overlays.is_empty())
                {
                    Some(Item::Comment(id)) => self.toggle_bug(&id.clone()),
                    _ => self.mark(Some(Mark::CausedBug)),
                }
            }
            Action::Stats => {
                self.show(Topic::Stats(Dimension::Reviewer));
                self.command(Command::ReadStats);
            }
            Action::Unmark => self.mark(None),
            Action::Undo => self.undo(),
            Action::Reason => self.ask_for_reason(),
            Action::Open => self.open(),
            Action::Triage => self.toggle_triage(),
            Action::Comment => self.write(),
            Action::Changes => self.toggle_changes(),
            Action::Apply => self.preview_suggestion(),
            Action::Fix => self.export_task(),
            Action::Debate => self.ask_for_debate(),
            Action::TradeOffs => self.show(Topic::TradeOffs),
            Action::Select => self.diff.selection = self.diff.selection.xor(Some(self.diff.cursor)),
            Action::FileSeen | Action::HunkSeen => self.toggle_seen(action == Action::FileSeen),
            Action::ShowAll => {
                self.model.shows_all ^= true;
                self.refilter();
            }
            Action::Down | Action::Up => self.go(1, action == Action::Down),
            Action::HalfPageDown | Action::HalfPageUp => {
                self.go(self.diff.height / 2, action == Action::HalfPageDown)
            }
            Action::PageDown | Action::PageUp => self.go(
                self.diff.height.saturating_sub(2),
                action == Action::PageDown,
            ),
            Action::Top | Action::Bottom => self.go(usize::MAX, action == Action::Bottom),
            Action::Left | Action::Right => self.go_sideways(action == Action::Right),
            Action::NextHunk | Action::PreviousHunk => self
                .jump(action == Action::NextHunk, |block| {
                    matches!(block, Block::Hunk(_))
                }),
            Action::NextFile | Action::PreviousFile => self
                .jump(action == Action::NextFile, |block| {
                    matches!(block, Block::File(_))
                }),
            Action::NextPane | Action::PreviousPane => {
                self.focus_on(match (self.focus, action == Action::NextPane) {
                    (Pane::Diff, true) | (Pane::Hunks, false) => Pane::Findings,
                    (Pane::Findings, true) | (Pane::Diff, false) => Pane::Hunks,
                    (Pane::Hunks, true) | (Pane::Findings, false) => Pane::Diff,
                })
            }
            Action::Search => self.ask_for_search(),
            Action::SideBySide => self
                .diff
                .rearrange(&self.model, |pane| pane.geometry.is_split ^= true),
            Action::Wrap => self.diff.rearrange(&self.model, |pane| {
                (pane.geometry.wraps, pane.left) = (!pane.geometry.wraps, 0)
            }),
            Action::Context => {
                match self.diff.hunk().or_else(|| {
                    self.diff
                        .file(&self.model)
                        .and_then(|file| self.model.review.index.of_file(file).next())
                }) {
                    Some(hunk) => {
                        self.show(Topic::Context(hunk));
                        self.command(Command::ReadContext);
                    }
                    None => self.say("There is no hunk here"),
                }
            }
            Action::Widen | Action::WholeFile => self.widen(action == Action::WholeFile),
            Action::Fold => self.fold(),
            Action::Panes => {
                (self.shows_side_panes, self.focus) = (!self.shows_side_panes, Pane::Diff)
            }
            Action::Edit => self.edit(),
            Action::Copy => self.copy(),
            Action::Summary => self.show(Topic::Summary),
            Action::Help => self.show(Topic::Help),
            Action::Pull if self.model.review.info.pull.is_none() => {
                self.say("This is no pull request")
            }
            Action::Pull => self.show(Topic::Pull),
            Action::Reload => self.leave(Leave::Reload),
            Action::Submit => self.preview_submission(),
            Action::RaiseCap => self.command(Command::RaiseCap),
            Action::Back => self.back(),
            Action::Suspend => self.effects.push(Effect::StepAside(Errand::Suspend)),
            Action::Demo if self.model.review.scripted => self.say("This is the demo"),
            Action::Demo => self.leave(Leave::ForDemo),
            Action::Quit => self.leave(Leave::Quit),
            Action::Files
            | Action::Commands
            | Action::Theme
            | Action::Filter
            | Action::Severity
            | Action::Split
            | Action::Log
            | Action::Rerun
            | Action::Packs
            | Action::Cancel => self.offer(action, &[]),
        }
    }

    fn back(&mut self) {
        if self.diff.selection.take().is_some() || self.search.take().is_some() {
            return;
        }
        match self.focus {
            Pane::Diff if self.diff.outline.queue.is_some() => self.toggle_triage(),
            Pane::Diff if self.diff.outline.only.is_some() => self.toggle_changes(),
            _ => self.focus = Pane::Diff,
        }
    }

    /// Asks first only if leaving would waste work that was paid for.
    pub(super) fn leave(&mut self, leave: Leave) {
        let (roster, is_real) = (&self.model.review.roster, !self.model.review.scripted);
        let is_paid = |name| roster.seat(name).is_some_and(|seat| seat.is_model());
        match is_real
            && roster
                .tasks
                .values()
                .any(|task| task.state.is_open() && is_paid(&task.reviewer))
        {
            true => self.show(Topic::Leave(leave)),
            false => self.effects.push(Effect::Leave(leave)),
        }
    }
}

impl Action {
    fn acts_on_a_finding(self) -> bool {
        use Action::*;
        let verdicts = matches!(
            self,
            Accept | Dismiss | FalsePositive | CausedBug | Unmark | Undo | Reason
        );
        verdicts
            || matches!(
                self,
                Apply
                    | Commands
                    | Comment
                    | Copy
                    | Debate
                    | Edit
                    | Next
                    | Previous
                    | Severity
                    | Split
            )
    }
}
