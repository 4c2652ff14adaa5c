//! What the reproductions of its sources do to a finding.
//!
//! A test speaks only for the claim that it was written for. So a finding shows a proof together
//! with the words that were tested, and a test that passes closes a finding only if no source of
//! that finding claims anything else.

use std::cmp::Reverse;
use std::sync::Arc;

use super::proofs::Proofs;
use crate::model::{
    Execution, Finding, FixKind, FixStatus, History, Proof, ProofOutcome, ProofRecord, ProofStage,
    RawFinding, Wording,
};

/// A record, with the source that it belongs to.
struct Tested<'a> {
    source: Arc<RawFinding>,
    record: &'a ProofRecord,
}

impl Tested<'_> {
    /// Whether `other` makes the claim that was tested.
    fn covers(&self, other: &RawFinding) -> bool {
        let own = &self.source.details;
        other.id == self.source.id
            || self.record.notes.covers.contains(&other.id)
            || (other.details.overlaps(own)
                && Wording::of(&other.details.claim).is_part_of(&Wording::of(&own.claim)))
    }

    /// Higher for a record that says more about the present code.
    fn weight(&self) -> u8 {
        if self.record.shows_fix() {
            return 0;
        }
        match self.record.proof.outcome {
            ProofOutcome::Reproduced => 4,
            ProofOutcome::PreExisting => 3,
            ProofOutcome::NotReproduced => 2,
            ProofOutcome::Inconclusive => 1,
        }
    }
}

/// Whether a test that passes by now has cured the claim of `source`, which is one of `sources`.
pub fn is_cured(proofs: &Proofs, sources: &[Arc<RawFinding>], source: &RawFinding) -> bool {
    sources.iter().any(|tested| {
        proofs.record(&tested.id).is_some_and(|record| {
            let tested = Tested {
                source: Arc::clone(tested),
                record,
            };
            record.shows_fix() && tested.covers(source)
        })
    })
}

pub struct ProofEffects<'a> {
    proofs: &'a Proofs,
    /// The one to show comes first.
    tested: Vec<Tested<'a>>,
}

impl<'a> ProofEffects<'a> {
    pub fn new(proofs: &'a Proofs, finding: &Finding) -> Self {
        let mut tested = Vec::new();
        for source in &finding.sources {
            if let Some(record) = proofs.record(&source.id) {
                let source = Arc::clone(source);
                tested.push(Tested { source, record });
            }
        }
        tested.sort_by_key(|one| {
            let is_lead = one.source.id == finding.lead.id;
            Reverse((one.weight(), one.source.details.severity, is_lead))
        });
        Self { proofs, tested }
    }

    /// Gives the finding its proof, and makes the tested source its lead if the lead says something
    /// else. This comes before the debate, which cannot undo what a test has shown.
    pub fn attach(&self, finding: &mut Finding) {
        let mut sources = finding.sources.iter();
        finding.is_being_proved = sources.any(|source| self.proofs.is_in_progress(&source.id));
        let Some(shown) = self.shown(finding) else {
            return;
        };
        if !shown.covers(&finding.lead) {
            finding.lead = Arc::clone(&shown.source);
        }
        let record = shown.record;
        if finding.is_being_proved && record.stage != ProofStage::Done {
            return;
        }
        finding.proof = Some(Arc::clone(&record.proof));
        finding.replay.clone_from(&record.replay);
        finding.is_proof_from_earlier_revision = record.is_from_earlier_revision;
        finding.tested_sources = finding
            .sources
            .iter()
            .filter(|source| shown.covers(source))
            .map(|source| source.id.clone())
            .collect();
    }

    /// A test that shows nothing, or passes by now, must not push a worse claim out of sight.
    fn shown(&self, finding: &Finding) -> Option<&Tested<'a>> {
        self.tested.iter().find(|one| {
            let record = one.record;
            let is_as_severe = one.source.details.severity >= finding.lead.details.severity;
            one.covers(&finding.lead)
                || (!record.shows_fix() && (record.proof.shows_defect() || is_as_severe))
        })
    }

    /// The status that the tests give the finding. `None` where they do not decide it.
    fn fix_status(&self, finding: &Finding) -> Option<FixStatus> {
        let records = || self.tested.iter().map(|one| one.record);
        if records().any(ProofRecord::shows_defect_now) {
            return Some(FixStatus::Unfixed);
        }
        let sources = &finding.sources;
        if sources
            .iter()
            .all(|source| is_cured(self.proofs, sources, source))
        {
            return Some(FixStatus::Fixed(FixKind::Tested));
        }

        // Until its test has answered, nothing closes a finding, even if the run stops here.
        let awaits_replay = self.proofs.awaits_replay(finding);
        let is_in_doubt = match finding.fixed_by() {
            Some(FixKind::Applied | FixKind::Reverted) => {
                awaits_replay || records().any(|record| record.has_outlived_its_lines)
            }
            Some(FixKind::Rechecked | FixKind::Tested) => awaits_replay,
            None => false,
        };
        if is_in_doubt {
            return Some(FixStatus::NeedsRecheck);
        }
        None
    }

    /// Lets the tests say whether the finding is fixed, whatever its lines or a model suggest.
    pub fn decide_fix_status(&self, finding: &mut Finding) {
        let Some(status) = self.fix_status(finding) else {
            return;
        };
        if status == FixStatus::Unfixed && finding.fix_status != FixStatus::Unfixed {
            finding.history = finding.history.max(History::Unaddressed);
        }
        finding.fix_status = status;
        finding.reported_fixed_by.clear();
        if finding.is_fixed() {
            finding.is_weakened_critical = false;
            finding.reopen_reason = None;
        }
    }

    /// Takes away each suggestion that has left the defect, and makes the proof speak of the
    /// suggestion that is on offer now.
    pub fn apply_to_suggestions(&self, finding: &mut Finding) {
        let is_withdrawn = |at: &RawFinding, code: Option<&String>| {
            self.tested.iter().any(|one| {
                one.source.details.is_at_same_place(&at.details)
                    && code.is_some_and(|code| one.record.withdraws(code))
            })
        };
        if is_withdrawn(&finding.lead, finding.judge_suggestion.as_ref()) {
            finding.judge_suggestion = None;
        }
        for source in finding.sources.iter_mut().chain([&mut finding.lead]) {
            if is_withdrawn(source, source.details.suggestion.as_ref()) {
                Arc::make_mut(source).details.suggestion = None;
            }
        }

        let execution = self.execution_for_offer(finding);
        if let Some(proof) = &finding.proof
            && proof.suggestion.as_ref() != execution
        {
            finding.proof = Some(Arc::new(Proof {
                suggestion: execution.cloned(),
                ..Proof::clone(proof)
            }));
        }
    }

    /// The run with the suggestion that is on offer, or else with one that was withdrawn.
    fn execution_for_offer(&self, finding: &Finding) -> Option<&'a Execution> {
        let shown = self.shown(finding)?;
        let record = shown.record;
        let test = match finding.offered_suggestion() {
            Some((details, _)) if !details.is_at_same_place(&shown.source.details) => None,
            Some((_, code)) => record.suggestion_test(code),
            None => record.suggestions.iter().rfind(|it| it.has_left_defect()),
        };
        test?.execution.as_ref()
    }
}
