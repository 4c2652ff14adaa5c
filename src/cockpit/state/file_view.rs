//! A whole file of the reviewed revision, and the user's place in it. `overlays::viewer` draws it.
//!
//! Only the lines on screen are ever wrapped or coloured, so a key costs the same in any file.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::Rect;

use crate::cockpit::highlight::{Chunk, Request, ViewedFile};
use crate::cockpit::panes::diff::Search;
use crate::cockpit::render::text::{width, wrap};
use crate::model::Side;
use crate::syntax::highlight::{Token, Tokens};

/// The lines that are kept in view above and below the cursor.
const SCROLL_MARGIN: u32 = 3;
/// The cursor, the sign of an added line and two spaces take this many columns beside the number.
const GUTTER_MARGINS: usize = 4;
const MIN_CODE_COLUMNS: usize = 8;
/// Only this much of a line is wrapped. The rest is reached by scrolling sideways.
const MAX_WRAPPED_BYTES: usize = 1_000;
const SIDEWAYS_COLUMNS: usize = 16;
/// A larger file is generated or data, and is shown without colours.
const MAX_COLOURED_BYTES: usize = 2 << 20;

/// The part of a [`FileView`] that motions change.
#[derive(Clone, Copy)]
pub struct ViewPosition {
    /// The cursor's line, counted from 1.
    pub line: u32,
    /// The first line on screen.
    pub top: u32,
    /// The columns that are scrolled off to the left.
    pub scroll_x: usize,
}

pub struct FileView {
    pub file: Arc<ViewedFile>,
    pub side: Side,
    pub added_lines: BTreeSet<u32>,
    pub position: ViewPosition,
    pub wraps: bool,
    pub search: Option<Search>,
    /// The rows for the file's lines.
    pub area: Rect,
    /// The colours of each chunk, and whether they are final.
    colours: HashMap<Chunk, (Vec<Tokens>, bool)>,
    requested: Vec<Chunk>,
}

impl FileView {
    pub fn new(file: ViewedFile, side: Side, added_lines: BTreeSet<u32>, area: Rect) -> Self {
        Self {
            file: Arc::new(file),
            side,
            added_lines,
            position: ViewPosition {
                line: 1,
                top: 1,
                scroll_x: 0,
            },
            wraps: true,
            search: None,
            area,
            colours: HashMap::new(),
            requested: Vec::new(),
        }
    }

    pub fn last_line(&self) -> u32 {
        self.file.text.line_count().max(1)
    }

    pub fn line(&self, number: u32) -> &str {
        let line = self.file.text.line(number).unwrap_or_default();
        line.strip_suffix('\r').unwrap_or(line)
    }

    pub fn digits(&self) -> usize {
        self.last_line().ilog10() as usize + 1
    }

    fn height(&self) -> u32 {
        u32::from(self.area.height).max(1)
    }

    fn code_columns(&self) -> usize {
        let gutter = self.digits() + GUTTER_MARGINS;
        usize::from(self.area.width)
            .saturating_sub(gutter)
            .max(MIN_CODE_COLUMNS)
    }

    /// The bytes of each row that a line takes. The last row has all that is left of the line.
    pub fn rows_of(&self, number: u32) -> Vec<Range<usize>> {
        let line = self.line(number);
        let wrapped_bytes = if self.wraps { MAX_WRAPPED_BYTES } else { 0 };
        let wrapped = &line[..line.floor_char_boundary(wrapped_bytes)];
        let mut rows = wrap(wrapped, self.code_columns(), 0);
        if let Some(last) = rows.last_mut() {
            last.end = line.len();
        }
        rows
    }

    /// Puts the cursor on `line`, a quarter of the way down the screen.
    pub fn go_to(&mut self, line: u32) {
        self.position.line = line.clamp(1, self.last_line());
        self.position.top = self.position.line.saturating_sub(self.height() / 4).max(1);
    }

    /// Moves the cursor. A move of more than one line takes the view along.
    pub fn move_by(&mut self, lines: isize) {
        let last = self.last_line() as usize;
        let moved = |line: u32| (line as usize).saturating_add_signed(lines).clamp(1, last) as u32;
        self.position.line = moved(self.position.line);
        if lines.unsigned_abs() > 1 {
            self.position.top = moved(self.position.top);
        }
    }

    pub fn scroll_sideways(&mut self, right: bool) {
        let scroll_x = &mut self.position.scroll_x;
        if right {
            *scroll_x += SIDEWAYS_COLUMNS;
        } else {
            *scroll_x = scroll_x.saturating_sub(SIDEWAYS_COLUMNS);
        }
    }

    pub fn toggle_wrap(&mut self) {
        self.wraps = !self.wraps;
        self.position.scroll_x = 0;
    }

    /// Scrolls as little as it can to show the cursor's line with a margin around it.
    pub fn scroll_into_view(&mut self) {
        let line = self.position.line;
        let margin = SCROLL_MARGIN.min((self.height() - 1) / 2);
        let earliest = self
            .top_for_bottom((line + margin).min(self.last_line()))
            .min(line);
        let latest = line
            .saturating_sub(margin)
            .max(1)
            .min(self.top_for_bottom(self.last_line()));
        self.position.top = self.position.top.min(latest).max(earliest);
    }

    /// The first line on screen when `bottom` is the last that fits.
    fn top_for_bottom(&self, bottom: u32) -> u32 {
        let mut top = bottom;
        let mut rows = self.rows_of(bottom).len();
        while top > 1 {
            rows += self.rows_of(top - 1).len();
            if rows > self.height() as usize {
                break;
            }
            top -= 1;
        }
        top
    }

    /// Goes to the next or previous line that matches the search, wrapping around. Returns whether
    /// there is any.
    pub fn go_to_match(&mut self, forward: bool) -> bool {
        let Some(search) = &self.search else {
            return false;
        };
        let text = &self.file.text;
        let current = text.span(self.position.line).unwrap_or_default();
        let from = if forward { current.end } else { current.start };
        let Some(found) = search.next_in(&text.text, from, forward) else {
            return false;
        };

        let line = text.line_at(found.start);
        let line_start = text.span(line).unwrap_or_default().start;
        let is_wrapped = self.wraps && found.end - line_start <= MAX_WRAPPED_BYTES;
        let end_column = width(&text.text[line_start..found.end]);
        self.position.scroll_x = 0;
        if !is_wrapped && end_column >= self.code_columns() {
            self.wraps = false;
            self.position.scroll_x = end_column - self.code_columns() * 2 / 3;
        }

        if (self.position.top..self.position.top + self.height()).contains(&line) {
            self.position.line = line;
        } else {
            self.go_to(line);
        }
        true
    }

    /// The tokens of a line, each with its first byte. It is empty until the colours arrive.
    pub fn tokens(&self, number: u32) -> &[(u32, Token)] {
        let (chunk, index) = self.file.chunk_of(number);
        let tokens = self
            .colours
            .get(&chunk)
            .and_then(|(lines, _)| lines.get(index));
        tokens.map_or(&[], Vec::as_slice)
    }

    pub fn insert_colours(&mut self, chunk: Chunk, lines: Vec<Tokens>, is_final: bool) {
        if is_final || !self.colours.contains_key(&chunk) {
            self.colours.insert(chunk, (lines, is_final));
        }
    }

    /// Makes the view ask for its colours again, since another file may have taken its turn.
    pub fn forget_requests(&mut self) {
        self.requested.clear();
    }

    /// Asks for the missing colours of this screen and the next, unless that would repeat the last
    /// request.
    pub fn request_colours(&mut self) -> Option<Request> {
        if self.file.text.text.len() > MAX_COLOURED_BYTES {
            return None;
        }
        let top = self.position.top;
        let lines = top..=(top + 2 * self.height()).min(self.last_line());
        let mut wanted: Vec<Chunk> = lines.map(|line| self.file.chunk_of(line).0).collect();
        wanted.dedup();

        let is_missing = |chunk: &Chunk| !matches!(self.colours.get(chunk), Some((_, true)));
        wanted.retain(is_missing);
        self.requested.retain(is_missing);
        if wanted == self.requested {
            return None;
        }
        self.requested.clone_from(&wanted);
        Some(Request::ViewedColours(Arc::clone(&self.file), wanted))
    }
}
