//! Reproductions on cards, in the heatmap and on their page, and the keys that run them.

use super::*;
use crate::cockpit::app::TypeAhead;
use crate::cockpit::keyboard::Input;
use crate::engine::ProofPlan;
use crate::model::{TaskKind, TaskSpec};
use crate::review::testing::{execution, reproduced};

fn worst_finding(cockpit: &Harness) -> FindingId {
    cockpit.stage.review.findings.ranked()[0].id.clone()
}

/// The sample change, whose worst finding has `proof`.
fn with_proof(size: (u16, u16), proof: Proof) -> Harness {
    let mut cockpit = Harness::reviewed(size);
    let id = worst_finding(&cockpit);
    cockpit.stage.prove(&id, proof);
    cockpit.sync();
    cockpit
}

fn answer_plan(cockpit: &mut Harness, obstacle: Option<ProofObstacle>) {
    let plan = ProofPlan {
        finding: worst_finding(cockpit),
        obstacle,
        writer: Some("oli".into()),
        estimated_tokens: 9_000,
        max_tokens: 60_000,
    };
    cockpit.tell(Update::ProofPlan(plan));
}

/// The commands that spend money, run code or write files.
fn acts(cockpit: &mut Harness) -> Vec<&Command> {
    let mut commands = cockpit.commands();
    commands.retain(|command| !matches!(command, Command::PlanProof(_)));
    commands
}

#[test]
fn the_card_the_heatmap_and_the_test_beside_its_results() {
    let mut screens = Vec::new();
    for size in [NARROW, MEDIUM] {
        let mut cockpit = with_proof(size, reproduced());
        screens.push(cockpit.press("n").screen());
        screens.push(cockpit.press("V").screen());
    }
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn a_card_gives_the_reason_for_an_inconclusive_test() {
    let proof = Proof::inconclusive(reproduced().reproduction, "it ran for over 120 seconds");

    let screen = with_proof(NARROW, proof).press("n").screen();

    assert!(screen.contains("~ inconclusive"), "{screen}");
    assert!(screen.contains("it ran for over 120 seconds"), "{screen}");
    assert!(!screen.contains('✱'), "{screen}");
}

#[test]
fn a_card_says_that_its_suggestion_was_withdrawn() {
    let proof = Proof {
        suggestion: Some(execution(ExecutionResult::Defect, "DEFECT: still")),
        ..reproduced()
    };

    let screen = with_proof(NARROW, proof).press("n").screen();

    assert!(screen.contains("suggestion was withdrawn"), "{screen}");
    assert!(!screen.contains("tested fix"), "{screen}");
}

#[test]
fn the_list_can_be_narrowed_to_reproduced_findings() {
    let mut cockpit = with_proof(NARROW, reproduced());

    cockpit.press(": filter_proof:reproduced enter");

    assert_eq!(cockpit.app.state.model.listed, [worst_finding(&cockpit)]);
}

#[test]
fn a_test_is_paid_for_only_after_its_cost_could_be_read() {
    let mut cockpit = Harness::reviewed(NARROW);
    cockpit.press("n V").read().press("enter");
    answer_plan(&mut cockpit, None);
    cockpit.press("enter");
    assert!(acts(&mut cockpit).is_empty());
    assert!(cockpit.screen().contains("at most 60k"));

    cockpit.read().press("enter");

    let prove = Command::Prove(worst_finding(&cockpit));
    assert_eq!(acts(&mut cockpit), [&prove]);
}

#[test]
fn someone_elses_code_is_run_again_only_after_i_agree() {
    let mut cockpit = with_proof(NARROW, reproduced());
    cockpit.app.state.model.review.info.may_have_other_authors = true;
    cockpit.press("n V").read().press("r");
    answer_plan(&mut cockpit, Some(ProofObstacle::NeedsAgreement));
    assert!(acts(&mut cockpit).is_empty());

    cockpit.read().press("enter");

    let prove = Command::Prove(worst_finding(&cockpit));
    assert_eq!(acts(&mut cockpit), [&Command::AgreeToRunCode, &prove]);
}

#[test]
fn a_key_that_was_typed_ahead_does_nothing_on_the_page_of_a_test() {
    let mut cockpit = with_proof(NARROW, reproduced());
    cockpit.press("n V").read();
    let mut type_ahead = TypeAhead::default();
    let event = Event::Key(KeyEvent::new(KeyCode::Char('K'), KeyModifiers::NONE));
    type_ahead.hold(Input { event, place: None }, 0);

    type_ahead.replay(&mut cockpit.app);
    assert!(acts(&mut cockpit).is_empty());

    let keep = Command::KeepProof(worst_finding(&cockpit));
    assert_eq!(acts(cockpit.press("K")), [&keep]);
}

#[test]
fn a_tests_output_cannot_control_the_terminal() {
    let proof = Proof {
        head: Some(execution(ExecutionResult::Defect, "DEFECT: \x1b[2J gone")),
        ..reproduced()
    };

    let screen = with_proof(MEDIUM, proof).press("n V").screen();

    assert!(screen.contains("DEFECT: ^[[2J gone"), "{screen}");
}

#[test]
fn a_finding_can_be_posted_without_its_test() {
    let mut cockpit = super::writing::pull_request();
    let id = worst_finding(&cockpit);
    cockpit.stage.prove(&id, reproduced());
    cockpit.sync();
    cockpit.press("n a : submit enter G ctrl-f");
    assert!(cockpit.screen().contains("repro.py"));

    assert!(!cockpit.press("V").screen().contains("repro.py"));
}

#[test]
fn leaving_asks_first_while_a_test_is_being_written() {
    let mut cockpit = Harness::reviewed(MEDIUM);
    let finding = cockpit.stage.review.findings.ranked()[0];
    let spec = TaskSpec {
        rounds: [(finding.lead.id.clone(), 0)].into(),
        ..TaskSpec::optional(TaskKind::PROVE)
    };
    let planned = ReviewEvent::TaskPlanned {
        task: TaskId(99),
        reviewer: finding.lead.origin.reviewer.clone(),
        hunks: Vec::new(),
        spec: Some(spec),
    };
    cockpit.stage.apply(planned);
    cockpit.sync();

    let screen = cockpit.press("q").screen();

    assert!(screen.contains("still writing a test"), "{screen}");
}

#[test]
fn a_test_that_is_run_after_an_edit_says_which_code_it_ran_on() {
    let mut cockpit = with_proof(MEDIUM, reproduced());
    cockpit.tell(Update::Outdated(true));

    cockpit.tell(Update::ProofEnded(worst_finding(&cockpit), Ok(())));

    let screen = cockpit.screen();
    assert!(screen.contains("on the code as reviewed"), "{screen}");
}
