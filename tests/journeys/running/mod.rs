//! Reproductions run on real toolchains, under each mechanism of the sandbox.
//!
//! A test whose toolchain is missing says so and passes, unless `SWISSCHEESE_REQUIRE_TOOLCHAINS` is
//! set, as it is in CI.

mod copies;
mod ecosystems;
mod kills;
mod later_revisions;
mod limits;
mod prover;
mod setup;
