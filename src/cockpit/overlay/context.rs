//! What is known around one hunk: its callers, history, owners and tests.

use super::Writer;
use crate::cockpit::model::Model;
use crate::cockpit::theme::Role;
use crate::model::{Clue, Layer};

/// What the diff itself does not show comes first.
const ORDER: [Layer; 6] = [
    Layer::BlastRadius,
    Layer::Coverage,
    Layer::History,
    Layer::Rules,
    Layer::Intent,
    Layer::Diff,
];

impl Writer<'_> {
    pub fn context(&mut self, model: &Model, hunk: usize) {
        let Some(context) = &model.context else {
            return self.text("Gathering…", Role::Dim);
        };
        let id = model.review.index.hunk(hunk).id;
        for layer in ORDER {
            let clues: Vec<&Clue> = context
                .clues
                .iter()
                .filter(|clue| clue.layer == layer && clue.bears_on(|own| *own == id))
                .collect();
            let gaps: Vec<&String> = context
                .gaps
                .iter()
                .filter(|(own, _)| *own == layer)
                .map(|(_, why)| why)
                .collect();
            if clues.is_empty() && gaps.is_empty() && layer != Layer::BlastRadius {
                continue;
            }
            self.heading(layer.title());
            for same in clues.chunk_by(|a, b| a.topic == b.topic) {
                if same[0].is_convention {
                    self.text(&format!("{} reviewers follow it", same[0].topic), Role::Dim);
                    continue;
                }
                self.text(&same[0].topic, Role::Heading);
                same.iter().for_each(|clue| self.clue(clue));
            }
            gaps.iter()
                .for_each(|why| self.text(&format!("Missing: {why}"), Role::Warning));
            if clues.is_empty() && gaps.is_empty() {
                self.text("No use of what this hunk changes was found.", Role::Dim);
            }
        }
    }

    fn clue(&mut self, clue: &Clue) {
        match clue
            .text
            .split_once(": ")
            .filter(|_| clue.layer == Layer::BlastRadius)
        {
            Some((place, code)) => {
                self.item("  ".into(), place, Role::Dim);
                self.item("    ".into(), code, Role::Text);
            }
            None => self.item("  ".into(), &clue.text, Role::Text),
        }
    }
}
