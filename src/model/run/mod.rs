//! What a run is made of: its panel, its tasks, their requests and costs, and its events.

pub mod cost;
pub mod event;
pub mod failure;
pub mod fix;
mod fix_text;
pub mod panel;
pub mod question;
pub mod request;
pub mod task;
