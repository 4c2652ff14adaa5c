//! The tools that all drawing shares. Text from a diff or a reviewer is untrusted, so it reaches
//! the screen only through [`Painter`], which lets no control character through.

pub mod markdown;
pub mod message;
mod painter;
pub mod signs;
pub mod text;
mod text_builder;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

pub use painter::Painter;
pub use text_builder::{COLUMN_GAP, TextBuilder};

use super::theme::{Role, Theme};

/// Each row of `area`, top first.
pub fn rows(area: Rect) -> impl Iterator<Item = Rect> {
    (area.top()..area.bottom()).map(move |y| Rect {
        y,
        height: 1,
        ..area
    })
}

/// The first row to show of a list, so that `selected` is in view and the list moves as little as
/// it can.
pub fn scroll_to_show(top: usize, selected: usize, height: usize, length: usize) -> usize {
    let margin = (height.saturating_sub(1) / 2).min(2);
    let min_top = (selected + margin + 1).saturating_sub(height);
    let max_top = selected
        .saturating_sub(margin)
        .min(length.saturating_sub(height));
    top.max(min_top).min(max_top)
}

/// Draws an empty box with `title` and `note` on its top edge, and returns its inside.
pub fn draw_box(theme: &Theme, buffer: &mut Buffer, area: Rect, title: &str, note: &str) -> Rect {
    let area = area.intersection(buffer.area);

    // A margin sets the box off from the code, and erases wide characters that its edge would cut
    // in half.
    let with_margin = Rect {
        x: area.x.saturating_sub(1),
        width: area.width + area.width.min(1) * 2,
        ..area
    };
    let with_margin = with_margin.intersection(buffer.area);
    Clear.render(with_margin, buffer);
    buffer.set_style(with_margin, theme.style(Role::Text));
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme.style(Role::Key))
        .render(area, buffer);

    let top_edge = Rect {
        height: area.height.min(1),
        ..area
    };
    let mut painter = Painter::new(buffer, top_edge.inner(Margin::new(1, 0)));
    painter.spans_at_end(&[theme.span(note, Role::Dim)], 8);
    painter.put_clipped(&format!(" {title} "), theme.style(Role::Accent));
    area.inner(Margin::new(2, 1))
}
