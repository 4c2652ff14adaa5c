//! What the tests of the built program share.

#![allow(dead_code, reason = "each test program uses a part of this")]

pub mod forge;
pub mod output;
pub mod prover;
pub mod scenes;
pub mod server;
pub mod terminal;
pub mod world;
