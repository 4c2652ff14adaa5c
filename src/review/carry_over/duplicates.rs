//! Joins findings that two runs have raised without knowing of each other, such as two reviews at
//! the same time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::carried::CarriedFinding;
use crate::model::{CarriedStatus, FindingId};
use crate::review::merge::Merger;

/// Joins the open findings that describe one defect. Two findings of one run stay apart, since that
/// run has already judged them to be different.
pub fn join(findings: Vec<CarriedFinding>) -> Vec<CarriedFinding> {
    let is_open = |finding: &&CarriedFinding| !matches!(finding.status, CarriedStatus::Fixed(_));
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
    let mut first_by_defect = HashMap::new();
    for finding in findings {
        let Some(defect) = defect_of.get(&finding.lead.id) else {
            joined.push(finding);
            continue;
        };
        let (position, runs) = first_by_defect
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
    if other.status == CarriedStatus::StillPresent {
        first.status = CarriedStatus::StillPresent;
    }
    first.sources.extend(other.sources);
    // A recheck that found one of them fixed says nothing about the other.
    for (_, info) in &mut first.sources {
        info.reported_fixed_by.clear();
    }
    for panelist in other.panelists {
        if first
            .panelists
            .iter()
            .all(|known| known.name != panelist.name)
        {
            first.panelists.push(panelist);
        }
    }
    first.debates.extend(other.debates);
    first.proofs.extend(other.proofs);
}
