//! The middle pane: the diff as one continuous scroll, and the cursor in it.
//!
//! The view is not an offset from the top. It is the cursor and the screen row that the cursor is
//! on, and everything else is laid out from there. So whatever arrives, nothing moves under the
//! cursor, and no key costs more in a larger diff.
//!
//! The `outline` is a list of blocks, such as file headers and hunks. A block gets its `layout`,
//! a list of rows, only when it comes near the screen. A "card" is a box between the lines of code
//! that holds a finding, a comment or a thread.

mod cards;
mod colours;
mod draw;
mod fold_keys;
mod fold_rows;
mod folds;
mod input;
mod layout;
mod line;
mod motion;
mod notes;
mod options;
mod outline;
mod search;
pub mod words;

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use cards::CardId;
pub use folds::Whitespace;
pub use layout::RowKey;
pub use outline::Block;
pub use search::Search;

use self::colours::ColourCache;
use self::layout::{Geometry, Layout, Row};
use self::line::CodeLine;
use self::outline::Outline;
use super::{DrawContext, Pane, PaneInput, PaneResponse};
use crate::cockpit::highlight::Request;
use crate::cockpit::view_model::ViewModel;
use crate::model::{FindingId, OtherReport};

const MAX_CACHED_LAYOUTS: usize = 400;
/// The state bar and the cursor on the left, and the scrollbar on the right.
const MARGIN_COLUMNS: u16 = 3;
/// The text of the overview takes one in this many of the screen's rows.
const OVERVIEW_SHARE: usize = 8;
const MIN_OVERVIEW_ROWS: usize = 2;

/// A row of a block, by the block's position in the outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub block: usize,
    pub row: usize,
}

/// A view that can be returned to after the outline or the layout has changed.
#[derive(Clone, Debug)]
pub struct Anchor {
    block: Block,
    /// The cursor's row, and then the line above it, in case that row has gone.
    keys: Vec<RowKey>,
    y: usize,
}

/// A row that is on screen.
pub struct VisibleRow {
    pub at: Position,
    pub block: Block,
    pub layout: Rc<Layout>,
}

impl VisibleRow {
    fn row(&self) -> &Row {
        &self.layout.rows[self.at.row]
    }

    fn code_lines(&self) -> impl Iterator<Item = &CodeLine> {
        self.layout.code_lines(self.at.row)
    }

    /// The further place or claim of a finding whose last row this is.
    pub fn ended_report(&self) -> Option<(&FindingId, &OtherReport)> {
        let Row::Card(card) = self.row() else {
            return None;
        };
        match &card.id {
            CardId::Finding(id) => Some((id, card.ends_report.as_deref()?)),
            _ => None,
        }
    }

    /// The card that this row is part of.
    pub fn card(&self) -> Option<&CardId> {
        match self.row() {
            Row::Card(card) => Some(&card.id),
            _ => None,
        }
    }
}

pub struct DiffPane {
    /// Change it only inside [`DiffPane::rearrange`].
    pub outline: Outline,
    pub geometry: Geometry,
    pub height: usize,
    cursor: Position,
    /// The cursor's row on screen.
    pub y: usize,
    /// The columns scrolled off to the left.
    scroll_x: usize,
    /// The other end of the selected lines.
    pub selection: Option<Position>,
    pub search: Option<Search>,
    /// Whether the user has asked for the end of a diff that is still loading.
    pub follows_end: bool,
    /// Whether the cursor has been put at its first position.
    has_start: bool,
    pub visible: Vec<VisibleRow>,
    pub colours: ColourCache,
    layouts: HashMap<Block, Rc<Layout>>,
}

impl Pane for DiffPane {
    fn handle_input(&mut self, input: PaneInput, model: &ViewModel) -> PaneResponse {
        input::handle(self, input, model)
    }

    fn draw(&self, context: &DrawContext, buffer: &mut Buffer) {
        draw::draw(self, context, buffer);
    }
}

impl DiffPane {
    pub fn new() -> Self {
        Self {
            outline: Outline::default(),
            geometry: Geometry {
                width: 80,
                is_split: false,
                wraps: true,
                overview_rows: MIN_OVERVIEW_ROWS,
            },
            height: 0,
            cursor: Position::default(),
            y: 0,
            scroll_x: 0,
            selection: None,
            search: None,
            follows_end: false,
            has_start: false,
            visible: Vec::new(),
            colours: ColourCache::default(),
            layouts: HashMap::new(),
        }
    }

    /// The layout of the block at `index` in the outline. It is made on first use.
    pub fn layout(&mut self, model: &ViewModel, index: usize) -> Rc<Layout> {
        let Some(&block) = self.outline.blocks().get(index) else {
            return Rc::new(Layout::of_rows([Row::Blank]));
        };
        if self.layouts.len() > MAX_CACHED_LAYOUTS {
            self.layouts.clear();
        }
        let build = || Rc::new(Layout::of_block(model, &self.outline, block, self.geometry));
        Rc::clone(self.layouts.entry(block).or_insert_with(build))
    }

    /// The block that the cursor is in.
    pub fn block(&self) -> Option<Block> {
        self.outline.blocks().get(self.cursor.block).copied()
    }

    pub fn hunk(&self) -> Option<usize> {
        self.block()?.hunk()
    }

    pub fn file(&self, model: &ViewModel) -> Option<usize> {
        self.block()?.file(model)
    }

    /// The cursor's row, as it was last laid out.
    pub fn cursor_row(&self) -> Option<&VisibleRow> {
        self.visible.iter().find(|row| row.at == self.cursor)
    }

    pub fn card_at_cursor(&self) -> Option<&CardId> {
        self.cursor_row()?.card()
    }

    /// The finding that the cursor is on or that cites its line, or else the nearest one that is on
    /// screen in the same hunk.
    pub fn finding_near_cursor(&self, model: &ViewModel) -> Option<&FindingId> {
        let cursor = self.cursor_row()?;
        // Only one card has the heavy frame, and that is the one under the cursor.
        if !matches!(cursor.card(), None | Some(CardId::Finding(_))) {
            return None;
        }
        let cites_cursor = |id: &FindingId| {
            let finding = model.review.findings.get(id);
            finding.is_some_and(|finding| {
                cursor
                    .code_lines()
                    .any(|code| code.is_within(model.shown().place_of(finding)))
            })
        };

        let mut candidates = Vec::new();
        for row in &self.visible {
            if row.at.block == cursor.at.block
                && let Some(CardId::Finding(id)) = row.card()
            {
                let is_at_cursor = row.card() == cursor.card() || cites_cursor(id);
                candidates.push((!is_at_cursor, row.at.row.abs_diff(cursor.at.row), id));
            }
        }
        candidates.into_iter().min().map(|(.., id)| id)
    }

    pub fn anchor(&self) -> Option<Anchor> {
        let VisibleRow { block, layout, at } = self.cursor_row()?;
        let mut rows_above = (0..at.row).rev().map(|row| layout.row_key(row));
        let mut keys = vec![layout.row_key(at.row)];
        keys.extend(rows_above.find(|key| matches!(key, RowKey::Line(..))));
        Some(Anchor {
            block: *block,
            keys,
            y: self.y,
        })
    }

    pub fn return_to(&mut self, model: &ViewModel, anchor: &Anchor) {
        // In triage a file's header can occur more than once, so the cursor's own block comes
        // first.
        let block = if self.block() == Some(anchor.block) {
            Some(self.cursor.block)
        } else {
            self.outline.position(anchor.block)
        };

        self.cursor = match block {
            Some(block) => {
                let layout = self.layout(model, block);
                let row = anchor.keys.iter().find_map(|key| match key {
                    RowKey::Card(CardId::Finding(id)) => {
                        layout.row_of(&RowKey::Card(CardId::Finding(model.current_id(id))))
                    }
                    key => layout.row_of(key),
                });
                Position {
                    block,
                    row: row.unwrap_or(0),
                }
            }
            None => {
                let file = anchor.block.file(model);
                let header = file.and_then(|file| self.outline.position(Block::File(file)));
                Position {
                    block: header.unwrap_or(0),
                    row: 0,
                }
            }
        };
        self.y = anchor.y;
        self.update_visible(model);
    }

    pub fn resize(
        &mut self,
        model: &ViewModel,
        area: Rect,
        screen_height: u16,
        is_outline_stale: bool,
    ) {
        let width = usize::from(area.width.saturating_sub(MARGIN_COLUMNS));
        self.height = usize::from(area.height.saturating_sub(1));
        let geometry = Geometry {
            width,
            overview_rows: (usize::from(screen_height) / OVERVIEW_SHARE).max(MIN_OVERVIEW_ROWS),
            ..self.geometry
        };
        if is_outline_stale || geometry != self.geometry {
            self.rearrange(model, |pane| pane.geometry = geometry);
        }

        // The cursor starts on the first file, with the whole overview above it.
        if !self.has_start
            && self
                .outline
                .blocks()
                .get(1)
                .is_some_and(|block| block.is_file())
        {
            self.has_start = true;
            if self.cursor == Position::default() {
                self.place_cursor(model, Position { block: 1, row: 0 }, self.height);
            }
        }
    }

    /// Adds the blocks of the files that have arrived since the last call.
    pub fn add_loaded_files(&mut self, model: &ViewModel) {
        self.outline.extend(model);
    }

    /// Changes the outline or the geometry, and keeps the cursor on what it was on.
    pub fn rearrange(&mut self, model: &ViewModel, change: impl FnOnce(&mut Self)) {
        change(self);
        self.outline.rebuild(model);
        self.refresh(model, |_| true);
    }

    /// Lays out the stale blocks again, and keeps the cursor and the selection on their rows.
    pub fn refresh(&mut self, model: &ViewModel, is_stale: impl Fn(Block) -> bool) {
        let anchor = self.anchor();
        let selection = self.selection_key();
        self.layouts.retain(|block, _| !is_stale(*block));

        self.selection = None;
        if let Some((block, key)) = selection
            && let Some(row) = self.layout(model, block).row_of(&key)
        {
            self.selection = Some(Position { block, row });
        }
        match anchor {
            Some(anchor) => self.return_to(model, &anchor),
            None => {
                self.cursor = Position::default();
                self.update_visible(model);
            }
        }
    }

    /// The far end of the selection, as its block's position and a key that outlasts the layout.
    fn selection_key(&self) -> Option<(usize, RowKey)> {
        let end = self.selection?;
        let layout = self.layouts.get(self.outline.blocks().get(end.block)?)?;
        if end.row >= layout.rows.len() {
            return None;
        }
        Some((end.block, layout.row_key(end.row)))
    }

    /// Works out the rows on screen. There is always one for the cursor, however small the screen
    /// is.
    pub fn update_visible(&mut self, model: &ViewModel) {
        let height = self.height.max(1);
        let wanted_above = self.y.min(height - 1);
        let above: Vec<_> = self
            .walk(model, self.cursor, false)
            .take(wanted_above)
            .collect();
        self.y = above.len();

        let top = above.last().copied().unwrap_or(self.cursor);
        let mut positions = vec![top];
        positions.extend(self.walk(model, top, true).take(height - 1));

        self.visible.clear();
        for at in positions {
            if let Some(&block) = self.outline.blocks().get(at.block) {
                let layout = self.layout(model, at.block);
                self.visible.push(VisibleRow { at, block, layout });
            }
        }
    }

    /// The rows after `from`, or before it. A block is laid out only when the walk reaches it.
    fn walk(
        &mut self,
        model: &ViewModel,
        from: Position,
        forward: bool,
    ) -> impl Iterator<Item = Position> {
        let mut at = from;
        let mut rows = self.layout(model, from.block).rows.len();
        std::iter::from_fn(move || {
            if forward && at.row + 1 < rows {
                at.row += 1;
            } else if !forward && at.row > 0 {
                at.row -= 1;
            } else {
                let block = if forward {
                    at.block + 1
                } else {
                    at.block.checked_sub(1)?
                };
                if block >= self.outline.blocks().len() {
                    return None;
                }
                rows = self.layout(model, block).rows.len();
                let row = if forward { 0 } else { rows - 1 };
                at = Position { block, row };
            }
            Some(at)
        })
    }

    pub fn toggle_selection(&mut self) {
        self.selection = match self.selection {
            Some(_) => None,
            None => Some(self.cursor),
        };
    }

    /// The selected rows, or else the cursor's.
    fn selected_rows(&self) -> RangeInclusive<Position> {
        let other = self.selection.unwrap_or(self.cursor);
        other.min(self.cursor)..=other.max(self.cursor)
    }

    /// Calls `visit` once for each line of code in the selected rows, even if it is wrapped. A
    /// closed fold stands for all its lines.
    pub fn visit_selected_lines(
        &mut self,
        model: &ViewModel,
        mut visit: impl FnMut(Block, &CodeLine),
    ) {
        let (first, last) = self.selected_rows().into_inner();
        let mut positions = vec![first];
        positions.extend(self.walk(model, first, true).take_while(|at| *at <= last));

        let mut visited = HashSet::new();
        for at in positions {
            let layout = self.layout(model, at.block);
            for line in layout.lines_selected_by(at.row) {
                if visited.insert((at.block, line)) {
                    visit(self.outline.blocks()[at.block], &layout.lines[line]);
                }
            }
        }
    }

    /// Asks for the syntax colours of what is on screen, and then of a page either way, unless they
    /// have been asked for already.
    pub fn request_colours(&mut self, model: &ViewModel) -> Option<Request> {
        let page = self.height;
        let mut positions: Vec<Position> = self.visible.iter().map(|row| row.at).collect();
        let first = *positions.first()?;
        let last = *positions.last()?;
        positions.extend(self.walk(model, last, true).take(page));
        positions.extend(self.walk(model, first, false).take(page));

        let mut chunks = Vec::new();
        for at in positions {
            let Some(file) = self.outline.blocks()[at.block].file(model) else {
                continue;
            };
            for code in self.layout(model, at.block).code_lines(at.row) {
                let (chunk, _) = colours::chunk_of(model.shown().key_of(file), code);
                if !chunks.contains(&chunk) {
                    chunks.push(chunk);
                }
            }
        }
        self.colours.request(model, chunks)
    }
}
