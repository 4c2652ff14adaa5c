//! A cached result ends when a definition that its hunk uses changes, and only then.

use crate::support::world::{World, column};

const UTIL: &str =
    "def clean(text):\n    return text.strip()\n\n\ndef shout(text):\n    return text.upper()\n";
const SEARCH: &str = "from shop.util import clean\n\n\ndef search(text):\n    return clean(text)\n";
const NOTHING: [&str; 0] = [];

/// A branch that adds `shop/search.py` to a base with `files`, reviewed once.
fn reviewed_branch(files: &[(&str, &str)]) -> World {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(files);
    world.git("checkout -qB feature");
    world.commit(&[("shop/search.py", SEARCH)]);
    world.configure_panel("", &[("ann", "cover")]);
    assert_eq!(review_sends(&world, ""), ["shop/search.py"]);
    world
}

/// Runs a review, and returns the files whose hunks it sent.
fn review_sends(world: &World, args: &str) -> Vec<String> {
    let before = world.requests("ann").len();
    world.json(&format!("review {args}"), 0);
    world.requests("ann")[before..]
        .iter()
        .flat_map(|request| column(request, "hunks", "path"))
        .collect()
}

/// Commits `bytes` as `path` on `main`, and merges that into the branch.
fn merge_from_base(world: &World, path: &str, bytes: impl AsRef<[u8]>) {
    world.git("checkout -q main");
    std::fs::write(world.repo.join(path), bytes).unwrap();
    world.commit(&[]);
    world.git("checkout -q feature");
    world.git("merge -q main -m Merge");
}

#[test]
fn a_merge_that_changes_a_used_definition_has_the_hunk_read_again() {
    let world = reviewed_branch(&[("shop/util.py", UTIL)]);
    merge_from_base(&world, "shop/util.py", UTIL.replace("strip()", "split()"));

    assert_eq!(review_sends(&world, ""), ["shop/search.py"]);
}

#[test]
fn a_merge_that_changes_only_neighbours_and_namesakes_sends_nothing() {
    let world = reviewed_branch(&[
        ("shop/util.py", UTIL),
        ("shop/floor.py", "def clean():\n    return 1\n"),
    ]);
    merge_from_base(
        &world,
        "shop/util.py",
        format!("import os\n\n{}", UTIL.replace("upper", "title")),
    );
    merge_from_base(&world, "shop/floor.py", "def clean():\n    return 2\n");

    assert_eq!(review_sends(&world, ""), NOTHING);
}

#[test]
fn a_narrower_target_reuses_a_hunk_whose_definitions_it_leaves_out() {
    let world = reviewed_branch(&[("shop/util.py", UTIL)]);
    world.write(&[("shop/util.py", &UTIL.replace("strip()", "split()"))]);

    assert_eq!(review_sends(&world, ""), ["shop/search.py", "shop/util.py"]);
    assert_eq!(review_sends(&world, "-- shop/search.py"), NOTHING);

    world.commit(&[]);
    assert_eq!(review_sends(&world, "main..feature"), NOTHING);
}

#[test]
fn an_edit_to_bytes_that_are_not_utf8_has_the_hunk_read_again() {
    let world = reviewed_branch(&[("shop/util.py", UTIL)]);
    for role in [b"\xe3\xee\xf1\xf2\xfc", b"\xe0\xe4\xec\xe8\xed"] {
        merge_from_base(
            &world,
            "shop/util.py",
            [&b"def clean(text):\n    return '"[..], role, b"'\n"].concat(),
        );
        assert_eq!(review_sends(&world, ""), ["shop/search.py"]);
    }
}

#[test]
fn an_edit_to_a_secret_in_a_definition_has_the_hunk_read_again() {
    let util_with_password = |secret| {
        format!("def clean(text):\n    password = '{secret}'\n    return text + password\n")
    };
    let world = reviewed_branch(&[("shop/util.py", &util_with_password("q8Zr2LmW5xT1"))]);
    merge_from_base(&world, "shop/util.py", util_with_password("h3Kd9PvB7nY4"));

    assert_eq!(review_sends(&world, ""), ["shop/search.py"]);
}

#[test]
fn a_definition_outside_a_sparse_checkout_keeps_the_cached_result() {
    let world = reviewed_branch(&[("shop/util.py", UTIL)]);
    world.git("sparse-checkout set --no-cone /shop/search.py");
    world.write(&[("shop/search.py", SEARCH)]);

    assert_eq!(review_sends(&world, "-- shop/search.py"), NOTHING);
}

#[test]
fn nothing_is_reused_while_a_definition_cannot_be_read() {
    let world = reviewed_branch(&[("shop/util.py", UTIL)]);
    let blob = world.git("rev-parse HEAD:shop/util.py");
    let (folder, name) = blob.trim().split_at(2);
    let object = world.repo.join(format!(".git/objects/{folder}/{name}"));
    std::fs::remove_file(object).unwrap();

    let plan = world.run("plan main..feature").stdout;

    assert!(
        plan.contains("nothing is reused: shop/util.py cannot be read"),
        "{plan}"
    );
}
