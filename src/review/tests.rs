use proptest::prelude::*;
use serde_json::{Value, json};

use super::Review;
use super::testing::{Stage, voter};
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

fn stage() -> Stage {
    Stage::new(
        &change(),
        vec![
            voter("ann", "anthropic"),
            voter("oli", "openai"),
            voter("ada", "anthropic"),
        ],
    )
}

fn record(severity: &str, line: u32, claim: usize) -> Value {
    json!({"severity": severity, "category": "correctness", "path": "a.py", "line_start": line, "claim": CLAIMS[claim]})
}

fn finished(mut stage: Stage) -> Stage {
    (0..stage.review.roster.seats.len()).for_each(|seat| stage.finish(seat));
    stage
}

fn decision(stage: &Stage) -> Decision {
    stage.review.outcome().decision
}

#[test]
fn rewordings_merge_and_other_bugs_and_other_places_do_not() {
    let mut stage = stage();
    let first = stage.raise(0, record("warning", 5, 0));
    let reworded = stage.raise(1, record("critical", 6, 1));
    stage.raise(2, record("warning", 5, 3));
    stage.raise(2, record("warning", 28, 0));
    assert_eq!(stage.review.findings.all().len(), 3);
    let merged = stage.review.findings.get(&reworded).unwrap();
    assert_eq!(
        (&merged.id, merged.severity, merged.reviewers()),
        (&first, Severity::Critical, vec!["ann", "oli"])
    );
}

#[test]
fn one_fault_at_two_places_is_two_findings() {
    let mut stage = stage();
    for (seat, line) in [(0, 5), (0, 9), (1, 9), (1, 5)] {
        stage.raise(seat, record("warning", line, 0));
    }
    assert_eq!(
        stage
            .review
            .findings
            .all()
            .map(|finding| finding.sources.len())
            .collect::<Vec<_>>(),
        [2, 2]
    );
}

#[test]
fn a_family_adds_more_than_a_persona_and_a_repeat_adds_nothing() {
    let [alone, repeated, persona, family] = [&[0][..], &[0, 0], &[0, 2], &[0, 1]].map(|seats| {
        let mut stage = stage();
        let ids: Vec<_> = seats
            .iter()
            .map(|seat| stage.raise(*seat, record("warning", 5, 0)))
            .collect();
        stage.review.findings.get(&ids[0]).unwrap().confidence
    });
    assert!(alone == repeated && repeated < persona && persona < family);
}

#[test]
fn the_decision_is_the_first_row_that_holds() {
    let after = |raised: &[(usize, &str)]| {
        let mut stage = stage();
        raised
            .iter()
            .for_each(|(seat, severity)| drop(stage.raise(*seat, record(severity, 5, 0))));
        decision(&finished(stage))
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
    assert_eq!(decision(&stage()), Decision::Incomplete);
    assert_eq!(
        decision(&Stage::new(&Change::default(), vec![voter("ann", "x")])),
        Decision::Incomplete
    );
    assert_eq!(
        decision(&finished(Stage::new(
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
    let seats = vec![voter("ann", "anthropic"), voter("oli", "openai")];
    assert_eq!(
        decision(&finished(Stage::new(&authored, seats))),
        Decision::NoFindings
    );
    let narrow = Seat {
        categories: Some(vec!["security".into()]),
        ..voter("oli", "openai")
    };
    assert_eq!(
        decision(&finished(Stage::new(
            &change(),
            vec![voter("ann", "anthropic"), narrow]
        ))),
        Decision::NoFindings
    );
}

#[test]
fn a_reviewer_abstains_outside_its_field() {
    let narrow = Seat {
        categories: Some(vec!["security".into()]),
        ..voter("oli", "openai")
    };
    let mut stage = Stage::new(&change(), vec![voter("ann", "anthropic"), narrow]);
    stage.raise(0, record("warning", 5, 0));
    let stage = finished(stage);
    assert_eq!(stage.review.heat(0).votes, [Vote::Flagged, Vote::Abstained]);
    assert_eq!(stage.review.heat(1).votes, [Vote::Cleared, Vote::Cleared]);
}

#[test]
fn a_rejected_critical_is_a_hole_until_a_person_sets_it_aside() {
    let mut stage = stage();
    let id = stage.raise(2, record("critical", 99, 0));
    let mut stage = finished(stage);
    assert_eq!(
        (decision(&stage), stage.review.heat(0).votes[2]),
        (Decision::Incomplete, Vote::Abstained)
    );
    stage.mark(&id, Mark::Accept);
    assert_eq!(decision(&stage), Decision::Incomplete);
    stage.mark(&id, Mark::FalsePositive);
    assert_eq!(decision(&stage), Decision::Approve);
}

#[test]
fn a_later_source_inherits_a_mark_only_if_it_is_no_worse() {
    let mut stage = stage();
    let id = stage.raise(0, record("warning", 5, 0));
    stage.mark(&id, Mark::Dismiss);
    stage.raise(1, record("warning", 5, 1));
    assert_eq!(
        stage.review.findings.get(&id).unwrap().mark,
        Some(Mark::Dismiss)
    );
    stage.raise(2, record("critical", 5, 0));
    let finding = stage.review.findings.get(&id).unwrap();
    assert_eq!(finding.mark, None);
    assert!(
        finding
            .reopened
            .as_ref()
            .unwrap()
            .contains("ada has since raised it as a critical")
    );
}

#[test]
fn split_sources_and_conflicting_marks_stay_apart() {
    let mut stage = stage();
    let ids = [0, 1].map(|seat| stage.raise(seat, record("warning", 5, 0)));
    stage.say(Annotation::Split {
        source: ids[1].clone(),
        apart: true,
    });
    assert_eq!(stage.review.findings.all().len(), 2);
    stage.mark(&ids[0], Mark::FalsePositive);
    stage.mark(&ids[1], Mark::Accept);
    stage.say(Annotation::Split {
        source: ids[1].clone(),
        apart: false,
    });
    assert_eq!(
        ids.map(|id| stage.review.findings.get(&id).unwrap().mark),
        [Some(Mark::FalsePositive), Some(Mark::Accept)]
    );
}

#[test]
fn a_merge_keeps_every_note() {
    let mut stage = stage();
    let ids = [0, 1].map(|seat| stage.raise(seat, record("warning", 5, 0)));
    ids.iter().zip(["one", "two"]).for_each(|(id, text)| {
        stage.say(Annotation::Note {
            source: id.clone(),
            text: text.into(),
        })
    });
    assert_eq!(
        stage
            .review
            .note(stage.review.findings.get(&ids[0]).unwrap())
            .unwrap(),
        "one\ntwo"
    );
}

#[test]
fn a_comment_follows_its_line_into_another_revision() {
    let mut stage = Stage::new(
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
        stage.say(Annotation::Comment(Comment {
            later_paths: Vec::new(),
            id: id.into(),
            place,
            revision: "older".into(),
            quote: quote.into(),
            text: "?".into(),
        }));
    }
    let placed: Vec<_> = stage
        .review
        .said
        .comments
        .values()
        .map(|it| (it.hunk, it.place.to_string()))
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
    let one = one.prop_map(|(seat, severity, file, line, length, claim, security)| {
        let mut record = record(["nit", "nit", "warning", "critical"][severity], line, claim);
        record["line_end"] = (line + length).into();
        record["path"] = ["a.py", "b.py"][file].into();
        record["category"] = if security { "security" } else { "correctness" }.into();
        (seat, record)
    });
    prop::collection::vec(one, 0..14)
}

/// All of a review that does not depend on ids.
fn picture(review: &Review) -> impl PartialEq + std::fmt::Debug + use<> {
    let words = |raw: &RawFinding| {
        format!(
            "{} {} {}",
            raw.origin.reviewer, raw.said.place, raw.said.claim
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
        (one, other) in raised().prop_flat_map(|raised| (Just(raised.clone()), Just(raised).prop_shuffle())),
    ) {
        let mut early = stage();
        one.into_iter().for_each(|(seat, record)| drop(early.raise(seat, record)));
        let mut late = finished(stage());
        other.into_iter().for_each(|(seat, record)| drop(late.raise(seat, record)));
        prop_assert_eq!(picture(&finished(early).review), picture(&late.review));
    }

    #[test]
    fn no_failure_turns_a_decision_into_approve(raised in raised(), failing in 0..3usize, delivered in 0..14usize, how in 0..3) {
        let mut stage = stage();
        for (position, (seat, record)) in raised.into_iter().enumerate() {
            if seat != failing || position < delivered {
                stage.raise(seat, record);
            }
        }
        (0..3).filter(|seat| *seat != failing).for_each(|seat| stage.finish(seat));
        let task = TaskId(failing as u32);
        let hunks = stage.review.roster.tasks[&task].hunks.clone();
        stage.play(ReviewEvent::Coverage { task, hunks, confidence: Some(1.0) });
        match how {
            0 => stage.fail(failing, "crashed"),
            1 => stage.play(ReviewEvent::TaskFailed { task, reason: "no tokens".into(), over_budget: Some(crate::model::Limit::RunTokens) }),
            _ => stage.review.interrupt(),
        }
        for id in stage.review.findings.raws.iter().map(|raw| raw.id.clone()).collect::<Vec<_>>() {
            stage.mark(&id, Mark::FalsePositive);
        }
        stage.review.settle();
        prop_assert_eq!(decision(&stage), Decision::Incomplete);
    }

    #[test]
    fn folding_step_by_step_equals_folding_at_once(raised in raised(), marked in 0..5usize) {
        let mut stage = stage();
        stage.finish(1);
        for (position, (seat, record)) in raised.into_iter().enumerate() {
            let id = stage.raise(seat, record);
            if position % 5 == marked {
                stage.mark(&id, [Mark::Accept, Mark::Dismiss][position % 2]);
            }
        }
        stage.finish(0);
        let mut reopened = Review::of(&change());
        stage.log.iter().for_each(|logged| reopened.apply(logged));
        stage.annotations.iter().for_each(|signed| reopened.annotate(signed));
        reopened.settle();
        prop_assert_eq!(picture(&stage.review), picture(&reopened));
    }
}
