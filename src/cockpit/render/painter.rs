//! Writes along one row of the screen. It clips, and lets no control character through.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::text::{Glyph, clip, glyphs, spans_width};

pub struct Painter<'a> {
    buffer: &'a mut Buffer,
    /// What is left of the row.
    rest: Rect,
}

impl<'a> Painter<'a> {
    /// `row` may lie partly or wholly off the screen, as it does just after a resize.
    pub fn new(buffer: &'a mut Buffer, row: Rect) -> Self {
        let rest = row.intersection(buffer.area);
        Self {
            buffer,
            rest: if rest.is_empty() { Rect::ZERO } else { rest },
        }
    }

    /// The columns that are left.
    pub fn remaining(&self) -> usize {
        usize::from(self.rest.width)
    }

    /// Lays a style under whatever is written after.
    pub fn set_base_style(&mut self, style: Style) {
        self.buffer.set_style(self.rest, style);
    }

    pub fn skip(&mut self, columns: usize) {
        let columns = columns.min(self.remaining()) as u16;
        self.rest.x += columns;
        self.rest.width -= columns;
    }

    /// A painter for the next `columns`, which this one passes over.
    pub fn take(&mut self, columns: usize) -> Painter<'_> {
        let rest = Rect {
            width: columns.min(self.remaining()) as u16,
            ..self.rest
        };
        self.skip(columns);
        Painter {
            buffer: self.buffer,
            rest,
        }
    }

    /// A painter for the last `columns`, which this one then leaves alone.
    pub fn take_end(&mut self, columns: usize) -> Painter<'_> {
        let columns = columns.min(self.remaining()) as u16;
        self.rest.width -= columns;
        Painter {
            rest: Rect {
                x: self.rest.right(),
                width: columns,
                ..self.rest
            },
            buffer: self.buffer,
        }
    }

    /// Returns whether it fitted.
    pub fn glyph(&mut self, glyph: &Glyph, style: Style) -> bool {
        if glyph.width > self.remaining() {
            self.skip(glyph.width);
            return false;
        }
        let Rect { x, y, .. } = self.rest;
        if glyph.symbol.is_ascii() {
            for (column, x) in (0..glyph.width).zip(x..) {
                self.buffer[(x, y)]
                    .set_symbol(&glyph.symbol[column..=column])
                    .set_style(style);
            }
        } else {
            self.buffer[(x, y)]
                .set_symbol(&glyph.symbol)
                .set_style(style);
        }
        self.skip(glyph.width);
        true
    }

    pub fn put(&mut self, text: &str, style: Style) {
        for glyph in glyphs(text) {
            if !self.glyph(&glyph, style) {
                break;
            }
        }
    }

    /// Like `put`, with an ellipsis where the text does not fit.
    pub fn put_clipped(&mut self, text: &str, style: Style) {
        self.put(&clip(text, self.remaining()), style);
    }

    pub fn spans(&mut self, spans: &[Span]) {
        for span in spans {
            self.put_clipped(&span.content, span.style);
        }
    }

    /// Writes `spans` at the far end, if that leaves `min_remaining` columns.
    pub fn spans_at_end(&mut self, spans: &[Span], min_remaining: usize) {
        let columns = spans_width(spans);
        if columns + min_remaining <= self.remaining() {
            self.take_end(columns).spans(spans);
        }
    }

    pub fn fill(&mut self, symbol: &str, style: Style) {
        self.put(&symbol.repeat(self.remaining()), style);
    }
}
