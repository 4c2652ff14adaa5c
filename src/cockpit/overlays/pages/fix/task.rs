//! The task that `:fix` has copied, so that the user sees what they are about to hand over.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, default_hints};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::{Effect, State};
use crate::cockpit::theme::Role;

pub struct TaskPage {
    pub text: String,
}

impl Page for TaskPage {
    fn write(&mut self, _state: &State, out: &mut TextBuilder) -> String {
        for line in self.text.lines() {
            let role = if line.starts_with('#') {
                Role::Heading
            } else {
                Role::Text
            };
            out.text(line, role);
        }
        "A task for the author".into()
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = keymap.hints(&[(Action::Copy, "copy")]);
        hints.extend(default_hints(keymap));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.action != Some(Action::Copy) {
            return None;
        }
        state.emit(Effect::Copy(self.text.clone()));
        state.inform("Copied the task");
        Some(Response::Stay)
    }
}
