//! Who says whether a finding of an earlier revision is still there, once the reviewers have read
//! the new one.

use std::collections::BTreeMap;

use super::Review;
use super::assemble::family_of;
use crate::model::*;

const MOST_IN_ONE_CALL: usize = 8;

impl Review {
    /// A program that has run over a new revision and not repeated its finding needs no model to
    /// agree. Every other finding in doubt is put to a model, and to one of another family if the
    /// first says "fixed" and that is not enough.
    pub fn rechecks(&self) -> Vec<ReviewEvent> {
        let mut events = Vec::new();
        let mut due = BTreeMap::<&ReviewerName, Vec<&Finding>>::new();
        let mut asked = BTreeMap::<&FindingId, Vec<&ReviewerName>>::new();
        for task in self.roster.tasks.values() {
            if let Some(Hearing {
                kind: HearingKind::Recheck,
                rounds,
            }) = &task.hearing
            {
                for finding in rounds.keys() {
                    asked.entry(finding).or_default().push(&task.reviewer);
                }
            }
        }
        let seats = self.roster.all_known();
        for finding in self
            .findings
            .ranked()
            .into_iter()
            .filter(|finding| finding.fixed.is_none())
        {
            let asked = asked.remove(&finding.id).unwrap_or_default();
            let is_untouched = asked.is_empty() && finding.said_fixed_by.is_empty();
            if is_untouched && finding.sources.iter().all(|source| self.has_let_go(source)) {
                let finding = finding.id.clone();
                events.push(ReviewEvent::Rechecked {
                    task: None,
                    finding,
                    outcome: Recheck::Fixed,
                });
            } else if finding.is_in_doubt
                && finding.state() == FindingState::Open
                && finding.mark.is_none_or(Mark::upholds)
                && asked
                    .iter()
                    .all(|reviewer| finding.said_fixed_by.contains(reviewer))
                && let Some(seat) = self.rechecker(finding, &seats)
            {
                due.entry(&seat.name).or_default().push(finding);
            }
        }
        let calls = due.iter().flat_map(|(name, findings)| {
            findings
                .chunks(MOST_IN_ONE_CALL)
                .map(move |some| (name, some))
        });
        events.extend(
            calls
                .zip(self.roster.next_task..)
                .map(|((name, findings), id)| {
                    let mut hunks: Vec<HunkId> = findings
                        .iter()
                        .flat_map(|finding| finding.hunks.clone())
                        .collect();
                    hunks.sort_unstable();
                    hunks.dedup();
                    let rounds = findings
                        .iter()
                        .map(|finding| (finding.id.clone(), 0))
                        .collect();
                    let hearing = Some(Hearing {
                        kind: HearingKind::Recheck,
                        rounds,
                    });
                    ReviewEvent::TaskPlanned {
                        task: TaskId(id),
                        reviewer: (*name).clone(),
                        hunks,
                        hearing,
                    }
                }),
        );
        events
    }

    fn has_let_go(&self, source: &RawFinding) -> bool {
        let seat = self
            .roster
            .seat(&source.origin.reviewer)
            .filter(|seat| !seat.is_model() && !seat.is_bot());
        seat.is_some_and(|seat| self.roster.status(seat).0 == ReviewerStatus::Done)
            && self
                .findings
                .past(&source.id)
                .is_some_and(|past| past.is_revised)
            && !self.findings.is_repeated(&source.id)
    }

    /// Whoever raised it knows best what to look for, and the author's own family is asked last.
    fn rechecker(&self, finding: &Finding, known: &[Seat]) -> Option<&Seat> {
        let can_read = finding.hunks.iter().all(|id| {
            self.index
                .number(*id)
                .is_some_and(|hunk| self.is_reviewable(hunk))
        });
        let is_fit = |seat: &&Seat| {
            let family = family_of(known, &seat.name);
            can_read
                && finding
                    .said_fixed_by
                    .iter()
                    .all(|reviewer| family_of(known, reviewer) != family)
                && seat.is_model()
                && self.roster.status_in(seat, |task| task.hearing.is_none()).0
                    == ReviewerStatus::Done
        };
        let is_kin = |seat: &Seat| seat.is_of(&self.info.author_families);
        self.roster
            .seats
            .iter()
            .filter(is_fit)
            .min_by_key(|seat| (is_kin(seat), !finding.is_from(&seat.name)))
    }

    /// What a reviewer is shown of a finding that it is to recheck.
    pub fn recheck_case(&self, id: &FindingId) -> Option<Case> {
        let finding = self.findings.get(id)?;
        let was = self
            .findings
            .past(&finding.lead.id)
            .map(|past| past.lines.clone());
        Some(Case {
            id: id.clone(),
            said: finding.said().clone(),
            was,
            you: None,
            questions: Vec::new(),
            debate: Vec::new(),
        })
    }
}
