//! Brings the findings of earlier runs into a new one, so that each run is complete in itself.
//!
//! A finding belongs to its code, so it can come from any run in the repository. There may be
//! hundreds of those. They are read one at a time, and of the run that raised a finding usually
//! only one file is read.
//!
//! Each finding takes these steps:
//!
//! 1. [`follow`] finds the run that raised each of its sources.
//! 2. [`trace`] compares that revision with the current one, to see where the lines have gone.
//! 3. [`places`] sets apart those of its places that have been fixed or left out.
//! 4. [`status`] decides whether the finding is still present, is fixed, or needs a recheck.
//! 5. [`proofs`] brings its reproduction along, which the engine later runs on the new revision.
//! 6. `engine/tasks/recheck.rs` asks a model about the findings that still need a recheck.

mod baseline;
mod carried;
mod duplicates;
mod follow;
mod places;
mod proofs;
mod rejections;
mod renames;
mod site;
mod status;
mod trace;
mod versions;

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use self::baseline::BaselineRun;
use self::carried::CarriedFinding;
use self::follow::{FollowedSource, Follower};
use self::status::Disposition;
use self::trace::Tracer;
use super::code_hash::CodeHasher;
use super::learning::track_record::TrackRecord;
use super::state::Review;
use crate::change::Contents;
use crate::model::{
    Annotation, Baseline, Change, FindingId, HunkId, Panelist, RawFinding, ReviewEvent, RunId,
    Severity,
};

/// The earlier runs that matter to a new one.
#[derive(Default)]
pub struct Ancestry {
    /// Those of the same series come first, then the related ones. No source is listed twice.
    pub runs: Vec<EarlierRun>,
    /// The run to compare with. Without one, it is the first run that a finding is carried from.
    pub baseline: Option<RunId>,
    /// The run whose comments and seen marks follow a renamed file.
    pub latest: Option<RunId>,
}

pub struct EarlierRun {
    pub run: RunId,
    pub relation: Relation,
    /// The sources and invalid records that this run was the last to have, in the order in which
    /// they were raised.
    pub sources: Vec<FindingId>,
}

/// How an earlier run is related to the new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It is in the same series, so it also matters that a finding's code has gone.
    SameSeries,
    /// The current work grew out of it, so a finding is followed through edits.
    Related,
    /// It only has a line in common. A finding is carried if most of its hunk is here too.
    Unrelated,
}

/// A source as it was first stored.
pub struct OriginalSource {
    pub finding: Arc<RawFinding>,
    pub run: RunId,
    pub started_at: i64,
    /// That run's change, with only the finding's own file.
    pub change: Change,
}

/// Reads earlier runs. The store implements this, which keeps I/O out of this module.
pub trait StoredRuns {
    type Error;

    fn stored_review(&self, run: &RunId) -> Result<Review, Self::Error>;
    fn stored_change(&self, run: &RunId) -> Result<Change, Self::Error>;
    /// Returns a source as it was first stored, or `None` if it is an invalid record or the run
    /// that raised it was pruned.
    fn original_source(&self, source: &FindingId) -> Result<Option<OriginalSource>, Self::Error>;
}

/// What the carry-over needs to know of the new run.
pub struct CarryOverContext<'a> {
    /// The new run, which has no findings yet.
    pub current: &'a Review,
    pub contents: &'a dyn Contents,
    pub hasher: &'a CodeHasher,
    /// Returns a hash of the definitions that these hunks use, if those are known.
    pub dependency_hash: &'a dyn Fn(&[HunkId]) -> Option<String>,
    /// Whether an invalid record is part of a cached result that this run reuses.
    pub is_in_reused_result: &'a dyn Fn(&FindingId) -> bool,
    /// Applies the current mutes to a source, given the text of the lines that it cites.
    pub apply_mutes: &'a dyn Fn(&mut RawFinding, &str),
    pub track_record: &'a TrackRecord,
}

/// What a new run takes over.
#[derive(Default)]
pub struct CarryOver {
    /// The events that the run begins with.
    pub events: Vec<ReviewEvent>,
    /// Comments and seen marks for renamed files, each with its author if it has one.
    pub annotations: Vec<(Option<String>, Annotation)>,
    /// Sources that the series no longer needs. They come back only if their lines do.
    pub retired: Vec<FindingId>,
}

/// What has been collected from the earlier runs so far.
#[derive(Default)]
struct Collected {
    findings: Vec<CarriedFinding>,
    rejections: Vec<ReviewEvent>,
    /// Outstanding findings on lines that the current target leaves out.
    out_of_scope: Vec<(FindingId, Severity)>,
    retired: Vec<FindingId>,
    /// The sources that must not be carried again from another series.
    taken: HashSet<FindingId>,
}

impl CarryOverContext<'_> {
    pub fn carry_over<S: StoredRuns>(
        &self,
        ancestry: &Ancestry,
        stored: &S,
    ) -> Result<CarryOver, S::Error> {
        let mut follower = Follower::new(self, stored);
        let mut collected = Collected::default();
        let mut baseline = None;
        let mut annotations = None;
        for earlier in &ancestry.runs {
            if earlier.relation != Relation::SameSeries && !follower.is_worth_reading(earlier)? {
                continue;
            }
            let last = stored.stored_review(&earlier.run)?;
            self.collect_findings(earlier, &last, &mut follower, &mut collected)?;
            self.collect_rejections(earlier, &last, &mut collected);
            let has_collected = !collected.findings.is_empty() || !collected.rejections.is_empty();
            let is_baseline = match &ancestry.baseline {
                Some(run) => *run == earlier.run,
                None => baseline.is_none() && has_collected,
            };
            if is_baseline {
                baseline = Some(BaselineRun::new(&earlier.run, &self.tracer(&last)));
            }
            if ancestry.latest.as_ref() == Some(&earlier.run) {
                annotations = Some(renames::moved_annotations(&self.tracer(&last)));
            }
        }

        // These two runs are needed even if no finding comes from them.
        if baseline.is_none()
            && let Some(run) = &ancestry.baseline
        {
            let review = stored.stored_review(run)?;
            baseline = Some(BaselineRun::new(run, &self.tracer(&review)));
        }
        if annotations.is_none()
            && let Some(run) = &ancestry.latest
        {
            let review = stored.stored_review(run)?;
            annotations = Some(renames::moved_annotations(&self.tracer(&review)));
        }

        let retired = mem::take(&mut collected.retired);
        let events = match baseline {
            Some(baseline) => self.events(collected, &baseline),
            None => Vec::new(),
        };
        Ok(CarryOver {
            events,
            annotations: annotations.unwrap_or_default(),
            retired,
        })
    }

    fn tracer<'a>(&'a self, earlier: &'a Review) -> Tracer<'a> {
        Tracer {
            earlier,
            current: self.current,
            contents: self.contents,
        }
    }

    /// Collects the findings of `last`, which is the run that `earlier` names.
    fn collect_findings<S: StoredRuns>(
        &self,
        earlier: &EarlierRun,
        last: &Review,
        follower: &mut Follower<S>,
        collected: &mut Collected,
    ) -> Result<(), S::Error> {
        let is_same_series = earlier.relation == Relation::SameSeries;
        let listed: HashSet<&FindingId> = earlier.sources.iter().collect();
        let mut visited = HashSet::new();
        for id in &earlier.sources {
            let Some(finding) = last.findings.get(id) else {
                continue;
            };
            if !visited.insert(&finding.id) {
                continue;
            }
            let mut sources = Vec::new();
            for raw in &finding.sources {
                // From another series a finding comes whole, even if the store has found only one
                // of its sources.
                let is_wanted = if is_same_series {
                    listed.contains(&raw.id)
                } else {
                    !collected.taken.contains(&raw.id)
                };
                if is_wanted {
                    sources.push(follower.follow(raw, finding, last, earlier.relation)?);
                }
            }
            for part in places::divide(finding, sources, earlier.relation) {
                let ids = || part.sources.iter().map(FollowedSource::id);
                collected.taken.extend(ids());
                match self.decide(earlier, last, finding, &part) {
                    Disposition::Carried(carried) => collected.findings.push(*carried),
                    Disposition::OutOfScope if is_same_series && finding.is_outstanding() => {
                        let id = ids().next().unwrap_or_else(|| finding.id.clone());
                        collected.out_of_scope.push((id, finding.severity));
                    }
                    Disposition::Retired if is_same_series => collected.retired.extend(ids()),
                    Disposition::OutOfScope | Disposition::Retired | Disposition::Elsewhere => {}
                }
            }
        }
        Ok(())
    }

    fn collect_rejections(&self, earlier: &EarlierRun, last: &Review, collected: &mut Collected) {
        let listed: HashSet<&FindingId> = earlier.sources.iter().collect();
        for rejection in &last.findings.rejected {
            if !listed.contains(&rejection.id) {
                continue;
            }
            if let Some(rejection) = self.carry_rejection(rejection, last, earlier.relation) {
                collected
                    .rejections
                    .push(ReviewEvent::RejectionCarried { rejection });
            } else if earlier.relation == Relation::SameSeries && self.current.info.covers_series {
                collected.retired.push(rejection.id.clone());
            }
        }
    }

    fn events(&self, collected: Collected, baseline: &BaselineRun) -> Vec<ReviewEvent> {
        let mut panelists: Vec<Panelist> = Vec::new();
        for finding in &collected.findings {
            for panelist in finding.panelists.iter().chain(&finding.recheckers) {
                if panelists.iter().all(|known| known.name != panelist.name) {
                    panelists.push(panelist.clone());
                }
            }
        }
        let mut events = vec![ReviewEvent::SeriesContinued {
            baseline: Baseline {
                run: baseline.run.clone(),
                changed_hunks: baseline.changed_hunks(),
                earlier_panelists: panelists,
                out_of_scope: collected
                    .out_of_scope
                    .iter()
                    .map(|(id, _)| id.clone())
                    .collect(),
                out_of_scope_severities: collected.out_of_scope.into_iter().collect(),
            },
        }];
        for finding in duplicates::join(collected.findings) {
            events.extend(finding.into_events(baseline, self.track_record));
        }
        events.extend(collected.rejections);
        events
    }
}
