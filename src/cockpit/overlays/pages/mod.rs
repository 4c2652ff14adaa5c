//! The pages, one to a file. `summary` is the shortest to copy, and `fix/task` adds a key
//! of its own.

mod consent;
mod context;
mod finding;
mod fix;
mod help;
mod history;
mod leave;
mod log;
mod post;
mod proof;
mod pull;
mod stats;
mod summary;
mod thread;
mod trade_offs;

pub use consent::ConsentPage;
pub use context::ContextPage;
pub use finding::FindingPage;
pub use fix::{ApplyPage, PatchPage, StartFixPage, TakePatchPage, TaskPage};
pub use help::HelpPage;
pub use history::{CommitsPage, RevisionsPage};
pub use leave::LeavePage;
pub use log::LogPage;
pub use post::{PostPreviewPage, PostResultPage};
pub use proof::{ProofPage, ProofQuestionPage, ProofRequest};
pub use pull::PullPage;
pub use stats::StatsPage;
pub use summary::SummaryPage;
pub use thread::ThreadPage;
pub use trade_offs::TradeOffsPage;
