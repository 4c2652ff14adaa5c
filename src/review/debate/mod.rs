//! Debates on findings that the reviewers disagree about.
//!
//! In each round, the debaters that have something to answer give a stance on the finding. If they
//! do not come to agree, a judge rules. Models only argue: it is the code here that decides what a
//! debate needs next, when it is over, and what it does to its finding. The engine opens debates
//! and plans their tasks.

pub mod effects;
pub mod progress;
mod trade_offs;
pub mod transcript;
