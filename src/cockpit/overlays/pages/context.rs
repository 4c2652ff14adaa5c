//! What is known around one hunk: its callers, history, owners and tests.

use crate::cockpit::actions::Action;
use crate::cockpit::overlays::page::{Page, WIDE};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::model::{ContextItem, Layer};

/// What the diff itself does not show comes first.
const LAYER_ORDER: [Layer; 6] = [
    Layer::BlastRadius,
    Layer::Coverage,
    Layer::History,
    Layer::Rules,
    Layer::Intent,
    Layer::Diff,
];

pub struct ContextPage {
    pub hunk: usize,
}

impl Page for ContextPage {
    const MAX_WIDTH: u16 = WIDE;
    const TOGGLED_BY: Option<Action> = Some(Action::Context);

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let index = &state.model.review.index;
        let title = format!("Around this hunk of {}", index.file(self.hunk).path);
        let Some(context) = &state.model.context else {
            out.text("Gathering…", Role::Dim);
            return title;
        };

        let id = index.hunk(self.hunk).id;
        for layer in LAYER_ORDER {
            let is_relevant =
                |clue: &&ContextItem| clue.layer == layer && clue.applies_to(|hunk| *hunk == id);
            let clues: Vec<&ContextItem> = context.items.iter().filter(is_relevant).collect();
            let gaps: Vec<_> = context
                .gaps
                .iter()
                .filter(|(gap_layer, _)| *gap_layer == layer)
                .collect();
            let is_empty = clues.is_empty() && gaps.is_empty();
            if is_empty && layer != Layer::BlastRadius {
                continue;
            }

            out.heading(layer.title());
            for group in clues.chunk_by(|a, b| a.topic == b.topic) {
                write_topic(out, group);
            }
            for (_, reason) in gaps {
                out.text(&format!("Missing: {reason}"), Role::Warning);
            }
            if is_empty {
                out.text("No use of what this hunk changes was found.", Role::Dim);
            }
        }
        title
    }
}

/// Writes one or more clues that share a topic.
fn write_topic(out: &mut TextBuilder, clues: &[&ContextItem]) {
    let topic = &clues[0].topic;
    if clues[0].is_convention {
        out.text(&format!("{topic} reviewers follow it"), Role::Dim);
        return;
    }

    out.text(topic, Role::Heading);
    for clue in clues {
        if clue.layer == Layer::BlastRadius
            && let Some((place, code)) = clue.text.split_once(": ")
        {
            out.indented(2, place, Role::Dim);
            out.indented(4, code, Role::Text);
        } else {
            out.indented(2, &clue.text, Role::Text);
        }
    }
}
