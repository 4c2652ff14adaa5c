//! A finding that has been placed in the current change, and the events that record it in the new
//! run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::baseline::BaselineRun;
use crate::model::{
    CarriedStatus, CarryInfo, DebateTranscript, History, Panelist, ProofRecord, RawFinding,
    ReviewEvent, ReviewerName, RunId,
};
use crate::review::learning::track_record::TrackRecord;
use crate::review::merge::confidence::scored_group;

pub struct CarriedFinding {
    /// The run that it comes from.
    pub from: RunId,
    pub is_from_same_series: bool,
    /// Each source at its current place. Their history is filled in last, once the baseline is
    /// known.
    pub sources: Vec<(Arc<RawFinding>, CarryInfo)>,
    pub lead: Arc<RawFinding>,
    pub status: CarriedStatus,
    /// When the first source was raised.
    pub raised_at: i64,
    /// Whether all its hunks are unchanged since it was raised.
    pub is_unchanged: bool,
    /// The panelists that have raised or supported it.
    pub panelists: Vec<Panelist>,
    /// The panelists that have reported it as fixed.
    pub recheckers: Vec<Panelist>,
    /// The reviewers that have reported its cause at another place, in another finding.
    pub flagged_elsewhere_by: BTreeSet<ReviewerName>,
    pub debates: Vec<DebateTranscript>,
    pub proofs: Vec<ProofRecord>,
}

impl CarriedFinding {
    pub fn into_events(
        self,
        baseline: &BaselineRun,
        track_record: &TrackRecord,
    ) -> Vec<ReviewEvent> {
        let sources: Vec<&RawFinding> = self.sources.iter().map(|(raw, _)| raw.as_ref()).collect();
        let was_fixed = sources
            .iter()
            .any(|raw| baseline.had_source_as_fixed(&raw.id));
        let history = self.history(&sources, baseline, was_fixed);
        let mut group = scored_group(&self.lead, &sources, &self.panelists, track_record);
        group.flagged_elsewhere_by = self.flagged_elsewhere_by;

        let mut events = Vec::new();
        for (finding, mut info) in self.sources {
            info.status = self.status;
            info.history = history;
            info.was_fixed_in_baseline = was_fixed;
            events.push(ReviewEvent::FindingCarried {
                finding,
                carry_info: info,
            });
        }
        events.push(ReviewEvent::FindingsGrouped {
            groups: vec![group],
        });
        for debate in self.debates {
            events.push(ReviewEvent::DebateCarried {
                debate: Box::new(debate),
            });
        }
        for record in self.proofs {
            let record = Box::new(record);
            events.push(ReviewEvent::ProofCarried { record });
        }
        events
    }

    /// Returns the finding's history relative to the baseline. `was_fixed` says whether it was
    /// fixed in the baseline.
    fn history(&self, sources: &[&RawFinding], baseline: &BaselineRun, was_fixed: bool) -> History {
        let is_older = self.is_from_same_series && self.raised_at <= baseline.started_at;
        if !is_older && !sources.iter().any(|raw| baseline.had_source(&raw.id)) {
            return History::New;
        }
        let mut hunks = sources.iter().flat_map(|raw| &raw.details.hunks);
        let is_edited = hunks.any(|hunk| baseline.is_changed(*hunk));
        if is_edited && (!self.is_unchanged || was_fixed) {
            History::Unaddressed
        } else {
            History::Carried
        }
    }
}
