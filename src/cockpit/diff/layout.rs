//! The rows of one block of the diff. Only blocks near the screen are ever laid out.

use std::ops::Range;
use std::sync::Arc;

use super::cards::{self, Card, Item};
use super::words;
use crate::cockpit::model::Model;
use crate::cockpit::text::{width, wrap};
use crate::model::{FileDiff, LineKind, Place, Side};

/// The diff is a list of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Block {
    Gap,
    File(usize),
    Hunk(usize),
    /// Says that the triage queue ends here, or that there is no diff.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// Of a row, without the heat and the scrollbar.
    pub width: usize,
    pub is_split: bool,
    pub wraps: bool,
}

impl Geometry {
    /// Whether a unified row has room for both line numbers.
    pub fn shows_both_numbers(self) -> bool {
        !self.is_split && self.width >= 72
    }

    /// The columns of one side: line numbers and sign, and then code.
    pub fn columns(self, digits: usize) -> (usize, usize) {
        let gutter = (digits + 1) * (1 + usize::from(self.shows_both_numbers())) + 2;
        let side = if self.is_split {
            self.width.saturating_sub(1) / 2
        } else {
            self.width
        };
        (gutter, side.saturating_sub(gutter))
    }
}

pub struct Code {
    pub kind: LineKind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    source: Arc<str>,
    span: Range<usize>,
    /// The bytes that changed.
    pub emphasis: Vec<Range<usize>>,
    pub is_terminated: bool,
    /// False for context that the user asked for, which no reviewer was shown.
    pub is_in_hunk: bool,
}

impl Code {
    /// A carriage return at the end shows only where it is what changed.
    pub fn text(&self) -> &str {
        let text = &self.source[self.span.clone()];
        let matters = self
            .emphasis
            .last()
            .is_some_and(|last| last.end == text.len());
        if matters {
            text
        } else {
            text.strip_suffix('\r').unwrap_or(text)
        }
    }

    /// How far its wrapped rows are set in, so that the code keeps its shape.
    pub fn hang(&self, columns: usize) -> usize {
        let text = self.text();
        (width(&text[..text.len() - text.trim_start_matches([' ', '\t']).len()]) + 2)
            .min(columns / 3)
    }

    /// Whether it is the sentence of a file hunk, and no line of the file.
    pub fn is_about_file(&self) -> bool {
        self.new == Some(0)
    }

    /// The side that it is cited by, and its number there.
    pub fn address(&self) -> (Side, u32) {
        self.new
            .map_or((Side::Old, self.old.unwrap_or(0)), |number| {
                (Side::New, number)
            })
    }

    pub fn number(&self, side: Side) -> Option<u32> {
        if side == Side::Old {
            self.old
        } else {
            self.new
        }
    }

    pub fn is_within(&self, place: &Place) -> bool {
        self.number(place.side)
            .is_some_and(|number| (place.line_start..=place.line_end).contains(&number))
    }
}

/// The part of a line that one row shows.
#[derive(Clone)]
pub struct Piece {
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
    /// A unified row has only a right side.
    Code {
        left: Option<Piece>,
        right: Option<Piece>,
        part: usize,
    },
    Card(Card),
    End(usize),
}

/// What a row shows, in terms that outlast a new layout.
#[derive(Clone, Debug, PartialEq)]
pub enum Spot {
    Header,
    Line(Side, u32, usize),
    Card(Item),
}

#[derive(Default)]
pub struct Layout {
    pub lines: Vec<Code>,
    pub rows: Vec<Row>,
    /// Of the file's highest line number.
    pub digits: usize,
}

/// How many unchanged lines to show before and after a hunk, and how many are left out before
/// those.
#[derive(Clone, Copy, Default)]
pub struct Surroundings {
    pub before: u32,
    pub after: u32,
    pub skipped: u32,
}

impl Layout {
    pub fn of_rows(rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            rows: rows.into_iter().collect(),
            ..Self::default()
        }
    }

    /// A comment or a thread whose line is not in the diff hangs under its file's header.
    pub fn of_file(model: &Model, file: usize, geometry: Geometry) -> Self {
        let path = &model.review.index.files()[file].path;
        let outdated = model
            .review
            .said
            .comments
            .values()
            .filter(|placed| placed.hunk.is_none() && placed.place.path == *path);
        let cards = outdated
            .flat_map(|placed| cards::comment(model, placed, geometry.width.saturating_sub(2), 2));
        let threads = model.threads(file).filter(|(.., hunk)| hunk.is_none());
        let threads = threads.flat_map(|(number, thread, _)| {
            cards::thread(model, number, thread, geometry.width.saturating_sub(2), 2)
        });
        Self::of_rows(std::iter::once(Row::FileHeader).chain(threads.chain(cards).map(Row::Card)))
    }

    pub fn of_hunk(model: &Model, hunk: usize, geometry: Geometry, around: Surroundings) -> Self {
        let digits = digits(model, model.review.index.file_number(hunk));
        let mut layout = Self {
            lines: lines(model, hunk, around),
            digits,
            rows: Vec::new(),
        };
        layout.rows.push(Row::HunkHeader {
            skipped: around.skipped,
            is_folded: false,
        });
        let (gutter, columns) = geometry.columns(digits);
        let mut cards = cards::of_hunk(model, hunk, geometry.width.saturating_sub(gutter), gutter);
        for (left, right) in arrange(&mut layout.lines, geometry.is_split) {
            let [left, right] =
                [left, right].map(|line| line.map(|line| (line, &layout.lines[line])));
            let [mut lefts, mut rights] = [left, right].map(|side| {
                let rows = side
                    .filter(|_| geometry.wraps)
                    .map(|(_, code)| wrap(code.text(), columns.max(8), code.hang(columns)))
                    .unwrap_or_default();
                let whole = side
                    .filter(|_| rows.is_empty())
                    .map(|(_, code)| 0..code.text().len());
                rows.into_iter().chain(whole).filter_map(move |bytes| {
                    Some(Piece {
                        line: side?.0,
                        bytes,
                    })
                })
            });
            let parts = (0..)
                .map(|part| (lefts.next(), rights.next(), part))
                .take_while(|(left, right, _)| left.is_some() || right.is_some());
            layout
                .rows
                .extend(parts.map(|(left, right, part)| Row::Code { left, right, part }));
            let ends_here = |place: &Place| {
                [left, right]
                    .into_iter()
                    .flatten()
                    .any(|(_, code)| code.number(place.side) == Some(place.line_end))
            };
            layout.rows.extend(
                cards
                    .extract_if(.., |(place, _)| ends_here(place))
                    .flat_map(|(_, rows)| rows)
                    .map(Row::Card),
            );
        }
        layout
            .rows
            .extend(cards.into_iter().flat_map(|(_, rows)| rows).map(Row::Card));
        layout
    }

    /// The lines that a row shows, the new side first.
    pub fn codes(&self, row: usize) -> impl Iterator<Item = &Code> {
        let pieces = if let Row::Code { left, right, .. } = &self.rows[row] {
            [right.as_ref(), left.as_ref()]
        } else {
            [None, None]
        };
        pieces
            .into_iter()
            .flatten()
            .map(|piece| &self.lines[piece.line])
    }

    /// Whether the cursor can rest on a row. A card counts as one.
    pub fn is_stop(&self, row: usize) -> bool {
        match &self.rows[row] {
            Row::Blank => false,
            Row::Card(card) => card.is_first,
            Row::End(line) => *line == 0,
            _ => true,
        }
    }

    pub fn spot(&self, row: usize) -> Spot {
        match (&self.rows[row], self.codes(row).next().map(Code::address)) {
            (Row::Card(card), _) => Spot::Card(card.item.clone()),
            (Row::Code { part, .. }, Some((side, number))) => Spot::Line(side, number, *part),
            _ => Spot::Header,
        }
    }

    pub fn row_of(&self, spot: &Spot) -> Option<usize> {
        match spot {
            Spot::Header => Some(0),
            Spot::Card(item) => self
                .rows
                .iter()
                .position(|row| matches!(row, Row::Card(card) if card.item == *item)),
            Spot::Line(side, number, part) => {
                let shows = |row: &usize| {
                    self.codes(*row)
                        .any(|code| code.number(*side) == Some(*number))
                };
                let first = (0..self.rows.len()).find(shows)?;
                (first..self.rows.len())
                    .take(part + 1)
                    .take_while(shows)
                    .last()
            }
        }
    }
}

fn digits(model: &Model, file: usize) -> usize {
    let diff: &FileDiff = &model.review.index.files()[file];
    let in_hunks = diff.hunks.last().map_or(0, |hunk| {
        hunk.range(Side::Old).end.max(hunk.range(Side::New).end)
    });
    let whole = model
        .texts
        .get(&file)
        .and_then(Option::as_ref)
        .map_or(0, |text| text.line_count());
    in_hunks.max(whole).max(100).ilog10() as usize + 1
}

fn lines(model: &Model, number: usize, around: Surroundings) -> Vec<Code> {
    let hunk = model.review.index.hunk(number);
    let text = model
        .texts
        .get(&model.review.index.file_number(number))
        .and_then(Option::as_ref);
    let (old, new) = (hunk.range(Side::Old), hunk.range(Side::New));
    let context = |(old, new): (u32, u32)| {
        let (source, span, emphasis) = (Arc::clone(&text?.text), text?.span(new)?, Vec::new());
        Some(Code {
            kind: LineKind::Context,
            old: Some(old),
            new: Some(new),
            source,
            span,
            emphasis,
            is_terminated: true,
            is_in_hunk: false,
        })
    };
    let before = (1..=around.before).rev().map(|back| {
        (
            old.start.saturating_sub(back),
            new.start.saturating_sub(back),
        )
    });
    let own = hunk.lines().map(|line| Code {
        kind: line.kind,
        old: line.old,
        new: line.new,
        source: Arc::clone(&hunk.body),
        span: line.offset..line.offset + line.text.len(),
        emphasis: Vec::new(),
        is_terminated: line.terminated,
        is_in_hunk: true,
    });
    let after =
        (0..around.after).map(|on| (old.end.saturating_add(on), new.end.saturating_add(on)));
    before
        .filter_map(context)
        .chain(own)
        .chain(after.map_while(context))
        .collect()
}

/// Marks the changed words, and returns the lines to the left and right of each row.
fn arrange(lines: &mut [Code], is_split: bool) -> Vec<(Option<usize>, Option<usize>)> {
    let (mut rows, mut start) = (Vec::with_capacity(lines.len()), 0);
    while start < lines.len() {
        let run_of = |kind, from: usize| {
            from..from
                + lines[from..]
                    .iter()
                    .take_while(|line| line.kind == kind)
                    .count()
        };
        let removed = run_of(LineKind::Removed, start);
        let added = run_of(LineKind::Added, removed.end);
        if added.end == start {
            let is_on_both_sides = is_split && !lines[start].is_about_file();
            rows.push((is_on_both_sides.then_some(start), Some(start)));
            start += 1;
            continue;
        }
        let [old, new] = [&removed, &added].map(|run| {
            lines[run.clone()]
                .iter()
                .map(|line| &line.source[line.span.clone()])
                .collect::<Vec<_>>()
        });
        let edit = |(from, to): (usize, usize)| {
            (
                removed.start + from,
                added.start + to,
                words::changes(old[from], new[to]),
            )
        };
        let edits: Vec<_> = words::pair(&old, &new).into_iter().map(edit).collect();
        let mut starts = vec![(removed.start, added.start)];
        for (from, to, [was, is]) in edits {
            (lines[from].emphasis, lines[to].emphasis) = (was, is);
            starts.push((from, to));
        }
        starts.push((removed.end, added.end));
        if is_split {
            // Each pair starts level, and the lines after it fill up both sides.
            for ((left, right), (left_end, right_end)) in starts.iter().zip(&starts[1..]) {
                let (mut lefts, mut rights) = (*left..*left_end, *right..*right_end);
                rows.extend(
                    std::iter::repeat_with(|| (lefts.next(), rights.next()))
                        .take_while(|row| *row != (None, None)),
                );
            }
        } else {
            rows.extend((start..added.end).map(|line| (None, Some(line))));
        }
        start = added.end;
    }
    rows
}
