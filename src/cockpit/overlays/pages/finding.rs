//! One finding in full. The keys that act on a finding work here too, and act on this one.

use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::model::FindingId;

const ALLOWED_ACTIONS: &[Action] = &[
    Action::Accept,
    Action::Dismiss,
    Action::FalsePositive,
    Action::CausedBug,
    Action::Unmark,
    Action::Undo,
    Action::Reason,
    Action::Apply,
    Action::AgentFix,
    Action::Ask,
    Action::Commands,
    Action::Comment,
    Action::Copy,
    Action::Debate,
    Action::Edit,
    Action::Next,
    Action::Previous,
    Action::Prove,
    Action::Severity,
    Action::Split,
];

pub struct FindingPage {
    pub id: FindingId,
}

impl Page for FindingPage {
    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let model = &state.model;
        if let Some(entry) = model.entry(&self.id) {
            details::finding::write(out, model, entry, details::finding::Length::Full);
        }
        match model.review.findings.get(&self.id) {
            Some(finding) => format!("{} · {}", finding.details().place, self.id),
            None => self.id.to_string(),
        }
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        keymap.hints(&[
            (Action::Accept, "accept"),
            (Action::Dismiss, "dismiss"),
            (Action::FalsePositive, "false positive"),
            (Action::Next, "next"),
            (Action::Prove, "test"),
            (Action::Comment, "note"),
            (Action::Debate, "debate"),
            (Action::Severity, "severity"),
            (Action::Back, "close"),
        ])
    }

    fn handle_key(&mut self, key: PageKey, _state: &mut State) -> Option<Response> {
        key.perform_if_in(ALLOWED_ACTIONS)
    }
}
