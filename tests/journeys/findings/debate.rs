//! Cross-examination and the judge.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::world::{World, column, negative_total_finding, print_record};

/// A reviewer that runs `review` for a review, and `debate` or `judge` for each finding that is put
/// to it. These can call `stance` and `rule`, with a position or an outcome and any further fields.
fn script(review: &str, debate: &str, judge: &str) -> String {
    let functions = r#"
        stance() {
            start="\"type\":\"stance\",\"finding\":\"$id\""
            echo "{$start,\"position\":\"$1\",\"argument\":\"see line 2\"$2}"
        }
        rule() {
            start="\"type\":\"ruling\",\"finding\":\"$id\""
            echo "{$start,\"outcome\":\"$1\",\"root_cause\":\"the clamp\"$2}"
        }
        cases=$(printf %s "$request" | grep -oE '# Finding f[0-9a-z]{6}' | cut -d' ' -f3)"#;
    format!(
        r#"{functions}
        case $(field task) in
            debate) for id in $cases; do {debate}
            done ;;
            judge) for id in $cases; do {judge}
            done ;;
            *) {review}
            cover ;;
        esac"#
    )
}

/// A line of script that reports the usual finding with this severity and category.
fn reports_finding(severity: &str, category: &str) -> String {
    let mut finding = negative_total_finding();
    finding["severity"] = severity.into();
    finding["category"] = category.into();
    print_record(&finding)
}

/// A panel in which `ann` reports `finding`, `oli` and `gus` do not, and `jay` only judges.
///
/// `stances` are what `ann`, `oli` and `gus` run in a debate. Whoever judges runs `ruling`.
fn debating_panel(finding: &str, stances: [&str; 3], ruling: &str) -> World {
    let world = World::new();
    let ann = script(finding, stances[0], ":");
    let oli = script(":", stances[1], ruling);
    let gus = script(":", stances[2], ruling);
    let jay = script(":", ":", ruling);
    world.configure_panel(
        "debate = 'auto'\nrules = false",
        &[("ann", &ann), ("oli", &oli), ("gus", &gus), ("jay", &jay)],
    );
    world.append_config("judge_only = true");
    world
}

/// The requests of one kind of task that a reviewer has received.
fn requests_for(world: &World, name: &str, task: &str) -> Vec<Value> {
    world
        .requests(name)
        .into_iter()
        .filter(|request| request["task"] == task)
        .collect()
}

/// The decision, the first finding's status and severity, its hunk's state, and the state of its
/// trade-off.
fn outcome(report: &Value) -> String {
    let finding = &report["findings"][0];
    let parts = [
        &report["decision"],
        &finding["status"],
        &finding["severity"],
        &report["hunks"][0]["state"],
        &report["trade_offs"][0]["state"],
    ];
    parts.map(|part| part.as_str().unwrap_or("-")).join(" ")
}

/// The size of all prompts that the three debaters have received for one kind of task.
fn prompt_bytes(world: &World, task: &str) -> usize {
    let mut bytes = 0;
    for name in ["ann", "oli", "gus"] {
        for request in requests_for(world, name, task) {
            bytes += request["prompt"].as_str().unwrap().len();
        }
    }
    bytes
}

/// Debates `finding`, expects the review to exit with `code`, and returns its [`outcome`].
fn debate(finding: &str, stances: [&str; 3], ruling: &str, code: i32) -> String {
    let world = debating_panel(finding, stances, ruling);
    outcome(&world.json("review", code))
}

fn warning() -> String {
    reports_finding("warning", "correctness")
}

fn critical() -> String {
    reports_finding("critical", "correctness")
}

const AGREE: &str = "stance agree";
const CHALLENGE: &str = "stance challenge";
const LOWER: &str = r#"stance compromise ',"severity":"nit"'"#;
const RAISE: &str = r#"stance compromise ',"severity":"critical"'"#;
/// The reviewer who reported the finding defends it against both others.
const SPLIT: [&str; 3] = [AGREE, CHALLENGE, CHALLENGE];
/// The outcome for a warning that the debate has left to a person.
const ESCALATED: &str = "escalate open warning contested for-a-person";

#[test]
fn a_unanimous_debate_needs_no_ruling() {
    let agreed = debate(&warning(), [AGREE; 3], ":", 0);

    assert_eq!(agreed, "request-changes open warning flagged resolved");

    let agreed = debate(&critical(), [AGREE; 3], ":", 0);
    assert_eq!(agreed, "block open critical flagged resolved");

    let refuted = debate(&warning(), [CHALLENGE, "stance pass", CHALLENGE], ":", 0);
    assert_eq!(refuted, "approve refuted warning clear resolved");

    let lowered = debate(&warning(), [LOWER; 3], ":", 0);
    assert_eq!(lowered, "approve open nit clear resolved");
}

#[test]
fn the_judge_decides_a_split_debate() {
    let upheld = debate(&warning(), [AGREE, LOWER, LOWER], "rule upheld", 0);

    assert_eq!(upheld, "request-changes open warning contested resolved");

    let upheld = debate(&critical(), SPLIT, "rule upheld", 0);
    assert_eq!(upheld, "block open critical contested resolved");

    let rejected = debate(&warning(), SPLIT, "rule rejected", 0);
    assert_eq!(rejected, "approve refuted warning clear resolved");

    let uncertain = debate(&warning(), SPLIT, "rule uncertain", 0);
    assert_eq!(uncertain, ESCALATED);
}

#[test]
fn a_critical_that_is_argued_away_still_waits_for_a_person() {
    let rejected = debate(&critical(), SPLIT, "rule rejected", 0);

    assert_eq!(rejected, "incomplete refuted critical clear for-a-person");

    let lowered = debate(&critical(), [LOWER; 3], ":", 0);
    assert_eq!(lowered, "incomplete open nit clear for-a-person");

    let security = reports_finding("critical", "security");
    let rejected = debate(&security, [CHALLENGE; 3], "rule rejected", 0);
    assert_eq!(rejected, "escalate open critical contested for-a-person");

    let raised = debate(&warning(), [AGREE, RAISE, CHALLENGE], "rule rejected", 0);
    assert_eq!(raised, "incomplete refuted warning clear for-a-person");
}

#[test]
fn without_the_consent_of_all_only_a_valid_ruling_takes_a_finding_away() {
    let replies_to_nothing = r#"stance agree ',"replies_to":"m99"'"#;
    let cut_short = "rule rejected; rule upheld | cut -c-55";
    let rules_only_in_a_failed_try = r#"
        if [ -z "$(field problem)" ]; then rule perhaps
        elif mkdir "$0.once"; then rule rejected; exit 75
        fi"#;
    for (stances, ruling) in [
        ([LOWER, CHALLENGE, CHALLENGE], "rule uncertain"),
        ([LOWER, CHALLENGE, CHALLENGE], "rule perhaps"),
        (
            [CHALLENGE, replies_to_nothing, replies_to_nothing],
            "rule uncertain",
        ),
        (SPLIT, cut_short),
        (SPLIT, rules_only_in_a_failed_try),
        (SPLIT, "rule perhaps"),
    ] {
        let outcome = debate(&warning(), stances, ruling, 0);
        assert_eq!(outcome, ESCALATED, "{stances:?} {ruling}");
    }
}

#[test]
fn a_critical_that_is_reported_during_a_debate_rules_out_approval() {
    let reports_a_critical = format!("{}\n{CHALLENGE}", critical());
    let stances = [CHALLENGE, &reports_a_critical, CHALLENGE];

    let outcome = debate(&warning(), stances, ":", 0);

    assert_eq!(outcome, "incomplete refuted warning clear resolved");
}

#[test]
fn a_debate_in_which_a_call_fails_clears_nothing() {
    for (stances, ruling) in [
        (SPLIT, "rule rejected; exit 1"),
        (
            ["stance challenge; exit 1", CHALLENGE, CHALLENGE],
            "rule rejected",
        ),
        ([CHALLENGE, CHALLENGE, "exit 1"], "rule rejected"),
    ] {
        let outcome = debate(&warning(), stances, ruling, 3);
        assert_eq!(outcome, ESCALATED, "{stances:?} {ruling}");
    }
}

#[test]
fn a_round_has_one_anonymous_transcript_and_rounds_stop_when_no_stance_changes() {
    let world = debating_panel(
        &print_record(&negative_total_finding()),
        SPLIT,
        "rule uncertain",
    );
    world.edit(
        "state/config.toml",
        "rules = false",
        "rules = false\nrounds = 9",
    );

    let report = world.json("review", 0);
    let ann = requests_for(&world, "ann", "debate");
    let oli = requests_for(&world, "oli", "debate");
    // Round 1 challenges, round 2 defends, round 3 replies, and the judge asks for a fourth.
    assert_eq!((ann.len(), oli.len()), (2, 3));
    assert_eq!(requests_for(&world, "jay", "judge").len(), 2);
    assert_eq!(
        ann[1]["findings"][0]["debate"],
        oli[2]["findings"][0]["debate"]
    );
    assert_eq!(
        column(&oli[1]["findings"][0], "debate", "round"),
        ["0", "1", "1", "2"]
    );
    let prompt = oli[2]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("The judge is uncertain: the clamp"),
        "{prompt}"
    );
    assert!(!prompt.contains("gus"), "{prompt}");
    assert!(!prompt.contains("GREETING"), "{prompt}");
    assert_eq!(
        column(&report["trade_offs"][0]["positions"], "oli", "position"),
        ["challenge"; 3]
    );

    let stdout = world.run("show --format markdown").stdout;
    assert!(stdout.contains("ann for, gus, oli against"), "{stdout}");
}

#[test]
fn a_judge_gets_no_more_than_three_further_rounds() {
    let wavers = r#"
        if [ -e "$0.odd" ] && grep -q . "$0.odd"; then : > "$0.odd"; stance agree
        else echo 1 > "$0.odd"; stance challenge
        fi"#;
    let world = debating_panel(
        &print_record(&negative_total_finding()),
        [AGREE, wavers, CHALLENGE],
        "rule uncertain",
    );

    world.json("review", 0);

    assert_eq!(requests_for(&world, "ann", "debate").len(), 4);
    assert_eq!(requests_for(&world, "jay", "judge").len(), 4);
}

#[test]
fn an_invalid_stance_gets_one_correction_and_is_then_shown_as_none() {
    let corrects_itself = r#"
        if [ "$(field problem)" ]; then stance agree ',"replies_to":"m1"'
        else stance agree ',"replies_to":"m9"'
        fi"#;
    let world = debating_panel(
        &print_record(&negative_total_finding()),
        [AGREE, corrects_itself, "stance compromise"],
        "rule uncertain",
    );
    world.edit(
        "state/config.toml",
        "rules = false",
        "rules = false\nrounds = 1",
    );

    let report = world.json("review", 0);

    let positions = &report["trade_offs"][0]["positions"];
    assert_eq!(positions["oli"][0]["position"], "agree");
    assert_eq!(positions["gus"][0]["position"], Value::Null);
    assert_eq!(
        requests_for(&world, "gus", "debate")[1]["corrections"][0]["problem"],
        "a compromise needs a `severity`"
    );
    assert_eq!(
        report["hunks"][0]["votes"],
        json!({"ann": "flagged", "oli": "flagged", "gus": "cleared"})
    );
}

#[test]
fn the_judge_is_not_of_the_authors_family_and_cannot_refute_a_critical_after_taking_a_side() {
    let stances = [AGREE, CHALLENGE, AGREE];
    let world = debating_panel(&critical(), stances, "rule rejected");

    let report = world.json("review --author jay", 0);
    assert_eq!(report["findings"][0]["ruling"]["judge"], "gus");
    assert_eq!(
        outcome(&report),
        "block open critical contested for-a-person"
    );

    world.edit(
        "state/config.toml",
        "rules = false",
        "rules = false\njudge = 'jay'",
    );
    world.similar_branch("second");
    let report = world.json("review --author jay", 0);
    assert_eq!(report["findings"][0]["status"], "refuted");

    world.similar_branch("third");
    // Another reviewer of a family that took a side has that side.
    world.edit("state/config.toml", "family = 'jay'", "family = 'oli'");
    let report = world.json("review", 0);
    assert_eq!(report["findings"][0]["status"], "open");
}

#[test]
fn a_round_that_fails_takes_no_vote_away() {
    let world = World::new();
    let ann = script(&critical(), AGREE, ":");
    let oli = script(&critical(), CHALLENGE, ":");
    let gus = script(":", "exit 1", ":");
    world.configure_panel(
        "debate = 'auto'\nrules = false",
        &[("ann", &ann), ("oli", &oli), ("gus", &gus)],
    );

    let report = world.json("review", 3);

    assert_eq!(report["decision"], "block");
    assert_eq!(report["hunks"][0]["votes"]["oli"], "flagged");
}

#[test]
fn accepting_a_finding_restores_the_severity_that_a_debate_lowered() {
    let world = debating_panel(&critical(), [LOWER; 3], ":");
    let id = column(&world.json("review", 0), "findings", "id").remove(0);

    let report = world.json(&format!("mark {id} accept"), 0);

    assert_eq!(report["decision"], "block");
}

#[test]
fn a_mark_outranks_a_ruling_and_an_upheld_finding_has_the_judges_fix() {
    let world = debating_panel(
        &print_record(&negative_total_finding()),
        SPLIT,
        "rule rejected",
    );

    let rejected = world.json("review", 0);
    let id = column(&rejected, "findings", "id").remove(0);
    let marked = world.json(&format!("mark {id} accept"), 0);
    assert_eq!(marked["decision"], "request-changes");

    let upholds_with_a_fix = r#"rule upheld ',"suggestion":"    return 0"'"#;
    let world = debating_panel(
        &print_record(&negative_total_finding()),
        SPLIT,
        upholds_with_a_fix,
    );
    let upheld = world.json("review", 0);
    assert_eq!(upheld["findings"][0]["suggestion"], "    return 0");
    assert!(
        upheld["findings"][0]["confidence"].as_f64()
            > rejected["findings"][0]["confidence"].as_f64()
    );
}

/// Three reviewers of one model family, of which `ann` reports a warning. Each answers a check with
/// `stance`.
fn one_family(stance: &str) -> World {
    let world = debating_panel(&warning(), [stance; 3], ":");
    for name in ["oli", "gus"] {
        let family = format!("family = '{name}'");
        world.edit("state/config.toml", &family, "family = 'ann'");
    }
    world
}

#[test]
fn a_sceptical_check_is_shown_with_its_argument_and_clears_nothing() {
    let world = one_family(CHALLENGE);

    let report = world.json("review", 0);

    assert_eq!(
        outcome(&report),
        "request-changes open warning flagged resolved"
    );
    let calls = ["ann", "oli", "gus", "jay"].map(|name| world.requests(name).len());
    assert_eq!(calls, [1, 2, 1, 0]);
    let text = world.run("show").stdout;
    assert!(
        text.contains("sceptical check, oli doubts it: see line 2"),
        "{text}"
    );
}

#[test]
fn a_sceptical_check_that_fails_leaves_the_finding_standing() {
    let report = one_family("stance challenge; exit 1").json("review", 3);

    assert_eq!(
        outcome(&report),
        "request-changes open warning flagged disputed"
    );
}

#[test]
fn the_budget_ends_a_debate_and_a_resume_continues_it() {
    let world = debating_panel(&print_record(&negative_total_finding()), [AGREE; 3], ":");
    world.append_config("[budget]\nrun_tokens = 6_000");

    let report = world.json("review", 3);
    assert_eq!(
        report["trade_offs"][0]["outcome"],
        "the debate stopped at the `run_tokens` budget"
    );
    assert_eq!(report["holes"], json!([]));

    world.edit("state/config.toml", "6_000", "60_000");
    let run = report["run"].as_str().unwrap();
    let resumed = world.json(&format!("review --resume {run}"), 0);
    assert_eq!(
        outcome(&resumed),
        "request-changes open warning flagged resolved"
    );
    assert_eq!(requests_for(&world, "ann", "review").len(), 1);
}

#[test]
fn several_findings_share_one_debate_call() {
    let other = json!({
        "type": "finding",
        "severity": "warning",
        "category": "product",
        "path": "shop/text.py",
        "line_start": 1,
        "quote": "Welcome",
        "claim": "It is rude",
    });
    let world = debating_panel(
        &(print_record(&negative_total_finding()) + &print_record(&other)),
        [AGREE; 3],
        ":",
    );

    world.json("review", 0);

    let requests = requests_for(&world, "oli", "debate");
    assert_eq!(requests.len(), 1);
    assert_eq!(column(&requests[0], "findings", "id").len(), 2);
}

#[test]
fn a_debate_round_sends_at_most_a_quarter_of_what_the_review_sent() {
    let world = debating_panel(&print_record(&negative_total_finding()), [AGREE; 3], ":");
    for number in 0..38 {
        let path = format!("more/file{number}.py");
        world.write(&[(&path, "def double(number):\n    return 2 * number\n")]);
    }
    world.commit(&[]);

    let report = world.json("review", 0);

    assert_eq!(column(&report, "hunks", "id").len(), 40);
    let debate_bytes = prompt_bytes(&world, "debate");
    let review_bytes = prompt_bytes(&world, "review");
    assert!(
        4 * debate_bytes <= review_bytes,
        "{debate_bytes} of {review_bytes}"
    );
}

#[test]
fn on_demand_a_debate_waits_for_its_key_and_takes_my_question() {
    let world = debating_panel(
        &print_record(&negative_total_finding()),
        SPLIT,
        "wait_for_gate; rule rejected",
    );
    world.edit("state/config.toml", "'auto'", "'on-demand'");

    let mut terminal = Terminal::open(&world, "");
    for text in ["✓ ann", "✓ oli", "✓ gus"] {
        terminal.wait_for_text(text);
    }
    assert_eq!(requests_for(&world, "oli", "debate").len(), 0);

    terminal.press("nDCan it be negative?\r");
    for text in ["oli challenges: see line 2", "waiting for the judge"] {
        terminal.wait_for_text(text);
    }
    let requests = requests_for(&world, "oli", "debate");
    let prompt = requests[0]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("A person asks: Can it be negative?"),
        "{prompt}"
    );

    world.open_gate();
    terminal.wait_for_text("1 hidden");

    terminal.press("H");
    terminal.wait_for_text("(jay) rejected it");

    terminal.press("T");
    terminal.wait_for_text("round 1: challenges → round 2: challenges");
}

#[test]
fn grading_a_refuted_critical_as_a_warning_leaves_it_standing() {
    let world = debating_panel(&critical(), SPLIT, "rule rejected");

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("INCOMPLETE");
    terminal.wait_for_text("(jay) rejected it");

    terminal.press("n:severity warning\r");
    terminal.wait_for_text("Graded as a warning");

    let report = world.json("show --check", 1);
    assert_eq!(column(&report, "findings", "status"), ["open"]);
}

#[test]
fn the_council_has_five_reviewers_and_a_team_can_add_its_own_pack() {
    let world = World::new();
    world.configure_panel("rules = false", &[("ann", "cover"), ("oli", "cover")]);

    let report = world.json("review --council", 0);
    assert_eq!(
        column(&report, "reviewers", "name"),
        [
            "ann-security",
            "oli-performance",
            "ann-compatibility",
            "oli-quality",
            "ann-product"
        ]
    );
    assert_eq!(report["decision"], "approve");

    std::fs::create_dir_all(world.home.join("state/packs/money")).unwrap();
    std::fs::write(
        world.home.join("state/packs/money/PACK.md"),
        "---\r\nname: Money\r\n---\r\nYou are our accountant.",
    )
    .unwrap();
    world.append_config("pack = 'money'");
    world.json("review", 0);
    let request = world.requests("oli").pop().unwrap();
    let prompt = request["prompt"].as_str().unwrap();
    assert!(prompt.contains("You are our accountant."), "{prompt}");
}
