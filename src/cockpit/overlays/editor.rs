//! The editor for comments and notes. It saves as the user types, so a crash loses nothing.

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use super::text_field::is_cancel;
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::bars::footer;
use crate::cockpit::keymap::{Hint, Key};
use crate::cockpit::render::draw_box;
use crate::cockpit::state::{AfterWrite, Draft, State, Undo, UndoStep};
use crate::model::printable;

const SAVE: Key = Key(KeyCode::Char('s'), KeyModifiers::CONTROL);

pub struct Editor {
    draft: Draft,
    area: TextArea<'static>,
    /// The text before this edit, which undo restores.
    original: String,
    /// The text that was last sent to the store.
    last_sent: String,
}

impl Editor {
    pub fn new(draft: Draft, text: &str) -> Self {
        let mut area = TextArea::from(printable(text).lines());
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self {
            draft,
            area,
            original: text.to_owned(),
            last_sent: text.to_owned(),
        }
    }

    /// An editor on a text that could not be stored. Closing it tries again.
    pub fn with_unsaved_text(draft: Draft, text: &str) -> Self {
        Self {
            original: String::new(),
            ..Self::new(draft, text)
        }
    }

    fn text(&self) -> String {
        self.area.lines().join("\n").trim_end().to_owned()
    }

    fn save(&mut self, state: &mut State) {
        let text = self.text();
        self.last_sent = text.clone();
        let annotation = self.draft.annotation(&text);
        let after = AfterWrite::TextSaved(Box::new(self.draft.clone()), text);
        state.store(vec![annotation], None, after);
    }
}

impl Overlay for Editor {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        match event {
            OverlayEvent::Key(key) if is_cancel(key) || Key::from(key) == SAVE => {
                return Response::Cancel;
            }
            OverlayEvent::Key(key) => {
                self.area.input(key);
            }
            OverlayEvent::Paste(text) => {
                self.area.insert_str(text);
            }
            OverlayEvent::TextSaved => {}
            _ => return Response::Stay,
        }

        // Only one write is under way at a time. The next key or confirmation saves the rest.
        if state.writes.is_idle() && self.text() != self.last_sent {
            self.save(state);
        }
        Response::Stay
    }

    /// Draws below the cursor if there is room, so that the lines being commented on stay in sight.
    fn draw(&self, state: &State, buffer: &mut Buffer) {
        let diff = state.panes.areas.diff;
        let cursor = diff.y + 1 + state.panes.diff.y as u16;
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
        let inside = draw_box(&state.model.theme, buffer, area, &self.draft.title(), "");
        if !inside.is_empty() {
            self.area.render(inside, buffer);
        }
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        let hint = Hint::new(
            "Esc",
            "done; it is saved as you type, and an empty text is deleted",
        );
        footer::draw(state, buffer, &[hint]);
    }

    fn takes_text(&self) -> bool {
        true
    }

    /// However the editor closes, the text is kept. The whole edit becomes one undo step.
    fn on_cancel(&mut self, state: &mut State) {
        let text = self.text();
        if text != self.original {
            state.writes.undo_history.push(Undo::Step(UndoStep {
                description: "the edit".into(),
                annotations: vec![self.draft.annotation(&self.original)],
                finding: None,
            }));
        }
        if text != self.original || text != self.last_sent {
            self.save(state);
        }
    }
}
