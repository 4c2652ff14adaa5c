//! The decision, its reasons and the reviewers, for when the findings pane has no room for them.

use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::overlays::page::Page;
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;

pub struct SummaryPage;

impl Page for SummaryPage {
    const TOGGLED_BY: Option<Action> = Some(Action::Summary);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        details::summary::write(out, &state.model);
        "This review".into()
    }
}
