//! A cached result ends when a definition that its hunk uses changes, and only then.

use super::world::{World, column};

const UTIL: &str =
    "def clean(text):\n    return text.strip()\n\n\ndef shout(text):\n    return text.upper()\n";
const SEARCH: &str = "from shop.util import clean\n\n\ndef search(text):\n    return clean(text)\n";
const NOTHING: [&str; 0] = [];

/// A branch that adds `shop/search.py` to a base with `files`, reviewed once.
fn reviewed(files: &[(&str, &str)]) -> World {
    let world = World::new();
    world.git("checkout -q main");
    world.commit(files);
    world.git("checkout -qB feature");
    world.commit(&[("shop/search.py", SEARCH)]);
    world.panel("", &[("ann", "cover")]);
    assert_eq!(sent(&world, ""), ["shop/search.py"]);
    world
}

/// The files whose hunks a review sends.
fn sent(world: &World, args: &str) -> Vec<String> {
    let before = world.requests("ann").len();
    world.json(&format!("review {args}"), 0);
    world.requests("ann")[before..]
        .iter()
        .flat_map(|request| column(request, "hunks", "path"))
        .collect()
}

fn merge_from_base(world: &World, path: &str, bytes: impl AsRef<[u8]>) {
    world.git("checkout -q main");
    std::fs::write(world.repo.join(path), bytes).unwrap();
    world.commit(&[]);
    world.git("checkout -q feature");
    world.git("merge -q main -m Merge");
}

#[test]
fn a_merge_that_changes_a_used_definition_has_the_hunk_read_again() {
    let world = reviewed(&[("shop/util.py", UTIL)]);
    merge_from_base(&world, "shop/util.py", UTIL.replace("strip()", "split()"));
    assert_eq!(sent(&world, ""), ["shop/search.py"]);
}

#[test]
fn a_merge_that_changes_only_neighbours_and_namesakes_sends_nothing() {
    let world = reviewed(&[
        ("shop/util.py", UTIL),
        ("shop/floor.py", "def clean():\n    return 1\n"),
    ]);
    merge_from_base(
        &world,
        "shop/util.py",
        format!("import os\n\n{}", UTIL.replace("upper", "title")),
    );
    merge_from_base(&world, "shop/floor.py", "def clean():\n    return 2\n");
    assert_eq!(sent(&world, ""), NOTHING);
}

#[test]
fn a_narrower_target_reuses_a_hunk_whose_definitions_it_leaves_out() {
    let world = reviewed(&[("shop/util.py", UTIL)]);
    world.write(&[("shop/util.py", &UTIL.replace("strip()", "split()"))]);
    assert_eq!(sent(&world, ""), ["shop/search.py", "shop/util.py"]);
    assert_eq!(sent(&world, "-- shop/search.py"), NOTHING);
    world.commit(&[]);
    assert_eq!(sent(&world, "main..feature"), NOTHING);
}

#[test]
fn an_edit_to_bytes_that_are_not_utf8_counts() {
    let world = reviewed(&[("shop/util.py", UTIL)]);
    for role in [b"\xe3\xee\xf1\xf2\xfc", b"\xe0\xe4\xec\xe8\xed"] {
        merge_from_base(
            &world,
            "shop/util.py",
            [&b"def clean(text):\n    return '"[..], role, b"'\n"].concat(),
        );
        assert_eq!(sent(&world, ""), ["shop/search.py"]);
    }
}

#[test]
fn an_edit_to_a_secret_in_a_definition_counts() {
    let with = |secret| {
        format!("def clean(text):\n    password = '{secret}'\n    return text + password\n")
    };
    let world = reviewed(&[("shop/util.py", &with("q8Zr2LmW5xT1"))]);
    merge_from_base(&world, "shop/util.py", with("h3Kd9PvB7nY4"));
    assert_eq!(sent(&world, ""), ["shop/search.py"]);
}

#[test]
fn a_definition_outside_a_sparse_checkout_counts() {
    let world = reviewed(&[("shop/util.py", UTIL)]);
    world.git("sparse-checkout set --no-cone /shop/search.py");
    world.write(&[("shop/search.py", SEARCH)]);
    assert_eq!(sent(&world, "-- shop/search.py"), NOTHING);
}

#[test]
fn nothing_is_reused_while_a_definition_cannot_be_read() {
    let world = reviewed(&[("shop/util.py", UTIL)]);
    let blob = world.git("rev-parse HEAD:shop/util.py");
    std::fs::remove_file(world.repo.join(format!(
        ".git/objects/{}/{}",
        &blob[..2],
        blob[2..].trim()
    )))
    .unwrap();
    let plan = world.run("plan main..feature").stdout;
    assert!(
        plan.contains("nothing is reused: shop/util.py cannot be read"),
        "{plan}"
    );
}
