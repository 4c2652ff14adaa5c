//! Groups tool calls into turns, for an agent whose stream does not say when it has been to its
//! model.
//!
//! Codex and ACP agents report the calls of one turn one after another, each often complete before
//! the next begins, which is just how the calls of separate turns look. Only the time that a model
//! takes tells the two apart.

use std::time::{Duration, Instant};

/// A longer gap between tool calls starts a new turn. A model's turn takes longer than this, and an
/// agent starts its next tool sooner.
const MIN_TURN_TIME: Duration = Duration::from_secs(1);
/// The most tool calls that count as one turn. Without this limit, a loop with a very fast model
/// would never reach `max_turns`.
const MAX_CALLS_PER_TURN: u32 = 16;

#[derive(Default)]
pub struct ToolTurns {
    /// When a call of the current turn last began or ended. None between turns.
    last_event: Option<Instant>,
    calls: u32,
}

impl ToolTurns {
    /// Returns whether this call is the first of a turn.
    pub fn begin_call(&mut self, now: Instant) -> bool {
        let follows_at_once = self
            .last_event
            .is_some_and(|then| now.duration_since(then) < MIN_TURN_TIME);
        let is_first = !follows_at_once || self.calls >= MAX_CALLS_PER_TURN;
        self.calls = if is_first { 1 } else { self.calls + 1 };
        self.last_event = Some(now);
        is_first
    }

    pub fn end_call(&mut self, now: Instant) {
        if self.last_event.is_some() {
            self.last_event = Some(now);
        }
    }

    /// Ends the current turn. Called when the model has thought or written something, so that its
    /// next tool call starts a new turn.
    pub fn end_turn(&mut self) {
        self.last_event = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_follows_a_slow_one_at_once_is_of_the_same_turn() {
        let start = Instant::now();
        let mut turns = ToolTurns::default();
        assert!(turns.begin_call(start));
        turns.end_call(start + Duration::from_secs(9));
        assert!(!turns.begin_call(start + Duration::from_millis(9_100)));
    }

    #[test]
    fn a_pause_or_a_word_from_the_model_begins_a_turn() {
        let start = Instant::now();
        let later = start + Duration::from_secs(3);
        let mut turns = ToolTurns::default();
        turns.begin_call(start);
        turns.end_call(start);
        assert!(turns.begin_call(later));
        turns.end_turn();
        turns.end_call(later);
        assert!(turns.begin_call(later));
    }

    #[test]
    fn calls_without_end_still_add_up_to_turns() {
        let now = Instant::now();
        let mut turns = ToolTurns::default();
        assert_eq!((0..160).filter(|_| turns.begin_call(now)).count(), 10);
    }
}
