//! Builds a [`Review`] event by event, for the unit tests of this and other modules.

use std::sync::Arc;

use super::{Merger, Review, Validator};
use crate::model::*;

/// A run with the default policy, in which each reviewer has one task with every hunk.
pub struct TestRun {
    pub review: Review,
    pub log: Vec<StoredEvent>,
    pub annotations: Vec<StoredAnnotation>,
    merger: Merger,
}

/// A voter that covers every category.
pub fn voter(name: &str, family: &str) -> Panelist {
    Panelist {
        name: name.into(),
        agent: "command".into(),
        model: None,
        family: Some(family.into()),
        pack: "general".into(),
        categories: None,
        is_voter: true,
        judge_only: false,
        skip_reason: None,
        is_in_reserve: false,
        conditions: Default::default(),
    }
}

pub fn execution(result: ExecutionResult, output: &str) -> Execution {
    Execution {
        result,
        output: output.into(),
        detail: None,
    }
}

/// A test that fails on the head, and passes on the base and with the suggestion.
pub fn reproduced() -> Proof {
    let code = "from shop import total\nif total(5) < 0:\n    print('DEFECT: it is -5')\n";
    let reproduction = Reproduction {
        reviewer: "oli".into(),
        expects: Some("The total is never negative".into()),
        basis: None,
        files: [("repro.py".to_owned(), code.to_owned())].into(),
        command: vec!["python3".into(), "repro.py".into()],
    };
    Proof {
        outcome: ProofOutcome::Reproduced,
        detail: None,
        head: Some(execution(ExecutionResult::Defect, "DEFECT: it is -5")),
        base: Some(execution(ExecutionResult::Passed, "")),
        suggestion: Some(execution(ExecutionResult::Passed, "")),
        ..Proof::inconclusive(reproduction, "")
    }
}

impl TestRun {
    pub fn new(change: &Change, panelists: Vec<Panelist>) -> Self {
        let mut run = Self {
            review: Review::from_change(change),
            log: Vec::new(),
            annotations: Vec::new(),
            merger: Merger::default(),
        };
        run.apply(ReviewEvent::ReviewStarted {
            run: "r000000".into(),
            policy: Policy::default(),
            scripted: false,
        });
        run.apply(ReviewEvent::PanelChosen {
            panelists: panelists.clone(),
        });
        for (number, panelist) in panelists.into_iter().enumerate() {
            run.apply(ReviewEvent::TaskPlanned {
                task: TaskId(number as u32),
                reviewer: panelist.name,
                hunks: run.hunks(),
                spec: None,
            });
        }
        run
    }

    fn hunks(&self) -> Vec<HunkId> {
        self.review
            .reviewable_hunks()
            .map(|hunk| self.review.index.hunk(hunk).id)
            .collect()
    }

    pub fn apply(&mut self, event: ReviewEvent) {
        let stored = StoredEvent {
            version: EVENT_VERSION,
            seq: self.log.len() as u32 + 1,
            at: 0,
            event,
        };
        self.review.apply(&stored);
        self.log.push(stored);
    }

    /// The reviewer at position `panelist` reports `record`. Returns the id that it gets.
    pub fn raise(&mut self, panelist: usize, record: serde_json::Value) -> FindingId {
        let files = self.review.index.files().to_vec();
        let validator = Validator {
            files,
            assigned_hunks: self.hunks(),
            categories: Vec::new(),
            needs_quote: false,
            head_text: Arc::new(|_| None),
        };
        let id = FindingId::from(format!("f{:06}", self.log.len()));
        let origin = Origin {
            reviewer: self.review.panel.panelists[panelist].name.clone(),
            task: TaskId(panelist as u32),
            attempt: 1,
            model: None,
            pack: "general".into(),
            prompt_version: "1".into(),
        };
        match validator.validate(&record) {
            Ok(details) => {
                let hunk = self.review.index.number(details.hunks[0]).unwrap();
                let code = super::code_hash::lines::hash(self.review.index.file(hunk), &details);
                let finding = Arc::new(RawFinding {
                    code_hash: code,
                    ..RawFinding::new(id.clone(), origin, details)
                });
                self.merger.add(Arc::clone(&finding));
                self.apply(ReviewEvent::FindingEmitted { finding });
                let groups = self.merger.regroup(&self.review.panel.panelists);
                self.apply(ReviewEvent::FindingsGrouped { groups });
            }
            Err(error) => self.apply(ReviewEvent::FindingRejected {
                rejection: Arc::new(InvalidFinding {
                    id: id.clone(),
                    origin,
                    error,
                }),
            }),
        }
        id
    }

    /// Records `proof` for the finding `id`, and for the suggestion that it has.
    pub fn prove(&mut self, id: &FindingId, proof: Proof) {
        let finding = self.review.findings.get(id).unwrap();
        self.apply(ReviewEvent::Proved {
            source: finding.lead.id.clone(),
            proof: Arc::new(proof),
            suggestion: finding.suggestion().cloned(),
            stage: ProofStage::Done,
        });
    }

    pub fn finish(&mut self, panelist: usize) {
        let task = TaskId(panelist as u32);
        self.apply(ReviewEvent::Coverage {
            task,
            hunks: self.hunks(),
            confidence: Some(0.9),
        });
        self.apply(ReviewEvent::TaskDone { task });
    }

    pub fn fail(&mut self, panelist: usize, reason: &str) {
        self.apply(ReviewEvent::TaskFailed {
            task: TaskId(panelist as u32),
            reason: reason.into(),
            over_budget: None,
        });
    }

    pub fn annotate(&mut self, annotation: Annotation) {
        let code = self
            .review
            .findings
            .raw_findings
            .iter()
            .map(|raw| (raw.id.clone(), raw.code_hash.clone()))
            .collect();
        let seq = self.annotations.len() as i64 + 1;
        let stored = StoredAnnotation {
            seq,
            at: 0,
            author: "dev".into(),
            annotation,
            code_hashes: code,
            is_inherited: false,
        };
        self.review.annotate(&stored);
        self.annotations.push(stored);
    }

    pub fn mark(&mut self, id: &FindingId, mark: Mark) {
        let sources = self
            .review
            .findings
            .get(id)
            .map_or(vec![id.clone()], Finding::source_ids);
        self.annotate(Annotation::Mark {
            sources,
            mark: Some(mark),
            reason: None,
        });
    }
}
