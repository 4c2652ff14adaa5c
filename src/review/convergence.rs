//! Which findings go to debate, what each debate needs next, and when it is over. No model has a
//! say in that.

use std::collections::BTreeMap;

use super::debates::{Consent, Debate};
use super::effects::is_critical_security;
use super::{Review, TaskState};
use crate::model::*;

/// How many further rounds an uncertain judge can get.
const MOST_EXTRA_ROUNDS: usize = 3;
const MOST_IN_ONE_CALL: usize = 8;
const MOST_BYTES_IN_ONE_CALL: usize = 60_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    UnderWay,
    Needs(HearingKind, Vec<ReviewerName>),
    /// With how, in words.
    Resolved(String),
    Unresolved(String),
}

impl Review {
    pub fn debate_of(&self, finding: &Finding) -> Option<&Debate> {
        self.debates.of(&finding.sources)
    }

    /// The event that opens a debate on `finding`, or why there can be none.
    pub fn opening(
        &self,
        finding: &Finding,
        is_asked: bool,
        question: Option<String>,
    ) -> Result<ReviewEvent, &'static str> {
        let has_read = |seat: &&Seat| {
            seat.voter
                && finding
                    .hunks
                    .iter()
                    .any(|hunk| self.roster.reading(&seat.name, *hunk) == Vote::Cleared)
        };
        let is_expert =
            |seat: &&Seat| finding.is_from(&seat.name) || super::heat::covers(seat, finding);
        let readers = self.roster.seated().filter(has_read);
        let experts: Vec<_> = readers.clone().filter(is_expert).collect();
        let debaters = if experts.len() < 2 && is_asked {
            readers.collect()
        } else {
            experts
        };
        let known = self.debate_of(finding);
        match &debaters[..] {
            _ if finding.fixed.is_some() => Err("it is fixed"),
            [] => Err("no voter has read its hunk"),
            _ if known.is_some_and(|debate| {
                matches!(
                    self.progress(finding, debate),
                    Progress::UnderWay | Progress::Needs(..)
                )
            }) =>
            {
                Err("its debate is under way")
            }
            _ => Ok(ReviewEvent::DebateOpened {
                finding: known.map_or(&finding.id, |debate| &debate.id).clone(),
                lead: finding.lead.id.clone(),
                sources: finding.source_ids(),
                is_check: matches!(debaters[..], [only] if finding.is_from(&only.name)),
                debaters: debaters.iter().map(|seat| seat.name.clone()).collect(),
                is_asked,
                question,
            }),
        }
    }

    /// The debates that are due once the reviewers have finished. Where they agree, nothing is
    /// spent.
    pub fn openings(&self) -> Vec<ReviewEvent> {
        let voters = || self.roster.seated().filter(|seat| seat.voter);
        let is_due = |finding: &&Finding| {
            let is_in_doubt = voters().count() == 1
                || self.is_disputed(finding) && !is_critical_security(finding);
            is_in_doubt
                && !finding.is_in_doubt
                && finding.is_standing()
                && finding.mark.is_none()
                && voters().any(|seat| finding.is_from(&seat.name))
        };
        let due = self.findings.ranked().into_iter().filter(|finding| {
            self.policy.debate == DebateMode::Auto && self.debate_of(finding).is_none()
        });
        due.filter(is_due)
            .filter_map(|finding| self.opening(finding, false, None).ok())
            .collect()
    }

    pub fn progress(&self, finding: &Finding, debate: &Debate) -> Progress {
        let (resolved, unresolved) = (
            |how: &str| Progress::Resolved(how.into()),
            |why: &str| Progress::Unresolved(why.into()),
        );
        let round = || match debate
            .debaters
            .iter()
            .any(|name| self.roster.seated().any(|seat| seat.name == *name))
        {
            true => Progress::Needs(
                if debate.is_check {
                    HearingKind::Check
                } else {
                    HearingKind::Debate
                },
                debate.debaters.clone(),
            ),
            false => unresolved("its debaters have left the panel"),
        };
        if finding.fixed.is_some() {
            return resolved("it is fixed");
        }
        let Some(last) = debate.steps.last() else {
            return round();
        };
        if last.tasks.values().any(|(_, state)| state.is_open()) {
            return Progress::UnderWay;
        }
        for (name, state) in last.tasks.values() {
            match state {
                TaskState::Failed {
                    over_budget: Some(limit),
                    ..
                } => {
                    return unresolved(&format!("{limit} has ended the debate"));
                }
                TaskState::Failed { reason, .. } => {
                    return unresolved(&format!(
                        "{name} failed, so it stays contested: {}",
                        one_line(reason, 200)
                    ));
                }
                _ => {}
            }
        }
        let sides = |round| -> BTreeMap<_, _> {
            debate
                .sides(round)
                .into_iter()
                .map(|(name, message)| (name, debate.accepted(message)))
                .collect()
        };
        let is_stable = sides(last.round) == sides(last.round.saturating_sub(1));
        let calls_to_judge = debate
            .steps
            .iter()
            .filter(|step| step.kind == HearingKind::Judge)
            .count();
        match (last.kind, last.ruling()) {
            (HearingKind::Check, _) => resolved("its one reviewer has had a second look"),
            _ if is_critical_security(finding) => {
                unresolved("a critical security finding is never voted away")
            }
            (HearingKind::Judge, None) => {
                unresolved("the judge gave no valid ruling, so it stays contested")
            }
            (
                _,
                Some(Ruling {
                    judge,
                    outcome: Judgement::Upheld,
                    ..
                }),
            ) => resolved(&format!("{judge} upheld it")),
            (
                _,
                Some(Ruling {
                    judge,
                    outcome: Judgement::Rejected,
                    ..
                }),
            ) if !finding.is_undecided => resolved(&format!("{judge} rejected it")),
            (
                _,
                Some(Ruling {
                    judge,
                    outcome: Judgement::Rejected,
                    ..
                }),
            ) => unresolved(&format!("{judge} rejected it, but cannot refute it alone")),
            (_, None) if debate.consent() == Some(Consent::Withdrawn) => {
                resolved("it was withdrawn")
            }
            (_, None) if debate.consent().is_some() => {
                resolved(&format!("all agree that it is a {}", finding.severity))
            }
            _ if finding.mark.is_some() && !debate.is_asked => resolved("a person has marked it"),
            (_, Some(_))
                if calls_to_judge > MOST_EXTRA_ROUNDS || calls_to_judge > 1 && is_stable =>
            {
                unresolved("the judge is uncertain")
            }
            (_, Some(_)) => round(),
            _ if calls_to_judge == 0 && !is_stable && debate.steps.len() < self.policy.rounds => {
                round()
            }
            _ => self.judge(debate).map_or_else(
                || unresolved("no reviewer can be its judge"),
                |seat| Progress::Needs(HearingKind::Judge, vec![seat.name.clone()]),
            ),
        }
    }

    fn judge(&self, debate: &Debate) -> Option<&Seat> {
        let models = || self.roster.seats.iter().filter(|seat| seat.is_model());
        let named = models().find(|seat| Some(&seat.name) == self.policy.judge.as_ref());
        let is_kin = |seat: &Seat| seat.is_of(&self.info.author_families);
        let is_fit =
            |seat: &&Seat| !is_kin(seat) && self.roster.status(seat).0 == ReviewerStatus::Done;
        let (sides, raiser) = (debate.sides(u32::MAX), &debate.lead.origin.reviewer);
        // Of those that took a side, one that is for it errs on the safe side.
        let rank = |seat: &&Seat| {
            let is_against = debate
                .leaning(&seat.name, &self.roster.seats)
                .map(|is_for| !is_for);
            (
                sides.contains_key(&seat.name),
                is_against,
                !seat.judge_only,
                seat.name == *raiser,
            )
        };
        named.or_else(|| models().filter(is_fit).min_by_key(rank))
    }

    /// The tasks of each debate's next step, several findings to a call.
    pub fn next_hearings(&self) -> Vec<ReviewEvent> {
        let mut calls: Vec<(ReviewerName, Hearing, Vec<HunkId>)> = Vec::new();
        let bytes = |hunks: &[HunkId]| {
            hunks
                .iter()
                .filter_map(|id| self.index.number(*id))
                .map(|hunk| self.index.hunk(hunk).body.len())
                .sum::<usize>()
        };
        for (finding, debate) in self
            .findings
            .ranked()
            .into_iter()
            .filter_map(|finding| Some((finding, self.debate_of(finding)?)))
        {
            let may_go_on = self.policy.debate != DebateMode::Off || debate.is_asked;
            let (true, Progress::Needs(kind, names)) = (may_go_on, self.progress(finding, debate))
            else {
                continue;
            };
            let reviewable = |id: &&HunkId| {
                self.index
                    .number(**id)
                    .is_some_and(|hunk| self.is_reviewable(hunk))
            };
            let own: Vec<HunkId> = finding.hunks.iter().filter(reviewable).copied().collect();
            for name in names.into_iter().filter(|name| {
                self.roster
                    .seat(name)
                    .is_some_and(|seat| seat.benched.is_none() || kind == HearingKind::Judge)
            }) {
                let has_room =
                    |(reviewer, hearing, hunks): &(ReviewerName, Hearing, Vec<HunkId>)| {
                        (reviewer, hearing.kind) == (&name, kind)
                            && hearing.rounds.len() < MOST_IN_ONE_CALL
                            && bytes(hunks) + bytes(&own) <= MOST_BYTES_IN_ONE_CALL
                    };
                let at = calls.iter().position(has_room).unwrap_or(calls.len());
                calls.extend((at == calls.len()).then(|| {
                    (
                        name,
                        Hearing {
                            kind,
                            rounds: BTreeMap::new(),
                        },
                        Vec::new(),
                    )
                }));
                let (_, hearing, hunks) = &mut calls[at];
                hearing.rounds.insert(
                    debate.id.clone(),
                    debate.round + u32::from(kind != HearingKind::Judge),
                );
                hunks.extend(
                    own.iter()
                        .filter(|id| !hunks.contains(id))
                        .copied()
                        .collect::<Vec<_>>(),
                );
            }
        }
        let planned = |((reviewer, hearing, hunks), id)| ReviewEvent::TaskPlanned {
            task: TaskId(id),
            reviewer,
            hunks,
            hearing: Some(hearing),
        };
        calls
            .into_iter()
            .zip(self.roster.next_task..)
            .map(planned)
            .collect()
    }
}
