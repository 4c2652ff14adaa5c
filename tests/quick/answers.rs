//! No part of a reviewer's answer is dropped: it is a record, gets a follow-up, or becomes a hole.

use serde_json::{Value, json};

use crate::support::output::{assert_contains, assert_lacks, json_lines};
use crate::support::world::{World, column, negative_total_finding, print_record};

/// A script that describes a bug in German prose, instead of in a record.
const PROSE: &str = "echo 'Die Summe kann negativ werden.'\n";
/// A script that replies that its prose held no finding.
const NOTHING_MORE: &str = "echo '{\"type\":\"nothing-more\"}'\n";
/// A script that prints nothing.
const SILENCE: &str = ":";
/// A piece of script that expands to the id of the finding in the request.
const FINDING_ID: &str = r"$(field id | grep '^f.\{6\}$')";

/// A world in which `ann` runs `review` and covers every hunk, and answers follow-ups with `reply`.
fn world_with_answers(review: &str, reply: &str) -> World {
    let world = World::new();
    let script = format!("if [ $(field task) = review ]; then\n{review}\ncover\nelse\n{reply}\nfi");
    world.configure_panel("rules = false", &[("ann", &script), ("oli", "cover")]);
    world
}

/// The kinds of the tasks that `ann` has received, in order.
fn tasks(world: &World) -> Vec<String> {
    let requests = world.requests("ann");
    requests
        .iter()
        .map(|request| request["task"].as_str().unwrap().to_owned())
        .collect()
}

/// The text that the last follow-up asked `ann` about.
fn follow_up_text(world: &World) -> String {
    let request = world.requests("ann").pop().unwrap();
    request["corrections"][0]["finding"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// A script that prints the usual finding with one field replaced.
fn print_finding_with(field: &str, value: &str) -> String {
    let mut finding = negative_total_finding();
    finding[field] = value.into();
    print_record(&finding)
}

#[test]
fn an_answer_of_records_alone_has_no_follow_up() {
    let finding = print_record(&negative_total_finding());
    let review = format!("echo Starting >&2; echo '```json'\n{finding}echo '```'");
    let world = world_with_answers(&review, "exit 1");

    let report = world.json("review", 0);

    assert_eq!(report["holes"], json!([]));
    assert_eq!(tasks(&world), ["review"]);
}

#[test]
fn leftover_text_goes_back_once_and_without_the_diff() {
    let world = world_with_answers(PROSE, NOTHING_MORE);

    world.json("review", 0);

    assert_eq!(tasks(&world), ["review", "correct"]);
    assert_eq!(follow_up_text(&world), "Die Summe kann negativ werden.");
    let request = &world.requests("ann")[1];
    let prompt = request["prompt"].as_str().unwrap();
    assert_eq!(request["hunks"], json!([]));
    assert_contains(prompt, "Die Summe");
    assert_lacks(prompt, "amount - discount");
    assert!(prompt.len() < 2_500, "{prompt}");
}

#[test]
fn a_friendly_sentence_beside_a_clean_answer_ends_in_approval() {
    let polite_reply = format!("echo 'That is all.'\n{NOTHING_MORE}");
    for reply in ["cover", NOTHING_MORE, &polite_reply] {
        let world = world_with_answers("echo 'All is well.'", reply);

        let report = world.json("review --check", 0);

        assert_eq!(report["decision"], "approve", "{reply}");
    }
}

#[test]
fn a_defect_in_prose_becomes_a_finding_through_the_reply() {
    let world = world_with_answers(PROSE, &print_finding_with("quote", ""));

    let report = world.json("review", 0);

    assert_eq!(
        column(&report, "findings", "claim"),
        ["The total can go negative"]
    );
    assert_eq!(report["holes"], json!([]));
}

#[test]
fn a_finding_without_a_location_in_the_reply_is_corrected_with_the_diff() {
    let without_location = print_record(&json!({
        "type": "finding",
        "severity": "warning",
        "claim": "The total can go negative",
    }));
    let with_location = print_record(&negative_total_finding());
    let reply = format!(
        "case $request in *'\"hunks\":[]'*) {without_location} ;; *) {with_location} ;; esac"
    );
    let world = world_with_answers(PROSE, &reply);

    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "path"), ["shop/cart.py"]);
    assert_eq!(report["rejected"], json!([]));
}

#[test]
fn a_failed_follow_up_is_a_hole_that_quotes_the_text_and_gives_the_next_step() {
    let more_prose = format!("{PROSE}cover");
    let late_crash = format!("{NOTHING_MORE}exit 1");
    for reply in [SILENCE, "exit 1", &more_prose, &late_crash] {
        let world = world_with_answers(PROSE, reply);

        let report = world.json("review --check", 3);

        let holes = report["holes"].to_string();
        assert_contains(&holes, "Die Summe kann negativ werden.");
        assert_contains(&holes, "log to stderr");
        assert_eq!(report["hunks"][0]["votes"]["ann"], "unseen", "{reply}");
    }
}

#[test]
fn an_answer_with_unexplained_text_is_not_cached() {
    let world = world_with_answers(PROSE, SILENCE);

    world.json("review", 3);
    world.json("review", 3);

    assert_eq!(tasks(&world), ["review", "correct", "review", "correct"]);
}

#[test]
fn nothing_more_does_not_count_in_the_first_answer() {
    let world = world_with_answers(&format!("{PROSE}{NOTHING_MORE}"), SILENCE);

    world.json("review --check", 3);
}

#[test]
fn a_defect_in_json_outside_the_protocol_gets_a_follow_up() {
    for review in [
        print_record(&json!({"type": "issue", "message": "It goes negative"})),
        print_record(&json!({"type": "coverage", "hunks": [], "note": "It goes negative"})),
        print_record(&json!({"type": "stance", "argument": "It goes negative"})),
        r#"echo '{"type":"finding","severity":"warning","claim":"It goes negative'"#.into(),
    ] {
        let world = world_with_answers(&review, SILENCE);

        world.json("review --check", 3);

        assert!(
            follow_up_text(&world).contains("It goes negative"),
            "{review}"
        );
    }
}

#[test]
fn a_long_text_goes_back_whole() {
    let world = world_with_answers("cat \"$HOME/long\"", NOTHING_MORE);
    let text = "All is well here.\n".repeat(5_000) + "But the total can go negative.";
    std::fs::write(world.home.join("long"), &text).unwrap();

    world.json("review", 0);

    assert_eq!(follow_up_text(&world), text);
}

#[test]
fn a_text_that_is_too_long_to_go_back_is_a_hole() {
    let world = world_with_answers("cat \"$HOME/long\"", NOTHING_MORE);
    let text = "All is well here.\n".repeat(20_000);
    std::fs::write(world.home.join("long"), text).unwrap();

    let report = world.json("review --check", 3);

    assert_contains(&report["holes"].to_string(), "too long");
    assert_eq!(tasks(&world), ["review"]);
}

#[test]
fn a_faulty_finding_and_leftover_text_share_one_follow_up() {
    let review = print_finding_with("quote", "return nothing") + PROSE;
    let world = world_with_answers(&review, &print_record(&negative_total_finding()));

    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "path"), ["shop/cart.py"]);
    assert_eq!(tasks(&world), ["review", "correct"]);
    let corrections = &world.requests("ann")[1]["corrections"];
    assert_eq!(corrections[1]["finding"], "Die Summe kann negativ werden.");
}

#[test]
fn a_finding_with_an_unknown_category_is_kept_without_a_follow_up() {
    let world = world_with_answers(&print_finding_with("category", "bug"), "exit 1");

    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "category"), ["correctness"]);
    assert_eq!(tasks(&world), ["review"]);
}

#[test]
fn a_secret_in_leftover_text_is_neither_sent_back_nor_quoted() {
    let review = "echo 'Saw ghp_aB3dE6gH9''aB3dE6gH9aB3dE6gH9aB3dE6gH9'";
    let world = world_with_answers(review, SILENCE);

    let report = world.json("review", 3);

    assert_eq!(follow_up_text(&world), "Saw [REDACTED]");
    assert_lacks(&report.to_string(), "aB3d");
}

#[test]
fn the_event_log_shows_a_follow_up_and_then_its_cost() {
    let reply = print_record(&json!({"type": "usage", "input_tokens": 321})) + NOTHING_MORE;
    let world = world_with_answers(PROSE, &reply);

    let events = json_lines(&world.run("review --format jsonl").stdout);

    let follow_up = events
        .iter()
        .position(|event| event["leftover_bytes"] == 30)
        .unwrap();
    let task = &events[follow_up]["task"];
    let usage = events[follow_up..]
        .iter()
        .find(|event| event["type"] == "usage" && event["task"] == *task)
        .unwrap();
    assert_eq!(usage["usage"]["input_tokens"], 321);
}

/// The report after an edit to the line of a finding. In the recheck, `ann` calls the finding fixed
/// and adds prose. She answers the follow-up with `reply`.
fn report_after_recheck(reply: &str) -> Value {
    let world = World::new();
    let finding = print_record(&negative_total_finding());
    let fixed = format!(
        r#"echo "{{\"type\":\"recheck\",\"finding\":\"{FINDING_ID}\",\"outcome\":\"fixed\"}}""#
    );
    let script = format!(
        "case $(field task) in
            recheck) {PROSE}{fixed} ;;
            correct) {reply} ;;
            *) case $request in *'+    return amount - discount'*) {finding} esac; cover ;;
        esac"
    );
    world.configure_panel("rules = false", &[("ann", &script), ("oli", "cover")]);
    world.json("review", 0);

    let edited = "def total(amount, discount):\n    return round(amount) - discount\n";
    world.write(&[("shop/cart.py", edited)]);
    world.run("review");
    world.latest_report()
}

#[test]
fn a_recheck_with_harmless_prose_closes_its_finding() {
    let report = report_after_recheck(NOTHING_MORE);

    assert_eq!(column(&report, "findings", "status"), ["fixed"]);
}

#[test]
fn a_recheck_whose_prose_describes_a_defect_closes_nothing() {
    let report = report_after_recheck(&print_record(&negative_total_finding()));

    assert_eq!(column(&report, "findings", "status"), ["open"]);
}

#[test]
fn a_recheck_with_unexplained_prose_closes_nothing_and_leaves_a_hole() {
    let report = report_after_recheck(SILENCE);

    assert_eq!(column(&report, "findings", "status"), ["open"]);
    assert_contains(&report["rejected"].to_string(), "Die Summe");
    assert_ne!(report["holes"], json!([]));
}

#[test]
fn a_debate_answer_with_unexplained_prose_leaves_a_hole() {
    let world = World::new();
    let stance = format!(
        r#"echo "{{\"type\":\"stance\",\"finding\":\"{FINDING_ID}\",\"position\":\"agree\"}}""#
    );
    let script = |review: &str| {
        format!("case $(field task) in\nreview) {review}cover ;;\ndebate) {PROSE}{stance} ;;\nesac")
    };
    let ann = script(&print_record(&negative_total_finding()));
    let oli = script("");
    world.configure_panel(
        "debate = 'auto'\nrules = false",
        &[("ann", &ann), ("oli", &oli)],
    );

    world.run("review");

    let report = world.latest_report();
    assert_contains(&report["rejected"].to_string(), "Die Summe");
    assert_ne!(report["holes"], json!([]));
}

/// A script that prints a critical finding whose claim has unescaped quotes.
const BROKEN_FINDING: &str =
    r#"echo '{"type":"finding","severity":"critical","claim":"The "total" is wrong"}'"#;

#[test]
fn nothing_more_does_not_withdraw_a_finding_with_broken_json() {
    let without_type = r#"echo '{"severity":"critical","claim":"The "total" is wrong"}'"#;
    for review in [BROKEN_FINDING, without_type] {
        let world = world_with_answers(review, NOTHING_MORE);

        let report = world.json("review --check", 3);

        assert_eq!(column(&report, "rejected", "severity"), ["critical"]);
        assert_contains(
            report["holes"][0].as_str().unwrap(),
            "The \"total\" is wrong",
        );
    }
}

#[test]
fn a_finding_with_broken_json_is_corrected_by_writing_it_again() {
    let reply = print_finding_with("severity", "critical") + NOTHING_MORE;
    let world = world_with_answers(BROKEN_FINDING, &reply);

    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "severity"), ["critical"]);
    assert_eq!(report["rejected"], json!([]));
}

#[test]
fn text_that_was_set_aside_is_noted_without_changing_the_decision() {
    let world = world_with_answers(PROSE, NOTHING_MORE);

    let report = world.json("review --check", 0);

    assert_eq!(report["decision"], "approve");
    assert_contains(&report["warnings"].to_string(), "Die Summe");
}
