//! Keeps the keys that were typed before the change was on screen, until they can act.
//!
//! Whoever typed them had seen nothing. So they may move, search, open and write, but they decide
//! nothing and answer no question. The first one that would is dropped with all that follow it,
//! since those counted on it.

use std::collections::VecDeque;

use crossterm::event::{Event, KeyCode, KeyEvent};

use super::{App, Message, input};
use crate::cockpit::actions::Action;
use crate::cockpit::keyboard::Input;
use crate::cockpit::keymap::Key;
use crate::cockpit::overlays::{ConsentPage, Picker};

/// How many milliseconds a key waits for something to act on. After that the user is reading, and
/// a jump would be a surprise.
const MAX_WAIT: i64 = 2_000;

#[derive(Default)]
pub struct TypeAhead {
    inputs: VecDeque<Input>,
    /// How many of the last inputs were typed with code on screen.
    seen_count: usize,
    /// The time after which the keys act on whatever is there.
    deadline: i64,
    /// The last action that was typed ahead, which has opened any text field that is on top.
    last_action: Option<Action>,
}

impl TypeAhead {
    pub fn is_waiting(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// Keeps a key or a paste. A click is dropped, since it was aimed at something else.
    pub fn hold(&mut self, input: Input, now: i64) {
        if !matches!(input.event, Event::Key(_) | Event::Paste(_)) {
            return;
        }
        if self.inputs.is_empty() {
            self.deadline = now + MAX_WAIT;
            self.seen_count = 0;
        }
        self.inputs.push_back(input);
    }

    /// Notes that the user could see code when they typed the input that was last held.
    pub fn note_code_was_seen(&mut self) {
        self.seen_count += 1;
    }

    /// Lets the keys act without waiting any longer.
    pub fn stop_waiting(&mut self) {
        self.deadline = i64::MIN;
    }

    /// Gives `app` the keys that can act now.
    pub fn replay(&mut self, app: &mut App) {
        while !app.state.is_leaving_screen()
            && let Some(input) = self.inputs.pop_front()
        {
            let key = input.event.as_key_event();
            let action = key.and_then(|key| action_of(app, key, input.place));
            if app.overlays.page::<ConsentPage>().is_some() && action != Some(Action::Quit) {
                self.inputs.clear();
                return;
            }
            if app.state.now < self.deadline && !can_act(app, action) {
                self.inputs.push_front(input);
                return;
            }
            let only_looks = action.is_some_and(|action| {
                action.moves_selection() || matches!(action, Action::Back | Action::Quit)
            });
            if action.is_some_and(Action::decides)
                || self.is_confirmation(app, key)
                || (app.overlays.is_top_deciding() && !only_looks)
            {
                self.inputs.clear();
                app.state
                    .warn("A key came before there was anything to see, so it did nothing");
                return;
            }
            self.last_action = action.or(self.last_action);
            app.update(Message::from(input));
        }
    }

    /// Whether `key` would confirm a command or a question.
    fn is_confirmation(&self, app: &mut App, key: Option<KeyEvent>) -> bool {
        // Someone who sees the code and types a command's name means that command.
        let was_seen = self.inputs.len() < self.seen_count;
        let picker = app.overlays.get_mut::<Picker>();
        let command = picker.and_then(|picker| picker.selected_action());
        if was_seen && command.is_some_and(|action| !action.decides()) {
            return false;
        }
        let is_harmless = matches!(
            self.last_action,
            Some(Action::Search | Action::Files | Action::Comment)
        );
        let is_enter = key.is_some_and(|key| key.code == KeyCode::Enter);
        is_enter && app.has_overlay() && !(is_harmless && app.takes_text())
    }
}

fn action_of(app: &mut App, key: KeyEvent, place: Option<char>) -> Option<Action> {
    if app.takes_text() {
        return None;
    }
    let key = input::translate(app, key, place).ok()?;
    app.state.model.keymap.action(Key::from(key))
}

/// Whether what `action` needs has arrived.
fn can_act(app: &App, action: Option<Action>) -> bool {
    let model = &app.state.model;
    match action {
        Some(Action::Quit | Action::Suspend | Action::Help) => true,
        Some(Action::Next | Action::Previous | Action::Triage) => {
            let may_get_more = model.is_starting || model.review.panel.is_working();
            model.is_loaded() && (!may_get_more || !model.queue.with_nits().is_empty())
        }
        // These need no more than the first screen, however long the rest takes to load.
        Some(action) if action.rows(1).is_some() => app.is_first_screen_full(),
        _ => model.is_loaded() || app.has_overlay(),
    }
}
