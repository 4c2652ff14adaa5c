//! Asks before the code is first sent to an agent, since that shares it and may cost money.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{NARROW, Page, PageKey};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::{Effect, Leave, State};
use crate::cockpit::theme::Role;
use crate::engine::{Command, Proposal};
use crate::model::abbreviate_number;

/// An Enter within this many milliseconds of the question appearing was meant for something else.
const MIN_READING_TIME: i64 = 400;

pub struct ConsentPage {
    proposal: Proposal,
    shown_at: Option<i64>,
}

impl ConsentPage {
    pub fn new(proposal: Proposal) -> Self {
        Self {
            proposal,
            shown_at: None,
        }
    }

    fn has_been_read(&self, now: i64) -> bool {
        self.shown_at
            .is_some_and(|shown_at| now - shown_at >= MIN_READING_TIME)
    }
}

impl Page for ConsentPage {
    const MAX_WIDTH: u16 = NARROW;
    const WAITS_UNTIL_ON_TOP: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        self.shown_at.get_or_insert(state.now);
        out.text(
            "These agents were found on this machine. They will get the change and a copy of the \
             code, with secrets redacted.",
            Role::Text,
        );
        out.blank_line();

        let agents = &self.proposal.panelists;
        let widest = agents
            .iter()
            .map(|agent| agent.name.as_str().len())
            .max()
            .unwrap_or(0);
        for agent in agents {
            let name = out.span(format!("  {:widest$}  ", agent.name), Role::Heading);
            let terms = format!(
                "{}; sent to {}; billed to {}",
                agent.role, agent.destination, agent.payer
            );
            out.item(name, &terms, Role::Text);
        }
        out.blank_line();

        let estimate = abbreviate_number(self.proposal.estimated_tokens);
        let cap = abbreviate_number(self.proposal.run_tokens);
        let cost = format!(
            "This review should take about {estimate} tokens. No task starts that would take it \
             past {cap}."
        );
        out.text(&cost, Role::Text);
        out.text(
            "You will be asked again only for a new agent, server or way of billing.",
            Role::Dim,
        );
        "Start this panel?".into()
    }

    fn hints(&self, _keymap: &Keymap) -> Vec<Hint> {
        vec![Hint::new("Enter", "start"), Hint::new("Esc", "not now")]
    }

    /// Only Enter spends money. No key is left to the pager, so the question cannot be skipped.
    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.action == Some(Action::Quit) {
            state.emit(Effect::Leave(Leave::Quit));
        } else if key.is_back() || (key.is_enter() && self.has_been_read(state.now)) {
            state.send(Command::Consent(key.is_enter()));
            return Some(Response::Done);
        }
        Some(Response::Stay)
    }
}
