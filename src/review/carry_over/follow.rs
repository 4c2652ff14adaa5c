//! Follows one source from the run that raised it to the current change, reading as little of that
//! run as possible.

use std::collections::HashSet;
use std::sync::Arc;

use super::site::Site;
use super::trace::{MIN_DISTINCTIVE_LINE_BYTES, Trace, Tracer};
use super::{CarryOverContext, EarlierRun, OriginalSource, Relation, StoredRuns};
use crate::model::{
    Finding, FindingDetails, FindingId, FixKind, HunkId, LineKind, RawFinding, RunId,
};
use crate::redact::PLACEHOLDER;
use crate::review::state::Review;

/// A source, with what happened to its lines.
pub struct FollowedSource {
    /// The source as it was first raised. The next three fields also date from then.
    pub raw: Arc<RawFinding>,
    pub raised_at: i64,
    pub fingerprint: String,
    pub lines: String,
    pub trace: Trace,
    /// Whether the source's code is in the current change. How close the match must be depends on
    /// the [`Relation`] of its run.
    pub is_in_change: bool,
    /// Whether it was raised on another revision, of this target or of a part of it.
    pub is_from_other_revision: bool,
    /// Whether the current target may exclude the source's code. If false, code that is missing
    /// from the target has been merged into its base.
    pub may_be_out_of_scope: bool,
}

impl FollowedSource {
    /// Traces `raw` from the earlier revision of `tracer`. `fixes` are the suggestions that would
    /// fix it.
    fn new(
        tracer: &Tracer,
        raw: &Arc<RawFinding>,
        raised_at: i64,
        fixes: &[&str],
        relation: Relation,
    ) -> Self {
        let Tracer {
            earlier, current, ..
        } = tracer;
        let trace = tracer.trace(&raw.details, fixes);
        let covers_earlier = tracer.covers_earlier_target();
        Self {
            raw: Arc::clone(raw),
            raised_at,
            fingerprint: earlier.fingerprint(&raw.details),
            lines: earlier.cited_lines(&raw.details).join("\n"),
            is_in_change: is_in_change(tracer, &raw.details, &trace, relation),
            trace,
            is_from_other_revision: earlier.info.revision != current.info.revision
                && covers_earlier,
            may_be_out_of_scope: !covers_earlier || earlier.info.base == current.info.base,
        }
    }

    pub fn id(&self) -> FindingId {
        self.raw.id.clone()
    }

    fn has_lost_its_lines(&self) -> bool {
        match &self.trace {
            Trace::Same(_) | Trace::Fixed(FixKind::Applied, _) => false,
            Trace::Altered(site) => !site.has_same_lines,
            Trace::Fixed(..) | Trace::Outside => true,
        }
    }

    /// Uses the trace from the last run if it is better. Code that was edited in one revision and
    /// moved in another cannot be traced from its original form, but can be from the last run.
    fn prefer_later_trace(&mut self, later: Self) {
        let (Trace::Same(site) | Trace::Altered(site)) = later.trace else {
            return;
        };
        if site.is_exact_match || self.trace.site().is_none() {
            self.trace = Trace::Altered(site.with_other_lines());
            self.is_in_change = later.is_in_change;
        }
    }
}

pub struct Follower<'a, S> {
    context: &'a CarryOverContext<'a>,
    stored: &'a S,
    /// The last change that had to be read in full. Caching one is enough, because sources come in
    /// the order in which they were raised.
    last_full_change: Option<(RunId, Review)>,
}

impl<'a, S: StoredRuns> Follower<'a, S> {
    pub fn new(context: &'a CarryOverContext<'a>, stored: &'a S) -> Self {
        Self {
            context,
            stored,
            last_full_change: None,
        }
    }

    /// Whether a run of another series may have a finding on the current change.
    pub fn is_worth_reading(&mut self, earlier: &EarlierRun) -> Result<bool, S::Error> {
        for source in &earlier.sources {
            let Some(original) = self.stored.original_source(source)? else {
                return Ok(true);
            };
            // A source that was carried may have matched on the lines that it had in a later run.
            let may_have_moved =
                earlier.relation == Relation::Unrelated && original.run != earlier.run;
            if may_have_moved
                || self
                    .follow_original(original, &[], earlier.relation)?
                    .is_in_change
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Follows `raw`, which is a source of `finding` in the run `last`.
    pub fn follow(
        &mut self,
        raw: &Arc<RawFinding>,
        finding: &Finding,
        last: &Review,
        mut relation: Relation,
    ) -> Result<FollowedSource, S::Error> {
        let tracer = self.context.tracer(last);
        let from_last_run = |fixes: &[&str], relation: Relation| {
            FollowedSource::new(&tracer, raw, last.started_at, fixes, relation)
        };
        let Some(original) = self.stored.original_source(&raw.id)? else {
            return Ok(from_last_run(&fixes_for(raw, finding, last), relation));
        };
        // If this change contains the code as that run last saw it, the two share the edits that
        // led there, so they are related after all.
        if relation == Relation::Unrelated
            && from_last_run(&fixes_for(raw, finding, last), relation).is_in_change
        {
            relation = Relation::Related;
        }
        let as_raised = Arc::clone(&original.finding);
        let mut source =
            self.follow_original(original, &fixes_for(&as_raised, finding, last), relation)?;
        if source.has_lost_its_lines() && !finding.is_fixed() && relation != Relation::Unrelated {
            source.prefer_later_trace(from_last_run(&[], relation));
        }
        Ok(source)
    }

    fn follow_original(
        &mut self,
        original: OriginalSource,
        fixes: &[&str],
        relation: Relation,
    ) -> Result<FollowedSource, S::Error> {
        let context = self.context;
        let raw = &original.finding;
        let follow_from = |earlier: &Review| {
            FollowedSource::new(
                &context.tracer(earlier),
                raw,
                original.started_at,
                fixes,
                relation,
            )
        };
        let source = follow_from(&Review::from_change(&original.change));
        let site = source.trace.site();
        let has_stayed = site
            .is_some_and(|site| site.is_exact_match && site.place.path == raw.details.place.path);
        if has_stayed || relation == Relation::Unrelated {
            return Ok(source);
        }
        // Finding moved lines needs the whole earlier change, to know which current hunks are new.
        let full_change = match self.last_full_change.take() {
            Some((run, change)) if run == original.run => change,
            _ => Review::from_change(&self.stored.stored_change(&original.run)?),
        };
        let source = follow_from(&full_change);
        self.last_full_change = Some((original.run, full_change));
        Ok(source)
    }
}

/// The suggestions that would fix `raw`. A nit's suggestion does not fix the critical that it was
/// merged with, and neither does one that has failed the finding's test in the run `last`.
fn fixes_for<'a>(raw: &'a RawFinding, finding: &'a Finding, last: &Review) -> Vec<&'a str> {
    let mut fixes = Vec::new();
    let is_most_severe = finding
        .sources
        .iter()
        .all(|other| other.details.severity <= raw.details.severity);
    if is_most_severe && let Some(code) = &raw.details.suggestion {
        fixes.push(code.as_str());
    }
    if finding.lead.id == raw.id
        && let Some(code) = &finding.judge_suggestion
    {
        fixes.push(code.as_str());
    }
    for record in last.proofs.records_of(finding) {
        fixes.retain(|code| !record.withdraws(code));
    }
    fixes
}

/// Whether the code of a finding is in the current change. For an unrelated run, identical lines
/// are not enough, since they may match by chance.
fn is_in_change(
    tracer: &Tracer,
    details: &FindingDetails,
    trace: &Trace,
    relation: Relation,
) -> bool {
    if relation != Relation::Unrelated {
        // Lines that are unchanged and outside the diff have landed in the base.
        return trace
            .site()
            .is_some_and(|site| site.is_exact_match || !site.has_same_lines);
    }
    let site = match trace {
        Trace::Same(site) => site,
        Trace::Altered(site) if is_same_work(tracer, details, site) => site,
        Trace::Altered(_) | Trace::Fixed(..) | Trace::Outside => return false,
    };
    !is_copy(tracer, details, site) && !has_other_secrets(tracer, details, site)
}

/// Whether `site` is in a copy of the finding's file. What was found in a file stays with that file
/// for as long as it is there.
fn is_copy(tracer: &Tracer, details: &FindingDetails, site: &Site) -> bool {
    if is_same_file(tracer, details, site) {
        return false;
    }
    let original = tracer.contents.untouched(&details.place.path);
    original.is_some_and(|original| !original.text.is_empty())
}

fn is_same_file(tracer: &Tracer, details: &FindingDetails, site: &Site) -> bool {
    let index = &tracer.current.index;
    let Some(hunk) = site.hunks.first().and_then(|id| index.number(*id)) else {
        return false;
    };
    let file = index.file(hunk);
    file.path == details.place.path || file.base_path() == details.place.path
}

/// Whether the hunks at `site` hide different secrets than the finding's hunks did. Two lines that
/// assign different secrets to one name look the same once they are redacted.
fn has_other_secrets(tracer: &Tracer, details: &FindingDetails, site: &Site) -> bool {
    let before = redacted_digests(tracer.earlier, &details.hunks);
    let cited = tracer.earlier.cited_lines(details);
    cited.iter().any(|line| line.contains(PLACEHOLDER))
        && !before.is_empty()
        && before.is_disjoint(&redacted_digests(tracer.current, &site.hunks))
}

fn redacted_digests<'a>(review: &'a Review, hunks: &[HunkId]) -> HashSet<&'a str> {
    review
        .index
        .numbers(hunks)
        .flat_map(|hunk| &review.index.file(hunk).redacted_lines)
        .filter(|line| hunks.contains(&line.hunk))
        .map(|line| line.digest.as_str())
        .collect()
}

/// Whether the hunks at `site` make at least half of the edits that the finding's hunks made.
fn is_same_work(tracer: &Tracer, details: &FindingDetails, site: &Site) -> bool {
    let before = changed_lines(tracer.earlier, &details.hunks);
    let after = changed_lines(tracer.current, &site.hunks);
    2 * before.intersection(&after).count() >= before.len().max(1)
}

/// The distinctive lines that these hunks add or remove, each with its diff marker.
fn changed_lines<'a>(review: &'a Review, hunks: &[HunkId]) -> HashSet<(char, &'a str)> {
    review
        .index
        .numbers(hunks)
        .flat_map(|hunk| review.index.hunk(hunk).lines())
        .filter(|line| line.kind != LineKind::Context)
        .map(|line| (line.kind.marker(), line.text.trim()))
        .filter(|(_, text)| text.len() >= MIN_DISTINCTIVE_LINE_BYTES)
        .collect()
}
