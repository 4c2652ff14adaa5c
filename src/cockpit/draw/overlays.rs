//! The boxes that lie on top of the panes.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{Pen, rows};
use crate::cockpit::app::App;
use crate::cockpit::overlay::{Editor, Overlay, Page, Picker};
use crate::cockpit::text::{clip_start, width};
use crate::cockpit::theme::Role;
use crate::cockpit::tree::scrolled;

pub fn draw(app: &App, buffer: &mut Buffer) {
    for overlay in &app.overlays {
        match overlay {
            Overlay::Page(page) => self::page(app, buffer, page),
            Overlay::Picker(picker) => self::picker(app, buffer, picker),
            Overlay::Editor(editor) => self::editor(app, buffer, editor),
            Overlay::Prompt(_) => {}
        }
    }
}

/// Draws an empty box, and returns its inside.
fn frame(app: &App, buffer: &mut Buffer, area: Rect, title: &str, note: &str) -> Rect {
    let (area, theme) = (area.intersection(buffer.area), &app.model.theme);
    // A margin sets it off from the code, and wipes out wide characters that its edge would cut in
    // half.
    let wiped = Rect {
        x: area.x.saturating_sub(1),
        width: area.width + area.width.min(1) * 2,
        ..area
    }
    .intersection(buffer.area);
    Clear.render(wiped, buffer);
    buffer.set_style(wiped, theme.style(Role::Text));
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme.style(Role::Key))
        .render(area, buffer);
    let edge = Rect {
        height: area.height.min(1),
        ..area
    }
    .inner(Margin::new(1, 0));
    let mut pen = Pen::new(buffer, edge);
    pen.spans_at_end(&[Span::styled(note, theme.style(Role::Dim))], 8);
    pen.put_clipped(&format!(" {title} "), theme.style(Role::Accent));
    area.inner(Margin::new(2, 1))
}

fn page(app: &App, buffer: &mut Buffer, page: &Page) {
    let below = page.last_top() - page.top.min(page.last_top());
    let note = if below > 0 {
        format!(" {below} more ↓ ")
    } else {
        String::new()
    };
    for (line, row) in page.lines.iter().skip(page.top).zip(rows(frame(
        app,
        buffer,
        page.area,
        &page.title,
        &note,
    ))) {
        let mut pen = Pen::new(buffer, row);
        line.spans
            .iter()
            .for_each(|span| pen.put(&span.content, span.style));
    }
}

fn picker(app: &App, buffer: &mut Buffer, picker: &Picker) {
    let (screen, theme) = (buffer.area, &app.model.theme);
    let (columns, height) = (
        screen.width.saturating_sub(4).min(90),
        (picker.choices.len().min(16) as u16 + 3).min(screen.height.saturating_sub(2)),
    );
    let area = Rect::new(
        (screen.width - columns) / 2,
        (screen.height - height) / 3,
        columns,
        height,
    );
    let inside = frame(
        app,
        buffer,
        area,
        picker.action.help(),
        &format!(" {}/{} ", picker.matches.len(), picker.choices.len()),
    );
    let mut free = rows(inside);
    if let Some(row) = free.next().filter(|row| row.width > 2) {
        Pen::new(buffer, row).put("› ", theme.style(Role::Accent));
        picker.query.0.render(
            Rect {
                x: row.x + 2,
                width: row.width - 2,
                ..row
            },
            buffer,
        );
    }
    let top = scrolled(
        0,
        picker.selected,
        usize::from(inside.height.saturating_sub(1)),
        picker.matches.len(),
    );
    let shown = picker
        .matches
        .iter()
        .enumerate()
        .skip(top)
        .take(usize::from(inside.height))
        .map(|(at, choice)| (at, &picker.choices[*choice]));
    let widest = shown
        .clone()
        .map(|(_, choice)| width(&choice.label))
        .max()
        .unwrap_or(0)
        .max(16)
        .min(usize::from(inside.width).saturating_sub(14));
    for ((at, choice), row) in shown.zip(free) {
        let mut pen = Pen::new(buffer, row);
        if at == picker.selected {
            pen.wash(theme.style(Role::Selection));
        }
        pen.put(
            if at == picker.selected { "▌ " } else { "  " },
            theme.style(Role::Accent),
        );
        pen.take(widest + 2)
            .put(&clip_start(&choice.label, widest), theme.style(Role::Text));
        pen.put_clipped(&choice.detail, theme.style(Role::Dim));
    }
}

/// Below the cursor if there is room, so that the lines being commented on stay in sight.
fn editor(app: &App, buffer: &mut Buffer, editor: &Editor) {
    let (diff, cursor) = (app.areas.diff, app.areas.diff.y + 1 + app.diff.y as u16);
    let height = diff.height.min(8);
    let y = if cursor + 1 + height <= diff.bottom() {
        cursor + 1
    } else {
        cursor.saturating_sub(height + 3).max(diff.y)
    };
    let area = Rect {
        x: diff.x + 2,
        y,
        width: diff.width.saturating_sub(4).min(100),
        height,
    };
    let inside = frame(app, buffer, area, &editor.draft.title(), "");
    if !inside.is_empty() {
        editor.area.render(inside, buffer);
    }
}
