//! The pages, one to a file. `summary` is the shortest to copy, and `task` adds a key of its own.

mod apply;
mod consent;
mod context;
mod finding;
mod help;
mod history;
mod leave;
mod log;
mod post;
mod pull;
mod stats;
mod summary;
mod task;
mod thread;
mod trade_offs;

pub use apply::ApplyPage;
pub use consent::ConsentPage;
pub use context::ContextPage;
pub use finding::FindingPage;
pub use help::HelpPage;
pub use history::{CommitsPage, RevisionsPage};
pub use leave::LeavePage;
pub use log::LogPage;
pub use post::{PostPreviewPage, PostResultPage};
pub use pull::PullPage;
pub use stats::StatsPage;
pub use summary::SummaryPage;
pub use task::TaskPage;
pub use thread::ThreadPage;
pub use trade_offs::TradeOffsPage;
