//! What the kinds of task share.

mod answer;
pub mod debate_schedule;
mod debaters;
mod event;
pub mod per_finding;
mod request;
pub mod stance;
mod unparsed_text;

pub use answer::{Answer, MAX_FINDINGS};
pub use event::TaskEvent;
pub use request::{Request, RunContext, TaskInput};
