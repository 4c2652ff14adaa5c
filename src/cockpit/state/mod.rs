//! The state that actions and overlays change.
//!
//! It is everything in the cockpit except the overlay stack, so an overlay can borrow all of it
//! while handling a key. Nothing here does I/O: work for the outside is queued as an [`Effect`].

mod draft;
mod effect;
mod file_view;
mod navigation;
mod switching;
mod writes;

use ratatui::layout::Rect;

pub use draft::Draft;
pub use effect::{CodeToEdit, Effect, ExternalTask, Leave};
pub use file_view::{FileView, ViewPosition};
pub use navigation::{Jump, Navigation};
pub use writes::{AfterWrite, PendingWrite, Undo, UndoStep, Writes};

use super::panes::Panes;
use super::theme::Role;
use super::view_model::ViewModel;
use crate::engine::Command;
use crate::model::Annotation;

/// A message that replaces the key hints until the next key.
pub struct Notice {
    pub text: String,
    pub role: Role,
    /// Whether it says that the queue has nothing yet, which a new item would make untrue.
    awaits_queue: bool,
}

pub struct State {
    pub model: ViewModel,
    pub panes: Panes,
    pub writes: Writes,
    pub navigation: Navigation,
    pub notice: Option<Notice>,
    pub screen: Rect,
    /// The time in milliseconds. It is passed in, so that tests control it.
    pub now: i64,
    effects: Vec<Effect>,
}

impl State {
    pub fn new(model: ViewModel, screen: Rect) -> Self {
        Self {
            model,
            panes: Panes::new(),
            writes: Writes::default(),
            navigation: Navigation::default(),
            notice: None,
            screen,
            now: 0,
            effects: Vec::new(),
        }
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Queues a command for the engine.
    pub fn send(&mut self, command: Command) {
        self.emit(Effect::Engine(command));
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Whether a queued effect gives up the terminal, so that no more keys should be read.
    pub fn is_leaving_screen(&self) -> bool {
        self.effects
            .iter()
            .any(|effect| matches!(effect, Effect::Leave(_) | Effect::RunExternal(_)))
    }

    /// Sends `annotations` to the store. `after` happens once the engine confirms the write.
    pub fn store(
        &mut self,
        annotations: Vec<Annotation>,
        undo: Option<UndoStep>,
        after: AfterWrite,
    ) {
        self.writes.begin(undo, after);
        self.send(Command::Annotate(annotations));
    }

    pub fn inform(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice {
            text: text.into(),
            role: Role::Text,
            awaits_queue: false,
        });
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice {
            text: text.into(),
            role: Role::Warning,
            awaits_queue: false,
        });
    }

    /// Says that there is nothing to go to yet. The notice goes away once that changes.
    pub fn inform_of_waiting(&mut self) {
        self.notice = Some(Notice {
            text: "No open finding yet; reviewers are still at work".into(),
            role: Role::Text,
            awaits_queue: true,
        });
    }

    pub fn drop_outdated_notice(&mut self) {
        if self
            .notice
            .as_ref()
            .is_some_and(|notice| notice.awaits_queue)
            && !(self.model.is_reviewing() && self.model.queue.with_nits().is_empty())
        {
            self.notice = None;
        }
    }

    /// Goes to the next or previous match of the current search, or says that there is none.
    pub fn go_to_match(&mut self, forward: bool) {
        let Some(search) = self.panes.diff.search.clone() else {
            return;
        };
        if self.panes.diff.find(&self.model, &search, forward) {
            self.panes.follow_cursor(&self.model);
        } else {
            self.warn(format!("No match for {}", search.text));
        }
    }

    /// Brings the panes up to date after the filter has changed.
    pub fn apply_filter(&mut self) {
        self.model.refresh();
        self.panes.diff.refresh(&self.model, |_| true);
        if self.panes.findings.selected_index(&self.model).is_none() {
            self.panes.follow_cursor(&self.model);
        }
    }
}
