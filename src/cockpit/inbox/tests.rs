//! The inbox while its list is slow, changes, or fails.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use crossterm::event::{Event, KeyCode};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::json;

use super::{InboxExit, InboxSources, InboxState, draw};
use crate::cockpit::keymap::Keymap;
use crate::cockpit::theme::Theme;
use crate::model::{CheckState, PullId, PullSize, PullSummary, UserError};
use crate::queue::{Activity, Inbox, QueueBackend};
use crate::store::Store;

const THREE_DAYS: i64 = 3 * 24 * 60 * 60 * 1000;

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
        let mut state = InboxState::new(keymap, queue, |_| InboxSources {
            list: Arc::new(move || received.lock().unwrap().recv().unwrap_or(Err(offline()))),
            activities: Arc::new(activities),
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
                "created_at": 0,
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
        while self.state.is_reading_activities {
            self.wait_for_reply();
        }
    }

    fn numbers(&self) -> Vec<u32> {
        let entries = self.state.entries().iter();
        entries.map(|entry| entry.pull.id.number).collect()
    }

    fn screen(&mut self) -> String {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 80, 24));
        draw::draw(&mut self.state, &Theme::default(), THREE_DAYS, &mut buffer);
        buffer.content.iter().map(|cell| cell.symbol()).collect()
    }
}

/// A pull request whose number is a multiple of ten has two replies for the user.
fn activities(pulls: &[PullSummary]) -> Vec<(PullId, Activity)> {
    let activity = |number: u32| Activity {
        ci: Some(CheckState::Failing),
        replies: if number.is_multiple_of(10) { 2 } else { 0 },
        size: PullSize {
            files: Some(9),
            added: Some(1200),
            removed: Some(340),
        },
        ..Activity::default()
    };
    pulls
        .iter()
        .map(|pull| (pull.id.clone(), activity(pull.id.number)))
        .collect()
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

#[test]
fn a_reply_brings_its_pull_request_to_the_top_and_the_selection_stays() {
    let mut inbox = SlowInbox::open();
    inbox.deliver(&[1, 2, 10]);
    assert_eq!(inbox.numbers(), [10, 1, 2]);
    assert!(inbox.screen().contains("▌  Change 1 "));
    assert!(inbox.screen().contains("1 for you"));
}

#[test]
fn every_reason_and_fact_fits_in_eighty_columns() {
    let mut inbox = SlowInbox::open();
    inbox.deliver(&[10]);
    let entry = &mut inbox.state.inbox.pulls[0];
    entry.pull.id.project.repository = "a-long-organisation/a-long-repository".into();
    entry.waits_for_me = true;
    entry.has_new_push = true;

    let screen = inbox.screen();
    assert!(
        screen.contains("#10 · sam · waits for you · new push · 2 replies"),
        "{screen}"
    );
    assert!(screen.contains("CI failing  +1k -340  3d"), "{screen}");
}

#[test]
fn a_long_list_is_read_only_as_far_as_the_user_goes() {
    let mut inbox = SlowInbox::open();
    let numbers: Vec<u32> = (0..100).map(|index| 2 * index + 1).collect();
    inbox.deliver(&numbers);
    assert!(inbox.state.entries()[99].activity.is_none());

    inbox.press('G');
    while inbox.state.is_reading_activities {
        inbox.wait_for_reply();
    }
    assert!(inbox.state.entries()[99].activity.is_some());
}

#[test]
fn after_a_review_the_next_that_needs_the_user_is_selected() {
    let mut inbox = SlowInbox::open();
    inbox.deliver(&[10, 20, 30, 1]);
    let id = |inbox: &SlowInbox, row: usize| inbox.state.entries()[row].pull.id.clone();

    inbox.state.select_next_after(&[id(&inbox, 0)]);
    assert_eq!(inbox.state.selected, 1);
    inbox.state.select_next_after(&[id(&inbox, 2)]);
    assert_eq!(inbox.state.selected, 0);
    inbox
        .state
        .select_next_after(&[id(&inbox, 0), id(&inbox, 1), id(&inbox, 2)]);
    assert_eq!(inbox.state.selected, 3);
}
