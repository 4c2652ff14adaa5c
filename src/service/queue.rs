//! The queue as a person sees and steers it, here or on a server.

use serde::{Deserialize, Serialize};

use crate::contract::{PullHeading, UserError};
use crate::engine::Remote;
use crate::store::{Job, Store, StoreError};

#[derive(Serialize, Deserialize)]
pub struct Queue {
    pub paused: bool,
    pub jobs: Vec<Job>,
}

/// What a person can tell the queue.
#[derive(Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
pub enum Steering {
    Ignore(PullHeading),
    Retry(PullHeading),
    Paused(bool),
}

/// Where a queue is kept.
pub enum Desk {
    Here(Store),
    Server(Remote),
}

impl Queue {
    pub fn read(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { paused: store.is_paused()?, jobs: store.jobs()? })
    }
}

impl Steering {
    pub fn pull(&self) -> Option<&PullHeading> {
        if let Self::Ignore(pull) | Self::Retry(pull) = self { Some(pull) } else { None }
    }

    pub fn apply(&self, store: &mut Store) -> Result<(), StoreError> {
        match self {
            Self::Ignore(pull) => store.ignore(pull),
            Self::Retry(pull) => store.retry(pull),
            Self::Paused(is_paused) => store.set_paused(*is_paused),
        }
    }
}

impl Desk {
    /// Returns the queue as it is then.
    pub fn steer(&mut self, steering: &Steering) -> Result<Queue, UserError> {
        match self {
            Self::Here(store) => Ok(steering.apply(store).and_then(|()| Queue::read(store))?),
            Self::Server(remote) => remote.post("/queue", steering),
        }
    }
}
