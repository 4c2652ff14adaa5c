//! Groups the findings of a file that has too many to compare in pairs.
//!
//! It is the same average linkage as in `exact`, with two shortcuts. A group is compared only with
//! the few others nearby that share its rarest words, and the similarity of two groups is averaged
//! over a few sources of each. So the work for one finding is bounded, however many there are on
//! its line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};

use super::member::Member;
use crate::model::MAX_LINE_DISTANCE;

/// A group is looked up by its claim and by this many of its words.
const MAX_KEYS: usize = 16;
/// For each key, a group considers this many groups before it and after it, in line order.
const MAX_NEIGHBOURS: usize = 4;
/// A group is compared with at most this many other groups, using `MAX_SAMPLES` sources of each.
const MAX_CANDIDATES: usize = 6;
const MAX_SAMPLES: usize = 4;
/// Near duplicates crowd other groups out of each other's candidate lists. Once they are joined,
/// another round finds the rest.
const MAX_ROUNDS: usize = 3;

/// A group of findings. It is numbered by the position of its first source, and is empty once it
/// has joined another.
struct Group {
    positions: Vec<usize>,
    /// The latest first line and the earliest last line of any source. A finding that is near both
    /// is near every source.
    latest_start: u32,
    earliest_end: u32,
    /// Whether it holds a finding of an earlier run.
    is_carried: bool,
}

impl Group {
    fn may_join(&self, other: &Self) -> bool {
        self.latest_start.saturating_sub(other.earliest_end) <= MAX_LINE_DISTANCE
            && other.latest_start.saturating_sub(self.earliest_end) <= MAX_LINE_DISTANCE
            && !(self.is_carried && other.is_carried)
    }

    /// A few sources from all through the group.
    fn samples(&self) -> impl Iterator<Item = usize> {
        self.positions
            .iter()
            .copied()
            .step_by(self.positions.len().div_ceil(MAX_SAMPLES))
    }
}

/// Two groups that may be one defect. The most alike are joined first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    margin: i64,
    groups: (usize, usize),
    /// How many sources they had together when they were compared.
    size: usize,
    /// Whether it has been compared a second time, because one of its groups had grown.
    was_requeued: bool,
}

/// The groups of one file, while they are being joined.
struct Clustering<'a> {
    members: &'a [Member<'a>],
    groups: Vec<Group>,
    /// For each finding, the number of its group.
    group_of: Vec<usize>,
}

/// Returns the positions in `members` of each group's sources.
pub fn cluster<'a>(members: &'a [Member<'a>]) -> Vec<Vec<usize>> {
    let single_group = |(position, member): (usize, &Member)| Group {
        positions: vec![position],
        latest_start: member.raw.details.place.line_start,
        earliest_end: member.raw.details.place.line_end,
        is_carried: member.carried_in.is_some(),
    };
    let groups = members.iter().enumerate().map(single_group).collect();
    let mut clustering = Clustering {
        members,
        groups,
        group_of: (0..members.len()).collect(),
    };
    // The findings of earlier runs are neither split nor joined.
    let mut first_sources = HashMap::new();
    for (position, member) in members.iter().enumerate() {
        if let Some(finding) = member.carried_in {
            let first = *first_sources.entry(finding).or_insert(position);
            if first != position {
                clustering.join(clustering.group_of[first], position);
            }
        }
    }
    for _ in 0..MAX_ROUNDS {
        if !clustering.join_alike_groups() {
            break;
        }
    }
    clustering
        .groups
        .into_iter()
        .map(|group| group.positions)
        .filter(|positions| !positions.is_empty())
        .collect()
}

impl Clustering<'_> {
    /// Runs one round, and returns whether any groups were joined.
    fn join_alike_groups(&mut self) -> bool {
        let mut links: BinaryHeap<Link> = self
            .candidates()
            .into_iter()
            .filter_map(|(a, b)| self.link(a, b))
            .collect();
        let has_links = !links.is_empty();
        while let Some(link) = links.pop() {
            let a = self.group_of[link.groups.0];
            let b = self.group_of[link.groups.1];
            if a == b {
                continue;
            }
            if self.size(a, b) != link.size {
                // One of the groups has grown, so compare them again. A link is requeued at most
                // once, to keep the work bounded.
                let Some(renewed) = self.link(a, b) else {
                    continue;
                };
                if !link.was_requeued {
                    links.push(Link {
                        was_requeued: true,
                        ..renewed
                    });
                    continue;
                }
            }
            self.join(a, b);
        }
        has_links
    }

    /// The pairs of groups that are worth comparing. A group's first source stands for it.
    fn candidates(&self) -> BTreeSet<(usize, usize)> {
        let remaining: Vec<usize> = (0..self.groups.len())
            .filter(|group| self.group_of[*group] == *group)
            .collect();
        let mut groups_by_key: HashMap<&str, Vec<usize>> = HashMap::new();
        for group in &remaining {
            for key in self.keys(*group) {
                groups_by_key.entry(key).or_default().push(*group);
            }
        }
        let mut pairs = BTreeSet::new();
        for group in remaining {
            for other in self.likeliest_partners(group, &groups_by_key) {
                pairs.insert((group.min(other), group.max(other)));
            }
        }
        pairs
    }

    /// The groups near `group` that share the most and the rarest of its keys.
    fn likeliest_partners(
        &self,
        group: usize,
        groups_by_key: &HashMap<&str, Vec<usize>>,
    ) -> Vec<usize> {
        let mut lists: Vec<&Vec<usize>> = self.keys(group).map(|key| &groups_by_key[key]).collect();
        lists.retain(|list| list.len() > 1);
        lists.sort_by_key(|list| list.len());
        let mut scores: BTreeMap<usize, usize> = BTreeMap::new();
        for list in lists.into_iter().take(MAX_KEYS) {
            let rarity = self.members.len() / list.len();
            let position = list.partition_point(|other| *other < group);
            let start = position.saturating_sub(MAX_NEIGHBOURS);
            let end = list.len().min(position + 1 + MAX_NEIGHBOURS);
            for &other in &list[start..end] {
                if other != group && self.groups[group].may_join(&self.groups[other]) {
                    *scores.entry(other).or_default() += rarity;
                }
            }
        }
        // Of groups that say the same, the nearest goes first.
        let mut others: Vec<(usize, usize)> = scores.into_iter().collect();
        others.sort_by_key(|(other, score)| (Reverse(*score), other.abs_diff(group)));
        others
            .into_iter()
            .take(MAX_CANDIDATES)
            .map(|(other, _)| other)
            .collect()
    }

    /// What a finding is looked up by: its whole claim, and each of its terms.
    fn keys(&self, position: usize) -> impl Iterator<Item = &str> {
        let member = &self.members[position];
        std::iter::once(&member.raw.details.claim)
            .chain(member.source.terms.keys())
            .map(String::as_str)
    }

    /// Compares two groups. Returns `None` if they are not alike enough, or cannot be one defect.
    fn link(&self, a: usize, b: usize) -> Option<Link> {
        if !self.groups[a].may_join(&self.groups[b]) {
            return None;
        }
        let mut sum = 0;
        let mut count = 0;
        for one in self.groups[a].samples() {
            for other in self.groups[b].samples() {
                sum += self.members[one].margin(&self.members[other])?;
                count += 1;
            }
        }
        if sum < 0 {
            return None;
        }
        Some(Link {
            margin: sum / count,
            groups: (a, b),
            size: self.size(a, b),
            was_requeued: false,
        })
    }

    fn size(&self, a: usize, b: usize) -> usize {
        self.groups[a].positions.len() + self.groups[b].positions.len()
    }

    /// Moves the smaller group into the larger, so that no source is moved often.
    fn join(&mut self, a: usize, b: usize) {
        let is_a_larger = self.groups[a].positions.len() >= self.groups[b].positions.len();
        let (larger, smaller) = if is_a_larger { (a, b) } else { (b, a) };
        let moved = std::mem::take(&mut self.groups[smaller].positions);
        for position in &moved {
            self.group_of[*position] = larger;
        }
        let Group {
            latest_start,
            earliest_end,
            is_carried,
            ..
        } = self.groups[smaller];
        let group = &mut self.groups[larger];
        group.positions.extend(moved);
        group.latest_start = group.latest_start.max(latest_start);
        group.earliest_end = group.earliest_end.min(earliest_end);
        group.is_carried |= is_carried;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::super::Merger;
    use super::super::source::Carried;
    use super::*;
    use crate::model::{FindingId, RawFinding};

    fn raw(number: usize, reviewer: &str, line: u32, claim: &str) -> Arc<RawFinding> {
        let record = json!({
            "id": format!("f{reviewer}{number}"), "reviewer": reviewer, "task": 0, "attempt": 1,
            "pack": "general", "prompt_version": "1", "severity": "warning",
            "category": "correctness", "path": "a.py", "side": "new", "line_start": line,
            "line_end": line, "hunks": [], "quote": "", "claim": claim, "evidence": "",
        });
        Arc::new(serde_json::from_value(record).unwrap())
    }

    /// Two reviewers who each report the same 300 defects on one line, in their own words.
    fn reworded_flood() -> Vec<Arc<RawFinding>> {
        let pair = |n| {
            [
                raw(n, "ann", 3, &format!("alpha{n} leaks beta{n}")),
                raw(n, "oli", 3, &format!("beta{n} loses alpha{n}")),
            ]
        };
        (0..300).flat_map(pair).collect()
    }

    /// Each group's lead and sorted sources.
    fn merged(findings: Vec<Arc<RawFinding>>) -> BTreeSet<(String, BTreeSet<String>)> {
        let mut merger = Merger::default();
        for raw in findings {
            merger.add(raw);
        }
        let groups = merger.regroup(&[]).into_iter();
        groups
            .map(|group| {
                (
                    group.lead.to_string(),
                    group.sources.iter().map(ToString::to_string).collect(),
                )
            })
            .collect()
    }

    #[test]
    fn rewordings_find_each_other_in_a_flood() {
        let found: BTreeSet<_> = merged(reworded_flood())
            .into_iter()
            .map(|(_, sources)| sources)
            .collect();
        assert_eq!(
            found,
            (0..300)
                .map(|n| BTreeSet::from([format!("fann{n}"), format!("foli{n}")]))
                .collect()
        );
    }

    #[test]
    fn a_flood_of_one_claim_is_one_finding_and_hides_no_other() {
        let claim = "The cart total goes negative when a coupon discount exceeds the amount";
        let mut findings: Vec<_> = (0..500).map(|n| raw(n, "ann", 3, claim)).collect();
        findings.push(raw(500, "ann", 3, "SQL injection through the query"));
        let mut sizes: Vec<usize> = merged(findings)
            .iter()
            .map(|(_, sources)| sources.len())
            .collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [1, 500]);
    }

    #[test]
    fn one_claim_on_many_lines_is_a_finding_for_each_line() {
        let on_line = |n| {
            ["ann", "oli"]
                .map(|reviewer| raw(n, reviewer, n as u32 + 1, "The result is not checked"))
        };
        let found: BTreeSet<_> = merged((0..200).flat_map(on_line).collect())
            .into_iter()
            .map(|(_, sources)| sources)
            .collect();
        assert_eq!(
            found,
            (0..200)
                .map(|n| BTreeSet::from([format!("fann{n}"), format!("foli{n}")]))
                .collect()
        );
    }

    #[test]
    fn a_finding_of_an_earlier_run_is_neither_split_nor_joined_in_a_flood() {
        let mut merger = Merger::default();
        for number in 0..200 {
            let raw = raw(number, "ann", 3, "The total is not checked");
            let finding = FindingId::from(format!("f{}", number % 2));
            merger.add(raw);
            merger.sources[number].carried = Some(Carried {
                place: finding.clone(),
                finding,
                is_intact: false,
            });
        }
        let sizes: Vec<usize> = merger
            .regroup(&[])
            .iter()
            .map(|group| group.sources.len())
            .collect();
        assert_eq!(sizes, [100, 100]);
    }

    #[test]
    fn the_order_of_arrival_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut findings = Vec::new();
        for number in 0..400 {
            let words: Vec<String> = (0..5).map(|_| format!("word{}", random.u8(..40))).collect();
            findings.push(raw(
                number,
                ["ann", "oli", "gus"][number % 3],
                random.u32(1..30),
                &words.join(" "),
            ));
        }
        let in_order = merged(findings.clone());
        random.shuffle(&mut findings);
        assert_eq!(merged(findings), in_order);
    }

    #[test]
    fn a_flood_that_trickles_in_is_recorded_a_few_times_over_and_ends_as_one_merge_would() {
        let mut merger = Merger::default();
        let mut recorded = 0;
        let mut lead_of = HashMap::new();
        let findings = reworded_flood();
        for (number, raw) in findings.iter().enumerate() {
            merger.add(Arc::clone(raw));
            for group in merger.new_groups(&[], number + 1 == findings.len()) {
                recorded += group.sources.len();
                lead_of.extend(
                    group
                        .sources
                        .iter()
                        .map(|source| (source.to_string(), group.lead.to_string())),
                );
            }
        }
        assert!(recorded <= 4 * findings.len(), "{recorded}");
        for (lead, sources) in merged(findings) {
            assert!(
                sources.iter().all(|source| lead_of[source] == lead),
                "{sources:?}"
            );
        }
    }
}
