//! Brings the findings of earlier runs into a new one, so that each run is whole in itself.
//!
//! A finding belongs to its code, so it can come from any run in the repository. There may be
//! hundreds of those. They are read one at a time, and of the run that raised a finding usually
//! only one file is read.

mod baseline;
mod duplicates;
mod fate;
mod follow;
mod rejections;
mod renames;
mod trace;

use std::collections::HashSet;
use std::sync::Arc;

use self::baseline::Baseline;
use self::fate::{CarriedFinding, Verdict};
use self::follow::{Followed, Follower};
use self::trace::Tracer;
use super::{CodeHasher, Experience, Review};
use crate::change::Contents;
use crate::model::{
    Annotation, Change, Finding, FindingId, HunkId, RawFinding, ReviewEvent, RunId, Seat, Since,
};

/// The earlier runs that matter to a new one.
#[derive(Default)]
pub struct Ancestry {
    /// Those of the same series come first, then the related ones. No source is listed twice.
    pub runs: Vec<EarlierRun>,
    /// The run to compare with. Without one, it is the first that hands on a finding.
    pub baseline: Option<RunId>,
    /// The run whose comments and seen marks follow a renamed file.
    pub latest: Option<RunId>,
}

pub struct EarlierRun {
    pub run: RunId,
    pub relation: Relation,
    /// The sources and rejected records that this run was the last to have, in the order in which
    /// they were raised.
    pub sources: Vec<FindingId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It is in the same series, so it also matters that a finding's code has gone.
    SameSeries,
    /// The present work grew out of it, so a finding is followed through edits.
    Related,
    /// It only has a line in common. A finding is taken over if most of its hunk is here too.
    Unrelated,
}

/// A source as it was first stored.
pub struct Raised {
    pub finding: Arc<RawFinding>,
    pub run: RunId,
    pub started_at: i64,
    /// That run's change, with only the finding's own file.
    pub change: Change,
}

pub trait StoredRuns {
    type Error;

    fn stored_review(&self, run: &RunId) -> Result<Review, Self::Error>;
    fn stored_change(&self, run: &RunId) -> Result<Change, Self::Error>;
    /// None for a rejected record, and if the run that raised it was pruned.
    fn raised(&self, source: &FindingId) -> Result<Option<Raised>, Self::Error>;
}

pub struct Carrier<'a> {
    pub now: &'a Review,
    pub contents: &'a dyn Contents,
    pub hasher: &'a CodeHasher,
    pub surroundings: &'a dyn Fn(&[HunkId]) -> Option<String>,
    /// Whether a rejected record is part of a cached result that this run reuses.
    pub is_needed: &'a dyn Fn(&FindingId) -> bool,
    /// Gives a source that cites these lines the mutes that hold today.
    pub mute: &'a dyn Fn(&mut RawFinding, &str),
    pub experience: &'a Experience,
}

#[derive(Default)]
pub struct CarryOver {
    pub events: Vec<ReviewEvent>,
    /// Comments and seen marks for renamed files, each with its author if it has one.
    pub annotations: Vec<(Option<String>, Annotation)>,
    /// Sources that the series has no more use for. They come back only if their lines do.
    pub retired: Vec<FindingId>,
}

/// What has been gathered from the earlier runs so far.
#[derive(Default)]
struct Gathered {
    findings: Vec<CarriedFinding>,
    rejections: Vec<ReviewEvent>,
    outside: Vec<FindingId>,
    retired: Vec<FindingId>,
    /// The sources that another series must not hand on again.
    taken: HashSet<FindingId>,
}

impl Carrier<'_> {
    pub fn carry<S: StoredRuns>(
        &self,
        ancestry: &Ancestry,
        stored: &S,
    ) -> Result<CarryOver, S::Error> {
        let mut follower = Follower::new(self, stored);
        let mut gathered = Gathered::default();
        let mut baseline = None;
        let mut annotations = None;
        for earlier in &ancestry.runs {
            if earlier.relation != Relation::SameSeries && !follower.may_take_any(earlier)? {
                continue;
            }
            let last = stored.stored_review(&earlier.run)?;
            self.gather(earlier, &last, &mut follower, &mut gathered)?;
            let is_baseline = match &ancestry.baseline {
                Some(run) => *run == earlier.run,
                None => {
                    baseline.is_none()
                        && !(gathered.findings.is_empty() && gathered.rejections.is_empty())
                }
            };
            if is_baseline {
                baseline = Some(Baseline::new(&earlier.run, &self.tracer(&last)));
            }
            if ancestry.latest.as_ref() == Some(&earlier.run) {
                annotations = Some(renames::annotations(&self.tracer(&last)));
            }
        }
        if let (None, Some(run)) = (&baseline, &ancestry.baseline) {
            baseline = Some(Baseline::new(
                run,
                &self.tracer(&stored.stored_review(run)?),
            ));
        }
        if let (None, Some(run)) = (&annotations, &ancestry.latest) {
            annotations = Some(renames::annotations(
                &self.tracer(&stored.stored_review(run)?),
            ));
        }
        let retired = std::mem::take(&mut gathered.retired);
        let events = baseline
            .map(|baseline| self.events(gathered, &baseline))
            .unwrap_or_default();
        Ok(CarryOver {
            events,
            annotations: annotations.unwrap_or_default(),
            retired,
        })
    }

    fn tracer<'a>(&'a self, then: &'a Review) -> Tracer<'a> {
        Tracer {
            then,
            now: self.now,
            contents: self.contents,
        }
    }

    /// Adds what `last`, which is the run that `earlier` names, hands on.
    fn gather<S: StoredRuns>(
        &self,
        earlier: &EarlierRun,
        last: &Review,
        follower: &mut Follower<S>,
        gathered: &mut Gathered,
    ) -> Result<(), S::Error> {
        let is_own = earlier.relation == Relation::SameSeries;
        let listed: HashSet<&FindingId> = earlier.sources.iter().collect();
        let mut done = HashSet::new();
        for finding in earlier
            .sources
            .iter()
            .filter_map(|source| last.findings.get(source))
        {
            if !done.insert(&finding.id) {
                continue;
            }
            let mut sources = Vec::new();
            for raw in &finding.sources {
                // From another series a finding comes whole, even if the store has found only one
                // of its sources.
                if listed.contains(&raw.id) && is_own
                    || !is_own && !gathered.taken.contains(&raw.id)
                {
                    sources.push(follower.follow(raw, finding, last, earlier.relation)?);
                }
            }
            if !is_own && !sources.iter().any(|source| source.is_here) {
                continue;
            }
            gathered.taken.extend(sources.iter().map(Followed::id));
            match self.verdict(earlier, last, finding, &sources) {
                Verdict::Carried(carried) => gathered.findings.push(*carried),
                Verdict::LeftOut if is_own && finding.is_standing() => {
                    gathered.outside.push(finding.id.clone())
                }
                Verdict::Retired if is_own => {
                    gathered.retired.extend(sources.iter().map(Followed::id))
                }
                Verdict::LeftOut | Verdict::Retired | Verdict::Elsewhere => {}
            }
        }
        for rejection in last
            .findings
            .rejected
            .iter()
            .filter(|rejection| listed.contains(&rejection.id))
        {
            match self.carry_rejection(rejection, last, earlier.relation) {
                Some(rejection) => gathered
                    .rejections
                    .push(ReviewEvent::RejectionCarried { rejection }),
                None if is_own && self.now.info.is_whole => {
                    gathered.retired.push(rejection.id.clone())
                }
                None => {}
            }
        }
        Ok(())
    }

    fn events(&self, gathered: Gathered, baseline: &Baseline) -> Vec<ReviewEvent> {
        let mut raisers: Vec<Seat> = Vec::new();
        for seat in gathered
            .findings
            .iter()
            .flat_map(|finding| finding.seats.iter().chain(&finding.recheckers))
        {
            if raisers.iter().all(|known| known.name != seat.name) {
                raisers.push(seat.clone());
            }
        }
        let since = Since {
            run: baseline.run.clone(),
            changed: baseline.changed(),
            raisers,
            outside: gathered.outside,
        };
        let mut events = vec![ReviewEvent::Continued { since }];
        for finding in duplicates::join(gathered.findings) {
            events.extend(finding.events(baseline, self.experience));
        }
        events.extend(gathered.rejections);
        events
    }
}

/// The seats of `review` that have raised or backed `finding`.
fn seats_behind(review: &Review, finding: &Finding) -> Vec<Seat> {
    let is_behind =
        |seat: &&Seat| finding.backers.contains_key(&seat.name) || finding.is_from(&seat.name);
    review.roster.known().filter(is_behind).cloned().collect()
}
