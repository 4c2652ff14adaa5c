//! Groups raw findings that describe one defect.
//!
//! Place gates and meaning decides: every two members of a group must be near each other, and groups join by the
//! average likeness of their words. Findings are put in an order of their content first, so arrival changes nothing.

use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use super::Review;
use super::confidence::group;
use super::experience::Experience;
use super::terms::{Corpus, Terms, Vector, terms};
use crate::contract::{Fate, FindingId, Group, Observation, RawFinding, Remedy, ReviewerName, Seat};

/// The cosine from which findings on overlapping lines are one defect.
const ALIKE: f64 = 0.238;
/// Findings this many lines apart can still be one defect, if they are this much more alike.
const NEAR_LINES: u32 = 10;
const NEARNESS_COST: f64 = 0.1;

/// A reviewer words a defect differently each time. On the unchanged lines of an earlier finding, and in its category, it takes
/// this much less to be that finding.
const REWORDING: f64 = 0.1;

/// In the choice of a lead, beside its likeness to what the other reviewers say: for the logarithms of its number of
/// terms, and of its place in its reviewer's answer.
const FOR_DETAIL: f64 = 0.3;
const FOR_LATENESS: f64 = -0.15;

#[derive(Default)]
pub struct Merger {
    experience: Experience,
    /// For each source of an earlier run, the finding that it came in. Those are neither split nor joined.
    carried: HashMap<FindingId, FindingId>,
    /// Those of them whose lines have not changed.
    intact: HashSet<FindingId>,
    /// In order of arrival.
    raws: Vec<(Arc<RawFinding>, Terms)>,
    corpus: Corpus,
    /// The groups as last given out: their sources, and then their lead.
    known: HashSet<Vec<FindingId>>,
}

impl Merger {
    pub fn new(experience: Experience) -> Self {
        Self { experience, ..Self::default() }
    }

    /// What the content has shown to be fixed takes no further source: the same words again are another finding.
    pub fn of(review: &Review, experience: Experience) -> Self {
        let mut merger = Self::new(experience);
        for raw in &review.findings.raws {
            match review.findings.past(&raw.id).map(|past| past.fate) {
                Some(Fate::Fixed(Remedy::Applied | Remedy::Reverted)) => continue,
                Some(_) => {
                    merger.carried.extend(review.findings.get(&raw.id).map(|it| (raw.id.clone(), it.id.clone())))
                }
                None => {}
            }
            let is_intact =
                review.findings.past(&raw.id).is_some_and(|past| past.lines == review.cited(&raw.said).join("\n"));
            merger.intact.extend(is_intact.then(|| raw.id.clone()));
            merger.add(Arc::clone(raw));
        }
        merger
    }

    pub fn add(&mut self, raw: Arc<RawFinding>) {
        let terms = terms(&raw.said.words());
        self.corpus.add(&terms);
        self.raws.push((raw, terms));
    }

    /// The source in which a reviewer has said this before, in an earlier run or before a retry.
    pub fn known_as(&self, reviewer: &ReviewerName, said: &Observation) -> Option<&FindingId> {
        let is_same =
            |own: &Observation| own.place == said.place && own.severity == said.severity && own.claim == said.claim;
        self.raws.iter().find(|(raw, _)| is_same(&raw.said) && raw.origin.reviewer == *reviewer).map(|(raw, _)| &raw.id)
    }

    /// The groups that differ from those of the last call.
    pub fn regroup(&mut self, seats: &[Seat]) -> Vec<Group> {
        let mut order: Vec<usize> = (0..self.raws.len()).collect();
        order.sort_by_key(|index| {
            let RawFinding { origin, said, .. } = &*self.raws[*index].0;
            (&said.place, &origin.reviewer, &said.claim, &said.evidence, said.severity, &said.category)
        });
        let same_file = |a: &usize, b: &usize| self.raw(*a).said.place.distance(&self.raw(*b).said.place).is_some();
        let mut groups: Vec<Group> = order.chunk_by(same_file).flat_map(|file| self.group_file(file, seats)).collect();
        let key = |group: &Group| group.sources.iter().chain([&group.lead]).cloned().collect();
        let known = std::mem::replace(&mut self.known, groups.iter().map(key).collect());
        groups.retain(|group| !known.contains(&key(group)));
        groups
    }

    fn raw(&self, index: usize) -> &RawFinding {
        &self.raws[index].0
    }

    /// `members` are the findings on one side of one file, by line.
    fn group_file(&self, members: &[usize], seats: &[Seat]) -> Vec<Group> {
        let vectors: Vec<Vector> = members.iter().map(|index| self.corpus.vector(&self.raws[*index].1)).collect();
        let mut links = vec![BTreeMap::new(); members.len()];
        for (a, one) in members.iter().map(|index| self.raw(*index)).enumerate() {
            for (b, other) in members.iter().map(|index| self.raw(*index)).enumerate().skip(a + 1) {
                let carried = [one, other].map(|raw| self.carried.get(&raw.id));
                let may_reword = self.intact.contains(&one.id) != self.intact.contains(&other.id)
                    && one.said.category == other.said.category;
                let cost = match one.said.place.distance(&other.said.place) {
                    _ if carried[0].is_some() && carried[0] == carried[1] => -1_000.0,
                    _ if carried[0].is_some() && carried[1].is_some() => continue,
                    Some(0) if may_reword => -REWORDING,
                    Some(0) => 0.0,
                    // A reviewer that cites two places means two defects.
                    Some(1..=NEAR_LINES) if one.origin.reviewer == other.origin.reviewer && !may_reword => continue,
                    Some(1..=NEAR_LINES) => NEARNESS_COST,
                    _ if carried[0].is_some() => continue,
                    _ => break,
                };
                let surplus = whole(vectors[a].cosine(&vectors[b]) - cost - ALIKE);
                links[a].insert(b, surplus);
                links[b].insert(a, surplus);
            }
        }
        let merit = |a: usize, cluster: &[usize]| {
            let ((own, terms), mut closest) = (&self.raws[members[a]], BTreeMap::new());
            for b in cluster.iter().filter(|b| self.raw(members[**b]).origin.reviewer != own.origin.reviewer) {
                let best = closest.entry(&self.raw(members[*b]).origin.reviewer).or_default();
                *best = whole(vectors[a].cosine(&vectors[*b])).max(*best);
            }
            let form = FOR_DETAIL * (terms.len() as f64).ln_1p() + FOR_LATENESS * f64::from(own.rank).ln_1p();
            (own.said.severity, closest.values().sum::<i64>() + whole(form))
        };
        let card = |mut cluster: Vec<usize>| {
            // The card shows the most severe reading, and among equals the one that says most of what the others say.
            let lead = *cluster.iter().min_by_key(|a| (std::cmp::Reverse(merit(**a, &cluster)), **a))?;
            cluster.sort_unstable_by_key(|a| members[*a]);
            let sources: Vec<&RawFinding> = cluster.iter().map(|a| self.raw(members[*a])).collect();
            Some(group(self.raw(members[lead]), &sources, seats, &self.experience))
        };
        cluster(links).into_iter().filter_map(card).collect()
    }
}

/// Whole numbers add up the same in any order, and can be compared.
fn whole(cosine: f64) -> i64 {
    (cosine * 1e6).round() as i64
}

/// Average linkage. `links[a][b]` is by how much a and b are more alike than needed, and is absent if they cannot join.
fn cluster(mut links: Vec<BTreeMap<usize, i64>>) -> Vec<Vec<usize>> {
    let mut clusters: Vec<Vec<usize>> = (0..links.len()).map(|index| vec![index]).collect();
    let pairs = links.iter().enumerate().flat_map(|(a, own)| own.range(a..).map(move |(b, sum)| (*sum, a, *b)));
    let mut best: BinaryHeap<(i64, usize, usize)> = pairs.filter(|(sum, ..)| *sum >= 0).collect();
    while let Some((average, a, b)) = best.pop() {
        let pair_count = (clusters[a].len() * clusters[b].len()) as i64;
        if links[a].get(&b).is_none_or(|sum| *sum < 0 || sum / pair_count != average) {
            continue;
        }
        let absorbed = std::mem::take(&mut clusters[b]);
        clusters[a].extend(absorbed);
        let (of_a, of_b) = (std::mem::take(&mut links[a]), std::mem::take(&mut links[b]));
        for other in of_a.keys().chain(of_b.keys()) {
            links[*other].remove(&a);
            links[*other].remove(&b);
        }
        for (other, sum) in of_a.iter().filter_map(|(other, sum)| Some((*other, sum + of_b.get(other)?))) {
            links[a].insert(other, sum);
            links[other].insert(a, sum);
            best.push((sum / (clusters[a].len() * clusters[other].len()) as i64, a.min(other), a.max(other)));
        }
    }
    clusters
}
