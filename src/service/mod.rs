//! Work on many changes: the inbox, reviewing each new revision as it comes, and holding reviews against known bugs.

mod escapes;
mod gate;
mod inbox;
mod queue;
mod server;
mod trial;
mod watch;
#[cfg(feature = "workers")]
mod workers;

pub use escapes::{Escape, Escapes};
pub use inbox::{Entry, Inbox};
pub use queue::{Desk, Queue, Steering};
pub use server::{Access, Server, webhook_secret};
pub use trial::{Standings, Tally, Trial, TrialCase};
pub use watch::{Poller, Watcher, Worked};
#[cfg(feature = "workers")]
pub use workers::{Dispatcher, Worker};
