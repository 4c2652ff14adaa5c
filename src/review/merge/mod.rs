//! Merges the raw findings that describe one defect into a group.
//!
//! Findings are first sorted by their content, so the order of their arrival changes nothing. Then
//! there are two steps:
//!
//! 1. Findings that are near each other are joined by how alike their words are on average.
//!    [`exact`] compares every two findings of a file. A file with a flood of them is grouped by
//!    [`approximate`] instead, whose cost grows only in proportion to their number.
//! 2. [`distant`] joins the groups that report one cause at different places in the change.

mod approximate;
pub mod confidence;
mod distant;
mod exact;
mod member;
mod same_cause;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use self::confidence::scored_group;
use self::distant::Cluster;
use self::member::{Member, choose_lead};
use self::source::{Carried, Source};
use super::learning::track_record::TrackRecord;
use super::similarity::Corpus;
use super::state::Review;
use crate::model::{
    CarriedStatus, FindingDetails, FindingGroup, FindingId, FixKind, Panelist, Place, RawFinding,
    ReviewerName, Severity,
};

/// Up to this many findings on one side of a file are compared in pairs.
const MAX_EXACT_FINDINGS: usize = 128;
/// Up to this many findings in a run are merged as soon as they arrive.
const MAX_PROMPTLY_MERGED_FINDINGS: usize = 64;
/// After that, a merge waits until at least 1/N of all findings are unmerged. This is N.
const FINDINGS_PER_UNMERGED: usize = 3;

/// Two reports with the same reviewer, place, severity and claim are duplicates.
type DuplicateKey = (ReviewerName, Place, Severity, String);
/// The ids of a group's sources followed by its lead, and who has flagged its cause elsewhere.
type GroupKey = (Vec<FindingId>, BTreeSet<ReviewerName>);

/// Collects the raw findings of a run, and emits their groups whenever those change.
#[derive(Default)]
pub struct Merger {
    track_record: TrackRecord,
    /// Whether the sources come from several runs, whose tasks have nothing to do with each other.
    is_across_runs: bool,
    /// In order of arrival.
    sources: Vec<Source>,
    /// The first source that had each key.
    first_by_key: BTreeMap<DuplicateKey, FindingId>,
    /// The number of sources when the merger was created.
    initial_count: usize,
    /// The number of sources at the last merge.
    merged_count: usize,
    /// The number of sources when groups were last emitted.
    emitted_count: usize,
    corpus: Corpus,
    emitted_groups: HashSet<GroupKey>,
}

impl Merger {
    pub fn new(track_record: TrackRecord) -> Self {
        Self {
            track_record,
            ..Self::default()
        }
    }

    /// A merger for the findings of several runs.
    pub fn across_runs() -> Self {
        Self {
            is_across_runs: true,
            ..Self::default()
        }
    }

    /// A merger that starts with the sources that `review` already has.
    pub fn from_review(review: &Review, track_record: TrackRecord) -> Self {
        let mut merger = Self::new(track_record);
        for raw in &review.findings.raw_findings {
            merger.add_existing(review, raw);
        }
        let count = merger.sources.len();
        merger.initial_count = count;
        merger.emitted_count = count;
        // A run that was interrupted in a flood may have left its last findings unmerged.
        let sources = merger.sources.iter();
        if sources.filter(|source| source.carried.is_none()).count() <= MAX_PROMPTLY_MERGED_FINDINGS
        {
            merger.merged_count = count;
        }
        merger
    }

    fn add_existing(&mut self, review: &Review, raw: &Arc<RawFinding>) {
        let Some(carry_info) = review.findings.carry_info(&raw.id) else {
            self.add(Arc::clone(raw));
            return;
        };
        // A finding whose code was fixed or reverted gets no more sources. If the same claim is
        // made again, it is a new finding.
        if let CarriedStatus::Fixed(FixKind::Applied | FixKind::Reverted) = carry_info.status {
            return;
        }
        let lines = review.cited_lines(&raw.details).join("\n");
        let is_intact = carry_info.original_lines == lines;
        let finding = review.findings.get(&raw.id);
        self.add_source(Source {
            carried: finding.map(|finding| Carried::new(raw, finding, is_intact)),
            ..Source::new(Arc::clone(raw))
        });
        let mut quoted_lines = raw.details.quote.lines();
        if !is_intact && !quoted_lines.all(|quoted| lines.contains(quoted.trim())) {
            // The same claim about the new lines is a new source, with a quote and a suggestion
            // that fit them.
            self.first_by_key.retain(|_, source| *source != raw.id);
        }
    }

    pub fn add(&mut self, raw: Arc<RawFinding>) {
        self.add_source(Source::new(raw));
    }

    fn add_source(&mut self, source: Source) {
        let raw = &source.raw;
        self.corpus.add(&source.terms);
        self.first_by_key
            .entry(duplicate_key(&raw.origin.reviewer, &raw.details))
            .or_insert_with(|| raw.id.clone());
        self.sources.push(source);
    }

    /// The source in which a reviewer has reported this before, in an earlier run or before a
    /// retry.
    pub fn find_duplicate(
        &self,
        reviewer: &ReviewerName,
        details: &FindingDetails,
    ) -> Option<&FindingId> {
        self.first_by_key.get(&duplicate_key(reviewer, details))
    }

    /// The groups to record after a burst of findings. `is_final` says that no more may follow for
    /// a while.
    ///
    /// One new finding changes the term weights, and so may change any group. Merging a flood of
    /// findings again after each burst would take quadratic time, so between merges each new
    /// finding is only scored, as a group of its own.
    pub fn new_groups(&mut self, panelists: &[Panelist], is_final: bool) -> Vec<FindingGroup> {
        let count = self.sources.len();
        let unmerged = count - self.merged_count;
        let is_due = is_final
            || count - self.initial_count <= MAX_PROMPTLY_MERGED_FINDINGS
            || unmerged * FINDINGS_PER_UNMERGED >= count;
        if unmerged > 0 && is_due {
            return self.regroup(panelists);
        }
        let mut groups = Vec::new();
        for Source { raw, .. } in &self.sources[self.emitted_count..] {
            groups.push(scored_group(raw, &[raw], panelists, &self.track_record));
            self.emitted_groups
                .insert(group_key(&[raw], raw, BTreeSet::new()));
        }
        self.emitted_count = count;
        groups
    }

    /// Merges all findings from scratch, and returns the groups that differ from those last given
    /// out.
    pub fn regroup(&mut self, panelists: &[Panelist]) -> Vec<FindingGroup> {
        let order = self.order_by_content();
        let members: Vec<Member> = order
            .iter()
            .map(|index| Member::new(&self.sources[*index], &self.corpus, self.is_across_runs))
            .collect();
        let nearby = cluster_each_file(&members);
        // Between runs, a place is all that shows that two findings are about the same code.
        let clusters = if self.is_across_runs {
            nearby.into_iter().map(Cluster::new).collect()
        } else {
            distant::join(&members, nearby, panelists)
        };

        let mut all_keys = HashSet::new();
        let mut changed = Vec::new();
        for mut cluster in clusters {
            let Some(lead) = choose_lead(&members, &cluster.positions) else {
                continue;
            };
            let lead = members[lead].raw;
            cluster.positions.sort_by_key(|position| order[*position]);
            let positions = cluster.positions.iter();
            let sources: Vec<&RawFinding> = positions.map(|at| members[*at].raw).collect();
            let key = group_key(&sources, lead, cluster.flagged_elsewhere_by.clone());
            if !self.emitted_groups.contains(&key) {
                changed.push(FindingGroup {
                    flagged_elsewhere_by: cluster.flagged_elsewhere_by,
                    ..scored_group(lead, &sources, panelists, &self.track_record)
                });
            }
            all_keys.insert(key);
        }
        self.emitted_groups = all_keys;
        self.merged_count = self.sources.len();
        self.emitted_count = self.sources.len();
        changed
    }

    /// The indexes of the sources, sorted by file and line.
    fn order_by_content(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.sources.len()).collect();
        order.sort_by_key(|index| {
            let raw = &self.sources[*index].raw;
            let FindingDetails {
                place,
                claim,
                evidence,
                severity,
                category,
                ..
            } = &raw.details;
            (
                place,
                &raw.origin.reviewer,
                claim,
                evidence,
                severity,
                category,
            )
        });
        order
    }
}

/// Clusters the findings on each side of each file. `members` are sorted by file and line. Returns
/// the positions in `members` of each cluster's sources.
fn cluster_each_file(members: &[Member]) -> Vec<Vec<usize>> {
    let is_same_file_and_side = |a: &Member, b: &Member| {
        let distance = a.raw.details.place.distance(&b.raw.details.place);
        distance.is_some()
    };
    let mut clusters = Vec::new();
    let mut start = 0;
    for file in members.chunk_by(is_same_file_and_side) {
        let in_file = if file.len() <= MAX_EXACT_FINDINGS {
            exact::cluster(file)
        } else {
            approximate::cluster(file)
        };
        for positions in in_file {
            if !positions.is_empty() {
                clusters.push(positions.iter().map(|position| start + position).collect());
            }
        }
        start += file.len();
    }
    clusters
}

fn duplicate_key(reviewer: &ReviewerName, details: &FindingDetails) -> DuplicateKey {
    (
        reviewer.clone(),
        details.place.clone(),
        details.severity,
        details.claim.clone(),
    )
}

fn group_key(
    sources: &[&RawFinding],
    lead: &RawFinding,
    flagged_elsewhere_by: BTreeSet<ReviewerName>,
) -> GroupKey {
    let mut ids: Vec<FindingId> = sources.iter().map(|raw| raw.id.clone()).collect();
    ids.push(lead.id.clone());
    (ids, flagged_elsewhere_by)
}
