//! The keys of the answer pane, while it has the focus: for reading, and for typing a question.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::{CursorMove, TextArea, WrapMode};

use super::editor::Editor;
use super::text_field::is_cancel;
use super::{Overlay, OverlayEvent, Response};
use crate::cockpit::actions::Action;
use crate::cockpit::bars::footer;
use crate::cockpit::keymap::{Hint, Key};
use crate::cockpit::panes::{AnswerPane, SentQuestion};
use crate::cockpit::render::Painter;
use crate::cockpit::state::{Draft, Effect, State};
use crate::cockpit::theme::Role;
use crate::engine::{Command, NewQuestion};
use crate::model::{Comment, PostablePart, printable, random_id};

const INPUT_ROWS: u16 = 3;

#[derive(Default)]
pub struct AnswerKeys {
    /// The question that is being typed.
    input: Option<TextArea<'static>>,
}

impl AnswerKeys {
    /// The rows of the pane that the text field takes.
    pub fn input_rows(&self) -> u16 {
        if self.input.is_some() { INPUT_ROWS } else { 0 }
    }

    /// Opens the text field, with any question that was typed before and not asked.
    pub fn start_typing(&mut self, state: &mut State) {
        let unsent = std::mem::take(&mut state.panes.answer.unsent);
        let mut input = TextArea::from(unsent.lines());
        input.set_cursor_line_style(Style::new());
        input.set_wrap_mode(WrapMode::WordOrGlyph);
        input.move_cursor(CursorMove::Bottom);
        input.move_cursor(CursorMove::End);
        self.input = Some(input);
    }

    /// Closes the text field, and keeps its text for the next time.
    fn stop_typing(&mut self, state: &mut State) {
        if let Some(input) = self.input.take() {
            state.panes.answer.unsent = input.lines().join("\n").trim().to_owned();
        }
    }

    /// Sends `text` as the next question on the open topic.
    pub fn send(&mut self, state: &mut State, text: String) {
        let pane = &mut state.panes.answer;
        let Some(topic) = pane.topic.clone() else {
            return;
        };
        if pane.sent.is_some() || pane.is_waiting(&state.model) {
            pane.unsent = text;
            self.start_typing(state);
            return state.inform("The last question is still being answered; wait, or stop it");
        }
        let dialogue = pane.dialogue(&state.model);
        pane.sent = Some(SentQuestion {
            topic: topic.clone(),
            text: text.clone(),
            earlier_count: dialogue.map_or(0, |dialogue| dialogue.exchanges.len()),
        });
        pane.refusal = None;
        pane.follow_latest();
        let question = NewQuestion {
            topic,
            subject: pane.subject.clone(),
            text,
        };
        state.send(Command::Ask(Box::new(question)));
    }

    fn type_key(&mut self, key: KeyEvent, state: &mut State) -> Response {
        if is_cancel(key) {
            self.stop_typing(state);
            if state.panes.answer.dialogue(&state.model).is_none() {
                return Response::Cancel;
            }
        } else if key.code == KeyCode::Enter {
            self.stop_typing(state);
            match std::mem::take(&mut state.panes.answer.unsent) {
                text if text.is_empty() => self.start_typing(state),
                text => self.send(state, text),
            }
        } else if let Some(input) = &mut self.input {
            input.input(key);
        }
        Response::Stay
    }

    fn read_key(&mut self, key: KeyEvent, state: &mut State) -> Response {
        let action = state.model.keymap.action(Key::from(key));
        let pane = &mut state.panes.answer;
        if let Some(rows) = action.and_then(|action| action.rows(pane.page_rows())) {
            pane.scroll(rows);
            return Response::Stay;
        }
        match action {
            _ if key.code == KeyCode::Esc => return Response::Cancel,
            Some(Action::Back | Action::Quit) => return Response::Cancel,
            Some(Action::NextPane | Action::PreviousPane) => return Response::Done,
            Some(Action::Ask | Action::Open) => self.start_typing(state),
            Some(Action::Comment) => return draft_comment(state),
            Some(Action::Copy) => copy_answer(state),
            Some(Action::Dismiss) => stop_answer(state),
            Some(
                action @ (Action::Answers | Action::Commands | Action::Help | Action::Suspend),
            ) => {
                return Response::Perform(action);
            }
            // Any other key is meant for the code. One that marks must not act unseen.
            Some(action) if !action.decides() => return Response::DoneAndPerform(action),
            Some(_) => {
                let key = state.model.keymap.label(Action::NextPane);
                state.inform(format!("That key works in the diff; {key} returns to it"));
            }
            None => {}
        }
        Response::Stay
    }
}

fn stop_answer(state: &mut State) {
    let pane = &state.panes.answer;
    match pane.topic.clone() {
        Some(topic) if pane.is_waiting(&state.model) => state.send(Command::StopAnswer(topic)),
        _ => state.inform("No answer is being written"),
    }
}

fn copy_answer(state: &mut State) {
    let Some(exchange) = state.panes.answer.last_answered(&state.model) else {
        return state.inform("There is no answer to copy yet");
    };
    let text = printable(&exchange.answer).into_owned();
    state.emit(Effect::Copy(text));
    state.inform("Copied the answer");
}

/// Stores the latest answer as a comment on what was asked about, and opens that for editing. An
/// answer about the whole change goes to the end of the user's own summary.
fn draft_comment(state: &mut State) -> Response {
    let pane = &state.panes.answer;
    let model = &state.model;
    if pane.is_waiting(model) {
        let key = model.keymap.label(Action::Dismiss);
        state.inform(format!("The answer is not complete yet; {key} stops it"));
        return Response::Stay;
    }
    let (Some(dialogue), Some(exchange)) = (pane.dialogue(model), pane.last_answered(model)) else {
        state.inform("There is no answer to make a comment of");
        return Response::Stay;
    };

    let topic = &dialogue.topic;
    let (draft, before) = match &topic.place {
        Some(place) => {
            let comment = Comment {
                id: random_id('c').into(),
                place: place.clone(),
                revision: topic.revision.clone(),
                quote: topic.quote.clone(),
                later_paths: Vec::new(),
                text: String::new(),
            };
            (Draft::Comment(comment), String::new())
        }
        None => {
            let part = PostablePart::Introduction(model.review.info.revision.clone());
            let before = model.review.annotations.edited_texts.get(&part).cloned();
            (Draft::Wording(part), before.unwrap_or_default())
        }
    };
    let answer = exchange.answer.clone();
    let mut editor = Editor::new(draft, &before);
    let separator = if before.is_empty() { "" } else { "\n\n" };
    let text = format!("{separator}{}", printable(&answer));
    editor.handle_event(OverlayEvent::Paste(&text), state);
    Response::Open(Box::new(editor))
}

impl Overlay for AnswerKeys {
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response {
        match (event, &mut self.input) {
            (OverlayEvent::Key(key), Some(_)) => return self.type_key(key, state),
            (OverlayEvent::Key(key), None) => return self.read_key(key, state),
            (OverlayEvent::Paste(text), Some(input)) => {
                input.insert_str(text);
            }
            (OverlayEvent::Wheel { rows, forward }, _) => {
                let rows = rows as isize;
                state
                    .panes
                    .answer
                    .scroll(if forward { rows } else { -rows });
            }
            _ => {}
        }
        Response::Stay
    }

    fn draw(&self, state: &State, buffer: &mut Buffer) {
        let Some(input) = &self.input else {
            return;
        };
        let inside = AnswerPane::inside(state.panes.areas.answer);
        let height = inside.height.min(INPUT_ROWS);
        let field = Rect {
            y: inside.bottom() - height,
            height,
            ..inside
        };
        let style = state.model.theme.style(Role::Accent);
        let first_row = Rect {
            height: height.min(1),
            ..field
        };
        Painter::new(buffer, first_row).put("› ", style);
        let text = Rect {
            x: field.x + 2,
            width: field.width.saturating_sub(2),
            ..field
        };
        let text = text.intersection(buffer.area);
        if !text.is_empty() {
            input.render(text, buffer);
        }
    }

    fn draw_footer(&self, state: &State, buffer: &mut Buffer) {
        if self.input.is_some() {
            let hints = [Hint::new("Enter", "ask"), Hint::new("Esc", "cancel")];
            return footer::draw(state, buffer, &hints);
        }
        let mut actions = if state.panes.answer.is_waiting(&state.model) {
            vec![(Action::Dismiss, "stop")]
        } else {
            vec![
                (Action::Ask, "follow up"),
                (Action::Comment, "draft a comment"),
            ]
        };
        actions.extend([
            (Action::Down, "scroll"),
            (Action::NextPane, "to the code"),
            (Action::Back, "close"),
            (Action::Copy, "copy"),
            (Action::Answers, "all questions"),
        ]);
        footer::draw(state, buffer, &state.model.keymap.hints(&actions));
    }

    fn takes_text(&self) -> bool {
        self.input.is_some()
    }

    /// Closes the pane. An answer that is being written goes on.
    fn on_cancel(&mut self, state: &mut State) {
        self.stop_typing(state);
        state.panes.answer.topic = None;
    }
}
