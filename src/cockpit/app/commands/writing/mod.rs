//! The actions in which the user writes something: comments, replies, questions to a reviewer, and
//! the review that is posted.

pub mod comments;
pub mod post;
pub mod questions;
pub mod replies;
