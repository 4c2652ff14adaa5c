//! Packs of the user and of the repository.

use serde_json::json;

use super::world::{World, column, negative, says};

fn put(world: &World, name: &str, text: &str) {
    let path = world.home.join("state/packs").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

#[test]
fn the_base_s_pack_outranks_the_user_s_and_the_change_cannot_rewrite_it() {
    let world = World::new();
    world.git("checkout -q main");
    let rule = "[[rule]]\nid = 'hi'\nseverity = 'nit'\ncategory = 'tone'\nclaim = 'Too warm'\nevidence = ''\ncheck = [{pattern = 'Welcome', within = []}]";
    world.commit(&[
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
    ]);
    world.git("rebase -q main feature");
    world.commit(&[(".swisscheese/packs/general/PACK.md", "OF_THE_CHANGE")]);
    put(&world, "general/PACK.md", "OF_THE_USER");
    world.panel("", &[("ann", "cover")]);
    assert_eq!(
        column(&world.json("review -- shop", 0), "findings", "category"),
        ["tone"]
    );
    let prompt = world.requests("ann")[0]["prompt"].to_string();
    let places = [
        "# Severity",
        "HOUSE_STYLE",
        "READ_FIRST",
        "OF_THE_BASE",
        "also asks for",
        "# The diff",
    ]
    .map(|text| prompt.find(text).unwrap());
    assert!(
        places.is_sorted() && !prompt.contains("OF_THE_USER") && !prompt.contains("OF_THE_CHANGE")
    );
}

#[test]
fn a_pack_that_the_repository_asks_for_in_vain_is_a_hole() {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(&[(".swisscheese.toml", "packs = ['ledger']")]);
    world.git("rebase -q main feature");
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    assert!(
        world.json("review --check", 3)["holes"]
            .to_string()
            .contains("there is no pack `ledger`")
    );
}

#[test]
fn a_hunk_that_no_pack_applies_to_is_a_hole() {
    let world = World::new();
    put(
        &world,
        "cart/PACK.md",
        "---\napplies_to: ['cart.py']\ntool_allowlist: []\n---\nCarts only.",
    );
    world.panel(
        "",
        &[(
            "ann",
            "find \"$(field checkout)\" -type f > \"$0.files\"; cover",
        )],
    );
    let report = world.json("review --pack cart --check", 3);
    assert_eq!(
        (
            column(&report, "hunks", "state"),
            &report["hunks"][1]["votes"]["ann"]
        ),
        (
            vec!["clear".into(), "unreviewed".into()],
            &json!("abstained")
        )
    );
    assert_eq!(
        (
            world.requests("ann")[0]["hunks"].as_array().unwrap().len(),
            &*world.read("ann.files")
        ),
        (1, "")
    );
}

#[test]
fn a_broken_pack_fails_its_own_seat_and_no_other() {
    let world = World::new();
    put(
        &world,
        "bad/PACK.md",
        "---\nname: Bad\ncategorys: []\n---\nBody",
    );
    world.panel("", &[("ann", "cover"), ("oli", "cover")]);
    assert!(
        world.json("review", 0)["warnings"]
            .to_string()
            .contains("bad/PACK.md:3: unknown key `categorys`")
    );
    world.also("pack = 'bad'");
    assert_eq!(
        column(&world.json("review", 3), "reviewers", "status"),
        ["done", "failed", "done"]
    );
    assert_eq!(
        [
            world.run("packs").code,
            world.run("packs check").code,
            world.run("packs check general").code
        ],
        [0, 2, 0]
    );
    world.edit("state/config.toml", "'bad'", "'secruity'");
    let refusal = world.run("review").stderr;
    assert!(
        refusal.contains("config.toml:") && refusal.contains("did you mean `security`?"),
        "{refusal}"
    );
}

#[test]
fn a_known_false_positive_is_muted_clears_nothing_and_is_never_a_critical() {
    let world = World::new();
    assert_eq!(
        [
            world.run("packs new mine").code,
            world.run("packs new mine").code,
            world.run("packs check").code
        ],
        [0, 2, 0]
    );
    put(
        &world,
        "mine/false-positives.toml",
        "[[false_positive]]\nid = 'refund'\ntext = 'Refunds are.'\nclaim = 'NEGATIVE'\ncode = 'amount -'",
    );
    assert!(
        world
            .run("packs show mine")
            .stdout
            .contains("- Refunds are.")
    );
    world.panel("", &[("ann", &(says(&negative()) + "cover"))]);
    let report = world.json("review --pack mine", 0);
    let (finding, hunk) = (&report["findings"][0], &report["hunks"][0]);
    assert_eq!(
        [&finding["status"], &finding["muted"], &hunk["votes"]["ann"]],
        ["muted", "mine/refund: Refunds are.", "abstained"]
    );
    world.run(&format!("mark {} accept", finding["id"].as_str().unwrap()));
    assert_eq!(world.latest()["decision"], "request-changes");
    world.git("checkout -qb other");
    world.edit("ann", "warning", "critical");
    assert_eq!(
        column(&world.json("review --pack mine", 0), "findings", "status"),
        ["open"]
    );
}
