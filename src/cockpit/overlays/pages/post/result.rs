//! Says that a post failed, or went through with changes. A notice would be too easy to miss.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::page::{NARROW, Page};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;

pub struct PostResultPage {
    pub text: String,
}

impl Page for PostResultPage {
    const MAX_WIDTH: u16 = NARROW;

    fn write(&mut self, _state: &State, out: &mut TextBuilder) -> String {
        out.text(&self.text, Role::Text);
        "Posting".into()
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        keymap.hints(&[(Action::Back, "close")])
    }
}
