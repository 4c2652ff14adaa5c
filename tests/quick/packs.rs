//! Packs of the user and of the repository.

use crate::support::output::{assert_contains, assert_lacks};
use crate::support::world::{World, column, negative_total_finding, print_record};

/// Writes a file below the user's folder of packs.
fn write_user_pack(world: &World, name: &str, text: &str) {
    let path = world.home.join("state/packs").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// Commits files on `main`, and rebases `feature` onto them.
fn commit_to_base(world: &World, files: &[(&str, &str)]) {
    world.git("checkout -q main");
    world.commit(files);
    world.git("rebase -q main feature");
}

#[test]
fn a_pack_in_the_base_overrides_those_of_the_user_and_of_the_change() {
    let world = World::new();
    let rule = "[[rule]]\n\
                id = 'hi'\n\
                severity = 'nit'\n\
                category = 'tone'\n\
                claim = 'Too warm'\n\
                evidence = ''\n\
                check = [{pattern = 'Welcome', within = []}]";
    commit_to_base(
        &world,
        &[
            (
                ".swisscheese/packs/general/PACK.md",
                "OF_THE_BASE, see [this](first.md).",
            ),
            (".swisscheese/packs/general/first.md", "READ_FIRST"),
            (".swisscheese/packs/general/rules.toml", rule),
            (
                ".swisscheese.toml",
                "packs = ['maintainer']\nconventions = ['style.txt']",
            ),
            ("style.txt", "HOUSE_STYLE"),
        ],
    );
    world.commit(&[(".swisscheese/packs/general/PACK.md", "OF_THE_CHANGE")]);
    write_user_pack(&world, "general/PACK.md", "OF_THE_USER");
    world.configure_panel("", &[("ann", "cover")]);

    let report = world.json("review -- shop", 0);

    assert_eq!(column(&report, "findings", "category"), ["tone"]);
    let prompt = world.requests("ann")[0]["prompt"].to_string();
    let expected_order = [
        "# Severity",
        "HOUSE_STYLE",
        "# The diff",
        "READ_FIRST",
        "OF_THE_BASE",
        "also asks for",
    ];
    let offsets = expected_order.map(|text| prompt.find(text).unwrap());
    assert!(offsets.is_sorted(), "{prompt}");
    assert_lacks(&prompt, "OF_THE_USER");
    assert_lacks(&prompt, "OF_THE_CHANGE");
}

#[test]
fn a_missing_pack_that_the_repository_asks_for_is_a_hole() {
    let world = World::new();
    commit_to_base(&world, &[(".swisscheese.toml", "packs = ['ledger']")]);
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);

    let report = world.json("review --check", 3);

    assert_contains(&report["holes"].to_string(), "there is no pack `ledger`");
}

#[test]
fn a_hunk_that_no_pack_applies_to_is_a_hole() {
    let world = World::new();
    let pack = "---\napplies_to: ['cart.py']\ntool_allowlist: []\n---\nCarts only.";
    write_user_pack(&world, "cart/PACK.md", pack);
    let list_snapshot = "find \"$(field checkout)\" -type f > \"$0.files\"; cover";
    world.configure_panel("", &[("ann", list_snapshot)]);

    let report = world.json("review --pack cart --check", 3);

    assert_eq!(column(&report, "hunks", "state"), ["clear", "unreviewed"]);
    assert_eq!(report["hunks"][1]["votes"]["ann"], "abstained");
    let request = &world.requests("ann")[0];
    assert_eq!(request["hunks"].as_array().unwrap().len(), 1);
    assert_eq!(world.read("ann.files"), "");
}

#[test]
fn a_broken_pack_fails_only_the_reviewer_that_uses_it() {
    let world = World::new();
    write_user_pack(
        &world,
        "bad/PACK.md",
        "---\nname: Bad\ncategorys: []\n---\nBody",
    );
    world.configure_panel("", &[("ann", "cover"), ("oli", "cover")]);

    // While no reviewer uses the pack, it is only a warning.
    let report = world.json("review", 0);
    assert_contains(
        &report["warnings"].to_string(),
        "bad/PACK.md:3: unknown key `categorys`",
    );

    // The line goes into the last table, which is that of `oli`.
    world.append_config("pack = 'bad'");
    let report = world.json("review", 3);
    assert_eq!(
        column(&report, "reviewers", "status"),
        ["done", "failed", "done"]
    );

    assert_eq!(world.run("packs").code, 0);
    assert_eq!(world.run("packs check").code, 2);
    assert_eq!(world.run("packs check general").code, 0);

    world.edit("state/config.toml", "'bad'", "'secruity'");
    let output = world.run("review");
    assert_contains(&output.stderr, "config.toml:");
    assert_contains(&output.stderr, "did you mean `security`?");
}

#[test]
fn a_known_false_positive_is_muted_unless_it_is_accepted_or_critical() {
    let world = World::new();
    assert_eq!(world.run("packs new mine").code, 0);
    assert_eq!(world.run("packs new mine").code, 2, "it exists already");
    assert_eq!(world.run("packs check").code, 0);

    let false_positive = "[[false_positive]]\n\
                          id = 'refund'\n\
                          text = 'Refunds are.'\n\
                          claim = 'NEGATIVE'\n\
                          code = 'amount -'";
    write_user_pack(&world, "mine/false-positives.toml", false_positive);
    assert_contains(&world.run("packs show mine").stdout, "- Refunds are.");

    // A muted finding does not clear its hunk.
    world.configure_panel(
        "",
        &[("ann", &(print_record(&negative_total_finding()) + "cover"))],
    );
    let report = world.json("review --pack mine", 0);
    let finding = &report["findings"][0];
    assert_eq!(finding["status"], "muted");
    assert_eq!(finding["muted"], "mine/refund: Refunds are.");
    assert_eq!(report["hunks"][0]["votes"]["ann"], "abstained");

    world.run(&format!("mark {} accept", finding["id"].as_str().unwrap()));
    assert_eq!(world.latest_report()["decision"], "request-changes");

    world.git("checkout -qb other");
    world.edit("ann", "warning", "critical");
    let report = world.json("review --pack mine", 0);
    assert_eq!(column(&report, "findings", "status"), ["open"]);
}
