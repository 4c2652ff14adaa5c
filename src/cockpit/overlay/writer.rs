//! Sets text of a given width, line by line.

use ratatui::text::{Line, Span};

use crate::cockpit::text::{paragraphs, width};
use crate::cockpit::theme::{Role, Theme};

pub struct Writer<'a> {
    pub theme: &'a Theme,
    pub width: usize,
    pub lines: Vec<Line<'static>>,
    /// The lines of what is selected, on a page that has such a thing.
    pub selection: std::ops::Range<usize>,
}

impl<'a> Writer<'a> {
    pub fn new(theme: &'a Theme, width: usize) -> Self {
        Self {
            theme,
            width,
            lines: Vec::new(),
            selection: 0..0,
        }
    }

    pub fn span(&self, text: impl Into<String>, role: impl Into<Role>) -> Span<'static> {
        Span::styled(text.into(), self.theme.style(role))
    }

    pub fn line(&mut self, spans: impl IntoIterator<Item = Span<'static>>) {
        self.lines.push(spans.into_iter().collect());
    }

    pub fn text(&mut self, text: &str, role: Role) {
        self.item(Span::raw(""), text, role);
    }

    /// Wrapped text that hangs from `lead`.
    pub fn item(&mut self, lead: Span<'static>, text: &str, role: Role) {
        let indent = width(&lead.content);
        let mut lead = Some(lead);
        for row in paragraphs(text, self.width.saturating_sub(indent).max(8)) {
            self.line([
                lead.take().unwrap_or_else(|| Span::raw(" ".repeat(indent))),
                self.span(row, role),
            ]);
        }
    }

    /// One empty line, except at the top.
    pub fn space(&mut self) {
        self.lines.extend(
            self.lines
                .last()
                .is_some_and(|line| !line.spans.is_empty())
                .then(Line::default),
        );
    }

    pub fn heading(&mut self, text: &str) {
        self.space();
        self.line([self.span(text, Role::Accent)]);
    }
}
