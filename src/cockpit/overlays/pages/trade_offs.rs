//! Every debate of the review, grouped by outcome, with how each reviewer's position moved.

use crate::cockpit::actions::Action;
use crate::cockpit::overlays::page::Page;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;

pub struct TradeOffsPage;

impl Page for TradeOffsPage {
    const TOGGLED_BY: Option<Action> = Some(Action::TradeOffs);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let trade_offs = state.model.review.trade_offs();
        if trade_offs.is_empty() {
            out.text("Nothing has been debated.", Role::Dim);
        }

        for group in trade_offs.chunk_by(|a, b| a.state == b.state) {
            out.heading(group[0].state.title());
            for entry in group {
                out.blank_line();
                out.sentence(
                    out.span(format!("{} ", entry.place), Role::Heading),
                    &entry.claim,
                    Role::Text,
                );
                out.indented(2, &entry.summary(), signs::debate_outcome(entry.state));

                let widest = entry
                    .positions
                    .keys()
                    .map(|name| name.as_str().len())
                    .max()
                    .unwrap_or(0);
                for (name, path) in entry.position_histories() {
                    out.item(
                        out.span(format!("  {name:widest$}  "), Role::Text),
                        &path,
                        Role::Dim,
                    );
                }
            }
        }
        "Trade-offs".into()
    }
}
