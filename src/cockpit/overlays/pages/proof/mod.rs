//! A finding's reproduction, and the question that comes before one costs money or runs someone
//! else's code.

mod question;
mod test;

pub use question::{ProofQuestionPage, ProofRequest};
pub use test::ProofPage;
