//! Builds styled lines of a given width. It wraps text, and never clips it.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::text::{paragraphs, width};
use crate::cockpit::theme::{Role, Theme};

pub struct TextBuilder<'a> {
    pub theme: &'a Theme,
    pub width: usize,
    pub lines: Vec<Line<'static>>,
    /// The lines of the selected entry, on a page that has one.
    pub selection: Range<usize>,
}

impl<'a> TextBuilder<'a> {
    pub fn new(theme: &'a Theme, width: usize) -> Self {
        Self {
            theme,
            width,
            lines: Vec::new(),
            selection: 0..0,
        }
    }

    pub fn span(&self, text: impl Into<String>, role: impl Into<Role>) -> Span<'static> {
        self.theme.span(text, role)
    }

    /// Adds one line as it is, without wrapping.
    pub fn line(&mut self, spans: impl IntoIterator<Item = Span<'static>>) {
        self.lines.push(spans.into_iter().collect());
    }

    pub fn text(&mut self, text: &str, role: Role) {
        self.indented(0, text, role);
    }

    pub fn bold_text(&mut self, text: &str) {
        let start = self.lines.len();
        self.text(text, Role::Text);
        for span in self.lines[start..]
            .iter_mut()
            .flat_map(|line| &mut line.spans)
        {
            span.style = span.style.bold();
        }
    }

    pub fn indented(&mut self, columns: usize, text: &str, role: Role) {
        self.item(Span::raw(" ".repeat(columns)), text, role);
    }

    pub fn bullet(&mut self, text: &str, bullet_role: Role) {
        self.item(self.span("• ", bullet_role), text, Role::Text);
    }

    /// Adds `text` after `prefix`. Its later rows are indented to line up with the first.
    pub fn item(&mut self, mut prefix: Span<'static>, text: &str, role: Role) {
        let indent = width(&prefix.content);
        for row in paragraphs(text, self.width.saturating_sub(indent).max(8)) {
            self.line([prefix, self.span(row, role)]);
            prefix = Span::raw(" ".repeat(indent));
        }
    }

    /// Adds an empty line, except at the top or after another.
    pub fn blank_line(&mut self) {
        if self.lines.last().is_some_and(|line| !line.spans.is_empty()) {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.blank_line();
        self.line([self.span(text, Role::Accent)]);
    }
}
