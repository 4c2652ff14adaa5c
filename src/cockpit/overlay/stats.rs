//! How the reviewers have fared.

use super::Writer;
use crate::cockpit::text::{clip_start, width};
use crate::cockpit::theme::Role;
use crate::model::{Dimension, Stats};
use crate::report::stats::sections;

const WIDEST_CELL: usize = 28;

/// A table that is too wide goes on below, with its first column again.
fn parts(widths: &[usize], room: usize) -> Vec<Vec<usize>> {
    let mut parts: Vec<Vec<usize>> = Vec::new();
    for at in 1..widths.len() {
        match parts.last_mut() {
            Some(part)
                if part.iter().map(|own| widths[*own] + 2).sum::<usize>() + widths[at] <= room =>
            {
                part.push(at)
            }
            _ => parts.push(vec![0, at]),
        }
    }
    parts
}

impl Writer<'_> {
    pub fn stats(&mut self, stats: Option<&Stats>, dimension: Dimension) {
        let Some(stats) = stats else {
            return self.text("Counting…", Role::Dim);
        };
        for section in sections(stats, dimension) {
            self.heading(&section.title);
            let column = |at: usize| {
                section
                    .table
                    .iter()
                    .map(|row| width(&row[at]))
                    .max()
                    .unwrap_or(0)
                    .min(WIDEST_CELL)
            };
            let widths: Vec<usize> = (0..section.table.first().map_or(0, Vec::len))
                .map(column)
                .collect();
            let rows = || {
                section
                    .table
                    .iter()
                    .enumerate()
                    .filter(|_| section.table.len() > 1)
            };
            for (columns, (nth, row)) in parts(&widths, self.width)
                .iter()
                .flat_map(|columns| rows().map(move |row| (columns, row)))
            {
                let cells = columns.iter().map(|&at| {
                    let (cell, room) = (&row[at], &widths[at]);
                    let role = match cell.chars().next() {
                        _ if nth == 0 => Role::Dim,
                        _ if at == 0 => Role::Heading,
                        Some('▁'..='█' | '░' | '·') => Role::Clear,
                        _ => Role::Text,
                    };
                    let cell = clip_start(cell, *room);
                    self.span(
                        format!(
                            "{cell}{}",
                            " ".repeat((room + 2).saturating_sub(width(&cell)))
                        ),
                        role,
                    )
                });
                self.line(cells.collect::<Vec<_>>());
            }
            section
                .notes
                .iter()
                .for_each(|note| self.item(self.span("• ", Role::Dim), note, Role::Text));
        }
    }
}
