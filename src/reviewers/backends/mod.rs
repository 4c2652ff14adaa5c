//! Each kind of [`Reviewer`](super::Reviewer).

pub mod acp;
pub mod agents;
pub mod chat;
mod command;
mod recorded;
mod rules;
mod sarif;

pub use command::CommandReviewer;
pub use recorded::RecordedReviewer;
pub use rules::RulesReviewer;
pub use sarif::SarifReviewer;
