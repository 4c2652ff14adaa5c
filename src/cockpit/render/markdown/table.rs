//! Lays out a table. One that is too wide becomes a list of records, so that no cell is cut off.

use pulldown_cmark::Alignment;

use super::styled::{Look, StyledText};
use crate::cockpit::theme::Role;

const SEPARATOR: &str = " │ ";
const SEPARATOR_WIDTH: usize = 3;

#[derive(Default)]
pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The header comes first.
    pub rows: Vec<Vec<StyledText>>,
}

impl Table {
    /// The table's lines. Those of records may still need wrapping.
    pub fn lines(&self, width: usize) -> Vec<StyledText> {
        let mut widths = vec![0; self.alignments.len()];
        for row in &self.rows {
            for (widest, cell) in widths.iter_mut().zip(row) {
                *widest = cell.width().max(*widest);
            }
        }
        let separators = widths.len().saturating_sub(1) * SEPARATOR_WIDTH;
        if widths.iter().sum::<usize>() + separators <= width || self.rows.len() < 2 {
            self.grid(&widths)
        } else {
            self.records()
        }
    }

    fn grid(&self, widths: &[usize]) -> Vec<StyledText> {
        let mut lines = Vec::new();
        for row in &self.rows {
            let mut line = StyledText::default();
            for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
                if column > 0 {
                    line.push(SEPARATOR, Look::of(Role::Border));
                }
                let spare = width - cell.width();
                let before = match self.alignments[column] {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                line.push(&" ".repeat(before), Look::default());
                line.append(cell);
                line.push(&" ".repeat(spare - before), Look::default());
            }
            lines.push(line);
            if lines.len() == 1 {
                let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
                lines.push(StyledText::new(&rules.join("─┼─"), Look::of(Role::Border)));
            }
        }
        lines
    }

    fn records(&self) -> Vec<StyledText> {
        let mut lines = Vec::new();
        for row in &self.rows[1..] {
            if !lines.is_empty() {
                lines.push(StyledText::default());
            }
            for (name, cell) in self.rows[0].iter().zip(row) {
                let mut line = name.clone();
                if !name.is_blank() {
                    line.push(": ", Look::of(Role::Dim));
                }
                line.append(cell);
                lines.push(line);
            }
        }
        lines
    }
}
