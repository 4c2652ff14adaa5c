//! What the inbox knows, and what its keys do. It is kept from one visit to the next.
//!
//! A new list can arrive at any time, so the selection and the ticks follow their pull requests
//! and not their rows.

use std::collections::BTreeSet;

use crossterm::event::{Event, KeyEvent, MouseEventKind};

use super::worker::{InboxSources, Notifier, Reply, Worker};
use crate::cockpit::actions::Action;
use crate::cockpit::inbox_actions::{InboxAction, is_shared};
use crate::cockpit::keyboard::Input;
use crate::cockpit::keyboard::layouts::{Binding, Translator};
use crate::cockpit::keymap::{Key, Keymap};
use crate::model::{PullId, UserError};
use crate::queue::{Inbox, InboxEntry, Queue, QueueBackend, QueueCommand};

const PAGE_ROWS: isize = 20;
/// Activities are read this many at a time, so that the first rows fill in early.
const ACTIVITY_BATCH: usize = 8;
/// How many entries before and after the selection get their activity read.
const ACTIVITY_REACH: usize = 25;

/// Why the inbox closed.
#[derive(Debug, PartialEq)]
pub enum InboxExit {
    Review(Vec<PullId>),
    Quit,
}

pub struct InboxState {
    pub(super) worker: Worker,
    pub(super) keymap: Keymap,
    translator: Translator,
    pub(super) inbox: Inbox,
    /// Whether a list has ever arrived.
    pub(super) has_list: bool,
    pub(super) is_loading: bool,
    /// Whether the list that is being loaded may be out of date already.
    must_load_again: bool,
    /// The pull requests whose activity has been asked for since the last list came.
    asked: BTreeSet<PullId>,
    pub(super) is_reading_activities: bool,
    /// Why the last list did not come.
    pub(super) load_error: Option<UserError>,
    /// The queue after a command, which is newer than the one in the list that is being loaded.
    newer_queue: Option<Queue>,
    pub(super) pending_commands: usize,
    /// Whether watching will be paused once the pending commands are through.
    will_be_paused: Option<bool>,
    /// The keys that came before the first list.
    typed_ahead: Vec<KeyEvent>,
    pub(super) selected: usize,
    /// The first entry on screen.
    pub(super) top: usize,
    pub(super) ticked: Vec<PullId>,
    /// The message replaces the hints until the next key.
    pub message: Option<String>,
}

impl InboxState {
    pub fn new(
        keymap: Keymap,
        queue: QueueBackend,
        new_sources: impl FnOnce(Notifier) -> InboxSources,
    ) -> Self {
        Self {
            worker: Worker::start(queue, new_sources),
            keymap,
            translator: Translator::default(),
            inbox: Inbox {
                pulls: Vec::new(),
                paused: false,
            },
            has_list: false,
            is_loading: false,
            must_load_again: false,
            asked: BTreeSet::new(),
            is_reading_activities: false,
            load_error: None,
            newer_queue: None,
            pending_commands: 0,
            will_be_paused: None,
            typed_ahead: Vec::new(),
            selected: 0,
            top: 0,
            ticked: Vec::new(),
            message: None,
        }
    }

    pub fn entries(&self) -> &[InboxEntry] {
        &self.inbox.pulls
    }

    /// Moves on from the pull requests that were just reviewed: to the next that needs the user, or
    /// else to the next in the list.
    pub fn select_next_after(&mut self, reviewed: &[PullId]) {
        let pulls = &self.inbox.pulls;
        let is_reviewed = |row: &usize| reviewed.contains(&pulls[*row].pull.id);
        let Some(last) = (0..pulls.len()).rfind(is_reviewed) else {
            return;
        };
        let mut others = (last..pulls.len())
            .chain(0..last)
            .filter(|row| !is_reviewed(row));
        let next_in_list = (last + 1).min(pulls.len() - 1);
        self.selected = others
            .find(|row| pulls[*row].needs_me())
            .unwrap_or(next_in_list);
    }

    /// Waits for the commands that are under way. It fails if one does, or if no list could be had.
    pub fn finish(mut self) -> Result<(), UserError> {
        while self.pending_commands > 0
            && let Some(reply) = self.worker.replies.blocking_recv()
        {
            if let Reply::Applied(result) = reply {
                self.pending_commands -= 1;
                result?;
            }
        }
        match self.load_error {
            Some(error) if !self.has_list => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn refresh(&mut self) {
        self.must_load_again = self.is_loading;
        if !self.is_loading {
            self.is_loading = true;
            self.newer_queue = None;
            self.worker.load();
        }
    }

    pub(super) fn handle_reply(&mut self, reply: Reply) {
        match reply {
            Reply::Notice(text) => self.message = Some(text),
            Reply::Loaded(result) => {
                self.is_loading = false;
                match result {
                    Ok(inbox) => self.show(inbox),
                    Err(error) => {
                        self.typed_ahead.clear();
                        self.message = Some(error.to_string());
                        self.load_error = Some(error);
                    }
                }
                if self.must_load_again {
                    self.refresh();
                }
            }
            Reply::Activities(result) => {
                self.is_reading_activities = false;
                match result {
                    Ok(activities) => self.inbox.add_activities(activities),
                    Err(error) => self.message = Some(error.to_string()),
                }
                self.request_activities();
                // Rows change places once, and not with each answer.
                if !self.is_reading_activities {
                    let selected = self.selected_id();
                    self.inbox.sort();
                    self.follow(selected);
                }
            }
            Reply::Applied(result) => {
                self.pending_commands -= 1;
                if self.pending_commands == 0 {
                    self.will_be_paused = None;
                }
                match result {
                    Ok(queue) => {
                        self.inbox.update_jobs(&queue);
                        self.newer_queue = Some(queue);
                    }
                    Err(error) => self.message = Some(error.to_string()),
                }
            }
        }
    }

    fn show(&mut self, mut inbox: Inbox) {
        if let Some(queue) = self.newer_queue.take() {
            inbox.update_jobs(&queue);
        }
        // Until it has been read again, what was known of the same revision is better than nothing.
        for entry in &mut inbox.pulls {
            let known = self
                .entries()
                .iter()
                .find(|known| known.pull.id == entry.pull.id);
            if let Some(known) = known
                && known.pull.is_same_change(&entry.pull)
            {
                entry.activity.clone_from(&known.activity);
            }
        }
        inbox.sort();
        self.ticked
            .retain(|id| inbox.pulls.iter().any(|entry| entry.pull.id == *id));
        let selected = self.selected_id();
        self.inbox = inbox;
        self.follow(selected);
        self.asked.clear();
        self.has_list = true;
        self.load_error = None;
        self.move_selection(0);

        for key in std::mem::take(&mut self.typed_ahead) {
            if binding(&self.keymap, Key::from(key)) == Binding::Decides {
                self.message = Some("A key came before the list, so it did nothing".into());
                break;
            }
            self.handle_key(key);
        }
    }

    /// Selects the row that `selected` has moved to, and keeps it at its place on screen.
    fn follow(&mut self, selected: Option<PullId>) {
        let mut ids = self.entries().iter().map(|entry| &entry.pull.id);
        if let Some(row) = ids.position(|id| Some(id) == selected.as_ref()) {
            // From the top of the list, what has moved up must come into view.
            if self.top > 0 {
                self.top = (self.top + row).saturating_sub(self.selected);
            }
            self.selected = row;
        }
    }

    /// Asks for the next few activities of the first entries, and of those around the selection.
    fn request_activities(&mut self) {
        if self.is_reading_activities {
            return;
        }
        let nearby = self
            .entries()
            .iter()
            .skip(self.selected.saturating_sub(ACTIVITY_REACH));
        let mut wanted = self.inbox.first_pulls();
        wanted.extend(
            nearby
                .take(2 * ACTIVITY_REACH)
                .map(|entry| entry.pull.clone()),
        );

        let mut batch = Vec::new();
        for pull in wanted {
            if batch.len() < ACTIVITY_BATCH && self.asked.insert(pull.id.clone()) {
                batch.push(pull);
            }
        }
        if !batch.is_empty() {
            self.is_reading_activities = true;
            self.worker.load_activities(batch);
        }
    }

    pub(super) fn handle_input(&mut self, input: Input) -> Option<InboxExit> {
        let action = match input.event {
            Event::Key(key) => {
                self.message = None;
                let binding = |key| binding(&self.keymap, key);
                match self.translator.translate(key, input.place, binding) {
                    Ok(key) => return self.handle_key(key),
                    Err(message) => self.message = Some(message),
                }
                return None;
            }
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => Action::Down,
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => Action::Up,
            _ => return None,
        };
        self.message = None;
        self.perform_shared(action)
    }

    fn handle_key(&mut self, event: KeyEvent) -> Option<InboxExit> {
        let own = self.keymap.inbox_action(Key::from(event));
        let shared = self.keymap.action(Key::from(event));
        let leaves = own.is_none() && matches!(shared, Some(Action::Quit | Action::Back));
        if !self.has_list && self.is_loading && !leaves {
            self.typed_ahead.push(event);
            return None;
        }
        match own {
            Some(action) => self.perform(action),
            None => self.perform_shared(shared?),
        }
    }

    fn perform(&mut self, action: InboxAction) -> Option<InboxExit> {
        match action {
            InboxAction::Refresh => self.refresh(),
            InboxAction::Review => {
                let targets = self.targets();
                self.ticked.clear();
                if !targets.is_empty() {
                    return Some(InboxExit::Review(targets));
                }
            }
            InboxAction::Pick => {
                let id = self.selected_id()?;
                if self.ticked.contains(&id) {
                    self.ticked.retain(|ticked| *ticked != id);
                } else {
                    self.ticked.push(id);
                }
                self.move_selection(1);
            }
            InboxAction::Ignore => self.send_for_targets(QueueCommand::Ignore),
            InboxAction::Retry => self.send_for_targets(QueueCommand::Retry),
            InboxAction::Pause => {
                let is_paused = !self.will_be_paused.unwrap_or(self.inbox.paused);
                self.will_be_paused = Some(is_paused);
                self.send(QueueCommand::Paused(is_paused));
            }
        }
        None
    }

    fn perform_shared(&mut self, action: Action) -> Option<InboxExit> {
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
        self.request_activities();
    }

    fn selected_id(&self) -> Option<PullId> {
        Some(self.inbox.pulls.get(self.selected)?.pull.id.clone())
    }

    /// The pull requests that a key acts on: the ticked ones, or else the selected one.
    fn targets(&self) -> Vec<PullId> {
        if self.ticked.is_empty() {
            self.selected_id().into_iter().collect()
        } else {
            self.ticked.clone()
        }
    }

    fn send_for_targets(&mut self, command: fn(PullId) -> QueueCommand) {
        for id in self.targets() {
            self.send(command(id));
        }
    }

    fn send(&mut self, command: QueueCommand) {
        self.pending_commands += 1;
        self.worker.apply(command);
    }
}

fn binding(keymap: &Keymap, key: Key) -> Binding {
    match keymap.inbox_action(key) {
        Some(action) if action.decides() => Binding::Decides,
        Some(_) => Binding::Harmless,
        None if keymap.action(key).is_some_and(is_shared) => Binding::Harmless,
        None => Binding::Unbound,
    }
}
