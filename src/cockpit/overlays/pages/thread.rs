//! One comment thread, with every post in full.

use crate::cockpit::actions::Action;
use crate::cockpit::details::thread::{
    DRAFT_HEADING, resolution_suffix, status_suffix, subject, write_post,
};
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
        let review = &state.model.review;
        if let Some(draft) = review.annotations.drafts.unsent_reply(thread) {
            out.blank_line();
            out.text(DRAFT_HEADING, Role::Comment);
            out.indented(2, draft.text(), Role::Text);
        }
        let resolution = resolution_suffix(review, thread);
        format!("{}{}{resolution}", subject(thread), status_suffix(thread))
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        keymap.hints(&[
            (Action::Comment, "reply"),
            (Action::ToggleResolved, "resolve or reopen"),
            (Action::NextThread, "next thread"),
            (Action::Down, "scroll"),
            (Action::Back, "close"),
        ])
    }

    fn handle_key(&mut self, key: PageKey, _state: &mut State) -> Option<Response> {
        key.perform_if_in(&[
            Action::NextThread,
            Action::Comment,
            Action::Reply,
            Action::ToggleResolved,
            Action::Resolve,
            Action::Reopen,
            Action::Undo,
        ])
    }
}
