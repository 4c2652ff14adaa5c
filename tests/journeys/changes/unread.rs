//! Vendored and minified files are not paid for, and are not approved.

use serde_json::Value;

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::world::World;

const VENDORED: (&str, &str) = (".gitattributes", "lib/** linguist-vendored\n");

fn bundle() -> String {
    "function hidden(b){return b&&c(b,1)};".repeat(100)
}

/// The report on a branch that commits `head` after `base`, and what a reviewer was sent.
fn review(base: (&str, &str), head: &[(&str, &str)], settings: &str) -> (Value, String) {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(&[base]);
    world.git("checkout -qB feature");
    world.write(&[("shop/text.py", "GREETING = 'Hi'\n")]);
    world.commit(head);
    world.configure_panel(settings, &[("ann", "cover"), ("oli", "cover")]);
    (world.json("review", 0), world.read("ann.log"))
}

#[test]
fn they_are_named_as_unread_and_rule_out_an_approval() {
    let head = [("lib/a.py", "hidden()\n"), ("app.js", &bundle())];
    let (report, sent) = review(VENDORED, &head, "");

    assert_eq!(report["decision"], "no-findings");
    assert_contains(
        &report["reasons"].to_string(),
        "left unread: app.js (minified), lib/a.py (vendored)",
    );
    assert_lacks(&sent, "hidden(");
}

#[test]
fn the_user_can_have_them_read() {
    let head = [("lib/a.py", "theirs()\n"), ("app.js", &bundle())];
    let (report, sent) = review(VENDORED, &head, "exclude = ['!app.js', '!lib/**']");

    assert_eq!(report["decision"], "approve");
    assert_contains(&sent, "theirs(");
    assert_contains(&sent, "hidden(");
}

#[test]
fn a_change_cannot_call_its_own_files_vendored() {
    let (_, sent) = review(("a", ""), &[VENDORED, ("lib/a.py", "hidden()\n")], "");
    assert_contains(&sent, "hidden(");
}

#[test]
fn source_that_the_change_minifies_is_reviewed() {
    let (_, sent) = review(("app.js", "let a = 1;\n"), &[("app.js", &bundle())], "");
    assert_contains(&sent, "hidden(");
}

#[test]
fn the_reports_for_other_tools_name_them() {
    let world = World::new();
    world.commit(&[("app.js", &bundle())]);
    world.configure_panel("", &[("ann", "cover")]);
    world.run("review");

    for format in ["sarif", "rdjson", "codequality"] {
        let printed = world.run(&format!("show --format {format}")).stdout;
        assert_contains(&printed, "app.js");
        assert_contains(&printed, "No reviewer has read this minified file");
    }
}
