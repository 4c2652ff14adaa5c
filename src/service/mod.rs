//! Work on many changes: the inbox, reviewing each new revision as it comes, and holding reviews against known bugs.

mod escapes;
mod inbox;
mod trial;
mod watch;

pub use escapes::{Escape, Escapes};
pub use inbox::{Entry, Inbox};
pub use trial::{Standings, Tally, Trial, TrialCase};
pub use watch::Watcher;
