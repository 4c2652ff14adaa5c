//! Asks before the code is first sent to an agent, since that shares it and may cost money.

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{NARROW, Page, PageKey};
use crate::cockpit::overlays::reading_time::ReadingTime;
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::{Effect, Leave, State};
use crate::cockpit::theme::Role;
use crate::engine::{Command, Proposal};
use crate::model::abbreviate_number;

pub struct ConsentPage {
    proposal: Proposal,
    reading_time: ReadingTime,
}

impl ConsentPage {
    pub fn new(proposal: Proposal) -> Self {
        Self {
            proposal,
            reading_time: ReadingTime::default(),
        }
    }
}

impl Page for ConsentPage {
    const MAX_WIDTH: u16 = NARROW;
    const WAITS_UNTIL_ON_TOP: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        self.reading_time.start(state.now);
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
        } else if key.is_back() || (key.is_enter() && self.reading_time.has_passed(state.now)) {
            state.send(Command::Consent(key.is_enter()));
            return Some(Response::Done);
        }
        Some(Response::Stay)
    }
}
