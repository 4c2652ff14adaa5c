//! Gives a sandboxed agent its login, without giving it the user's home.
//!
//! `home` makes a private home with a copy of the login. `tokens` keeps that copy and the real file
//! in sync. `refresh` lets only one process refresh a token at a time.

mod home;
pub mod refresh;
mod tokens;

pub use home::{Home, HomeLink, LoginFile};
