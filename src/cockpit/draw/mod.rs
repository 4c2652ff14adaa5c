//! Drawing: a pure function of the state, which touches only the rows on screen.

mod areas;
mod bars;
mod code;
mod diff;
mod findings;
mod matrix;
mod overlays;
mod pen;
pub mod signs;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use areas::Areas;
pub use pen::Pen;

use super::app::{App, Pane};
use super::theme::Role;

pub fn draw(app: &App, frame: &mut Frame) {
    let (buffer, areas, theme) = (frame.buffer_mut(), &app.areas, &app.model.theme);
    buffer.set_style(buffer.area, theme.style(Role::Text));
    bars::header(app, buffer);
    matrix::draw(app, buffer);
    diff::draw(app, buffer);
    findings::draw(app, buffer);
    for (x, pane) in [
        (areas.hunks.right(), areas.hunks),
        (areas.findings.x.saturating_sub(1), areas.findings),
    ] {
        if !pane.is_empty() {
            rows(Rect {
                x,
                width: 1,
                ..pane
            })
            .for_each(|row| Pen::new(buffer, row).put("│", theme.style(Role::Border)));
        }
    }
    bars::banner(app, buffer);
    bars::status(app, buffer);
    overlays::draw(app, buffer);
    bars::bottom(app, buffer);
}

fn rows(area: Rect) -> impl Iterator<Item = Rect> {
    (area.top()..area.bottom()).map(move |y| Rect {
        y,
        height: 1,
        ..area
    })
}

/// A pen for a pane's title row, with the title written.
fn title<'a>(app: &App, buffer: &'a mut Buffer, area: Rect, pane: Pane, text: &str) -> Pen<'a> {
    let mut pen = Pen::new(
        buffer,
        Rect {
            height: area.height.min(1),
            ..area
        },
    );
    let (sign, role) = if app.focus == pane {
        ("▸", Role::Accent)
    } else {
        (" ", Role::Dim)
    };
    pen.put(sign, app.model.theme.style(role));
    pen.put(text, app.model.theme.style(role));
    pen
}
