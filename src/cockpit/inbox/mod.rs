//! The screen on which pull requests are picked. It has a loop of its own, because it shows no
//! review and waits only for keys.

mod draw;

use std::collections::BTreeSet;

use crossterm::event::{
    Event, EventStream, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind,
};
use futures_util::StreamExt;

use super::actions::Action;
use super::keymap::{Key, Keymap};
use super::terminal::{Screen, Signals, terminal_error};
use super::theme::{Theme, Themes};
use crate::config::{Config, Folders};
use crate::model::{PullId, UserError};
use crate::queue::{Inbox, QueueBackend, QueueCommand};
use crate::runtime::block_on;

const PAGE_ROWS: isize = 20;

/// Why the inbox closed.
pub enum InboxExit {
    Review(Vec<PullId>),
    Refresh,
    Quit,
}

/// What is kept from one visit to the next.
#[derive(Default)]
pub struct InboxState {
    selected: Option<PullId>,
    /// An error to show on the next visit.
    pub error: Option<UserError>,
}

/// Shows the inbox until the user leaves it.
pub fn inbox(
    inbox: &mut Inbox,
    queue: &mut QueueBackend,
    saved: &mut InboxState,
    config: &Config,
    folders: &Folders,
) -> Result<InboxExit, UserError> {
    let keymap = Keymap::new(config)?;
    let theme = Themes::for_terminal(folders).load_configured(config)?;
    let selected = inbox
        .pulls
        .iter()
        .position(|entry| Some(&entry.pull.id) == saved.selected.as_ref());
    let mut view = InboxView {
        inbox,
        queue,
        keymap,
        theme,
        selected: selected.unwrap_or(0),
        top: 0,
        ticked: BTreeSet::new(),
        error: saved.error.take(),
    };

    let exit = block_on(view.run());
    saved.selected = view
        .inbox
        .pulls
        .get(view.selected)
        .map(|entry| entry.pull.id.clone());
    exit
}

struct InboxView<'a> {
    inbox: &'a mut Inbox,
    queue: &'a mut QueueBackend,
    keymap: Keymap,
    theme: Theme,
    selected: usize,
    /// The first entry on screen.
    top: usize,
    ticked: BTreeSet<usize>,
    /// It replaces the hints until the next key.
    error: Option<UserError>,
}

impl InboxView<'_> {
    async fn run(&mut self) -> Result<InboxExit, UserError> {
        let mut signals = Signals::listen()?;
        let mut screen = Screen::take().map_err(terminal_error)?;
        let mut input = EventStream::new();

        // A terminal that cannot be drawn on or read from has been closed.
        while screen
            .draw(|frame| draw::draw(self, frame.buffer_mut()))
            .is_ok()
        {
            let event = tokio::select! {
                () = signals.next() => break,
                event = input.next() => event,
            };
            let Some(Ok(event)) = event else { break };
            match self.handle_event(&event) {
                Ok(Some(exit)) => return Ok(exit),
                Ok(None) => {}
                Err(error) => self.error = Some(error),
            }
        }
        Ok(InboxExit::Quit)
    }

    fn handle_event(&mut self, event: &Event) -> Result<Option<InboxExit>, UserError> {
        let action = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return self.handle_key(*key),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => Action::Down,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => Action::Up,
            _ => return Ok(None),
        };
        self.error = None;
        Ok(self.perform(action))
    }

    /// The inbox's own keys are fixed. Any other key is looked up in the keymap.
    fn handle_key(&mut self, key: KeyEvent) -> Result<Option<InboxExit>, UserError> {
        self.error = None;
        let is_plain = key.modifiers.difference(KeyModifiers::SHIFT).is_empty();
        match key.code {
            KeyCode::Enter if is_plain => return Ok(Some(InboxExit::Review(self.targets()))),
            KeyCode::Char('R') if is_plain => return Ok(Some(InboxExit::Refresh)),
            KeyCode::Char('i') if is_plain => self.send_for_targets(QueueCommand::Ignore)?,
            KeyCode::Char('r') if is_plain => self.send_for_targets(QueueCommand::Retry)?,
            KeyCode::Char('p') if is_plain => {
                self.send(&QueueCommand::Paused(!self.inbox.paused))?
            }
            KeyCode::Char(' ') if is_plain => {
                if !self.ticked.remove(&self.selected) {
                    self.ticked.insert(self.selected);
                }
                self.move_selection(1);
            }
            _ => {
                if let Some(action) = self.keymap.action(Key::from(key)) {
                    return Ok(self.perform(action));
                }
            }
        }
        Ok(None)
    }

    fn perform(&mut self, action: Action) -> Option<InboxExit> {
        match action {
            Action::Back if !self.ticked.is_empty() => self.ticked.clear(),
            Action::Quit | Action::Back => return Some(InboxExit::Quit),
            action => self.move_selection(action.rows(PAGE_ROWS).unwrap_or(0)),
        }
        None
    }

    fn move_selection(&mut self, rows: isize) {
        let last = self.inbox.pulls.len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(rows).min(last);
    }

    /// The pull requests that a key acts on: the ticked ones, or else the selected one.
    fn targets(&self) -> Vec<PullId> {
        let id = |index: &usize| Some(self.inbox.pulls.get(*index)?.pull.id.clone());
        if self.ticked.is_empty() {
            id(&self.selected).into_iter().collect()
        } else {
            self.ticked.iter().filter_map(id).collect()
        }
    }

    fn send_for_targets(&mut self, command: fn(PullId) -> QueueCommand) -> Result<(), UserError> {
        for id in self.targets() {
            self.send(&command(id))?;
        }
        Ok(())
    }

    fn send(&mut self, command: &QueueCommand) -> Result<(), UserError> {
        // A request to a server blocks, which the screen's runtime does not allow on its own
        // thread.
        let queue = &mut *self.queue;
        let Ok(result) = std::thread::scope(|scope| scope.spawn(|| queue.apply(command)).join())
        else {
            return Err(UserError::new(
                "the request to the review queue crashed",
                "this is a bug in Swisscheese; press R to refresh",
            ));
        };
        self.inbox.update_jobs(&result?);
        Ok(())
    }
}
