//! A notice or an error at the foot of the screen. It wraps, because the end of an error usually
//! says what to do next.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::text::paragraphs;
use super::{Painter, rows};
use crate::cockpit::theme::{Role, Theme};

/// The rows of `text`, after a margin of one column.
fn wrap(text: &str, width: u16) -> impl Iterator<Item = &str> {
    paragraphs(text, usize::from(width.saturating_sub(1)).max(1))
}

/// How many rows `text` takes on a screen this wide.
pub fn height(text: &str, width: u16) -> u16 {
    u16::try_from(wrap(text, width).count().max(1)).unwrap_or(u16::MAX)
}

pub fn draw(theme: &Theme, buffer: &mut Buffer, area: Rect, text: &str, role: Role) {
    let area = area.intersection(buffer.area);
    Clear.render(area, buffer);
    buffer.set_style(area, theme.style(Role::Text));
    for (line, row) in wrap(text, area.width).zip(rows(area)) {
        let mut painter = Painter::new(buffer, row);
        painter.skip(1);
        painter.put(line, theme.style(role));
    }
}
