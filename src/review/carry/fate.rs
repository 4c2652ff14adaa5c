//! Decides what the present revision has done about one finding, from what has become of the lines
//! of its sources.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::baseline::Baseline;
use super::follow::Followed;
use super::trace::{Site, Trace, is_same_hunk};
use super::{Carrier, EarlierRun, Relation, seats_behind};
use crate::model::{
    Fate, Finding, FindingId, History, HunkId, Mark, Past, RawFinding, Remedy, ReviewEvent, RunId,
    Seat, Transcript,
};
use crate::review::cited::short_hash;
use crate::review::confidence::group;
use crate::review::{Experience, Review};

pub enum Verdict {
    Carried(Box<CarriedFinding>),
    /// The present target is narrower than the one that it was raised on.
    LeftOut,
    /// It is no part of this change, and may be part of another in the same series.
    Elsewhere,
    /// No later run of the series will need it.
    Retired,
}

pub struct CarriedFinding {
    /// The run that it comes from.
    pub from: RunId,
    pub is_from_same_series: bool,
    /// Each at its present place. Their history is filled in last, once the baseline is known.
    pub sources: Vec<(Arc<RawFinding>, Past)>,
    pub lead: Arc<RawFinding>,
    pub fate: Fate,
    /// When the first source was raised.
    pub raised_at: i64,
    /// Whether all its hunks are as they were then.
    pub is_unchanged: bool,
    pub seats: Vec<Seat>,
    /// Those who have said that it is fixed.
    pub recheckers: Vec<Seat>,
    pub debates: Vec<Transcript>,
}

impl Carrier<'_> {
    /// `sources` are those of `finding` that the run `last` hands on.
    pub(super) fn verdict(
        &self,
        earlier: &EarlierRun,
        last: &Review,
        finding: &Finding,
        sources: &[Followed],
    ) -> Verdict {
        let Some(first) = sources.first() else {
            return Verdict::Elsewhere;
        };
        let seats = seats_behind(last, finding);
        // Another bot's comment is on the forge for as long as it holds.
        if finding.mark.is_none() && !seats.is_empty() && seats.iter().all(Seat::is_bot) {
            return Verdict::Retired;
        }
        let lead = sources
            .iter()
            .find(|source| source.raw.id == finding.lead.id)
            .unwrap_or(first);
        let lead_first = || std::iter::once(lead).chain(sources);
        let applied =
            lead_first().find(|source| matches!(source.trace, Trace::Fixed(Remedy::Applied, _)));
        let main_site = match applied {
            Some(source) => source.trace.site(),
            None => lead_first().find_map(|source| source.trace.site()),
        };
        if applied.is_none()
            && main_site.is_none()
            && sources.iter().any(|source| source.trace == Trace::Outside)
        {
            return match (first.may_be_left_out, self.now.info.is_whole) {
                (true, _) => Verdict::LeftOut,
                (false, true) => Verdict::Retired,
                (false, false) => Verdict::Elsewhere,
            };
        }

        let sites: Vec<Option<Site>> = sources
            .iter()
            .map(|source| site_beside(source, main_site))
            .collect();
        let is_unchanged = sources
            .iter()
            .all(|source| matches!(source.trace, Trace::Same(_)));
        let is_as_last = self.is_as_last(last, finding, sources, &sites);
        let is_as_raised = is_unchanged
            && sources
                .iter()
                .zip(&sites)
                .all(|(source, site)| self.has_same_surroundings(&source.raw, site));
        let said_fixed_by = if is_as_last && applied.is_none() {
            finding.said_fixed_by.clone()
        } else {
            Vec::new()
        };
        let fate = if applied.is_some() {
            Fate::Fixed(Remedy::Applied)
        } else if main_site.is_none() {
            Fate::Fixed(Remedy::Reverted)
        } else if is_as_last && finding.fixed == Some(Remedy::Rechecked) {
            Fate::Fixed(Remedy::Rechecked)
        } else if !said_fixed_by.is_empty() {
            Fate::InDoubt
        } else if is_as_raised || is_as_last && finding.fixed.is_none() && !finding.is_in_doubt {
            Fate::Stands
        } else if finding.is_refuted
            && !finding.is_weakened_critical
            && !finding.mark.is_some_and(Mark::upholds)
        {
            // What refuted it was said of other code, and the review of the new code is free to
            // raise it again.
            return Verdict::Retired;
        } else {
            Fate::InDoubt
        };

        let mut placed = Vec::new();
        for (source, site) in sources.iter().zip(&sites) {
            let raw = self.placed(source, site.as_ref(), last, fate);
            let stood_on = lines_stood_on(source, last, finding);
            let past = Past {
                fate,
                history: History::Carried,
                was_fixed_since: false,
                was_fixed_last: finding.fixed.is_some(),
                fingerprint: source.fingerprint.clone(),
                lines: source.lines.clone(),
                is_revised: source.is_revised,
                has_same_lines: site.as_ref().is_some_and(|site| site.has_same_lines)
                    || stood_on.contains(&hash_without_spaces(&self.now.cited(&raw.said).concat())),
                stood_on,
                said_fixed_by: said_fixed_by.clone(),
            };
            placed.push((Arc::new(raw), past));
        }
        let placed_lead = placed
            .iter()
            .find(|(raw, _)| raw.id == lead.raw.id)
            .unwrap_or(&placed[0]);
        let fix_still_fits =
            applied.is_none() && lead.trace.site().is_some_and(|site| site.is_intact);
        Verdict::Carried(Box::new(CarriedFinding {
            from: earlier.run.clone(),
            is_from_same_series: earlier.relation == Relation::SameSeries,
            lead: Arc::clone(&placed_lead.0),
            fate,
            raised_at: sources
                .iter()
                .map(|source| source.raised_at)
                .min()
                .unwrap_or(first.raised_at),
            is_unchanged,
            seats,
            recheckers: last
                .roster
                .known()
                .filter(|seat| said_fixed_by.contains(&seat.name))
                .cloned()
                .collect(),
            debates: transcript(last, finding, sources, fix_still_fits)
                .into_iter()
                .collect(),
            sources: placed,
        }))
    }

    /// Whether its hunks, and the definitions that they use, are as they were in the run `last`.
    fn is_as_last(
        &self,
        last: &Review,
        finding: &Finding,
        sources: &[Followed],
        sites: &[Option<Site>],
    ) -> bool {
        let before = hunk_numbers(last, finding.hunks.iter());
        let after = hunk_numbers(
            self.now,
            sites.iter().flatten().flat_map(|site| &site.hunks),
        );
        let is_same = |(before, after): (&usize, &usize)| {
            let before = (&**last.index.file(*before), last.index.hunk(*before));
            is_same_hunk(
                before,
                (self.now.index.file(*after), self.now.index.hunk(*after)),
            )
        };
        let has_same_surroundings = |(source, site): (&Followed, &Option<Site>)| {
            last.findings
                .raw(&source.raw.id)
                .is_none_or(|raw| self.has_same_surroundings(raw, site))
        };
        before.len() == after.len()
            && before.iter().zip(&after).all(is_same)
            && sources.iter().zip(sites).all(has_same_surroundings)
    }

    fn has_same_surroundings(&self, raw: &RawFinding, site: &Option<Site>) -> bool {
        match (
            &raw.surroundings,
            site.as_ref()
                .and_then(|site| (self.surroundings)(&site.hunks)),
        ) {
            (Some(then), Some(now)) => *then == now,
            _ => true,
        }
    }

    /// The source as this run has it.
    fn placed(
        &self,
        source: &Followed,
        site: Option<&Site>,
        last: &Review,
        fate: Fate,
    ) -> RawFinding {
        let mut raw = RawFinding::clone(&source.raw);
        let as_last = last.findings.raw(&raw.id).unwrap_or(&source.raw);
        if fate == Fate::Fixed(Remedy::Applied) || !site.is_some_and(|site| site.is_intact) {
            raw.said.suggestion = None;
        }
        raw.said.hunks.clear();
        if let Some(site) = site {
            raw.said.place = site.place.clone();
            raw.said.hunks.clone_from(&site.hunks);
        }
        raw.surroundings =
            (self.surroundings)(&raw.said.hunks).or_else(|| as_last.surroundings.clone());
        raw.code = match fate {
            // Its code has gone, and it is shown with the mark that it had.
            Fate::Fixed(Remedy::Applied | Remedy::Reverted) => as_last.code.clone(),
            _ => self.hasher.hash(self.now, self.contents, &raw.said),
        };
        let lines = self.now.cited(&raw.said).join("\n");
        (self.mute)(&mut raw, &lines);
        raw
    }
}

impl CarriedFinding {
    pub fn events(self, baseline: &Baseline, experience: &Experience) -> Vec<ReviewEvent> {
        let ids: Vec<&FindingId> = self.sources.iter().map(|(raw, _)| &raw.id).collect();
        let was_fixed_since = ids.iter().any(|id| baseline.had_as_fixed(id));
        let is_older = self.is_from_same_series && self.raised_at <= baseline.started_at;
        let is_edited = self
            .sources
            .iter()
            .any(|(raw, _)| raw.said.hunks.iter().any(|hunk| baseline.lacks(*hunk)));
        let history = if !is_older && !ids.iter().any(|id| baseline.had(id)) {
            History::New
        } else if is_edited && (!self.is_unchanged || was_fixed_since) {
            History::Unaddressed
        } else {
            History::Carried
        };

        let raws: Vec<&RawFinding> = self.sources.iter().map(|(raw, _)| &**raw).collect();
        let group = group(&self.lead, &raws, &self.seats, experience);
        let mut events = Vec::new();
        for (finding, past) in self.sources {
            let past = Past {
                fate: self.fate,
                history,
                was_fixed_since,
                ..past
            };
            events.push(ReviewEvent::FindingCarried { finding, past });
        }
        events.push(ReviewEvent::FindingsGrouped {
            groups: vec![group],
        });
        for debate in self.debates {
            events.push(ReviewEvent::DebateCarried {
                debate: Box::new(debate),
            });
        }
        events
    }
}

/// Hashes of each version of its lines on which a source was raised, or stood at the end of a run.
fn lines_stood_on(source: &Followed, last: &Review, finding: &Finding) -> BTreeSet<String> {
    let mut versions = last
        .findings
        .past(&source.raw.id)
        .map(|past| past.stood_on.clone())
        .unwrap_or_default();
    versions.insert(hash_without_spaces(&source.lines));
    if finding.fixed.is_none()
        && !finding.is_in_doubt
        && let Some(raw) = last.findings.raw(&source.raw.id)
    {
        versions.insert(hash_without_spaces(&last.cited(&raw.said).concat()));
    }
    versions
}

fn hash_without_spaces(lines: &str) -> String {
    short_hash(&lines.split_whitespace().collect::<String>())
}

/// The sources of a finding stay together. One that has no place in the file of `main_site` goes
/// there.
fn site_beside(source: &Followed, main_site: Option<&Site>) -> Option<Site> {
    let main_site = main_site?;
    match source.trace.site() {
        Some(own) if own.place.distance(&main_site.place).is_some() => Some(own.clone()),
        _ => Some(Site {
            is_intact: false,
            has_same_lines: false,
            ..main_site.clone()
        }),
    }
}

fn transcript(
    last: &Review,
    finding: &Finding,
    sources: &[Followed],
    fix_still_fits: bool,
) -> Option<Transcript> {
    let mut transcript = last.debate_of(finding)?.transcript();
    if !fix_still_fits {
        for ruling in transcript
            .steps
            .iter_mut()
            .filter_map(|(.., ruling)| ruling.as_mut())
        {
            ruling.suggestion = None;
        }
    }
    sources
        .iter()
        .any(|source| source.raw.id == transcript.lead)
        .then_some(transcript)
}

fn hunk_numbers<'a>(review: &Review, hunks: impl Iterator<Item = &'a HunkId>) -> BTreeSet<usize> {
    hunks.filter_map(|id| review.index.number(*id)).collect()
}
