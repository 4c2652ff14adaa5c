//! Turns what a reviewer prints into records, and decides whether its call succeeded.
//!
//! There are three steps. An agent's [`Parser`] translates each line of its JSON stream into
//! [`AgentEvent`]s, which are the same for all agents. The [`StreamReader`] acts on those, and
//! hands the text of the answer to `message`. That divides the text into records, reasoning and
//! leftover text, with the help of `records`.

mod event;
pub mod json;
pub mod lenient;
pub mod message;
mod plain_text;
mod reader;
mod records;
mod stderr;
mod tool_turns;
mod transcript;

pub use event::{AgentEvent, Parser};
pub use reader::{StreamReader, read_process};
pub use records::SCHEMA_NOTE;
pub use tool_turns::ToolTurns;
