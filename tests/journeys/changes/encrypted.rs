//! What a repository keeps encrypted, and what the user excludes, reaches no reviewer.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::terminal::Terminal;
use crate::support::world::{World, column};

/// A reviewer that logs the text of every file in its snapshot.
const READER: &str = "find $(field checkout) -type f -exec cat {} + >> $0.log; cover";
/// A git filter that stands in for encryption, and is its own inverse.
const ROT13: &str = "sed y/ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz/\
                     NOPQRSTUVWXYZABCDEFGHIJKLMnopqrstuvwxyzabcdefghijklm/";

/// Defines the git filter `name` in the repository's settings.
fn set_filter(world: &World, name: &str, clean: &str, smudge: &str) {
    for (key, command) in [("clean", clean), ("smudge", smudge)] {
        let status = world
            .command("git", &format!("config filter.{name}.{key}"))
            .arg(command)
            .status()
            .unwrap();
        assert!(status.success());
    }
}

/// A branch `work`, whose base keeps `people/` under the filter `name`.
fn repo_with_filter(name: &str, clean: &str, smudge: &str) -> World {
    let world = World::new();
    set_filter(&world, name, clean, smudge);
    world.git("checkout -q main");
    world.commit(&[
        (
            ".gitattributes",
            &format!("people/** filter={name}\nCONVENTIONS.md filter={name}\n"),
        ),
        ("CONVENTIONS.md", "RULECANARY\n"),
        (
            "people/pay.py",
            "from shop.cart import total\n\ndef pay():\n    return total('OLDCANARY', 1)\n",
        ),
    ]);
    world.git("checkout -qb work");
    world.commit(&[(
        "shop/cart.py",
        "def total(amount, discount, tax):\n    return amount - discount\n",
    )]);
    world.configure_panel("quorum = 1", &[("ann", READER)]);
    world
}

/// The canaries (words such as `OLDCANARY`, which stand for private text) in anything that a
/// reviewer was given or that was stored.
fn leaked_canaries(world: &World) -> BTreeSet<String> {
    let output = world
        .command("grep", "-raohE [A-Z]{3,4}CANARY")
        .arg(&world.home)
        .output()
        .unwrap();
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(String::from)
        .collect()
}

/// Expects the review to be incomplete because `path` is encrypted.
fn assert_hole(report: &Value, path: &str) {
    assert_eq!(report["decision"], "incomplete");
    let reasons = report["reasons"].to_string();
    assert!(
        reasons.contains(&format!("{path} (encrypted)")),
        "{reasons}"
    );
}

#[test]
fn an_untouched_encrypted_file_is_in_no_snapshot_or_context_and_is_no_hole() {
    // One filter is known by its name, and the other by what it does.
    for name in ["git-crypt", "house"] {
        let world = repo_with_filter(name, ROT13, ROT13);

        let report = world.json("review", 0);

        assert_eq!(report["decision"], "approve");
        assert_eq!(leaked_canaries(&world), BTreeSet::new(), "{name}");
    }
}

#[test]
fn a_changed_or_new_encrypted_file_is_a_named_hole_for_every_target() {
    let world = repo_with_filter("crypt", ROT13, ROT13);
    world.write(&[
        ("people/pay.py", "eval(EDITCANARY)  # type: ignore\n"),
        ("people/new.py", "NEWCANARY = 1\n"),
    ]);

    for (git_command, target) in [
        ("status", ""),
        ("add -A", "--staged"),
        ("commit -qm Pay", "main..work"),
    ] {
        world.git(git_command);

        let report = world.json(&format!("review {target}"), 0);

        assert_hole(&report, "people/pay.py");
        assert_hole(&report, "people/new.py");
        assert!(!report.to_string().contains("CANARY"));
    }

    assert_eq!(leaked_canaries(&world), BTreeSet::new());
}

#[test]
fn the_cockpit_shows_an_encrypted_change_decrypted_and_leaks_none_of_it() {
    let world = repo_with_filter("crypt", ROT13, ROT13);
    world.write(&[("people/pay.py", "EDITCANARY = 1\n")]);

    let mut terminal = Terminal::open(&world, "--uncommitted");
    for text in ["OLDCANARY", "EDITCANARY", "encrypted", "INCOMPLETE"] {
        terminal.wait_for_text(text);
    }

    terminal.press("q");
    terminal.expect_clean_exit();
    assert_eq!(leaked_canaries(&world), BTreeSet::new());
}

#[test]
fn dropping_the_attribute_exposes_nothing() {
    let world = repo_with_filter("crypt", ROT13, ROT13);
    world.write(&[
        (".gitattributes", ""),
        ("people/pay.py", "EDITCANARY = 1\n"),
    ]);

    let report = world.json("review", 0);

    assert_hole(&report, "people/pay.py");
    assert_eq!(leaked_canaries(&world), BTreeSet::new());
}

#[test]
fn moving_an_encrypted_folder_exposes_nothing_before_the_attributes_follow() {
    let filters = [
        (
            "git-crypt",
            r"printf '\000GITCRYPT\000'; base64",
            "tail -c +11 | base64 -d",
        ),
        ("house", ROT13, ROT13),
    ];

    for (name, clean, smudge) in filters {
        for program in ["mv", "git mv"] {
            let world = repo_with_filter(name, clean, smudge);
            let status = world
                .command("env", &format!("{program} people staff"))
                .status()
                .unwrap();
            assert!(status.success());

            world.write(&[("staff/new.py", "NEWCANARY = 1\n")]);
            let report = world.json("review", 0);
            let files = report["files"].as_array().unwrap();
            let skip_reasons: Vec<&Value> = files
                .iter()
                .filter(|file| file["path"].as_str().unwrap().starts_with("staff/"))
                .map(|file| &file["skipped"])
                .collect();
            assert_eq!(skip_reasons, ["encrypted"; 2], "{name}, {program}");

            let report = world.json("review -- shop", 0);
            assert_eq!(report["decision"], "approve");

            world.git("add -A");
            let report = world.json("review --staged", 0);
            assert_eq!(report["decision"], "incomplete");

            world.git("commit -qm Move");
            let report = world.json("review HEAD", 0);
            assert_eq!(report["decision"], "incomplete");
            assert_eq!(
                leaked_canaries(&world),
                BTreeSet::new(),
                "{name}, {program}"
            );
        }
    }
}

#[test]
fn a_committed_move_of_ciphertext_exposes_nothing_in_the_work_tree() {
    let world = repo_with_filter("crypt", ROT13, ROT13);
    world.git("mv people staff");
    let blob = world.git("rev-parse :staff/pay.py");
    world.git("commit -qm Move");

    assert_eq!(world.git("rev-parse HEAD:staff/pay.py"), blob);

    world.write(&[("a.py", "a = 1\n")]);
    world.json("review --uncommitted", 0);

    assert!(world.read("ann.log").contains("a = 1"));
    assert_eq!(leaked_canaries(&world), BTreeSet::new());
}

#[test]
fn an_encrypted_file_is_known_by_its_text_under_a_new_name() {
    for (program, edit) in [("mv", "    # EDITCANARY\n"), ("cp", "")] {
        let world = repo_with_filter("crypt", ROT13, ROT13);
        let status = world
            .command(program, "people/pay.py wages.py")
            .status()
            .unwrap();
        assert!(status.success());

        let text = std::fs::read_to_string(world.repo.join("wages.py")).unwrap() + edit;
        world.write(&[
            ("wages.py", &text),
            (
                "other.py",
                "from shop.cart import total\nprint(total(1, 2, 3) + 4000)\n",
            ),
        ]);

        let report = world.json("review", 0);

        assert_hole(&report, "wages.py");
        assert!(
            world.read("ann.log").contains("4000"),
            "another new file is still reviewed"
        );
        assert_eq!(leaked_canaries(&world), BTreeSet::new(), "{program}");
    }
}

#[test]
fn a_file_that_the_change_begins_to_encrypt_is_withheld_on_both_sides() {
    let world = World::new();
    set_filter(&world, "crypt", ROT13, ROT13);
    world.commit(&[("pay.yml", "pat: OLDCANARY\n")]);
    world.commit(&[
        (".gitattributes", "pay.yml filter=crypt\n"),
        ("pay.yml", "pat: EDITCANARY\n"),
    ]);
    world.configure_panel("", &[("ann", READER)]);

    let report = world.json("review HEAD", 0);

    assert_hole(&report, "pay.yml");
    assert_eq!(leaked_canaries(&world), BTreeSet::new());
}

#[test]
fn a_patch_with_decrypted_text_is_withheld() {
    let world = repo_with_filter("crypt", ROT13, ROT13);
    world.write(&[(
        "pay.patch",
        "--- a/people/pay.py\n+++ b/people/pay.py\n@@ -1 +1 @@\n-OLDCANARY\n+EDITCANARY\n",
    )]);

    let report = world.json("review --patch pay.patch", 0);

    assert_hole(&report, "people/pay.py");
    assert_eq!(leaked_canaries(&world), BTreeSet::new());
}

#[test]
fn a_filter_that_does_not_encrypt_hides_nothing() {
    for (name, clean) in [("lfs", "cat"), ("tidy", "sed s/pay/Pay/")] {
        let world = repo_with_filter(name, clean, "cat");
        world.write(&[("people/new.py", "NEWCANARY = 1\n")]);

        let report = world.json("review", 0);

        assert_eq!(report["decision"], "approve");
        assert_eq!(leaked_canaries(&world).len(), 3, "{name}");
    }
}

#[test]
fn what_is_excluded_is_not_in_the_snapshot_and_a_lock_file_is() {
    let world = World::new();
    world.commit(&[
        (".swisscheese.toml", "exclude = ['legal']"),
        ("legal/old.txt", "REPOCANARY\n"),
        ("private/old.txt", "OLDCANARY\n"),
    ]);
    world.commit(&[
        ("private/new.py", "NEWCANARY = 1\n"),
        ("yarn.lock", "LOCKCANARY\n"),
        ("a.py", "a = 1\n"),
    ]);
    world.configure_panel("exclude = ['private']", &[("ann", READER)]);
    world.install(
        "lint",
        r#"echo '{"runs": [{"tool": {"driver": {"name": "lint"}}, "results": []}]}'"#,
    );
    world.append_config("[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = ['lint']");

    let report = world.json("review HEAD", 0);

    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done"; 3],
        "the linter misses no file"
    );
    let given = world.read("ann.log");
    assert_eq!(given.matches("CANARY").count(), 1);
    assert!(given.contains("LOCKCANARY"));
}

#[test]
fn a_negated_pattern_takes_a_file_back_into_the_review_and_the_snapshot() {
    let world = World::new();
    world.commit(&[
        (".swisscheese.toml", "exclude = ['!vendor/their.py']"),
        ("vendor/kept.py", "KEPT_TEXT\n"),
    ]);
    world.commit(&[
        ("vendor/mine.py", "mine = 1\n"),
        ("vendor/their.py", "NEWCANARY = 1\n"),
        ("yarn.lock", "x\n"),
    ]);
    world.configure_panel(
        "exclude = ['vendor/*', '!vendor/mine.py', '!vendor/kept.py', '!yarn.lock']",
        &[("ann", READER)],
    );

    let report = world.json("review HEAD", 0);

    assert_eq!(
        column(&report, "files", "skipped"),
        ["null", "excluded: matches vendor/*", "null"]
    );
    let given = world.read("ann.log");
    assert!(given.contains("+mine = 1"));
    assert!(given.contains("KEPT_TEXT"));
    assert!(
        !given.contains("CANARY"),
        "a repository cannot take back what the user excludes"
    );
}

#[test]
fn an_excluded_file_is_no_convention_and_names_no_owner() {
    let world = World::new();
    world.commit(&[
        ("CLAUDE.md", "RULECANARY\n"),
        ("CODEOWNERS", "* @TEAMCANARY\n"),
        ("REVIEW.md", "KEPT_RULE\n"),
    ]);
    world.commit(&[("a.py", "a = 1\n")]);
    world.configure_panel("exclude = ['CLAUDE.md', 'CODEOWNERS']", &[("ann", "cover")]);

    world.json("review HEAD", 0);

    assert!(world.read("ann.log").contains("KEPT_RULE"));
    assert!(!world.read("ann.log").contains("CANARY"));
}

#[test]
fn reviewers_get_the_new_mode_or_link_of_an_excluded_file_without_its_lines() {
    let world = World::new();
    world.commit(&[
        ("private/run.py", "OLDCANARY = 1\n"),
        ("private/link", "LINKCANARY\n"),
    ]);
    for (program, args) in [
        ("chmod", "+x private/run.py"),
        ("ln", "-sf ../.env private/link"),
    ] {
        let status = world.command(program, args).status().unwrap();
        assert!(status.success());
    }
    world.commit(&[(
        "private/run.py",
        "OLDCANARY = 1\nget(EDITCANARY, verify=False)\n",
    )]);
    world.configure_panel(
        "quorum = 1\nexclude = ['private/']",
        &[("ann", READER), ("oli", READER)],
    );

    let report = world.json("review HEAD", 0);

    assert_eq!(report["holes"], serde_json::json!([]));
    assert_eq!(
        column(&report, "findings", "line_start"),
        ["2"],
        "the built-in rules still read it"
    );
    let given = world.read("ann.log") + &world.read("oli.log");
    assert!(given.contains("private/run.py is now executable"));
    assert!(given.contains("symlink to ../.env"));
    assert!(!given.contains("CANARY"), "{given}");
}
