//! The queue as a person sees and steers it, here or on a server.

use serde::{Deserialize, Serialize};

use crate::engine::Remote;
use crate::model::{PullId, UserError};
use crate::store::{Job, ReviewRequest, Store, StoreError, Urgency};

#[derive(Serialize, Deserialize)]
pub struct Queue {
    pub paused: bool,
    pub jobs: Vec<Job>,
}

/// What a person can tell the queue.
#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
pub enum Steering {
    Ignore(PullId),
    Retry(PullId),
    Paused(bool),
}

/// Where a queue is kept.
pub enum Desk {
    Here(Store),
    Server(Remote),
}

impl Queue {
    pub fn read(store: &Store) -> Result<Self, StoreError> {
        Ok(Self {
            paused: store.is_paused()?,
            jobs: store.jobs()?,
        })
    }
}

impl Steering {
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
                    job.ask_for_look(Urgency::Urgent);
                })?;
            }
            Self::Retry(pull) => {
                store.update_job(pull, |job| {
                    job.set_ignored(false);
                    job.request(ReviewRequest::Review);
                    job.ask_for_look(Urgency::Urgent);
                })?;
            }
            Self::Paused(is_paused) => store.set_paused(*is_paused)?,
        }
        Ok(())
    }
}

impl Desk {
    pub fn queue(&self) -> Result<Queue, UserError> {
        match self {
            Self::Here(store) => Ok(Queue::read(store)?),
            Self::Server(remote) => remote.get("/queue"),
        }
    }

    /// Returns the queue as it is then.
    pub fn steer(&mut self, steering: &Steering) -> Result<Queue, UserError> {
        match self {
            Self::Here(store) => Ok(steering.apply(store).and_then(|()| Queue::read(store))?),
            Self::Server(remote) => remote.post("/queue", steering),
        }
    }
}
