//! Tests of the built program, in one binary. They need git and a POSIX shell, and nothing else.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod program {
    mod agents;
    mod answers;
    mod budgets;
    mod certificates;
    mod chat;
    mod cockpit;
    mod context;
    mod debate;
    mod definitions;
    mod durability;
    mod encodings;
    mod encrypted;
    mod failures;
    mod file_hunks;
    mod following;
    mod forge;
    mod formats;
    mod gate;
    mod gate_model;
    mod gate_queue;
    mod gitlab_statuses;
    mod jj;
    mod layers;
    mod learning;
    mod limits;
    mod linters;
    mod marks;
    mod model;
    mod old_git;
    mod ownership;
    mod packs;
    mod posting;
    mod pulls;
    mod rereview;
    mod review;
    mod routes;
    mod sandbox;
    mod scenes;
    mod scheduling;
    mod secrets;
    mod server;
    mod serving;
    mod setup;
    mod suggestions;
    mod supervision;
    mod targets;
    mod terminal;
    mod upgrade;
    mod watching;
    #[cfg(feature = "workers")]
    mod workers;
    mod world;
}
