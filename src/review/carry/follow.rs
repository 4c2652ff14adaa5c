//! Follows one source from the run that raised it, and reads no more of that run than it must.

use std::collections::HashSet;
use std::sync::Arc;

use super::trace::{Site, Trace, Tracer};
use super::{Carrier, EarlierRun, Raised, Relation, StoredRuns};
use crate::model::{Finding, FindingId, HunkId, LineKind, Observation, RawFinding, Remedy, RunId};
use crate::redact::PLACEHOLDER;
use crate::review::Review;

/// A source, with what has become of its lines.
pub struct Followed {
    /// As it was raised.
    pub raw: Arc<RawFinding>,
    pub raised_at: i64,
    pub fingerprint: String,
    pub lines: String,
    pub trace: Trace,
    /// Whether its code is in the present change, by the standard of its run's relation.
    pub is_here: bool,
    /// Whether it was raised on another revision, of this target or of a part of it.
    pub is_revised: bool,
    /// Whether the present target may be leaving its code out. If not, code that it lacks has
    /// landed in its base.
    pub may_be_left_out: bool,
}

impl Followed {
    pub fn id(&self) -> FindingId {
        self.raw.id.clone()
    }

    /// Code that was edited in one revision and moved in another has nothing left of its first
    /// form. It can still be followed from the last run that had it.
    fn prefer_later_trace(&mut self, later: Self) {
        let (Trace::Same(site) | Trace::Altered(site)) = later.trace else {
            return;
        };
        if site.is_intact || self.trace.site().is_none() {
            self.trace = Trace::Altered(Site {
                is_intact: false,
                has_same_lines: false,
                ..site
            });
            self.is_here = later.is_here;
        }
    }
}

pub struct Follower<'a, S> {
    carrier: &'a Carrier<'a>,
    stored: &'a S,
    /// The last change that had to be read whole. Sources come in the order in which they were
    /// raised.
    whole: Option<(RunId, Review)>,
}

impl<'a, S: StoredRuns> Follower<'a, S> {
    pub fn new(carrier: &'a Carrier<'a>, stored: &'a S) -> Self {
        Self {
            carrier,
            stored,
            whole: None,
        }
    }

    /// Whether a run of another series is worth reading.
    pub fn may_take_any(&mut self, earlier: &EarlierRun) -> Result<bool, S::Error> {
        for source in &earlier.sources {
            let Some(raised) = self.stored.raised(source)? else {
                return Ok(true);
            };
            // One that has been carried may have been found by the lines that it had later.
            let may_have_moved =
                earlier.relation == Relation::Unrelated && raised.run != earlier.run;
            if may_have_moved || self.follow_raised(raised, &[], earlier.relation)?.is_here {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `raw` is a source of `finding` in the run `last`.
    pub fn follow(
        &mut self,
        raw: &Arc<RawFinding>,
        finding: &Finding,
        last: &Review,
        relation: Relation,
    ) -> Result<Followed, S::Error> {
        let from_last = || {
            followed(
                &self.carrier.tracer(last),
                raw,
                last.started_at,
                &fixes(raw, finding),
                relation,
            )
        };
        let Some(raised) = self.stored.raised(&raw.id)? else {
            return Ok(from_last());
        };
        // If this change has the code as that run last had it, the edits that led there are its own
        // history too.
        let has_grown_out_of_it = relation == Relation::Unrelated && from_last().is_here;
        let relation = if has_grown_out_of_it {
            Relation::Related
        } else {
            relation
        };
        let first = Arc::clone(&raised.finding);
        let mut source = self.follow_raised(raised, &fixes(&first, finding), relation)?;
        let has_lost_its_lines = match &source.trace {
            Trace::Same(_) | Trace::Fixed(Remedy::Applied, _) => false,
            Trace::Altered(site) => !site.has_same_lines,
            Trace::Fixed(..) | Trace::Outside => true,
        };
        if has_lost_its_lines && finding.fixed.is_none() && relation != Relation::Unrelated {
            source.prefer_later_trace(followed(
                &self.carrier.tracer(last),
                raw,
                last.started_at,
                &[],
                relation,
            ));
        }
        Ok(source)
    }

    fn follow_raised(
        &mut self,
        raised: Raised,
        fixes: &[&str],
        relation: Relation,
    ) -> Result<Followed, S::Error> {
        let Raised {
            finding,
            run,
            started_at,
            change,
        } = raised;
        let own_file = Review::of(&change);
        let nearby = followed(
            &self.carrier.tracer(&own_file),
            &finding,
            started_at,
            fixes,
            relation,
        );
        let has_stayed = nearby
            .trace
            .site()
            .is_some_and(|site| site.is_intact && site.place.path == finding.said.place.path);
        if has_stayed || relation == Relation::Unrelated {
            return Ok(nearby);
        }
        // To tell where lines have moved, it must be known which of the present ones are new.
        let whole = match self.whole.take() {
            Some((known, whole)) if known == run => whole,
            _ => Review::of(&self.stored.stored_change(&run)?),
        };
        let result = followed(
            &self.carrier.tracer(&whole),
            &finding,
            started_at,
            fixes,
            relation,
        );
        self.whole = Some((run, whole));
        Ok(result)
    }
}

/// The suggestions that would settle `raw`. A nit's suggestion does not settle the critical that it
/// was merged with.
fn fixes<'a>(raw: &'a RawFinding, finding: &'a Finding) -> Vec<&'a str> {
    let mut fixes = Vec::new();
    if finding
        .sources
        .iter()
        .all(|other| other.said.severity <= raw.said.severity)
    {
        fixes.extend(raw.said.suggestion.as_deref());
    }
    if finding.lead.id == raw.id {
        fixes.extend(finding.fix.as_deref());
    }
    fixes
}

fn followed(
    tracer: &Tracer,
    raw: &Arc<RawFinding>,
    raised_at: i64,
    fixes: &[&str],
    relation: Relation,
) -> Followed {
    let Tracer { then, now, .. } = tracer;
    let trace = tracer.trace(&raw.said, fixes);
    let is_here = match (&trace, relation) {
        (Trace::Same(site) | Trace::Altered(site), Relation::Unrelated) => {
            (matches!(trace, Trace::Same(_)) || is_same_work(tracer, &raw.said, site))
                && !is_copy(tracer, &raw.said, site)
                && !hides_other_values(tracer, &raw.said, site)
        }
        (_, Relation::Unrelated) => false,
        // Lines that are unchanged and outside the diff have landed in the base.
        _ => trace
            .site()
            .is_some_and(|site| site.is_intact || !site.has_same_lines),
    };
    Followed {
        raw: Arc::clone(raw),
        raised_at,
        fingerprint: then.fingerprint(&raw.said),
        lines: then.cited(&raw.said).join("\n"),
        trace,
        is_here,
        is_revised: then.info.revision != now.info.revision && tracer.has_whole_view(),
        may_be_left_out: !tracer.has_whole_view() || then.info.base == now.info.base,
    }
}

/// What was found in a file stays with that file for as long as it is there.
fn is_copy(tracer: &Tracer, said: &Observation, site: &Site) -> bool {
    let has_original = || {
        tracer
            .contents
            .untouched(&said.place.path)
            .is_some_and(|text| !text.text.is_empty())
    };
    !is_same_file(tracer, said, site) && has_original()
}

/// Two lines that give different secrets to one name look the same once they are redacted.
fn hides_other_values(tracer: &Tracer, said: &Observation, site: &Site) -> bool {
    let before = hidden_lines(tracer.then, &said.hunks);
    let cites_a_secret = tracer
        .then
        .cited(said)
        .iter()
        .any(|line| line.contains(PLACEHOLDER));
    cites_a_secret
        && !before.is_empty()
        && before.is_disjoint(&hidden_lines(tracer.now, &site.hunks))
}

fn hidden_lines<'a>(review: &'a Review, hunks: &[HunkId]) -> HashSet<&'a str> {
    let files = hunks
        .iter()
        .filter_map(|id| review.index.number(*id))
        .map(|hunk| review.index.file(hunk));
    let lines = files
        .flat_map(|file| &file.hidden)
        .filter(|line| hunks.contains(&line.hunk));
    lines.map(|line| line.digest.as_str()).collect()
}

/// Whether the hunks at `site` make at least half of the edits that the finding's hunks made.
fn is_same_work(tracer: &Tracer, said: &Observation, site: &Site) -> bool {
    let before = changed_lines(tracer.then, &said.hunks);
    let shared = before
        .intersection(&changed_lines(tracer.now, &site.hunks))
        .count();
    2 * shared >= before.len().max(1)
}

fn is_same_file(tracer: &Tracer, said: &Observation, site: &Site) -> bool {
    let index = &tracer.now.index;
    let file = site
        .hunks
        .first()
        .and_then(|hunk| index.number(*hunk))
        .map(|hunk| index.file(hunk));
    file.is_some_and(|file| file.path == said.place.path || file.former_path() == said.place.path)
}

/// Without the lines that any code may have, such as a lone bracket.
fn changed_lines<'a>(review: &'a Review, hunks: &[HunkId]) -> HashSet<(char, &'a str)> {
    let numbers = hunks.iter().filter_map(|id| review.index.number(*id));
    let lines = numbers.flat_map(|hunk| review.index.hunk(hunk).lines());
    let telling = lines.filter(|line| line.kind != LineKind::Context && line.text.trim().len() > 3);
    telling
        .map(|line| (line.kind.marker(), line.text.trim()))
        .collect()
}
