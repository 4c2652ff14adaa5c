//! Git before 2.41 cannot be told which commit's attributes to use. They must come from the base
//! all the same.

use super::world::{World, column};

/// Has a git that behaves as those do.
fn with_old_git() -> World {
    let world = World::new();
    let link = world.home.join("bin/git");
    let real = link.read_link().unwrap();
    std::fs::remove_file(link).unwrap();
    let refusal = r#"case "$*" in *--attr-source* | *--source*) exit 129 ;; esac"#;
    world.install(
        "git",
        &format!(
            "{refusal}\nunset GIT_ATTR_SOURCE\nexec '{}' \"$@\"",
            real.display()
        ),
    );
    world
}

#[test]
fn the_base_says_what_is_generated() {
    let world = with_old_git();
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
    let world = with_old_git();
    world.write(&[
        ("shop/.gitattributes", "*.py -diff\n"),
        ("shop/cart.py", "new\n"),
    ]);
    world.git("add -A");
    let reviewed = |args: &str| {
        let ran = world.run(&format!("-C shop review --format json {args}"));
        column(
            &serde_json::from_str(&ran.stdout).expect(&ran.stderr),
            "hunks",
            "path",
        )
    };
    assert_eq!(reviewed("--uncommitted -- cart.py"), ["shop/cart.py"]);
    assert_eq!(reviewed("--staged -- cart.py"), ["shop/cart.py"]);
    world.git("commit -qm Hide");
    assert_eq!(
        reviewed(&format!("HEAD -- {}/shop/cart.py", world.repo.display())),
        ["shop/cart.py"]
    );
}

#[test]
fn what_the_base_declares_binary_stays_so() {
    let world = with_old_git();
    world.commit(&[(".gitattributes", "cart.py -diff\n")]);
    world.write(&[("shop/cart.py", "new\n")]);
    assert_eq!(
        column(&world.json("review --uncommitted", 0), "files", "skipped"),
        ["binary"]
    );
}
