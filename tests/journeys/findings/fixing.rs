//! An agent fixes accepted findings in a copy. Only a patch that is known to work is applied, and
//! one that is not applied leaves no trace in the branch's reviews.

use serde_json::{Value, json};

use super::durability::assert_copy_opens_intact;
use crate::support::forge::{Forge, Kind, on_both_forges};
use crate::support::output::assert_contains;
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

const BROKEN: &str = "    return amount - discount";
const CLAMPED: &str = "    return max(0, amount - discount)";
/// It leaves the defect.
const ROUNDED: &str = "    return round(amount - discount)";
/// It removes the defect, and the reviewer objects to it.
const ABSOLUTE: &str = "    return abs(amount - discount)";

/// A reviewer that keeps nothing outside its request, as it runs in a sandbox. `FIX` stands for
/// what it does in a fix, where `write LINE` sets the body of `total`.
const SCRIPT: &str = r#"
request=$(cat)
has() { printf %s "$request" | grep -qF -- "$1"; }
field() { printf %s "$request" | grep -o "\"$1\":\"[^\"]*" | cut -d'"' -f4; }
write() { printf 'def total(amount, discount):\n%s\n' "$1" > shop/cart.py; }
findings=$(field id | grep '^f......$')
case $(field task) in
review)
    if has '+    return amount - discount'; then NEGATIVE fi
    if has '+    return abs(amount' && ! has '# again'; then ABSOLUTE fi
    ids=$(field id | sed 's/.*/"&"/' | paste -sd, -)
    echo "{\"type\":\"coverage\",\"hunks\":[$ids],\"confidence\":0.9}" ;;
prove) for id in $findings; do printf '%s\n' 'REPRODUCTION' | sed "s/FINDING/$id/"; done ;;
recheck)
    for id in $findings; do
        echo "{\"type\":\"recheck\",\"finding\":\"$id\",\"outcome\":\"VERDICT\"}"
    done ;;
fix) cd "$(field checkout)"; FIX ;;
esac
"#;

const REPRODUCTION: &str = "from shop.cart import total\n\
    if total(0, 5) < 0:\n    print(\"DEFECT: it is negative\")\n    raise SystemExit(1)\n";

struct Fixer<'a> {
    fix: &'a str,
    tasks: &'a str,
    recheck: &'a str,
    settings: &'a str,
}

impl<'a> Fixer<'a> {
    fn running(fix: &'a str) -> Self {
        Self {
            fix,
            tasks: "['prove', 'fix']",
            recheck: "still-present",
            settings: "",
        }
    }

    /// One that writes no reproduction, and calls whatever it rechecks fixed.
    fn without_tests(fix: &'a str) -> Self {
        Self {
            tasks: "['fix']",
            recheck: "fixed",
            ..Self::running(fix)
        }
    }

    fn entry(&self, name: &str) -> String {
        let mut absolute = negative_total_finding();
        absolute["quote"] = ABSOLUTE.trim().into();
        absolute["category"] = "security".into();
        absolute["claim"] = "Coupons larger than a basket charge customers money".into();
        absolute["evidence"] = "abs flips signs".into();
        let reproduction = json!({
            "type": "reproduction",
            "finding": "FINDING",
            "files": {"repro.py": REPRODUCTION},
            "command": ["python3", "repro.py"],
        });
        let script = SCRIPT
            .replace("NEGATIVE", &print_record(&negative_total_finding()))
            .replace("ABSOLUTE", &print_record(&absolute))
            .replace("REPRODUCTION", &reproduction.to_string())
            .replace("VERDICT", self.recheck)
            .replace("FIX", self.fix);
        format!(
            "[[reviewer]]\nname = '{name}'\nfamily = '{name}'\nagent = 'command'\n\
             tasks = {}\ncommand = {}\n",
            self.tasks,
            json!(["/bin/sh", "-c", script])
        )
    }

    /// A world in which this reviewer's finding is accepted. `None` if the machine has no sandbox.
    fn accepted(&self) -> Option<World> {
        let mut world = World::new();
        world.env.retain(|(name, _)| name != "SWISSCHEESE_SANDBOX");
        let path = format!("{}:/usr/bin:/bin", world.home.join("bin").display());
        world.set_env("PATH", &path);
        let review = "[review]\ndebate = 'off'\nrules = false";
        world.configure(&format!(
            "{review}\n{}\n{}",
            self.settings,
            self.entry("ann")
        ));
        if accept(&world)["reviewers"][0]["sandboxed"] == false {
            eprintln!("skipped: there is no sandbox");
            return None;
        }
        Some(world)
    }
}

/// Reviews the change and accepts its finding. Returns the report.
fn accept(world: &World) -> Value {
    let report = world.json("review", 0);
    let id = column(&report, "findings", "id").remove(0);
    assert_eq!(world.run(&format!("mark {id} accept")).code, 0);
    report
}

fn write(line: &str) -> String {
    format!("write '{line}'")
}

/// A fixer that writes `first`, and `later` once it is told what is still wrong.
fn in_turn(first: &str, later: &str) -> String {
    let later = write(later);
    let first = write(first);
    format!("if has 'What is still wrong'; then {later}; else {first}; fi")
}

fn body_of_total(world: &World) -> String {
    let text = std::fs::read_to_string(world.repo.join("shop/cart.py")).unwrap();
    text.lines().nth(1).unwrap().to_owned()
}

fn has_scratch(world: &World) -> bool {
    let mut entries = world.home.join("state/scratch").read_dir().unwrap();
    entries.next().is_some()
}

#[test]
fn a_patch_that_is_not_applied_leaves_the_repository_and_the_series_as_they_were() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    let state = || {
        let git = world.git("count-objects -v") + &world.git("status --porcelain");
        let report = world.latest_report();
        let runs = column(&json!({"runs": world.json("runs", 0)}), "runs", "decision");
        (git, report["findings"].clone(), runs)
    };
    let before = state();

    let fixed = world.run("fix");

    assert_eq!(fixed.code, 0, "{}", fixed.stderr);
    assert_contains(&fixed.stdout, &format!("\n+{CLAMPED}\n"));
    assert_contains(&fixed.stderr, "its reproduction passes with the patch");
    assert_eq!(state(), before);
    assert!(!has_scratch(&world));
    assert_eq!(
        column(&world.json("review", 0), "findings", "status"),
        ["open"]
    );
}

#[test]
fn after_applying_the_next_review_is_free_and_the_fixer_does_not_count_for_its_own_lines() {
    let fix = write(CLAMPED);
    let bob = Fixer::running(&fix).entry("bob");
    let fixer = Fixer {
        settings: &bob,
        ..Fixer::running(&fix)
    };
    let Some(world) = fixer.accepted() else {
        return;
    };

    world.json("fix --apply", 0);
    let report = world.json("review", 0);

    assert_eq!(column(&report, "findings", "status"), ["fixed"]);
    assert_eq!(column(&report, "reviewers", "estimated_tokens"), ["0", "0"]);
    assert_eq!(report["decision"], "no-findings");

    assert_eq!(world.run("fix --undo").code, 0);
    assert_eq!(body_of_total(&world), BROKEN);
}

#[test]
fn what_still_fails_goes_back_to_the_fixer() {
    let Some(world) = Fixer::running(&in_turn(ROUNDED, CLAMPED)).accepted() else {
        return;
    };
    let result = world.json("fix --apply", 0);

    // Nobody has reviewed the first patch.
    assert_eq!(
        (&result["rounds"], &result["cost"]["calls"]),
        (&json!(2), &json!(3))
    );
    assert_eq!(body_of_total(&world), CLAMPED);
}

#[test]
fn a_finding_on_the_patch_stands_although_nobody_repeats_it_and_the_best_round_is_kept() {
    let fix = in_turn(ABSOLUTE, &format!("{ABSOLUTE}  # again"));
    let Some(world) = Fixer::running(&fix).accepted() else {
        return;
    };
    let result = world.json("fix --apply", 1);

    assert_eq!(column(&result, "new_findings", "category"), ["security"]);
    assert_contains(result["message"].as_str().unwrap(), "the patch of round 1");
    assert_eq!(body_of_total(&world), BROKEN);
    assert_eq!(column(&world.latest_report(), "findings", "id").len(), 1);
}

#[test]
fn a_patch_that_breaks_a_test_is_not_applied() {
    let fix = format!("{}; echo 'GREETING = 1' > shop/text.py", write(CLAMPED));
    let fixer = Fixer {
        settings: "[proof]\ntest = ['grep', 'Welcome', 'shop/text.py']",
        ..Fixer::running(&fix)
    };
    let Some(world) = fixer.accepted() else {
        return;
    };

    let result = world.json("fix --apply", 1);

    assert_eq!(column(&result, "findings", "status"), ["fixed"]);
    assert_eq!(result["tests"]["outcome"], "broken");
    assert_eq!(body_of_total(&world), BROKEN);
}

#[test]
fn a_patch_is_not_applied_unasked_to_files_that_have_changed_since_its_checks() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    // As in `swisscheese fix > fix.patch`.
    world.write(&[("fix.patch", "")]);
    assert_eq!(world.run("fix").code, 0);
    world.write(&[("shop/text.py", "GREETING = 'Hi'\n")]);

    let refused = world.run("fix --last --apply");

    assert_eq!(refused.code, 3, "{}", refused.stderr);
    assert_contains(&refused.stderr, "You have changed shop/text.py since");
    assert_eq!(body_of_total(&world), BROKEN);

    assert_eq!(world.run("fix --last --apply --anyway").code, 3);
    assert_eq!(body_of_total(&world), CLAMPED);
}

#[test]
fn a_reproduction_that_passes_does_not_overrule_a_reviewer_of_the_patch() {
    let fix = write(&format!("{BROKEN} if amount else 0"));
    let Some(world) = Fixer::running(&fix).accepted() else {
        return;
    };

    let result = world.json("fix --apply", 1);

    assert_eq!(column(&result, "findings", "status"), ["not-fixed"]);
    assert_contains(&result["notes"].to_string(), "only that example");
}

#[test]
fn a_patch_that_takes_back_other_work_stands() {
    let fix = format!(
        "{}; echo \"GREETING = 'Hello'\" > shop/text.py",
        write(CLAMPED)
    );
    let Some(world) = Fixer::without_tests(&fix).accepted() else {
        return;
    };

    let result = world.json("fix --apply", 1);

    assert_eq!(column(&result, "warnings", "kind"), ["reverts-change"]);
}

#[test]
fn without_a_reproduction_a_fix_is_only_a_reviewers_word() {
    let fix = write(CLAMPED);
    let fixer = Fixer::without_tests(&fix);
    let Some(world) = fixer.accepted() else {
        return;
    };

    let fixed = world.run("fix");

    assert_eq!(fixed.code, 0, "{}", fixed.stderr);
    assert_contains(&fixed.stderr, "found it gone; no test has shown that");
}

#[test]
fn hunks_that_are_taken_without_the_cure_are_not_called_a_fix() {
    let fix = format!(
        "{}; echo \"GREETING = 'Hi'\" > shop/text.py",
        write(CLAMPED)
    );
    let Some(world) = Fixer::running(&fix).accepted() else {
        return;
    };
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("accepted");
    assert_eq!(world.run("fix").code, 0);
    terminal.wait_for_text("patch ready");

    terminal.press("I");
    terminal.wait_for_text("hunk 1 of 2");
    terminal.press(" \r");

    terminal.wait_for_text("The patch fixes 0 of 1 finding");
    assert_eq!(body_of_total(&world), BROKEN);
}

#[test]
fn the_fixer_and_the_panel_share_one_budget() {
    let usage = json!({"type": "usage", "input_tokens": 49_900, "output_tokens": 50});
    let fix = format!("{}; echo '{usage}'", write(CLAMPED));
    let fixer = Fixer {
        settings: "[budget]\nrun_tokens = 50_000",
        ..Fixer::without_tests(&fix)
    };
    let Some(world) = fixer.accepted() else {
        return;
    };

    let result = world.json("fix --apply", 3);

    assert_contains(&result["holes"].to_string(), "run_tokens");
    assert_eq!(body_of_total(&world), BROKEN);
}

#[test]
fn a_fixer_that_fails_half_way_gives_no_patch() {
    let fix = format!("{}; kill -9 $$", write(CLAMPED));
    let Some(world) = Fixer::without_tests(&fix).accepted() else {
        return;
    };
    let fixed = world.run("fix --apply");

    assert_eq!((fixed.code, fixed.stdout.as_str()), (3, ""));
    assert_contains(&fixed.stderr, "ann did not finish");
    assert_eq!(body_of_total(&world), BROKEN);
}

#[test]
fn a_running_fix_keeps_out_another_and_reads_as_interrupted_once_it_is_killed() {
    let Some(world) = Fixer::without_tests("sleep 600").accepted() else {
        return;
    };
    let mut first = world.start("fix");
    let last = || world.run("fix --last").stderr;
    eventually(last, || last().contains("ann is editing"));
    assert_contains(&world.run("fix").stderr, "running already");

    first.kill().unwrap();
    first.wait().unwrap();

    eventually(|| "the copy stays".into(), || !has_scratch(&world));
    assert_contains(&last(), "The fix was interrupted");
}

#[test]
fn a_fix_that_should_not_start_says_why() {
    let world = World::new();
    world.configure(&Fixer::running("true").entry("ann"));
    world.json("review", 0);
    assert_contains(&world.run("fix").stderr, "you have accepted no finding");

    accept(&world);
    assert_contains(&world.run("fix").stderr, "without a sandbox");

    world.write(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    assert_contains(&world.run("fix").stderr, "the code has changed since");
}

/// Presses `key` until `result` shows, since a page ignores a key that comes too soon.
fn answer(terminal: &mut Terminal, key: &str, result: &str) {
    const TOO_SOON: &str = "before you could read this";
    let describe = || format!("{key:?} leads to {result:?}");
    eventually(describe, || {
        terminal.press(key);
        let has = |text| terminal.text().contains(text);
        eventually(|| terminal.text(), || has(result) || has(TOO_SOON));
        if has(result) {
            return true;
        }
        // Any key clears the notice.
        terminal.press("k");
        eventually(describe, || !terminal.text().contains(TOO_SOON));
        false
    });
}

#[test]
fn a_patch_is_taken_in_the_cockpit_and_undone_after_a_restart() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("✱ reproduced");
    terminal.press("I");
    terminal.wait_for_text("It costs at most");
    answer(&mut terminal, "\r", "patch ready");
    terminal.press("I\r");
    terminal.wait_for_text("Write the whole patch to your work tree?");
    assert_eq!(body_of_total(&world), BROKEN);
    answer(&mut terminal, "\r", "What you applied");
    assert_eq!(body_of_total(&world), CLAMPED);
    terminal.press("qq");
    terminal.expect_clean_exit();

    let mut terminal = Terminal::open(&world, "");
    terminal.wait_for_text("applied (:patch)");
    terminal.press(":patch\r");
    terminal.wait_for_text("What you applied");
    answer(&mut terminal, "U", "Undid the patch");
    assert_eq!(body_of_total(&world), BROKEN);
}

#[test]
fn a_finding_that_was_reproduced_stays_so_in_the_statistics() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    let fixed = format!("def total(amount, discount):\n{CLAMPED}\n");
    world.commit(&[("shop/cart.py", &fixed)]);
    world.json("review", 0);

    let ann = &world.json("stats", 0)["reviewers"][0];

    assert_eq!([&ann["tested"], &ann["reproduced"]], [1, 1]);
}

#[test]
fn a_pull_request_that_has_had_a_push_is_not_fixed() {
    let script = print_record(&negative_total_finding()) + "cover";
    let forge = Forge::new(Kind::GitHub, &script);
    let id = column(&forge.world.json("review 7", 0), "findings", "id").remove(0);
    forge.world.run(&format!("mark {id} accept"));
    assert_contains(&forge.world.run("fix").stderr, "ann cannot make a fix");

    forge.push("shop/text.py", "GREETING = 'Hi'\n");

    assert_contains(&forge.world.run("fix").stderr, "has had a push");
}

#[test]
fn on_someone_elses_pull_request_the_patch_is_posted_as_a_suggestion_and_a_diff() {
    let fix = format!("{}; echo 'RATE = 1' > shop/tax.py", write(CLAMPED));
    let fixer = Fixer {
        tasks: "['fix']",
        recheck: "fixed",
        ..Fixer::running(&fix)
    };
    on_both_forges("cover", |forge| {
        let world = &mut forge.world;
        world.env.retain(|(name, _)| name != "SWISSCHEESE_SANDBOX");
        let config = std::fs::read_to_string(world.home.join("state/config.toml")).unwrap();
        let forges = &config[config.find("[[forge]]").unwrap()..];
        let review = "[review]\ndebate = 'off'\nrules = false";
        world.configure(&format!("{review}\n{}\n{forges}", fixer.entry("ann")));
        let report = world.json("review 7", 0);
        if report["reviewers"][0]["sandboxed"] == false {
            eprintln!("skipped: there is no sandbox");
            return;
        }
        let id = column(&report, "findings", "id").remove(0);
        assert_eq!(world.run(&format!("mark {id} accept")).code, 0);
        assert_contains(&world.run("fix").stdout, CLAMPED);

        let mut terminal = Terminal::open(world, "show");
        terminal.wait_for_text("✓ ann");
        terminal.press("I");
        terminal.wait_for_text("RATE = 1");
        terminal.press("\r");
        terminal.wait_for_text("in your draft review?");
        answer(&mut terminal, "\r", "Added 2 comments");
        world.json("post", 0);

        let (comments, summaries) = forge.posted();
        let tag = match forge.kind {
            Kind::GitHub => "suggestion",
            Kind::GitLab => "suggestion:-0+0",
        };
        let block = format!("```{tag}\n{CLAMPED}\n```");
        let suggestion = comments
            .iter()
            .find(|comment| comment.body.contains(&block));
        assert_eq!(suggestion.unwrap().new, Some(2));
        assert_contains(
            &summaries[0].body,
            "```diff\n@@ -0,0 +1,1 @@\n+RATE = 1\n```",
        );
    });
}

#[test]
fn a_store_with_a_proof_and_a_fix_opens_intact_elsewhere() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    assert_eq!(world.run("fix --apply").code, 0);
    assert_eq!(world.json("review", 0)["findings"][0]["fixed_by"], "tested");
    assert_copy_opens_intact(&world);
}

#[test]
fn a_kept_test_does_not_stand_in_the_way_of_a_fix() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    let id = column(&world.latest_report(), "findings", "id").remove(0);
    assert_eq!(world.run(&format!("prove {id} --keep")).code, 0);

    let fixed = world.run("fix --apply");
    assert_eq!(fixed.code, 0, "{}", fixed.stderr);
    assert_eq!(body_of_total(&world), CLAMPED);
}

#[test]
fn the_fixer_cannot_approve_its_lines_on_a_branch_that_has_grown_out_of_its_own() {
    let Some(world) = Fixer::running(&write(CLAMPED)).accepted() else {
        return;
    };
    world.edit("state/config.toml", "[review]", "[review]\nquorum = 1");
    assert_eq!(world.run("fix --apply").code, 0);
    world.git("checkout -qb later");
    world.git("commit -qam Clamp");

    let report = world.json("review", 0);
    assert_eq!(report["decision"], "no-findings");
    assert_contains(&report["reasons"].to_string(), "the agent whose fix");
}
