//! The row that stands for a moved or re-spaced block. It spans both sides of a split view.

use crate::cockpit::panes::diff::fold_rows::FoldRow;
use crate::cockpit::render::Painter;
use crate::cockpit::render::text::{clip_start, width};
use crate::cockpit::theme::Role;
use crate::cockpit::view_model::ViewModel;

/// `gutter` is the width of the line numbers and the sign. The arrow goes in the sign's column.
pub fn draw(model: &ViewModel, painter: &mut Painter, fold: &FoldRow, gutter: usize) {
    let theme = &model.theme;
    let label = &fold.label;
    let arrow = if fold.is_open { "▾ " } else { "▸ " };
    painter.skip(gutter.saturating_sub(width(arrow)));
    painter.put(arrow, theme.style(Role::Dim));
    painter.put_clipped(&label.start, theme.style(Role::Heading));

    let room = painter.remaining().saturating_sub(width(&label.end));
    painter.put(&clip_start(&label.place, room), theme.style(Role::Text));
    painter.put_clipped(&label.end, theme.style(Role::Heading));
}
