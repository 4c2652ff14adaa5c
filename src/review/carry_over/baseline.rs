//! What a new run needs to know of the baseline, which is the run that it is compared with.

use std::collections::{HashMap, HashSet};

use super::trace::Tracer;
use crate::model::{FindingId, HunkId, RunId};

pub struct BaselineRun {
    pub run: RunId,
    pub started_at: i64,
    /// For each source in the baseline run, whether it was fixed.
    was_fixed: HashMap<FindingId, bool>,
    /// The hunks of the current change, in order.
    current_hunks: Vec<HunkId>,
    /// The current hunks that the baseline also had.
    unchanged_hunks: HashSet<HunkId>,
}

impl BaselineRun {
    /// `tracer` leads from `run` to the current change.
    pub fn new(run: &RunId, tracer: &Tracer) -> Self {
        let index = &tracer.current.index;
        let mut unchanged_hunks = HashSet::new();
        for file in tracer.earlier.index.files() {
            let (same_id, other_id): (Vec<_>, Vec<_>) = file
                .hunks
                .iter()
                .partition(|hunk| index.number(hunk.id).is_some());
            unchanged_hunks.extend(same_id.iter().map(|hunk| hunk.id));
            unchanged_hunks.extend(tracer.equal_hunks(file, &other_id));
        }
        let mut was_fixed = HashMap::new();
        for finding in tracer.earlier.findings.all() {
            for source in &finding.sources {
                was_fixed.insert(source.id.clone(), finding.is_fixed());
            }
        }
        Self {
            run: run.clone(),
            started_at: tracer.earlier.started_at,
            was_fixed,
            current_hunks: index.all().map(|hunk| index.hunk(hunk).id).collect(),
            unchanged_hunks,
        }
    }

    pub fn had_source(&self, source: &FindingId) -> bool {
        self.was_fixed.contains_key(source)
    }

    pub fn had_source_as_fixed(&self, source: &FindingId) -> bool {
        self.was_fixed.get(source) == Some(&true)
    }

    /// Whether a hunk of the current change is one that the baseline did not have.
    pub fn is_changed(&self, hunk: HunkId) -> bool {
        !self.unchanged_hunks.contains(&hunk)
    }

    pub fn changed_hunks(&self) -> Vec<HunkId> {
        self.current_hunks
            .iter()
            .copied()
            .filter(|hunk| self.is_changed(*hunk))
            .collect()
    }
}
