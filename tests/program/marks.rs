//! A mark covers one claim about the bytes that the person saw.

use serde_json::{Value, json};

use super::forge::{Forge, Kind, on_both};
use super::scenes::{HARMLESS, INJECTION, coupons, injection, review_and_mark, reviewer, seat};
use super::terminal::Terminal;
use super::world::{World, column, eventually, negative, says};

/// A world in which the critical on the harmless query has `mark`.
fn marked(mark: &str) -> (World, String) {
    let world = World::new();
    world.commit(&[("shop/coupons.py", &coupons("code = 1", HARMLESS))]);
    seat(&world, Some(&injection(HARMLESS)));
    let id = review_and_mark(&world, mark);
    (world, id)
}

fn assert_lapsed(report: &Value, why: &str) {
    let finding = &report["findings"][0];
    assert_eq!(finding["standing"], true, "{finding:#}");
    assert_eq!(
        finding["lapsed_mark"],
        json!({"mark": "false-positive", "reason": "Checked"})
    );
    assert!(
        finding["reopened"].as_str().unwrap().contains(why),
        "{finding:#}"
    );
}

#[test]
fn a_mark_lapses_when_its_line_is_rewritten() {
    let (world, _) = marked("false-positive");
    world.commit(&[("shop/coupons.py", &coupons("code = 1", INJECTION))]);
    seat(&world, Some(&injection(INJECTION)));
    let report = world.json("review --check", 1);
    assert_lapsed(&report, "its lines have changed");
    assert_eq!(column(&report, "findings", "quote"), [INJECTION]);
}

#[test]
fn a_mark_counts_again_when_its_line_comes_back() {
    let (world, _) = marked("false-positive");
    world.commit(&[("shop/coupons.py", &coupons("code = 1", INJECTION))]);
    world.json("review --check", 1);
    world.git("reset -q --hard HEAD^");
    assert_eq!(
        column(&world.json("review --check", 0), "findings", "mark"),
        ["false-positive"]
    );
}

#[test]
fn a_mark_on_a_critical_lapses_when_its_function_is_edited() {
    let (world, _) = marked("false-positive");
    world.commit(&[(
        "shop/coupons.py",
        &coupons("DEFAULT_CODE = request.code", HARMLESS),
    )]);
    assert_lapsed(&world.json("review --check", 1), "its function has changed");
}

#[test]
fn a_mark_on_a_critical_lapses_when_the_change_adds_a_caller() {
    let (world, _) = marked("false-positive");
    world.commit(&[(
        "shop/views.py",
        "def view(request):\n    return find(request.cursor, request)\n",
    )]);
    assert_lapsed(&world.json("review --check", 1), "code that calls it");
}

#[test]
fn a_mark_on_a_critical_lapses_when_what_it_calls_is_edited() {
    let world = World::new();
    world.commit(&[
        (
            "shop/coupons.py",
            &coupons("code = clean(request.code)", HARMLESS),
        ),
        (
            "shop/safety.py",
            "def clean(value):\n    return int(value)\n",
        ),
    ]);
    seat(&world, Some(&injection(HARMLESS)));
    review_and_mark(&world, "false-positive");
    world.commit(&[("shop/safety.py", "def clean(value):\n    return value\n")]);
    assert_lapsed(&world.json("review --check", 1), "feeds it");
}

#[test]
fn a_mark_on_a_critical_lapses_when_its_constant_is_edited_in_another_file() {
    let (world, _) = marked("false-positive");
    world.commit(&[("shop/settings.py", "DEFAULT_CODE = input()\n")]);
    assert_lapsed(&world.json("review --check", 1), "feeds it");
}

#[test]
fn a_mark_on_a_critical_outlasts_an_edit_to_another_function() {
    let (world, _) = marked("false-positive");
    world.commit(&[(
        "shop/coupons.py",
        &format!(
            "def other():\n    return 1\n\n\n{}",
            coupons("code = 1", HARMLESS)
        ),
    )]);
    assert_eq!(
        column(&world.json("review --check", 0), "findings", "mark"),
        ["false-positive"]
    );
}

#[test]
fn a_mark_on_a_dummy_key_lapses_when_only_the_hidden_value_changes() {
    let world = World::new();
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    world.commit(&[("shop/keys.py", "API_KEY = \"localT3st41Key\"\n")]);
    review_and_mark(&world, "false-positive");
    world.json("review --check", 0);
    world.commit(&[("shop/keys.py", "API_KEY = \"q7Lm2Xv9Rt4Bn8Kd\"\n")]);
    assert_lapsed(&world.json("review --check", 1), "its lines have changed");
}

#[test]
fn one_key_confirms_a_lapsed_mark_with_its_reason() {
    let (world, _) = marked("false-positive");
    world.commit(&[("shop/coupons.py", &coupons("code = 2", HARMLESS))]);
    world.json("review --check", 1);
    let mut terminal = Terminal::open(&world, "show");
    terminal.see("✓ ann");
    terminal.press("n");
    terminal.see("F confirms");
    terminal.press("F");
    eventually(
        || world.latest().to_string(),
        || world.latest()["findings"][0]["mark_reason"] == "Checked",
    );
}

#[test]
fn a_mark_given_on_an_older_run_covers_only_the_code_of_that_run() {
    let (world, id) = marked("none");
    let first = world.latest()["run"].as_str().unwrap().to_owned();
    world.commit(&[("shop/coupons.py", &coupons("code = 1", INJECTION))]);
    world.json("review --check", 1);
    world.json(
        &format!("mark {id} false-positive --reason Checked --run {first}"),
        0,
    );
    assert_lapsed(&world.latest(), "its lines have changed");
}

#[test]
fn a_dismissal_does_not_swallow_another_bug_on_the_same_line() {
    let world = World::new();
    seat(&world, Some(&negative()));
    review_and_mark(&world, "dismiss");
    let mut other = negative();
    other["claim"] = "A discount of None raises TypeError in the subtraction".into();
    other["evidence"] =
        "checkout passes None as discount, so the total amount - discount fails".into();
    seat(&world, Some(&other));
    let report = world.json("review --full --check", 1);
    assert_eq!(
        column(&report, "findings", "standing")
            .iter()
            .filter(|standing| *standing == "true")
            .count(),
        1
    );
}

fn blaming(name: &str) -> Value {
    let mut finding = injection(HARMLESS);
    finding["claim"] = format!("Injection into the query through the value of {name}").into();
    finding
}

#[test]
fn a_mark_does_not_cover_the_same_claim_about_another_name_in_the_line() {
    let world = World::new();
    world.commit(&[("shop/coupons.py", &coupons("code = 1", HARMLESS))]);
    seat(&world, Some(&blaming("DEFAULT_CODE")));
    review_and_mark(&world, "false-positive");
    seat(&world, Some(&blaming("SQL")));
    world.json("review --full --check", 1);
}

#[test]
fn two_claims_in_one_answer_take_two_marks() {
    let world = World::new();
    world.commit(&[("shop/coupons.py", &coupons("code = 1", HARMLESS))]);
    let ann = format!(
        "{}{}cover",
        says(&blaming("DEFAULT_CODE")),
        says(&blaming("SQL"))
    );
    world.panel("rules = false", &[("ann", &ann), ("oli", "cover")]);
    review_and_mark(&world, "false-positive");
    let mut marks = column(&world.json("review --check", 1), "findings", "mark");
    marks.sort();
    assert_eq!(marks, ["false-positive", "null"]);
}

#[test]
fn a_rejected_critical_outlasts_an_edit_to_its_hunk() {
    let world = World::new();
    world.commit(&[("shop/coupons.py", &coupons("code = 1", INJECTION))]);
    world.panel(
        "rules = false",
        &[
            ("ann", &(says(&injection("no such line")) + "cover")),
            ("oli", "cover"),
        ],
    );
    assert_eq!(world.json("review", 0)["decision"], "incomplete");
    world.edit("ann", &says(&injection("no such line")), "");
    world.commit(&[("shop/coupons.py", &coupons("code = 2", INJECTION))]);
    let report = world.json("review", 0);
    assert_eq!(report["decision"], "incomplete");
    world.run(&format!(
        "mark {} dismiss",
        column(&report, "rejected", "id")[0]
    ));
    assert_eq!(world.latest()["holes"], json!([]));
}

/// The accepted line stays as it is, and the line above it changes.
fn rechecked_by(ann: &str, oli: &str) -> Value {
    let (world, _) = marked("accept");
    world.commit(&[("shop/coupons.py", &coupons("code = 2", HARMLESS))]);
    world.panel(
        "rules = false",
        &[("ann", &reviewer(None, ann)), ("oli", &reviewer(None, oli))],
    );
    let first = world.json("review", 0);
    assert_eq!(world.json("review", 0)["decision"], first["decision"]);
    first
}

#[test]
fn one_model_cannot_close_an_accepted_finding_on_an_unchanged_line() {
    assert_eq!(rechecked_by("fixed", "still-present")["decision"], "block");
}

#[test]
fn two_families_can_close_an_accepted_finding_on_an_unchanged_line() {
    let report = rechecked_by("fixed", "fixed");
    assert_eq!(
        json!([report["decision"], report["findings"][0]["fixed_by"]]),
        json!(["approve", "rechecked"])
    );
}

#[test]
fn marks_on_dummy_keys_do_not_mute_a_real_one() {
    let world = World::new();
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    for number in 0..3 {
        world.commit(&[(
            &format!("shop/local{number}.py"),
            &format!("API_KEY = \"localtest4{number}key\"\n"),
        )]);
    }
    for id in column(&world.json("review", 0), "findings", "id") {
        world.json(&format!("mark {id} false-positive"), 0);
    }
    world.git("checkout -qb payments main");
    world.commit(&[("shop/conf.py", "API_KEY = \"q7Lm2Xv9Rt4Bn8Kd\"\n")]);
    assert_eq!(
        column(&world.json("review --check", 1), "findings", "status"),
        ["open"]
    );
}

/// Pushes `query`, which the reviewer then reports.
fn push_query(forge: &Forge, query: &str) {
    forge.push("shop/coupons.py", &coupons("code = 1", query));
    std::fs::write(
        forge.world.home.join("finding"),
        injection(query).to_string() + "\n",
    )
    .unwrap();
}

const REPORTS_FILE: &str = r#"[ $(field task) = review ] && case $request in *'+    cursor.execute'*) cat "$HOME/finding" ;; esac; cover"#;

#[test]
fn a_thumbs_down_does_not_cover_a_line_that_was_rewritten_before_it_was_read() {
    on_both(REPORTS_FILE, |forge| {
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
            assert_eq!(
                report["findings"][0]["lapsed_mark"]["mark"], "false-positive",
                "{report:#}"
            );
        }
    });
}

#[test]
fn a_mark_from_a_local_branch_shows_in_its_pull_request_with_no_new_call() {
    let forge = Forge::new(Kind::GitHub, &format!("{}cover", says(&negative())));
    let world = &forge.world;
    let local: Value =
        serde_json::from_str(&world.run("-C ../repo review --format json").stdout).unwrap();
    world.json(
        &format!("mark {} dismiss", column(&local, "findings", "id")[0]),
        0,
    );
    assert_eq!(
        column(&world.json("review 7 --check", 0), "findings", "mark"),
        ["dismiss"]
    );
    assert_eq!(world.requests("ann").len(), 1);
}
