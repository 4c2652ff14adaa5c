//! Merges the raw findings that describe one defect into a group.
//!
//! Every two members of a group must be near each other. Within that limit, groups are joined by
//! how alike their words are on average. Findings are first sorted by their content, so the order
//! of their arrival changes nothing.
//!
//! [`exact`] compares every two findings of a file. A file with a flood of them is grouped by
//! [`approximate`] instead, whose cost grows only in proportion to their number.

mod approximate;
pub mod confidence;
mod exact;
mod member;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use self::confidence::scored_group;
use self::member::{Member, choose_lead};
use super::learning::track_record::TrackRecord;
use super::similarity::{Corpus, TermCounts, count_terms};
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

/// Collects the raw findings of a run, and emits their groups whenever those change.
#[derive(Default)]
pub struct Merger {
    track_record: TrackRecord,
    /// For each source of an earlier run, the finding that it came in. Those findings are neither
    /// split nor joined.
    carried: HashMap<FindingId, FindingId>,
    /// The carried sources whose lines have not changed.
    intact: HashSet<FindingId>,
    /// Whether the sources come from several runs, whose tasks have nothing to do with each other.
    is_across_runs: bool,
    /// The sources in order of arrival, each with the terms of its claim and evidence.
    sources: Vec<(Arc<RawFinding>, TermCounts)>,
    /// The first source that had each key.
    first_by_key: BTreeMap<DuplicateKey, FindingId>,
    /// The number of sources when the merger was created.
    initial_count: usize,
    /// The number of sources at the last merge.
    merged_count: usize,
    /// The number of sources when groups were last emitted.
    emitted_count: usize,
    corpus: Corpus,
    /// The groups that were last emitted, each as the ids of its sources followed by its lead.
    emitted_groups: HashSet<Vec<FindingId>>,
}

/// A group as indexes into `Merger::sources`.
struct Cluster {
    /// In order of arrival.
    sources: Vec<usize>,
    lead: usize,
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
        if count - merger.carried.len() <= MAX_PROMPTLY_MERGED_FINDINGS {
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
        if let Some(finding) = review.findings.get(&raw.id) {
            self.carried.insert(raw.id.clone(), finding.id.clone());
        }
        self.add(Arc::clone(raw));
        let lines = review.cited_lines(&raw.details).join("\n");
        if carry_info.original_lines == lines {
            self.intact.insert(raw.id.clone());
        } else if !raw
            .details
            .quote
            .lines()
            .all(|quoted| lines.contains(quoted.trim()))
        {
            // The same claim about the new lines is a new source, with a quote and a suggestion
            // that fit them.
            self.first_by_key.retain(|_, source| *source != raw.id);
        }
    }

    pub fn add(&mut self, raw: Arc<RawFinding>) {
        let terms = count_terms(&raw.details.claim_and_evidence());
        self.corpus.add(&terms);
        let key = duplicate_key(&raw.origin.reviewer, &raw.details);
        self.first_by_key
            .entry(key)
            .or_insert_with(|| raw.id.clone());
        self.sources.push((raw, terms));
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
        for (raw, _) in &self.sources[self.emitted_count..] {
            groups.push(scored_group(raw, &[raw], panelists, &self.track_record));
            self.emitted_groups.insert(group_key(&[raw], raw));
        }
        self.emitted_count = count;
        groups
    }

    /// Merges all findings from scratch, and returns the groups that differ from those last given
    /// out.
    pub fn regroup(&mut self, panelists: &[Panelist]) -> Vec<FindingGroup> {
        let mut all_keys = HashSet::new();
        let mut changed = Vec::new();
        for cluster in self.clusters() {
            let sources: Vec<&RawFinding> = cluster
                .sources
                .iter()
                .map(|index| self.source(*index))
                .collect();
            let lead = self.source(cluster.lead);
            let key = group_key(&sources, lead);
            if !self.emitted_groups.contains(&key) {
                changed.push(scored_group(lead, &sources, panelists, &self.track_record));
            }
            all_keys.insert(key);
        }
        self.emitted_groups = all_keys;
        self.merged_count = self.sources.len();
        self.emitted_count = self.sources.len();
        changed
    }

    fn source(&self, index: usize) -> &RawFinding {
        let (raw, _) = &self.sources[index];
        raw
    }

    fn clusters(&self) -> Vec<Cluster> {
        let mut order: Vec<usize> = (0..self.sources.len()).collect();
        order.sort_by_key(|index| {
            let raw = self.source(*index);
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
        let is_same_file_and_side = |a: &usize, b: &usize| {
            let place = &self.source(*a).details.place;
            place.distance(&self.source(*b).details.place).is_some()
        };
        order
            .chunk_by(is_same_file_and_side)
            .flat_map(|file| self.cluster_file(file))
            .collect()
    }

    /// Clusters the findings on one side of one file. Their `indexes` are sorted by line.
    fn cluster_file(&self, indexes: &[usize]) -> Vec<Cluster> {
        let members: Vec<Member> = indexes.iter().map(|index| self.member(*index)).collect();
        let clustered = if members.len() <= MAX_EXACT_FINDINGS {
            exact::cluster(&members)
        } else {
            approximate::cluster(&members)
        };
        let mut clusters = Vec::new();
        for positions in clustered {
            let Some(lead) = choose_lead(&members, &positions) else {
                continue;
            };
            let mut sources: Vec<usize> = positions
                .iter()
                .map(|position| indexes[*position])
                .collect();
            sources.sort_unstable();
            clusters.push(Cluster {
                sources,
                lead: indexes[lead],
            });
        }
        clusters
    }

    fn member(&self, index: usize) -> Member<'_> {
        let (raw, terms) = &self.sources[index];
        let carried_in = self.carried.get(&raw.id);
        let is_from_this_run = !self.is_across_runs && carried_in.is_none();
        let task = if is_from_this_run {
            Some((&raw.origin.reviewer, raw.origin.task))
        } else {
            None
        };
        Member {
            raw,
            task,
            claim_terms: count_terms(&raw.details.claim),
            terms,
            vector: self.corpus.vector(terms),
            carried_in,
            is_intact: self.intact.contains(&raw.id),
        }
    }
}

fn duplicate_key(reviewer: &ReviewerName, details: &FindingDetails) -> DuplicateKey {
    (
        reviewer.clone(),
        details.place.clone(),
        details.severity,
        details.claim.clone(),
    )
}

fn group_key(sources: &[&RawFinding], lead: &RawFinding) -> Vec<FindingId> {
    let mut key: Vec<FindingId> = sources.iter().map(|raw| raw.id.clone()).collect();
    key.push(lead.id.clone());
    key
}
