//! What marks teach, what is counted, and the scoring of the panel.

use serde_json::{Value, json};

use crate::support::forge::on_both_forges;
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, negative_total_finding, print_record};

/// A line of script that reports the usual finding, with `fields` in place of its own.
fn reports_with(fields: Value) -> String {
    let mut finding = negative_total_finding();
    for (name, value) in fields.as_object().unwrap() {
        finding[name] = value.clone();
    }
    print_record(&finding)
}

/// Reviews a similar change on another branch, marks every finding, and returns the first.
fn review_similar_and_mark(world: &World, mark: &str) -> Value {
    world.similar_branch(&format!("b{}", fastrand::u32(..)));
    let report = world.json("review", 0);
    for id in column(&report, "findings", "id") {
        world.json(&format!("mark {id} {mark}"), 0);
    }
    report["findings"][0].clone()
}

/// The values of the named fields of `row`, as an array.
fn fields(row: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| row[name].clone()).collect()
}

/// For each reviewer, the number of known bugs in the code that it has read.
fn known_bugs(world: &World) -> Vec<String> {
    column(&world.json("stats", 0), "reviewers", "known_bugs")
}

#[test]
fn three_false_positives_mute_a_finding_until_lifted_unless_two_families_report_it() {
    let world = World::new();
    let script = print_record(&negative_total_finding()) + "cover";
    world.configure_panel("", &[("ann", &script)]);

    let first = review_similar_and_mark(&world, "false-positive");
    let second = review_similar_and_mark(&world, "false-positive");
    let third = review_similar_and_mark(&world, "false-positive");
    assert_eq!(first["status"], "open");
    assert_eq!(second["status"], "open");
    assert_eq!(third["status"], "open");
    assert!(third["confidence"].as_f64() < first["confidence"].as_f64());

    let muted = review_similar_and_mark(&world, "none");
    assert_eq!(muted["status"], "muted", "{muted}");
    let reason = muted["confidence_reason"].as_str().unwrap();
    assert!(reason.contains("ann right in 0 of 3"), "{reason}");
    let requests = world.requests("ann");
    let prompt = requests[3]["prompt"].as_str().unwrap();
    assert!(
        prompt.contains("or of another category:\n(correctness warning) The total can go negative"),
        "{prompt}"
    );

    // The mute covers neither another category nor a finding that two families report.
    let security = reports_with(json!({"category": "security"})) + "cover";
    world.configure_panel("", &[("ann", &security)]);
    assert_eq!(review_similar_and_mark(&world, "none")["status"], "open");

    world.configure_panel("", &[("ann", &script), ("oli", &script)]);
    assert_eq!(review_similar_and_mark(&world, "none")["status"], "open");

    world.configure_panel("", &[("ann", &script)]);
    assert_eq!(review_similar_and_mark(&world, "none")["status"], "muted");

    let id = column(&world.json("mutes", 0), "mutes", "id").remove(0);
    let lift = format!("mutes lift {id}");
    assert_eq!(world.run(&lift).code, 0);
    assert_eq!(world.run(&lift).code, 2, "it is lifted already");

    let report = world.json("review", 0);
    assert_eq!(column(&report, "findings", "status"), ["open"]);

    // An accept among the false positives keeps it from being muted again.
    for mark in [
        "false-positive",
        "accept",
        "false-positive",
        "false-positive",
    ] {
        review_similar_and_mark(&world, mark);
    }
    assert_eq!(review_similar_and_mark(&world, "none")["status"], "open");
}

#[test]
fn stats_show_the_same_claim_as_the_report() {
    let world = World::new();
    // The report shows the more severe of the two, which is not the first.
    let claim = "The total can go negative here";
    let twice = print_record(&negative_total_finding())
        + &reports_with(json!({"claim": claim, "severity": "critical"}));
    world.configure_panel("rules = false", &[("ann", &format!("{twice}cover"))]);

    let shown = review_similar_and_mark(&world, "accept");
    assert_eq!(shown["claim"], claim);
    assert_eq!(shown["sources"].as_array().unwrap().len(), 2);

    let stats = world.json("stats --since 2020-01", 0);
    assert_eq!(column(&stats["caught"], "findings", "claim"), [claim]);
}

#[test]
fn stats_count_each_mark_once_and_say_when_there_are_too_few() {
    let world = World::new();
    let usage = print_record(&json!({"type": "usage", "input_tokens": 1000, "cost_usd": 0.5}));
    let twice = print_record(&negative_total_finding())
        + &reports_with(json!({"claim": "The total can go negative here"}));
    world.configure_panel(
        "rules = false",
        &[
            ("ann", &format!("{twice}{usage}cover")),
            ("oli", "cover"),
            ("gus", "cover"),
        ],
    );
    world.append_config("model = '=1+1'");
    for mark in ["accept", "accept", "false-positive", "dismiss", "none"] {
        review_similar_and_mark(&world, mark);
    }

    let stats = world.json("stats", 0);
    let ann = &stats["reviewers"][0];
    assert_eq!(ann["raised"], 5);
    assert_eq!(ann["accepted"], 2);
    assert_eq!(ann["dismissed"], 1);
    assert_eq!(ann["false_positive"], 1);
    assert_eq!(ann["sample"], 3);
    assert_eq!(ann["too_few"], true);
    assert_eq!(ann["known_bugs"], 2);
    assert_eq!(ann["caught"], 2);
    assert_eq!(ann["caught_alone"], 2);
    assert_eq!(ann["usd_per_accepted"], 1.25);
    let oli = &stats["reviewers"][2];
    assert_eq!(oli["name"], "oli");
    assert_eq!(oli["precision"], Value::Null);
    assert_eq!(oli["caught_share"], json!(0.0));
    let pair = &stats["pairs"][2];
    assert_eq!(pair["reviewers"], json!(["gus", "oli"]));
    assert_eq!(pair["both_missed"], 2);
    assert_eq!(pair["overlap"], json!(1.0));
    assert_eq!(stats["caught"]["count"], 2);
    assert_eq!(stats["calibration"]["sample"], 3);
    assert_eq!(stats["by"]["category"][0]["raised"], 5);

    let stdout = world.run("stats").stdout;
    assert!(stdout.contains("Too early to judge oli"), "{stdout}");

    let stdout = world.run("stats --format csv --by model").stdout;
    assert!(stdout.contains("\nmodel,'=1+1,"), "{stdout}");
    for args in ["stats --since 2999-01", "stats --repo elsewhere"] {
        assert_eq!(world.json(args, 0)["reviewers"], json!([]), "{args}");
    }

    let stats = world.json("stats --since 7d", 0);
    assert_eq!(stats["panel"]["raised"], 5);
    assert_eq!(world.run("stats --since soon").code, 2);
}

#[test]
fn a_finding_is_ignored_once_its_pull_request_is_merged() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
            forge.world.json("review 7", 0);
            let stats = forge.world.json("stats", 0);
            assert_eq!(stats["panel"]["ignored"], 0);

            forge.state().pulls.get_mut(&7).unwrap().merged_onto =
                Some(forge.author_git("rev-parse main"));
            forge.world.json("inbox", 0);
            let stats = forge.world.json("stats", 0);
            assert_eq!(stats["panel"]["ignored_share"], 1.0);
        },
    );
}

/// The packs that the first two reviewers would use.
fn planned_packs(world: &World) -> Vec<String> {
    let plan = world.json("plan", 0);
    column(&plan, "reviewers", "pack")[..2].to_vec()
}

/// The script of a reviewer that reports ten different security findings on one line.
fn ten_security_findings(claim_prefix: &str, path: &str, line: u32, quote: &str) -> String {
    let mut script = String::new();
    for number in 0..10 {
        script += &reports_with(json!({
            "category": "security",
            "path": path,
            "line_start": line,
            "quote": quote,
            "claim": format!("{claim_prefix}{number}"),
            "evidence": "",
        }));
    }
    script + "cover"
}

#[test]
fn marks_decide_the_packs_of_a_detected_panel_and_a_reviewed_change_keeps_its_packs() {
    let mut world = World::new();
    world.install_codex();
    world.install_agent("gemini", "exit 1");
    world.set_env("GEMINI_API_KEY", "dummy");

    assert_eq!(planned_packs(&world), ["security", "correctness"]);

    world.run("review");
    world.similar_branch("marked");
    let codex = ten_security_findings("a", "shop/cart.py", 2, "return amount - discount");
    let gemini = ten_security_findings("b", "shop/text.py", 1, "Welcome");
    world.configure_panel("", &[("codex", &codex), ("gemini", &gemini)]);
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
        advice.contains("gemini is the most precise on security"),
        "{advice}"
    );
    assert!(advice.contains("gemini is worth its cost"), "{advice}");
    assert!(advice.contains("codex has not been worth"), "{advice}");

    world.configure("");
    assert_eq!(planned_packs(&world), ["correctness", "security"]);

    let stdout = world.run("plan").stdout;
    assert!(
        stdout.contains("gemini uses the security pack for this change: 10 of 10"),
        "{stdout}"
    );

    world.git("checkout -q feature");
    assert_eq!(planned_packs(&world), ["security", "correctness"]);
}

#[test]
fn my_comment_marked_as_a_bug_counts_against_those_who_cleared_its_hunk() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("APPROVE");

    terminal.press("]jjjcNo clamp\x13");
    terminal.wait_for_text("╰─");

    terminal.press("jB");
    terminal.wait_for_text("missed by ann, oli");
    terminal.wait_for_text("REQUEST CHANGES");

    terminal.press(":stats\r");
    terminal.wait_for_text("0 of 1");

    terminal.press("l");
    terminal.wait_for_text("Known bugs, by model");
    assert_eq!(known_bugs(&world), ["1", "1", "0"]);

    world.commit(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    let report = world.json("review --check", 1);
    assert_eq!(
        report["decision"], "request-changes",
        "a push elsewhere fixes nothing"
    );

    let id = column(&world.latest_report(), "comments", "id").remove(0);
    let report = world.json(&format!("mark {id} none"), 0);
    assert_eq!(report["decision"], "approve");

    let stats = world.json("stats", 0);
    assert_eq!(stats["caught"]["missed"], 0);
}

#[test]
fn a_fix_or_a_revert_is_traced_by_blame_or_after_a_squash_by_content() {
    for (landing, traced_by) in [
        ("merge -q --no-ff --no-commit feature", "blame"),
        ("merge -q --squash feature", "content"),
    ] {
        let world = World::new();
        world.git("config blame.ignoreRevsFile missing");
        world.configure_panel(
            "",
            &[
                ("ann", &(print_record(&negative_total_finding()) + "cover")),
                ("oli", "cover"),
            ],
        );
        let id = column(&world.json("review feature", 0), "findings", "id").remove(0);

        world.run(&format!("mark {id} dismiss"));
        world.git("checkout -q main");
        world.git(landing);
        world.git("commit -qm Land");
        world.git("mv shop/cart.py shop/sum.py");
        world.commit(&[("README.md", "A shop\n")]);
        let escapes = world.json("escaped HEAD", 0);
        assert_eq!(escapes["escapes"], json!([]));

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
        assert_eq!(proposed["escapes"][1]["finding"], id);
        assert_eq!(proposed["escapes"][1]["traced_by"], traced_by);

        let stats = world.json("stats", 0);
        assert_eq!(stats["panel"]["known_bugs"], 0);

        for commit in ["HEAD", "HEAD", "HEAD^"] {
            world.json(&format!("escaped {commit}"), 0);
        }
        assert_eq!(world.latest_report()["findings"][0]["mark"], "caused-bug");
        assert_eq!(world.json("escaped --scan", 0)["escapes"], json!([]));

        let stats = world.json("stats", 0);
        assert_eq!(stats["reviewers"][0]["known_bugs"], 2);
        assert_eq!(stats["reviewers"][0]["caught"], 1);

        world.json("escaped --undo HEAD^", 0);
        assert_eq!(world.latest_report()["findings"][0]["mark"], "dismiss");
    }
}

/// One line of input for `eval`: three comments, of which two find the same one of two bugs.
fn eval_case(is_labelled: bool) -> String {
    let mut case = json!({
        "id": "a",
        "golden": null,
        "comments": [
            {"id": "0", "reviewer": "ann", "text": "Coupon code is injected into SQL"},
            {"id": "1", "reviewer": "oli", "text": "SQL injection by the coupon code"},
            {"id": "2", "reviewer": "oli", "text": "Totals round down"},
        ],
    });
    let mut matches = Value::Null;
    if is_labelled {
        case["golden"] = json!([1, 2]);
        matches = json!([["g1"], ["g1"], []]);
    }
    for index in 0..3 {
        case["comments"][index]["matches"] = matches[index].clone();
    }
    format!("{case}\n")
}

#[test]
fn eval_uses_labels_only_for_scoring_and_training() {
    let world = World::new();
    world.write(&[
        ("labelled", &eval_case(true)),
        ("blind", &format!("\u{feff}{}\r\n", eval_case(false))),
        ("broken", &(eval_case(true) + "{\"id\": 1}")),
    ]);

    let labelled = world.json("eval labelled", 0);
    let blind = world.json("eval blind", 0);
    assert_eq!(labelled["cases"], blind["cases"]);
    assert!(blind.get("metrics").is_none());
    let metrics = &labelled["metrics"];
    assert_eq!(metrics["fewer_cards"], json!(33.3));
    assert_eq!(metrics["bugs_kept"], json!(100.0));
    assert_eq!(metrics["merge_f1"], json!(100.0));
    assert_eq!(metrics["ranking_auc"], json!(100.0));
    assert_eq!(metrics["panel_f1"], json!(66.7));
    assert_eq!(metrics["best_member_f1"], json!(66.7));

    let scores = world.json("eval blind --train labelled", 0);
    let why = scores["cases"][0]["groups"][0]["why"].as_str().unwrap();
    assert!(why.contains("oli right in 1 of 2"), "{why}");

    for (args, cause) in [
        ("broken", "broken:2:"),
        ("blind --train blind", "no labelled comment"),
        ("blind --reviewer anne", "did you mean `ann`"),
    ] {
        let stderr = world.run(&format!("eval {args}")).stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn eval_compares_the_live_panel_with_its_members_and_spends_nothing_unasked() {
    let world = World::new();
    let greeting = reports_with(json!({
        "path": "shop/text.py",
        "line_start": 1,
        "quote": "Welcome",
        "claim": "Tests expect Hello",
    }));
    world.configure_panel(
        "rules = false",
        &[
            ("ann", &(print_record(&negative_total_finding()) + "cover")),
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

    let stdout = world.run("eval list").stdout;
    assert!(stdout.contains("Add --live"), "{stdout}");
    assert_eq!(world.run("eval none --live").code, 2);
    assert!(world.requests("ann").is_empty());

    let scores = world.json("eval list --live", 0);
    let names = ["caught", "findings", "f1"];
    assert_eq!(fields(&scores["panel"], &names), json!([1, 2, 66.7]));
    assert_eq!(
        fields(&scores["members"]["ann"], &names),
        json!([1, 1, 100.0])
    );
    assert_eq!(
        fields(&scores["members"]["oli"], &names),
        json!([0, 1, 0.0])
    );

    world.configure_panel("rules = false", &[("ann", "cover")]);
    let scores = world.json("eval list --live", 0);
    assert_eq!(scores["panel"]["findings"], 0);

    world.write(&[(
        "list",
        r#"{"commit": "HEAD^", "bugs": [{"path": "nope.py", "line": 2}]}"#,
    )]);
    let stderr = world.run("eval list --live").stderr;
    assert!(stderr.contains("nope.py:2 is not in the diff"), "{stderr}");
}

/// A list with one known bug. `ann` finds it only with a persona, and reports the greeting without.
fn world_with_a_plain_baseline() -> World {
    let world = World::new();
    let greeting = print_record(&json!({
        "type": "finding", "severity": "warning", "path": "shop/text.py", "line_start": 1,
        "claim": "Tests expect Hello",
    }));
    let script = format!(
        r#"echo '{{"type":"usage","input_tokens":30000,"output_tokens":0}}'
        case "$request" in
            *'Review this code change for defects'*) {greeting} ;;
            *) {} cover ;;
        esac"#,
        print_record(&negative_total_finding())
    );
    world.configure_panel("", &[("ann", &script), ("oli", "cover")]);
    let case = r#"{"commit": "HEAD", "bugs": [{"path": "shop/cart.py", "line": 2}]}"#;
    world.write(&[("list", case)]);
    world
}

#[test]
fn eval_compares_the_panel_with_one_plain_request_that_can_approve_nothing() {
    let world = world_with_a_plain_baseline();

    let scores = world.json("eval list --live", 0);

    let names = ["caught", "false_findings", "calls"];
    assert_eq!(fields(&scores["panel"], &names), json!([1, 0, 2]));
    assert_eq!(fields(&scores["plain"], &names), json!([0, 1, 1]));
    assert_eq!(scores["plain"]["tokens"], 30_000);
    let request = world.requests("ann").pop().unwrap();
    let prompt = request["prompt"].as_str().unwrap();
    assert!(prompt.contains("+    return amount - discount"), "{prompt}");
    assert!(prompt.len() < 1_000, "{prompt}");
    let run = scores["cases"][0]["plain"]["run"].as_str().unwrap();
    assert_ne!(world.json(&format!("show {run}"), 0)["holes"], json!([]));
}

#[test]
fn the_plain_request_gets_only_the_budget_that_the_panel_has_left() {
    let world = world_with_a_plain_baseline();
    world.append_config("[budget]\nrun_tokens = 30_100");

    let ran = world.run("eval list --live");

    assert_eq!(ran.code, 3);
    assert!(
        ran.stdout.contains("plain request failed"),
        "{}",
        ran.stdout
    );
    assert_eq!(world.requests("ann").len(), 1);
}

#[test]
fn an_escaped_bug_counts_against_the_run_that_landed_and_overrules_no_false_positive_mark() {
    let world = World::new();
    world.configure_panel(
        "rules = false",
        &[
            ("ann", &(print_record(&negative_total_finding()) + "cover")),
            ("oli", "exit 1"),
        ],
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
    let escapes = world.json("escaped HEAD~2", 0);
    assert_eq!(escapes["escapes"], json!([]));

    world.run(&format!("mark {id} caused-bug"));
    let stdout = world.run("escaped HEAD --undo").stdout;
    assert!(stdout.contains("Nothing is recorded"), "{stdout}");

    assert_eq!(known_bugs(&world), ["1", "0"], "oli has read nothing");

    world.run(&format!("mark {id} false-positive"));
    let escapes = world.json("escaped HEAD", 0);
    let escape = &escapes["escapes"][0];
    assert_eq!(escape["run"], landed["run"]);
    assert_eq!(escape["finding"], Value::Null);
    assert_eq!(escape["path"], "shop/text.py");

    world.run("review HEAD^");
    assert_eq!(known_bugs(&world), ["1", "0"]);

    world.run("escaped HEAD --undo");
    assert_eq!(known_bugs(&world), ["0", "0"]);
}
