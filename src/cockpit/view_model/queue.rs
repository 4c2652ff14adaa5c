//! The one queue of everything that needs the user.
//!
//! The queue takes no notice of filters. Otherwise a filter could make the work look done.

use std::collections::HashSet;

use super::{Entry, ViewModel};
use crate::model::{FindingId, HunkState, Thread, ThreadKey};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueueItem {
    /// A finding that waits for a mark.
    Finding(FindingId),
    /// A hunk that no reviewer has read, and that the user has not seen.
    UnreadHunk(usize),
    /// The reasons why the review is incomplete, such as a reviewer that has failed.
    Holes,
    /// A thread that waits for the user's answer.
    Thread(ThreadKey),
}

/// What the user has looked at and set aside. Unlike a mark, it is not stored, so these items are
/// back on the next visit.
#[derive(Default)]
pub struct Acknowledged {
    pub holes: HashSet<String>,
    /// The last post of each thread at the time, so that a further reply brings the thread back.
    posts: HashSet<u64>,
}

impl Acknowledged {
    fn has_thread(&self, thread: &Thread) -> bool {
        thread
            .posts
            .last()
            .is_some_and(|post| self.posts.contains(&post.id))
    }
}

impl ViewModel {
    /// Takes a thread out of the queue, until someone adds to it.
    pub fn acknowledge_thread(&mut self, key: ThreadKey) {
        if let Some(last) = self.thread(key).and_then(|thread| thread.posts.last()) {
            let id = last.id;
            self.acknowledged.posts.insert(id);
        }
    }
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
        let drafts = &model.review.annotations.drafts;
        for thread in model.all_threads() {
            if model.awaits_answer(thread)
                && !drafts.has_unsent_answer(thread)
                && !model.acknowledged.has_thread(thread)
            {
                self.items.push(QueueItem::Thread(thread.key()));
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
