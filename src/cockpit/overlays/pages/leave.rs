//! Asks before leaving while paid reviewers are still working.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{NARROW, Page, PageKey};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::{Effect, Leave, State};
use crate::cockpit::theme::Role;

pub struct LeavePage {
    pub leave: Leave,
}

impl Page for LeavePage {
    const MAX_WIDTH: u16 = NARROW;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let review = &state.model.review;
        let fix = review.fixes.running();
        if let Some(fix) = fix {
            let text = format!(
                "{} is still at work on a fix, and will be stopped. Only the rounds that it has \
                 finished are kept.",
                fix.plan.fixer
            );
            out.text(&text, Role::Text);
        }
        let is_writing_test = review.proofs.is_any_being_written();
        if is_writing_test {
            out.text(
                "A reviewer is still writing a test, and will be stopped. A test that it has not \
                 finished has to be paid for again.",
                Role::Text,
            );
        }
        if review.panel.is_working() || (fix.is_none() && !is_writing_test) {
            out.text(
                "Reviewers are still at work, and will be stopped. What they have found and \
                 finished is kept, and the rest is run when you come back.",
                Role::Text,
            );
        }
        "Leave?".into()
    }

    fn hints(&self, _keymap: &Keymap) -> Vec<Hint> {
        vec![Hint::new("Enter", "leave"), Hint::new("Esc", "stay")]
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.is_enter() || key.action == Some(Action::Quit) {
            state.emit(Effect::Leave(self.leave.clone()));
            return Some(Response::Stay);
        }
        None
    }
}
