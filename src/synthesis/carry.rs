//! Brings the findings of a series' earlier runs into a new one, so that each run is whole in itself.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Review;
use super::confidence::group;
use super::experience::Experience;
use super::trace::{Contents, Site, Trace, Tracer};
use crate::contract::*;

/// The earlier runs that matter, and where in them each source is.
pub struct Ancestry {
    /// Oldest first.
    pub runs: Vec<Review>,
    /// For each source, the positions of the run that raised it and of the last that had it.
    pub sources: HashMap<FindingId, (usize, usize)>,
    /// The position of the run to compare with.
    pub baseline: usize,
}

pub struct Carrier<'a> {
    pub ancestry: &'a Ancestry,
    pub now: &'a Review,
    pub contents: &'a dyn Contents,
    pub surroundings: &'a dyn Fn(&[HunkId]) -> Option<String>,
    /// Whether a rejected finding is part of a reading that this run reuses.
    pub is_needed: &'a dyn Fn(&FindingId) -> bool,
    /// Gives a source that cites these lines the mutes that hold today.
    pub mute: &'a dyn Fn(&mut RawFinding, &str),
    pub experience: &'a Experience,
}

/// A source, with the run that raised it and what it said there.
struct Followed<'a> {
    position: usize,
    raw: &'a RawFinding,
    trace: Trace,
}

impl Carrier<'_> {
    pub fn events(&self) -> Vec<ReviewEvent> {
        let baseline = &self.ancestry.runs[self.ancestry.baseline];
        let Some(run) = baseline.run.clone() else { return Vec::new() };
        let mut since = Since { run, changed: self.changed(), raisers: Vec::new(), outside: Vec::new() };
        let (mut events, changed) = (Vec::new(), since.changed.iter().copied().collect());
        for (position, last) in self.ancestry.runs.iter().enumerate() {
            for finding in last.findings.ranked() {
                let sources: Vec<Followed> =
                    finding.sources.iter().filter_map(|raw| self.follow(finding, raw, position)).collect();
                let seats: Vec<Seat> = last
                    .roster
                    .known()
                    .filter(|seat| finding.backers.contains_key(&seat.name) || finding.is_from(&seat.name))
                    .cloned()
                    .collect();
                // Another bot's comment is on the forge for as long as it holds.
                if sources.is_empty() || finding.mark.is_none() && seats.iter().all(Seat::is_bot) {
                    continue;
                }
                match self.carried(last, finding, &sources, &seats, &changed) {
                    Some(carried) => events.extend(carried),
                    None if finding.is_standing() && self.is_narrower(sources[0].position) => {
                        since.outside.push(finding.id.clone())
                    }
                    None => {}
                }
                since.raisers.retain(|known| seats.iter().all(|seat| seat.name != known.name));
                since.raisers.extend(seats);
            }
            events.extend(last.findings.rejected.iter().filter_map(|rejection| self.rejection(rejection, position)));
        }
        std::iter::once(ReviewEvent::Continued { since }).chain(events).collect()
    }

    /// Seen marks and comments for the files that have got another name, each after its author.
    pub fn annotations(&self) -> Vec<(Option<&str>, Annotation)> {
        let Some(last) = self.ancestry.runs.last() else { return Vec::new() };
        let (tracer, mut annotations) = (self.tracer(self.ancestry.runs.len() - 1), Vec::new());
        for file in last
            .index
            .files()
            .iter()
            .filter(|file| file.hunks.iter().all(|hunk| self.now.index.number(hunk.id).is_none()))
        {
            let Some(renamed) = tracer.successor(file).filter(|now| now.path != file.path) else { continue };
            let seen = file.hunks.iter().filter(|hunk| last.said.seen.contains(&hunk.id));
            let hunks = tracer.equals(file, &seen.collect::<Vec<_>>());
            annotations.extend((!hunks.is_empty()).then_some((None, Annotation::Seen { hunks, seen: true })));
            for placed in last.said.comments.values().filter(|placed| placed.place.path == file.path) {
                let mut comment = placed.comment.clone();
                comment.later_paths.push(renamed.path.clone());
                annotations.push((Some(&*placed.author), Annotation::Comment(comment)));
            }
        }
        annotations
    }

    fn tracer(&self, position: usize) -> Tracer<'_> {
        Tracer { then: &self.ancestry.runs[position], now: self.now, contents: self.contents }
    }

    /// Otherwise what this run lacks has landed in its base.
    fn is_narrower(&self, position: usize) -> bool {
        !self.tracer(position).has_whole_view() || self.ancestry.runs[position].info.base == self.now.info.base
    }

    fn changed(&self) -> Vec<HunkId> {
        let (tracer, index) = (self.tracer(self.ancestry.baseline), &self.now.index);
        let kept = |file: &Arc<FileDiff>| {
            let (same, gone): (Vec<_>, Vec<_>) = file.hunks.iter().partition(|hunk| index.number(hunk.id).is_some());
            [same.iter().map(|hunk| hunk.id).collect(), tracer.equals(file, &gone)].concat()
        };
        let kept: HashSet<HunkId> = tracer.then.index.files().iter().flat_map(kept).collect();
        index.all().map(|hunk| index.hunk(hunk).id).filter(|id| !kept.contains(id)).collect()
    }

    /// None unless `last` is the latest run that had it.
    fn follow(&self, finding: &Finding, raw: &RawFinding, last: usize) -> Option<Followed<'_>> {
        let (position, _) = *self.ancestry.sources.get(&raw.id).filter(|(_, own)| *own == last)?;
        let raw = self.ancestry.runs[position].findings.raw(&raw.id)?;
        // A nit's suggestion does not settle the critical that it was merged with.
        let own = raw
            .said
            .suggestion
            .as_deref()
            .filter(|_| finding.sources.iter().all(|other| other.said.severity <= raw.said.severity));
        let fixes: Vec<&str> =
            own.into_iter().chain(finding.fix.as_deref().filter(|_| finding.lead.id == raw.id)).collect();
        Some(Followed { position, raw, trace: self.tracer(position).trace(&raw.said, &fixes) })
    }

    /// None if it has no part in this run.
    fn carried(
        &self,
        last: &Review,
        finding: &Finding,
        sources: &[Followed],
        seats: &[Seat],
        changed: &HashSet<HunkId>,
    ) -> Option<Vec<ReviewEvent>> {
        let lead = sources.iter().find(|source| source.raw.id == finding.lead.id).unwrap_or(&sources[0]);
        let in_order = || std::iter::once(lead).chain(sources);
        let applied = in_order().find(|source| matches!(source.trace, Trace::Fixed(Remedy::Applied, _)));
        let anchor = applied.or_else(|| in_order().find(|source| source.site().is_some())).and_then(Followed::site);
        let site_of = |source: &Followed| {
            let is_beside = |own: &&Site| anchor.is_some_and(|anchor| anchor.place.distance(&own.place).is_some());
            source
                .site()
                .filter(is_beside)
                .cloned()
                .or(anchor.map(|anchor| Site { is_intact: false, ..anchor.clone() }))
        };
        let hunks: Vec<HunkId> = sources.iter().filter_map(site_of).flat_map(|site| site.hunks).collect();
        let is_same = sources.iter().all(|source| matches!(source.trace, Trace::Same(_)));
        let is_stirred = |raw: &RawFinding| {
            let site = sources.iter().find(|source| source.raw.id == raw.id).and_then(site_of);
            let now = site.and_then(|site| (self.surroundings)(&site.hunks));
            raw.surroundings.as_ref().zip(now).is_some_and(|(then, now)| *then != now)
        };
        let is_as_last = bodies(last, &finding.hunks) == bodies(self.now, &hunks)
            && !finding.sources.iter().any(|raw| is_stirred(raw));
        let fate = match (applied, anchor) {
            (Some(_), _) => Fate::Fixed(Remedy::Applied),
            (_, None) if sources.iter().any(|source| source.trace == Trace::Outside) => return None,
            (_, None) => Fate::Fixed(Remedy::Reverted),
            _ if is_as_last && finding.fixed == Some(Remedy::Rechecked) => Fate::Fixed(Remedy::Rechecked),
            _ if is_as_last && finding.fixed.is_none() && !finding.is_in_doubt => Fate::Stands,
            _ if is_same && !sources.iter().any(|source| is_stirred(source.raw)) => Fate::Stands,
            // What refuted it was said of other code, and the review of the new code is free to raise it again.
            _ if finding.is_refuted && !finding.is_weakened_critical => return None,
            _ => Fate::InDoubt,
        };
        let baseline = &self.ancestry.runs[self.ancestry.baseline];
        let was_fixed_since = baseline.findings.get(&finding.id).is_some_and(|then| then.fixed.is_some());
        let history = match () {
            () if sources.iter().all(|source| source.position > self.ancestry.baseline) => History::New,
            () if (!is_same || was_fixed_since) && hunks.iter().any(|hunk| changed.contains(hunk)) => {
                History::Unaddressed
            }
            () => History::Carried,
        };
        let mut events = Vec::new();
        for source in sources {
            let (then, mut raw) = (&self.ancestry.runs[source.position], source.raw.clone());
            let past = Past {
                fate,
                history,
                was_fixed_since,
                was_fixed_last: finding.fixed.is_some(),
                fingerprint: then.fingerprint(&raw.said),
                lines: then.cited(&raw.said).join("\n"),
                is_revised: then.info.revision != self.now.info.revision
                    && self.tracer(source.position).has_whole_view(),
            };
            let site =
                site_of(source).unwrap_or(Site { place: raw.said.place.clone(), hunks: Vec::new(), is_intact: false });
            raw.said.suggestion.take_if(|_| !site.is_intact || applied.is_some());
            (raw.said.place, raw.said.hunks) = (site.place, site.hunks);
            raw.surroundings = (self.surroundings)(&raw.said.hunks)
                .or(last.findings.raw(&raw.id).and_then(|it| it.surroundings.clone()));
            let code = self.now.cited(&raw.said).join("\n");
            (self.mute)(&mut raw, &code);
            events.push(ReviewEvent::FindingCarried { finding: Arc::new(raw), past });
        }
        let raws: Vec<&RawFinding> = sources.iter().map(|source| source.raw).collect();
        events.push(ReviewEvent::FindingsGrouped { groups: vec![group(lead.raw, &raws, seats, self.experience)] });
        if let Some(mut debate) = last.debate_of(finding).map(super::debates::Debate::transcript) {
            let fits = applied.is_none() && lead.site().is_some_and(|site| site.is_intact);
            debate
                .steps
                .iter_mut()
                .flat_map(|(.., ruling)| ruling)
                .for_each(|ruling| drop(ruling.suggestion.take_if(|_| !fits)));
            events.push(ReviewEvent::DebateCarried { debate: Box::new(debate) });
        }
        Some(events)
    }

    /// It goes with the reading that it is part of. A critical waits for a person for as long as its hunk is there.
    fn rejection(&self, rejection: &Rejection, last: usize) -> Option<ReviewEvent> {
        let (position, _) = *self.ancestry.sources.get(&rejection.id).filter(|(_, own)| *own == last)?;
        let (then, tracer) = (&self.ancestry.runs[position], self.tracer(position));
        let mut rejection = Rejection::clone(then.findings.rejected.iter().find(|own| own.id == rejection.id)?);
        rejection.fault.hunks = {
            let (index, hunks) = (&tracer.then.index, rejection.fault.hunks.iter());
            let numbers = hunks.filter_map(|hunk| index.number(*hunk));
            numbers.flat_map(|hunk| tracer.equals(index.file(hunk), &[index.hunk(hunk)])).collect()
        };
        let holds = !rejection.fault.hunks.is_empty()
            && (rejection.fault.severity == Severity::Critical || (self.is_needed)(&rejection.id));
        holds.then(|| ReviewEvent::RejectionCarried { rejection: Arc::new(rejection) })
    }
}

impl Followed<'_> {
    fn site(&self) -> Option<&Site> {
        match &self.trace {
            Trace::Same(site) | Trace::Altered(site) => Some(site),
            Trace::Fixed(_, site) => site.as_ref(),
            Trace::Outside => None,
        }
    }
}

fn bodies<'a>(review: &'a Review, hunks: &[HunkId]) -> Vec<&'a str> {
    let numbers = hunks.iter().filter_map(|id| review.index.number(*id));
    numbers.map(|hunk| (hunk, &*review.index.hunk(hunk).body)).collect::<BTreeMap<_, _>>().into_values().collect()
}
