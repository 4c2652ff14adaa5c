//! Says who stands behind a finding.
//!
//! A finding's confidence sorts it from the start, but it is no probability until the user's marks
//! have shown how often its reviewers are right. What is always known is who found it, and who
//! checked it.

use std::fmt;

use super::debate::{DebateMessage, Judgement, Position, Ruling};
use super::proof::{Proof, ProofOutcome};
use crate::model::{join_with_and, pluralize};

/// Who found a finding and who checked it. It prints as "found by ann, checked by oli (agrees)".
pub struct Support<'a> {
    finders: Vec<&'a str>,
    /// Whether there are several finders, and they are not independent of each other.
    is_one_family: bool,
    /// The last word of each reviewer that has checked it.
    checks: Vec<&'a DebateMessage>,
    ruling: Option<&'a Ruling>,
    /// Whether a test has given a result, which is a check too.
    is_tested: bool,
}

impl<'a> Support<'a> {
    /// `messages` and `ruling` are those of the finding's debate.
    pub fn new(
        finders: Vec<&'a str>,
        is_one_family: bool,
        messages: impl Iterator<Item = &'a DebateMessage>,
        ruling: Option<&'a Ruling>,
        proof: Option<&Proof>,
    ) -> Self {
        let mut checks: Vec<&DebateMessage> = Vec::new();
        for message in messages {
            if message.round > 0 && message.stance.position.is_some() {
                checks.retain(|earlier| earlier.reviewer != message.reviewer);
                checks.push(message);
            }
        }
        // A reviewer that stands by its own finding in a debate has told us nothing new.
        checks.retain(|message| {
            message.is_check
                || !finders.contains(&message.reviewer.as_str())
                || message.stance.position != Some(Position::Agree)
        });
        checks.sort_by(|a, b| a.reviewer.cmp(&b.reviewer));
        Self {
            finders,
            is_one_family,
            checks,
            ruling,
            is_tested: proof.is_some_and(|proof| proof.outcome != ProofOutcome::Inconclusive),
        }
    }

    fn family_note(&self) -> &'static str {
        if self.is_one_family {
            " (one model family)"
        } else {
            ""
        }
    }

    /// For people to whom the reviewers' names mean nothing, such as "found by 2 reviewers".
    pub fn without_names(&self) -> String {
        let finders = pluralize(self.finders.len(), "reviewer");
        let found = format!("found by {finders}{}", self.family_note());
        let has_position = |position| {
            let mut checks = self.checks.iter();
            checks.any(|message| message.stance.position == Some(position))
        };
        let outcome = match self.ruling.map(|ruling| ruling.outcome) {
            Some(Judgement::Upheld) => "upheld after a check",
            Some(Judgement::Rejected | Judgement::Uncertain) => "doubted in a check",
            None if has_position(Position::Challenge) => "doubted in a check",
            None if has_position(Position::Agree) || has_position(Position::Compromise) => {
                "checked"
            }
            None => return found,
        };
        format!("{found}, and {outcome}")
    }
}

impl fmt::Display for Support<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut checks = Vec::new();
        for message in &self.checks {
            checks.push(format!("{} ({})", message.reviewer, message.verb(false)));
        }
        if let Some(ruling) = self.ruling {
            let outcome = match ruling.outcome {
                Judgement::Upheld => "upholds it",
                Judgement::Rejected => "rejects it",
                Judgement::Uncertain => "is unsure",
            };
            checks.push(format!("{} (as judge, {outcome})", ruling.judge));
        }

        write!(f, "found by {}", join_with_and(&self.finders))?;
        f.write_str(self.family_note())?;
        if !checks.is_empty() {
            write!(f, ", checked by {}", join_with_and(&checks))?;
        } else if !self.is_tested && (self.finders.len() == 1 || self.is_one_family) {
            f.write_str(", not checked")?;
        }
        Ok(())
    }
}
