//! Decides what a debate needs next, or how it has ended. No model has a say in that.

use std::collections::BTreeMap;

use super::effects::is_critical_security;
use super::transcript::{Consensus, Debate, Step};
use crate::model::{
    DebateResult, FailureReason, Finding, Judgement, Panelist, ReviewerName, ReviewerStatus,
    Severity, TaskKind, one_line,
};
use crate::review::state::Review;
use crate::review::state::panel::TaskState;

/// How many further rounds an uncertain judge can get.
const MAX_EXTRA_ROUNDS: usize = 3;

pub(super) const ONLY_A_PERSON_CAN_CLOSE: &str =
    "only a person can close a critical security finding";

#[derive(Clone, Debug, PartialEq)]
pub enum DebateProgress {
    /// A task of the debate's last step is still running.
    Running,
    /// Its next step is a task of this kind for each of these reviewers.
    Needs(TaskKind, Vec<ReviewerName>),
    /// It has ended with a result, which the text describes.
    Resolved(String),
    /// It has ended without a result, for this reason.
    Unresolved(String),
}

impl Review {
    pub fn debate_of(&self, finding: &Finding) -> Option<&Debate> {
        self.debates.for_sources(&finding.sources)
    }

    pub fn debate_progress(&self, finding: &Finding, debate: &Debate) -> DebateProgress {
        if finding.is_fixed() {
            return DebateProgress::Resolved("it is fixed".into());
        }
        if finding.shows_defect() && !debate.is_requested {
            return DebateProgress::Resolved("a test shows the defect".into());
        }
        let Some(last) = debate.steps.last() else {
            return self.next_round(debate);
        };
        if last.tasks.values().any(|(_, state)| state.is_open()) {
            return DebateProgress::Running;
        }
        if let Some(reason) = failure_of(last) {
            return DebateProgress::Unresolved(reason);
        }
        if let Some(ending) = ending_after(last, finding, debate) {
            return ending;
        }

        let has_stalled = supported_severities(debate, last.round)
            == supported_severities(debate, last.round.saturating_sub(1));
        let steps = debate.steps.iter();
        let judge_calls = steps.filter(|step| step.kind == TaskKind::JUDGE).count();
        // Any other ruling has ended the debate, so this one is "uncertain".
        if last.ruling().is_some() {
            if judge_calls > MAX_EXTRA_ROUNDS || (judge_calls > 1 && has_stalled) {
                return DebateProgress::Unresolved("the judge could not decide".into());
            }
            return self.next_round(debate);
        }
        let is_moving = !has_stalled || was_first_defence(debate, last);
        if judge_calls == 0 && is_moving && debate.steps.len() < self.policy.rounds {
            let speakers = self.next_speakers(debate);
            if !speakers.is_empty() {
                return DebateProgress::Needs(TaskKind::DEBATE, speakers);
            }
        }
        match self.choose_judge(finding, debate) {
            Some(panelist) => DebateProgress::Needs(TaskKind::JUDGE, vec![panelist.name.clone()]),
            None => DebateProgress::Unresolved(
                "no reviewer is available to judge it; name one with the `judge` setting".into(),
            ),
        }
    }

    fn next_round(&self, debate: &Debate) -> DebateProgress {
        let speakers = self.next_speakers(debate);
        if speakers.is_empty() {
            return DebateProgress::Unresolved(
                "the reviewers that debated it are no longer on the panel".into(),
            );
        }
        let kind = if debate.is_self_check {
            TaskKind::SELF_CHECK
        } else {
            TaskKind::DEBATE
        };
        DebateProgress::Needs(kind, speakers)
    }

    /// The debaters that have something to answer. Whoever raised the finding has nothing to answer
    /// until a reviewer or a person questions it.
    fn next_speakers(&self, debate: &Debate) -> Vec<ReviewerName> {
        let is_questioned = debate.is_self_check
            || debate.is_challenged()
            || !debate.questions.is_empty()
            // Only a person opens a debate among those that agree.
            || debate.debaters.iter().all(|name| debate.is_raised_by(name));
        let last = debate.steps.last();
        let is_new_question = last.is_none_or(|step| step.kind == TaskKind::JUDGE);

        let mut speakers = debate.debaters.clone();
        speakers.retain(|name| {
            self.panel.is_active(name)
                && (is_questioned || !debate.is_raised_by(name))
                && (is_new_question || debate.has_news_for(name))
        });
        speakers
    }

    /// The judge that the settings name, or else the most impartial model that has finished its
    /// tasks and is not of the author's model family. A family does not judge its own finding
    /// unless that has been challenged.
    fn choose_judge(&self, finding: &Finding, debate: &Debate) -> Option<&Panelist> {
        let models = || {
            self.panel
                .panelists
                .iter()
                .filter(|panelist| panelist.takes_prompts())
        };
        if let Some(name) = &self.policy.judge
            && let Some(panelist) = models().find(|panelist| panelist.name == *name)
        {
            return Some(panelist);
        }
        let sides = debate.latest_sides();
        let candidates = models().filter(|panelist| {
            let (status, _) = self.panel.status(panelist);
            status == ReviewerStatus::Done
                && !panelist.is_in_families(&self.info.author_families)
                && (debate.is_challenged() || !self.is_raised_by_family_of(panelist, finding))
        });
        candidates.min_by_key(|panelist| {
            let took_a_side = sides.contains_key(&panelist.name);
            // No bias is best. A bias for the finding comes next, as it errs on the safe side.
            let is_biased_against = debate
                .is_biased_for(&panelist.name, &self.panel.panelists)
                .map(|is_for| !is_for);
            let raised_the_lead = panelist.name == debate.lead.origin.reviewer;
            (
                took_a_side,
                is_biased_against,
                !panelist.judge_only,
                raised_the_lead,
            )
        })
    }
}

/// Whether in the `last` round a reviewer has answered a challenge to its finding for the first
/// time. The challengers have not heard that answer, so the debate has not stalled.
fn was_first_defence(debate: &Debate, last: &Step) -> bool {
    let mut defences = debate
        .arguments()
        .filter(|message| debate.is_raised_by(&message.reviewer));
    debate.steps.len() > 1
        && defences
            .next()
            .is_some_and(|first| first.round == last.round)
}

/// Returns why the debate cannot continue, if a task of `step` has failed.
fn failure_of(step: &Step) -> Option<String> {
    let what = if step.kind == TaskKind::SELF_CHECK {
        "the sceptical check"
    } else {
        "the debate"
    };
    for (name, state) in step.tasks.values() {
        let TaskState::Failed {
            reason,
            over_budget,
        } = state
        else {
            continue;
        };
        if let Some(limit) = over_budget {
            return Some(format!("{what} stopped at the `{limit}` budget"));
        }
        let reason = one_line(FailureReason::from_stored(reason).message(), usize::MAX);
        return Some(format!("{what} stopped because {name} failed: {reason}"));
    }
    None
}

/// Returns the debate's result if its `last` step, which has succeeded, finishes the debate.
fn ending_after(last: &Step, finding: &Finding, debate: &Debate) -> Option<DebateProgress> {
    let resolved = |text: &str| Some(DebateProgress::Resolved(text.into()));
    let unresolved = |text: &str| Some(DebateProgress::Unresolved(text.into()));
    if last.kind == TaskKind::SELF_CHECK {
        return Some(ending_of_self_check(last, debate));
    }
    if is_critical_security(finding) {
        return unresolved(ONLY_A_PERSON_CAN_CLOSE);
    }
    if let Some(ruling) = last.ruling() {
        let judge = format!("the judge ({})", ruling.judge);
        match ruling.outcome {
            Judgement::Upheld => return resolved(&format!("{judge} upheld it")),
            Judgement::Rejected if finding.debate_result == DebateResult::Undecided => {
                return unresolved(&format!(
                    "{judge} rejected it, but that alone is not enough to close it"
                ));
            }
            Judgement::Rejected => return resolved(&format!("{judge} rejected it")),
            Judgement::Uncertain => {}
        }
    } else if last.kind == TaskKind::JUDGE {
        return unresolved("the judge's answer held no valid ruling");
    } else if let Some(consensus) = debate.consensus() {
        return match consensus {
            Consensus::Withdrawn => resolved("no reviewer supports it any more"),
            Consensus::Agreed(_) => resolved(&format!(
                "the reviewers agree that its severity is {}",
                finding.severity
            )),
        };
    }
    if finding.mark.is_some() && !debate.is_requested {
        return resolved("a person has marked it");
    }
    None
}

/// A sceptical check has a result only if its reviewer has given a valid answer.
fn ending_of_self_check(step: &Step, debate: &Debate) -> DebateProgress {
    let answer = debate
        .messages()
        .rfind(|message| message.round == step.round && message.stance.position.is_some());
    let Some(answer) = answer else {
        return DebateProgress::Unresolved("the sceptical check gave no valid answer".into());
    };
    // A step that was carried over has no task in this run.
    let when = if step.tasks.is_empty() {
        " in an earlier run"
    } else {
        ""
    };
    DebateProgress::Resolved(format!(
        "{} checked it{when}, and {}; no other model family had read it",
        answer.reviewer,
        answer.stance.verb_in_check()
    ))
}

/// The severity at which each reviewer that has taken a side supports the finding after `round`.
fn supported_severities(debate: &Debate, round: u32) -> BTreeMap<&ReviewerName, Option<Severity>> {
    let sides = debate.sides_after(round).into_iter();
    sides
        .map(|(name, message)| (name, debate.supported_severity(message)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::testing::change_of;
    use crate::model::{DebateMessage, DebateTranscript, Position, Stance};
    use crate::review::testing::{TestRun, voter};

    /// How a self-check of an earlier run has ended, in which `ann` took this position.
    fn carried_self_check(position: Option<Position>) -> DebateProgress {
        let change = change_of(&[("a.py", "+leak()\n")]);
        let mut run = TestRun::new(&change, vec![voter("ann", "anthropic")]);
        let record = json!({
            "severity": "warning", "category": "correctness", "path": "a.py", "line_start": 1,
            "claim": "It leaks",
        });
        let id = run.raise(0, record);
        let finding = run.review.findings.get(&id).unwrap();
        let transcript = DebateTranscript {
            id: id.clone(),
            lead: id.clone(),
            sources: vec![id.clone()],
            debaters: vec!["ann".into()],
            is_self_check: true,
            is_requested: false,
            questions: Vec::new(),
            messages: vec![DebateMessage {
                id: "m2".into(),
                round: 1,
                reviewer: "ann".into(),
                at: 0,
                is_check: false,
                stance: Stance {
                    position,
                    ..Stance::missing("")
                },
            }],
            steps: vec![(TaskKind::SELF_CHECK, 1, None)],
        };
        let debate = Debate::from_transcript(transcript, finding.lead.clone());
        run.review.debate_progress(finding, &debate)
    }

    #[test]
    fn a_self_check_of_an_earlier_run_is_not_shown_as_a_new_one() {
        let text = "ann checked it in an earlier run, and could not refute it; no other model \
                    family had read it";
        assert_eq!(
            carried_self_check(Some(Position::Agree)),
            DebateProgress::Resolved(text.into())
        );
    }

    #[test]
    fn a_self_check_without_an_answer_has_no_result() {
        assert!(matches!(
            carried_self_check(None),
            DebateProgress::Unresolved(_)
        ));
    }
}
