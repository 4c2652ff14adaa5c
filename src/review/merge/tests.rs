//! Tests of what is merged, and of what a merged finding shows and covers.

use serde_json::{Value, json};

use crate::change::testing::change_of;
use crate::model::{Finding, FindingId, Mark, Panelist, Vote};
use crate::review::testing::{TestRun, voter};

const CART: &str = "return amount - discount";
const PAY: &str = "return charge(total(items, discount))";
const SHIP: &str = "refund = total(items, discount) * rate(zone, weight)";
const USERS: &str = "cur.execute(query + name)";
const ORDERS: &str = "rows = db.fetch(query + status, limit)";

const AT_CART: &str = "The total goes negative when the discount exceeds the amount";
const AT_PAY: &str = "A discount above the amount makes the total negative, and it is charged";

/// A change with a file of one line for each piece of code. The fourth reviewer is a linter.
fn new_run() -> TestRun {
    let lines = [CART, PAY, SHIP, USERS, ORDERS].map(|code| format!("+{code}\n"));
    let paths = ["cart.py", "pay.py", "ship.py", "users.py", "orders.py"];
    let files: Vec<_> = paths
        .into_iter()
        .zip(lines.iter().map(String::as_str))
        .collect();
    let panelists = vec![
        voter("ann", "anthropic"),
        voter("oli", "openai"),
        voter("gus", "google"),
        Panelist::non_voter("lint", "sarif", "general"),
    ];
    TestRun::new(&change_of(&files), panelists)
}

fn at(path: &str, quote: &str, claim: &str) -> Value {
    json!({
        "severity": "warning", "category": "correctness", "path": path, "line_start": 1,
        "quote": quote, "claim": claim,
    })
}

fn finding<'a>(run: &'a TestRun, id: &FindingId) -> &'a Finding {
    run.review.findings.get(id).unwrap()
}

fn count_findings(reports: Vec<(usize, Value)>) -> usize {
    let mut run = new_run();
    for (panelist, record) in reports {
        run.raise(panelist, record);
    }
    run.review.findings.all().len()
}

/// The votes of ann and oli on the hunk of `path`, once they have finished.
fn votes(run: &mut TestRun, path: &str) -> Vec<Vote> {
    run.finish(0);
    run.finish(1);
    let index = &run.review.index;
    let hunk = index.all().find(|hunk| index.file(*hunk).path == path);
    run.review.heat(hunk.unwrap()).votes[..2].to_vec()
}

#[test]
fn one_cause_in_two_files_is_one_finding_that_flags_both() {
    let mut run = new_run();
    let id = run.raise(0, at("cart.py", CART, AT_CART));
    run.raise(1, at("pay.py", PAY, AT_PAY));

    let merged = finding(&run, &id);
    assert_eq!(merged.details().claim, AT_PAY);
    assert_eq!(
        merged.other_reports()[0].to_string(),
        format!("Also at cart.py:1, from ann: {AT_CART}")
    );
    for path in ["cart.py", "pay.py"] {
        assert_eq!(votes(&mut run, path), [Vote::Flagged; 2]);
    }
}

#[test]
fn two_symptoms_in_one_answer_stay_apart_and_who_reported_the_cause_has_cleared_neither() {
    let mut run = new_run();
    run.raise(0, at("cart.py", CART, AT_CART));
    run.raise(1, at("pay.py", PAY, AT_PAY));
    let refund = "The refund uses a negative total when the discount exceeds the amount";
    run.raise(1, at("ship.py", SHIP, refund));

    assert_eq!(run.review.findings.all().len(), 2);
    for path in ["pay.py", "ship.py"] {
        assert_ne!(votes(&mut run, path)[0], Vote::Cleared);
    }
}

#[test]
fn one_kind_of_mistake_in_different_code_is_two_findings() {
    let users = "SQL injection: name is concatenated into the query";
    let orders = "SQL injection: status is concatenated into the query";
    let reports = vec![
        (0, at("users.py", USERS, users)),
        (1, at("orders.py", ORDERS, orders)),
    ];
    assert_eq!(count_findings(reports), 2);
}

#[test]
fn the_same_message_at_two_places_is_two_findings() {
    let claim = "The query is built by concatenation";
    let reports = vec![
        (0, at("users.py", USERS, claim)),
        (1, at("orders.py", ORDERS, claim)),
    ];
    assert_eq!(count_findings(reports), 2);
}

#[test]
fn a_linters_finding_joins_none_at_another_place() {
    let reports = vec![
        (3, at("cart.py", CART, AT_CART)),
        (1, at("pay.py", PAY, AT_PAY)),
    ];
    assert_eq!(count_findings(reports), 2);
}

#[test]
fn two_claims_with_the_same_evidence_are_two_findings() {
    let mut reports = vec![
        (0, at("cart.py", CART, AT_CART)),
        (
            1,
            at("cart.py", CART, "None raises TypeError in the subtraction"),
        ),
    ];
    for (_, record) in &mut reports {
        record["evidence"] = "checkout passes the coupon's value straight to this line".into();
    }
    assert_eq!(count_findings(reports), 2);
}

#[test]
fn no_mark_comes_to_cover_a_place_that_was_reported_after_it() {
    for mark in [Mark::Accept, Mark::Dismiss, Mark::FalsePositive] {
        let mut run = new_run();
        let seen = run.raise(0, at("cart.py", CART, AT_CART));
        run.mark(&seen, mark);
        let unseen = run.raise(1, at("pay.py", PAY, AT_PAY));

        assert_eq!(finding(&run, &seen).mark, Some(mark));
        assert_eq!(finding(&run, &unseen).mark, None);
        assert_eq!(votes(&mut run, "pay.py"), [Vote::Abstained, Vote::Flagged]);
    }
}

#[test]
fn a_merged_finding_shows_each_claim_once() {
    let mut run = new_run();
    let id = run.raise(0, at("cart.py", CART, AT_CART));
    run.raise(1, at("cart.py", CART, AT_CART));
    run.raise(2, at("cart.py", CART, AT_PAY));

    let others = finding(&run, &id).other_reports();
    let lines: Vec<String> = others.iter().map(ToString::to_string).collect();
    assert_eq!(lines, [format!("Also from gus: {AT_PAY}")]);
}

/// In each language, the first two claims say the same, and the third is another defect.
const IN_OTHER_LANGUAGES: [[&str; 3]; 3] = [
    [
        "折扣大于金额时总价会变成负数",
        "当折扣超过金额时，总价可能为负数",
        "折扣为空时减法会抛出类型错误",
    ],
    [
        "割引が金額を超えると合計がマイナスになります",
        "割引額が金額より大きい場合、合計はマイナスになる",
        "割引がNoneのとき減算で例外が発生します",
    ],
    [
        "Итог становится отрицательным, если скидка превышает сумму",
        "При скидке больше суммы получается отрицательный итог",
        "Пустая скидка вызывает исключение при вычитании",
    ],
];

#[test]
fn rewordings_merge_in_chinese_japanese_and_russian() {
    for claims in IN_OTHER_LANGUAGES {
        let mut run = new_run();
        let ids = [0, 1, 2].map(|n| run.raise(n, at("cart.py", CART, claims[n])));
        assert_eq!(
            finding(&run, &ids[0]).reviewers(),
            ["ann", "oli"],
            "{claims:?}"
        );
    }
}

#[test]
fn one_cause_in_two_files_merges_in_chinese_japanese_and_russian() {
    for [claim, reworded, _] in IN_OTHER_LANGUAGES {
        let reports = vec![
            (0, at("cart.py", CART, claim)),
            (1, at("pay.py", PAY, reworded)),
        ];
        assert_eq!(count_findings(reports), 1, "{claim}");
    }
}

#[test]
fn without_marks_a_finding_has_no_percentage_and_says_who_found_it() {
    let mut run = new_run();
    let id = run.raise(0, at("cart.py", CART, AT_CART));

    let lone = finding(&run, &id);
    assert_eq!(lone.shown_confidence(), None);
    assert_eq!(
        run.review.support(lone).to_string(),
        "found by ann, not checked"
    );
}
