//! Searching the diff: paths, code, and what is folded away. Only a hunk that may hold a match is
//! laid out.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use super::fold_rows::FoldRow;
use super::layout::{Layout, Row};
use super::{Block, DiffPane, Position};
use crate::cockpit::render::text;
use crate::cockpit::view_model::ViewModel;

/// The limit on highlighted matches in one row.
const MAX_MATCHES: usize = 500;

/// A search for literal text. It ignores case unless the text has a capital.
#[derive(Clone)]
pub struct Search {
    pub text: String,
    pattern: Regex,
}

impl Search {
    /// Returns `None` for an empty text, or one too long to search for.
    pub fn new(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let ignores_case = !text.contains(char::is_uppercase);
        match RegexBuilder::new(&regex::escape(text))
            .case_insensitive(ignores_case)
            .build()
        {
            Ok(pattern) => Some(Self {
                text: text.to_owned(),
                pattern,
            }),
            Err(_) => {
                tracing::debug!(bytes = text.len(), "the search text is too long");
                None
            }
        }
    }

    /// A character in another case can take more bytes, though never more than four.
    fn max_match_len(&self) -> usize {
        4 * self.text.len()
    }

    /// The matches in `line` that may overlap `bytes`, which is one row of it.
    pub fn matches_near(&self, line: &str, bytes: &Range<usize>) -> Vec<Range<usize>> {
        let offset = line.floor_char_boundary(bytes.start.saturating_sub(self.max_match_len()));
        self.pattern
            .find_iter(&line[offset..])
            .map(|found| offset + found.start()..offset + found.end())
            .take_while(|found| found.start < bytes.end)
            .take(MAX_MATCHES)
            .collect()
    }

    /// The bytes of the first match after `from` in `text`, or of the last before it. The search
    /// wraps around.
    pub fn next_in(&self, text: &str, from: usize, forward: bool) -> Option<Range<usize>> {
        let found = if forward {
            self.pattern
                .find_at(text, from)
                .or_else(|| self.pattern.find(text))
        } else {
            let last_in = |text| self.pattern.find_iter(text).last();
            last_in(&text[..from]).or_else(|| last_in(text))
        };
        found.map(|found| found.range())
    }

    fn is_in_hunk(&self, model: &ViewModel, hunk: usize) -> bool {
        self.pattern.is_match(&model.shown().index.hunk(hunk).body)
    }

    fn is_hidden_in(&self, layout: &Layout, fold: &FoldRow) -> bool {
        fold.hidden
            .iter()
            .any(|line| self.pattern.is_match(layout.lines[*line].text()))
    }

    /// The column of a match that starts in this row. A fold that hides one has it at its start.
    fn column_in(&self, layout: &Layout, row: usize) -> Option<usize> {
        if let Row::Fold(fold) = &layout.rows[row] {
            return self.is_hidden_in(layout, fold).then_some(0);
        }
        let Row::Code { left, right, .. } = &layout.rows[row] else {
            return None;
        };
        for segment in [right, left].into_iter().flatten() {
            // A match may run on into the next row.
            let line = layout.lines[segment.line].text();
            let end = line.ceil_char_boundary(segment.bytes.end + self.max_match_len());
            let haystack = &line[segment.bytes.start..end];
            if let Some(found) = self.pattern.find(haystack)
                && found.start() < segment.bytes.len()
            {
                return Some(text::width(&haystack[..found.start()]));
            }
        }
        None
    }
}

impl DiffPane {
    /// Whether a match of the current search starts in the cursor's row.
    pub fn is_on_match(&self) -> bool {
        match (&self.search, self.cursor_row()) {
            (Some(search), Some(row)) => search.column_in(&row.layout, row.at.row).is_some(),
            _ => false,
        }
    }

    /// Goes to the next or previous match, wrapping around. Returns whether there is any.
    pub fn find(&mut self, model: &ViewModel, search: &Search, forward: bool) -> bool {
        let index = model.shown().index;
        let count = self.outline.blocks().len();
        let from = self.cursor;
        if count == 0 {
            return false;
        }

        // The cursor's block is searched twice: first the rows ahead of it, and last all of them.
        for step in 0..=count {
            let block = if forward {
                (from.block + step) % count
            } else {
                (from.block + count - step) % count
            };
            let is_ahead = |row: usize| {
                step > 0 || (forward && row > from.row) || (!forward && row < from.row)
            };

            let folded_hunks = match self.outline.blocks()[block] {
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
                Block::Hunk(hunk) => {
                    let may_match =
                        search.is_in_hunk(model, hunk) || self.outline.context.contains_key(&hunk);
                    if may_match && self.find_in_block(model, search, block, forward, &is_ahead) {
                        return true;
                    }
                    continue;
                }
                _ => continue,
            };

            let matching: Vec<usize> = folded_hunks
                .filter(|hunk| search.is_in_hunk(model, *hunk))
                .collect();
            if !matching.is_empty() {
                self.rearrange(model, |pane| {
                    for hunk in matching {
                        pane.outline.unfold(model, hunk);
                    }
                });
                return self.find(model, search, forward);
            }
        }
        false
    }

    fn find_in_block(
        &mut self,
        model: &ViewModel,
        search: &Search,
        block: usize,
        forward: bool,
        is_ahead: &dyn Fn(usize) -> bool,
    ) -> bool {
        let layout = self.layout(model, block);
        // What a fold hides comes after its row.
        let cursor = self.cursor;
        let is_cursor_on_fold = |row: usize| {
            forward && cursor == Position { block, row } && matches!(layout.rows[row], Row::Fold(_))
        };
        let mut matches = (0..layout.rows.len())
            .filter(|row| is_ahead(*row) || is_cursor_on_fold(*row))
            .filter_map(|row| Some((row, search.column_in(&layout, row)?)));
        let found = if forward {
            matches.next()
        } else {
            matches.next_back()
        };
        let Some((row, column)) = found else {
            return false;
        };

        if let Row::Fold(fold) = &layout.rows[row]
            && let Some(hunk) = self.outline.blocks()[block].hunk()
        {
            self.open_for_search(model, hunk, fold.index);
            let opened = self.layout(model, block);
            let is_inside = |other: usize| {
                opened
                    .fold_around(other)
                    .is_some_and(|(head, _)| head == row)
            };
            return self.find_in_block(model, search, block, forward, &is_inside);
        }

        let columns = self.geometry.code_width(layout.digits);
        let is_in_view = self.geometry.wraps || column + search.text.len() < columns;
        self.scroll_x = if is_in_view {
            0
        } else {
            column.saturating_sub(columns / 3)
        };
        self.reveal(model, Position { block, row });
        true
    }
}
