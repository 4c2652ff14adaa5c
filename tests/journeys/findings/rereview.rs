//! Later revisions of one change: what is reused, which findings stay, and how they are fixed.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::Value;

use crate::support::forge::{Forge, Kind, on_both_forges};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

const CART: &str = "def total(amount, discount):\n    return amount - discount\n";
const FIXED: &str = "def total(amount, discount):\n    return max(0, amount - discount)\n";
const MISSED: &str = "def total(amount, discount):\n    return round(amount) - discount\n";

/// A reviewer that reports the usual finding while its line is in the task, and answers a recheck
/// with what the file `outcome` holds.
fn rechecking_reviewer() -> String {
    let mut finding = negative_total_finding();
    finding["suggestion"] = "    return max(0, amount - discount)".into();
    let report = print_record(&finding);
    format!(
        r#"case $(field task) in
            recheck)
                id=$(field id | grep '^f.\{{6\}}$')
                outcome=$(cat "$HOME/outcome")
                echo "{{\"type\":\"recheck\",\"finding\":\"$id\",\"outcome\":\"$outcome\"}}" ;;
            *)
                case $request in *'+    return amount - discount'*) {report} esac
                cover ;;
        esac"#
    )
}

/// A change that has been reviewed once, and the id of its one finding.
fn reviewed_change() -> (World, String) {
    let world = World::new();
    world.configure_panel("", &[("ann", &rechecking_reviewer()), ("oli", "cover")]);
    let id = column(&world.json("review", 0), "findings", "id").remove(0);
    (world, id)
}

/// The result of one more review.
struct Rereview {
    report: Value,
    /// The tasks that `ann` was sent, each with its files, such as `review shop/cart.py`.
    sent: Vec<String>,
}

/// Runs a review with `args`, and notes what it sent.
fn review_again(world: &World, args: &str) -> Rereview {
    let before = world.requests("ann").len();
    let report = world.json(&format!("review {args}"), 0);

    let mut sent = Vec::new();
    for request in &world.requests("ann")[before..] {
        let task = request["task"].as_str().unwrap();
        let paths = column(request, "hunks", "path").join(" ");
        sent.push(format!("{task} {paths}"));
    }
    Rereview { report, sent }
}

/// For each finding, its status, its history and how it was fixed, such as `fixed carried applied`.
fn finding_states(report: &Value) -> Vec<String> {
    let mut states = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        let words: Vec<&str> = ["status", "history", "fixed_by"]
            .iter()
            .filter_map(|key| finding[key].as_str())
            .collect();
        states.push(words.join(" "));
    }
    states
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
    world.configure_panel("", &[("ann", &rechecking_reviewer())]);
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
        let Rereview { report, sent } = review_again(&world, "");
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
        assert_eq!(finding["id"], id);
        assert_eq!(finding["mark"], "dismiss");
        assert_eq!(finding["line_start"], 25);
        assert_eq!(finding["history"], "carried");

        let reused = if step.ends_with("next.py") { 3 } else { 2 };
        assert_eq!(report["since"]["reused_readings"], reused);
    }

    assert_eq!(world.latest_report()["findings"][0]["path"], "shop/sum.py");
}

#[test]
fn reuse_ends_with_the_model_the_pack_the_conventions_or_a_symbol_and_not_with_the_panel() {
    let (world, _) = reviewed_change();
    let all = ["review shop/cart.py shop/text.py"];
    world.configure_panel("", &[("ann", &rechecking_reviewer())]);

    assert_eq!(review_again(&world, "--intent Refunds").sent, [""; 0]);
    assert_eq!(review_again(&world, "--full").sent, all);
    assert_eq!(review_again(&world, "--pack security").sent, all);

    world.append_config("model = 'other'");
    assert_eq!(review_again(&world, "").sent, all);

    world.git("checkout -q main");
    world.commit(&[("CONVENTIONS.md", "Prices are cents.\n")]);
    world.git("rebase -q main feature");
    assert_eq!(review_again(&world, "").sent, all);

    world.commit(&[("shop/bill.py", "DUE = total(1, 2)\n")]);
    assert_eq!(review_again(&world, "").sent, ["review shop/bill.py"]);

    world.commit(&[("shop/cart.py", FIXED)]);
    assert_eq!(
        review_again(&world, "").sent,
        ["review shop/bill.py shop/cart.py"]
    );
}

#[test]
fn a_fix_is_judged_from_the_content_and_can_be_taken_back() {
    let (world, id) = reviewed_change();
    let base = world.git("show main:shop/cart.py");

    for (text, expected) in [
        (FIXED, "fixed carried applied"),
        (CART, "open unaddressed"),
        (&base, "fixed carried reverted"),
    ] {
        world.write(&[("shop/cart.py", text)]);

        let Rereview { report, sent } = review_again(&world, "");

        assert_eq!(finding_states(&report), [expected]);
        assert_eq!(column(&report, "findings", "id"), [id.as_str()]);
        assert!(sent.iter().all(|task| task.starts_with("review")));
        assert!(report["findings"][0]["mark"].is_null());
        assert_eq!(report["decision"] == "escalate", text == CART);
    }

    // Neither a copy of the fix beside the fault nor a move elsewhere is a fix.
    let fix_beside_fault = format!("{CART}    return max(0, amount - discount)\n");
    let moved_fault = CART.replace("- discount", "- discount  # moved");
    let edits: [&[(&str, &str)]; 2] = [
        &[("shop/cart.py", &fix_beside_fault)],
        &[("shop/cart.py", &base), ("shop/sum.py", &moved_fault)],
    ];

    for files in edits {
        world.write(files);
        std::fs::write(world.home.join("outcome"), "still-present").unwrap();

        let report = world.json("review", 0);

        assert_eq!(column(&report, "findings", "status"), ["open"]);
    }
}

#[test]
fn a_recheck_decides_once_and_one_that_fails_leaves_the_finding_open() {
    let (world, _) = reviewed_change();
    world.write(&[("shop/cart.py", MISSED)]);

    let Rereview { report, sent } = review_again(&world, "");

    assert_eq!(finding_states(&report), ["open unaddressed"]);
    assert_eq!(sent[1], "recheck shop/cart.py");
    assert_eq!(report["findings"][0]["suggestion"], Value::Null);
    assert_eq!(
        world.requests("ann").pop().unwrap()["findings"][0]["was"],
        "    return amount - discount"
    );

    std::fs::write(world.home.join("outcome"), "fixed").unwrap();

    let Rereview { report, sent } = review_again(&world, "");
    assert_eq!(finding_states(&report), ["fixed carried rechecked"]);
    assert_eq!(report["decision"], "approve");
    assert_eq!(sent, ["recheck shop/cart.py"]);

    let Rereview { report, sent } = review_again(&world, "");
    assert_eq!(finding_states(&report), ["fixed carried rechecked"]);
    assert_eq!(report["decision"], "approve");
    assert!(sent.is_empty(), "{sent:?}");
}

/// A long `total`, whose import, middle statement and result are too far apart to share a hunk.
fn long_cart(module: &str, statement: &str, result: &str) -> String {
    let gap = "\n".repeat(10);
    let steps: String = (0..10)
        .map(|number| format!("    step_{number}()\n"))
        .collect();
    format!(
        "from {module} import discount\n{gap}\
         def total(amount):\n{steps}    {statement}\n{steps}    return {result}\n"
    )
}

#[test]
fn an_edit_elsewhere_in_the_function_or_to_an_import_has_the_hunk_read_and_rechecked_again() {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(&[("shop/cart.py", &long_cart("shop", "pass", "amount"))]);
    world.git("checkout -qB feature");
    world.commit(&[(
        "shop/cart.py",
        &long_cart("shop", "pass", "amount - discount"),
    )]);
    world.configure_panel("", &[("ann", &rechecking_reviewer())]);

    world.json("review", 0);
    world.edit("ann", "'+    return", "'never");

    for (module, statement, outcome, status) in [
        ("shop", "check(amount)", "fixed", "fixed"),
        ("shop", "log(amount)", "still-present", "open"),
        ("safe", "log(amount)", "fixed", "fixed"),
    ] {
        std::fs::write(world.home.join("outcome"), outcome).unwrap();
        world.write(&[(
            "shop/cart.py",
            &long_cart(module, statement, "amount - discount"),
        )]);

        let Rereview { report, sent } = review_again(&world, "");

        assert_eq!(column(&report, "findings", "status"), [status], "{sent:?}");
        assert_eq!(sent.len(), 2, "{sent:?}");
    }
}

#[test]
fn no_target_panel_or_fresh_review_makes_a_finding_go_away() {
    let (world, id) = reviewed_change();

    let report = world.json("review -- shop/text.py", 0);
    let reasons = report["reasons"].to_string();
    assert!(reasons.contains(&id), "{reasons}");

    world.write(&[("notes.txt", "x\n")]);
    let report = world.json("review --uncommitted", 0);
    assert!(finding_states(&report).is_empty());

    world.configure_panel("", &[("oli", "cover"), ("gus", "cover")]);
    let report = world.json("review --full --check", 1);
    assert_eq!(column(&report, "findings", "id"), [id]);
    assert_eq!(column(&report, "hunks", "state")[1], "contested");
}

#[test]
fn what_was_dismissed_does_not_come_back_reworded_and_a_debate_is_not_held_twice() {
    let world = World::new();
    let agrees = r#"
        if [ $(field task) = debate ]; then
            id=$(field id | grep '^f.\{6\}$')
            echo "{\"type\":\"stance\",\"finding\":\"$id\",\"position\":\"agree\"}"
        fi
        cover"#;
    let ann = format!(
        "[ $(field task) = review ] && {}{agrees}",
        print_record(&negative_total_finding())
    );
    world.configure_panel("debate = 'auto'", &[("ann", &ann), ("oli", agrees)]);

    let first = world.json("review", 0);
    let second = review_again(&world, "");
    assert!(second.sent.is_empty());
    assert_eq!(first["findings"][0]["debate"].as_array().unwrap().len(), 2);
    for key in ["debate", "confidence"] {
        assert_eq!(second.report["findings"][0][key], first["findings"][0][key]);
    }

    let id = column(&first, "findings", "id").remove(0);
    world.run(&format!("mark {id} dismiss"));
    world.edit(
        "ann",
        "The total can go negative",
        "A large discount gives a negative total",
    );
    world.edit("ann", "the clamp is gone", "nothing bounds it");
    world.commit(&[("shop/cart.py", &format!("# Totals\n{CART}"))]);
    let Rereview { report, sent } = review_again(&world, "");
    assert_eq!(column(&report, "findings", "mark"), ["dismiss"]);
    assert_eq!(sent.len(), 1);
}

#[test]
fn a_misquoted_critical_still_rules_out_approval_and_a_rule_is_rechecked_without_a_model() {
    let world = World::new();
    let mut invented = negative_total_finding();
    invented["severity"] = "critical".into();
    invented["quote"] = "no such code".into();
    world.configure_panel("", &[("ann", &(print_record(&invented) + "cover"))]);
    world.commit(&[("shop/text.py", "GREETING = (\n")]);

    let report = world.json("review", 0);
    assert_eq!(finding_states(&report), ["open new"]);

    let report = world.json("review", 0);
    assert_eq!(finding_states(&report), ["open carried"]);

    world.configure_panel("", &[("ann", "cover")]);
    world.commit(&[("shop/text.py", "GREETING = ()\n")]);
    let Rereview { report, sent } = review_again(&world, "");
    assert_eq!(finding_states(&report), ["fixed carried rechecked"]);
    assert_eq!(sent, ["review shop/text.py"]);
    assert_eq!(report["decision"], "incomplete");
}

#[test]
fn the_cockpit_applies_undoes_notices_the_edit_and_shows_what_changed() {
    let world = World::new();
    world.configure_panel("", &[("ann", &rechecking_reviewer())]);
    let cart = || std::fs::read_to_string(world.repo.join("shop/cart.py")).unwrap();

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("✓ ann");

    terminal.press("na");
    terminal.wait_for_text("(U undoes)");

    terminal.press(":fix\r");
    terminal.wait_for_text("## 1. shop/cart.py:2 (warning");

    let stdout = world.run("show --format task").stdout;
    assert!(
        stdout.contains("    return max(0, amount - discount)\n```"),
        "{stdout}"
    );

    terminal.press("q:apply\r");
    terminal.wait_for_text("Write this to shop/cart.py:2?");
    assert_eq!(cart(), CART);

    terminal.press("\r");
    terminal.wait_for_text("The code has changed");
    assert_eq!(cart(), FIXED);

    terminal.press("U");
    eventually(
        || terminal.text(),
        || cart() == CART && !terminal.text().contains("The code has changed"),
    );

    world.write(&[("shop/cart.py", MISSED)]);
    terminal.press(":apply\r\r");
    terminal.wait_for_text("those lines of shop/cart.py have changed");

    world.write(&[("shop/cart.py", CART)]);
    world.git("checkout -qb other");
    terminal.press(":apply\r\r");
    terminal.wait_for_text("this change is not checked out");

    world.git("checkout -q feature");
    world.write(&[(
        "shop/cart.py",
        &format!("# Totals\r\n{}", CART.replace('\n', "\r\n")),
    )]);
    terminal.press(":apply\r\r");
    terminal.wait_for_text("Applied to the work tree");
    assert_eq!(
        cart(),
        format!("# Totals\r\n{}", FIXED.replace('\n', "\r\n"))
    );

    // A run that nobody has opened is not the one to compare with.
    world.json("review", 0);
    world.write(&[("shop/more.py", "MORE = 1\n")]);
    terminal.press("P");
    terminal.wait_for_text("a moment ago: 2 files changed, 1 finding fixed");

    terminal.press("d");
    terminal.wait_for_text("End of revision 1 → 3");
    eventually(
        || terminal.text(),
        || terminal.text().contains("· fixed") && !terminal.text().contains("Welcome"),
    );
    terminal.wait_for_text("NO FINDINGS");

    terminal.press(":rerun ann\r");
    eventually(
        || terminal.text(),
        || world.latest_report()["since"]["reused_readings"] == 0,
    );
}

#[test]
fn seen_marks_and_comments_follow_a_renamed_file() {
    let world = World::new();
    world.configure_panel("", &[("ann", "cover")]);
    world.commit(&[("a.py", "NEWLY_ADDED = 1\n")]);

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("✓ ann");

    terminal.press("]jcMind this\x13Rq");
    terminal.expect_clean_exit();

    world.git("mv a.py b.py");
    let comment = &world.json("review", 0)["comments"][0];
    assert_eq!(comment["path"], "b.py");
    assert_eq!(comment["outdated"], false);

    Terminal::open(&world, "").wait_for_text("✓ seen");
}

#[test]
fn a_token_that_may_not_resolve_a_thread_is_told_what_it_lacks_and_still_posts() {
    let forge = Forge::new(Kind::GitHub, &rechecking_reviewer());
    std::fs::write(forge.world.home.join("outcome"), "still-present").unwrap();
    forge.state().cannot_resolve = true;
    forge.push("shop/cart.py", &format!("{CART}\n"));

    forge.world.json("review 7", 0);
    forge.world.json("post", 0);
    forge.push("shop/cart.py", &format!("{FIXED}\n"));
    forge.world.json("review 7", 0);

    let receipt = forge.world.json("post", 0);
    let notices = receipt["notices"].to_string();
    assert!(
        notices.contains("write access to the repository's contents"),
        "{notices}"
    );
    let (_, summaries) = forge.posted();
    assert!(summaries[0].body.contains("no findings"));
}

#[test]
fn a_later_post_updates_the_summary_and_resolves_what_is_fixed() {
    on_both_forges(&rechecking_reviewer(), |forge| {
        std::fs::write(forge.world.home.join("outcome"), "still-present").unwrap();

        for (text, is_resolved, result) in [
            (CART, false, "changes needed"),
            (MISSED, false, "changes needed"),
            (FIXED, true, "no findings"),
            (CART, false, "changes needed"),
        ] {
            forge.push("shop/cart.py", &format!("{text}\n"));

            forge.world.json("review 7", 0);
            forge.world.json("post", 0);
            let (lines, summaries) = forge.posted();
            assert_eq!(lines.len(), 1, "{text}");
            assert_eq!(lines[0].is_resolved, is_resolved, "{text}");
            assert_eq!(summaries.len(), 1, "{text}");
            assert!(summaries[0].body.contains(result));
            assert!(
                summaries[0]
                    .body
                    .contains(&forge.author_git("rev-parse HEAD")[..10])
            );
        }

        let stdout = forge.world.run("post").stdout;

        assert!(stdout.starts_with("Posted nothing new"), "{stdout}");
    });
}

/// Flags each added line that names a bug, and holds every finding that it rechecks to be still
/// present.
const BUG_FINDER: &str = r#"
for id in $(field id | grep '^f.\{6\}$'); do
  echo "{\"type\":\"recheck\",\"finding\":\"$id\",\"outcome\":\"still-present\"}"
done
if [ $(field task) = review ]; then
  printf %s "$request" | sed 's/"path":/\n&/g' | grep '^"path"' | while read -r hunk; do
    for bug in $(printf %s "$hunk" | grep -o '+bug_[0-9]*_' | cut -c2-); do
      start='"type":"finding","severity":"warning","category":"correctness"'
      path=$(printf %s "$hunk" | cut -d, -f1)
      echo "{$start,$path,\"quote\":\"$bug\",\"claim\":\"$bug\"}"
    done
  done
fi
cover"#;

#[derive(Clone)]
struct TextFile {
    path: String,
    lines: Vec<String>,
}

/// One of only three harmless lines, so that different hunks often look alike.
fn harmless_line(random: &mut Rng) -> String {
    format!("step_{}()", random.u8(..3))
}

/// Replaces the text files of the work tree and the index with `files`.
fn stage_files(world: &World, files: &[TextFile]) {
    world.git("rm -qf --ignore-unmatch *.txt");
    for file in files {
        world.write(&[(&file.path, &(file.lines.join("\n") + "\n"))]);
    }
    world.git("add -A");
}

/// A hunk without its `@@` line.
fn hunk_body(hunk: &str) -> &str {
    hunk.split_once('\n').unwrap().1
}

/// Expects every clear hunk to be free of bugs, and to have been sent to `ann` exactly as it is.
fn assert_clear_hunks_were_read(world: &World, report: &Value, diff: &str, context: &str) {
    let mut sent = HashSet::new();
    for request in world.requests("ann") {
        if request["task"] == "review" {
            for text in column(&request, "hunks", "text") {
                sent.insert(hunk_body(&text).to_owned());
            }
        }
    }

    let bodies: Vec<&str> = diff
        .split("diff --git ")
        .flat_map(|file| file.split("@@ -").skip(1))
        .map(hunk_body)
        .collect();
    let hunks = report["hunks"].as_array().unwrap();
    let (renames, edits): (Vec<&Value>, Vec<&Value>) = hunks
        .iter()
        .partition(|hunk| hunk["old_lines"] == 0 && hunk["new_lines"] == 0);
    assert_eq!(
        renames.len(),
        diff.matches("\nrename from ").count(),
        "{context}"
    );
    assert_eq!(bodies.len(), edits.len(), "{context}");

    for (body, hunk) in bodies.into_iter().zip(edits) {
        if hunk["state"] == "clear" {
            assert!(sent.contains(body), "{context}: {body}");
            assert!(!body.contains("+bug"), "{context}: {body}");
        }
    }
}

/// Expects a standing finding for every bug in `files`.
fn assert_every_bug_is_reported(files: &[TextFile], report: &Value, diff: &str, context: &str) {
    let mut claims = Vec::new();
    for finding in report["findings"].as_array().unwrap() {
        if finding["standing"] == true {
            claims.extend(column(finding, "sources", "claim"));
        }
    }

    for file in files {
        for line in &file.lines {
            if line.starts_with("bug") {
                assert!(claims.contains(line), "{context}: {line} in\n{diff}");
            }
        }
    }
}

/// Edits three files at random, and checks the review after each edit.
fn review_random_edits(seed: u64) {
    let world = World::new();
    let mut random = Rng::with_seed(seed);
    let mut files = Vec::new();
    for number in 0..3 {
        files.push(TextFile {
            path: format!("f{number}.txt"),
            lines: (0..40).map(|_| harmless_line(&mut random)).collect(),
        });
    }
    world.git("checkout -q main");
    stage_files(&world, &files[..2]);
    world.git("commit -qm Base");
    world.git("checkout -qB feature");
    world.configure_panel("rules = false\nsandbox = 'off'", &[("ann", BUG_FINDER)]);

    let mut versions = vec![files.clone()];
    for step in 0..14 {
        let edited = random.usize(..files.len());
        let other = random.usize(..files.len());
        let position = random.usize(..files[edited].lines.len());
        let other_position = random.usize(..files[other].lines.len() - 1);
        let file = &mut files[edited];
        let first_bug = file.lines.iter().position(|line| line.starts_with("bug"));
        match random.u8(..9) {
            0..3 => file.lines.insert(position, format!("bug_{step}_")),
            3 => file.lines[first_bug.unwrap_or(position)] = harmless_line(&mut random),
            4 => {
                file.lines.remove(position);
            }
            5 => file.lines.insert(position, harmless_line(&mut random)),
            6 => file.path = format!("g{step}.txt"),
            7 => {
                let line = file.lines.remove(first_bug.unwrap_or(position));
                files[other].lines.insert(other_position, line);
            }
            _ => files = random.choice(&versions).unwrap().clone(),
        }
        versions.push(files.clone());
        stage_files(&world, &files);

        if random.u8(..4) == 0 {
            world.json(&format!("review -- {}", files[other].path), 0);
        }
        let report = world.json("review", 0);

        let diff = world.git("diff -M main");
        let context = format!("seed {seed}, step {step}");
        assert_clear_hunks_were_read(&world, &report, &diff, &context);
        assert_every_bug_is_reported(&files, &report, &diff, &context);
    }
}

#[test]
fn over_random_edits_no_changed_hunk_is_cleared_by_an_older_review_and_no_bug_is_lost() {
    let seeds = std::env::var("SWISSCHEESE_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        review_random_edits(seed);
    }
}

#[test]
fn one_recheck_does_not_close_an_accepted_finding_after_an_edit_to_a_comment() {
    let (world, id) = reviewed_change();
    world.run(&format!("mark {id} accept"));
    std::fs::write(world.home.join("outcome"), "fixed").unwrap();
    let commented = CART.replace(
        "return amount - discount",
        "return  amount - discount  # safe",
    );
    world.write(&[("shop/cart.py", &commented)]);

    world.run("review");

    assert_eq!(
        column(&world.latest_report(), "findings", "status"),
        ["open"]
    );
}

#[test]
fn an_applied_suggestion_is_counted_although_its_finding_was_accepted() {
    let (world, id) = reviewed_change();
    world.run(&format!("mark {id} accept"));
    world.write(&[("shop/cart.py", FIXED)]);
    world.run("review");

    assert_eq!(world.json("stats", 0)["panel"]["applied"], 1);
}

#[test]
fn a_finding_outside_the_target_is_named_with_its_severity() {
    let (world, id) = reviewed_change();

    let reasons = world.json("review -- shop/text.py", 0)["reasons"].to_string();

    assert!(reasons.contains(&format!("{id} (warning)")), "{reasons}");
    assert!(reasons.contains("no open problems apart from"), "{reasons}");
}
