//! The user's drafts on threads, and which of their texts have been sent.

use std::collections::BTreeMap;

use crate::model::{CommentId, PostablePart, Thread, ThreadDraft};

#[derive(Default)]
pub struct Drafts {
    /// Oldest first, including those that have been sent.
    on_threads: Vec<ThreadDraft>,
    /// The text with which each part was last sent.
    sent: BTreeMap<PostablePart, String>,
}

impl Drafts {
    pub(super) fn put(&mut self, draft: &ThreadDraft) {
        self.on_threads.retain(|other| other.id != draft.id);
        if draft.action.is_some() {
            self.on_threads.push(draft.clone());
        }
    }

    pub(super) fn record_as_sent(&mut self, part: &PostablePart, text: &str) {
        self.sent.insert(part.clone(), text.to_owned());
    }

    pub(super) fn forget_as_sent(&mut self, part: &PostablePart) {
        self.sent.remove(part);
    }

    pub fn was_sent(&self, part: &PostablePart, text: &str) -> bool {
        self.sent.get(part).is_some_and(|sent| sent == text)
    }

    pub fn is_unsent(&self, draft: &ThreadDraft) -> bool {
        !self.was_sent(&PostablePart::ThreadDraft(draft.id.clone()), draft.text())
    }

    pub fn get(&self, id: &CommentId) -> Option<&ThreadDraft> {
        self.on_threads.iter().find(|draft| draft.id == *id)
    }

    pub fn unsent(&self) -> impl Iterator<Item = &ThreadDraft> {
        self.on_threads.iter().filter(|draft| self.is_unsent(draft))
    }

    /// Every draft on `thread`, sent or not, oldest first.
    pub fn on<'a>(&'a self, thread: &Thread) -> impl Iterator<Item = &'a ThreadDraft> {
        self.on_threads.iter().filter(|draft| draft.is_on(thread))
    }

    /// Whether the user has drafted something on `thread`, and nobody has written there since.
    pub fn has_unsent_answer(&self, thread: &Thread) -> bool {
        self.on(thread)
            .any(|draft| self.is_unsent(draft) && draft.later_posts(thread).next().is_none())
    }

    pub fn unsent_reply(&self, thread: &Thread) -> Option<&ThreadDraft> {
        self.on(thread)
            .find(|draft| draft.is_reply() && self.is_unsent(draft))
    }

    /// The unsent draft that resolves or reopens `thread`.
    pub fn unsent_resolution(&self, thread: &Thread) -> Option<&ThreadDraft> {
        self.on(thread)
            .find(|draft| !draft.is_reply() && self.is_unsent(draft))
    }
}
