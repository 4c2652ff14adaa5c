//! A mark covers one claim about the code that the person saw. When that code changes, the mark
//! lapses and the finding stands again.

use serde_json::{Value, json};

use crate::support::forge::{Forge, Kind, on_both_forges};
use crate::support::output::assert_contains;
use crate::support::scenes::{
    HARMLESS, INJECTION, configure_ann_and_oli, coupons_source, injection_finding, review_and_mark,
    reviewer_script,
};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

/// Commits a version of `shop/coupons.py` whose function has the line `first` and then `query`.
fn commit_coupons(world: &World, first: &str, query: &str) {
    world.commit(&[("shop/coupons.py", &coupons_source(first, query))]);
}

/// A world in which `ann` reports the harmless query as a critical finding.
fn world_with_critical() -> World {
    let world = World::new();
    commit_coupons(&world, "code = 1", HARMLESS);
    configure_ann_and_oli(&world, Some(&injection_finding(HARMLESS)));
    world
}

/// A world in which that finding has been marked as a false positive.
fn world_with_false_positive() -> World {
    let world = world_with_critical();
    review_and_mark(&world, "false-positive");
    world
}

/// Checks that the first finding stands again, shows its old mark, and gives `reason`.
#[track_caller]
fn assert_lapsed(report: &Value, reason: &str) {
    let finding = &report["findings"][0];
    assert_eq!(finding["standing"], true, "{finding:#}");
    assert_eq!(
        finding["lapsed_mark"],
        json!({"mark": "false-positive", "reason": "Checked"})
    );
    assert_contains(finding["reopened"].as_str().unwrap(), reason);
}

#[test]
fn a_mark_lapses_when_its_line_is_rewritten() {
    let world = world_with_false_positive();
    commit_coupons(&world, "code = 1", INJECTION);
    configure_ann_and_oli(&world, Some(&injection_finding(INJECTION)));

    let report = world.json("review --check", 1);

    assert_lapsed(&report, "its lines have changed");
    assert_eq!(column(&report, "findings", "quote"), [INJECTION]);
}

#[test]
fn a_mark_counts_again_when_its_line_comes_back() {
    let world = world_with_false_positive();
    commit_coupons(&world, "code = 1", INJECTION);
    world.json("review --check", 1);
    world.git("reset -q --hard HEAD^");

    let report = world.json("review --check", 0);

    assert_eq!(column(&report, "findings", "mark"), ["false-positive"]);
}

#[test]
fn a_mark_on_a_critical_lapses_when_its_function_is_edited() {
    let world = world_with_false_positive();
    commit_coupons(&world, "DEFAULT_CODE = request.code", HARMLESS);

    let report = world.json("review --check", 1);

    assert_lapsed(&report, "its function has changed");
}

#[test]
fn a_mark_on_a_critical_lapses_when_the_change_adds_a_caller() {
    let world = world_with_false_positive();
    let caller = "def view(request):\n    return find(request.cursor, request)\n";
    world.commit(&[("shop/views.py", caller)]);

    let report = world.json("review --check", 1);

    assert_lapsed(&report, "a caller");
}

#[test]
fn a_mark_on_a_critical_lapses_when_what_it_calls_is_edited() {
    let world = World::new();
    world.commit(&[
        (
            "shop/coupons.py",
            &coupons_source("code = clean(request.code)", HARMLESS),
        ),
        (
            "shop/safety.py",
            "def clean(value):\n    return int(value)\n",
        ),
    ]);
    configure_ann_and_oli(&world, Some(&injection_finding(HARMLESS)));
    review_and_mark(&world, "false-positive");
    world.commit(&[("shop/safety.py", "def clean(value):\n    return value\n")]);

    let report = world.json("review --check", 1);

    assert_lapsed(&report, "code that it uses");
}

#[test]
fn a_mark_on_a_critical_lapses_when_its_constant_is_edited_in_another_file() {
    let world = world_with_false_positive();
    world.commit(&[("shop/settings.py", "DEFAULT_CODE = input()\n")]);

    let report = world.json("review --check", 1);

    assert_lapsed(&report, "code that it uses");
}

#[test]
fn a_mark_on_a_critical_survives_an_edit_to_another_function() {
    let world = world_with_false_positive();
    let unchanged = coupons_source("code = 1", HARMLESS);
    let source = format!("def other():\n    return 1\n\n\n{unchanged}");
    world.commit(&[("shop/coupons.py", &source)]);

    let report = world.json("review --check", 0);

    assert_eq!(column(&report, "findings", "mark"), ["false-positive"]);
}

#[test]
fn a_mark_on_a_dummy_key_lapses_when_only_the_redacted_value_changes() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);
    world.commit(&[("shop/keys.py", "API_KEY = \"localT3st41Key\"\n")]);
    review_and_mark(&world, "false-positive");
    world.json("review --check", 0);
    world.commit(&[("shop/keys.py", "API_KEY = \"q7Lm2Xv9Rt4Bn8Kd\"\n")]);

    let report = world.json("review --check", 1);

    assert_lapsed(&report, "its lines have changed");
}

#[test]
fn one_key_confirms_a_lapsed_mark_with_its_reason() {
    let world = world_with_false_positive();
    commit_coupons(&world, "code = 2", HARMLESS);
    world.json("review --check", 1);

    let mut terminal = Terminal::open(&world, "show");
    terminal.wait_for_text("✓ ann");
    terminal.press("n");
    terminal.wait_for_text("F confirms");
    terminal.press("F");

    eventually(
        || world.latest_report().to_string(),
        || world.latest_report()["findings"][0]["mark_reason"] == "Checked",
    );
}

#[test]
fn a_mark_given_on_an_older_run_covers_only_the_code_of_that_run() {
    let world = world_with_critical();
    let id = review_and_mark(&world, "none");
    let old_run = world.latest_report()["run"].as_str().unwrap().to_owned();
    commit_coupons(&world, "code = 1", INJECTION);
    world.json("review --check", 1);

    world.json(
        &format!("mark {id} false-positive --reason Checked --run {old_run}"),
        0,
    );

    assert_lapsed(&world.latest_report(), "its lines have changed");
}

#[test]
fn a_dismissal_does_not_cover_another_bug_on_the_same_line() {
    let world = World::new();
    configure_ann_and_oli(&world, Some(&negative_total_finding()));
    review_and_mark(&world, "dismiss");
    let mut other = negative_total_finding();
    other["claim"] = "A discount of None raises TypeError in the subtraction".into();
    other["evidence"] =
        "checkout passes None as discount, so the total amount - discount fails".into();
    configure_ann_and_oli(&world, Some(&other));

    let report = world.json("review --full --check", 1);

    let findings = report["findings"].as_array().unwrap();
    let standing = findings
        .iter()
        .filter(|finding| finding["standing"] == true);
    assert_eq!(standing.count(), 1);
}

/// A finding on the harmless query that blames the variable `name`.
fn finding_about(name: &str) -> Value {
    let mut finding = injection_finding(HARMLESS);
    finding["claim"] = format!("Injection into the query through the value of {name}").into();
    finding
}

#[test]
fn a_mark_does_not_cover_the_same_claim_about_another_name_in_the_line() {
    let world = World::new();
    commit_coupons(&world, "code = 1", HARMLESS);
    configure_ann_and_oli(&world, Some(&finding_about("DEFAULT_CODE")));
    review_and_mark(&world, "false-positive");
    configure_ann_and_oli(&world, Some(&finding_about("SQL")));

    world.json("review --full --check", 1);
}

#[test]
fn two_claims_in_one_answer_need_two_marks() {
    let world = World::new();
    commit_coupons(&world, "code = 1", HARMLESS);
    let ann = print_record(&finding_about("DEFAULT_CODE"))
        + &print_record(&finding_about("SQL"))
        + "cover";
    world.configure_panel("rules = false", &[("ann", &ann), ("oli", "cover")]);
    review_and_mark(&world, "false-positive");

    let report = world.json("review --check", 1);

    let mut marks = column(&report, "findings", "mark");
    marks.sort();
    assert_eq!(marks, ["false-positive", "null"]);
}

#[test]
fn a_rejected_critical_stays_a_hole_after_an_edit_to_its_hunk() {
    let world = World::new();
    commit_coupons(&world, "code = 1", INJECTION);
    let misquoted = print_record(&injection_finding("no such line"));
    let ann = format!("{misquoted}cover");
    world.configure_panel("rules = false", &[("ann", &ann), ("oli", "cover")]);
    assert_eq!(world.json("review", 0)["decision"], "incomplete");

    // The hunk changes, and `ann` no longer reports anything.
    world.edit("ann", &misquoted, "");
    commit_coupons(&world, "code = 2", INJECTION);
    let report = world.json("review", 0);
    assert_eq!(report["decision"], "incomplete");

    let id = &column(&report, "rejected", "id")[0];
    world.run(&format!("mark {id} dismiss"));
    assert_eq!(world.latest_report()["holes"], json!([]));
}

/// The report after the line above an accepted finding has changed, and `ann` and `oli` have
/// rechecked the finding with these outcomes. A second review must come to the same decision.
fn report_after_recheck(ann_outcome: &str, oli_outcome: &str) -> Value {
    let world = world_with_critical();
    review_and_mark(&world, "accept");
    commit_coupons(&world, "code = 2", HARMLESS);
    let ann = reviewer_script(None, ann_outcome);
    let oli = reviewer_script(None, oli_outcome);
    world.configure_panel("rules = false", &[("ann", &ann), ("oli", &oli)]);

    let first = world.json("review", 0);
    let second = world.json("review", 0);

    assert_eq!(second["decision"], first["decision"]);
    first
}

#[test]
fn one_model_cannot_close_an_accepted_finding_on_an_unchanged_line() {
    let report = report_after_recheck("fixed", "still-present");

    assert_eq!(report["decision"], "block");
}

#[test]
fn two_model_families_can_close_an_accepted_finding_on_an_unchanged_line() {
    let report = report_after_recheck("fixed", "fixed");

    assert_eq!(report["decision"], "approve");
    assert_eq!(report["findings"][0]["fixed_by"], "rechecked");
}

#[test]
fn marks_on_dummy_keys_do_not_mute_a_real_one() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);
    for number in 0..3 {
        let path = format!("shop/local{number}.py");
        let source = format!("API_KEY = \"localtest4{number}key\"\n");
        world.commit(&[(&path, &source)]);
    }
    for id in column(&world.json("review", 0), "findings", "id") {
        world.json(&format!("mark {id} false-positive"), 0);
    }
    world.git("checkout -qb payments main");
    world.commit(&[("shop/conf.py", "API_KEY = \"q7Lm2Xv9Rt4Bn8Kd\"\n")]);

    let report = world.json("review --check", 1);

    assert_eq!(column(&report, "findings", "status"), ["open"]);
}

/// A reviewer that reports the finding in `~/finding` when its task has a query.
const REPORT_SAVED_FINDING: &str = r#"[ $(field task) = review ] &&
    case $request in *'+    cursor.execute'*) cat "$HOME/finding" ;; esac
cover"#;

/// Pushes `query`, and saves a finding about it for [`REPORT_SAVED_FINDING`].
fn push_query(forge: &Forge, query: &str) {
    forge.push("shop/coupons.py", &coupons_source("code = 1", query));
    let finding = format!("{}\n", injection_finding(query));
    std::fs::write(forge.world.home.join("finding"), finding).unwrap();
}

#[test]
fn a_thumbs_down_does_not_cover_a_line_that_was_rewritten_before_it_was_read() {
    on_both_forges(REPORT_SAVED_FINDING, |forge| {
        push_query(forge, HARMLESS);
        forge.world.json("review 7", 0);
        forge.world.json("post", 0);

        let thread = forge
            .state()
            .notes
            .iter()
            .position(|note| note.path == "shop/coupons.py")
            .unwrap();
        forge.state().notes[thread].thumbs.push(("owner", false));
        push_query(forge, INJECTION);

        for _ in 0..2 {
            let report = forge.world.json("review 7 --check", 1);
            let lapsed = &report["findings"][0]["lapsed_mark"];
            assert_eq!(lapsed["mark"], "false-positive", "{report:#}");
        }
    });
}

#[test]
fn a_mark_from_a_local_branch_shows_in_its_pull_request_with_no_new_task() {
    let forge = Forge::new(
        Kind::GitHub,
        &(print_record(&negative_total_finding()) + "cover"),
    );
    let world = &forge.world;
    let output = world.run("-C ../repo review --format json");
    let local_report: Value = serde_json::from_str(&output.stdout).unwrap();
    let id = &column(&local_report, "findings", "id")[0];
    world.json(&format!("mark {id} dismiss"), 0);

    let report = world.json("review 7 --check", 0);

    assert_eq!(column(&report, "findings", "mark"), ["dismiss"]);
    assert_eq!(world.requests("ann").len(), 1);
}

#[test]
fn an_applied_suggestion_closes_no_merged_claim_that_says_something_else() {
    let fix = "    return max(0, amount - discount)";
    let mut with_fix = negative_total_finding();
    with_fix["suggestion"] = fix.into();
    let mut other = negative_total_finding();
    other["claim"] = "The total can go above the amount if the discount is negative".into();
    let once = |finding: &Value| {
        let report = print_record(finding);
        format!("case $request in *'+    return amount - discount'*) {report};; esac; cover")
    };
    let world = World::new();
    world.configure_panel("", &[("ann", &once(&with_fix)), ("oli", &once(&other))]);
    assert_eq!(column(&world.json("review", 0), "findings", "id").len(), 1);

    world.write(&[(
        "shop/cart.py",
        &format!("def total(amount, discount):\n{fix}\n"),
    )]);
    let report = world.json("review", 0);
    let findings = report["findings"].as_array().unwrap();
    let mut standing = findings
        .iter()
        .filter(|finding| finding["standing"] == true);
    assert_eq!(standing.next().unwrap()["claim"], other["claim"]);
    assert!(
        findings
            .iter()
            .any(|finding| finding["fixed_by"] == "applied")
    );
}
