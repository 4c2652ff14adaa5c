//! Starts tokio runtimes, so that all are set up alike and fail with the same message.
//!
//! The program has no global runtime. Most commands wait for nothing, and would only start more
//! slowly with one.

use tokio::runtime::{Builder, Runtime};

use crate::model::UserError;

/// Which threads a runtime runs its tasks on.
#[derive(Clone, Copy)]
pub enum Threads {
    /// Only the calling thread, and only while that is in `block_on`.
    Current,
    /// This many background threads.
    Fixed(usize),
    /// A background thread for each processor core.
    PerCore,
}

/// Starts a runtime with timers, I/O and signals.
pub fn start(threads: Threads) -> Result<Runtime, UserError> {
    let mut builder = match threads {
        Threads::Current => Builder::new_current_thread(),
        Threads::Fixed(_) | Threads::PerCore => Builder::new_multi_thread(),
    };
    if let Threads::Fixed(count) = threads {
        builder.worker_threads(count);
    }
    builder.enable_all().build().map_err(|error| {
        UserError::system(
            "cannot start background work",
            error,
            "check the limits on threads and open files (`ulimit -a`)",
        )
    })
}

/// Runs `work` to its end on the calling thread. It must not be called from async code.
pub fn block_on<T>(work: impl Future<Output = Result<T, UserError>>) -> Result<T, UserError> {
    start(Threads::Current)?.block_on(work)
}
