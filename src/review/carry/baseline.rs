//! What a new run needs to know of the run that it is compared with.

use std::collections::{HashMap, HashSet};

use super::trace::Tracer;
use crate::model::{FindingId, HunkId, RunId};

pub struct Baseline {
    pub run: RunId,
    pub started_at: i64,
    /// Whether each of its sources was fixed.
    sources: HashMap<FindingId, bool>,
    /// The hunks of the present change, in order.
    present: Vec<HunkId>,
    /// Those of them that it had too.
    kept: HashSet<HunkId>,
}

impl Baseline {
    /// `tracer` leads from `run` to the present change.
    pub fn new(run: &RunId, tracer: &Tracer) -> Self {
        let index = &tracer.now.index;
        let mut kept = HashSet::new();
        for file in tracer.then.index.files() {
            let (same, gone): (Vec<_>, Vec<_>) = file
                .hunks
                .iter()
                .partition(|hunk| index.number(hunk.id).is_some());
            kept.extend(same.iter().map(|hunk| hunk.id));
            kept.extend(tracer.equals(file, &gone));
        }
        let mut sources = HashMap::new();
        for finding in tracer.then.findings.all() {
            sources.extend(
                finding
                    .sources
                    .iter()
                    .map(|source| (source.id.clone(), finding.fixed.is_some())),
            );
        }
        let present = index.all().map(|hunk| index.hunk(hunk).id).collect();
        Self {
            run: run.clone(),
            started_at: tracer.then.started_at,
            sources,
            present,
            kept,
        }
    }

    pub fn had(&self, source: &FindingId) -> bool {
        self.sources.contains_key(source)
    }

    pub fn had_as_fixed(&self, source: &FindingId) -> bool {
        self.sources.get(source) == Some(&true)
    }

    /// `hunk` is one of the present change.
    pub fn lacks(&self, hunk: HunkId) -> bool {
        !self.kept.contains(&hunk)
    }

    pub fn changed(&self) -> Vec<HunkId> {
        self.present
            .iter()
            .copied()
            .filter(|hunk| self.lacks(*hunk))
            .collect()
    }
}
