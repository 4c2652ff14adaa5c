//! Decides which findings are debated and by whom, and plans the tasks of each debate's next step.
//!
//! What that step is, and when a debate is over, follows from its transcript. That is worked out
//! in `review::debate`, because reports show it too.

use crate::model::{
    DebateMode, Finding, FindingId, HunkId, Panelist, PresentedFinding, ReviewEvent, ReviewerName,
    TaskId, TaskKind, TaskSpec,
};
use crate::review::{DebateProgress, Review, covers_finding, is_critical_security};

const MAX_FINDINGS_PER_TASK: usize = 8;
const MAX_HUNK_BYTES_PER_TASK: usize = 60_000;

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

    fn add(&mut self, debate: &FindingId, round: u32, hunks: &[HunkId]) {
        self.task.rounds.insert(debate.clone(), round);
        for hunk in hunks {
            if !self.hunks.contains(hunk) {
                self.hunks.push(*hunk);
            }
        }
    }
}

/// The event that opens a debate on `finding`, or why there can be none. `is_requested` says
/// that a person asks for it.
pub fn open_debate(
    review: &Review,
    finding: &Finding,
    is_requested: bool,
    question: Option<String>,
) -> Result<ReviewEvent, &'static str> {
    if finding.is_fixed() {
        return Err("it is already fixed");
    }
    let debaters = choose_debaters(review, finding, is_requested);
    if debaters.is_empty() {
        return Err("no AI reviewer has finished reading its hunk");
    }
    let mut id = &finding.id;
    if let Some(debate) = review.debate_of(finding) {
        if let DebateProgress::Running | DebateProgress::Needs(..) =
            review.debate_progress(finding, debate)
        {
            return Err("its debate is under way");
        }
        id = &debate.id;
    }
    Ok(ReviewEvent::DebateOpened {
        finding: id.clone(),
        lead: finding.lead.id.clone(),
        sources: finding.source_ids(),
        debaters: debaters
            .iter()
            .map(|panelist| panelist.name.clone())
            .collect(),
        is_self_check: matches!(debaters[..], [only] if finding.is_from(&only.name)),
        is_requested,
        question,
    })
}

/// The voters that have read the finding's hunk, and have raised it or cover its category. If
/// there are too few of those for a debate that a person asks for, any that has read it will
/// do.
fn choose_debaters<'a>(
    review: &'a Review,
    finding: &Finding,
    is_requested: bool,
) -> Vec<&'a Panelist> {
    let readers = review.panel.active_panelists().filter(|panelist| {
        panelist.is_voter && review.panel.has_read_any(&panelist.name, &finding.hunks)
    });
    let experts: Vec<&Panelist> = readers
        .clone()
        .filter(|panelist| finding.is_from(&panelist.name) || covers_finding(panelist, finding))
        .collect();
    if experts.len() < 2 && is_requested {
        readers.collect()
    } else {
        experts
    }
}

/// The events that open the debates that are due once the reviewers have finished. Where the
/// reviewers agree, nothing is spent.
pub fn open_due_debates(review: &Review) -> Vec<ReviewEvent> {
    if review.policy.debate != DebateMode::Auto {
        return Vec::new();
    }
    let mut events = Vec::new();
    for finding in review.findings.ranked() {
        // A finding that no voter can debate stays as it is.
        if needs_debate(review, finding)
            && let Ok(event) = open_debate(review, finding, false, None)
        {
            events.push(event);
        }
    }
    events
}

fn needs_debate(review: &Review, finding: &Finding) -> bool {
    if review.debate_of(finding).is_some()
        || finding.needs_recheck()
        || !finding.is_outstanding()
        || finding.mark.is_some()
    {
        return false;
    }
    let voters = || {
        review
            .panel
            .active_panelists()
            .filter(|panelist| panelist.is_voter)
    };
    if !voters().any(|panelist| finding.is_from(&panelist.name)) {
        return false;
    }
    // A lone voter has nobody to disagree with, so it checks each of its findings itself.
    voters().count() == 1 || (review.is_disputed(finding) && !is_critical_security(finding))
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
        batch.reviewer == reviewer
            && batch.task.kind == kind
            && batch.task.rounds.len() < MAX_FINDINGS_PER_TASK
            && bytes_of(review, &batch.hunks) + bytes_of(review, hunks) <= MAX_HUNK_BYTES_PER_TASK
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
    let mut findings = Vec::new();
    for (id, round) in &spec.rounds {
        if let Some(debate) = review.debates.get(id) {
            findings.push(debate.present_to(reviewer, spec.kind.clone(), *round));
        }
    }
    findings
}
