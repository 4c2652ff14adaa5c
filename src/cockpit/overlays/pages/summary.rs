//! The whole overview: what the change is for, the decision, the chapters and the panel.

use crate::cockpit::actions::Action;
use crate::cockpit::details::{overview, summary};
use crate::cockpit::overlays::page::Page;
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;

pub struct SummaryPage;

impl Page for SummaryPage {
    const TOGGLED_BY: Option<Action> = Some(Action::Summary);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let model = &state.model;
        overview::write_intent(out, model);
        out.blank_line();
        summary::write_decision(out, model);
        overview::write_contents(out, model);
        summary::write_panel(out, model);
        "Overview".into()
    }
}
