//! Hands one stored reproduction to the runner, and turns the result into the event to store.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::due::{Step, Work};
use crate::model::{
    Execution, ExecutionResult, Finding, Patch, Proof, ProofOutcome, ProofRecord, ProofStage,
    RawFinding, Reproduction, ReviewEvent, SuggestionTest,
};
use crate::proof::{BUILD_TOO_SLOW, Experiment, Runner, Suggestion};
use crate::redact::PLACEHOLDER;
use crate::review::Review;

const ALTERED: &str = "a string in the test looks like a secret and was hidden, so the test is no \
    longer what was written; such a string must be put together while the test runs";
const PASSED_THIS_TIME: &str = "it passed, although it has shown the defect on this same revision; \
    if you have edited the code, review it again";

/// Starts nothing by itself. Returns `None` if the source has no reproduction.
pub fn execute(
    review: &Review,
    work: &Work,
    runner: Arc<dyn Runner>,
) -> Option<BoxFuture<'static, ReviewEvent>> {
    let record = review.proofs.record(&work.source)?.clone();
    let source = review.findings.raw_finding(&work.source)?;
    let finding = review.findings.get(&work.source)?;
    if work.step == Step::Replay {
        return Some(Box::pin(replay(record, runner)));
    }

    let experiment = Experiment {
        reproduction: record.proof.reproduction.clone(),
        place: review.place_in_file(&source.details.place),
        suggestion: suggestion_to_test(review, finding, source),
    };
    let code = finding.offered_suggestion().map(|(_, code)| code.clone());
    if work.step == Step::TestSuggestion {
        return Some(Box::pin(test_suggestion(record, experiment, code?, runner)));
    }
    Some(Box::pin(async move {
        let proof = if is_altered(&experiment.reproduction) {
            Proof::inconclusive(experiment.reproduction.clone(), ALTERED)
        } else {
            runner.prove(&experiment).await
        };
        result_event(record, proof, code)
    }))
}

/// The suggestion on offer, as it would be applied. One for another place is not meant to cure what
/// this test shows, and a notebook's does not replace lines of its file.
fn suggestion_to_test(
    review: &Review,
    finding: &Finding,
    tested: &RawFinding,
) -> Option<Suggestion> {
    let (details, _) = finding.offered_suggestion()?;
    if !details.is_at_same_place(&tested.details) || review.notebook_at(&details.place).is_some() {
        return None;
    }
    let (place, code) = review.best_suggestion(finding)?;
    // If the first suggestion no longer fits its lines, the best one is another source's.
    if !std::ptr::eq(place, &details.place) {
        return None;
    }
    let place = place.clone();
    Some(Suggestion { place, code })
}

/// Whether redaction may have changed the test since it was written.
fn is_altered(reproduction: &Reproduction) -> bool {
    let files = &reproduction.files;
    let mut texts = files
        .keys()
        .chain(files.values())
        .chain(&reproduction.command);
    texts.any(|text| text.contains(PLACEHOLDER))
}

async fn replay(record: ProofRecord, runner: Arc<dyn Runner>) -> ReviewEvent {
    let execution = if is_altered(&record.proof.reproduction) {
        failed_execution(Some(ALTERED.into()), String::new())
    } else {
        runner.replay(&record.proof, &Patch::default()).await
    };
    let source = record.source;
    ReviewEvent::Replayed { source, execution }
}

async fn test_suggestion(
    record: ProofRecord,
    experiment: Experiment,
    code: String,
    runner: Arc<dyn Runner>,
) -> ReviewEvent {
    let mut execution = None;
    if experiment.suggestion.is_some() {
        let proof = runner.prove(&experiment).await;
        if proof.shows_defect() {
            execution = proof.suggestion;
        }
    }
    ReviewEvent::SuggestionTested {
        source: record.source,
        test: SuggestionTest { code, execution },
    }
}

fn result_event(record: ProofRecord, mut proof: Proof, suggestion: Option<String>) -> ReviewEvent {
    let source = record.source;
    // A second run on the same revision does not undo what the first has shown.
    if record.proof.shows_defect() && !proof.shows_defect() {
        if proof.outcome == ProofOutcome::NotReproduced {
            proof.detail = Some(PASSED_THIS_TIME.into());
        }
        let output = proof.head.map(|head| head.output).unwrap_or_default();
        let execution = failed_execution(proof.detail, output);
        return ReviewEvent::Replayed { source, execution };
    }

    let is_first_run = record.stage == ProofStage::Written && !record.notes.is_second_try;
    let stage = if is_first_run && is_faulty(&proof) {
        ProofStage::Faulty
    } else {
        ProofStage::Done
    };
    ReviewEvent::Proved {
        source,
        proof: Arc::new(proof),
        suggestion,
        stage,
    }
}

/// Whether the test was refused, or could not run on the head. One that has passed is not faulty,
/// and must not be sent back to be made to fail.
fn is_faulty(proof: &Proof) -> bool {
    let head = proof.head.as_ref();
    let detail = proof.detail.as_deref().unwrap_or_default();
    proof.outcome == ProofOutcome::Inconclusive
        && !detail.starts_with(BUILD_TOO_SLOW)
        && head.is_none_or(|head| head.result == ExecutionResult::Error)
}

fn failed_execution(detail: Option<String>, output: String) -> Execution {
    Execution {
        result: ExecutionResult::Error,
        output,
        detail,
    }
}
