//! Swisscheese, a code-review cockpit for the terminal.
//!
//! This library promises only [`main`]. The contract with other programs is the command line and
//! its JSON. `docs/architecture.md` is the map of the modules.

mod change;
mod cli;
mod cockpit;
mod config;
mod context;
mod encoding;
mod engine;
mod evaluation;
mod forge;
mod git;
mod hook;
mod model;
mod prompt;
mod proof;
mod queue;
mod redact;
mod report;
mod review;
mod reviewers;
mod runtime;
mod sandbox;
mod server;
mod store;
mod syntax;
mod tls;

pub use cli::main;

/// Hands `bytes` to the reader called `name`, and panics if it breaks one of its rules.
#[cfg(fuzzing)]
pub fn fuzz(name: &str, bytes: &[u8]) {
    if name == "patch" {
        change::check_patch(bytes)
    } else {
        reviewers::check_stream(name, &String::from_utf8_lossy(bytes))
    }
}
