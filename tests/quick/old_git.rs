//! Git before 2.41 cannot be told which commit's attributes to use. They must come from the base
//! all the same.

use crate::support::world::{World, column};

/// A world whose git refuses the options that 2.41 added.
fn world_with_old_git() -> World {
    let world = World::new();
    let link = world.home.join("bin/git");
    let real_git = link.read_link().unwrap();
    std::fs::remove_file(link).unwrap();

    let script = format!(
        r#"case "$*" in *--attr-source* | *--source*) exit 129 ;; esac
        unset GIT_ATTR_SOURCE
        exec '{}' "$@""#,
        real_git.display()
    );
    world.install("git", &script);
    world
}

/// Runs a review from the folder `shop`, and returns the file of each hunk.
fn reviewed_paths(world: &World, args: &str) -> Vec<String> {
    let output = world.run(&format!("-C shop review --format json {args}"));
    let report = serde_json::from_str(&output.stdout).expect(&output.stderr);
    column(&report, "hunks", "path")
}

#[test]
fn the_base_says_what_is_generated() {
    let world = world_with_old_git();
    world.commit(&[("shop/.gitattributes", "cart.py linguist-generated\n")]);
    world.commit(&[
        (".gitattributes", "text.py linguist-generated\n"),
        ("shop/.gitattributes", ""),
        ("shop/cart.py", "new\n"),
        ("shop/text.py", "new\n"),
    ]);

    let report = world.json("review HEAD -- *.py", 0);

    assert_eq!(
        column(&report, "files", "skipped"),
        ["excluded: generated", "null"]
    );
}

#[test]
fn a_change_cannot_declare_its_own_text_binary() {
    let world = world_with_old_git();
    world.write(&[
        ("shop/.gitattributes", "*.py -diff\n"),
        ("shop/cart.py", "new\n"),
    ]);
    world.git("add -A");

    for args in ["--uncommitted -- cart.py", "--staged -- cart.py"] {
        assert_eq!(reviewed_paths(&world, args), ["shop/cart.py"], "{args}");
    }

    world.git("commit -qm Hide");
    let args = format!("HEAD -- {}/shop/cart.py", world.repo.display());
    assert_eq!(reviewed_paths(&world, &args), ["shop/cart.py"]);
}

#[test]
fn a_file_that_the_base_declares_binary_stays_binary() {
    let world = world_with_old_git();
    world.commit(&[(".gitattributes", "cart.py -diff\n")]);
    world.write(&[("shop/cart.py", "new\n")]);

    let report = world.json("review --uncommitted", 0);

    assert_eq!(column(&report, "files", "skipped"), ["binary"]);
}
