//! Works out what is to be done about the reproduction of each finding.
//!
//! It follows from the review alone. So a run that is resumed, or a finding that has been merged
//! meanwhile, needs no bookkeeping of its own.

use crate::model::{
    Finding, FindingId, Mark, Panelist, ProofRecord, ProofStage, RawFinding, Severity, UserError,
};
use crate::review::Review;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// A reviewer writes a test.
    Write,
    /// The reviewer gets its test back, with what went wrong.
    Correct,
    /// The test runs on the head, on the base and with the suggestion.
    Run,
    /// The test runs with a suggestion that has come up since.
    TestSuggestion,
    /// The test of an earlier revision runs on this one.
    Replay,
}

impl Step {
    pub fn calls_a_model(self) -> bool {
        matches!(self, Self::Write | Self::Correct)
    }
}

/// The next step for the claim of one source.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub source: FindingId,
    pub step: Step,
}

impl Work {
    fn new(source: &FindingId, step: Step) -> Self {
        let source = source.clone();
        Self { source, step }
    }

    /// The step that an unfinished record waits for.
    pub fn left_of(record: &ProofRecord) -> Option<Self> {
        let step = match record.stage {
            ProofStage::Unwritten => Step::Write,
            ProofStage::Written => Step::Run,
            ProofStage::Faulty => Step::Correct,
            ProofStage::Unasked | ProofStage::Failed | ProofStage::Done => return None,
        };
        Some(Self::new(&record.source, step))
    }
}

/// What the review itself has to do, worst finding first.
pub fn due_work(review: &Review, max_findings: u64) -> Vec<Work> {
    let max_findings = usize::try_from(max_findings).unwrap_or(usize::MAX);
    let mut count = review.proofs.count_on_this_revision();
    let mut findings = review.findings.ranked();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));

    let mut due = Vec::new();
    for finding in findings {
        // Reviewers that are still working may find worse, so half of the places wait for them.
        let may_be_outranked = review.panel.is_working() && finding.severity < Severity::Critical;
        let limit = if may_be_outranked {
            max_findings / 2
        } else {
            max_findings
        };
        for work in work_for(review, finding) {
            if work.step == Step::Write {
                if count >= limit {
                    continue;
                }
                count += 1;
            }
            due.push(work);
        }
    }
    due
}

fn work_for(review: &Review, finding: &Finding) -> Vec<Work> {
    if !finding.mark.is_none_or(Mark::is_acceptance) {
        return Vec::new();
    }
    let mut work = Vec::new();
    for record in review.proofs.records_of(finding) {
        if review.proofs.is_in_progress(&record.source) {
            continue;
        }
        if record.needs_replay() {
            work.push(Work::new(&record.source, Step::Replay));
        } else if finding.is_outstanding() {
            work.extend(Work::left_of(record));
        }
    }
    let is_ready = finding.is_outstanding() && !finding.needs_recheck() && !finding.is_being_proved;
    if !work.is_empty() || !is_ready {
        return work;
    }

    if let Some(source) = untested_source(review, finding) {
        if is_worth_a_test(review, finding, source) {
            work.push(Work::new(&source.id, Step::Write));
        }
    } else if let Some(record) = shown_record(review, finding)
        && record.proof.shows_defect()
        && !record.is_from_earlier_revision
        && let Some((_, code)) = finding.offered_suggestion()
        && record.suggestion_test(code).is_none()
    {
        work.push(Work::new(&record.source, Step::TestSuggestion));
    }
    work
}

/// The lead of a finding that has no proof, or else a source that claims worse than was tested.
fn untested_source<'a>(review: &Review, finding: &'a Finding) -> Option<&'a RawFinding> {
    let has_record = |source: &RawFinding| review.proofs.record(&source.id).is_some();
    if finding.proof.is_none() && !has_record(&finding.lead) {
        return Some(&finding.lead);
    }
    let is_tried =
        |source: &RawFinding| has_record(source) || finding.tested_sources.contains(&source.id);
    let sources = finding.sources.iter();
    let worst = sources.max_by_key(|source| (source.details.severity, is_tried(source)))?;
    if is_tried(worst) { None } else { Some(worst) }
}

/// Whether a model has raised the finding, and the task that reported `source` has ended. Its
/// other findings can then go into the same call.
fn is_worth_a_test(review: &Review, finding: &Finding, source: &RawFinding) -> bool {
    let is_raiser =
        |panelist: &Panelist| panelist.takes_prompts() && finding.is_from(&panelist.name);
    let task = review.panel.tasks.get(&source.origin.task);
    let is_still_coming = review.findings.carry_info(&source.id).is_none()
        && task.is_some_and(|task| task.state.is_open());
    review.panel.known_panelists().any(is_raiser) && !is_still_coming && has_code(review, source)
}

fn has_code(review: &Review, source: &RawFinding) -> bool {
    let hunks = &source.details.hunks;
    !hunks.is_empty() && hunks.iter().all(|hunk| review.has_reviewable_hunk(*hunk))
}

/// The record of the proof that the finding shows.
fn shown_record<'a>(review: &'a Review, finding: &Finding) -> Option<&'a ProofRecord> {
    let shown = finding.proof.as_ref()?;
    let mut records = review.proofs.records_of(finding).into_iter();
    records.find(|record| {
        record.proof.reproduction == shown.reproduction
            && finding.tested_sources.contains(&record.source)
    })
}

/// What to do when a person asks for the proof of a finding: run its test again, or have one
/// written if there is none or the person `wants_new_test`.
pub fn requested_work(
    review: &Review,
    id: &FindingId,
    wants_new_test: bool,
) -> Result<Work, UserError> {
    let Some(finding) = review.findings.get(id) else {
        return Err(UserError::new(
            format!("this run has no finding {id} that could be matched with the code"),
            "choose one of the findings in its report",
        ));
    };
    if finding.is_being_proved {
        return Err(UserError::new(
            "its test is being written or run already",
            "wait for the result",
        ));
    }
    let record = shown_record(review, finding);
    if let Some(record) = record
        && record.proof.reproduction.can_run()
        && !wants_new_test
    {
        let is_replay = record.is_from_earlier_revision && record.proof.shows_defect();
        let step = if is_replay { Step::Replay } else { Step::Run };
        return Ok(Work::new(&record.source, step));
    }

    if record.is_some_and(ProofRecord::shows_defect_now) {
        return Err(UserError::new(
            "its test shows the defect, and a new one would replace that",
            "if the test expects the wrong thing, mark the finding as a false positive",
        ));
    }
    if finding.is_fixed() {
        return Err(UserError::new(
            "it is fixed, so no test could show it",
            "choose a finding that is open",
        ));
    }
    if !has_code(review, &finding.lead) {
        return Err(UserError::new(
            "its lines are not among those that AI reviewers get",
            "check it yourself",
        ));
    }
    let source = record.map_or(&finding.lead.id, |record| &record.source);
    Ok(Work::new(source, Step::Write))
}
