//! What lies on top of the panes. Overlays form a stack, and the top one gets all input.
//!
//! Each overlay owns its state, its keys and its drawing, behind the [`Overlay`] trait. Most are
//! text in a scrolling box, and implement the smaller [`page::Page`] instead. One-line questions
//! implement [`prompt::Prompt`].
//!
//! To add a page, write a file in `pages/`, list it in `pages/mod.rs`, and open it from
//! `app::commands::perform` with `app.overlays.open_page(MyPage)`.

mod answer;
mod editor;
mod finder;
mod page;
mod pages;
mod picker;
mod prompt;
mod prompts;
mod reading_time;
mod stack;
mod text_field;
mod viewer;

use std::any::Any;

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;

pub use answer::AnswerKeys;
pub use editor::Editor;
pub use finder::Finder;
pub use pages::*;
pub use picker::{Choice, Pick, Picker};
pub use prompts::{DebatePrompt, ReasonPrompt, SearchPrompt};
pub use stack::OverlayStack;
pub use viewer::Viewer;

use super::actions::Action;
use super::state::State;
use crate::model::ReviewerName;

pub trait Overlay: Any {
    /// Handles an event. Only the top overlay gets any.
    fn handle_event(&mut self, event: OverlayEvent, state: &mut State) -> Response;

    fn draw(&self, state: &State, buffer: &mut Buffer);

    /// Draws the bottom row of the screen, while this overlay is on top.
    fn draw_footer(&self, state: &State, buffer: &mut Buffer);

    /// Whether the user types into it. If so, the cockpit does not move on underneath it.
    fn takes_text(&self) -> bool;

    /// Whether it has keys that spend money, run code or write files. A key that was typed ahead
    /// then only scrolls or closes it.
    fn decides(&self) -> bool {
        false
    }

    /// Prepares for drawing. It is called on the topmost overlay that takes no text.
    fn layout(&mut self, _state: &State, _is_on_top: bool) {}

    /// Called on [`Response::Cancel`], and when the cockpit exits with this overlay open.
    fn on_cancel(&mut self, _state: &mut State) {}
}

#[derive(Clone, Copy)]
pub enum OverlayEvent<'a> {
    Key(KeyEvent),
    Paste(&'a str),
    Wheel {
        rows: usize,
        forward: bool,
    },
    /// Time has passed while reviewers are working.
    Tick,
    /// The engine has read a reviewer's log.
    Log {
        reviewer: &'a ReviewerName,
        text: &'a str,
    },
    /// The store has confirmed a text from the editor.
    TextSaved,
}

/// What an overlay wants after an event.
pub enum Response {
    Stay,
    /// Close it, and call [`Overlay::on_cancel`].
    Cancel,
    /// Close it. It has done its work.
    Done,
    /// Close it, and the overlays that have led to it.
    DoneWithAll,
    /// Open another overlay on top of it.
    Open(Box<dyn Overlay>),
    /// Leave it open, and perform an action.
    Perform(Action),
    /// Close it, and perform an action.
    DoneAndPerform(Action),
    /// Close it, and act on a choice. The arguments are the words typed after a command's name.
    Picked {
        pick: Pick,
        arguments: Vec<String>,
    },
}
