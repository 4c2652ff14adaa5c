//! Decides which findings are debated or checked, and plans the tasks of each debate's next step.
//!
//! What that step is, and when a debate is over, follows from its transcript. That is worked out
//! in `review::debate`, because reports show it too.

use super::debaters;
use crate::model::{
    DebateMode, Finding, FindingId, HunkId, Panelist, PresentedFinding, ProofOutcome, ReviewEvent,
    ReviewerName, TaskId, TaskKind, TaskSpec,
};
use crate::review::{DebateProgress, Review, is_critical_security};

const MAX_FINDINGS_PER_TASK: usize = 8;
const MAX_HUNK_BYTES_PER_TASK: usize = 60_000;
/// A check has no transcripts and no further rounds, so one call takes all that a review's call is
/// likely to give.
const MAX_FINDINGS_PER_CHECK: usize = 50;
const MAX_HUNK_BYTES_PER_CHECK: usize = 100_000;
/// How much of a finding's test the debaters see.
const MAX_TEST_BYTES: usize = 3_000;

/// The findings that one reviewer debates or judges in one call, and their hunks.
struct Batch {
    reviewer: ReviewerName,
    task: TaskSpec,
    hunks: Vec<HunkId>,
}

impl Batch {
    fn new(reviewer: ReviewerName, kind: TaskKind) -> Self {
        Self {
            reviewer,
            task: TaskSpec::new(kind),
            hunks: Vec::new(),
        }
    }

    fn has_room_for(&self, review: &Review, hunks: &[HunkId]) -> bool {
        let (max_findings, max_bytes) = if self.task.kind == TaskKind::SELF_CHECK {
            (MAX_FINDINGS_PER_CHECK, MAX_HUNK_BYTES_PER_CHECK)
        } else {
            (MAX_FINDINGS_PER_TASK, MAX_HUNK_BYTES_PER_TASK)
        };
        let mut added = hunks.to_vec();
        added.retain(|hunk| !self.hunks.contains(hunk));
        let bytes = bytes_of(review, &self.hunks) + bytes_of(review, &added);
        self.task.rounds.len() < max_findings && (added.is_empty() || bytes <= max_bytes)
    }

    fn add(&mut self, debate: &FindingId, round: u32, hunks: &[HunkId]) {
        self.task.rounds.insert(debate.clone(), round);
        for hunk in hunks {
            if !self.hunks.contains(hunk) {
                self.hunks.push(*hunk);
            }
        }
    }
}

/// The event that opens the debate that a person asks for, or why there can be none. Where only
/// one model family knows the finding, it opens a sceptical check.
pub fn open_requested_debate(
    review: &Review,
    finding: &Finding,
    question: Option<String>,
) -> Result<ReviewEvent, &'static str> {
    if finding.is_fixed() {
        return Err("it is already fixed");
    }
    if let Some(debate) = review.debate_of(finding)
        && let DebateProgress::Running | DebateProgress::Needs(..) =
            review.debate_progress(finding, debate)
    {
        return Err("its debate is under way");
    }
    let mut chosen = debaters::for_debate(review, finding, true);
    let has_other_family = |panelist: &&Panelist| !review.is_raised_by_family_of(panelist, finding);
    let is_self_check = chosen.len() < 2 && !chosen.iter().any(has_other_family);
    if is_self_check {
        chosen = Vec::from_iter(debaters::for_check(review, &[finding]));
    }
    if chosen.is_empty() {
        return Err("no AI reviewer has finished reading its hunk");
    }
    let opening = Opening {
        debaters: chosen,
        is_self_check,
        is_requested: true,
        question,
    };
    Ok(opening.event(review, finding))
}

/// How a debate begins.
#[derive(Default)]
struct Opening<'a> {
    debaters: Vec<&'a Panelist>,
    is_self_check: bool,
    is_requested: bool,
    question: Option<String>,
}

impl Opening<'_> {
    fn event(self, review: &Review, finding: &Finding) -> ReviewEvent {
        let earlier = review.debate_of(finding);
        let names = self.debaters.iter().map(|panelist| panelist.name.clone());
        ReviewEvent::DebateOpened {
            finding: earlier.map_or(&finding.id, |debate| &debate.id).clone(),
            lead: finding.lead.id.clone(),
            sources: finding.source_ids(),
            debaters: names.collect(),
            is_self_check: self.is_self_check,
            is_requested: self.is_requested,
            question: self.question,
        }
    }
}

/// The events that open the debates and checks that are due once the reviewers have finished. Where
/// the model families agree, nothing is spent.
pub fn open_due_debates(review: &Review) -> Vec<ReviewEvent> {
    if review.policy.debate != DebateMode::Auto {
        return Vec::new();
    }
    let mut events = Vec::new();
    let mut unchecked = Vec::new();
    for finding in review.findings.ranked() {
        if !is_open_to_question(review, finding) {
            continue;
        }
        if debaters::is_known_to_one_family(review, finding) {
            if review.debate_of(finding).is_none() {
                unchecked.push(finding);
            }
        } else if needs_debate(review, finding) {
            let opening = Opening {
                debaters: debaters::for_debate(review, finding, false),
                ..Opening::default()
            };
            events.push(opening.event(review, finding));
        }
    }

    // A finding whose hunk no voter has finished reading stays as it is.
    while let Some(checker) = debaters::for_check(review, &unchecked) {
        let has_read = |finding: &mut &Finding| debaters::has_read(review, checker, finding);
        for finding in unchecked.extract_if(.., has_read) {
            let opening = Opening {
                debaters: vec![checker],
                is_self_check: true,
                ..Opening::default()
            };
            events.push(opening.event(review, finding));
        }
    }
    events
}

/// Whether the finding counts against the change, is unmarked, is not shown by a test, and comes
/// from a model family that is on the panel.
fn is_open_to_question(review: &Review, finding: &Finding) -> bool {
    let mut panelists = review.panel.active_panelists();
    finding.is_outstanding()
        && finding.mark.is_none()
        && !finding.needs_recheck()
        && !finding.shows_defect()
        && panelists.any(|panelist| review.is_raised_by_family_of(panelist, finding))
}

/// Whether another model family has read the finding's hunk without reporting it, and has not been
/// asked why. A check from before that family came is no debate.
fn needs_debate(review: &Review, finding: &Finding) -> bool {
    let earlier = review.debate_of(finding);
    earlier.is_none_or(|debate| debate.is_self_check && !debate.has_arguments())
        && review.is_disputed(finding)
        && !is_critical_security(finding)
}

/// The events that plan the next step of each debate, with several findings to a task.
pub fn plan_next_steps(review: &Review) -> Vec<ReviewEvent> {
    let mut batches: Vec<Batch> = Vec::new();
    for finding in review.findings.ranked() {
        let Some(debate) = review.debate_of(finding) else {
            continue;
        };
        if review.policy.debate == DebateMode::Off && !debate.is_requested {
            continue;
        }
        let DebateProgress::Needs(kind, reviewers) = review.debate_progress(finding, debate) else {
            continue;
        };
        // A judge rules on the last round, and starts no new one.
        let is_judge = kind == TaskKind::JUDGE;
        let round = if is_judge {
            debate.round
        } else {
            debate.round + 1
        };
        let mut hunks = finding.hunks.clone();
        hunks.retain(|id| review.has_reviewable_hunk(*id));
        for reviewer in reviewers {
            let panelist = review.panel.panelist(&reviewer);
            if panelist.is_some_and(|panelist| panelist.skip_reason.is_none() || is_judge) {
                let batch = batch_with_room(review, &mut batches, reviewer, kind.clone(), &hunks);
                batch.add(&debate.id, round, &hunks);
            }
        }
    }

    let mut events = Vec::new();
    for (batch, id) in batches.into_iter().zip(review.panel.next_task_id..) {
        events.push(ReviewEvent::TaskPlanned {
            task: TaskId(id),
            reviewer: batch.reviewer,
            hunks: batch.hunks,
            spec: Some(batch.task),
        });
    }
    events
}

/// The first batch of this reviewer and kind that has room for a finding on `hunks`, or else a
/// new one.
fn batch_with_room<'a>(
    review: &Review,
    batches: &'a mut Vec<Batch>,
    reviewer: ReviewerName,
    kind: TaskKind,
    hunks: &[HunkId],
) -> &'a mut Batch {
    let has_room = |batch: &Batch| {
        batch.reviewer == reviewer && batch.task.kind == kind && batch.has_room_for(review, hunks)
    };
    let position = match batches.iter().position(has_room) {
        Some(position) => position,
        None => {
            batches.push(Batch::new(reviewer, kind));
            batches.len() - 1
        }
    };
    &mut batches[position]
}

fn bytes_of(review: &Review, hunks: &[HunkId]) -> usize {
    review
        .index
        .numbers(hunks)
        .map(|hunk| review.index.hunk(hunk).body.len())
        .sum()
}

/// The findings of a debate's task, each with as much of its debate as `reviewer` may see.
pub fn findings_for_prompt(
    review: &Review,
    reviewer: &ReviewerName,
    spec: &TaskSpec,
) -> Vec<PresentedFinding> {
    let panelists = review.panel.cloned_known_panelists();
    let mut findings = Vec::new();
    for (id, round) in &spec.rounds {
        if let Some(debate) = review.debates.get(id) {
            let mut presented = debate.present_to(reviewer, &spec.kind, *round, &panelists);
            let finding = review.findings.get(&debate.lead.id);
            presented.questions.extend(finding.and_then(test_result));
            findings.push(presented);
        }
    }
    findings
}

/// What the debaters are told about a test that has run.
fn test_result(finding: &Finding) -> Option<String> {
    let proof = finding.proof.as_ref()?;
    let meaning = match proof.outcome {
        ProofOutcome::NotReproduced if !finding.is_proof_from_earlier_revision => {
            "It passes on this change. It may have missed the defect, so that alone does not make \
             the finding false."
        }
        _ if finding.shows_defect() => "It shows the defect.",
        _ => return None,
    };
    let mut text = format!(
        "A test was run, with the outcome {}. {meaning}",
        proof.outcome
    );
    if let Some(expects) = &proof.reproduction.expects {
        text += &format!("\nIt expects: {expects}");
    }
    let files: Vec<&str> = proof
        .reproduction
        .files
        .values()
        .map(String::as_str)
        .collect();
    let code = files.join("\n");
    text += &format!("\n{}", &code[..code.floor_char_boundary(MAX_TEST_BYTES)]);
    Some(text)
}

#[cfg(test)]
mod tests;
