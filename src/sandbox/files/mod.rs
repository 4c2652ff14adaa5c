//! Works out which of the machine's files a sandboxed program can see.
//!
//! It gets the system's software and its own installation, and nothing else of the user's.

mod installation;
mod view;

pub use view::{Entry, View};
