//! The inbox while its list is slow, changes, or fails.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use crossterm::event::{Event, KeyCode};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::json;

use super::{InboxExit, InboxState, draw};
use crate::cockpit::keymap::Keymap;
use crate::cockpit::theme::Theme;
use crate::model::UserError;
use crate::queue::{Inbox, QueueBackend};
use crate::store::Store;

/// An inbox whose lists come only when the test sends them.
struct SlowInbox {
    state: InboxState,
    lists: Sender<Result<Inbox, UserError>>,
    _data: tempfile::TempDir,
}

impl SlowInbox {
    fn open() -> Self {
        let data = tempfile::tempdir().unwrap();
        let queue = QueueBackend::Local(Store::open(data.path()).unwrap());
        let (lists, received) = channel();
        let received = Mutex::new(received);
        let keymap = Keymap::new(&Default::default()).unwrap();
        let mut state = InboxState::new(keymap, queue, |_| {
            Arc::new(move || received.lock().unwrap().recv().unwrap_or(Err(offline())))
        });
        state.refresh();
        Self {
            state,
            lists,
            _data: data,
        }
    }

    fn press(&mut self, key: char) -> Option<InboxExit> {
        let event = Event::Key(KeyCode::Char(key).into());
        self.state.handle_input(event.into())
    }

    fn wait_for_reply(&mut self) {
        let reply = self.state.worker.replies.blocking_recv().unwrap();
        self.state.handle_reply(reply);
    }

    fn deliver(&mut self, numbers: &[u32]) {
        let mut pulls = Vec::new();
        for number in numbers {
            let entry = json!({
                "forge": "github", "host": "forge.test", "repository": "a/b", "number": number,
                "url": "", "title": format!("Change {number}"), "author": "sam", "state": "open",
                "draft": false, "head": "", "target_branch": "main", "reviewers": [],
                "updated_at": 0, "waits_for_me": false, "stale": false, "partial": false,
                "heat": {},
            });
            pulls.push(serde_json::from_value(entry).unwrap());
        }
        self.lists
            .send(Ok(Inbox {
                pulls,
                paused: false,
            }))
            .unwrap();
        self.wait_for_reply();
    }

    fn screen(&mut self) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 80, 24));
        draw::draw(&mut self.state, &Theme::default(), &mut buffer);
        buffer.content.iter().map(|cell| cell.symbol()).collect()
    }
}

fn offline() -> UserError {
    UserError::new("the forge is offline", "try again")
}

#[test]
fn it_paints_and_quits_before_the_list_has_come() {
    let mut inbox = SlowInbox::open();
    assert!(inbox.screen().contains("Inbox · loading…"));
    assert_eq!(inbox.press('q'), Some(InboxExit::Quit));
    assert!(inbox.state.finish().is_ok());
}

#[test]
fn early_keys_move_but_do_not_change_the_queue() {
    let mut inbox = SlowInbox::open();
    inbox.press('j');
    inbox.press('i');
    inbox.deliver(&[1, 2]);
    assert_eq!(inbox.state.selected, 1);
    assert_eq!(inbox.state.pending_commands, 0);
}

#[test]
fn the_selection_and_the_ticks_follow_their_pull_requests() {
    let mut inbox = SlowInbox::open();
    inbox.deliver(&[1, 2]);
    inbox.press('R');
    inbox.press(' ');
    inbox.deliver(&[2, 3, 1]);
    assert!(inbox.screen().contains("▌  Change 2"));
    assert!(inbox.screen().contains("✓ Change 1"));
}

#[test]
fn a_command_does_not_wait_for_a_refresh_and_is_not_undone_by_it() {
    let mut inbox = SlowInbox::open();
    inbox.deliver(&[1]);
    inbox.press('R');
    inbox.press('p');
    inbox.wait_for_reply();
    inbox.deliver(&[1]);
    assert!(inbox.screen().contains("watching is paused"));
}

#[test]
fn a_failed_load_is_not_shown_as_an_empty_inbox() {
    let mut inbox = SlowInbox::open();
    inbox.lists.send(Err(offline())).unwrap();
    inbox.wait_for_reply();
    let screen = inbox.screen();
    assert!(screen.contains("the forge is offline") && !screen.contains("0 pull requests"));
    assert!(inbox.state.finish().is_err());
}
