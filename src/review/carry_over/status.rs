//! Decides what the current revision has done about one finding, from what happened to the lines of
//! its sources.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::carried::CarriedFinding;
use super::follow::FollowedSource;
use super::places::Part;
use super::proofs::carried_record;
use super::site::Site;
use super::trace::{Trace, is_same_hunk};
use super::{CarryOverContext, EarlierRun, Relation};
use crate::model::{
    CarriedStatus, CarryInfo, DebateTranscript, Finding, FixKind, History, Mark, Panelist,
    RawFinding,
};
use crate::review::code_hash::lines::short_hash;
use crate::review::state::Review;
use crate::syntax::{LanguageGroup, bare_lines};

/// More lines than this are compared only as a whole, since the work grows with their square.
const MAX_SEARCHED_LINES: usize = 100;

/// What is done with a finding of an earlier run.
pub enum Disposition {
    Carried(Box<CarriedFinding>),
    /// The current target is narrower than the one that it was raised on.
    OutOfScope,
    /// The finding is not part of this change, but may be part of another in the same series.
    Elsewhere,
    /// No later run of the series will need it.
    Retired,
}

/// What has happened to the code of a finding.
struct CodeState {
    /// Whether a suggestion for it has been applied.
    is_fix_applied: bool,
    /// Whether any of its sources has a place in the current change.
    has_site: bool,
    /// Whether its hunks, and the definitions that they use, are unchanged since it was raised.
    unchanged_since_raised: bool,
    /// Whether the same code is unchanged since the last run that had the finding.
    unchanged_since_last_run: bool,
}

impl CarryOverContext<'_> {
    /// Decides on one `part` of a `finding` of the run `last`.
    pub(super) fn decide(
        &self,
        earlier: &EarlierRun,
        last: &Review,
        finding: &Finding,
        part: &Part,
    ) -> Disposition {
        let sources = part.sources.as_slice();
        let Some(first) = sources.first() else {
            return Disposition::Elsewhere;
        };
        let panelists = supporting_panelists(last, finding);
        // Another bot's comment need not be carried: each run reads it from the forge again.
        if finding.mark.is_none() && !panelists.is_empty() && panelists.iter().all(Panelist::is_bot)
        {
            return Disposition::Retired;
        }

        let lead_position = sources
            .iter()
            .position(|source| source.raw.id == finding.lead.id)
            .unwrap_or(0);
        let lead = &sources[lead_position];
        let lead_first = || std::iter::once(lead).chain(sources);
        let applied =
            lead_first().find(|source| matches!(source.trace, Trace::Fixed(FixKind::Applied, _)));
        let main_site = match applied {
            Some(source) => source.trace.site(),
            None => lead_first().find_map(|source| source.trace.site()),
        };
        let is_outside = sources.iter().any(|source| source.trace == Trace::Outside);
        let records: Vec<_> = sources
            .iter()
            .filter_map(|source| last.proofs.record(&source.raw.id))
            .collect();
        // A test can tell whether the defect is still in this change, wherever its lines are.
        let can_be_tested = records.iter().any(|record| record.proof.shows_defect())
            && earlier.relation == Relation::SameSeries
            && self.current.info.covers_series
            && self.current.info.base == last.info.base
            && !first.may_be_out_of_scope;
        if applied.is_none() && main_site.is_none() && is_outside && !can_be_tested {
            return if first.may_be_out_of_scope {
                Disposition::OutOfScope
            } else if self.current.info.covers_series {
                Disposition::Retired
            } else {
                Disposition::Elsewhere
            };
        }

        let sites: Vec<Option<Site>> = sources
            .iter()
            .map(|source| site_of(source, sources, main_site))
            .collect();
        let with_sites = || sources.iter().zip(sites.iter().map(Option::as_ref));
        let is_unchanged = sources
            .iter()
            .all(|source| matches!(source.trace, Trace::Same(_)));
        let code = CodeState {
            is_fix_applied: applied.is_some(),
            has_site: main_site.is_some(),
            unchanged_since_last_run: self.unchanged_since_last_run(last, finding, sources, &sites),
            unchanged_since_raised: is_unchanged
                && !part.is_fixed_elsewhere
                && with_sites().all(|(source, site)| self.has_same_dependencies(&source.raw, site)),
        };
        let Some(status) = carried_status(finding, &code) else {
            return Disposition::Retired;
        };
        // A recheck holds only for the code that it looked at.
        let mut reported_fixed_by = Vec::new();
        if code.unchanged_since_last_run && !code.is_fix_applied {
            reported_fixed_by.clone_from(&finding.reported_fixed_by);
        }

        let mut placed = Vec::new();
        for (source, site) in with_sites() {
            let raw = self.place_source(source, site, last, status);
            let versions = defective_versions(source, last, finding);
            let has_same_lines = site.is_some_and(|site| site.has_same_lines)
                || holds_version(
                    &raw.details.place.path,
                    &self.current.cited_lines(&raw.details).join("\n"),
                    &versions,
                );
            let info = CarryInfo {
                status,
                history: History::Carried,
                was_fixed_in_baseline: false,
                was_fixed_in_last_run: finding.is_fixed(),
                original_fingerprint: source.fingerprint.clone(),
                original_lines: source.lines.clone(),
                is_from_other_revision: source.is_from_other_revision,
                defective_versions: versions,
                has_same_lines,
                reported_fixed_by: reported_fixed_by.clone(),
            };
            placed.push((Arc::new(raw), info));
        }

        let mut proofs = Vec::new();
        for record in records {
            let is_as_before = code.unchanged_since_last_run;
            proofs.extend(carried_record(
                record,
                &last.info,
                &self.current.info,
                is_as_before,
            ));
        }

        let (placed_lead, _) = &placed[lead_position];
        let raised_at = sources.iter().map(|source| source.raised_at).min();
        let recheckers = last
            .panel
            .known_panelists()
            .filter(|panelist| reported_fixed_by.contains(&panelist.name));
        let suggestion_fits =
            !code.is_fix_applied && lead.trace.site().is_some_and(|site| site.is_exact_match);
        Disposition::Carried(Box::new(CarriedFinding {
            from: earlier.run.clone(),
            is_from_same_series: earlier.relation == Relation::SameSeries,
            lead: Arc::clone(placed_lead),
            status,
            raised_at: raised_at.unwrap_or(first.raised_at),
            is_unchanged,
            panelists,
            recheckers: recheckers.cloned().collect(),
            flagged_elsewhere_by: part.flagged_elsewhere_by.clone(),
            debates: Vec::from_iter(carried_debate(last, finding, sources, suggestion_fits)),
            sources: placed,
            proofs,
        }))
    }

    /// Whether a finding's hunks, and the definitions that they use, are as they were in the run
    /// `last`.
    fn unchanged_since_last_run(
        &self,
        last: &Review,
        finding: &Finding,
        sources: &[FollowedSource],
        sites: &[Option<Site>],
    ) -> bool {
        let current = &self.current.index;
        let current_hunks = sites.iter().flatten().flat_map(|site| &site.hunks);
        let before: BTreeSet<usize> = last.index.numbers(&finding.hunks).collect();
        let after: BTreeSet<usize> = current.numbers(current_hunks).collect();
        if before.len() != after.len() {
            return false;
        }
        for (old, new) in before.into_iter().zip(after) {
            let old_hunk = (last.index.file(old).as_ref(), last.index.hunk(old));
            let new_hunk = (current.file(new).as_ref(), current.hunk(new));
            if !is_same_hunk(old_hunk, new_hunk) {
                return false;
            }
        }
        sources.iter().zip(sites).all(|(source, site)| {
            let in_last_run = last.findings.raw_finding(&source.raw.id);
            in_last_run.is_none_or(|raw| self.has_same_dependencies(raw, site.as_ref()))
        })
    }

    /// Whether the definitions that the hunks at `site` use are those that `raw` was stored with.
    /// If either is not known, they count as the same.
    fn has_same_dependencies(&self, raw: &RawFinding, site: Option<&Site>) -> bool {
        let current = site.and_then(|site| (self.dependency_hash)(&site.hunks));
        match (&raw.dependency_hash, current) {
            (Some(earlier), Some(current)) => *earlier == current,
            _ => true,
        }
    }

    /// The source as the new run has it, with its current place, hashes and mutes.
    fn place_source(
        &self,
        source: &FollowedSource,
        site: Option<&Site>,
        last: &Review,
        status: CarriedStatus,
    ) -> RawFinding {
        let mut raw = RawFinding::clone(&source.raw);
        let in_last_run = last.findings.raw_finding(&raw.id).unwrap_or(&source.raw);
        if status == CarriedStatus::Fixed(FixKind::Applied)
            || !site.is_some_and(|site| site.is_exact_match)
        {
            raw.details.suggestion = None;
        }
        raw.details.hunks.clear();
        if let Some(site) = site {
            raw.details.place = site.place.clone();
            raw.details.hunks.clone_from(&site.hunks);
        }
        raw.dependency_hash = (self.dependency_hash)(&raw.details.hunks)
            .or_else(|| in_last_run.dependency_hash.clone());
        raw.code_hash = match status {
            // Its code has gone, and it is shown with the mark that it had.
            CarriedStatus::Fixed(FixKind::Applied | FixKind::Reverted) => {
                in_last_run.code_hash.clone()
            }
            _ => self.hasher.hash(self.current, self.contents, &raw.details),
        };
        let lines = self.current.cited_lines(&raw.details).join("\n");
        (self.apply_mutes)(&mut raw, &lines);
        raw
    }
}

/// The status that `finding` has in the new run. Returns `None` if it is not worth carrying.
fn carried_status(finding: &Finding, code: &CodeState) -> Option<CarriedStatus> {
    if code.is_fix_applied {
        return Some(CarriedStatus::Fixed(FixKind::Applied));
    }
    if !code.has_site {
        return Some(CarriedStatus::Fixed(FixKind::Reverted));
    }
    // The test may have passed because of an edit in any file. It runs again, and decides again.
    if finding.fixed_by() == Some(FixKind::Tested) {
        return Some(CarriedStatus::NeedsRecheck);
    }
    // What the last run found out about the same code still holds.
    if code.unchanged_since_last_run {
        if finding.fixed_by() == Some(FixKind::Rechecked) {
            return Some(CarriedStatus::Fixed(FixKind::Rechecked));
        }
        if !finding.reported_fixed_by.is_empty() {
            return Some(CarriedStatus::NeedsRecheck);
        }
        if !finding.is_fixed() && !finding.needs_recheck() {
            return Some(CarriedStatus::StillPresent);
        }
    }
    if code.unchanged_since_raised {
        return Some(CarriedStatus::StillPresent);
    }
    let is_accepted = finding.mark.is_some_and(Mark::is_acceptance);
    if finding.is_refuted() && !finding.is_weakened_critical && !is_accepted {
        // It was refuted on other code, and the review of the new code is free to raise it again.
        return None;
    }
    Some(CarriedStatus::NeedsRecheck)
}

/// The panelists of `review` that have raised or supported `finding`.
fn supporting_panelists(review: &Review, finding: &Finding) -> Vec<Panelist> {
    review
        .panel
        .known_panelists()
        .filter(|panelist| {
            finding.supporters.contains_key(&panelist.name) || finding.is_from(&panelist.name)
        })
        .cloned()
        .collect()
}

/// Hashes of each version of a source's lines on which it was raised, or was still present at the
/// end of a run.
fn defective_versions(
    source: &FollowedSource,
    last: &Review,
    finding: &Finding,
) -> BTreeSet<String> {
    let mut versions = match last.findings.carry_info(&source.raw.id) {
        Some(info) => info.defective_versions.clone(),
        None => BTreeSet::new(),
    };
    versions.insert(hash_of_code(&source.raw.details.place.path, &source.lines));
    if !finding.is_fixed()
        && !finding.needs_recheck()
        && let Some(raw) = last.findings.raw_finding(&source.raw.id)
    {
        let lines = last.cited_lines(&raw.details).join("\n");
        versions.insert(hash_of_code(&raw.details.place.path, &lines));
    }
    versions
}

/// A hash of `lines` that ignores comments, and white space outside strings.
fn hash_of_code(path: &str, lines: &str) -> String {
    short_hash(&bare_lines(&LanguageGroup::of(path), lines).concat())
}

/// Whether some of `lines` are one of `versions`. An edit beside the cited lines widens their
/// place, so it is not enough to compare all of them.
fn holds_version(path: &str, lines: &str, versions: &BTreeSet<String>) -> bool {
    // Older stores have hashes that ignore all white space, and include comments.
    let old_hash = short_hash(&lines.split_whitespace().collect::<String>());
    if versions.contains(&old_hash) || versions.contains(&hash_of_code(path, lines)) {
        return true;
    }
    let bare = bare_lines(&LanguageGroup::of(path), lines);
    if bare.len() > MAX_SEARCHED_LINES {
        return false;
    }
    (1..bare.len())
        .flat_map(|length| bare.windows(length))
        .any(|window| versions.contains(&short_hash(&window.concat())))
}

/// Returns the site of `source`. One that has lost its lines goes to the site of another source
/// that was raised at its place, or else to `main_site`. This keeps the sources of a place together.
fn site_of(
    source: &FollowedSource,
    sources: &[FollowedSource],
    main_site: Option<&Site>,
) -> Option<Site> {
    let main_site = main_site?;
    if let Some(site) = source.trace.site() {
        return Some(site.clone());
    }
    let beside = sources
        .iter()
        .filter(|other| other.raw.details.is_at_same_place(&source.raw.details))
        .find_map(|other| other.trace.site());
    Some(beside.unwrap_or(main_site).clone().with_other_lines())
}

/// The debate on `finding`, if the source that was debated is among those that are carried.
fn carried_debate(
    last: &Review,
    finding: &Finding,
    sources: &[FollowedSource],
    suggestion_fits: bool,
) -> Option<DebateTranscript> {
    let mut transcript = last.debate_of(finding)?.to_transcript();
    if !sources
        .iter()
        .any(|source| source.raw.id == transcript.lead)
    {
        return None;
    }
    for (_, _, ruling) in &mut transcript.steps {
        if !suggestion_fits && let Some(ruling) = ruling {
            ruling.suggestion = None;
        }
    }
    Some(transcript)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_unchanged(lines: &str) -> bool {
        let versions = BTreeSet::from([hash_of_code("a.py", "run('a b', code)  # old")]);
        holds_version("a.py", lines, &versions)
    }

    #[test]
    fn comments_and_spaces_leave_lines_unchanged() {
        assert!(is_unchanged("# Safe.\nrun('a b',  code)  # new"));
        assert!(is_unchanged("log(code)\nrun(\n  'a b', code\n)"));
    }

    #[test]
    fn code_and_strings_change_lines() {
        assert!(!is_unchanged("run('a b', clean(code))  # old"));
        assert!(!is_unchanged("run('a  b', code)  # old"));
    }
}
