//! The queue as a person sees and controls it, on this machine or on a server.

use serde::{Deserialize, Serialize};

use crate::engine::ServerClient;
use crate::model::{PullId, UserError};
use crate::store::{Job, ManualReview, Store, StoreError, Urgency};

/// The state of the queue at one moment.
#[derive(Serialize, Deserialize)]
pub struct Queue {
    pub paused: bool,
    pub jobs: Vec<Job>,
}

/// What a person can tell the queue.
#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
pub enum QueueCommand {
    Ignore(PullId),
    Retry(PullId),
    Paused(bool),
}

/// Where a queue is kept.
pub enum QueueBackend {
    Local(Store),
    Server(ServerClient),
}

impl Queue {
    pub fn read(store: &Store) -> Result<Self, StoreError> {
        Ok(Self {
            paused: store.is_paused()?,
            jobs: store.jobs()?,
        })
    }
}

impl QueueCommand {
    /// The pull request that the command is about. None if it is about the whole queue.
    pub fn pull(&self) -> Option<&PullId> {
        if let Self::Ignore(pull) | Self::Retry(pull) = self {
            Some(pull)
        } else {
            None
        }
    }

    pub fn apply(&self, store: &mut Store) -> Result<(), StoreError> {
        match self {
            Self::Ignore(pull) => {
                store.update_job(pull, |job| {
                    job.set_ignored(true);
                    job.request_sync(Urgency::Urgent);
                })?;
            }
            Self::Retry(pull) => {
                store.update_job(pull, |job| {
                    job.set_ignored(false);
                    job.request_review(ManualReview::Review);
                    job.request_sync(Urgency::Urgent);
                })?;
            }
            Self::Paused(is_paused) => store.set_paused(*is_paused)?,
        }
        Ok(())
    }
}

impl QueueBackend {
    pub fn queue(&self) -> Result<Queue, UserError> {
        match self {
            Self::Local(store) => Ok(Queue::read(store)?),
            Self::Server(remote) => remote.get("/queue"),
        }
    }

    /// Applies `command`, and returns the queue as it is afterwards.
    pub fn apply(&mut self, command: &QueueCommand) -> Result<Queue, UserError> {
        match self {
            Self::Local(store) => {
                command.apply(store)?;
                Ok(Queue::read(store)?)
            }
            Self::Server(remote) => remote.post("/queue", command),
        }
    }
}
