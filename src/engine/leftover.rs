//! The text of an answer that is no record, and whether its reviewer has accounted for it.
//!
//! Such text can tell of a defect in any words, so it is never searched or dropped. It goes back to
//! its reviewer once. If the reply does not settle it, it is a hole.

use crate::model::{Correction, one_line};
use crate::reviewers::Failure;

/// More than this is not sent back. To send only a part of it would drop the rest.
const MAX_BYTES: usize = 200_000;
const QUOTED_CHARS: usize = 60;

const PROBLEM: &str = "this text of your answer is no record. Write a finding for each defect that it tells of, and \
                       then a nothing-more record";

#[derive(Default)]
pub struct Leftover {
    /// What has not been sent back.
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
    Settled,
}

/// Why leftover text is a hole.
#[derive(Debug, PartialEq)]
enum Unsettled {
    TooLong,
    NoReply,
    /// Text was left over again, in the reply or after it.
    MoreText,
}

impl Leftover {
    pub fn add(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push_str("\n\n");
        }
        self.text.push_str(text);
    }

    /// Notes a record of the protocol. Only those in the reply to the follow-up matter here.
    pub fn note_record(&mut self, kind: &str) {
        if let FollowUp::Asked {
            has_record,
            has_nothing_more,
            ..
        } = &mut self.follow_up
        {
            *has_record = true;
            *has_nothing_more |= kind == "nothing-more";
        }
    }

    /// The records so far came from a call that failed, or were drafts. They settle nothing.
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

    /// The reply has ended well. Returns whether it said `nothing-more`.
    pub fn close_reply(&mut self) -> bool {
        let FollowUp::Asked {
            has_record,
            has_nothing_more,
            ..
        } = self.follow_up
        else {
            return false;
        };
        if has_nothing_more || (has_record && self.text.is_empty()) {
            self.text.clear();
            self.follow_up = FollowUp::Settled;
        }
        has_nothing_more
    }

    /// Whether text was sent back and has not been settled.
    pub fn is_asked(&self) -> bool {
        matches!(self.follow_up, FollowUp::Asked { .. })
    }

    /// Whether there is text that its reviewer has not accounted for.
    pub fn is_open(&self) -> bool {
        self.unsettled().is_some()
    }

    /// For the end of a task, when no further call is made.
    pub fn require_settled(&self) -> Result<(), Failure> {
        match self.unsettled() {
            None => Ok(()),
            Some(Unsettled::TooLong) => Err(Failure::new("the text was too long to ask about")),
            Some(Unsettled::NoReply) => Err(Failure::new("it gave no reply when asked about it")),
            Some(Unsettled::MoreText) => {
                Err(Failure::new("it wrote more such text when asked again"))
            }
        }
    }

    fn unsettled(&self) -> Option<Unsettled> {
        match &self.follow_up {
            FollowUp::Asked { .. } if self.text.is_empty() => Some(Unsettled::NoReply),
            _ if self.text.is_empty() => None,
            FollowUp::NotAsked => Some(Unsettled::TooLong),
            FollowUp::Asked { .. } | FollowUp::Settled => Some(Unsettled::MoreText),
        }
    }

    /// The first text that is not settled.
    pub fn text(&self) -> &str {
        match &self.follow_up {
            FollowUp::Asked { text, .. } => text,
            FollowUp::NotAsked | FollowUp::Settled => &self.text,
        }
    }

    /// The start of that text, for a message.
    pub fn quote(&self) -> String {
        format!("\"{}\"", one_line(self.text(), QUOTED_CHARS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked() -> Leftover {
        let mut leftover = Leftover::default();
        leftover.add("It leaks");
        assert_eq!(leftover.ask().unwrap().finding, "It leaks");
        leftover
    }

    fn after_reply(records: &[&str], text: Option<&str>) -> Option<Unsettled> {
        let mut leftover = asked();
        for kind in records {
            leftover.note_record(kind);
        }
        if let Some(text) = text {
            leftover.add(text);
        }
        leftover.close_reply();
        leftover.unsettled()
    }

    #[test]
    fn a_reply_of_records_alone_settles_the_text() {
        assert_eq!(after_reply(&["coverage"], None), None);
        assert_eq!(after_reply(&["finding"], None), None);
    }

    #[test]
    fn a_reply_with_text_settles_it_only_with_nothing_more() {
        assert_eq!(after_reply(&["nothing-more"], Some("That is all")), None);
        assert_eq!(
            after_reply(&["coverage"], Some("That is all")),
            Some(Unsettled::MoreText)
        );
    }

    #[test]
    fn silence_settles_nothing() {
        assert_eq!(after_reply(&[], None), Some(Unsettled::NoReply));
    }

    #[test]
    fn the_records_of_a_failed_call_settle_nothing() {
        let mut leftover = asked();
        leftover.note_record("nothing-more");
        leftover.forget_records();
        leftover.close_reply();
        assert_eq!(leftover.unsettled(), Some(Unsettled::NoReply));
    }

    #[test]
    fn text_is_asked_about_only_once() {
        let mut leftover = asked();
        leftover.note_record("nothing-more");
        leftover.close_reply();
        leftover.add("It also crashes");
        assert!(leftover.ask().is_none());
        assert_eq!(leftover.unsettled(), Some(Unsettled::MoreText));
    }

    #[test]
    fn text_that_is_too_long_is_not_sent_in_part() {
        let mut leftover = Leftover::default();
        leftover.add(&"x".repeat(MAX_BYTES + 1));
        assert!(leftover.ask().is_none());
        assert_eq!(leftover.unsettled(), Some(Unsettled::TooLong));
    }
}
