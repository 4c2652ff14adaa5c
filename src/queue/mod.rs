//! Work on many pull requests: the inbox, the queue that keeps them reviewed, and the gate.
//!
//! `watch` and `serve` share all of it. The server adds only webhooks, threads and routes.

mod activity;
mod gate;
mod inbox;
mod jobs;
mod watch;

pub use activity::Activity;
pub use inbox::{Inbox, InboxEntry};
pub use jobs::{Queue, QueueBackend, QueueCommand};
pub use watch::{Poller, Watcher, WorkResult};
