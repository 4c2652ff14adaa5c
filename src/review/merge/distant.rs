//! Joins the groups that report one cause at different places, such as a function and its caller.
//!
//! Two groups are joined only if they read alike, are [about the same code](super::same_cause), and
//! come from different reviewers: one that cites two places means two defects. A fixed message,
//! such as a linter's, says nothing about a cause, and joins nothing.
//!
//! A group is compared only with the few that share most of its rare terms, and through a few of
//! its sources. So the work for one finding is bounded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::mem;

use super::member::{DISTANCE_PENALTY, Member, SIMILARITY_THRESHOLD, to_fixed_point};
use super::same_cause::are_about_same_code;
use crate::model::{MAX_LINE_DISTANCE, Panelist, ReviewerName};

/// A term that more groups than this have is not used to look one up.
const MAX_GROUPS_PER_TERM: usize = 32;
/// A group is compared with at most this many others, using `MAX_SAMPLES` sources of each.
const MAX_CANDIDATES: usize = 8;
const MAX_SAMPLES: usize = 4;

/// The sources of one defect.
pub struct Cluster {
    /// Their positions among the members.
    pub positions: Vec<usize>,
    /// The other reviewers that have reported the same cause elsewhere, in another cluster.
    pub flagged_elsewhere_by: BTreeSet<ReviewerName>,
}

impl Cluster {
    pub fn new(positions: Vec<usize>) -> Self {
        Self {
            positions,
            flagged_elsewhere_by: BTreeSet::new(),
        }
    }
}

/// The sources at one place, or those of one carried finding.
struct Group<'a> {
    positions: Vec<usize>,
    reviewers: BTreeSet<&'a ReviewerName>,
    /// A few of the sources that are not fixed messages.
    samples: Vec<&'a Member<'a>>,
    is_carried: bool,
}

/// Joins the `nearby` clusters, each of which holds positions in `members`.
pub fn join<'a>(
    members: &'a [Member<'a>],
    nearby: Vec<Vec<usize>>,
    panelists: &[Panelist],
) -> Vec<Cluster> {
    let is_fixed_message = fixed_messages(members, panelists);
    let groups: Vec<Group> = reunite_carried(members, nearby)
        .into_iter()
        .map(|positions| Group::new(members, positions, &is_fixed_message))
        .collect();

    let mut links = BTreeMap::new();
    for (a, b) in candidates(&groups) {
        if let Some(similarity) = groups[a].similarity(&groups[b]) {
            links.insert((a, b), similarity);
        }
    }
    let owners = choose_owners(&groups, &links);

    let mut clusters: Vec<Cluster> = groups.iter().map(|_| Cluster::new(Vec::new())).collect();
    // A reviewer may list each symptom of a cause that another reports once. Only one symptom can
    // join that report, but its reviewer has not cleared the others.
    for &(a, b) in links.keys() {
        for (own, other) in [(a, b), (b, a)] {
            let reviewers = groups[other].serious_reviewers(members);
            clusters[owners[own]].flagged_elsewhere_by.extend(reviewers);
        }
    }
    for (group, owner) in groups.iter().zip(owners) {
        let cluster = &mut clusters[owner];
        cluster.positions.extend(&group.positions);
        for reviewer in &group.reviewers {
            cluster.flagged_elsewhere_by.remove(*reviewer);
        }
    }
    clusters.retain(|cluster| !cluster.positions.is_empty());
    clusters
}

/// For each member, whether its claim is a fixed message: it comes from a program, or its reviewer
/// has used the very same words at another place.
fn fixed_messages(members: &[Member], panelists: &[Panelist]) -> Vec<bool> {
    let mut first_uses = HashMap::new();
    let mut repeated = HashSet::new();
    for member in members {
        let key = (&member.raw.origin.reviewer, &member.source.wording);
        let first = first_uses.entry(key).or_insert(&member.raw.details);
        if !first.is_at_same_place(&member.raw.details) {
            repeated.insert(key);
        }
    }
    let programs: HashSet<&ReviewerName> = panelists
        .iter()
        .filter(|panelist| !panelist.takes_prompts() && !panelist.is_bot())
        .map(|panelist| &panelist.name)
        .collect();
    let is_fixed = |member: &Member| {
        let reviewer = &member.raw.origin.reviewer;
        programs.contains(reviewer) || repeated.contains(&(reviewer, &member.source.wording))
    };
    members.iter().map(is_fixed).collect()
}

/// Puts the places of each carried finding together again.
fn reunite_carried(members: &[Member], nearby: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    let mut clusters: Vec<Vec<usize>> = Vec::new();
    let mut cluster_of_finding = HashMap::new();
    for positions in nearby {
        let carried = positions
            .iter()
            .find_map(|position| members[*position].source.carried.as_ref());
        let mut number = clusters.len();
        if let Some(carried) = carried {
            number = *cluster_of_finding.entry(&carried.finding).or_insert(number);
        }
        match clusters.get_mut(number) {
            Some(cluster) => cluster.extend(positions),
            None => clusters.push(positions),
        }
    }
    clusters
}

/// The pairs of groups that are worth comparing, each with its lower number first.
fn candidates(groups: &[Group]) -> BTreeSet<(usize, usize)> {
    let terms: Vec<BTreeSet<&str>> = groups.iter().map(Group::claim_terms).collect();
    let mut groups_by_term: HashMap<&str, Vec<usize>> = HashMap::new();
    for (number, own_terms) in terms.iter().enumerate() {
        for term in own_terms {
            groups_by_term.entry(term).or_default().push(number);
        }
    }
    groups_by_term.retain(|_, list| (2..=MAX_GROUPS_PER_TERM).contains(&list.len()));

    let mut pairs = BTreeSet::new();
    for (number, group) in groups.iter().enumerate() {
        let mut scores: BTreeMap<usize, usize> = BTreeMap::new();
        for list in terms[number]
            .iter()
            .filter_map(|term| groups_by_term.get(term))
        {
            for &other in list {
                if groups[other].reviewers != group.reviewers {
                    *scores.entry(other).or_default() += MAX_GROUPS_PER_TERM / list.len();
                }
            }
        }
        let mut others = Vec::from_iter(scores);
        others.sort_by_key(|(_, score)| Reverse(*score));
        for (other, _) in others.into_iter().take(MAX_CANDIDATES) {
            pairs.insert((number.min(other), number.max(other)));
        }
    }
    pairs
}

/// For each group, the number of the one that it joins, which may be itself. The most alike are
/// joined first, and only if every group on one side may join every group on the other.
fn choose_owners(groups: &[Group], links: &BTreeMap<(usize, usize), i64>) -> Vec<usize> {
    let threshold = to_fixed_point(SIMILARITY_THRESHOLD + DISTANCE_PENALTY);
    let may_join = |a: usize, b: usize| {
        links.contains_key(&(a.min(b), a.max(b)))
            && groups[a].reviewers.is_disjoint(&groups[b].reviewers)
            && !(groups[a].is_carried && groups[b].is_carried)
    };
    let mut strong: Vec<_> = links
        .iter()
        .filter(|(_, alike)| **alike >= threshold)
        .collect();
    strong.sort_by_key(|(_, alike)| Reverse(**alike));

    let mut owners: Vec<usize> = (0..groups.len()).collect();
    let mut owned: Vec<Vec<usize>> = owners.iter().map(|number| vec![*number]).collect();
    for (&(a, b), _) in strong {
        let kept = owners[a];
        let absorbed = owners[b];
        let fits = |one: &usize| owned[absorbed].iter().all(|other| may_join(*one, *other));
        if kept != absorbed && owned[kept].iter().all(fits) {
            for number in mem::take(&mut owned[absorbed]) {
                owners[number] = kept;
                owned[kept].push(number);
            }
        }
    }
    owners
}

impl<'a> Group<'a> {
    fn new(members: &'a [Member<'a>], positions: Vec<usize>, is_fixed_message: &[bool]) -> Self {
        let sources = || positions.iter().map(|position| &members[*position]);
        let samples = positions
            .iter()
            .filter(|position| !is_fixed_message[**position])
            .map(|position| &members[*position])
            .take(MAX_SAMPLES);
        Self {
            reviewers: sources()
                .map(|member| &member.raw.origin.reviewer)
                .collect(),
            samples: samples.collect(),
            is_carried: sources().any(|member| member.carried_in.is_some()),
            positions,
        }
    }

    fn claim_terms(&self) -> BTreeSet<&'a str> {
        let samples = self.samples.iter();
        samples
            .flat_map(|member| member.source.claim_terms.keys())
            .map(String::as_str)
            .collect()
    }

    /// The reviewers that call it a warning or a critical.
    fn serious_reviewers(&self, members: &[Member]) -> Vec<ReviewerName> {
        let sources = self.positions.iter().map(|position| members[*position].raw);
        sources
            .filter(|raw| raw.details.severity.is_serious())
            .map(|raw| raw.origin.reviewer.clone())
            .collect()
    }

    /// How alike two groups are on average, if they report one cause at different places.
    fn similarity(&self, other: &Self) -> Option<i64> {
        let mut pairs = Vec::new();
        for one in &self.samples {
            pairs.extend(other.samples.iter().map(|another| (*one, *another)));
        }
        let mut sum = 0;
        for (one, another) in &pairs {
            // Findings that are near each other have been compared already.
            let distance = one.raw.details.place.distance(&another.raw.details.place);
            let is_near = distance.is_some_and(|lines| lines <= MAX_LINE_DISTANCE);
            // Two reviewers do not choose the very same words for a cause.
            if is_near || one.source.wording == another.source.wording {
                return None;
            }
            sum += to_fixed_point(one.similarity(another));
        }
        let average = sum.checked_div(pairs.len() as i64)?;
        let is_one_cause = average >= to_fixed_point(SIMILARITY_THRESHOLD)
            && pairs
                .iter()
                .any(|(one, another)| are_about_same_code(one.source, another.source));
        if is_one_cause { Some(average) } else { None }
    }
}
