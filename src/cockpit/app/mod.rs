//! The owner of the cockpit's state. Messages go in and effects come out; it does no I/O itself.
//!
//! `input` sends each key to the top overlay or, if there is none, to `commands::perform`.
//! `updates` handles what the engine reports.

mod bookmark;
mod commands;
mod input;
mod seen_cards;
mod type_ahead;
mod updates;

use std::collections::HashSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use crossterm::event::{Event, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use type_ahead::TypeAhead;

use self::seen_cards::SeenCards;
use super::bars;
use super::highlight::{Reply, Request};
use super::keyboard::Input;
use super::keyboard::layouts::Translator;
use super::navigator;
use super::overlays::{Editor, FindingPage, OverlayEvent, OverlayStack, TakePatchPage, ThreadPage};
use super::panes::diff::{CardId, Position};
use super::state::{Effect, State};
use super::theme::{Role, Theme};
use super::view_model::{QueueItem, ViewModel};
use crate::change::Folds;
use crate::engine::{Command, FixCommand, Update};
use crate::model::{FindingId, Thread, ThreadKey, UserError};

pub enum Message {
    Input(Event),
    /// A key, and what a US keyboard types in its place.
    PlacedKey(KeyEvent, char),
    Engine(Update),
    Highlighter(Reply),
    Navigator(navigator::Reply),
    /// The answer to [`Effect::FindFolds`].
    Folds(Folds),
    /// The answer to [`Effect::LoadTheme`], with the names of all themes.
    Theme(Result<Box<Theme>, UserError>, Vec<String>),
    ThemesChanged,
    /// The user has written this in their own editor.
    Composed(String),
    /// A code block in some Markdown has got its colours.
    CodeColoured,
    /// Time has passed.
    Tick,
}

impl From<Input> for Message {
    fn from(input: Input) -> Self {
        match (input.event, input.place) {
            (Event::Key(key), Some(place)) => Self::PlacedKey(key, place),
            (event, _) => Self::Input(event),
        }
    }
}

pub struct App {
    pub state: State,
    overlays: OverlayStack,
    stale: Stale,
    translator: Translator,
    theme_names: Vec<String>,
    /// What was typed after `:packs`, while the engine lists the packs.
    pack_arguments: Vec<String>,
    /// The item of the queue that `n` goes on from, and the index that it had there.
    last_visited: Option<QueueItem>,
    last_queue_index: usize,
    /// The items that the queue has led to so far.
    visited: HashSet<QueueItem>,
    /// The thread that `t` last led to, and where that left the cursor.
    last_thread: Option<(ThreadKey, Position)>,
    seen_cards: SeenCards,
    /// Whether the user has done anything yet. Until then, a bookmark may move the cursor.
    has_user_acted: bool,
    is_posting: bool,
}

/// What has changed since the last layout. Many updates can arrive between two frames, so the work
/// that they cause is done once.
#[derive(Default)]
struct Stale {
    files: bool,
    review: bool,
    outline: bool,
}

impl App {
    pub fn new(model: ViewModel, theme_names: Vec<String>, (width, height): (u16, u16)) -> Self {
        Self {
            state: State::new(model, Rect::new(0, 0, width, height)),
            overlays: OverlayStack::default(),
            stale: Stale::default(),
            translator: Translator::default(),
            theme_names,
            pack_arguments: Vec::new(),
            last_visited: None,
            last_queue_index: 0,
            visited: HashSet::new(),
            last_thread: None,
            seen_cards: SeenCards::default(),
            has_user_acted: false,
            is_posting: false,
        }
    }

    pub fn update(&mut self, message: Message) {
        let state = &mut self.state;
        match message {
            Message::Input(event) => {
                input::handle_event(self, event);
                // Several keys may come before a frame, and each must see the result of the last.
                self.layout();
            }
            Message::PlacedKey(key, place) => {
                input::handle_key(self, key, Some(place));
                self.layout();
            }
            Message::CodeColoured => state.panes.diff.refresh(&state.model, |_| true),
            Message::Engine(update) => updates::handle_update(self, update),
            Message::Highlighter(Reply::Colours {
                chunk,
                lines,
                is_final,
            }) => {
                if !chunk.is_viewed() {
                    state.panes.diff.colours.insert(chunk, lines, is_final);
                } else if let Some(view) = &mut state.navigation.view {
                    view.insert_colours(chunk, lines, is_final);
                }
            }
            Message::Navigator(reply) => {
                if let Some(pick) = commands::navigate::on_reply(self, reply) {
                    commands::choices::on_picked(self, pick, &[]);
                }
            }
            Message::Highlighter(Reply::Text(file, text)) => {
                commands::view::set_file_text(state, file, text)
            }
            Message::Highlighter(Reply::HunkNames(file, names)) => {
                state.model.hunk_names.insert(file, names);
            }
            Message::Folds(folds) => {
                self.layout();
                let state = &mut self.state;
                state
                    .panes
                    .set_folds(&state.model, folds, self.has_user_acted);
            }
            Message::ThemesChanged => state.emit(Effect::LoadTheme(state.model.theme.name.clone())),
            Message::Theme(loaded, names) => {
                self.theme_names = names;
                match loaded {
                    Ok(theme) => {
                        state.model.theme = *theme;
                        state.notice = None;
                        state.panes.diff.refresh(&state.model, |_| true);
                    }
                    Err(error) => state.warn(error.to_string()),
                }
            }
            Message::Composed(text) => {
                if let Some(editor) = self.overlays.get_mut::<Editor>() {
                    editor.replace_text(&text, state);
                }
            }
            Message::Tick => self.overlays.notify(OverlayEvent::Tick, state),
        }
    }

    /// Gets everything ready for a frame.
    pub fn prepare(&mut self, now: i64) {
        self.state.now = now;
        self.layout();
        let on_page = self.finding_on_page().cloned();
        self.seen_cards.note_frame(&self.state, on_page.as_ref());
        if let Some(request) = self.state.panes.diff.request_colours(&self.state.model) {
            self.state.emit(Effect::Highlighter(request));
        }
        self.request_hunk_names();
        commands::navigate::send_requests(&mut self.state);
    }

    /// Asks for the names of the hunks on screen, once for each file.
    fn request_hunk_names(&mut self) {
        let state = &mut self.state;
        for file in state.panes.files_with_named_hunks(&state.model) {
            let key = state.model.shown().key_of(file);
            if let Entry::Vacant(entry) = state.model.hunk_names.entry(key) {
                entry.insert(Vec::new());
                let diff = Arc::clone(&state.model.shown().index.files()[file]);
                state.emit(Effect::Highlighter(Request::HunkNames(key, diff)));
            }
        }
    }

    /// Brings everything that is derived from the review and the screen size up to date.
    fn layout(&mut self) {
        let stale = std::mem::take(&mut self.stale);
        let state = &mut self.state;
        if stale.review || stale.files {
            state.panes.sync_with_review(&mut state.model);
        }
        commands::selection::drop_if_hidden(state);
        state.drop_outdated_notice();

        let bars = bars::heights(state);
        state
            .panes
            .resize(&state.model, state.screen, bars, stale.outline);
        if stale.files && state.panes.diff.follows_end {
            state.panes.diff.go_to_bottom(&state.model);
        }
        state.panes.scroll_into_view(&state.model);
        commands::navigate::layout(state);
        self.overlays.layout(state);
        commands::writing::questions::layout(self);
    }

    /// Draws a frame. It touches only the rows on screen, however large the change is.
    pub fn draw(&self, buffer: &mut Buffer) {
        let state = &self.state;
        buffer.set_style(buffer.area, state.model.theme.style(Role::Text));
        state.panes.draw(&state.model, buffer);
        bars::draw(state, buffer);
        if self.has_overlay() {
            self.overlays.draw(state, buffer);
        } else {
            bars::footer::draw_for_panes(state, buffer);
        }
    }

    /// Returns what is left to store when the cockpit closes, however it closes.
    pub fn on_exit(&mut self) -> Vec<Command> {
        self.overlays.close_all(&mut self.state);
        self.state.show_whole_change();

        let mut commands = Vec::new();
        for effect in self.state.take_effects() {
            if let Effect::Engine(
                command @ (Command::Annotate(_)
                | Command::Apply(..)
                | Command::Undo(_)
                | Command::KeepProof(_)
                | Command::Fix(FixCommand::Apply(_) | FixCommand::Undo)),
            ) = effect
            {
                commands.push(command);
            }
        }
        if self.has_user_acted
            && let Some(bookmark) = bookmark::at_cursor(&self.state)
        {
            commands.push(Command::Bookmark(bookmark));
        }
        commands
    }

    pub fn has_overlay(&self) -> bool {
        !self.overlays.is_empty()
    }

    /// Whether letters are text now, and not shortcuts.
    pub fn takes_text(&self) -> bool {
        self.overlays.is_top_taking_text()
    }

    /// Whether anything on screen moves by itself. If not, the cockpit sleeps.
    pub fn is_animated(&self) -> bool {
        let review = &self.state.model.review;
        let taking = self.overlays.page::<TakePatchPage>();
        review.panel.is_working()
            || review.dialogues.is_answering()
            || review.fixes.running().is_some()
            || taking.is_some_and(TakePatchPage::is_checking)
    }

    pub fn is_first_screen_full(&self) -> bool {
        let diff = &self.state.panes.diff;
        diff.visible.len() >= diff.height || self.state.model.is_loaded()
    }

    /// The finding that is open in a page of its own.
    fn finding_on_page(&self) -> Option<&FindingId> {
        self.overlays.page::<FindingPage>().map(|page| &page.id)
    }

    /// The thread that is open in a page of its own, or else the one under the cursor.
    pub fn selected_thread(&self) -> Option<&Thread> {
        let on_page = self.overlays.page::<ThreadPage>();
        let key = match (on_page, self.state.panes.diff.card_at_cursor()) {
            (Some(page), _) => page.key,
            (None, Some(CardId::Thread(key))) => *key,
            (None, _) => return None,
        };
        self.state.model.thread(key)
    }

    /// Whether the user is at the selected finding itself, and not just at code near it.
    fn is_on_finding(&self) -> bool {
        let panes = &self.state.panes;
        panes.is_on_finding()
            || (panes.diff.selection.is_none() && self.finding_on_page().is_some())
    }
}
