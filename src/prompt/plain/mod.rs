//! The plain request that `eval` compares a panel with: what a person would ask an agent.
//!
//! It has no persona, no context and no advice, but only what it takes to read the answer. Anything
//! more would make the comparison say less.

use super::PromptInput;
use super::review::compose_with_diff;

const REQUEST: &str = include_str!("request.md");

pub fn compose_plain(input: &PromptInput) -> String {
    compose_with_diff(REQUEST, input)
}
