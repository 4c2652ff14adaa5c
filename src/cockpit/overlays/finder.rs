//! A picker whose choices come from the navigator, all of them or the later ones.
//!
//! It opens at the key press and takes the keys from then on. So the user can type ahead or give
//! up, and an answer never moves the screen after they have gone on to something else.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;

use super::picker::{Choice, Pick, Picker};
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::actions::Action;
use crate::cockpit::bars::footer;
use crate::cockpit::keymap::{Hint, Key};
use crate::cockpit::state::State;

pub struct Finder {
    picker: Picker,
    /// What the navigator is doing, until it has answered.
    waiting_for: Option<&'static str>,
    /// Whether Enter was pressed before there was anything to choose.
    is_enter_held: bool,
}

impl Finder {
    /// Starts with the `choices` that are known already. Without any, only the footer shows.
    pub fn new(action: Action, choices: Vec<Choice>, waiting_for: &'static str) -> Self {
        Self {
            picker: Picker::new(action, choices),
            waiting_for: Some(waiting_for),
            is_enter_held: false,
        }
    }

    /// Adds the navigator's choices. Returns the best match if the user has pressed Enter already.
    pub fn fill(&mut self, title: Option<String>, choices: Vec<Choice>) -> Option<Pick> {
        self.waiting_for = None;
        self.picker.append(title, choices);
        if std::mem::take(&mut self.is_enter_held) {
            self.picker.selected_pick().cloned()
        } else {
            None
        }
    }

    pub fn choice_count(&self) -> usize {
        self.picker.choice_count()
    }
}

impl Overlay for Finder {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        if let OverlayEvent::Key(key) = event {
            let action = state.model.keymap.action(Key::from(key));
            if action == Some(Action::JumpBack) && !Key::from(key).1.is_empty() {
                return Response::Cancel;
            }
            self.is_enter_held = key.code == KeyCode::Enter
                && self.waiting_for.is_some()
                && self.picker.selected_pick().is_none();
            if self.is_enter_held {
                return Response::Stay;
            }
        }
        self.picker.handle_event(event, state)
    }

    fn draw(&self, state: &State, buffer: &mut Buffer) {
        if self.choice_count() > 0 {
            self.picker.draw(state, buffer);
        }
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        match self.waiting_for {
            Some(work) => {
                footer::draw(
                    state,
                    buffer,
                    &[Hint::new("…", work), Hint::new("Esc", "cancel")],
                );
            }
            None => self.picker.draw_footer(state, buffer),
        }
    }

    fn takes_text(&self) -> bool {
        true
    }
}
