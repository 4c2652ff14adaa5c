//! The editor for comments, replies and notes. It saves as the user types, so a crash loses
//! nothing. One key hands the text to the user's own editor.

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
use crate::cockpit::state::{AfterWrite, Draft, Effect, ExternalTask, State, Undo, UndoStep};
use crate::model::printable;

const SAVE: Key = Key(KeyCode::Char('s'), KeyModifiers::CONTROL);
const COMPOSE: Key = Key(KeyCode::Char('g'), KeyModifiers::CONTROL);
const MIN_HEIGHT: u16 = 8;

pub struct Editor {
    draft: Draft,
    area: TextArea<'static>,
    /// The text before this edit, which undo restores.
    original: String,
    /// The text that was last sent to the store.
    last_sent: String,
    /// A text to start from, which counts as none until the user has changed it.
    template: String,
}

impl Editor {
    pub fn new(draft: Draft, text: &str) -> Self {
        let mut area = TextArea::from(printable(text).lines());
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_hard_tab_indent(text.contains('\t'));
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Self {
            draft,
            area,
            original: text.to_owned(),
            last_sent: text.to_owned(),
            template: String::new(),
        }
    }

    /// An editor for a new text that starts as the code block `template`, with the cursor inside.
    pub fn with_code_block(draft: Draft, template: &str) -> Self {
        let mut editor = Self {
            original: String::new(),
            last_sent: String::new(),
            template: template.to_owned(),
            ..Self::new(draft, template)
        };
        editor.area.move_cursor(CursorMove::Up);
        editor.area.move_cursor(CursorMove::End);
        editor
    }

    /// An editor on a text that could not be stored. Closing it tries again.
    pub fn with_unsaved_text(draft: Draft, text: &str) -> Self {
        Self {
            original: String::new(),
            ..Self::new(draft, text)
        }
    }

    /// Takes over what the user has written in their own editor, and saves it.
    pub fn replace_text(&mut self, text: &str, state: &mut State) {
        self.area.select_all();
        self.area
            .insert_str(printable(text.replace("\r\n", "\n").trim_end()));
        if self.text() != self.last_sent {
            self.save(state);
        }
    }

    fn shown_text(&self) -> String {
        self.area.lines().join("\n").trim_end().to_owned()
    }

    fn text(&self) -> String {
        let text = self.shown_text();
        if text == self.template {
            String::new()
        } else {
            text
        }
    }

    /// Places the box below the cursor if there is room, so that the lines being commented on stay
    /// in sight. A text that is not about the cursor's line goes to the bottom of the screen.
    fn place(&self, state: &State) -> Rect {
        let diff = state.panes.areas.diff;
        let lines = u16::try_from(self.area.lines().len()).unwrap_or(u16::MAX);
        let height = lines.saturating_add(3).min(diff.height / 2);
        let height = height.max(MIN_HEIGHT).min(diff.height);
        if matches!(self.draft, Draft::Wording(_) | Draft::Reply(_)) {
            let width = state.screen.width.saturating_sub(4).min(100);
            let y = state.panes.areas.footer.y.saturating_sub(height);
            return Rect::new((state.screen.width - width) / 2, y, width, height);
        }

        let cursor = diff.y + 1 + state.panes.diff.y as u16;
        let y = if cursor + 1 + height <= diff.bottom() {
            cursor + 1
        } else {
            cursor.saturating_sub(height + 3).max(diff.y)
        };
        Rect::new(diff.x + 2, y, diff.width.saturating_sub(4).min(100), height)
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
            OverlayEvent::Key(key) if Key::from(key) == COMPOSE => {
                let task = ExternalTask::Compose(self.shown_text());
                state.emit(Effect::RunExternal(task));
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

    fn draw(&self, state: &State, buffer: &mut Buffer) {
        let area = self.place(state);
        let inside = draw_box(&state.model.theme, buffer, area, &self.draft.title(), "");
        if !inside.is_empty() {
            self.area.render(inside, buffer);
        }
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        let hints = [
            Hint::new("Esc", "done; saved as you type, and deleted if empty"),
            Hint::new(COMPOSE.to_string(), "in $EDITOR"),
        ];
        footer::draw(state, buffer, &hints);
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
