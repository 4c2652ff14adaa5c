//! The one queue of everything that needs the user.
//!
//! The queue takes no notice of filters. Otherwise a filter could make the work look done.

use std::collections::HashSet;

use super::{Entry, ViewModel};
use crate::model::{FindingId, HunkState, Pull, Thread};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueueItem {
    /// A finding that waits for a mark.
    Finding(FindingId),
    /// A hunk that no reviewer has read, and that the user has not seen.
    UnreadHunk(usize),
    /// The reasons why the review is incomplete, such as a reviewer that has failed.
    Holes,
    /// A thread that waits for the user's answer, by its position in the pull request.
    Thread(usize),
}

/// What the user has looked at and set aside. Unlike a mark, it is not stored, so these items are
/// back on the next visit.
#[derive(Default)]
pub struct Acknowledged {
    pub holes: HashSet<String>,
    pub threads: HashSet<usize>,
}

#[derive(Default)]
pub struct Queue {
    /// First come the items that need the user, and then open nits and questions.
    items: Vec<QueueItem>,
    needed_count: usize,
    /// How many findings have a mark, and how many unread hunks have been seen.
    pub done_count: usize,
}

impl Queue {
    pub(super) fn of(model: &ViewModel) -> Self {
        let review = &model.review;
        let mut queue = Self::default();
        if review.run.is_none() {
            return queue;
        }

        let mut escalated = Vec::new();
        let mut serious = Vec::new();
        let mut minor = Vec::new();
        for finding in review.findings.ranked() {
            let item = QueueItem::Finding(finding.id.clone());
            let is_serious = finding.severity.is_serious() || finding.is_weakened_critical;
            let is_escalated = model
                .hunk_of(finding)
                .is_some_and(|hunk| review.heat(hunk).escalated);
            if !model.needs_mark(Entry::Finding(finding)) {
                queue.done_count += usize::from(is_serious && finding.mark.is_some());
            } else if !is_serious {
                minor.push(item);
            } else if is_escalated {
                escalated.push(item);
            } else {
                serious.push(item);
            }
        }
        queue.items.extend(escalated);
        queue.items.extend(serious);
        for rejection in &review.findings.rejected {
            if model.needs_mark(Entry::Rejected(rejection)) {
                queue.items.push(QueueItem::Finding(rejection.id.clone()));
            }
        }
        queue.add_holes(model);
        queue.add_threads(model);
        queue.needed_count = queue.items.len();
        queue.items.extend(minor);
        queue
    }

    fn add_holes(&mut self, model: &ViewModel) {
        let review = &model.review;
        for &file in model.order.files() {
            for hunk in review.index.of_file(file) {
                if model.known_hunk_state(hunk) != Some(HunkState::Unreviewed) {
                    continue;
                }
                if review.is_seen(hunk) {
                    self.done_count += 1;
                } else {
                    self.items.push(QueueItem::UnreadHunk(hunk));
                }
            }
        }

        // While reviewers are at work, most holes are about to close by themselves.
        let is_new = |hole: &String| !model.acknowledged.holes.contains(hole);
        if let Some(outcome) = &model.outcome
            && !review.panel.is_working()
            && outcome.holes.iter().any(is_new)
        {
            self.items.push(QueueItem::Holes);
        }
    }

    fn add_threads(&mut self, model: &ViewModel) {
        let Some(pull) = &model.review.info.pull else {
            return;
        };
        let Some(user) = user_id(pull) else {
            return;
        };
        for (number, thread) in pull.threads.iter().enumerate() {
            if waits_for(thread, user, pull.is_mine)
                && !model.acknowledged.threads.contains(&number)
            {
                self.items.push(QueueItem::Thread(number));
            }
        }
    }

    /// The items that need the user. Triage is done when there are none.
    pub fn needed(&self) -> &[QueueItem] {
        &self.items[..self.needed_count]
    }

    /// The items that need the user, followed by the open nits and questions.
    pub fn with_nits(&self) -> &[QueueItem] {
        &self.items
    }
}

/// The id of the user's account on the forge, if the pull request reveals it.
fn user_id(pull: &Pull) -> Option<u64> {
    if pull.is_mine {
        return Some(pull.summary.author_id);
    }
    let own_thread = pull.threads.iter().find(|thread| thread.ours.is_some())?;
    Some(own_thread.posts.first()?.author.id)
}

/// Whether another person has the last word in an open thread that concerns the user.
fn waits_for(thread: &Thread, user: u64, is_author: bool) -> bool {
    let Some(last) = thread.posts.last() else {
        return false;
    };
    let has_taken_part = thread.posts.iter().any(|post| post.author.id == user);
    let is_unanswered = last.author.id != user && !last.author.is_bot;
    !thread.is_resolved && is_unanswered && (is_author || has_taken_part)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Account, Attachment, Place, Post, Side};

    const USER: u64 = 1;
    const OTHER: u64 = 2;

    fn thread(authors: &[u64]) -> Thread {
        let place = Place {
            path: "a.py".into(),
            side: Side::New,
            line_start: 1,
            line_end: 1,
        };
        let mut thread = Thread::new(place, Attachment::Lines, false);
        for &id in authors {
            thread.posts.push(Post {
                id,
                author: Account {
                    id,
                    name: id.to_string(),
                    is_bot: false,
                },
                text: "Why?".into(),
                at: 0,
                may_have_reactions: false,
                is_edited_by_another: false,
            });
        }
        thread
    }

    #[test]
    fn a_reply_to_the_user_waits_until_they_answer() {
        assert!(waits_for(&thread(&[USER, OTHER]), USER, false));
        assert!(!waits_for(&thread(&[USER, OTHER, USER]), USER, false));
    }

    #[test]
    fn a_thread_between_others_waits_only_for_the_author() {
        assert!(waits_for(&thread(&[OTHER]), USER, true));
        assert!(!waits_for(&thread(&[OTHER]), USER, false));
    }

    #[test]
    fn a_resolved_thread_waits_for_nobody() {
        let mut resolved = thread(&[USER, OTHER]);
        resolved.is_resolved = true;

        assert!(!waits_for(&resolved, USER, true));
    }
}
