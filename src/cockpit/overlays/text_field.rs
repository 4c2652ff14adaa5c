//! What the overlays that take text have in common.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::TextArea;

use crate::cockpit::keymap::Key;

/// Whether `event` leaves a text field. The keymap does not apply there, since letters are text.
pub fn is_cancel(event: KeyEvent) -> bool {
    event.code == KeyCode::Esc || Key::from(event) == Key(KeyCode::Char('c'), KeyModifiers::CONTROL)
}

/// One line of input.
pub struct TextField(TextArea<'static>);

impl TextField {
    pub fn new() -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        Self(area)
    }

    pub fn text(&self) -> String {
        self.0.lines().join(" ")
    }

    /// Returns whether the text changed.
    pub fn type_key(&mut self, event: KeyEvent) -> bool {
        self.0.input(event)
    }

    /// Returns whether the text changed.
    pub fn paste(&mut self, text: &str) -> bool {
        self.0.insert_str(text)
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer) {
        self.0.render(area, buffer);
    }
}
