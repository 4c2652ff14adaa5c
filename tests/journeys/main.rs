//! Longer tests of the built program. They take minutes, so plain `cargo test` leaves them out.
//!
//! Run them with `cargo test --test journeys`. They need git and a POSIX shell.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod findings;
mod forges;
mod reviewers;
mod running;
mod server;
