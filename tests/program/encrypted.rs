//! What a repository keeps encrypted, and what the user excludes, reaches no reviewer.

use std::collections::BTreeSet;

use serde_json::Value;

use super::terminal::Terminal;
use super::world::{World, column};

/// Keeps the text of every file in its snapshot.
const READER: &str = "find $(field checkout) -type f -exec cat {} + >> $0.log; cover";
const ROT13: &str =
    "sed y/ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz/NOPQRSTUVWXYZABCDEFGHIJKLMnopqrstuvwxyzabcdefghijklm/";

fn set_filter(world: &World, name: &str, clean: &str, smudge: &str) {
    for (key, command) in [("clean", clean), ("smudge", smudge)] {
        let status = world.command("git", &format!("config filter.{name}.{key}")).arg(command).status().unwrap();
        assert!(status.success());
    }
}

/// A branch `work`, whose base keeps `people/` under the filter `name`.
fn filtered(name: &str, clean: &str, smudge: &str) -> World {
    let world = World::new();
    set_filter(&world, name, clean, smudge);
    world.git("checkout -q main");
    world.commit(&[
        (".gitattributes", &format!("people/** filter={name}\nCONVENTIONS.md filter={name}\n")),
        ("CONVENTIONS.md", "RULECANARY\n"),
        ("people/pay.py", "from shop.cart import total\n\ndef pay():\n    return total('OLDCANARY', 1)\n"),
    ]);
    world.git("checkout -qb work");
    world.commit(&[("shop/cart.py", "def total(amount, discount, tax):\n    return amount - discount\n")]);
    world.panel("quorum = 1", &[("ann", READER)]);
    world
}

/// The canaries in anything that a reviewer was given or that was stored.
fn leaked(world: &World) -> BTreeSet<String> {
    let output = world.command("grep", "-raohE [A-Z]{3,4}CANARY").arg(&world.home).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

fn assert_hole(report: &Value, path: &str) {
    assert_eq!(report["decision"], "incomplete");
    assert!(report["reasons"].to_string().contains(&format!("{path} (encrypted)")), "{}", report["reasons"]);
}

#[test]
fn an_untouched_encrypted_file_is_in_no_snapshot_or_context_and_is_no_hole() {
    // One filter is known by its name, and the other by what it does.
    for name in ["git-crypt", "house"] {
        let world = filtered(name, ROT13, ROT13);
        assert_eq!(world.json("review", 0)["decision"], "approve");
        assert_eq!(leaked(&world), BTreeSet::new(), "{name}");
    }
}

#[test]
fn a_changed_or_new_encrypted_file_is_a_named_hole_for_every_target() {
    let world = filtered("crypt", ROT13, ROT13);
    world.write(&[("people/pay.py", "eval(EDITCANARY)  # type: ignore\n"), ("people/new.py", "NEWCANARY = 1\n")]);
    for (before, target) in [("status", ""), ("add -A", "--staged"), ("commit -qm Pay", "main..work")] {
        world.git(before);
        let report = world.json(&format!("review {target}"), 0);
        assert_hole(&report, "people/pay.py");
        assert_hole(&report, "people/new.py");
        assert!(!report.to_string().contains("CANARY"));
    }
    assert_eq!(leaked(&world), BTreeSet::new());
}

#[test]
fn the_person_sees_an_encrypted_change_in_plain() {
    let world = filtered("crypt", ROT13, ROT13);
    world.write(&[("people/pay.py", "EDITCANARY = 1\n")]);
    let mut terminal = Terminal::open(&world, "--uncommitted");
    for text in ["OLDCANARY", "EDITCANARY", "encrypted", "INCOMPLETE"] {
        terminal.see(text);
    }
    terminal.press("q");
    terminal.ends_well();
    assert_eq!(leaked(&world), BTreeSet::new());
}

#[test]
fn dropping_the_attribute_exposes_nothing() {
    let world = filtered("crypt", ROT13, ROT13);
    world.write(&[(".gitattributes", ""), ("people/pay.py", "EDITCANARY = 1\n")]);
    assert_hole(&world.json("review", 0), "people/pay.py");
    assert_eq!(leaked(&world), BTreeSet::new());
}

#[test]
fn a_file_that_the_change_begins_to_encrypt_is_withheld_on_both_sides() {
    let world = World::new();
    set_filter(&world, "crypt", ROT13, ROT13);
    world.commit(&[("pay.yml", "pat: OLDCANARY\n")]);
    world.commit(&[(".gitattributes", "pay.yml filter=crypt\n"), ("pay.yml", "pat: EDITCANARY\n")]);
    world.panel("", &[("ann", READER)]);
    assert_hole(&world.json("review HEAD", 0), "pay.yml");
    assert_eq!(leaked(&world), BTreeSet::new());
}

#[test]
fn a_patch_with_decrypted_text_is_withheld() {
    let world = filtered("crypt", ROT13, ROT13);
    world.write(&[("pay.patch", "--- a/people/pay.py\n+++ b/people/pay.py\n@@ -1 +1 @@\n-OLDCANARY\n+EDITCANARY\n")]);
    assert_hole(&world.json("review --patch pay.patch", 0), "people/pay.py");
    assert_eq!(leaked(&world), BTreeSet::new());
}

#[test]
fn a_filter_that_does_not_encrypt_hides_nothing() {
    for (name, clean) in [("lfs", "cat"), ("tidy", "sed s/pay/Pay/")] {
        let world = filtered(name, clean, "cat");
        world.write(&[("people/new.py", "NEWCANARY = 1\n")]);
        assert_eq!(world.json("review", 0)["decision"], "approve");
        assert_eq!(leaked(&world).len(), 3, "{name}");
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
    world.commit(&[("private/new.py", "NEWCANARY = 1\n"), ("yarn.lock", "LOCKCANARY\n"), ("a.py", "a = 1\n")]);
    world.panel("exclude = ['private']", &[("ann", READER)]);
    world.install("lint", r#"echo '{"runs": [{"tool": {"driver": {"name": "lint"}}, "results": []}]}'"#);
    world.also("[[reviewer]]\nname = 'lint'\nagent = 'sarif'\ncommand = ['lint']");
    let report = world.json("review HEAD", 0);
    assert_eq!(column(&report, "reviewers", "status"), ["done"; 3], "the linter misses no file");
    let given = world.read("ann.log");
    assert_eq!((given.matches("CANARY").count(), given.contains("LOCKCANARY")), (1, true));
}
