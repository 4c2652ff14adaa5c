//! The diff as one continuous scroll, and the cursor in it.
//!
//! The view is no offset from the top. It is the cursor and the screen row that the cursor is on,
//! and all else is laid out from there. So whatever arrives, nothing moves under the cursor, and no
//! key costs more in a larger diff.

mod cards;
mod layout;
mod motion;
mod outline;
mod search;
mod words;

use std::collections::HashMap;
use std::rc::Rc;

pub use cards::{Card, Item};
pub use layout::{Block, Code, Geometry, Layout, Piece, Row, Spot};
pub use outline::Outline;
pub use search::Search;

use super::model::Model;

const KEPT_LAYOUTS: usize = 400;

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
    /// The cursor's spot, and then the line above it, in case that spot has gone.
    spots: Vec<Spot>,
    y: usize,
}

pub struct Visible {
    pub at: Position,
    pub block: Block,
    pub layout: Rc<Layout>,
}

impl Visible {
    pub fn row(&self) -> &Row {
        &self.layout.rows[self.at.row]
    }

    pub fn item(&self) -> Option<&Item> {
        if let Row::Card(card) = self.row() {
            Some(&card.item)
        } else {
            None
        }
    }
}

pub struct DiffPane {
    /// Change it only inside [`DiffPane::rearrange`].
    pub outline: Outline,
    pub geometry: Geometry,
    pub height: usize,
    pub cursor: Position,
    /// The cursor's row on screen.
    pub y: usize,
    /// Columns scrolled off to the left.
    pub left: usize,
    /// The other end of the selected lines.
    pub selection: Option<Position>,
    pub visible: Vec<Visible>,
    layouts: HashMap<Block, Rc<Layout>>,
}

impl DiffPane {
    pub fn new() -> Self {
        let (outline, cursor, visible, layouts) = Default::default();
        let geometry = Geometry {
            width: 80,
            is_split: false,
            wraps: true,
        };
        Self {
            outline,
            geometry,
            height: 0,
            cursor,
            y: 0,
            left: 0,
            selection: None,
            visible,
            layouts,
        }
    }

    pub fn layout(&mut self, model: &Model, block: usize) -> Rc<Layout> {
        let Some(&block) = self.outline.blocks().get(block) else {
            return Rc::new(Layout::of_rows([Row::Blank]));
        };
        if self.layouts.len() > KEPT_LAYOUTS {
            self.layouts.clear();
        }
        let lay_out = || match block {
            Block::Gap => Layout::of_rows([Row::Blank]),
            Block::End => Layout::of_rows((0..3).map(Row::End)),
            Block::File(file) => Layout::of_file(model, file, self.geometry),
            Block::Hunk(hunk) if self.outline.is_hunk_folded(model, hunk) => {
                Layout::of_rows([Row::HunkHeader {
                    skipped: 0,
                    is_folded: true,
                }])
            }
            Block::Hunk(hunk) => Layout::of_hunk(
                model,
                hunk,
                self.geometry,
                self.outline.surroundings(model, hunk),
            ),
        };
        Rc::clone(
            self.layouts
                .entry(block)
                .or_insert_with(|| Rc::new(lay_out())),
        )
    }

    pub fn block(&self) -> Option<Block> {
        self.outline.blocks().get(self.cursor.block).copied()
    }

    pub fn hunk(&self) -> Option<usize> {
        if let Some(Block::Hunk(hunk)) = self.block() {
            Some(hunk)
        } else {
            None
        }
    }

    pub fn file(&self, model: &Model) -> Option<usize> {
        self.block()?.file(model)
    }

    /// The cursor's row, as it was last laid out.
    pub fn here(&self) -> Option<&Visible> {
        self.visible.iter().find(|row| row.at == self.cursor)
    }

    pub fn anchor(&self) -> Option<Anchor> {
        let Visible { block, layout, at } = self.here()?;
        let line_above = (0..at.row)
            .rev()
            .map(|row| layout.spot(row))
            .find(|spot| matches!(spot, Spot::Line(..)));
        Some(Anchor {
            block: *block,
            spots: std::iter::once(layout.spot(at.row))
                .chain(line_above)
                .collect(),
            y: self.y,
        })
    }

    pub fn return_to(&mut self, model: &Model, anchor: &Anchor) {
        let stayed = (self.block() == Some(anchor.block)).then_some(self.cursor.block);
        let block = stayed.or_else(|| self.outline.position(anchor.block));
        let header = || {
            self.outline
                .position(Block::File(anchor.block.file(model)?))
        };
        self.cursor = match block {
            None => Position {
                block: header().unwrap_or(0),
                row: 0,
            },
            Some(block) => {
                let layout = self.layout(model, block);
                // A card goes by the id of its earliest source, which a merge can change.
                let now = |spot: &Spot| match spot {
                    Spot::Card(Item::Finding(id)) => Spot::Card(Item::Finding(
                        model
                            .review
                            .findings
                            .get(id)
                            .map_or(id, |it| &it.id)
                            .clone(),
                    )),
                    other => other.clone(),
                };
                Position {
                    block,
                    row: anchor
                        .spots
                        .iter()
                        .find_map(|spot| layout.row_of(&now(spot)))
                        .unwrap_or(0),
                }
            }
        };
        self.y = anchor.y;
        self.look(model);
    }

    /// Makes a change to the outline, the geometry or the model's layout, and keeps the cursor on
    /// what it was on.
    pub fn rearrange(&mut self, model: &Model, change: impl FnOnce(&mut Self)) {
        change(self);
        self.outline.rebuild(model);
        self.refresh(model, |_| true);
    }

    /// Lays the stale blocks out anew.
    pub fn refresh(&mut self, model: &Model, is_stale: impl Fn(Block) -> bool) {
        let anchor = self.anchor();
        let selected = self.selection.take().and_then(|at| {
            let block = *self.outline.blocks().get(at.block)?;
            Some((
                at.block,
                self.layouts
                    .get(&block)
                    .filter(|layout| at.row < layout.rows.len())?
                    .spot(at.row),
            ))
        });
        self.layouts.retain(|block, _| !is_stale(*block));
        self.selection = selected.and_then(|(block, spot)| {
            Some(Position {
                block,
                row: self.layout(model, block).row_of(&spot)?,
            })
        });
        match anchor {
            Some(anchor) => self.return_to(model, &anchor),
            None => {
                self.cursor = Position::default();
                self.look(model);
            }
        }
    }

    /// Works out the rows on screen. There is always one for the cursor, however small the screen
    /// is.
    pub fn look(&mut self, model: &Model) {
        let height = self.height.max(1);
        let (cursor, wanted) = (self.cursor, self.y.min(height - 1));
        let (top, y) = self
            .walk(model, cursor, false)
            .take(wanted)
            .fold((cursor, 0), |(_, y), at| (at, y + 1));
        self.y = y;
        let rows: Vec<Position> = std::iter::once(top)
            .chain(self.walk(model, top, true))
            .take(height)
            .collect();
        let visible = rows.into_iter().filter_map(|at| {
            Some(Visible {
                at,
                block: *self.outline.blocks().get(at.block)?,
                layout: self.layout(model, at.block),
            })
        });
        self.visible = visible.collect();
    }

    /// The rows after `from`, or before it.
    pub fn walk(
        &mut self,
        model: &Model,
        from: Position,
        forward: bool,
    ) -> impl Iterator<Item = Position> {
        let (mut at, mut rows) = (from, self.layout(model, from.block).rows.len());
        std::iter::from_fn(move || {
            if forward && at.row + 1 < rows || !forward && at.row > 0 {
                at.row = if forward { at.row + 1 } else { at.row - 1 };
            } else {
                let block = if forward {
                    at.block + 1
                } else {
                    at.block.checked_sub(1)?
                };
                self.outline.blocks().get(block)?;
                rows = self.layout(model, block).rows.len();
                at = Position {
                    block,
                    row: if forward { 0 } else { rows - 1 },
                };
            }
            Some(at)
        })
    }

    /// The selected rows, or else the cursor's.
    pub fn selected_rows(&self) -> std::ops::RangeInclusive<Position> {
        let other = self.selection.unwrap_or(self.cursor);
        other.min(self.cursor)..=other.max(self.cursor)
    }

    /// Calls `take` for each line of the selected rows, with its block.
    pub fn selected_lines(&mut self, model: &Model, mut take: impl FnMut(Block, &Code)) {
        let (first, last) = self.selected_rows().into_inner();
        let rows: Vec<Position> = std::iter::once(first)
            .chain(self.walk(model, first, true))
            .take_while(|at| *at <= last)
            .collect();
        let mut previous = None;
        for at in rows {
            let layout = self.layout(model, at.block);
            if let Some(code) = layout.codes(at.row).next().filter(|code| {
                previous.replace((at.block, code.address())) != Some((at.block, code.address()))
            }) {
                take(self.outline.blocks()[at.block], code);
            }
        }
    }
}

impl Block {
    pub fn file(self, model: &Model) -> Option<usize> {
        match self {
            Self::File(file) => Some(file),
            Self::Hunk(hunk) => Some(model.review.index.file_number(hunk)),
            Self::Gap | Self::End => None,
        }
    }
}
