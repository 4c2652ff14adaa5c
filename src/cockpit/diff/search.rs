//! Searching the diff: paths, code, and what is folded away.

use regex::{Regex, RegexBuilder};

use super::{Block, DiffPane, Layout, Position, Row};
use crate::cockpit::model::Model;
use crate::cockpit::text;

/// Literal text. It ignores case unless it has a capital.
pub struct Search {
    pub text: String,
    pub pattern: Regex,
}

impl Search {
    pub fn new(text: &str) -> Option<Self> {
        let pattern = RegexBuilder::new(&regex::escape(text))
            .case_insensitive(!text.contains(char::is_uppercase))
            .build();
        pattern
            .ok()
            .filter(|_| !text.is_empty())
            .map(|pattern| Self {
                text: text.to_owned(),
                pattern,
            })
    }

    /// The column of a match that starts in this row.
    fn column_in(&self, layout: &Layout, row: usize) -> Option<usize> {
        let Row::Code { left, right, .. } = &layout.rows[row] else {
            return None;
        };
        [right, left].into_iter().flatten().find_map(|piece| {
            let line = layout.lines[piece.line].text();
            let reach = &line
                [piece.bytes.start..line.ceil_char_boundary(piece.bytes.end + 4 * self.text.len())];
            self.pattern
                .find(reach)
                .filter(|found| found.start() < piece.bytes.len())
                .map(|found| text::width(&reach[..found.start()]))
        })
    }
}

impl DiffPane {
    /// Goes to the next or previous match, round the ends. Returns whether there is any.
    pub fn find(&mut self, model: &Model, search: &Search, forward: bool) -> bool {
        let index = &model.review.index;
        let holds = |hunk: usize| search.pattern.is_match(&index.hunk(hunk).body);
        let (count, from) = (self.outline.blocks().len(), self.cursor);
        for turn in (0..=count).filter(|_| count > 0) {
            let block = if forward {
                (from.block + turn) % count
            } else {
                (from.block + count - turn) % count
            };
            let is_ahead = |row: usize| {
                turn > 0
                    || if forward {
                        row > from.row
                    } else {
                        row < from.row
                    }
            };
            let folded = match self.outline.blocks()[block] {
                Block::File(file)
                    if is_ahead(0) && search.pattern.is_match(&index.files()[file].path) =>
                {
                    self.reveal(model, Position { block, row: 0 });
                    return true;
                }
                Block::File(file) if self.outline.is_file_folded(model, file) => {
                    index.of_file(file)
                }
                Block::Hunk(hunk) if self.outline.is_hunk_folded(model, hunk) => hunk..hunk + 1,
                Block::Hunk(hunk) if holds(hunk) || self.outline.context.contains_key(&hunk) => {
                    let layout = self.layout(model, block);
                    let mut found = (0..layout.rows.len())
                        .filter(|row| is_ahead(*row))
                        .filter_map(|row| Some((row, search.column_in(&layout, row)?)));
                    let Some((row, column)) = (if forward {
                        found.next()
                    } else {
                        found.next_back()
                    }) else {
                        continue;
                    };
                    let (_, room) = self.geometry.columns(layout.digits);
                    self.left = if self.geometry.wraps || column + search.text.len() < room {
                        0
                    } else {
                        column.saturating_sub(room / 3)
                    };
                    self.reveal(model, Position { block, row });
                    return true;
                }
                _ => continue,
            };
            let hiding: Vec<usize> = folded.filter(|hunk| holds(*hunk)).collect();
            if let Some(first) = hiding.first() {
                self.rearrange(model, |pane| {
                    pane.outline
                        .file_folds
                        .insert(index.file_number(*first), false);
                    pane.outline
                        .hunk_folds
                        .extend(hiding.iter().map(|hunk| (*hunk, false)));
                });
                return self.find(model, search, forward);
            }
        }
        false
    }
}
