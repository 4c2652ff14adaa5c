//! A question on the bottom row. A [`Prompt`] says what is asked and what the answer does, and
//! [`PromptLine`] makes an overlay of it.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::text_field::{TextField, is_cancel};
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::render::Painter;
use crate::cockpit::state::State;
use crate::cockpit::theme::Role;

pub trait Prompt: 'static {
    const LABEL: &'static str;

    fn on_submit(&mut self, text: &str, state: &mut State);

    fn on_change(&mut self, _text: &str, _state: &mut State) {}

    fn on_cancel(&mut self, _state: &mut State) {}

    /// A short warning for the end of the row.
    fn warning(&self, _state: &State) -> Option<&'static str> {
        None
    }
}

pub struct PromptLine<P> {
    prompt: P,
    field: TextField,
}

impl<P> PromptLine<P> {
    pub fn new(prompt: P) -> Self {
        Self {
            prompt,
            field: TextField::new(),
        }
    }
}

impl<P: Prompt> Overlay for PromptLine<P> {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        let has_changed = match event {
            OverlayEvent::Key(key) if is_cancel(key) => return Response::Cancel,
            OverlayEvent::Key(key) if key.code == KeyCode::Enter => {
                self.prompt.on_submit(&self.field.text(), state);
                return Response::Done;
            }
            OverlayEvent::Key(key) => self.field.type_key(key),
            OverlayEvent::Paste(text) => self.field.paste(text),
            _ => false,
        };
        if has_changed {
            self.prompt.on_change(&self.field.text(), state);
        }
        Response::Stay
    }

    /// A prompt has no box. All of it is in the footer.
    fn draw(&self, _state: &State, _buffer: &mut Buffer) {}

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        let theme = &state.model.theme;
        let footer = state.panes.areas.footer.intersection(buffer.area);
        let row = Rect {
            height: footer.height.min(1),
            ..footer
        };
        let mut painter = Painter::new(buffer, row);
        painter.put(P::LABEL, theme.style(Role::Accent));
        if let Some(warning) = self.prompt.warning(state) {
            painter.spans_at_end(&[theme.span(warning, Role::Warning)], 10);
        }

        let field = Rect {
            x: row.x + P::LABEL.len() as u16,
            width: painter.remaining() as u16,
            ..row
        };
        self.field.draw(field.intersection(row), buffer);
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn on_cancel(&mut self, state: &mut State) {
        self.prompt.on_cancel(state);
    }
}
