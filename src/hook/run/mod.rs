//! What an installed hook does when it fires.
//!
//! [`turn`] answers an agent that has finished, and [`push`] answers git. Each works out what to
//! review, has [`review`] do it, and words the [`verdict`].

mod base;
mod fingerprint;
mod messages;
mod push;
mod pushed;
mod review;
mod state;
mod turn;
mod verdict;

pub use base::fork_point;
pub use push::before_push;
pub use turn::after_turn;
