//! Plays a panel's events into a fold, for unit tests.

use std::sync::Arc;

use super::{Checker, Merger, Review};
use crate::model::*;

/// The policy is the default, and each reviewer has one task with every hunk.
pub struct Stage {
    pub review: Review,
    pub log: Vec<Logged>,
    pub annotations: Vec<Signed>,
    merger: Merger,
}

/// A voter that covers every category.
pub fn voter(name: &str, family: &str) -> Seat {
    let (name, agent, pack) = (name.into(), "command".into(), "general".into());
    Seat {
        name,
        agent,
        model: None,
        family: Some(family.into()),
        pack,
        categories: None,
        voter: true,
        judge_only: false,
        benched: None,
        terms: Default::default(),
    }
}

impl Stage {
    pub fn new(change: &Change, seats: Vec<Seat>) -> Self {
        let mut stage = Self {
            review: Review::of(change),
            log: Vec::new(),
            annotations: Vec::new(),
            merger: Merger::default(),
        };
        stage.play(ReviewEvent::ReviewStarted {
            run: "r000000".into(),
            policy: Policy::default(),
            scripted: false,
        });
        stage.play(ReviewEvent::PanelSeated {
            seats: seats.clone(),
        });
        for (number, seat) in seats.into_iter().enumerate() {
            stage.play(ReviewEvent::TaskPlanned {
                task: TaskId(number as u32),
                reviewer: seat.name,
                hunks: stage.hunks(),
                hearing: None,
            });
        }
        stage
    }

    fn hunks(&self) -> Vec<HunkId> {
        self.review
            .reviewable()
            .map(|hunk| self.review.index.hunk(hunk).id)
            .collect()
    }

    pub fn play(&mut self, event: ReviewEvent) {
        let logged = Logged {
            version: EVENT_VERSION,
            seq: self.log.len() as u32 + 1,
            at: 0,
            event,
        };
        self.review.apply(&logged);
        self.review.settle();
        self.log.push(logged);
    }

    /// The reviewer at position `seat` reports `record`. Returns the id that it gets.
    pub fn raise(&mut self, seat: usize, record: serde_json::Value) -> FindingId {
        let files = self.review.index.files().to_vec();
        let checker = Checker {
            files,
            assigned: self.hunks(),
            categories: Vec::new(),
            needs_quote: false,
            head_text: Arc::new(|_| None),
        };
        let id = FindingId::from(format!("f{:06}", self.log.len()));
        let (reviewer, task) = (
            self.review.roster.seats[seat].name.clone(),
            TaskId(seat as u32),
        );
        let origin = Origin {
            reviewer,
            task,
            attempt: 1,
            model: None,
            pack: "general".into(),
            prompt_version: "1".into(),
        };
        match checker.check(&record) {
            Ok(said) => {
                let hunk = self.review.index.number(said.hunks[0]).unwrap();
                let code = super::cited::hash(self.review.index.file(hunk), &said);
                let finding = Arc::new(RawFinding {
                    code,
                    ..RawFinding::new(id.clone(), origin, said)
                });
                self.merger.add(Arc::clone(&finding));
                self.play(ReviewEvent::FindingEmitted { finding });
                let groups = self.merger.regroup(&self.review.roster.seats);
                self.play(ReviewEvent::FindingsGrouped { groups });
            }
            Err(fault) => self.play(ReviewEvent::FindingRejected {
                rejection: Arc::new(Rejection {
                    id: id.clone(),
                    origin,
                    fault,
                }),
            }),
        }
        id
    }

    pub fn finish(&mut self, seat: usize) {
        let task = TaskId(seat as u32);
        self.play(ReviewEvent::Coverage {
            task,
            hunks: self.hunks(),
            confidence: Some(0.9),
        });
        self.play(ReviewEvent::TaskDone { task });
    }

    pub fn fail(&mut self, seat: usize, reason: &str) {
        self.play(ReviewEvent::TaskFailed {
            task: TaskId(seat as u32),
            reason: reason.into(),
            over_budget: None,
        });
    }

    pub fn say(&mut self, annotation: Annotation) {
        let code = self
            .review
            .findings
            .raws
            .iter()
            .map(|raw| (raw.id.clone(), raw.code.clone()))
            .collect();
        let seq = self.annotations.len() as i64 + 1;
        let signed = Signed {
            seq,
            at: 0,
            author: "dev".into(),
            annotation,
            code,
            is_inherited: false,
        };
        self.review.annotate(&signed);
        self.review.settle();
        self.annotations.push(signed);
    }

    pub fn mark(&mut self, id: &FindingId, mark: Mark) {
        let sources = self
            .review
            .findings
            .get(id)
            .map_or(vec![id.clone()], Finding::source_ids);
        self.say(Annotation::Mark {
            sources,
            mark: Some(mark),
            reason: None,
        });
    }
}
