//! Tests of the built program, in one binary. They need git and a POSIX shell, and nothing else.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod program {
    mod agents;
    mod cockpit;
    mod failures;
    mod layers;
    mod review;
    mod targets;
    mod world;
}
