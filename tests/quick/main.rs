//! Short tests of the built program, which `cargo test` runs. They need git and a POSIX shell.
//!
//! A test that takes seconds, or needs a server, belongs in `tests/journeys`.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod cockpit;
mod hooks;
mod jj;
mod keyboards;
mod layers;
mod linters;
mod manual;
mod marks;
mod old_git;
mod packs;
mod review;
mod setup;
mod targets;
mod upgrade;
