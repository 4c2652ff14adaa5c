//! Who is asked about a finding, and what their answers do to it.

use serde_json::json;

use super::*;
use crate::change::testing::change_of;
use crate::model::{Decision, HunkState, Position, Severity, Stance};
use crate::review::testing::{TestRun, voter};

/// A finished review of one hunk, in which the first `raisers` of the reviewers report one defect.
/// The first letter of a reviewer's name is its model family.
fn reviewed_by(names: &[&str], raisers: usize) -> TestRun {
    let change = change_of(&[("a.py", "+leak()\n")]);
    let panel = names.iter().map(|name| voter(name, &name[..1])).collect();
    let mut run = TestRun::new(&change, panel);
    for position in 0..names.len() {
        if position < raisers {
            run.raise(position, finding_at("a.py", "The handle leaks on failure"));
        }
        run.finish(position);
    }
    run
}

fn finding_at(path: &str, claim: &str) -> serde_json::Value {
    json!({
        "severity": "warning", "category": "correctness", "path": path, "line_start": 1,
        "claim": claim,
    })
}

/// Holds the next step, in which each reviewer takes the position that `answer` gives for its name.
/// Returns the tasks, such as "debate o1".
fn next_step(run: &mut TestRun, answer: impl Fn(&str) -> Position) -> Vec<String> {
    for event in open_due_debates(&run.review) {
        run.apply(event);
    }
    let mut tasks = Vec::new();
    for event in plan_next_steps(&run.review) {
        run.apply(event.clone());
        let ReviewEvent::TaskPlanned {
            task,
            reviewer,
            spec: Some(spec),
            ..
        } = event
        else {
            panic!("{event:?} plans no step");
        };
        for finding in spec.rounds.into_keys() {
            let stance = Stance {
                position: Some(answer(reviewer.as_str())),
                severity: Some(Severity::Nit),
                ..Stance::missing("See line 1")
            };
            run.apply(ReviewEvent::Stance {
                task,
                finding,
                stance,
            });
        }
        run.apply(ReviewEvent::TaskDone { task });
        tasks.push(format!("{} {reviewer}", spec.kind));
    }
    tasks.sort();
    tasks
}

/// The tasks of all steps, in order.
fn all_steps(run: &mut TestRun, answer: impl Fn(&str) -> Position) -> Vec<String> {
    let mut tasks = Vec::new();
    loop {
        let step = next_step(run, &answer);
        if step.is_empty() {
            return tasks;
        }
        tasks.extend(step);
    }
}

fn the_finding(run: &TestRun) -> &Finding {
    run.review.findings.ranked()[0]
}

/// The reviewers of family `a` stand by the finding, and all others challenge it.
fn only_a_agrees(name: &str) -> Position {
    if name.starts_with('a') {
        Position::Agree
    } else {
        Position::Challenge
    }
}

#[test]
fn one_family_gets_one_check_by_a_reviewer_that_did_not_raise_the_finding() {
    let mut run = reviewed_by(&["a1", "a2", "a3"], 2);
    assert_eq!(all_steps(&mut run, |_| Position::Challenge), ["check a3"]);
}

#[test]
fn one_call_checks_all_findings_of_a_review() {
    let paths: Vec<String> = (0..30).map(|number| format!("{number}.py")).collect();
    let files: Vec<_> = paths.iter().map(|path| (&**path, "+leak()\n")).collect();
    let mut run = TestRun::new(&change_of(&files), vec![voter("a1", "a"), voter("a2", "a")]);
    for (number, path) in paths.iter().enumerate() {
        run.raise(number % 2, finding_at(path, &format!("defect{number}x")));
    }
    run.finish(0);
    run.finish(1);

    assert_eq!(all_steps(&mut run, |_| Position::Agree).len(), 1);
    let findings = run.review.findings.ranked();
    assert!(findings.len() > MAX_FINDINGS_PER_TASK);
    for finding in findings {
        assert!(run.review.debate_of(finding).unwrap().check().is_some());
    }
}

#[test]
fn a_check_moves_the_rank_and_nothing_else() {
    let mut confidences = Vec::new();
    for position in [
        Position::Challenge,
        Position::Compromise,
        Position::Pass,
        Position::Agree,
    ] {
        let mut run = reviewed_by(&["a1", "a2"], 1);
        all_steps(&mut run, |_| position);

        assert_eq!(run.review.outcome().decision, Decision::RequestChanges);
        assert_eq!(the_finding(&run).severity, Severity::Warning);
        assert_eq!(the_finding(&run).supporters.len(), 1);
        confidences.push(the_finding(&run).confidence);
    }
    assert!(confidences.is_sorted_by(|a, b| a < b), "{confidences:?}");
}

#[test]
fn there_is_no_check_unless_debates_are_automatic() {
    for mode in [DebateMode::Off, DebateMode::OnDemand] {
        let mut run = reviewed_by(&["a1", "a2"], 1);
        run.review.policy.debate = mode;
        assert!(all_steps(&mut run, |_| Position::Agree).is_empty());
    }
}

#[test]
fn a_family_is_one_opinion_on_a_hunk() {
    let alone = reviewed_by(&["a1", "a2", "a3"], 1);
    assert_eq!(alone.review.heat(0).state(), HunkState::Flagged);
    assert_eq!(alone.review.heat(0).reviewed_count(), 1);

    let opposed = reviewed_by(&["a1", "a2", "o1", "o2", "o3"], 2);
    let heat = opposed.review.heat(0);
    assert_eq!((heat.flagged_count(), heat.reviewed_count()), (1, 2));
}

#[test]
fn finders_of_one_family_are_not_shown_as_independent() {
    for (names, text) in [
        (["a1", "a2"], "found by 2 reviewers (one model family)"),
        (["a1", "o1"], "found by 2 reviewers"),
    ] {
        let run = reviewed_by(&names, 2);
        assert_eq!(run.review.support(the_finding(&run)).without_names(), text);
    }
}

#[test]
fn families_that_agree_are_not_asked_although_one_of_their_reviewers_was_silent() {
    let mut run = reviewed_by(&["a1", "o1", "a2", "o2"], 2);
    assert!(all_steps(&mut run, |_| Position::Agree).is_empty());
}

#[test]
fn one_reviewer_answers_for_its_family_and_an_unchallenged_raiser_is_not_asked() {
    let mut run = reviewed_by(&["a1", "a2", "o1", "o2"], 1);
    assert_eq!(all_steps(&mut run, |_| Position::Agree), ["debate o1"]);
    assert_eq!(run.review.heat(0).state(), HunkState::Flagged);
}

#[test]
fn the_raisers_family_does_not_judge_an_unchallenged_finding() {
    let mut run = reviewed_by(&["a1", "a2", "o1"], 1);
    let tasks = all_steps(&mut run, |_| Position::Pass);
    assert_eq!(tasks, ["debate o1", "judge o1"]);
}

#[test]
fn a_challenge_goes_to_the_raiser_and_its_answer_back_if_the_rounds_allow() {
    let mut run = reviewed_by(&["a1", "o1"], 1);
    let tasks = all_steps(&mut run, only_a_agrees);
    assert_eq!(tasks, ["debate o1", "debate a1", "judge a1"]);

    let mut run = reviewed_by(&["a1", "o1"], 1);
    run.review.policy.rounds = 9;
    let tasks = all_steps(&mut run, only_a_agrees);
    assert_eq!(tasks, ["debate o1", "debate a1", "debate o1", "judge a1"]);
}

#[test]
fn a_doubt_in_a_check_is_no_withdrawal_when_another_family_comes_to_debate() {
    let change = change_of(&[("a.py", "+leak()\n")]);
    let mut run = TestRun::new(&change, vec![voter("a1", "a"), voter("o1", "o")]);
    run.raise(0, finding_at("a.py", "It leaks"));
    run.finish(0);
    run.fail(1, "it crashed");
    assert_eq!(all_steps(&mut run, |_| Position::Challenge), ["check a1"]);

    run.finish(1);

    assert_eq!(next_step(&mut run, |_| Position::Challenge), ["debate o1"]);
    assert!(the_finding(&run).is_outstanding());
}

#[test]
fn a_person_who_asks_one_family_for_a_debate_gets_a_check() {
    let mut run = reviewed_by(&["a1", "a2", "a3"], 1);
    run.review.policy.debate = DebateMode::OnDemand;
    let question = Some("Is it closed later?".into());
    run.apply(open_requested_debate(&run.review, the_finding(&run), question).unwrap());

    assert_eq!(all_steps(&mut run, |_| Position::Challenge), ["check a2"]);
}

#[test]
fn a_reviewer_has_the_same_letter_for_every_finding() {
    let change = change_of(&[("a.py", "+leak()\n"), ("b.py", "+crash()\n")]);
    let panel = vec![voter("a1", "a"), voter("o1", "o"), voter("g1", "g")];
    let mut run = TestRun::new(&change, panel);
    run.raise(0, finding_at("a.py", "The handle leaks"));
    run.raise(1, finding_at("b.py", "Division by zero"));
    for position in 0..3 {
        run.finish(position);
    }
    next_step(&mut run, |_| Position::Agree);

    let name = "g1".into();
    let (_, task) = run.review.panel.tasks_of(&name).last().unwrap();
    let findings = findings_for_prompt(&run.review, &name, task.spec.as_ref().unwrap());
    let letters: Vec<_> = findings
        .iter()
        .map(|finding| (&*finding.debate[0].peer, finding.own_letter.as_deref()))
        .collect();
    assert_eq!(letters, [("A", Some("C")), ("B", Some("C"))]);
}
