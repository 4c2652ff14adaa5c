//! The tables of `swisscheese stats`, fitted to the screen. Left and right change their grouping.

use strum::VariantArray;

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, WIDE, default_hints};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::render::text::{clip_start, width};
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;
use crate::model::Dimension;
use crate::report::stats::sections;

const MAX_CELL_WIDTH: usize = 28;
const COLUMN_GAP: usize = 2;

pub struct StatsPage {
    dimension: Dimension,
}

impl StatsPage {
    pub fn new() -> Self {
        Self {
            dimension: Dimension::Reviewer,
        }
    }
}

impl Page for StatsPage {
    const MAX_WIDTH: u16 = WIDE;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let title = "Statistics".into();
        let Some(stats) = &state.model.stats else {
            out.text("Counting…", Role::Dim);
            return title;
        };

        for section in sections(stats, self.dimension) {
            out.heading(&section.title);
            // The first row is the header.
            if section.table.len() > 1 {
                write_table(out, &section.table);
            }
            for note in &section.notes {
                out.bullet(note, Role::Dim);
            }
        }
        title
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = keymap.hints(&[(Action::Right, "change the grouping")]);
        hints.extend(default_hints(keymap));
        hints
    }

    fn handle_key(&mut self, key: PageKey, _state: &mut State) -> Option<Response> {
        let all = Dimension::VARIANTS;
        let step = match key.action? {
            Action::Right => 1,
            Action::Left => all.len() - 1,
            _ => return None,
        };
        self.dimension = all[(self.dimension as usize + step) % all.len()];
        Some(Response::Stay)
    }
}

fn write_table(out: &mut TextBuilder, table: &[Vec<String>]) {
    let column_width = |column: usize| {
        let widest = table.iter().map(|row| width(&row[column])).max();
        widest.unwrap_or(0).min(MAX_CELL_WIDTH)
    };
    let widths: Vec<usize> = (0..table[0].len()).map(column_width).collect();

    for columns in group_columns(&widths, out.width) {
        for (index, row) in table.iter().enumerate() {
            let mut spans = Vec::new();
            for &column in &columns {
                let role = match row[column].chars().next() {
                    _ if index == 0 => Role::Dim,
                    _ if column == 0 => Role::Heading,
                    // A bar chart.
                    Some('▁'..='█' | '░' | '·') => Role::Clear,
                    _ => Role::Text,
                };
                let cell = clip_start(&row[column], widths[column]);
                let padding =
                    " ".repeat((widths[column] + COLUMN_GAP).saturating_sub(width(&cell)));
                spans.push(out.span(format!("{cell}{padding}"), role));
            }
            out.line(spans);
        }
    }
}

/// Splits a table that is too wide into groups of columns that fit. Each repeats the first column.
fn group_columns(widths: &[usize], available: usize) -> Vec<Vec<usize>> {
    let used = |group: &[usize]| -> usize {
        group
            .iter()
            .map(|column| widths[*column] + COLUMN_GAP)
            .sum()
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (column, width) in widths.iter().enumerate().skip(1) {
        match groups.last_mut() {
            Some(group) if used(group) + width <= available => group.push(column),
            _ => groups.push(vec![0, column]),
        }
    }
    groups
}
