//! Joins findings that two runs have raised without knowing of each other, such as two reviews at
//! the same time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::fate::CarriedFinding;
use crate::model::{Fate, FindingId};
use crate::review::Merger;

/// Two findings of one run stay apart, since that run has already judged them to be different.
pub fn join(findings: Vec<CarriedFinding>) -> Vec<CarriedFinding> {
    let is_open = |finding: &&CarriedFinding| !matches!(finding.fate, Fate::Fixed(_));
    let runs: HashSet<_> = findings
        .iter()
        .filter(is_open)
        .map(|finding| &finding.from)
        .collect();
    if runs.len() < 2 {
        return findings;
    }
    let mut merger = Merger::across_runs();
    for finding in findings.iter().filter(is_open) {
        merger.add(Arc::clone(&finding.lead));
    }
    let mut defect_of: HashMap<FindingId, usize> = HashMap::new();
    for (defect, group) in merger.regroup(&[]).into_iter().enumerate() {
        defect_of.extend(group.sources.into_iter().map(|lead| (lead, defect)));
    }

    let mut joined: Vec<CarriedFinding> = Vec::new();
    // For each defect, the position of its first finding and the runs that have added to it.
    let mut firsts = HashMap::new();
    for finding in findings {
        let Some(defect) = defect_of.get(&finding.lead.id) else {
            joined.push(finding);
            continue;
        };
        let (position, runs) = firsts
            .entry(defect)
            .or_insert_with(|| (joined.len(), HashSet::new()));
        if runs.insert(finding.from.clone()) && runs.len() > 1 {
            absorb(&mut joined[*position], finding);
        } else {
            joined.push(finding);
        }
    }
    joined
}

fn absorb(first: &mut CarriedFinding, other: CarriedFinding) {
    if other.fate == Fate::Stands {
        first.fate = Fate::Stands;
    }
    first.sources.extend(other.sources);
    // A word that one of them is fixed was not said of the other.
    for (_, past) in &mut first.sources {
        past.said_fixed_by.clear();
    }
    for seat in other.seats {
        if first.seats.iter().all(|known| known.name != seat.name) {
            first.seats.push(seat);
        }
    }
    first.debates.extend(other.debates);
}
