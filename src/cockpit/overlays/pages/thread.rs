//! One comment thread, with every post in full.

use crate::cockpit::actions::Action;
use crate::cockpit::details::thread::{status_suffix, subject, write_post};
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, Scrolling};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::model::{Attachment, ThreadKey};

pub struct ThreadPage {
    pub key: ThreadKey,
}

impl Page for ThreadPage {
    const SCROLLING: Scrolling = Scrolling::KeepsPlace;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let Some(thread) = state.model.thread(self.key) else {
            out.text(
                "This thread, or its first comment, has been deleted.",
                Role::Warning,
            );
            return "Thread".into();
        };
        // The diff no longer shows the code that these are about.
        if matches!(
            thread.attachment,
            Attachment::Outdated | Attachment::NewerPush
        ) {
            for line in thread.original_diff.lines() {
                out.item(out.span("│ ", Role::Border), line, Role::Dim);
            }
        }
        for post in &thread.posts {
            out.blank_line();
            write_post(out, 0, post, None, state.now);
        }
        format!("{}{}", subject(thread), status_suffix(thread))
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        keymap.hints(&[
            (Action::NextThread, "next thread"),
            (Action::Down, "scroll"),
            (Action::Back, "close"),
        ])
    }

    fn handle_key(&mut self, key: PageKey, _state: &mut State) -> Option<Response> {
        key.perform_if_in(&[Action::NextThread])
    }
}
