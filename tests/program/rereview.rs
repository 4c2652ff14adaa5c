//! Later revisions of one change: what is reused, what is carried, and the way to a fix.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::forge::{Forge, Kind, on_both};
use super::terminal::Terminal;
use super::world::{World, column, eventually, negative, says};

const CART: &str = "def total(amount, discount):\n    return amount - discount\n";
const FIXED: &str = "def total(amount, discount):\n    return max(0, amount - discount)\n";
const MISSED: &str = "def total(amount, discount):\n    return round(amount) - discount\n";

/// Raises the finding while its line is in the task, and rechecks as the file `outcome` says.
fn script() -> String {
    let mut finding = negative();
    finding["suggestion"] = "    return max(0, amount - discount)".into();
    let recheck = r#"echo "{\"type\":\"recheck\",\"finding\":\"$(field id | grep '^f.\{6\}$')\",\"outcome\":\"$(cat "$HOME/outcome" || exit 1)\"}""#;
    format!(
        "case $(field task) in recheck) {recheck} ;; *) case $request in *'+    return amount - discount'*) {} esac; cover ;; esac",
        says(&finding)
    )
}

fn reviewed() -> (World, String) {
    let world = World::new();
    world.panel("", &[("ann", &script()), ("oli", "cover")]);
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    (world, id)
}

/// The report of another review, and what it has sent to `ann`: each task with its files.
fn again(world: &World, args: &str) -> (Value, Vec<String>) {
    let before = world.requests("ann").len();
    let report = world.json(&format!("review {args}"), 0);
    let sent = |request: &Value| {
        format!(
            "{} {}",
            request["task"].as_str().unwrap(),
            column(request, "hunks", "path").join(" ")
        )
    };
    (
        report,
        world.requests("ann")[before..].iter().map(sent).collect(),
    )
}

fn course(report: &Value) -> Vec<String> {
    let one = |it: &Value| {
        ["status", "history", "fixed_by"]
            .iter()
            .filter_map(|key| it[key].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(one)
        .collect()
}

#[test]
fn reuse_survives_a_rebase_an_amend_a_rename_and_shifted_lines() {
    let world = World::new();
    let above: String = (0..20)
        .map(|number| format!("LIMIT_{number} = {number}\n"))
        .collect();
    world.git("checkout -q main");
    world.commit(&[(
        "shop/cart.py",
        &format!("{above}\n{}", CART.replace(" - discount", "")),
    )]);
    world.git("checkout -qB feature");
    world.commit(&[
        ("shop/cart.py", &format!("{above}\n{CART}")),
        ("shop/new.py", "NEWLY_ADDED = 1\n"),
    ]);
    world.panel("", &[("ann", &script())]);
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    world.run(&format!("mark {id} dismiss"));
    world.git("checkout -q main");
    world.commit(&[(
        "shop/cart.py",
        &format!(
            "import a\nimport b\n{above}\n{}",
            CART.replace(" - discount", "")
        ),
    )]);
    for step in [
        "rebase -q main feature",
        "commit -q --amend -m Reworded",
        "mv shop/cart.py shop/sum.py",
        "mv shop/new.py shop/next.py",
    ] {
        world.git(step);
        let (report, sent) = again(&world, "");
        // The rename itself is read, once. A file that the base never had is not renamed, as git
        // sees it.
        let expected: &[&str] = if step.ends_with("sum.py") {
            &["review shop/sum.py"]
        } else {
            &[]
        };
        assert_eq!(sent, expected, "{step}");
        assert_eq!(report["decision"], "no-findings", "{step}");
        let finding = &report["findings"][0];
        assert_eq!(
            json!([
                finding["id"],
                finding["mark"],
                finding["line_start"],
                finding["history"]
            ]),
            json!([id, "dismiss", 25, "carried"])
        );
        assert_eq!(
            report["since"]["reused_readings"],
            if step.ends_with("next.py") { 3 } else { 2 }
        );
    }
    assert_eq!(world.latest()["findings"][0]["path"], "shop/sum.py");
}

#[test]
fn reuse_ends_with_the_model_the_pack_the_conventions_or_a_symbol_and_not_with_the_panel() {
    let (world, _) = reviewed();
    let all = ["review shop/cart.py shop/text.py"];
    world.panel("", &[("ann", &script())]);
    assert_eq!(again(&world, "--intent Refunds").1, [""; 0]);
    assert_eq!(again(&world, "--full").1, all);
    assert_eq!(again(&world, "--pack security").1, all);
    world.also("model = 'other'");
    assert_eq!(again(&world, "").1, all);
    world.git("checkout -q main");
    world.commit(&[("CONVENTIONS.md", "Prices are cents.\n")]);
    world.git("rebase -q main feature");
    assert_eq!(again(&world, "").1, all);
    world.commit(&[("shop/bill.py", "DUE = total(1, 2)\n")]);
    assert_eq!(again(&world, "").1, ["review shop/bill.py"]);
    world.commit(&[("shop/cart.py", FIXED)]);
    assert_eq!(again(&world, "").1, ["review shop/bill.py shop/cart.py"]);
}

#[test]
fn a_fix_is_judged_from_the_content_and_can_be_taken_back() {
    let (world, id) = reviewed();
    let base = world.git("show main:shop/cart.py");
    for (text, expected) in [
        (FIXED, "fixed carried applied"),
        (CART, "open unaddressed"),
        (&base, "fixed carried reverted"),
    ] {
        world.write(&[("shop/cart.py", text)]);
        let (report, sent) = again(&world, "");
        assert_eq!(
            (course(&report), column(&report, "findings", "id")),
            (vec![expected.into()], vec![id.clone()])
        );
        assert!(
            sent.iter().all(|task| task.starts_with("review"))
                && report["findings"][0]["mark"].is_null()
        );
        assert_eq!(report["decision"] == "escalate", text == CART);
    }
    // Neither a copy of the fix beside the fault nor a move elsewhere is a fix.
    for files in [
        [(
            "shop/cart.py",
            &*format!("{CART}    return max(0, amount - discount)\n"),
        ); 2],
        [
            ("shop/cart.py", &base),
            (
                "shop/sum.py",
                &CART.replace("- discount", "- discount  # moved"),
            ),
        ],
    ] {
        world.write(&files);
        std::fs::write(world.home.join("outcome"), "still-present").unwrap();
        assert_eq!(column(&again(&world, "").0, "findings", "status"), ["open"]);
    }
}

#[test]
fn a_recheck_decides_once_and_one_that_fails_leaves_the_finding_open() {
    let (world, _) = reviewed();
    world.write(&[("shop/cart.py", MISSED)]);
    let (report, sent) = again(&world, "");
    assert_eq!(
        (
            course(&report),
            &sent[1],
            &report["findings"][0]["suggestion"]
        ),
        (
            vec!["open unaddressed".into()],
            &"recheck shop/cart.py".into(),
            &Value::Null
        )
    );
    assert_eq!(
        world.requests("ann").pop().unwrap()["findings"][0]["was"],
        "    return amount - discount"
    );
    std::fs::write(world.home.join("outcome"), "fixed").unwrap();
    for due in [&["recheck shop/cart.py"][..], &[]] {
        let (report, sent) = again(&world, "");
        assert_eq!(
            (course(&report), &report["decision"]),
            (vec!["fixed carried rechecked".into()], &json!("approve"))
        );
        assert_eq!(sent, due);
    }
}

#[test]
fn an_edit_elsewhere_in_the_function_or_to_an_import_has_the_hunk_read_and_rechecked_again() {
    let world = World::new();
    let cart = |import: &str, first: &str, last: &str| {
        let steps: String = (0..10)
            .map(|number| format!("    step_{number}()\n"))
            .collect();
        format!(
            "from {import} import discount\n{}def total(amount):\n{steps}    {first}\n{steps}    return {last}\n",
            "\n".repeat(10)
        )
    };
    world.git("checkout -q main");
    world.commit(&[("shop/cart.py", &cart("shop", "pass", "amount"))]);
    world.git("checkout -qB feature");
    world.commit(&[("shop/cart.py", &cart("shop", "pass", "amount - discount"))]);
    world.panel("", &[("ann", &script())]);
    world.json("review", 0);
    world.edit("ann", "'+    return", "'never");
    for (import, first, outcome, status) in [
        ("shop", "check(amount)", "fixed", "fixed"),
        ("shop", "log(amount)", "still-present", "open"),
        ("safe", "log(amount)", "fixed", "fixed"),
    ] {
        std::fs::write(world.home.join("outcome"), outcome).unwrap();
        world.write(&[("shop/cart.py", &cart(import, first, "amount - discount"))]);
        let (report, sent) = again(&world, "");
        assert_eq!(
            (column(&report, "findings", "status"), sent.len()),
            (vec![status.into()], 2),
            "{sent:?}"
        );
    }
}

#[test]
fn no_target_panel_or_fresh_review_makes_a_finding_go_away() {
    let (world, id) = reviewed();
    assert!(
        world.json("review -- shop/text.py", 0)["reasons"]
            .to_string()
            .contains(&id)
    );
    world.write(&[("notes.txt", "x\n")]);
    assert!(course(&world.json("review --uncommitted", 0)).is_empty());
    world.panel("", &[("oli", "cover"), ("gus", "cover")]);
    let report = world.json("review --full --check", 1);
    assert_eq!(
        (
            column(&report, "findings", "id"),
            &column(&report, "hunks", "state")[1]
        ),
        (vec![id], &"contested".into())
    );
}

#[test]
fn what_was_dismissed_does_not_come_back_reworded_and_a_debate_is_not_held_twice() {
    let world = World::new();
    let agrees = r#"echo "{\"type\":\"stance\",\"finding\":\"$(field id | grep '^f.\{6\}$')\",\"position\":\"agree\"}""#;
    let stance = &format!("[ $(field task) = debate ] && {agrees}; cover");
    world.panel(
        "debate = 'auto'",
        &[
            (
                "ann",
                &format!(
                    "[ $(field task) = review ] && {}{stance}",
                    says(&negative())
                ),
            ),
            ("oli", stance),
        ],
    );
    let first = world.json("review", 0);
    let (second, sent) = again(&world, "");
    assert!(sent.is_empty() && first["findings"][0]["debate"].as_array().unwrap().len() == 3);
    assert_eq!(
        ["debate", "confidence"].map(|key| &second["findings"][0][key]),
        ["debate", "confidence"].map(|key| &first["findings"][0][key])
    );
    world.run(&format!(
        "mark {} dismiss",
        column(&first, "findings", "id")[0]
    ));
    world.edit(
        "ann",
        "The total can go negative",
        "A large discount gives a negative total",
    );
    world.edit("ann", "the clamp is gone", "nothing bounds it");
    world.commit(&[("shop/cart.py", &format!("# Totals\n{CART}"))]);
    let (report, sent) = again(&world, "");
    assert_eq!(
        (column(&report, "findings", "mark"), sent.len()),
        (vec!["dismiss".into()], 1)
    );
}

#[test]
fn a_rejected_critical_is_carried_and_a_rule_that_falls_silent_needs_no_model() {
    let world = World::new();
    let mut invented = negative();
    (invented["severity"], invented["quote"]) = ("critical".into(), "no such code".into());
    world.panel("", &[("ann", &(says(&invented) + "cover"))]);
    world.commit(&[("shop/text.py", "GREETING = (\n")]);
    assert_eq!(course(&world.json("review", 0)), ["open new"]);
    assert_eq!(course(&world.json("review", 0)), ["open carried"]);
    world.panel("", &[("ann", "cover")]);
    world.commit(&[("shop/text.py", "GREETING = ()\n")]);
    let (report, sent) = again(&world, "");
    assert_eq!(
        (course(&report), sent),
        (
            vec!["fixed carried rechecked".into()],
            vec!["review shop/text.py".into()]
        )
    );
    assert_eq!(report["decision"], "incomplete");
}

#[test]
fn the_cockpit_applies_undoes_notices_the_edit_and_shows_what_changed() {
    let world = World::new();
    world.panel("", &[("ann", &script())]);
    let cart = || std::fs::read_to_string(world.repo.join("shop/cart.py")).unwrap();
    let mut terminal = Terminal::open(&world, "");
    terminal.see("✓ ann");
    terminal.press("na");
    terminal.see("Marked");
    terminal.press(":fix\r");
    terminal.see("## 1. shop/cart.py:2 (warning");
    assert!(
        world
            .run("show --format task")
            .stdout
            .contains("    return max(0, amount - discount)\n```")
    );
    terminal.press("q:apply\r");
    terminal.see("Write this to shop/cart.py:2?");
    assert_eq!(cart(), CART);
    terminal.press("\r");
    terminal.see("The code has changed");
    assert_eq!(cart(), FIXED);
    terminal.press("U");
    eventually(
        || terminal.text(),
        || cart() == CART && !terminal.text().contains("The code has changed"),
    );

    world.write(&[("shop/cart.py", MISSED)]);
    terminal.press(":apply\r\r");
    terminal.see("those lines of shop/cart.py have changed");
    world.write(&[("shop/cart.py", CART)]);
    world.git("checkout -qb other");
    terminal.press(":apply\r\r");
    terminal.see("the work tree is not this change");
    world.git("checkout -q feature");
    world.write(&[(
        "shop/cart.py",
        &format!("# Totals\r\n{}", CART.replace('\n', "\r\n")),
    )]);
    terminal.press(":apply\r\r");
    terminal.see("Applied to the work tree");
    assert_eq!(
        cart(),
        format!("# Totals\r\n{}", FIXED.replace('\n', "\r\n"))
    );

    // A run that nobody has opened is not the one to compare with.
    world.json("review", 0);
    world.write(&[("shop/more.py", "MORE = 1\n")]);
    terminal.press("P");
    terminal.see("2 hunks changed, 1 fixed. Reused 2 of 3 readings");
    terminal.press("d");
    terminal.see("ONLY CHANGES");
    eventually(
        || terminal.text(),
        || terminal.text().contains("· fixed") && !terminal.text().contains("Welcome"),
    );
    terminal.see("NO FINDINGS");
    terminal.press(":rerun ann\r");
    eventually(
        || terminal.text(),
        || world.latest()["since"]["reused_readings"] == 0,
    );
}

#[test]
fn seen_marks_and_comments_follow_a_renamed_file() {
    let world = World::new();
    world.panel("", &[("ann", "cover")]);
    world.commit(&[("a.py", "NEWLY_ADDED = 1\n")]);
    let mut terminal = Terminal::open(&world, "");
    terminal.see("✓ ann");
    terminal.press("]jcMind this\x13Rq");
    terminal.ends_well();
    world.git("mv a.py b.py");
    let comment = &world.json("review", 0)["comments"][0];
    assert_eq!(
        json!([comment["path"], comment["outdated"]]),
        json!(["b.py", false])
    );
    Terminal::open(&world, "").see("✓ seen");
}

#[test]
fn a_token_that_may_not_resolve_a_thread_is_told_what_it_lacks_and_still_posts() {
    let forge = Forge::new(Kind::GitHub, &script());
    std::fs::write(forge.world.home.join("outcome"), "still-present").unwrap();
    forge.state().cannot_resolve = true;
    let mut receipt = Value::Null;
    for text in [CART, FIXED] {
        forge.push("shop/cart.py", &format!("{text}\n"));
        forge.world.json("review 7", 0);
        receipt = forge.world.json("post", 0);
    }
    assert!(
        receipt["notices"]
            .to_string()
            .contains("write access to the repository's contents"),
        "{receipt}"
    );
    assert!(forge.posted().1[0].body.contains("no findings"));
}

#[test]
fn a_later_post_updates_the_summary_and_resolves_what_is_fixed() {
    on_both(&script(), |forge| {
        std::fs::write(forge.world.home.join("outcome"), "still-present").unwrap();
        for (text, is_resolved, result) in [
            (CART, false, "request"),
            (MISSED, false, "request"),
            (FIXED, true, "no findings"),
            (CART, false, "request"),
        ] {
            forge.push("shop/cart.py", &format!("{text}\n"));
            forge.world.json("review 7", 0);
            forge.world.json("post", 0);
            let (lines, summaries) = forge.posted();
            assert_eq!(
                (lines.len(), lines[0].is_resolved, summaries.len()),
                (1, is_resolved, 1),
                "{text}"
            );
            assert!(
                summaries[0].body.contains(result)
                    && summaries[0]
                        .body
                        .contains(&forge.author("rev-parse HEAD")[..10])
            );
        }
        assert!(
            forge
                .world
                .run("post")
                .stdout
                .starts_with("Posted nothing new")
        );
    });
}

/// Flags each added line that names a bug, and holds every finding that it rechecks to be still
/// present.
const HUNTER: &str = r#"
for id in $(field id | grep '^f.\{6\}$'); do echo "{\"type\":\"recheck\",\"finding\":\"$id\",\"outcome\":\"still-present\"}"; done
[ $(field task) = review ] && printf %s "$request" | sed 's/"path":/\n&/g' | grep '^"path"' | while read -r hunk; do
  for bug in $(printf %s "$hunk" | grep -o '+bug_[0-9]*_' | cut -c2-); do
    echo "{\"type\":\"finding\",\"severity\":\"warning\",\"category\":\"correctness\",$(printf %s "$hunk" | cut -d, -f1),\"quote\":\"$bug\",\"claim\":\"$bug\"}"
  done
done; cover"#;

#[test]
fn over_random_edits_no_changed_hunk_is_cleared_by_an_older_review_and_no_bug_is_lost() {
    for seed in 0..std::env::var("SWISSCHEESE_SEEDS").map_or(6, |seeds| seeds.parse().unwrap()) {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        // Few different lines make for twins.
        let plain = |random: &mut fastrand::Rng| format!("step_{}()", random.u8(..3));
        let mut files: Vec<(String, Vec<String>)> = (0..3)
            .map(|n| {
                (
                    format!("f{n}.txt"),
                    (0..40).map(|_| plain(&mut random)).collect(),
                )
            })
            .collect();
        let write = |files: &[(String, Vec<String>)]| {
            world.git("rm -qf --ignore-unmatch *.txt");
            files
                .iter()
                .for_each(|(path, lines)| world.write(&[(path, &(lines.join("\n") + "\n"))]));
            world.git("add -A");
        };
        world.git("checkout -q main");
        write(&files[..2]);
        world.git("commit -qm Base");
        world.git("checkout -qB feature");
        world.panel("rules = false\nsandbox = 'off'", &[("ann", HUNTER)]);
        let mut earlier = vec![files.clone()];
        for step in 0..14 {
            let (one, other) = (random.usize(..files.len()), random.usize(..files.len()));
            let (at, to) = (
                random.usize(..files[one].1.len()),
                random.usize(..files[other].1.len() - 1),
            );
            let bug = files[one].1.iter().position(|line| line.starts_with("bug"));
            match random.u8(..9) {
                0..3 => files[one].1.insert(at, format!("bug_{step}_")),
                3 => files[one].1[bug.unwrap_or(at)] = plain(&mut random),
                4 => drop(files[one].1.remove(at)),
                5 => files[one].1.insert(at, plain(&mut random)),
                6 => files[one].0 = format!("g{step}.txt"),
                7 => {
                    let line = files[one].1.remove(bug.unwrap_or(at));
                    files[other].1.insert(to, line);
                }
                _ => files = random.choice(&earlier).unwrap().clone(),
            }
            earlier.push(files.clone());
            write(&files);
            if random.u8(..4) == 0 {
                world.json(&format!("review -- {}", files[other].0), 0);
            }
            let report = world.json("review", 0);
            let requests = world.requests("ann");
            let sent = requests
                .iter()
                .filter(|request| request["task"] == "review")
                .flat_map(|request| column(request, "hunks", "text"));
            let sent: HashSet<String> = sent
                .map(|text| text.split_once('\n').unwrap().1.to_owned())
                .collect();
            let diff = world.git("diff -M main");
            let bodies = diff
                .split("diff --git ")
                .flat_map(|file| file.split("@@ -").skip(1))
                .map(|hunk| hunk.split_once('\n').unwrap().1);
            let bodies: Vec<&str> = bodies.collect();
            let hunks = report["hunks"].as_array().unwrap();
            let (renames, edits): (Vec<&Value>, Vec<&Value>) = hunks
                .iter()
                .partition(|hunk| hunk["old_lines"] == 0 && hunk["new_lines"] == 0);
            assert_eq!(
                renames.len(),
                diff.matches("\nrename from ").count(),
                "seed {seed}, step {step}"
            );
            let states: Vec<&Value> = edits.iter().map(|hunk| &hunk["state"]).collect();
            assert_eq!(bodies.len(), states.len(), "seed {seed}, step {step}");
            for (body, state) in bodies.iter().zip(states) {
                assert!(
                    state != "clear" || sent.contains(*body) && !body.contains("+bug"),
                    "seed {seed}, step {step}: {body}"
                );
            }
            let findings = report["findings"].as_array().unwrap();
            for bug in files
                .iter()
                .flat_map(|(_, lines)| lines)
                .filter(|line| line.starts_with("bug"))
            {
                let stands = |it: &Value| {
                    it["standing"] == true && column(it, "sources", "claim").contains(bug)
                };
                assert!(
                    findings.iter().any(stands),
                    "seed {seed}, step {step}: {bug} in\n{diff}"
                );
            }
        }
    }
}
