//! Work on many pull requests: the inbox, the queue that keeps them reviewed, and the gate.
//!
//! `watch` and `serve` share all of it. The server adds only deliveries, threads and routes.

mod gate;
mod inbox;
mod jobs;
mod watch;

pub use inbox::{Entry, Inbox};
pub use jobs::{Desk, Queue, Steering};
pub use watch::{Poller, Watcher, Worked};
