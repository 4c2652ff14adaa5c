//! Ends a fix early, because the user has cancelled it or has left.

use tokio::sync::watch;

use crate::model::{FixState, UserError};
use crate::store::StoreError;

/// Why a fix cannot go on.
pub enum Halt {
    Stopped,
    Failed(UserError),
}

impl From<UserError> for Halt {
    fn from(error: UserError) -> Self {
        Self::Failed(error)
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

/// Its sender sends `true` to cancel. Dropping the sender interrupts the work.
#[derive(Clone)]
pub struct StopSignal(pub watch::Receiver<bool>);

impl StopSignal {
    /// Waits until the work must stop.
    pub async fn wait(&self) {
        let mut receiver = self.0.clone();
        if receiver
            .wait_for(|is_cancelled| *is_cancelled)
            .await
            .is_err()
        {
            tracing::debug!("the session of a fix has closed");
        }
    }

    /// Runs `work` to its end, or drops it when the signal comes.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = self.wait() => Err(Halt::Stopped),
            result = work => Ok(result),
        }
    }

    /// Fails if the signal has come.
    pub async fn check(&self) -> Result<(), Halt> {
        self.guard(async {}).await
    }

    /// The state of a fix that this signal has stopped.
    pub fn final_state(&self) -> FixState {
        if *self.0.borrow() {
            FixState::Cancelled
        } else {
            FixState::Interrupted
        }
    }
}
