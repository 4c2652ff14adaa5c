//! Text whose parts look different. It names no colours, so that it can be kept across themes.

use std::ops::Range;

use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use crate::cockpit::render::text;
use crate::cockpit::theme::{Role, Theme};
use crate::model::printable;
use crate::syntax::highlight::Token;

const TAB: &str = "    ";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Colour {
    /// The colour that the caller has chosen for plain words.
    #[default]
    Plain,
    Role(Role),
    Token(Token),
    InlineCode,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Look {
    pub colour: Colour,
    pub modifier: Modifier,
}

impl Look {
    pub fn of(role: Role) -> Self {
        Self::default().coloured(Colour::Role(role))
    }

    pub fn coloured(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }

    pub fn with(mut self, modifier: Modifier) -> Self {
        self.modifier |= modifier;
        self
    }

    fn style(self, theme: &Theme, plain: Role) -> Style {
        let base = theme.style(plain);
        let style = match self.colour {
            Colour::Plain => base,
            Colour::Role(role) => theme.style(role),
            Colour::Token(token) => base.patch(theme.token(token)),
            Colour::InlineCode => match theme.token(Token::Attribute).fg {
                Some(colour) => base.fg(colour),
                // Without colours, something else must stand for the backticks.
                None => base.underlined(),
            },
        };
        style.add_modifier(self.modifier)
    }
}

#[derive(Clone, Default)]
pub struct StyledText {
    text: String,
    /// Each run's bytes in `text`, in order.
    runs: Vec<(Range<usize>, Look)>,
}

impl StyledText {
    pub fn new(text: &str, look: Look) -> Self {
        let mut styled = Self::default();
        styled.push(text, look);
        styled
    }

    /// Adds `text`. Of its control characters, only line breaks are left as they are.
    pub fn push(&mut self, text: &str, look: Look) {
        if text.is_empty() {
            return;
        }
        let start = self.text.len();
        self.text.push_str(&printable(text).replace('\t', TAB));
        match self.runs.last_mut() {
            Some((bytes, last)) if *last == look => bytes.end = self.text.len(),
            _ => self.runs.push((start..self.text.len(), look)),
        }
    }

    pub fn append(&mut self, other: &Self) {
        for (bytes, look) in &other.runs {
            self.push(&other.text[bytes.clone()], *look);
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn width(&self) -> usize {
        text::width(&self.text)
    }

    pub fn slice(&self, wanted: Range<usize>) -> Self {
        let first = self
            .runs
            .partition_point(|(run, _)| run.end <= wanted.start);
        let mut part = Self::default();
        for (run, look) in &self.runs[first..] {
            if run.start >= wanted.end {
                break;
            }
            let bytes = run.start.max(wanted.start)..run.end.min(wanted.end);
            part.push(&self.text[bytes], *look);
        }
        part
    }

    /// The rows that the text takes at `width` columns.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let mut rows = Vec::new();
        let mut start = 0;
        for line in self.text.split('\n') {
            for row in text::wrap(line, width, 0) {
                rows.push(self.slice(start + row.start..start + row.end));
            }
            start += line.len() + 1;
        }
        rows
    }

    pub fn to_line(&self, theme: &Theme, plain: Role) -> Line<'static> {
        let span = |(bytes, look): &(Range<usize>, Look)| {
            Span::styled(
                self.text[bytes.clone()].to_owned(),
                look.style(theme, plain),
            )
        };
        self.runs.iter().map(span).collect()
    }
}
