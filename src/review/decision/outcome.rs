//! The decision with its reasons, as views and reports show it. Nothing here has a say in what is
//! decided.

use super::reasons::Reason;
use super::{AllClearKind, Conclusion, keys, messages};
use crate::model::Decision;
use crate::review::state::Review;

/// The decision on a change, as people read it.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub decision: Decision,
    /// These sentences may be reworded. To compare or hash them, use [`Review::reason_keys`].
    pub reasons: Vec<String>,
    /// Why the review is not complete. These are among the reasons too, whatever the decision.
    pub holes: Vec<String>,
}

impl Review {
    pub fn outcome(&self) -> Outcome {
        let evidence = self.evidence();
        let conclusion = evidence.decide();
        let mut outcome = Outcome {
            decision: conclusion.decision(),
            reasons: Vec::new(),
            holes: Vec::new(),
        };
        for reason in Reason::list(self, &evidence, conclusion) {
            let message = messages::describe(self, &reason);
            if reason.is_hole() {
                outcome.holes.push(message.clone());
            }
            outcome.reasons.push(message);
        }
        outcome
    }

    /// A key for each of the outcome's reasons, which stays the same when its message is reworded.
    pub fn reason_keys(&self) -> Vec<serde_json::Value> {
        let evidence = self.evidence();
        let reasons = Reason::list(self, &evidence, evidence.decide());
        reasons
            .iter()
            .map(|reason| keys::key(self, reason))
            .collect()
    }

    /// Returns the kind of all-clear, or `None` if something is outstanding or missing.
    pub fn all_clear_kind(&self) -> Option<AllClearKind> {
        match self.evidence().decide() {
            Conclusion::AllClear(all_clear) => Some(all_clear.kind()),
            _ => None,
        }
    }
}
