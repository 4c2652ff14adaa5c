//! Writes along one row of the screen. It clips, and lets no control character through.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::cockpit::text::{Glyph, clip, glyphs, width};

pub struct Pen<'a> {
    buffer: &'a mut Buffer,
    /// What is left of the row.
    rest: Rect,
}

impl<'a> Pen<'a> {
    /// `row` may lie partly or wholly off the screen, as it does just after a resize.
    pub fn new(buffer: &'a mut Buffer, row: Rect) -> Self {
        let rest = row.intersection(buffer.area);
        Self {
            buffer,
            rest: if rest.is_empty() { Rect::ZERO } else { rest },
        }
    }

    pub fn room(&self) -> usize {
        usize::from(self.rest.width)
    }

    /// Lays a style under whatever is written after.
    pub fn wash(&mut self, style: Style) {
        self.buffer.set_style(self.rest, style);
    }

    pub fn skip(&mut self, columns: usize) {
        let columns = columns.min(self.room()) as u16;
        (self.rest.x, self.rest.width) = (self.rest.x + columns, self.rest.width - columns);
    }

    /// A pen for the next `columns`, which this one passes over.
    pub fn take(&mut self, columns: usize) -> Pen<'_> {
        let rest = Rect {
            width: columns.min(self.room()) as u16,
            ..self.rest
        };
        self.skip(columns);
        Pen {
            buffer: self.buffer,
            rest,
        }
    }

    /// A pen for the last `columns`, which this one then leaves alone.
    pub fn take_end(&mut self, columns: usize) -> Pen<'_> {
        let columns = columns.min(self.room()) as u16;
        self.rest.width -= columns;
        Pen {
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
        if glyph.width > self.room() {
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
        let _ = glyphs(text).all(|glyph| self.glyph(&glyph, style));
    }

    /// Like `put`, with an ellipsis where the text does not fit.
    pub fn put_clipped(&mut self, text: &str, style: Style) {
        self.put(&clip(text, self.room()), style);
    }

    pub fn spans(&mut self, spans: &[Span]) {
        spans
            .iter()
            .for_each(|span| self.put_clipped(&span.content, span.style));
    }

    /// Writes `spans` at the far end, if that leaves `least` columns.
    pub fn spans_at_end(&mut self, spans: &[Span], least: usize) {
        let columns = spans.iter().map(|span| width(&span.content)).sum::<usize>();
        if columns + least <= self.room() {
            self.take_end(columns).spans(spans);
        }
    }

    pub fn fill(&mut self, symbol: &str, style: Style) {
        self.put(&symbol.repeat(self.room()), style);
    }
}
