//! Work on many pull requests: the inbox, and reviewing each new revision as it comes.

mod inbox;
mod watch;

pub use inbox::{Entry, Inbox};
pub use watch::Watcher;
