//! A reviewer's live log. It is read again on each tick, for as long as the page is on top.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::page::{Page, PageKey, Scrolling, WIDE, default_hints};
use crate::cockpit::overlays::{OverlayEvent, Response};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::engine::Command;
use crate::model::ReviewerName;

const MAX_LINES: usize = 500;

pub struct LogPage {
    reviewer: ReviewerName,
    text: String,
}

impl LogPage {
    pub fn new(reviewer: ReviewerName) -> Self {
        Self {
            reviewer,
            text: String::new(),
        }
    }
}

impl Page for LogPage {
    const MAX_WIDTH: u16 = WIDE;
    const SCROLLING: Scrolling = Scrolling::FollowsEnd;
    const TOGGLED_BY: Option<Action> = Some(Action::Log);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let skipped = self.text.lines().count().saturating_sub(MAX_LINES);
        for line in self.text.lines().skip(skipped) {
            let role = if line.starts_with("──") {
                Role::Heading
            } else if line.starts_with('·') {
                Role::Dim
            } else {
                Role::Text
            };
            out.text(line, role);
        }

        let roster = &state.model.review.panel;
        match roster.panelist(&self.reviewer) {
            Some(panelist) => format!("{} · {}", self.reviewer, roster.status(panelist).0),
            None => format!("{} · not in this review", self.reviewer),
        }
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = default_hints(keymap);
        hints.extend(keymap.hints(&[(Action::Cancel, ""), (Action::Rerun, "")]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, _state: &mut State) -> Option<Response> {
        key.perform_if_in(&[Action::Commands, Action::Cancel, Action::Rerun])
    }

    fn on_background_event(&mut self, event: OverlayEvent, state: &mut State) {
        match event {
            OverlayEvent::Tick => state.send(Command::ReadLog(self.reviewer.clone())),
            OverlayEvent::Log { reviewer, text } if *reviewer == self.reviewer => {
                self.text = text.to_owned()
            }
            _ => {}
        }
    }
}
