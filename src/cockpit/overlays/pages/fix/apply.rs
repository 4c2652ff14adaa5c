//! Shows a suggestion in full, and asks before writing it to the work tree.

use crate::cockpit::details;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::engine::Command;
use crate::model::{FindingDetails, FindingId};

pub struct ApplyPage {
    pub id: FindingId,
}

impl Page for ApplyPage {
    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let review = &state.model.review;
        if let Some(finding) = review.findings.get(&self.id)
            && let Some((place, code)) = review.best_suggestion(finding)
        {
            out.text(&finding.details().claim, Role::Text);
            out.blank_line();
            let suggested = FindingDetails {
                place: place.clone(),
                hunks: finding.hunks.clone(),
                suggestion: Some(code),
                ..finding.details().clone()
            };
            details::code::write_suggestion(out, &state.model, &suggested);
            if details::proof::has_tested_fix(&state.model, finding) {
                out.indented(2, details::proof::TESTED_LABEL, Role::Clear);
            }
            format!("Write this to {place}?")
        } else {
            "This finding no longer has a suggestion".into()
        }
    }

    fn hints(&self, _keymap: &Keymap) -> Vec<Hint> {
        vec![Hint::new("Enter", "apply"), Hint::new("Esc", "leave it")]
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if !key.is_enter() {
            return None;
        }
        let review = &state.model.review;
        if let Some(finding) = review.findings.get(&self.id)
            && let Some((place, code)) = review.best_suggestion(finding)
        {
            state.send(Command::Apply(place.clone(), code));
        }
        Some(Response::Done)
    }
}
