//! An agent's fix: the question before it, its patch, and taking some of its hunks.

use super::*;
use crate::engine::{FixCommand, FixUpdate};
use crate::review::testing::execution;

fn plan(cockpit: &Harness) -> Box<FixPlan> {
    Box::new(FixPlan {
        fixer: "oli".into(),
        family: None,
        payer: Some("your ChatGPT plan".into()),
        alternatives: vec!["ann".into()],
        reviewers: vec!["ann".into(), "gus".into()],
        findings: vec![cockpit.stage.review.findings.ranked()[0].id.clone()],
        comments: 0,
        estimated_tokens: 20_000,
        max_tokens: 400_000,
        max_usd: Some(5.0),
        notes: Vec::new(),
        local_edits: Vec::new(),
    })
}

fn edit(path: &str, old: &str, new: &str) -> FileEdit {
    FileEdit {
        path: path.into(),
        old: Some(old.into()),
        new: Some(new.into()),
    }
}

/// A patch that fixes the worst finding in its first hunk, and weakens a test in its second.
fn checked_patch(cockpit: &Harness) -> CheckedPatch {
    let finding = cockpit.stage.review.findings.ranked()[0];
    let edits = vec![
        edit("api/coupons.py", "run(f\"{code}\")\n", "run(\"?\", code)\n"),
        edit("tests/test_a.py", "x = 1\nassert x\n", "x = 1\n"),
    ];
    CheckedPatch {
        round: 1,
        patch: Patch { edits },
        warnings: vec![PatchWarning {
            path: "tests/test_a.py".into(),
            kind: PatchWarningKind::WeakensTest,
            text: "An assertion is removed".into(),
        }],
        findings: vec![FindingCheck {
            finding: finding.id.clone(),
            place: finding.details().place.clone(),
            claim: finding.details().claim.clone(),
            status: FindingFixStatus::Fixed,
            evidence: FixEvidence::Reproduction {
                execution: execution(ExecutionResult::Passed, ""),
            },
        }],
        new_findings: Vec::new(),
        tests: TestCheck::not_run("their command is unknown"),
        holes: Vec::new(),
        later_holes: Vec::new(),
        notes: Vec::new(),
        explanation: "I bound the code as a parameter.".into(),
    }
}

fn record(cockpit: &mut Harness, event: FixEvent) {
    let fix = "x000001".into();
    cockpit.stage.apply(ReviewEvent::Fix { fix, event });
    cockpit.sync();
}

fn start(cockpit: &mut Harness) {
    let plan = plan(cockpit);
    record(cockpit, FixEvent::Started { plan });
}

fn finish(cockpit: &mut Harness) {
    let result = Box::new(checked_patch(cockpit));
    record(cockpit, FixEvent::Checked { result });
    let ended = FixEvent::Ended {
        state: FixState::Finished,
        message: None,
        cost: FixCost::default(),
    };
    record(cockpit, ended);
    cockpit.tell(Update::Fix(FixUpdate::Ended));
}

fn with_patch(mut cockpit: Harness) -> Harness {
    start(&mut cockpit);
    finish(&mut cockpit);
    cockpit
}

fn fix_commands(cockpit: &mut Harness) -> Vec<FixCommand> {
    let mut commands = Vec::new();
    for command in cockpit.commands() {
        if let Command::Fix(command) = command
            && *command != FixCommand::Refresh
        {
            commands.push(command.clone());
        }
    }
    commands
}

#[test]
fn the_question_the_patch_and_the_last_check() {
    let mut screens = Vec::new();
    for size in [NARROW, MEDIUM] {
        let mut cockpit = Harness::reviewed(size);
        let planned = FixUpdate::Planned(Ok(plan(&cockpit)));
        screens.push(cockpit.press("I").tell(Update::Fix(planned)).screen());
        cockpit.press("esc");
        screens.push(with_patch(cockpit).press("I ] ] space").screen());
    }
    screens.push(
        with_patch(Harness::reviewed(NARROW))
            .press("I enter")
            .screen(),
    );
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn a_fix_starts_only_after_its_cost_could_be_read() {
    let mut cockpit = Harness::reviewed(NARROW);
    let planned = FixUpdate::Planned(Ok(plan(&cockpit)));
    cockpit.press("I").tell(Update::Fix(planned)).press("enter");
    assert_eq!(
        fix_commands(&mut cockpit),
        [FixCommand::Plan { fixer: None }]
    );

    cockpit.read().press("enter");

    let fixer = Some("oli".into());
    assert_eq!(
        fix_commands(&mut cockpit)[1..],
        [FixCommand::Start { fixer }]
    );
}

#[test]
fn a_fix_shows_in_the_status_bar_and_opens_nothing_when_it_ends() {
    let mut cockpit = Harness::reviewed(NARROW);
    start(&mut cockpit);
    assert!(cockpit.screen().contains("fix 1/3 preparing"));

    finish(&mut cockpit);

    assert!(!cockpit.app.has_overlay());
    assert!(cockpit.screen().contains("patch ready"));
}

#[test]
fn some_hunks_are_applied_only_after_their_own_check_was_shown() {
    let mut cockpit = with_patch(Harness::reviewed(MEDIUM));
    let mut part = checked_patch(&cockpit);
    part.patch.edits.pop();
    part.findings[0].status = FindingFixStatus::NotFixed;
    let patch = part.patch.clone();

    cockpit.press("I ] ] space enter").read().press("enter");
    assert_eq!(
        fix_commands(&mut cockpit),
        [FixCommand::Check(patch.clone())]
    );

    let result = Box::new(part);
    record(&mut cockpit, FixEvent::SelectionChecked { result });
    assert!(cockpit.screen().contains("✗ not fixed"));
    cockpit.read().press("enter");
    assert_eq!(fix_commands(&mut cockpit)[1..], [FixCommand::Apply(patch)]);
}

#[test]
fn an_applied_patch_can_be_undone_from_its_page_in_a_later_session() {
    let mut cockpit = with_patch(Harness::reviewed(NARROW));
    let patch = checked_patch(&cockpit).patch;
    record(&mut cockpit, FixEvent::Applied { patch });

    cockpit.press("I").read().press("U U");

    assert_eq!(fix_commands(&mut cockpit), [FixCommand::Undo]);
}

#[test]
fn on_someone_elses_pull_request_the_patch_goes_into_my_draft() {
    let mut cockpit = with_patch(super::writing::pull_request());

    cockpit.press("I enter").read().press("enter");

    assert!(fix_commands(&mut cockpit).is_empty());
    assert!(!cockpit.stage.review.annotations.comments.is_empty());
    assert!(
        cockpit
            .press("U")
            .stage
            .review
            .annotations
            .comments
            .is_empty()
    );
}
