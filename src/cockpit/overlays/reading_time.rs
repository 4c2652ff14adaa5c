//! Keeps a key that was meant for something else from answering a question that has just appeared.

use crate::cockpit::state::State;

/// A key within this many milliseconds of the question appearing was meant for something else.
const MIN_READING_TIME: i64 = 400;

#[derive(Default)]
pub struct ReadingTime {
    shown_at: Option<i64>,
}

impl ReadingTime {
    /// Notes that the question is on screen. Only the first call counts.
    pub fn start(&mut self, now: i64) {
        self.shown_at.get_or_insert(now);
    }

    pub fn has_passed(&self, now: i64) -> bool {
        self.shown_at
            .is_some_and(|shown_at| now - shown_at >= MIN_READING_TIME)
    }

    /// Whether a key may act now. If not, the user is told.
    pub fn allows_key(&self, state: &mut State) -> bool {
        let has_passed = self.has_passed(state.now);
        if !has_passed {
            state.inform("That key came before you could read this, so it did nothing");
        }
        has_passed
    }
}
