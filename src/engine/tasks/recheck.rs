//! A recheck: is a finding from an earlier run still there, now that its code has changed?
//!
//! - It is due once the reviewers have read the new revision, and the stored reproductions have run
//!   on it.
//! - It sends the findings with their present hunks, and the lines that they were raised on.
//! - It expects a `recheck` record for each finding.
//! - Each gives a `Rechecked` event, but only if the whole task succeeds. A finding without one
//!   stays open, with a warning.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use strum::VariantNames;

use super::common::per_finding::{PerFindingTask, Question, Reply};
use super::common::{TaskEvent, TaskInput};
use super::{Definition, Task};
use crate::model::{
    Finding, FindingId, FindingState, HunkId, Mark, Panelist, PresentedFinding, ProofRecord,
    RawFinding, Recheck, ReviewEvent, ReviewerName, ReviewerStatus, TaskId, TaskKind, TaskSpec,
};
use crate::prompt::schema;
use crate::review::{Review, family_of};

pub const DEFINITION: Definition = Definition {
    kind: TaskKind::RECHECK,
    plan: Some(|log| Ok(plan(log.review()))),
    create,
};

const MAX_FINDINGS_PER_TASK: usize = 8;

fn create(review: &Review, input: &TaskInput, spec: &TaskSpec) -> Box<dyn Task> {
    let question = RecheckQuestion {
        task: input.id,
        outcomes: HashMap::new(),
    };
    let findings = spec
        .rounds
        .keys()
        .filter_map(|id| finding_for_prompt(review, id));
    Box::new(PerFindingTask::new(question, findings.collect()))
}

struct RecheckQuestion {
    task: TaskId,
    outcomes: HashMap<FindingId, Recheck>,
}

impl Question for RecheckQuestion {
    const REQUEST_KIND: TaskKind = TaskKind::RECHECK;
    const RECORD_TYPE: &'static str = "recheck";

    fn instructions(&self) -> String {
        include_str!("recheck.md").to_owned()
    }

    fn record_fields(&self) -> Value {
        json!({
            "type": schema::one_of(&[Self::RECORD_TYPE]),
            "finding": schema::string(),
            "outcome": schema::one_of(Recheck::VARIANTS),
        })
    }

    fn read(&mut self, reply: &Reply) -> Result<Option<TaskEvent>, String> {
        let Some(outcome) = reply.keyword("outcome") else {
            return Err("`outcome` must be fixed or still-present".into());
        };
        self.outcomes.insert(reply.finding.id.clone(), outcome);
        Ok(None)
    }

    fn deferred_event(&self, finding: &FindingId) -> Option<TaskEvent> {
        Some(TaskEvent::store(ReviewEvent::Rechecked {
            task: Some(self.task),
            finding: finding.clone(),
            outcome: *self.outcomes.get(finding)?,
        }))
    }

    fn unanswered_event(&self, finding: FindingId, problem: String) -> TaskEvent {
        TaskEvent::Notice(format!("{finding} stays open without a recheck: {problem}"))
    }

    fn is_called_fixed(&self, finding: &FindingId) -> bool {
        self.outcomes.get(finding) == Some(&Recheck::Fixed)
    }
}

/// The events that close findings without a model, and then those that plan recheck tasks.
///
/// If a program has run over a new revision and not repeated its finding, no model needs to
/// agree. Every other finding that needs a recheck is put to a model. If that one says "fixed"
/// and that is not enough, the finding is put to a model of another family.
fn plan(review: &Review) -> Vec<ReviewEvent> {
    let mut events = Vec::new();
    let mut due = BTreeMap::<&ReviewerName, Vec<&Finding>>::new();
    let mut asked_by_finding = recheckers_asked(review);
    let panelists = review.panel.cloned_known_panelists();
    for finding in review.findings.ranked() {
        // Nobody's word counts against a test that shows the defect on this revision, or may.
        let mut records = review.proofs.records_of(finding).into_iter();
        let is_up_to_its_test =
            records.any(ProofRecord::shows_defect_now) || review.proofs.awaits_replay(finding);
        if finding.is_fixed() || is_up_to_its_test {
            continue;
        }
        let asked = asked_by_finding.remove(&finding.id).unwrap_or_default();
        let is_first_recheck = asked.is_empty() && finding.reported_fixed_by.is_empty();
        if is_first_recheck
            && finding
                .sources
                .iter()
                .all(|source| is_dropped_by_its_program(review, source))
        {
            events.push(ReviewEvent::Rechecked {
                task: None,
                finding: finding.id.clone(),
                outcome: Recheck::Fixed,
            });
        } else if finding.needs_recheck()
            && finding.state() == FindingState::Open
            && finding.mark.is_none_or(Mark::is_acceptance)
            && asked
                .iter()
                .all(|reviewer| finding.reported_fixed_by.contains(reviewer))
            && let Some(panelist) = choose_rechecker(review, finding, &panelists)
        {
            due.entry(&panelist.name).or_default().push(finding);
        }
    }

    let mut next_id = review.panel.next_task_id;
    for (reviewer, findings) in due {
        for batch in findings.chunks(MAX_FINDINGS_PER_TASK) {
            events.push(plan_recheck(TaskId(next_id), reviewer, batch));
            next_id += 1;
        }
    }
    events
}

/// For each finding, the reviewers that this run has already asked to recheck it.
fn recheckers_asked(review: &Review) -> BTreeMap<&FindingId, Vec<&ReviewerName>> {
    let mut asked = BTreeMap::<_, Vec<_>>::new();
    for task in review.panel.tasks.values() {
        if let Some(spec) = &task.spec
            && spec.kind == TaskKind::RECHECK
        {
            for finding in spec.rounds.keys() {
                asked.entry(finding).or_default().push(&task.reviewer);
            }
        }
    }
    asked
}

/// Whether `source` comes from a program, such as a linter, that has finished a newer revision
/// without reporting it again.
fn is_dropped_by_its_program(review: &Review, source: &RawFinding) -> bool {
    let Some(panelist) = review.panel.panelist(&source.origin.reviewer) else {
        return false;
    };
    if panelist.takes_prompts() || panelist.is_bot() {
        return false;
    }
    let (status, _) = review.panel.status(panelist);
    status == ReviewerStatus::Done
        && review
            .findings
            .carry_info(&source.id)
            .is_some_and(|info| info.is_from_other_revision)
        && !review.findings.is_repeated(&source.id)
}

/// Chooses a model whose family has not yet called the finding fixed. Whoever raised it knows
/// best what to look for, and the author's own family is asked last.
fn choose_rechecker<'a>(
    review: &'a Review,
    finding: &Finding,
    known_panelists: &[Panelist],
) -> Option<&'a Panelist> {
    if !finding
        .hunks
        .iter()
        .all(|id| review.has_reviewable_hunk(*id))
    {
        return None;
    }
    let answered_families: Vec<_> = finding
        .reported_fixed_by
        .iter()
        .map(|name| family_of(known_panelists, name))
        .collect();
    let candidates = review.panel.panelists.iter().filter(|panelist| {
        let (status, _) = review.panel.review_status(panelist);
        panelist.takes_prompts()
            && status == ReviewerStatus::Done
            && !answered_families.contains(&family_of(known_panelists, &panelist.name))
    });
    candidates.min_by_key(|panelist| {
        let is_of_author_family = panelist.is_in_families(&review.info.author_families);
        (is_of_author_family, !finding.is_from(&panelist.name))
    })
}

/// What a reviewer is shown of a finding that it is to recheck.
fn finding_for_prompt(review: &Review, id: &FindingId) -> Option<PresentedFinding> {
    let finding = review.findings.get(id)?;
    let carry_info = review.findings.carry_info(&finding.lead.id);
    // A "fixed" closes every claim at every place, so the reviewer must be asked about them all.
    let mut details = finding.details().clone();
    for other in finding.other_reports() {
        details.evidence += &match &other.place {
            Some(place) => format!("\nAlso reported at {place}: {}", other.claim),
            None => format!("\nAlso reported: {}", other.claim),
        };
    }
    Some(PresentedFinding {
        id: id.clone(),
        details,
        original_lines: carry_info.map(|info| info.original_lines.clone()),
        own_letter: None,
        questions: Vec::new(),
        debate: Vec::new(),
    })
}

fn plan_recheck(task: TaskId, reviewer: &ReviewerName, findings: &[&Finding]) -> ReviewEvent {
    let mut hunks: Vec<HunkId> = findings
        .iter()
        .flat_map(|finding| finding.hunks.iter().copied())
        .collect();
    hunks.sort_unstable();
    hunks.dedup();
    let rounds = findings
        .iter()
        .map(|finding| (finding.id.clone(), 0))
        .collect();
    ReviewEvent::TaskPlanned {
        task,
        reviewer: reviewer.clone(),
        hunks,
        spec: Some(TaskSpec {
            rounds,
            ..TaskSpec::new(TaskKind::RECHECK)
        }),
    }
}
