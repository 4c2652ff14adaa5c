//! Every part of an answer is a record, was asked about, or is a hole.

use serde_json::{Value, json};

use super::world::{World, column, negative, says};

const PROSE: &str = "echo 'Die Summe kann negativ werden.'\n";
const NOTHING_MORE: &str = "echo '{\"type\":\"nothing-more\"}'\n";

/// `ann` runs `review` and covers every hunk, and answers a `correct` task with `reply`.
fn answering(review: &str, reply: &str) -> World {
    let world = World::new();
    let script = format!("if [ $(field task) = review ]; then\n{review}\ncover\nelse\n{reply}\nfi");
    world.panel("rules = false", &[("ann", &script), ("oli", "cover")]);
    world
}

fn tasks(world: &World) -> Vec<String> {
    world
        .requests("ann")
        .iter()
        .map(|request| request["task"].as_str().unwrap().to_owned())
        .collect()
}

/// The text that `ann` was last asked about.
fn asked_about(world: &World) -> String {
    let request = world.requests("ann").pop().unwrap();
    request["corrections"][0]["finding"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn negative_with(key: &str, value: Value) -> String {
    let mut finding = negative();
    finding[key] = value;
    says(&finding)
}

#[test]
fn an_answer_of_records_alone_has_no_follow_up() {
    let world = answering(
        &format!(
            "echo Starting >&2; echo '```json'\n{}echo '```'",
            says(&negative())
        ),
        "exit 1",
    );
    assert_eq!(world.json("review", 0)["holes"], json!([]));
    assert_eq!(tasks(&world), ["review"]);
}

#[test]
fn leftover_text_goes_back_once_and_without_the_diff() {
    let world = answering(PROSE, NOTHING_MORE);
    world.json("review", 0);
    assert_eq!(tasks(&world), ["review", "correct"]);
    assert_eq!(asked_about(&world), "Die Summe kann negativ werden.");
    let request = &world.requests("ann")[1];
    let prompt = request["prompt"].as_str().unwrap();
    assert_eq!(request["hunks"], json!([]));
    assert!(
        prompt.contains("Die Summe")
            && !prompt.contains("amount - discount")
            && prompt.len() < 2_500,
        "{prompt}"
    );
}

#[test]
fn a_friendly_sentence_beside_a_clean_answer_ends_in_approval() {
    for reply in [
        "cover",
        NOTHING_MORE,
        &format!("echo 'That is all.'\n{NOTHING_MORE}"),
    ] {
        assert_eq!(
            answering("echo 'All is well.'", reply).json("review --check", 0)["decision"],
            "approve",
            "{reply}"
        );
    }
}

#[test]
fn a_defect_in_prose_becomes_a_finding_through_the_reply() {
    let report = answering(PROSE, &negative_with("quote", json!(""))).json("review", 0);
    assert_eq!(
        column(&report, "findings", "claim"),
        ["The total can go negative"]
    );
    assert_eq!(report["holes"], json!([]));
}

#[test]
fn a_finding_of_the_reply_that_has_no_place_is_mended_with_the_diff() {
    let reply = format!(
        "case $request in *'\"hunks\":[]'*) {} ;; *) {} ;; esac",
        says(
            &json!({"type": "finding", "severity": "warning", "claim": "The total can go negative"})
        ),
        says(&negative())
    );
    let report = answering(PROSE, &reply).json("review", 0);
    assert_eq!(column(&report, "findings", "path"), ["shop/cart.py"]);
    assert_eq!(report["rejected"], json!([]));
}

#[test]
fn a_follow_up_that_fails_is_a_hole_that_quotes_the_text_and_gives_the_next_step() {
    for reply in [
        ":",
        "exit 1",
        &format!("{PROSE}cover"),
        &format!("{NOTHING_MORE}exit 1"),
    ] {
        let report = answering(PROSE, reply).json("review --check", 3);
        let holes = report["holes"].to_string();
        assert!(
            holes.contains("Die Summe kann negativ werden.") && holes.contains("log to stderr"),
            "{holes}"
        );
        assert_eq!(report["hunks"][0]["votes"]["ann"], "unseen", "{reply}");
    }
}

#[test]
fn an_answer_with_unsettled_text_is_not_cached() {
    let world = answering(PROSE, ":");
    world.json("review", 3);
    world.json("review", 3);
    assert_eq!(tasks(&world), ["review", "correct", "review", "correct"]);
}

#[test]
fn nothing_more_does_not_count_in_the_first_answer() {
    answering(&format!("{PROSE}{NOTHING_MORE}"), ":").json("review --check", 3);
}

#[test]
fn a_defect_in_json_that_the_protocol_does_not_have_is_asked_about() {
    for review in [
        says(&json!({"type": "issue", "message": "It goes negative"})),
        says(&json!({"type": "coverage", "hunks": [], "note": "It goes negative"})),
        says(&json!({"type": "stance", "argument": "It goes negative"})),
        r#"echo '{"type":"finding","severity":"warning","claim":"It goes negative'"#.into(),
    ] {
        let world = answering(&review, ":");
        world.json("review --check", 3);
        assert!(asked_about(&world).contains("It goes negative"), "{review}");
    }
}

#[test]
fn a_long_text_goes_back_whole() {
    let world = answering("cat \"$HOME/long\"", NOTHING_MORE);
    let text = "All is well here.\n".repeat(5_000) + "But the total can go negative.";
    std::fs::write(world.home.join("long"), &text).unwrap();
    world.json("review", 0);
    assert_eq!(asked_about(&world), text);
}

#[test]
fn a_text_that_is_too_long_to_go_back_is_a_hole() {
    let world = answering("cat \"$HOME/long\"", NOTHING_MORE);
    std::fs::write(
        world.home.join("long"),
        "All is well here.\n".repeat(20_000),
    )
    .unwrap();
    assert!(
        world.json("review --check", 3)["holes"]
            .to_string()
            .contains("too long")
    );
    assert_eq!(tasks(&world), ["review"]);
}

#[test]
fn a_faulty_finding_and_leftover_text_share_one_call() {
    let world = answering(
        &(negative_with("quote", json!("return nothing")) + PROSE),
        &says(&negative()),
    );
    assert_eq!(
        column(&world.json("review", 0), "findings", "path"),
        ["shop/cart.py"]
    );
    assert_eq!(tasks(&world), ["review", "correct"]);
    assert_eq!(
        world.requests("ann")[1]["corrections"][1]["finding"],
        "Die Summe kann negativ werden."
    );
}

#[test]
fn an_unknown_category_costs_neither_the_finding_nor_a_call() {
    let world = answering(&negative_with("category", json!("bug")), "exit 1");
    assert_eq!(
        column(&world.json("review", 0), "findings", "category"),
        ["correctness"]
    );
    assert_eq!(tasks(&world), ["review"]);
}

#[test]
fn a_secret_in_leftover_text_is_neither_sent_back_nor_quoted() {
    let world = answering("echo 'Saw ghp_aB3dE6gH9''aB3dE6gH9aB3dE6gH9aB3dE6gH9'", ":");
    let report = world.json("review", 3);
    assert_eq!(asked_about(&world), "Saw [REDACTED]");
    assert!(!report.to_string().contains("aB3d"));
}

#[test]
fn the_event_log_shows_a_follow_up_and_then_its_cost() {
    let world = answering(
        PROSE,
        &(says(&json!({"type": "usage", "input_tokens": 321})) + NOTHING_MORE),
    );
    let log = world.run("review --format jsonl").stdout;
    let events: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let asked = events
        .iter()
        .position(|event| event["leftover_bytes"] == 30)
        .unwrap();
    let task = &events[asked]["task"];
    let usage = events[asked..]
        .iter()
        .find(|event| event["type"] == "usage" && event["task"] == *task)
        .unwrap();
    assert_eq!(usage["usage"]["input_tokens"], 321);
}

/// The report after an edit to a flagged line, which `ann` calls fixed beside some prose.
fn rechecked(reply: &str) -> Value {
    let world = World::new();
    let fixed = r#"echo "{\"type\":\"recheck\",\"finding\":\"$(field id | grep '^f.\{6\}$')\",\"outcome\":\"fixed\"}""#;
    let script = format!(
        "case $(field task) in\nrecheck) {PROSE}{fixed} ;;\ncorrect) {reply} ;;\n\
         *) case $request in *'+    return amount - discount'*) {} esac; cover ;;\nesac",
        says(&negative())
    );
    world.panel("rules = false", &[("ann", &script), ("oli", "cover")]);
    world.json("review", 0);
    world.write(&[(
        "shop/cart.py",
        "def total(amount, discount):\n    return round(amount) - discount\n",
    )]);
    world.run("review");
    world.latest()
}

#[test]
fn a_recheck_with_harmless_prose_closes_its_finding() {
    assert_eq!(
        column(&rechecked(NOTHING_MORE), "findings", "status"),
        ["fixed"]
    );
}

#[test]
fn a_recheck_whose_prose_tells_of_a_defect_closes_nothing() {
    assert_eq!(
        column(&rechecked(&says(&negative())), "findings", "status"),
        ["open"]
    );
}

#[test]
fn a_recheck_whose_prose_is_not_settled_closes_nothing_and_leaves_a_hole() {
    let report = rechecked(":");
    assert_eq!(column(&report, "findings", "status"), ["open"]);
    assert!(
        report["rejected"].to_string().contains("Die Summe") && report["holes"] != json!([]),
        "{report}"
    );
}

#[test]
fn a_stance_whose_prose_is_not_settled_leaves_a_hole() {
    let world = World::new();
    let stance = r#"echo "{\"type\":\"stance\",\"finding\":\"$(field id | grep '^f.\{6\}$')\",\"position\":\"agree\"}""#;
    let script = |review: &str| {
        format!("case $(field task) in\nreview) {review}cover ;;\ndebate) {PROSE}{stance} ;;\nesac")
    };
    world.panel(
        "debate = 'auto'\nrules = false",
        &[("ann", &script(&says(&negative()))), ("oli", &script(""))],
    );
    world.run("review");
    let report = world.latest();
    assert!(
        report["rejected"].to_string().contains("Die Summe") && report["holes"] != json!([]),
        "{report}"
    );
}
