//! Groups the findings of a file that has too many to compare in pairs.
//!
//! The findings are taken in the order of their content. Each looks up the few groups nearby that share its rarest
//! words, is compared with a few sources of each, and joins the one that it is most like. So the work for one finding
//! is bounded, however many there are on its line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Member, NEAR_LINES};
use crate::contract::Place;

/// A finding is looked up by its claim and by this many of its words.
const MAX_KEYS: usize = 12;
/// For each key, this many groups are taken from up to its line, and this many from after it.
const GROUPS_BEFORE: usize = 6;
const GROUPS_AFTER: usize = 2;
/// Of all those, it is compared with this many, and with this many sources of each.
const MAX_CANDIDATES: usize = 4;
const MAX_SAMPLES: usize = 4;

struct Group {
    positions: Vec<usize>,
    /// Whatever is near both of these lines is near every source.
    latest_start: u32,
    earliest_end: u32,
}

impl Group {
    fn is_near(&self, place: &Place) -> bool {
        self.latest_start.saturating_sub(place.line_end) <= NEAR_LINES
            && place.line_start.saturating_sub(self.earliest_end) <= NEAR_LINES
    }
}

struct Crowd<'a> {
    members: &'a [Member<'a>],
    /// How many findings have each word.
    frequency: HashMap<&'a str, usize>,
    groups: Vec<Group>,
    /// For each key, the lines at which it was said and the groups that it was said in.
    index: HashMap<&'a str, BTreeSet<(u32, usize)>>,
}

/// The positions in `members` of each group's sources.
pub(super) fn cluster<'a>(members: &'a [Member<'a>]) -> Vec<Vec<usize>> {
    let mut crowd = Crowd { members, frequency: HashMap::new(), groups: Vec::new(), index: HashMap::new() };
    for term in members.iter().flat_map(|member| member.terms.keys()) {
        *crowd.frequency.entry(term).or_default() += 1;
    }
    // The findings of earlier runs are neither split nor joined.
    let mut carried = HashMap::new();
    for (position, member) in members.iter().enumerate() {
        if let Some(finding) = member.carried_in {
            let group = crowd.put(position, &crowd.keys(member), carried.get(finding).copied());
            carried.insert(finding, group);
        }
    }
    for (position, member) in members.iter().enumerate() {
        if member.carried_in.is_none() {
            let keys = crowd.keys(member);
            crowd.put(position, &keys, crowd.best_group(member, &keys));
        }
    }
    crowd.groups.into_iter().map(|group| group.positions).collect()
}

impl<'a> Crowd<'a> {
    /// What a finding is looked up by, each with how many findings have it. A whole claim counts as the rarest.
    fn keys(&self, member: &Member<'a>) -> Vec<(usize, &'a str)> {
        let words = member.terms.keys().map(|term| (self.frequency[term.as_str()], term.as_str()));
        let mut keys: Vec<_> = words.filter(|(frequency, _)| *frequency > 1).collect();
        keys.sort_unstable();
        keys.truncate(MAX_KEYS);
        keys.push((1, &member.raw.said.claim));
        keys
    }

    /// Puts a finding in `group`, or else in a new one, and returns which.
    fn put(&mut self, position: usize, keys: &[(usize, &'a str)], group: Option<usize>) -> usize {
        let place = &self.members[position].raw.said.place;
        let number = group.unwrap_or(self.groups.len());
        if group.is_none() {
            self.groups.push(Group { positions: Vec::new(), latest_start: 0, earliest_end: u32::MAX });
        }
        let group = &mut self.groups[number];
        group.positions.push(position);
        group.latest_start = group.latest_start.max(place.line_start);
        group.earliest_end = group.earliest_end.min(place.line_end);
        for (_, key) in keys {
            self.index.entry(key).or_default().insert((place.line_start, number));
        }
        number
    }

    fn best_group(&self, member: &Member, keys: &[(usize, &str)]) -> Option<usize> {
        let place = &member.raw.said.place;
        let end_of_line = (place.line_start, usize::MAX);
        let mut votes: BTreeMap<usize, usize> = BTreeMap::new();
        for (frequency, key) in keys {
            let Some(said_at) = self.index.get(key) else { continue };
            let before = said_at.range(..end_of_line).rev().take(GROUPS_BEFORE);
            let after = said_at.range(end_of_line..).take(GROUPS_AFTER);
            let groups: BTreeSet<usize> = before.chain(after).map(|(_, group)| *group).collect();
            for group in groups.into_iter().filter(|group| self.groups[*group].is_near(place)) {
                *votes.entry(group).or_default() += self.members.len() / frequency;
            }
        }
        // Of groups that say the same, the nearest goes first.
        let gap = |group: usize| self.groups[group].latest_start.abs_diff(place.line_start);
        let mut candidates: Vec<(usize, usize)> = votes.into_iter().collect();
        candidates.sort_by_key(|(group, votes)| (Reverse(*votes), gap(*group)));
        let likenesses = candidates.iter().take(MAX_CANDIDATES).filter_map(|(group, _)| {
            let surplus = self.average_surplus(member, &self.groups[*group])?;
            (surplus >= 0).then_some((surplus, *group))
        });
        likenesses.max().map(|(_, group)| group)
    }

    /// Over sources from all through the group. None if the finding cannot be one defect with any of them.
    fn average_surplus(&self, member: &Member, group: &Group) -> Option<i64> {
        let samples = group.positions.iter().step_by(group.positions.len().div_ceil(MAX_SAMPLES));
        let count = samples.len() as i64;
        let sum: Option<i64> = samples.map(|position| member.surplus(&self.members[*position])).sum();
        Some(sum?.div_euclid(count))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::super::Merger;
    use super::*;
    use crate::contract::RawFinding;

    fn raw(number: usize, reviewer: &str, line: u32, claim: &str) -> Arc<RawFinding> {
        let record = json!({
            "id": format!("f{reviewer}{number}"), "reviewer": reviewer, "task": 0, "attempt": 1, "pack": "general",
            "prompt_version": "1", "severity": "warning", "category": "correctness", "path": "a.py", "side": "new",
            "line_start": line, "line_end": line, "hunks": [], "quote": "", "claim": claim, "evidence": "",
        });
        Arc::new(serde_json::from_value(record).unwrap())
    }

    /// Two reviewers who each report the same 300 defects on one line, in their own words.
    fn reworded_flood() -> Vec<Arc<RawFinding>> {
        let pair = |n| {
            [raw(n, "ann", 3, &format!("alpha{n} leaks beta{n}")), raw(n, "oli", 3, &format!("beta{n} loses alpha{n}"))]
        };
        (0..300).flat_map(pair).collect()
    }

    /// Each group's lead and sorted sources.
    fn merged(raws: Vec<Arc<RawFinding>>) -> BTreeSet<(String, BTreeSet<String>)> {
        let mut merger = Merger::default();
        for raw in raws {
            merger.add(raw);
        }
        let groups = merger.regroup(&[]).into_iter();
        groups.map(|group| (group.lead.to_string(), group.sources.iter().map(ToString::to_string).collect())).collect()
    }

    #[test]
    fn rewordings_find_each_other_in_a_flood() {
        let found: BTreeSet<_> = merged(reworded_flood()).into_iter().map(|(_, sources)| sources).collect();
        assert_eq!(found, (0..300).map(|n| BTreeSet::from([format!("fann{n}"), format!("foli{n}")])).collect());
    }

    #[test]
    fn a_flood_of_one_claim_is_one_finding_and_hides_no_other() {
        let claim = |n| format!("The cart total goes negative when a coupon discount exceeds the amount {}", n % 7);
        let mut raws: Vec<_> = (0..500).map(|n| raw(n, "ann", 3, &claim(n))).collect();
        raws.push(raw(500, "ann", 3, "SQL injection through the query"));
        let mut sizes: Vec<usize> = merged(raws).iter().map(|(_, sources)| sources.len()).collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [1, 500]);
    }

    #[test]
    fn one_claim_on_many_lines_is_a_finding_for_each_line() {
        let on_line = |n| ["ann", "oli"].map(|reviewer| raw(n, reviewer, n as u32 + 1, "The result is not checked"));
        let found: BTreeSet<_> = merged((0..200).flat_map(on_line).collect()).into_iter().map(|it| it.1).collect();
        assert_eq!(found, (0..200).map(|n| BTreeSet::from([format!("fann{n}"), format!("foli{n}")])).collect());
    }

    #[test]
    fn the_order_of_arrival_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut raws = Vec::new();
        for number in 0..400 {
            let words: Vec<String> = (0..5).map(|_| format!("word{}", random.u8(..40))).collect();
            raws.push(raw(number, ["ann", "oli", "gus"][number % 3], random.u32(1..30), &words.join(" ")));
        }
        let in_order = merged(raws.clone());
        random.shuffle(&mut raws);
        assert_eq!(merged(raws), in_order);
    }

    #[test]
    fn a_flood_that_trickles_in_is_recorded_a_few_times_over_and_ends_as_one_merge_would() {
        let mut merger = Merger::default();
        let mut recorded = 0;
        let mut lead_of = HashMap::new();
        let raws = reworded_flood();
        for (number, raw) in raws.iter().enumerate() {
            merger.add(Arc::clone(raw));
            for group in merger.new_groups(&[], number + 1 == raws.len()) {
                recorded += group.sources.len();
                lead_of.extend(group.sources.iter().map(|source| (source.to_string(), group.lead.to_string())));
            }
        }
        assert!(recorded <= 4 * raws.len(), "{recorded}");
        for (lead, sources) in merged(raws) {
            assert!(sources.iter().all(|source| lead_of[source] == lead), "{sources:?}");
        }
    }
}
