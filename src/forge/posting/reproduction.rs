//! The part of a posted finding that shows its reproduction, folded.

use super::rules::PostingRules;
use crate::forge::markdown::{escape_line, is_quick_action};
use crate::model::{ExecutionResult, Proof};
use crate::report::{TESTED_SUGGESTION, folded_reproduction};

const MAX_BYTES: usize = 12_000;
const QUICK_ACTION_NOTE: &str = "<sub>In the test and its output, a backslash was put before each \
    line that GitLab would run as a command.</sub>";
/// What is kept free for the notes around the reproduction.
const NOTE_BYTES: usize = 300;

/// The paragraphs for `proof`, in at most `room` bytes. `has_suggestion` says whether they follow
/// the suggestion that was tested.
pub(super) fn paragraphs(
    proof: &Proof,
    has_suggestion: bool,
    rules: &PostingRules,
    room: usize,
) -> Vec<String> {
    if room < NOTE_BYTES {
        return Vec::new();
    }
    let mut paragraphs = Vec::new();
    let mut posted = proof.clone();
    if has_suggestion && proof.is_suggestion_tested() {
        paragraphs.push(TESTED_SUGGESTION.to_owned());
    } else {
        posted.suggestion = None;
    }
    // A failed build or import tells more about this machine than about the change.
    if let Some(base) = &mut posted.base
        && base.result == ExecutionResult::Error
    {
        base.output.clear();
    }

    let folded = folded_reproduction(&posted, escape_line, MAX_BYTES.min(room - NOTE_BYTES));
    let has_quick_action = rules.has_quick_actions && folded.lines().any(is_quick_action);
    paragraphs.push(folded);
    if has_quick_action {
        paragraphs.push(QUICK_ACTION_NOTE.to_owned());
    }
    paragraphs
}
