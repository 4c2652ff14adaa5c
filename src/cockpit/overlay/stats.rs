//! How the reviewers have fared.

use super::Writer;
use crate::cockpit::text::{clip_start, width};
use crate::cockpit::theme::Role;
use crate::contract::{Dimension, Stats};
use crate::report::stats::sections;

const WIDEST_CELL: usize = 28;

impl Writer<'_> {
    pub fn stats(&mut self, stats: Option<&Stats>, dimension: Dimension) {
        let Some(stats) = stats else { return self.text("Counting…", Role::Dim) };
        for section in sections(stats, dimension) {
            self.heading(&section.title);
            let column =
                |at: usize| section.table.iter().map(|row| width(&row[at])).max().unwrap_or(0).min(WIDEST_CELL);
            let widths: Vec<usize> = (0..section.table.first().map_or(0, Vec::len)).map(column).collect();
            for (nth, row) in section.table.iter().enumerate().filter(|_| section.table.len() > 1) {
                let cells = row.iter().zip(&widths).enumerate().map(|(at, (cell, room))| {
                    let role = match cell.chars().next() {
                        _ if nth == 0 => Role::Dim,
                        _ if at == 0 => Role::Heading,
                        Some('▁'..='█' | '░' | '·') => Role::Clear,
                        _ => Role::Text,
                    };
                    let cell = clip_start(cell, *room);
                    self.span(format!("{cell}{}", " ".repeat((room + 2).saturating_sub(width(&cell)))), role)
                });
                self.line(cells.collect::<Vec<_>>());
            }
            section.notes.iter().for_each(|note| self.item(self.span("• ", Role::Dim), note, Role::Text));
        }
    }
}
