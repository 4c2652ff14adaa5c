//! The text of an answer that is not a JSON record, and whether its reviewer has accounted for it.
//!
//! Such text can describe a defect in any words, so it is never dropped. It goes back to its
//! reviewer once. If the reply does not resolve it, it is a hole.

use crate::model::{Correction, one_line};
use crate::reviewers::Failure;

/// Longer text is not sent back at all, because sending only a part would drop the rest.
const MAX_BYTES: usize = 200_000;
const QUOTED_CHARS: usize = 60;

const PROBLEM: &str = "this text of your answer is no record. Write a finding for each defect \
    that it tells of, and then a nothing-more record";

#[derive(Default)]
pub struct UnparsedText {
    /// The text that has not yet been sent back to the reviewer.
    text: String,
    follow_up: FollowUp,
}

#[derive(Default)]
enum FollowUp {
    #[default]
    NotAsked,
    Asked {
        text: String,
        has_record: bool,
        has_nothing_more: bool,
    },
    Resolved,
}

/// Why unparsed text is a hole.
#[derive(Debug, PartialEq)]
enum Unresolved {
    TooLong,
    NoReply,
    /// Text was left over again, in the reply or after it.
    MoreText,
}

impl UnparsedText {
    pub fn add(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push_str("\n\n");
        }
        self.text.push_str(text);
    }

    /// Notes a record of the protocol. Only those in the reply to the follow-up matter here.
    pub fn note_record(&mut self, record_type: &str) {
        if let FollowUp::Asked {
            has_record,
            has_nothing_more,
            ..
        } = &mut self.follow_up
        {
            *has_record = true;
            *has_nothing_more |= record_type == "nothing-more";
        }
    }

    /// Forgets the records of the reply so far, because their call failed or they were drafts.
    pub fn forget_records(&mut self) {
        if let FollowUp::Asked {
            has_record,
            has_nothing_more,
            ..
        } = &mut self.follow_up
        {
            *has_record = false;
            *has_nothing_more = false;
        }
    }

    /// The correction that sends the text back, if there is text and it can still be asked about.
    pub fn ask(&mut self) -> Option<Correction> {
        if !matches!(self.follow_up, FollowUp::NotAsked)
            || self.text.is_empty()
            || self.text.len() > MAX_BYTES
        {
            return None;
        }
        let text = std::mem::take(&mut self.text);
        let correction = Correction {
            finding: text.as_str().into(),
            problem: PROBLEM.into(),
        };
        self.follow_up = FollowUp::Asked {
            text,
            has_record: false,
            has_nothing_more: false,
        };
        Some(correction)
    }

    /// Handles the successful end of the reply.
    pub fn end_reply(&mut self) {
        let FollowUp::Asked {
            has_record,
            has_nothing_more,
            ..
        } = self.follow_up
        else {
            return;
        };
        if has_nothing_more || (has_record && self.text.is_empty()) {
            self.text.clear();
            self.follow_up = FollowUp::Resolved;
        }
    }

    /// Whether text was sent back and has not been resolved.
    pub fn is_awaiting_reply(&self) -> bool {
        matches!(self.follow_up, FollowUp::Asked { .. })
    }

    /// Whether there is text that its reviewer has not accounted for.
    pub fn is_unresolved(&self) -> bool {
        self.unresolved().is_some()
    }

    /// Fails if any text is still unresolved. Called at the end of a task, when no more calls
    /// follow.
    pub fn require_resolved(&self) -> Result<(), Failure> {
        match self.unresolved() {
            None => Ok(()),
            Some(Unresolved::TooLong) => Err(Failure::new("the text was too long to ask about")),
            Some(Unresolved::NoReply) => Err(Failure::new("it gave no reply when asked about it")),
            Some(Unresolved::MoreText) => {
                Err(Failure::new("it wrote more such text when asked again"))
            }
        }
    }

    fn unresolved(&self) -> Option<Unresolved> {
        match &self.follow_up {
            FollowUp::Asked { .. } if self.text.is_empty() => Some(Unresolved::NoReply),
            _ if self.text.is_empty() => None,
            FollowUp::NotAsked => Some(Unresolved::TooLong),
            FollowUp::Asked { .. } | FollowUp::Resolved => Some(Unresolved::MoreText),
        }
    }

    /// The first text that is not resolved.
    pub fn text(&self) -> &str {
        match &self.follow_up {
            FollowUp::Asked { text, .. } => text,
            FollowUp::NotAsked | FollowUp::Resolved => &self.text,
        }
    }

    /// Returns the start of the unresolved text in quotes, for use in a message.
    pub fn quote(&self) -> String {
        format!("\"{}\"", one_line(self.text(), QUOTED_CHARS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked() -> UnparsedText {
        let mut unparsed = UnparsedText::default();
        unparsed.add("It leaks");
        assert_eq!(unparsed.ask().unwrap().finding, "It leaks");
        unparsed
    }

    fn after_reply(records: &[&str], text: Option<&str>) -> Option<Unresolved> {
        let mut unparsed = asked();
        for record_type in records {
            unparsed.note_record(record_type);
        }
        if let Some(text) = text {
            unparsed.add(text);
        }
        unparsed.end_reply();
        unparsed.unresolved()
    }

    #[test]
    fn a_reply_of_records_alone_resolves_the_text() {
        assert_eq!(after_reply(&["coverage"], None), None);
        assert_eq!(after_reply(&["finding"], None), None);
    }

    #[test]
    fn a_reply_with_text_resolves_it_only_with_nothing_more() {
        assert_eq!(after_reply(&["nothing-more"], Some("That is all")), None);
        assert_eq!(
            after_reply(&["coverage"], Some("That is all")),
            Some(Unresolved::MoreText)
        );
    }

    #[test]
    fn silence_resolves_nothing() {
        assert_eq!(after_reply(&[], None), Some(Unresolved::NoReply));
    }

    #[test]
    fn the_records_of_a_failed_call_resolve_nothing() {
        let mut unparsed = asked();
        unparsed.note_record("nothing-more");
        unparsed.forget_records();
        unparsed.end_reply();
        assert_eq!(unparsed.unresolved(), Some(Unresolved::NoReply));
    }

    #[test]
    fn text_is_asked_about_only_once() {
        let mut unparsed = asked();
        unparsed.note_record("nothing-more");
        unparsed.end_reply();
        unparsed.add("It also crashes");
        assert!(unparsed.ask().is_none());
        assert_eq!(unparsed.unresolved(), Some(Unresolved::MoreText));
    }

    #[test]
    fn text_that_is_too_long_is_not_sent_in_part() {
        let mut unparsed = UnparsedText::default();
        unparsed.add(&"x".repeat(MAX_BYTES + 1));
        assert!(unparsed.ask().is_none());
        assert_eq!(unparsed.unresolved(), Some(Unresolved::TooLong));
    }
}
