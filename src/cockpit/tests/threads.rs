//! The threads and the conversation of a pull request, while others add to them.

use serde_json::json;

use super::{Harness, NARROW};
use crate::change::testing::change_from;
use crate::cockpit::app::Message;
use crate::cockpit::view_model::QueueItem;
use crate::engine::Update;
use crate::model::{Account, Attachment, GeneralComment, Place, Post, Pull, Side, Thread};

fn post(id: u64, author: &str, text: &str) -> Post {
    Post {
        id,
        author: Account {
            id: 1,
            name: author.into(),
            is_bot: false,
        },
        text: text.into(),
        at: 0,
        may_have_reactions: false,
        is_edited_by_another: false,
    }
}

fn thread(id: u64, path: &str, line: u32, attachment: Attachment) -> Thread {
    let place = Place {
        path: path.into(),
        side: Side::New,
        line_start: line,
        line_end: line,
    };
    let mut thread = Thread::new(place, attachment, false);
    thread.posts.push(post(id, "sam", &format!("Thread {id}")));
    thread
}

fn comment(id: u64) -> GeneralComment {
    GeneralComment {
        post: post(id, &format!("user{id}"), &format!("Comment {id}")),
        verdict: None,
    }
}

/// The sample change as a pull request with `threads`, which the panel has cleared.
fn open(threads: Vec<Thread>) -> (Harness, Pull) {
    let summary = json!({
        "forge": "github", "host": "forge.test", "repository": "a/b", "number": 7, "url": "",
        "title": "Coupons", "author": "sam", "state": "open", "draft": false, "head": "",
        "target_branch": "main", "reviewers": [], "updated_at": 0,
    });
    let summary = serde_json::from_value(summary).unwrap();
    let mut pull = Pull::without_details(summary, String::new(), "feature".into(), String::new());
    pull.conversation.viewer = Some("me".into());
    pull.conversation.is_read = true;
    pull.threads = threads;

    let mut change = change_from(include_str!("sample.patch"));
    change.info.pull = Some(Box::new(pull.clone()));
    let mut cockpit = Harness::of(&change, NARROW);
    for reviewer in 0..3 {
        cockpit.stage.finish(reviewer);
    }
    cockpit.sync();
    (cockpit, pull)
}

fn deliver(cockpit: &mut Harness, pull: &Pull) {
    let update = Update::Conversation(Box::new(pull.clone()));
    cockpit.app.update(Message::Engine(update));
    cockpit.app.prepare(0);
}

/// The row of the screen that has `text`.
fn row_of(cockpit: &mut Harness, text: &str) -> Option<usize> {
    cockpit.screen().lines().position(|row| row.contains(text))
}

fn selected_id(cockpit: &Harness) -> Option<u64> {
    Some(cockpit.app.selected_thread()?.posts[0].id)
}

#[test]
fn next_thread_visits_every_kind_of_open_thread_and_wraps_around() {
    let mut resolved = thread(9, "api/coupons.py", 27, Attachment::Lines);
    resolved.is_resolved = true;
    let (mut cockpit, _) = open(vec![
        thread(5, "", 1, Attachment::Pull),
        thread(6, "gone.py", 3, Attachment::Outdated),
        thread(4, "api/coupons.py", 27, Attachment::Lines),
        resolved,
        thread(2, "api/coupons.py", 99, Attachment::Outdated),
        thread(3, "api/coupons.py", 1, Attachment::File),
        thread(1, "api/checkout.py", 14, Attachment::Lines),
    ]);

    for expected in [1, 2, 3, 4, 5, 6, 1] {
        cockpit.press("t");
        assert_eq!(selected_id(&cockpit), Some(expected));
        assert!(cockpit.screen().contains(&format!("Thread {expected}")));
        if cockpit.app.has_overlay() {
            cockpit.press("esc");
        }
    }
}

#[test]
fn a_thread_that_was_set_aside_is_back_in_the_queue_after_another_reply() {
    let mut asked = thread(1, "api/coupons.py", 27, Attachment::Lines);
    asked.posts[0].text = "What do you say, @me?".into();
    let waiting = [QueueItem::Thread(asked.key())];
    let (mut cockpit, mut pull) = open(vec![asked]);
    assert_eq!(cockpit.app.state.model.queue.needed(), waiting);

    cockpit.press("n R");
    assert_eq!(cockpit.app.state.model.queue.needed(), []);

    pull.threads[0].posts.push(post(2, "sam", "Still there?"));
    deliver(&mut cockpit, &pull);
    assert_eq!(cockpit.app.state.model.queue.needed(), waiting);
}

#[test]
fn threads_that_come_and_go_leave_the_cursor_on_its_thread_and_row() {
    let (mut cockpit, mut pull) = open(vec![
        thread(1, "api/checkout.py", 14, Attachment::Lines),
        thread(2, "api/coupons.py", 27, Attachment::Lines),
    ]);
    cockpit.press("t t");
    let row = row_of(&mut cockpit, "Thread 2");

    pull.threads[0] = thread(3, "api/coupons.py", 26, Attachment::Lines);
    pull.threads
        .insert(0, thread(4, "api/coupons.py", 1, Attachment::File));
    deliver(&mut cockpit, &pull);

    assert_eq!(selected_id(&cockpit), Some(2));
    assert_eq!(row_of(&mut cockpit, "Thread 2"), row);
    assert!(cockpit.screen().contains("There are 2 new comments"));
}

#[test]
fn the_page_of_the_pull_request_keeps_its_place_when_text_arrives_above() {
    let (mut cockpit, mut pull) = open(Vec::new());
    pull.conversation.comments = (1..=30).map(comment).collect();
    deliver(&mut cockpit, &pull);
    cockpit.press("p space space");
    let row = row_of(&mut cockpit, "Comment 14");
    assert!(row.is_some(), "{}", cockpit.screen());

    pull.description = "One\n\nTwo\n\nThree".into();
    pull.conversation.comments.push(comment(31));
    deliver(&mut cockpit, &pull);

    assert_eq!(row_of(&mut cockpit, "Comment 14"), row);
}

#[test]
fn a_comment_cannot_control_the_terminal() {
    let (mut cockpit, mut pull) = open(Vec::new());
    pull.conversation.comments.push(GeneralComment {
        post: post(1, "eve\u{202e}", "Look \x1b[2J"),
        verdict: None,
    });
    deliver(&mut cockpit, &pull);

    let screen = cockpit.press("p").screen();

    assert!(
        screen.contains("eve<U+202E>") && screen.contains("Look ^[[2J"),
        "{screen}"
    );
}

#[test]
fn a_bots_comment_that_came_after_the_review_is_shown_as_a_thread() {
    let (mut cockpit, mut pull) = open(Vec::new());
    let mut late = thread(1, "api/coupons.py", 27, Attachment::Lines);
    late.is_bot_finding = true;
    pull.threads.push(late);
    deliver(&mut cockpit, &pull);

    assert!(cockpit.press("t").screen().contains("Thread 1"));
}
