//! What marks teach, what is counted, and the scoring of the panel.

use serde_json::{Value, json};

use super::forge::on_both;
use super::terminal::Terminal;
use super::world::{World, column, negative, says};

fn raises(fields: Value) -> String {
    let mut finding = negative();
    finding
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    says(&finding)
}

/// Reviews a similar change on another branch, marks every finding, and returns the first.
fn round(world: &World, mark: &str) -> Value {
    world.similar_branch(&format!("b{}", fastrand::u32(..)));
    let report = world.json("review", 0);
    column(&report, "findings", "id")
        .iter()
        .for_each(|id| drop(world.json(&format!("mark {id} {mark}"), 0)));
    report["findings"][0].clone()
}

fn fields(row: &Value, names: &str) -> Value {
    names.split(' ').map(|name| row[name].clone()).collect()
}

#[test]
fn three_false_positives_mute_the_next_until_that_is_lifted_and_never_against_two_families() {
    let (world, script) = (World::new(), raises(json!({})) + "cover");
    world.panel("", &[("ann", &script)]);
    let rounds = [0; 3].map(|_| round(&world, "false-positive"));
    assert!(
        rounds.iter().all(|it| it["status"] == "open")
            && rounds[2]["confidence"].as_f64() < rounds[0]["confidence"].as_f64()
    );
    let muted = round(&world, "none");
    assert!(
        muted["status"] == "muted"
            && muted["confidence_reason"]
                .as_str()
                .unwrap()
                .contains("ann right in 0 of 3"),
        "{muted}"
    );
    assert!(
        world.requests("ann")[3]["prompt"]
            .as_str()
            .unwrap()
            .contains("or of another category:\n(correctness warning) The total can go negative")
    );
    world.panel(
        "",
        &[("ann", &(raises(json!({"category": "security"})) + "cover"))],
    );
    assert_eq!(round(&world, "none")["status"], "open");
    world.panel("", &[("ann", &script), ("oli", &script)]);
    assert_eq!(round(&world, "none")["status"], "open");
    world.panel("", &[("ann", &script)]);
    assert_eq!(round(&world, "none")["status"], "muted");
    let id = column(&world.json("mutes", 0), "mutes", "id").remove(0);
    assert_eq!(
        [0, 1].map(|_| world.run(&format!("mutes lift {id}")).code),
        [0, 2]
    );
    assert_eq!(
        column(&world.json("review", 0), "findings", "status"),
        ["open"]
    );
    [
        "false-positive",
        "accept",
        "false-positive",
        "false-positive",
    ]
    .iter()
    .for_each(|mark| drop(round(&world, mark)));
    assert_eq!(round(&world, "none")["status"], "open");
}

#[test]
fn stats_count_each_mark_once_and_say_when_there_are_too_few() {
    let world = World::new();
    let usage = says(&json!({"type": "usage", "input_tokens": 1000, "cost_usd": 0.5}));
    let twice = raises(json!({})) + &raises(json!({"claim": "The total can go negative here"}));
    world.panel(
        "rules = false",
        &[
            ("ann", &format!("{twice}{usage}cover")),
            ("oli", "cover"),
            ("gus", "cover"),
        ],
    );
    world.also("model = '=1+1'");
    ["accept", "accept", "false-positive", "dismiss", "none"]
        .iter()
        .for_each(|mark| drop(round(&world, mark)));
    let stats = world.json("stats", 0);
    let names = "raised accepted dismissed false_positive sample too_few known_bugs caught caught_alone usd_per_accepted";
    assert_eq!(
        fields(&stats["reviewers"][0], names),
        json!([5, 2, 1, 1, 3, true, 2, 2, 2, 1.25])
    );
    assert_eq!(
        fields(&stats["reviewers"][2], "name precision caught_share"),
        json!(["oli", null, 0.0])
    );
    assert_eq!(
        fields(&stats["pairs"][2], "reviewers both_missed overlap"),
        json!([["gus", "oli"], 2, 1.0])
    );
    assert_eq!(
        json!([
            stats["caught"]["count"],
            stats["calibration"]["sample"],
            stats["by"]["category"][0]["raised"]
        ]),
        json!([2, 3, 5])
    );
    assert!(
        world
            .run("stats")
            .stdout
            .contains("Too few bugs are known to judge oli")
    );
    assert!(
        world
            .run("stats --format csv --by model")
            .stdout
            .contains("\nmodel,'=1+1,")
    );
    assert_eq!(
        [
            world.json("stats --since 2999-01", 0),
            world.json("stats --repo elsewhere", 0)
        ]
        .map(|it| it["reviewers"].clone()),
        [json!([]), json!([])]
    );
    assert_eq!(
        (
            world.json("stats --since 7d", 0)["panel"]["raised"].clone(),
            world.run("stats --since soon").code
        ),
        (json!(5), 2)
    );
}

#[test]
fn a_finding_is_ignored_once_its_pull_request_is_merged() {
    on_both(&(raises(json!({})) + "cover"), |forge| {
        forge.world.json("review 7", 0);
        assert_eq!(forge.world.json("stats", 0)["panel"]["ignored"], 0);
        forge.state().pulls.get_mut(&7).unwrap().merged_onto = Some(forge.author("rev-parse main"));
        forge.world.json("inbox", 0);
        assert_eq!(forge.world.json("stats", 0)["panel"]["ignored_share"], 1.0);
    });
}

#[test]
fn a_detected_panel_is_routed_by_marks_and_keeps_its_packs_for_the_series() {
    let mut world = World::new();
    world.install_codex();
    world.install_agent("gemini", "exit 1");
    world.set("GEMINI_API_KEY", "dummy");
    let packs = |world: &World| column(&world.json("plan", 0), "reviewers", "pack");
    assert_eq!(packs(&world)[..2], ["security", "correctness"]);
    world.run("review");
    world.similar_branch("marked");
    let ten = |name: &str, path: &str, line: u32, quote: &str| {
        let one = |n| {
            raises(
                json!({"category": "security", "path": path, "line_start": line, "quote": quote, "claim": format!("{name}{n}"), "evidence": ""}),
            )
        };
        (0..10).map(one).collect::<String>() + "cover"
    };
    world.panel(
        "",
        &[
            (
                "codex",
                &ten("a", "shop/cart.py", 2, "return amount - discount"),
            ),
            ("gemini", &ten("b", "shop/text.py", 1, "Welcome")),
        ],
    );
    for finding in world.json("review", 0)["findings"].as_array().unwrap() {
        let mark = if finding["path"] == "shop/text.py" {
            "accept"
        } else {
            "false-positive"
        };
        world.run(&format!("mark {} {mark}", finding["id"].as_str().unwrap()));
    }
    let advice = world.run("stats").stdout;
    assert!(
        advice.contains("gemini should lead on security")
            && advice.contains("gemini earns its seat")
            && advice.contains("codex has not earned"),
        "{advice}"
    );
    world.configure("");
    assert_eq!(packs(&world)[..2], ["correctness", "security"]);
    assert!(
        world
            .run("plan")
            .stdout
            .contains("gemini leads with security in this series: 10 of 10")
    );
    world.git("checkout -q feature");
    assert_eq!(packs(&world)[..2], ["security", "correctness"]);
}

#[test]
fn my_comment_marked_as_a_bug_counts_against_those_who_cleared_its_hunk() {
    let world = World::new();
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    let mut terminal = Terminal::open(&world, "");
    terminal.see("APPROVE");
    terminal.press("]jjjcNo clamp\x13");
    terminal.see("╰─");
    terminal.press("jB");
    terminal.see("missed by ann, oli");
    terminal.see("REQUEST CHANGES");
    terminal.press(":stats\r");
    terminal.see("0 of 1");
    terminal.press("l");
    terminal.see("Known bugs, by model");
    assert_eq!(
        column(&world.json("stats", 0), "reviewers", "known_bugs"),
        ["1", "1", "0"]
    );
    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    assert_eq!(
        world.json("review --check", 1)["decision"],
        "request-changes",
        "a push elsewhere mends nothing"
    );
    assert_eq!(
        world.json(
            &format!("mark {} none", column(&world.latest(), "comments", "id")[0]),
            0
        )["decision"],
        "approve"
    );
    assert_eq!(world.json("stats", 0)["caught"]["missed"], 0);
}

#[test]
fn a_fix_or_a_revert_is_traced_by_blame_or_after_a_squash_by_content() {
    for (landing, how) in [
        ("merge -q --no-ff --no-commit feature", "blame"),
        ("merge -q --squash feature", "content"),
    ] {
        let world = World::new();
        world.git("config blame.ignoreRevsFile missing");
        world.panel(
            "",
            &[("ann", &(raises(json!({})) + "cover")), ("oli", "cover")],
        );
        let id = column(&world.json("review feature", 0), "findings", "id").remove(0);
        world.run(&format!("mark {id} dismiss"));
        world.git("checkout -q main");
        world.git(landing);
        world.git("commit -qm Land");
        world.git("mv shop/cart.py shop/sum.py");
        world.commit(&[("README.md", "A shop\n")]);
        assert_eq!(world.json("escaped HEAD", 0)["escapes"], json!([]));
        world.write(&[(
            "shop/sum.py",
            "def total(amount, discount):\n    return max(0, amount - discount)\n",
        )]);
        world.git("commit -qam Fix-totals");
        world.write(&[("shop/text.py", "GREETING = 'Hello'\n")]);
        world.git("commit -qam Revert-greeting");
        let proposed = world.json("escaped --scan", 0);
        assert_eq!(
            column(&proposed, "escapes", "subject"),
            ["Revert-greeting", "Fix-totals"]
        );
        assert_eq!(
            fields(&proposed["escapes"][1], "finding traced_by"),
            json!([id, how])
        );
        assert_eq!(world.json("stats", 0)["panel"]["known_bugs"], 0);
        ["HEAD", "HEAD", "HEAD^"]
            .iter()
            .for_each(|commit| drop(world.json(&format!("escaped {commit}"), 0)));
        assert_eq!(
            (
                &world.latest()["findings"][0]["mark"],
                &world.json("escaped --scan", 0)["escapes"]
            ),
            (&json!("caused-bug"), &json!([]))
        );
        assert_eq!(
            fields(&world.json("stats", 0)["reviewers"][0], "known_bugs caught"),
            json!([2, 1])
        );
        world.json("escaped --undo HEAD^", 0);
        assert_eq!(world.latest()["findings"][0]["mark"], "dismiss");
    }
}

#[test]
fn eval_uses_labels_for_scoring_and_training_alone() {
    let world = World::new();
    let case = |labelled: bool| {
        let said = [
            ("ann", "Coupon code is injected into SQL", "g1"),
            ("oli", "SQL injection by the coupon code", "g1"),
            ("oli", "Totals round down", ""),
        ];
        let comment = |(nth, (reviewer, text, bug)): (usize, (&str, &str, &str))| json!({"id": nth.to_string(), "reviewer": reviewer, "text": text, "matches": labelled.then(|| Vec::from_iter(Some(bug).filter(|it| !it.is_empty())))});
        json!({"id": "a", "golden": labelled.then_some([1, 2]), "comments": said.into_iter().enumerate().map(comment).collect::<Vec<_>>()}).to_string() + "\n"
    };
    world.write(&[
        ("labelled", &case(true)),
        ("blind", &format!("\u{feff}{}\r\n", case(false))),
        ("broken", &(case(true) + "{\"id\": 1}")),
    ]);
    let (labelled, blind) = (world.json("eval labelled", 0), world.json("eval blind", 0));
    assert!(labelled["cases"] == blind["cases"] && blind.get("metrics").is_none());
    assert_eq!(
        fields(
            &labelled["metrics"],
            "fewer_cards bugs_kept merge_f1 ranking_auc panel_f1 best_member_f1"
        ),
        json!([33.3, 100.0, 100.0, 100.0, 66.7, 66.7])
    );
    assert!(
        world.json("eval blind --train labelled", 0)["cases"][0]["groups"][0]["why"]
            .as_str()
            .unwrap()
            .contains("oli right in 1 of 2")
    );
    for (args, cause) in [
        ("broken", "broken:2:"),
        ("blind --train blind", "no labelled comment"),
        ("blind --reviewer anne", "did you mean `ann`"),
    ] {
        assert!(
            world.run(&format!("eval {args}")).stderr.contains(cause),
            "{args}"
        );
    }
}

#[test]
fn eval_compares_the_live_panel_with_its_members_and_spends_nothing_unasked() {
    let world = World::new();
    let greeting = raises(
        json!({"path": "shop/text.py", "line_start": 1, "quote": "Welcome", "claim": "Tests expect Hello"}),
    );
    world.panel(
        "rules = false",
        &[
            ("ann", &(raises(json!({})) + "cover")),
            ("oli", &(greeting + "cover")),
        ],
    );
    world.commit(&[(
        "shop/cart.py",
        "def total(amount, discount):\n    return max(0, amount - discount)\n",
    )]);
    world.write(&[
        ("list", r#"{"commit": "HEAD^", "fix": "HEAD"}"#),
        ("none", r#"{"commit": "HEAD^"}"#),
    ]);
    assert!(
        world.run("eval list").stdout.contains("Add --live")
            && world.run("eval none --live").code == 2
            && world.requests("ann").is_empty()
    );
    let scored = world.json("eval list --live", 0);
    let tallies = [
        &scored["panel"],
        &scored["members"]["ann"],
        &scored["members"]["oli"],
    ]
    .map(|it| fields(it, "caught findings f1"));
    assert_eq!(
        json!(tallies),
        json!([[1, 2, 66.7], [1, 1, 100.0], [0, 1, 0.0]])
    );
    world.panel("rules = false", &[("ann", "cover")]);
    assert_eq!(world.json("eval list --live", 0)["panel"]["findings"], 0);
    world.write(&[(
        "list",
        r#"{"commit": "HEAD^", "bugs": [{"path": "nope.py", "line": 2}]}"#,
    )]);
    assert!(
        world
            .run("eval list --live")
            .stderr
            .contains("nope.py:2 is not in the diff")
    );
}

#[test]
fn an_escape_goes_to_what_had_landed_stays_there_and_overrules_no_one_lightly() {
    let world = World::new();
    world.panel(
        "rules = false",
        &[("ann", &(raises(json!({})) + "cover")), ("oli", "exit 1")],
    );
    let landed = world.json("review feature", 3);
    let id = column(&landed, "findings", "id").remove(0);
    world.git("checkout -qb abandoned main");
    world.commit(&[(
        "shop/cart.py",
        "def total(amount, discount):\n    log()\n    return amount - discount\n",
    )]);
    world.run("review abandoned");
    for step in [
        "checkout -q main",
        "merge -q --squash feature",
        "commit -qm Land",
        "revert --no-edit HEAD",
    ] {
        world.git(step);
    }
    assert_eq!(world.json("escaped HEAD~2", 0)["escapes"], json!([]));
    world.run(&format!("mark {id} caused-bug"));
    assert!(
        world
            .run("escaped HEAD --undo")
            .stdout
            .contains("Nothing is recorded")
    );
    let known = || column(&world.json("stats", 0), "reviewers", "known_bugs");
    assert_eq!(known(), ["1", "0"], "oli has read nothing");
    world.run(&format!("mark {id} false-positive"));
    let escapes = world.json("escaped HEAD", 0);
    assert_eq!(
        fields(&escapes["escapes"][0], "run finding path"),
        json!([landed["run"], null, "shop/text.py"])
    );
    world.run("review HEAD^");
    assert_eq!(known(), ["1", "0"]);
    world.run("escaped HEAD --undo");
    assert_eq!(known(), ["0", "0"]);
}
