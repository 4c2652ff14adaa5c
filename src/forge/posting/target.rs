//! What a pull request has on the forge, as far as that decides what is posted.
//!
//! It is read once. Planning then needs no network, so the preview can plan again after each key,
//! and shows what the same code will send.

use super::anchor::ForgeFile;
use super::posted::PostedSummaries;
use crate::forge::connection::Connection;
use crate::forge::{Forges, Result};
use crate::model::{Pull, PullId, PullSummary};
use crate::review::Review;

#[derive(Debug)]
pub struct PostTarget {
    pub(super) pull: Pull,
    /// The token's account. Empty if it is not known yet.
    pub(super) viewer: String,
    pub(super) posted: PostedSummaries,
    /// The diff of the current head, as the forge shows it. None if it has not been read.
    pub(super) files: Option<Vec<ForgeFile>>,
}

impl PostTarget {
    /// What is known from opening `pull`, for as long as the forge has not been asked again.
    pub fn assumed(pull: &Pull) -> Self {
        Self {
            pull: pull.clone(),
            viewer: pull.conversation.viewer.clone().unwrap_or_default(),
            posted: PostedSummaries::default(),
            files: None,
        }
    }

    pub fn read(forges: &Forges, id: &PullId) -> Result<Self> {
        let connection = forges.connect(&id.project)?;
        let mut target = Self::without_files(&connection, forges.refresh(id)?)?;
        target.files = Some(connection.forge.files(&target.pull)?);
        Ok(target)
    }

    pub(super) fn without_files(connection: &Connection, pull: Pull) -> Result<Self> {
        let viewer = connection.viewer()?;
        Ok(Self {
            posted: PostedSummaries::new(connection.forge.summaries(&pull, viewer)?),
            viewer: viewer.to_owned(),
            pull,
            files: None,
        })
    }

    /// The pull request as it was when `review` read it.
    pub(super) fn reviewed<'a>(&'a self, review: &'a Review) -> &'a PullSummary {
        &review.info.pull.as_deref().unwrap_or(&self.pull).summary
    }

    /// Whether the pull request has another diff now than the one of `review`.
    pub(super) fn has_moved_on_from(&self, review: &Review) -> bool {
        !self.reviewed(review).is_same_change(&self.pull.summary)
    }
}
