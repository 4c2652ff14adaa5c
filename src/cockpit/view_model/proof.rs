//! What running code has shown, for a finding and for a part of the change.
//!
//! It is kept apart from the heat, which comes from votes: a test can fail in a hunk that most
//! reviewers have cleared.

use super::ViewModel;
use crate::model::{Finding, ProofOutcome};

/// Where several findings share a cell, the later variant is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProofState {
    Inconclusive,
    NotReproduced,
    UnderWay,
    PreExisting,
    Reproduced,
}

impl ProofState {
    pub fn of(finding: &Finding) -> Option<Self> {
        match &finding.proof {
            // What a test has shown holds while it runs again.
            Some(proof) if finding.shows_defect() => Some(proof.outcome.into()),
            _ if finding.is_being_proved => Some(Self::UnderWay),
            // It has failed once, and has passed since.
            Some(proof) if proof.shows_defect() => Some(Self::Inconclusive),
            Some(proof) => Some(proof.outcome.into()),
            None => None,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Inconclusive => ProofOutcome::Inconclusive.label(),
            Self::NotReproduced => ProofOutcome::NotReproduced.label(),
            Self::UnderWay => "being tested",
            Self::PreExisting => ProofOutcome::PreExisting.label(),
            Self::Reproduced => ProofOutcome::Reproduced.label(),
        }
    }
}

impl From<ProofOutcome> for ProofState {
    fn from(outcome: ProofOutcome) -> Self {
        match outcome {
            ProofOutcome::Reproduced => Self::Reproduced,
            ProofOutcome::PreExisting => Self::PreExisting,
            ProofOutcome::NotReproduced => Self::NotReproduced,
            ProofOutcome::Inconclusive => Self::Inconclusive,
        }
    }
}

impl ViewModel {
    /// What tests have shown about the standing findings on a hunk of the whole change.
    pub(super) fn proof_state(&self, hunk: usize) -> Option<ProofState> {
        let standing = self
            .findings_on(hunk)
            .filter(|finding| finding.is_outstanding());
        standing.filter_map(ProofState::of).max()
    }
}
