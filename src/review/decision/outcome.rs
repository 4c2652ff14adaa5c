//! The decision with its reasons, as views and reports show it. Nothing here has a say in what is
//! decided.

use super::reasons::Reason;
use super::{AllClearKind, Conclusion, Hole, keys, messages};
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

    /// The holes in the review of a patch. What `unpatched` lacks too is left out, if no reviewer
    /// could make up for it, as with a binary file that the patch does not touch.
    pub fn holes_beyond(&self, unpatched: &Review) -> Vec<String> {
        let earlier = unpatched.evidence();
        let is_inherited = |hole: &Hole| {
            let is_unrelated = match hole {
                Hole::UnreadableFile { path, .. } => !self.info.overlay.contains_key(path),
                Hole::SeveralMergeBases
                | Hole::WeakenedCritical(_)
                | Hole::RejectedCritical(_)
                | Hole::AcceptedRejection(_) => true,
                _ => false,
            };
            is_unrelated && earlier.holes().any(|known| known == hole)
        };
        let mut evidence = self.evidence();
        let parts = &mut evidence.parts;
        parts.retain(|fact| !fact.as_ref().is_err_and(is_inherited));
        let claims = &mut evidence.claims;
        claims.retain(|fact| !fact.as_ref().is_err_and(is_inherited));

        let reasons = Reason::list(self, &evidence, Conclusion::Incomplete);
        let holes = reasons.iter().filter(|reason| reason.is_hole());
        holes.map(|hole| messages::describe(self, hole)).collect()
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
