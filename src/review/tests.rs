//! Tests of whole reviews: from the reviewers' records to findings, heat and the decision.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::Review;
use super::testing::{TestRun, voter};
use crate::change::testing::{change_of, seeded};
use crate::model::*;

const CLAIMS: [&str; 6] = [
    "SQL injection: the coupon code is concatenated into the query",
    "Unescaped coupon code in the SQL query allows injection",
    "The query takes the code from the request",
    "Full table scan on every checkout",
    "Every checkout scans the table, for want of an index",
    "The total goes negative",
];

fn change() -> Change {
    let lines = "+line\n".repeat(30);
    change_of(&[("a.py", &lines), ("b.py", &lines)])
}

fn new_run() -> TestRun {
    TestRun::new(
        &change(),
        vec![
            voter("ann", "anthropic"),
            voter("oli", "openai"),
            voter("ada", "anthropic"),
        ],
    )
}

fn record(severity: &str, line: u32, claim: usize) -> Value {
    json!({
        "severity": severity, "category": "correctness", "path": "a.py", "line_start": line,
        "claim": CLAIMS[claim],
    })
}

fn finished(mut run: TestRun) -> TestRun {
    for panelist in 0..run.review.panel.panelists.len() {
        run.finish(panelist);
    }
    run
}

fn decision(run: &TestRun) -> Decision {
    run.review.outcome().decision
}

#[test]
fn a_reason_names_the_reviewers_and_has_a_key_without_words() {
    let mut run = new_run();
    run.raise(0, record("critical", 3, 0));
    run.raise(1, record("critical", 3, 0));
    let review = finished(run).review;

    assert_eq!(
        review.outcome().reasons,
        ["ann and oli both report a critical bug at a.py:3"]
    );
    assert_eq!(
        review.reason_keys(),
        [serde_json::json!({ "blocking-findings": ["a.py:3"] })]
    );
}

#[test]
fn an_all_clear_names_a_dismissed_critical_and_keeps_its_key() {
    let mut run = new_run();
    let id = run.raise(0, record("critical", 3, 0));
    let mut run = finished(run);
    run.mark(&id, Mark::Dismiss);

    let outcome = run.review.outcome();
    let exception = "apart from 1 critical finding that a person dismissed (a.py:3)";
    assert!(outcome.reasons[0].contains(exception), "{outcome:?}");
    assert_eq!(outcome.decision, Decision::Approve);
    assert_eq!(run.review.reason_keys(), [json!("approved")]);
}

#[test]
fn a_review_below_the_quorum_says_how_many_families_cleared_it() {
    let run = finished(TestRun::new(&change(), vec![voter("ann", "anthropic")]));

    let reason = &run.review.outcome().reasons[0];
    assert!(
        reason.contains("1 of the 2 required model families cleared 2 hunks"),
        "{reason}"
    );
}

#[test]
fn rewordings_merge_and_other_bugs_and_other_places_do_not() {
    let mut run = new_run();
    let first = run.raise(0, record("warning", 5, 0));
    let reworded = run.raise(1, record("critical", 6, 1));
    run.raise(2, record("warning", 5, 3));
    run.raise(2, record("warning", 28, 0));
    assert_eq!(run.review.findings.all().len(), 3);
    let merged = run.review.findings.get(&reworded).unwrap();
    assert_eq!(
        (&merged.id, merged.severity, merged.reviewers()),
        (&first, Severity::Critical, vec!["ann", "oli"])
    );
}

#[test]
fn one_fault_at_two_places_is_two_findings() {
    let mut run = new_run();
    for (panelist, line) in [(0, 5), (0, 9), (1, 9), (1, 5)] {
        run.raise(panelist, record("warning", line, 0));
    }
    assert_eq!(
        run.review
            .findings
            .all()
            .map(|finding| finding.sources.len())
            .collect::<Vec<_>>(),
        [2, 2]
    );
}

#[test]
fn a_family_adds_more_than_a_persona_and_a_repeat_adds_nothing() {
    let [alone, repeated, persona, family] =
        [&[0][..], &[0, 0], &[0, 2], &[0, 1]].map(|panelists| {
            let mut run = new_run();
            let ids: Vec<_> = panelists
                .iter()
                .map(|panelist| run.raise(*panelist, record("warning", 5, 0)))
                .collect();
            run.review.findings.get(&ids[0]).unwrap().confidence
        });
    assert!(alone == repeated && repeated < persona && persona < family);
}

#[test]
fn the_decision_is_the_first_row_that_holds() {
    let after = |raised: &[(usize, &str)]| {
        let mut run = new_run();
        for (panelist, severity) in raised {
            run.raise(*panelist, record(severity, 5, 0));
        }
        decision(&finished(run))
    };
    assert_eq!(after(&[(0, "critical"), (1, "warning")]), Decision::Block);
    assert_eq!(
        after(&[(0, "critical"), (2, "critical")]),
        Decision::Escalate
    );
    assert_eq!(
        after(&[(0, "warning"), (1, "warning"), (2, "warning")]),
        Decision::RequestChanges
    );
    assert_eq!(after(&[(0, "nit")]), Decision::Approve);
    assert_eq!(decision(&new_run()), Decision::Incomplete);
    assert_eq!(
        decision(&TestRun::new(&Change::default(), vec![voter("ann", "x")])),
        Decision::Incomplete
    );
    assert_eq!(
        decision(&finished(TestRun::new(
            &Change::default(),
            vec![voter("ann", "x")]
        ))),
        Decision::Skipped
    );
}

#[test]
fn neither_the_author_nor_a_narrow_pack_makes_a_quorum() {
    let mut authored = change();
    authored.info.author_families = vec!["openai".into()];
    let panelists = vec![voter("ann", "anthropic"), voter("oli", "openai")];
    assert_eq!(
        decision(&finished(TestRun::new(&authored, panelists))),
        Decision::NoFindings
    );
    let narrow = Panelist {
        categories: Some(vec!["security".into()]),
        ..voter("oli", "openai")
    };
    assert_eq!(
        decision(&finished(TestRun::new(
            &change(),
            vec![voter("ann", "anthropic"), narrow]
        ))),
        Decision::NoFindings
    );
}

#[test]
fn a_reviewer_abstains_outside_its_field() {
    let narrow = Panelist {
        categories: Some(vec!["security".into()]),
        ..voter("oli", "openai")
    };
    let mut run = TestRun::new(&change(), vec![voter("ann", "anthropic"), narrow]);
    run.raise(0, record("warning", 5, 0));
    let run = finished(run);
    assert_eq!(run.review.heat(0).votes, [Vote::Flagged, Vote::Abstained]);
    assert_eq!(run.review.heat(1).votes, [Vote::Cleared, Vote::Cleared]);
}

#[test]
fn a_rejected_critical_is_a_hole_until_a_person_sets_it_aside() {
    let mut run = new_run();
    let id = run.raise(2, record("critical", 99, 0));
    let mut run = finished(run);
    assert_eq!(
        (decision(&run), run.review.heat(0).votes[2]),
        (Decision::Incomplete, Vote::Abstained)
    );
    run.mark(&id, Mark::Accept);
    assert_eq!(decision(&run), Decision::Incomplete);
    run.mark(&id, Mark::FalsePositive);
    assert_eq!(decision(&run), Decision::Approve);
}

#[test]
fn a_later_source_inherits_a_mark_only_if_it_is_no_worse() {
    let mut run = new_run();
    let id = run.raise(0, record("warning", 5, 0));
    run.mark(&id, Mark::Dismiss);
    run.raise(1, record("warning", 5, 1));
    assert_eq!(
        run.review.findings.get(&id).unwrap().mark,
        Some(Mark::Dismiss)
    );
    run.raise(2, record("critical", 5, 0));
    let finding = run.review.findings.get(&id).unwrap();
    assert_eq!(finding.mark, None);
    assert!(
        finding
            .reopen_reason
            .as_ref()
            .unwrap()
            .contains("ada now reports it as critical")
    );
}

#[test]
fn split_sources_and_conflicting_marks_stay_apart() {
    let mut run = new_run();
    let ids = [0, 1].map(|panelist| run.raise(panelist, record("warning", 5, 0)));
    run.annotate(Annotation::Split {
        source: ids[1].clone(),
        is_split: true,
    });
    assert_eq!(run.review.findings.all().len(), 2);
    run.mark(&ids[0], Mark::FalsePositive);
    run.mark(&ids[1], Mark::Accept);
    run.annotate(Annotation::Split {
        source: ids[1].clone(),
        is_split: false,
    });
    assert_eq!(
        ids.map(|id| run.review.findings.get(&id).unwrap().mark),
        [Some(Mark::FalsePositive), Some(Mark::Accept)]
    );
}

#[test]
fn a_merge_keeps_every_note() {
    let mut run = new_run();
    let ids = [0, 1].map(|panelist| run.raise(panelist, record("warning", 5, 0)));
    for (id, text) in ids.iter().zip(["one", "two"]) {
        run.annotate(Annotation::Note {
            source: id.clone(),
            text: text.into(),
        });
    }
    assert_eq!(
        run.review
            .joined_notes(run.review.findings.get(&ids[0]).unwrap())
            .unwrap(),
        "one\ntwo"
    );
}

#[test]
fn a_comment_follows_its_line_into_another_revision() {
    let mut run = TestRun::new(
        &change_of(&[("a.py", "+new\n+first\n+second\n")]),
        Vec::new(),
    );
    for (id, quote) in [("moved", "second"), ("gone", "third")] {
        let place = Place {
            path: "a.py".into(),
            side: Side::New,
            line_start: 1,
            line_end: 2,
        };
        run.annotate(Annotation::Comment(Comment {
            later_paths: Vec::new(),
            id: id.into(),
            place,
            revision: "older".into(),
            quote: quote.into(),
            text: "?".into(),
        }));
    }
    let placed: Vec<_> = run
        .review
        .annotations
        .comments
        .values()
        .map(|placed| (placed.hunk, placed.place.to_string()))
        .collect();
    assert_eq!(
        placed,
        [(None, "a.py:1-2".into()), (Some(0), "a.py:2-3".into())]
    );
}

/// Who raises what. Lines past 30 are rejected.
fn raised() -> impl Strategy<Value = Vec<(usize, Value)>> {
    let one = (
        0..3usize,
        0..4usize,
        0..2usize,
        1..34u32,
        0..3u32,
        0..CLAIMS.len(),
        any::<bool>(),
    );
    let one = one.prop_map(
        |(panelist, severity, file, line, length, claim, security)| {
            let mut record = record(["nit", "nit", "warning", "critical"][severity], line, claim);
            record["line_end"] = (line + length).into();
            record["path"] = ["a.py", "b.py"][file].into();
            record["category"] = if security { "security" } else { "correctness" }.into();
            (panelist, record)
        },
    );
    prop::collection::vec(one, 0..14)
}

/// All of a review that does not depend on ids.
fn summary(review: &Review) -> impl PartialEq + std::fmt::Debug + use<> {
    let words = |raw: &RawFinding| {
        format!(
            "{} {} {}",
            raw.origin.reviewer, raw.details.place, raw.details.claim
        )
    };
    let card = |finding: &Finding| {
        let sources: std::collections::BTreeSet<_> =
            finding.sources.iter().map(|raw| words(raw)).collect();
        format!(
            "{} {} {} {sources:?}",
            words(&finding.lead),
            finding.severity,
            finding.confidence
        )
    };
    let cards: std::collections::BTreeSet<_> = review.findings.all().map(card).collect();
    (
        review.outcome().decision,
        review
            .index
            .all()
            .map(|hunk| review.heat(hunk).clone())
            .collect::<Vec<_>>(),
        cards,
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn arrival_order_changes_neither_groups_nor_heat_nor_decision(
        (one, other) in raised()
            .prop_flat_map(|raised| (Just(raised.clone()), Just(raised).prop_shuffle())),
    ) {
        let mut early = new_run();
        for (panelist, record) in one {
            early.raise(panelist, record);
        }
        let mut late = finished(new_run());
        for (panelist, record) in other {
            late.raise(panelist, record);
        }
        prop_assert_eq!(summary(&finished(early).review), summary(&late.review));
    }

    #[test]
    fn no_failure_turns_a_decision_into_approve(
        raised in raised(),
        failing in 0..3usize,
        delivered in 0..14usize,
        how in 0..3,
    ) {
        let mut run = new_run();
        for (position, (panelist, record)) in raised.into_iter().enumerate() {
            if panelist != failing || position < delivered {
                run.raise(panelist, record);
            }
        }
        for panelist in (0..3).filter(|panelist| *panelist != failing) {
            run.finish(panelist);
        }
        let task = TaskId(failing as u32);
        let hunks = run.review.panel.tasks[&task].hunks.clone();
        run.apply(ReviewEvent::Coverage { task, hunks, confidence: Some(1.0) });
        match how {
            0 => run.fail(failing, "crashed"),
            1 => run.apply(ReviewEvent::TaskFailed {
                task,
                reason: "no tokens".into(),
                over_budget: Some(Limit::RunTokens),
            }),
            _ => run.review.treat_as_interrupted(),
        }
        for raw in run.review.findings.raw_findings.clone() {
            run.mark(&raw.id, Mark::FalsePositive);
        }
        prop_assert_eq!(decision(&run), Decision::Incomplete);
    }

    #[test]
    fn folding_step_by_step_equals_folding_at_once(raised in raised(), marked in 0..5usize) {
        let mut run = new_run();
        run.finish(1);
        for (position, (panelist, record)) in raised.into_iter().enumerate() {
            let id = run.raise(panelist, record);
            if position % 5 == marked {
                run.mark(&id, [Mark::Accept, Mark::Dismiss][position % 2]);
            }
        }
        run.finish(0);
        let mut reopened = Review::from_change(&change());
        let mut batch = reopened.batch();
        for stored in &run.log {
            batch.apply(stored);
        }
        for stored in &run.annotations {
            batch.annotate(stored);
        }
        drop(batch);
        prop_assert_eq!(summary(&run.review), summary(&reopened));
    }
}

#[test]
fn the_failure_of_an_optional_task_changes_no_status() {
    for over_budget in [None, Some(Limit::RunTokens)] {
        let mut run = new_run();
        run.finish(0);
        let task = TaskId(run.review.panel.next_task_id);
        run.apply(ReviewEvent::TaskPlanned {
            task,
            reviewer: run.review.panel.panelists[0].name.clone(),
            hunks: Vec::new(),
            spec: Some(TaskSpec::optional(TaskKind::new("title"))),
        });
        run.apply(ReviewEvent::TaskFailed {
            task,
            reason: "it crashed".into(),
            over_budget,
        });

        let panel = &run.review.panel;
        assert_eq!(
            panel.status(&panel.panelists[0]),
            (ReviewerStatus::Done, None)
        );
        assert_eq!(panel.over_budget_tasks().count(), 0);
    }
}
