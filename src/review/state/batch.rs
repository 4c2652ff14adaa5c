//! Applies many events and annotations to a review, and recomputes it only once.

use super::Review;
use crate::model::{StoredAnnotation, StoredEvent};

/// A review that is being changed. It is brought up to date when the batch is dropped. Until then
/// the batch holds the only borrow, so nothing can read a stale finding.
pub struct UpdateBatch<'a> {
    review: &'a mut Review,
}

impl<'a> UpdateBatch<'a> {
    pub(super) fn new(review: &'a mut Review) -> Self {
        Self { review }
    }

    pub fn apply(&mut self, stored: &StoredEvent) {
        self.review.record_event(stored);
    }

    pub fn annotate(&mut self, stored: &StoredAnnotation) {
        self.review.record_annotation(stored);
    }
}

impl Drop for UpdateBatch<'_> {
    fn drop(&mut self) {
        // A second panic, over a half-applied event, would abort the process.
        if !std::thread::panicking() {
            self.review.refresh();
        }
    }
}
