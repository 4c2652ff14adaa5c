//! Groups raw findings that describe one defect.
//!
//! Place gates and meaning decides: every two members of a group must be near each other, and
//! groups join by the average likeness of their words. Findings are put in an order of their
//! content first, so arrival changes nothing.
//!
//! That compares every two findings that are near each other. A file with a flood of them is
//! grouped by [`crowd`] instead, whose cost grows only with their number.

mod crowd;

use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use super::Review;
use super::confidence::group;
use super::experience::Experience;
use super::terms::{Corpus, Terms, Vector, terms};
use crate::model::{
    Fate, FindingId, Group, Observation, Place, RawFinding, Remedy, ReviewerName, Seat, Severity,
    TaskId,
};

/// The cosine from which findings on overlapping lines are one defect.
const ALIKE: f64 = 0.238;
/// Findings this many lines apart can still be one defect, if they are this much more alike.
const NEAR_LINES: u32 = 10;
const NEARNESS_COST: f64 = 0.1;

/// A reviewer words a defect differently each time. On the unchanged lines of an earlier finding,
/// and in its category, it takes this much less to be that finding.
const REWORDING: f64 = 0.1;

/// In the choice of a lead, beside its likeness to what the other reviewers say: for the logarithms
/// of its number of terms, and of its place in its reviewer's answer.
const FOR_DETAIL: f64 = 0.3;
const FOR_LATENESS: f64 = -0.15;

/// A lead is compared with at most this many sources of each other reviewer.
const MAX_COMPARED_SOURCES: usize = 8;

/// Up to this many findings on one side of a file are compared in pairs.
const MAX_PAIRED_FINDINGS: usize = 128;
/// Each of the first findings of a run is merged as it arrives. After that, a merge waits until one
/// in so many is new.
const PROMPTLY_MERGED_FINDINGS: usize = 64;
const MERGE_AT_ONE_NEW_IN: usize = 3;

/// What makes a reviewer's finding the same one again.
type Statement = (ReviewerName, Place, Severity, String);

#[derive(Default)]
pub struct Merger {
    experience: Experience,
    /// For each source of an earlier run, the finding that it came in. Those are neither split nor
    /// joined.
    carried: HashMap<FindingId, FindingId>,
    /// Those of them whose lines have not changed.
    intact: HashSet<FindingId>,
    /// Whether the sources come from several runs, whose tasks have nothing to do with each other.
    is_across_runs: bool,
    /// In order of arrival.
    raws: Vec<(Arc<RawFinding>, Terms)>,
    /// The first source of each.
    statements: BTreeMap<Statement, FindingId>,
    /// How many of `raws` there were at the start, at the last merge, and when groups were last
    /// given out.
    initial_count: usize,
    merged_count: usize,
    shown_count: usize,
    corpus: Corpus,
    /// The groups as last given out: their sources, and then their lead.
    known: HashSet<Vec<FindingId>>,
}

impl Merger {
    pub fn new(experience: Experience) -> Self {
        Self {
            experience,
            ..Self::default()
        }
    }

    pub fn across_runs() -> Self {
        Self {
            is_across_runs: true,
            ..Self::default()
        }
    }

    /// What the content has shown to be fixed takes no further source: the same words again are
    /// another finding.
    pub fn of(review: &Review, experience: Experience) -> Self {
        let mut merger = Self::new(experience);
        for raw in &review.findings.raws {
            match review.findings.past(&raw.id).map(|past| past.fate) {
                Some(Fate::Fixed(Remedy::Applied | Remedy::Reverted)) => continue,
                Some(_) => merger.carried.extend(
                    review
                        .findings
                        .get(&raw.id)
                        .map(|it| (raw.id.clone(), it.id.clone())),
                ),
                None => {}
            }
            merger.add(Arc::clone(raw));
            let Some(past) = review.findings.past(&raw.id) else {
                continue;
            };
            let lines = review.cited(&raw.said).join("\n");
            if past.lines == lines {
                merger.intact.insert(raw.id.clone());
            } else if !raw
                .said
                .quote
                .lines()
                .all(|quoted| lines.contains(quoted.trim()))
            {
                // The same claim about the new lines is a new source, with a quote and a suggestion
                // that fit them.
                merger.statements.retain(|_, source| *source != raw.id);
            }
        }
        merger.initial_count = merger.raws.len();
        merger.shown_count = merger.raws.len();
        // A run that was interrupted in a flood may have left its last findings unmerged.
        if merger.raws.len() - merger.carried.len() <= PROMPTLY_MERGED_FINDINGS {
            merger.merged_count = merger.raws.len();
        }
        merger
    }

    pub fn add(&mut self, raw: Arc<RawFinding>) {
        let terms = terms(&raw.said.words());
        self.corpus.add(&terms);
        self.statements
            .entry(statement(&raw.origin.reviewer, &raw.said))
            .or_insert_with(|| raw.id.clone());
        self.raws.push((raw, terms));
    }

    /// The source in which a reviewer has said this before, in an earlier run or before a retry.
    pub fn known_as(&self, reviewer: &ReviewerName, said: &Observation) -> Option<&FindingId> {
        self.statements.get(&statement(reviewer, said))
    }

    /// The groups to record after a burst of findings. `is_final` says that no more may follow for
    /// a while.
    ///
    /// One new finding changes the weight of words, and so may change any group. To merge a flood
    /// anew with each burst would cost the square of its size, so between merges its findings are
    /// only scored, each on its own.
    pub fn new_groups(&mut self, seats: &[Seat], is_final: bool) -> Vec<Group> {
        let count = self.raws.len();
        let unmerged = count - self.merged_count;
        let is_due = is_final
            || count - self.initial_count <= PROMPTLY_MERGED_FINDINGS
            || unmerged * MERGE_AT_ONE_NEW_IN >= count;
        if unmerged > 0 && is_due {
            return self.regroup(seats);
        }
        let unshown = &self.raws[self.shown_count..];
        let groups: Vec<Group> = unshown
            .iter()
            .map(|(raw, _)| group(raw, &[raw], seats, &self.experience))
            .collect();
        self.known
            .extend(groups.iter().map(|alone| vec![alone.lead.clone(); 2]));
        self.shown_count = count;
        groups
    }

    /// The groups that differ from those of the last call.
    pub fn regroup(&mut self, seats: &[Seat]) -> Vec<Group> {
        let mut order: Vec<usize> = (0..self.raws.len()).collect();
        order.sort_by_key(|index| {
            let RawFinding { origin, said, .. } = &*self.raws[*index].0;
            (
                &said.place,
                &origin.reviewer,
                &said.claim,
                &said.evidence,
                said.severity,
                &said.category,
            )
        });
        let same_file = |a: &usize, b: &usize| {
            self.raw(*a)
                .said
                .place
                .distance(&self.raw(*b).said.place)
                .is_some()
        };
        let clusters: Vec<Cluster> = order
            .chunk_by(same_file)
            .flat_map(|file| self.cluster_file(file))
            .collect();
        let mut known = HashSet::new();
        let mut groups = Vec::new();
        for Cluster { sources, lead } in clusters {
            let sources: Vec<&RawFinding> = sources.iter().map(|index| self.raw(*index)).collect();
            let lead = self.raw(lead);
            let key: Vec<FindingId> = sources
                .iter()
                .chain([&lead])
                .map(|raw| raw.id.clone())
                .collect();
            if !self.known.contains(&key) {
                groups.push(group(lead, &sources, seats, &self.experience));
            }
            known.insert(key);
        }
        self.known = known;
        self.merged_count = self.raws.len();
        self.shown_count = self.raws.len();
        groups
    }

    fn raw(&self, index: usize) -> &RawFinding {
        &self.raws[index].0
    }

    /// `indexes` are those of the findings on one side of one file, by line.
    fn cluster_file(&self, indexes: &[usize]) -> Vec<Cluster> {
        let member = |index: &usize| {
            let (raw, terms) = &self.raws[*index];
            let vector = self.corpus.vector(terms);
            let is_fresh = !self.is_across_runs && !self.carried.contains_key(&raw.id);
            Member {
                raw,
                answer: if is_fresh {
                    Some((&raw.origin.reviewer, raw.origin.task))
                } else {
                    None
                },
                claim: super::terms::terms(&raw.said.claim),
                terms,
                vector,
                carried_in: self.carried.get(&raw.id),
                is_intact: self.intact.contains(&raw.id),
            }
        };
        let members: Vec<Member> = indexes.iter().map(member).collect();
        let clusters = if members.len() <= MAX_PAIRED_FINDINGS {
            cluster(links(&members))
        } else {
            crowd::cluster(&members)
        };
        let in_run = |cluster: Vec<usize>| {
            let lead = indexes[lead(&members, &cluster)?];
            let mut sources: Vec<usize> =
                cluster.iter().map(|position| indexes[*position]).collect();
            sources.sort_unstable();
            Some(Cluster { sources, lead })
        };
        clusters.into_iter().filter_map(in_run).collect()
    }
}

/// Indexes of the run's findings, in order of arrival.
struct Cluster {
    sources: Vec<usize>,
    lead: usize,
}

/// A finding, ready to be compared with the others of its file.
struct Member<'a> {
    raw: &'a RawFinding,
    /// The task of this run that raised it.
    answer: Option<(&'a ReviewerName, TaskId)>,
    /// Those of its claim alone, and those of all its words.
    claim: Terms,
    terms: &'a Terms,
    vector: Vector<'a>,
    /// The finding of an earlier run that it is a source of.
    carried_in: Option<&'a FindingId>,
    is_intact: bool,
}

impl Member<'_> {
    /// By how much two findings are more alike than they need to be. None if they cannot be one
    /// defect.
    fn surplus(&self, other: &Self) -> Option<i64> {
        // A reviewer that writes two claims in one answer means two defects, however much they have
        // in common.
        if self.answer.is_some()
            && self.answer == other.answer
            && !self.repeats(other)
            && !other.repeats(self)
        {
            return None;
        }
        let may_reword =
            self.is_intact != other.is_intact && self.raw.said.category == other.raw.said.category;
        let cost = match self.raw.said.place.distance(&other.raw.said.place)? {
            _ if self.carried_in.is_some() && self.carried_in == other.carried_in => -1_000.0,
            _ if self.carried_in.is_some() && other.carried_in.is_some() => return None,
            0 if may_reword => -REWORDING,
            0 => 0.0,
            // A reviewer that cites two places means two defects.
            1..=NEAR_LINES
                if self.raw.origin.reviewer == other.raw.origin.reviewer && !may_reword =>
            {
                return None;
            }
            1..=NEAR_LINES => NEARNESS_COST,
            _ => return None,
        };
        Some(whole(self.vector.cosine(&other.vector) - cost - ALIKE))
    }

    fn repeats(&self, other: &Self) -> bool {
        self.claim.keys().all(|term| other.claim.contains_key(term))
    }
}

fn statement(reviewer: &ReviewerName, said: &Observation) -> Statement {
    (
        reviewer.clone(),
        said.place.clone(),
        said.severity,
        said.claim.clone(),
    )
}

fn links(members: &[Member]) -> Vec<BTreeMap<usize, i64>> {
    let mut links = vec![BTreeMap::new(); members.len()];
    for (a, one) in members.iter().enumerate() {
        for (b, other) in members.iter().enumerate().skip(a + 1) {
            if let Some(surplus) = one.surplus(other) {
                links[a].insert(b, surplus);
                links[b].insert(a, surplus);
            }
        }
    }
    links
}

/// The source that a card shows: the most severe, and among equals the one that says most of what
/// the others say. One that was raised on lines which have changed since gives way to one about the
/// present lines.
fn lead(members: &[Member], cluster: &[usize]) -> Option<usize> {
    let mut by_reviewer: BTreeMap<&ReviewerName, Vec<&Member>> = BTreeMap::new();
    for member in cluster.iter().map(|position| &members[*position]) {
        let sources = by_reviewer.entry(&member.raw.origin.reviewer).or_default();
        if sources.len() < MAX_COMPARED_SOURCES {
            sources.push(member);
        }
    }
    let merit = |own: &Member| {
        let closest = |sources: &[&Member]| {
            sources
                .iter()
                .map(|other| whole(own.vector.cosine(&other.vector)))
                .max()
        };
        let others = by_reviewer
            .iter()
            .filter(|(reviewer, _)| ***reviewer != own.raw.origin.reviewer);
        let agreement: i64 = others.filter_map(|(_, sources)| closest(sources)).sum();
        let form = FOR_DETAIL * (own.terms.len() as f64).ln_1p()
            + FOR_LATENESS * f64::from(own.raw.rank).ln_1p();
        let is_current = own.carried_in.is_none() || own.is_intact;
        (own.raw.said.severity, is_current, agreement + whole(form))
    };
    cluster
        .iter()
        .copied()
        .min_by_key(|position| (std::cmp::Reverse(merit(&members[*position])), *position))
}

/// Whole numbers add up the same in any order, and can be compared.
fn whole(cosine: f64) -> i64 {
    (cosine * 1e6).round() as i64
}

/// Average linkage. `links[a][b]` is by how much a and b are more alike than needed, and is absent
/// if they cannot join.
fn cluster(mut links: Vec<BTreeMap<usize, i64>>) -> Vec<Vec<usize>> {
    let mut clusters: Vec<Vec<usize>> = (0..links.len()).map(|index| vec![index]).collect();
    let pairs = links
        .iter()
        .enumerate()
        .flat_map(|(a, own)| own.range(a..).map(move |(b, sum)| (*sum, a, *b)));
    let mut best: BinaryHeap<(i64, usize, usize)> = pairs.filter(|(sum, ..)| *sum >= 0).collect();
    while let Some((average, a, b)) = best.pop() {
        let pair_count = (clusters[a].len() * clusters[b].len()) as i64;
        if links[a]
            .get(&b)
            .is_none_or(|sum| *sum < 0 || sum / pair_count != average)
        {
            continue;
        }
        let absorbed = std::mem::take(&mut clusters[b]);
        clusters[a].extend(absorbed);
        let (of_a, of_b) = (std::mem::take(&mut links[a]), std::mem::take(&mut links[b]));
        for other in of_a.keys().chain(of_b.keys()) {
            links[*other].remove(&a);
            links[*other].remove(&b);
        }
        for (other, sum) in of_a
            .iter()
            .filter_map(|(other, sum)| Some((*other, sum + of_b.get(other)?)))
        {
            links[a].insert(other, sum);
            links[other].insert(a, sum);
            best.push((
                sum / (clusters[a].len() * clusters[other].len()) as i64,
                a.min(other),
                a.max(other),
            ));
        }
    }
    clusters
}
