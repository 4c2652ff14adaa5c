//! Builds styled lines of a given width. It wraps text, and never clips it.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::text::{clip, paragraphs, spans_width, width};
use crate::cockpit::theme::{Role, Theme};

pub const COLUMN_GAP: usize = 3;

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

    /// A builder for one of several columns, which [`Self::columns`] puts side by side.
    pub fn column(&self, width: usize) -> Self {
        Self::new(self.theme, width)
    }

    /// Adds `columns` side by side, with a rule of [`COLUMN_GAP`] cells between them.
    pub fn columns(&mut self, columns: Vec<Self>) {
        let height = columns.iter().map(|column| column.lines.len()).max();
        let mut rows = vec![Line::default(); height.unwrap_or(0)];
        for (index, column) in columns.into_iter().enumerate() {
            let mut lines = column.lines.into_iter();
            for row in &mut rows {
                if index > 0 {
                    row.push_span(self.span(" │ ", Role::Border));
                }
                let spans = lines.next().unwrap_or_default().spans;
                let padding = column.width.saturating_sub(spans_width(&spans));
                row.spans.extend(spans);
                row.push_span(" ".repeat(padding));
            }
        }
        self.lines.extend(rows);
    }

    /// Adds a rule across the whole width, with `title` on it.
    pub fn rule(&mut self, title: &str, role: Role) {
        let title = format!("{} ", clip(title, self.width.saturating_sub(1)));
        let rule = "─".repeat(self.width.saturating_sub(width(&title)));
        self.line([self.span(title, role), self.span(rule, Role::Border)]);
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
