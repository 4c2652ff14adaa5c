//! Proving in the real engine: who is paid for what, and what each result does to the review.

use serde_json::json;

use super::scene::{BEFORE, BUG, Scene, finding, only_finding};
use crate::config::ProofMode;
use crate::engine::{Command, StartMode, Target};
use crate::model::{
    Decision, ExecutionResult, Finding, FixKind, History, ProofObstacle, ProofOutcome,
    ReviewerStatus, Severity, TaskKind,
};
use crate::review::Review;

const OTHER_CLAIM: &str = "The total is not clamped, and can overflow or be negative";

fn outcome(finding: &Finding) -> Option<ProofOutcome> {
    Some(finding.proof.as_ref()?.outcome)
}

fn has_reproduced(review: &Review) -> bool {
    review.findings.all().any(Finding::is_reproduced)
}

/// A scene whose finding has been reproduced, and whose test gives `replay` from now on.
fn reproduced(replay: ExecutionResult) -> Scene {
    let scene = Scene::new("warning");
    assert!(scene.finding().is_reproduced());
    scene.script().replay = Some(replay);
    scene
}

#[test]
fn a_critical_that_another_family_reproduces_blocks_without_a_debate() {
    let scene = Scene::new("critical");
    let outcome = scene.review().outcome();
    assert_eq!(scene.calls(), ["bob prove"]);
    assert_eq!(outcome.decision, Decision::Block);
    assert!(outcome.reasons[0].ends_with("a test has reproduced it"));
}

#[test]
fn a_passing_test_is_not_sent_back_and_goes_to_the_debate() {
    let scene = Scene::new("warning");
    scene.script().outcomes = [ProofOutcome::NotReproduced].into();
    assert!(scene.finding().is_outstanding());
    assert_eq!(scene.calls(), ["bob prove", "bob debate"]);
    let debate = scene.script().requests.pop().unwrap();
    assert!(debate.prompt.contains("not-reproduced"));

    assert_eq!(outcome(&scene.finding()), Some(ProofOutcome::NotReproduced));
    assert!(scene.calls().is_empty(), "the same code was paid for again");
}

#[test]
fn a_test_that_cannot_run_goes_back_once_with_its_output() {
    let scene = Scene::new("warning");
    scene.script().outcomes = [ProofOutcome::Inconclusive; 2].into();
    assert_eq!(outcome(&scene.finding()), Some(ProofOutcome::Inconclusive));
    assert_eq!(scene.calls(), ["bob prove", "bob prove", "bob debate"]);
    let script = scene.script();
    let mut requests = script.requests.iter();
    let second = requests.rfind(|it| it.task == TaskKind::PROVE).unwrap();
    assert!(
        second.corrections[0]
            .problem
            .contains("a run that gave error")
    );
}

#[test]
fn behaviour_that_the_reviewer_calls_intended_is_not_run() {
    let scene = Scene::new("warning");
    scene.script().answer.as_mut().unwrap()["intended"] = json!("The title says so");
    let finding = scene.finding();
    assert!(finding.is_outstanding());
    let detail = finding.proof.unwrap().detail.clone().unwrap();
    assert_eq!(detail, "bob takes this to be intended: The title says so");
    assert_eq!(scene.script().runs, 0);
}

#[test]
fn a_test_that_redaction_has_altered_is_not_run() {
    let scene = Scene::new("warning");
    let files = json!([{"path": "repro.py", "text": "password = 'q8Zr2LmW5xT1'\n"}]);
    scene.script().answer.as_mut().unwrap()["files"] = files;
    assert_eq!(outcome(&scene.finding()), Some(ProofOutcome::Inconclusive));
    assert_eq!(scene.script().runs, 0);
}

#[test]
fn a_failed_call_is_no_hole_and_is_not_paid_for_again() {
    let scene = Scene::new("warning");
    scene.script().answer = None;
    let review = scene.review();
    assert_eq!(
        outcome(only_finding(&review)),
        Some(ProofOutcome::Inconclusive)
    );
    assert!(review.outcome().holes.is_empty());
    for panelist in &review.panel.panelists {
        assert_eq!(review.panel.status(panelist).0, ReviewerStatus::Done);
    }
    scene.review();
    assert!(scene.calls().is_empty());
}

#[test]
fn a_tight_budget_goes_to_the_debate_first() {
    let mut scene = Scene::new("warning");
    scene.options.config.budget.run_tokens.0 = 60_000;
    assert!(scene.finding().is_reproduced());
    assert_eq!(scene.calls(), ["bob debate", "bob prove"]);
}

#[test]
fn no_model_is_paid_if_the_project_cannot_run() {
    let scene = Scene::new("warning");
    scene.script().cannot_prepare = true;
    let review = scene.review();
    assert_eq!(scene.calls(), ["bob debate"]);
    let warnings = review.warnings.iter();
    assert_eq!(warnings.filter(|it| it.contains("setup failed")).count(), 1);
}

#[test]
fn a_proof_starts_early_and_stays_with_its_claim_when_a_worse_one_joins() {
    let scene = Scene::new("warning");
    scene
        .script()
        .findings
        .push(("bob", finding("critical", OTHER_CLAIM)));
    scene.script().held = Some("bob");
    let mut session = scene.open();
    session.wait_for(has_reproduced);

    scene.script().outcomes = [ProofOutcome::NotReproduced].into();
    scene.script().held = None;
    session.wait_for(|review| review.is_finished);
    let merged = only_finding(&session.review);
    assert!(merged.is_reproduced() && !merged.is_reproduced_in_full());
    assert_eq!(merged.details().claim, "The total can go negative");
    assert_eq!(scene.calls(), ["bob prove", "ann prove"]);
}

#[test]
fn a_suggestion_that_leaves_the_defect_is_withdrawn_and_no_fix_later() {
    let scene = Scene::new("warning");
    let useless = "    return round(amount - discount)";
    scene.script().findings[0].1["suggestion"] = json!(useless);
    scene.script().with_suggestion = Some(ExecutionResult::Defect);
    let review = scene.review();
    let finding = only_finding(&review);
    assert_eq!(review.best_suggestion(finding), None);
    assert!(finding.proof.as_ref().unwrap().is_suggestion_withdrawn());

    scene.set_line(useless);
    scene.script().replay = Some(ExecutionResult::Error);
    assert!(scene.finding().is_outstanding());
}

#[test]
fn a_fix_in_another_file_is_found_without_a_model_and_can_be_undone() {
    let scene = reproduced(ExecutionResult::Passed);
    scene.write("limits.txt", "clamp\n");
    for _ in 0..2 {
        assert_eq!(scene.finding().fixed_by(), Some(FixKind::Tested));
        assert!(scene.calls().is_empty());
    }
    assert_eq!(scene.script().runs, 2);

    scene.write("limits.txt", "none\n");
    scene.script().replay = Some(ExecutionResult::Defect);
    assert!(scene.finding().is_outstanding());
    assert!(scene.calls().is_empty());
}

#[test]
fn a_defect_that_outlives_its_lines_stands() {
    let scene = reproduced(ExecutionResult::Defect);
    scene.set_line(BEFORE);
    scene.write("notes.txt", "one\n");
    let review = scene.review();
    assert_eq!(only_finding(&review).history, History::Unaddressed);
    assert_eq!(review.outcome().decision, Decision::RequestChanges);

    scene.write("notes.txt", "two\n");
    scene.script().replay = Some(ExecutionResult::Error);
    assert!(scene.finding().is_outstanding());
    assert_eq!(scene.calls(), ["ann recheck"]);
}

#[test]
fn a_passing_test_does_not_close_a_claim_that_it_did_not_test() {
    let scene = Scene::new("warning");
    scene
        .script()
        .findings
        .push(("bob", finding("warning", OTHER_CLAIM)));
    assert_eq!(scene.finding().sources.len(), 2);

    scene.script().replay = Some(ExecutionResult::Passed);
    scene.write("limits.txt", "clamp\n");
    let finding = scene.finding();
    assert!(finding.is_outstanding());
    assert!(scene.calls()[0].ends_with("recheck"));
}

#[test]
fn a_new_claim_on_the_same_lines_does_not_reopen_what_a_test_shows_fixed() {
    let scene = reproduced(ExecutionResult::Passed);
    scene.script().findings = vec![("bob", finding("nit", OTHER_CLAIM))];
    scene.set_line(&format!("{BUG}\n    # clamped by the caller"));
    for _ in 0..2 {
        let review = scene.review();
        let findings = review.findings.ranked();
        let mut states: Vec<_> = findings
            .iter()
            .map(|it| (it.severity, it.fixed_by()))
            .collect();
        states.sort_by_key(|(severity, _)| *severity);
        let fixed = (Severity::Warning, Some(FixKind::Tested));
        assert_eq!(states, [(Severity::Nit, None), fixed]);
    }
}

#[test]
fn a_run_that_stops_before_the_replay_is_no_all_clear_and_resumes() {
    let mut scene = reproduced(ExecutionResult::Passed);
    scene.set_line(BEFORE);
    scene.write("notes.txt", "one\n");
    scene.script().held = Some("runner");
    let mut session = scene.open();
    session.wait_for(|review| review.proofs.is_any_running() && !review.panel.is_working());
    let stopped = session.close();
    assert_eq!(stopped.outcome().decision, Decision::RequestChanges);
    assert!(!only_finding(&stopped).is_being_proved);

    scene.script().held = None;
    scene.select(Target::Since("main".into()), StartMode::ResumeOrNew);
    let resumed = scene.review();
    assert_eq!(resumed.run, stopped.run);
    assert!(only_finding(&resumed).is_fixed());
}

#[test]
fn a_test_that_was_written_before_an_interruption_is_not_paid_for_again() {
    let mut scene = Scene::new("warning");
    scene.script().held = Some("runner");
    let mut session = scene.open();
    session.wait_for(|review| review.proofs.is_any_running() && !review.panel.is_working());
    session.close();

    scene.script().held = None;
    scene.select(Target::Since("main".into()), StartMode::ResumeOrNew);
    assert!(scene.finding().is_reproduced());
    assert!(scene.calls().is_empty());
}

#[test]
fn a_change_by_someone_else_runs_only_after_an_agreement_which_is_stored() {
    let mut scene = Scene::new("warning");
    let patch = Target::Patch {
        name: "theirs.patch".into(),
        bytes: scene.git(&["diff"]),
    };
    scene.select(patch, StartMode::AlwaysNew);
    let mut session = scene.open();
    assert_eq!(
        session.prove(),
        Err(ProofObstacle::NeedsAgreement.to_error())
    );
    assert_eq!(
        session.review.proofs.obstacle,
        Some(ProofObstacle::NeedsAgreement)
    );
    assert_eq!(scene.script().runs, 0);

    session.handle.send(Command::AgreeToRunCode);
    session.wait_for(|review| has_reproduced(review) && review.is_finished);
    session.close();
    assert_eq!(scene.open().prove(), Ok(()));
    assert_eq!(scene.script().runs, 2);
}

#[test]
fn a_service_runs_code_only_where_its_settings_say_always() {
    let mut scene = Scene::new("warning");
    scene.options.panel.is_unattended = true;
    assert_eq!(outcome(&scene.finding()), None);
    scene.options.config.proof.mode = Some(ProofMode::Always);
    assert!(scene.finding().is_reproduced());

    scene.options.config.proof.mode = None;
    scene.set_line(&format!("{BUG} + 0"));
    scene.review();
    assert_eq!(scene.script().runs, 1);
    assert_eq!(scene.calls(), ["ann recheck"]);
}

#[test]
fn on_demand_writes_a_test_only_when_asked_and_runs_it_again_for_nothing() {
    let mut scene = Scene::new("critical");
    scene.options.config.proof.mode = Some(ProofMode::OnDemand);
    let mut session = scene.open();
    for _ in 0..2 {
        assert_eq!(session.prove(), Ok(()));
    }
    assert_eq!(scene.calls(), ["bob debate", "bob prove"]);
    assert_eq!(scene.script().runs, 2);
    assert!(session.review.is_finished && has_reproduced(&session.review));
}

#[test]
fn a_lucky_second_run_does_not_undo_a_reproduction() {
    let scene = Scene::new("critical");
    scene.script().outcomes = [ProofOutcome::Reproduced, ProofOutcome::NotReproduced].into();
    let mut session = scene.open();
    assert_eq!(session.prove(), Ok(()));
    assert_eq!(scene.script().runs, 2);
    assert_eq!(session.review.outcome().decision, Decision::Block);
}

#[test]
fn the_worst_findings_get_the_places_and_a_second_review_adds_none() {
    let mut scene = Scene::new("warning");
    scene.options.config.proof = toml::from_str("max_findings = 1").unwrap();
    scene.write("pay.py", "def pay(card):\n    log(card.number)\n");
    let leak = json!({
        "type": "finding", "severity": "critical", "category": "correctness", "path": "pay.py",
        "line_start": 2, "quote": "log(card.number)", "claim": "Card numbers are logged",
    });
    scene.script().findings.push(("ann", leak));
    for _ in 0..2 {
        let review = scene.review();
        let findings = review.findings.ranked();
        assert_eq!(findings[0].details().place.path, "pay.py");
        assert!(findings[0].is_reproduced() && findings[1].proof.is_none());
    }
    assert!(scene.calls().is_empty());
}
