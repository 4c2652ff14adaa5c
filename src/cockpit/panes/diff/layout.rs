//! The rows of one block of the diff. Only blocks near the screen are ever laid out.

use std::ops::Range;

use ratatui::text::Line;

use super::cards::{self, CardId, CardRow, CardSpace};
use super::fold_rows::{self, FoldRow};
use super::line::{self, CodeLine, LinePair};
use super::notes;
use super::outline::{Block, Outline};
use crate::cockpit::details::{history, overview};
use crate::cockpit::render::text::wrap;
use crate::cockpit::view_model::ViewModel;
use crate::model::{Place, Side};

const MIN_WIDTH_FOR_BOTH_NUMBERS: usize = 72;
/// A commit's message may take this many times the rows that a description gets.
const HISTORY_HEADING_SHARE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// The width of a row, without the pane's margins.
    pub width: usize,
    pub is_split: bool,
    pub wraps: bool,
    /// The rows that the overview has for saying what the change is about.
    pub overview_rows: usize,
}

impl Geometry {
    /// Whether a unified row has room for both line numbers.
    pub fn shows_both_numbers(self) -> bool {
        !self.is_split && self.width >= MIN_WIDTH_FOR_BOTH_NUMBERS
    }

    /// The columns for the line numbers and the sign of one side.
    pub fn gutter_width(self, digits: usize) -> usize {
        let numbers = if self.shows_both_numbers() { 2 } else { 1 };
        (digits + 1) * numbers + 2
    }

    /// The columns for the code of one side.
    pub fn code_width(self, digits: usize) -> usize {
        let side = if self.is_split {
            self.width.saturating_sub(1) / 2
        } else {
            self.width
        };
        side.saturating_sub(self.gutter_width(digits))
    }
}

/// The part of a line that one row shows.
pub struct Segment {
    /// An index into [`Layout::lines`].
    pub line: usize,
    pub bytes: Range<usize>,
}

pub enum Row {
    Blank,
    FileHeader,
    HunkHeader {
        skipped: u32,
        is_folded: bool,
    },
    /// A unified row has only a right side. `part` counts the rows of a wrapped line.
    Code {
        left: Option<Segment>,
        right: Option<Segment>,
        part: usize,
    },
    Card(CardRow),
    /// The row that heads a moved or re-spaced block.
    Fold(Box<FoldRow>),
    /// One row of a note, such as the overview.
    Note(Line<'static>),
}

/// What a row shows, in terms that outlast a new layout.
#[derive(Clone, Debug, PartialEq)]
pub enum RowKey {
    Header,
    /// A line's side and number, and which of its wrapped rows this is.
    Line(Side, u32, usize),
    Card(CardId),
    /// A fold, by the side and number of its first line.
    Fold(Side, u32),
    /// What a moved block had before its edits, by its number in the file that it left.
    FormerLine(u32),
}

#[derive(Default)]
pub struct Layout {
    pub lines: Vec<CodeLine>,
    pub rows: Vec<Row>,
    /// The digits of the file's highest line number.
    pub digits: usize,
}

impl Layout {
    pub fn of_rows(rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            rows: rows.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn of_block(
        model: &ViewModel,
        outline: &Outline,
        block: Block,
        geometry: Geometry,
    ) -> Self {
        // A note leaves a column free for an ellipsis.
        let note_width = geometry.width.saturating_sub(1).max(8);
        match block {
            Block::Gap => Self::of_rows([Row::Blank]),
            Block::Overview if let Some(diff) = model.shown().history_diff() => {
                let max_rows = geometry.overview_rows * HISTORY_HEADING_SHARE;
                Self::of_note(history::heading(model, diff, note_width, max_rows))
            }
            Block::Overview => {
                Self::of_note(overview::short(model, note_width, geometry.overview_rows))
            }
            Block::Chapter(chapter) => Self::of_note(vec![notes::chapter_heading(model, chapter)]),
            Block::End => Self::of_note(notes::end(model, outline, note_width)),
            Block::File(file) => Self::of_file(model, file, geometry),
            Block::Hunk(hunk) if outline.is_hunk_folded(model, hunk) => {
                Self::of_rows([Row::HunkHeader {
                    skipped: 0,
                    is_folded: true,
                }])
            }
            Block::Hunk(hunk) => Self::of_hunk(model, outline, hunk, geometry),
        }
    }

    fn of_note(lines: Vec<Line<'static>>) -> Self {
        Self::of_rows(lines.into_iter().map(Row::Note))
    }

    fn of_file(model: &ViewModel, file: usize, geometry: Geometry) -> Self {
        let cards = cards::of_file(model, file, CardSpace::new(geometry.width, 2));
        let mut layout = Self::of_rows([Row::FileHeader]);
        layout.push_cards(cards);
        layout
    }

    fn of_hunk(model: &ViewModel, outline: &Outline, hunk: usize, geometry: Geometry) -> Self {
        let context = outline.extra_context(model, hunk);
        let digits = line_number_digits(model, model.shown().index.file_number(hunk));
        let mut layout = Self {
            lines: line::of_hunk(model, hunk, context),
            rows: vec![Row::HunkHeader {
                skipped: context.skipped,
                is_folded: false,
            }],
            digits,
        };
        let space = CardSpace::new(geometry.width, geometry.gutter_width(digits));
        let mut cards = cards::of_hunk(model, hunk, space);

        for section in fold_rows::sections(model, outline, hunk, &mut layout.lines) {
            let mut hidden = Vec::new();
            if let Some(fold) = section.fold {
                hidden.clone_from(&fold.hidden);
                layout.rows.push(Row::Fold(Box::new(fold)));
            }
            for pair in line::align_some(&mut layout.lines, &section.shown, geometry.is_split) {
                layout.push_code(&pair, geometry);
                layout.push_cards_under(&pair, &mut cards);
            }
            for line in hidden {
                let pair = LinePair {
                    left: None,
                    right: Some(line),
                };
                layout.push_cards_under(&pair, &mut cards);
            }
        }
        for (_, rows) in cards {
            layout.push_cards(rows);
        }
        layout
    }

    /// A card goes under the last line that it is about.
    fn push_cards_under(&mut self, pair: &LinePair, cards: &mut Vec<(Place, Vec<CardRow>)>) {
        while let Some(index) = cards
            .iter()
            .position(|(place, _)| self.is_last_line(pair, place))
        {
            let (_, rows) = cards.remove(index);
            self.push_cards(rows);
        }
    }

    fn push_cards(&mut self, rows: Vec<CardRow>) {
        self.rows.extend(rows.into_iter().map(Row::Card));
    }

    /// Adds as many rows as the longer side of `pair` needs.
    fn push_code(&mut self, pair: &LinePair, geometry: Geometry) {
        let mut left_rows = self.split_line(pair.left, geometry).into_iter();
        let mut right_rows = self.split_line(pair.right, geometry).into_iter();
        for part in 0..left_rows.len().max(right_rows.len()) {
            self.rows.push(Row::Code {
                left: left_rows.next(),
                right: right_rows.next(),
                part,
            });
        }
    }

    fn split_line(&self, line: Option<usize>, geometry: Geometry) -> Vec<Segment> {
        let Some(line) = line else { return Vec::new() };
        let code = &self.lines[line];
        if !geometry.wraps {
            return vec![Segment {
                line,
                bytes: 0..code.text().len(),
            }];
        }

        let columns = geometry.code_width(self.digits);
        let rows = wrap(code.text(), columns.max(8), code.wrap_indent(columns));
        rows.into_iter()
            .map(|bytes| Segment { line, bytes })
            .collect()
    }

    fn is_last_line(&self, pair: &LinePair, place: &Place) -> bool {
        let mut lines = [pair.left, pair.right].into_iter().flatten();
        lines.any(|line| self.lines[line].number(place.side) == Some(place.line_end))
    }

    /// The lines that a row shows, the new side first.
    pub fn code_lines(&self, row: usize) -> impl Iterator<Item = &CodeLine> {
        let sides = match &self.rows[row] {
            Row::Code { left, right, .. } => [right.as_ref(), left.as_ref()],
            _ => [None, None],
        };
        sides
            .into_iter()
            .flatten()
            .map(|segment| &self.lines[segment.line])
    }

    /// The indices of the lines that are selected with a row.
    pub fn lines_selected_by(&self, row: usize) -> Vec<usize> {
        match &self.rows[row] {
            Row::Code { left, right, .. } => {
                Vec::from_iter(right.as_ref().or(left.as_ref()).map(|segment| segment.line))
            }
            Row::Fold(fold) if !fold.is_open => fold.lines.clone(),
            _ => Vec::new(),
        }
    }

    /// The folds, each with its row.
    pub fn folds(&self) -> impl Iterator<Item = (usize, &FoldRow)> {
        self.rows
            .iter()
            .enumerate()
            .filter_map(|(index, row)| match row {
                Row::Fold(fold) => Some((index, &**fold)),
                _ => None,
            })
    }

    /// The fold that `row` heads or is a line of, with the row that heads it.
    pub fn fold_around(&self, row: usize) -> Option<(usize, &FoldRow)> {
        let lines = self.lines_selected_by(row);
        self.folds()
            .find(|(head, fold)| *head == row || lines.iter().any(|line| fold.lines.contains(line)))
    }

    /// The row of the fold that has a line.
    fn fold_with(&self, side: Side, number: u32) -> Option<usize> {
        let is_line = |line: &usize| self.lines[*line].number(side) == Some(number);
        self.folds()
            .find(|(_, fold)| fold.lines.iter().any(is_line))
            .map(|(row, _)| row)
    }

    /// Whether the cursor can rest on a row. On a card it rests only on the first.
    pub fn can_hold_cursor(&self, row: usize) -> bool {
        match &self.rows[row] {
            Row::Blank => false,
            Row::Card(card) => card.is_first,
            Row::Note(_) => row == 0,
            _ => true,
        }
    }

    pub fn row_key(&self, row: usize) -> RowKey {
        let code = self.code_lines(row).next();
        if let Some(number) = code.and_then(|code| code.former_number) {
            return RowKey::FormerLine(number);
        }
        let address = match &self.rows[row] {
            Row::Fold(fold) => {
                let mut lines = fold.lines.iter().map(|line| &self.lines[*line]);
                lines.find(|code| code.is_in_hunk).map(CodeLine::address)
            }
            _ => code.map(CodeLine::address),
        };
        match (&self.rows[row], address) {
            (Row::Card(card), _) => RowKey::Card(card.id.clone()),
            (Row::Code { part, .. }, Some((side, number))) => RowKey::Line(side, number, *part),
            (Row::Fold(_), Some((side, number))) => RowKey::Fold(side, number),
            _ => RowKey::Header,
        }
    }

    /// The row that shows `key`. For a line that is folded away, it is the row of its fold.
    pub fn row_of(&self, key: &RowKey) -> Option<usize> {
        match key {
            RowKey::Header => Some(0),
            RowKey::Card(id) => self
                .rows
                .iter()
                .position(|row| matches!(row, Row::Card(card) if card.id == *id)),
            RowKey::Fold(side, number) => self
                .fold_with(*side, *number)
                .or_else(|| self.row_of(&RowKey::Line(*side, *number, 0))),
            RowKey::FormerLine(number) => (0..self.rows.len()).find(|row| {
                self.code_lines(*row)
                    .any(|code| code.former_number == Some(*number))
            }),
            RowKey::Line(side, number, part) => {
                let shows_line = |row: &usize| {
                    self.code_lines(*row)
                        .any(|code| code.number(*side) == Some(*number))
                };
                let Some(first) = (0..self.rows.len()).find(shows_line) else {
                    return self.fold_with(*side, *number);
                };
                // The line may take fewer rows than it did.
                (first..self.rows.len())
                    .take(part + 1)
                    .take_while(shows_line)
                    .last()
            }
        }
    }
}

/// It is the same for all hunks of a file, so that they line up, and at least three.
fn line_number_digits(model: &ViewModel, file: usize) -> usize {
    let last_hunk = model.shown().index.files()[file].hunks.last();
    let in_hunks = last_hunk.map_or(0, |hunk| {
        hunk.range(Side::Old).end.max(hunk.range(Side::New).end)
    });
    let in_file = model.text(file).map_or(0, |text| text.line_count());
    in_hunks.max(in_file).max(100).ilog10() as usize + 1
}
