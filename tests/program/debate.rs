//! Cross-examination and the judge.

use serde_json::{Value, json};

use super::terminal::Terminal;
use super::world::{World, column, negative, says};

/// A reviewer that runs `review` for a review, and `debate` or `judge` for each finding that is put
/// to it.
fn script(review: &str, debate: &str, judge: &str) -> String {
    format!(
        r#"stance() {{ echo "{{\"type\":\"stance\",\"finding\":\"$id\",\"position\":\"$1\",\"argument\":\"see line 2\"$2}}"; }}
        rule() {{ echo "{{\"type\":\"ruling\",\"finding\":\"$id\",\"outcome\":\"$1\",\"root_cause\":\"the clamp\"$2}}"; }}
        after() {{ printf %s "$request" | grep -q "\"round\":$1"; }}
        cases=$(printf %s "$request" | grep -oE '# Finding f[0-9a-z]{{6}}' | cut -d' ' -f3)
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

fn graded(severity: &str, category: &str) -> String {
    let mut finding = negative();
    (finding["severity"], finding["category"]) = (severity.into(), category.into());
    says(&finding)
}

/// `ann` raises `finding`; `oli` and `gus` do not; `jay` only judges.
fn court(finding: &str, [ann, oli, gus]: [&str; 3], jay: &str) -> World {
    let world = World::new();
    let scripts = [
        script(finding, ann, ":"),
        script(":", oli, jay),
        script(":", gus, jay),
        script(":", ":", jay),
    ];
    world.panel(
        "debate = 'auto'\nrules = false",
        &[
            ("ann", &scripts[0]),
            ("oli", &scripts[1]),
            ("gus", &scripts[2]),
            ("jay", &scripts[3]),
        ],
    );
    world.also("judge_only = true");
    world
}

fn calls(world: &World, name: &str, task: &str) -> Vec<Value> {
    world
        .requests(name)
        .into_iter()
        .filter(|request| request["task"] == task)
        .collect()
}

/// The decision, the first finding's status and severity, its hunk's state, and its place in the
/// map.
fn gist(report: &Value) -> String {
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

const SPLIT: [&str; 3] = ["stance agree", "stance challenge", "stance challenge"];

#[test]
fn each_way_that_a_debate_can_end() {
    let lower = r#"stance compromise ',"severity":"nit"'"#;
    let (warning, critical) = (
        graded("warning", "correctness"),
        graded("critical", "correctness"),
    );
    let (higher, astray) = (
        r#"stance compromise ',"severity":"critical"'"#,
        r#"stance agree ',"replies_to":"m99"'"#,
    );
    let garbled = r#"rule rejected; rule upheld | cut -c-55"#;
    let retried = r#"if [ -z "$(field problem)" ]; then rule perhaps; elif mkdir "$0.once"; then rule rejected; exit 75; fi"#;
    let aside = format!("{critical}\nstance challenge");
    for (finding, stances, judge, code, outcome) in [
        (
            &warning,
            ["stance agree"; 3],
            ":",
            0,
            "request-changes open warning flagged resolved",
        ),
        (
            &critical,
            ["stance agree"; 3],
            ":",
            0,
            "block open critical flagged resolved",
        ),
        (
            &warning,
            ["stance challenge", "stance pass", "stance challenge"],
            ":",
            0,
            "approve refuted warning clear resolved",
        ),
        (
            &warning,
            [lower; 3],
            ":",
            0,
            "approve open nit clear resolved",
        ),
        (
            &warning,
            ["stance agree", lower, lower],
            "rule upheld",
            0,
            "request-changes open warning contested resolved",
        ),
        (
            &critical,
            SPLIT,
            "rule upheld",
            0,
            "block open critical contested resolved",
        ),
        (
            &warning,
            SPLIT,
            "rule rejected",
            0,
            "approve refuted warning clear resolved",
        ),
        (
            &warning,
            SPLIT,
            "rule uncertain",
            0,
            "escalate open warning contested for-a-person",
        ),
        // A critical that is argued away still waits for a person.
        (
            &critical,
            SPLIT,
            "rule rejected",
            0,
            "incomplete refuted critical clear for-a-person",
        ),
        (
            &critical,
            [lower; 3],
            ":",
            0,
            "incomplete open nit clear for-a-person",
        ),
        (
            &graded("critical", "security"),
            ["stance challenge"; 3],
            "rule rejected",
            0,
            "escalate open critical contested for-a-person",
        ),
        (
            &warning,
            ["stance agree", higher, "stance challenge"],
            "rule rejected",
            0,
            "incomplete refuted warning clear for-a-person",
        ),
        // Without the consent of all, only a ruling takes anything away.
        (
            &warning,
            [lower, "stance challenge", "stance challenge"],
            "rule uncertain",
            0,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            [lower, "stance challenge", "stance challenge"],
            "rule perhaps",
            0,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            ["stance challenge", astray, astray],
            "rule uncertain",
            0,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            SPLIT,
            garbled,
            0,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            SPLIT,
            retried,
            0,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            ["stance challenge", &aside, "stance challenge"],
            ":",
            0,
            "incomplete refuted warning clear resolved",
        ),
        // Nothing is cleared by a call that fails, nor beside one.
        (
            &warning,
            SPLIT,
            "rule rejected; exit 1",
            3,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            SPLIT,
            "rule perhaps",
            0,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            [
                "stance challenge; exit 1",
                "stance challenge",
                "stance challenge",
            ],
            "rule rejected",
            3,
            "escalate open warning contested for-a-person",
        ),
        (
            &warning,
            ["stance challenge", "stance challenge", "exit 1"],
            "rule rejected",
            3,
            "escalate open warning contested for-a-person",
        ),
    ] {
        assert_eq!(
            gist(&court(finding, stances, judge).json("review", code)),
            outcome,
            "{stances:?} {judge}"
        );
    }
}

#[test]
fn a_round_has_one_unnamed_transcript_and_rounds_stop_when_nobody_moves() {
    let world = court(&says(&negative()), SPLIT, "rule uncertain");
    world.edit(
        "state/config.toml",
        "rules = false",
        "rules = false\nrounds = 9",
    );
    let report = world.json("review", 0);
    let [ann, oli] = ["ann", "oli"].map(|name| calls(&world, name, "debate"));
    assert_eq!((ann.len(), calls(&world, "jay", "judge").len()), (3, 2));
    assert_eq!(
        ann[1]["findings"][0]["debate"],
        oli[1]["findings"][0]["debate"]
    );
    assert_eq!(
        column(&oli[1]["findings"][0], "debate", "round"),
        ["0", "1", "1", "1"]
    );
    let prompt = oli[2]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("The judge is uncertain: the clamp")
            && !prompt.contains("gus")
            && !prompt.contains("GREETING"),
        "{prompt}"
    );
    assert_eq!(
        column(&report["trade_offs"][0]["positions"], "oli", "position"),
        ["challenge"; 3]
    );
    assert!(
        world
            .run("show --format markdown")
            .stdout
            .contains("ann for, gus, oli against")
    );
}

#[test]
fn a_judge_gets_no_more_than_three_further_rounds() {
    let wavers = r#"if [ -e "$0.odd" ] && grep -q . "$0.odd"; then : > "$0.odd"; stance agree; else echo 1 > "$0.odd"; stance challenge; fi"#;
    let world = court(
        &says(&negative()),
        ["stance agree", wavers, "stance challenge"],
        "rule uncertain",
    );
    world.json("review", 0);
    assert_eq!(
        (
            calls(&world, "ann", "debate").len(),
            calls(&world, "jay", "judge").len()
        ),
        (5, 4)
    );
}

#[test]
fn an_invalid_stance_gets_one_correction_and_is_then_shown_as_none() {
    let mends = r#"if [ "$(field problem)" ]; then stance agree ',"replies_to":"m1"'; else stance agree ',"replies_to":"m9"'; fi"#;
    let world = court(
        &says(&negative()),
        ["stance agree", mends, "stance compromise"],
        "rule uncertain",
    );
    world.edit(
        "state/config.toml",
        "rules = false",
        "rules = false\nrounds = 1",
    );
    let report = world.json("review", 0);
    let first = |name| &report["trade_offs"][0]["positions"][name][0]["position"];
    assert_eq!(
        (first("oli"), first("gus")),
        (&json!("agree"), &Value::Null)
    );
    assert_eq!(
        calls(&world, "gus", "debate")[1]["corrections"][0]["problem"],
        "a compromise needs a `severity`"
    );
    assert_eq!(
        report["hunks"][0]["votes"],
        json!({"ann": "flagged", "oli": "flagged", "gus": "cleared"})
    );
}

#[test]
fn the_judge_is_not_of_the_authors_family_and_with_a_side_cannot_refute_a_critical() {
    let stances = ["stance agree", "stance challenge", "stance agree"];
    let world = court(&graded("critical", "correctness"), stances, "rule rejected");
    let report = world.json("review --author jay", 0);
    assert_eq!(
        (&report["findings"][0]["ruling"]["judge"], gist(&report)),
        (
            &json!("gus"),
            "block open critical contested for-a-person".into()
        )
    );
    world.edit(
        "state/config.toml",
        "rules = false",
        "rules = false\njudge = 'jay'",
    );
    world.similar_branch("second");
    assert_eq!(
        world.json("review --author jay", 0)["findings"][0]["status"],
        "refuted"
    );
    world.similar_branch("third");
    // Another seat of a family that took a side has that side.
    world.edit("state/config.toml", "family = 'jay'", "family = 'oli'");
    assert_eq!(world.json("review", 0)["findings"][0]["status"], "open");
}

#[test]
fn a_round_that_fails_takes_no_vote_away() {
    let (world, critical) = (World::new(), graded("critical", "correctness"));
    let scripts = [
        script(&critical, "stance agree", ":"),
        script(&critical, "stance challenge", ":"),
        script(":", "exit 1", ":"),
    ];
    world.panel(
        "debate = 'auto'\nrules = false",
        &[
            ("ann", &scripts[0]),
            ("oli", &scripts[1]),
            ("gus", &scripts[2]),
        ],
    );
    let report = world.json("review", 3);
    assert_eq!(
        (&report["decision"], &report["hunks"][0]["votes"]["oli"]),
        (&json!("block"), &json!("flagged"))
    );
}

#[test]
fn to_accept_a_finding_undoes_its_lowering() {
    let world = court(
        &graded("critical", "correctness"),
        [r#"stance compromise ',"severity":"nit"'"#; 3],
        ":",
    );
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    assert_eq!(
        world.json(&format!("mark {id} accept"), 0)["decision"],
        "block"
    );
}

#[test]
fn a_mark_outranks_a_ruling_and_an_upheld_finding_has_the_judges_fix() {
    let world = court(&says(&negative()), SPLIT, "rule rejected");
    let report = world.json("review", 0);
    assert_eq!(
        world.json(
            &format!("mark {} accept", column(&report, "findings", "id")[0]),
            0
        )["decision"],
        "request-changes"
    );
    let upheld = court(
        &says(&negative()),
        SPLIT,
        r#"rule upheld ',"suggestion":"    return 0"'"#,
    )
    .json("review", 0);
    assert_eq!(upheld["findings"][0]["suggestion"], "    return 0");
    assert!(
        upheld["findings"][0]["confidence"].as_f64() > report["findings"][0]["confidence"].as_f64()
    );
}

#[test]
fn a_lone_voters_second_look_changes_only_confidence() {
    let review = |stance: &str| {
        let world = World::new();
        world.panel(
            "debate = 'auto'",
            &[("ann", &script(&says(&negative()), stance, ":"))],
        );
        let report = world.json("review", 0);
        assert_eq!(
            (gist(&report), world.requests("ann").len()),
            ("request-changes open warning flagged resolved".into(), 2)
        );
        report["findings"][0]["confidence"].as_f64()
    };
    assert!(
        review("stance challenge") < review("stance pass")
            && review("stance pass") < review("stance agree")
    );
}

#[test]
fn the_budget_ends_a_debate_and_a_resume_takes_it_up() {
    let world = court(&says(&negative()), ["stance agree"; 3], ":");
    world.also("[budget]\nrun_tokens = 6_000");
    let report = world.json("review", 3);
    assert_eq!(
        (&report["trade_offs"][0]["outcome"], &report["holes"]),
        (&json!("run_tokens has ended the debate"), &json!([]))
    );
    world.edit("state/config.toml", "6_000", "60_000");
    assert_eq!(
        gist(&world.json(
            &format!("review --resume {}", report["run"].as_str().unwrap()),
            0
        )),
        "request-changes open warning flagged resolved"
    );
    assert_eq!(calls(&world, "ann", "review").len(), 1);
}

#[test]
fn several_findings_share_a_call_and_a_round_is_a_fraction_of_the_first_pass() {
    let other = json!({"type": "finding", "severity": "warning", "category": "product", "path": "shop/text.py", "line_start": 1, "quote": "Welcome", "claim": "It is rude"});
    let world = court(
        &(says(&negative()) + &says(&other)),
        ["stance agree"; 3],
        ":",
    );
    world.json("review", 0);
    assert_eq!(
        calls(&world, "oli", "debate")
            .iter()
            .map(|call| column(call, "findings", "id").len())
            .collect::<Vec<_>>(),
        [2]
    );

    let world = court(&says(&negative()), ["stance agree"; 3], ":");
    let paths: Vec<String> = (0..38)
        .map(|number| format!("more/file{number}.py"))
        .collect();
    world.commit(
        &paths
            .iter()
            .map(|path| (&**path, "def double(number):\n    return 2 * number\n"))
            .collect::<Vec<_>>(),
    );
    assert_eq!(column(&world.json("review", 0), "hunks", "id").len(), 40);
    let bytes = |task| {
        ["ann", "oli", "gus"]
            .iter()
            .flat_map(|name| calls(&world, name, task))
            .map(|call| call["prompt"].as_str().unwrap().len())
            .sum::<usize>()
    };
    assert!(
        4 * bytes("debate") <= bytes("review"),
        "{} of {}",
        bytes("debate"),
        bytes("review")
    );
}

#[test]
fn on_demand_a_debate_waits_for_its_key_and_takes_my_question() {
    let world = court(&says(&negative()), SPLIT, "wait_for_gate; rule rejected");
    world.edit("state/config.toml", "'auto'", "'on-demand'");
    let mut terminal = Terminal::open(&world, "");
    ["✓ ann", "✓ oli", "✓ gus"]
        .iter()
        .for_each(|text| terminal.see(text));
    assert_eq!(calls(&world, "oli", "debate").len(), 0);
    terminal.press("nDCan it be negative?\r");
    ["oli challenges: see line 2", "it is with the judge"]
        .iter()
        .for_each(|text| terminal.see(text));
    assert!(
        calls(&world, "oli", "debate")[0]["prompt"]
            .as_str()
            .unwrap()
            .contains("A person asks: Can it be negative?")
    );
    world.open_gate();
    terminal.see("1 hidden");
    terminal.press("H");
    terminal.see("jay rejected it");
    terminal.press("T");
    terminal.see("1: challenges → 2: challenges");
}

#[test]
fn to_grade_a_refuted_critical_as_a_warning_leaves_it_standing() {
    let world = court(&graded("critical", "correctness"), SPLIT, "rule rejected");
    let mut terminal = Terminal::open(&world, "");
    terminal.see("INCOMPLETE");
    terminal.see("jay rejected it");
    terminal.press("n:severity warning\r");
    terminal.see("Graded as a warning");
    assert_eq!(
        column(&world.json("show --check", 1), "findings", "status"),
        ["open"]
    );
}

#[test]
fn the_council_has_five_seats_and_a_team_can_seat_its_own_persona() {
    let world = World::new();
    world.panel("rules = false", &[("ann", "cover"), ("oli", "cover")]);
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
    world.also("pack = 'money'");
    world.json("review", 0);
    assert!(
        world.requests("oli").last().unwrap()["prompt"]
            .as_str()
            .unwrap()
            .contains("You are our accountant.")
    );
}
